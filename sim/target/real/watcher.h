/*
 * Runs a command on a crash state and notes what it learns of it. A program that behaves the same
 * on the same input must fare the same on any other state that agrees in all it learned.
 */
#pragma once
#include "sim/base/digest_map.h"
#include "sim/disk/crash.h"
#include "sim/target/real/tracer.h"

enum sight {
    SAW_NAME,    /* some call spelled this name, in whatever folder */
    SAW_LISTING, /* of the folder at this path */
    SAW_STATUS,  /* the size and time of what is at this path */
    SAW_CONTENT, /* opened the file at this path for reading */
    SAW_DATA,    /* and did read from it; known only with CALLS_THAT_READ */
};

struct watcher {
    const struct disk_state *state;
    const char *root;
    struct digest_map entries; /* by inode_key */
    bool *replaced;            /* by entry: the command emptied it, so what it held is moot */
    VEC(int) pins;             /* of the first entries */
    struct digest_map sights;
    bool blind; /* we could not follow some reader, so the sights are incomplete */
    /* A file elsewhere that changed between these times is state that an earlier run left. */
    int64_t test_began_ns, run_began_ns;
    char *read_leftover; /* the first such file that the command read, or NULL */
};

/* `root` holds the state. `test_began_ns` is by the real-time clock. */
int watcher_start(struct watcher *watcher, const struct disk_state *state, const char *root,
                  int64_t test_began_ns, struct error *error);
int watcher_run(struct watcher *watcher, const struct traced_command *command, unsigned sets,
                struct traced_end *end, struct error *error);
/* For a file that we read ourselves. */
void watcher_note_read(struct watcher *watcher, const char *path);
void watcher_free(struct watcher *watcher);

/* `text` is a path in the state, or for SAW_NAME a single name. */
bool watcher_saw(const struct watcher *watcher, enum sight sight, const char *text);
