/* Lists the checkpoints in a folder by the rules of a layout, without verifying their shards. */
#pragma once
#include "runtime/protocol/paths.h"
#include "runtime/protocol/protocol.h"

/* What `if_exists: set_aside` finds in its way is renamed to "replaced-NAME-UNIQUE". */
#define REPLACED_PREFIX "replaced-"

struct catalog_entry {
    char *dir; /* the folder searched, unless an absolute pointer leads out of it */
    char *name;
    strings members; /* the entries of `dir` that make it up */
    struct ckptsim_checkpoint facts;
    int64_t shards; /* that its manifest lists, or 0 */
    char *parent;   /* a delta's, or NULL. Without a manifest, see catalog_find_parents */
    int64_t parent_sequence;
    bool appeared; /* after the first of a series of scans */
};

/* In a folder with more checkpoints than this, a role avoids reading them all at every save. */
enum { MANY_CHECKPOINTS = 32 };

struct catalog {
    VEC(struct catalog_entry) entries; /* by ascending number */
    strings others;                    /* names in the folder that belong to no checkpoint */
    strings pointed;                   /* the names in the pointer file, with the latest last */
    enum pointer_flaw pointer_flaw;    /* 0 if the pointer file is sound or absent */
    const struct layout *layout;       /* of the scan, by which a name gives its number */
};

/* The length of the checkpoint's name that an entry of the folder belongs to, or -1. */
int layout_member(const struct layout *layout, const char *entry, int64_t *number);

static inline bool layout_counts_steps(const struct layout *layout)
{
    return strstr(layout->checkpoint, "{step") != NULL;
}

/* The fields that a checkpoint's name gives to templates. They point into the name. */
struct fields layout_fields(const struct layout *layout, const char *name);

/* A missing folder is an empty one. Gives 0, or LOAD_IO_ERROR with nothing to free. */
int catalog_scan(struct files *files, const struct layout *layout, const char *dir,
                 struct catalog *catalog, struct error *error);
/*
 * The same, after the scan `earlier`. A job writes near the newest name that it has added, so of
 * the checkpoints far below that, what the earlier scan read is taken as still true.
 */
int catalog_rescan(struct files *files, const struct layout *layout, const char *dir,
                   const struct catalog *earlier, struct catalog *catalog, struct error *error);
/* Reads each entry's parent from its shards, as a layout without a manifest needs. */
int catalog_find_parents(struct files *files, const struct layout *layout, struct catalog *catalog,
                         struct error *error);
/* The entry that a delta is applied to, or NULL if it is full or its parent is gone. */
struct catalog_entry *catalog_parent(const struct catalog *catalog,
                                     const struct catalog_entry *entry);
void catalog_free(struct catalog *catalog);

struct catalog_entry *catalog_find(const struct catalog *catalog, const char *name);
/* Adds an entry with no files, in its place by number. */
struct catalog_entry *catalog_add(struct catalog *catalog, const char *dir, const char *name,
                                  int64_t number);
void catalog_drop(struct catalog *catalog, size_t index);

/* Gives each entry in `dir` its place among `names`, a role's own saves. */
void catalog_mark_remembered(struct catalog *catalog, const char *dir, const strings *names);

/* The entries as a decision is shown them. The caller frees the array. */
struct ckptsim_checkpoint *catalog_facts(const struct catalog *catalog);
