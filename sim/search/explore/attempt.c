#include "sim/search/explore/attempt.h"

#include <sys/param.h>

#include "sim/history/trace.h"

/* A heap clears all the memory that a store reserves, where a process gets only what it touches. */
#define LARGEST_STATE_IN_PROCESS (16 << 20)

int attempt_find_cause(const struct attempt *attempt, struct cause wanted)
{
    VEC_EACH (finding, &attempt->findings)
        if (cause_equal(finding->cause, wanted))
            return (int)(finding - attempt->findings.items);
    return -1;
}

bool attempt_fired(const struct attempt *attempt, struct address address)
{
    VEC_EACH (unfired, &attempt->run.launches.items[address.launch].unfired)
        if (unfired->index == address.index && strcmp(unfired->list, address.list) == 0)
            return false;
    return true;
}

bool attempt_all_fired(const struct attempt *attempt)
{
    VEC_EACH (end, &attempt->run.launches)
        if (end->unfired.count > 0)
            return false;
    return true;
}

static bool has_record(const struct run *run, int kind, int first_launch, int last_launch)
{
    VEC_EACH (record, &run->records)
        if ((*record)->kind == kind && (*record)->launch >= first_launch &&
            (*record)->launch <= last_launch)
            return true;
    return false;
}

bool attempt_began_a_save(const struct attempt *attempt)
{
    return has_record(&attempt->run, EVENT_SAVING, 0, (int)attempt->run.launches.count - 1);
}

/*
 * Refusing to start is right when damage may have left nothing to load, or when a launch insists
 * on a checkpoint. If there was an intact one all the same, `recovers` says so.
 */
static bool may_refuse(const struct run *run, int last)
{
    const struct start *start = &run_job(run, last)->start;
    return start_may_be_warm(start) || start->mode == START_RESUME ||
           has_record(run, RECORD_DAMAGE, 0, last);
}

/* Gives the launch that shows it, or -1. */
static int find_unfinished(const struct attempt *attempt)
{
    const struct run *run = &attempt->run;
    VEC_EACH (record, &run->records)
        if ((*record)->kind == EVENT_DECISION_FAILED)
            return (*record)->launch;
    int last = (int)run->launches.count - 1;
    const struct launch_result *result = verdict_last(&attempt->verdict);
    if (result->outcome == OUTCOME_COMPLETED || result->refused ||
        has_record(run, RECORD_FAULT, last, last) ||
        (!result->start_versions && may_refuse(run, last)))
        return -1;
    return last;
}

void attempt_judge(struct attempt *attempt)
{
    verdict_reach_without_digest(&attempt->run, &attempt->verdict);
    VEC_EACH (violation, &attempt->verdict.violations)
        VEC_PUSH(&attempt->findings, *violation);
    VEC_FREE(&attempt->verdict.violations);
    int launch = attempt->findings.count ? -1 : find_unfinished(attempt);
    if (launch < 0)
        return;
    const struct launch_result *result = &attempt->verdict.launches.items[launch];
    VEC_PUSH(&attempt->findings,
             {{NO_INVARIANT, result->outcome, result->error_origin},
              launch,
              .summary = xasprintf("launch %d does not %s", launch + 1,
                                   result->start_versions ? "finish" : "start")});
    if (result->error)
        VEC_PUSH(&attempt->findings.items->details, xstrdup(result->error));
}

int64_t attempt_largest_state(const struct scenario *scenario)
{
    int64_t largest = 0;
    VEC_EACH (launch, &scenario->launches)
        largest = MAX(largest, ps_memory_size(&launch->job));
    return largest;
}

static int run_and_judge(const struct node *script, struct target_options options,
                         struct attempt *attempt, struct error *error)
{
    *attempt = (struct attempt){0};
    if (script_bind(script, &attempt->bound, error) < 0)
        return STATUS_REFUSED;
    options.in_process = options.in_process &&
                         attempt_largest_state(attempt->bound.items) <= LARGEST_STATE_IN_PROCESS;
    options.seed = attempt->bound.items[0].seed;
    if (target_run(attempt->bound.items, &options, &attempt->run, error) < 0)
        return STATUS_FAILED;
    attempt_judge(attempt);
    return 0;
}

int attempt_run(const struct node *script, const struct target_options *hooks,
                struct attempt *attempt, struct error *error)
{
    struct target_options options = hooks ? *hooks : (struct target_options){0};
    options.in_process = options.one_of_many = true;
    AUTO_FREE uint64_t *keys = options.launch_cache ? script_launch_keys(script) : NULL;
    options.launch_keys = keys;
    return run_and_judge(script, options, attempt, error);
}

int attempt_run_for_real(const struct node *script, struct attempt *attempt, struct error *error)
{
    return run_and_judge(script, (struct target_options){0}, attempt, error);
}

int attempt_confirm(const struct node *script, uint64_t digest, struct error *error)
{
    AUTO(attempt_free) struct attempt again;
    if (attempt_run_for_real(script, &again, error) < 0)
        return STATUS_FAILED;
    return trace_digest(&again.run) == digest
               ? 0
               : fail(error, "two runs of one seed differ, the second on real processes; is a "
                             "plug-in not deterministic?");
}

void attempt_free(struct attempt *attempt)
{
    VEC_EACH (finding, &attempt->findings)
        finding_free(finding);
    VEC_FREE(&attempt->findings);
    verdict_free(&attempt->verdict);
    if (!attempt->borrows_run)
        run_free(&attempt->run);
    scenarios_free(&attempt->bound);
    *attempt = (struct attempt){0};
}

bool attempt_correct_relaunch(const struct attempt *attempt, struct node *script)
{
    const struct run *run = &attempt->run;
    for (int i = 1; i < (int)run->launches.count; i++) {
        const struct job *before = run_job(run, i - 1);
        struct node *launch = script_launch(script, i);
        const struct node *start = node_get(launch, "start");
        /* In an empty folder, auto is fresh. */
        bool new_run =
            before->start.mode == START_WARM || (before->start.mode == START_FRESH && i > 1);
        if (!new_run || run_job(run, i)->start.mode != START_AUTO || !start ||
            !script_added(start) || has_record(run, EVENT_SAVED, i - 1, i - 1) ||
            run->launches.items[i - 1].outcome == OUTCOME_COMPLETED)
            continue;
        static const char *const keys[] = {"start", "from", "start_step", "reset_param_version",
                                           "carry"};
        for (size_t key = 0; key < COUNT_OF(keys); key++) {
            const struct node *value = node_get(script_launch(script, i - 1), keys[key]);
            if (value)
                node_put(launch, keys[key], node_copy(value));
        }
        return true;
    }
    return false;
}
