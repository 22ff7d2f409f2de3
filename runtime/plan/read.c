/* The op that loads state: which files it takes, and what it checks them against. */
#include <inttypes.h>

#include "runtime/checkpoint/manifest.h"
#include "runtime/plan/reshard.h"

enum { MAX_NOTE_SIZE = 64 << 20 };

/* One checkpoint of a chain, as far as its files tell. */
struct link_facts {
    int64_t run, sequence;
    uint64_t checksum; /* of its manifest, if that was read */
    struct parent_link parent;
};

/* The reading of one row's files of one checkpoint. */
struct reading {
    struct plan_run *run;
    const struct row *row;
    struct store *store;
    unsigned items;
    enum read_scope scope;
    int64_t step;                    /* of the files so far, or -1 */
    const struct manifest *manifest; /* that the files must belong to, or NULL */
    int shards;                      /* that the last file says were written */
    const char *name;
    const struct link_facts *loaded; /* the link that the store holds already, or NULL */
    struct link_facts found;
    stored_rows_list *postponed; /* see shard_request */
};

/* Refuses a delta whose parent's name has passed to another save. */
static int check_parent(const struct reading *reading)
{
    const struct link_facts *delta = &reading->found, *loaded = reading->loaded;
    if (!loaded || reading->row->verify == VERIFY_NONE)
        return 0;
    if (!has_parent(&delta->parent))
        return fail(reading->run->error,
                    "%s was a delta, and is now a full checkpoint, in part or whole",
                    reading->name);
    bool same = reading->row->verify == VERIFY_MANIFEST
                    ? delta->parent.checksum == loaded->checksum
                    : delta->run == loaded->run && delta->parent.sequence == loaded->sequence;
    return same ? 0
                : fail(reading->run->error,
                       "%s is a delta of another save than the %s that is there", reading->name,
                       delta->parent.name);
}

static int read_file(struct reading *reading, const char *path, const struct file_sum *expected)
{
    struct plan_run *run = reading->run;
    bool verify = reading->row->verify != VERIFY_NONE;
    struct shard_request request = {path, reading->items, verify, expected,
                                    .postponed = reading->postponed};
    if (reading->loaded)
        request.delta = reading->row->if_exists == EXISTS_SKIP ? DELTA_ADD : DELTA_REPLACE;
    struct shard_summary summary;
    if (run->whole)
        task_point(run->task, "evaluate.read");
    int status = shard_read(run->files, &request, reading->store, &summary, run->error);
    if (reading->row->verify == VERIFY_MANIFEST) {
        if (status == LOAD_NEEDS_PARENT)
            return fail(run->error, "%s: from another save: it is a delta, and its manifest is not",
                        path);
    } else if (status == 0 || status == LOAD_NEEDS_PARENT) {
        reading->found = (struct link_facts){summary.label.run, summary.label.sequence,
                                             .parent = summary.label.parent};
        status = status < 0 ? status : check_parent(reading);
    }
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
    AUTO(stored_rows_free) stored_rows_list postponed = {0};
    bool shares = !own_only && reshard_applies(reading->run, call.row);
    reading->postponed = shares ? &postponed : NULL;
    int status = 0;
    call.fields.shards = (int64_t)manifest->shards.count;
    for (call.fields.shard = 0; status == 0 && call.fields.shard < call.fields.shards;
         call.fields.shard++) {
        if (own_only && call.fields.shard != store->partition.shard)
            continue;
        AUTO_FREE char *path = call_path(reading->run, &call, call.row->path);
        status = read_file(reading, path, &manifest->shards.items[call.fields.shard].sum);
    }
    reading->postponed = NULL;
    return status == 0 && shares ? reshard_rows(reading->run, call.row, reading->store, &postponed)
                                 : status;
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

static int read_by_manifest(struct reading *reading, const struct op_call *call)
{
    struct plan_run *run = reading->run;
    AUTO_FREE char *path = call_path(run, call, run->job->protocol.layout.manifest);
    AUTO(manifest_free) struct manifest manifest;
    int status = manifest_read(run->files, path, &manifest, run->error);
    if (status < 0)
        return status;
    int64_t named_step = call->fields.step;
    if (named_step >= 0 && manifest.progress.step != named_step)
        return fail(run->error, "the manifest of %s is that of step %" PRId64, reading->name,
                    manifest.progress.step);
    reading->found =
        (struct link_facts){manifest.run, manifest.sequence, manifest.checksum, manifest.parent};
    if (has_parent(&manifest.parent) && !reading->loaded)
        return LOAD_NEEDS_PARENT;
    if (check_parent(reading) < 0)
        return LOAD_DAMAGED;
    if (row_reads_listed(&run->job->protocol, call->row))
        return read_listed(reading, *call, &manifest);
    reading->manifest = &manifest;
    status = read_files(reading, *call);
    reading->manifest = NULL;
    return status;
}

/* Reads the row's files of the checkpoint `name`, which may be an ancestor of the request's. */
static int read_link(struct reading reading, struct op_call call, const char *name,
                     struct link_facts *found)
{
    if (strcmp(name, reading.run->request->name) != 0) {
        struct fields named = layout_fields(&reading.run->job->protocol.layout, name);
        call.fields.checkpoint = name;
        call.fields.step = named.step;
        call.fields.serial = named.serial;
    }
    reading.name = name;
    int status = call.row->verify == VERIFY_MANIFEST ? read_by_manifest(&reading, &call)
                                                     : read_files(&reading, call);
    *found = reading.found;
    return status;
}

/* Follows parents down to a full checkpoint, loads that, and applies the deltas oldest first. */
static int read_chain(struct reading reading, const struct op_call *call)
{
    struct plan_run *run = reading.run;
    AUTO(strings_free) strings names = {0};
    struct link_facts last;
    int status;
    VEC_PUSH(&names, xstrdup(run->request->name));
    while ((status = read_link(reading, *call, names.items[names.count - 1], &last)) ==
           LOAD_NEEDS_PARENT) {
        if (strings_index(&names, last.parent.name) >= 0)
            return fail(run->error, "%s is among its own parents", last.parent.name);
        VEC_PUSH(&names, xstrdup(last.parent.name));
    }
    if (run->context && names.count > 1)
        run->context->loaded_delta = true;
    reading.loaded = &last;
    for (size_t i = names.count - 1; status == 0 && i-- > 0;)
        status = read_link(reading, *call, names.items[i], &last);
    return status;
}

static int read_state(struct reading *reading, const struct op_call *call)
{
    /* Slots and versions are of use only to a restore that loads their weights. */
    if (!(reading->items & ~(unsigned)(STATE_OPTIMIZER | STATE_VERSIONS)))
        return 0;
    int status = read_chain(*reading, call);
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
