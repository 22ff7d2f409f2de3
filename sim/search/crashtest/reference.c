#include "sim/search/crashtest/reference.h"

#include <sys/param.h>

#include "runtime/base/clock.h"
#include "sim/base/terminal.h"

static int run_at(struct crash_reference *reference, size_t point, struct resume_request request,
                  struct resume *resume, struct error *error)
{
    *resume = (struct resume){0};
    if ((request.port = find_free_port(error)) < 0)
        return -1;
    request.start = subject_first_starts(reference->subject);
    struct disk_state folder;
    plan_state(reference->plan, (struct origin){point}, &folder);
    return resume_run(resume, reference->subject, folder, request, error);
}

static int refuse_outside(const char *leftover, struct error *error)
{
    return refuse(error,
                  "the command's checkpoints are outside {dir}: it reads %s, which its earlier "
                  "run wrote\n  make it save to {dir}, and remove what it left there",
                  leftover);
}

static int run_uninterrupted(struct crash_reference *reference, int id, int hash_seed,
                             struct resume *resume, struct error *error)
{
    const struct baseline *baseline = reference->baseline;
    struct resume_request request = {LAUNCH_COMMAND, .limit_ns = baseline->limit_ns, .id = id,
                                     .order = {hash_seed}};
    /* The user's limit is for a resume, which may have far less to do. */
    if (reference->subject->options->timeout_ns)
        request.limit_ns += 5 * baseline->recording.end.duration_ns;
    int status = run_at(reference, 0, request, resume, error);
    if (status < 0 || traced_end_is_success(&resume->recording.end))
        return status;
    return refuse_failed_run("a second run of the command", &resume->recording.end,
                             resume->stderr_excerpt, error);
}

static int probe_at(struct crash_reference *reference, int which, size_t point, struct error *error)
{
    struct probe *probe = &reference->probes[which];
    *probe = (struct probe){true, point};
    int64_t limit_ns = reference->baseline->limit_ns;
    if (!reference->subject->options->timeout_ns)
        limit_ns =
            MAX(limit_ns, default_limit(reference->probes->resume.recording.end.duration_ns));
    return run_at(reference, point,
                  (struct resume_request){LAUNCH_RESUME, .limit_ns = limit_ns,
                                          .sees_reads = which == PROBE_FINISHED, .id = which},
                  &probe->resume, error);
}

static size_t point_after(const struct plan *plan, size_t after)
{
    size_t point = 0;
    while (point + 1 < plan->points.count && plan->points.items[point].after < after)
        point++;
    return point;
}

static void learn_layout(struct crash_reference *reference)
{
    strings read = {0};
    for (int i = PROBE_FINISHED; i < PROBE_COUNT; i++)
        VEC_EACH (path, &reference->probes[i].resume.opened)
            VEC_PUSH(&read, *path);
    struct op_range run = recording_range(&reference->baseline->recording);
    save_layout_free(&reference->layout);
    AUTO_FREE char *scratch = workspace_slot_path(&reference->subject->workspace, 0, "save");
    save_layout_learn(&reference->layout, run, WORKSPACE_DIR, &read, scratch);
    VEC_FREE(&read);
    real_saves saves;
    saves_find(&reference->layout, run, &saves);
    reference->places.count = 0;
    VEC_EACH (save, &saves)
        if (save->has_main)
            VEC_PUSH(&reference->places,
                     {save->first, save->whole, point_after(reference->plan, save->rest)});
    saves_free(&saves);
}

static int read_run(const struct crash_reference *reference, const struct recording *recording,
                    int slot, struct run_saves *saves, struct error *error)
{
    const struct subject *subject = reference->subject;
    char *scratch = workspace_slot_path(&subject->workspace, slot, "save");
    const struct save_reading reading = {&reference->layout, scratch,
                                         subject->options->tolerance > 0};
    int status = run_saves_read(&reading, recording_range(recording), saves, error);
    free(scratch);
    return status;
}

int crash_reference_read(const struct crash_reference *reference, const struct resume *resume,
                         struct run_saves *saves, struct error *error)
{
    return read_run(reference, &resume->recording, resume->request.slot, saves, error);
}

static int add_uninterrupted(struct crash_reference *reference, const struct resume *resume,
                             struct error *error)
{
    struct run_saves saves;
    int status = crash_reference_read(reference, resume, &saves, error);
    if (status == 0 && resume->reads.read_leftover &&
        saves.saves.count < reference->saves.run.saves.count)
        status = refuse_outside(resume->reads.read_leftover, error);
    if (status == 0)
        status = save_reference_add(&reference->saves, &saves);
    run_saves_free(&saves);
    if (status >= 0 && crash_reference_uses_result(reference)) {
        reference->unsteady_result = result_difference(&reference->baseline->result,
                                                       &resume->result, &reference->saves.rules);
        status |= reference->unsteady_result != NULL;
    }
    return status;
}

int crash_reference_repeat(struct crash_reference *reference, int id, int hash_seed,
                           struct error *error)
{
    progress_show("running the command once more");
    struct resume resume;
    int status = run_uninterrupted(reference, id, hash_seed, &resume, error);
    if (status == 0)
        status = add_uninterrupted(reference, &resume, error);
    resume_free(&resume);
    return status;
}

static bool catalog_has_any(const save_catalog *catalog, const file_digests *files)
{
    VEC_EACH (entry, catalog)
        VEC_EACH (digest, files)
            if (entry->digest == *digest)
                return true;
    return false;
}

/* Logs in {dir} with the weights elsewhere would give a pass, or a finding, that means nothing. */
static int check_saves_are_inside(const struct crash_reference *reference, struct error *error)
{
    const char *leftover = NULL;
    bool reads_a_save = false;
    for (int i = 0; i < PROBE_COUNT; i++) {
        const struct resume *resume = &reference->probes[i].resume;
        leftover = resume->reads.read_leftover ?: leftover;
        reads_a_save |= catalog_has_any(&reference->catalog, &resume->read);
    }
    bool has_weights = save_reference_has_weights(&reference->saves);
    if (leftover && (!has_weights || !reads_a_save))
        return refuse_outside(leftover, error);
    if (has_weights || reads_a_save)
        return 0;
    const strings *elsewhere = &reference->baseline->recording.written_elsewhere;
    return refuse(error,
                  "nothing in {dir} looks like a checkpoint, and a resume reads none of it%s%s\n"
                  "  make the command save to {dir}, two or three times",
                  elsewhere->count ? "; outside {dir}, the command wrote " : "",
                  elsewhere->count ? elsewhere->items[0] : "");
}

static void find_clean_up(struct crash_reference *reference)
{
    const struct recording *recording = &reference->baseline->recording;
    reference->cleaned_up_after = SIZE_MAX;
    if (catalog_has_any(&reference->catalog, &reference->probes[PROBE_FINISHED].resume.held))
        return;
    size_t after = disk_log_length(recording->log);
    for (; after > recording->first_op; after--) {
        enum disk_op_kind kind = disk_log_op(recording->log, after - 1)->kind;
        if (kind == DISK_WRITE || kind == DISK_RENAME)
            break;
    }
    reference->cleaned_up_after = after;
}

/* From the recorded run and one more, forgetting any others. */
static int learn_saves(struct crash_reference *reference, const struct resume *second,
                       struct error *error)
{
    const struct crashtest_options *options = reference->subject->options;
    struct run_saves saves = {0};
    int status = read_run(reference, &reference->baseline->recording, 0, &saves, error);
    save_reference_free(&reference->saves);
    save_reference_start(&reference->saves, &saves,
                         (struct save_rules){options->tolerance, options->ignore_parts,
                                             options->no_compare,
                                             reference->subject->initial != NULL});
    reference->catalog.count = 0;
    save_catalog_add(&reference->catalog, &reference->saves, &reference->saves.run, NULL);
    free(reference->unsteady_result);
    reference->unsteady_result = NULL;
    if (status == 0)
        status = add_uninterrupted(reference, second, error);
    return MIN(status, 0);
}

/* Gives 1 if one more uninterrupted run trains as the recorded one did, and learns from it. */
static int agrees_with_seed(struct crash_reference *reference, int hash_seed, struct error *error)
{
    struct resume again;
    int status = run_uninterrupted(reference, PROBE_COUNT, hash_seed, &again, error);
    if (status == 0)
        status = learn_saves(reference, &again, error);
    resume_free(&again);
    return status < 0 ? status : save_reference_is_deterministic(&reference->saves);
}

/*
 * If the weights differ only with the hash seed, the job is deterministic. Its resumes are then
 * held to the recorded run, as they would be had the two seeds given one order.
 */
static int rule_out_set_order(struct crash_reference *reference, struct error *error)
{
    struct probe *repeat = &reference->probes[PROBE_REPEAT];
    if (!repeat->resume.recording.end.hash_seed || reference->subject->options->no_compare ||
        save_reference_is_deterministic(&reference->saves))
        return 0;
    progress_show("running the command with the first hash seed");
    int agrees = agrees_with_seed(reference, FIRST_HASH_SEED, error);
    int by_luck = agrees > 0 ? agrees_with_seed(reference, USUAL_HASH_SEED, error) : 0;
    if (agrees < 0 || by_luck < 0)
        return MIN(agrees, by_luck);
    int status = 0;
    if (agrees && !by_luck) {
        resume_free(&repeat->resume);
        status =
            run_uninterrupted(reference, PROBE_REPEAT, FIRST_HASH_SEED, &repeat->resume, error);
    }
    return status ?: learn_saves(reference, &repeat->resume, error);
}

int crash_reference_learn(struct crash_reference *reference, const struct subject *subject,
                          const struct baseline *baseline, struct plan *plan, int64_t deadline_ns,
                          struct error *error)
{
    *reference = (struct crash_reference){subject, baseline, plan};
    struct probe *repeat = &reference->probes[PROBE_REPEAT];
    progress_show("running the command a second time");
    repeat->ran = true;
    int status = run_uninterrupted(reference, PROBE_REPEAT, 0, &repeat->resume, error);
    progress_show("learning what a resume reads");
    if (status < 0 ||
        (status = probe_at(reference, PROBE_FINISHED, plan->points.count - 1, error)) < 0)
        return status;
    learn_layout(reference);
    /* A finished job may read nothing, or less than one with steps left. */
    size_t count = reference->places.count;
    if (count > 1 && subject->options->max_states != 1 && monotonic_ns() < deadline_ns) {
        status = probe_at(reference, PROBE_MIDDLE, reference->places.items[(count - 1) / 2].point,
                          error);
        learn_layout(reference);
    }
    if (status == 0)
        status = learn_saves(reference, &repeat->resume, error);
    if (status == 0)
        status = rule_out_set_order(reference, error);
    find_clean_up(reference);
    return status < 0 ? status : check_saves_are_inside(reference, error);
}

bool crash_reference_uses_result(const struct crash_reference *reference)
{
    const struct run_result *result = &reference->baseline->result;
    if (!result->text || reference->unsteady_result)
        return false;
    if (subject_names_result(reference->subject))
        return true;
    /* A line such as "ran 6 steps" changes with where a run began. It is used for lack of better.
     */
    return !text_has_time(result->text) &&
           (text_is_telling(result->text) || !save_reference_has_weights(&reference->saves));
}

void crash_reference_free(struct crash_reference *reference)
{
    for (int i = 0; i < PROBE_COUNT; i++)
        resume_free(&reference->probes[i].resume);
    save_layout_free(&reference->layout);
    save_reference_free(&reference->saves);
    VEC_FREE(&reference->catalog);
    VEC_FREE(&reference->places);
    free(reference->unsteady_result);
}

int saves_whole_after(const struct crash_reference *reference, size_t after)
{
    int count = 0;
    VEC_EACH (place, &reference->places)
        count += place->whole <= after;
    return count;
}
