/* The harness's side of one launch, which starts, kills and restarts the roles. */
#pragma once
#include "sim/target/simulated/simulated.h"

struct process {
    pid_t pid;          /* 0 while the role is not running */
    int64_t restart_at; /* or NEVER */
    bool killed, exit_seen;
};

struct supervisor {
    struct sim_launch *sim;
    struct live_launch *live;
    struct sim_task task;
    struct process *processes; /* by role */
    int64_t kill_at;           /* when a grace period ends, or NEVER */
    uint32_t told;             /* the types of message that every new chief must hear */
    bool chief_done;
};

/* Runs the roles until the launch ends. No process is left, whatever happens. */
int supervisor_run(struct sim_launch *sim);

/* Kills every role that runs, and ends the launch. */
void supervisor_end(struct supervisor *supervisor, enum outcome outcome);
/* Kills one role and schedules its restart. Returns false if it was not running. */
bool supervisor_kill(struct supervisor *supervisor, int role);

/* Sends the coordinator a message without a body, and again whenever the chief is restarted. */
void supervisor_tell_chief(struct supervisor *supervisor, enum message_type type);

/* process.c. A failure marks the launch as broken. */
/* Empties the role's mailboxes, so it comes before the start of any role that may write to them. */
void process_prepare(struct supervisor *supervisor, int role);
void process_start(struct supervisor *supervisor, int role);
/* Lets the role's guarded file operations finish and no more begin, before a kill or an exit. */
void process_close_guards(struct sim_launch *sim, int role);
void process_signal_kill(struct supervisor *supervisor, int role);
/* Waits for a role that was killed or is exiting, or with `wait` false looks whether it crashed. */
void process_reap(struct supervisor *supervisor, int role, bool wait);
