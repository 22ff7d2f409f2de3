/* When the chief starts a save, and what it does when one ends. */
#include "runtime/roles/coordinator.h"

/* True if the save is to be retried. A later save that has already begun counts as the retry. */
static bool on_failure(struct coordinator *self, int status, const struct error *error,
                       bool later_begun)
{
    const struct protocol *protocol = &self->job->protocol;
    if (status == LOAD_IO_ERROR && self->failed_saves++ < protocol->retries) {
        task_warn(&self->task, HERE + error->origin, "%s; saving again", error->text);
        self->save_due |= !later_begun;
        return true;
    }
    if (protocol->on_save_error == SAVE_ERROR_FAIL)
        task_fail(&self->task, HERE + error->origin, "a save failed: %s", error->text);
    return false;
}

static void acknowledge(struct coordinator *self, const struct plan_request *request)
{
    self->failed_saves = 0;
    self->saved_step = request->progress.step;
    task_report(&self->task,
                (struct event){EVENT_SAVED, .plan = request->id, .step = self->saved_step});
    task_point(&self->task, "save.done");
}

static void handle_ended_saves(struct coordinator *self)
{
    for (; self->pending.count > 0 && self->pending.items[0].awaited == 0;
         coordinator_drop_plan(self)) {
        const struct pending_plan *save = &self->pending.items[0];
        if (self->pending.count == 1)
            chain_end_save(&self->chain, &save->request, &save->worst);
        bool failed = save->worst.status < 0 && save->worst.status != PLAN_SKIPPED;
        if (failed &&
            on_failure(self, save->worst.status, &save->worst.error, self->pending.count > 1))
            continue;
        acknowledge(self, &save->request);
    }
}

static bool await_fewer_than(struct coordinator *self, size_t saves)
{
    while (self->pending.count >= saves) {
        if (!coordinator_await_plan(self))
            return false;
        handle_ended_saves(self);
    }
    return true;
}

static bool begin_save(struct coordinator *self)
{
    task_point(&self->task, "save.begin");
    struct plan_request request = {PLAN_SAVE, .run = self->run, .sequence = self->sequence++,
                                   .progress = coordinator_slowest(self)->progress,
                                   .background = self->job->checkpoint.async};
    struct error error;
    int status = plan_name_save(&self->task, &request, &error);
    if (status == 0)
        chain_begin_save(&self->chain, self->job, self->pending.count > 0, &request);
    if (status == 0 && !coordinator_launch_plan(self, request))
        return false;
    self->save_due = false;
    if (status == 0 || on_failure(self, status, &error, false))
        return true;
    request.id = ++self->plans;
    plan_announce_unnamed(&self->task, request);
    acknowledge(self, &request);
    return true;
}

static bool advance(struct coordinator *self, bool to_the_end)
{
    const struct trigger *trigger = &self->job->protocol.trigger;
    handle_ended_saves(self);
    self->save_due &= trigger->by == BY_CHIEF;
    if (self->pending.count > 0 && trigger->overlap == OVERLAP_SKIP && !to_the_end)
        self->save_due = false;
    bool blocking = to_the_end || !self->job->checkpoint.async;
    while (self->save_due || (blocking && self->pending.count > 0)) {
        if (!await_fewer_than(self, blocking ? 1 : savers_per_role(self->job)))
            return false;
        if (self->save_due && !begin_save(self))
            return false;
    }
    return true;
}

bool saves_advance(struct coordinator *self)
{
    return advance(self, false);
}

bool saves_complete(struct coordinator *self)
{
    return advance(self, true);
}
