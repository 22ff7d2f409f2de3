/* When a plan is run, under what name, and by whom. */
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

bool plan_save_is_due(const struct job *job, int64_t step, int64_t start)
{
    const struct trigger *trigger = &job->protocol.trigger;
    bool periodic = job->checkpoint.every > 0 && step % job->checkpoint.every == 0;
    if (step > start)
        return periodic;
    return trigger->at_start == AT_START_ALWAYS ||
           (trigger->at_start == AT_START_WHEN_DUE && periodic);
}

int plan_name_save(struct task *task, struct plan_order *order, struct error *error)
{
    const struct job *job = task->job;
    const struct layout *layout = &job->protocol.layout;
    struct fields fields = NO_FIELDS;
    fields.step = order->progress.step;
    fields.serial = 0;
    if (strstr(layout->checkpoint, "{serial")) {
        struct catalog catalog;
        if (catalog_scan(task->env->files, layout, job->checkpoint.dir, &catalog, error) < 0)
            return LOAD_IO_ERROR;
        VEC_EACH (entry, &catalog.entries)
            if (entry->facts.valid)
                fields.serial = MAX(fields.serial, entry->facts.number + 1);
        catalog_free(&catalog);
    }
    order->dir = xstrdup(job->checkpoint.dir);
    order->name = template_format(layout->checkpoint, &fields);
    order->items = job->protocol.saves;
    return 0;
}

void plan_order_send(struct task *task, int to, const struct plan_order *order)
{
    struct buffer body = {0};
    wire_put(&body, order, sizeof *order);
    wire_put_text(&body, order->dir);
    wire_put_text(&body, order->name);
    task_send(task, to, MESSAGE_PLAN, body.data, body.size);
    buffer_free(&body);
}

struct plan_order plan_order_read(const struct message *message)
{
    const char *cursor = message->body;
    struct plan_order order = *(const struct plan_order *)wire_take(&cursor, sizeof order);
    order.dir = xstrdup(wire_take_text(&cursor));
    order.name = xstrdup(wire_take_text(&cursor));
    return order;
}

struct plan_order plan_order_copy(const struct plan_order *order)
{
    struct plan_order copy = *order;
    copy.dir = xstrdup(order->dir);
    copy.name = xstrdup(order->name);
    return copy;
}

void plan_order_free(struct plan_order *order)
{
    free(order->dir);
    free(order->name);
    order->dir = order->name = NULL;
}
