/*
 * Time and turns. In lockstep every task has a virtual time at which it next wants to run, and the
 * turn goes straight from one task to whichever is due first. The seed draws how long each thing
 * takes, and that alone decides the interleaving. In free mode these calls use the real clock.
 */
#pragma once
#include "sim/target/simulated/simulated.h"

/* Typical virtual durations. */
#define COST_CALL (2 * MICROSECOND)
#define COST_LOOKUP (10 * MICROSECOND)
#define COST_MESSAGE (200 * MICROSECOND)
#define COST_NAME_CHANGE (500 * MICROSECOND)
#define COST_READ MILLISECOND
#define COST_WRITE (10 * MILLISECOND)
#define COST_SYNC (20 * MILLISECOND)

int64_t scheduler_now(const struct sim_launch *sim);
/* Returns about `typical`, and now and then many times that. In free mode it returns 0. */
int64_t scheduler_draw(struct sim_launch *sim, int64_t typical);

/* A new task waits here until it may run. */
void scheduler_enter(struct sim_task *self);
void scheduler_sleep(struct sim_task *self, int64_t ns);
/* In lockstep, lets a drawn time pass; another task may run meanwhile. */
void scheduler_spend(struct sim_task *self, int64_t typical);
/* Lets about that much time pass in either mode, with less variation. */
void scheduler_compute(struct sim_task *self, int64_t typical);
/* Stands still for as long as a fault pauses the role. Each wait here ends with it. */
void scheduler_wait_out_pause(struct sim_task *self);

/* Without a `reason` it does not wait, and returns NULL if no message is there. */
struct message *scheduler_receive(struct sim_task *self, uint32_t types, const char *reason);
void scheduler_notify(struct sim_launch *sim, int task, int type, int64_t due);

/* After a moment was reported to the faults: waits for any action that is due, and any pause. */
void scheduler_await_faults(struct sim_task *self, bool action_due);
/* Reports the point to the faults, or a file operation if it is NULL, and then waits likewise. */
void scheduler_arrive(struct sim_task *self, const char *point);
/* Has the supervisor run next, without waiting for it. */
void scheduler_leave(struct sim_task *self);

/* The rest is for the supervisor. */
void scheduler_add_task(struct sim_launch *sim, int task);
void scheduler_remove_task(struct sim_launch *sim, int task);
/* Lockstep: lets the tasks run until `deadline`, or until it is called or none can run. */
void scheduler_release(struct sim_launch *sim, int64_t deadline);
/* Lockstep: lets time pass while no task runs. */
void scheduler_skip_to(struct sim_launch *sim, int64_t time);
/* Whether every task waits for a message that none of them will send. */
bool scheduler_is_stuck(const struct sim_launch *sim);
