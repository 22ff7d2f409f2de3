/* The output folder of Hugging Face's Trainer: checkpoint-N folders, and perhaps a final model. */
#include <inttypes.h>
#include <sys/param.h>

#include "sim/inspect/weights.h"

#define STATE_FILE "trainer_state.json"
#define RANK_FILE "rng_state_"

enum trainer_file {
    TRAINER_MODEL,
    TRAINER_OPTIMIZER,
    TRAINER_SCHEDULER,
    TRAINER_GENERATOR,
    TRAINER_SETTINGS
};

/* By the start of a name in the checkpoint. DeepSpeed keeps its state in global_stepN. */
static const struct {
    const char *start;
    unsigned kinds;
} known_names[] = {
    {"model.safetensors", 1 << TRAINER_MODEL},
    {"model-0", 1 << TRAINER_MODEL},
    {"pytorch_model", 1 << TRAINER_MODEL},
    {"adapter_model", 1 << TRAINER_MODEL},
    {"global_step", 1 << TRAINER_MODEL | 1 << TRAINER_OPTIMIZER | 1 << TRAINER_SCHEDULER},
    {"optimizer", 1 << TRAINER_OPTIMIZER},
    {"scheduler", 1 << TRAINER_SCHEDULER},
    {"rng_state", 1 << TRAINER_GENERATOR},
    {"training_args.bin", 1 << TRAINER_SETTINGS},
    {STATE_FILE, 1 << TRAINER_SETTINGS},
    {"config.json", 1 << TRAINER_SETTINGS},
};

static const struct {
    enum trainer_file kind;
    const char *file, *consequence;
} resume_needs[] = {
    {TRAINER_OPTIMIZER, "optimizer.pt", "a resume silently starts a new optimizer and schedule"},
    {TRAINER_SCHEDULER, "scheduler.pt", "a resume silently starts a new optimizer and schedule"},
    {TRAINER_GENERATOR, "rng_state.pth", "a resume draws other random numbers"},
};

static int64_t step_of(struct folder *folder, const char *name)
{
    if (!starts_with(name, "checkpoint-"))
        return NO_STEP;
    const char *at = name + strlen("checkpoint-");
    int64_t step = take_number(&at);
    return *at || folder_file_size(folder, name) ? NO_STEP : step;
}

static unsigned kinds_in(struct folder *folder, const char *path)
{
    strings files = {0};
    unsigned kinds = 0;
    folder_gather(folder, path, &files, NULL);
    VEC_EACH (file, &files) {
        for (size_t i = 0; i < COUNT_OF(known_names); i++) {
            /* A resume does not load the likes of model.safetensors.tmp. */
            if (starts_with(*file + strlen(path) + 1, known_names[i].start) &&
                (known_names[i].kinds == 1 << TRAINER_SETTINGS || weights_is_named(*file)))
                kinds |= known_names[i].kinds;
        }
    }
    strings_free(&files);
    return kinds;
}

static unsigned kinds_in_any(struct folder *folder)
{
    unsigned kinds = 0;
    VEC_EACH (name, &folder->names)
        if (step_of(folder, *name) != NO_STEP)
            kinds |= kinds_in(folder, *name);
    return kinds;
}

static bool recognise(struct folder *folder)
{
    return kinds_in_any(folder) & (1 << TRAINER_MODEL | 1 << TRAINER_SETTINGS);
}

static void check_state(struct folder *folder, struct found_checkpoint *checkpoint)
{
    char *path = path_join(checkpoint->name, STATE_FILE);
    struct error error;
    json_t *state;
    int result = source_load_json(folder, path, &state, &error);
    json_t *step = json_object_get(state, "global_step");
    if (result == READ_MISSING)
        error_format(&error, "is missing; it is written last, so the save did not finish");
    else if (result == 0 && !json_is_number(step))
        result = fail(&error, "has no global_step");
    else if (result == 0 && json_number_value(step) != (double)checkpoint->step)
        result = fail_as(&error, READ_MIXED, "is of step %.0f, not %" PRId64,
                         json_number_value(step), checkpoint->step);
    problem_from(&checkpoint->problems, result, path, NO_SHARD, &error);
    json_decref(state);
    free(path);
}

/* A kind of file that the job never saves, as with save_only_model, is a choice and only a warning.
 */
static void check_kinds(struct survey *survey, struct found_checkpoint *checkpoint, unsigned usual)
{
    unsigned kinds = kinds_in(&survey->folder, checkpoint->name);
    if (usual & 1 << TRAINER_SCHEDULER)
        usual |= 1 << TRAINER_OPTIMIZER;
    if (!(kinds & 1 << TRAINER_MODEL))
        problem_add(&checkpoint->problems, READ_MISSING, checkpoint->name, NO_SHARD,
                    "has no model.safetensors, nor any other model file");
    for (size_t i = 0; i < COUNT_OF(resume_needs); i++) {
        unsigned kind = 1 << resume_needs[i].kind;
        char *path = path_join(checkpoint->name, resume_needs[i].file);
        if (!(kinds & kind))
            problem_add(usual & kind ? &checkpoint->problems : &survey->warnings, READ_MISSING,
                        path, NO_SHARD, "is missing, so %s", resume_needs[i].consequence);
        free(path);
    }
}

/* A resume reads the model's settings if they are there. */
static void check_settings(struct folder *folder, struct found_checkpoint *checkpoint)
{
    static const char *const names[] = {"config.json", "adapter_config.json"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = path_join(checkpoint->name, names[i]);
        struct error error;
        if (folder_has(folder, path))
            problem_from(&checkpoint->problems, source_load_json(folder, path, NULL, &error), path,
                         NO_SHARD, &error);
        free(path);
    }
}

/* The processes of a distributed job each save a generator. Gives the highest rank, plus one. */
static int64_t count_ranks(struct folder *folder, const char *name)
{
    strings paths = {0};
    int64_t count = 0;
    folder_gather(folder, name, &paths, NULL);
    VEC_EACH (path, &paths) {
        const char *at = path_last_name(*path);
        if (!starts_with(at, RANK_FILE))
            continue;
        at += strlen(RANK_FILE);
        int64_t rank = take_number(&at);
        count = strcmp(at, ".pth") == 0 && rank >= count ? rank + 1 : count;
    }
    strings_free(&paths);
    return count;
}

/* A rank that finds no generator goes on without a word. */
static void check_ranks(struct survey *survey)
{
    int64_t before = 0;
    VEC_EACH (checkpoint, &survey->checkpoints) {
        int64_t own = count_ranks(&survey->folder, checkpoint->name);
        bool present = true;
        for (int64_t rank = 0; own && present && rank < MAX(own, before); rank++) {
            char *path = xasprintf("%s/" RANK_FILE "%" PRId64 ".pth", checkpoint->name, rank);
            if (!(present = folder_has(&survey->folder, path)))
                problem_add(&checkpoint->problems, READ_MISSING, path, NO_SHARD,
                            "is missing, so that rank resumes with other random numbers%s",
                            rank < own ? "" : ", unless the job now has fewer processes");
            free(path);
        }
        before = own;
    }
}

static void examine_checkpoint(struct survey *survey, const char *name, unsigned usual_kinds)
{
    struct found_checkpoint checkpoint = checkpoint_named(name, step_of(&survey->folder, name));
    strings paths = {0};
    failure_list unlisted = {0};
    folder_gather(&survey->folder, name, &paths, &unlisted);
    problems_take(&checkpoint.problems, &unlisted, NO_SHARD);
    weights_examine(survey, &paths, &checkpoint);
    check_kinds(survey, &checkpoint, usual_kinds);
    check_state(&survey->folder, &checkpoint);
    check_settings(&survey->folder, &checkpoint);
    survey_add(survey, &checkpoint);
    strings_free(&paths);
}

/* No resume starts from the final model, so its problems are the folder's. */
static void examine_final_model(struct survey *survey, const strings *paths)
{
    struct found_checkpoint model = checkpoint_named(".", NO_STEP);
    model.problems = survey->problems;
    weights_examine(survey, paths, &model);
    survey->problems = model.problems;
    model.problems = (problem_list){0};
    checkpoint_free(&model);
}

/* A shard may hold only frozen layers, and plain SGD has no state. */
static bool must_change(struct folder *folder, const char *path)
{
    const char *name = path_last_name(path);
    return strcmp(name, "model.safetensors") == 0 || strcmp(name, "pytorch_model.bin") == 0 ||
           starts_with(name, "adapter_model.") ||
           (strcmp(name, "optimizer.pt") == 0 && torch_has_storages(folder, path));
}

static void examine(struct survey *survey)
{
    unsigned usual_kinds = kinds_in_any(&survey->folder);
    strings others = {0};
    VEC_EACH (name, &survey->folder.names) {
        if (step_of(&survey->folder, *name) != NO_STEP)
            examine_checkpoint(survey, *name, usual_kinds);
        else
            VEC_PUSH(&others, xstrdup(*name));
    }
    examine_final_model(survey, &others);
    strings_free(&others);
    survey_sort(survey);
    check_ranks(survey);
    find_stale_copies(survey, must_change);
    check_companions(survey);
    check_links(survey);
    const struct found_checkpoint *newest = survey_newest(survey);
    if (newest)
        survey_resumes(survey, newest->name, "it takes the highest number, whatever is in it");
}

static const struct inspect_system huggingface = {
    .name = "huggingface",
    .title = "Trainer",
    .rank = 70,
    .step_in_folder = true,
    .recognise = recognise,
    .examine = examine,
};
REGISTER_SYSTEM(huggingface)
