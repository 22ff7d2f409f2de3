#include "sim/target/real/mirror.h"

#include <errno.h>
#include <unistd.h>

#include "sim/base/fs.h"

disk_node mirror_node(const struct mirror *mirror, const struct stat *info)
{
    /* A removed file's inode number soon belongs to another. */
    const size_t *node = digest_map_find(&mirror->nodes, inode_key(info));
    return node && disk_is_named(mirror->log, (disk_node)*node) ? (disk_node)*node : DISK_NO_NODE;
}

static disk_node find_hard_link(void *context, const struct stat *info)
{
    return S_ISDIR(info->st_mode) ? DISK_NO_NODE : mirror_node(context, info);
}

static bool adopt(void *context, disk_node node, const struct stat *info)
{
    struct mirror *mirror = context;
    digest_map_put(&mirror->nodes, inode_key(info), node);
    const size_t *epoch = digest_map_find(&mirror->written_in, inode_key(info));
    return !epoch || *epoch != mirror->epoch;
}

int mirror_import(struct mirror *mirror, const char *path, bool just_made, struct error *error)
{
    char *source = xasprintf("%s/%s", mirror->root, path);
    const struct disk_importer importer = {find_hard_link, adopt, mirror, just_made};
    int status = disk_import(mirror->log, source, path, &importer, error);
    witness_watch(&mirror->witness, path);
    free(source);
    return status;
}

int mirror_start(struct mirror *mirror, const char *root, struct disk_log *log, struct error *error)
{
    *mirror = (struct mirror){.root = root, .log = log, .epoch = 1};
    witness_start(&mirror->witness, root, log);
    struct stat info;
    if (stat(root, &info) < 0)
        return fail_errno(error, errno, "cannot read %s", root);
    mirror->device = info.st_dev;
    digest_map_put(&mirror->nodes, inode_key(&info), DISK_ROOT);
    if (mirror_import(mirror, "", false, error) < 0)
        return -1;
    disk_sync_all(log);
    return 0;
}

void mirror_free(struct mirror *mirror)
{
    VEC_EACH (file, &mirror->mapped)
        close(file->fd);
    VEC_FREE(&mirror->mapped);
    witness_free(&mirror->witness);
    digest_map_free(&mirror->nodes);
    digest_map_free(&mirror->written_in);
}

char *mirror_path(const struct mirror *mirror, const struct tracee_path *name)
{
    struct tracee_path folder = tracee_folder_of(name);
    const char *last = folder.text + strlen(folder.text) + 1;
    struct stat info;
    disk_node node = stat(folder.text, &info) == 0 ? mirror_node(mirror, &info) : DISK_NO_NODE;
    if (node == DISK_NO_NODE)
        return NULL;
    if (node == DISK_ROOT)
        return xstrdup(last);
    char *parent = disk_path(mirror->log, node), *path = xasprintf("%s/%s", parent, last);
    free(parent);
    return path;
}

int mirror_catch_up(struct mirror *mirror, disk_node node, int fd, bool content,
                    struct error *error)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return fail_errno(error, errno, "cannot read a file's size");
    if ((uint64_t)info.st_size != disk_size(mirror->log, node))
        disk_truncate(mirror->log, node, info.st_size);
    return content ? disk_write_changes(mirror->log, node, fd, 0, info.st_size, error) : 0;
}

void mirror_note_written(struct mirror *mirror, const struct stat *info)
{
    digest_map_put(&mirror->written_in, inode_key(info), mirror->epoch);
}

void mirror_note_synced(struct mirror *mirror, const struct stat *info)
{
    digest_map_put(&mirror->written_in, inode_key(info), 0);
    VEC_EACH (file, &mirror->mapped)
        if (file->inode == info->st_ino && mirror_node(mirror, info) == DISK_NO_NODE)
            file->synced_outside = fs_digest(file->fd, &file->digest) == 0;
}

void mirror_note_all_synced(struct mirror *mirror)
{
    mirror->epoch++;
    struct stat info;
    VEC_EACH (file, &mirror->mapped)
        if (fstat(file->fd, &info) == 0)
            mirror_note_synced(mirror, &info);
    disk_sync_all(mirror->log);
}

void mirror_watch_mapping(struct mirror *mirror, int fd, const struct stat *info)
{
    mirror_note_written(mirror, info);
    VEC_EACH (file, &mirror->mapped)
        if (file->inode == info->st_ino) {
            close(fd);
            return;
        }
    *VEC_ADD(&mirror->mapped) = (struct mapped_file){fd, info->st_ino};
}

/* The log has no copy of such a file to compare with, but it may yet be moved in. */
static void collect_outside(struct mirror *mirror, struct mapped_file *file,
                            const struct stat *info)
{
    uint64_t digest;
    if (file->synced_outside && (fs_digest(file->fd, &digest) < 0 || digest != file->digest)) {
        file->synced_outside = false;
        mirror_note_written(mirror, info);
    }
}

static int collect(struct mirror *mirror, struct mapped_file *file, uint64_t start, uint64_t end,
                   bool then_sync, struct error *error)
{
    struct stat info;
    if (fstat(file->fd, &info) < 0)
        return fail_errno(error, errno, "cannot read a mapped file");
    disk_node node = mirror_node(mirror, &info);
    if (then_sync && start == 0 && end >= (uint64_t)info.st_size)
        mirror_note_synced(mirror, &info);
    if (node == DISK_NO_NODE) {
        collect_outside(mirror, file, &info);
        return 0;
    }
    if (then_sync) {
        disk_sync_range(mirror->log, node, start, end);
        return 0;
    }
    size_t before = disk_log_length(mirror->log);
    int status = disk_write_changes(mirror->log, node, file->fd, start, end, error);
    if (disk_log_length(mirror->log) > before) {
        mirror->saw_stores = true;
        mirror_note_written(mirror, &info);
    }
    return status;
}

int mirror_collect_stores(struct mirror *mirror, const struct tracer *tracer, struct error *error)
{
    /* Asked first: a file that nobody maps now can gain no store after the comparison. */
    shared_mappings live = {0};
    if (tracer && mirror->mapped.count > 0)
        tracer_shared_mappings(tracer, &live);
    int status = 0;
    for (size_t i = 0; i < mirror->mapped.count && status == 0;) {
        struct mapped_file *file = &mirror->mapped.items[i];
        status = collect(mirror, file, 0, UINT64_MAX, false, error);
        bool still_mapped = false;
        VEC_EACH (mapping, &live)
            still_mapped |= mapping->inode == file->inode;
        if (still_mapped) {
            i++;
        } else {
            close(file->fd);
            VEC_REMOVE(&mirror->mapped, i);
        }
    }
    VEC_FREE(&live);
    return status;
}

int mirror_msync(struct mirror *mirror, pid_t thread, uint64_t start, uint64_t end, bool done,
                 struct error *error)
{
    uint64_t page = sysconf(_SC_PAGESIZE);
    end = (end + page - 1) / page * page;
    shared_mappings mappings = {0};
    tracee_shared_mappings(thread, &mappings);
    int status = 0;
    VEC_EACH (mapping, &mappings) {
        uint64_t from = start > mapping->start ? start : mapping->start;
        uint64_t to = end < mapping->end ? end : mapping->end;
        VEC_EACH (file, &mirror->mapped)
            if (status == 0 && from < to && file->inode == mapping->inode)
                status = collect(mirror, file, mapping->offset + (from - mapping->start),
                                 mapping->offset + (to - mapping->start), done, error);
    }
    VEC_FREE(&mappings);
    return status;
}
