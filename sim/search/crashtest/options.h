/* What the user asked of a crash test. docs/crashtest.md explains each. */
#pragma once
#include "sim/base/shell.h"
#include "sim/disk/crash.h"

struct crashtest_options {
    words command;
    const char *resume, *initial;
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
