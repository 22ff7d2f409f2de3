/* Links and text files that say which checkpoint is the latest. */
#include <fnmatch.h>

#include "sim/inspect/series.h"

#define MAX_POINTER_BYTES 4096

char *link_target(const struct folder *folder, const char *name)
{
    char *resolved = step_in_name(name, NULL) == NO_STEP ? folder_resolve(folder, name) : NULL;
    const char *last = resolved ? path_last_name(resolved) : name;
    char *beside = path_join(folder->root, last), *target = NULL;
    if (resolved && strcmp(last, name) != 0 && strcmp(beside, resolved) == 0 &&
        names_find(&folder->names, last) >= 0)
        target = xstrdup(last);
    free(beside);
    free(resolved);
    return target;
}

bool is_link_to_nothing(struct folder *folder, const char *name)
{
    struct error ignored;
    char *resolved = folder_resolve(folder, name);
    bool nothing = !resolved && source_check(folder, name, &ignored) == READ_MISSING &&
                   folder_has(folder, name);
    free(resolved);
    return nothing;
}

char *pointer_read(struct folder *folder, const char *path, problem_list *problems)
{
    struct buffer text = {0};
    struct error error;
    int result = source_slurp(folder, path, MAX_POINTER_BYTES, &text, &error);
    const char *start = buffer_text(&text);
    start += strspn(start, " \t\r\n");
    size_t length = strcspn(start, "\r\n");
    while (length && strchr(" \t/", start[length - 1]))
        length--;
    if (result == 0 && !length)
        result = text.size ? fail(&error, "names no checkpoint")
                           : fail_as(&error, READ_TRUNCATED, "is empty");
    char *line =
        problem_from(problems, result, path, NO_SHARD, &error) ? NULL : xstrndup(start, length);
    buffer_free(&text);
    return line;
}

void note_lagging_pointer(struct survey *survey, const char *pointer)
{
    const struct found_checkpoint *taken = survey_find(survey, survey->resume_name);
    const struct found_checkpoint *newest = survey_newest_intact(survey);
    if (taken && newest && taken < newest && taken->step != NO_STEP &&
        (taken->step != newest->step || epoch_of(taken) < epoch_of(newest)))
        problem_add(&survey->warnings, READ_STALE, pointer, NO_SHARD,
                    "is older than the newest save, %s, so a resume repeats the work between them",
                    newest->name);
}

/* The checkpoint that a pointer's text means: by its name, one of its files, or its step. */
static const struct found_checkpoint *find_pointed(const struct survey *survey, const char *text)
{
    const char *name = path_last_name(text), *end = text;
    int64_t number = take_number(&end);
    const struct found_checkpoint *found = survey_find(survey, name);
    VEC_EACH (checkpoint, &survey->checkpoints) {
        bool fits = number >= 0 && !*end &&
                    (checkpoint->step == number || step_in_name(checkpoint->name, NULL) == number);
        fits |= starts_with(checkpoint->name, name) && checkpoint->name[strlen(name)] == '.';
        VEC_EACH (file, &checkpoint->files)
            fits |= ends_with(text, *file) && (strlen(text) == strlen(*file) ||
                                               text[strlen(text) - strlen(*file) - 1] == '/');
        found = !found && fits ? checkpoint : found;
    }
    return found;
}

static bool is_pointer_file(struct folder *folder, const char *name)
{
    return !folder_is_folder(folder, name) &&
           fnmatch("?(checkpoint[-_.])@(last|latest|current|newest)"
                   "?([-_]@(checkpoint|ckpt|step|iteration|save))?(.txt)",
                   name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* `name` may be a link, a text file or a checkpoint that says where to resume. */
static void follow_pointer(struct survey *survey, const char *name)
{
    struct folder *folder = &survey->folder;
    char *text = link_target(folder, name);
    const struct found_checkpoint *taken = survey_find(survey, text ? text : name);
    if (!taken && !text && is_pointer_file(folder, name) && !is_link_to_nothing(folder, name))
        text = pointer_read(folder, name, &survey->problems);
    if (!taken && text && !(taken = find_pointed(survey, text)) && !folder_has(folder, text)) {
        problem_add(&survey->problems, READ_DANGLING, name, NO_SHARD, "names %s, which is not here",
                    text);
    }
    free(text);
    if (taken) {
        survey_resumes(survey, taken->name, "if it goes by %s", name);
        note_lagging_pointer(survey, name);
    }
}

void follow_pointers(struct survey *survey)
{
    VEC_EACH (name, &survey->folder.names)
        if (!survey->folder.only && is_named_last(*name) && step_in_name(*name, NULL) == NO_STEP)
            follow_pointer(survey, *name);
}

void predict_script_resume(struct survey *survey)
{
    const struct found_checkpoint *newest = survey_newest(survey);
    if (newest && survey->checkpoints.count == 1 && newest->step == NO_STEP)
        survey_resumes(survey, newest->name, "the only one");
    else if (newest && newest->step != NO_STEP)
        survey_resumes(survey, newest->name, "if it takes the highest step");
    follow_pointers(survey);
}
