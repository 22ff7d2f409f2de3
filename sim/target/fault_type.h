/* The descriptor of a kind of fault. Each is defined in sim/faults; see descriptor.h there. */
#pragma once
#include "sim/scenario/keys.h"
#include "sim/target/launch.h"

/* What becomes of one message between two roles. */
struct delivery {
    int type, receiver;
    int64_t delay;
    int copies;
    bool lost;
    int64_t down_until; /* if it is lost, any try before this time would be lost too */
};

/* The progress of one entry of `before`. */
struct storage_change {
    uint64_t rng;         /* for what the entry leaves to the seed */
    int count;            /* of the files or folders that it changed */
    const char *obstacle; /* why the count is 0; it starts as the type's `no_effect` */
};

/* A search takes one symptom under faults of two families to have two causes. */
enum family {
    FAMILY_STOP, /* work is left half done */
    FAMILY_POWER,
    FAMILY_DAMAGE,
    FAMILY_TIMING,
    FAMILY_MESSAGES,
    FAMILY_SURROUNDINGS,
};

enum sweep_method {
    SWEEP_NEVER,
    SWEEP_VICTIMS, /* at every injection point, for each role and for all */
    SWEEP_STATES,  /* each distinct state of the disk */
    SWEEP_CALLS,   /* each file operation in `ops` */
    SWEEP_FILES,   /* each file of the last checkpoint */
};

/* How a search places the fault. */
struct fault_placement {
    int rank; /* unique and below 32; it fixes the order of the draws, so that seeds replay */
    enum family family;
    int weight;          /* how often it is drawn, relative to the others */
    const char *pattern; /* YAML for a random one; explore's draw.c fills in $word and <a|b> */
    enum sweep_method sweep;
    unsigned ops; /* a mask of 1 << enum file_op */
};

/* A type has `apply`, or `action`, or some of the hooks of a condition. */
struct fault_type {
    struct section keys;
    const char *no_effect; /* the reason to give if it fired and changed nothing */
    unsigned needs;        /* a mask of enum target_feature */
    struct fault_placement search;

    /* An entry of `before` changes storage while no process of the job runs. */
    int (*apply)(struct live_launch *, const struct fault *, struct storage_change *change);

    /* An action, such as a kill, runs once in the harness. It returns whether it had an effect. */
    bool (*action)(struct live_launch *, const struct fault *);
    /* Optional, after the launch. Returns why the action made no difference, allocated, or NULL. */
    char *(*find_no_effect)(const struct live_launch *, const struct fault *);

    /* A condition, such as a full disk, lasts. Its hooks ask fault_strike before each effect. */
    int (*file_error)(struct caller *, const struct fault *, enum file_op op); /* an errno, or 0 */
    int64_t (*file_delay)(struct caller *, const struct fault *, enum file_op op);
    int64_t (*request_size)(struct caller *, const struct fault *, int64_t size);
    int64_t (*hidden_until)(struct caller *, const struct fault *, const char *path); /* or -1 */
    int64_t (*clock_offset)(struct caller *, const struct fault *);
    int64_t (*slowdown)(struct caller *, const struct fault *, int64_t typical); /* ns to add */
    void (*message)(struct caller *, const struct fault *, struct delivery *delivery);
    bool pauses;          /* its victim stands still while it lasts */
    bool crosses_devices; /* its victim can move no file into the run's folder */

    /* Registration fills these in: the first key, and the launch's list that holds the fault. */
    const char *name, *list;
};

/* Counts one effect of a condition. Returns false if it has had as many as `times` allows. */
bool fault_strike(const struct caller *caller, const struct fault *fault);
/* Returns the time at which a condition's `for` runs out, or NEVER. */
int64_t fault_end(const struct live_launch *live, const struct fault *fault);
/* Counts and records that an entry of `before` changed what is at this real path. */
void fault_record_damage(struct live_launch *live, const struct fault *fault,
                         struct storage_change *change, const char *path);
