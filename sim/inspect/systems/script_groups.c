#include "sim/inspect/systems/script_groups.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "sim/inspect/dcp.h"
#include "sim/inspect/series.h"
#include "sim/inspect/weights.h"

bool is_named_by_word(const char *name)
{
    return is_named_last(name) ||
           fnmatch("@(*best*|*final*|*prev*|*backup*|?(*[-_.])@(old|bak)?([-_.]*))", name,
                   FNM_EXTMATCH) == 0;
}

/* Most JSON files are settings or logs, so only the name can say that one is a checkpoint. */
bool is_json_save(const char *path)
{
    return ends_with(path, ".json") &&
           fnmatch("?(*[-_/.])@(step|iter|epoch|checkpoint|ckpt|state|model|weights|last|latest)"
                   "?([-_=.0-9]*).json",
                   path, FNM_EXTMATCH) == 0;
}

static bool is_json_state(const char *path)
{
    return is_json_save(path) ||
           fnmatch("?(*[-_.])@(meta|metadata|progress)?([-_=.0-9]*).json", path, FNM_EXTMATCH) == 0;
}

static bool holds_weights(const struct grouping *all, const char *path)
{
    return weights_are_needed(all->survey, path) ||
           (strcmp(all->survey->system->name, "json") == 0 && is_json_save(path));
}

static int64_t count_with_role(const struct grouping *all, const char *role)
{
    return json_integer_value(json_object_get(all->by_role, role));
}

static void count_role(struct grouping *all, const char *name)
{
    char *unit = weights_unit(name), *role = save_name_parse_among(all->pairs, unit).role;
    json_object_set_new_nocheck(all->by_role, role, json_integer(count_with_role(all, role) + 1));
    free(role);
    free(unit);
}

/* Gives a label such as "last" that stands where other saves have their number, and takes it out of
 * the role. A file such as best_loss.pt says more, and so is a save of its own. */
static const char *take_label(const struct grouping *all, struct save_name *parsed)
{
    AUTO_FREE char *role = xstrdup(parsed->role);
    const char *label = parsed->number == NO_STEP ? cut_label(role) : NULL;
    if (!label ||
        (!count_with_role(all, role) &&
         fnmatch("?([-_])@(model|weights|opt|optim|optimizer|sched|?(lr_)scheduler|scaler|"
                 "rng?(_state))?([-_]).+([a-z])",
                 role, FNM_EXTMATCH) != 0))
        return NULL;
    cut_label(parsed->role);
    return label;
}

/* Gives the file's group, or NULL if it has none yet and `may_start` is false. */
static struct group *add_file(struct grouping *all, const char *name, bool may_start)
{
    /* The numbers in the names of DCP's files count ranks. */
    char *unit = dcp_is_member(&all->survey->folder, name) ? xstrdup(".") : weights_unit(name);
    struct save_name parsed = save_name_parse_among(all->pairs, unit);
    if (parsed.doubtful && (count_with_role(all, parsed.role) < 2 || strcmp(unit, name) != 0))
        parsed.number = NO_STEP;
    const char *label = take_label(all, &parsed);
    char *key = is_named_by_word(unit)
                    ? xasprintf("/%s", label ?: unit)
                    : xasprintf("%" PRId64 " %" PRId64, parsed.epoch, parsed.number);
    const json_t *place = json_object_get(all->by_key, key);
    struct group *home = place ? &all->groups.items[json_integer_value(place)] : NULL;
    if (!home && may_start) {
        json_object_set_new_nocheck(all->by_key, key, json_integer((json_int_t)all->groups.count));
        *(home = VEC_ADD(&all->groups)) = (struct group){xstrdup(unit), parsed, .has_label = label};
        home->parsed.role = xstrdup("");
    }
    if (home)
        VEC_PUSH(&home->paths, xstrdup(name));
    if (may_start || (home && parsed.number != NO_STEP && is_json_state(name)))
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
    struct save_name parsed = save_name_parse_among(all->pairs, name);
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

bool is_numbered(const struct group *group)
{
    return group->parsed.number != NO_STEP && (group->is_folder || !is_named_by_word(group->name));
}

struct grouping group_files(struct survey *survey)
{
    struct folder *folder = &survey->folder;
    struct grouping all = {survey, .by_key = json_object(), .by_role = json_object(),
                           .pairs = json_object()};
    VEC(const char *) files = {0}, others = {0};
    VEC_EACH (name, &folder->names)
        save_name_note_pair(all.pairs, *name);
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
    VEC_FREE(&files);
    VEC_FREE(&others);
    return all;
}

void grouping_free(struct grouping *all)
{
    VEC_EACH (group, &all->groups) {
        free(group->name);
        free(group->parsed.role);
        strings_free(&group->paths);
        strings_free(&group->roles);
    }
    VEC_FREE(&all->groups);
    json_decref(all->by_key);
    json_decref(all->by_role);
    json_decref(all->pairs);
}
