#include "sim/search/crashtest/subject.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "runtime/base/clock.h"
#include "sim/base/fs.h"
#include "sim/target/real/ranks.h"

static int check_options(const struct crashtest_options *options, struct error *error)
{
    if (options->command.count == 0)
        return refuse(error, "give the training command after --, as in\n"
                             "  ckptsim crashtest -- python train.py --out {dir}");
    bool has_dir = false;
    VEC_EACH (word, &options->command)
        has_dir |= has_placeholder(*word, "{dir}");
    if (!has_dir || (options->resume && !has_placeholder(options->resume, "{dir}")))
        return refuse(error, "%s has no {dir}; put it where the checkpoint folder is named",
                      has_dir ? "--resume" : "the command");
    if (options->warm &&
        !(has_placeholder(options->warm, "{dir}") && has_placeholder(options->warm, "{from}")))
        return refuse(error, "--warm needs {from} for its source, and {dir} for its own folder");
    if (options->carry.count > 0 && !options->warm)
        return refuse(error, "--carry goes with --warm");
    if (options->result_file && options->result_command)
        return refuse(error, "give --result or --result-cmd, not both");
    if (options->no_compare && (options->result_file || options->result_command ||
                                options->result_regex || options->tolerance > 0))
        return refuse(error, "--no-compare leaves no use for a result or a tolerance");
    if (options->quick && (options->exhaustive || options->model != DISK_KILL))
        return refuse(error, "--quick resumes only from whole saves, so it has no use for %s",
                      options->exhaustive ? "--exhaustive" : "--disk");
    return 0;
}

static int compile(const char *option, const char *text, struct pattern **pattern,
                   struct error *error)
{
    return text && !(*pattern = pattern_compile(option, text, error)) ? -1 : 0;
}

static int open_initial(struct subject *subject, const char *given, struct error *error)
{
    struct stat info;
    if (!(subject->initial = realpath(given, NULL)) || stat(subject->initial, &info) < 0)
        return fail(error, "%s: %s", given, strerror(errno));
    if (!S_ISDIR(info.st_mode))
        return fail(error, "%s is not a folder", given);
    size_t length = strlen(subject->initial);
    const char *scratch = subject->workspace.scratch;
    if (length == 1 || (strncmp(scratch, subject->initial, length) == 0 && scratch[length] == '/'))
        return fail(error, "%s holds our scratch folder; move that with --scratch", given);
    return guard_start(&subject->guard, subject->initial, error);
}

int subject_open(struct subject *subject, const struct crashtest_options *options,
                 struct error *error)
{
    *subject = (struct subject){.options = options, .began_ns = clock_ns(CLOCK_REALTIME)};
    if (check_options(options, error) < 0 ||
        compile("--result-regex", options->result_regex, &subject->result_pattern, error) < 0 ||
        compile("--resumed", options->resumed_regex, &subject->resumed_pattern, error) < 0 ||
        compile("--saved", options->saved_regex, &subject->saved_pattern, error) < 0)
        return STATUS_REFUSED;
    if (workspace_create(&subject->workspace, options->scratch, error) < 0)
        return options->scratch ? STATUS_REFUSED : -1;
    if (options->initial && open_initial(subject, options->initial, error) < 0) {
        error_prepend(error, "--initial");
        return STATUS_REFUSED;
    }
    if (!(subject->preload = preload_open(&subject->workspace, error)))
        return -1;
    return workspace_make_slots(&subject->workspace, (int)options->jobs, error);
}

int subject_close(struct subject *subject, struct error *error)
{
    pattern_free(subject->result_pattern);
    pattern_free(subject->resumed_pattern);
    pattern_free(subject->saved_pattern);
    preload_close(subject->preload);
    guard_free(&subject->guard);
    free(subject->initial);
    strings_free(&subject->unchecked);
    return workspace_destroy(&subject->workspace, error);
}

void subject_note(struct subject *subject, const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    VEC_PUSH(&subject->unchecked, xstrdup(text));
}

bool subject_names_result(const struct subject *subject)
{
    const struct crashtest_options *options = subject->options;
    return options->result_file || options->result_command || options->result_regex;
}

bool subject_shares_result(const struct subject *subject)
{
    const char *file = subject->options->result_file;
    return file && !has_placeholder(file, "{dir}");
}

void launch_prepare(struct command_launch *launch, const struct subject *subject,
                    enum launch_kind kind, int slot, int port, int64_t limit_ns)
{
    const struct crashtest_options *options = subject->options;
    const struct workspace *workspace = &subject->workspace;
    *launch = (struct command_launch){.slot = slot, .port = port};
    const char *script = kind == LAUNCH_RESULT   ? options->result_command
                         : kind == LAUNCH_RESUME ? options->resume
                                                 : NULL;
    const char *by_shell[] = {"/bin/sh", "-c", script};
    const char *const *argv = script ? by_shell : options->command.items;
    for (size_t i = 0; i < (script ? COUNT_OF(by_shell) : options->command.count); i++)
        VEC_PUSH(&launch->argv, workspace_expand(workspace, argv[i], port));
    VEC_PUSH(&launch->argv, NULL);

    bool of_result = kind == LAUNCH_RESULT;
    char *out =
        workspace_slot_path(workspace, slot, of_result ? "result" : stream_name(STREAM_OUT));
    char *err =
        workspace_slot_path(workspace, slot, of_result ? "result-stderr" : stream_name(STREAM_ERR));
    launch->outputs[STREAM_OUT] = out;
    launch->outputs[STREAM_ERR] = err;
    launch->command = (struct traced_command){launch->argv.items,
                                              workspace->tmp,
                                              {out, err},
                                              limit_ns,
                                              subject->initial ? &subject->guard : NULL,
                                              .preload = subject->preload,
                                              .limit_is_default = !options->timeout_ns};
    if (options->ranks && !of_result) {
        launch->command.prepare = ranks_launch;
        launch->command.context = &options->ranks;
    }
    if (subject_shares_result(subject) && stat(options->result_file, &launch->result_before) < 0)
        launch->result_before = (struct stat){0};
}

void launch_free(struct command_launch *launch)
{
    strings_free(&launch->argv);
    for (int i = 0; i < STREAM_COUNT; i++)
        free(launch->outputs[i]);
}

#define no_result(error, ...) (error_format(error, __VA_ARGS__), 1)

static int result_in_file(const struct subject *subject, const char *path, const char *what,
                          char **result, struct error *error)
{
    if (!subject->result_pattern)
        return text_of_file(path, result, error) < 0 ? 1 : 0;
    if (output_last(path, subject->result_pattern, result, error) < 0)
        return 1;
    return *result ? 0 : no_result(error, "nothing in %s matches --result-regex", what);
}

static int result_from_file(const struct command_launch *launch, const struct subject *subject,
                            struct read_set *reads, struct run_result *result, struct error *error)
{
    const char *given = subject->options->result_file;
    char *path = workspace_expand(&subject->workspace, given, launch->port);
    bool shared = subject_shares_result(subject);
    struct stat info;
    int status;
    read_set_add_file(reads, path);
    if (stat(path, &info) < 0)
        status =
            no_result(error, "it did not write %s%s", given,
                      shared ? " (for a file in the checkpoint folder, begin with {dir}/)" : "");
    else if (shared && info.st_ino == launch->result_before.st_ino &&
             nanoseconds(info.st_ctim) == nanoseconds(launch->result_before.st_ctim))
        status = no_result(error, "it did not write %s, which is left from before", given);
    else if (subject->result_pattern)
        status = result_in_file(subject, path, given, &result->text, error);
    else
        status = result_of_file(path, subject->options->tolerance > 0, result, error) < 0;
    /* Which other files a format would have read in another state is not known. */
    reads->incomplete |= result->value.files.count > 1 || (status == 0 && S_ISDIR(info.st_mode));
    free(path);
    return status;
}

static int result_from_command(const struct command_launch *judged, const struct subject *subject,
                               struct read_set *reads, char **result, struct error *error)
{
    struct command_launch launch;
    struct traced_end end;
    launch_prepare(&launch, subject, LAUNCH_RESULT, judged->slot, judged->port,
                   judged->command.limit_ns);
    int status = read_set_run(reads, &launch.command, CALLS_THAT_LOOK, &end, error);
    if (status < 0 && end.hit_guard) {
        status = STATUS_REFUSED;
    } else if (status == 0 && !traced_end_is_success(&end)) {
        char tail[300], *how = traced_end_describe(&end);
        output_tail(launch.outputs[STREAM_ERR], tail, sizeof tail);
        const char *last_line = strrchr(tail, '\n') ? strrchr(tail, '\n') + 1 : tail;
        status = no_result(error, "--result-cmd %s%s%s", how, *tail ? ": " : "", last_line);
        free(how);
    } else if (status == 0) {
        status = result_in_file(subject, launch.outputs[STREAM_OUT], "the output of --result-cmd",
                                result, error);
    }
    launch_free(&launch);
    return status;
}

static int result_from_output(const struct command_launch *launch, const struct subject *subject,
                              char **result, struct error *error)
{
    const struct pattern *pattern = subject->result_pattern;
    /* Loggers write to standard error, so a pattern is tried there too. */
    for (int i = 0; i < (pattern ? STREAM_COUNT : 1) && !*result; i++)
        if (output_last(launch->outputs[i], pattern, result, error) < 0)
            return -1;
    if (*result)
        return 0;
    return no_result(error, pattern ? "it printed nothing that matches --result-regex"
                                    : "it printed nothing on standard output");
}

int launch_result(const struct command_launch *launch, const struct subject *subject,
                  struct read_set *reads, struct run_result *result, struct error *error)
{
    *result = (struct run_result){0};
    int status = subject->options->result_file
                     ? result_from_file(launch, subject, reads, result, error)
                 : subject->options->result_command
                     ? result_from_command(launch, subject, reads, &result->text, error)
                     : result_from_output(launch, subject, &result->text, error);
    if (status > 0) {
        run_result_free(result);
        result->why_missing = xstrdup(error->text);
    }
    return status < 0 ? status : 0;
}

int launch_resumed_from(const struct command_launch *launch, const struct subject *subject,
                        double *step, struct error *error)
{
    printed_steps steps = {0};
    int status = 0;
    for (int i = 0; i < STREAM_COUNT && subject->resumed_pattern && status == 0; i++)
        if (output_steps(launch->outputs[i], subject->resumed_pattern, &steps, error) < 0)
            status = STATUS_REFUSED;
    VEC_EACH (said, &steps)
        if (said == steps.items || said->step < *step)
            *step = said->step;
    if (status == 0 && steps.count == 0)
        status = 1;
    VEC_FREE(&steps);
    return status;
}
