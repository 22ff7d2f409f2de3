/* The harness's side of one launch, which starts, kills and restarts the roles. */
#pragma once
#include "sim/target/simulated/simulated.h"

struct process {
    int64_t restart_at; /* or NEVER */
    bool running, killed, exit_seen;
};

struct supervisor {
    struct sim_launch *sim;
    struct live_launch *live;
    struct sim_task task;
    struct process *processes; /* by role */
    int64_t kill_at;           /* when a grace period ends, or NEVER */
    uint32_t told;             /* the types of message that every new chief must hear */
    bool chief_done;
    void *executor_state;
    /* The watchdog counts ticks that ran out, so a suspended harness raises no alarm. */
    uint64_t last_heartbeat;
    int64_t quiet;
};

/* Runs the roles until the launch ends. No process is left, whatever happens. */
int supervisor_run(struct sim_launch *sim);

/* Kills every role that runs, and ends the launch. */
void supervisor_end(struct supervisor *supervisor, enum outcome outcome);
/* Kills one role and schedules its restart. Returns false if it was not running. */
bool supervisor_kill(struct supervisor *supervisor, int role);

/* Sends the coordinator a message without a body, and again whenever the chief is restarted. */
void supervisor_tell_chief(struct supervisor *supervisor, enum message_type type);

/* The rest is for executors. */
/* Takes note that the role has gone. */
void supervisor_forget(struct supervisor *supervisor, int role);
/* Breaks the launch off for the reason that a role gave to sim_task_abort. */
void supervisor_take_fatal(struct supervisor *supervisor);
/* Call it at each tick. It fails if a role has computed for longer than the watchdog allows. */
int supervisor_watch(struct supervisor *supervisor, int64_t tick, struct error *alarm);
