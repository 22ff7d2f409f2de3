/*
 * The state of a launch's faults, for any target. The target reports each moment that a role
 * reaches, and a fault whose moment it is fires. An action then becomes due, and the target holds
 * that role still until the harness has run it. A condition holds from then on, and the target
 * asks for the combined effect of the conditions before each operation.
 */
#pragma once
#include "sim/target/fault_type.h"

enum fault_phase {
    FAULT_ARMED,
    FAULT_COUNTING, /* its moment has come, and it waits for after_bytes */
    FAULT_DUE,
    FAULT_FIRED,
};

struct fault_state {
    atomic_int phase;
    _Atomic int64_t arrivals, strikes;
    _Atomic int64_t since; /* when it fired */
    atomic_int writer;     /* whose bytes count: a role, or ALL_ROLES */
    _Atomic int64_t written;
};

static inline struct fault_state *fault_state_of(const struct live_launch *live,
                                                 const struct fault *fault)
{
    return &live->faults[fault - live->spec->faults.items];
}

/* These return true if an action has become due. `point` and `step` go with their kinds. */
bool faults_notice(struct caller *caller, enum moment_kind kind, const char *point, int64_t step);
/*
 * For AFTER_SAVE and IN_SAVE. A target notices IN_SAVE at each role's first operation in the save.
 * `takes_part` tells whether a role has any; if the victim has none, anyone's counts.
 */
bool faults_notice_save(struct caller *caller, enum moment_kind kind, int64_t save,
                        bool (*takes_part)(const struct live_launch *, int role, int64_t save));
/* For AT_OUTPUT, which the target matches by itself: one more line counts for this fault. */
bool faults_arrive(struct caller *caller, const struct fault *fault);
bool faults_notice_bytes(struct caller *caller, int64_t written);
/* Returns how much more the role may write before a fault with after_bytes fires, or NEVER. */
int64_t faults_bytes_left(const struct caller *caller);
bool faults_any_due(const struct live_launch *live);

/* Starts the clock for at_time. The harness calls it before any role runs. */
void faults_begin(struct live_launch *live);
/* Runs the actions that are due. Returns the time of the next fault with at_time, or NEVER. */
int64_t faults_run_due(struct live_launch *live);

/* target_run calls these two. Each adds the entries that did nothing to end->unfired. */
int faults_apply_before(struct live_launch *live);
void faults_list_unfired(struct live_launch *live);

/* conditions.c: the combined effect of the conditions that hold for the caller's role. */
bool faults_any_condition(const struct caller *caller);
/* Returns the negative errno that the operation must fail with, or 0. */
int faults_file_error(struct caller *caller, enum file_op op);
/* Whether a rename or link between the run's folder and any other must fail with EXDEV. */
bool faults_cross_device(struct caller *caller);
/* Returns the most that one request of a transfer of that size may move, or 0 for no limit. */
int64_t faults_request_limit(struct caller *caller, int64_t size);
/* These return nanoseconds to add: to a file operation, to a file's date, and to any work. */
int64_t faults_file_delay(struct caller *caller, enum file_op op);
int64_t faults_clock_offset(struct caller *caller);
int64_t faults_slowdown(struct caller *caller, int64_t typical);
/* These return when the role's host will see the name, and when its pause ends; or else -1. */
int64_t faults_hidden_until(struct caller *caller, const char *path);
int64_t faults_paused_until(struct caller *caller);
void faults_alter_message(struct caller *caller, struct delivery *delivery);
