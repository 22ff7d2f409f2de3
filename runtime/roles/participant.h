/* What the tasks that follow the coordinator share: the ps, the workers and their savers. */
#pragma once
#include "runtime/plan/plan.h"
#include "runtime/roles/payloads.h"

struct participant {
    struct task task;
    bool reset; /* a new generation has begun, and the coordinator awaits READY */
    struct plan_context context;
};

void participant_begin(struct participant *participant, struct env *env, const struct job *job);
/* True once after each reset. Drop all work in hand before the next receive. */
bool participant_answer_reset(struct participant *participant);

/* Takes this role's part in a plan, and tells the coordinator. False if that was cut short. */
bool participant_run_plan(struct participant *participant, const struct plan_request *request,
                          struct store *shard);

/* Has one of the role's savers take its part. Saves that overlap share the store and memory. */
void saver_hand_over(struct task *task, const struct plan_request *request, struct store *shard,
                     struct plan_context *context);

_Noreturn void ps_main(struct env *env, const struct job *job);
_Noreturn void worker_main(struct env *env, const struct job *job);
_Noreturn void saver_main(struct env *env, const struct job *job);
_Noreturn void evaluator_main(struct env *env, const struct job *job);
