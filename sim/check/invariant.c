#include "sim/check/invariant.h"

static const struct {
    const char *name, *summary;
} invariants[INVARIANT_COUNT] = {
    {"progress", "the job does not hang"},
    {"recovers", "a launch starts without clean-up whenever an intact checkpoint exists"},
    {"complete", "what is loaded has every shard, undamaged"},
    {"cut", "what is loaded comes from one moment of training"},
    {"newest", "a resume takes this run's newest intact, acknowledged checkpoint, or a later one"},
    {"durable", "after the first acknowledged save, an intact checkpoint always exists"},
    {"roundtrip", "restored weights, rows, optimizer slots and generator equal the saved ones"},
    {"counters", "step, versions, schedule and data position start where they should"},
    {"versions", "a version goes back only in a rollback, and no gradient is too stale"},
    {"once", "the surviving history applies each sample once an epoch"},
    {"equivalent", "a sync job ends bit-identical to the reference"},
    {"evaluation", "each result comes from a whole checkpoint, and the last one is evaluated"},
};

const char *invariant_name(enum invariant invariant)
{
    return invariants[invariant].name;
}

const char *invariant_summary(enum invariant invariant)
{
    return invariants[invariant].summary;
}
