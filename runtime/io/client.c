#include "runtime/io/client.h"

#include <errno.h>

#include "runtime/io/cursor.h"

static struct file_client *client_of(struct files *files)
{
    return (struct file_client *)files;
}

static struct files *below(struct files *files)
{
    return client_of(files)->below;
}

static bool was_stale(struct files *files)
{
    return client_of(files)->revalidates && below(files)->revalidate &&
           below(files)->revalidate(below(files));
}

/* Defines client_<call>, which repeats the call if a stale cache said that a name is missing. */
#define DEFINE_LOOK_UP(call, parameters, ...)                                                      \
    static int client_##call parameters                                                            \
    {                                                                                              \
        int answer = below(files)->call(below(files), __VA_ARGS__);                                \
        if (answer == -ENOENT && was_stale(files))                                                 \
            answer = below(files)->call(below(files), __VA_ARGS__);                                \
        return answer;                                                                             \
    }

DEFINE_LOOK_UP(open, (struct files * files, const char *path, enum file_mode mode), path, mode)
DEFINE_LOOK_UP(rename, (struct files * files, const char *from, const char *to), from, to)
DEFINE_LOOK_UP(unlink, (struct files * files, const char *path), path)
DEFINE_LOOK_UP(mkdir, (struct files * files, const char *path), path)
DEFINE_LOOK_UP(rmdir, (struct files * files, const char *path), path)
DEFINE_LOOK_UP(stat, (struct files * files, const char *path, struct file_info *info), path, info)

/* Writes the last `*unwritten` bytes of a transfer, and leaves there how many still are. */
static int write_rest(struct files *files, int handle, const struct transfer *transfer,
                      int64_t *unwritten)
{
    int64_t offset = transfer_end(transfer) - *unwritten;
    struct cursor cursor = cursor_start(transfer);
    cursor_gather(&cursor, NULL, offset - transfer->offset);
    size_t count = transfer->count - cursor.piece;
    AUTO_FREE struct piece *rest = xcalloc(count, sizeof *rest);
    memcpy(rest, transfer->pieces + cursor.piece, count * sizeof *rest);
    rest->data = (char *)rest->data + cursor.within;
    rest->size -= cursor.within;
    *unwritten = 0;
    return files->write(files, handle,
                        &(struct transfer){offset, rest, count, .unwritten = unwritten});
}

static int client_write(struct files *files, int handle, const struct transfer *transfer)
{
    int64_t unwritten = 0;
    struct transfer first = *transfer;
    first.unwritten = &unwritten;
    int result = below(files)->write(below(files), handle, &first);
    if (unwritten > 0)
        transfer_make_checksums(transfer);
    while (result == 0 && unwritten > 0 && client_of(files)->finishes_writes)
        result = write_rest(below(files), handle, transfer, &unwritten);
    return result;
}

/* A listing that succeeds may still lack names. */
static int client_list(struct files *files, const char *path, strings *names)
{
    size_t before = names->count;
    int result = below(files)->list(below(files), path, names);
    if ((result < 0 && result != -ENOENT) || !was_stale(files))
        return result;
    while (names->count > before)
        free(names->items[--names->count]);
    return below(files)->list(below(files), path, names);
}

static int client_read(struct files *files, int handle, const struct transfer *transfer)
{
    return below(files)->read(below(files), handle, transfer);
}

static int client_sync(struct files *files, int handle)
{
    return below(files)->sync(below(files), handle);
}

static int client_lock(struct files *files, int handle)
{
    return below(files)->lock(below(files), handle);
}

static int client_close(struct files *files, int handle)
{
    return below(files)->close(below(files), handle);
}

void file_client_init(struct file_client *client, struct files *below, bool finishes_writes,
                      bool revalidates)
{
    *client = (struct file_client){{client_open, client_write, client_read, client_sync,
                                    client_lock, client_close, client_rename, client_unlink,
                                    client_mkdir, client_rmdir, client_list, client_stat},
                                   below,
                                   finishes_writes,
                                   revalidates};
}
