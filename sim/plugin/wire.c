#include "sim/plugin/wire.h"

#include "sim/base/encode.h"
#include "sim/plugin/record.h"

#define MEMBER(record, name, ...)                                                                  \
    {                                                                                              \
#name, offsetof(struct ckptsim_##record, name), __VA_ARGS__                                \
    }
#define MEMBERS(...) ((const struct member[]){__VA_ARGS__, {0}})
#define NO_MEMBERS ((const struct member[]){{0}})

static const char *const starts[] = {"fresh", "resume", "warm", NULL};
static const char *const roles[] = {"ps", "worker", "chief", "evaluator", NULL};
static const char *const recoveries[] = {"continue", "rollback", "abort", NULL};

static const struct member checkpoint_members[] = {
    MEMBER(checkpoint, name, MEMBER_TEXT),
    MEMBER(checkpoint, number, MEMBER_NUMBER),
    MEMBER(checkpoint, sequence, MEMBER_NUMBER),
    MEMBER(checkpoint, run, MEMBER_NUMBER),
    MEMBER(checkpoint, modified_ns, MEMBER_NUMBER),
    MEMBER(checkpoint, remembered, MEMBER_NUMBER),
    MEMBER(checkpoint, valid, MEMBER_FLAG),
    MEMBER(checkpoint, pointed_at, MEMBER_FLAG),
    {0},
};

static const struct member rebased_members[] = {
    MEMBER(rebased_param, worker_version, MEMBER_NUMBER, .optional = true),
    MEMBER(rebased_param, ps_version, MEMBER_NUMBER, .optional = true),
    MEMBER(rebased_param, keep_values, MEMBER_FLAG, .optional = true),
    {0},
};

static const struct member rebase_query_members[] = {
    MEMBER(rebase_query, start, MEMBER_CHOICE, starts),
    MEMBER(rebase_query, start_step, MEMBER_NUMBER),
    MEMBER(rebase_query, reset_param_version, MEMBER_TRISTATE),
    MEMBER(rebase_query, has_from, MEMBER_FLAG),
    MEMBER(rebase_query, samples_per_step, MEMBER_NUMBER),
    MEMBER(rebase_query, checkpoint_step, MEMBER_NUMBER),
    MEMBER(rebase_query, checkpoint_schedule_step, MEMBER_NUMBER),
    MEMBER(rebase_query, checkpoint_data_position, MEMBER_NUMBER),
    {0},
};

static const struct member rebase_option_members[] = {
    MEMBER(rebase_answer, schedule_step, MEMBER_NUMBER, .optional = true),
    MEMBER(rebase_answer, data_position, MEMBER_NUMBER, .optional = true),
    MEMBER(rebase_answer, keep_optimizer, MEMBER_TRISTATE, .optional = true),
    MEMBER(rebase_answer, keep_generator, MEMBER_TRISTATE, .optional = true),
    {0},
};

/* select and prune: JSON names a checkpoint where C gives its index. */

static void write_checkpoints(const struct ckptsim_checkpoint *all, size_t count, json_t *json)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, record_write(checkpoint_members, &all[i], json_object()));
    json_object_set_new(json, "checkpoints", list);
}

static int read_checkpoints(json_t *json, struct exchange *exchange, size_t *count,
                            struct error *error)
{
    json_t *list = json_object_get(json, "checkpoints");
    *count = json_array_size(list);
    struct ckptsim_checkpoint *all = exchange->query_items = xcalloc(*count + 1, sizeof *all);
    for (size_t i = 0; i < *count; i++)
        if (record_read(checkpoint_members, json_array_get(list, i), &all[i], error) < 0)
            return -1;
    return 0;
}

static int64_t find_checkpoint(const struct ckptsim_checkpoint *all, size_t count,
                               const json_t *name)
{
    for (size_t i = 0; json_is_string(name) && i < count; i++)
        if (strcmp(all[i].name, json_string_value(name)) == 0)
            return (int64_t)i;
    return CKPTSIM_NONE;
}

/* Marks in `chosen` the checkpoints that the answer lists; `order`, if given, gets them in turn. */
static int read_names(const struct ckptsim_checkpoint *all, size_t count, json_t *json,
                      const char *key, bool *chosen, size_t *order, struct error *error)
{
    json_t *list = json_object_get(json, key);
    if (!json_is_array(list))
        return fail(error, "\"%s\" must be a list of checkpoints' names", key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        int64_t found = find_checkpoint(all, count, json_array_get(list, i));
        if (found == CKPTSIM_NONE)
            return fail(error, "item %zu of \"%s\" is not the name of a listed checkpoint", i, key);
        if (chosen[found])
            return fail(error, "\"%s\" names %s twice", key, all[found].name);
        chosen[found] = true;
        if (order)
            order[i] = found;
    }
    return 0;
}

static void write_select_query(const void *query, json_t *json)
{
    const struct ckptsim_select_query *select = query;
    write_checkpoints(select->checkpoints, select->count, json);
}

static int read_select_query(json_t *json, struct exchange *exchange, struct error *error)
{
    struct ckptsim_select_query *query = &exchange->query.select;
    int status = read_checkpoints(json, exchange, &query->count, error);
    query->checkpoints = exchange->query_items;
    exchange->answer.select.order = exchange->answer_items =
        xcalloc(query->count + 1, sizeof(size_t));
    return status;
}

static void write_select_answer(const void *query, const void *answer, json_t *json)
{
    const struct ckptsim_select_query *select = query;
    const struct ckptsim_select_answer *chosen = answer;
    json_t *list = json_array();
    for (size_t i = 0; i < chosen->count; i++)
        json_array_append_new(list, json_text(select->checkpoints[chosen->order[i]].name));
    json_object_set_new(json, "order", list);
}

static int read_select_answer(const void *query, json_t *json, void *answer, struct error *error)
{
    const struct ckptsim_select_query *select = query;
    struct ckptsim_select_answer *chosen = answer;
    AUTO_FREE bool *seen = xcalloc(select->count + 1, sizeof *seen);
    int status =
        read_names(select->checkpoints, select->count, json, "order", seen, chosen->order, error);
    chosen->count = status < 0 ? 0 : json_array_size(json_object_get(json, "order"));
    return status;
}

static void write_prune_query(const void *query, json_t *json)
{
    const struct ckptsim_prune_query *prune = query;
    write_checkpoints(prune->checkpoints, prune->count, json);
    json_object_set_new(
        json, "saving",
        json_text(prune->saving == CKPTSIM_NONE ? NULL : prune->checkpoints[prune->saving].name));
}

static int read_prune_query(json_t *json, struct exchange *exchange, struct error *error)
{
    struct ckptsim_prune_query *query = &exchange->query.prune;
    if (read_checkpoints(json, exchange, &query->count, error) < 0)
        return -1;
    query->checkpoints = exchange->query_items;
    query->saving =
        find_checkpoint(query->checkpoints, query->count, json_object_get(json, "saving"));
    exchange->answer.prune.remove = exchange->answer_items =
        xcalloc(query->count + 1, sizeof(bool));
    return 0;
}

static void write_prune_answer(const void *query, const void *answer, json_t *json)
{
    const struct ckptsim_prune_query *prune = query;
    json_t *list = json_array();
    for (size_t i = 0; i < prune->count; i++)
        if (((const struct ckptsim_prune_answer *)answer)->remove[i])
            json_array_append_new(list, json_text(prune->checkpoints[i].name));
    json_object_set_new(json, "remove", list);
}

static int read_prune_answer(const void *query, json_t *json, void *answer, struct error *error)
{
    const struct ckptsim_prune_query *prune = query;
    return read_names(prune->checkpoints, prune->count, json, "remove",
                      ((struct ckptsim_prune_answer *)answer)->remove, NULL, error);
}

/* rebase: JSON has the parameters by name. */

static void write_rebase_query(const void *query, json_t *json)
{
    const struct ckptsim_rebase_query *rebase = query;
    json_t *params = json_object();
    for (size_t i = 0; i < rebase->count; i++)
        json_object_set_new(params, rebase->params[i].name,
                            number_write(rebase->params[i].version));
    json_object_set_new(json, "params", params);
}

static int read_rebase_query(json_t *json, struct exchange *exchange, struct error *error)
{
    (void)error;
    json_t *params = json_object_get(json, "params"), *version;
    size_t room = json_object_size(params) + 1, count = 0;
    struct ckptsim_saved_param *saved = exchange->query_items = xcalloc(room, sizeof *saved);
    struct ckptsim_rebased_param *blank = exchange->answer_items = xcalloc(room, sizeof *blank);
    const char *name;
    json_object_foreach (params, name, version) {
        saved[count++] = (struct ckptsim_saved_param){
            name, json_is_null(version) ? CKPTSIM_NONE : json_integer_value(version)};
    }
    exchange->query.rebase.params = saved;
    exchange->query.rebase.count = count;
    exchange->answer.rebase = rebase_blank_answer(blank, count);
    return 0;
}

static void write_rebase_answer(const void *query, const void *answer, json_t *json)
{
    const struct ckptsim_rebase_query *rebase = query;
    const struct ckptsim_rebase_answer *rebased = answer;
    json_t *params = json_object();
    for (size_t i = 0; i < rebase->count; i++)
        json_object_set_new(params, rebase->params[i].name,
                            record_write(rebased_members, &rebased->params[i], json_object()));
    json_object_set_new(json, "params", params);
    record_write(rebase_option_members, answer, json);
}

static int read_rebased_params(const struct ckptsim_rebase_query *query, json_t *params,
                               struct ckptsim_rebase_answer *answer, struct error *error)
{
    if (params && !json_is_object(params))
        return fail(error, "\"params\" must be an object");
    rebase_standard_params(query, answer);
    size_t known = 0;
    for (size_t i = 0; i < query->count; i++) {
        const char *name = query->params[i].name;
        json_t *param = json_object_get(params, name);
        if (param && !json_is_object(param))
            return fail(error, "\"params\" has no object for %s", name);
        if (param && record_read(rebased_members, param, &answer->params[i], error) < 0)
            return fail_within(error, "%s", name);
        known += param != NULL;
    }
    if (json_object_size(params) > known)
        return fail(error, "\"params\" has a name that the question does not");
    return 0;
}

/* An answer may have keys of its own, unless one looks like a key that has a default to hide it. */
static bool is_misspelt_option(const char *key)
{
    static const char *const stems[] = {"param", "sched", "lr",  "data", "posit",
                                        "keep",  "optim", "gen", "rng"};
    if (strcmp(key, "params") == 0 || member_named(rebase_option_members, key) ||
        member_named(rebase_query_members, key))
        return false;
    for (const char *word = key; word; word = strchr(word, '_') ? strchr(word, '_') + 1 : NULL)
        for (size_t i = 0; i < COUNT_OF(stems); i++)
            if (strncasecmp(word, stems[i], strlen(stems[i])) == 0)
                return true;
    return false;
}

static int read_rebase_answer(const void *query, json_t *json, void *answer, struct error *error)
{
    json_auto_t *options = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value) {
        if (is_misspelt_option(key))
            return fail(error,
                        "\"%s\" is no key of the answer; it may have step, params, schedule_step, "
                        "data_position, keep_optimizer and keep_generator",
                        key);
        if (member_named(rebase_option_members, key))
            json_object_set(options, key, value);
    }
    if (record_read(rebase_option_members, options, answer, error) < 0)
        return -1;
    return read_rebased_params(query, json_object_get(json, "params"), answer, error);
}

static int read_admit_query(json_t *json, struct exchange *exchange, struct error *error)
{
    (void)json;
    (void)error;
    exchange->answer.admit.lr_scale = 1;
    return 0;
}

/* The members are a query's or an answer's plain fields, and the functions do the rest. */
static const struct format {
    const struct member *query, *answer;
    int (*read_query)(json_t *json, struct exchange *exchange, struct error *error);
    void (*write_query)(const void *query, json_t *json);
    int (*read_answer)(const void *query, json_t *json, void *answer, struct error *error);
    void (*write_answer)(const void *query, const void *answer, json_t *json);
} formats[DECISION_KINDS] = {
    [DECIDE_SELECT] = {NO_MEMBERS, NO_MEMBERS, read_select_query, write_select_query,
                       read_select_answer, write_select_answer},
    [DECIDE_REBASE] = {rebase_query_members, MEMBERS(MEMBER(rebase_answer, step, MEMBER_NUMBER)),
                       read_rebase_query, write_rebase_query, read_rebase_answer,
                       write_rebase_answer},
    [DECIDE_PRUNE] = {MEMBERS(MEMBER(prune_query, keep, MEMBER_NUMBER)), NO_MEMBERS,
                      read_prune_query, write_prune_query, read_prune_answer, write_prune_answer},
    [DECIDE_ADMIT] = {MEMBERS(MEMBER(admit_query, gradient_version, MEMBER_NUMBER),
                              MEMBER(admit_query, ps_version, MEMBER_NUMBER),
                              MEMBER(admit_query, staleness_bound, MEMBER_NUMBER),
                              MEMBER(admit_query, async, MEMBER_FLAG),
                              MEMBER(admit_query, lr_staleness_modulation, MEMBER_FLAG)),
                      MEMBERS(MEMBER(admit_answer, accept, MEMBER_FLAG),
                              MEMBER(admit_answer, lr_scale, MEMBER_REAL, .optional = true)),
                      read_admit_query},
    [DECIDE_READY] = {MEMBERS(MEMBER(ready_query, name, MEMBER_TEXT),
                              MEMBER(ready_query, worker_version, MEMBER_NUMBER),
                              MEMBER(ready_query, pushed_version, MEMBER_NUMBER),
                              MEMBER(ready_query, step, MEMBER_NUMBER)),
                      MEMBERS(MEMBER(ready_answer, ready, MEMBER_FLAG))},
    [DECIDE_ON_DEATH] = {MEMBERS(MEMBER(on_death_query, role, MEMBER_CHOICE, roles),
                                 MEMBER(on_death_query, index, MEMBER_INT),
                                 MEMBER(on_death_query, step, MEMBER_NUMBER)),
                         MEMBERS(MEMBER(on_death_answer, recovery, MEMBER_CHOICE, recoveries))},
};

json_t *wire_write_query(enum decision_kind kind, const void *query)
{
    json_t *json = json_pack("{ss}", "decision", decision_kind_names[kind]);
    record_write(formats[kind].query, query, json);
    if (formats[kind].write_query)
        formats[kind].write_query(query, json);
    return json;
}

int wire_read_answer(enum decision_kind kind, const void *query, json_t *json, void *answer,
                     struct error *error)
{
    if (record_read(formats[kind].answer, json, answer, error) < 0)
        return -1;
    return formats[kind].read_answer ? formats[kind].read_answer(query, json, answer, error) : 0;
}

int wire_read_query(enum decision_kind kind, json_t *json, struct exchange *exchange,
                    struct error *error)
{
    memset(exchange, 0, sizeof *exchange);
    if (record_read(formats[kind].query, json, &exchange->query, error) < 0)
        return -1;
    return formats[kind].read_query ? formats[kind].read_query(json, exchange, error) : 0;
}

json_t *wire_write_answer(enum decision_kind kind, const void *query, const void *answer)
{
    json_t *json = record_write(formats[kind].answer, answer, json_object());
    if (formats[kind].write_answer)
        formats[kind].write_answer(query, answer, json);
    return json;
}

void exchange_free(struct exchange *exchange)
{
    free(exchange->query_items);
    free(exchange->answer_items);
}
