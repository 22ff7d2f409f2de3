/* The invariants. Each is a row here, and the function check_NAME in any file of sim/check. */
#pragma once

#define INVARIANTS(ROW)                                                                            \
    ROW(PROGRESS, progress, "the job does not hang")                                               \
    ROW(RECOVERS, recovers,                                                                        \
        "a launch starts without clean-up whenever an intact checkpoint exists")                   \
    ROW(COMPLETE, complete, "what is loaded has every weight and row, undamaged")                  \
    ROW(CUT, cut, "what is loaded comes from one moment of training")                              \
    ROW(NEWEST, newest,                                                                            \
        "a resume takes this run's newest intact, acknowledged checkpoint, or a later one")        \
    ROW(DURABLE, durable, "the newest acknowledged save, or a later one, is always intact")        \
    ROW(ROUNDTRIP, roundtrip,                                                                      \
        "restored weights, rows, optimizer slots and generator equal the saved ones")              \
    ROW(COUNTERS, counters, "step, versions, schedule and data position start where they should")  \
    ROW(VERSIONS, versions,                                                                        \
        "a version goes back only in a rollback, and no gradient is too stale")                    \
    ROW(ONCE, once, "the surviving history applies each sample once an epoch")                     \
    ROW(EQUIVALENT, equivalent, "a sync job ends bit-identical to the reference")                  \
    ROW(EVALUATION, evaluation,                                                                    \
        "each result comes from a whole checkpoint, and the last one is evaluated")

#define INVARIANT_CONSTANT(CONSTANT, name, summary) INVARIANT_##CONSTANT,
enum invariant { INVARIANTS(INVARIANT_CONSTANT) INVARIANT_COUNT };

const char *invariant_name(enum invariant invariant);
const char *invariant_summary(enum invariant invariant);
