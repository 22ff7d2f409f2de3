/* The op that loads state: which files it takes, and what it checks them against. */
#include <inttypes.h>

#include "runtime/checkpoint/manifest.h"
#include "runtime/plan/ops.h"

enum { MAX_NOTE_SIZE = 64 << 20 };

struct reading {
    struct plan_run *run;
    const struct row *row;
    struct store *store;
    unsigned items;
    enum read_scope scope;
    int64_t step;                    /* of the files so far, or -1 */
    const struct manifest *manifest; /* that the files must belong to, or NULL */
    int shards;                      /* that the last file says were written */
};

static int read_file(struct reading *reading, const char *path, const struct file_sum *expected)
{
    struct plan_run *run = reading->run;
    bool verify = reading->row->verify != VERIFY_NONE;
    struct shard_request request = {path, reading->items, verify, expected};
    struct shard_summary summary;
    if (run->whole)
        task_point(run->task, "evaluate.read");
    int status = shard_read(run->files, &request, reading->store, &summary, run->error);
    if (status < 0)
        return status;
    const struct manifest *manifest = reading->manifest;
    if (manifest &&
        (summary.label.run != manifest->run || summary.label.sequence != manifest->sequence))
        return fail(run->error,
                    "%s: from another save: its run and sequence are not the manifest's", path);
    reading->shards = summary.label.shards;
    task_report(run->task, (struct event){EVENT_READ, .plan = run->request->id, .path = path});
    if (reading->row->same_step && reading->step >= 0 && summary.step != reading->step)
        return fail(run->error, "%s has version %" PRId64 ", but an earlier shard has %" PRId64,
                    path, summary.step, reading->step);
    reading->step = summary.step;
    return 0;
}

static int read_listed(struct reading *reading, struct op_call call,
                       const struct manifest *manifest)
{
    const struct store *store = reading->store;
    bool own_only = reading->scope == FILES_OWN ||
                    manifest->routing == routing_fingerprint(store->model, store->partition.routing,
                                                             store->partition.shards);
    int status = 0;
    call.fields.shards = (int64_t)manifest->shards.count;
    for (call.fields.shard = 0; status == 0 && call.fields.shard < call.fields.shards;
         call.fields.shard++) {
        if (own_only && call.fields.shard != store->partition.shard)
            continue;
        AUTO_FREE char *path = call_path(reading->run, &call, call.row->path);
        status = read_file(reading, path, &manifest->shards.items[call.fields.shard].sum);
    }
    return status;
}

static int refuse_matches(struct reading *reading, const struct op_call *call, const matches *found)
{
    AUTO_FREE char *pattern = call_path(reading->run, call, call->row->path);
    if (found->count == 0)
        error_format(reading->run->error, "no file matches %s", pattern);
    else
        error_format(reading->run->error, "%zu files match %s, but their names count %" PRId64,
                     found->count, pattern, found->items[0].fields.shards);
    return LOAD_DAMAGED;
}

static int read_matching(struct reading *reading, struct op_call call, bool may_be_absent,
                         bool on_every_shard)
{
    struct plan_run *run = reading->run;
    if (reading->scope != FILES_OWN)
        call.fields.shard = call.fields.shards = -1;
    AUTO(matches_free) matches found = {0};
    int status = call_matches(run, &call, &found);
    bool too_few = found.count == 0 ? !may_be_absent
                                    : reading->scope == FILES_ALL &&
                                          found.items[0].fields.shards > (int64_t)found.count;
    if (status == 0 && too_few)
        status = refuse_matches(reading, &call, &found);
    for (size_t i = 0; status == 0 && i < found.count; i++)
        status = read_file(reading, found.items[i].path, NULL);
    /* The manifest does not list these files, so their own labels must say if one is missing. */
    bool numbered = found.count > 0 && found.items[0].fields.shard >= 0;
    if (status == 0 && reading->manifest && reading->scope == FILES_ALL && numbered &&
        on_every_shard && reading->shards > (int64_t)found.count)
        status = fail(run->error, "%s is one of %d files, but there are only %zu",
                      found.items[0].path, reading->shards, found.count);
    return status;
}

static bool wants_param(const struct reading *reading, size_t index)
{
    const struct param *param = &reading->store->model->params.items[index];
    return reading->store->tensors[index].held && row_covers(reading->row, param) &&
           (param_parts(param, reading->items) || reading->items & STATE_COUNTERS);
}

/* A host that sees only some of the files must still find all the weights that were saved. */
static int check_visible(const struct reading *reading)
{
    const struct store *store = reading->store;
    unsigned due = reading->items & reading->run->job->protocol.saves;
    for (size_t i = 0; i < store->model->params.count; i++) {
        const struct param *param = &store->model->params.items[i];
        if (store->tensors[i].held && due & param_item(param) &&
            store->tensors[i].source != store->source)
            return fail(reading->run->error, "no file of %s on this host holds %s",
                        reading->run->request->name, param->name);
    }
    return 0;
}

static int read_files(struct reading *reading, struct op_call call)
{
    if (!strstr(call.row->path, "{param}"))
        return read_matching(reading, call, false, true);
    const struct store *store = reading->store;
    int status = 0;
    for (size_t i = 0; status == 0 && i < store->model->params.count; i++) {
        call.fields.param = store->model->params.items[i].name;
        /* A warm start may bring parameters that the checkpoint never had. */
        if (wants_param(reading, i))
            status = read_matching(reading, call, reading->run->request->warm,
                                   store->tensors[i].owner == EVERY_SHARD);
    }
    return status;
}

static int read_by_manifest(struct reading reading, const struct op_call *call)
{
    struct plan_run *run = reading.run;
    AUTO_FREE char *path = call_path(run, call, run->job->protocol.layout.manifest);
    struct manifest manifest;
    int status = manifest_read(run->files, path, &manifest, run->error);
    if (status < 0)
        return status;
    int64_t named_step = call->fields.step;
    if (named_step >= 0 && manifest.progress.step != named_step) {
        status = fail(run->error, "the manifest of %s is that of step %" PRId64, run->request->name,
                      manifest.progress.step);
    } else if (row_reads_listed(&run->job->protocol, call->row)) {
        status = read_listed(&reading, *call, &manifest);
    } else {
        reading.manifest = &manifest;
        status = read_files(&reading, *call);
    }
    manifest_free(&manifest);
    return status;
}

static int read_state(struct reading *reading, const struct op_call *call)
{
    /* Slots and versions are of use only to a restore that loads their weights. */
    if (!(reading->items & ~(unsigned)(STATE_OPTIMIZER | STATE_VERSIONS)))
        return 0;
    int status = call->row->verify == VERIFY_MANIFEST ? read_by_manifest(*reading, call)
                                                      : read_files(reading, *call);
    if (status < 0 || reading->run->request->warm || reading->scope != FILES_VISIBLE)
        return status;
    return check_visible(reading);
}

int op_read(struct plan_run *run, const struct op_call *call)
{
    const struct row *row = call->row;
    if (row->content != CONTENT_STATE) {
        AUTO_FREE char *path = call_path(run, call, row->path);
        AUTO(buffer_free) struct buffer text = {0};
        return run_check(run, files_read_whole(run->files, path, MAX_NOTE_SIZE, &text), "read",
                         path);
    }
    bool own = row->files == FILES_OWN || row->each_ps;
    struct reading reading = {run,
                              row,
                              run_store(run, row),
                              row_items(row, run->request->items),
                              own ? (run->whole ? FILES_ALL : FILES_OWN) : row->files,
                              -1};
    return read_state(&reading, call);
}
