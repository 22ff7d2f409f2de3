/* The output folder of Hugging Face's Trainer: checkpoint-N folders, and perhaps a final model. */
#include <inttypes.h>

#include "sim/inspect/series.h"
#include "sim/inspect/systems/deepspeed.h"
#include "sim/inspect/weights.h"

#define STATE_FILE "trainer_state.json"
#define RANK_FILE "rng_state_"

enum trainer_file {
    TRAINER_MODEL,
    TRAINER_OPTIMIZER,
    TRAINER_SCHEDULER,
    TRAINER_GENERATOR,
    TRAINER_SETTINGS,
    TRAINER_FSDP_MODEL,
    TRAINER_FSDP_OPTIMIZER,
};

/* By the start of a name in the checkpoint. DeepSpeed keeps its state in global_stepN. */
static const struct {
    const char *start;
    unsigned kinds;
} known_names[] = {
    {"model.safetensors", 1 << TRAINER_MODEL},
    {"model-0", 1 << TRAINER_MODEL},
    {"pytorch_model", 1 << TRAINER_MODEL},
    {"pytorch_model_fsdp", 1 << TRAINER_FSDP_MODEL},
    {"optimizer.bin", 1 << TRAINER_FSDP_OPTIMIZER},
    {"optimizer_0/", 1 << TRAINER_FSDP_OPTIMIZER},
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
        /* PEFT gives each adapter but the default one a folder. */
        if (starts_with(path_last_name(*file), "adapter_model.") && weights_is_named(*file))
            kinds |= 1 << TRAINER_MODEL;
        for (size_t i = 0; i < COUNT_OF(known_names); i++) {
            /* A resume does not load the likes of model.safetensors.tmp. */
            if (starts_with(*file + strlen(path) + 1, known_names[i].start) &&
                (known_names[i].kinds == 1 << TRAINER_SETTINGS || weights_is_named(*file) ||
                 ends_with(*file, ".distcp")))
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
    if (!problems_name(&checkpoint->problems, path))
        problem_from(&checkpoint->problems, result, path, NO_SHARD, &error);
    json_decref(state);
    free(path);
}

/* With save_only_model the rest is left out by choice, which is only a warning. Where the arguments
 * cannot be read, that is taken to be so if no checkpoint has any of the rest. */
static void check_kinds(struct survey *survey, struct found_checkpoint *checkpoint, unsigned usual)
{
    unsigned kinds = kinds_in(&survey->folder, checkpoint->name);
    int64_t only_model = counter_highest(checkpoint, SETS_ONLY_MODEL);
    bool needed =
        only_model == NO_STEP
            ? usual & (1 << TRAINER_OPTIMIZER | 1 << TRAINER_SCHEDULER | 1 << TRAINER_GENERATOR)
            : !only_model;
    if (counter_highest(checkpoint, SETS_NO_SCHEDULER) == 1 && only_model != 1)
        require_file(survey, checkpoint, "the schedule cannot be restored", "%s/scheduler.pt",
                     checkpoint->name);
    if (kinds & 1 << TRAINER_FSDP_OPTIMIZER && !(kinds & 1 << TRAINER_FSDP_MODEL)) {
        char *sharded = path_join(checkpoint->name, "optimizer_0");
        require_file(survey, checkpoint, "a resume under FSDP has no model to load",
                     "%s/pytorch_model_fsdp%s", checkpoint->name,
                     folder_has(&survey->folder, sharded) ? "_0" : ".bin");
        free(sharded);
        kinds |= 1 << TRAINER_MODEL;
    }
    char *adapter = path_join(checkpoint->name, "adapter_config.json");
    if (!(kinds & 1 << TRAINER_MODEL))
        require_file(survey, checkpoint, "there is no model to load", "%s/%smodel.safetensors",
                     checkpoint->name, folder_has(&survey->folder, adapter) ? "adapter_" : "");
    free(adapter);
    for (size_t i = 0; i < COUNT_OF(resume_needs); i++) {
        unsigned kind = 1 << resume_needs[i].kind;
        bool fsdp = kind == 1 << TRAINER_OPTIMIZER && kinds & 1 << TRAINER_FSDP_MODEL;
        char *path = path_join(checkpoint->name, fsdp ? "optimizer.bin" : resume_needs[i].file);
        if (!(kinds & kind))
            problem_add(needed ? &checkpoint->problems : &survey->warnings, READ_MISSING, path,
                        NO_SHARD, "is missing, so %s", resume_needs[i].consequence);
        free(path);
    }
}

/* A resume reads the model's settings if they are there, and PEFT needs an adapter's. */
static void check_settings(struct survey *survey, struct found_checkpoint *checkpoint,
                           const strings *paths)
{
    VEC_EACH (path, paths) {
        const char *name = path_last_name(*path);
        if (strcmp(name, "config.json") == 0 || strcmp(name, "adapter_config.json") == 0)
            require_json(&survey->folder, checkpoint, *path);
        if (starts_with(name, "adapter_model.") && weights_is_named(name))
            require_file(survey, checkpoint, "PEFT cannot load the adapter",
                         "%.*sadapter_config.json", (int)(name - *path), *path);
    }
}

static void examine_checkpoint(struct survey *survey, const char *name, unsigned usual_kinds)
{
    struct found_checkpoint checkpoint = checkpoint_named(name, step_of(&survey->folder, name));
    strings paths = {0};
    weights_examine_folder(survey, &checkpoint, &paths);
    check_kinds(survey, &checkpoint, usual_kinds);
    check_state(&survey->folder, &checkpoint);
    check_settings(survey, &checkpoint, &paths);
    require_sharded_folders(survey, &checkpoint, &paths);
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

/* A shard may hold only frozen layers, an adapter in a subfolder may be a frozen reference, and
 * plain SGD has no state. */
static bool must_change(struct folder *folder, const char *path)
{
    const char *name = strchr(path, '/') + 1;
    return strcmp(name, "pytorch_model_fsdp.bin") == 0 || strcmp(name, "model.safetensors") == 0 ||
           strcmp(name, "pytorch_model.bin") == 0 || starts_with(name, "adapter_model.") ||
           (strcmp(name, "optimizer.pt") == 0 && torch_has_storages(folder, path));
}

static void examine(struct survey *survey)
{
    unsigned usual_kinds = kinds_in_any(&survey->folder);
    strings others = {0};
    VEC_EACH (name, &survey->folder.names) {
        if (step_of(&survey->folder, *name) != NO_STEP)
            examine_checkpoint(survey, *name, usual_kinds);
        else if (!is_link_to_nothing(&survey->folder, *name))
            VEC_PUSH(&others, xstrdup(*name));
    }
    examine_final_model(survey, &others);
    strings_free(&others);
    survey_sort(survey);
    deepspeed_check_within(survey, NULL);
    require_rank_files(survey, RANK_FILE, ".pth");
    compare_saves(survey, must_change);
    check_lockstep(survey);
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
