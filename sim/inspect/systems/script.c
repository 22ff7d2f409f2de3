/* Files that a script laid out as it liked. A checkpoint is a subfolder, the files whose names have
 * the same numbers, a file called "best" or the like, or all the rest. */
#include "sim/inspect/systems/script.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "sim/inspect/dcp.h"
#include "sim/inspect/series.h"
#include "sim/inspect/systems/deepspeed.h"
#include "sim/inspect/weights.h"

struct group {
    char *name;
    struct save_name parsed;
    bool is_folder;
    strings paths;
    strings roles; /* of its weights, sorted */
    problem_list problems;
};

struct grouping {
    struct survey *survey;
    VEC(struct group) groups;
    json_t *by_key;  /* the place of each group of files */
    json_t *by_role; /* how many files of weights have each role */
};

static bool stands_alone(const char *name)
{
    return is_named_last(name) ||
           fnmatch("@(*best*|*final*|*prev*|*backup*|?(*[-_.])@(old|bak)?([-_.]*))", name,
                   FNM_EXTMATCH) == 0;
}

/* Most JSON files are settings or logs, so only the name can say that one is a checkpoint. */
static bool is_json_save(const char *path)
{
    return ends_with(path, ".json") &&
           fnmatch("?(*[-_/.])@(step|iter|epoch|checkpoint|ckpt|state|model|weights|last|latest)"
                   "?([-_=.0-9]*).json",
                   path, FNM_EXTMATCH) == 0;
}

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

static bool holds_weights(const struct grouping *all, const char *path)
{
    return weights_are_needed(all->survey, path) ||
           (strcmp(all->survey->system->name, "json") == 0 && is_json_save(path));
}

bool script_keeps_state_in(struct survey *survey, const char *path)
{
    struct folder *folder = &survey->folder;
    return is_json_save(path) || ((is_of(folder, path, "pickle") || is_of(folder, path, "numpy")) &&
                                  weights_are_needed(survey, path));
}

static int64_t count_with_role(const struct grouping *all, const char *role)
{
    return json_integer_value(json_object_get(all->by_role, role));
}

static void count_role(struct grouping *all, const char *name)
{
    char *unit = weights_unit(name), *role = save_role(unit);
    json_object_set_new_nocheck(all->by_role, role, json_integer(count_with_role(all, role) + 1));
    free(role);
    free(unit);
}

/* Gives the file's group, or NULL if it has none yet and `may_start` is false. */
static struct group *add_file(struct grouping *all, const char *name, bool may_start)
{
    /* The numbers in the names of DCP's files count ranks. */
    char *unit = dcp_is_member(&all->survey->folder, name) ? xstrdup(".") : weights_unit(name);
    struct save_name parsed = save_name_parse(unit);
    if (parsed.doubtful && (count_with_role(all, parsed.role) < 2 || strcmp(unit, name) != 0))
        parsed.number = NO_STEP;
    char *key = stands_alone(unit) ? xasprintf("/%s", unit)
                                   : xasprintf("%" PRId64 " %" PRId64, parsed.epoch, parsed.number);
    const json_t *place = json_object_get(all->by_key, key);
    struct group *home = place ? &all->groups.items[json_integer_value(place)] : NULL;
    if (!home && may_start) {
        json_object_set_new_nocheck(all->by_key, key, json_integer((json_int_t)all->groups.count));
        *(home = VEC_ADD(&all->groups)) = (struct group){xstrdup(unit), parsed};
        home->parsed.role = xstrdup("");
    }
    if (home)
        VEC_PUSH(&home->paths, xstrdup(name));
    if (may_start)
        VEC_PUSH(&home->roles, xstrdup(parsed.role));
    free(parsed.role);
    free(key);
    free(unit);
    return home;
}

static void add_folder(struct grouping *all, const char *name)
{
    struct group *group = VEC_ADD(&all->groups);
    *group = (struct group){xstrdup(name), save_name_parse(name), .is_folder = true};
    failure_list unlisted = {0};
    if (group->parsed.doubtful)
        group->parsed.number = NO_STEP;
    folder_gather(&all->survey->folder, name, &group->paths, &unlisted);
    problems_take(&group->problems, &unlisted, NO_SHARD);
    VEC_EACH (path, &group->paths) {
        /* DCP's metadata stands for its save, and says how many files of data there are. */
        bool of_dcp = dcp_is_member(&all->survey->folder, *path);
        char *unit = of_dcp
                         ? xasprintf("%.*s.metadata", (int)(path_last_name(*path) - *path), *path)
                         : weights_unit(*path);
        if (of_dcp || holds_weights(all, *path) || weights_are_foreign(*path))
            VEC_PUSH(&group->roles, of_dcp ? role_in_checkpoint(unit) : save_role(unit));
        free(unit);
    }
}

/* A file such as step-30.tar is known only by its first bytes, and a crash may have taken those. */
static void add_other_file(struct grouping *all, const char *name)
{
    struct save_name parsed = save_name_parse(name);
    if (parsed.number != NO_STEP && count_with_role(all, parsed.role)) {
        count_role(all, name);
        bool empty = !folder_file_size(&all->survey->folder, name);
        problem_add(&add_file(all, name, true)->problems, empty ? READ_TRUNCATED : READ_CORRUPT,
                    name, NO_SHARD, "%s",
                    empty ? "is empty" : "does not start as the files of other steps do");
    } else if (weights_are_foreign(name)) {
        add_file(all, name, true);
    } else if (parsed.number != NO_STEP
                   ? ends_with(name, ".json") || weights_format(&all->survey->folder, name)
                   : is_json_save(name)) {
        add_file(all, name, false);
    }
    free(parsed.role);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    if ((a->parsed.number == NO_STEP) != (b->parsed.number == NO_STEP))
        return a->parsed.number == NO_STEP ? -1 : 1;
    if (a->parsed.epoch != b->parsed.epoch)
        return a->parsed.epoch < b->parsed.epoch ? -1 : 1;
    if (a->parsed.number != b->parsed.number)
        return a->parsed.number < b->parsed.number ? -1 : 1;
    return strverscmp(a->name, b->name);
}

static bool is_numbered(const struct group *group)
{
    return group->parsed.number != NO_STEP && (group->is_folder || !stands_alone(group->name));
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
    json_decref(latest);
}

static bool lacks_model(const struct group *group)
{
    VEC_EACH (role, &group->roles)
        if (fnmatch("@(optim|opt[-_.]|sched|lr_sched|rng|random_state|scaler)*", *role,
                    FNM_EXTMATCH) != 0 ||
            strstr(*role, "model"))
            return false;
    return true;
}

static void examine_group(struct survey *survey, struct group *group, int64_t order)
{
    int64_t step = group->parsed.doubtful ? NO_STEP : group->parsed.number;
    bool is_the_rest =
        !group->is_folder && group->parsed.number == NO_STEP && !stands_alone(group->name);
    struct found_checkpoint checkpoint =
        checkpoint_named(is_the_rest && group->roles.count > 1 ? "." : group->name,
                         is_the_rest ? stated_step(path_last_name(survey->folder.root)) : step);
    checkpoint.order = group->parsed.number == NO_STEP ? NO_STEP : order;
    checkpoint.problems = group->problems;
    weights_examine(survey, &group->paths, &checkpoint);
    if (is_numbered(group) && !survey->folder.only && !checkpoint.problems.count &&
        lacks_model(group))
        problem_add(&checkpoint.problems, READ_MISSING, group->name, NO_SHARD, "has no model file");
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
    struct folder *folder = &survey->folder;
    struct grouping all = {survey, .by_key = json_object(), .by_role = json_object()};
    VEC(const char *) files = {0}, others = {0};
    VEC_EACH (name, &folder->names) {
        char *target = link_target(folder, *name);
        bool is_pointer = target || (is_named_last(*name) && is_link_to_nothing(folder, *name));
        free(target);
        if (is_pointer || weights_note_leftover(survey, *name))
            continue;
        if (folder_is_folder(folder, *name)) {
            add_folder(&all, *name);
        } else if (holds_weights(&all, *name) || dcp_is_member(folder, *name)) {
            count_role(&all, *name);
            VEC_PUSH(&files, *name);
        } else {
            VEC_PUSH(&others, *name);
        }
    }
    VEC_EACH (name, &files)
        add_file(&all, *name, true);
    VEC_EACH (name, &others)
        add_other_file(&all, *name);
    VEC_SORT(&all.groups, compare_groups);
    compare_groups_in_series(&all);
    VEC_EACH (group, &all.groups) {
        if (group->roles.count || group->problems.count)
            examine_group(survey, group, group - all.groups.items);
        free(group->name);
        free(group->parsed.role);
        strings_free(&group->paths);
        strings_free(&group->roles);
    }
    VEC_FREE(&all.groups);
    VEC_FREE(&files);
    VEC_FREE(&others);
    json_decref(all.by_key);
    json_decref(all.by_role);
    deepspeed_check_any(survey);
    compare_saves(survey, NULL);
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
