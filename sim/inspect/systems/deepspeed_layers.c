/* The files that DeepSpeed writes for each expert of a mixture and each layer of a pipeline. */
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "sim/inspect/systems/deepspeed.h"
#include "sim/inspect/weights.h"

#define EXPERT_FILES "?(layer_+([0-9])_)expert_+([0-9])_mp_rank_+([0-9])_model_states.pt"
#define EXPERT_OPTIMIZERS "expp_rank_+([0-9])_mp_rank_+([0-9])_optim_states.pt"
#define LAYER_FILES "layer_+([0-9])?(-*)-model_states.pt"
#define EXPERT_GROUP "\"ep_size_"
/* A count in a file may be any number. Beyond this many, missing files are not named. */
#define MAX_NAMED 64

static bool fits(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static void note(counter_list *counters, enum counter_kind kind, int64_t value, const char *path)
{
    VEC_PUSH(counters, {kind, MIN(value, MAX_RANKS), xstrdup(path)});
}

static void collect_from_model(const char *path, const struct part *part, const char *name,
                               counter_list *counters)
{
    double experts;
    if (strcmp(name, "num_experts") == 0) {
        for (size_t i = 0; i < MAX_RANKS && part_list_item(part, i, &experts); i++)
            note(counters, SETS_EXPERTS, (int64_t)fmin(fmax(experts, 0), MAX_RANKS), path);
    } else if (strcmp(name, "module") == 0 && part->kind == PART_NULL) {
        note(counters, SETS_PIPELINE, 1, path);
    } else if (strcmp(name, "lr_scheduler") == 0 && part->kind == PART_NULL) {
        note(counters, SETS_NO_SCHEDULER, 1, path);
    } else if (starts_with(name, "ds_config/zero_optimization/offload_") &&
               ends_with(name, "/device") && strcmp(part->value.text, "\"nvme\"") == 0) {
        note(counters, SETS_OFFLOADING, 1, path);
    } else if (starts_with(name, "param_shapes/")) {
        const char *at = path_last_name(name);
        int64_t layer = take_number(&at);
        layer = *at == '.' ? layer : NO_STEP;
        const struct counter *last = counters->count ? &counters->items[counters->count - 1] : NULL;
        if (!last || last->kind != TRAINS_LAYER || last->value != layer ||
            strcmp(last->file, path) != 0)
            note(counters, TRAINS_LAYER, layer, path);
    }
}

/* A mixture's model file does not say whether ZeRO is on, but this one does. */
static void collect_from_optimizer(const char *path, const struct part *part, const char *name,
                                   counter_list *counters)
{
    if (fits("optimizer?(/partition_count)", name)) {
        note(counters, SETS_ZERO_STAGE, 1, path);
    } else if (fits("*/param_groups/*/name", name) && starts_with(part->value.text, EXPERT_GROUP)) {
        const char *at = part->value.text + strlen(EXPERT_GROUP);
        int64_t ranks = take_number(&at);
        note(counters, SETS_EXPERT_RANKS, ranks, path);
    }
}

void deepspeed_collect(const char *path, const struct part *parts, size_t count,
                       size_t prefix_length, counter_list *counters)
{
    bool of_model =
        fits("?(zero_pp_rank_+([0-9])_)mp_rank_+([0-9])_model_states.pt", path_last_name(path));
    bool of_optimizer = fits(EXPERT_OPTIMIZERS, path_last_name(path));
    for (size_t i = 0; (of_model || of_optimizer) && i < count; i++)
        (of_model ? collect_from_model : collect_from_optimizer)(
            path, &parts[i], parts[i].name + strnlen(parts[i].name, prefix_length), counters);
}

static strings list_matching(const struct folder *folder, const char *tag, const char *pattern)
{
    strings names = {0}, found = {0};
    struct error ignored; /* gathering the checkpoint's files reports that */
    if (tag)
        folder_list(folder, tag, &names, &ignored);
    VEC_EACH (name, &names)
        if (fits(pattern, *name))
            VEC_PUSH(&found, xstrdup(*name));
    strings_free(&names);
    return found;
}

static bool has_room(const struct tag_review *review)
{
    return review->checkpoint->problems.count < MAX_NAMED;
}

/* The model file of each rank lists how many experts each of its layers has. Gives the most. */
static int64_t require_experts(const struct tag_review *review)
{
    const char *file = "";
    int64_t layer = 0, most = 0;
    VEC_EACH (counter, &review->checkpoint->counters) {
        if (counter->kind != SETS_EXPERTS || !deepspeed_holds(review->tag, counter->file))
            continue;
        layer = strcmp(file, counter->file) == 0 ? layer + 1 : 0;
        file = counter->file;
        most = MAX(most, counter->value);
        for (int64_t expert = 0; expert < counter->value && has_room(review); expert++)
            require_file(review->survey, review->checkpoint, "that expert cannot be loaded",
                         "%s/layer_%" PRId64 "_expert_%" PRId64 "_%s", review->tag, layer, expert,
                         strstr(path_last_name(file), "mp_rank_"));
    }
    return most;
}

static int64_t count_expert_ranks(const struct folder *folder, const char *tag)
{
    AUTO(strings_free) strings names = list_matching(folder, tag, EXPERT_OPTIMIZERS);
    int64_t count = 0;
    VEC_EACH (name, &names)
        count = MAX(count, deepspeed_count_after(*name, "expp_rank_"));
    return count;
}

/* Without ZeRO each rank that shares out the experts keeps its optimizer in a file of its own.
 * Their number divides both the experts and the data ranks. */
static void require_expert_optimizers(const struct tag_review *review, int64_t experts)
{
    const struct folder *folder = &review->survey->folder;
    int64_t stated = deepspeed_stated(review, SETS_EXPERT_RANKS);
    int64_t beside = stated ? 0 : count_expert_ranks(folder, review->neighbour);
    int64_t ranks = MAX(MAX(count_expert_ranks(folder, review->tag), 1), MAX(stated, beside));
    for (int64_t i = 0; i < ranks * review->model_ranks && has_room(review); i++)
        require_file(review->survey, review->checkpoint, "those experts' optimizer is lost",
                     "%s/expp_rank_%" PRId64 "_mp_rank_%02" PRId64 "_optim_states.pt", review->tag,
                     i % ranks, i / ranks);
    for (int64_t more = ranks + 1; !stated && !beside && more <= experts; more++)
        if (experts % more == 0 && review->data_ranks % more == 0 &&
            !review->checkpoint->problems.count)
            problem_add(&review->checkpoint->problems, READ_UNCHECKED, review->tag, NO_SHARD,
                        "does not say how many expp_rank files it needs, and no other save here "
                        "shows that");
}

/* A pipeline has a file for each layer that is a module, and lists only those that ZeRO trains. So
 * a number without a file may be a function or a loss, and only another save can tell. */
static void require_layers(const struct tag_review *review)
{
    static const char consequence[] = "that layer cannot be loaded";
    struct survey *survey = review->survey;
    struct found_checkpoint *checkpoint = review->checkpoint;
    AUTO(strings_free) strings own = list_matching(&survey->folder, review->tag, LAYER_FILES);
    AUTO(strings_free)
    strings others = list_matching(&survey->folder, review->neighbour, LAYER_FILES);
    AUTO(strings_free) strings layers = {0};
    AUTO(strings_free) strings slices = {0}; /* as in "-model_01-model_states.pt" */
    VEC_EACH (name, &own) {
        VEC_PUSH(&layers, xstrndup(*name, strcspn(*name, "-")));
        VEC_PUSH(&slices, xstrdup(strchr(*name, '-')));
    }
    /* The job may have been split over other ranks in between, which leaves the layers. */
    VEC_EACH (name, &others)
        VEC_PUSH(&layers, xstrndup(*name, strcspn(*name, "-")));
    VEC_EACH (counter, &checkpoint->counters)
        if (counter->kind == TRAINS_LAYER && counter->value >= 0 &&
            deepspeed_holds(review->tag, counter->file))
            VEC_PUSH(&layers, xasprintf("layer_%02" PRId64, counter->value));
    if (!own.count) {
        VEC_PUSH(&slices, xstrdup("-model_states.pt"));
        problem_add(&checkpoint->problems, READ_MISSING, review->tag, NO_SHARD,
                    "is of a pipeline, but has no file of a layer");
    }
    names_sort_unique(&layers);
    names_sort_unique(&slices);
    VEC_EACH (layer, &layers)
        for (size_t i = 0; i < slices.count && has_room(review); i++)
            require_file(survey, checkpoint, consequence, "%s/%s%s", review->tag, *layer,
                         slices.items[i]);
    if (!others.count && !checkpoint->problems.count)
        problem_add(&checkpoint->problems, READ_UNCHECKED, review->tag, NO_SHARD,
                    "is of a pipeline, which does not list its layers; inspect it beside another "
                    "save, to show that none is missing");
}

void deepspeed_check_layers(const struct tag_review *review)
{
    int64_t experts = require_experts(review);
    AUTO(strings_free)
    strings expert_files = list_matching(&review->survey->folder, review->tag, EXPERT_FILES);
    if (experts && !review->zero)
        require_expert_optimizers(review, experts);
    if (!experts && expert_files.count && !review->checkpoint->problems.count)
        problem_add(&review->checkpoint->problems, READ_UNCHECKED, review->tag, NO_SHARD,
                    "has files of experts, but does not list how many it needs");
    if (deepspeed_stated(review, SETS_PIPELINE))
        require_layers(review);
}
