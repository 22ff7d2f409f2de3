/*
 * The decisions of a checkpoint protocol. ckptsim's own are written against this header too.
 *
 * A plug-in is a shared library that defines
 *
 *     const struct ckptsim_plugin ckptsim_plugin = {CKPTSIM_PLUGIN_ABI, .rebase = my_rebase};
 *
 * A decision is pure: the answer depends on the query alone. It returns 0, or anything else to
 * report that it has no answer. ckptsim owns every pointer, and allocates the answer's arrays.
 * The library is loaded in a process of its own, once for a whole suite.
 * New fields are only ever added at the end of a query or an answer.
 */
#ifndef CKPTSIM_PLUGIN_H
#define CKPTSIM_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CKPTSIM_PLUGIN_ABI 1

/* A step, version or flag that is not there: null in JSON. */
#define CKPTSIM_NONE (-1)

/* A checkpoint as the folder shows it, before any of its shards is verified. */
struct ckptsim_checkpoint {
    const char *name;
    int64_t number;      /* the step or serial in its name, or CKPTSIM_NONE */
    int64_t sequence;    /* its manifest's commit sequence, or CKPTSIM_NONE */
    int64_t run;         /* its manifest's run id, or CKPTSIM_NONE */
    int64_t modified_ns; /* its file time, or CKPTSIM_NONE if it has no files */
    int64_t remembered;  /* its place in the asking role's list of its own saves, or CKPTSIM_NONE */
    bool valid;          /* passes the layout's test: a marker, or a count of files */
    bool pointed_at;     /* the layout's pointer file names it */
};

/* select: which checkpoints to try, in which order. None means that there is nothing to resume. */
struct ckptsim_select_query {
    const struct ckptsim_checkpoint *checkpoints; /* by ascending number */
    size_t count;
};
struct ckptsim_select_answer {
    size_t *order; /* indexes into checkpoints; has room for all */
    size_t count;
};

/* rebase: the counters, versions and state that training starts from, once checkpoints are loaded.
 */
enum ckptsim_start { CKPTSIM_FRESH, CKPTSIM_RESUME, CKPTSIM_WARM };
struct ckptsim_saved_param {
    const char *name;
    int64_t version; /* CKPTSIM_NONE if no checkpoint held it */
};
struct ckptsim_rebase_query {
    enum ckptsim_start start;
    int64_t start_step;      /* the launch's setting, meant for fresh and warm starts */
    int reset_param_version; /* 1, 0 or CKPTSIM_NONE */
    int64_t checkpoint_step; /* CKPTSIM_NONE on a fresh start */
    const struct ckptsim_saved_param *params;
    size_t count;
    /* These two are CKPTSIM_NONE if nothing that was loaded holds them. */
    int64_t checkpoint_schedule_step;
    int64_t checkpoint_data_position; /* in samples, over all epochs */
    int64_t samples_per_step;
    bool has_from; /* the launch names a source for a warm start, even if this is a resume */
};
struct ckptsim_rebased_param {
    int64_t worker_version; /* what workers believe that they hold */
    int64_t ps_version;     /* where the ps starts counting */
    bool keep_values;       /* false: initialise it afresh */
};
/* Every number starts as CKPTSIM_NONE. Only `step` must be set; the rest has a standard rule. */
struct ckptsim_rebase_answer {
    int64_t step;
    struct ckptsim_rebased_param *params; /* one for each of the query's: fill in all, or none */
    int64_t schedule_step, data_position;
    int keep_optimizer, keep_generator; /* 1 or 0 */
};

/* prune: which checkpoints to delete during a save. */
struct ckptsim_prune_query {
    /* By ascending number. A remembered save that is gone from disk is listed, and not valid. */
    const struct ckptsim_checkpoint *checkpoints;
    size_t count;
    int64_t keep;   /* 0: no limit */
    int64_t saving; /* the index of the one being saved, or CKPTSIM_NONE if it is not there yet */
};
struct ckptsim_prune_answer {
    bool *remove; /* one for each checkpoint; starts false */
};

/* admit: whether to apply a gradient. The versions are those of its most stale parameter. */
struct ckptsim_admit_query {
    int64_t gradient_version;
    int64_t ps_version;
    int64_t staleness_bound; /* CKPTSIM_NONE: no bound */
    bool async;
    bool lr_staleness_modulation;
};
struct ckptsim_admit_answer {
    bool accept;
    double lr_scale; /* starts at 1 */
};

/* ready: whether a worker may compute with a parameter, or waits for the ps to update it. */
struct ckptsim_ready_query {
    const char *name;
    int64_t worker_version; /* what the worker holds now */
    int64_t pushed_version; /* what it held for its gradient of an earlier step, or CKPTSIM_NONE */
    int64_t step;
};
struct ckptsim_ready_answer {
    bool ready;
};

/* on_death: what the job does when a role dies and is restarted. */
enum ckptsim_role { CKPTSIM_PS, CKPTSIM_WORKER, CKPTSIM_CHIEF, CKPTSIM_EVALUATOR };
enum ckptsim_recovery {
    CKPTSIM_CONTINUE, /* go on; a dead worker's batches go to another */
    CKPTSIM_ROLLBACK, /* every ps restores the last checkpoint */
    CKPTSIM_ABORT,    /* the launch fails */
};
struct ckptsim_on_death_query {
    enum ckptsim_role role;
    int index;
    int64_t step;
};
struct ckptsim_on_death_answer {
    enum ckptsim_recovery recovery;
};

struct ckptsim_plugin {
    uint32_t abi; /* CKPTSIM_PLUGIN_ABI. Leave the decisions that you do not supply NULL. */
    int (*select)(const struct ckptsim_select_query *, struct ckptsim_select_answer *);
    int (*rebase)(const struct ckptsim_rebase_query *, struct ckptsim_rebase_answer *);
    int (*prune)(const struct ckptsim_prune_query *, struct ckptsim_prune_answer *);
    int (*admit)(const struct ckptsim_admit_query *, struct ckptsim_admit_answer *);
    int (*ready)(const struct ckptsim_ready_query *, struct ckptsim_ready_answer *);
    int (*on_death)(const struct ckptsim_on_death_query *, struct ckptsim_on_death_answer *);
};

extern __attribute__((visibility("default"))) const struct ckptsim_plugin ckptsim_plugin;

#ifdef __cplusplus
}
#endif
#endif
