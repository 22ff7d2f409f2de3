/*
 * Loading takes two fetches. The first brings the ids of the tables, which say where each row
 * goes; the second brings values and slots, straight to their place in the store.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "runtime/base/divisor.h"
#include "runtime/checkpoint/shard_file.h"
#include "runtime/model/optimizer.h"

/* Copies the rows of one saved array to where they belong, and drops those of other shards. */
struct row_sink {
    struct sink sink;
    const int64_t *places;
    char *array;
    size_t row_size;
    struct pager *pager;
};

/* What the file has of one parameter. */
struct saved {
    unsigned parts;                                 /* those that were asked for; see param_parts */
    const struct safetensor *arrays[1 + MAX_SLOTS]; /* values, then slots; NULL if absent */
    const struct safetensor *ids;
    int64_t rows, version, optimizer_steps;
    bool for_others; /* it is a table, and its routing gives this shard none of these rows */
    bool postponed;  /* the caller loads its rows */
    int64_t *places; /* each saved row's id, and then its row in the store or NOT_OURS */
    struct row_sink sinks[1 + MAX_SLOTS];
};

struct loader {
    struct shard_file file;
    struct store *store;
    unsigned wanted; /* the items asked for, less the slots of another optimizer */
    unsigned items;  /* those of them that the file lists */
    bool *claimed;   /* by tensor: some shard of the model would load it */
    struct saved *saved;
    enum delta_rows delta; /* DELTA_REFUSE if the file is a full shard */
};

static const struct safetensor *claim(struct loader *loader, const char *name, const char *part)
{
    struct shard_file *file = &loader->file;
    const struct safetensor *tensor =
        safetensors_find(&file->header, part ? shard_key(&file->key, name, part) : name);
    if (tensor)
        loader->claimed[tensor - file->header.tensors.items] = true;
    return tensor;
}

static int param_field(struct loader *loader, const char *name, const char *part, int64_t least,
                       int64_t most, int64_t *value, struct error *error)
{
    return field_count(loader->file.header.metadata, shard_key(&loader->file.key, name, part),
                       least, most, value, error);
}

static bool has_shape(const struct safetensor *tensor, const struct param *param, int64_t rows)
{
    if (strcmp(tensor->dtype, "F32") != 0 || tensor->rank != (size_t)param->rank)
        return false;
    for (int axis = 0; axis < param->rank; axis++)
        if (tensor->shape[axis] != (param->table && axis == 0 ? rows : param->shape[axis]))
            return false;
    return true;
}

static void print_shape(struct buffer *out, bool table, int64_t id_limit, const int64_t *shape,
                        size_t rank)
{
    buffer_printf(out, "a %s of shape [", table ? "table" : "tensor");
    for (size_t axis = 0; axis < rank; axis++)
        buffer_printf(out, "%s%" PRId64, axis ? ", " : "", table && !axis ? id_limit : shape[axis]);
    buffer_printf(out, "]");
}

static int refuse_shape(const struct safetensor *array, bool table, int64_t id_limit,
                        const struct param *param, struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    print_shape(&text, table, id_limit, array->shape, array->rank);
    buffer_printf(&text, " in the file, but ");
    print_shape(&text, param->table, param->shape[0], param->shape, param->rank);
    error_format(error, "%s is %s in the model", param->name, buffer_text(&text));
    return LOAD_UNUSABLE;
}

static int find_table(struct loader *loader, int index, int64_t *id_limit, struct error *error)
{
    const char *name = loader->store->model->params.items[index].name;
    struct saved *saved = &loader->saved[index];
    int64_t modulus;
    int64_t remainder;
    if (param_field(loader, name, "id_limit", 0, INT64_MAX, id_limit, error) < 0 ||
        param_field(loader, name, "id_modulus", 1, INT32_MAX, &modulus, error) < 0 ||
        param_field(loader, name, "id_remainder", 0, modulus - 1, &remainder, error) < 0)
        return LOAD_DAMAGED;
    if (saved->ids && (strcmp(saved->ids->dtype, "I64") != 0 || saved->ids->rank != 1 ||
                       saved->ids->shape[0] > *id_limit))
        return fail(error, "%s is not a list of the table's ids", saved->ids->name);
    if (saved->ids)
        saved->rows = saved->ids->shape[0];
    struct partition ours = loader->store->partition;
    saved->for_others = loader->store->tensors[index].owner == EVERY_SHARD &&
                        (remainder - ours.shard) % greatest_common_divisor(modulus, ours.shards);
    return 0;
}

static bool has_key(struct loader *loader, const char *name, const char *part)
{
    return safetensors_metadata(&loader->file.header, shard_key(&loader->file.key, name, part));
}

/* A file with the values has every part that it lists. Otherwise the metadata keys tell. */
static unsigned find_parts(struct loader *loader, const struct param *param)
{
    unsigned present = 0;
    if (safetensors_find(&loader->file.header, param->name))
        present = STATE_ALL;
    if (has_key(loader, param->name, "optimizer_steps"))
        present |= STATE_OPTIMIZER;
    if (has_key(loader, param->name, "version"))
        present |= STATE_VERSIONS;
    return param_parts(param, loader->wanted) & loader->file.items & present;
}

static int find_arrays(struct loader *loader, int index, int64_t id_limit, struct error *error)
{
    const struct param *param = &loader->store->model->params.items[index];
    struct saved *saved = &loader->saved[index];
    if (saved->parts & STATE_WEIGHTS)
        saved->arrays[0] = claim(loader, param->name, NULL);
    int slots = saved->parts & STATE_OPTIMIZER ? loader->store->tensors[index].slot_count : 0;
    for (int slot = 0; slot < slots; slot++)
        saved->arrays[1 + slot] =
            claim(loader, param->name, optimizer_slot_name(loader->store->train->optimizer, slot));

    const struct safetensor *first = saved->arrays[0] ? saved->arrays[0] : saved->arrays[1];
    if (first && (param->table != (saved->ids != NULL) || !has_shape(first, param, saved->rows) ||
                  (param->table && id_limit != param->shape[0])))
        return refuse_shape(first, saved->ids, id_limit, param, error);
    for (int i = 1; i <= slots; i++)
        if (saved->arrays[i] && !has_shape(saved->arrays[i], param, saved->rows))
            return fail(error, "%s is not shaped like its parameter", saved->arrays[i]->name);
    /* With no array to show its shape, the parameter is judged by the file that has its values. */
    if (!first && (!param->table || id_limit != param->shape[0])) {
        saved->ids = NULL;
        saved->rows = 1;
    }
    return 0;
}

/* Every shard checks every parameter, so that all come to the same verdict on a file. */
static int find_param(struct loader *loader, int index, struct error *error)
{
    const struct param *param = &loader->store->model->params.items[index];
    struct saved *saved = &loader->saved[index];
    if (!(saved->parts = find_parts(loader, param)))
        return 0;
    saved->rows = 1;
    int64_t id_limit = 0;
    if (saved->parts & (STATE_WEIGHTS | STATE_OPTIMIZER))
        saved->ids = claim(loader, param->name, "ids");
    if ((saved->ids || has_key(loader, param->name, "id_limit")) &&
        find_table(loader, index, &id_limit, error) < 0)
        return LOAD_DAMAGED;
    int result = find_arrays(loader, index, id_limit, error);
    if (result == 0 && saved->parts & STATE_VERSIONS)
        result =
            param_field(loader, param->name, "version", -1, MAX_COUNTER, &saved->version, error);
    if (result == 0 && saved->parts & STATE_OPTIMIZER)
        result = param_field(loader, param->name, "optimizer_steps", 0, MAX_COUNTER,
                             &saved->optimizer_steps, error);
    return result;
}

static bool test_and_set(uint64_t *bits, int64_t index)
{
    bool was_set = bits[index / 64] >> index % 64 & 1;
    bits[index / 64] |= UINT64_C(1) << index % 64;
    return was_set;
}

/*
 * Turns the saved ids into rows of the store. A row that an earlier file gave is replaced, as a
 * dense tensor would be. Bitmaps are many times faster here than the store's index, except for
 * a delta, which has too few rows to pay for a pass over the table.
 */
int shard_place_rows(struct store *store, const struct stored_rows *stored, int64_t *ids,
                     int64_t count, struct error *error)
{
    int index = stored->param;
    bool is_delta = stored->delta != DELTA_REFUSE;
    const struct param *param = &store->model->params.items[index];
    struct tensor *tensor = &store->tensors[index];
    size_t words = param->shape[0] / 64 + 1;
    AUTO_FREE uint64_t *in_file = xcalloc(2 * words, sizeof *in_file);
    uint64_t *in_store = in_file + words;
    for (int64_t row = 0; !is_delta && row < tensor->rows; row++)
        test_and_set(in_store, tensor->ids[row]);
    AUTO_FREE int64_t *found = is_delta ? xcalloc(count + 1, sizeof *found) : NULL;
    if (found)
        store_find_rows(store, index, ids, count, found);
    int64_t first_new = tensor->rows;
    int result = 0;
    for (int64_t row = 0; row < count && result == 0; row++) {
        int64_t id = ids[row];
        if (id < 0 || id >= param->shape[0])
            result = fail(error, "table %s has the impossible id %" PRId64, param->name, id);
        else if (test_and_set(in_file, id))
            result = fail(error, "table %s has the id %" PRId64 " twice", param->name, id);
        else if (!store_owns_row(store, index, id))
            ids[row] = NOT_OURS;
        else if (found ? found[row] < 0 : !test_and_set(in_store, id))
            tensor->ids[ids[row] = tensor->rows++] = id;
        else if (found)
            ids[row] = stored->delta == DELTA_ADD ? NOT_OURS : found[row];
        else
            ids[row] = store_find_row(store, index, id);
    }
    store_expect_rows(store, index, tensor->rows);
    store_complete_rows(store, index, first_new, stored->parts);
    return result;
}

static void take_rows(const struct sink *sink, size_t at, const void *bytes, size_t size)
{
    enum { LOOK_AHEAD = 16 }; /* a delta's rows lie far apart, so each misses the cache */
    const struct row_sink *rows = (const struct row_sink *)sink;
    const int64_t *place = rows->places + at / rows->row_size;
    size_t within = at % rows->row_size;
    for (size_t done = 0, part; done < size; done += part, within = 0, place++) {
        part = MIN(size - done, rows->row_size - within);
        if (done + LOOK_AHEAD * rows->row_size < size && place[LOOK_AHEAD] != NOT_OURS)
            prefetch_row(rows->array + place[LOOK_AHEAD] * rows->row_size, rows->row_size);
        if (*place == NOT_OURS)
            continue;
        char *to = rows->array + *place * rows->row_size + within;
        pager_fault(rows->pager, to, part);
        copy_row(to, (const char *)bytes + done, part);
    }
}

/* Asks for the values and slots, and zeroes the slots that a frozen parameter was saved without. */
static void want_arrays(struct loader *loader, const struct tensor *tensor, struct saved *saved)
{
    static const int64_t only_row = 0;
    const int64_t *places = saved->ids ? saved->places : &only_row;
    size_t row_size = tensor->width * sizeof(float);
    bool any = false;
    bool consecutive = true;
    for (int64_t row = 0; row < saved->rows; row++) {
        any |= places[row] != NOT_OURS;
        consecutive &= places[row] != NOT_OURS && places[row] == places[0] + row;
    }
    for (int i = 0; any && i <= tensor->slot_count; i++) {
        char *array = (char *)(i == 0 ? tensor->values : tensor->slots[i - 1]);
        if (!(saved->parts & (i == 0 ? STATE_WEIGHTS : STATE_OPTIMIZER)))
            continue;
        if (!saved->arrays[i]) {
            for (int64_t row = 0; row < saved->rows; row++)
                if (places[row] != NOT_OURS)
                    memset(array + places[row] * row_size, 0, row_size);
        } else if (consecutive) {
            shard_file_want(&loader->file, saved->arrays[i], array + places[0] * row_size, NULL);
        } else {
            saved->sinks[i] =
                (struct row_sink){{take_rows}, places, array, row_size, &loader->store->pager};
            shard_file_want(&loader->file, saved->arrays[i], NULL, &saved->sinks[i].sink);
        }
    }
}

static int load_param(struct loader *loader, int index, struct error *error)
{
    struct saved *saved = &loader->saved[index];
    struct tensor *tensor = &loader->store->tensors[index];
    if (!saved->parts || !tensor->held)
        return 0;
    /* A table's counters come from a file with rows for this shard, if there is one. */
    unsigned parts = saved->parts;
    if (saved->for_others && tensor->loading == loader->store->source)
        parts &= ~tensor->loaded;
    store_begin_loading(loader->store, index, parts);
    if (parts & STATE_VERSIONS)
        tensor->version = saved->version;
    if (parts & STATE_OPTIMIZER)
        tensor->optimizer_steps = saved->optimizer_steps;
    if (saved->for_others || saved->postponed || (tensor->ids && !saved->ids))
        return 0;
    struct stored_rows stored = {.param = index, .parts = saved->parts, .delta = loader->delta};
    if (saved->ids &&
        shard_place_rows(loader->store, &stored, saved->places, saved->rows, error) < 0)
        return LOAD_DAMAGED;
    want_arrays(loader, tensor, saved);
    return 0;
}

/* If the files' counters differ, a shard prefers those of the file with its own number. */
static void load_progress(const struct loader *loader)
{
    struct store *store = loader->store;
    const struct shard_label *label = &loader->file.label;
    bool for_another =
        label->shards == store->partition.shards && label->shard != store->partition.shard;
    progress_assign(&store->progress, &loader->file.progress,
                    for_another ? loader->items & ~store->loaded : loader->items);
    store->loaded |= loader->items;
}

void stored_rows_free(stored_rows_list *list)
{
    VEC_EACH (stored, list)
        free(stored->path);
    VEC_FREE(list);
}

static int postpone_rows(struct loader *loader, int index, const struct shard_request *request,
                         struct error *error)
{
    struct shard_file *file = &loader->file;
    struct saved *saved = &loader->saved[index];
    struct stored_rows *stored = VEC_ADD(request->postponed);
    *stored = (struct stored_rows){xstrdup(request->path), file->size, saved->rows,
                                   file->label.shard,      index,      saved->parts,
                                   loader->delta};
    saved->postponed = true;
    for (int i = 0; i < STORED_ARRAYS; i++) {
        const struct safetensor *array =
            i == STORED_IDS ? saved->ids : saved->arrays[i - STORED_VALUES];
        if (!array)
            continue;
        stored->arrays[i].offset = array->offset;
        if (field_bits(file->header.metadata, shard_key(&file->key, array->name, "checksum"),
                       &stored->arrays[i].checksum, error) < 0)
            return LOAD_DAMAGED;
    }
    return 0;
}

static int load(struct loader *loader, const struct shard_request *request, struct error *error)
{
    struct shard_file *file = &loader->file;
    int params = loader->store->model->params.count;
    int result = 0;
    for (int i = 0; i < params; i++) {
        struct saved *saved = &loader->saved[i];
        if ((result = find_param(loader, i, error)) < 0)
            return result;
        if (saved->ids && request->postponed) {
            if ((result = postpone_rows(loader, i, request, error)) < 0)
                return result;
        } else if (saved->ids && loader->store->tensors[i].held && !saved->for_others) {
            saved->places = xcalloc(saved->rows + 1, sizeof *saved->places);
            pages_fault_all(saved->places, saved->rows * sizeof *saved->places);
            shard_file_want(file, saved->ids, saved->places, NULL);
        }
    }
    result = shard_file_fetch(file, request->verify, error);
    for (int i = 0; i < params && result == 0; i++)
        result = load_param(loader, i, error);
    if (result < 0)
        return result;
    for (size_t i = 0; request->verify && i < file->header.tensors.count; i++)
        if (!loader->claimed[i])
            shard_file_want(file, &file->header.tensors.items[i], NULL, NULL);
    load_progress(loader);
    return shard_file_fetch(file, request->verify, error);
}

int shard_read(struct files *files, const struct shard_request *request, struct store *store,
               struct shard_summary *summary, struct error *error)
{
    struct loader loader = {.store = store};
    int result = shard_file_open(&loader.file, files, request->path, request->verify,
                                 request->expected, error);
    if (result == 0 && has_parent(&loader.file.label.parent) &&
        (loader.delta = request->delta) == DELTA_REFUSE) {
        error_format(error, "it is a delta, and needs %s", loader.file.label.parent.name);
        result = LOAD_NEEDS_PARENT;
    }
    if (result == 0) {
        const char *optimizer = safetensors_metadata(&loader.file.header, "optimizer");
        loader.wanted = request->items;
        if (!optimizer || strcmp(optimizer, shard_optimizer_names[store->train->optimizer]) != 0)
            loader.wanted &= ~STATE_OPTIMIZER;
        loader.items = loader.wanted & loader.file.items;
        loader.file.pager = &store->pager;
        loader.claimed = xcalloc(loader.file.header.tensors.count + 1, sizeof *loader.claimed);
        loader.saved = xcalloc(store->model->params.count + 1, sizeof *loader.saved);
        result = load(&loader, request, error);
        for (size_t i = 0; i < store->model->params.count; i++)
            free(loader.saved[i].places);
        free(loader.saved);
        free(loader.claimed);
    }
    return shard_file_close(&loader.file, request->path, result, summary, error);
}
