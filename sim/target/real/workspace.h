/*
 * The scratch folder. Every run sees the same paths, since checkpoints may hold them:
 *
 *   job/disk/      what is recorded: more than {dir}, which a program may rename or write beside
 *   job/disk/dir/  {dir}
 *   job/tmp/       TMPDIR; on the same mount, so that files can be renamed in
 *   slot-N/        a worker's captured output, and the job/ that it mounts over the real one
 */
#pragma once
#include <stdbool.h>

#include "runtime/base/error.h"
#include "sim/base/shell.h"

#define WORKSPACE_DIR "dir"

struct workspace {
    char *scratch, *job, *disk, *dir, *tmp;
};

/* Under `parent`, or if that is NULL where temporary files go. */
int workspace_create(struct workspace *workspace, const char *parent, struct error *error);
/* Only names the folders, in a `scratch` that it takes over. workspace_clear makes them. */
void workspace_lay_out(struct workspace *workspace, char *scratch);
int workspace_destroy(struct workspace *workspace, struct error *error);

/* Leaves job/ with an empty disk/ and tmp/. */
int workspace_clear(const struct workspace *workspace, struct error *error);
int workspace_make_slots(const struct workspace *workspace, int count, struct error *error);
/* The caller frees the path. */
char *workspace_slot_path(const struct workspace *workspace, int slot, const char *name);

/* Gives the calling process mounts of its own, with no need for root. */
int workspace_enter_namespace(struct error *error);
/* Gives the calling process, for good, a job/ of its own. */
int workspace_isolate(const struct workspace *workspace, int slot, struct error *error);
bool workspace_can_isolate(const struct workspace *workspace);

/* Fills in {dir} and {port}. The caller frees it. */
char *workspace_expand(const struct workspace *workspace, const char *text, int port);

/* A TCP port that is free now, or -1. */
int find_free_port(struct error *error);
