#include "sim/scenario/suite.h"

#include <strings.h>
#include <sys/stat.h>

#include "sim/base/fs.h"

enum { MAX_FOLDER_DEPTH = 32 };

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static int find_files(const char *folder, int depth, strings *files, struct error *error)
{
    if (depth > MAX_FOLDER_DEPTH)
        return fail(error, "%s: folders nest more than %d deep; is a link circular?", folder,
                    MAX_FOLDER_DEPTH);
    AUTO(strings_free) strings names = {0};
    int status = fs_list(folder, &names, error);
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        const char *name = names.items[i];
        const char *extension = strrchr(name, '.');
        AUTO_FREE char *path =
            xasprintf("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
        if (name[0] != '.' && is_folder(path))
            status = find_files(path, depth + 1, files, error);
        else if (name[0] != '.' && extension &&
                 (strcasecmp(extension, ".yaml") == 0 || strcasecmp(extension, ".yml") == 0))
            VEC_PUSH(files, xstrdup(path));
    }
    return status;
}

int suite_read(const char *const *paths, size_t count, const char *const *settings,
               size_t setting_count, scenarios *out, struct error *error)
{
    AUTO(strings_free) strings files = {0};
    int status = 0;
    for (size_t i = 0; status == 0 && i < count; i++) {
        size_t before = files.count;
        if (!is_folder(paths[i]))
            VEC_PUSH(&files, xstrdup(paths[i]));
        else if ((status = find_files(paths[i], 0, &files, error)) == 0 && files.count == before)
            status = fail(error, "%s holds no scenario (*.yaml or *.yml)", paths[i]);
    }
    for (size_t i = 0; status == 0 && i < files.count; i++)
        status = scenario_read(files.items[i], settings, setting_count, out, error);
    return status;
}
