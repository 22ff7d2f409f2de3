/* The command under test: how to start it, and how to read what it did. */
#pragma once
#include "sim/base/status.h"
#include "sim/check/saves/result.h"
#include "sim/search/crashtest/options.h"
#include "sim/target/real/output.h"
#include "sim/target/real/read_set.h"
#include "sim/target/real/workspace.h"

struct subject {
    const struct crashtest_options *options;
    struct workspace workspace;
    char *initial; /* resolved, or NULL */
    struct guard guard;
    struct preload *preload;
    struct pattern *result_pattern, *resumed_pattern, *saved_pattern;
    int64_t began_ns;  /* by the real-time clock */
    strings unchecked; /* sentences for the report */
};

/* Checks the options, and makes the workspace. Close it whether or not this succeeds. */
int subject_open(struct subject *subject, const struct crashtest_options *options,
                 struct error *error);
int subject_close(struct subject *subject, struct error *error);
void subject_note(struct subject *subject, const char *format, ...) PRINTF_LIKE(2, 3);

/* How the runs start that the servers of preload.h are to learn from. */
static inline enum python_start subject_first_starts(const struct subject *subject)
{
    return subject->options->cold || subject->options->dry_run ? PYTHON_COLD : PYTHON_LEARNING;
}

/* One start of a command. */
struct command_launch {
    struct traced_command command;
    int slot, port;
    strings argv;
    char *outputs[STREAM_COUNT];
    struct stat result_before; /* of a --result file outside the workspace */
};

enum launch_kind { LAUNCH_COMMAND, LAUNCH_RESUME, LAUNCH_RESULT };

void launch_prepare(struct command_launch *launch, const struct subject *subject,
                    enum launch_kind kind, int slot, int port, int64_t limit_ns);
void launch_free(struct command_launch *launch);

/* The result of a launch that succeeded. It is no failure if that left none. */
int launch_result(const struct command_launch *launch, const struct subject *subject,
                  struct read_set *reads, struct run_result *result, struct error *error);
/* As opposed to leaving it to be the last line. */
bool subject_names_result(const struct subject *subject);
/* Whether all runs write their result to one file, and so cannot overlap. */
bool subject_shares_result(const struct subject *subject);

/* The earliest step that any process said it resumed from. Gives 1 if none said. */
int launch_resumed_from(const struct command_launch *launch, const struct subject *subject,
                        double *step, struct error *error);
