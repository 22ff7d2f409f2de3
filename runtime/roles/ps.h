/* A parameter server's state. ps.c trains it; ps_state.c starts, saves and restores it. */
#pragma once
#include "runtime/roles/admission.h"
#include "runtime/roles/participant.h"

struct deferred_pull {
    int worker;
    char *body;
};

struct ps {
    struct participant participant;
    struct store *store;
    struct store *snapshot; /* what a background save writes */
    bool started;
    int64_t run, sequence, start_step;
    int64_t *worker_offset; /* by parameter: worker_version - ps_version, as rebase set them */

    gradients staged; /* waiting for the coordinator's UPDATE */
    gradients accepted;
    VEC(struct deferred_pull) deferred; /* waiting for the next step */
    struct param_values pulled;
    struct buffer body;
};

void ps_create_stores(struct ps *ps);
void ps_start(struct ps *ps, const struct start_request *request);
void ps_run_plan(struct ps *ps, const struct message *message);
/* Saves if a save is due, but only under a protocol in which each ps triggers its own. */
void ps_save_if_due(struct ps *ps);
