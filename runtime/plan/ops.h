/* What the interpreter shares with its ops. Each op gives 0, or a failure with run->error set. */
#pragma once
#include "runtime/plan/plan.h"
#include "runtime/protocol/catalog.h"

/* A numbered state file, as a manifest lists it. */
struct written_shard {
    int64_t shard, shards; /* 0 shards: none was written */
    struct file_sum sum;
};

struct plan_run {
    struct task *task;
    const struct plan_request *request;
    const struct job *job;
    const plan *rows;
    struct files *files;
    struct plan_context *context;
    struct error *error;
    int status;
    char unique[64];

    struct store *shard;
    struct store *stores[ACTOR_LAST_PS + 1]; /* state gathered or read by each kind of actor */
    bool whole;                              /* `shard` is the whole model, for every row */

    struct written_shard written;
    VEC(struct written_shard) peer_shards; /* what other roles wrote, as told at exchanges */
    VEC(struct message *) early_rows;      /* from other ps, ahead of their turn; see reshard.c */
    uint64_t manifest_checksum;
    bool cleared_marks;
    int unsynced; /* a handle kept open for the next row's sync, or -1 */
};

/* One execution of a row; `each_ps` makes several. */
struct op_call {
    const struct row *row;
    struct fields fields;
};

/* A template of the row as a path from the storage's root. The caller frees it. */
char *call_path(const struct plan_run *run, const struct op_call *call, const char *template);
/* Appends the paths that exist and match the row's. */
int call_matches(struct plan_run *run, const struct op_call *call, matches *found);
/* Turns a negative errno into a failure of "cannot <verb> <path>". */
int run_check(struct plan_run *run, int result, const char *verb, const char *path);

/* The store that the row reads into or writes from. */
struct store *run_store(struct plan_run *run, const struct row *row);
/* A temporary store for what the row's actors gather or read, apart from any ps's own. */
struct store *run_staging_store(struct plan_run *run, const struct row *row);

/* Call before taking state from run->shard. Under `snapshot: live`, a delta follows training. */
void run_refresh_delta(struct plan_run *run);

/* The state that a row moves, of the `allowed` items, as a mask for param_parts. */
unsigned row_items(const struct row *row, unsigned allowed); /* rows.c */
/* Whether a row with {param} in its path has a file for this parameter. */
bool row_covers(const struct row *row, const struct param *param); /* rows.c */
/* The row of the save whose files the manifest lists, or NULL. */
const struct row *row_listed(const struct protocol *protocol); /* rows.c */
/* Whether a row of the restore reads those files. */
bool row_reads_listed(const struct protocol *protocol, const struct row *row); /* rows.c */

int op_write(struct plan_run *run, const struct op_call *call);     /* write.c */
int op_sync(struct plan_run *run, const struct op_call *call);      /* write.c */
int op_read(struct plan_run *run, const struct op_call *call);      /* read.c */
int op_mkdir(struct plan_run *run, const struct op_call *call);     /* names.c */
int op_rename(struct plan_run *run, const struct op_call *call);    /* names.c */
int op_remove(struct plan_run *run, const struct op_call *call);    /* names.c */
int op_set_aside(struct plan_run *run, const struct op_call *call); /* names.c */
int op_prune(struct plan_run *run, const struct op_call *call);     /* prune.c */

/* Every role in the plan calls this, even one that has failed, so that nobody waits for ever. */
int op_exchange(struct plan_run *run, const struct op_call *call); /* exchange.c */

void saves_remember(struct plan_context *context, const char *name); /* prune.c */
void saves_forget(struct plan_context *context, const char *name);   /* prune.c */
/* The save that the role remembers before that one, or NULL. The caller frees it. */
char *saves_previous(const struct plan_context *context, const char *name);
/* Gives a copy of context->remembered, which the caller frees. */
strings saves_remembered(const struct plan_context *context);
