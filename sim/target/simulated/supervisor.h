/* The harness's side of one launch: it starts, kills and restarts the roles, and sees how it ends.
 */
#pragma once
#include "sim/target/simulated/world.h"

struct process {
    pid_t pid;          /* 0 while the role is not running */
    int64_t restart_at; /* or NEVER */
    bool killed, exit_seen;
};

struct supervisor {
    struct world *world;
    struct agent agent;
    struct run *run;
    struct launch_end *end;
    struct process *processes; /* by role */
    struct power *power;
    int64_t began;
    int64_t kill_at; /* when a grace period ends, or NEVER */
    uint32_t told;   /* the types of message that every new chief must hear */
    bool chief_done, over;
    struct error *error;
    bool broken; /* the harness itself failed, as `error` says */
};

/* Runs the roles until the launch ends, and fills in `end`. No process is left, whatever happens.
 */
int supervisor_run(struct supervisor *supervisor);

/* Kills every role that runs, and ends the launch. */
void supervisor_end(struct supervisor *supervisor, enum outcome outcome);
/* Kills one role and schedules its restart. False if it was not running. */
bool supervisor_kill(struct supervisor *supervisor, int role);

/* Sends the coordinator a message without a body, and again whenever the chief is restarted. */
void supervisor_tell_chief(struct supervisor *supervisor, enum message_type type);

/* process.c. A failure marks the supervisor as broken. */
/* Empties the role's mailboxes, so it comes before the start of any role that may write to them. */
void process_prepare(struct supervisor *supervisor, int role);
void process_start(struct supervisor *supervisor, int role);
/* Lets the role's guarded file operations finish, and no more begin. A role that exits calls it
 * too. */
void process_doom(struct world *world, int role);
void process_signal_kill(struct supervisor *supervisor, int role);
/* Waits for a role that was killed or is exiting, or with `wait` false looks whether it crashed. */
void process_reap(struct supervisor *supervisor, int role, bool wait);

#define supervisor_fail_errno(supervisor, ...)                                                     \
    ((supervisor)->broken                                                                          \
         ? (void)0                                                                                 \
         : (error_errno((supervisor)->error, __VA_ARGS__), (void)((supervisor)->broken = true)))
#define supervisor_fail(supervisor, ...)                                                           \
    ((supervisor)->broken                                                                          \
         ? (void)0                                                                                 \
         : (error_format((supervisor)->error, __VA_ARGS__), (void)((supervisor)->broken = true)))
