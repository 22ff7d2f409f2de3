#include "sim/search/explore/search.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "runtime/base/divisor.h"
#include "runtime/base/rng.h"
#include "runtime/protocol/points.h"
#include "sim/base/interrupt.h"
#include "sim/base/terminal.h"
#include "sim/search/explore/draw.h"
#include "sim/search/explore/shrink.h"
#include "sim/target/simulated/launch_cache.h"

enum { RERUN_ONE_IN = 200, WARM_UP_RUNS = 1000 };
/* A protocol that syncs nothing has hundreds of bad states at every moment, all for one reason. */
enum { ENOUGH_FAILURES = 4 };

_Static_assert((size_t)POOL_NOTE_BYTES >= MAX_DOCUMENT_BYTES, "a worker's note holds a script");

#define MIN_SHRINK_TIME (30 * SECOND)

/* A worker's view of the item that it works on. */
struct work_item {
    struct search *search;
    struct pool_worker *worker;
    int64_t order;
    struct error *error;
    int failures; /* beyond those that need no fault */
};

/* The script is that injection's of `branches`, unless that is NULL. */
static int run_script(const struct work_item *self, struct node *script, struct branches *branches,
                      size_t injection, struct attempt *attempt)
{
    const struct target_options sharing = {.launch_cache = self->search->branches.launch_cache};
    for (;; attempt_free(attempt), branches = NULL) {
        worker_note(self->worker, document_format(script));
        if ((branches ? branches_run(branches, injection, script, attempt, self->error)
                      : attempt_run(script, &sharing, attempt, self->error)) < 0)
            return -1;
        if (!attempt_correct_relaunch(attempt, script))
            return 0;
    }
}

/* Takes the message over. */
static void send_json(struct pool_worker *worker, json_t *message)
{
    AUTO_FREE char *text = json_dumps(message, JSON_COMPACT);
    if (!text)
        die("cannot encode a result of the search");
    worker_send(worker, text, strlen(text));
    json_decref(message);
}

static json_t *parse_result(const struct pool_result *result)
{
    json_t *message = json_loadb(result->data, result->size, 0, NULL);
    if (!message)
        die("a result of the search is not JSON");
    return message;
}

static void send_count(struct pool_worker *worker, const char *key, int64_t count)
{
    send_json(worker, json_pack("{s{sI}}", "tally", key, (json_int_t)count));
}

static void send_result(const struct work_item *self, const struct node *script,
                        const struct attempt *attempt)
{
    json_t *tally = tally_of(attempt, script);
    json_t *findings = json_array();
    for (size_t i = 0; i < attempt->findings.count; i++)
        json_array_append_new(findings, search_finding_pack(attempt, script, i, self->order));
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    send_json(self->worker, json_pack("{so so sI}", "tally", tally, "findings", findings, "memory",
                                      (json_int_t)usage.ru_maxrss * 1024));
}

static int confirm(struct pool_worker *worker, const struct node *script, uint64_t trace_digest,
                   struct error *error)
{
    int status = attempt_confirm(script, trace_digest, error);
    if (status == 0)
        send_count(worker, "reruns", 1);
    return status;
}

/* Takes the script over. */
static int try_script(struct work_item *self, struct node *script, struct branches *branches,
                      size_t injection, bool twice)
{
    AUTO(attempt_free) struct attempt attempt;
    int status = run_script(self, script, branches, injection, &attempt);
    if (status == 0)
        send_result(self, script, &attempt);
    unsigned violated = attempt.verdict.violated;
    self->failures +=
        attempt.findings.count > 0 && (violated == 0 || violated & ~self->search->violated_anyway);
    if (status == 0 && twice)
        status = confirm(self->worker, script, attempt.verdict.trace_digest, self->error);
    node_free(script);
    return status;
}

/* A permutation, so that a sweep that runs out of time has still looked everywhere. */
static int64_t permute(int64_t index, int64_t count)
{
    int64_t stride = count * 5 / 8 + 1;
    while (greatest_common_divisor(stride, count) != 1)
        stride++;
    return index * stride % count;
}

static int try_batch(struct work_item *self, struct branches *branches, size_t index)
{
    const struct sweep *sweep = branches->sweep;
    struct batch batch = sweep->batches.items[index];
    int status = 0;
    self->failures = 0;
    for (int64_t i = 0;
         status == 0 && i < batch.count && (i == 0 || !worker_must_stop(self->worker)); i++) {
        if (self->failures == ENOUGH_FAILURES) {
            send_count(self->worker, "skipped", batch.count - i);
            break;
        }
        size_t injection = batch.first + permute(i, batch.count);
        /* A plain stride would keep to one of the victims, which take turns in the list. */
        status = try_script(self, sweep_script(sweep, injection), branches, injection,
                            rng_derive(self->order, injection) % RERUN_ONE_IN == 0);
    }
    return status;
}

/* Tries each second fault that can strike during the recovery from that first one. */
static int try_pairs(struct work_item *self, size_t first)
{
    const struct sweep *sweep = &self->search->sweep;
    AUTO_NODE struct node *script = sweep_script(sweep, first);
    AUTO(attempt_free) struct attempt attempt;
    AUTO(sweep_free) struct sweep deeper = {0};
    int status = run_script(self, script, NULL, 0, &attempt);
    /* A run that fails with one fault would show nothing new with two. */
    if (status == 0 && attempt.findings.count == 0)
        status = sweep_plan(script, &attempt.run, sweep->fault_set,
                            sweep_recovery_scope(sweep, first, &attempt.run),
                            planning_budget_until(self->search->deadline), &deeper, self->error);
    send_count(self->worker, "bounded", deeper.bounded);
    send_count(self->worker, "unplanned", deeper.unplanned);
    const struct branches *shared = &self->search->branches;
    AUTO(branches_free) struct branches branches = {&deeper, shared->sandbox, shared->launch_cache};
    for (size_t i = 0; status == 0 && i < deeper.batches.count && !worker_must_stop(self->worker);
         i++)
        status = try_batch(self, &branches, i);
    return status;
}

/* A sweep's items are the script as it is, each single fault, and each first fault of a pair. */
static int run_sweep_item(struct work_item *self, int64_t item)
{
    const struct sweep *sweep = &self->search->sweep;
    int64_t singles = (int64_t)sweep->singles;
    if (item == 0)
        return try_script(self, node_copy(sweep->script), NULL, 0, true);
    /* Its memory would be shared with other workers if it were made before they are forked. */
    struct branches *branches = &self->search->branches;
    if (!branches->sandbox && !(branches->sandbox = sandbox_create(self->error)))
        return -1;
    if (item > singles) {
        self->order =
            singles + permute(item - 1 - singles, (int64_t)sweep->batches.count - singles) + 1;
        return try_pairs(self, sweep->batches.items[self->order - 1].first);
    }
    self->order = permute(item - 1, singles) + 1;
    return try_batch(self, branches, self->order - 1);
}

static int run_item(void *context, int64_t own_item, struct pool_worker *worker,
                    struct error *error)
{
    struct search *search = context;
    const struct search_options *options = &search->options;
    int64_t item = own_item * options->shards + options->shard;
    struct work_item self = {search, worker, item, error};
    if (options->seeds == 0)
        return run_sweep_item(&self, item);
    return try_script(&self,
                      draw_script(search->script, search->usable, options->first_seed + item), NULL,
                      0, own_item % RERUN_ONE_IN == 0);
}

static void receive(void *context, const struct pool_result *result, int64_t finished)
{
    struct search *search = context;
    json_auto_t *message = parse_result(result);
    tally_merge(search->tally, json_object_get(message, "tally"));
    json_t *findings = json_object_get(message, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++)
        findings_add(&search->findings, search_finding_unpack(json_array_get(findings, i)));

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

static int shrink_finding(void *context, int64_t item, struct pool_worker *worker,
                          struct error *error)
{
    const struct search *search = context;
    const struct search_finding *found = &search->findings.items[item];
    struct shrinking shrinking = {
        document_parse(found->script, strlen(found->script), "(finding)", error), search->script,
        found->finding.cause, worker};
    int status = shrinking.script ? shrink(&shrinking, error) : -1;
    int position = attempt_find_cause(&shrinking.best, shrinking.cause);
    /* Even after Ctrl-C, the smallest so far is worth having. */
    if (position >= 0)
        send_json(worker, json_pack("{sI sI sb so}", "item", (json_int_t)item, "runs",
                                    (json_int_t)shrinking.runs, "shrunk",
                                    status == 0 && !worker_must_stop(worker), "finding",
                                    search_finding_pack(&shrinking.best, shrinking.script, position,
                                                        found->run.order)));
    attempt_free(&shrinking.best);
    node_free(shrinking.script);
    return status;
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

static int confirm_finding(void *context, int64_t item, struct pool_worker *worker,
                           struct error *error)
{
    const struct search_finding *found = &((const struct search *)context)->findings.items[item];
    worker_note(worker, xstrdup(found->script));
    AUTO_NODE struct node *script =
        document_parse(found->script, strlen(found->script), "(finding)", error);
    return script ? confirm(worker, script, found->run.trace_digest, error) : -1;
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
    status = run_in_pool(
        search,
        &(struct pool_job){(int)options->jobs, search->items, deadline, search, run_item, receive},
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
                                                shrink_finding, receive_shrunk},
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
                                                confirm_finding, receive_count},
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
