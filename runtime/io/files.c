#include "runtime/io/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "runtime/io/cursor.h"
#include "runtime/io/pipeline.h"

/* A handle is a file descriptor. */
struct real_files {
    struct files table;
    int root;
    struct queue queue;
    struct pipeline_settings settings;
};

static struct real_files *real(struct files *files)
{
    return (struct real_files *)files;
}

static int checked(int result)
{
    return result < 0 ? -errno : result;
}

static int close_after_failure(int fd)
{
    int cause = errno;
    close(fd);
    return -cause;
}

static int real_open(struct files *files, const char *path, enum file_mode mode)
{
    /* O_NONBLOCK keeps a FIFO from blocking the open. io_uring would obey it, so it is cleared. */
    int flags = mode == FILE_CREATE ? O_WRONLY | O_CREAT | O_TRUNC : O_RDONLY;
    int fd = openat(real(files)->root, path, flags | O_CLOEXEC | O_NONBLOCK, 0666);
    if (fd < 0)
        return -errno;
    if (real(files)->queue.engine != IO_PREAD && fcntl(fd, F_SETFL, 0) < 0)
        return close_after_failure(fd);
    return fd;
}

static int real_write(struct files *files, int handle, const struct transfer *transfer)
{
    return pipeline_transfer(&real(files)->queue, &real(files)->settings, REQUEST_WRITE, handle,
                             transfer, transfer_end(transfer));
}

static int real_read(struct files *files, int handle, const struct transfer *transfer)
{
    int64_t end = transfer_end(transfer);
    if (transfer->file_size) {
        struct stat status;
        if (fstat(handle, &status) < 0)
            return -errno;
        if (S_ISDIR(status.st_mode))
            return -EISDIR;
        *transfer->file_size = status.st_size;
        end = MIN(end, status.st_size);
    }
    return pipeline_transfer(&real(files)->queue, &real(files)->settings, REQUEST_READ, handle,
                             transfer, end);
}

/* Never retried: after a failure the kernel may have dropped the data, and would report success. */
static int real_sync(struct files *files, int handle)
{
    struct queue *queue = &real(files)->queue;
    int result = queue_reserve(queue, 1);
    if (result < 0)
        return result;
    struct request request = {REQUEST_SYNC, handle};
    queue_start(queue, &request);
    result = queue_wait(queue)->result;
    queue->finished = NULL;
    return result;
}

static int real_lock(struct files *files, int handle)
{
    (void)files;
    return checked(flock(handle, LOCK_EX | LOCK_NB));
}

static int real_close(struct files *files, int handle)
{
    (void)files;
    return checked(close(handle));
}

static int real_rename(struct files *files, const char *from, const char *to)
{
    return checked(renameat(real(files)->root, from, real(files)->root, to));
}

static int real_unlink(struct files *files, const char *path)
{
    return checked(unlinkat(real(files)->root, path, 0));
}

static int real_mkdir(struct files *files, const char *path)
{
    return checked(mkdirat(real(files)->root, path, 0777));
}

static int real_rmdir(struct files *files, const char *path)
{
    return checked(unlinkat(real(files)->root, path, AT_REMOVEDIR));
}

static int real_list(struct files *files, const char *path, strings *names)
{
    int fd = openat(real(files)->root, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    DIR *folder = fdopendir(fd);
    if (!folder)
        return close_after_failure(fd);
    AUTO_FREE strings found = {0};
    const struct dirent *entry;
    while (errno = 0, (entry = readdir(folder)))
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            VEC_PUSH(&found, xstrdup(entry->d_name));
    int result = -errno;
    if (closedir(folder) < 0 && result == 0)
        result = -errno;
    if (result < 0)
        strings_free(&found);
    strings_sort(&found);
    VEC_EACH (name, &found)
        VEC_PUSH(names, *name);
    return result;
}

static int real_stat(struct files *files, const char *path, struct file_info *info)
{
    struct stat status;
    if (fstatat(real(files)->root, path, &status, 0) < 0)
        return -errno;
    *info = (struct file_info){S_ISDIR(status.st_mode), status.st_size};
    if (__builtin_mul_overflow(status.st_mtim.tv_sec, SECOND, &info->modified_ns) ||
        __builtin_add_overflow(info->modified_ns, status.st_mtim.tv_nsec, &info->modified_ns))
        info->modified_ns = status.st_mtim.tv_sec < 0 ? INT64_MIN : INT64_MAX;
    return 0;
}

static int engine_from_environment(enum io_engine *engine, struct error *error)
{
    const char *name = getenv("CKPTSIM_IO");
    if (!name || !*name)
        return 0;
    if (strcmp(name, "uring") != 0 && strcmp(name, "pread") != 0)
        return fail(error, "CKPTSIM_IO is '%s'; it may be uring or pread", name);
    *engine = strcmp(name, "uring") == 0 ? IO_URING : IO_PREAD;
    return 0;
}

int io_choose_engine(enum io_engine *engine, struct error *error)
{
    if (*engine == IO_AUTO && engine_from_environment(engine, error) < 0)
        return -1;
    if (*engine == IO_PREAD)
        return 0;
    int refusal = queue_probe_ring();
    if (refusal < 0 && *engine == IO_URING)
        return fail_errno(error, -refusal, "io_uring was asked for, but the kernel refuses it");
    if (refusal < 0)
        queue_tell_refusal(refusal);
    *engine = refusal < 0 ? IO_PREAD : IO_URING;
    return 0;
}

struct files *files_create(const char *root, const struct io_options *options, struct error *error)
{
    enum io_engine engine = options->engine;
    if (engine == IO_AUTO && engine_from_environment(&engine, error) < 0)
        return NULL;
    if (engine != options->engine && io_choose_engine(&engine, error) < 0)
        return NULL;
    if (options->queue_depth < 0 || options->queue_depth > MAX_QUEUE_DEPTH)
        return fail_null(error, "the queue depth must be from 1 to %d", MAX_QUEUE_DEPTH);
    int fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        error_errno(error, errno, "cannot open the folder %s", root);
        return NULL;
    }
    struct real_files *files = xmalloc(sizeof *files);
    *files = (struct real_files){
        .table = {real_open, real_write, real_read, real_sync, real_lock, real_close, real_rename,
                  real_unlink, real_mkdir, real_rmdir, real_list, real_stat},
        .root = fd,
        .queue = {engine},
        .settings = {options->queue_depth ? options->queue_depth : DEFAULT_QUEUE_DEPTH,
                     options->buffered},
    };
    return &files->table;
}

void files_destroy(struct files *files)
{
    if (!files)
        return;
    queue_close(&real(files)->queue);
    close(real(files)->root);
    free(files);
}

void files_limit_requests(struct files *files, size_t bytes)
{
    real(files)->settings.request_limit = bytes;
}
