
#include "sim/inspect/weights.h"

/* A tokenizer's vocabulary is larger, and would take ten times its size as a tree. */
#define MAX_PARSED_BYTES (4 << 20)

static int parse_json(struct folder *folder, const char *path, struct error *error)
{
    bool parsed = ends_with(path, ".json") && folder_file_size(folder, path) <= MAX_PARSED_BYTES;
    return parsed ? source_load_json(folder, path, NULL, error) : 0;
}

static void compare_file(struct survey *survey, struct found_checkpoint *checkpoint,
                         const char *path, const char *earlier)
{
    struct folder *folder = &survey->folder;
    struct error error, ignored;
    if (!folder_has(folder, path)) {
        if (!checkpoint->problems.count)
            problem_add(&survey->warnings, READ_MISSING, path, NO_SHARD,
                        "is missing, although there is %s", earlier);
    } else if (folder_file_size(folder, earlier) && !folder_file_size(folder, path)) {
        problem_add(&checkpoint->problems, READ_TRUNCATED, path, NO_SHARD, "is empty, unlike %s",
                    earlier);
    } else {
        int result = parse_json(folder, path, &error);
        if (result < 0 && parse_json(folder, earlier, &ignored) == 0)
            problem_from(&checkpoint->problems, result, path, NO_SHARD, &error);
    }
}

static void compare_folders(struct survey *survey, struct found_checkpoint *checkpoint,
                            const struct found_checkpoint *before)
{
    strings paths = {0};
    folder_gather(&survey->folder, before->name, &paths, NULL);
    VEC_EACH (earlier, &paths) {
        char *path = path_join(checkpoint->name, *earlier + strlen(before->name) + 1);
        if (!weights_is_named(path) && !problems_name(&checkpoint->problems, path))
            compare_file(survey, checkpoint, path, *earlier);
        free(path);
    }
    strings_free(&paths);
}

void check_companions(struct survey *survey)
{
    const struct found_checkpoint *before = NULL;
    VEC_EACH (checkpoint, &survey->checkpoints) {
        if (checkpoint->step == NO_STEP || !folder_is_folder(&survey->folder, checkpoint->name))
            continue;
        if (before)
            compare_folders(survey, checkpoint, before);
        if (!checkpoint->problems.count)
            before = checkpoint;
    }
}

void check_links(struct survey *survey)
{
    VEC_EACH (name, &survey->folder.names) {
        struct error error;
        if (!survey_find(survey, *name) &&
            source_check(&survey->folder, *name, &error) == READ_MISSING &&
            folder_has(&survey->folder, *name))
            problem_add(&survey->problems, READ_DANGLING, *name, NO_SHARD, "is a link to nothing");
    }
}
