/* What a role tells its environment. Each kind lists the fields that it fills. */
#pragma once
#include "runtime/include/ckptsim_plugin.h"
#include "runtime/model/param_values.h"

enum event_kind {
    EVENT_WARNING,         /* text, origin */
    EVENT_FAILED,          /* text, origin: the role stops with this error */
    EVENT_DECISION_FAILED, /* text, origin: the same, because a decision gave no usable answer */

    EVENT_RECOVERING, /* the chief begins a start or a recovery; text says why */
    EVENT_LOADING,    /* plan, path: the folder, name, source */
    EVENT_READ,       /* plan, path: a state file was loaded */
    EVENT_REBASED,    /* start, step, data: the ckptsim_rebased_params */
    EVENT_STARTED,    /* store: a ps is ready to train */
    EVENT_REJOINED,   /* store: a new ps joins a job that was not rolled back */

    EVENT_PULLED,   /* ticket, step, weights */
    EVENT_COMPUTED, /* ticket, step, value: the loss, data: the computed_batches */
    EVENT_REFUSED,  /* ticket, step, text */
    EVENT_APPLIED,  /* store, data: the applied_batches */
    EVENT_TRAINED,  /* step: the chief has nothing more to train on */

    EVENT_SAVING,    /* plan, step, path: the folder, name, data: a save_size */
    EVENT_TAKEN,     /* plan, store: the state that this ps gives to the save */
    EVENT_SNAPSHOT,  /* plan: the copy for a background save is made, and training goes on */
    EVENT_WROTE,     /* plan, path, name: its path after `via`, part, step or -1 */
    EVENT_RETURNED,  /* plan, status: this role's rows are done */
    EVENT_SAVED,     /* plan, step: the chief takes the save to be done */
    EVENT_MOVED,     /* bytes: the state sent to the role `peer` */
    EVENT_EVALUATED, /* plan, step, name, value: the loss */
    EVENT_KEPT_BEST, /* step, value: the evaluator exports this checkpoint as the best */
    EVENT_KINDS,
};

enum file_part {
    PART_TENSORS,
    PART_COUNTERS, /* a state file without weights */
    PART_SEAL,     /* a manifest or a marker */
};

/* What a whole save comes to. Pointers and notes are no part of a checkpoint. */
struct save_size {
    int64_t roles, state_files, seal_files;
};

struct computed_batch {
    int64_t batch;
    double loss;
};

struct applied_batch {
    int64_t batch, ticket;
};

struct event {
    enum event_kind kind;
    int peer;
    int64_t generation;
    int64_t plan; /* with the generation, names one attempt at a save or a load */
    int64_t step;
    int64_t ticket; /* the id of a worker's task */
    int64_t bytes;
    int source; /* which of the places to load from this is, counted from 1 */
    int status; /* 0, or negative if the role did not finish its part of the plan */
    enum ckptsim_start start;
    enum file_part part;
    uint32_t origin; /* as in struct error */
    double value;
    const char *text, *path, *name;
    const struct store *store;
    const struct param_values *weights;
    const void *data;
    size_t size;
};
