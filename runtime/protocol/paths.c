#include "runtime/protocol/paths.h"

#include <errno.h>

char *path_join(const char *dir, const char *name)
{
    if (strcmp(dir, ".") == 0 || strcmp(name, ".") == 0)
        return xstrdup(strcmp(dir, ".") == 0 ? name : dir);
    return xjoin(dir, '/', name);
}

const char *path_last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_is_absent(int result)
{
    return result == -ENOENT || result == -ENOTDIR;
}

int path_make_folders(struct files *files, const char *path)
{
    int result = files->mkdir(files, path);
    if (result == -ENOENT && path_last_name(path) > path + 1) {
        AUTO_FREE char *parent = xstrndup(path, path_last_name(path) - path - 1);
        result = path_make_folders(files, parent);
        if (result >= 0)
            result = files->mkdir(files, path);
    }
    return result == 0 ? 1 : result == -EEXIST ? 0 : result;
}

static int remove_folder(struct files *files, const char *path, const struct removal_hook *hook)
{
    AUTO(strings_free) strings names = {0};
    int result = files->list(files, path, &names);
    for (size_t i = 0; result == 0 && i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        result = path_remove(files, inner, hook);
    }
    return result < 0 ? result : files->rmdir(files, path);
}

int path_remove(struct files *files, const char *path, const struct removal_hook *hook)
{
    struct file_info info;
    int result = files->stat(files, path, &info);
    if (result == 0 && info.folder) {
        result = remove_folder(files, path, hook);
    } else if (result == 0) {
        if (hook)
            hook->before_file(hook->context);
        result = files->unlink(files, path);
    }
    return path_is_absent(result) ? 0 : result;
}

static int match_below(struct files *files, const char *dir, const char *pattern,
                       struct fields fields, matches *found);

/* Goes on with the rest of the pattern, below a name that fits its first component. */
static int match_through(struct files *files, const char *dir, const char *name, const char *rest,
                         struct fields fields, matches *found)
{
    AUTO_FREE char *path = path_join(dir, name);
    if (*rest)
        return match_below(files, path, rest + 1, fields, found);
    VEC_PUSH(found, {xstrdup(path), fields});
    return 0;
}

static int match_below(struct files *files, const char *dir, const char *pattern,
                       struct fields fields, matches *found)
{
    const char *rest = pattern + strcspn(pattern, "/");
    AUTO_FREE char *component = xstrndup(pattern, rest - pattern);
    AUTO(strings_free) strings names = {0};
    int result = *rest && !strchr(component, '{')
                     ? match_through(files, dir, component, rest, fields, found)
                     : files->list(files, dir, &names);
    for (size_t i = 0; result == 0 && i < names.count; i++) {
        struct fields filled = fields;
        if (template_match(component, names.items[i], true, &filled) >= 0)
            result = match_through(files, dir, names.items[i], rest, filled, found);
    }
    return path_is_absent(result) ? 0 : result;
}

int path_match(struct files *files, const char *dir, const char *template,
               const struct fields *fields, matches *found)
{
    AUTO_FREE char *pattern = template_format(template, fields);
    return match_below(files, dir, pattern, *fields, found);
}

void matches_free(matches *found)
{
    VEC_EACH (match, found)
        free(match->path);
    VEC_FREE(found);
}
