/*
 * The rows at which roles exchange data. Each sender sends each receiver one message, a note, and a
 * receiver waits for them all. A note from a role that has failed cancels the receiver's plan.
 */
#include "runtime/base/wire.h"
#include "runtime/model/transfer.h"
#include "runtime/plan/ops.h"

struct note {
    int64_t generation, plan, row, from, failed;
    struct written_shard written;
    char payload[];
};

static bool is_sender(const struct plan_run *run, const struct row *row, int role)
{
    if (row->op == OP_BARRIER)
        return plan_includes(run->job, run->request->kind, role);
    enum actor senders = row->op == OP_GATHER ? ACTOR_PS : row->actor;
    return range_has(actor_roles(&run->job->cluster, senders), role);
}

static struct role_range receivers_of(const struct plan_run *run, const struct row *row)
{
    bool to_actors = row->op == OP_BARRIER || row->op == OP_GATHER;
    return actor_roles(&run->job->cluster, to_actors ? row->actor : ACTOR_PS);
}

static int task_in_plan(const struct plan_run *run, int role)
{
    const struct cluster *cluster = &run->job->cluster;
    return run->request->background         ? saver_task(run->job, role, run->request->id)
           : role == cluster_chief(cluster) ? coordinator_task(cluster)
                                            : role;
}

static notes *early_notes(const struct plan_run *run)
{
    return &run->context->early_notes[run->request->id % savers_per_role(run->job)];
}

static int pack_files(struct plan_run *run, const struct op_call *call, struct buffer *out)
{
    AUTO(matches_free) matches found = {0};
    int status = call_matches(run, call, &found);
    for (size_t i = 0; status == 0 && i < found.count; i++) {
        const char *path = found.items[i].path;
        AUTO(buffer_free) struct buffer bytes = {0};
        status = run_check(run, files_read_whole(run->files, path, SIZE_MAX, &bytes), "read", path);
        wire_put_text(out, path);
        wire_put_number(out, (int64_t)bytes.size);
        wire_put(out, bytes.data, bytes.size);
    }
    wire_put_text(out, "");
    return status;
}

static int write_copy(struct plan_run *run, const char *path, const void *bytes, size_t size)
{
    AUTO_FREE char *folder = xasprintf("%.*s.", (int)(path_last_name(path) - path), path);
    int result = path_make_folders(run->files, folder);
    int handle = result < 0 ? result : run->files->open(run->files, path, FILE_CREATE);
    if (handle < 0)
        return handle;
    result = files_write_bytes(run->files, handle, bytes, size);
    int closed = run->files->close(run->files, handle);
    return result < 0 ? result : closed;
}

static int unpack_files(struct plan_run *run, const struct row *row, const char *cursor)
{
    int status = 0;
    for (const char *path; status == 0 && *(path = wire_take_text(&cursor));) {
        size_t size = wire_take_number(&cursor);
        const void *bytes = wire_take(&cursor, size);
        struct file_info info;
        if (row->if_exists != EXISTS_SKIP || run->files->stat(run->files, path, &info) < 0)
            status = run_check(run, write_copy(run, path, bytes, size), "write", path);
    }
    return status;
}

static void send_note(struct plan_run *run, const struct row *row, int to,
                      const struct buffer *files)
{
    int me = run->task->env->role;
    struct role_range receivers = receivers_of(run, row);
    struct partition partition = {run->job->protocol.layout.routing, to - receivers.first,
                                  receivers.count};
    unsigned items = row_items(row, run->request->items);
    struct note header = {run->task->generation, run->request->id, row - run->rows->items, me,
                          run->status < 0,       run->written};
    AUTO(buffer_free) struct buffer body = {0};
    wire_put(&body, &header, sizeof header);
    if (run->status == 0 && row->op == OP_GATHER)
        store_pack(run->shard, items, false, partition, &body);
    else if (run->status == 0 && row->op == OP_SCATTER)
        store_pack(run_store(run, row), items, true, partition, &body);
    else if (run->status == 0 && row->op == OP_COPY)
        buffer_add(&body, files->data, files->size);

    if (to == me) {
        VEC_PUSH(early_notes(run), xmemdup(body.data, body.size));
    } else {
        if (body.size > sizeof header)
            task_report(run->task, (struct event){EVENT_MOVED, to, .plan = run->request->id,
                                                  .bytes = (int64_t)(body.size - sizeof header)});
        task_send(run->task, task_in_plan(run, to), MESSAGE_NOTE, body.data, body.size);
    }
}

/* Gives NULL if the wait is cut short. The caller frees the note. */
static struct note *await_note(struct plan_run *run, const struct row *row, int from)
{
    notes *early = early_notes(run);
    for (size_t looked = 0;; looked++) {
        if (looked == early->count) {
            const struct message *message =
                task_receivef(run->task, TYPE(NOTE), "waits for %s to reach the row '%s'",
                              role_name(&run->job->cluster, from).text, row->name);
            if (!message)
                return NULL;
            VEC_PUSH(early, xmemdup(message->body, message->size));
        }
        struct note *note = early->items[looked];
        if (note->generation == run->task->generation && note->plan == run->request->id &&
            note->row == row - run->rows->items && note->from == from) {
            VEC_REMOVE(early, looked);
            return note;
        }
    }
}

static int take_note(struct plan_run *run, const struct row *row, const struct note *note)
{
    if (note->failed)
        return PLAN_CANCELLED;
    if (note->written.shards > 0)
        VEC_PUSH(&run->peer_shards, note->written);
    if (row->op == OP_GATHER)
        store_unpack(run_staging_store(run, row), STATE_ALL, note->payload);
    else if (row->op == OP_SCATTER)
        store_unpack(run->shard, STATE_ALL, note->payload);
    return row->op == OP_COPY ? unpack_files(run, row, note->payload) : 0;
}

int op_exchange(struct plan_run *run, const struct op_call *call)
{
    const struct row *row = call->row;
    struct role_range receivers = receivers_of(run, row);
    int me = run->task->env->role;
    if (is_sender(run, row, me)) {
        AUTO(buffer_free) struct buffer files = {0};
        if (run->status == 0 && row->op == OP_COPY)
            run->status = pack_files(run, call, &files);
        if (row->op == OP_GATHER)
            run_refresh_delta(run);
        for (int to = receivers.first; range_has(receivers, to); to++)
            send_note(run, row, to, &files);
    }
    if (!range_has(receivers, me))
        return run->status;
    /* The first sender's note is taken last, so that its counters are the ones that stay. */
    for (int from = cluster_roles(&run->job->cluster); from-- > 0;) {
        if (!is_sender(run, row, from))
            continue;
        AUTO_FREE struct note *note = await_note(run, row, from);
        if (!note)
            return PLAN_INTERRUPTED;
        if (run->status == 0)
            run->status = take_note(run, row, note);
    }
    return run->status;
}
