/*
 * Time and turns. In lockstep every task has a virtual time at which it next wants to run, and the
 * baton goes straight from one task to whichever is due first. The seed draws how long each thing
 * takes, and that alone decides the interleaving. In free mode these calls use the real clock.
 */
#pragma once
#include "runtime/base/clock.h"
#include "sim/target/simulated/world.h"

/* Typical virtual durations. */
#define COST_CALL (2 * MICROSECOND)
#define COST_LOOKUP (10 * MICROSECOND)
#define COST_MESSAGE (200 * MICROSECOND)
#define COST_NAME_CHANGE (500 * MICROSECOND)
#define COST_READ MILLISECOND
#define COST_WRITE (10 * MILLISECOND)
#define COST_SYNC (20 * MILLISECOND)

int64_t scheduler_now(const struct world *world);
/* About `typical`, and now and then many times that. 0 in free mode, where things take real time.
 */
int64_t scheduler_draw(struct world *world, int64_t typical);

/* A new task waits here until it may run. */
void scheduler_enter(struct agent *agent);
void scheduler_sleep(struct agent *agent, int64_t ns);
/* In lockstep, lets a drawn time pass; so another task may run. */
void scheduler_spend(struct agent *agent, int64_t typical);
/* The same in either mode, and with less variation. */
void scheduler_compute(struct agent *agent, int64_t typical);
/* Stands still for as long as a fault pauses the role. Each wait here ends with it. */
void scheduler_heed_pause(struct agent *agent);

/* NULL only if `reason` is, and no message is there. */
struct message *scheduler_receive(struct agent *agent, uint32_t types, const char *reason);
void scheduler_notify(struct world *world, int task, int type, int64_t due);

/* Has the supervisor run next. In lockstep it has done so when this returns. */
void scheduler_call_supervisor(struct agent *agent);
/* The same, for a process that is about to exit. */
void scheduler_leave(struct agent *agent);

/* The rest is for the supervisor. */
void scheduler_add_task(struct world *world, int task);
void scheduler_remove_task(struct world *world, int task);
/* Lockstep: gives the baton away until `deadline`, or until it is called or nobody else can run. */
void scheduler_release(struct world *world, int64_t deadline);
/* Lockstep: lets time pass while no task runs. */
void scheduler_skip_to(struct world *world, int64_t time);
/* Whether every task waits for a message that none of them will send. */
bool scheduler_is_stuck(const struct world *world);
