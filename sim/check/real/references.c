/* The uninterrupted runs of a real job, read once. */
#include <unistd.h>

#include "sim/check/real/judging.h"
#include "sim/check/saves/internal.h"
#include "sim/target/real/real.h"

int reference_read_saves(struct real_judge *judge, const struct real_reference *reference,
                         const struct real_launch *launch, struct run_saves *saves)
{
    const struct save_reading reading = {reference->layout, judge->scratch,
                                         judge->references->rules.tolerance > 0};
    return run_saves_read(&reading, launch->ops, saves, judge->error);
}

/* Returns 1 if that run disagrees on anything new. */
static int add_run(struct real_judge *judge, struct real_reference *reference,
                   const struct real_launch *launch)
{
    if (!launch->spec || launch->outcome != OUTCOME_COMPLETED)
        return 0;
    AUTO(run_saves_free) struct run_saves saves;
    if (reference_read_saves(judge, reference, launch, &saves) < 0)
        return -1;
    return save_reference_add(&reference->saves, &saves);
}

int reference_find(struct real_judge *judge, const struct real_baseline *baseline,
                   struct real_reference **found)
{
    *found = NULL;
    if (!baseline || baseline->first.outcome != OUTCOME_COMPLETED)
        return 0;
    struct real_reference *reference = NULL;
    VEC_EACH (known, &judge->references->known)
        if ((*known)->baseline == baseline)
            reference = *known;
    if (!reference) {
        reference = xmalloc(sizeof *reference);
        *reference = (struct real_reference){baseline, &baseline->layout};
        AUTO(run_saves_free) struct run_saves saves;
        int status = reference_read_saves(judge, reference, &baseline->first, &saves);
        save_reference_start(&reference->saves, &saves, judge->references->rules);
        if (status < 0 || add_run(judge, reference, &baseline->second) < 0) {
            save_reference_free(&reference->saves);
            free(reference);
            return -1;
        }
        VEC_PUSH(&judge->references->known, reference);
    }
    *found = reference_count(&reference->saves) > 0 ? reference : NULL;
    return 0;
}

int judge_rerun(struct real_judge *judge, int launch, const struct disk_log *log, size_t after,
                struct real_launch *out)
{
    *out = (struct real_launch){0};
    AUTO(disk_state_free) struct disk_state state;
    disk_state_after(log, after, &state);
    return real_rerun(judge->run, launch, &state, out, judge->error);
}

int reference_confirm(struct real_judge *judge, struct real_reference *reference, int launch)
{
    if (reference->is_confirmed)
        return 0;
    reference->is_confirmed = true;
    /* Two runs can agree by luck on a time in whole seconds. */
    sleep(1);
    const struct op_range *first = &reference->baseline->first.ops;
    AUTO(real_launch_free) struct real_launch again;
    if (judge_rerun(judge, launch, first->log, first->first, &again) < 0)
        return -1;
    return add_run(judge, reference, &again);
}

bool references_agree(const struct real_reference *one, const struct real_reference *other,
                      int last_save)
{
    for (int number = 1; number <= last_save; number++) {
        if (number > reference_count(&one->saves) || number > reference_count(&other->saves))
            return false;
        struct save_comparison found =
            save_compare(&one->saves, number, reference_save(&other->saves, number), false);
        VEC_FREE(&found.differences);
        if (found.trained_different > 0)
            return false;
    }
    return true;
}

void real_references_forget(struct real_references *references, const struct run *run)
{
    VEC_EACH (baseline, &run->real->baselines)
        for (size_t i = references->known.count; i-- > 0;)
            if (references->known.items[i]->baseline == *baseline) {
                save_reference_free(&references->known.items[i]->saves);
                free(references->known.items[i]);
                VEC_REMOVE(&references->known, i);
            }
}

void real_references_free(struct real_references *references)
{
    VEC_EACH (reference, &references->known) {
        save_reference_free(&(*reference)->saves);
        free(*reference);
    }
    VEC_FREE(&references->known);
}

int real_compare_fork(const struct real_launch *cold, const struct real_launch *forked,
                      const char *scratch, char **difference, struct error *error)
{
    const struct real_baseline *baseline = cold->baseline;
    const struct save_reading reading = {&baseline->layout, scratch};
    const struct real_launch *runs[] = {&baseline->first, &baseline->second, cold, forked};
    struct run_saves saves[COUNT_OF(runs)] = {0};
    int status = 0;
    /* The last save of a run that did not complete may be torn. */
    if (cold->outcome != OUTCOME_COMPLETED)
        return 0;
    for (size_t i = 0; i < COUNT_OF(runs) && status == 0; i++)
        status = run_saves_read(&reading, runs[i]->ops, &saves[i], error);
    struct save_reference reference;
    save_reference_start(&reference, &saves[0], (struct save_rules){0});
    if (status == 0) {
        save_reference_add(&reference, &saves[1]);
        *difference = run_saves_difference(&reference, &saves[2], &saves[3]);
    }
    save_reference_free(&reference);
    for (size_t i = 1; i < COUNT_OF(runs); i++)
        run_saves_free(&saves[i]);
    return status;
}

int real_rate_resume(const struct real_launch *resumed, const char *scratch, struct error *error)
{
    const struct real_baseline *baseline = resumed->baseline;
    const struct real_job *job = &resumed->spec->real;
    const struct save_reading reading = {&baseline->layout, scratch, job->tolerance > 0};
    const struct real_launch *runs[] = {&baseline->first, &baseline->second, resumed};
    struct run_saves saves[COUNT_OF(runs)] = {0};
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(runs) && status == 0; i++)
        status = run_saves_read(&reading, runs[i]->ops, &saves[i], error);
    struct save_reference reference;
    save_reference_start(&reference, &saves[0], real_job_rules(job));
    if (status == 0 && reference_count(&reference) > 0 && saves[2].saves.count > 0) {
        save_reference_add(&reference, &saves[1]);
        struct save_comparison found =
            save_compare(&reference, reference_count(&reference),
                         &saves[2].saves.items[saves[2].saves.count - 1], false);
        VEC_FREE(&found.differences);
        status = found.findings > 0 ? RESUME_DIVERGES
                 : job->no_compare || save_reference_is_deterministic(&reference)
                     ? RESUME_AGREES
                     : RESUME_INCOMPARABLE;
    }
    save_reference_free(&reference);
    for (size_t i = 1; i < COUNT_OF(runs); i++)
        run_saves_free(&saves[i]);
    return status;
}

struct save_rules real_job_rules(const struct real_job *job)
{
    return (struct save_rules){job->tolerance,
                               {(const char **)job->ignore_parts.items, job->ignore_parts.count},
                               job->no_compare,
                               job->initial != NULL};
}
