/* Where the user's own files are: a TF_CONFIG, or a plug-in. */
#include "sim/scenario/user_files.h"

#include <errno.h>
#include <libgen.h>
#include <unistd.h>

#include "sim/scenario/keys.h"

static bool exists_in(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

char *binder_folder(struct binder *binder, const struct node *node, const strings *names)
{
    AUTO_FREE char *copy = xstrdup(binder->scenario->path);
    const char *beside = dirname(copy);
    if (!from_command_line(node))
        return xstrdup(beside);
    VEC_EACH (name, names)
        if (exists_in(beside, *name) && !exists_in(".", *name))
            return xstrdup(beside);
    return xstrdup(".");
}

char *binder_find_file(struct binder *binder, const struct node *node, const char *name)
{
    if (*name == '/')
        return xstrdup(name);
    AUTO_FREE char *folder = binder_folder(binder, node, &(strings){(char **)&name, 1});
    return xasprintf("%s/%s", folder, strncmp(name, "./", 2) == 0 ? name + 2 : name);
}

/* Takes `relative` over. */
static int put_absolute(struct binder *binder, struct node *map, const char *key, char *relative)
{
    AUTO_FREE char *absolute = realpath(relative, NULL);
    int status =
        absolute ? 0 : reject(binder, map, "cannot find %s: %s", relative, strerror(errno));
    if (absolute)
        node_put(map, key, node_text("%s", absolute));
    free(relative);
    return status;
}

static int anchor_plugin(struct binder *binder, struct node *decision)
{
    if (node_is(decision, NODE_TEXT) && plugin_implied_key(decision->text))
        node_wrap(decision, plugin_implied_key(decision->text));
    if (!node_is(decision, NODE_MAP))
        return 0;
    const struct node *folder = node_get(decision, "folder");
    if (node_given(folder))
        return put_absolute(binder, decision, "folder",
                            binder_find_file(binder, folder, folder->text));
    const struct node *named = node_get(decision, "command") ?: node_get(decision, "python") ?: node_get(decision, "library");
    AUTO(strings_free) strings files = {0};
    VEC_EACH (word, &named->children)
        VEC_PUSH(&files, xstrdup((*word)->text));
    if (named->kind == NODE_TEXT)
        VEC_PUSH(&files, xstrndup(named->text, strcspn(named->text, ":")));
    return put_absolute(binder, decision, "folder", binder_folder(binder, named, &files));
}

static int anchor_layer(struct binder *binder, struct node *layer)
{
    const struct node *config = node_get(layer, "tf_config");
    if (node_is(config, NODE_TEXT) && !strchr(config->text, '{') &&
        put_absolute(binder, layer, "tf_config", binder_find_file(binder, config, config->text)) <
            0)
        return -1;
    const struct node *protocol = node_get(layer, "protocol");
    for (enum decision_kind kind = 0; kind < DECISION_KINDS; kind++)
        if (anchor_plugin(binder, node_get(protocol, decision_kind_names[kind])) < 0)
            return -1;
    struct node *defaults = node_get(protocol, "defaults");
    return defaults ? anchor_layer(binder, defaults) : 0;
}

int user_files_anchor(struct node *scenario, const char *path, struct error *error)
{
    struct binder binder = {&(struct scenario){.path = (char *)path}, .error = error};
    const struct node *launches = node_get(scenario, "launches");
    int status = anchor_layer(&binder, scenario);
    for (size_t i = 0; status == 0 && launches && i < launches->children.count; i++)
        status = anchor_layer(&binder, launches->children.items[i]);
    return status;
}
