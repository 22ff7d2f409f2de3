/* Megatron-LM's save folder: iter_NNNNNNN folders, and a text file with the latest one's number. */
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/param.h>

#include "sim/inspect/series.h"
#include "sim/inspect/weights.h"

#define TRACKER "latest_checkpointed_iteration.txt"
#define TRAIN_STATE "latest_train_state.pt" /* newer versions go by this if it is there */

enum { TENSOR_AXIS, PIPELINE_AXIS, EXPERT_AXIS, AXES };

/* The folders mp_rank_TT[_PPP][_EEE] of one checkpoint. */
struct rank_grid {
    int64_t sizes[AXES]; /* 0 for a number that the names lack */
    bool distributed_optimizer;
};

static bool is_save(const char *name)
{
    return fnmatch("@(iter_[0-9][0-9][0-9][0-9][0-9][0-9]+([0-9])|release)", name, FNM_EXTMATCH) ==
           0;
}

static struct rank_grid list_ranks(const struct folder *folder, const char *save)
{
    struct rank_grid grid = {0};
    strings names = {0};
    struct error ignored; /* gathering the checkpoint's files reports that */
    folder_list(folder, save, &names, &ignored);
    VEC_EACH (name, &names) {
        if (fnmatch("mp_rank+(_+([0-9]))", *name, FNM_EXTMATCH) != 0)
            continue;
        const char *at = *name + strlen("mp_rank");
        for (int axis = 0; axis < AXES && *at++ == '_'; axis++) {
            int64_t index = take_number(&at);
            grid.sizes[axis] = MAX(grid.sizes[axis], MIN(index, MAX_RANKS) + 1);
        }
        char *optimizer = xasprintf("%s/%s/distrib_optim.pt", save, *name);
        grid.distributed_optimizer |= folder_has(folder, optimizer);
        free(optimizer);
    }
    strings_free(&names);
    return grid;
}

static bool recognise(struct folder *folder)
{
    /* Megatron-DeepSpeed writes the tracker too, but leaves saving and loading to DeepSpeed. */
    bool has_tags = false;
    VEC_EACH (name, &folder->names)
        has_tags |= starts_with(*name, "global_step");
    VEC_EACH (name, &folder->names) {
        char *metadata = path_join(*name, "metadata.json");
        bool found =
            (strcmp(*name, TRACKER) == 0 && !has_tags) ||
            (is_save(*name) && (list_ranks(folder, *name).sizes[TENSOR_AXIS] ||
                                (starts_with(*name, "iter_") && folder_has(folder, metadata))));
        free(metadata);
        if (found)
            return true;
    }
    return false;
}

/* The arguments give the sizes. Without them the names do, and `usual`, that of the save before. */
static struct rank_grid expected_ranks(const struct found_checkpoint *checkpoint,
                                       struct rank_grid grid, struct rank_grid usual)
{
    const int64_t stated[AXES] = {counter_highest(checkpoint, SETS_MODEL_RANKS),
                                  counter_highest(checkpoint, SETS_PIPELINE_RANKS),
                                  counter_highest(checkpoint, SETS_EXPERT_RANKS)};
    for (int axis = 0, place = 0; axis < AXES; axis++) {
        /* An axis of one rank is left out of the names, unless it is the first. */
        if (stated[TENSOR_AXIS] > 0 && axis && stated[axis] <= 1)
            continue;
        int64_t size = stated[TENSOR_AXIS] > 0 ? MIN(stated[axis], MAX_RANKS) : usual.sizes[axis];
        if (grid.sizes[place])
            grid.sizes[place] = MAX(grid.sizes[place], size);
        place++;
    }
    int64_t split = counter_highest(checkpoint, SETS_SPLIT_OPTIMIZER);
    bool has_optimizer =
        checkpoint->step != NO_STEP && counter_highest(checkpoint, SETS_ONLY_MODEL) != 1;
    grid.distributed_optimizer |=
        has_optimizer && (split == NO_STEP ? usual.distributed_optimizer : split);
    return grid;
}

/* Where experts are split over fewer ranks than the other layers are, not every pair of a tensor
 * rank and an expert rank exists. Both follow from a process's number. */
static bool rank_exists(const struct found_checkpoint *checkpoint, int64_t tensor, int64_t expert)
{
    int64_t tensors = counter_highest(checkpoint, SETS_MODEL_RANKS);
    int64_t experts = counter_highest(checkpoint, SETS_EXPERT_RANKS);
    int64_t slices = counter_highest(checkpoint, SETS_EXPERT_TENSOR_RANKS);
    if (tensors < 1 || experts < 2 || slices < 1 || slices == tensors)
        return true;
    for (int64_t process = tensor; process < MAX_RANKS; process += tensors)
        if (process / slices % experts == expert)
            return true;
    return false;
}

static void check_ranks(struct survey *survey, struct found_checkpoint *checkpoint,
                        struct rank_grid grid)
{
    int64_t count = 1;
    for (int axis = 0; axis < AXES; axis++)
        count *= MAX(grid.sizes[axis], 1);
    for (int64_t i = 0; i < MIN(count, MAX_RANKS); i++) {
        AUTO(buffer_free) struct buffer rank = {0};
        int64_t last = 0;
        buffer_printf(&rank, "%s/mp_rank", checkpoint->name);
        for (int64_t axis = 0, rest = i; axis < AXES && grid.sizes[axis];
             rest /= grid.sizes[axis++])
            buffer_printf(&rank, "_%0*" PRId64, axis ? 3 : 2, last = rest % grid.sizes[axis]);
        if (!rank_exists(checkpoint, i % grid.sizes[TENSOR_AXIS], last))
            continue;
        require_file(survey, checkpoint, "that rank has nothing to load", "%s/model_optim_rng.pt",
                     buffer_text(&rank));
        if (grid.distributed_optimizer)
            require_file(survey, checkpoint, "that rank's optimizer is lost", "%s/distrib_optim.pt",
                         buffer_text(&rank));
    }
}

static bool has_value(const struct found_checkpoint *checkpoint, const char *pattern)
{
    VEC_EACH (part, &checkpoint->parts)
        if (fnmatch(pattern, part->name, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

static void check_distributed(struct survey *survey, struct found_checkpoint *checkpoint)
{
    AUTO_FREE char *common = path_join(checkpoint->name, "common.pt");
    /* The formats torch_dcp and fsdp_dtensor are one DCP save, with nothing beside it. */
    if (has_value(checkpoint, "checkpoint_version") && !folder_has(&survey->folder, common))
        return;
    char *path = path_join(checkpoint->name, "metadata.json");
    if (require_file(survey, checkpoint, "Megatron does not take the folder for a checkpoint", "%s",
                     path))
        require_json(&survey->folder, checkpoint, path);
    bool has_tensors = false;
    VEC_EACH (file, &checkpoint->files)
        has_tensors |= ends_with(*file, ".distcp");
    if (!has_tensors && !checkpoint->problems.count) {
        strings paths = {0};
        bool zarr = false;
        folder_gather(&survey->folder, checkpoint->name, &paths, NULL);
        VEC_EACH (file, &paths)
            zarr |= ends_with(*file, "/.zarray");
        strings_free(&paths);
        if (zarr)
            problem_add(&checkpoint->problems, READ_UNCHECKED, checkpoint->name, NO_SHARD,
                        "keeps its tensors in zarr, which cannot be checked");
        else
            require_file(survey, checkpoint, "no tensor can be loaded", "%s/.metadata",
                         checkpoint->name);
    }
    if (!checkpoint->problems.count && !has_value(checkpoint, "common_state*"))
        require_file(survey, checkpoint, "the iteration and the arguments are lost", "%s", common);
    free(path);
}

static void resume_at(struct survey *survey, const char *name, const char *tracker)
{
    if (!survey_find(survey, name)) {
        problem_add(&survey->problems, READ_DANGLING, tracker, NO_SHARD,
                    "names %s, which is not here", name);
        survey_resumes(survey, NULL, "it never falls back from %s", tracker);
    } else {
        survey_resumes(survey, name, "%s names it, and nothing else is tried", tracker);
        note_lagging_pointer(survey, tracker);
    }
}

static void follow_train_state(struct survey *survey)
{
    struct found_checkpoint state = checkpoint_named(TRAIN_STATE, NO_STEP);
    struct contents contents = {0};
    bool whole =
        checkpoint_read(survey, &state, &torch_format,
                        (struct reader){.path = TRAIN_STATE, .contents = &contents}, NO_SHARD);
    int64_t step = counter_highest(&state, COUNTS_STEPS);
    AUTO_FREE char *name = step == 0 && survey_find(survey, "release")
                               ? xstrdup("release")
                               : xasprintf("iter_%07" PRId64, step);
    if (whole && step == NO_STEP)
        problem_add(&state.problems, READ_UNCHECKED, TRAIN_STATE, NO_SHARD, "states no iteration");
    VEC_EACH (problem, &state.problems)
        problem_add(&survey->problems, problem->cause.symptom, TRAIN_STATE, NO_SHARD, "%s",
                    problem->summary);
    if (state.problems.count)
        survey_resumes(survey, NULL, "it never falls back from " TRAIN_STATE);
    else
        resume_at(survey, name, TRAIN_STATE);
    checkpoint_free(&state);
}

static void follow_tracker(struct survey *survey)
{
    char *text = pointer_read(&survey->folder, TRACKER, &survey->problems);
    const char *end = text;
    int64_t number = text ? take_number(&end) : -1;
    char *name = number >= 0 && !*end               ? xasprintf("iter_%07" PRId64, number)
                 : text && !strcmp(text, "release") ? xstrdup(text)
                                                    : NULL;
    if (text && !name)
        problem_add(&survey->problems, READ_CORRUPT, TRACKER, NO_SHARD,
                    "holds neither a number nor \"release\"");
    if (!name) {
        survey_resumes(survey, NULL, "%s",
                       folder_has(&survey->folder, TRACKER)
                           ? "it exits, with status 0, when it cannot parse " TRACKER
                           : "without " TRACKER " it starts over");
    } else {
        resume_at(survey, name, TRACKER);
    }
    free(name);
    free(text);
}

static void examine(struct survey *survey)
{
    struct rank_grid usual = {0};
    VEC_EACH (name, &survey->folder.names) { /* The padded numbers put them in order. */
        if (!is_save(*name))
            continue;
        struct found_checkpoint checkpoint = checkpoint_named(*name, step_in_name(*name, NULL));
        struct rank_grid grid = list_ranks(&survey->folder, *name);
        weights_examine_folder(survey, &checkpoint, NULL);
        if (grid.sizes[TENSOR_AXIS])
            check_ranks(survey, &checkpoint,
                        expected_ranks(&checkpoint, grid,
                                       checkpoint.step == NO_STEP ? (struct rank_grid){0} : usual));
        else
            check_distributed(survey, &checkpoint);
        check_named_step(&checkpoint);
        usual = checkpoint.problems.count ? usual : grid;
        survey_add(survey, &checkpoint);
    }
    compare_saves(survey, NULL);
    if (survey->folder.only && is_save(survey->folder.only))
        survey_resumes(survey, survey->folder.only, "if " TRACKER " names it");
    else if (folder_has(&survey->folder, TRAIN_STATE))
        follow_train_state(survey);
    else
        follow_tracker(survey);
}

static const struct inspect_system megatron = {
    .name = "megatron",
    .title = "Megatron",
    .rank = 51,
    .step_in_folder = true,
    .recognise = recognise,
    .examine = examine,
};
REGISTER_SYSTEM(megatron)
