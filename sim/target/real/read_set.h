/*
 * Runs a command on a crash state and notes which names, listings and files it reads. A
 * deterministic program must give the same result on any other state that agrees in all of those.
 */
#pragma once
#include "sim/base/digest_map.h"
#include "sim/disk/crash.h"
#include "sim/target/real/recorder.h"

enum access_kind {
    ACCESS_NAME,    /* some call used this name, in whatever folder */
    ACCESS_LISTING, /* of the folder at this path */
    ACCESS_STATUS,  /* the size and time of what is at this path */
    ACCESS_CONTENT, /* opened the file at this path for reading */
    ACCESS_DATA,    /* and did read from it; known only with CALLS_THAT_READ */
};

struct read_set {
    const struct disk_state *state;
    const char *root;
    struct digest_map entries; /* by inode_key */
    bool *replaced; /* by entry: the command emptied it, so its old content has no effect */
    VEC(int) pins;  /* descriptors that keep the inode numbers of the first entries taken */
    struct digest_map accesses;
    VEC(uint64_t) keys; /* of `accesses` */
    bool incomplete;    /* some reader could not be followed */
    /* A file elsewhere that changed between these times is state that an earlier run left. */
    int64_t test_began_ns, run_began_ns;
    char *read_leftover; /* the first such file that the command read, or NULL */
};

/* `root` holds the state. `test_began_ns` is by the real-time clock. */
int read_set_start(struct read_set *reads, const struct disk_state *state, const char *root,
                   int64_t test_began_ns, struct error *error);
int read_set_run(struct read_set *reads, const struct traced_command *command, unsigned sets,
                 struct traced_end *end, struct error *error);
/* The same, while the changes to the root are recorded. Free the recording in any case. */
int read_set_record(struct read_set *reads, const struct traced_command *command, unsigned sets,
                    const char *spool_folder, struct recording *recording, struct error *error);
/* For a file that we read ourselves. */
void read_set_add_file(struct read_set *reads, const char *path);
/* Lets go of the real files, once nothing more is run on them. */
void read_set_unpin(struct read_set *reads);
void read_set_free(struct read_set *reads);

/* `text` is a path in the state, or for ACCESS_NAME a single name. */
bool read_set_has(const struct read_set *reads, enum access_kind kind, const char *text);
/* For what a verdict rests on besides: a path that we looked at, or all that another run read. */
void read_set_add(struct read_set *reads, enum access_kind kind, const char *path);
void read_set_add_all(struct read_set *reads, const struct read_set *other);
bool read_set_was_emptied(const struct read_set *reads, const char *path);
