#include "runtime/roles/coordinator.h"

#include <sys/param.h>

#include "runtime/protocol/points.h"
#include "runtime/roles/participant.h"
#include "runtime/roles/roles.h"

static bool must_answer(const struct coordinator *self, int task)
{
    const struct cluster *cluster = &self->job->cluster;
    if (task == coordinator_task(cluster) || !task_exists(self->job, task))
        return false;
    return role_kind(cluster, task_role(cluster, task)) != CKPTSIM_EVALUATOR ||
           cluster->chief_awaits_evaluator;
}

/* Asks the on_death decision. Gives true if the job must begin a new generation. */
static bool on_death(struct coordinator *self, int role)
{
    const struct cluster *cluster = &self->job->cluster;
    enum ckptsim_role kind = role_kind(cluster, role);
    struct role_name name = role_name(cluster, role);
    const char *slash = strchr(name.text, '/');
    struct ckptsim_on_death_query query = {kind, slash ? (int)strtol(slash + 1, NULL, 10) : 0,
                                           self->step};
    struct ckptsim_on_death_answer answer = {0};
    task_decide(&self->task, DECIDE_ON_DEATH, &query, &answer);
    if (answer.recovery == CKPTSIM_ABORT)
        task_fail(&self->task, HERE, "%s died, and the protocol does not recover from that",
                  name.text);
    snprintf(self->cause, sizeof self->cause, "%s died", name.text);
    self->must_load |= answer.recovery == CKPTSIM_ROLLBACK;
    if (answer.recovery == CKPTSIM_ROLLBACK || kind == CKPTSIM_PS)
        return true;
    if (kind != CKPTSIM_WORKER)
        return false;
    dispatch_lose_worker(self, role);
    VEC_EACH (pending, &self->pending)
        if (plan_includes(self->job, pending->request.kind, role))
            return true;
    return false;
}

static bool on_urgent(struct task *task, const struct message *message)
{
    struct coordinator *self = (struct coordinator *)task;
    const struct cluster *cluster = &self->job->cluster;
    const struct death *death = (const struct death *)message->body;
    switch (message->type) {
    case MESSAGE_DIED:
        self->oldest_alive[death->role] = death->incarnation + 1;
        self->ready[death->role] = false;
        for (int saver = 0; saver < savers_per_role(self->job); saver++)
            self->ready[saver_task(self->job, death->role, saver)] = false;
        return on_death(self, death->role);
    case MESSAGE_HELLO:
        task_send(task, message->from, MESSAGE_RESET, NULL, 0);
        return false;
    case MESSAGE_READY:
        self->ready[message->from] |=
            message->incarnation >= self->oldest_alive[task_role(cluster, message->from)];
        return false;
    case MESSAGE_TERMINATE:
        if (!self->job->protocol.trigger.on_signal || self->job->protocol.trigger.by != BY_CHIEF)
            task_exit(task, ROLE_TERMINATED);
        self->terminating = true;
        break;
    default:
        break;
    }
    /* A step that is under way is finished first. */
    self->last_step = MIN(self->last_step, self->step + !dispatch_is_idle(self));
    return false;
}

static bool await_ready(struct coordinator *self)
{
    const struct cluster *cluster = &self->job->cluster;
    for (int task = 0; task < task_count(self->job); task++) {
        if (self->ready[task] || !must_answer(self, task))
            continue;
        if (!task_receivef(&self->task, TYPE(READY), "waits for %s to join the cluster",
                           role_name(cluster, task_role(cluster, task)).text))
            return false;
        task = -1; /* one that had answered may have died meanwhile */
    }
    return true;
}

void coordinator_keep_status(struct coordinator *self, const struct message *message)
{
    memcpy(self->shards[message->from], message->body, message->size);
}

bool coordinator_poll_shards(struct coordinator *self, enum message_type type, const void *body,
                             size_t size)
{
    for (int ps = 0; ps < self->job->cluster.ps; ps++)
        task_send(&self->task, ps, type, body, size);
    for (int ps = 0; ps < self->job->cluster.ps; ps++) {
        const struct message *message =
            task_receive(&self->task, TYPE(STATUS), "waits for every ps to answer");
        if (!message)
            return false;
        coordinator_keep_status(self, message);
    }
    return true;
}

const struct shard_status *coordinator_slowest(const struct coordinator *self)
{
    const struct shard_status *slowest = self->shards[0];
    for (int ps = 1; ps < self->job->cluster.ps; ps++)
        if (self->shards[ps]->started &&
            (!slowest->started || self->shards[ps]->progress.step < slowest->progress.step))
            slowest = self->shards[ps];
    return slowest;
}

/* Ranks failures for the report. Cancellation only follows from another, so it ranks lowest. */
static int severity(int status)
{
    static const int order[] = {0, PLAN_CANCELLED, PLAN_SKIPPED, LOAD_IO_ERROR, LOAD_DAMAGED};
    size_t rank = 0;
    while (rank < COUNT_OF(order) && order[rank] != status)
        rank++;
    return (int)rank;
}

static void note_outcome(struct coordinator *self, int role, const struct plan_outcome *outcome)
{
    VEC_EACH (pending, &self->pending) {
        if (pending->request.id != outcome->id)
            continue;
        pending->awaited--;
        pending->worst.keeps_marks |= outcome->keeps_marks;
        if (outcome->manifest_checksum)
            pending->worst.manifest_checksum = outcome->manifest_checksum;
        if (severity(outcome->status) <= severity(pending->worst.status))
            continue;
        pending->worst.status = outcome->status;
        error_format_at(&pending->worst.error, outcome->origin, "%s: %s",
                        role_name(&self->job->cluster, role).text, outcome->error.text);
    }
}

static void note_finished(struct coordinator *self, const struct message *message)
{
    struct plan_outcome outcome = {0};
    memcpy(&outcome, message->body, message->size);
    note_outcome(self, task_role(&self->job->cluster, message->from), &outcome);
}

bool coordinator_launch_plan(struct coordinator *self, struct plan_request request)
{
    const struct cluster *cluster = &self->job->cluster;
    struct task *task = &self->task;
    if (plan_includes_workers(self->job, request.kind) && !await_ready(self)) {
        plan_request_free(&request);
        return false;
    }
    request.id = ++self->plans;
    VEC_PUSH(&self->pending, {request, plan_role_count(self->job, request.kind)});
    plan_announce(task, &request);
    for (int role = 0; role < cluster_roles(cluster); role++)
        if (role != task->env->role && plan_includes(self->job, request.kind, role))
            plan_request_send(task, role, &request);
    if (request.background) {
        saver_hand_over(task, &request, NULL, &self->context);
        return true;
    }
    struct plan_outcome outcome = plan_run(task, &request, NULL, &self->context);
    note_outcome(self, task->env->role, &outcome);
    return outcome.status != PLAN_INTERRUPTED;
}

bool coordinator_await_plan(struct coordinator *self)
{
    while (self->pending.items[0].awaited > 0) {
        const struct message *message =
            task_receivef(&self->task, TYPE(FINISHED), "waits for every role to finish with %s",
                          self->pending.items[0].request.name);
        if (!message)
            return false;
        note_finished(self, message);
    }
    return true;
}

void coordinator_drop_plan(struct coordinator *self)
{
    plan_request_free(&self->pending.items[0].request);
    VEC_REMOVE(&self->pending, 0);
}

/* Once every task has answered, nobody is at work on the state or the folder. */
static bool begin_generation(struct coordinator *self)
{
    struct task *task = &self->task;
    task->generation++;
    self->chain = (struct chain){0};
    task_report(task, (struct event){EVENT_RECOVERING, .text = self->cause});
    for (; self->pending.count > 0; coordinator_drop_plan(self))
        self->save_due |= self->pending.items[0].request.kind == PLAN_SAVE;
    for (int other = 0; other < task_count(self->job); other++) {
        self->ready[other] = false;
        if (must_answer(self, other))
            task_send(task, other, MESSAGE_RESET, NULL, 0);
    }
    return await_ready(self);
}

static bool after_step(struct coordinator *self)
{
    if (!saves_advance(self))
        return false;
    self->task.env->step_done(self->task.env, self->step);
    return task_poll(&self->task);
}

static bool train(struct coordinator *self)
{
    const struct job *job = self->job;
    /* A ps that admits gradients itself would apply those still in flight, so wait for them. */
    while (self->step < self->last_step ||
           (job->protocol.updates == ORDER_ARRIVAL && !dispatch_is_idle(self))) {
        dispatch_hand_out(self);
        const struct message *message = task_receive(
            &self->task, TYPE(PUSHED) | TYPE(STATUS) | TYPE(FINISHED) | self->task.urgent_types,
            dispatch_wait_reason(self));
        if (!message)
            return false;
        int64_t before = self->step;
        if (message->type == MESSAGE_FINISHED) {
            note_finished(self, message);
            if (!saves_advance(self))
                return false;
        } else if (!(self->task.urgent_types >> message->type & 1) &&
                   !dispatch_take(self, message)) {
            return false;
        }
        if (self->step == before)
            continue;
        self->save_due |= plan_save_is_due(job, self->step, self->start_step);
        if (!after_step(self))
            return false;
    }
    return true;
}

static bool finish(struct coordinator *self)
{
    task_report(&self->task, (struct event){EVENT_TRAINED, .step = self->step});
    if (!saves_complete(self))
        return false;
    self->save_due =
        (self->job->protocol.trigger.at_end || self->terminating) && self->saved_step != self->step;
    return saves_complete(self) && task_poll(&self->task);
}

static bool start(struct coordinator *self)
{
    if (!begin_generation(self) ||
        !(self->must_load ? start_from_storage : start_from_memory)(self))
        return false;
    self->must_load = false;
    self->may_have_saved = true;
    dispatch_begin(self);
    task_point(&self->task, POINT_RESTORE_DONE);
    return after_step(self);
}

void coordinator_main(struct env *env, const struct job *job)
{
    const struct cluster *cluster = &job->cluster;
    struct coordinator self = {
        .task = {env, job, (int64_t)env->incarnation << 20,
                 TYPE(DIED) | TYPE(HELLO) | TYPE(READY) | TYPE(TERMINATE) | TYPE(END_OF_INPUT),
                 on_urgent},
        .job = job,
        .owners = job_owners(job),
        .ready = xcalloc(task_count(job), sizeof *self.ready),
        .oldest_alive = xcalloc(cluster_roles(cluster), sizeof *self.oldest_alive),
        .must_load = env->incarnation == 0,
        .may_have_saved = env->incarnation > 0,
        .shards = xcalloc(cluster->ps, sizeof *self.shards),
        .last_step = job->train.steps,
        .saved_step = -1,
    };
    for (int ps = 0; ps < cluster->ps; ps++)
        self.shards[ps] = xcalloc(1, status_size(job));
    if (env->incarnation > 0)
        on_death(&self, env->role);
    while (!(start(&self) && train(&self) && finish(&self)))
        ;
    task_exit(&self.task,
              self.terminating && self.step < job->train.steps ? ROLE_TERMINATED : ROLE_DONE);
}
