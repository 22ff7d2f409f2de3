/*
 * A file system in this process's memory, with files, folders, dates and locks, and without
 * symbolic links or permissions. Each call answers as its namesake in Linux would, with a negative
 * errno for a failure. A path starts at the folder that `at` has open, or else with MEMORY_FS_ROOT.
 * vfs.h has the calls that work on either kind of file.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "runtime/base/heap.h"
#include "runtime/base/vec.h"

/* Nothing can be there, so a system call that is given such a path or handle fails. */
#define MEMORY_FS_ROOT "/dev/null/memory"
enum { MEMORY_FS_FIRST_HANDLE = 0x7f000000 };
/* The date that a change gets, in ns: the year 2100. Like the real one, it is after any virtual
 * one. */
#define MEMORY_FS_NOW INT64_C(4102444800000000000)

static inline bool memory_fs_has(int at, const char *path)
{
    return at >= MEMORY_FS_FIRST_HANDLE ||
           (path && strncmp(path, MEMORY_FS_ROOT "/", sizeof MEMORY_FS_ROOT) == 0);
}

/* An empty one besides the usual. It is never freed but with the heap that it is made on. */
NEVER_NULL struct memory_fs *memory_fs_create(void);
/* The calls below then go to that one, or with NULL to the usual. */
void memory_fs_use(struct memory_fs *other);

/* It heeds O_WRONLY, O_CREAT, O_EXCL, O_TRUNC and O_DIRECTORY. */
int memory_fs_open(int at, const char *path, int flags);
int memory_fs_close(int handle);
/* A handle belongs to the heap that was in use when it was opened, as a descriptor to a process. */
void memory_fs_close_all(const struct heap *owner);
/* The copy shares the handle's lock, and belongs to no heap. */
int memory_fs_duplicate(int handle);
int memory_fs_lock(int handle);

/* Gives the file's bytes, which hold until it is next changed, and returns their number. */
int64_t memory_fs_view(int handle, const char **bytes);
/* Makes the file reach to the end of that range, and gives the range to be filled in. */
int memory_fs_reserve(int handle, int64_t offset, size_t size, char **bytes);
int memory_fs_truncate(int handle, int64_t size);

/* Without a path, it describes `at` itself. */
int memory_fs_stat(int at, const char *path, struct stat *info);
int memory_fs_set_time(int at, const char *path, struct timespec modified);
int memory_fs_mkdir(int at, const char *path);
int memory_fs_unlink(int at, const char *path);
int memory_fs_rmdir(int at, const char *path);
int memory_fs_rename(int at, const char *from, const char *to);
int memory_fs_link(int at, const char *from, const char *to);
/* Appends the names, sorted. */
int memory_fs_list(int at, const char *path, strings *names);

/* Makes a new folder, and returns its path. The caller frees that. */
NEVER_NULL char *memory_fs_make_scratch(void);
