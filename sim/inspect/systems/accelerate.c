/* Folders that Accelerate's save_state wrote, under automatic names or the script's own. */
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/param.h>

#include "sim/inspect/series.h"
#include "sim/inspect/systems/deepspeed.h"
#include "sim/inspect/weights.h"

#define GENERATOR "random_states_"
#define DEEPSPEED_TAG "pytorch_model"
#define MODEL "@(model*.safetensors*|pytorch_model*)"
#define TRAINER_ONLY "@(trainer_state.json|training_args.bin|rng_state*.pth)"

static bool holds(const struct folder *folder, const char *save, const char *pattern)
{
    strings names = {0};
    struct error ignored; /* gathering the checkpoint's files reports that */
    bool found = false;
    folder_list(folder, save, &names, &ignored);
    VEC_EACH (name, &names)
        found |= fnmatch(pattern, *name, FNM_EXTMATCH) == 0 && !ends_with(*name, ".tmp");
    strings_free(&names);
    return found;
}

/* Whether the name is one that save_state chose. Its number counts saves, not steps. */
static bool is_automatic(const char *name)
{
    return fnmatch("checkpoint_+([0-9])", name, FNM_EXTMATCH) == 0;
}

static bool is_save(const struct folder *folder, const char *name)
{
    return holds(folder, name, "@(" GENERATOR "+([0-9]).pkl|scheduler.bin|optimizer.bin)");
}

static bool recognise(struct folder *folder)
{
    bool found = false;
    VEC_EACH (name, &folder->names) {
        if (!folder_is_folder(folder, *name))
            continue;
        if (holds(folder, *name, TRAINER_ONLY))
            return false;
        found = found || holds(folder, *name, GENERATOR "+([0-9]).pkl") ||
                (holds(folder, *name, "scheduler.bin") && holds(folder, *name, "optimizer.bin") &&
                 holds(folder, *name, MODEL));
    }
    return found;
}

/* save_state numbers a job's objects of each kind, so none before the last may be missing. */
static void require_earlier(struct survey *survey, struct found_checkpoint *checkpoint,
                            const strings *paths)
{
    static const struct {
        const char *start, *end, *first;
    } kinds[] = {{"model_", ".safetensors", "model.safetensors"},
                 {"optimizer_", ".bin", "optimizer.bin"},
                 {"scheduler_", ".bin", "scheduler.bin"},
                 {"custom_checkpoint_", ".pkl", "custom_checkpoint_0.pkl"}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        int64_t count = count_rank_files(paths, kinds[i].start, kinds[i].end);
        bool present = count < 2 || require_file(survey, checkpoint, "load_state fails", "%s/%s",
                                                 checkpoint->name, kinds[i].first);
        for (int64_t number = 1; present && number < count; number++)
            present = require_file(survey, checkpoint, "load_state fails", "%s/%s%" PRId64 "%s",
                                   checkpoint->name, kinds[i].start, number, kinds[i].end);
    }
}

/* A second model with a second scheduler has its own optimizer. */
static void require_optimizers(struct survey *survey, struct found_checkpoint *checkpoint,
                               const strings *paths)
{
    int64_t models = count_rank_files(paths, "model_", ".safetensors");
    int64_t count = MIN(models, count_rank_files(paths, "scheduler_", ".bin"));
    if (count > 1)
        require_file(survey, checkpoint, "load_state fails", "%s/optimizer_%" PRId64 ".bin",
                     checkpoint->name, count - 1);
}

/* A job need not save its scheduler, but without another save nothing shows that it does not. */
static void check_lone_scheduler(struct survey *survey)
{
    struct found_checkpoint *only = survey->checkpoints.items;
    if (survey->checkpoints.count != 1 || only->problems.count ||
        holds(&survey->folder, only->name, "custom_checkpoint_*.pkl"))
        return;
    int64_t needed = 0, present = 0;
    VEC_EACH (counter, &only->counters)
        needed += counter->kind == SETS_RATE && counter->value;
    VEC_EACH (file, &only->files)
        present += starts_with(path_last_name(*file), "scheduler");
    /* DeepSpeed has one optimizer in many files, and may hold the scheduler itself. */
    if (holds(&survey->folder, only->name, DEEPSPEED_TAG))
        needed = needed && counter_highest(only, SETS_NO_SCHEDULER) == 1;
    if (present >= needed)
        return;
    AUTO_FREE char *path = present ? xasprintf("%s/scheduler_%" PRId64 ".bin", only->name, present)
                                   : path_join(only->name, "scheduler.bin");
    problem_add(&only->problems, READ_UNCHECKED, path, NO_SHARD,
                "is not here, though an optimizer has a scheduler: it is lost, unless the job "
                "never saves it");
}

static void examine_checkpoint(struct survey *survey, const char *name)
{
    struct folder *folder = &survey->folder;
    struct found_checkpoint checkpoint = checkpoint_named(name, step_in_name(name, NULL));
    strings paths = {0};
    weights_examine_folder(survey, &checkpoint, &paths);
    int64_t ranks = count_rank_files(&paths, GENERATOR, ".pkl");
    char *tag = path_join(name, DEEPSPEED_TAG);
    if (!folder_is_folder(folder, tag)) {
        if (!holds(folder, name, MODEL))
            require_file(survey, &checkpoint, "load_state fails", "%s/model.safetensors", name);
        if (!holds(folder, name, "optimizer?(_0)?(.bin)"))
            require_file(survey, &checkpoint, "the optimizer cannot be restored",
                         "%s/optimizer.bin", name);
    }
    require_sharded_folders(survey, &checkpoint, &paths);
    require_earlier(survey, &checkpoint, &paths);
    require_optimizers(survey, &checkpoint, &paths);
    if (!ranks)
        require_file(survey, &checkpoint, "a resume silently draws other random numbers",
                     "%s/" GENERATOR "0.pkl", name);
    if (is_automatic(name) || (strstr(name, "epoch") && !strstr(name, "step")))
        checkpoint.step = NO_STEP;
    survey_add(survey, &checkpoint);
    strings_free(&paths);
    free(tag);
}

/* A shard may hold only frozen layers, and so may a second model. */
static bool must_change(struct folder *folder, const char *path)
{
    char *second = xasprintf("%.*smodel_1.safetensors", (int)(path_last_name(path) - path), path);
    bool alone = !folder_has(folder, second);
    free(second);
    return (alone && ends_with(path, "/model.safetensors")) ||
           (ends_with(path, "/optimizer.bin") && torch_has_storages(folder, path));
}

static void examine(struct survey *survey)
{
    struct folder *folder = &survey->folder;
    VEC_EACH (name, &folder->names) {
        char *target = link_target(folder, *name);
        if (!target && !weights_note_leftover(survey, *name) && folder_is_folder(folder, *name) &&
            (is_save(folder, *name) || stated_step(*name) != NO_STEP))
            examine_checkpoint(survey, *name);
        free(target);
    }
    survey_sort(survey);
    deepspeed_check_within(survey, DEEPSPEED_TAG);
    for (int model = 1; survey->checkpoints.count; model++) {
        AUTO_FREE char *tag = xasprintf(DEEPSPEED_TAG "_%d", model);
        if (!holds(folder, survey_newest(survey)->name, tag))
            break;
        deepspeed_check_within(survey, tag);
    }
    require_rank_files(survey, GENERATOR, ".pkl");
    compare_saves(survey, must_change);
    check_lone_scheduler(survey);
    /* save_state stores no step of its own, but most optimizers count theirs. */
    VEC_EACH (checkpoint, &survey->checkpoints) {
        if (checkpoint->step == NO_STEP)
            checkpoint->step = counter_highest(checkpoint, COUNTS_UPDATES);
        if (checkpoint->step == NO_STEP)
            checkpoint->step = counter_highest(checkpoint, COUNTS_SCHEDULE);
    }
    const struct found_checkpoint *newest = survey_newest(survey);
    if (newest && is_automatic(newest->name))
        survey_resumes(survey, newest->name, "it takes the highest number, whatever is in it");
    else if (newest)
        survey_resumes(survey, newest->name, "if the script names the newest");
    follow_pointers(survey);
}

static const struct inspect_system accelerate = {
    .name = "accelerate",
    .title = "Accelerate",
    .rank = 53,
    .step_in_folder = true,
    .recognise = recognise,
    .examine = examine,
};
REGISTER_SYSTEM(accelerate)
