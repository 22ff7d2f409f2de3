/* When the roles of a real job are forks (preload.h), and how a run with forks is confirmed. */
#include "sim/base/fs.h"
#include "sim/target/real/job_run.h"
#include "sim/target/real/real.h"

/* Only with several starts of the job do a server and its control run pay. */
static bool is_worth_it(const struct live_launch *live)
{
    return live->options->for_sweep || live->run->scenario->launches.count > 1 ||
           live->spec->restart_delay != NEVER;
}

bool forking_prepare(struct live_launch *live)
{
    struct real_context *context = live->run->real->context;
    if (!live->options->compare_fork || context->has_learned || !context->owns_workspace ||
        !is_worth_it(live))
        return false;
    context->has_learned = true;
    return true;
}

int forking_serve(struct live_launch *live, const struct real_baseline *baseline)
{
    struct real_context *context = live->run->real->context;
    const char *tmp = context->workspace.tmp;
    if (!baseline->resume_midway.spec || baseline->second.outcome != OUTCOME_COMPLETED)
        return 0;
    if (fs_remove_tree(tmp, live->error) < 0 || fs_make_dirs(tmp, live->error) < 0)
        return -1;
    return preload_serve(context->preload, baseline->second.time_limit);
}

int forking_control(struct live_launch *live, const struct real_launch *cold,
                    const struct real_launch *forked)
{
    struct real_context *context = live->run->real->context;
    AUTO_FREE char *scratch = real_private_path(context, "save"), *difference = NULL;
    if (cold->outcome != forked->outcome)
        difference = xstrdup("it ended in another way");
    else if (live->options->compare_fork(cold, forked, scratch, &difference, live->error) < 0)
        return -1;
    if (difference) {
        AUTO_FREE char *why = xasprintf("a forked run differed from a cold one: %s", difference);
        preload_give_up(context->preload, why);
    } else if (!context->has_forked) {
        preload_give_up(context->preload, "no fork could take Python's place");
    }
    context->has_forked = false;
    context->forked_job = cold->spec;
    return 0;
}

enum python_start forking_choose(const struct real_context *context, const struct launch *spec)
{
    /* A fork starts sooner, so a fault at a time would strike elsewhere in the training. */
    VEC_EACH (fault, &spec->faults)
        if (fault->when.kind == AT_TIME)
            return PYTHON_COLD;
    return context->forked_job && preload_is_serving(context->preload) &&
                   launches_run_same_job(context->forked_job, spec)
               ? PYTHON_FORKED
               : PYTHON_COLD;
}

bool real_was_forked(const struct run *run)
{
    return run->real && run->real->context->has_forked;
}

int real_repeat_cold(struct run *run, const struct target_options *options, struct error *error)
{
    struct run *forked = xmemdup(run, sizeof *run);
    struct target_options cold = *options;
    cold.compare_fork = NULL;
    cold.like = options->like ?: forked;
    int status = target_run(forked->scenario, &cold, run, error);
    if (run->real) {
        run->real->context->forked_run = forked;
    } else {
        run_free(forked);
        free(forked);
    }
    return status;
}
