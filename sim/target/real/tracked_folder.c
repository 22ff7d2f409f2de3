#include "sim/target/real/tracked_folder.h"

#include <errno.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"

enum { APPEARED = IN_CREATE | IN_MOVED_TO, VANISHED = IN_DELETE | IN_MOVED_FROM };

int fail_as_incomplete(struct error *error)
{
    error->code = ERROR_INCOMPLETE;
    return fail_within(error, "the record is incomplete");
}

int fail_as_unseen(const char *path, struct error *error)
{
    error_format(error, "%s changed without a call that we saw", path);
    return fail_as_incomplete(error);
}

disk_node tracked_node(const struct tracked_folder *tracked, const struct stat *info)
{
    /* A removed file's inode number soon belongs to another. */
    const size_t *node = digest_map_find(&tracked->nodes, inode_key(info));
    return node && disk_is_named(tracked->log, (disk_node)*node) ? (disk_node)*node : DISK_NO_NODE;
}

static disk_node find_hard_link(void *context, const struct stat *info)
{
    return S_ISDIR(info->st_mode) ? DISK_NO_NODE : tracked_node(context, info);
}

static bool add_node(void *context, disk_node node, const char *source, const struct stat *info)
{
    struct tracked_folder *tracked = context;
    digest_map_put(&tracked->nodes, inode_key(info), node);
    const uint32_t events = APPEARED | VANISHED | IN_MODIFY | IN_EXCL_UNLINK;
    int watch = S_ISDIR(info->st_mode) ? inotify_add_watch(tracked->inotify, source, events) : -1;
    if (watch >= 0)
        digest_map_put(&tracked->watches, watch, node);
    const size_t *epoch = digest_map_find(&tracked->written_in, inode_key(info));
    return !epoch || *epoch != tracked->epoch;
}

int tracked_import(struct tracked_folder *tracked, const char *path, bool just_made,
                   struct error *error)
{
    char *source = xasprintf("%s/%s", tracked->root, path);
    const struct disk_importer importer = {find_hard_link, add_node, tracked, just_made};
    struct stat info;
    int status = lstat(source, &info) == 0 && holds_no_data(&info)
                     ? 0
                     : disk_import(tracked->log, source, path, &importer, error);
    free(source);
    return status;
}

int tracked_start(struct tracked_folder *tracked, const char *root, struct disk_log *log,
                  struct error *error)
{
    *tracked = (struct tracked_folder){.root = root, .log = log, .epoch = 1};
    tracked->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    struct stat info;
    if (stat(root, &info) < 0)
        return fail_errno(error, errno, "cannot read %s", root);
    tracked->device = info.st_dev;
    add_node(tracked, DISK_ROOT, root, &info);
    if (tracked_import(tracked, "", false, error) < 0)
        return -1;
    disk_sync_all(log);
    return 0;
}

void tracked_free(struct tracked_folder *tracked)
{
    VEC_EACH (file, &tracked->mapped)
        close(file->fd);
    VEC_FREE(&tracked->mapped);
    if (tracked->inotify >= 0)
        close(tracked->inotify);
    digest_map_free(&tracked->watches);
    digest_map_free(&tracked->nodes);
    digest_map_free(&tracked->written_in);
}

char *tracked_path(const struct tracked_folder *tracked, const struct tracee_path *name)
{
    struct tracee_path folder = tracee_folder_of(name);
    const char *last = folder.text + strlen(folder.text) + 1;
    struct stat info;
    disk_node node = stat(folder.text, &info) == 0 ? tracked_node(tracked, &info) : DISK_NO_NODE;
    if (node == DISK_NO_NODE)
        return NULL;
    char *parent = disk_path(tracked->log, node), *path = path_join(parent, last);
    free(parent);
    return path;
}

static int stat_real(const struct tracked_folder *tracked, const char *path, struct stat *info)
{
    AUTO_FREE char *real = xasprintf("%s/%s", tracked->root, path);
    return lstat(real, info);
}

uint64_t tracked_inode_at(const struct tracked_folder *tracked, const char *path)
{
    struct stat info;
    return stat_real(tracked, path, &info) == 0 ? inode_key(&info) : 0;
}

void tracked_note_if_emptied(struct tracked_folder *tracked, disk_node node)
{
    AUTO_FREE char *path = disk_path(tracked->log, node);
    struct stat info;
    if (disk_size(tracked->log, node) > 0 && stat_real(tracked, path, &info) == 0 &&
        info.st_size == 0)
        disk_truncate(tracked->log, node, 0);
}

int tracked_catch_up(struct tracked_folder *tracked, disk_node node, int fd, bool content,
                     struct error *error)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return fail_errno(error, errno, "cannot read a file's size");
    if ((uint64_t)info.st_size != disk_size(tracked->log, node))
        disk_truncate(tracked->log, node, info.st_size);
    return content ? disk_write_changes(tracked->log, node, fd, 0, info.st_size, error) : 0;
}

void tracked_note_written(struct tracked_folder *tracked, const struct stat *info)
{
    digest_map_put(&tracked->written_in, inode_key(info), tracked->epoch);
}

void tracked_note_synced(struct tracked_folder *tracked, const struct stat *info)
{
    digest_map_put(&tracked->written_in, inode_key(info), 0);
    VEC_EACH (file, &tracked->mapped)
        if (file->inode == info->st_ino && tracked_node(tracked, info) == DISK_NO_NODE)
            file->synced_outside = fs_digest(file->fd, &file->digest) == 0;
}

void tracked_note_all_synced(struct tracked_folder *tracked)
{
    tracked->epoch++;
    struct stat info;
    VEC_EACH (file, &tracked->mapped)
        if (fstat(file->fd, &info) == 0)
            tracked_note_synced(tracked, &info);
    disk_sync_all(tracked->log);
}

void tracked_watch_mapping(struct tracked_folder *tracked, int fd, const struct stat *info)
{
    tracked_note_written(tracked, info);
    VEC_EACH (file, &tracked->mapped)
        if (file->inode == info->st_ino) {
            close(fd);
            return;
        }
    *VEC_ADD(&tracked->mapped) = (struct mapped_file){fd, info->st_ino};
}

/* The log has no copy of such a file to compare with, but it may yet be moved in. */
static void collect_outside(struct tracked_folder *tracked, struct mapped_file *file,
                            const struct stat *info)
{
    uint64_t digest;
    if (file->synced_outside && (fs_digest(file->fd, &digest) < 0 || digest != file->digest)) {
        file->synced_outside = false;
        tracked_note_written(tracked, info);
    }
}

static int collect(struct tracked_folder *tracked, struct mapped_file *file, uint64_t start,
                   uint64_t end, bool then_sync, struct error *error)
{
    struct stat info;
    if (fstat(file->fd, &info) < 0)
        return fail_errno(error, errno, "cannot read a mapped file");
    disk_node node = tracked_node(tracked, &info);
    if (then_sync && start == 0 && end >= (uint64_t)info.st_size)
        tracked_note_synced(tracked, &info);
    if (node == DISK_NO_NODE) {
        collect_outside(tracked, file, &info);
        return 0;
    }
    if (then_sync) {
        disk_sync_range(tracked->log, node, start, end);
        return 0;
    }
    size_t before = disk_log_length(tracked->log);
    int status = disk_write_changes(tracked->log, node, file->fd, start, end, error);
    if (disk_log_length(tracked->log) > before) {
        tracked->saw_stores = true;
        tracked_note_written(tracked, &info);
    }
    return status;
}

int tracked_collect_stores(struct tracked_folder *tracked, const struct tracer *tracer,
                           struct error *error)
{
    /* Mappings are listed first, so a file that is then unmapped cannot change after it is
     * compared. */
    shared_mappings live = {0};
    if (tracer && tracked->mapped.count > 0)
        tracer_shared_mappings(tracer, &live);
    int status = 0;
    for (size_t i = 0; i < tracked->mapped.count && status == 0;) {
        struct mapped_file *file = &tracked->mapped.items[i];
        status = collect(tracked, file, 0, UINT64_MAX, false, error);
        bool still_mapped = false;
        VEC_EACH (mapping, &live)
            still_mapped |= mapping->inode == file->inode;
        if (still_mapped) {
            i++;
        } else {
            close(file->fd);
            VEC_REMOVE(&tracked->mapped, i);
        }
    }
    VEC_FREE(&live);
    return status;
}

int tracked_msync(struct tracked_folder *tracked, pid_t thread, uint64_t start, uint64_t end,
                  bool done, struct error *error)
{
    uint64_t page = sysconf(_SC_PAGESIZE);
    end = (end + page - 1) / page * page;
    shared_mappings mappings = {0};
    tracee_shared_mappings(thread, &mappings);
    int status = 0;
    VEC_EACH (mapping, &mappings) {
        uint64_t from = start > mapping->start ? start : mapping->start;
        uint64_t to = end < mapping->end ? end : mapping->end;
        VEC_EACH (file, &tracked->mapped)
            if (status == 0 && from < to && file->inode == mapping->inode)
                status = collect(tracked, file, mapping->offset + (from - mapping->start),
                                 mapping->offset + (to - mapping->start), done, error);
    }
    VEC_FREE(&mappings);
    return status;
}

static int check_event(const struct tracked_folder *tracked, const struct inotify_event *event,
                       struct error *error)
{
    const size_t *node = digest_map_find(&tracked->watches, event->wd);
    char *folder = node && event->len ? disk_path(tracked->log, (disk_node)*node) : NULL;
    if (!folder)
        return 0;
    char *path = path_join(folder, event->name);
    struct stat info;
    bool matters = event->mask & APPEARED
                       ? stat_real(tracked, path, &info) < 0 || !holds_no_data(&info)
                       : disk_lookup(tracked->log, path) != DISK_NO_NODE;
    int status = matters ? fail_as_unseen(path, error) : 0;
    free(path);
    free(folder);
    return status;
}

int tracked_check_untraced(struct tracked_folder *tracked, struct error *error)
{
    alignas(struct inotify_event) char events[4096];
    for (ssize_t size; (size = read(tracked->inotify, events, sizeof events)) > 0;)
        for (ssize_t at = 0; error && at < size;) {
            const struct inotify_event *event = (const void *)(events + at);
            if (check_event(tracked, event, error) < 0)
                return -1;
            at += (ssize_t)(sizeof *event + event->len);
        }
    return 0;
}
