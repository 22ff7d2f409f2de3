/* What a checkpoint's folder should hold, going by the save before it. */
#include "sim/formats/dcp/dcp.h"
#include "sim/inspect/series.h"
#include "sim/inspect/weights.h"

static bool states_progress(const struct found_checkpoint *checkpoint, const char *path)
{
    VEC_EACH (counter, &checkpoint->counters)
        if (counter->kind <= COUNTS_SCHEDULE && strcmp(counter->file, path) == 0)
            return true;
    return false;
}

/* Whether the file's name depends on how the job was sharded, which may change between saves. Its
 * index or its system says whether it is needed. */
static bool depends_on_sharding(const char *path)
{
    static const char *const words[] = {"global_step",    "mp_rank_", "rng_state",
                                        "random_states_", ".distcp",  ".metadata"};
    const char *inner = strchr(path, '/');
    struct shard_name shard;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(inner, words[i]))
            return true;
    return parse_shard_name(path_last_name(path), &shard) || ends_with(path, ".index.json");
}

static bool saves_by_rank(const struct folder *folder, const char *path)
{
    AUTO_FREE char *first = xasprintf("%.*s__0.metadata", (int)(path_last_name(path) - path), path);
    return folder_has(folder, first);
}

static void note_gone(struct survey *survey, struct found_checkpoint *checkpoint, const char *path,
                      const struct found_checkpoint *before, const char *earlier)
{
    char *index = xasprintf("%s.index.json", path);
    bool needed = (weights_are_needed(survey, earlier) && !strstr(earlier, "args")) ||
                  states_progress(before, earlier) || is_named_as_state(earlier);
    /* Only a tensor's missing share would otherwise show that the last rank of DCP wrote nothing.
     */
    if (!checkpoint->problems.count && dcp_rank(path) > 0 && ends_with(path, ".metadata") &&
        counter_highest(before, HOLDS_SLICES) == NO_STEP && saves_by_rank(&survey->folder, path))
        problem_add(
            &checkpoint->problems, READ_MISSING, path, dcp_rank(path),
            "is missing, so that rank has nothing to load, unless the job now has fewer processes");
    else if (!checkpoint->problems.count && !depends_on_sharding(path) &&
             !folder_has(&survey->folder, index))
        problem_add(needed && counter_highest(checkpoint, SETS_ONLY_MODEL) != 1
                        ? &checkpoint->problems
                        : &survey->warnings,
                    READ_MISSING, path, NO_SHARD, "is missing, although there is %s", earlier);
    free(index);
}

static void compare_file(struct survey *survey, struct found_checkpoint *checkpoint,
                         const char *path, const char *earlier)
{
    struct folder *folder = &survey->folder;
    struct error error, ignored;
    if (folder_file_size(folder, earlier) && !folder_file_size(folder, path)) {
        problem_add(&checkpoint->problems, READ_TRUNCATED, path, NO_SHARD, "is empty, unlike %s",
                    earlier);
    } else if (is_small_json(folder, path)) {
        int result = source_load_json(folder, path, NULL, &error);
        if (result < 0 && source_load_json(folder, earlier, NULL, &ignored) == 0)
            problem_from(&checkpoint->problems, result, path, NO_SHARD, &error);
    } else if (!weights_format(folder, path) && weights_format(folder, earlier)) {
        problem_add(&checkpoint->problems, READ_CORRUPT, path, NO_SHARD,
                    "does not start as %s does", earlier);
    }
}

static void compare_folders(struct survey *survey, struct found_checkpoint *checkpoint,
                            const struct found_checkpoint *before)
{
    strings paths = {0};
    folder_gather(&survey->folder, before->name, &paths, NULL);
    VEC_EACH (earlier, &paths) {
        char *path = path_join(checkpoint->name, *earlier + strlen(before->name) + 1);
        if (!folder_has(&survey->folder, path))
            note_gone(survey, checkpoint, path, before, *earlier);
        else if (!problems_name(&checkpoint->problems, path))
            compare_file(survey, checkpoint, path, *earlier);
        free(path);
    }
    strings_free(&paths);
}

static bool of_one_series(const char *first, const char *second)
{
    char *a = save_role(first), *b = save_role(second);
    bool same = strcmp(a, b) == 0;
    free(a);
    free(b);
    return same;
}

void check_companions(struct survey *survey)
{
    const struct found_checkpoint *before = NULL;
    VEC_EACH (checkpoint, &survey->checkpoints) {
        if (checkpoint->order == NO_STEP || !folder_is_folder(&survey->folder, checkpoint->name))
            continue;
        if (before && of_one_series(before->name, checkpoint->name))
            compare_folders(survey, checkpoint, before);
        if (!checkpoint->problems.count)
            before = checkpoint;
    }
}

void check_links(struct survey *survey)
{
    VEC_EACH (name, &survey->folder.names)
        if (!survey_find(survey, *name) && is_link_to_nothing(&survey->folder, *name) &&
            !problems_name(&survey->problems, *name))
            problem_add(&survey->problems, READ_DANGLING, *name, NO_SHARD, "is a link to nothing");
}
