/* DeepSpeed's save folder: a folder for each tag, and "latest", which names one. */
#include "sim/inspect/systems/deepspeed.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/param.h>

#include "sim/inspect/series.h"
#include "sim/inspect/weights.h"

#define POINTER "latest"
#define RANK_FILES "?(bf16_)?(zero_pp_rank_+([0-9])_)mp_rank_+([0-9])_@(model|optim)_states.pt"

static bool is_rank_file(const char *path)
{
    return fnmatch(RANK_FILES, path_last_name(path), FNM_EXTMATCH) == 0;
}

/* What the names of a tag's files show. */
struct rank_files {
    int64_t data_ranks, model_ranks;
    bool split_model, split_optimizer, bf16;
};

static int64_t count_after(const char *name, const char *word)
{
    const char *at = strstr(name, word);
    if (!at)
        return 0;
    at += strlen(word);
    int64_t rank = take_number(&at);
    return MIN(rank, MAX_RANKS) + 1;
}

static struct rank_files list_rank_files(const struct folder *folder, const char *tag)
{
    struct rank_files found = {0};
    strings names = {0};
    struct error ignored; /* gathering the checkpoint's files reports that */
    folder_list(folder, tag, &names, &ignored);
    VEC_EACH (name, &names) {
        if (!is_rank_file(*name))
            continue;
        int64_t data_ranks = count_after(*name, "zero_pp_rank_");
        found.data_ranks = MAX(found.data_ranks, data_ranks);
        found.model_ranks = MAX(found.model_ranks, count_after(*name, "mp_rank_"));
        found.split_model |= data_ranks && ends_with(*name, "model_states.pt");
        found.split_optimizer |= data_ranks && ends_with(*name, "optim_states.pt");
        found.bf16 |= starts_with(*name, "bf16_");
    }
    strings_free(&names);
    return found;
}

static int64_t stated_in(const struct found_checkpoint *checkpoint, enum counter_kind kind)
{
    int64_t highest = 0;
    VEC_EACH (counter, &checkpoint->counters)
        if (counter->kind == kind && is_rank_file(counter->file))
            highest = MAX(highest, MIN(counter->value, MAX_RANKS));
    return highest;
}

/* `usual` stands in for what the files do not state. */
static void check_ranks(struct survey *survey, struct found_checkpoint *checkpoint, const char *tag,
                        int64_t processes, struct rank_files usual)
{
    struct rank_files found = list_rank_files(&survey->folder, tag);
    int64_t model_ranks = stated_in(checkpoint, SETS_MODEL_RANKS);
    int64_t data_ranks = stated_in(checkpoint, SETS_DATA_RANKS);
    model_ranks = MAX(MAX(found.model_ranks, 1), model_ranks ? model_ranks : usual.model_ranks);
    data_ranks = data_ranks ? data_ranks : processes ? processes / model_ranks : usual.data_ranks;
    data_ranks = MAX(MAX(found.data_ranks, 1), data_ranks);
    bool zero = found.split_optimizer || found.split_model || usual.split_optimizer ||
                stated_in(checkpoint, SETS_ZERO_STAGE) > 0;
    for (int64_t i = 0; i < model_ranks * data_ranks && i < MAX_RANKS; i++) {
        int64_t data = i % data_ranks, model = i / data_ranks;
        char *rank = xasprintf("zero_pp_rank_%" PRId64 "_", data);
        if (found.split_model || data == 0)
            require_file(survey, checkpoint, "that rank has no model to load",
                         "%s/%smp_rank_%02" PRId64 "_model_states.pt", tag,
                         found.split_model ? rank : "", model);
        if (zero)
            require_file(survey, checkpoint, "that rank's part of the optimizer is lost",
                         "%s/%s%smp_rank_%02" PRId64 "_optim_states.pt", tag,
                         found.bf16 ? "bf16_" : "", rank, model);
        free(rank);
    }
}

/* The tag that the pointer names, or NULL after adding a problem. The caller frees it. */
static char *read_tag(struct folder *folder, const char *path, problem_list *problems)
{
    if (!folder_has(folder, path)) {
        problem_add(problems, READ_MISSING, path, NO_SHARD,
                    "is missing, so DeepSpeed loads nothing unless it is given the tag");
        return NULL;
    }
    char *tag = pointer_read(folder, path, problems);
    char *named = tag ? xasprintf("%.*s%s", (int)(path_last_name(path) - path), path, tag) : NULL;
    if (named && !folder_is_folder(folder, named)) {
        problem_add(problems, READ_DANGLING, path, NO_SHARD, "names %s, which is not here", tag);
        free(named);
        named = NULL;
    }
    free(tag);
    return named;
}

/* The folder within the checkpoint that a resume would load, or NULL. The caller frees it. */
static char *find_tag(struct folder *folder, struct found_checkpoint *checkpoint, const char *tag)
{
    AUTO_FREE char *path = path_join(checkpoint->name, tag ? tag : POINTER);
    if (tag)
        return folder_is_folder(folder, path) ? xstrdup(path) : NULL;
    const char *file = NULL;
    VEC_EACH (each, &checkpoint->files)
        file = is_rank_file(*each) && strchr(*each, '/') ? *each : file;
    char *named =
        file || folder_has(folder, path) ? read_tag(folder, path, &checkpoint->problems) : NULL;
    return named || !file ? named : xstrndup(file, path_last_name(file) - file - 1);
}

void deepspeed_check_within(struct survey *survey, const char *tag)
{
    struct rank_files usual = {0};
    survey_sort(survey);
    VEC_EACH (checkpoint, &survey->checkpoints) {
        AUTO_FREE char *path = find_tag(&survey->folder, checkpoint, tag);
        if (!path)
            continue;
        /* Trainer and Accelerate save a generator for each process. */
        int64_t processes = count_rank_files(&checkpoint->files, "rng_state_", ".pth") +
                            count_rank_files(&checkpoint->files, "random_states_", ".pkl");
        check_ranks(survey, checkpoint, path, processes, usual);
        if (!checkpoint->problems.count)
            usual = list_rank_files(&survey->folder, path);
    }
}

static bool is_tag(struct folder *folder, const char *name)
{
    return list_rank_files(folder, name).model_ranks > 0;
}

/* With a trainer's files beside it, the tag is a part of that trainer's checkpoint. */
static bool recognise(struct folder *folder)
{
    bool found = false;
    VEC_EACH (name, &folder->names) {
        if (fnmatch("@(trainer_state.json|training_args.bin|random_states_*.pkl)", *name,
                    FNM_EXTMATCH) == 0)
            return false;
        found = found || is_tag(folder, *name);
    }
    return found;
}

static void examine(struct survey *survey)
{
    struct folder *folder = &survey->folder;
    VEC_EACH (name, &folder->names) {
        char *target = link_target(folder, *name);
        if (!target && folder_is_folder(folder, *name) && !weights_note_leftover(survey, *name) &&
            (is_tag(folder, *name) || fnmatch("global_step+([0-9])", *name, FNM_EXTMATCH) == 0)) {
            struct found_checkpoint checkpoint = checkpoint_named(*name, step_in_name(*name, NULL));
            weights_examine_folder(survey, &checkpoint, NULL);
            survey_add(survey, &checkpoint);
        }
        free(target);
    }
    survey_sort(survey);
    struct rank_files usual = {0};
    VEC_EACH (checkpoint, &survey->checkpoints) {
        check_ranks(survey, checkpoint, checkpoint->name, 0, usual);
        if (!checkpoint->problems.count)
            usual = list_rank_files(folder, checkpoint->name);
    }
    compare_saves(survey, NULL);
    take_steps_from_contents(survey);
    char *tag = folder->only ? xstrdup(folder->only) : read_tag(folder, POINTER, &survey->problems);
    if (tag && !survey_find(survey, tag))
        problem_add(&survey->problems, READ_DANGLING, POINTER, NO_SHARD,
                    "names %s, which holds none of DeepSpeed's files", tag);
    survey_resumes(survey, tag, "%s",
                   folder->only ? "when given this tag"
                   : tag        ? "latest names it, and nothing else is tried"
                                : "without a usable latest it loads nothing");
    note_lagging_pointer(survey, POINTER);
    free(tag);
}

static const struct inspect_system deepspeed = {
    .name = "deepspeed",
    .title = "DeepSpeed",
    .rank = 54,
    .step_in_folder = true,
    .recognise = recognise,
    .examine = examine,
};
REGISTER_SYSTEM(deepspeed)
