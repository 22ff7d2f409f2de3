/*
 * System calls for code that works on a run's folder, which may be on a disk or in memory_fs.h.
 * Each is its namesake, and fails with -1 and errno.
 */
#pragma once
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/types.h>

int vfs_openat(int at, const char *path, int flags, mode_t mode);
int vfs_close(int fd);
ssize_t vfs_pread(int fd, void *data, size_t size, off_t offset);
ssize_t vfs_pwrite(int fd, const void *data, size_t size, off_t offset);
int vfs_ftruncate(int fd, off_t size);
int vfs_fstat(int fd, struct stat *info);
int vfs_fstatat(int at, const char *path, struct stat *info, int flags);
/* The time of modification must be given outright. */
int vfs_utimensat(int at, const char *path, const struct timespec times[2], int flags);
int vfs_chmod(const char *path, mode_t mode);
int vfs_mkdir(const char *path, mode_t mode);
int vfs_unlink(const char *path);
int vfs_rmdir(const char *path);
int vfs_link(const char *from, const char *to);
int vfs_rename(const char *from, const char *to);

static inline int vfs_open(const char *path, int flags, mode_t mode)
{
    return vfs_openat(AT_FDCWD, path, flags, mode);
}

static inline int vfs_stat(const char *path, struct stat *info)
{
    return vfs_fstatat(AT_FDCWD, path, info, 0);
}

static inline int vfs_lstat(const char *path, struct stat *info)
{
    return vfs_fstatat(AT_FDCWD, path, info, AT_SYMLINK_NOFOLLOW);
}
