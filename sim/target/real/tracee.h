/*
 * Looking into a stopped thread. The kernel resolves its paths and descriptors for us, through
 * /proc, so there is no table of descriptors to keep in step with dup, fork and chdir.
 *
 * A function that returns -1 leaves the cause in errno.
 */
#pragma once
#include <limits.h>
#include <sys/stat.h>

#include "runtime/base/vec.h"
#include "sim/target/real/calls.h"

struct tracee_path {
    char text[PATH_MAX + 64]; /* names the same file for us as the argument does for the thread */
    size_t given;             /* where the path that the thread gave begins in it */
};

/* ptrace, with numbers for arguments. */
long tracee_request(int request, pid_t thread, uintptr_t address, uintptr_t data);
int tracee_read(pid_t thread, uint64_t address, void *data, size_t size);
int tracee_locate(pid_t thread, struct file_argument file, struct tracee_path *path);
int tracee_stat(pid_t thread, struct file_argument file, struct stat *info);
/* The path without its last name, which stays behind in `text`, after the NUL. */
struct tracee_path tracee_folder_of(const struct tracee_path *path);
/* The name under which the thread has `fd` open. */
int tracee_name_of(pid_t thread, int fd, struct tracee_path *path);

struct tracee_fd {
    uint64_t position, flags;
};
int tracee_fd(pid_t thread, int fd, struct tracee_fd *state);

/* Whether errno means that we are not allowed to look, and not that the call itself will fail. */
bool tracee_is_hidden(pid_t thread);

struct shared_mapping {
    uint64_t start, end, offset;
    ino_t inode;
};
typedef VEC(struct shared_mapping) shared_mappings;
void tracee_shared_mappings(pid_t thread, shared_mappings *mappings);

/* One number for a file's device and inode. */
uint64_t inode_key(const struct stat *info);
