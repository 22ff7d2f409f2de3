/* A state and a real folder: building one from the other, and comparing them. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/base/digest_map.h"
#include "sim/base/vfs.h"
#include "sim/disk/ctimes.h"
#include "sim/disk/internal.h"

static size_t chunk_of(uint64_t left)
{
    return left < DISK_CHUNK ? left : DISK_CHUNK;
}

static int write_file(const struct disk_state *state, const struct disk_entry *entry,
                      const char *path, struct error *error)
{
    int fd = vfs_open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fs_cannot(error, "create", path);
    struct disk_content content;
    content_build(state->log, entry->node, state->after, &entry->loss, &content);
    char *chunk = xmalloc(chunk_of(content.size) + 1);
    int status = 0;
    uint64_t done = 0;
    /* Going by extents leaves a sparse file sparse. */
    VEC_EACH (extent, &content.extents) {
        done = done > extent->offset ? done : extent->offset;
        while (status == 0 && done < extent->offset + extent->size) {
            size_t size = chunk_of(content.size - done);
            status = content_read(state->log, &content, done, chunk, size, error);
            if (status == 0 && fs_write_at(fd, chunk, size, done) < 0)
                status = fs_cannot(error, "write", path);
            done += size;
        }
    }
    if (status == 0 && done < content.size && vfs_ftruncate(fd, (off_t)content.size) < 0)
        status = fs_cannot(error, "write", path);
    if (vfs_close(fd) < 0 && status == 0)
        status = fs_cannot(error, "write", path);
    free(chunk);
    VEC_FREE(&content.extents);
    return status;
}

int disk_content_write(const struct disk_log *log, disk_node node, size_t after, const char *path,
                       struct error *error)
{
    const char *target = log->nodes.items[node].target;
    if (target)
        return fs_write_new(path, target, strlen(target), error);
    return write_file(&(struct disk_state){log, after}, &(struct disk_entry){.node = node}, path,
                      error);
}

/* `written` maps a file's node to its first entry, for hard links. */
static int write_entry(const struct disk_state *state, size_t index, const char *folder,
                       struct digest_map *written, struct error *error)
{
    const struct disk_entry *entry = &state->entries.items[index];
    const size_t *first = digest_map_find(written, entry->node);
    char *path = xasprintf("%s/%s", folder, entry->path);
    int status;
    if (S_ISDIR(entry->mode)) {
        status = vfs_mkdir(path, 0700) < 0 ? fs_cannot(error, "create", path) : 0;
    } else if (S_ISLNK(entry->mode)) {
        const char *target = state->log->nodes.items[entry->node].target;
        status = symlink(target, path) < 0 ? fs_cannot(error, "create", path) : 0;
    } else if (first) {
        char *original = xasprintf("%s/%s", folder, state->entries.items[*first].path);
        status = vfs_link(original, path) < 0 ? fs_cannot(error, "create", path) : 0;
        free(original);
    } else {
        digest_map_put(written, entry->node, index);
        status = write_file(state, entry, path, error);
    }
    free(path);
    return status;
}

/* Programs pick "the latest" checkpoint by its time, so the times must keep their order. */
static int write_attributes(const struct disk_entry *entry, const char *folder, struct error *error)
{
    char *path = xasprintf("%s/%s", folder, entry->path);
    int64_t ns = entry->modified_ns > 0 ? entry->modified_ns : 0;
    const struct timespec times[2] = {{ns / SECOND, ns % SECOND}, {ns / SECOND, ns % SECOND}};
    int status = 0;
    if (vfs_utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW) < 0 ||
        (!S_ISLNK(entry->mode) && vfs_chmod(path, entry->mode & 0777) < 0))
        status = fs_cannot(error, "set the time and mode of", path);
    free(path);
    return status;
}

int disk_state_write(const struct disk_state *state, const char *folder, struct error *error)
{
    strings names = {0};
    int status = fs_make_dirs(folder, error) < 0 ? -1 : fs_list(folder, &names, error);
    if (status == 0 && names.count > 0)
        status = fail(error, "%s is not empty", folder);
    strings_free(&names);
    struct digest_map written = {0};
    for (size_t i = 0; i < state->entries.count && status == 0; i++)
        status = write_entry(state, i, folder, &written, error);
    digest_map_free(&written);
    for (size_t i = state->entries.count; i > 0 && status == 0; i--)
        status = write_attributes(&state->entries.items[i - 1], folder, error);
    return status == 0 && state->log->is_of_real_program ? ctimes_order_state(state, folder, error)
                                                         : status;
}

#define differs(error, ...) (error_format(error, __VA_ARGS__), 1)

static int compare_bytes(const struct disk_state *state, const struct disk_entry *entry,
                         const char *path, struct error *error)
{
    int fd = fs_open_unnoticed(path);
    if (fd < 0)
        return fs_cannot(error, "read", path);
    struct disk_content content;
    content_build(state->log, entry->node, state->after, &entry->loss, &content);
    char *expected = xmalloc(chunk_of(content.size) + 1);
    char *actual = xmalloc(chunk_of(content.size) + 1);
    int status = 0;
    for (uint64_t done = 0; done < content.size && status == 0; done += DISK_CHUNK) {
        size_t size = chunk_of(content.size - done);
        if (content_read(state->log, &content, done, expected, size, error) < 0)
            status = -1;
        else if (fs_read_at(fd, actual, size, done) < 0)
            status = fs_cannot(error, "read", path);
        else if (memcmp(expected, actual, size) != 0)
            status = differs(error, "%s holds other bytes", entry->path);
    }
    vfs_close(fd);
    free(expected);
    free(actual);
    VEC_FREE(&content.extents);
    return status;
}

static int compare_entry(const struct disk_state *state, const struct disk_entry *entry,
                         const char *path, const struct stat *info, struct error *error)
{
    if ((info->st_mode & S_IFMT) != (entry->mode & S_IFMT))
        return differs(error, "%s is of another kind", entry->path);
    if (S_ISDIR(entry->mode))
        return 0;
    if (S_ISLNK(entry->mode)) {
        char target[PATH_MAX] = "";
        if (readlink(path, target, sizeof target - 1) < 0)
            return fs_cannot(error, "read", path);
        if (strcmp(target, state->log->nodes.items[entry->node].target) != 0)
            return differs(error, "%s points elsewhere", entry->path);
        return 0;
    }
    if ((uint64_t)info->st_size != entry->size)
        return differs(error, "%s has %" PRIu64 " bytes, not %" PRIu64, entry->path,
                       (uint64_t)info->st_size, entry->size);
    return compare_bytes(state, entry, path, error);
}

/* The walk takes names in the order of the entries, so `next` is the only one that can match. */
static int compare_folder(const struct disk_state *state, const char *folder, size_t root_length,
                          size_t *next, struct error *error)
{
    strings names = {0};
    int status = fs_list(folder, &names, error);
    for (size_t i = 0; i < names.count && status == 0; i++) {
        char *path = xasprintf("%s/%s", folder, names.items[i]);
        const char *relative = path + root_length + 1;
        size_t found = *next;
        while (found < state->entries.count &&
               strcmp(state->entries.items[found].path, relative) != 0)
            found++;
        struct stat info;
        if (lstat(path, &info) < 0)
            status = fs_cannot(error, "read", path);
        else if (holds_no_data(&info))
            status = 0;
        else if (found == state->entries.count)
            status = differs(error, "%s should not be there", relative);
        else if (found > *next)
            status = differs(error, "%s is missing", state->entries.items[*next].path);
        else
            status = compare_entry(state, &state->entries.items[(*next)++], path, &info, error);
        if (status == 0 && S_ISDIR(info.st_mode))
            status = compare_folder(state, path, root_length, next, error);
        free(path);
    }
    strings_free(&names);
    return status;
}

int disk_state_compare(const struct disk_state *state, const char *folder, struct error *error)
{
    size_t next = 0;
    int status = compare_folder(state, folder, strlen(folder), &next, error);
    if (status == 0 && next < state->entries.count)
        return differs(error, "%s is missing", state->entries.items[next].path);
    return status;
}
