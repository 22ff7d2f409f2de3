/* What the tasks that the coordinator directs have in common: the ps, workers and savers. */
#pragma once
#include "runtime/plan/plan.h"
#include "runtime/roles/payloads.h"

struct participant {
    struct task task;
    bool reset; /* a new generation has begun, and the coordinator awaits READY */
    struct plan_context context;
};

void participant_begin(struct participant *participant, struct env *env, const struct job *job);
/* Answers a pending RESET. If it gives true, drop all work in progress before the next receive. */
bool participant_answer_reset(struct participant *participant);

/* Takes this role's part in a plan, and tells the coordinator. False if that was cut short. */
bool participant_run_plan(struct participant *participant, const struct plan_request *request,
                          struct store *shard);

/* Passes the plan to one of the role's background threads. They share the store and context. */
void saver_hand_over(struct task *task, const struct plan_request *request, struct store *shard,
                     struct plan_context *context);

_Noreturn void ps_main(struct env *env, const struct job *job);
_Noreturn void worker_main(struct env *env, const struct job *job);
_Noreturn void saver_main(struct env *env, const struct job *job);
_Noreturn void evaluator_main(struct env *env, const struct job *job);
