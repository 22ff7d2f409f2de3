#include "runtime/protocol/rebase.h"

#include <sys/param.h>

/* The items that go on from the checkpoint unless the answer says otherwise. */
static unsigned standard_items(const struct job *job, enum ckptsim_start start)
{
    unsigned warm = STATE_WEIGHTS | STATE_VERSIONS | STATE_STEP | job->start.carry |
                    job->protocol.rebase_inputs.warm_keeps;
    return start == CKPTSIM_RESUME ? STATE_ALL : start == CKPTSIM_WARM ? warm : 0;
}

/*
 * A warm start loads no more than it needs, since a source often lacks the rest. Only a plug-in
 * can have a use for the counters that the launch does not carry.
 */
struct rebase_scope rebase_scope(const struct job *job, enum ckptsim_start start, unsigned wanted)
{
    const struct rebase_inputs *inputs = &job->protocol.rebase_inputs;
    if (start == CKPTSIM_FRESH)
        return (struct rebase_scope){0};
    if (start == CKPTSIM_RESUME)
        return (struct rebase_scope){inputs->resume_keeps_from, job->protocol.restores};
    if (!decision_is_builtin(&job->protocol.decisions[DECIDE_REBASE]))
        wanted |= STATE_SCHEDULE | STATE_DATA;
    wanted |= standard_items(job, start);
    return (struct rebase_scope){true, wanted & job->protocol.restores & inputs->warm_restores};
}

static struct rebased_counters standard_counters(const struct job *job, enum ckptsim_start start,
                                                 int64_t step)
{
    const struct rebase_inputs *inputs = &job->protocol.rebase_inputs;
    /* A counter that a resume does not restore starts over from 0. */
    struct rebased_counters counters = {
        progress_at(&job->train, start == CKPTSIM_RESUME ? 0 : step),
        standard_items(job, start) &
            (STATE_SCHEDULE | STATE_DATA | STATE_GENERATOR | STATE_OPTIMIZER)};
    counters.initial.step = step;
    if (start == CKPTSIM_RESUME) {
        counters.schedule_offset = inputs->offsets.schedule;
        counters.data_offset = inputs->offsets.data;
        counters.drops_epoch = !inputs->restores_epoch;
    }
    return counters;
}

static struct progress progress_by_rule(const struct rebased_counters *counters,
                                        const struct loaded_counters *loaded,
                                        const struct train *train)
{
    struct progress progress = counters->initial;
    progress_assign(&progress, &loaded->progress, counters->kept & loaded->items);
    progress.schedule_step = MAX(0, progress.schedule_step + counters->schedule_offset);
    progress.data.next = MAX(0, progress.data.next + counters->data_offset);
    if (counters->drops_epoch)
        progress.data.next %= train->samples;
    return progress;
}

struct ckptsim_rebase_query rebase_query(const struct job *job, enum ckptsim_start start,
                                         const struct loaded_counters *loaded,
                                         struct ckptsim_saved_param *params)
{
    const struct rebase_inputs *inputs = &job->protocol.rebase_inputs;
    struct offsets offsets = start == CKPTSIM_RESUME ? inputs->offsets : (struct offsets){0};
    for (size_t i = 0; i < job->model.params.count; i++)
        if (params[i].version != CKPTSIM_NONE)
            params[i].version = MAX(0, params[i].version + offsets.versions);
    unsigned items = start == CKPTSIM_FRESH ? 0 : loaded->items;
    int64_t loaded_step = items & STATE_STEP ? loaded->progress.step : 0;
    int64_t step = start == CKPTSIM_FRESH ? CKPTSIM_NONE : MAX(0, loaded_step + offsets.step);
    bool keeps_step = start == CKPTSIM_WARM && inputs->warm_keeps & STATE_STEP;

    struct rebased_counters keep_both = standard_counters(job, start, 0);
    keep_both.kept |= STATE_SCHEDULE | STATE_DATA;
    struct progress saved = progress_by_rule(&keep_both, loaded, &job->train);
    return (struct ckptsim_rebase_query){
        .start = start,
        .start_step = keeps_step ? step : job->start.start_step,
        .reset_param_version = start_reset_flag(&job->start, start),
        .checkpoint_step = step,
        .params = params,
        .count = job->model.params.count,
        .checkpoint_schedule_step = items & STATE_SCHEDULE ? saved.schedule_step : CKPTSIM_NONE,
        .checkpoint_data_position = items & STATE_DATA ? saved.data.next : CKPTSIM_NONE,
        .samples_per_step = progress_at(&job->train, 1).data.next,
        .has_from = job->start.from.count > 0,
    };
}

static void set_kept(struct rebased_counters *counters, unsigned item, int keep)
{
    if (keep != CKPTSIM_NONE)
        counters->kept = keep ? counters->kept | item : counters->kept & ~item;
}

/*
 * An answer that repeats the saved value keeps the counter. That is more than setting it: an async
 * job also knows which batches past its data position are done.
 */
struct rebased_counters rebase_counters(const struct job *job,
                                        const struct ckptsim_rebase_query *query,
                                        const struct ckptsim_rebase_answer *answer)
{
    struct rebased_counters counters = standard_counters(job, query->start, answer->step);
    set_kept(&counters, STATE_OPTIMIZER, answer->keep_optimizer);
    set_kept(&counters, STATE_GENERATOR, answer->keep_generator);
    if (answer->schedule_step != CKPTSIM_NONE) {
        bool keep = answer->schedule_step == query->checkpoint_schedule_step;
        set_kept(&counters, STATE_SCHEDULE, keep);
        counters.initial.schedule_step = answer->schedule_step;
        counters.schedule_offset = keep ? counters.schedule_offset : 0;
    }
    if (answer->data_position != CKPTSIM_NONE) {
        bool keep = answer->data_position == query->checkpoint_data_position;
        set_kept(&counters, STATE_DATA, keep);
        counters.initial.data.next = answer->data_position;
        counters.data_offset = keep ? counters.data_offset : 0;
        counters.drops_epoch &= keep;
    }
    return counters;
}

void rebase_apply(const struct rebased_counters *counters, struct store *store)
{
    const struct loaded_counters loaded = {store->progress, store->loaded};
    store->progress = progress_by_rule(counters, &loaded, store->train);
    for (size_t i = 0; !(counters->kept & STATE_OPTIMIZER) && i < store->model->params.count; i++)
        if (store->tensors[i].loaded & STATE_OPTIMIZER)
            store_reset_optimizer(store, (int)i);
}
