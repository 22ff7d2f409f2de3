/* The model's tensors and tables. */
#include <inttypes.h>

#include "sim/scenario/keys.h"

#define MAX_ELEMENTS INT32_MAX

static int bind_shape(struct binder *binder, const struct key *key, const struct node *node,
                      void *field)
{
    static const struct key axis = {"an axis", &key_integer, .min = 1, .max = MAX_ELEMENTS};
    struct param *param = field;
    if (node->kind != NODE_LIST)
        return reject_type(binder, key, node);
    if (node->children.count > MAX_RANK)
        return reject(binder, node, "a shape has more than the limit of %d axes", MAX_RANK);
    int64_t elements = 1;
    VEC_EACH (length, &node->children) {
        if (bind_key(binder, &axis, *length, &param->shape[param->rank]) < 0)
            return -1;
        if ((elements *= param->shape[param->rank++]) > MAX_ELEMENTS)
            return reject(binder, node, "a tensor has more than the limit of %d elements",
                          MAX_ELEMENTS);
    }
    return 0;
}

static const struct key_type shape_type = {"a list of lengths", bind_shape,
                                           "{'type': 'array', 'items': {'type': 'integer'}}"};

#define AT(field) offsetof(struct param, field)
#define FROZEN_KEY                                                                                 \
    {                                                                                              \
        "frozen", &key_flag, AT(frozen), "false", "saved and restored, never trained"              \
    }
static const struct key tensor_keys[] = {
    {"shape", &shape_type, 0, NULL, "such as [12, 8]", .required = true},
    FROZEN_KEY,
    {0},
};

static const struct key table_keys[] = {
    {"rows", &key_integer, AT(shape[0]), NULL, "ids; a row is made when it is first updated", 1,
     INT32_MAX, .required = true},
    {"dim", &key_integer, AT(shape[1]), NULL, "values in a row", 1, 1 << 16, .required = true},
    {"prefill", &key_integer, AT(prefill), "0", "rows that exist from the start", 0, INT32_MAX},
    FROZEN_KEY,
    {0},
};
#undef AT

static int finish_table(struct binder *binder, const struct node *node, void *target)
{
    struct param *table = target;
    table->table = true;
    table->rank = 2;
    if (table->prefill > table->shape[0])
        return reject(binder, node_near(node, "prefill"),
                      "prefill is more than the table's %" PRId64 " rows", table->shape[0]);
    return 0;
}

static const struct section tensor_section = {"a tensor", tensor_keys};
static const struct section table_section = {"a table", table_keys, finish_table};

static int check_name(struct binder *binder, const struct model *model, const struct node *entry)
{
    /* It may become part of a file's name, with "." for "/". */
    char *as_file = binder_keep(binder, xstrdup(entry->key));
    for (char *slash = as_file; (slash = strchr(slash, '/'));)
        *slash = '.';
    if (!is_plain_name(as_file))
        return fail_at(binder->error, entry->key_place,
                       "a parameter's name needs more than dots and slashes, no control character "
                       "and at most %d bytes",
                       MAX_NAME_BYTES);
    if (model_find(model, entry->key) >= 0)
        return fail_at(binder->error, entry->key_place, "two parameters are named '%s'",
                       entry->key);
    return 0;
}

static int bind_params(struct binder *binder, const struct key *key, const struct node *node,
                       void *field)
{
    struct model *model = field;
    if (node->kind != NODE_MAP && node->kind != NODE_NULL)
        return reject_type(binder, key, node);
    VEC_EACH (each, &node->children) {
        const struct node *entry = *each;
        if (check_name(binder, model, entry) < 0)
            return -1;
        struct param *param = VEC_ADD(&model->params);
        param->name = binder_keep(binder, xstrdup(entry->key));
        bool bare_shape = key->section == &tensor_section && entry->kind != NODE_MAP;
        if ((bare_shape ? bind_key(binder, &tensor_keys[0], entry, param)
                        : bind_section(binder, key->section, entry, param)) < 0)
            return -1;
    }
    return 0;
}

static const struct key_type params_type = {
    "a mapping by name", bind_params,
    "{'type': 'object', 'additionalProperties': {'type': ['object', 'array', 'null']}}", true};

static const struct key model_keys[] = {
    {"tensors", &params_type, 0,
     "{dense/kernel: [12, 8], dense/bias: [8], head/kernel: [8, 1], head/bias: [1]}",
     "dense tensors, each a shape or a mapping", .section = &tensor_section},
    {"tables", &params_type, 0, "{user: {rows: 64, dim: 4}, item: {rows: 128, dim: 4}}",
     "embedding tables", .section = &table_section},
    {0},
};

static int finish_model(struct binder *binder, const struct node *node, void *target)
{
    const struct model *model = target;
    return model->params.count ? 0 : reject(binder, node, "the model has no tensor and no table");
}

const struct section model_section = {"model", model_keys, finish_model};
