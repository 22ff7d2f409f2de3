#include "sim/search/crashtest/baseline.h"

#include <sys/param.h>

#include "runtime/base/clock.h"
#include "sim/base/fs.h"
#include "sim/disk/ctimes.h"
#include "sim/search/crashtest/plan.h"

int refuse_failed_run(const char *which, const struct traced_end *end, const char *stderr_tail,
                      struct error *error)
{
    char *how = traced_end_describe(end);
    size_t length = strlen(stderr_tail), room = sizeof error->text - 200;
    error_format(error, "with no crash at all, %s %s%s%s", which, how, length ? ":\n" : "",
                 stderr_tail + (length > room ? length - room : 0));
    free(how);
    return STATUS_REFUSED;
}

static bool wrote_data(const struct recording *recording, const struct crashtest_options *ignoring)
{
    for (size_t i = recording->first_op; i < disk_log_length(recording->log); i++) {
        const struct disk_op *op = disk_log_op(recording->log, i);
        if (op->kind != DISK_WRITE)
            continue;
        /* It may have been written under an ignored name, and then renamed. */
        char *final = disk_path(recording->log, op->node);
        const char *path = final ? final : op->path;
        bool counts = !ignoring || !path || !plan_ignores(ignoring, path);
        free(final);
        if (counts)
            return true;
    }
    return false;
}

static int check_wrote(const struct recording *recording, const struct crashtest_options *options,
                       struct error *error)
{
    if (wrote_data(recording, options))
        return 0;
    if (wrote_data(recording, NULL))
        return refuse(error, "--ignore covers all that the command wrote to {dir}");
    struct buffer elsewhere = {0};
    VEC_EACH (path, &recording->written_elsewhere)
        buffer_printf(&elsewhere, "%s%s", elsewhere.size ? ", " : "; it did write ", *path);
    error_format(error, "the command wrote nothing to {dir}, so there is no save to crash%s",
                 buffer_text(&elsewhere));
    buffer_free(&elsewhere);
    return STATUS_REFUSED;
}

static int record(struct baseline *baseline, const struct subject *subject,
                  const struct command_launch *launch, struct error *error)
{
    const struct workspace *workspace = &subject->workspace;
    struct recording *recording = &baseline->recording;
    if (subject->initial && (fs_copy_tree(subject->initial, workspace->dir, error) < 0 ||
                             ctimes_order_copy(subject->initial, workspace->dir, error) < 0)) {
        error_prepend(error, "--initial");
        return STATUS_REFUSED;
    }
    if (fs_make_dirs(workspace->dir, error) < 0)
        return -1;
    if (record_command(&launch->command, workspace->disk, workspace->scratch, recording, error) <
        0) {
        if (recording->end.hit_guard)
            return STATUS_REFUSED;
        if (!recording->incomplete || wrote_data(recording, NULL))
            return -1;
        error_prepend(error, "{dir} is written out of our sight, by a process that the command "
                             "did not start, as with `docker run`. Run ckptsim where the trainer "
                             "runs");
        return STATUS_REFUSED;
    }
    if (traced_end_is_success(&recording->end))
        return check_wrote(recording, subject->options, error);
    char tail[sizeof error->text];
    output_excerpt(launch->outputs[STREAM_ERR], tail, sizeof tail);
    return refuse_failed_run("the command", &recording->end, tail, error);
}

static int take_result(struct baseline *baseline, struct subject *subject,
                       const struct command_launch *launch, struct error *error)
{
    if (subject->options->no_compare)
        return 0;
    const struct disk_state nothing = {0};
    struct read_set reads;
    int status = read_set_start(&reads, &nothing, subject->workspace.job, NEVER, error);
    if (status == 0)
        status = launch_result(launch, subject, &reads, &baseline->result, error);
    read_set_free(&reads);
    const char *text = baseline->result.text;
    if (status < 0 || !subject_names_result(subject) || (text && text[strspn(text, " \t\r\n")]))
        return status;
    return refuse(error,
                  "the uninterrupted run has no result to compare (see --result, --result-regex "
                  "and --result-cmd): %s",
                  text ? "it is empty" : baseline->result.why_missing);
}

/* Raises each point's step to the latest that was printed by then. Counts those that came late. */
static size_t apply_steps(struct baseline *baseline, const printed_steps *steps, int stream)
{
    const struct recording *recording = &baseline->recording;
    size_t length = disk_log_length(recording->log), next = 0, late = 0;
    double latest = NO_SAVED_STEP;
    for (size_t i = recording->first_op; i <= length; i++) {
        uint64_t printed = i < length ? recording->printed.items[i].sizes[stream] : UINT64_MAX;
        for (size_t news = 0; next < steps->count && steps->items[next].end <= printed; next++)
            if (steps->items[next].step > latest) {
                latest = steps->items[next].step;
                late += news++ > 0;
            }
        if (latest > baseline->acknowledged[i])
            baseline->acknowledged[i] = latest;
    }
    return late;
}

static size_t count_rising(const printed_steps *steps, double highest)
{
    size_t count = 0;
    VEC_EACH (each, steps) {
        count += each->step > highest;
        highest = MAX(highest, each->step);
    }
    return count;
}

static int take_acknowledgements(struct baseline *baseline, struct subject *subject,
                                 const struct command_launch *launch, struct error *error)
{
    /* What the run itself resumed from was saved before it began. */
    double inherited = 0;
    int status = launch_resumed_from(launch, subject, &inherited, error);
    if (status < 0)
        return status;
    size_t length = disk_log_length(baseline->recording.log), late = 0;
    baseline->acknowledged = xcalloc(length + 1, sizeof(double));
    for (size_t i = 0; i <= length; i++)
        baseline->acknowledged[i] = subject->initial && inherited > 0 ? inherited : NO_SAVED_STEP;
    if (!subject->saved_pattern)
        return 0;
    for (int stream = 0; stream < STREAM_COUNT && status >= 0; stream++) {
        printed_steps steps = {0};
        status = output_steps(launch->outputs[stream], subject->saved_pattern, &steps, error);
        late += apply_steps(baseline, &steps, stream);
        baseline->saved_matches += steps.count;
        baseline->saved_steps = MAX(baseline->saved_steps, count_rising(&steps, inherited));
        VEC_FREE(&steps);
    }
    if (status < 0)
        return STATUS_REFUSED;
    if (late > 0)
        subject_note(subject,
                     "lost_work: %zu of the --saved lines came together with a later one, so those "
                     "saves were not held to them; flush the output after each",
                     late);
    return 0;
}

static void note_limits(const struct baseline *baseline, struct subject *subject)
{
    if (baseline->recording.saw_stores)
        subject_note(subject, "stores to a shared mapping make no system call, so those between "
                              "two calls were taken as one write");
    if (baseline->recording.end.left_processes)
        subject_note(subject, "the command left processes running, and what they would have "
                              "written after we ended them is not in the record");
}

int64_t default_limit(int64_t run_ns)
{
    return 5 * run_ns + 10 * SECOND;
}

int baseline_record(struct baseline *baseline, struct subject *subject, struct error *error)
{
    *baseline = (struct baseline){0};
    int port = find_free_port(error);
    if (port < 0)
        return -1;
    struct command_launch launch;
    launch_prepare(&launch, subject, LAUNCH_COMMAND, 0, port, NEVER);
    launch.command.start = subject_first_starts(subject);
    launch.command.order.hash_seed = FIRST_HASH_SEED;
    int64_t began_ns = monotonic_ns();
    int status = record(baseline, subject, &launch, error);
    if (status == 0)
        status = take_result(baseline, subject, &launch, error);
    if (status == 0)
        status = take_acknowledgements(baseline, subject, &launch, error);
    if (status == 0)
        note_limits(baseline, subject);
    launch_free(&launch);
    int64_t given_ns = subject->options->timeout_ns;
    baseline->limit_ns = given_ns ? given_ns : default_limit(monotonic_ns() - began_ns);
    return status;
}

void baseline_free(struct baseline *baseline)
{
    recording_free(&baseline->recording);
    run_result_free(&baseline->result);
    free(baseline->acknowledged);
}
