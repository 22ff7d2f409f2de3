/* Files that a script laid out as it liked: what each of its checkpoints needs. */
#include "sim/inspect/systems/script.h"

#include <fnmatch.h>

#include "sim/inspect/dcp.h"
#include "sim/inspect/series.h"
#include "sim/inspect/systems/deepspeed.h"
#include "sim/inspect/systems/script_groups.h"
#include "sim/inspect/weights.h"

/* `system` is the name of one of the systems below. */
static bool is_of(struct folder *folder, const char *path, const char *system)
{
    if (strcmp(system, "json") == 0)
        return is_json_save(path);
    if (dcp_is_member(folder, path))
        return strcmp(system, "dcp") == 0;
    const struct file_format *format = weights_format(folder, path);
    if (format == &ckptsim_shard_format)
        format = &safetensors_format;
    if (format && strcmp(system, "numpy") == 0)
        return starts_with(format->name, "np") || strcmp(format->name, system) == 0;
    return format && strcmp(format->name, system) == 0;
}

static bool recognise_as(struct folder *folder, const char *system)
{
    bool found = false;
    /* FSDP numbers the models and optimizers within one save, so those folders are no saves. */
    bool is_one_save = names_find(&folder->names, "pytorch_model_fsdp_0") >= 0 && !folder->only;
    VEC_EACH (name, &folder->names) {
        strings paths = {0};
        struct save_name parsed = save_name_parse(*name);
        if (!found && !folder_is_folder(folder, *name))
            found = is_of(folder, *name, system);
        else if (!found && !is_one_save && parsed.number != NO_STEP && !parsed.doubtful &&
                 !starts_with(*name, "version_"))
            folder_gather(folder, *name, &paths, NULL);
        VEC_EACH (path, &paths)
            found = found || is_of(folder, *path, system);
        strings_free(&paths);
        free(parsed.role);
    }
    return found;
}

bool script_keeps_state_in(struct survey *survey, const char *path)
{
    struct folder *folder = &survey->folder;
    return is_json_save(path) || ((is_of(folder, path, "pickle") || is_of(folder, path, "numpy")) &&
                                  weights_are_needed(survey, path));
}

/* Nothing lists a checkpoint's files, but a fuller save before it shows what they should be. Gives
 * whether `before` was such a save. */
static bool find_missing_files(const struct group *before, struct group *group)
{
    if (before->roles.count <= group->roles.count)
        return false;
    VEC_EACH (role, &group->roles)
        if (names_find(&before->roles, *role) < 0)
            return false;
    VEC_EACH (role, &before->roles) {
        if (names_find(&group->roles, *role) >= 0)
            continue;
        char *path = group->is_folder ? path_join(group->name, *role) : xstrdup(group->name);
        if (group->is_folder && names_find(&group->paths, path) >= 0)
            problem_add(&group->problems, READ_CORRUPT, path, NO_SHARD,
                        "does not start as the one in %s does", before->name);
        else if (group->is_folder)
            problem_add(&group->problems, READ_MISSING, path, NO_SHARD,
                        "is missing, although %s has one", before->name);
        else
            problem_add(&group->problems, READ_MISSING, path, NO_SHARD,
                        "has no file like %s, which the save of %s has", *role, before->name);
        free(path);
    }
    return true;
}

static void compare_groups_in_series(struct grouping *all)
{
    json_t *latest = json_object(); /* the place of each series' last full save */
    VEC_EACH (group, &all->groups) {
        names_sort_unique(&group->roles);
        strings_sort(&group->paths);
        if (!is_numbered(group))
            continue;
        const json_t *place = json_object_get(latest, group->parsed.role);
        if (!place || !find_missing_files(&all->groups.items[json_integer_value(place)], group))
            json_object_set_new_nocheck(latest, group->parsed.role,
                                        json_integer(group - all->groups.items));
    }
    const json_t *newest = json_object_get(latest, ""); /* of those that are loose files */
    VEC_EACH (group, &all->groups)
        if (newest && group->has_label && is_named_last(group->name))
            find_missing_files(&all->groups.items[json_integer_value(newest)], group);
    json_decref(latest);
}

static bool has_optimizer(const struct group *group)
{
    VEC_EACH (role, &group->roles)
        if (strstr(*role, "optim"))
            return true;
    return false;
}

/* Older saves are often thinned out to their weights. That is no damage until a resume has to fall
 * back on one. A save before any training needs no optimizer. */
static void check_fallbacks(struct grouping *all)
{
    const struct group *fullest = NULL;
    for (size_t i = all->groups.count; i-- > 0;) {
        struct group *group = &all->groups.items[i];
        struct found_checkpoint *checkpoint = survey_find(all->survey, group->name);
        if (!checkpoint || !is_numbered(group) || checkpoint->step == 0)
            continue;
        if (!checkpoint->problems.count && fullest && !has_optimizer(group)) {
            find_missing_files(fullest, group);
            checkpoint->problems = group->problems;
        }
        if (!checkpoint->problems.count)
            return;
        if (has_optimizer(group) && (!fullest || group->roles.count > fullest->roles.count))
            fullest = group;
    }
}

static bool lacks_model(const struct group *group)
{
    VEC_EACH (role, &group->roles)
        if (fnmatch("?([-_])@(optim|opt[-_.]|sched|lr_sched|rng|random_state|scaler|meta*.json)*",
                    *role, FNM_EXTMATCH) != 0 ||
            strstr(*role, "model"))
            return false;
    return true;
}

static void examine_group(struct survey *survey, struct group *group, int64_t order, bool is_alone)
{
    int64_t step = group->parsed.doubtful ? NO_STEP : group->parsed.number;
    bool is_the_rest =
        !group->is_folder && group->parsed.number == NO_STEP && !is_named_by_word(group->name);
    struct found_checkpoint checkpoint =
        checkpoint_named(is_the_rest && group->roles.count > 1 ? "." : group->name,
                         is_the_rest ? stated_step(path_last_name(survey->folder.root)) : step);
    checkpoint.order = group->parsed.number == NO_STEP ? NO_STEP : order;
    checkpoint.problems = group->problems;
    weights_examine(survey, &group->paths, &checkpoint);
    /* An optimizer under a fixed name may go with the model of any other save. */
    if ((is_numbered(group) || is_alone) && !survey->folder.only && !checkpoint.problems.count &&
        lacks_model(group))
        problem_add(&checkpoint.problems, READ_MISSING, checkpoint.name, NO_SHARD,
                    "has no model file");
    if (!checkpoint.problems.count && (group->is_folder || !survey->folder.only))
        require_every_rank(survey, &checkpoint);
    bool of_json = strcmp(survey->system->name, "json") == 0;
    VEC_EACH (path, &group->paths) {
        if (of_json && is_json_save(*path) && !problems_name(&checkpoint.problems, *path)) {
            require_json(&survey->folder, &checkpoint, *path);
            VEC_PUSH(&checkpoint.files, xstrdup(*path));
            checkpoint.unchecksummed = true;
        }
    }
    survey_add(survey, &checkpoint);
}

/* A schedule is of no use without the optimizer that it drives. */
static void check_lone_optimizer(struct survey *survey)
{
    struct found_checkpoint *only = survey->checkpoints.items;
    if (survey->checkpoints.count != 1 || only->problems.count || only->files.count < 2 ||
        counter_highest(only, SETS_RATE) != NO_STEP ||
        counter_highest(only, COUNTS_UPDATES) != NO_STEP)
        return;
    const char *scheduler = NULL;
    VEC_EACH (file, &only->files) {
        if (strstr(path_last_name(*file), "opt"))
            return;
        if (strstr(path_last_name(*file), "sched") &&
            counter_in(only, *file, SCHEDULES_RATE) != NO_STEP)
            scheduler = *file;
    }
    if (scheduler)
        problem_add(&only->problems, READ_MISSING, only->name, NO_SHARD, "has no optimizer for %s",
                    path_last_name(scheduler));
}

void script_examine(struct survey *survey)
{
    struct grouping all = group_files(survey);
    compare_groups_in_series(&all);
    size_t saves = 0;
    VEC_EACH (group, &all.groups)
        saves += group->roles.count > 0;
    VEC_EACH (group, &all.groups)
        if (group->roles.count || group->problems.count)
            examine_group(survey, group, group - all.groups.items, saves == 1);
    deepspeed_check_any(survey);
    compare_saves(survey, NULL);
    check_fallbacks(&all);
    grouping_free(&all);
    check_lone_optimizer(survey);
    take_steps_from_contents(survey);
    predict_script_resume(survey);
}

/* They differ only in the name that the report gives, and that --format takes. */
#define SCRIPT_SYSTEM(system, ...)                                                                 \
    static bool recognise_##system(struct folder *folder)                                          \
    {                                                                                              \
        return recognise_as(folder, #system);                                                      \
    }                                                                                              \
    static const struct inspect_system system = {#system, "A script", __VA_ARGS__,                 \
                                                 .recognise = recognise_##system,                  \
                                                 .examine = script_examine};                       \
    REGISTER_SYSTEM(system)

SCRIPT_SYSTEM(dcp, 78, .step_in_folder = true)
SCRIPT_SYSTEM(safetensors, 80)
SCRIPT_SYSTEM(torch, 90)
SCRIPT_SYSTEM(pickle, 92)
SCRIPT_SYSTEM(numpy, 94)
SCRIPT_SYSTEM(json, 96)
