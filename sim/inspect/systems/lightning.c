/* A folder of Lightning's ModelCheckpoint. Each NAME.ckpt is a file, or under FSDP and DeepSpeed a
 * folder. */
#include <fnmatch.h>

#include "sim/inspect/series.h"
#include "sim/inspect/systems/deepspeed.h"
#include "sim/inspect/weights.h"

#define LAST "last?(-v+([0-9])).ckpt"

static bool is_last(const char *name)
{
    return fnmatch(LAST, name, FNM_EXTMATCH) == 0;
}

/* By what Lightning adds to a save of FSDP's, or the tag that it gives to DeepSpeed. */
static bool is_sharded(const struct folder *folder, const char *name)
{
    AUTO_FREE char *meta = path_join(name, "meta.pt");
    AUTO_FREE char *tag = path_join(name, "checkpoint");
    return folder_has(folder, meta) || folder_is_folder(folder, tag);
}

static bool recognise(struct folder *folder)
{
    static const char key[] = "pytorch-lightning_version";
    VEC_EACH (name, &folder->names) {
        char start[512] = {0};
        if (ends_with(*name, ".ckpt") &&
            (fnmatch("@(epoch=*|hpc_ckpt_*|" LAST ")", *name, FNM_EXTMATCH) == 0 ||
             is_sharded(folder, *name) ||
             (source_peek(folder, *name, start, sizeof start) == 0 &&
              memmem(start, sizeof start, key, strlen(key)))))
            return true;
    }
    return false;
}

static void examine_checkpoint(struct survey *survey, const char *name)
{
    struct found_checkpoint checkpoint = checkpoint_named(name, stated_step(name));
    strings paths = {0};
    if (folder_is_folder(&survey->folder, name)) {
        weights_examine_folder(survey, &checkpoint, &paths);
        bool deepspeed = false;
        VEC_EACH (path, &paths)
            deepspeed |= ends_with(*path, "_states.pt");
        if (!deepspeed)
            require_file(survey, &checkpoint, "Lightning does not take the folder for a checkpoint",
                         "%s/meta.pt", name);
        if (!deepspeed && paths.count == 1)
            require_file(survey, &checkpoint, "no tensor can be loaded", "%s/.metadata", name);
    } else {
        VEC_PUSH(&paths, xstrdup(name));
        weights_examine(survey, &paths, &checkpoint);
    }
    survey_add(survey, &checkpoint);
    strings_free(&paths);
}

/* Of last.ckpt, last-v1.ckpt and so on, Lightning takes the one that was written last. */
static const char *find_last(const struct folder *folder)
{
    const char *last = NULL;
    struct timespec latest = {0};
    VEC_EACH (name, &folder->names) {
        struct stat status;
        char *path = is_last(*name) ? folder_resolve(folder, *name) : NULL;
        if (path && stat(path, &status) == 0 &&
            (!last || status.st_mtim.tv_sec > latest.tv_sec ||
             (status.st_mtim.tv_sec == latest.tv_sec && status.st_mtim.tv_nsec > latest.tv_nsec))) {
            last = *name;
            latest = status.st_mtim;
        }
        free(path);
    }
    return last;
}

static void examine(struct survey *survey)
{
    struct folder *folder = &survey->folder;
    bool lost_last = false;
    VEC_EACH (name, &folder->names) {
        char *target = link_target(folder, *name);
        bool dangles = is_link_to_nothing(folder, *name);
        lost_last |= dangles && is_last(*name);
        if (!weights_note_leftover(survey, *name) && ends_with(*name, ".ckpt") && !dangles &&
            !(target && ends_with(target, ".ckpt")))
            examine_checkpoint(survey, *name);
        free(target);
    }
    deepspeed_check_within(survey, NULL);
    compare_saves(survey, NULL);
    take_steps_from_contents(survey);
    const char *last = find_last(folder);
    if (last) {
        char *target = survey_find(survey, last) ? NULL : link_target(folder, last);
        survey_resumes(survey, target ? target : last,
                       "with ckpt_path=\"last\" it takes %s, whatever is in it", last);
        note_lagging_pointer(survey, last);
        free(target);
    } else if (lost_last) {
        survey_resumes(survey, NULL, "with ckpt_path=\"last\" it finds nothing, and starts over");
    } else if (survey->checkpoints.count) {
        survey_resumes(survey, survey_newest(survey)->name,
                       "if ckpt_path names the newest, since there is no last.ckpt");
    }
}

static const struct inspect_system lightning = {
    .name = "lightning",
    .title = "Lightning",
    .rank = 52,
    .step_in_folder = true,
    .recognise = recognise,
    .examine = examine,
};
REGISTER_SYSTEM(lightning)
