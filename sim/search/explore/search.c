#include "sim/search/explore/search.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "runtime/protocol/points.h"
#include "sim/base/interrupt.h"
#include "sim/base/terminal.h"
#include "sim/search/explore/draw.h"
#include "sim/search/explore/search_worker.h"
#include "sim/target/simulated/launch_cache.h"

enum { WARM_UP_RUNS = 1000 };
#define MIN_SHRINK_TIME (30 * SECOND)

static json_t *parse_result(const struct pool_result *result)
{
    json_t *message = json_loadb(result->data, result->size, 0, NULL);
    if (!message)
        die("a result of the search is not JSON");
    return message;
}

static void receive(void *context, const struct pool_result *result, int64_t finished)
{
    struct search *search = context;
    json_auto_t *message = parse_result(result);
    tally_merge(search->tally, json_object_get(message, "tally"));
    json_t *finding = json_object_get(message, "finding");
    if (finding)
        findings_add(&search->findings, search_finding_unpack(finding));

    int64_t runs = tally_get(search->tally, "runs");
    struct speed *speed = &search->speed;
    speed->memory = MAX(speed->memory, tally_get(message, "memory"));
    if (runs <= WARM_UP_RUNS) {
        speed->early_memory = speed->memory;
        speed->early_runs = runs;
    }
    double rate = (double)runs / to_seconds(monotonic_ns() - search->began);
    progress_show("%.0f%%, %" PRId64 " runs, %.0f a second, %zu symptoms",
                  100.0 * (double)finished / (double)search->items, runs, rate,
                  search->findings.count);
}

static void receive_shrunk(void *context, const struct pool_result *result, int64_t finished)
{
    struct search *search = context;
    json_auto_t *message = parse_result(result);
    tally_count(search->tally, "shrink_runs", tally_get(message, "runs"));
    struct search_finding *found = &search->findings.items[tally_get(message, "item")];
    struct search_finding small = search_finding_unpack(json_object_get(message, "finding"));
    small.runs = found->runs;
    small.shrunk = json_is_true(json_object_get(message, "shrunk"));
    search_finding_free(found);
    *found = small;
    progress_show("shrunk %" PRId64 " of %zu", finished, search->findings.count);
}

static void receive_count(void *context, const struct pool_result *result, int64_t finished)
{
    (void)finished;
    json_auto_t *message = parse_result(result);
    tally_merge(((struct search *)context)->tally, json_object_get(message, "tally"));
}

static int run_in_pool(struct search *search, const struct pool_job *job, int64_t *finished,
                       struct error *error)
{
    struct pool_job_end end;
    int status = pool_run(job, &end, error);
    progress_clear();
    *finished = end.finished;
    struct error unwritten; /* the first failure is the one to report */
    if (end.note)
        search->culprit =
            script_write(end.note, search->options.out, "harness-failure", &unwritten);
    free(end.note);
    return status;
}

static void list_points(struct search *search, const struct scenario *scenario)
{
    VEC_EACH (launch, &scenario->launches) {
        AUTO(points_free) points all = {0};
        points_list(&launch->job, &all);
        VEC_EACH (point, &all)
            VEC_PUSH(&search->points, xstrdup(point->name));
    }
}

static int plan_sweep(struct search *search, const struct node *script, const struct run *run,
                      struct error *error)
{
    progress_show("planning the sweep");
    search->branches = (struct branches){&search->sweep, .launch_cache = launch_cache_create()};
    int status =
        sweep_plan(script, run, search->options.fault_set, (struct sweep_scope){0, SIZE_MAX},
                   planning_budget_until(search->deadline), &search->sweep, error);
    if (status == 0 && search->options.depth > 1)
        status = sweep_plan_firsts(&search->sweep, run, error);
    progress_clear();
    tally_count(search->tally, "bounded", search->sweep.bounded);
    tally_count(search->tally, "unplanned", search->sweep.unplanned);
    return status < 0 ? STATUS_FAILED : 0;
}

static int refuse_search(struct error *error, const char *why)
{
    return refuse(error, "%s, so the search would test nothing", why);
}

/* Runs the script as it is. One that fails by itself is worth a search, however little it does. */
static int plan_search(struct search *search, struct error *error)
{
    bool sweeping = search->options.seeds == 0;
    AUTO_NODE struct node *script = node_copy(search->script);
    /* Else no fault would strike while a checkpoint is being loaded. */
    if (script_launch_count(script) == 1)
        script_insert_relaunch(script, 0);
    AUTO(attempt_free) struct attempt attempt;
    /* On real processes, so that a role that crashes or spins cannot take this one with it. */
    int status = attempt_run_for_real(script, &attempt, error) < 0 ? STATUS_FAILED : 0;
    bool sound = status == 0 && attempt.findings.count == 0;
    search->violated_anyway = attempt.verdict.violated;
    if (sound && !attempt_began_a_save(&attempt))
        status = refuse_search(error, "the job never saves a checkpoint");
    else if (!sweeping)
        status = 0; /* a seed that breaks the harness is written out, which tells more */
    else if (status == 0)
        status = plan_sweep(search, script, &attempt.run, error);
    if (status == 0 && sweeping && sound && !search->sweep.batches.count &&
        !search->sweep.unplanned)
        status = refuse_search(error, "none of the --faults has a place to strike in this job");
    return status;
}

/* Some faults make no sense for some storage. Those that a sweep tries are too central to omit. */
static int narrow_fault_set(struct search *search, struct error *error)
{
    const struct fault_set *wanted = &search->options.fault_set;
    search->usable = *wanted;
    for (const struct fault_type *type = fault_types; type->name; type++) {
        if (!(wanted->types & fault_type_bit(type)))
            continue;
        AUTO_NODE struct node *sample =
            draw_script(search->script, (struct fault_set){fault_type_bit(type), wanted->disk}, 1);
        AUTO(scenarios_free) scenarios bound = {0};
        if (script_bind(sample, &bound, error) < 0)
            search->usable.types &= type->search.sweep == SWEEP_NEVER ? ~fault_type_bit(type) : 0;
        if (search->usable.types == 0)
            return -1;
    }
    return 0;
}

static int prepare(struct search *search, struct error *error)
{
    struct search_options *options = &search->options;
    scenarios bound = {0};
    if (narrow_fault_set(search, error) < 0 || script_bind(search->script, &bound, error) < 0)
        return STATUS_REFUSED;
    list_points(search, bound.items);
    if (options->first_seed < 0)
        options->first_seed = bound.items->seed;
    scenarios_free(&bound);
    if (options->seeds > INT64_MAX - options->first_seed)
        return refuse(error, "the last seed would be beyond %" PRId64, INT64_MAX);
    int status = plan_search(search, error);
    if (status < 0)
        return status;
    int64_t all = options->seeds ?: (int64_t)search->sweep.batches.count + 1;
    search->items = (all - options->shard + options->shards - 1) / options->shards;
    if (search->items > 0)
        return 0;
    return refuse(error,
                  "shard %" PRId64 " of %" PRId64 " has no run: the search divides into %" PRId64
                  " at most%s",
                  options->shard + 1, options->shards, all,
                  search->sweep.unplanned ? " within this --budget" : "");
}

/* Of every process that this one has waited for. */
static int64_t children_cpu_time(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

static int explore(struct search *search, struct error *error)
{
    const struct search_options *options = &search->options;
    int64_t deadline = options->budget > 0 ? monotonic_ns() + options->budget : NEVER;
    search->deadline = deadline;
    int status = prepare(search, error);
    if (status < 0)
        return interrupted() ? 0 : status;
    search->began = monotonic_ns();
    int64_t cpu_before = children_cpu_time();
    status = run_in_pool(search,
                         &(struct pool_job){(int)options->jobs, search->items, deadline, search,
                                            search_run_item, receive, search_send_tally},
                         &search->finished, error);
    search->duration = monotonic_ns() - search->began;
    search->speed.cpu = children_cpu_time() - cpu_before;
    findings_shortlist(&search->findings);
    if (options->budget > 0)
        deadline = monotonic_ns() + MAX(options->budget, MIN_SHRINK_TIME);
    int64_t causes = (int64_t)search->findings.count;
    if (status == 0 && causes > 0 && !interrupted())
        status = run_in_pool(search,
                             &(struct pool_job){(int)options->jobs, causes, deadline, search,
                                                search_shrink_finding, receive_shrunk},
                             &causes, error);
    return status;
}

int search_run(const struct node *script, const struct search_options *options,
               struct search *search, struct error *error)
{
    *search = (struct search){*options, script, .items = -1, .tally = json_object()};
    int status = explore(search, error);
    findings_deduplicate(&search->findings);
    int64_t count = (int64_t)search->findings.count;
    if (status == 0 && count > 0 && !interrupted())
        status = run_in_pool(search,
                             &(struct pool_job){(int)options->jobs, count, NEVER, search,
                                                search_confirm_finding, receive_count},
                             &count, error);
    VEC_EACH (found, &search->findings) {
        struct error cause;
        if (search_finding_write(found, options->out, &cause) < 0 && status == 0)
            status = refuse(error, "--out: %s", cause.text);
    }
    return status;
}

void search_free(struct search *search)
{
    sweep_free(&search->sweep);
    launch_cache_free(search->branches.launch_cache);
    strings_free(&search->points);
    json_decref(search->tally);
    VEC_EACH (found, &search->findings)
        search_finding_free(found);
    VEC_FREE(&search->findings);
    free(search->culprit);
}
