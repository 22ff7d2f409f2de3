/*
 * A checkpoint protocol is data, which the roles interpret. Its layout says how checkpoints are
 * named and recognised, its two plans list the operations of a save and a restore, and its
 * decisions are pure functions that a plug-in can replace. Each field is the key of the same name
 * under `protocol`, and each enum value is written in lower case without its prefix. Paths are
 * templates, relative to checkpoint.dir; see template.h.
 */
#pragma once
#include "runtime/model/store.h"
#include "runtime/protocol/decision.h"

enum layout_kind {
    LAYOUT_FOLDER, /* a checkpoint is the entry of exactly its name */
    LAYOUT_PREFIX, /* it is every entry that is its name, alone or followed by "." or "-" */
};

enum validity {
    VALID_ALWAYS,
    VALID_MARKER, /* its marker exists */
    VALID_COUNT,  /* its folder has as many entries as the first one's name says */
};

enum pointer_flaw { POINTER_UNREADABLE = 1, POINTER_MALFORMED = 2, POINTER_EMPTY = 4 };

struct layout {
    enum layout_kind kind;
    char *checkpoint; /* its name, as in "step-{step}" */
    char *shard;      /* its numbered state files */
    char *marker;     /* NULL for none, like the next two */
    char *manifest;
    char *pointer;              /* one file for the whole folder, naming the latest checkpoint */
    unsigned ignore_pointer_if; /* the pointer_flaws that mean "no checkpoint" */
    enum validity valid;
    bool absolute_paths;    /* in the pointer */
    struct routing routing; /* keys: names (round_robin, name_hash), rows (by_id, together) */
};

enum actor { ACTOR_CHIEF, ACTOR_WORKERS, ACTOR_PS, ACTOR_FIRST_PS, ACTOR_LAST_PS };

enum op {
    OP_MKDIR,
    OP_GATHER,  /* the actors fetch the state from the ps, and share it out among themselves */
    OP_SCATTER, /* the actors send what they have read to the ps */
    OP_WRITE,
    OP_READ,
    OP_SYNC,
    OP_RENAME,
    OP_REMOVE, /* a file or a tree; {any} in the last component matches anything */
    OP_PRUNE,
    OP_BARRIER,   /* the actors wait until everyone else in the plan has reached this row */
    OP_SET_ASIDE, /* renames the checkpoints that this restore rejected to `to` */
    OP_COPY,      /* the actors send the files that match the path to every ps, which writes them */
    OP_CLEAR_MARKS, /* once every role has passed it, the rows in this save count as unchanged */
};

/* An exchange row involves other roles besides its actors. */
static inline bool op_is_exchange(enum op op)
{
    return op == OP_GATHER || op == OP_SCATTER || op == OP_BARRIER || op == OP_COPY;
}

enum content {
    CONTENT_STATE,
    CONTENT_MANIFEST,
    CONTENT_MARKER,  /* a file whose existence marks the checkpoint as complete */
    CONTENT_POINTER, /* the names of the checkpoints that the writer remembers */
    CONTENT_NOTE,    /* a file that no restore needs */
};

enum read_scope {
    FILES_ALL,
    FILES_OWN,
    FILES_VISIBLE, /* whichever the actor can see; together they must hold all of its tensors */
};

enum verification { VERIFY_NONE, VERIFY_CONTENTS, VERIFY_MANIFEST };
enum if_exists { EXISTS_REPLACE, EXISTS_FAIL, EXISTS_SKIP, EXISTS_SET_ASIDE };

struct row {
    char *name; /* reaching the row is the point "<plan>.<name>" */
    enum actor actor;
    enum op op;
    char *path; /* needed by mkdir, write, read, sync, rename and remove */
    char *to;   /* needed by rename and set_aside; prune renames to it before deleting, if set */
    char *via;  /* write: to this name first, then rename */
    enum content content;     /* write, read */
    unsigned state;           /* write, read: a list of state items; all by default */
    enum read_scope files;    /* read: every shard's file, or the actor's own */
    enum verification verify; /* read */
    enum if_exists if_exists; /* rename, mkdir, copy; read: a row that a delta has too */
    bool same_step;           /* read: refuse files whose steps differ */
    bool each_ps;             /* done once for each ps, with its {shard} and {shards} */
    bool parents;             /* sync: the folders above the path, in place of the path */
    bool optional;            /* a failure is a warning */
};

static inline bool row_uses(const struct row *row, const char *field)
{
    return (row->path && strstr(row->path, field)) || (row->to && strstr(row->to, field)) ||
           (row->via && strstr(row->via, field));
}

typedef VEC(struct row) plan;

enum trigger_by { BY_CHIEF, BY_PS }; /* BY_PS: each ps saves by its own step, uncoordinated */
enum at_start { AT_START_NEVER, AT_START_WHEN_DUE, AT_START_ALWAYS };
/* What a background save does while the last one is still being written. */
enum overlap { OVERLAP_WAIT, OVERLAP_SKIP, OVERLAP_ALLOW };

struct trigger {
    enum trigger_by by;
    enum at_start at_start;
    bool at_end;
    bool drain; /* hand out no work beyond a step that is to be saved */
    bool on_signal;
    enum overlap overlap;
};

/* Added to each counter at a resume. */
struct offsets {
    int64_t step, schedule, data, versions;
};

/* These keys stand directly under `protocol`. See rebase.h. */
struct rebase_inputs {
    unsigned warm_restores; /* narrows `restores` for a warm start */
    unsigned warm_keeps;    /* the items that a warm start continues even if they are not carried */
    bool restores_epoch;    /* if false, a resume takes the data position modulo one epoch */
    bool resume_keeps_from; /* a resume first loads the launch's `from` too */
    struct offsets offsets;
};

enum snapshot { SNAPSHOT_COPY, SNAPSHOT_LIVE };
enum on_save_error { SAVE_ERROR_FAIL, SAVE_ERROR_IGNORE };

enum update_order {
    ORDER_NUMBERED, /* the chief admits and numbers updates, and every ps follows */
    ORDER_ARRIVAL,  /* each ps admits and applies gradients as they come */
};

/* When a ps sends dense values to a worker that has some. */
enum pull_rule { PULL_ALWAYS, PULL_NEWER, PULL_DIFFERENT };

enum short_writes { SHORT_WRITES_FINISH, SHORT_WRITES_IGNORE };

struct protocol {
    char *name; /* of the preset that it is, or extends; for reports only */
    struct layout layout;
    struct trigger trigger;
    plan save, restore;
    struct decision decisions[DECISION_KINDS]; /* keys: select, rebase, prune, ... */
    unsigned saves, restores;                  /* lists of state items; they narrow each row's */
    struct rebase_inputs rebase_inputs;
    enum snapshot snapshot;
    enum on_save_error on_save_error;
    enum update_order updates;
    enum pull_rule pull;
    bool workers_survive_rollback; /* and keep the values and versions that they hold */
    bool needs_shared_storage;
    bool lock;       /* the chief locks the folder against a second job */
    int64_t retries; /* of a save or a restore that met an I/O error */

    /* These set what the file client and the transport, below the roles, guarantee. */
    enum short_writes short_writes;
    bool revalidate;
    int64_t resend_after; /* ns, or -1 */
    bool deduplicate;
};
