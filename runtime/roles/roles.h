/*
 * The roles of a parameter-server job, each a process. The coordinator, a thread of the chief,
 * hands micro-batches to workers. They pull values from the parameter servers (ps), compute
 * gradients and push them back. Saves and restores are plans that the coordinator has the others
 * run. To recover from a death it begins a new generation, in which all older messages are dropped.
 * The evaluator only watches the checkpoint folder.
 */
#pragma once
#include "runtime/env/task.h"

/* Whether this job runs that task; see task.h for their numbers. */
bool task_exists(const struct job *job, int task);

/* Runs env->task until its process ends. */
_Noreturn void task_main(struct env *env, const struct job *job);
