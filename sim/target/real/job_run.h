/* What the files of the real target share: one run of the job while it goes on. */
#pragma once
#include "sim/base/shell.h"
#include "sim/history/real_run.h"
#include "sim/target/faults.h"
#include "sim/target/real/real.h"
#include "sim/target/real/recorder.h"
#include "sim/target/real/workspace.h"

/* Where the runs of one scenario take place. */
struct real_context {
    struct workspace workspace;
    bool owns_workspace;
    const struct real_sweep *sweep; /* or NULL */
    const struct run *like;         /* as in struct target_options */
    const struct real_job *judged;  /* the first launch's, whose result holds for all */
    char *private_folder;           /* for captured output and the like */
    int files_made;                 /* there, which numbers them */
    int64_t origin;                 /* of the history's times, on the monotonic clock */
    /* It follows the folder from launch to launch, so that unsynced data stays at risk. */
    struct recorder *recorder;
    struct recording recording;

    struct preload *preload;         /* it is owned with the workspace */
    bool has_learned;                /* some baseline has, for the servers */
    const struct launch *forked_job; /* whose forks were held against a cold run, or NULL */
    bool has_forked;
    struct run *forked_run; /* which this one repeats cold, or NULL */
};

struct role_state {
    int process; /* its latest, as an index into the launch's processes and the tracer's trees */
    bool is_running;
    bool is_terminated; /* it has had a SIGTERM */
    bool is_down;       /* a fault has ended it, and it has not been started again */
    int64_t restart_at, kill_at, paused_until;
    struct buffer lines[STREAM_COUNT]; /* what it has printed of the current line */
};

/* The moment of a fault with at_output. */
struct awaited_line {
    const struct fault *fault;
    struct pattern *pattern;
    int by; /* a role, or ALL_ROLES */
};

struct job_run {
    struct real_context *context;
    struct real_launch *launch; /* is filled in; it comes with its spec, baseline and time limit */
    struct live_launch *live;   /* NULL for a run that has no faults and leaves no records */
    struct recorder *recorder;
    const struct recording *recording;
    int64_t origin;
    bool limit_is_default; /* so it grows by what the faults make the job wait */
    struct error *error;
    enum python_start start;
    struct set_order order;
    bool begins_training; /* so it stands where the baseline's first run does */

    /* The rest is job_run_start's. */
    struct tracer *tracer;
    struct role_state *roles;
    VEC(int) ports; /* {port}, MASTER_PORT, and one for each role */
    VEC(struct awaited_line) awaited;
    struct digest_map changed; /* the nodes that this run has made or written */
    struct save_watch *watch;  /* NULL unless the run has faults and a baseline */
    int64_t deadline, load_allowance, stop_at;
    size_t saves_at_sigterm;
    struct stat result_before; /* of a job.result outside {dir} */
    pid_t caller;              /* the thread that came to a file operation last */
    int caller_tree;
    bool is_over, all_terminated, chief_done;
    int status;
};

static inline int64_t job_run_now(const struct job_run *run)
{
    return monotonic_ns() - run->origin;
}

static inline int job_run_role(const struct job_run *run, int tree)
{
    return run->launch->processes.items[tree].role;
}

static inline struct disk_log *job_run_log(const struct job_run *run)
{
    return run->recording->log;
}

/* For a run that is expected to take as long as an earlier one did. */
static inline int64_t default_time_limit(int64_t earlier_ns)
{
    return 5 * earlier_ns + 10 * SECOND;
}

/* job_run.c. Runs the job to its end, and leaves no process behind. */
int job_run_start(struct job_run *run);
/* For the faults' actions, as in struct target. */
bool job_run_kill(struct job_run *run, int role);
bool job_run_kill_caller(struct job_run *run);
bool job_run_terminate(struct job_run *run, int role, int64_t grace);

/* role.c */
int role_find_ports(struct job_run *run);
/* The one place at which a role's process is started. */
void role_start(struct job_run *run, int role);
/* Runs another command to its end, where the chief has run. No role may be running. */
int role_run_beside(struct job_run *run, const struct role_command *command,
                    const char *const outputs[STREAM_COUNT], struct traced_end *end);
/* Fills in the latest process of a role that has no process left. */
void role_finish(struct job_run *run, int role, enum process_end end);
/* Refuses a launch with local storage where the kernel gives no mount namespace. */
int role_check_storage(const struct real_context *context, const struct launch *spec,
                       struct error *error);
/* The role's {dir} in the disk log. The caller frees it. */
char *role_logged_dir(const struct launch *spec, int role, const char *dir);

/* job_result.c. One comes before the roles start, and the other after they have ended. */
void job_result_begin(struct job_run *run);
int job_result_keep(struct job_run *run);

/* file_calls.c. `hooks` stays in use while the tracer runs. */
void file_calls_hooks(struct job_run *run, struct tracer_hooks *hooks);
/* Gives the operations that were logged since the last call to this role. */
void file_calls_attribute(struct job_run *run, int role);
/* Runs `statement` with `caller` as the role. The harness lends it its arena. */
#define AS_ROLE(run, number, statement)                                                            \
    do {                                                                                           \
        struct caller *caller = &(run)->live->harness;                                             \
        caller->role = (number);                                                                   \
        statement;                                                                                 \
        caller->role = HARNESS;                                                                    \
    } while (0)

/* uninterrupted.c. Finds or makes the baseline of a launch, if the scenario needs one. */
int baseline_provide(struct live_launch *live, const struct real_baseline **baseline);
int64_t baseline_time_limit(const struct run *run, const struct real_baseline *baseline);
/* A run without faults, made while the content of the run's folder is set aside. */
struct side_run {
    const struct run *run;
    const struct launch *spec;
    const struct real_baseline *baseline; /* or NULL */
    const struct disk_state *state;       /* NULL for an empty folder */
    bool copies_sources;                  /* of a warm start, from the run's folder */
    enum python_start start;
    struct set_order order;
};
int side_run_start(const struct side_run *side, struct real_launch *out, struct error *error);
/* On what the baseline's first run had left after so many operations. */
int side_run_resume(struct side_run side, size_t after, struct real_launch *out,
                    struct error *error);
/* Finds and marks the saves of a run that has no baseline, by its own names. */
void saves_find_alone(struct real_launch *launch);
/* Makes the launch's {dir} and TMPDIR on each host. Returns 1 if a {dir} was missing, 0, or -1. */
int job_folders_make(const struct real_context *context, const struct launch *spec,
                     struct error *error);

bool launches_run_same_job(const struct launch *one, const struct launch *other);

/* set_order.c. Sets the baseline's failing_hash_seed, by resumes from the same save as its own. */
int set_order_search(struct live_launch *live, struct real_baseline *baseline, struct side_run side,
                     size_t after);
/* As in struct set_order, for a process of the launch that resumes. */
static inline int launch_hash_seed(const struct real_launch *launch)
{
    return (int)launch->spec->real.hash_seed
               ?: (launch->baseline ? launch->baseline->failing_hash_seed : 0);
}

/* forking.c. Whether this baseline is to be learned from. */
bool forking_prepare(struct live_launch *live);
/* Gives 1 if forks are ready. */
int forking_serve(struct live_launch *live, const struct real_baseline *baseline);
/* Lets later runs of that job be forks, unless the two differ. */
int forking_control(struct live_launch *live, const struct real_launch *cold,
                    const struct real_launch *forked);
enum python_start forking_choose(const struct real_context *context, const struct launch *spec);

/* save_files.c: the method find_save_files. */
int real_find_save_files(struct live_launch *live, const char *dir, int64_t save, const char *glob,
                         strings *paths, strings *earlier);

/* A path for a new file in the private folder. The caller frees it. */
static inline char *real_private_path(struct real_context *context, const char *name)
{
    return xasprintf("%s/%d-%s", context->private_folder, ++context->files_made, name);
}
