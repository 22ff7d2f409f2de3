/*
 * From YAML and TF_CONFIG to one validated struct. A file is read into a tree whose nodes know
 * their place (document.h), a matrix is expanded into cells (matrix.h), and each launch's settings
 * are merged (layers.h). Tables of keys then bind the tree to the structs below (keys.h). In the
 * result every default is filled in and every name is resolved, so no later stage meets bad input.
 */
#pragma once
#include "runtime/io/files.h"
#include "runtime/protocol/job.h"
#include "sim/scenario/fault.h"
#include "sim/scenario/invariant.h"

enum storage { STORAGE_SHARED, STORAGE_LOCAL };
enum ends_with { ENDS_WITH_ALL, ENDS_WITH_CHIEF };
enum outcome { OUTCOME_COMPLETED, OUTCOME_KILLED, OUTCOME_HANG, OUTCOME_FAILED };

extern const char *const outcome_names[];

/* What one role of a real job runs. It has no words if the scenario does not give it. */
struct role_command {
    strings words;
    bool by_shell; /* the one word is a text for sh */
    char *folder;  /* in which it starts; absolute */
    char *place;   /* file:line:column */
};

enum job_form {
    JOB_SIMULATED,
    JOB_COMMAND,
    JOB_RANKS, /* with RANK and WORLD_SIZE */
    JOB_TASKS, /* with TF_CONFIG */
};

/* The key `job`. Its roles are those of the launch's cluster, which may then have no ps. */
struct real_job {
    enum job_form form;
    struct role_command command, ps, chief, worker, evaluator;
    int64_t ranks;
    char *folder, *initial; /* absolute, or NULL */
    double tolerance;
    strings ignore_parts;
    bool no_compare;
    char *result, *result_regex;
    struct role_command result_cmd;
    int64_t hash_seed;                     /* or 0 */
    bool lists_evaluator, chief_is_master; /* in tf_config's cluster */
};

static inline bool real_job_names_result(const struct real_job *job)
{
    return job->result || job->result_regex || job->result_cmd.words.count > 0;
}

struct launch {
    struct job job; /* of a real job only the cluster, checkpoint.dir and the start count */
    struct real_job real;
    bool may_refuse;
    strings carried_parts; /* the key `carry` of a real job: patterns for fnmatch */
    enum storage storage;
    /* Each role's host, by role number. From the key `hosts` (role: name), else from tf_config's
     * address without its port, else the role's own name with "-" for "/". */
    strings hosts;
    struct io_options io;  /* keys: io.engine, io.queue_depth, io.buffered */
    int64_t restart_delay; /* ns before a killed role is started again, or NEVER */
    enum ends_with ends_with;
    VEC(struct fault) before, faults;
    strings notes; /* worth telling the user, but no error */
};

const struct role_command *role_command_of(const struct launch *launch, int role);

struct named_version {
    char *name; /* NULL: every parameter */
    int64_t version;
};

/* Any value, for a number that the scenario leaves out. null is CKPTSIM_NONE. */
#define UNCHECKED INT64_MIN

struct expected_steps {
    bool given;
    VEC(int64_t) steps;
};

struct expected_part {
    char *name, *value; /* the value as the scenario spells it; a list on one line */
};

struct expect {
    enum outcome outcome;
    unsigned violations;    /* a mask of 1 << enum invariant */
    bool others_may_appear; /* only violations_include was given */
    int64_t resumed_from, start_step, end_step;
    int64_t resumed_from_save;
    VEC(struct expected_part) saved;
    VEC(struct named_version) start_versions;
    struct expected_steps checkpoints, evaluated;
    strings warnings_include; /* each must be part of some warning, of any launch */
    char *error_includes;     /* part of the last launch's error, or NULL */
};

struct coordinate {
    char *axis, *label;
};

struct scenario {
    char *path;         /* as the user gave it */
    char *cell;         /* its cell of a matrix, as "a=1 b=x"; else NULL */
    char *cell_setting; /* what --set takes to run that cell alone */
    VEC(struct coordinate) coordinates;
    char *description;
    char *report; /* a URL, or NULL */
    int64_t seed;
    int64_t watchdog;    /* real ns for which no role may go without a call to its environment */
    bool watchdog_given; /* for a real job it is then the time limit of each launch */
    VEC(struct launch) launches;
    struct expect expect;
    strings texts; /* owns every char * in the scenario that is not in a `strings` of its own */
};

typedef VEC(struct scenario) scenarios;

/* Either every launch has `job`, or none has. */
static inline bool scenario_is_real(const struct scenario *scenario)
{
    return scenario->launches.items[0].real.form != JOB_SIMULATED;
}

/*
 * Appends the file's scenario, or one for each cell of its matrix. `settings` are "a.b=v" and
 * override the file. An error reads "file:line:column: cause".
 */
int scenario_read(const char *path, const char *const *settings, size_t setting_count,
                  scenarios *out, struct error *error);

/* The same for text in memory. `path` names it in errors, and its folder is the one for plug-ins.
 */
int scenario_parse(const char *text, size_t size, const char *path, const char *const *settings,
                   size_t setting_count, scenarios *out, struct error *error);

/* The same for a tree; see document.h, and layers.h for editing one. */
struct node;
int scenario_from_document(const struct node *document, const char *path,
                           const char *const *settings, size_t setting_count, scenarios *out,
                           struct error *error);

void scenarios_free(scenarios *list);

/* How many of them can run at once in the memory that one job is allowed; at least 1. */
int64_t scenarios_that_fit(const scenarios *list);

/* The built-in presets, for `list` and `inspect`. The description is owned by the library. */
size_t preset_count(void);
const char *preset_name(size_t index);
const char *preset_description(size_t index);
