/*
 * The simulated job: the roles of runtime/ as processes on real files, or for a search as
 * coroutines on files in memory (executor.h).
 *
 * Method. The supervisor, which is the harness's own process, forks one process for each role and
 * restarts those that are killed (supervisor.h). Each thread of a role is a task, whose only way
 * out is a `struct env` (environment.c). Through it, time (scheduler.h), messages (network.h) and
 * files (storage.h) are recorded and exposed to faults. In lockstep one task runs at a time on a
 * virtual clock, so the seed decides the whole run. In free mode all run at once on the real clock.
 * The structs below, except for `struct sim_task`, are in memory that all the processes share.
 */
#pragma once
#include <sys/types.h>

#include "runtime/env/task.h"
#include "runtime/ipc/doorbell.h"
#include "runtime/ipc/transport.h"
#include "sim/target/faults.h"
#include "sim/target/simulated/disk_replay.h"

/* Files are dated by virtual time, from 2020, so that an order by file time replays too. */
#define VIRTUAL_EPOCH (INT64_C(1577836800) * SECOND)

/* In free mode, this keeps a kill from landing between a change of names and its record. */
enum kill_guard { GUARD_OPEN, GUARD_HELD, GUARD_CLOSED };

struct task_slot {
    struct doorbell bell;
    struct stack mailbox;
    atomic_bool alive;
    atomic_bool watching; /* for a change to storage */
    atomic_bool outside;  /* it sleeps, or waits for the kernel or a plug-in: it is not spinning */
    atomic_int guard;
    _Atomic uint32_t listening;  /* the types of message that it waits for */
    _Atomic int64_t stuck_since; /* free mode: the bell's rings if it waits without end, else -1 */
    char reason[400];
    struct version_wait version_wait;
};

struct role_slot {
    int incarnation;
    atomic_bool exited;
    enum role_exit exit;
    _Atomic int64_t heap;
    _Atomic int64_t steps_saved; /* one more than the step of a ps's own latest save */
    void *memory;                /* what it got from env.allocate */
    size_t memory_size;
};

/* The clock, and which task runs. */
struct schedule {
    int supervisor; /* the last task's number; the job's tasks come before it */
    pid_t supervisor_pid;
    _Atomic uint64_t heartbeat; /* rises with every call that a task makes, for the watchdog */
    int64_t origin;             /* in free mode, the monotonic time at which the run began */

    /* The rest is for lockstep. */
    int64_t now;
    uint64_t rng;     /* draws every duration */
    atomic_int turn;  /* the task that may run */
    int64_t *wake_at; /* by task; NEVER while it waits for another */
};

/* What all who use the storage share, a second job included. */
struct storage_state {
    struct io_options io;
    bool power_may_fail, names_may_lag; /* in this launch or a later one, so records say more */
    bool warm_start_follows;            /* in a later launch, likewise */
    _Atomic uint64_t changes;
    atomic_bool busy; /* if power may fail, operations take turns, to be recorded in order */
};

struct sim_launch {
    struct live_launch live;
    struct schedule schedule;
    struct task_slot *tasks;
    struct role_slot *roles;
    struct segment *state_segment; /* holds the stores of the parameter servers */
    struct storage_state *storage;
    const struct executor *executor;
    atomic_bool holds_file;
    struct error fatal; /* why a role had to give up through no fault of the protocol */

    /* These two point into the harness's own memory. */
    struct supervisor *supervisor;
    struct disk_replay replay;
};

/* The network's state between a task and one receiver. */
struct route {
    int64_t last_due;   /* keeps the messages in order */
    int64_t down_until; /* the packet that was last lost is sure to be lost again before then */
};

/* One task's private state. The supervisor has one too, for the messages that it sends. */
struct sim_task {
    struct caller caller;
    struct sim_launch *sim;
    const struct env *env; /* NULL for the supervisor */
    int id, incarnation;
    struct inbox inbox;
    struct outbox outbox;
    struct arena post_arena; /* apart from the records, so that receivers fault in fewer pages */
    struct transport transport;
    bool watches_acknowledgements;
    struct route *routes; /* by receiver */
};

/* task.c */
enum { MAX_ROLE_TASKS = 2 + MAX_SAVERS };
/* Lists the role's tasks, its main one first, and returns how many there are. */
int role_tasks(const struct job *job, int role, int tasks[MAX_ROLE_TASKS]);
/* Lets the role's guarded file operations finish and no more begin, before a kill or an exit. */
void role_close_guards(struct sim_launch *sim, int role);
struct sim_task sim_task_create(struct sim_launch *sim, int id, int role);
void sim_task_free(struct sim_task *self);
/* Exits the role and ends the run without a verdict. `code` is an errno, or 0. */
_Noreturn void sim_task_abort(struct sim_task *self, int code, const char *format, ...)
    PRINTF_LIKE(3, 4);

static inline struct task_slot *sim_task_slot(const struct sim_task *self)
{
    return &self->sim->tasks[self->id];
}

/* environment.c: a task's `struct env`, and its main function. */
struct sim_task *environment_create(struct sim_launch *sim, int task, int role);
_Noreturn void environment_run(struct sim_task *task);

/* save_moments.c: these let the faults with in_save and after_save fire. */
void save_moments_before_file_op(struct sim_task *self);
void save_moments_after_event(struct sim_task *self, const struct event *event);

/* checkpoints.c: the target's methods that depend on the protocol's layout. */
int checkpoints_list(struct live_launch *live, const char *dir, stored_checkpoints *found);
int checkpoints_find_files(struct live_launch *live, const char *dir, const char *checkpoint,
                           const char *file, int64_t shard, strings *paths);
int checkpoints_find_save_files(struct live_launch *live, const char *dir, int64_t save,
                                const char *glob, strings *paths, strings *earlier);
