/* A decision: a built-in's name, or the user's own logic. */
#include <sys/param.h>

#include "runtime/base/clock.h"
#include "sim/plugin/plugin.h"
#include "sim/scenario/keys.h"

struct plugin_keys {
    enum plugin_kind kind;
    char *target; /* the library, or module:function */
    strings command;
    char *interpreter, *folder;
    int64_t import_timeout;
};

#define AT(field) offsetof(struct plugin_keys, field)
static const struct key shared_keys[] = {
    {"folder", &key_text, AT(folder), NULL, "where it starts; the scenario's folder by default"},
    {0},
};

static const struct section shared_section = {"a plug-in", shared_keys};

static const struct key library_keys[] = {
    {"library", &key_text, AT(target), NULL, "a shared library, built against ckptsim_plugin.h"},
    {NULL, &key_include, .section = &shared_section},
    {0},
};

static const struct key command_keys[] = {
    {"command", &key_texts, AT(command), NULL,
     "a program and its arguments; it answers each line of JSON with one line"},
    {NULL, &key_include, .section = &shared_section},
    {0},
};

static const struct key python_keys[] = {
    {"python", &key_text, AT(target), NULL, "`module:function` or `file.py:function`"},
    {"interpreter", &key_text, AT(interpreter), "python3", "the Python that imports it"},
    {"import_timeout", &key_duration, AT(import_timeout), "2m", "real time for the import",
     MILLISECOND, MAX_DURATION},
    {NULL, &key_include, .section = &shared_section},
    {0},
};
#undef AT

static const struct section plugin_kinds[] = {
    [PLUGIN_LIBRARY] = {"a library", library_keys},
    [PLUGIN_COMMAND] = {"a command", command_keys},
    [PLUGIN_PYTHON] = {"a Python function", python_keys},
    {0},
};

static const struct section plugin_section = {"a plug-in", .kinds = plugin_kinds};

static int list_words(struct binder *binder, const struct node *node, struct plugin_keys *keys,
                      struct plugin_source *source)
{
    if (keys->kind == PLUGIN_COMMAND) {
        VEC_EACH (word, &keys->command)
            VEC_PUSH(&source->words, xstrdup(*word));
        if (!node_is(node_get(node, "command"), NODE_LIST) || keys->command.count == 0)
            return reject(binder, node, "command takes a list, as in [python3, policy.py]");
    } else if (keys->kind == PLUGIN_LIBRARY) {
        /* Given no slash, the loader would search the system's libraries. */
        VEC_PUSH(&source->words,
                 xasprintf("%s%s", strchr(keys->target, '/') ? "" : "./", keys->target));
    } else {
        const char *colon = strrchr(keys->target, ':');
        if (!colon || colon == keys->target || !colon[1])
            return reject(binder, node, "name the Python function too, as in policy.py:rebase");
        source->function = colon + 1;
        VEC_PUSH(&source->words, xstrdup(keys->interpreter));
        VEC_PUSH(&source->words, xstrndup(keys->target, colon - keys->target));
    }
    return 0;
}

static char *join_words(const strings *words)
{
    struct buffer text = {0};
    VEC_EACH (word, words)
        buffer_printf(&text, "%s%s", text.size ? " " : "", *word);
    return buffer_take(&text);
}

/* `node` is a mapping of plugin_section. */
static int bind_plugin(struct binder *binder, const struct key *key, const struct node *node,
                       struct decision *decision)
{
    struct plugin_keys keys = {0};
    struct plugin_source source = {0};
    int status = bind_section(binder, &plugin_section, node, &keys);
    if (status == 0)
        status = list_words(binder, node, &keys, &source);
    if (status == 0) {
        const struct node *named = node_get(node, plugin_kinds[keys.kind].keys[0].name);
        source.kind = keys.kind;
        source.folder = binder_keep(
            binder, keys.folder ? binder_find_file(binder, node_get(node, "folder"), keys.folder)
                                : binder_folder(binder, named, &source.words));
        source.answer_timeout = binder->scenario->watchdog;
        source.load_timeout =
            keys.import_timeout ? keys.import_timeout : MAX(source.answer_timeout, 10 * SECOND);
        decision->name = keys.target ? keys.target : binder_keep(binder, join_words(&keys.command));
        if (plugin_open(&source, decision_kind_named(key->name), decision, binder->error) < 0)
            status = reject(binder, named, "%s (%s): %s", key->name, decision->name,
                            binder->error->text);
    }
    strings_free(&keys.command);
    strings_free(&source.words);
    return status;
}

static void list_builtins(const struct key *key, strings *names)
{
    for (const struct builtin_decision *builtin = builtin_decisions; builtin->name; builtin++)
        if (plugin_supplies(&builtin->functions, decision_kind_named(key->name)))
            VEC_PUSH(names, xstrdup(builtin->name));
}

static int bind_builtin(struct binder *binder, const struct key *key, const struct node *node,
                        struct decision *decision)
{
    if (decision_find(decision_kind_named(key->name), node->text, decision))
        return 0;
    AUTO(strings_free) strings names = {0};
    list_builtins(key, &names);
    choose_word(node->text, node->place, key->name, &names, binder->error);
    return -1;
}

const char *plugin_implied_key(const char *text)
{
    const char *name = strrchr(text, '/'), *extension = strrchr(text, '.');
    if (strchr(name ? name : text, ':') || (extension && strcmp(extension, ".py") == 0))
        return "python";
    return name || extension ? "library" : NULL;
}

static int bind_decision(struct binder *binder, const struct key *key, const struct node *node,
                         void *field)
{
    if (node->kind == NODE_MAP)
        return bind_plugin(binder, key, node, field);
    if (node->kind != NODE_TEXT)
        return reject_type(binder, key, node);
    /* A suite that is written for the user's logic must not pass by testing a built-in. */
    if (*node->text && node->text[strlen(node->text) - 1] == '?')
        return reject(binder, node,
                      "this line is a placeholder, so none of your code would be tested. Make it\n"
                      "  %s: policy.py:%s\n"
                      "with your own file and function, or add --set protocol.%s=policy.py:%s",
                      key->name, key->name, key->name, key->name);
    if (!plugin_implied_key(node->text))
        return bind_builtin(binder, key, node, field);
    AUTO_NODE struct node *spelt_out = node_copy(node);
    node_wrap(spelt_out, plugin_implied_key(node->text));
    return bind_plugin(binder, key, spelt_out, field);
}

const struct key_type key_decision = {"a plug-in, or a built-in's name", bind_decision,
                                      "{'type': 'string', 'pattern': '[./:]'}",
                                      .list_words = list_builtins, .section = &plugin_section};
