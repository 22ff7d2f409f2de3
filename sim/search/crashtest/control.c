#include "sim/search/crashtest/control.h"

#include "sim/base/terminal.h"

/* A server and its control runs cost about as much as this many cold resumes. */
enum { RESUMES_TO_BREAK_EVEN = 2 };

static char *compare_endings(const struct resume *cold, const struct resume *forked)
{
    const struct traced_end *expected = &cold->recording.end, *actual = &forked->recording.end;
    if (expected->status != actual->status || expected->timed_out != actual->timed_out) {
        AUTO_FREE char *how = traced_end_describe(actual);
        return xasprintf("it %s", how);
    }
    if (cold->said_resumed != forked->said_resumed || cold->said_step != forked->said_step)
        return xstrdup("it did not say that it resumed from the same step");
    if (!cold->result.text != !forked->result.text)
        return xstrdup("only one of the two has a result");
    return NULL;
}

static int compare(const struct crash_reference *reference, const struct resume *cold,
                   const struct resume *forked, char **difference, struct error *error)
{
    *difference = compare_endings(cold, forked);
    if (*difference || !traced_end_is_success(&cold->recording.end))
        return 0;
    struct run_saves expected = {0}, actual = {0};
    int status = crash_reference_read(reference, cold, &expected, error);
    if (status == 0)
        status = crash_reference_read(reference, forked, &actual, error);
    if (status == 0)
        *difference = run_saves_difference(&reference->saves, &expected, &actual);
    if (status == 0 && !*difference && cold->result.text && crash_reference_uses_result(reference))
        *difference = result_difference(&cold->result, &forked->result, &reference->saves.rules);
    run_saves_free(&expected);
    run_saves_free(&actual);
    return status;
}

static int repeat_forked(const struct crash_reference *reference, const struct probe *probe, int id,
                         struct error *error)
{
    struct resume_request request = probe->resume.request;
    request.id = id;
    request.sees_reads = false;
    request.start = PYTHON_FORKED;
    if ((request.port = find_free_port(error)) < 0)
        return -1;
    struct disk_state folder;
    plan_state(reference->plan, (struct origin){probe->point}, &folder);
    struct resume forked;
    AUTO_FREE char *difference = NULL;
    int status = resume_run(&forked, reference->subject, folder, request, error);
    if (status == 0)
        status = compare(reference, &probe->resume, &forked, &difference, error);
    if (status == 0 && difference) {
        AUTO_FREE char *why = xasprintf("a forked run differed from a cold one: %s", difference);
        preload_give_up(reference->subject->preload, why);
    } else if (status == 0 && request.kind == LAUNCH_RESUME && !forked.recording.end.was_forked) {
        preload_give_up(reference->subject->preload, "no fork could take Python's place");
    }
    resume_free(&forked);
    return status;
}

static bool is_worth_it(const struct crash_reference *reference)
{
    const struct crashtest_options *options = reference->subject->options;
    size_t most = options->quick ? reference->places.count : SIZE_MAX;
    if (options->max_states && (size_t)options->max_states < most)
        most = options->max_states;
    /* The resumes that the reference was learned from count among those. */
    return most > PROBE_COUNT - 1 + RESUMES_TO_BREAK_EVEN;
}

int control_forking(const struct crash_reference *reference, int id, struct error *error)
{
    struct preload *preload = reference->subject->preload;
    const struct probe *probes = reference->probes;
    if (reference->subject->options->cold || !is_worth_it(reference))
        return 0;
    progress_show("importing once for all resumes");
    if (workspace_clear(&reference->subject->workspace, error) < 0)
        return -1;
    if (!preload_serve(preload, probes[PROBE_REPEAT].resume.request.limit_ns))
        return 0;
    int status = repeat_forked(reference, crash_reference_midway(reference), id, error);
    if (status == 0 && preload_is_serving(preload))
        status = repeat_forked(reference, &probes[PROBE_REPEAT], id, error);
    return status;
}
