/* What crash.c finds to be at risk in a crash, and state.c builds its states from. */
#pragma once
#include "sim/base/digest_map.h"
#include "sim/disk/internal.h"

enum { NO_RISK = -1 };

/* What one node is like in one outcome. */
struct variant {
    struct disk_loss loss;
    uint64_t size, digest;
    mode_t mode;
    int64_t modified_ns, changed_ns;
    size_t dated_after; /* as in struct disk_content */
};

struct node_outcomes {
    VEC(struct variant) variants; /* none unless some state can hold the node */
    int risk;
    bool matters; /* some state has it at a path that is not ignored */
    bool on_path; /* while walking: lost renames can put a folder inside itself */
};

struct pending_name {
    size_t op;
    int risk;
    uint32_t lost_up_to; /* it is lost in its risk's outcomes from 1 to this */
    bool is_pending[2];  /* by assignment */
};

/* What the changes of names that survive do to one node's times. */
struct name_dates {
    int64_t changed_ns;
    size_t filled_after; /* of a folder: the number of operations up to its last change */
};

/* The outcome of some changes of names. */
struct naming {
    disk_node *nodes;         /* by slot */
    struct name_dates *dates; /* by node */
};

/* A slot's path, which is kept from state to state while its folder stays where it is. */
struct slot_path {
    char *text;
    uint64_t digest, folder_digest;
    bool ignored;
};

/* An outcome for each risk: those in `each`, or else `rest` for all but one. */
struct combination {
    uint32_t *each;
    int risk;
    uint32_t outcome, rest;
};

/* A crash has many states with most in common, so they are built in turn in the same memory. */
struct state_builder {
    struct naming naming;
    struct slot_path *paths; /* by slot */
    strings moved;           /* earlier paths: with a rename half lost, a folder is in two places */
    struct disk_state state;
};

struct disk_crash {
    const struct disk_log *log;
    struct disk_crash_options options;
    bool periodic_commits; /* whether ext4's journal may have committed by itself */
    struct naming durable;
    struct node_outcomes *nodes; /* by node */
    VEC(struct pending_name) pending;
    VEC(uint32_t) risks; /* the number of outcomes of each */
    VEC(struct combination) states;
    bool bounded;
    struct state_builder *builder;
    struct disk_crash *further; /* with periodic commits, if they put more names at risk */
};

static inline bool crash_ignores(const struct disk_crash *crash, const char *path)
{
    return crash->options.ignore && path && crash->options.ignore(crash->options.context, path);
}

struct naming naming_new(const struct disk_log *log);
void naming_free(struct naming *naming);
/* Carries out one assignment of the operation `op`. */
void naming_apply(struct naming *naming, const struct disk_log *log, size_t op, int half);

struct state_builder *state_builder_new(const struct disk_log *log);
void state_builder_free(struct state_builder *builder);
/* The state holds until the next is built. */
const struct disk_state *state_build(const struct disk_crash *crash,
                                     struct combination combination);
/* The digest alone, which costs less. It too ends the state that was built before. */
uint64_t state_digest(const struct disk_crash *crash, struct combination combination);
