/*
 * What every resume is held against: the saves and the result of the uninterrupted run. Which files
 * are saves shows only in what a resume reads, so the first resumes are run here, and judged later.
 */
#pragma once
#include "sim/search/crashtest/baseline.h"
#include "sim/search/crashtest/plan.h"
#include "sim/search/crashtest/resume.h"

/* Where a save lies in the record. */
struct save_place {
    size_t first, whole; /* as in struct real_save */
    size_t point;        /* of the plan, at which the save is whole and the next has not begun */
};

enum { PROBE_REPEAT, PROBE_FINISHED, PROBE_MIDDLE, PROBE_COUNT };

struct probe {
    bool ran;
    size_t point;
    struct resume resume;
};

struct crash_reference {
    const struct subject *subject;
    const struct baseline *baseline;
    struct plan *plan;
    struct save_layout layout;
    struct save_reference saves;
    save_catalog catalog;
    VEC(struct save_place) places; /* by save */
    /* A program may remove all its saves once it has written all else. From here on, or never. */
    size_t cleaned_up_after;
    char *unsteady_result; /* how that of another uninterrupted run differed, or NULL */
    struct probe probes[PROBE_COUNT];
};

/* Refuses a command from which no verdict could follow. Free it whether or not this succeeds. */
int crash_reference_learn(struct crash_reference *reference, const struct subject *subject,
                          const struct baseline *baseline, struct plan *plan, int64_t deadline_ns,
                          struct error *error);
/* Runs uninterrupted once more. Gives 1 if that shows more to differ by itself. */
int crash_reference_repeat(struct crash_reference *reference, int id, int hash_seed,
                           struct error *error);
void crash_reference_free(struct crash_reference *reference);

int crash_reference_read(const struct crash_reference *reference, const struct resume *resume,
                         struct run_saves *saves, struct error *error);
/* The first resume from a save with steps left, or failing that, from the finished folder. */
static inline const struct probe *crash_reference_midway(const struct crash_reference *reference)
{
    return &reference->probes[reference->probes[PROBE_MIDDLE].ran ? PROBE_MIDDLE : PROBE_FINISHED];
}

/* Whether results are compared: the user's own, or a last line that is fit for it. */
bool crash_reference_uses_result(const struct crash_reference *reference);
/* How many saves were whole after so many operations. */
int saves_whole_after(const struct crash_reference *reference, size_t after);
