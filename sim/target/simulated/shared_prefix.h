/*
 * Runs that differ only in one fault are the same until that fault's moment. So the first to pass a
 * stretch of the launch leaves snapshots there (sim/base/sandbox.h), and each later run resumes the
 * last one before its own moment. Until then a fault only counts arrivals, so its count is all that
 * has to be put right.
 */
#pragma once
#include "sim/base/sandbox.h"
#include "sim/target/target.h"

/* Where the faults strike, as numbers of arrivals at points and file operations in their launch. */
struct fault_spread {
    int launch;
    size_t first, last;
    size_t runs;
};

/*
 * The last fault of that launch may be replaced between runs, by one with the same `needs`. Each
 * has `at` or `at_op`, and a role as `by`. Everything else must stay as it is, and where it is.
 * `bytes_of_all` counts the snapshots of prefixes that share one limit on memory.
 */
NEVER_NULL struct shared_prefix *shared_prefix_create(struct sandbox *sandbox,
                                                      const struct scenario *scenario,
                                                      const struct target_options *options,
                                                      struct fault_spread spread,
                                                      size_t *bytes_of_all);
void shared_prefix_free(struct shared_prefix *prefix);

/* As target_run in process, but `run` holds only until the sandbox is next used, and is not freed.
 */
int shared_prefix_run(struct shared_prefix *prefix, struct run *run, struct error *error);

/* Names what a fault counts: a role's arrivals at that point, or with NULL at file operations. */
uint64_t arrival_counter(int launch, int role, const char *point);
