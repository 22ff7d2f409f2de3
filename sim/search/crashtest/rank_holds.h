/*
 * In a crash state of several ranks, one may be ahead of another by chance. A scenario that is to
 * reach that state in every run must hold each rank back where it stood.
 */
#pragma once
#include "sim/search/crashtest/cases.h"
#include "sim/target/real/recorder.h"

struct held_crash {
    char *holds;  /* faults in YAML, each followed by a comma */
    char *moment; /* of the crash */
};
typedef VEC(struct held_crash) held_crashes;

/*
 * Appends ways to stop the job as it was after so many operations of the recording's log, likeliest
 * first. The recording knows no ranks, so those come from `plain`, of which `ops` are all. The
 * caller frees the texts.
 */
void rank_holds_find(const struct recording *recording, size_t after, const struct run *plain,
                     const seen_ops *ops, held_crashes *crashes);
/* The longest that the holds delay a launch. */
#define RANK_HOLDS_WAIT_NS (2 * SECOND)
