/* Loading checkpoints into the ps, falling back as far as the protocol's select allows. */
#pragma once
#include "runtime/roles/candidates.h"
#include "runtime/roles/coordinator.h"

struct load_source {
    const char *dir;
    int64_t step; /* the one asked for, or -1 */
    struct candidates candidates;
};
typedef VEC(struct load_source) sources;

/* Each gives 0, PLAN_INTERRUPTED, or an enum load_failure with the error set. */

/* Appends a source for each entry of the launch's `from`, with its candidate checkpoints. */
int sources_add_configured(struct coordinator *self, sources *list, struct error *error);
/* Loads the current candidate of each source in turn, and leaves every ps's status up to date. */
int sources_load(struct coordinator *self, sources *list, enum ckptsim_start start, unsigned items,
                 struct error *error);
void sources_free(sources *list);

/* A counter that no ps has loaded is 0. */
struct loaded_counters loaded_counters(const struct coordinator *self);
