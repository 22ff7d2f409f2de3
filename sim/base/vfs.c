#include "sim/base/vfs.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "sim/base/memory_fs.h"

static int with_errno(int result)
{
    if (result >= 0)
        return result;
    errno = -result;
    return -1;
}

int vfs_openat(int at, const char *path, int flags, mode_t mode)
{
    return memory_fs_has(at, path) ? with_errno(memory_fs_open(at, path, flags))
                                   : openat(at, path, flags, mode);
}

int vfs_close(int fd)
{
    return memory_fs_has(fd, NULL) ? memory_fs_close(fd) : close(fd);
}

ssize_t vfs_pread(int fd, void *data, size_t size, off_t offset)
{
    if (!memory_fs_has(fd, NULL))
        return pread(fd, data, size, offset);
    const char *bytes;
    int64_t held = memory_fs_view(fd, &bytes);
    if (held <= offset)
        return with_errno((int)MIN(held, 0));
    size = MIN(size, (size_t)(held - offset));
    memcpy(data, bytes + offset, size);
    return (ssize_t)size;
}

ssize_t vfs_pwrite(int fd, const void *data, size_t size, off_t offset)
{
    if (!memory_fs_has(fd, NULL))
        return pwrite(fd, data, size, offset);
    char *bytes;
    int result = size > 0 ? memory_fs_reserve(fd, offset, size, &bytes) : 0;
    if (result < 0 || size == 0)
        return with_errno(result);
    memcpy(bytes, data, size);
    return (ssize_t)size;
}

int vfs_ftruncate(int fd, off_t size)
{
    return memory_fs_has(fd, NULL) ? with_errno(memory_fs_truncate(fd, size)) : ftruncate(fd, size);
}

int vfs_fstat(int fd, struct stat *info)
{
    return memory_fs_has(fd, NULL) ? memory_fs_stat(fd, NULL, info) : fstat(fd, info);
}

int vfs_fstatat(int at, const char *path, struct stat *info, int flags)
{
    return memory_fs_has(at, path) ? with_errno(memory_fs_stat(at, path, info))
                                   : fstatat(at, path, info, flags);
}

int vfs_utimensat(int at, const char *path, const struct timespec times[2], int flags)
{
    return memory_fs_has(at, path) ? with_errno(memory_fs_set_time(at, path, times[1]))
                                   : utimensat(at, path, times, flags);
}

int vfs_chmod(const char *path, mode_t mode)
{
    return memory_fs_has(AT_FDCWD, path) ? vfs_stat(path, &(struct stat){0}) : chmod(path, mode);
}

int vfs_mkdir(const char *path, mode_t mode)
{
    return memory_fs_has(AT_FDCWD, path) ? with_errno(memory_fs_mkdir(AT_FDCWD, path))
                                         : mkdir(path, mode);
}

int vfs_unlink(const char *path)
{
    return memory_fs_has(AT_FDCWD, path) ? with_errno(memory_fs_unlink(AT_FDCWD, path))
                                         : unlink(path);
}

int vfs_rmdir(const char *path)
{
    return memory_fs_has(AT_FDCWD, path) ? with_errno(memory_fs_rmdir(AT_FDCWD, path))
                                         : rmdir(path);
}

int vfs_link(const char *from, const char *to)
{
    return memory_fs_has(AT_FDCWD, from) ? with_errno(memory_fs_link(AT_FDCWD, from, to))
                                         : link(from, to);
}

int vfs_rename(const char *from, const char *to)
{
    return memory_fs_has(AT_FDCWD, from) ? with_errno(memory_fs_rename(AT_FDCWD, from, to))
                                         : rename(from, to);
}
