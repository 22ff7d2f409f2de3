/* Orbax: a folder for each step, which gets its final name when the save is committed. It holds a
 * folder for each item, or is itself the only item. */
#include "sim/formats/orbax/orbax.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "sim/inspect/inspect.h"

#define UNFINISHED ".orbax-checkpoint-tmp"
#define JSON_ITEM "metadata"

static char *path_in(const char *folder, const char *name)
{
    return strcmp(folder, ".") == 0 ? xstrdup(name) : path_join(folder, name);
}

static bool holds(const struct folder *folder, const char *path, const char *name)
{
    char *inner = path_in(path, name);
    bool present = folder_has(folder, inner);
    free(inner);
    return present;
}

static bool is_tree_item(const struct folder *folder, const char *path)
{
    return holds(folder, path, ORBAX_TREE) || holds(folder, path, ORBAX_MANIFEST) ||
           holds(folder, path, "ocdbt.process_0") || holds(folder, path, "_sharding");
}

/* The subfolders, which are the items unless the save is itself one. */
static strings list_items(const struct folder *folder, const char *save)
{
    strings names = {0}, items = {0};
    struct error ignored; /* the save is then reported as holding nothing */
    folder_list(folder, save, &names, &ignored);
    VEC_EACH (name, &names) {
        char *path = path_in(save, *name);
        if (folder_is_folder(folder, path))
            VEC_PUSH(&items, xstrdup(*name));
        free(path);
    }
    strings_free(&names);
    return items;
}

static bool is_save(const struct folder *folder, const char *path)
{
    if (!folder_is_folder(folder, path))
        return false;
    bool found = holds(folder, path, ORBAX_COMMIT) || is_tree_item(folder, path);
    strings items = found ? (strings){0} : list_items(folder, path);
    VEC_EACH (name, &items) {
        char *item = path_in(path, *name);
        found = found || (is_tree_item(folder, item) && !holds(folder, item, ORBAX_COMMIT));
        free(item);
    }
    strings_free(&items);
    return found;
}

/* CheckpointManager's names are a number, with a prefix and an underscore before it if it is told.
 */
static int64_t step_of(const char *name)
{
    const char *digits = strrchr(name, '_') ? strrchr(name, '_') + 1 : name;
    int64_t step = take_number(&digits);
    return *digits || step < 0 ? NO_STEP : step;
}

static bool recognise(struct folder *folder)
{
    /* One save is seen from its parent, for the step in its name. */
    if (!folder->only && (folder_has(folder, ORBAX_COMMIT) || is_tree_item(folder, ".")))
        return false;
    VEC_EACH (name, &folder->names)
        if (strstr(*name, UNFINISHED) ||
            (folder_is_folder(folder, *name) && holds(folder, *name, ORBAX_COMMIT)) ||
            ((folder->only || step_in_name(*name, NULL) != NO_STEP || step_of(*name) != NO_STEP) &&
             is_save(folder, *name)))
            return true;
    return false;
}

static void read_item_file(struct survey *survey, struct found_checkpoint *checkpoint,
                           const struct file_format *format, const char *path, const char *prefix)
{
    struct contents contents = {0};
    checkpoint_read(survey, checkpoint, format,
                    (struct reader){.path = path, .prefix = prefix, .contents = &contents},
                    NO_SHARD);
    checkpoint->size += contents.size;
    contents_free(&contents);
}

/* An item that another handler wrote, such as JSON or a data loader's state. */
static void examine_other_item(struct survey *survey, struct found_checkpoint *checkpoint,
                               const char *item, const char *prefix)
{
    strings paths = {0};
    failure_list unlisted = {0};
    folder_gather(&survey->folder, item, &paths, &unlisted);
    problems_take(&checkpoint->problems, &unlisted, NO_SHARD);
    if (!paths.count)
        problem_add(&checkpoint->problems, READ_MISSING, item, NO_SHARD, "holds no file");
    VEC_EACH (path, &paths) {
        const char *name = *path + strlen(item) + 1;
        bool is_json = strcmp(name, JSON_ITEM) == 0 || strcmp(name, "metrics") == 0;
        const struct file_format *format =
            is_json ? &json_format : format_recognise(&survey->folder, *path);
        char *inner = is_json ? xstrdup(prefix) : xasprintf("%s%s/", prefix, name);
        if (format)
            read_item_file(survey, checkpoint, format, *path, inner);
        else if (!folder_file_size(&survey->folder, *path))
            problem_add(&checkpoint->problems, READ_TRUNCATED, *path, NO_SHARD, "is empty");
        else
            problem_add(&checkpoint->problems, READ_UNCHECKED, *path, NO_SHARD,
                        "is of no known format");
        free(inner);
    }
    strings_free(&paths);
}

/* `name` is NULL if the save is itself the item. The default item's name is left out of its parts'.
 */
static void examine_item(struct survey *survey, struct found_checkpoint *checkpoint,
                         const char *name, const char *handler)
{
    struct folder *folder = &survey->folder;
    char *item = name ? path_join(checkpoint->name, name) : xstrdup(checkpoint->name);
    char *prefix = name && strcmp(name, "default") != 0 ? xasprintf("%s/", name) : xstrdup("");
    char *tree = path_join(item, ORBAX_TREE);
    bool of_tree = handler && (ends_with(handler, "PyTreeCheckpointHandler") ||
                               ends_with(handler, "StandardCheckpointHandler"));
    if (name && strstr(name, UNFINISHED))
        problem_add(&checkpoint->problems, READ_MISSING, item, NO_SHARD, "was never committed");
    else if (!folder_has(folder, item))
        problem_add(&checkpoint->problems, READ_MISSING, item, NO_SHARD, "is missing");
    else if (!folder_has(folder, tree) && !of_tree && holds(folder, item, "checkpoint") &&
             !holds(folder, checkpoint->name, ORBAX_COMMIT))
        problem_add(&checkpoint->problems, READ_UNCHECKED, item, NO_SHARD,
                    "has its tree in a msgpack file, as old versions wrote it, which is not read");
    else if (of_tree || is_tree_item(folder, item))
        read_item_file(survey, checkpoint, &orbax_format, tree, prefix);
    else
        examine_other_item(survey, checkpoint, item, prefix);
    free(tree);
    free(prefix);
    free(item);
}

/* Gives the save's metadata, or NULL. Old versions wrote none, and a restore does without. */
static json_t *read_commit(struct survey *survey, struct found_checkpoint *checkpoint)
{
    char *path = path_join(checkpoint->name, ORBAX_COMMIT);
    struct error error;
    json_t *commit = NULL;
    int result = source_load_json(&survey->folder, path, &commit, &error);
    if (result == 0 && !json_is_number(json_object_get(commit, "commit_timestamp_nsecs")))
        result = fail_as(&error, READ_TRUNCATED, "has no time of commit: the save did not finish");
    problem_from(result == READ_MISSING ? &survey->warnings : &checkpoint->problems, result, path,
                 NO_SHARD, &error);
    free(path);
    return commit;
}

/* What the last intact save shows of the next. */
struct earlier_save {
    int64_t step;
    strings items;
    strings counters; /* the sorted names of those that equalled its step */
};

/* Whether the part is a whole number, in a file of its own, that may count steps. A number with
 * another name, such as best_step, may rightly stay behind. */
static bool is_loose_counter(const struct part *part)
{
    const struct part_piece *piece = part->pieces.items;
    return part->kind == PART_TENSOR && !part->shape.count && strchr("IU", part->dtype[0]) &&
           piece && fnmatch("*/[0c]", piece->file, 0) == 0 &&
           fnmatch("?(*/)@(step|global_step|count|+([0-9]))", part->name, FNM_EXTMATCH) == 0;
}

/* Without OCDBT nothing ties a chunk to its save. Gives the counters that equal the save's step. */
static strings check_counters(struct folder *folder, struct found_checkpoint *checkpoint,
                              const struct earlier_save *earlier)
{
    strings in_step = {0};
    VEC_EACH (part, &checkpoint->parts) {
        struct part_value value;
        struct error ignored; /* reading the item has reported any damage */
        if (!is_loose_counter(part) || part_evaluate(folder, part, &value, &ignored) < 0 ||
            value.number < 2) /* 0 and 1 are common constants */
            continue;
        if (value.number == (double)checkpoint->step)
            VEC_PUSH(&in_step, xstrdup(part->name));
        else if (value.number == (double)earlier->step &&
                 names_find(&earlier->counters, part->name) >= 0)
            problem_add(&checkpoint->problems, READ_STALE, part->pieces.items[0].file, NO_SHARD,
                        "still holds %" PRId64 ", the step of the save before", earlier->step);
    }
    strings_sort(&in_step);
    return in_step;
}

static void earlier_save_free(struct earlier_save *earlier)
{
    strings_free(&earlier->items);
    strings_free(&earlier->counters);
}

/* Newer versions list a save's items. For the others, the save before shows them. */
static void examine_save(struct survey *survey, const char *name, struct earlier_save *earlier)
{
    int64_t step = step_of(name) == NO_STEP ? step_in_name(name, NULL) : step_of(name);
    struct found_checkpoint checkpoint = checkpoint_named(name, step);
    checkpoint.shards = 1;
    json_t *commit = read_commit(survey, &checkpoint), *handler;
    json_t *handlers = json_object_get(commit, "item_handlers");
    if (is_tree_item(&survey->folder, name) || json_is_string(handlers)) {
        examine_item(survey, &checkpoint, NULL, json_string_value(handlers));
    } else {
        strings items = list_items(&survey->folder, name);
        const char *listed;
        json_object_foreach (handlers, listed, handler)
            VEC_PUSH(&items, xstrdup(listed));
        VEC_EACH (item, &earlier->items)
            if (!json_is_object(handlers) && step != NO_STEP && strcmp(*item, "metrics") != 0)
                VEC_PUSH(&items, xstrdup(*item));
        names_sort_unique(&items);
        VEC_EACH (item, &items)
            examine_item(survey, &checkpoint, *item,
                         json_string_value(json_object_get(handlers, *item)));
        if (!items.count)
            problem_add(&checkpoint.problems, READ_MISSING, name, NO_SHARD, "holds no item");
        strings_free(&items);
    }
    json_decref(commit);
    if (step == NO_STEP)
        checkpoint.step = checkpoint.order = counter_highest(&checkpoint, COUNTS_STEPS);
    check_not_zeroed(survey, &checkpoint, 0);
    struct earlier_save now = {step,
                               .counters = check_counters(&survey->folder, &checkpoint, earlier)};
    if (!is_tree_item(&survey->folder, name))
        now.items = list_items(&survey->folder, name);
    bool shows_next = !checkpoint.problems.count && step != NO_STEP;
    earlier_save_free(shows_next ? earlier : &now);
    if (shows_next)
        *earlier = now;
    survey_add(survey, &checkpoint);
}

static int compare_versions(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

static void examine(struct survey *survey)
{
    struct folder *folder = &survey->folder;
    strings saves = {0};
    struct earlier_save earlier = {NO_STEP};
    VEC_EACH (name, &folder->names) {
        /* Orbax counts a folder that is named as a step whatever it holds. */
        bool numbered = step_of(*name) != NO_STEP &&
                        (!strchr(*name, '_') || starts_with(*name, "checkpoint_") ||
                         starts_with(*name, "step_"));
        if (strstr(*name, UNFINISHED))
            problem_add(&survey->warnings, READ_LEFTOVER, *name, NO_SHARD,
                        "is a save that was never committed, which Orbax ignores");
        else if (numbered ? folder_is_folder(folder, *name) : is_save(folder, *name))
            VEC_PUSH(&saves, *name);
    }
    VEC_SORT(&saves, compare_versions);
    VEC_EACH (name, &saves)
        examine_save(survey, *name, &earlier);
    VEC_FREE(&saves);
    earlier_save_free(&earlier);
    survey_sort(survey);
    check_links(survey);
    const struct found_checkpoint *newest = survey_newest(survey);
    if (!newest)
        survey_resumes(survey, NULL, "no save was committed");
    else if (newest->step != NO_STEP)
        survey_resumes(survey, newest->name,
                       "the highest committed step, and nothing else is tried");
    else if (survey->checkpoints.count == 1)
        survey_resumes(survey, newest->name, "the only one");
}

static const struct inspect_system orbax = {
    .name = "orbax",
    .title = "Orbax",
    .rank = 15,
    .step_in_folder = true,
    .recognise = recognise,
    .examine = examine,
};
REGISTER_SYSTEM(orbax)
