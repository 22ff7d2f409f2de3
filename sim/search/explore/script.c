#include "sim/search/explore/script.h"

#include <strings.h>
#include <xxhash.h>

#include "runtime/base/rng.h"
#include "sim/scenario/layers.h"
#include "sim/scenario/matrix.h"
#include "sim/scenario/user_files.h"

static const char author[] = "(explore)";

struct node *script_value(const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_NEW(format);
    struct error error;
    struct node *value = document_parse_value(text, author, &error);
    if (!value)
        die("the search wrote bad YAML, %s: %s", text, error.text);
    return value;
}

bool script_added(const struct node *node)
{
    return node->place.file && strcmp(node->place.file, author) == 0;
}

static int keep_cell(const struct node *cell, const struct node *coordinates, void *context,
                     struct error *error)
{
    (void)coordinates;
    struct node **script = context;
    if (*script)
        return fail(error,
                    "explore takes one cell of a matrix; pick it with --set only.AXIS=LABEL");
    *script = node_copy(cell);
    return 0;
}

static void spell_out_launches(struct node *script)
{
    if (!node_get(script, "launches"))
        node_put(script, "launches", script_value("[{}]"));
    VEC_EACH (launch, &node_get(script, "launches")->children)
        if (!node_given(*launch))
            node_replace(*launch, node_new(NODE_MAP));
}

static void drop_commentary(struct node *script)
{
    document_drop_extensions(script);
    node_remove(script, "expect");
    node_remove(script, "description");
    node_remove(script, "report");
}

struct node *script_read(const char *path, const char *const *settings, size_t setting_count,
                         struct error *error)
{
    AUTO_NODE struct node *document = document_read(path, error);
    if (!document)
        return NULL;
    /* Reading it as `run` does gives the same errors, and makes the shape of the tree certain. */
    AUTO(scenarios_free) scenarios checked = {0};
    int status = scenario_from_document(document, path, settings, setting_count, &checked, error);
    if (status == 0 && scenario_is_real(&checked.items[0]))
        status = fail_at(error, node_near(document, "job")->place,
                         "this command searches the simulated job; for a real one, use crashtest");
    for (size_t i = 0; status == 0 && i < setting_count; i++)
        status = scenario_apply_setting(document, settings[i], error);
    struct node *script = NULL;
    if (status == 0)
        status = matrix_expand(document, keep_cell, &script, error);
    if (status == 0) {
        drop_commentary(script);
        spell_out_launches(script);
        status = user_files_anchor(script, path, error);
    }
    if (status == 0)
        return script;
    node_free(script);
    return NULL;
}

int script_bind(const struct node *script, scenarios *out, struct error *error)
{
    return scenario_from_document(script, author, NULL, 0, out, error);
}

size_t script_launch_count(const struct node *script)
{
    return node_get(script, "launches")->children.count;
}

struct node *script_launch(const struct node *script, size_t index)
{
    return node_get(script, "launches")->children.items[index];
}

void script_keep_launches(struct node *script, size_t count)
{
    while (script_launch_count(script) > count)
        node_free(node_detach(node_get(script, "launches"), script_launch(script, count)));
}

static uint64_t digest_node(uint64_t digest, const struct node *node)
{
    const char *const texts[] = {node->key ?: "", node->text ?: ""};
    digest = rng_derive(rng_derive(digest, node->kind), node->children.count);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        digest = XXH3_64bits_withSeed(texts[i], strlen(texts[i]), digest);
    VEC_EACH (child, &node->children)
        digest = digest_node(digest, *child);
    return digest;
}

/* Returns whether it left out a fault that the search added. */
static bool digest_launch(uint64_t *digest, const struct node *launch)
{
    bool added = false;
    VEC_EACH (each, &launch->children) {
        const struct node *setting = *each;
        if (strcmp(setting->key, "faults") != 0 && strcmp(setting->key, "before") != 0) {
            *digest = digest_node(*digest, setting);
            continue;
        }
        VEC_EACH (entry, &setting->children) {
            if (script_added(*entry))
                added = true;
            else
                *digest = digest_node(*digest + *setting->key, *entry);
        }
    }
    return added;
}

uint64_t *script_launch_keys(const struct node *script)
{
    uint64_t digest = 0;
    VEC_EACH (setting, &script->children)
        if (strcmp((*setting)->key, "launches") != 0)
            digest = digest_node(digest, *setting);
    uint64_t *keys = xcalloc(script_launch_count(script), sizeof *keys);
    for (size_t i = 0; i < script_launch_count(script); i++) {
        digest = rng_derive(digest, i);
        keys[i] = digest_launch(&digest, script_launch(script, i)) ? 0 : digest;
    }
    return keys;
}

bool script_sets(const struct node *script, const char *path)
{
    bool sets = node_find(script, path);
    for (size_t i = 0; i < script_launch_count(script); i++)
        sets |= node_find(script_launch(script, i), path) != NULL;
    return sets;
}

void script_set(struct node *layer, const char *path, struct node *value)
{
    struct error error;
    if (node_set(layer, path, value, &error) < 0)
        die("cannot set %s: %s", path, error.text);
}

void script_append(struct node *launch, const char *list, struct node *entry)
{
    if (!node_is(node_get(launch, list), NODE_LIST))
        node_put(launch, list, node_new(NODE_LIST));
    node_append(node_get(launch, list), entry);
}

static bool remove_within(struct node *parent, const struct node *node)
{
    VEC_EACH (each, &parent->children) {
        struct node *child = *each;
        if (child != node && !remove_within(child, node))
            continue;
        if (child == node || child->children.count == 0)
            node_free(node_detach(parent, child));
        return true;
    }
    return false;
}

void script_remove(struct node *layer, const struct node *node)
{
    remove_within(layer, node);
}

struct node *script_entry(const struct node *script, struct address address)
{
    return node_get(script_launch(script, address.launch), address.list)
        ->children.items[address.index];
}

addresses script_entries(const struct node *script)
{
    static const char *const lists[] = {"faults", "before"};
    addresses all = {0};
    for (size_t launch = script_launch_count(script); launch-- > 0;) {
        for (size_t i = 0; i < COUNT_OF(lists); i++) {
            const struct node *list = node_get(script_launch(script, launch), lists[i]);
            for (size_t index = list ? list->children.count : 0; index-- > 0;)
                VEC_PUSH(&all, {launch, lists[i], index});
        }
    }
    return all;
}

void script_remove_entry(struct node *script, struct address address)
{
    script_remove(script_launch(script, address.launch), script_entry(script, address));
}

static bool starts(const struct node *launch, const char *how)
{
    const struct node *start = node_get(launch, "start");
    return strcasecmp(node_given(start) ? start->text : "auto", how) == 0;
}

void script_insert_relaunch(struct node *script, size_t index)
{
    struct node *again = node_copy(script_launch(script, index));
    /* The flag is about a new run's own start; a resume that kept it would reset again. */
    if (starts(again, "fresh") || starts(again, "warm"))
        node_remove(again, "reset_param_version");
    node_remove(again, "before");
    node_remove(again, "faults");
    node_put(again, "start", script_value("auto"));
    node_insert(node_get(script, "launches"), index + 1, again);
}

static const char *folder_of(const struct node *script, const struct node *launch)
{
    const struct node *dir =
        node_find(launch, "checkpoint.dir") ?: node_find(script, "checkpoint.dir");
    return dir ? dir->text : "";
}

void script_ensure_relaunch(struct node *script, size_t index)
{
    struct node *next =
        index + 1 < script_launch_count(script) ? script_launch(script, index + 1) : NULL;
    if (!next || starts(next, "fresh") || starts(next, "warm") ||
        strcmp(folder_of(script, next), folder_of(script, script_launch(script, index))) != 0)
        script_insert_relaunch(script, index);
    else if (starts(next, "resume"))
        /* The fault may strike before the first save, and then a resume is right to fail. */
        node_put(next, "start", script_value("auto"));
}
