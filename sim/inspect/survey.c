#include "sim/inspect/inspect.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>

static char *format_text(const char *format, va_list args)
{
    struct error text;
    vsnprintf(text.text, sizeof text.text, format, args);
    return xstrdup(text.text);
}

void problem_add(problem_list *list, enum read_result kind, const char *file, int shard,
                 const char *format, ...)
{
    va_list args;
    va_start(args, format);
    *VEC_ADD(list) = (struct finding){{NO_INVARIANT, kind},
                                      .file = xstrdup(file),
                                      .shard = shard,
                                      .summary = format_text(format, args)};
    va_end(args);
}

bool problem_from(problem_list *list, int result, const char *file, int shard,
                  const struct error *error)
{
    if (result < 0)
        problem_add(list, result, file, shard, "%s", error->text);
    return result < 0;
}

void problems_take(problem_list *list, failure_list *failures, int shard)
{
    VEC_EACH (failure, failures)
        problem_add(list, failure->result, failure->file,
                    failure->shard == NO_SHARD ? shard : failure->shard, "%s", failure->detail);
    failures_free(failures);
}

static void free_problems(problem_list *list)
{
    VEC_EACH (problem, list)
        finding_free(problem);
    VEC_FREE(list);
}

struct found_checkpoint checkpoint_named(const char *name, int64_t step)
{
    return (struct found_checkpoint){.name = xstrdup(name), .step = step, .order = step};
}

static void take_parts(struct found_checkpoint *checkpoint, struct contents *contents)
{
    VEC_EACH (part, &contents->parts)
        VEC_PUSH(&checkpoint->parts, *part);
    VEC_FREE(&contents->parts);
}

void checkpoint_list_file(struct survey *survey, struct found_checkpoint *checkpoint,
                          const char *path, const char *name)
{
    if (!survey->keep_tensors)
        return;
    struct folder *folder = &survey->folder;
    struct contents contents = {0};
    char *prefix = xasprintf("%s:", name);
    /* A vocabulary would bury the other values. */
    bool by_value = format_recognise(folder, path) == &json_format &&
                    fnmatch("@(tokenizer|*vocab*).json", path_last_name(path), FNM_EXTMATCH) != 0;
    struct reader request = {folder, path, prefix, .contents = &contents};
    if (!by_value || format_read(&json_format, request) != READ_WHOLE || contents.unlisted.count)
        part_add_bytes(&contents.parts, name, path, 0, folder_file_size(folder, path));
    VEC_EACH (part, &contents.parts)
        if (strcmp(part->name, prefix) == 0) /* the file is one value */
            part->name[strlen(name)] = '\0';
    take_parts(checkpoint, &contents);
    contents_free(&contents);
    free(prefix);
}

bool checkpoint_read(struct survey *survey, struct found_checkpoint *checkpoint,
                     const struct file_format *format, struct reader request, int shard)
{
    struct contents *contents = request.contents;
    request.folder = &survey->folder;
    bool whole = format_read(format, request) == READ_WHOLE;
    if (whole)
        counters_collect(&survey->folder, request.path, &contents->parts,
                         request.prefix ? strlen(request.prefix) : 0, &checkpoint->counters);
    /* Two files whose values cannot be listed must not pass for equal. */
    VEC_EACH (unlisted, &contents->unlisted) {
        char *name = xasprintf("%s(bytes)", request.prefix ? request.prefix : "");
        part_add_bytes(&contents->parts, name, unlisted->file, 0,
                       folder_file_size(&survey->folder, unlisted->file));
        free(name);
    }
    take_parts(checkpoint, contents);
    checkpoint->unchecksummed |= contents->unchecksummed;
    problems_take(&checkpoint->problems, &contents->failures, shard);
    problems_take(&survey->warnings, &contents->unlisted, NO_SHARD);
    strings_free(&contents->claimed);
    return whole;
}

void checkpoint_free(struct found_checkpoint *checkpoint)
{
    free(checkpoint->name);
    free(checkpoint->parent);
    strings_free(&checkpoint->files);
    free_problems(&checkpoint->problems);
    parts_free(&checkpoint->parts);
    counters_free(&checkpoint->counters);
}

void check_not_zeroed(struct survey *survey, struct found_checkpoint *checkpoint, size_t first)
{
    /* A model may start from zeros. */
    if (checkpoint->problems.count || checkpoint->step == 0 ||
        counter_highest(checkpoint, COUNTS_STEPS) == 0)
        return;
    const struct part *zeroed = find_zeroed_weights(&survey->folder, &checkpoint->parts, first);
    if (zeroed)
        problem_add(&checkpoint->problems, READ_CORRUPT, zeroed->pieces.items[0].file, NO_SHARD,
                    "holds weights that are all zero");
}

static void note_place(struct survey *survey, size_t place)
{
    if (!survey->places)
        survey->places = json_object();
    json_object_set_new_nocheck(survey->places, survey->checkpoints.items[place].name,
                                json_integer((json_int_t)place));
}

void survey_add(struct survey *survey, struct found_checkpoint *checkpoint)
{
    check_not_zeroed(survey, checkpoint, 0);
    if (!survey->keep_tensors)
        parts_free(&checkpoint->parts);
    parts_sort(&checkpoint->parts);
    VEC_PUSH(&survey->checkpoints, *checkpoint);
    note_place(survey, survey->checkpoints.count - 1);
    *checkpoint = (struct found_checkpoint){0};
}

static int compare_checkpoints(const void *left, const void *right)
{
    const struct found_checkpoint *a = left, *b = right;
    return a->order != b->order ? (a->order < b->order ? -1 : 1) : strverscmp(a->name, b->name);
}

void survey_sort(struct survey *survey)
{
    VEC_SORT(&survey->checkpoints, compare_checkpoints);
    for (size_t i = 0; i < survey->checkpoints.count; i++)
        note_place(survey, i);
}

void survey_resumes(struct survey *survey, const char *name, const char *reason, ...)
{
    free(survey->resume_name);
    free(survey->resume_reason);
    survey->resume_name = name ? xstrdup(name) : NULL;
    va_list args;
    va_start(args, reason);
    survey->resume_reason = format_text(reason, args);
    va_end(args);
}

struct found_checkpoint *survey_find(const struct survey *survey, const char *name)
{
    const json_t *place = name ? json_object_get(survey->places, name) : NULL;
    return place ? &survey->checkpoints.items[json_integer_value(place)] : NULL;
}

const struct found_checkpoint *survey_newest(const struct survey *survey)
{
    size_t count = survey->checkpoints.count;
    return count ? &survey->checkpoints.items[count - 1] : NULL;
}

const struct found_checkpoint *survey_newest_intact(const struct survey *survey)
{
    const struct found_checkpoint *newest = NULL;
    VEC_EACH (checkpoint, &survey->checkpoints)
        if (!checkpoint->problems.count)
            newest = checkpoint;
    return newest;
}

bool survey_is_clean(const struct survey *survey)
{
    VEC_EACH (checkpoint, &survey->checkpoints)
        if (checkpoint->problems.count)
            return false;
    return survey->checkpoints.count && !survey->problems.count;
}

void survey_free(struct survey *survey)
{
    VEC_EACH (checkpoint, &survey->checkpoints)
        checkpoint_free(checkpoint);
    VEC_FREE(&survey->checkpoints);
    json_decref(survey->places);
    free_problems(&survey->problems);
    free_problems(&survey->warnings);
    free(survey->resume_name);
    free(survey->resume_reason);
    folder_close(&survey->folder);
    *survey = (struct survey){0};
}

bool problems_name(const problem_list *list, const char *file)
{
    VEC_EACH (problem, list)
        if (strcmp(problem->file, file) == 0)
            return true;
    return false;
}

bool checkpoint_is_damaged(const struct found_checkpoint *checkpoint)
{
    VEC_EACH (problem, &checkpoint->problems)
        if (read_found_damage(problem->cause.symptom))
            return true;
    return false;
}
