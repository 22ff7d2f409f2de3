#include "sim/formats/confined.h"

#include <errno.h>

#include "runtime/checkpoint/shard.h"
#include "sim/base/text.h"

static struct confined *self(struct files *files)
{
    return (struct confined *)files;
}

static int answer(struct files *files, int result)
{
    return result < 0 && self(files)->lenient ? -ENOENT : result;
}

static struct files *real(struct files *files)
{
    struct confined *confined = self(files);
    struct error error;
    if (!confined->real && !(confined->real = files_create("/", &(struct io_options){0}, &error)))
        die("%s", error.text);
    return confined->real;
}

static int confined_open(struct files *files, const char *path, enum file_mode mode)
{
    struct folder *folder = self(files)->folder;
    char *resolved = folder_resolve(folder, path);
    struct stat status;
    int result = !resolved || stat(resolved, &status) < 0 ? -errno
                 : mode == FILE_READ && S_ISREG(status.st_mode)
                     ? real(files)->open(real(files), resolved, mode)
                     : -EINVAL;
    free(resolved);
    folder_note_opened(folder, path);
    return answer(files, result);
}

static int confined_read(struct files *files, int handle, const struct transfer *transfer)
{
    return answer(files, real(files)->read(real(files), handle, transfer));
}

static int confined_close_file(struct files *files, int handle)
{
    return real(files)->close(real(files), handle);
}

static int confined_list(struct files *files, const char *path, strings *names)
{
    struct error ignored;
    if (self(files)->visible && strcmp(path, ".") == 0) {
        VEC_EACH (name, self(files)->visible)
            VEC_PUSH(names, xstrdup(*name));
        return 0;
    }
    if (strcmp(path, ".") != 0 && !folder_is_folder(self(files)->folder, path))
        return -ENOENT;
    return answer(files, folder_list(self(files)->folder, path, names, &ignored) < 0 ? -EACCES : 0);
}

static int confined_stat(struct files *files, const char *path, struct file_info *info)
{
    char *resolved = folder_resolve(self(files)->folder, path);
    int result = resolved ? real(files)->stat(real(files), resolved, info) : -errno;
    free(resolved);
    return answer(files, result);
}

struct confined confined_to(struct folder *folder)
{
    return (struct confined){{.open = confined_open,
                              .read = confined_read,
                              .close = confined_close_file,
                              .list = confined_list,
                              .stat = confined_stat},
                             folder};
}

void confined_close(struct confined *confined)
{
    files_destroy(confined->real);
}

int restate_load_failure(int failure, const char *path, struct error *error)
{
    const char *cause = error->text + strnlen(error->text, strlen(path) + strlen(": "));
    if (failure != LOAD_DAMAGED)
        return fail_as(error, failure == LOAD_IO_ERROR ? READ_IO_ERROR : READ_UNCHECKED,
                       "was not checked: %s", cause);
    /* This only keeps the sentence from saying the word twice. */
    return fail(error, "is %s%s", starts_with(cause, "corrupt") ? "" : "corrupt: ", cause);
}
