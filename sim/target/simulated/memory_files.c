#include "sim/target/simulated/memory_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "runtime/base/clock.h"
#include "runtime/io/cursor.h"
#include "sim/base/memory_fs.h"

struct memory_files {
    struct files table;
    int root;
};

static int root_of(struct files *files)
{
    return ((struct memory_files *)files)->root;
}

static int memory_open(struct files *files, const char *path, enum file_mode mode)
{
    return memory_fs_open(root_of(files), path,
                          mode == FILE_CREATE ? O_WRONLY | O_CREAT | O_TRUNC : O_RDONLY);
}

static int memory_write(struct files *files, int handle, const struct transfer *transfer)
{
    (void)files;
    size_t size = transfer_end(transfer) - transfer->offset;
    char *bytes = NULL;
    int result = size > 0 ? memory_fs_reserve(handle, transfer->offset, size, &bytes) : 0;
    if (result < 0)
        return result;
    struct cursor cursor = cursor_start(transfer);
    cursor_gather(&cursor, bytes, size);
    transfer_make_checksums(transfer);
    return 0;
}

static int memory_read(struct files *files, int handle, const struct transfer *transfer)
{
    (void)files;
    const char *bytes;
    int64_t size = memory_fs_view(handle, &bytes);
    int64_t end = transfer_end(transfer);
    if (transfer->file_size && size < 0)
        return (int)size;
    if (transfer->file_size)
        end = MIN(end, *transfer->file_size = size);
    struct receiver receiver;
    receiver_start(&receiver, transfer);
    for (int64_t at; (at = receiver.cursor.offset) < end;) {
        size_t run = cursor_run(&receiver.cursor, end - at);
        if (at + (int64_t)run > size)
            return size < 0 ? (int)size : -ENODATA;
        receiver_take(&receiver, bytes + at, run, true);
    }
    return 0;
}

/* What a power loss keeps is worked out from the record of the sync. */
static int memory_sync(struct files *files, int handle)
{
    (void)files;
    return memory_fs_stat(handle, NULL, &(struct stat){0});
}

static int memory_lock(struct files *files, int handle)
{
    (void)files;
    return memory_fs_lock(handle);
}

static int memory_close(struct files *files, int handle)
{
    (void)files;
    return memory_fs_close(handle);
}

static int memory_rename(struct files *files, const char *from, const char *to)
{
    return memory_fs_rename(root_of(files), from, to);
}

static int memory_unlink(struct files *files, const char *path)
{
    return memory_fs_unlink(root_of(files), path);
}

static int memory_mkdir(struct files *files, const char *path)
{
    return memory_fs_mkdir(root_of(files), path);
}

static int memory_rmdir(struct files *files, const char *path)
{
    return memory_fs_rmdir(root_of(files), path);
}

static int memory_list(struct files *files, const char *path, strings *names)
{
    return memory_fs_list(root_of(files), path, names);
}

static int memory_stat(struct files *files, const char *path, struct file_info *info)
{
    struct stat status;
    int result = memory_fs_stat(root_of(files), path, &status);
    if (result == 0)
        *info = (struct file_info){S_ISDIR(status.st_mode), status.st_size,
                                   nanoseconds(status.st_mtim)};
    return result;
}

struct files *memory_files_create(int root)
{
    struct memory_files *files = xmalloc(sizeof *files);
    *files = (struct memory_files){{memory_open, memory_write, memory_read, memory_sync,
                                    memory_lock, memory_close, memory_rename, memory_unlink,
                                    memory_mkdir, memory_rmdir, memory_list, memory_stat},
                                   root};
    return &files->table;
}
