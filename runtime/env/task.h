/* How tasks are numbered, and how one sends, receives, reports and exits. */
#pragma once
#include "runtime/env/env.h"
#include "runtime/env/message.h"
#include "runtime/protocol/job.h"

/*
 * A role's main task has the role's number. The chief also runs the coordinator, and with
 * background saves each role that takes part in one also runs a saver, or several if saves may
 * overlap.
 */
enum { MAX_SAVERS = 8 };

static inline int coordinator_task(const struct cluster *cluster)
{
    return cluster_roles(cluster);
}

static inline int savers_per_role(const struct job *job)
{
    return job->checkpoint.async && job->protocol.trigger.overlap == OVERLAP_ALLOW ? MAX_SAVERS : 1;
}

/* A role's savers take the plans in turn, so every role knows which one another uses. */
static inline int saver_task(const struct job *job, int role, int64_t plan_id)
{
    return cluster_roles(&job->cluster) * (1 + (int)(plan_id % savers_per_role(job))) + 1 + role;
}

static inline int task_count(const struct job *job)
{
    return cluster_roles(&job->cluster) * (1 + savers_per_role(job)) + 1;
}

static inline int task_role(const struct cluster *cluster, int task)
{
    int coordinator = coordinator_task(cluster);
    return task < coordinator    ? task
           : task == coordinator ? cluster_chief(cluster)
                                 : (task - 1) % cluster_roles(cluster);
}

struct task {
    struct env *env;
    const struct job *job;
    /* Each start and recovery begins a new generation. Messages of any other are dropped. */
    int64_t generation;
    /*
     * Messages of these types go to the handler during any receive. If it gives true, the receive
     * gives NULL, and the caller abandons what it was doing.
     */
    uint32_t urgent_types;
    bool (*on_urgent)(struct task *task, const struct message *message);
    struct message *current;
};

void task_send(struct task *task, int to, enum message_type type, const void *body, size_t size);

/* The message lasts until the next receive. See env.receive for the reason. */
const struct message *task_receive(struct task *task, uint32_t types, const char *reason);
const struct message *task_receivef(struct task *task, uint32_t types, const char *reason, ...)
    PRINTF_LIKE(3, 4);
/* Makes the message last until the caller releases it. */
static inline struct message *task_keep_message(struct task *task)
{
    struct message *message = task->current;
    task->current = NULL;
    return message;
}
/* Waits until the receivers' hosts have all that the task has sent. False if interrupted. */
bool task_await_acknowledgements(struct task *task, const char *reason);
/* Handles the urgent messages that have arrived. False if one interrupts the work. */
bool task_poll(struct task *task);

void task_report(struct task *task, struct event event);
/* `origin` is HERE, plus the origin of the error that the text passes on, if there is one. */
void task_warn(struct task *task, uint32_t origin, const char *format, ...) PRINTF_LIKE(3, 4);
_Noreturn void task_exit(struct task *task, enum role_exit how);
_Noreturn void task_fail(struct task *task, uint32_t origin, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Fails the role if the decision has no usable answer. */
void task_decide(struct task *task, enum decision_kind kind, const void *query, void *answer);

static inline void task_point(struct task *task, const char *name)
{
    task->env->point(task->env, name);
}
