#include "sim/check/invariant.h"

#include "sim/check/check.h"

#define TABLE_ROW(CONSTANT, name, summary) {#name, check_##name, summary},
static const struct {
    const char *name;
    checker *check;
    const char *summary;
} invariants[INVARIANT_COUNT] = {INVARIANTS(TABLE_ROW)};

const char *invariant_name(enum invariant invariant)
{
    return invariants[invariant].name;
}

const char *invariant_summary(enum invariant invariant)
{
    return invariants[invariant].summary;
}

checker *invariant_checker(enum invariant invariant)
{
    return invariants[invariant].check;
}
