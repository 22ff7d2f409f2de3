/* safetensors and torch.save files that a script laid out as it liked. A checkpoint is a subfolder,
 * the files whose names have the same step, a file called "best" or the like, or all the rest. */
#include "sim/inspect/weights.h"

struct group {
    char *name;
    int64_t step;
    bool is_folder;
    strings paths;
    strings roles; /* sorted */
    problem_list problems;
};
typedef VEC(struct group) groups;

static bool recognise_format(struct folder *folder, const struct file_format *format)
{
    bool found = false;
    VEC_EACH (name, &folder->names) {
        strings paths = {0};
        if (!found && !folder_is_folder(folder, *name))
            found = weights_format(folder, *name) == format;
        else if (!found && step_in_name(*name, NULL) != NO_STEP)
            folder_gather(folder, *name, &paths, NULL);
        VEC_EACH (path, &paths)
            found = found || weights_format(folder, *path) == format;
        strings_free(&paths);
    }
    return found;
}

static bool recognise_safetensors(struct folder *folder)
{
    return recognise_format(folder, &safetensors_format);
}

static bool recognise_torch(struct folder *folder)
{
    return recognise_format(folder, &torch_format);
}

static bool stands_alone(const char *name)
{
    return strstr(name, "best") || strstr(name, "last") || strstr(name, "latest") ||
           strstr(name, "final");
}

static struct group *add_file(groups *all, const char *name)
{
    char *unit = weights_unit(name);
    int64_t step = step_in_name(unit, NULL);
    struct group *home = NULL;
    VEC_EACH (group, all) {
        bool shared = !stands_alone(unit) && !stands_alone(group->name) && group->step == step;
        if (!group->is_folder && (shared || strcmp(group->name, unit) == 0))
            home = group;
    }
    if (!home)
        *(home = VEC_ADD(all)) = (struct group){.name = xstrdup(unit), .step = step};
    VEC_PUSH(&home->paths, xstrdup(name));
    VEC_PUSH(&home->roles, role_in_checkpoint(unit));
    free(unit);
    return home;
}

static void add_folder(groups *all, struct folder *folder, const char *name)
{
    struct group *group = VEC_ADD(all);
    *group = (struct group){xstrdup(name), step_in_name(name, NULL), .is_folder = true};
    failure_list unlisted = {0};
    folder_gather(folder, name, &group->paths, &unlisted);
    problems_take(&group->problems, &unlisted, NO_SHARD);
    VEC_EACH (path, &group->paths) {
        char *unit = weights_unit(*path);
        if (weights_format(folder, *path))
            VEC_PUSH(&group->roles, role_in_checkpoint(unit));
        free(unit);
    }
}

/* Whether `older` is an earlier save of the same job. */
static bool precedes(const struct group *older, const struct group *group)
{
    if (older->step == NO_STEP || older->step >= group->step ||
        older->is_folder != group->is_folder)
        return false;
    char *older_stem, *stem;
    step_in_name(older->name, &older_stem);
    step_in_name(group->name, &stem);
    bool same = group->is_folder ? strcmp(older_stem, stem) == 0 : !stands_alone(older->name);
    free(older_stem);
    free(stem);
    VEC_EACH (role, &group->roles)
        same &= names_find(&older->roles, *role) >= 0;
    return same;
}

/* Nothing lists a checkpoint's files, but the save before it shows what they should be. */
static void find_missing_files(const groups *all, struct group *group)
{
    const struct group *before = NULL;
    VEC_EACH (older, all)
        if (precedes(older, group) && older->roles.count > group->roles.count &&
            (!before || older->step > before->step))
            before = older;
    for (size_t i = 0; before && i < before->roles.count; i++)
        if (names_find(&group->roles, before->roles.items[i]) < 0)
            problem_add(&group->problems, READ_MISSING, group->name, NO_SHARD,
                        "has no file like %s, which the save of %s has", before->roles.items[i],
                        before->name);
}

static void examine_group(struct survey *survey, struct group *group)
{
    bool is_the_rest = !group->is_folder && group->step == NO_STEP && !stands_alone(group->name);
    struct found_checkpoint checkpoint = checkpoint_named(
        is_the_rest && group->roles.count > 1 ? "." : group->name,
        is_the_rest ? stated_step(path_last_name(survey->folder.root)) : group->step);
    checkpoint.problems = group->problems;
    weights_examine(survey, &group->paths, &checkpoint);
    survey_add(survey, &checkpoint);
}

/* A file such as step-30.tar is known only by its first bytes, and a crash may have taken those. */
static void add_namesakes(groups *all, struct folder *folder)
{
    VEC_EACH (name, &folder->names) {
        if (step_in_name(*name, NULL) == NO_STEP || folder_is_folder(folder, *name) ||
            weights_format(folder, *name))
            continue;
        char *role = role_in_checkpoint(*name);
        bool known = false;
        VEC_EACH (group, all)
            VEC_EACH (other, &group->roles)
                known |= !group->is_folder && strcmp(*other, role) == 0;
        free(role);
        if (!known)
            continue;
        struct group *home = add_file(all, *name);
        bool empty = !folder_file_size(folder, *name);
        problem_add(&home->problems, empty ? READ_TRUNCATED : READ_CORRUPT, *name, NO_SHARD, "%s",
                    empty ? "is empty" : "does not start as the files of other steps do");
    }
}

static void examine(struct survey *survey)
{
    struct folder *folder = &survey->folder;
    groups all = {0};
    VEC_EACH (name, &folder->names) {
        if (weights_note_leftover(survey, *name))
            continue;
        if (folder_is_folder(folder, *name))
            add_folder(&all, folder, *name);
        else if (weights_format(folder, *name))
            add_file(&all, *name);
    }
    add_namesakes(&all, folder);
    VEC_EACH (group, &all)
        names_sort_unique(&group->roles);
    VEC_EACH (group, &all)
        find_missing_files(&all, group);
    VEC_EACH (group, &all) {
        if (group->roles.count || group->problems.count)
            examine_group(survey, group);
        free(group->name);
        strings_free(&group->paths);
        strings_free(&group->roles);
    }
    VEC_FREE(&all);

    survey_sort(survey);
    find_stale_copies(survey, NULL);
    check_companions(survey);
    check_links(survey);
    const struct found_checkpoint *newest = survey_newest(survey);
    if (newest && newest->step != NO_STEP)
        survey_resumes(survey, newest->name, "if it takes the highest step");
    else if (newest && survey->checkpoints.count == 1)
        survey_resumes(survey, newest->name, "the only one");
}

static const struct inspect_system safetensors = {
    .name = "safetensors",
    .title = "A script",
    .rank = 80,
    .recognise = recognise_safetensors,
    .examine = examine,
};
REGISTER_SYSTEM(safetensors)

static const struct inspect_system torch = {
    .name = "torch",
    .title = "A script",
    .rank = 90,
    .recognise = recognise_torch,
    .examine = examine,
};
REGISTER_SYSTEM(torch)
