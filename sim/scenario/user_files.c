/* Where the user's own files are: a TF_CONFIG, or a plug-in. */
#include <libgen.h>
#include <unistd.h>

#include "sim/scenario/keys.h"

static bool exists_in(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

char *binder_folder(struct binder *binder, const struct node *node, const strings *names)
{
    char *copy = xstrdup(binder->scenario->path), *beside = xstrdup(dirname(copy));
    free(copy);
    if (!from_command_line(node))
        return beside;
    VEC_EACH (name, names)
        if (exists_in(beside, *name) && !exists_in(".", *name))
            return beside;
    free(beside);
    return xstrdup(".");
}

char *binder_find_file(struct binder *binder, const struct node *node, const char *name)
{
    if (*name == '/')
        return xstrdup(name);
    char *folder = binder_folder(binder, node, &(strings){(char **)&name, 1});
    char *path = xasprintf("%s/%s", folder, strncmp(name, "./", 2) == 0 ? name + 2 : name);
    free(folder);
    return path;
}
