/*
 * A target is the job that a scenario is run on.
 *
 * Method. target_run goes through the scenario's launches in one scratch folder. For each it
 * applies the `before` list to storage, has the target run the job, and then lists the checkpoints
 * and the faults that did nothing. A target is one `struct target`: it starts and signals its
 * processes, appends what they do to the history (launch.h), and at each file operation or other
 * moment asks faults.h what the faults do to it. Nothing here judges a run; sim/check does that
 * from the history.
 */
#pragma once
#include "sim/disk/crash.h"
#include "sim/history/record.h"

struct live_launch;
struct real_launch;
struct real_sweep;
struct target_options;

/* What only some targets can do. A fault that needs more than its target has is refused. */
enum target_feature {
    TARGET_POWER_LOSS = 1 << 0,   /* it has the method disk_log */
    TARGET_END_OF_INPUT = 1 << 1, /* it has the method end_input */
    TARGET_SECOND_JOB = 1 << 2,   /* it has the method run_second_job */
    TARGET_MESSAGES = 1 << 3,     /* it calls faults_alter_message */
    TARGET_FILE_CLOCK = 1 << 4,   /* it calls faults_clock_offset */
    TARGET_LATE_NAMES = 1 << 5,   /* it calls faults_hidden_until */
    TARGET_SLOWDOWN = 1 << 6,     /* it calls faults_slowdown */
    TARGET_SAVES = 1 << 7,        /* it calls faults_notice_save, and has find_save_files */
    TARGET_TMPDIR = 1 << 8,       /* it calls faults_cross_device */
};

struct stored_checkpoint {
    char *name;
    int64_t step;
};
typedef VEC(struct stored_checkpoint) stored_checkpoints;

/* A method that fails leaves the cause in the launch's `error`. Only `now` is called in a role. */
struct target {
    const char *name;   /* for messages, as in "the simulated job" */
    unsigned features;  /* a mask of enum target_feature */
    size_t launch_size; /* of the target's own struct, which starts with a struct live_launch */

    /* Optional. The first sets run->folder and run->real, and run_free calls the second. */
    int (*begin)(struct run *run, const struct target_options *options, struct error *error);
    void (*release)(struct run *run);
    /* Fills in the target's own part. `previous` is NULL for the first launch. */
    void (*prepare)(struct live_launch *live, const struct live_launch *previous);
    /*
     * Runs the job to its end, sets end->outcome and leaves no process behind. It calls
     * faults_begin first, and faults_run_due whenever a fault may be due. It returns a status.
     */
    int (*launch)(struct live_launch *live);
    /* Frees what the launches handed on to each other, after the last one or a failure. */
    void (*finish)(struct live_launch *last);
    /* Returns the nanoseconds since the run began. */
    int64_t (*now)(const struct live_launch *live);

    /* Sends SIGKILL. ALL_ROLES ends the launch. Returns false if the role was not running. */
    bool (*kill)(struct live_launch *live, int role);
    /* Sends SIGKILL to the one process that is about to make a file operation. */
    bool (*kill_caller)(struct live_launch *live);
    /* Sends the role SIGTERM, and SIGKILL after `grace` nanoseconds. */
    bool (*terminate)(struct live_launch *live, int role, int64_t grace);

    /* Optional, with find_files. Appends the checkpoints that `dir` holds on any host, in order of
     * step. */
    int (*list_checkpoints)(struct live_launch *live, const char *dir, stored_checkpoints *found);
    /*
     * Appends the real paths of a checkpoint's files on every host: those that match `file` if it
     * is not NULL, else those of `shard` if it is not -1, else all.
     */
    int (*find_files)(struct live_launch *live, const char *dir, const char *checkpoint,
                      const char *file, int64_t shard, strings *paths);

    /*
     * Optional. Appends the real paths of the files in `dir` that belong to that save, counted from
     * 1, and whose names match `glob`; NULL matches all. For each, `earlier` gets a file with what
     * the save before had under that name, or NULL. Returns 0 if there is no such save, else 1.
     */
    int (*find_save_files)(struct live_launch *live, const char *dir, int64_t save,
                           const char *glob, strings *paths, strings *earlier);
    /* Optional. Returns the file operations since storage was last durable, or NULL on failure. */
    struct disk_log *(*disk_log)(struct live_launch *live);
    /* Optional. Tells the job that its data has run out. */
    void (*end_input)(struct live_launch *live);
    /* Optional. Runs another job on the same storage. Returns false if this one had finished. */
    bool (*run_second_job)(struct live_launch *live, const struct launch *spec, int id);
};

extern const struct target simulated_target, real_target;

struct target_options {
    int64_t seed;
    bool free;          /* run in parallel on the real clock, rather than in lockstep */
    bool unobserved;    /* for benchmarks: hash no state and no file, so nothing can be judged */
    bool measure_heap;  /* ask jemalloc, which takes a little time */
    const char *folder; /* the storage, left in place; NULL for a scratch folder */
    bool one_of_many;   /* freeing the run keeps its shared memory for the next */
    struct segment *segment; /* if set, the history goes there, and the run is not to be freed */
    /* For searches: the roles are coroutines, on files in memory. Not with `free` or `folder`. */
    bool in_process;
    /* If set, it is called with the states among which each power loss chooses. */
    void (*on_crash)(void *context, const struct disk_crash *crash);
    /*
     * If set, it is called in process whenever a role comes to a point, or with NULL to a file
     * operation. `fault_due` says that one of the scenario's faults is about to act there.
     */
    void (*on_arrival)(void *context, struct live_launch *live, int role, const char *point,
                       bool fault_due);
    bool wants_disk_log; /* on_arrival may ask for it */
    void *context;
    /*
     * If set, runs in process share launches through it. Each launch has a key: a digest of its
     * settings and those before it, or 0 if it is not to be shared.
     */
    struct launch_cache *launch_cache;
    const uint64_t *launch_keys;
    const struct target *target; /* NULL for the one that the scenario asks for */
    /*
     * For a sweep of a real job. A first run `for_sweep` makes its uninterrupted runs in any case,
     * and has a record of every file operation, as at_op counts them. Runs `like` it take place in
     * its folder, which they clear, and share its uninterrupted runs; see real/real.h.
     */
    bool for_sweep;
    const struct run *like;
    /*
     * For a real job: real_compare_fork, or NULL to start Python anew every time. Whoever sets it
     * must confirm a failure cold; see real/real.h.
     */
    int (*compare_fork)(const struct real_launch *cold, const struct real_launch *forked,
                        const char *scratch, char **difference, struct error *error);
    /* For a real job: real_rate_resume, or NULL not to try other orders of Python's sets. */
    int (*rate_resume)(const struct real_launch *resumed, const char *scratch, struct error *error);
    const struct real_sweep *sweep; /* optional; see real/real.h */
    /* Optional. It is asked after each launch, and if it says yes, no further one is made. */
    bool (*has_seen_enough)(void *context, const struct run *run);
};

/* Refuses a scenario that has a fault which its target cannot honour, as target_run would. */
int target_check(const struct scenario *scenario, struct error *error);

/*
 * Runs the scenario and leaves its history in `run`, which the caller frees in any case. No other
 * thread may be running. Returns STATUS_REFUSED if the target cannot honour one of the faults, and
 * STATUS_FAILED if the harness fails or is interrupted.
 */
int target_run(const struct scenario *scenario, const struct target_options *options,
               struct run *run, struct error *error);
void run_free(struct run *run);
