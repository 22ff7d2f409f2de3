#include "sim/inspect/counters.h"

#include <fnmatch.h>
#include <strings.h>

/* Patterns of fnmatch for FILE:NAME, where each level of NAME ends in a slash. The first that fits
 * decides, and of several in a file the earliest row does. */
static const struct {
    const char *pattern;
    enum counter_kind kind;
} known_counters[] = {
    {"*:global_step?(s)", COUNTS_STEPS},
    {"*:@(iteration|iter_num|num_updates|train_step|completed_steps)", COUNTS_STEPS},
    /* Accelerate's step counts batches within one accumulation. */
    {"!(random_states_*):@(step|iter)", COUNTS_STEPS},
    {"*:@(meta|metadata|trainer|trainer_state|train_state|progress|state|app)/?(global_)step",
     COUNTS_STEPS},
    {"*:@(meta/iter|optimizer_history/+([0-9])/num_updates)", COUNTS_STEPS},
    {"?(global_)step.@(npy|pt|pkl|json):?(value)", COUNTS_STEPS},
    {"*.@(keras|h5|weights.json):optimizer/vars/0", COUNTS_STEPS},
    {"*:epoch", COUNTS_EPOCHS},
    {"*:?(*/)state/*/step", COUNTS_UPDATES},
    {"*:?(*/)param_groups/+([0-9])/step", COUNTS_UPDATES},
    {"*_states.pt:skipped_steps", COUNTS_SKIPPED},
    {"*:last_epoch", COUNTS_SCHEDULE},
    {"*:*/last_epoch", COUNTS_SCHEDULE},
    /* Under MiCS only the first group of ranks saves. */
    {"*:ds_config/zero_optimization/mics_shard_size", SETS_DATA_RANKS},
    {"*:@(dp_world_size|optimizer_state_dict/partition_count|distributed_state/num_processes)",
     SETS_DATA_RANKS},
    {"*:world_size", SETS_PROCESSES},
    {"*:@(mp_world_size|args/tensor_model_parallel_size)", SETS_MODEL_RANKS},
    {"*:args/pipeline_model_parallel_size", SETS_PIPELINE_RANKS},
    {"*:ds_config/zero_optimization/stage", SETS_ZERO_STAGE},
    {"*:ds_config/@(bf16|bfloat16)/enabled", SETS_BFLOAT16},
    {"*:args/expert_model_parallel_size", SETS_EXPERT_RANKS},
    {"*:args/expert_tensor_parallel_size", SETS_EXPERT_TENSOR_RANKS},
    {"*:args/use_distributed_optimizer", SETS_SPLIT_OPTIMIZER},
    {"@(training_args.bin:save_only_model|*:args/no_save_optim)", SETS_ONLY_MODEL},
    {"*:?(*/)@(_growth_tracker|cur_scale)", SETS_LOSS_SCALING},
    {"*:?(*/)num_bad_epochs", SETS_PLATEAU},
};

static bool whole_number(struct folder *folder, const struct part *part, int64_t *number)
{
    struct part_value value;
    struct error ignored; /* reading the file has reported any damage */
    if (part_evaluate(folder, part, &value, &ignored) < 0)
        return false;
    if (part->kind == PART_BOOLEAN) {
        *number = strcasecmp(value.text, "true") == 0;
        return true;
    }
    /* Beyond this a double is not exact, and sums of counters could overflow. */
    if (!value.has_number || !(value.number >= 0 && value.number < 0x1p53))
        return false;
    *number = (int64_t)value.number;
    return (double)*number == value.number;
}

/* The row that the part fits, or -1. */
static int classify(const char *file, const char *name)
{
    char *key = xasprintf("%s:%s", file, name);
    for (char *dot = key + strlen(file); (dot = strchr(dot, '.'));)
        *dot = '/';
    int row = 0;
    while (row < (int)COUNT_OF(known_counters) &&
           fnmatch(known_counters[row].pattern, key, FNM_EXTMATCH) != 0)
        row++;
    free(key);
    return row < (int)COUNT_OF(known_counters) ? row : -1;
}

/* Whether the name ends in `tail`, at the start of a level. DCP joins levels with dots. */
static bool ends_in_levels(const char *name, const char *tail)
{
    size_t length = strlen(name), size = strlen(tail);
    if (length < size || (length > size && !strchr("/.:", name[length - size - 1])))
        return false;
    for (name += length - size; *tail; name++, tail++)
        if (*name != *tail && !(*tail == '/' && *name == '.'))
            return false;
    return true;
}

/* Only the first group of parameters is looked at. A scheduler that is made of others keeps the
 * rate of the whole beside theirs. */
static void collect_rates(struct folder *folder, const char *path, const part_list *parts,
                          counter_list *counters)
{
    bool scheduled = false;
    VEC_EACH (part, parts)
        scheduled |= ends_in_levels(part->name, "param_groups/0/initial_lr");
    VEC_EACH (part, parts) {
        struct part_value value;
        struct error ignored; /* reading the file has reported any damage */
        if (ends_in_levels(part->name, "param_groups/0/lr") && !part_is_array(part) &&
            part_evaluate(folder, part, &value, &ignored) == 0 && value.has_number)
            VEC_PUSH(counters, {SETS_RATE, scheduled, xstrdup(path), value.number});
        else if (ends_in_levels(part->name, "_last_lr") &&
                 fnmatch("?(*[/.:])_schedulers[/.]*", part->name, FNM_EXTMATCH) != 0 &&
                 part_list_item(part, 0, &value.number))
            VEC_PUSH(counters, {SCHEDULES_RATE, 0, xstrdup(path), value.number});
    }
}

static void collect_sizes(const char *path, const part_list *parts, counter_list *counters)
{
    uint64_t weights = 0, moments = 0, count;
    bool has_matrix = false, sliced = false;
    VEC_EACH (part, parts) {
        if (part->kind != PART_TENSOR ||
            count_elements(part->shape.items, part->shape.count, &count) < 0)
            continue;
        if (ends_in_levels(part->name, "exp_avg") || ends_in_levels(part->name, "momentum_buffer"))
            moments += count;
        else if (!strstr(path_last_name(path), "optim") && part_holds_floats(part) &&
                 !strstr(part->name, "exp_avg"))
            weights += count;
        has_matrix |= part->shape.count > 1;
        sliced |= part->pieces.count > 1;
    }
    if (sliced)
        VEC_PUSH(counters, {HOLDS_SLICES, 1, xstrdup(path)});
    if (weights)
        VEC_PUSH(counters, {has_matrix ? HOLDS_WEIGHTS : HOLDS_VECTORS,
                            (int64_t)(weights & INT64_MAX), xstrdup(path)});
    if (moments)
        VEC_PUSH(counters, {HOLDS_MOMENTS, (int64_t)(moments & INT64_MAX), xstrdup(path)});
}

void counters_collect(struct folder *folder, const char *path, const part_list *parts,
                      size_t prefix_length, counter_list *counters)
{
    struct {
        bool found;
        int64_t value;
    } rows[COUNT_OF(known_counters)] = {0};
    VEC_EACH (part, parts) {
        int64_t value;
        const char *name = part->name + strnlen(part->name, prefix_length);
        int row = part->shape.count || part->kind == PART_TEXT
                      ? -1
                      : classify(path_last_name(path), name);
        if (row < 0 || !whole_number(folder, part, &value))
            continue;
        /* A parameter that gets no gradient falls behind the others. */
        if (!rows[row].found || value > rows[row].value)
            rows[row].value = value;
        rows[row].found = true;
    }
    unsigned kinds = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        enum counter_kind kind = known_counters[i].kind;
        if (rows[i].found && !(kinds & 1U << kind))
            VEC_PUSH(counters, {kind, rows[i].value, xstrdup(path)});
        kinds |= (unsigned)rows[i].found << kind;
    }
    collect_rates(folder, path, parts, counters);
    collect_sizes(path, parts, counters);
}

void counters_free(counter_list *counters)
{
    VEC_EACH (counter, counters)
        free(counter->file);
    VEC_FREE(counters);
}

static bool is_trained(const struct part *part)
{
    static const char *const others[] = {"optim", "opt_state", "exp_avg", "momentum",  "sched",
                                         "rng",   "random",    "scaler",  "callbacks", "loss"};
    if (part->kind != PART_TENSOR || !part->shape.count || !part_holds_floats(part))
        return false;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcasestr(part->name, others[i]))
            return false;
    return true;
}

/* Fails at the first byte that is not zero, which ends the stream. */
static int count_zeros(void *context, struct element_run *run)
{
    uint64_t *zeros = context;
    while (run->bytes.at < run->bytes.end) {
        const uint8_t *data;
        size_t size;
        TRY(span_view(&run->bytes, &data, &size));
        if (data[0] || memcmp(data, data + 1, size - 1) != 0)
            return -1;
        *zeros += size;
    }
    return 0;
}

const struct part *find_zeroed_weights(struct folder *folder, const part_list *parts, size_t first)
{
    const struct part *found = NULL;
    for (size_t i = first; i < parts->count; i++) {
        const struct part *part = &parts->items[i];
        struct error ignored; /* reading the file has reported any damage */
        uint64_t zeros = 0;
        if (!is_trained(part) || !part->pieces.count)
            continue;
        if (part_stream(folder, part, count_zeros, &zeros, &ignored) < 0)
            return NULL;
        found = found || !zeros ? found : part;
    }
    return found;
}
