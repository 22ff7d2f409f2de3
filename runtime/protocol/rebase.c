#include "runtime/protocol/rebase.h"

#include <sys/param.h>

struct rebase_scope rebase_scope(const struct job *job, enum ckptsim_start start)
{
    const struct rebase_inputs *inputs = &job->protocol.rebase_inputs;
    if (start == CKPTSIM_FRESH)
        return (struct rebase_scope){0};
    if (start == CKPTSIM_RESUME)
        return (struct rebase_scope){inputs->resume_keeps_from, job->protocol.restores};
    unsigned wanted =
        STATE_WEIGHTS | STATE_VERSIONS | STATE_STEP | job->start.carry | inputs->warm_keeps;
    return (struct rebase_scope){true, wanted & job->protocol.restores & inputs->warm_restores};
}

struct ckptsim_rebase_query rebase_query(const struct job *job, enum ckptsim_start start,
                                         int64_t loaded_step, struct ckptsim_saved_param *params)
{
    const struct rebase_inputs *inputs = &job->protocol.rebase_inputs;
    struct offsets offsets = start == CKPTSIM_RESUME ? inputs->offsets : (struct offsets){0};
    for (size_t i = 0; i < job->model.params.count; i++)
        if (params[i].version != CKPTSIM_NONE)
            params[i].version = MAX(0, params[i].version + offsets.versions);
    int64_t step = start == CKPTSIM_FRESH ? CKPTSIM_NONE : MAX(0, loaded_step + offsets.step);
    bool keeps_step = start == CKPTSIM_WARM && inputs->warm_keeps & STATE_STEP;
    return (struct ckptsim_rebase_query){start,
                                         keeps_step ? step : job->start.start_step,
                                         start_reset_flag(&job->start, start),
                                         step,
                                         params,
                                         job->model.params.count};
}

struct rebased_counters rebase_counters(const struct job *job, enum ckptsim_start start,
                                        const struct ckptsim_rebase_answer *answer)
{
    const struct rebase_inputs *inputs = &job->protocol.rebase_inputs;
    /* A counter that a resume does not restore starts over from 0. */
    struct rebased_counters counters = {
        progress_at(&job->train, start == CKPTSIM_RESUME ? 0 : answer->step),
        rebase_scope(job, start).items & (STATE_SCHEDULE | STATE_DATA | STATE_GENERATOR)};
    counters.initial.step = answer->step;
    if (start == CKPTSIM_RESUME) {
        counters.schedule_offset = inputs->offsets.schedule;
        counters.data_offset = inputs->offsets.data;
        counters.drops_epoch = !inputs->restores_epoch;
    }
    return counters;
}

void rebase_apply(const struct rebased_counters *counters, struct store *store)
{
    struct progress progress = counters->initial;
    progress_assign(&progress, &store->progress, counters->kept & store->loaded);
    progress.schedule_step = MAX(0, progress.schedule_step + counters->schedule_offset);
    progress.data.next = MAX(0, progress.data.next + counters->data_offset);
    if (counters->drops_epoch)
        progress.data.next %= store->train->samples;
    store->progress = progress;
}
