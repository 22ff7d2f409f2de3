#include <errno.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/vfs.h"
#include "sim/faults/descriptor.h"

struct move_settings {
    char *dir, *to;
};
#define SETTINGS_TYPE struct move_settings

static const struct key move_keys[] = {
    {"move", &key_path, OWN(dir), NULL, "gives this folder another name, on every host"},
    {"to", &key_path, OWN(to), NULL, "the new name, which must be free", .required = true},
    OPTIONAL_KEY,
    {0},
};

static int finish(struct binder *binder, const struct node *node, void *target)
{
    const struct move_settings *move = SETTINGS(target);
    size_t length = strlen(move->dir);
    if (strncmp(move->to, move->dir, length) == 0 && strchr("/", move->to[length]))
        return reject(binder, node_near(node, "to"), "cannot move %s into itself", move->dir);
    return 0;
}

/* The move is recorded as a rename, so that the checks follow the folder. */
static int move_on_host(struct live_launch *live, const struct move_settings *move,
                        const char *root, struct storage_change *change)
{
    AUTO_FREE char *from = path_join(root, move->dir);
    AUTO_FREE char *to = path_join(root, move->to);
    AUTO_FREE char *parent = xstrndup(to, path_last_name(to) - to);
    const char *host = root + strlen(live->run->folder);
    int status = fs_make_dirs(parent, live->error);
    if (status == 0 && vfs_rename(from, to) == 0) {
        change->count++;
        history_append(&live->harness, (struct record){.kind = RECORD_FILE,
                                                       .role = HARNESS,
                                                       .op = FILE_OP_RENAME,
                                                       .host = *host ? host + 1 : NULL,
                                                       .path = move->dir,
                                                       .name = move->to});
    } else if (status == 0 && (errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR)) {
        change->obstacle = "the new name is taken";
    } else if (status == 0) {
        status = fs_cannot(live->error, "move", from);
    }
    return status;
}

static int apply(struct live_launch *live, const struct fault *fault, struct storage_change *change)
{
    AUTO(strings_free) strings roots = {0};
    launch_roots_with(live, SETTINGS(fault)->dir, &roots);
    int status = 0;
    for (size_t i = 0; status == 0 && i < roots.count; i++)
        status = move_on_host(live, SETTINGS(fault), roots.items[i], change);
    return status;
}

FAULT_TYPE(move) = {
    {"a move", move_keys, finish},
    "there is no such folder",
    .search = {18, FAMILY_SURROUNDINGS, 1, "{move: $folder, to: moved}"},
    .apply = apply,
};
