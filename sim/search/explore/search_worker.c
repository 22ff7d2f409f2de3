#include "sim/search/explore/search_worker.h"

#include <sys/resource.h>

#include "runtime/base/divisor.h"
#include "runtime/base/rng.h"
#include "sim/history/trace.h"
#include "sim/search/explore/draw.h"
#include "sim/search/explore/shrink.h"

enum { RERUN_ONE_IN = 200 };
/* A protocol that syncs nothing has hundreds of bad states at every moment, all for one reason. */
enum { ENOUGH_FAILURES = 4 };

_Static_assert((size_t)POOL_NOTE_BYTES >= MAX_DOCUMENT_BYTES, "a worker's note holds a script");

/* A message for each run would take a twentieth of a search's time. */
#define TALLY_INTERVAL (50 * MILLISECOND)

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

static void send_count(struct pool_worker *worker, const char *key, int64_t count)
{
    send_json(worker, json_pack("{s{sI}}", "tally", key, (json_int_t)count));
}

void search_send_tally(void *context, struct pool_worker *worker)
{
    struct search *search = context;
    if (!search->unsent)
        return;
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    send_json(worker, json_pack("{so sI}", "tally", search->unsent, "memory",
                                (json_int_t)usage.ru_maxrss * 1024));
    search->unsent = NULL;
    search->last_sent = monotonic_ns();
}

static void send_result(const struct work_item *self, const struct node *script,
                        const struct attempt *attempt)
{
    struct search *search = self->search;
    search->unsent = search->unsent ?: json_object();
    tally_add_run(search->unsent, attempt, script);
    for (size_t i = 0; i < attempt->findings.count; i++)
        send_json(self->worker, json_pack("{so}", "finding",
                                          search_finding_pack(attempt, script, i, self->order)));
    if (attempt->findings.count > 0 || monotonic_ns() - search->last_sent >= TALLY_INTERVAL)
        search_send_tally(search, self->worker);
}

static int confirm(struct pool_worker *worker, const struct node *script, uint64_t digest,
                   struct error *error)
{
    int status = attempt_confirm(script, digest, error);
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
        status = confirm(self->worker, script, trace_digest(&attempt.run), self->error);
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

int search_run_item(void *context, int64_t own_item, struct pool_worker *worker,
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

int search_shrink_finding(void *context, int64_t item, struct pool_worker *worker,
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

int search_confirm_finding(void *context, int64_t item, struct pool_worker *worker,
                           struct error *error)
{
    const struct search_finding *found = &((const struct search *)context)->findings.items[item];
    worker_note(worker, xstrdup(found->script));
    AUTO_NODE struct node *script =
        document_parse(found->script, strlen(found->script), "(finding)", error);
    return script ? confirm(worker, script, found->run.trace_digest, error) : -1;
}
