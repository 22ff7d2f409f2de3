/* What the passes of shrinking share. Each proposes edits, which are kept if the cause stays. */
#pragma once
#include "sim/base/digest_map.h"
#include "sim/search/explore/injection_points.h"
#include "sim/search/explore/shrink.h"

/* The last fault of the best script, and the moments of its run without that fault. */
struct last_fault {
    struct address address;
    struct injection_points points;
    const struct injection_point *position; /* the moment of the fault, or the next one */
};

struct shrinker {
    struct shrinking *job;
    struct error *error;
    bool broken;
    struct last_fault last_fault;
    bool last_fault_is_known;
    struct digest_map refused; /* answers, by the script's text */
};

/* shrinker.c */
bool shrinker_may_go_on(const struct shrinker *self);
/* False if the script is not valid, or the harness failed. Free the attempt in any case. */
bool shrinker_run(struct shrinker *self, const struct node *script, struct attempt *attempt);

enum answer { KEPT, NO_SYMPTOM, DID_NOT_FIRE };
/* Takes the candidate over. */
enum answer shrinker_propose(struct shrinker *self, struct node *candidate);

/* reposition.c. For a candidate with the same launches and faults as the best; takes it over. */
bool shrinker_propose_repositioned(struct shrinker *self, struct node *candidate);
bool shrinker_isolate_last_fault(struct shrinker *self);
bool shrinker_name_the_moment(struct shrinker *self);
