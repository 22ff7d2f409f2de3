/*
 * The plan interpreter. A plan is the list of rows that makes up a save or a restore, each with an
 * actor and an operation. Every role that takes part walks the whole plan, and performs the rows
 * whose actor it is. Only exchange rows (barrier, gather, scatter, copy) make one role wait for
 * another. A role that fails performs no more rows, but still tells the others at each exchange.
 */
#pragma once
#include "runtime/checkpoint/shard.h"
#include "runtime/env/task.h"
#include "runtime/model/changes.h"

enum plan_kind { PLAN_SAVE, PLAN_RESTORE };

/* These go on from enum load_failure. A missing file counts as damage in a save too. */
enum plan_failure {
    PLAN_SKIPPED = -12,     /* the target exists, and the row says to leave it */
    PLAN_CANCELLED = -13,   /* another role failed */
    PLAN_INTERRUPTED = -14, /* an urgent message cut a wait short */
};

/* Asks a role for one attempt at a plan. */
struct plan_request {
    enum plan_kind kind;
    int64_t id;
    char *dir, *name; /* owned */
    unsigned items;   /* the state to save or load */

    int64_t run, sequence; /* of a save, like the next two */
    struct progress progress;
    bool background;

    int source; /* of a restore: which of the checkpoints being loaded, from 1 */
    bool warm;
    bool shares_reads; /* see reshard.h */

    struct parent_link parent; /* of a save that is a delta */
    bool marks_cleared;        /* by the save before it */
};

typedef VEC(struct note *) notes;

/* What a role keeps from one plan to the next. */
struct plan_context {
    strings remembered; /* its own saves, oldest first */
    strings rejected;   /* the checkpoints that this restore could not load */
    strings spared;     /* pruned, but left on disk while a delta needs them */
    bool made_folder;
    bool loaded_delta;
    struct changes *changes; /* of a ps that saves deltas, or NULL */
    _Atomic int64_t stored;  /* at most so many checkpoints were there when it last came to prune */
    notes early_notes[MAX_SAVERS]; /* by saver: for rows, or later saves, that it has not reached */
};

struct plan_outcome {
    int64_t id;
    int status;                 /* 0, or an enum load_failure or plan_failure */
    uint32_t origin;            /* the error's, since a message ends with its text */
    bool keeps_marks;           /* it did not pass a clear_marks row */
    uint64_t manifest_checksum; /* if it wrote one */
    struct error error;
};

bool plan_includes(const struct job *job, enum plan_kind kind, int role);
int plan_role_count(const struct job *job, enum plan_kind kind);
bool plan_includes_workers(const struct job *job, enum plan_kind kind);

/* Whether the trigger calls for a save at this step; `start` is the step that training began at. */
bool plan_save_is_due(const struct job *job, int64_t step, int64_t start);
/* Fills in the folder, name and items of a save. Finding a serial number may meet an I/O error. */
int plan_name_save(struct task *task, struct plan_request *request, struct error *error);

/* Tells the environment that the save or load begins. */
void plan_announce(struct task *task, const struct plan_request *request);
/* For a save whose naming failed, when the protocol goes on as if the save had worked. */
void plan_announce_unnamed(struct task *task, struct plan_request request);

void plan_request_send(struct task *task, int to, const struct plan_request *request);
struct plan_request plan_request_read(const struct message *message);
struct plan_request plan_request_copy(const struct plan_request *request);
void plan_request_free(struct plan_request *request);

/* `shard` is the role's state if it is a ps, and NULL otherwise. */
struct plan_outcome plan_run(struct task *task, const struct plan_request *request,
                             struct store *shard, struct plan_context *context);

/* Runs just the restore's reads, all into one store of the whole model, as an evaluator does. */
int plan_load_whole(struct task *task, const struct plan_request *request, struct store *store,
                    struct error *error);
