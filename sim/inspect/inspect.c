
#include "sim/base/terminal.h"
#include "sim/inspect/layout/layout.h"

#define MAX_SYSTEMS 32
#define MAX_SUGGESTIONS 3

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

/* People often name the folder above the one they mean. */
static strings recognised_subfolders(const struct folder *folder, const char *path,
                                     const char *system_name)
{
    strings found = {0};
    VEC_EACH (name, &folder->names) {
        struct folder inner;
        struct error ignored;
        char *inner_path = path_join(path, *name);
        if (found.count < MAX_SUGGESTIONS && folder_is_folder(folder, *name) &&
            folder_open(&inner, inner_path, &ignored) == 0) {
            if (recognise(&inner, system_name))
                VEC_PUSH(&found, xstrdup(inner_path));
            folder_close(&inner);
        }
        free(inner_path);
    }
    return found;
}

/* Moves on to a subfolder if only one has checkpoints. */
static int find_system(struct survey *survey, const char *path, const char *system_name,
                       struct error *error)
{
    if (folder_open(&survey->folder, path, error) < 0)
        return -1;
    if ((survey->system = recognise(&survey->folder, system_name)))
        return 0;
    strings inner = recognised_subfolders(&survey->folder, path, system_name);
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

/* A clean report must not seem to cover files of another system that lie in the same folder. */
static void mention_other_systems(struct survey *survey)
{
    struct folder rest = {.root = survey->folder.root, .boundary = survey->folder.boundary};
    names_sort_unique(&survey->folder.opened);
    VEC_EACH (name, &survey->folder.names)
        if (names_find(&survey->folder.opened, *name) < 0 &&
            !problems_name(&survey->warnings, *name) && !survey_find(survey, *name))
            VEC_PUSH(&rest.names, *name);
    for (size_t i = 0; systems[i]; i++) {
        if (systems[i] != survey->system && recognises(systems[i], &rest)) {
            problem_add(&survey->warnings, READ_UNCHECKED, ".", NO_SHARD,
                        "also holds files that were not checked; --format %s checks them",
                        systems[i]->name);
            break;
        }
    }
    VEC_FREE(&rest.names);
    strings_free(&rest.opened);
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
    const struct inspect_system *system = survey->system;
    if (system->examine)
        system->examine(survey);
    else
        layout_examine(survey, preset_protocol(system->preset), system->native);
    progress_clear();
    survey_sort(survey);
    if (!system_name)
        mention_other_systems(survey);
    return 0;
}
