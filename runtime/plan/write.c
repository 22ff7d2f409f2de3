/* The ops that put bytes on the disk. */
#include "runtime/checkpoint/manifest.h"
#include "runtime/plan/ops.h"
#include "runtime/protocol/pointer.h"

struct file_to_write {
    const struct op_call *call;
    const char *path, *final_path;
    int handle;
    int only_param;
};

static void report_wrote(struct plan_run *run, const struct file_to_write *file,
                         enum file_part part, int64_t step)
{
    task_report(run->task, (struct event){EVENT_WROTE, .plan = run->request->id, .path = file->path,
                                          .name = file->final_path, .part = part, .step = step});
}

/* A role other than a ps has only what was gathered. It fails only if that lacks the weights. */
static int narrow_to_gathered(struct plan_run *run, const struct store *store, const char *path,
                              unsigned *items)
{
    for (size_t i = 0; i < store->model->params.count; i++) {
        const struct param *param = &store->model->params.items[i];
        const struct tensor *tensor = &store->tensors[i];
        if (!tensor->held)
            continue;
        if (*items & param_item(param) && !tensor->source)
            return fail(run->error, "cannot write %s: no earlier row gathers %s from the ps", path,
                        param->name);
        if (!(*items & tensor->loaded))
            *items &= ~param_for_item(param);
    }
    return 0;
}

static int write_state(struct plan_run *run, const struct file_to_write *file)
{
    const struct op_call *call = file->call;
    const struct store *store = run_store(run, call->row);
    unsigned items = row_items(call->row, run->request->items);
    if (store != run->shard && narrow_to_gathered(run, store, file->path, &items) < 0)
        return LOAD_DAMAGED;
    if (store == run->shard)
        run_refresh_delta(run);

    struct shard_label label = {run->request->run, run->request->sequence, call->fields.shard,
                                call->fields.shards, run->request->parent};
    struct file_sum sum;
    int status = shard_write(run->files, file->handle, store, items, file->only_param, &label, &sum,
                             run->error);
    if (status < 0) {
        error_prepend(run->error, "%s", file->path);
        return status;
    }
    if (call->row == row_listed(&run->job->protocol))
        run->written = (struct written_shard){label.shard, label.shards, sum};
    bool of_params = items & (STATE_WEIGHTS | STATE_FOR_DENSE | STATE_FOR_TABLES);
    report_wrote(run, file, items & STATE_WEIGHTS ? PART_TENSORS : PART_COUNTERS,
                 of_params && store == run->shard ? store->progress.step : -1);
    return 0;
}

/* A shard that no exchange has reported is listed as empty, so that the restore refuses it. */
static int write_manifest(struct plan_run *run, const struct file_to_write *file)
{
    const struct layout *layout = &run->job->protocol.layout;
    struct fields fields = file->call->fields;
    if (run->written.shards > 0)
        VEC_PUSH(&run->peer_shards, run->written);
    fields.shards =
        run->peer_shards.count > 0 ? run->peer_shards.items[0].shards : run->job->cluster.ps;
    AUTO(manifest_free)
    struct manifest manifest = {
        run->request->run, run->request->sequence, run->request->progress,
        routing_fingerprint(&run->job->model, layout->routing, fields.shards),
        .parent = run->request->parent};
    for (fields.shard = 0; fields.shard < fields.shards; fields.shard++) {
        struct manifest_shard *shard = VEC_ADD(&manifest.shards);
        shard->path =
            template_format(layout->shard ? path_last_name(layout->shard) : "{shard}", &fields);
        VEC_EACH (peer, &run->peer_shards)
            if (peer->shard == fields.shard)
                shard->sum = peer->sum;
    }
    int status = manifest_write(run->files, file->handle, &manifest, run->error);
    run->manifest_checksum = manifest.checksum;
    if (status < 0)
        error_prepend(run->error, "%s", file->path);
    return status < 0 ? LOAD_IO_ERROR : 0;
}

static void format_pointer(const struct plan_run *run, struct buffer *text)
{
    AUTO(strings_free) strings recalled = saves_remembered(run->context);
    const strings *names = &recalled;
    size_t keep = run->job->checkpoint.keep;
    AUTO(strings_free) strings paths = {0};
    for (size_t i = keep > 0 && names->count > keep ? names->count - keep : 0; i < names->count;
         i++)
        if (strcmp(names->items[i], run->request->name) != 0)
            VEC_PUSH(&paths, xstrdup(names->items[i]));
    VEC_PUSH(&paths, xstrdup(run->request->name));
    for (size_t i = 0; run->job->protocol.layout.absolute_paths && i < paths.count; i++) {
        AUTO_FREE char *name = paths.items[i];
        paths.items[i] = xasprintf("/%s/%s", run->request->dir, name);
    }
    pointer_format(&paths, text);
}

static int write_content(struct plan_run *run, const struct file_to_write *file)
{
    enum content content = file->call->row->content;
    if (content == CONTENT_STATE)
        return write_state(run, file);
    int status;
    if (content == CONTENT_MANIFEST) {
        status = write_manifest(run, file);
    } else {
        AUTO(buffer_free) struct buffer text = {0};
        if (content == CONTENT_POINTER)
            format_pointer(run, &text);
        else
            buffer_printf(&text, "%s\n", run->request->name);
        status = run_check(run, files_write_bytes(run->files, file->handle, text.data, text.size),
                           "write", file->path);
    }
    if (status == 0 && (content == CONTENT_MANIFEST || content == CONTENT_MARKER))
        report_wrote(run, file, PART_SEAL, -1);
    return status;
}

/* A write error is only sure to reach an fsync on the descriptor that wrote. */
static bool next_row_syncs(const struct plan_run *run, const struct row *row)
{
    const struct row *next = row + 1;
    return next < run->rows->items + run->rows->count && next->op == OP_SYNC && !next->parents &&
           next->actor == row->actor && strcmp(next->path, row->path) == 0 && !row->via &&
           !row->each_ps && !next->each_ps && !strstr(row->path, "{param}");
}

static int write_file(struct plan_run *run, const struct op_call *call, int only_param)
{
    const struct row *row = call->row;
    AUTO_FREE char *path = call_path(run, call, row->path);
    AUTO_FREE char *first = call_path(run, call, row->via ? row->via : row->path);
    struct file_to_write file = {call, first, path,
                                 run->files->open(run->files, first, FILE_CREATE), only_param};
    int status = run_check(run, file.handle, "create", first);
    if (status == 0)
        status = write_content(run, &file);
    if (status == 0 && next_row_syncs(run, row)) {
        run->unsynced = file.handle;
    } else if (file.handle >= 0) {
        int closed = run->files->close(run->files, file.handle);
        status = status < 0 ? status : run_check(run, closed, "close", first);
    }
    if (status == 0 && row->via)
        status = run_check(run, run->files->rename(run->files, first, path), "rename", first);
    return status;
}

/* A file is written even if `saves` leaves it empty, since later rows may refer to it. */
int op_write(struct plan_run *run, const struct op_call *call)
{
    const struct row *row = call->row;
    if (row->content != CONTENT_STATE || !strstr(row->path, "{param}"))
        return write_file(run, call, EVERY_PARAM);
    int status = 0;
    for (size_t i = 0; status == 0 && i < run->job->model.params.count; i++) {
        const struct param *param = &run->job->model.params.items[i];
        struct op_call one = *call;
        one.fields.param = param->name;
        if (row_covers(row, param) && run_store(run, row)->tensors[i].held)
            status = write_file(run, &one, i);
    }
    return status;
}

static int sync_path(struct plan_run *run, const char *path)
{
    int handle = run->unsynced >= 0 ? run->unsynced : run->files->open(run->files, path, FILE_READ);
    run->unsynced = -1;
    if (handle < 0)
        return run_check(run, handle, "open", path);
    int synced = run->files->sync(run->files, handle);
    int closed = run->files->close(run->files, handle);
    return run_check(run, synced < 0 ? synced : closed, "sync", path);
}

static int sync_parents(struct plan_run *run, char *path)
{
    int status = 0;
    for (char *slash; status == 0 && (slash = strrchr(path, '/'));) {
        *slash = '\0';
        status = sync_path(run, path);
    }
    return status < 0 ? status : sync_path(run, ".");
}

static int sync_matches(struct plan_run *run, const struct op_call *call)
{
    AUTO(matches_free) matches found = {0};
    int status = call_matches(run, call, &found);
    for (size_t i = 0; status == 0 && i < found.count; i++)
        status = sync_path(run, found.items[i].path);
    return status;
}

int op_sync(struct plan_run *run, const struct op_call *call)
{
    if (strstr(call->row->path, "{param}") || strstr(call->row->path, "{any}"))
        return sync_matches(run, call);
    AUTO_FREE char *path = call_path(run, call, call->row->path);
    return call->row->parents ? sync_parents(run, path) : sync_path(run, path);
}
