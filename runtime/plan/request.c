/* When a plan is run, under what name, and by whom. */
#include <inttypes.h>
#include <sys/param.h>

#include "runtime/base/wire.h"
#include "runtime/plan/ops.h"

bool plan_includes_workers(const struct job *job, enum plan_kind kind)
{
    VEC_EACH (row, kind == PLAN_SAVE ? &job->protocol.save : &job->protocol.restore)
        if (row->actor == ACTOR_WORKERS)
            return true;
    return false;
}

bool plan_includes(const struct job *job, enum plan_kind kind, int role)
{
    enum ckptsim_role type = role_kind(&job->cluster, role);
    return type == CKPTSIM_WORKER ? plan_includes_workers(job, kind) : type != CKPTSIM_EVALUATOR;
}

int plan_role_count(const struct job *job, enum plan_kind kind)
{
    int roles = 0;
    for (int role = 0; role < cluster_roles(&job->cluster); role++)
        roles += plan_includes(job, kind, role);
    return roles;
}

bool plan_save_is_due(const struct job *job, int64_t step, int64_t start)
{
    const struct trigger *trigger = &job->protocol.trigger;
    bool periodic = job->checkpoint.every > 0 && step % job->checkpoint.every == 0;
    if (step > start)
        return periodic;
    return trigger->at_start == AT_START_ALWAYS ||
           (trigger->at_start == AT_START_WHEN_DUE && periodic);
}

int plan_name_save(struct task *task, struct plan_request *request, struct error *error)
{
    const struct job *job = task->job;
    const struct layout *layout = &job->protocol.layout;
    struct fields fields = NO_FIELDS;
    fields.step = request->progress.step;
    fields.serial = 0;
    if (strstr(layout->checkpoint, "{serial")) {
        AUTO(catalog_free) struct catalog catalog;
        if (catalog_scan(task->env->files, layout, job->checkpoint.dir, &catalog, error) < 0)
            return LOAD_IO_ERROR;
        VEC_EACH (entry, &catalog.entries)
            if (entry->facts.valid)
                fields.serial = MAX(fields.serial, entry->facts.number + 1);
    }
    request->dir = xstrdup(job->checkpoint.dir);
    request->name = template_format(layout->checkpoint, &fields);
    request->items = job->protocol.saves;
    return 0;
}

static int64_t count_files(const struct job *job, const struct row *row)
{
    int actors = actor_roles(&job->cluster, row->actor).count;
    int64_t repeats = row->each_ps ? job->cluster.ps : 1;
    if (row->content != CONTENT_STATE || !strstr(row->path, "{param}"))
        return actors * repeats;
    int64_t files = 0;
    for (size_t i = 0; i < job->model.params.count; i++)
        if (row_covers(row, &job->model.params.items[i]))
            files +=
                route_param(&job->model, i, job->protocol.layout.routing, actors) == EVERY_SHARD
                    ? actors
                    : 1;
    return files * repeats;
}

void plan_announce(struct task *task, const struct plan_request *request)
{
    const struct job *job = task->job;
    struct event event = {EVENT_LOADING,
                          .plan = request->id,
                          .step = request->progress.step,
                          .source = request->source,
                          .path = request->dir,
                          .name = request->name};
    struct save_size size = {job->protocol.trigger.by == BY_PS ? job->cluster.ps
                                                               : plan_role_count(job, PLAN_SAVE)};
    if (request->kind == PLAN_SAVE) {
        VEC_EACH (row, &job->protocol.save)
            if (row->op == OP_WRITE && row->content != CONTENT_POINTER &&
                row->content != CONTENT_NOTE)
                *(row->content == CONTENT_STATE ? &size.state_files : &size.seal_files) +=
                    count_files(job, row);
        event.kind = EVENT_SAVING;
        event.data = &size;
        event.size = sizeof size;
    }
    task_report(task, event);
}

void plan_announce_unnamed(struct task *task, struct plan_request request)
{
    request.dir = xstrdup(task->job->checkpoint.dir);
    request.name = xasprintf("(step %" PRId64 ")", request.progress.step);
    request.items = task->job->protocol.saves;
    plan_announce(task, &request);
    plan_request_free(&request);
}

void plan_request_send(struct task *task, int to, const struct plan_request *request)
{
    AUTO(buffer_free) struct buffer body = {0};
    wire_put(&body, request, sizeof *request);
    wire_put_text(&body, request->dir);
    wire_put_text(&body, request->name);
    task_send(task, to, MESSAGE_PLAN, body.data, body.size);
}

struct plan_request plan_request_read(const struct message *message)
{
    const char *cursor = message->body;
    struct plan_request request = *(const struct plan_request *)wire_take(&cursor, sizeof request);
    request.dir = xstrdup(wire_take_text(&cursor));
    request.name = xstrdup(wire_take_text(&cursor));
    return request;
}

struct plan_request plan_request_copy(const struct plan_request *request)
{
    struct plan_request copy = *request;
    copy.dir = xstrdup(request->dir);
    copy.name = xstrdup(request->name);
    return copy;
}

void plan_request_free(struct plan_request *request)
{
    free(request->dir);
    free(request->name);
    request->dir = request->name = NULL;
}
