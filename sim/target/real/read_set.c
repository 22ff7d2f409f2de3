#include "sim/target/real/read_set.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "runtime/base/clock.h"

/* Well under the usual limit on descriptors. Past it we may only see more reads than there were. */
enum { MOST_PINS = 512 };

static void add_key(struct read_set *reads, uint64_t key)
{
    if (!digest_map_find(&reads->accesses, key))
        VEC_PUSH(&reads->keys, key);
    digest_map_put(&reads->accesses, key, 0);
}

static void add(struct read_set *reads, enum access_kind kind, const char *text, size_t length)
{
    add_key(reads, XXH3_64bits_withSeed(text, length, kind));
}

bool read_set_has(const struct read_set *reads, enum access_kind kind, const char *text)
{
    return digest_map_find(&reads->accesses, XXH3_64bits_withSeed(text, strlen(text), kind));
}

static void add_names(struct read_set *reads, const char *path, bool but_the_last)
{
    while (*path) {
        size_t length = strcspn(path, "/");
        if (path[length] || !but_the_last)
            add(reads, ACCESS_NAME, path, length);
        path += length + (path[length] == '/');
    }
}

int read_set_start(struct read_set *reads, const struct disk_state *state, const char *root,
                   int64_t test_began_ns, struct error *error)
{
    *reads = (struct read_set){.state = state,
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
            digest_map_put(&reads->entries, inode_key(&info), i);
        add_names(reads, target, false);
        if (pin >= 0 && reads->pins.count < MOST_PINS)
            VEC_PUSH(&reads->pins, pin);
        else if (pin >= 0)
            close(pin);
        free(path);
    }
    return status;
}

void read_set_add(struct read_set *reads, enum access_kind kind, const char *path)
{
    add(reads, kind, path, strlen(path));
    add_names(reads, path, false);
}

void read_set_add_all(struct read_set *reads, const struct read_set *other)
{
    VEC_EACH (key, &other->keys)
        add_key(reads, *key);
    reads->incomplete |= other->incomplete;
}

bool read_set_was_emptied(const struct read_set *reads, const char *path)
{
    VEC_EACH (entry, &reads->state->entries)
        if (strcmp(entry->path, path) == 0)
            return reads->replaced[entry - reads->state->entries.items];
    return false;
}

void read_set_unpin(struct read_set *reads)
{
    VEC_EACH (pin, &reads->pins)
        close(*pin);
    VEC_FREE(&reads->pins);
}

void read_set_free(struct read_set *reads)
{
    read_set_unpin(reads);
    VEC_FREE(&reads->keys);
    free(reads->read_leftover);
    digest_map_free(&reads->entries);
    digest_map_free(&reads->accesses);
    free(reads->replaced);
}

/* The state's entry at a real path, unless the command has since put its own data there. */
static const struct disk_entry *entry_at(const struct read_set *reads, const char *path,
                                         int (*look)(const char *, struct stat *))
{
    struct stat info;
    const size_t *index =
        look(path, &info) < 0 ? NULL : digest_map_find(&reads->entries, inode_key(&info));
    return index && !reads->replaced[*index] ? &reads->state->entries.items[*index] : NULL;
}

static void add_entry(struct read_set *reads, enum access_kind kind, const struct disk_entry *entry)
{
    if (!entry || (kind != ACCESS_STATUS && S_ISDIR(entry->mode) != (kind == ACCESS_LISTING)))
        return;
    /* With hard links, the file is seen under each of its names. */
    VEC_EACH (same, &reads->state->entries)
        if (same->node == entry->node)
            add(reads, kind, same->path, strlen(same->path));
}

static void look_for_leftover(struct read_set *reads, const char *path)
{
    struct stat info;
    if (reads->read_leftover || stat(path, &info) < 0 || !S_ISREG(info.st_mode) ||
        info.st_size == 0 || nanoseconds(info.st_ctim) <= reads->test_began_ns ||
        nanoseconds(info.st_ctim) >= reads->run_began_ns)
        return;
    char *real = realpath(path, NULL);
    if (real && strncmp(real, reads->root, strlen(reads->root)) != 0 &&
        !strstr(real, "/__pycache__/"))
        reads->read_leftover = real;
    else
        free(real);
}

void read_set_add_file(struct read_set *reads, const char *path)
{
    add_names(reads, path, false);
    add_entry(reads, ACCESS_CONTENT, entry_at(reads, path, stat));
}

static void note_open(struct read_set *reads, const struct call *call,
                      const struct tracee_path *path)
{
    bool writes_only = (call->flags & O_ACCMODE) == O_WRONLY, empties = call->flags & O_TRUNC;
    /* Such a call ends the same way whether or not the file was there. */
    bool ignores_existing =
        (call->flags & (O_CREAT | O_EXCL)) == O_CREAT && (writes_only || empties);
    add_names(reads, path->text + path->given, ignores_existing);
    const struct disk_entry *entry = entry_at(reads, path->text, stat);
    if (entry && empties && !(call->flags & O_EXCL) && S_ISREG(entry->mode))
        reads->replaced[entry - reads->state->entries.items] = true;
    else if (entry && !S_ISDIR(entry->mode) && (call->flags & (O_PATH | O_DIRECTORY)))
        add_entry(reads, ACCESS_STATUS, entry); /* as mv does, to tell a file from a folder */
    else if (!writes_only && entry)
        add_entry(reads, ACCESS_CONTENT, entry);
    else if (!writes_only && !empties)
        look_for_leftover(reads, path->text);
}

/* A file that is reached under a new name may be one that this state happens to lack. */
static void note_source(struct read_set *reads, const struct call *call)
{
    struct tracee_path source;
    if (tracee_locate(call->thread, call->other, &source) < 0)
        return;
    add_names(reads, source.text + source.given, false);
    if (call->kind == CALL_COPY)
        add_entry(reads, ACCESS_DATA, entry_at(reads, source.text, stat));
}

static void note_call(struct read_set *reads, const struct call *call,
                      const struct tracee_path *path)
{
    const char *given = path->text + path->given;
    if (call->kind != CALL_OPEN)
        add_names(reads, given, false);
    switch (call->kind) {
    case CALL_OPEN:
        note_open(reads, call, path);
        break;
    case CALL_STAT:
        /* Every fopen asks the size of what it opened, a log too, so that says nothing. */
        if (*given)
            add_entry(reads, ACCESS_STATUS, entry_at(reads, path->text, stat));
        break;
    case CALL_LOAD:
        add_entry(reads, ACCESS_CONTENT, entry_at(reads, path->text, lstat));
        add_entry(reads, ACCESS_CONTENT, entry_at(reads, path->text, stat));
        break;
    case CALL_MAKE:
        note_source(reads, call);
        break;
    case CALL_RENAME:
    case CALL_LINK:
    case CALL_COPY:
        note_source(reads, call);
        __attribute__((fallthrough));
    case CALL_REMOVE: /* removing or replacing a folder tells whether it was empty */
    case CALL_LIST:
        add_entry(reads, ACCESS_LISTING, entry_at(reads, path->text, stat));
        break;
    case CALL_READ:
    case CALL_MMAP:
        add_entry(reads, ACCESS_DATA, entry_at(reads, path->text, stat));
        break;
    case CALL_AIO:
        /* It may have read any file that it opened, and a finding needs proof. */
        VEC_EACH (entry, &reads->state->entries)
            if (read_set_has(reads, ACCESS_CONTENT, entry->path))
                add_entry(reads, ACCESS_DATA, entry);
        break;
    default:
        break;
    }
}

static enum tracer_step enter(void *context, struct tracer *tracer, const struct call *call,
                              void **note, struct error *error)
{
    (void)tracer, (void)note, (void)error;
    struct read_set *reads = context;
    struct tracee_path path;
    if (tracee_locate(call->thread, call->file, &path) == 0)
        note_call(reads, call, &path);
    else if (tracee_is_hidden(call->thread))
        reads->incomplete = true;
    return TRACER_PASS;
}

/* A state's files start with equal times, so a later access time reveals an untraced reader. */
static void find_untraced_readers(struct read_set *reads)
{
    for (size_t i = 0; i < reads->pins.count; i++) {
        const struct disk_entry *entry = &reads->state->entries.items[i];
        struct stat info;
        if (!reads->replaced[i] && fstat(reads->pins.items[i], &info) == 0 &&
            nanoseconds(info.st_mtim) == entry->modified_ns &&
            nanoseconds(info.st_atim) > entry->modified_ns && S_ISREG(info.st_mode) &&
            !read_set_has(reads, ACCESS_CONTENT, entry->path))
            reads->incomplete = true;
    }
}

int read_set_run(struct read_set *reads, const struct traced_command *command, unsigned sets,
                 struct traced_end *end, struct error *error)
{
    int status = tracer_run(command, &(struct tracer_hooks){sets, reads, enter, NULL}, end, error);
    find_untraced_readers(reads);
    return status;
}

int read_set_record(struct read_set *reads, const struct traced_command *command, unsigned sets,
                    const char *spool_folder, struct recording *recording, struct error *error)
{
    const struct tracer_hooks watcher = {sets, reads, enter, NULL};
    int status = record_watched(command, reads->root, spool_folder, &watcher, recording, error);
    find_untraced_readers(reads);
    return status;
}
