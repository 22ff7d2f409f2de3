#include "sim/target/launch.h"

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/vfs.h"
#include "sim/target/faults.h"

struct live_launch *launch_create(struct live_launch fields)
{
    struct arena arena = {fields.run->segment};
    struct live_launch *live = arena_allocate(&arena, fields.target->launch_size);
    *live = fields;
    live->faults = arena_allocate(&arena, live->spec->faults.count * sizeof *live->faults);
    if (!live->new_records)
        live->new_records = arena_allocate(&arena, sizeof *live->new_records);
    live->harness = (struct caller){live, HARNESS, arena};
    return live;
}

static const char *share_text(struct caller *caller, const char *text)
{
    return text ? arena_copy(&caller->arena, text, strlen(text) + 1) : NULL;
}

void history_append(struct caller *caller, struct record record)
{
    const struct live_launch *live = caller->live;
    if (caller->role != HARNESS && record.kind != RECORD_FAULT)
        record.role = caller->role;
    record.second_job = live->second_job;
    record.launch = live->index;
    record.time = launch_now(live);
    record.text = share_text(caller, record.text);
    record.path = share_text(caller, record.path);
    record.name = share_text(caller, record.name);
    record.data = arena_copy(&caller->arena, record.data, record.size);
    stack_push(live->new_records, arena_copy(&caller->arena, &record, sizeof record));
}

void history_collect(struct live_launch *live)
{
    for (struct link *item = stack_drain(live->new_records); item; item = item->next)
        VEC_PUSH(&live->run->records, (const struct record *)item);
}

static int record_tree(struct live_launch *live, const char *relative)
{
    AUTO_FREE char *path = path_join(live->run->folder, relative);
    struct record file = {.kind = RECORD_FOUND, .role = HARNESS, .path = relative};
    AUTO(strings_free) strings names = {0};
    struct stat info;
    int status = vfs_lstat(path, &info) < 0 ? fs_cannot(live->error, "look at", path)
                 : S_ISDIR(info.st_mode)    ? fs_list(path, &names, live->error)
                                            : fs_digest_path(path, &file.content, live->error);
    if (status == 0 && !S_ISDIR(info.st_mode)) {
        file.inode = info.st_ino;
        history_append(&live->harness, file);
    }
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        AUTO_FREE char *inner = path_join(relative, names.items[i]);
        status = record_tree(live, inner);
    }
    return status;
}

int history_scan_storage(struct live_launch *live, bool scripted)
{
    if (live->options->unobserved || live->run->real)
        return 0;
    if (record_tree(live, ".") < 0)
        return -1;
    history_append(&live->harness,
                   (struct record){.kind = RECORD_SCANNED, .role = HARNESS, .scripted = scripted});
    return 0;
}

char *launch_role_root(const struct live_launch *live, int role)
{
    return live->spec->storage == STORAGE_SHARED
               ? xstrdup(live->run->folder)
               : path_join(live->run->folder, live->spec->hosts.items[role]);
}

/* Takes `root` over. */
static void add_root(char *root, const char *dir, strings *roots)
{
    AUTO_FREE char *path = path_join(root, dir);
    struct stat info;
    if (vfs_stat(path, &info) == 0 && S_ISDIR(info.st_mode) && strings_index(roots, root) < 0)
        VEC_PUSH(roots, root);
    else
        free(root);
}

void launch_roots_with(const struct live_launch *live, const char *dir, strings *roots)
{
    if (live->spec->storage == STORAGE_SHARED) {
        add_root(xstrdup(live->run->folder), dir, roots);
        return;
    }
    /* A host that this launch does not use keeps its files. */
    const struct launch *launches = live->run->scenario->launches.items;
    for (int i = 0; i <= live->index; i++)
        VEC_EACH (host, &launches[i].hosts)
            if (launches[i].storage == STORAGE_LOCAL)
                add_root(path_join(live->run->folder, *host), dir, roots);
}

void stored_checkpoints_free(stored_checkpoints *found)
{
    VEC_EACH (checkpoint, found)
        free(checkpoint->name);
    VEC_FREE(found);
}
