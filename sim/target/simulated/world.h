/* One launch, as the supervisor and the roles' environments share it. It lives in the segment. */
#pragma once
#include <sys/types.h>

#include "runtime/env/task.h"
#include "runtime/ipc/doorbell.h"
#include "runtime/ipc/transport.h"
#include "sim/target/target.h"

/* In free mode, keeps a kill from landing between a change of names and its record. */
enum kill_guard { GUARD_OPEN, GUARD_HELD, GUARD_DOOMED };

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
    void *memory; /* what it got from env.allocate */
    size_t memory_size;
};

enum fault_phase {
    FAULT_ARMED,
    FAULT_PRIMED, /* its moment has come, and it waits for after_bytes */
    FAULT_DUE,
    FAULT_FIRED,
};

struct fault_slot {
    atomic_int phase;
    _Atomic int64_t arrivals, strikes;
    _Atomic int64_t since; /* when it fired */
    atomic_int writer;     /* whose bytes count: a role, or ALL_ROLES */
    _Atomic int64_t written;
};

struct world {
    struct segment *segment;
    struct segment *state_segment; /* for the ps's stores, a second job's too; often `segment` */
    const struct run *run;         /* a role has it as it was at the fork */
    const struct scenario *scenario;
    const struct launch *launch;
    int launch_index;
    struct target_options options;
    struct io_options io;
    atomic_bool ring_refusal_told;
    const char *folder;
    pid_t supervisor_pid;
    bool power_may_fail, names_may_lag; /* in this launch or a later one, so records say more */
    int second_job;                     /* as in a record */

    int64_t origin;    /* free mode: the monotonic time at which the run began */
    int64_t now;       /* lockstep: virtual time */
    uint64_t rng;      /* lockstep: draws every duration */
    atomic_int turn;   /* lockstep: the task that holds the baton */
    int64_t hand_offs; /* lockstep: how often the baton has changed hands */
    int64_t *wake_at;  /* lockstep: by task, NEVER while it waits for another */

    int supervisor; /* the last task's number; the job's come before it */
    struct task_slot *tasks;
    struct role_slot *roles;
    struct fault_slot *faults;

    /* This world, or for a second job the first one's. Only there do the next three count. */
    struct world *first;
    struct stack records;
    _Atomic uint64_t storage_changes;
    atomic_bool disk_busy; /* if power may fail, operations are recorded in the order of effect */

    int held_fds[2]; /* a socket pair; a descriptor that was sent and is never received stays open
                      */
    atomic_bool holds_file;

    _Atomic uint64_t heartbeat;
    struct error fatal; /* why a role gave up on behalf of the harness */
};

/* The network's state between a task and one receiver. */
struct route {
    int64_t last_due;   /* keeps the messages in order */
    int64_t down_until; /* the packet that was last lost is sure to be lost again before then */
};

/* One task's private handle on the world. The supervisor has one too. */
struct agent {
    struct world *world;
    int task, role, incarnation;
    struct arena arena;
    struct inbox inbox;
    struct outbox outbox;
    struct arena post_arena; /* apart from the records, so that receivers fault in fewer pages */
    struct transport transport;
    struct route *routes; /* by receiver */
};

/* agent.c */
struct agent agent_create(struct world *world, int task, int role);
void agent_free(struct agent *agent);
/* Stamps the record, copies it and its texts to the segment, and appends it to the log. */
void agent_record(struct agent *agent, struct record record);

/* For a role that cannot go on through no fault of the protocol: the run ends without a verdict. */
_Noreturn void agent_abort(struct agent *agent, int code, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* world.c */
struct world_clock {
    int64_t origin, now;
};
struct world *world_create(const struct run *run, const struct target_options *options, int index,
                           const struct launch *launch, struct world_clock clock);
/* The folder that a role's paths start from. The caller frees it. */
char *world_storage_root(const struct world *world, int role);

static inline struct task_slot *agent_slot(const struct agent *agent)
{
    return &agent->world->tasks[agent->task];
}
