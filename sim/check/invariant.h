/* The invariants, by name. Each is a row of the table in invariant.c. */
#pragma once

enum invariant {
    INVARIANT_PROGRESS,
    INVARIANT_RECOVERS,
    INVARIANT_COMPLETE,
    INVARIANT_CUT,
    INVARIANT_NEWEST,
    INVARIANT_DURABLE,
    INVARIANT_ROUNDTRIP,
    INVARIANT_COUNTERS,
    INVARIANT_VERSIONS,
    INVARIANT_ONCE,
    INVARIANT_EQUIVALENT,
    INVARIANT_EVALUATION,
    INVARIANT_COUNT,
};

const char *invariant_name(enum invariant invariant);
const char *invariant_summary(enum invariant invariant);
