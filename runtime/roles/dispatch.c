/* Which worker gets which micro-batches, and how their gradients become steps. */
#include <sys/param.h>

#include "runtime/base/wire.h"
#include "runtime/roles/admission.h"
#include "runtime/roles/coordinator.h"

/* After this many refusals of fresh gradients with no step between, the job counts as hung. */
enum { MAX_REFUSALS = 64 };

struct assignment {
    bool active;
    struct ticket ticket;
    bool accepted[MAX_TICKET_BATCHES];
    bool answered[MAX_ROLES]; /* by ps; used only if each ps admits gradients itself */
    int answers;
};

struct dispatch {
    struct data_position done; /* the batches that were done when this generation began */
    int64_t next_batch, tickets;
    VEC(int64_t) returned; /* batches to hand out again */
    VEC(struct admitted_batch) admitted;
    int64_t unanswered[MAX_ROLES]; /* by ps: batches handed out that it has not answered for */
    int active, refusals;
    struct assignment assignments[]; /* by worker */
};

void dispatch_begin(struct coordinator *self)
{
    if (self->dispatch) {
        VEC_FREE(&self->dispatch->returned);
        VEC_FREE(&self->dispatch->admitted);
        free(self->dispatch);
    }
    self->dispatch =
        xcalloc(1, sizeof *self->dispatch + self->job->cluster.workers * sizeof(struct assignment));
    self->dispatch->done = coordinator_slowest(self)->progress.data;
    self->dispatch->next_batch = self->dispatch->done.next;
}

bool dispatch_is_idle(const struct coordinator *self)
{
    return !self->dispatch || self->dispatch->active == 0;
}

const char *dispatch_wait_reason(const struct coordinator *self)
{
    return self->dispatch->refusals < MAX_REFUSALS
               ? ""
               : "waits for a gradient that can be applied; every one is refused, however fresh";
}

/* How many micro-batches may be under way at once. */
static int64_t window(const struct job *job)
{
    const struct train *train = &job->train;
    return train->mode == TRAIN_SYNC ? MAX(train->micro_batches, train->grads_to_wait)
                                     : train->grads_to_wait + job->cluster.workers - 1;
}

/* No more are handed out than the job can use, so that it ends with no gap in its data. */
static int64_t batches_allowed(const struct coordinator *self)
{
    const struct job *job = self->job;
    int64_t per_step = job->train.grads_to_wait;
    int64_t every = job->checkpoint.every;
    int64_t last = self->last_step;
    if (job->protocol.trigger.drain && every > 0)
        last = MIN(last, (self->step / every + 1) * every);
    int64_t allowed = MIN(self->step * per_step + window(job), last * per_step);
    int64_t most = 0;
    for (int ps = 0; ps < job->cluster.ps; ps++) {
        const struct shard_status *shard = self->shards[ps];
        int64_t has = shard->progress.step * per_step + shard->buffered +
                      (int64_t)self->dispatch->admitted.count + self->dispatch->unanswered[ps];
        most = MAX(most, allowed - has);
    }
    return most;
}

static int64_t oldest_unfinished(const struct coordinator *self)
{
    const struct dispatch *dispatch = self->dispatch;
    int64_t oldest = dispatch->next_batch;
    for (int i = 0; i < self->job->cluster.workers; i++)
        if (dispatch->assignments[i].active)
            oldest = MIN(oldest, dispatch->assignments[i].ticket.batches[0]);
    VEC_EACH (admitted, &dispatch->admitted)
        oldest = MIN(oldest, admitted->batch);
    return oldest;
}

static bool add_batch(struct coordinator *self, struct ticket *ticket)
{
    struct dispatch *dispatch = self->dispatch;
    const struct train *train = &self->job->train;
    if (dispatch->returned.count > 0) {
        int64_t *lowest = dispatch->returned.items;
        VEC_EACH (batch, &dispatch->returned)
            lowest = *batch < *lowest ? batch : lowest;
        ticket->batches[ticket->count++] = *lowest;
        ticket->is_retry = true;
        VEC_REMOVE(&dispatch->returned, lowest - dispatch->returned.items);
        return true;
    }
    while (data_is_done(&dispatch->done, dispatch->next_batch, train))
        dispatch->next_batch += train->micro_batch_size;
    /* A checkpoint can record only DATA_WINDOW batches beyond the oldest unfinished one. */
    if (dispatch->next_batch - oldest_unfinished(self) >= DATA_WINDOW * train->micro_batch_size)
        return false;
    ticket->batches[ticket->count++] = dispatch->next_batch;
    dispatch->next_batch += train->micro_batch_size;
    return true;
}

void dispatch_hand_out(struct coordinator *self)
{
    const struct job *job = self->job;
    struct dispatch *dispatch = self->dispatch;
    bool fixed_steps = job->train.mode == TRAIN_SYNC && window(job) == job->train.grads_to_wait;
    int64_t share = fixed_steps ? howmany(window(job), job->cluster.workers) : 1;
    int64_t left = dispatch->refusals < MAX_REFUSALS ? batches_allowed(self) : 0;
    for (int i = 0; i < job->cluster.workers && left > 0; i++) {
        struct assignment *assignment = &dispatch->assignments[i];
        int role = cluster_chief(&job->cluster) + i;
        if (assignment->active || !self->ready[role])
            continue;
        *assignment =
            (struct assignment){.ticket = {dispatch->tickets++, self->step,
                                           coordinator_slowest(self)->progress.generator}};
        struct ticket *ticket = &assignment->ticket;
        while (ticket->count < MIN(share, left) && add_batch(self, ticket))
            ;
        if (ticket->count == 0)
            return;
        assignment->active = true;
        dispatch->active++;
        left -= ticket->count;
        for (int ps = 0; ps < job->cluster.ps; ps++)
            dispatch->unanswered[ps] += ticket->count;
        task_send(&self->task, role, MESSAGE_TICKET, ticket,
                  offsetof(struct ticket, batches) + ticket->count * sizeof *ticket->batches);
    }
}

/* Queues the batches that no ps accepted to be handed out again. True if there were any. */
static bool close_assignment(struct coordinator *self, struct assignment *assignment)
{
    struct dispatch *dispatch = self->dispatch;
    size_t before = dispatch->returned.count;
    for (int i = 0; i < assignment->ticket.count; i++)
        if (!assignment->accepted[i])
            VEC_PUSH(&dispatch->returned, assignment->ticket.batches[i]);
    for (int ps = 0; ps < self->job->cluster.ps; ps++)
        dispatch->unanswered[ps] -= assignment->answered[ps] ? 0 : assignment->ticket.count;
    assignment->active = false;
    dispatch->active--;
    return dispatch->returned.count > before;
}

static void finish_assignment(struct coordinator *self, struct assignment *assignment)
{
    if (close_assignment(self, assignment) && assignment->ticket.step == self->step)
        self->dispatch->refusals++;
}

void dispatch_lose_worker(struct coordinator *self, int role)
{
    struct assignment *assignment =
        self->dispatch ? &self->dispatch->assignments[role - cluster_chief(&self->job->cluster)]
                       : NULL;
    if (!assignment || !assignment->active)
        return;
    /* All of its batches are redone, even those that some ps has accepted. */
    memset(assignment->accepted, 0, sizeof assignment->accepted);
    close_assignment(self, assignment);
}

static struct assignment *find_assignment(const struct coordinator *self, int64_t ticket)
{
    for (int i = 0; i < self->job->cluster.workers; i++)
        if (self->dispatch->assignments[i].active &&
            self->dispatch->assignments[i].ticket.id == ticket)
            return &self->dispatch->assignments[i];
    return NULL;
}

static void take_status(struct coordinator *self, const struct message *message)
{
    coordinator_keep_status(self, message);
    const struct shard_status *status = self->shards[message->from];
    struct assignment *assignment = find_assignment(self, status->ticket);
    if (!assignment || assignment->answered[message->from])
        return;
    for (int i = 0; i < assignment->ticket.count; i++)
        assignment->accepted[i] |= status->accepted[i];
    assignment->answered[message->from] = true;
    self->dispatch->unanswered[message->from] -= assignment->ticket.count;
    if (++assignment->answers == self->job->cluster.ps)
        finish_assignment(self, assignment);
}

static bool take_pushed(struct coordinator *self, const struct message *message)
{
    struct dispatch *dispatch = self->dispatch;
    const char *cursor = message->body;
    struct assignment *assignment = find_assignment(self, wire_take_number(&cursor));
    if (!assignment)
        return true;
    struct staleness staleness = {0};
    for (size_t i = 0; i < self->job->model.params.count; i++)
        staleness_add(&staleness, wire_take_number(&cursor),
                      self->shards[version_shard(self->owners[i])]->versions[i]);
    const struct ticket *ticket = &assignment->ticket;
    double lr_scale;
    if (gradient_admit(&self->task, &staleness, ticket->id, self->step, &lr_scale)) {
        for (int i = 0; i < ticket->count; i++) {
            assignment->accepted[i] = true;
            VEC_PUSH(&dispatch->admitted, {ticket->batches[i], ticket->id, lr_scale});
        }
    }
    finish_assignment(self, assignment);
    if ((int64_t)dispatch->admitted.count < self->job->train.grads_to_wait)
        return true;
    /* Until the ps answer, the step counts as under way. */
    dispatch->active++;
    bool applied =
        coordinator_poll_shards(self, MESSAGE_UPDATE, dispatch->admitted.items,
                                dispatch->admitted.count * sizeof *dispatch->admitted.items);
    dispatch->active--;
    dispatch->admitted.count = 0;
    return applied;
}

bool dispatch_take(struct coordinator *self, const struct message *message)
{
    if (message->type == MESSAGE_STATUS)
        take_status(self, message);
    else if (!take_pushed(self, message))
        return false;
    int64_t step = coordinator_slowest(self)->progress.step;
    if (step > self->step)
        self->dispatch->refusals = 0;
    self->step = step;
    return true;
}
