/* DeepSpeed's save folder: a folder for each tag, and "latest", which names one. */
#include "sim/inspect/systems/deepspeed.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/param.h>

#include "sim/inspect/series.h"
#include "sim/inspect/weights.h"

#define POINTER "latest"
#define RANK_FILES "?(bf16_)?(zero_pp_rank_+([0-9])_)mp_rank_+([0-9])_@(model|optim)_states.pt"
#define TAG_FILES "@(*mp_rank_+([0-9])_|layer_+([0-9])*-)@(model|optim)_states.pt"

static bool is_rank_file(const char *path)
{
    return fnmatch(RANK_FILES, path_last_name(path), FNM_EXTMATCH) == 0;
}

/* What the names of a tag's files show. */
struct rank_files {
    int64_t data_ranks, model_ranks;
    bool split_model, split_optimizer, bf16;
};

int64_t deepspeed_count_after(const char *name, const char *word)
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
        int64_t data_ranks = deepspeed_count_after(*name, "zero_pp_rank_");
        found.data_ranks = MAX(found.data_ranks, data_ranks);
        found.model_ranks = MAX(found.model_ranks, deepspeed_count_after(*name, "mp_rank_"));
        found.split_model |= data_ranks && ends_with(*name, "model_states.pt");
        found.split_optimizer |= data_ranks && ends_with(*name, "optim_states.pt");
        found.bf16 |= starts_with(*name, "bf16_");
    }
    strings_free(&names);
    return found;
}

bool deepspeed_holds(const char *tag, const char *path)
{
    return starts_with(path, tag) && path + strlen(tag) + 1 == path_last_name(path);
}

static int64_t highest_in(const struct found_checkpoint *checkpoint, const char *tag,
                          enum counter_kind kind)
{
    int64_t highest = NO_STEP;
    VEC_EACH (counter, &checkpoint->counters)
        if (counter->kind == kind && deepspeed_holds(tag, counter->file) &&
            ends_with(counter->file, "_states.pt"))
            highest = MAX(highest, counter->value);
    return highest;
}

int64_t deepspeed_stated(const struct tag_review *review, enum counter_kind kind)
{
    int64_t highest = highest_in(review->checkpoint, review->tag, kind);
    return MIN(MAX(highest, 0), MAX_RANKS);
}

/* Only an optimizer that is split has the shapes of its parameters noted in the model file. */
static bool notes_shapes(const struct tag_review *review)
{
    VEC_EACH (counter, &review->checkpoint->counters)
        if (counter->kind == TRAINS_LAYER && deepspeed_holds(review->tag, counter->file))
            return true;
    return false;
}

/* Completes the review. `usual` stands in for what the files do not state. */
static void check_ranks(struct tag_review *review, struct rank_files usual)
{
    struct survey *survey = review->survey;
    struct found_checkpoint *checkpoint = review->checkpoint;
    const char *tag = review->tag;
    struct rank_files found = list_rank_files(&survey->folder, tag);
    /* Trainer and Accelerate save a generator for each process. */
    int64_t processes = count_rank_files(&checkpoint->files, "rng_state_", ".pth") +
                        count_rank_files(&checkpoint->files, "random_states_", ".pkl");
    int64_t model_ranks = deepspeed_stated(review, SETS_MODEL_RANKS);
    int64_t data_ranks = deepspeed_stated(review, SETS_DATA_RANKS);
    model_ranks = MAX(MAX(found.model_ranks, 1), model_ranks ? model_ranks : usual.model_ranks);
    data_ranks = data_ranks ? data_ranks : processes ? processes / model_ranks : usual.data_ranks;
    review->model_ranks = model_ranks;
    review->data_ranks = data_ranks = MAX(MAX(found.data_ranks, 1), data_ranks);
    review->zero = found.split_optimizer || found.split_model || usual.split_optimizer ||
                   deepspeed_stated(review, SETS_ZERO_STAGE) || notes_shapes(review);
    bool bf16 =
        found.split_optimizer ? found.bf16 : usual.bf16 || deepspeed_stated(review, SETS_BFLOAT16);
    for (int64_t i = 0; i < model_ranks * data_ranks && i < MAX_RANKS; i++) {
        int64_t data = i % data_ranks, model = i / data_ranks;
        char *rank = xasprintf("zero_pp_rank_%" PRId64 "_", data);
        if (found.split_model || data == 0)
            require_file(survey, checkpoint, "that rank has no model to load",
                         "%s/%smp_rank_%02" PRId64 "_model_states.pt", tag,
                         found.split_model ? rank : "", model);
        if (review->zero)
            require_file(survey, checkpoint, "that rank's part of the optimizer is lost",
                         "%s/%s%smp_rank_%02" PRId64 "_optim_states.pt", tag, bf16 ? "bf16_" : "",
                         rank, model);
        free(rank);
    }
}

/* How many of the steps that were not skipped the optimizer lacks; 0 if that is not stated. */
static int64_t optimizer_lag(const struct found_checkpoint *checkpoint, const char *tag)
{
    int64_t steps = tag ? highest_in(checkpoint, tag, COUNTS_STEPS) : NO_STEP;
    int64_t skipped = tag ? highest_in(checkpoint, tag, COUNTS_SKIPPED) : NO_STEP;
    int64_t updates = tag ? highest_in(checkpoint, tag, COUNTS_UPDATES) : NO_STEP;
    return steps == NO_STEP || skipped == NO_STEP || updates == NO_STEP ? 0
                                                                        : steps - skipped - updates;
}

/* A save that overwrites its tag and is cut off leaves the new model beside the old optimizer. Some
 * versions make one update at the start, and a job that resumed without its optimizer lags for
 * good. */
static void check_optimizer_step(const struct tag_review *review, int64_t usual_lag)
{
    struct found_checkpoint *checkpoint = review->checkpoint;
    int64_t lag = optimizer_lag(checkpoint, review->tag);
    int64_t updates = highest_in(checkpoint, review->tag, COUNTS_UPDATES);
    if (lag == 0 || lag == -1 || lag == usual_lag || checkpoint->problems.count)
        return;
    VEC_EACH (counter, &checkpoint->counters) {
        if (!deepspeed_holds(review->tag, counter->file))
            continue;
        if (lag > 0 && counter->kind == COUNTS_UPDATES &&
            ends_with(counter->file, "_optim_states.pt"))
            problem_add(&checkpoint->problems, READ_MIXED, counter->file, NO_SHARD,
                        "has made %" PRId64 " updates, but the model has had %" PRId64,
                        counter->value, updates + lag);
        else if (lag < 0 && counter->kind == COUNTS_STEPS &&
                 counter_in(checkpoint, counter->file, COUNTS_UPDATES) == NO_STEP)
            problem_add(&checkpoint->problems, READ_MIXED, counter->file, NO_SHARD,
                        "is of step %" PRId64 ", but the optimizer has made %" PRId64 " updates",
                        counter->value, updates);
    }
}

/* Reports a save that keeps its optimizer in a way that cannot be checked, and gives whether so. */
static bool is_unsupported(const struct tag_review *review)
{
    AUTO_FREE char *universal = path_join(review->tag, "zero");
    const char *what =
        folder_is_folder(&review->survey->folder, universal) ? "is a universal checkpoint"
        : deepspeed_stated(review, SETS_OFFLOADING) ? "has state that was offloaded to NVMe"
                                                    : NULL;
    if (what)
        problem_add(&review->checkpoint->problems, READ_UNCHECKED, review->tag, NO_SHARD,
                    "%s, whose files cannot be checked", what);
    return what != NULL;
}

/* `tags` has the folder of DeepSpeed's files in each of the sorted checkpoints, or NULL. */
static void check_tags(struct survey *survey, const strings *tags)
{
    struct found_checkpoint *all = survey->checkpoints.items;
    struct rank_files usual = {0};
    size_t count = tags->count, before = count; /* the last save without damage */
    for (size_t i = 0; i < count; i++) {
        size_t next = i + 1, beside = before < count ? before
                                      : next < count ? next
                                      : i            ? i - 1
                                                     : count;
        struct tag_review review = {survey, &all[i], tags->items[i],
                                    beside < count ? tags->items[beside] : NULL};
        if (!review.tag || is_unsupported(&review))
            continue;
        check_ranks(&review, usual);
        deepspeed_check_layers(&review);
        bool stays = next < count && optimizer_lag(&all[next], tags->items[next]) ==
                                         optimizer_lag(&all[i], review.tag);
        size_t peer = stays ? next : i ? i - 1 : count;
        check_optimizer_step(&review,
                             peer < count ? optimizer_lag(&all[peer], tags->items[peer]) : 0);
        if (!checkpoint_is_damaged(&all[i])) {
            usual = list_rank_files(&survey->folder, review.tag);
            before = i;
        }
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
static char *find_tag(struct folder *folder, struct found_checkpoint *checkpoint, const char *tag,
                      bool needs_pointer)
{
    AUTO_FREE char *path = path_join(checkpoint->name, tag ? tag : POINTER);
    if (tag)
        return folder_is_folder(folder, path) ? xstrdup(path) : NULL;
    const char *file = NULL;
    VEC_EACH (each, &checkpoint->files)
        file = fnmatch(TAG_FILES, path_last_name(*each), FNM_EXTMATCH) == 0 && strchr(*each, '/')
                   ? *each
                   : file;
    bool pointed =
        needs_pointer ? file || folder_has(folder, path) : file && folder_has(folder, path);
    char *named = pointed ? read_tag(folder, path, &checkpoint->problems) : NULL;
    return named || !file ? named : xstrndup(file, path_last_name(file) - file - 1);
}

static void check_inner_tags(struct survey *survey, const char *tag, bool needs_pointer)
{
    AUTO(strings_free) strings tags = {0};
    survey_sort(survey);
    VEC_EACH (checkpoint, &survey->checkpoints)
        VEC_PUSH(&tags, find_tag(&survey->folder, checkpoint, tag, needs_pointer));
    check_tags(survey, &tags);
}

void deepspeed_check_within(struct survey *survey, const char *tag)
{
    check_inner_tags(survey, tag, true);
}

void deepspeed_check_any(struct survey *survey)
{
    check_inner_tags(survey, NULL, false);
}

static bool is_tag(struct folder *folder, const char *name)
{
    AUTO(strings_free) strings names = {0};
    struct error ignored; /* gathering the checkpoint's files reports that */
    folder_list(folder, name, &names, &ignored);
    VEC_EACH (file, &names)
        if (fnmatch(TAG_FILES, *file, FNM_EXTMATCH) == 0)
            return true;
    /* DeepSpeed makes the folder before it writes to it. */
    return !names.count && folder_is_folder(folder, name) &&
           fnmatch("global_step+([0-9])", name, FNM_EXTMATCH) == 0 && folder_has(folder, POINTER);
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
    AUTO(strings_free) strings tags = {0};
    VEC_EACH (checkpoint, &survey->checkpoints)
        VEC_PUSH(&tags, xstrdup(checkpoint->name));
    check_tags(survey, &tags);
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
