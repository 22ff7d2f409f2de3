/*
 * A role's only interface to the outside: time, messages, files and reporting. The harness
 * implements this table, and so can schedule, record and fail every call. Each thread of a role is
 * called a task, and has a table of its own. In lockstep mode one task runs at a time, and another
 * may take over during any of these calls but at no other time. task.h wraps the table for roles.
 */
#pragma once
#include "runtime/env/event.h"
#include "runtime/io/files.h"
#include "runtime/ipc/mailbox.h"
#include "runtime/protocol/decision.h"

enum role_exit { ROLE_DONE, ROLE_FAILED, ROLE_TERMINATED };

/* A worker's wait for a parameter to pass a version. */
struct version_wait {
    bool active;
    int param;
    int64_t version;
};

struct env {
    int role, task;
    int incarnation;   /* how often the role has been restarted in this launch */
    int64_t launch_id; /* differs for every launch over the same storage */
    /* Rooted at the storage that this role sees. A path that starts with "/" starts there too. */
    struct files *files;
    struct version_wait version_wait; /* set around a receive, for the report of a hang */
    bool is_saving; /* the task is running the rows of the save of `saving_step` */
    int64_t saving_step;

    int64_t (*now)(struct env *env);
    void (*sleep)(struct env *env, int64_t ns);
    /* Spends about that much time, as work on a real model would. */
    void (*compute)(struct env *env, int64_t ns);

    /* Messages from one task to another arrive in order. */
    void (*send)(struct env *env, int task, int type, int64_t generation, const void *body,
                 size_t size);
    /*
     * Waits for a message of one of `types`. `reason` completes "ps/0 ..." in the report of a hang,
     * or is empty for a task that is merely idle.
     * Without a reason it does not wait, and may give NULL.
     */
    struct message *(*receive)(struct env *env, uint32_t types, const char *reason);
    /* Asks for one MESSAGE_STORAGE_CHANGED, at the next change that another task makes. */
    void (*watch_storage)(struct env *env);
    /*
     * Asks for one MESSAGE_ACKNOWLEDGED, once nothing that the task sent is left to send again.
     * False, and none comes, if that is so already.
     */
    bool (*watch_acknowledgements)(struct env *env);

    /* Has the launcher keep one file open, and so any lock on it held, until the launch ends. */
    void (*hold_file)(struct env *env, int handle);
    bool (*holds_file)(struct env *env);

    void (*point)(struct env *env, const char *name);
    /* Reports that the step, and any blocking save due at it, is done on every ps. */
    void (*step_done)(struct env *env, int64_t step);
    void (*report)(struct env *env, const struct event *event);

    int (*decide)(struct env *env, const struct decision *decision, enum decision_kind kind,
                  const void *query, void *answer, struct error *error);
    /* Zeroed, page-aligned shared memory that lasts as long as the process. */
    void *(*allocate)(struct env *env, size_t size);
    /* Ends the process, with all its tasks. */
    void (*exit)(struct env *env, enum role_exit how);
};
