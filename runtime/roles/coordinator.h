/*
 * The chief's second task, which runs the job: it starts the ps, hands out micro-batches, triggers
 * saves and recovers from deaths. A function that gives false was interrupted by a role's death.
 * Its callers then return false too, up to coordinator_main, which begins the recovery.
 */
#pragma once
#include "runtime/roles/chain.h"
#include "runtime/roles/payloads.h"

/* A plan whose roles have not all answered. */
struct pending_plan {
    struct plan_request request;
    int awaited;
    struct plan_outcome worst; /* also has what any role says of marks and the manifest */
};

struct coordinator {
    struct task task;
    const struct job *job;
    int *owners;

    bool *ready;       /* by task: it has answered this generation's RESET */
    int *oldest_alive; /* by role: messages from earlier incarnations are ignored */
    bool must_load;    /* the next start comes from storage, whatever the ps hold */
    bool may_have_saved;
    bool terminating;
    char cause[64]; /* why the next recovery happens */

    struct shard_status **shards; /* the latest status of each ps */
    int64_t step, start_step, last_step;
    struct dispatch *dispatch;

    int64_t run, sequence, plans;
    struct plan_context context;
    VEC(struct pending_plan) pending;
    struct chain chain;
    bool save_due;
    int64_t saved_step; /* the last step known to be on disk, or -1 */
    int failed_saves;   /* in a row */
};

_Noreturn void coordinator_main(struct env *env, const struct job *job);

/* coordinator.c */
void coordinator_keep_status(struct coordinator *self, const struct message *message);
/* Sends every ps the message, and waits for each one's status. */
bool coordinator_poll_shards(struct coordinator *self, enum message_type type, const void *body,
                             size_t size);
const struct shard_status *coordinator_slowest(const struct coordinator *self);
/* Takes ownership of the request, sends it to all who take part, and does the chief's part. */
bool coordinator_launch_plan(struct coordinator *self, struct plan_request request);
/* Waits until the oldest pending plan has every answer. */
bool coordinator_await_plan(struct coordinator *self);
void coordinator_drop_plan(struct coordinator *self);

/* starting.c: gives every ps its state, from checkpoints or from nothing. */
bool start_from_storage(struct coordinator *self);
/* Keeps the state that the ps hold, and gives initial values to a ps that has none. */
bool start_from_memory(struct coordinator *self);

/* saving.c: handles the saves that have ended, and begins one if it is due. */
bool saves_advance(struct coordinator *self);
/* Returns once no save is due or under way. */
bool saves_complete(struct coordinator *self);

/* dispatch.c */
void dispatch_begin(struct coordinator *self);
void dispatch_hand_out(struct coordinator *self);
/* Takes a PUSHED or a STATUS, and raises self->step if that completes one. */
bool dispatch_take(struct coordinator *self, const struct message *message);
void dispatch_lose_worker(struct coordinator *self, int role);
bool dispatch_is_idle(const struct coordinator *self);
/* What the job waits for, if no answer comes. */
const char *dispatch_wait_reason(const struct coordinator *self);
