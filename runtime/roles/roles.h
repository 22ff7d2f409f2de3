/* The way in to the roles. */
#pragma once
#include "runtime/env/task.h"

/* Whether this job runs that task; see task.h for their numbers. */
bool task_exists(const struct job *job, int task);

/* Runs env->task until its process ends. */
_Noreturn void task_main(struct env *env, const struct job *job);
