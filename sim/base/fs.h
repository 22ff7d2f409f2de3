/*
 * The harness's own file work. Roles never use it: they go through runtime/io. All but fs_copy_tree
 * and fs_make_scratch also work on the files of memory_fs.h.
 */
#pragma once
#include "runtime/base/buffer.h"
#include "runtime/base/error.h"
#include "runtime/base/vec.h"

/* Before a local descriptor, or -1, whose close can lose nothing. */
#define AUTO_CLOSE AUTO(close_at)
void close_at(const int *fd);

/* Fails with "cannot VERB PATH" and the cause in errno. */
int fs_cannot(struct error *error, const char *verb, const char *path);

/* Appends the file to `out`; a file longer than `limit` bytes is an error. */
int fs_read(const char *path, size_t limit, struct buffer *out, struct error *error);

/* Creates or replaces. */
int fs_write(const char *path, const void *data, size_t size, struct error *error);
/* Refuses a path that exists, so that no user's file is lost. */
int fs_write_new(const char *path, const void *data, size_t size, struct error *error);

/* All `size` bytes, or -1 with the cause in errno: ENODATA if the file ends first. */
int fs_read_at(int fd, void *data, size_t size, uint64_t offset);
int fs_write_at(int fd, const void *data, size_t size, uint64_t offset);

/* Opens for reading, and if the file is ours leaves its access time alone. Gives what open does. */
int fs_open_unnoticed(const char *path);

/* A hash of all that an open file holds. On failure the cause is in errno. */
int fs_digest(int fd, uint64_t *digest);
int fs_digest_path(const char *path, uint64_t *digest, struct error *error);

int fs_make_dirs(const char *path, struct error *error);
/* Appends the folder's names, sorted, without "." and "..". */
int fs_list(const char *path, strings *names, struct error *error);
/* Visits their paths in that order, until a visit fails. */
int fs_each_child(const char *folder, int (*visit)(const char *path, struct error *error),
                  struct error *error);

/* Neither follows symbolic links. Removing a path that is not there succeeds. */
int fs_remove_tree(const char *path, struct error *error);
int fs_copy_tree(const char *from, const char *to, struct error *error);

/* Makes a new private folder under `parent` (NULL: TMPDIR, else /tmp). The caller frees it. */
char *fs_make_scratch(const char *parent, struct error *error);
