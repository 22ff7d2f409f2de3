/* Files that a system needs in each of its checkpoints. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "sim/inspect/weights.h"

bool require_file(struct survey *survey, struct found_checkpoint *checkpoint,
                  const char *consequence, const char *format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);
    bool present = folder_has(&survey->folder, path);
    if (!present && !problems_name(&checkpoint->problems, path))
        problem_add(&checkpoint->problems, READ_MISSING, path, NO_SHARD, "is missing, so %s",
                    consequence);
    return present;
}

void require_json(struct folder *folder, struct found_checkpoint *checkpoint, const char *path)
{
    struct error error;
    if (!problems_name(&checkpoint->problems, path))
        problem_from(&checkpoint->problems, source_load_json(folder, path, NULL, &error), path,
                     NO_SHARD, &error);
}

void require_sharded_folders(struct survey *survey, struct found_checkpoint *checkpoint,
                             const strings *paths)
{
    strings names = {0};
    struct error ignored; /* gathering the checkpoint's files reports that */
    folder_list(&survey->folder, checkpoint->name, &names, &ignored);
    VEC_EACH (name, &names) {
        char *inner = xasprintf("%s/%s/", checkpoint->name, *name);
        bool filled = fnmatch("@(pytorch_model_fsdp|optimizer)_+([0-9])", *name, FNM_EXTMATCH) != 0;
        VEC_EACH (path, paths)
            filled = filled || starts_with(*path, inner);
        if (!filled)
            require_file(survey, checkpoint, "the save did not finish", "%s.metadata", inner);
        free(inner);
    }
    strings_free(&names);
}

int64_t count_rank_files(const strings *paths, const char *start, const char *end)
{
    int64_t count = 0;
    VEC_EACH (path, paths) {
        const char *at = path_last_name(*path);
        if (!starts_with(at, start))
            continue;
        at += strlen(start);
        int64_t rank = take_number(&at);
        if (strcmp(at, end) == 0)
            count = MAX(count, MIN(rank, MAX_RANKS) + 1);
    }
    return count;
}

void require_rank_files(struct survey *survey, const char *start, const char *end)
{
    int64_t before = 0;
    VEC_EACH (checkpoint, &survey->checkpoints) {
        int64_t own = count_rank_files(&checkpoint->files, start, end), stated = 0;
        VEC_EACH (counter, &checkpoint->counters)
            if (counter->kind == SETS_DATA_RANKS && counter->value > 1)
                stated = MAX(stated, MIN(counter->value, MAX_RANKS));
        bool present = true;
        for (int64_t rank = 0; own && present && rank < MAX(own, stated ? stated : before); rank++)
            present = require_file(survey, checkpoint,
                                   rank < own || stated
                                       ? "that rank resumes with other random numbers"
                                       : "that rank resumes with other random numbers, unless the "
                                         "job now has fewer processes",
                                   "%s/%s%" PRId64 "%s", checkpoint->name, start, rank, end);
        before = own;
    }
}
