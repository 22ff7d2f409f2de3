#include "sim/scenario/invariant.h"

#define TABLE_ROW(CONSTANT, name, summary) {#name, summary},
static const struct {
    const char *name, *summary;
} invariants[INVARIANT_COUNT] = {INVARIANTS(TABLE_ROW)};

const char *invariant_name(enum invariant invariant)
{
    return invariants[invariant].name;
}

const char *invariant_summary(enum invariant invariant)
{
    return invariants[invariant].summary;
}
