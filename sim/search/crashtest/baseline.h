/* The uninterrupted run, recorded: what every resume is held against. */
#pragma once
#include "sim/search/crashtest/subject.h"
#include "sim/target/real/recorder.h"

struct baseline {
    struct recording recording;
    struct run_result result; /* it has no text with --no-compare, or if nothing was printed */
    size_t saved_matches, saved_steps; /* of --saved, and the rising steps after 0 among them */
    double *acknowledged;              /* as plan_build takes it */
    int64_t limit_ns;                  /* for a resume */
};

/* Refuses a run from which no verdict could follow. Free it whether or not this succeeds. */
int baseline_record(struct baseline *baseline, struct subject *subject, struct error *error);
/* After this long a resume is a hang, if a good run takes `run_ns`. */
int64_t default_limit(int64_t run_ns);
void baseline_free(struct baseline *baseline);

/* For a run that failed though nothing harmed it. */
int refuse_failed_run(const char *which, const struct traced_end *end, const char *stderr_tail,
                      struct error *error);
