#include "sim/base/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "sim/base/memory_fs.h"
#include "sim/base/vfs.h"

void close_at(const int *fd)
{
    if (*fd >= 0)
        vfs_close(*fd);
}

int fs_cannot(struct error *error, const char *verb, const char *path)
{
    return fail_errno(error, errno, "cannot %s %s", verb, path);
}

int fs_read(const char *path, size_t limit, struct buffer *out, struct error *error)
{
    AUTO_CLOSE int fd = vfs_open(path, O_RDONLY | O_CLOEXEC, 0);
    if (fd < 0)
        return fs_cannot(error, "read", path);
    for (size_t total = 0;;) {
        char chunk[16384];
        ssize_t got = memory_fs_has(fd, NULL) ? vfs_pread(fd, chunk, sizeof chunk, (off_t)total)
                                              : TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (got <= 0)
            return got < 0 ? fs_cannot(error, "read", path) : 0;
        if ((total += got) > limit)
            return fail(error, "%s is larger than the limit of %zu bytes", path, limit);
        buffer_add(out, chunk, got);
    }
}

static int write_file(const char *path, int flags, const char *data, size_t size,
                      struct error *error)
{
    int fd = vfs_open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
    if (fd < 0)
        return fs_cannot(error, "write", path);
    int status = 0;
    for (size_t done = 0; done < size && status == 0;) {
        ssize_t put = memory_fs_has(fd, NULL)
                          ? vfs_pwrite(fd, data + done, size - done, (off_t)done)
                          : write(fd, data + done, size - done);
        if (put > 0)
            done += put;
        else if (put == 0 || errno != EINTR)
            status = fs_cannot(error, "write", path);
    }
    if (vfs_close(fd) < 0 && status == 0)
        status = fs_cannot(error, "write", path);
    return status;
}

int fs_write(const char *path, const void *data, size_t size, struct error *error)
{
    return write_file(path, O_TRUNC, data, size, error);
}

int fs_write_new(const char *path, const void *data, size_t size, struct error *error)
{
    return write_file(path, O_EXCL, data, size, error);
}

int fs_open_unnoticed(const char *path)
{
    int fd = vfs_open(path, O_RDONLY | O_NOATIME | O_CLOEXEC, 0);
    return fd < 0 && errno == EPERM ? vfs_open(path, O_RDONLY | O_CLOEXEC, 0) : fd;
}

int fs_digest(int fd, uint64_t *digest)
{
    char chunk[65536];
    ssize_t got;
    *digest = 0;
    for (off_t done = 0; (got = vfs_pread(fd, chunk, sizeof chunk, done)) > 0; done += got)
        *digest = XXH3_64bits_withSeed(chunk, got, *digest);
    return got < 0 ? -1 : 0;
}

int fs_digest_path(const char *path, uint64_t *digest, struct error *error)
{
    AUTO_CLOSE int fd = vfs_open(path, O_RDONLY | O_CLOEXEC, 0);
    return fd < 0 || fs_digest(fd, digest) < 0 ? fs_cannot(error, "read", path) : 0;
}

int fs_make_dirs(const char *path, struct error *error)
{
    AUTO_FREE char *partial = xstrdup(path);
    int status = 0;
    size_t first = memory_fs_has(AT_FDCWD, path) ? sizeof MEMORY_FS_ROOT : 1;
    for (size_t end = first, length = strlen(path); end <= length && status == 0; end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        partial[end] = '\0';
        if (vfs_mkdir(partial, 0777) < 0 && errno != EEXIST)
            status = fs_cannot(error, "create", partial);
        partial[end] = path[end];
    }
    struct stat info;
    if (status == 0 && (vfs_stat(path, &info) < 0 || !S_ISDIR(info.st_mode)))
        return fail(error, "'%s' is not a folder", path);
    return status;
}

int fs_list(const char *path, strings *names, struct error *error)
{
    if (memory_fs_has(AT_FDCWD, path)) {
        errno = -memory_fs_list(AT_FDCWD, path, names);
        int status = errno ? fs_cannot(error, "list", path) : 0;
        strings_sort(names);
        return status;
    }
    DIR *folder = opendir(path);
    if (!folder)
        return fs_cannot(error, "list", path);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            break;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            VEC_PUSH(names, xstrdup(entry->d_name));
    }
    int status = errno ? fs_cannot(error, "list", path) : 0;
    closedir(folder);
    strings_sort(names);
    return status;
}

int fs_each_child(const char *folder, int (*visit)(const char *path, struct error *error),
                  struct error *error)
{
    AUTO(strings_free) strings names = {0};
    int status = fs_list(folder, &names, error);
    for (size_t i = 0; i < names.count && status == 0; i++) {
        AUTO_FREE char *child = xasprintf("%s/%s", folder, names.items[i]);
        status = visit(child, error);
    }
    return status;
}

int fs_remove_tree(const char *path, struct error *error)
{
    if (vfs_unlink(path) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return fs_cannot(error, "remove", path);
    /* A read-only folder cannot be emptied. If this fails, the next call says what is wrong. */
    (void)vfs_chmod(path, 0700);
    int status = fs_each_child(path, fs_remove_tree, error);
    return status == 0 && vfs_rmdir(path) < 0 ? fs_cannot(error, "remove", path) : status;
}

static int copy_file(const char *from, const char *to, const struct stat *info, struct error *error)
{
    AUTO_CLOSE int in = open(from, O_RDONLY | O_CLOEXEC);
    if (in < 0)
        return fs_cannot(error, "read", from);
    int out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, info->st_mode & 0777);
    ssize_t moved = out < 0 ? -1 : 1;
    while (moved > 0)
        moved = sendfile(out, in, NULL, 1 << 30);
    const struct timespec times[2] = {info->st_atim, info->st_mtim};
    int status = moved < 0 || futimens(out, times) < 0 ? fs_cannot(error, "write", to) : 0;
    if (out >= 0 && close(out) < 0 && status == 0)
        status = fs_cannot(error, "write", to);
    return status;
}

static int copy_link(const char *from, const char *to, struct error *error)
{
    char target[PATH_MAX];
    ssize_t length = readlink(from, target, sizeof target - 1);
    if (length < 0)
        return fs_cannot(error, "read", from);
    target[length] = '\0';
    return symlink(target, to) < 0 ? fs_cannot(error, "create", to) : 0;
}

int fs_copy_tree(const char *from, const char *to, struct error *error)
{
    struct stat info;
    if (lstat(from, &info) < 0)
        return fs_cannot(error, "read", from);
    if (S_ISREG(info.st_mode))
        return copy_file(from, to, &info, error);
    if (S_ISLNK(info.st_mode))
        return copy_link(from, to, error);
    if (!S_ISDIR(info.st_mode))
        return fail(error, "cannot copy %s: it is not a file, folder or link", from);
    AUTO(strings_free) strings names = {0};
    int status = fs_list(from, &names, error) < 0 ? -1 : fs_make_dirs(to, error);
    for (size_t i = 0; i < names.count && status == 0; i++) {
        AUTO_FREE char *source = xasprintf("%s/%s", from, names.items[i]);
        AUTO_FREE char *target = xasprintf("%s/%s", to, names.items[i]);
        status = fs_copy_tree(source, target, error);
    }
    const struct timespec times[2] = {info.st_atim, info.st_mtim};
    if (status == 0 && utimensat(AT_FDCWD, to, times, 0) < 0)
        return fs_cannot(error, "set the time of", to);
    return status;
}

char *fs_make_scratch(const char *parent, struct error *error)
{
    if (!parent)
        parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    char *path = xasprintf("%s/ckptsim-XXXXXX", parent);
    if (mkdtemp(path))
        return path;
    fs_cannot(error, "create a scratch folder in", parent);
    free(path);
    return NULL;
}

int fs_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = vfs_pread(fd, (char *)data + done, size - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got > 0)
            done += got;
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

int fs_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t put =
            vfs_pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));
        if (put == 0)
            errno = EIO;
        if (put > 0)
            done += put;
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}
