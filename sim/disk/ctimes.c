#include "sim/disk/ctimes.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>

#include "runtime/base/clock.h"
#include "sim/base/fs.h"
#include "sim/base/shell.h"

/* Longer than the coarsest times of any file system, which are two seconds. */
#define LONGEST_WAIT_NS (3 * SECOND)

struct changed_file {
    char *path;
    int64_t changed_ns;
};
typedef VEC(struct changed_file) changed_files;

static int by_ctime(const void *one, const void *other)
{
    const struct changed_file *a = one, *b = other;
    if (a->changed_ns != b->changed_ns)
        return a->changed_ns < b->changed_ns ? -1 : 1;
    return strcmp(a->path, b->path);
}

static void changed_files_free(changed_files *files)
{
    VEC_EACH (file, files)
        free(file->path);
    VEC_FREE(files);
}

static changed_files files_of(const struct disk_state *state, const char *folder)
{
    changed_files files = {0};
    VEC_EACH (entry, &state->entries)
        VEC_PUSH(&files, {xjoin(folder, '/', entry->path), entry->changed_ns});
    VEC_SORT(&files, by_ctime);
    return files;
}

/*
 * Changes the file until its ctime is past `*latest_ns`, and leaves that ctime there. Since Linux
 * 6.13 a change that follows a stat gets an exact time, so the second try succeeds. Older kernels
 * move on only with their tick, for which this waits if `must_differ`.
 */
static int change_after(const char *path, int64_t *latest_ns, bool must_differ, struct error *error)
{
    struct stat info;
    /* A folder that we may not search hides its files from the program as well. */
    if (lstat(path, &info) < 0)
        return errno == EACCES ? 0 : fs_cannot(error, "read", path);
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, info.st_mtim};
    int64_t deadline_ns = monotonic_ns() + LONGEST_WAIT_NS;
    for (int tries = 1;; tries++) {
        if (utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW) < 0 || lstat(path, &info) < 0)
            return fs_cannot(error, "set the time of", path);
        if (nanoseconds(info.st_ctim) > *latest_ns || (tries > 1 && !must_differ))
            break;
        if (monotonic_ns() > deadline_ns)
            return fail(error, "the ctime of %s does not advance; use another file system", path);
        if (tries > 1)
            nanosleep(&(struct timespec){.tv_nsec = MILLISECOND / 2}, NULL);
    }
    *latest_ns = nanoseconds(info.st_ctim);
    return 0;
}

/* Changes within one tick could have had equal times in the first place, so they cost no wait. */
static int change_in_order(const changed_files *files, const char *folder, struct error *error)
{
    struct timespec tick;
    if (clock_getres(CLOCK_REALTIME_COARSE, &tick) < 0)
        return fail_errno(error, errno, "cannot learn the kernel's tick");
    int64_t latest_ns = 0, tick_began_ns = 0;
    VEC_EACH (file, files) {
        int64_t before_ns = latest_ns;
        if (change_after(file->path, &latest_ns,
                         file->changed_ns - tick_began_ns >= nanoseconds(tick), error) < 0)
            return -1;
        if (latest_ns > before_ns)
            tick_began_ns = file->changed_ns;
    }
    /* This moves the kernel's time on, or the program's first file could tie with our last. */
    return change_after(folder, &latest_ns, true, error);
}

int ctimes_order_state(const struct disk_state *state, const char *folder, struct error *error)
{
    changed_files files = files_of(state, folder);
    int status = change_in_order(&files, folder, error);
    changed_files_free(&files);
    return status;
}

static int list_copies(const char *original, const char *copy, changed_files *files,
                       struct error *error)
{
    strings names = {0};
    int status = fs_list(copy, &names, error);
    for (size_t i = 0; i < names.count && status == 0; i++) {
        char *from = xjoin(original, '/', names.items[i]), *to = xjoin(copy, '/', names.items[i]);
        struct stat info;
        if (lstat(from, &info) < 0)
            status = fs_cannot(error, "read", from);
        else if (S_ISDIR(info.st_mode))
            status = list_copies(from, to, files, error);
        VEC_PUSH(files, {to, status == 0 ? nanoseconds(info.st_ctim) : 0});
        free(from);
    }
    strings_free(&names);
    return status;
}

int ctimes_order_copy(const char *original, const char *copy, struct error *error)
{
    changed_files files = {0};
    int status = list_copies(original, copy, &files, error);
    VEC_SORT(&files, by_ctime);
    if (status == 0)
        status = change_in_order(&files, copy, error);
    changed_files_free(&files);
    return status;
}

void ctimes_script(const struct disk_state *state, const char *folder, struct buffer *script)
{
    changed_files files = files_of(state, folder);
    buffer_printf(script,
                  "# A copy has new ctimes. This puts them in order, a kernel's tick apart.\n"
                  "changed() { touch -chr \"$1\" \"$1\" || :; sleep 0.011; }\n");
    VEC_EACH (file, &files) {
        buffer_printf(script, "changed ");
        shell_quote(script, file->path);
        buffer_printf(script, "\n");
    }
    changed_files_free(&files);
}
