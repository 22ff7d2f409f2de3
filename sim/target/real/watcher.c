#include "sim/target/real/watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "runtime/base/clock.h"

/* Well under the usual limit on descriptors. Past it we may only see more reads than there were. */
enum { MOST_PINS = 512 };

static void see(struct watcher *watcher, enum sight sight, const char *text, size_t length)
{
    digest_map_put(&watcher->sights, XXH3_64bits_withSeed(text, length, sight), 0);
}

bool watcher_saw(const struct watcher *watcher, enum sight sight, const char *text)
{
    return digest_map_find(&watcher->sights, XXH3_64bits_withSeed(text, strlen(text), sight));
}

static void see_names(struct watcher *watcher, const char *path, bool but_the_last)
{
    while (*path) {
        size_t length = strcspn(path, "/");
        if (path[length] || !but_the_last)
            see(watcher, SAW_NAME, path, length);
        path += length + (path[length] == '/');
    }
}

int watcher_start(struct watcher *watcher, const struct disk_state *state, const char *root,
                  int64_t test_began_ns, struct error *error)
{
    *watcher = (struct watcher){.state = state,
                                .root = root,
                                .replaced = xcalloc(state->entries.count + 1, sizeof(bool)),
                                .test_began_ns = test_began_ns,
                                .run_began_ns = clock_ns(CLOCK_REALTIME)};
    int status = 0;
    for (size_t i = 0; i < state->entries.count && status == 0; i++) {
        char *path = xasprintf("%s/%s", root, state->entries.items[i].path);
        char target[PATH_MAX] = "";
        struct stat info;
        /* While we hold a file, no new one can take over its inode number. */
        int pin = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (pin < 0 || fstat(pin, &info) < 0 ||
            (S_ISLNK(info.st_mode) && readlink(path, target, sizeof target - 1) < 0))
            status = fail_errno(error, errno, "cannot read %s", path);
        else
            digest_map_put(&watcher->entries, inode_key(&info), i);
        see_names(watcher, target, false);
        if (pin >= 0 && watcher->pins.count < MOST_PINS)
            VEC_PUSH(&watcher->pins, pin);
        else if (pin >= 0)
            close(pin);
        free(path);
    }
    return status;
}

void watcher_free(struct watcher *watcher)
{
    VEC_EACH (pin, &watcher->pins)
        close(*pin);
    VEC_FREE(&watcher->pins);
    free(watcher->read_leftover);
    digest_map_free(&watcher->entries);
    digest_map_free(&watcher->sights);
    free(watcher->replaced);
}

/* The state's entry at a real path, unless the command has since put its own data there. */
static const struct disk_entry *entry_at(const struct watcher *watcher, const char *path,
                                         int (*look)(const char *, struct stat *))
{
    struct stat info;
    const size_t *index =
        look(path, &info) < 0 ? NULL : digest_map_find(&watcher->entries, inode_key(&info));
    return index && !watcher->replaced[*index] ? &watcher->state->entries.items[*index] : NULL;
}

static void see_entry(struct watcher *watcher, enum sight sight, const struct disk_entry *entry)
{
    if (!entry || (sight != SAW_STATUS && S_ISDIR(entry->mode) != (sight == SAW_LISTING)))
        return;
    /* With hard links, the file is seen under each of its names. */
    VEC_EACH (same, &watcher->state->entries)
        if (same->node == entry->node)
            see(watcher, sight, same->path, strlen(same->path));
}

static void look_for_leftover(struct watcher *watcher, const char *path)
{
    struct stat info;
    if (watcher->read_leftover || stat(path, &info) < 0 || !S_ISREG(info.st_mode) ||
        info.st_size == 0 || nanoseconds(info.st_ctim) <= watcher->test_began_ns ||
        nanoseconds(info.st_ctim) >= watcher->run_began_ns)
        return;
    char *real = realpath(path, NULL);
    if (real && strncmp(real, watcher->root, strlen(watcher->root)) != 0 &&
        !strstr(real, "/__pycache__/"))
        watcher->read_leftover = real;
    else
        free(real);
}

void watcher_note_read(struct watcher *watcher, const char *path)
{
    see_names(watcher, path, false);
    see_entry(watcher, SAW_CONTENT, entry_at(watcher, path, stat));
}

static void watch_open(struct watcher *watcher, const struct call *call,
                       const struct tracee_path *path)
{
    bool writes_only = (call->flags & O_ACCMODE) == O_WRONLY, empties = call->flags & O_TRUNC;
    /* Such a call ends the same way whether or not the file was there. */
    bool blind_to_it = (call->flags & (O_CREAT | O_EXCL)) == O_CREAT && (writes_only || empties);
    see_names(watcher, path->text + path->given, blind_to_it);
    const struct disk_entry *entry = entry_at(watcher, path->text, stat);
    if (entry && empties && !(call->flags & O_EXCL) && S_ISREG(entry->mode))
        watcher->replaced[entry - watcher->state->entries.items] = true;
    else if (!writes_only && entry)
        see_entry(watcher, SAW_CONTENT, entry);
    else if (!writes_only && !empties)
        look_for_leftover(watcher, path->text);
}

/* A file that is reached under a new name may be one that this state happens to lack. */
static void watch_source(struct watcher *watcher, const struct call *call)
{
    struct tracee_path source;
    if (tracee_locate(call->thread, call->other, &source) < 0)
        return;
    see_names(watcher, source.text + source.given, false);
    if (call->kind == CALL_COPY)
        see_entry(watcher, SAW_DATA, entry_at(watcher, source.text, stat));
}

static void watch(struct watcher *watcher, const struct call *call, const struct tracee_path *path)
{
    const char *given = path->text + path->given;
    if (call->kind != CALL_OPEN)
        see_names(watcher, given, false);
    switch (call->kind) {
    case CALL_OPEN:
        watch_open(watcher, call, path);
        break;
    case CALL_STAT:
        /* Every fopen asks the size of what it opened, a log too, so that says nothing. */
        if (*given)
            see_entry(watcher, SAW_STATUS, entry_at(watcher, path->text, stat));
        break;
    case CALL_LOAD:
        see_entry(watcher, SAW_CONTENT, entry_at(watcher, path->text, lstat));
        see_entry(watcher, SAW_CONTENT, entry_at(watcher, path->text, stat));
        break;
    case CALL_MAKE:
        watch_source(watcher, call);
        break;
    case CALL_RENAME:
    case CALL_LINK:
    case CALL_COPY:
        watch_source(watcher, call);
        __attribute__((fallthrough));
    case CALL_REMOVE: /* removing or replacing a folder tells whether it was empty */
    case CALL_LIST:
        see_entry(watcher, SAW_LISTING, entry_at(watcher, path->text, stat));
        break;
    case CALL_READ:
    case CALL_MMAP:
        see_entry(watcher, SAW_DATA, entry_at(watcher, path->text, stat));
        break;
    case CALL_AIO:
        /* It may have read any file that it opened, and a finding needs proof. */
        VEC_EACH (entry, &watcher->state->entries)
            if (watcher_saw(watcher, SAW_CONTENT, entry->path))
                see_entry(watcher, SAW_DATA, entry);
        break;
    default:
        break;
    }
}

static enum tracer_step enter(void *context, struct tracer *tracer, const struct call *call,
                              void **note, struct error *error)
{
    (void)tracer, (void)note, (void)error;
    struct watcher *watcher = context;
    struct tracee_path path;
    if (tracee_locate(call->thread, call->file, &path) == 0)
        watch(watcher, call, &path);
    else if (tracee_is_hidden(call->thread))
        watcher->blind = true;
    return TRACER_PASS;
}

/* A state's files start with equal times, so a later access time gives away an untraced reader. */
static void see_other_readers(struct watcher *watcher)
{
    for (size_t i = 0; i < watcher->pins.count; i++) {
        const struct disk_entry *entry = &watcher->state->entries.items[i];
        struct stat info;
        if (!watcher->replaced[i] && fstat(watcher->pins.items[i], &info) == 0 &&
            nanoseconds(info.st_mtim) == entry->modified_ns &&
            nanoseconds(info.st_atim) > entry->modified_ns && S_ISREG(info.st_mode) &&
            !watcher_saw(watcher, SAW_CONTENT, entry->path))
            watcher->blind = true;
    }
}

int watcher_run(struct watcher *watcher, const struct traced_command *command, unsigned sets,
                struct traced_end *end, struct error *error)
{
    int status =
        tracer_run(command, &(struct tracer_hooks){sets, watcher, enter, NULL}, end, error);
    see_other_readers(watcher);
    return status;
}
