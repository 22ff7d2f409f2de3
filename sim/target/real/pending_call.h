/*
 * A call on its way through the recorder. pending_call.c works out what it names before it runs,
 * and call_effects.c logs what it did. Nothing outside the recorder includes this.
 */
#pragma once
#include "sim/target/real/recorder.h"
#include "sim/target/real/tracked_folder.h"

struct recorder {
    pid_t writer; /* the thread that wrote last */
    struct recording *recording;
    struct tracked_folder tracked;
    const char *tmpdir;
    const struct tracer_hooks *watcher; /* or NULL */
    int unordered;                      /* calls under way that do not run alone */
};

/* What was learned before a call. */
struct pending_call {
    disk_node node;
    int fd; /* our own, on the call's file */
    struct stat info;
    struct tracee_fd descriptor;
    char *path, *other_path; /* NULL for a name outside the folder */
    uint64_t inode;          /* what the first of those names held, or 0 */
    struct stat parents[2];  /* the folders whose names it changes, inside or outside */
    int parent_count;
    bool creates, unordered;
};

/* Fills in `pending`, and says whether the call must be followed. */
enum tracer_step pending_resolve(struct recorder *recorder, struct tracer *tracer,
                                 const struct call *call, struct pending_call *pending,
                                 struct error *error);
void pending_free(struct pending_call *pending);

void pending_note_parent(const struct tracked_folder *tracked, const struct tracee_path *name,
                         struct pending_call *pending);
bool pending_writes_through(const struct call *call, const struct pending_call *pending);
/* What the real folder now has at the call's first name inside it, or 0. */
uint64_t pending_inode_now(const struct tracked_folder *tracked,
                           const struct pending_call *pending);

/* For a call that was followed. `result` may be an error, or TRACER_NO_RESULT. */
int log_call_effects(struct recorder *recorder, const struct call *call,
                     struct pending_call *pending, int64_t result, struct error *error);
