/* Real files, taken into the log: the starting folder, and whatever is moved in from outside. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/base/vfs.h"
#include "sim/disk/internal.h"

static disk_node import_node(struct disk_log *log, const char *source,
                             const struct disk_importer *importer, struct error *error);

static int fill_folder(struct disk_log *log, disk_node folder, const char *source,
                       const struct disk_importer *importer, struct error *error)
{
    strings names = {0};
    int status = fs_list(source, &names, error);
    for (size_t i = 0; i < names.count && status == 0; i++) {
        const char *name = names.items[i];
        char *path = xasprintf("%s/%s", source, name);
        disk_node child = import_node(log, path, importer, error);
        if (child == DISK_NO_NODE) {
            status = -1;
        } else {
            names_bind(log, tree_slot(&log->names, folder, name, strlen(name)), child);
            log->records.items[log->records.count - 1].changed_ns = 0;
        }
        free(path);
    }
    strings_free(&names);
    return status;
}

static int fill_file(struct disk_log *log, disk_node file, const char *source, uint64_t size,
                     struct error *error)
{
    if (size == 0)
        return 0;
    int fd = fs_open_unnoticed(source);
    if (fd < 0)
        return fail_errno(error, errno, "cannot read %s", source);
    int status = disk_write_from(log, file, 0, fd, size, error);
    vfs_close(fd);
    return status < 0 ? fail_within(error, "%s", source) : 0;
}

static disk_node import_node(struct disk_log *log, const char *source,
                             const struct disk_importer *importer, struct error *error)
{
    struct stat info;
    char target[PATH_MAX] = "";
    if (vfs_lstat(source, &info) < 0 ||
        (S_ISLNK(info.st_mode) && readlink(source, target, sizeof target - 1) < 0))
        return fail_errno(error, errno, "cannot read %s", source);
    if (!S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode) && !S_ISLNK(info.st_mode))
        return fail(error, "%s is not a file, folder or link", source);
    disk_node node = importer ? importer->find(importer->context, &info) : DISK_NO_NODE;
    if (node != DISK_NO_NODE)
        return node;

    node = log_add_node(log, info.st_mode, S_ISLNK(info.st_mode) ? target : NULL);
    if (S_ISDIR(info.st_mode) && fill_folder(log, node, source, importer, error) < 0)
        return DISK_NO_NODE;
    if (S_ISREG(info.st_mode) && fill_file(log, node, source, info.st_size, error) < 0)
        return DISK_NO_NODE;
    int64_t modified_ns = nanoseconds(info.st_mtim);
    struct disk_node *made = &log->nodes.items[node];
    if (importer && importer->just_made) {
        modified_ns = log->time_ns;
    } else {
        made->reshaped_in = made->names_when_reshaped =
            0; /* at some earlier time, which we do not know */
        made->changed_ns = nanoseconds(info.st_ctim);
    }
    made->made_ns = modified_ns;
    VEC_EACH (index, &made->unsynced) {
        log->records.items[*index].time_ns = modified_ns;
        log->records.items[*index].changed_ns = 0;
    }
    if (importer && importer->added(importer->context, node, source, &info))
        log_settle(log, node, 0);
    return node;
}

int disk_import(struct disk_log *log, const char *source, const char *path,
                const struct disk_importer *importer, struct error *error)
{
    log->is_of_real_program |= importer != NULL;
    if (!*path)
        return fill_folder(log, DISK_ROOT, source, importer, error);
    int slot = names_slot_at(log, path, error);
    disk_node node = slot == NO_SLOT ? DISK_NO_NODE : import_node(log, source, importer, error);
    if (node == DISK_NO_NODE)
        return -1;
    names_bind(log, slot, node);
    return 0;
}

int disk_log_load(struct disk_log *log, const char *folder, struct error *error)
{
    if (disk_import(log, folder, "", NULL, error) < 0)
        return -1;
    disk_sync_all(log);
    return 0;
}
