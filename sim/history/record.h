/*
 * The history of a run: everything that happened, in order, and how each launch ended.
 *
 * Method. A target appends one typed record for each thing that a role reports (an event) and for
 * each thing that the harness sees or does itself, such as a file operation or a fault. The checks,
 * searches and plots read only these records, after the run. They decide by the typed fields; a
 * record's `text` is for people. trace.h prints and digests a history, observe.h digests training
 * state, and pieces.h decodes what a written file holds.
 */
#pragma once
#include "runtime/env/env.h"
#include "sim/scenario/scenario.h"

/* The roles' events keep their kinds and fields. These are what the harness sees for itself. */
enum record_kind {
    RECORD_LAUNCH = EVENT_KINDS, /* a launch begins, with its damage */
    RECORD_POINT,                /* name */
    RECORD_FILE,                 /* op, result, host, path, name: a rename's target, bytes */
    RECORD_FAULT,                /* text, fault_index */
    RECORD_DAMAGE,               /* text, path */
    RECORD_POWER_LOST,           /* disk_state, text: what was lost */
    RECORD_MESSAGE,              /* name: its type, peer, text: the fault that struck it */
    RECORD_KILLED,
    RECORD_RESTARTED,
    RECORD_EXITED,  /* exit */
    RECORD_WAITING, /* text, version_wait: what a task of a hung job waits for */
    RECORD_FOUND,   /* path from the run's folder, content, inode: a file that a scan finds */
    RECORD_SCANNED, /* scripted: the scan has reported every file */
    RECORD_ENDED,   /* outcome */
    RECORD_KINDS,
};

enum file_op {
    FILE_OP_OPEN,
    FILE_OP_CREATE,
    FILE_OP_WRITE,
    FILE_OP_READ,
    FILE_OP_SYNC,
    FILE_OP_LOCK,
    FILE_OP_CLOSE,
    FILE_OP_RENAME,
    FILE_OP_UNLINK,
    FILE_OP_MKDIR,
    FILE_OP_RMDIR,
    FILE_OP_LIST,
    FILE_OP_STAT,
    FILE_OPS,
};

/* Both are ended by NULL. */
extern const char *const file_op_names[FILE_OPS + 1];
extern const char *const message_type_names[];

/* Digests are sums over rows, so those of a parameter's shards add up to that of the whole. */
struct param_state {
    bool held;
    int64_t rows; /* a dense tensor has one */
    int64_t version, optimizer_steps;
    uint64_t values, slots;
};

/* What the harness saw in a store, or in a worker's weights. */
struct observed {
    struct progress progress;
    struct param_state params[];
};

enum { HARNESS = -1 };

struct record {
    struct link link;
    int kind; /* enum event_kind or enum record_kind */
    int launch;
    int second_job; /* 0 in the main job, else the fault_index + 1 of the fault that started it */
    int role, peer; /* or HARNESS */
    int64_t time;   /* ns since the run began; virtual in lockstep */
    int64_t generation, plan, step;
    uint32_t origin; /* of a warning or a failure, as in struct error */
    double value;
    const char *text, *path, *name;

    /* A kind fills at most one of these. The first six are those of struct event. */
    int64_t ticket, bytes;
    int source, status;
    enum ckptsim_start start;
    enum file_part part;
    int64_t fault_index; /* the fault's place in the launch's list */
    size_t disk_state;   /* which of the possible states a power loss left */
    enum role_exit exit;
    enum outcome outcome;
    bool scripted; /* what changed since the last scan is the scenario's damage */

    struct version_wait version_wait;

    enum file_op op;
    int result;       /* 0, or a negative errno */
    bool injected;    /* a fault caused that result */
    bool replaces;    /* the name was there before; known only if a fault makes names show late */
    const char *host; /* NULL on shared storage */
    uint64_t inode;
    int64_t offset;    /* of a write, whose `data` is kept if power may fail */
    int64_t file_time; /* the date of a change */
    uint64_t content;  /* a hash of the whole file written or read; also in WROTE and READ */

    const struct observed *state;
    /* In TAKEN: the packed store, if a warm start may need it. In WROTE: a stored_file, or NULL. */
    const void *data;
    size_t size;
};

struct role_memory {
    int64_t resident; /* the peak, in bytes, shared pages included */
    int64_t heap;     /* the most that jemalloc was seen to have handed out, or -1 */
};

/* An entry of a launch's `faults` or `before` that did nothing. */
struct unfired {
    const char *list;
    size_t index;
    char *sentence;
};

struct launch_end {
    enum outcome outcome;
    bool input_ended; /* early, by a fault */
    bool shared;      /* a search copied the launch from another run */
    /* After a power loss: how many distinct states it could leave, and which it did. */
    size_t disk_states, disk_state;
    bool disk_states_bounded; /* there were too many combinations of losses to count them all */
    VEC(int64_t) checkpoints; /* the steps on disk */
    VEC(struct unfired) unfired;
    VEC(struct role_memory) memory; /* by role */
};

struct run {
    const struct scenario *scenario;
    int64_t seed;
    bool free;
    VEC(const struct record *) records;
    VEC(struct launch_end) launches;
    char *folder; /* the storage, as the last launch left it */
    bool owns_folder;
    struct segment *segment; /* holds the records */
    bool recycles_segment;
    bool resumed;              /* a search took it up from another run's snapshot */
    struct real_history *real; /* see real_run.h; NULL for the simulated job */
};

/* Whether two events belong to one save, or to one load. */
static inline bool record_same_plan(const struct record *a, const struct record *b)
{
    return a->launch == b->launch && a->second_job == b->second_job &&
           a->generation == b->generation && a->plan == b->plan;
}

static inline const struct job *run_job(const struct run *run, int launch)
{
    return &run->scenario->launches.items[launch].job;
}
