#include "sim/inspect/dcp.h"

#include <sys/param.h>

#include "sim/formats/dcp/dcp.h"

bool dcp_is_member(struct folder *folder, const char *path)
{
    return dcp_owns(path) && !ends_with(path, ".tmp") && !folder_is_folder(folder, path) &&
           (dcp_is_data(path) || dcp_rank(path) != NO_SHARD || dcp_format.recognise(folder, path));
}

/* The parts of a save in a subfolder begin with that folder's name. */
static char *prefix_of(const char *save, const struct found_checkpoint *checkpoint)
{
    size_t length = strlen(checkpoint->name);
    if (starts_with(save, checkpoint->name) && save[length] == '/')
        save += length + 1;
    return *save ? xasprintf("%.*s:", (int)strlen(save) - 1, save) : NULL;
}

/* `save` is what the paths of its files start with. */
static void examine_save(struct survey *survey, const char *save,
                         struct found_checkpoint *checkpoint)
{
    char *metadata = dcp_metadata_path(&survey->folder, save),
         *prefix = prefix_of(save, checkpoint);
    struct contents contents = {0};
    struct reader request = {.path = metadata, .prefix = prefix, .contents = &contents};
    if (folder_has(&survey->folder, metadata))
        checkpoint_read(survey, checkpoint, &dcp_format, request, NO_SHARD);
    else if (!problems_name(&checkpoint->problems, metadata))
        problem_add(&checkpoint->problems, READ_MISSING, metadata, NO_SHARD,
                    "is missing, so the save never finished");
    checkpoint->shards = MAX(checkpoint->shards, contents.stamp.shards);
    free(prefix);
    free(metadata);
}

void dcp_examine(struct survey *survey, const strings *paths, struct found_checkpoint *checkpoint)
{
    strings saves = {0};
    VEC_EACH (path, paths) {
        if (!dcp_is_member(&survey->folder, *path))
            continue;
        VEC_PUSH(&saves, xstrndup(*path, path_last_name(*path) - *path));
        /* A rank with nothing to save leaves an empty file each time. */
        if (dcp_is_data(*path) && folder_file_size(&survey->folder, *path))
            VEC_PUSH(&checkpoint->files, xstrdup(*path));
    }
    names_sort_unique(&saves);
    VEC_EACH (save, &saves)
        examine_save(survey, *save, checkpoint);
    strings_free(&saves);
}
