/* The one shape in which every command says what is wrong. sim/report prints it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/vec.h"
#include "sim/scenario/invariant.h"

/* In place of an invariant, for a job that violates none and yet does not get to its end. */
#define NO_INVARIANT INVARIANT_COUNT

/* Two findings with equal causes show the same bug. No wording of a message goes into a cause. */
struct cause {
    enum invariant invariant;
    int symptom; /* how it shows, from an enum of the code that found it, such as enum read_result
                  */
    uint64_t reason; /* tells apart the ways to one symptom, as an error's code does; or 0 */
};

/* It owns its texts, except for `fix`. What does not apply is zero. */
struct finding {
    struct cause cause;
    int launch;       /* from 0 */
    char *file;       /* the one at fault, which is then the subject of the summary */
    int shard;        /* with a file: its number in the checkpoint, or -1 */
    char *summary;    /* as in "launch 2 hangs after step 1" or, of a file, "is missing" */
    strings details;  /* why */
    strings evidence; /* lines in the style of the trace */
    const char *fix;
    strings parts; /* of a real job's saves: those blamed, likeliest first */
    int save;      /* and the first save that shows it, from 1 */
};

/* The invariant's name, or "outcome" for NO_INVARIANT. */
const char *cause_name(struct cause cause);
void finding_free(struct finding *finding);

static inline bool cause_equal(struct cause a, struct cause b)
{
    return a.invariant == b.invariant && a.symptom == b.symptom && a.reason == b.reason;
}
