/*
 * What the planned states hold. A save of n files has about n * n crash states of n entries each,
 * so a state is stored as a few changes to a listing that many share.
 */
#pragma once
#include "sim/base/digest_map.h"
#include "sim/disk/crash.h"

enum file_time { TIME_MODIFIED, TIME_CHANGED, FILE_TIME_COUNT };
enum { MOST_FACT_CHANGES = 16 };

/* One entry of a state. */
struct fact {
    int path;
    mode_t mode;
    uint64_t size, digest;
    int64_t times_ns[FILE_TIME_COUNT];
    int64_t kin; /* equal for things of one kind, at one depth */
};

/* The facts of one state, as ranges of `ids`. Ignored paths have none. */
struct fact_set {
    size_t listing; /* all of a similar state's, once in the order of each time */
    size_t changes; /* those that this state lacks, and then those that it adds */
    uint32_t listed;
    uint16_t removed, added;
};

struct listed_entry {
    uint64_t path_digest;
    uint32_t fact;
    bool is_held; /* by the state that is being compared */
};

/* All zeros is an empty one. */
struct fact_store {
    VEC(struct fact) facts;
    VEC(uint32_t) ids;
    struct digest_map index;
    /* The listing that the next state is compared with. */
    struct fact_set current;
    VEC(struct listed_entry) entries;
    struct digest_map places; /* in `entries`, by the digest of the path */
    size_t kept;              /* how many ids the kept states rely on */
};

/* Gives the number of a path, and its depth. */
typedef int (*path_numbering)(void *context, const char *path, int *depth);

/* The set holds until the next call, unless it is kept. */
struct fact_set facts_of_state(struct fact_store *store, const struct disk_state *state,
                               path_numbering number_path, void *context);
void facts_keep(struct fact_store *store);
void fact_store_free(struct fact_store *store);

/* Fills `ids`, which has room for listed + added, by kin and then by that time. Gives the count. */
size_t facts_in_order(const struct fact_store *store, const struct fact_set *set,
                      enum file_time time, uint32_t *ids);
