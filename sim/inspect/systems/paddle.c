/* PaddlePaddle Fluid. A file is one variable: a LoDTensor or a SelectedRows, each of which ends in
 * a tensor. */
#include <inttypes.h>

#include "sim/inspect/format.h"
#include "sim/inspect/layout/layout.h"
#include "sim/inspect/messages.pb-c.h"

#define MAX_DESCRIPTION_BYTES 1024
#define TABLE_FOLDER "__lookup_table__"

static const struct {
    const char *name;
    int width;
} types[] = {{"BOOL", 1}, {"I16", 2}, {"I32", 4}, {"I64", 8}, {"F16", 2}, {"F32", 4}, {"F64", 8}};

static int read_format_version(struct span *bytes)
{
    uint64_t version;
    TRY(span_number(bytes, 4, &version));
    return version ? fail(bytes->error, "is not a PaddlePaddle variable") : 0;
}

static int read_description(struct span *bytes, Pb__TensorDescription **description)
{
    uint8_t message[MAX_DESCRIPTION_BYTES];
    uint64_t size;
    TRY(read_format_version(bytes));
    TRY(span_number(bytes, 4, &size));
    if (size && size <= sizeof message) {
        TRY(span_read(bytes, message, size));
        if ((*description = pb__tensor_description__unpack(NULL, size, message)))
            return 0;
    }
    return fail(bytes->error, "has a tensor description that does not parse");
}

/* Adds the tensor that ends the file. */
static int read_values(struct native_shard *shard, const char *name)
{
    struct span *bytes = &shard->bytes;
    Pb__TensorDescription *description;
    TRY(read_description(bytes, &description));
    size_t type = (uint32_t)description->data_type;
    bool known = type < COUNT_OF(types);
    struct found_tensor *tensor =
        tensor_add(shard->checkpoint, name, known ? types[type].name : "OTHER");
    for (size_t i = 0; i < description->n_dimensions; i++)
        VEC_PUSH(&tensor->shape, description->dimensions[i]);
    pb__tensor_description__free_unpacked(description, NULL);
    if (!known)
        return damaged(bytes->error, FOUND_UNREADABLE, "has an unknown data type, %zu", type);

    uint64_t count, size = bytes->end - bytes->at;
    if (count_elements(tensor->shape.items, tensor->shape.count, &count) == 0 &&
        count < UINT64_MAX / 8)
        TRY(span_take(bytes, count * types[type].width, NULL));
    return native_check_size(tensor, types[type].width, size, bytes->error);
}

int paddle_read_tensor(struct native_shard *shard)
{
    uint64_t levels, size;
    TRY(read_format_version(&shard->bytes));
    TRY(span_number(&shard->bytes, 8, &levels));
    while (levels-- > 0) {
        TRY(span_number(&shard->bytes, 8, &size));
        TRY(span_take(&shard->bytes, size, NULL));
    }
    return read_values(shard, path_last_name(shard->path));
}

int paddle_read_rows(struct native_shard *shard)
{
    uint64_t rows;
    TRY(read_format_version(&shard->bytes));
    TRY(span_number(&shard->bytes, 8, &rows));
    if (rows >= UINT64_MAX / 8)
        return fail(shard->bytes.error, "has an impossible number of rows");
    TRY(span_take(&shard->bytes, 8 * (rows + 1), NULL)); /* the ids, and the table's height */

    const char *name = path_last_name(shard->path), *suffix = strrchr(name, '_');
    char *table = xstrndup(name, suffix ? (size_t)(suffix - name) : SIZE_MAX);
    int result = read_values(shard, table);
    free(table);
    TRY(result);
    struct found_tensor *tensor =
        &shard->checkpoint->tensors.items[shard->checkpoint->tensors.count - 1];
    if (!tensor->shape.count || (uint64_t)tensor->shape.items[0] < rows)
        return fail(shard->bytes.error, "has more ids than rows");
    tensor->shape.items[0] = (int64_t)rows; /* the rest are spare */
    tensor->is_table = true;
    return 0;
}

static int read_variable(struct native_shard *shard)
{
    return (strstr(shard->path, "/" TABLE_FOLDER "/") ? paddle_read_rows
                                                      : paddle_read_tensor)(shard);
}

/* Gives the number in one of a trainer's files, or NO_STEP. */
static int64_t read_counter(struct folder *folder, struct found_checkpoint *checkpoint,
                            const char *trainer, const char *name)
{
    char *path = xasprintf("%s/%s/%s", checkpoint->name, trainer, name);
    struct buffer text = {0};
    struct error error;
    int result = source_slurp(folder, path, MAX_DESCRIPTION_BYTES, &text, &error);
    const char *start = buffer_text(&text), *at = start;
    int64_t number = take_number(&at);
    if (result == 0 && (number < 0 || at + strspn(at, "\r\n ") != start + text.size))
        result = text.size ? fail(&error, "does not hold a number")
                           : damaged(&error, FOUND_TRUNCATED, "is empty");
    problem_from(&checkpoint->problems, result, path, NO_SHARD, &error);
    buffer_free(&text);
    free(path);
    return result < 0 ? NO_STEP : number;
}

static void examine_trainer(struct folder *folder, struct found_checkpoint *checkpoint,
                            const char *trainer)
{
    read_counter(folder, checkpoint, trainer, "epoch_id");
    int64_t step = read_counter(folder, checkpoint, trainer, "step_id");
    char *path = xasprintf("%s/%s/step_id", checkpoint->name, trainer);
    if (checkpoint->step == NO_STEP)
        checkpoint->step = step;
    else if (step != NO_STEP && step != checkpoint->step)
        problem_add(&checkpoint->problems, FOUND_MIXED, path, NO_SHARD,
                    "says step %" PRId64 ", but another trainer's says %" PRId64, step,
                    checkpoint->step);
    free(path);
}

/* The trainers that any checkpoint in the folder has. */
static strings usual_trainers(const struct folder *folder)
{
    strings trainers = {0};
    VEC_EACH (name, &folder->names) {
        strings inside = {0};
        struct error ignored; /* examining its variables reports that */
        if (starts_with(*name, "checkpoint_"))
            folder_list(folder, *name, &inside, &ignored);
        VEC_EACH (entry, &inside)
            if (starts_with(*entry, "trainer_"))
                VEC_PUSH(&trainers, xstrdup(*entry));
        strings_free(&inside);
    }
    names_sort_unique(&trainers);
    return trainers;
}

/* A model need not have a table, but the folder for its parts is made only if it does. */
static void check_table(struct survey *survey, struct found_checkpoint *checkpoint)
{
    char *path = path_join(checkpoint->name, TABLE_FOLDER);
    bool accounted_for = false;
    VEC_EACH (file, &checkpoint->files)
        accounted_for |= starts_with(*file, path);
    VEC_EACH (problem, &checkpoint->problems)
        accounted_for |= starts_with(problem->file, path);
    if (!accounted_for && folder_has(&survey->folder, path))
        problem_add(&checkpoint->problems, FOUND_MISSING, path, 0, "holds no part of the table");
    else if (!accounted_for)
        problem_add(&survey->warnings, FOUND_MISSING, path, NO_SHARD,
                    "is missing, which is right only if the model has no distributed table");
    free(path);
}

static void examine_extras(struct survey *survey, struct found_checkpoint *checkpoint)
{
    check_table(survey, checkpoint);
    strings trainers = usual_trainers(&survey->folder);
    VEC_EACH (trainer, &trainers)
        examine_trainer(&survey->folder, checkpoint, *trainer);
    if (!trainers.count)
        checkpoint->step = checkpoint->order; /* the serial is all that there is */
    strings_free(&trainers);
}

static const struct native_format files = {read_variable, .examine_extras = examine_extras};

static bool recognise(struct folder *folder)
{
    return layout_recognise(folder, preset_protocol("paddle"), BY_ANYONE);
}

static void examine(struct survey *survey)
{
    layout_examine(survey, preset_protocol("paddle"), &files);
}

static const struct inspect_format paddle = {
    .name = "paddle",
    .system = "PaddlePaddle",
    .rank = 40,
    .step_in_folder = true,
    .recognise = recognise,
    .examine = examine,
    .preset = "paddle",
};
REGISTER_FORMAT(paddle)
