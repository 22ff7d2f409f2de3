#include "sim/formats/folder.h"

#include <errno.h>

#include "sim/base/fs.h"
#include "sim/base/parse.h"
#include "sim/base/terminal.h"
#include "sim/base/text.h"
#include "sim/formats/readahead.h"

#define PROGRESS_BYTES (1 << 20)

static char *parent_of(const char *path)
{
    int length = path_last_name(path) - path;
    return length ? xstrndup(path, length) : xstrdup(".");
}

/* Keeps `only` itself or, if it is a prefix, the names that add a suffix to it. */
static void narrow(struct folder *folder)
{
    bool whole_name = folder_has(folder, folder->only);
    size_t length = strlen(folder->only), kept = 0;
    VEC_EACH (name, &folder->names) {
        if (starts_with(*name, folder->only) && (*name)[length] == (whole_name ? '\0' : '.'))
            folder->names.items[kept++] = *name;
        else
            free(*name);
    }
    folder->names.count = kept;
}

int folder_open(struct folder *folder, const char *path, struct error *error)
{
    *folder = (struct folder){0};
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    char *root = is_folder ? xstrdup(path) : parent_of(path);
    folder->root = realpath(root, NULL);
    int result = folder->root ? 0 : fail(error, "%s: %s", path, strerror(errno));
    free(root);
    if (result < 0)
        return result;
    folder->boundary = xstrdup(folder->root);
    result = fs_list(folder->root, &folder->names, error);
    if (result == 0 && !is_folder) {
        folder->only = xstrdup(path_last_name(path));
        narrow(folder);
        if (!*path || !folder->names.count)
            result = fail(error, "%s: %s", path, strerror(ENOENT));
    }
    if (result < 0)
        folder_close(folder);
    return result;
}

int folder_open_from_parent(struct folder *outer, const struct folder *inner)
{
    const char *name = path_last_name(inner->root);
    if (inner->only || !*name)
        return -1;
    *outer = (struct folder){
        .root = parent_of(inner->root), .boundary = xstrdup(inner->root), .only = xstrdup(name)};
    VEC_PUSH(&outer->names, xstrdup(name));
    return 0;
}

bool folder_admit(struct folder *folder, const char *name)
{
    if (strchr(name, '/') || strings_index(&folder->names, name) >= 0 || !folder_has(folder, name))
        return false;
    bool has_slash = !*path_last_name(folder->root);
    VEC_PUSH(&folder->admitted, xasprintf("%s%s%s", folder->root, has_slash ? "" : "/", name));
    VEC_PUSH(&folder->names, xstrdup(name));
    strings_sort(&folder->names);
    return true;
}

void folder_close(struct folder *folder)
{
    free(folder->root);
    free(folder->boundary);
    free(folder->only);
    strings_free(&folder->names);
    strings_free(&folder->admitted);
    strings_free(&folder->opened);
    readahead_free(folder->readahead);
    *folder = (struct folder){0};
}

static bool is_inside(const char *path, const char *boundary)
{
    size_t length = strcmp(boundary, "/") == 0 ? 0 : strlen(boundary);
    return strncmp(path, boundary, length) == 0 && (!path[length] || path[length] == '/');
}

static bool may_read(const struct folder *folder, const char *resolved)
{
    VEC_EACH (entry, &folder->admitted)
        if (is_inside(resolved, *entry))
            return true;
    return is_inside(resolved, folder->boundary);
}

char *folder_resolve(const struct folder *folder, const char *path)
{
    if (path_escapes(path)) {
        errno = EXDEV;
        return NULL;
    }
    char *joined = path_join(folder->root, path);
    char *resolved = realpath(joined, NULL);
    int cause = errno;
    free(joined);
    if (resolved && may_read(folder, resolved))
        return resolved;
    cause = resolved ? EXDEV : cause;
    free(resolved);
    errno = cause;
    return NULL;
}

void folder_note_opened(struct folder *folder, const char *path)
{
    char *name = xstrndup(path, strcspn(path, "/"));
    if (folder->opened.count && strcmp(folder->opened.items[folder->opened.count - 1], name) == 0)
        free(name);
    else
        VEC_PUSH(&folder->opened, name);
}

void folder_count_read(struct folder *folder, const char *path, size_t size, double share_done)
{
    uint64_t before = folder->bytes_read;
    folder->bytes_read += size;
    if (folder->bytes_read / PROGRESS_BYTES == before / PROGRESS_BYTES)
        return;
    char *name = printable(path_last_name(path));
    progress_show("read %s; %d%% of %s", format_size(folder->bytes_read).text,
                  (int)(100 * share_done), name);
    free(name);
}

int folder_explain(int error_number, struct error *error)
{
    if (error_number == ENOENT || error_number == ENOTDIR)
        return fail_as(error, READ_MISSING, "is missing");
    if (error_number == EXDEV)
        return fail_as(error, READ_UNCHECKED,
                       "leads outside the inspected folder, so it was not read");
    return fail_as(error, READ_IO_ERROR, "cannot be read: %s", strerror(error_number));
}

static bool stat_inside(const struct folder *folder, const char *path, struct stat *status)
{
    char *resolved = folder_resolve(folder, path);
    bool found = resolved && stat(resolved, status) == 0;
    free(resolved);
    return found;
}

bool folder_has(const struct folder *folder, const char *path)
{
    struct stat status;
    char *joined = path_join(folder->root, path);
    bool found = !path_escapes(path) && lstat(joined, &status) == 0;
    free(joined);
    return found;
}

bool folder_is_folder(const struct folder *folder, const char *path)
{
    struct stat status;
    return stat_inside(folder, path, &status) && S_ISDIR(status.st_mode);
}

uint64_t folder_file_size(const struct folder *folder, const char *path)
{
    struct stat status;
    return stat_inside(folder, path, &status) && S_ISREG(status.st_mode) ? status.st_size : 0;
}

int folder_list(const struct folder *folder, const char *path, strings *names, struct error *error)
{
    if (strcmp(path, ".") == 0) {
        VEC_EACH (name, &folder->names)
            VEC_PUSH(names, xstrdup(*name));
        return 0;
    }
    char *resolved = folder_resolve(folder, path);
    if (!resolved)
        return folder_explain(errno, error);
    int result = fs_list(resolved, names, error);
    free(resolved);
    return result < 0 ? fail_as(error, READ_IO_ERROR, "cannot be listed: %s", error->text) : 0;
}
