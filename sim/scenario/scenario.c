#include "sim/scenario/scenario.h"

#include <inttypes.h>

#include "sim/base/parse.h"
#include "sim/scenario/keys.h"
#include "sim/scenario/layers.h"
#include "sim/scenario/matrix.h"

static void launch_free(struct launch *launch)
{
    VEC_FREE(&launch->job.model.params);
    VEC_FREE(&launch->job.protocol.save);
    VEC_FREE(&launch->job.protocol.restore);
    VEC_FREE(&launch->job.start.from);
    VEC_FREE(&launch->before);
    VEC_FREE(&launch->faults);
    real_job_free(&launch->real);
    strings_free(&launch->carried_parts);
    strings_free(&launch->hosts);
    strings_free(&launch->notes);
}

static void scenario_free(struct scenario *scenario)
{
    VEC_EACH (launch, &scenario->launches)
        launch_free(launch);
    VEC_FREE(&scenario->launches);
    VEC_FREE(&scenario->coordinates);
    VEC_FREE(&scenario->expect.start_versions);
    VEC_FREE(&scenario->expect.saved);
    VEC_FREE(&scenario->expect.checkpoints.steps);
    VEC_FREE(&scenario->expect.evaluated.steps);
    strings_free(&scenario->expect.warnings_include);
    strings_free(&scenario->texts);
}

void scenarios_free(scenarios *list)
{
    VEC_EACH (scenario, list)
        scenario_free(scenario);
    VEC_FREE(list);
}

/* Comes before all else, since a newer file's keys may be unknown here. */
static int check_version(const struct node *document, struct error *error)
{
    const struct node *node = node_get(document, "version");
    int64_t version;
    if (!node)
        return 0;
    if (parse_integer(node->text, &version, error) < 0 || version < 1)
        return fail_at(error, node->place, "version is the scenario format's, such as %d",
                       SCENARIO_VERSION);
    if (version > SCENARIO_VERSION)
        return fail_at(error, node->place,
                       "the scenario has format version %" PRId64
                       ", and this ckptsim reads up to %d; upgrade it",
                       version, SCENARIO_VERSION);
    return 0;
}

/* A key at the wrong level deserves better than the nearest spelling. */
static int check_level(const struct section *level, const struct section *other, const char *hint,
                       const struct node *node, struct error *error)
{
    VEC_EACH (entry, &node->children) {
        const char *key = (*entry)->key;
        if (node->kind == NODE_MAP && !section_key(level, key) && section_key(other, key))
            return fail_at(error, (*entry)->key_place, "'%s' belongs %s", key, hint);
    }
    return 0;
}

static int check_top_level(const struct node *document, struct error *error)
{
    const struct section *top = &scenario_section;
    if (check_level(top, &launch_section, "in an entry of 'launches'", document, error) < 0 ||
        check_level(top, &expect_section, "under 'expect'", document, error) < 0)
        return -1;
    return check_keys(top, document, error);
}

static int bind_launch(struct binder *binder, const struct node *document, const struct node *node)
{
    if (check_level(&launch_section, &scenario_section, "at the top of the scenario", node,
                    binder->error) < 0 ||
        check_keys(&launch_section, node, binder->error) < 0)
        return -1;
    AUTO_NODE struct node *flat = launch_flatten(document, node, binder->error);
    if (!flat)
        return -1;
    binder->launch = VEC_ADD(&binder->scenario->launches);
    bool is_real = node_given(node_get(flat, "job"));
    if (binder->scenario->launches.count > 1 && is_real != scenario_is_real(binder->scenario))
        return reject(binder, node, "either every launch has a 'job', or none has");
    if (is_real &&
        (real_job_check_keys(binder, document) < 0 || real_job_check_keys(binder, node) < 0))
        return -1;
    return bind_rows(binder, &launch_section, flat, binder->launch);
}

static int bind_scenario(struct binder *binder, const struct node *document)
{
    struct scenario *scenario = binder->scenario;
    const struct node nothing = {NODE_MAP, document->place, (char *)""};
    if (check_top_level(document, binder->error) < 0 ||
        bind_rows(binder, &header_section, document, scenario) < 0)
        return -1;
    scenario->watchdog_given = node_get(document, "watchdog") != NULL;
    if (!scenario->description)
        scenario->description = binder_keep(binder, xstrdup(""));

    const struct node *launches = node_get(document, "launches");
    if (!launches) {
        if (bind_launch(binder, document, &nothing) < 0)
            return -1;
    } else if (launches->kind != NODE_LIST || launches->children.count == 0 ||
               launches->children.count > MAX_LAUNCHES) {
        return reject(binder, launches, "launches takes a list of 1 to %d, each starting with '- '",
                      MAX_LAUNCHES);
    } else {
        VEC_EACH (launch, &launches->children)
            if (bind_launch(binder, document, *launch) < 0)
                return -1;
    }

    const struct node *expect = node_get(document, "expect");
    scenario->expect = (struct expect){.resumed_from = UNCHECKED,
                                       .start_step = UNCHECKED,
                                       .end_step = UNCHECKED,
                                       .resumed_from_save = UNCHECKED};
    return bind_section(binder, &expect_section, expect ? expect : &nothing, &scenario->expect);
}

static void name_cell(struct binder *binder, const struct node *coordinates)
{
    struct scenario *scenario = binder->scenario;
    VEC_EACH (entry, &coordinates->children)
        VEC_PUSH(&scenario->coordinates, {binder_keep(binder, xstrdup((*entry)->key)),
                                          binder_keep(binder, xstrdup((*entry)->text))});
    scenario->cell = binder_keep(binder, cell_name(coordinates));
    char *labels = binder_keep(binder, node_format_line(coordinates));
    scenario->cell_setting = binder_keep(binder, xasprintf("only=%s", labels));
}

struct scenario_reader {
    const char *path;
    scenarios *out;
};

static int add_scenario(const struct node *document, const struct node *coordinates, void *context,
                        struct error *error)
{
    const struct scenario_reader *reading = context;
    struct scenario scenario = {0};
    struct binder binder = {&scenario, .error = error};
    scenario.path = binder_keep(&binder, xstrdup(reading->path));
    if (coordinates->children.count > 0)
        name_cell(&binder, coordinates);
    if (bind_scenario(&binder, document) < 0) {
        scenario_free(&scenario);
        return -1;
    }
    VEC_PUSH(reading->out, scenario);
    return 0;
}

int scenario_from_document(const struct node *document, const char *path,
                           const char *const *settings, size_t setting_count, scenarios *out,
                           struct error *error)
{
    if (document->kind == NODE_NULL)
        return fail_at(error, document->place, "the scenario is empty; `ckptsim init` writes one");
    if (document->kind != NODE_MAP)
        return check_keys(&scenario_section, document, error);
    AUTO_NODE struct node *copy = node_copy(document);
    int status = 0;
    for (size_t i = 0; status == 0 && i < setting_count; i++)
        status = scenario_apply_setting(copy, settings[i], error);
    document_drop_extensions(copy);
    if (status == 0)
        status = check_version(copy, error);
    if (status == 0)
        status = check_top_level(copy, error);
    size_t count_before = out->count;
    if (status == 0)
        status = matrix_expand(copy, add_scenario, &(struct scenario_reader){path, out}, error);
    while (status < 0 && out->count > count_before)
        scenario_free(&out->items[--out->count]);
    return status;
}

int scenario_parse(const char *text, size_t size, const char *path, const char *const *settings,
                   size_t setting_count, scenarios *out, struct error *error)
{
    AUTO_NODE struct node *root = document_parse(text, size, path, error);
    return root ? scenario_from_document(root, path, settings, setting_count, out, error) : -1;
}

int scenario_read(const char *path, const char *const *settings, size_t setting_count,
                  scenarios *out, struct error *error)
{
    AUTO_NODE struct node *root = document_read(path, error);
    return root ? scenario_from_document(root, path, settings, setting_count, out, error) : -1;
}
