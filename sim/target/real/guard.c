#include "sim/target/real/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim/base/fs.h"
#include "sim/target/real/tracee.h"

enum { MOST_LINKS = 40 }; /* as many as Linux follows in one path */

static int add_tree(struct guard *guard, const char *path, struct error *error)
{
    struct stat info;
    if (lstat(path, &info) < 0)
        return fail_errno(error, errno, "cannot read %s", path);
    digest_map_put(&guard->inodes, inode_key(&info), 0);
    strings names = {0};
    int status = S_ISDIR(info.st_mode) ? fs_list(path, &names, error) : 0;
    for (size_t i = 0; i < names.count && status == 0; i++) {
        char *child = xasprintf("%s/%s", path, names.items[i]);
        status = add_tree(guard, child, error);
        free(child);
    }
    strings_free(&names);
    return status;
}

int guard_start(struct guard *guard, const char *folder, struct error *error)
{
    *guard = (struct guard){folder};
    return add_tree(guard, folder, error);
}

void guard_free(struct guard *guard)
{
    digest_map_free(&guard->inodes);
}

static bool is_guarded(const struct guard *guard, const char *path,
                       int (*look)(const char *, struct stat *))
{
    struct stat info;
    return look(path, &info) == 0 && digest_map_find(&guard->inodes, inode_key(&info));
}

static bool would_create_within(const struct guard *guard, const struct tracee_path *path)
{
    struct stat info;
    if (lstat(path->text, &info) == 0)
        return false;
    struct tracee_path folder = tracee_folder_of(path);
    return is_guarded(guard, folder.text, stat);
}

/* Opening a link to a missing file creates that file. */
static bool open_would_create_within(const struct guard *guard, struct tracee_path *path)
{
    struct stat info;
    if (stat(path->text, &info) == 0)
        return false;
    char target[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < MOST_LINKS && (length = readlink(path->text, target, sizeof target)) > 0;
         i++) {
        size_t kept = *target == '/' ? 0 : strrchr(path->text, '/') + 1 - path->text;
        snprintf(path->text + kept, sizeof path->text - kept, "%.*s", (int)length, target);
        path->given = 0;
    }
    return would_create_within(guard, path);
}

/* A rename takes a name from its source, and a link changes its source's count and ctime. */
static bool would_change_source(const struct guard *guard, const struct call *call,
                                struct tracee_path *path)
{
    if ((call->kind != CALL_RENAME && call->kind != CALL_LINK) ||
        tracee_locate(call->thread, call->other, path) < 0)
        return false;
    bool follows =
        call->kind == CALL_LINK && ((call->flags & AT_SYMLINK_FOLLOW) || !path->text[path->given]);
    return is_guarded(guard, path->text, follows ? stat : lstat);
}

static bool would_change(const struct guard *guard, const struct call *call,
                         struct tracee_path *path)
{
    if (would_change_source(guard, call, path))
        return true;
    if (tracee_locate(call->thread, call->file, path) < 0)
        return false;
    switch (call->kind) {
    case CALL_OPEN:
        return ((call->flags & (O_ACCMODE | O_TRUNC)) && is_guarded(guard, path->text, stat)) ||
               ((call->flags & O_CREAT) && open_would_create_within(guard, path));
    case CALL_MMAP:
        return (call->flags & MAP_SHARED) && (call->args[2] & PROT_WRITE) &&
               is_guarded(guard, path->text, stat);
    case CALL_WRITE:
    case CALL_COPY:
    case CALL_TRUNCATE:
    case CALL_ALLOCATE:
        return is_guarded(guard, path->text, stat);
    case CALL_CHMOD:
    case CALL_TOUCH:
        return is_guarded(guard, path->text, call->no_follow ? lstat : stat);
    case CALL_BIND:
    case CALL_MAKE:
    case CALL_LINK:
        return would_create_within(guard, path);
    case CALL_REMOVE:
    case CALL_RENAME:
        return is_guarded(guard, path->text, lstat) || would_create_within(guard, path);
    default:
        return false;
    }
}

int guard_check(const struct guard *guard, const struct call *call, struct error *error)
{
    struct tracee_path path;
    if (!would_change(guard, call, &path))
        return 0;
    const char *name = strrchr(path.text + path.given, '/');
    name = name ? name + 1 : path.text + path.given;
    return fail(error,
                "the command was stopped before it changed %s in the original %s, and not in its "
                "copy. Does a file or link there hold an absolute path?",
                *name ? name : "a file", guard->folder);
}
