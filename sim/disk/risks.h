/* What crash.c finds to be at risk in a crash, and state.c builds its states from. */
#pragma once
#include "sim/base/digest_map.h"
#include "sim/disk/internal.h"

/* A crash numbers the nodes and the names that some state of it can hold. Node 0 is the root. */
enum { NO_RISK = -1, NOT_HELD = -1 };

/* What one node is like in one outcome. */
struct variant {
    struct disk_loss loss;
    uint64_t size, digest;
    mode_t mode;
    int64_t modified_ns, changed_ns;
    size_t dated_after; /* as in struct disk_content */
};

struct node_outcomes {
    disk_node id;
    size_t first_name, end_name; /* of a folder; they are sorted */
    VEC(struct variant) variants;
    int risk;
    bool matters; /* some state has it at a path that is not ignored */
    bool on_path; /* while walking: lost renames can put a folder inside itself */
};

/* An assignment that is not durable, in the crash's numbers. Any of them may be NOT_HELD. */
struct pending_half {
    int name, folder, node, previous;
};

struct pending_name {
    size_t op;
    int risk;
    uint32_t lost_up_to; /* it is lost in its risk's outcomes from 1 to this */
    int half_count;
    struct pending_half halves[2];
};

/* The outcome of some changes of names. */
struct naming {
    VEC(int) nodes;               /* by name */
    VEC(struct name_dates) dates; /* by node */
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
    uint64_t digest; /* of its state, once that is listed */
};

/* A crash has many states with most in common, so they are built in turn in the same memory. */
struct state_builder {
    struct naming naming;
    struct slot_path *paths; /* by name */
    strings moved;           /* earlier paths: with a rename half lost, a folder is in two places */
    struct disk_state state;
};

struct disk_crash {
    const struct disk_log *log;
    struct disk_crash_options options;
    bool periodic_commits; /* whether ext4's journal may have committed by itself */
    struct naming durable;
    VEC(struct node_outcomes) nodes;
    slot_list slots; /* by name */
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

/* crash_names.c: fills in `durable`, `nodes`, `slots` and `pending`, as yet without risks. */
void crash_gather_names(struct disk_crash *crash);

/* state.c */
struct state_builder *state_builder_new(const struct disk_crash *crash);
void state_builder_free(struct state_builder *builder);
/* The state holds until the next is built. */
const struct disk_state *state_build(const struct disk_crash *crash,
                                     struct combination combination);
/* The digest alone, which costs less. It too ends the state that was built before. */
uint64_t state_digest(const struct disk_crash *crash, struct combination combination);
