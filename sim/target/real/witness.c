#include "sim/target/real/witness.h"

#include <stdalign.h>
#include <sys/inotify.h>
#include <unistd.h>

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

bool holds_no_data(const struct stat *info)
{
    return S_ISFIFO(info->st_mode) || S_ISSOCK(info->st_mode);
}

void witness_start(struct witness *witness, const char *root, const struct disk_log *log)
{
    *witness = (struct witness){root, log, inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
}

void witness_free(struct witness *witness)
{
    if (witness->inotify >= 0)
        close(witness->inotify);
    digest_map_free(&witness->folders);
}

void witness_watch(struct witness *witness, const char *path)
{
    disk_node node = disk_lookup(witness->log, path);
    if (node == DISK_NO_NODE || !disk_is_folder(witness->log, node))
        return;
    char *real = xasprintf("%s/%s", witness->root, path);
    int watch =
        inotify_add_watch(witness->inotify, real, APPEARED | VANISHED | IN_MODIFY | IN_EXCL_UNLINK);
    strings names = {0};
    struct error unused;
    if (watch >= 0 && fs_list(real, &names, &unused) == 0)
        digest_map_put(&witness->folders, watch, node);
    VEC_EACH (name, &names) {
        char *child = xasprintf("%s/%s", path, *name);
        witness_watch(witness, child);
        free(child);
    }
    strings_free(&names);
    free(real);
}

static int check_event(const struct witness *witness, const struct inotify_event *event,
                       struct error *error)
{
    const size_t *node = digest_map_find(&witness->folders, event->wd);
    char *folder = node && event->len ? disk_path(witness->log, (disk_node)*node) : NULL;
    if (!folder)
        return 0;
    char *path =
        *node == DISK_ROOT ? xstrdup(event->name) : xasprintf("%s/%s", folder, event->name);
    char *real = xasprintf("%s/%s", witness->root, path);
    struct stat info;
    bool matters = event->mask & APPEARED ? lstat(real, &info) < 0 || !holds_no_data(&info)
                                          : disk_lookup(witness->log, path) != DISK_NO_NODE;
    int status = matters ? fail_as_unseen(path, error) : 0;
    free(real);
    free(path);
    free(folder);
    return status;
}

/* Without `error`, the events are dropped unread. */
static int take_events(struct witness *witness, struct error *error)
{
    alignas(struct inotify_event) char events[4096];
    for (ssize_t size; (size = read(witness->inotify, events, sizeof events)) > 0;)
        for (ssize_t at = 0; error && at < size;) {
            const struct inotify_event *event = (const void *)(events + at);
            if (check_event(witness, event, error) < 0)
                return -1;
            at += (ssize_t)(sizeof *event + event->len);
        }
    return 0;
}

void witness_excuse(struct witness *witness)
{
    take_events(witness, NULL);
}

int witness_check(struct witness *witness, struct error *error)
{
    return take_events(witness, error);
}
