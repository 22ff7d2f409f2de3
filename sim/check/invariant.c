#include "sim/check/invariant.h"

#include "sim/check/check.h"

static const struct {
    const char *name;
    checker *check;
    const char *summary;
} invariants[INVARIANT_COUNT] = {
    {"progress", check_progress, "the job does not hang"},
    {"recovers", check_recovers,
     "a launch starts without clean-up whenever an intact checkpoint exists"},
    {"complete", check_complete, "what is loaded has every shard, undamaged"},
    {"cut", check_cut, "what is loaded comes from one moment of training"},
    {"newest", check_newest,
     "a resume takes this run's newest intact, acknowledged checkpoint, or a later one"},
    {"durable", check_durable,
     "after the first acknowledged save, an intact checkpoint always exists"},
    {"roundtrip", check_roundtrip,
     "restored weights, rows, optimizer slots and generator equal the saved ones"},
    {"counters", check_counters,
     "step, versions, schedule and data position start where they should"},
    {"versions", check_versions,
     "a version goes back only in a rollback, and no gradient is too stale"},
    {"once", check_once, "the surviving history applies each sample once an epoch"},
    {"equivalent", check_equivalent, "a sync job ends bit-identical to the reference"},
    {"evaluation", check_evaluation,
     "each result comes from a whole checkpoint, and the last one is evaluated"},
};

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
