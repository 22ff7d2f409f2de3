/* PaddlePaddle Fluid: a folder of variables for each checkpoint, and each trainer's counters. */
#include <inttypes.h>

#include "sim/inspect/layout/layout.h"

#define MAX_COUNTER_BYTES 1024
#define TABLE_FOLDER "__lookup_table__"

/* Gives the number in one of a trainer's files, or NO_STEP. */
static int64_t read_counter(struct folder *folder, struct found_checkpoint *checkpoint,
                            const char *trainer, const char *name)
{
    char *path = xasprintf("%s/%s/%s", checkpoint->name, trainer, name);
    struct buffer text = {0};
    struct error error;
    int result = source_slurp(folder, path, MAX_COUNTER_BYTES, &text, &error);
    const char *start = buffer_text(&text), *at = start;
    int64_t number = take_number(&at);
    if (result == 0 && (number < 0 || at + strspn(at, "\r\n ") != start + text.size))
        result = text.size ? fail(&error, "does not hold a number")
                           : fail_as(&error, READ_TRUNCATED, "is empty");
    if (!problem_from(&checkpoint->problems, result, path, NO_SHARD, &error))
        part_add_integer(&checkpoint->parts, path + strlen(checkpoint->name) + 1, number);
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
        problem_add(&checkpoint->problems, READ_MIXED, path, NO_SHARD,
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
        problem_add(&checkpoint->problems, READ_MISSING, path, 0, "holds no part of the table");
    else if (!accounted_for)
        problem_add(&survey->warnings, READ_MISSING, path, NO_SHARD,
                    "is missing, which is right only if the model has no distributed table");
    free(path);
}

static void examine_extras(struct survey *survey, struct found_checkpoint *checkpoint,
                           const strings *trainers)
{
    check_table(survey, checkpoint);
    VEC_EACH (trainer, trainers)
        examine_trainer(&survey->folder, checkpoint, *trainer);
    if (!trainers->count)
        checkpoint->step = checkpoint->order; /* the serial is all that there is */
}

static const struct native_format files = {&paddle_format, .list_extras = usual_trainers,
                                           .examine_extras = examine_extras};

static const struct inspect_system paddle = {
    .name = "paddle",
    .title = "PaddlePaddle",
    .rank = 40,
    .step_in_folder = true,
    .native = &files,
    .preset = "paddle",
};
REGISTER_SYSTEM(paddle)
