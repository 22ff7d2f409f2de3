/* A parameter server's state. ps.c trains it; ps_state.c starts, saves and restores it. */
#pragma once
#include "runtime/roles/follower.h"
#include "runtime/roles/intake.h"

struct parked_pull {
    int worker;
    char *body;
};

struct ps {
    struct follower follower;
    struct store *store;
    struct store *snapshot; /* what a background save writes */
    bool started;
    int64_t run, sequence, start_step;
    int64_t *worker_lead; /* by parameter: worker_version - ps_version, as rebase set them */

    gradients staged; /* waiting for the coordinator's word */
    gradients accepted;
    VEC(struct parked_pull) parked; /* waiting for the next step */
    struct param_values sheet;
    struct buffer body;
};

void ps_create_stores(struct ps *ps);
void ps_start(struct ps *ps, const struct start_order *order);
void ps_follow_plan(struct ps *ps, const struct message *message);
/* If each ps triggers its own saves, and one is due. */
void ps_save_alone(struct ps *ps);
