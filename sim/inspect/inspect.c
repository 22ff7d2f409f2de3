
#include "sim/base/terminal.h"
#include "sim/inspect/layout/layout.h"
#include "sim/inspect/series.h"

#define MAX_SYSTEMS 32
#define MAX_SUGGESTIONS 3
#define MAX_SEARCH_DEPTH 3 /* as in lightning_logs/version_0/checkpoints */

static const struct inspect_system *systems[MAX_SYSTEMS + 1]; /* by rank, ended by NULL */

void system_register(const struct inspect_system *system)
{
    size_t at = 0;
    while (systems[at] && systems[at]->rank <= system->rank)
        at++;
    if (systems[MAX_SYSTEMS - 1])
        die("more than %d systems", MAX_SYSTEMS);
    memmove(systems + at + 1, systems + at, (MAX_SYSTEMS - at) * sizeof *systems);
    systems[at] = system;
}

/* "a, b, c", for a message. */
static struct error system_names(void)
{
    struct error names = {""};
    for (size_t i = 0; systems[i]; i++)
        error_format(&names, "%s%s%s", names.text, i ? ", " : "", systems[i]->name);
    return names;
}

static bool recognises(const struct inspect_system *system, struct folder *folder)
{
    if (system->recognise)
        return system->recognise(folder);
    return layout_recognise(folder, preset_protocol(system->preset),
                            system->native ? BY_ANYONE : BY_CKPTSIM);
}

/* May reopen the folder from its parent. */
static bool recognise_as(const struct inspect_system *system, struct folder *folder)
{
    struct folder outer;
    if (recognises(system, folder))
        return true;
    if (!system->step_in_folder || folder_open_from_parent(&outer, folder) < 0)
        return false;
    bool recognised = recognises(system, &outer);
    folder_close(recognised ? folder : &outer);
    if (recognised)
        *folder = outer;
    return recognised;
}

static const struct inspect_system *recognise(struct folder *folder, const char *name)
{
    for (size_t i = 0; systems[i]; i++)
        if ((!name || strcmp(name, systems[i]->name) == 0) && recognise_as(systems[i], folder))
            return systems[i];
    return NULL;
}

/* People often name a folder above the one they mean. Looks exactly `depth` levels down. */
static void find_subfolders(const struct folder *folder, const char *path, const char *system_name,
                            int depth, strings *found)
{
    VEC_EACH (name, &folder->names) {
        struct folder inner;
        struct error ignored;
        char *inner_path = path_join(path, *name);
        if (found->count < MAX_SUGGESTIONS && folder_is_folder(folder, *name) &&
            folder_open(&inner, inner_path, &ignored) == 0) {
            if (depth > 1 && **name != '.')
                find_subfolders(&inner, inner_path, system_name, depth - 1, found);
            else if (depth == 1 && recognise(&inner, system_name))
                VEC_PUSH(found, xstrdup(inner_path));
            folder_close(&inner);
        }
        free(inner_path);
    }
}

/* Moves on to a subfolder if only one has checkpoints. */
static int find_system(struct survey *survey, const char *path, const char *system_name,
                       struct error *error)
{
    if (folder_open(&survey->folder, path, error) < 0)
        return -1;
    if ((survey->system = recognise(&survey->folder, system_name)))
        return 0;
    strings inner = {0};
    for (int depth = 1; depth <= MAX_SEARCH_DEPTH && !inner.count && !survey->folder.only; depth++)
        find_subfolders(&survey->folder, path, system_name, depth, &inner);
    folder_close(&survey->folder);
    int result = inner.count == 1 ? find_system(survey, inner.items[0], system_name, error) : -1;
    if (inner.count != 1) {
        error_format(error, "%s: no checkpoint recognised (looked for %s)", path,
                     system_name ? system_name : system_names().text);
        for (size_t i = 0; i < inner.count; i++)
            error_format(error, "%s%s%s", error->text, i ? " or " : "; try ", inner.items[i]);
    }
    strings_free(&inner);
    return result;
}

static void examine(struct survey *survey)
{
    const struct inspect_system *system = survey->system;
    if (system->examine)
        system->examine(survey);
    else
        layout_examine(survey, preset_protocol(system->preset), system->native);
    survey_sort(survey);
}

/* The names that the survey has neither read nor reported, as a folder of their own. */
static struct folder rest_of(struct survey *survey)
{
    struct folder *folder = &survey->folder;
    struct folder rest = {.root = xstrdup(folder->root), .boundary = xstrdup(folder->boundary)};
    VEC_EACH (warning, &survey->warnings)
        VEC_PUSH(&folder->opened, xstrdup(warning->file));
    VEC_EACH (problem, &survey->problems)
        VEC_PUSH(&folder->opened, xstrdup(problem->file));
    names_sort_unique(&folder->opened);
    VEC_EACH (name, &folder->names) {
        char *target = link_target(folder, *name);
        if (!target && names_find(&folder->opened, *name) < 0 && !survey_find(survey, *name))
            VEC_PUSH(&rest.names, xstrdup(*name));
        free(target);
    }
    return rest;
}

/* A clean report must not seem to cover the files of another system in the same folder, and one
 * that is torn may be the save that the job's next launch takes. `done` has a bit for each system.
 */
static void examine_other_systems(struct survey *survey, struct survey *last, uint64_t done)
{
    struct survey other = {.folder = rest_of(last)};
    for (size_t i = 0; systems[i] && !other.system; i++) {
        if (!(done >> i & 1) && systems[i] != survey->system &&
            recognises(systems[i], &other.folder)) {
            other.system = systems[i];
            done |= UINT64_C(1) << i;
        }
    }
    if (other.system) {
        examine(&other);
        VEC_EACH (checkpoint, &other.checkpoints)
            VEC_EACH (problem, &checkpoint->problems)
                if (problem->cause.symptom == READ_TRUNCATED ||
                    problem->cause.symptom == READ_CORRUPT)
                    problem_add(&survey->problems, problem->cause.symptom, problem->file,
                                problem->shard, "%s", problem->summary);
        problem_add(&survey->warnings, READ_UNCHECKED, ".", NO_SHARD,
                    "also holds files of another kind; --format %s lists them", other.system->name);
        examine_other_systems(survey, &other, done);
    }
    survey_free(&other);
}

int inspect_path(const char *path, const char *system_name, bool keep_tensors,
                 struct survey *survey, struct error *error)
{
    *survey = (struct survey){.keep_tensors = keep_tensors};
    bool known = !system_name;
    for (size_t i = 0; !known && systems[i]; i++)
        known = strcmp(system_name, systems[i]->name) == 0;
    if (!known)
        return fail(error, "'%s' is not a format; there are %s", system_name, system_names().text);
    if (find_system(survey, path, system_name, error) < 0)
        return -1;
    examine(survey);
    if (!system_name)
        examine_other_systems(survey, survey, 0);
    progress_clear();
    return 0;
}
