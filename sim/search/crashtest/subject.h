/* The command under test: how to start it, and how to read what it did. */
#pragma once
#include "sim/base/status.h"
#include "sim/search/crashtest/options.h"
#include "sim/target/real/output.h"
#include "sim/target/real/read_set.h"
#include "sim/target/real/workspace.h"

/* In sim/record, -1 means that ckptsim failed, and this that the fault lies in what it was given.
 */

struct subject {
    const struct crashtest_options *options;
    struct workspace workspace;
    char *initial; /* resolved, or NULL */
    struct guard guard;
    struct pattern *result_pattern, *resumed_pattern, *saved_pattern;
    int64_t began_ns;  /* by the real-time clock */
    strings unchecked; /* sentences for the report */
};

/* Checks the options, and makes the workspace. Close it whether or not this succeeds. */
int subject_open(struct subject *subject, const struct crashtest_options *options,
                 struct error *error);
int subject_close(struct subject *subject, struct error *error);
void subject_note(struct subject *subject, const char *format, ...) PRINTF_LIKE(2, 3);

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

/*
 * The result of a launch that succeeded, which the caller frees. Gives 1, with the reason in
 * `error`, if it left none.
 */
int launch_result(const struct command_launch *launch, const struct subject *subject,
                  struct read_set *reads, char **result, struct error *error);
/* Whether all runs write their result to one file, and so cannot overlap. */
bool subject_shares_result(const struct subject *subject);

/* The earliest step that any process said it resumed from. Gives 1 if none said. */
int launch_resumed_from(const struct command_launch *launch, const struct subject *subject,
                        double *step, struct error *error);
