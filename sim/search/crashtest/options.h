/* What the user asked of a crash test. docs/crashtest.md explains each. */
#pragma once
#include "sim/base/shell.h"
#include "sim/disk/crash.h"

enum tried_fault {
    TRY_KILL,
    TRY_SIGTERM,
    TRY_DISK_FULL,
    TRY_CROSS_DEVICE,
    TRY_IO_ERROR,
    TRY_SLOW_IO,
    TRY_DAMAGE,
    TRY_MOVE,
    TRY_WARM_START, /* which --warm asks for */
    TRIED_FAULTS,
};
extern const char *const tried_fault_names[TRIED_FAULTS];
enum { DEFAULT_FAULTS = (1U << TRY_IO_ERROR) - 1 };

/* From names with commas between them, or "all", to a bit for each. */
int tried_faults_parse(const char *names, unsigned *faults, struct error *error);

struct crashtest_options {
    words command;
    const char *resume, *initial, *warm;
    words carry;
    int64_t ranks; /* 0 for one process without a rank */
    unsigned faults;
    enum disk_model model;

    const char *result_regex, *result_file, *result_command;
    double tolerance;
    bool no_compare;
    words ignore_parts;
    const char *resumed_regex, *saved_regex;

    words ignore;
    bool exhaustive, dry_run, quick, fail_fast, cold;
    int64_t jobs, max_states, budget_ns, timeout_ns; /* 0: no bound, or for the last our own */

    const char *scratch, *out;
};
