#include "sim/inspect/survey.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "runtime/base/buffer.h"

#define MAX_FOLDER_DEPTH 3

static char *format_text(const char *format, va_list args)
{
    struct error text;
    vsnprintf(text.text, sizeof text.text, format, args);
    return xstrdup(text.text);
}

void problem_add(problem_list *list, enum found kind, const char *file, int shard,
                 const char *format, ...)
{
    va_list args;
    va_start(args, format);
    *VEC_ADD(list) = (struct problem){kind, xstrdup(file), shard, format_text(format, args)};
    va_end(args);
}

bool problem_from(problem_list *list, int result, const char *file, int shard,
                  const struct error *error)
{
    if (result < 0)
        problem_add(list, -result, file, shard, "%s", error->text);
    return result < 0;
}

const char *found_name(enum found kind)
{
    static const char *const names[] = {
        [FOUND_CORRUPT] = "corrupt",       [FOUND_MISSING] = "missing",
        [FOUND_TRUNCATED] = "truncated",   [FOUND_STALE] = "stale",
        [FOUND_MIXED] = "mixed_versions",  [FOUND_DANGLING] = "dangling",
        [FOUND_MOVED] = "moved",           [FOUND_LEFTOVER] = "leftover",
        [FOUND_UNREADABLE] = "unreadable",
    };
    return names[kind];
}

static void free_problems(problem_list *list)
{
    VEC_EACH (problem, list) {
        free(problem->file);
        free(problem->detail);
    }
    VEC_FREE(list);
}

struct found_tensor *tensor_add(struct found_checkpoint *checkpoint, const char *name,
                                const char *dtype)
{
    struct found_tensor *tensor = VEC_ADD(&checkpoint->tensors);
    tensor->name = xstrdup(name);
    tensor->version = NO_VERSION;
    snprintf(tensor->dtype, sizeof tensor->dtype, "%s", dtype);
    return tensor;
}

static void free_tensor(struct found_tensor *tensor)
{
    VEC_EACH (piece, &tensor->pieces) {
        free(piece->file);
        VEC_FREE(&piece->start);
        VEC_FREE(&piece->extent);
    }
    free(tensor->name);
    VEC_FREE(&tensor->shape);
    VEC_FREE(&tensor->pieces);
}

static void free_tensors(struct found_checkpoint *checkpoint)
{
    VEC_EACH (tensor, &checkpoint->tensors)
        free_tensor(tensor);
    VEC_FREE(&checkpoint->tensors);
}

int count_elements(const int64_t *sizes, size_t rank, uint64_t *count)
{
    *count = 1;
    for (size_t i = 0; i < rank; i++)
        if (sizes[i] < 0 || __builtin_mul_overflow(*count, (uint64_t)sizes[i], count))
            return -1;
    return rank <= MAX_DIMENSIONS ? 0 : -1;
}

char *shape_text(const dimensions *shape)
{
    struct buffer text = {0};
    buffer_printf(&text, "[");
    VEC_EACH (size, shape)
        buffer_printf(&text, "%s%" PRId64, size == shape->items ? "" : ", ", *size);
    buffer_printf(&text, "]");
    return buffer_take(&text);
}

struct found_checkpoint checkpoint_named(const char *name, int64_t step)
{
    return (struct found_checkpoint){.name = xstrdup(name), .step = step, .order = step};
}

void checkpoint_free(struct found_checkpoint *checkpoint)
{
    free(checkpoint->name);
    strings_free(&checkpoint->files);
    free_problems(&checkpoint->problems);
    free_tensors(checkpoint);
}

static int compare_tensors(const void *left, const void *right)
{
    const struct found_tensor *a = left, *b = right;
    return strcmp(a->name, b->name);
}

static bool are_parts_of_a_table(const struct found_tensor *a, const struct found_tensor *b)
{
    return a->is_table && b->is_table && strcmp(a->name, b->name) == 0 && a->shape.count == 2 &&
           b->shape.count == 2 && a->shape.items[1] == b->shape.items[1] &&
           b->shape.items[0] >= 0 && a->shape.items[0] <= INT64_MAX - b->shape.items[0];
}

/* The tensors are sorted. A table's version is the lowest of its parts'. */
static void join_tables(struct found_checkpoint *checkpoint)
{
    size_t kept = 0;
    VEC_EACH (tensor, &checkpoint->tensors) {
        struct found_tensor *whole = kept ? &checkpoint->tensors.items[kept - 1] : NULL;
        if (!whole || !are_parts_of_a_table(whole, tensor)) {
            checkpoint->tensors.items[kept++] = *tensor;
            continue;
        }
        whole->shape.items[0] += tensor->shape.items[0];
        whole->version = tensor->version < whole->version ? tensor->version : whole->version;
        VEC_EACH (piece, &tensor->pieces)
            VEC_PUSH(&whole->pieces, *piece);
        tensor->pieces.count = 0;
        free_tensor(tensor);
    }
    checkpoint->tensors.count = kept;
}

void survey_add(struct survey *survey, struct found_checkpoint *checkpoint)
{
    if (!survey->keep_tensors)
        free_tensors(checkpoint);
    VEC_SORT(&checkpoint->tensors, compare_tensors);
    join_tables(checkpoint);
    VEC_PUSH(&survey->checkpoints, *checkpoint);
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
    VEC_EACH (checkpoint, &survey->checkpoints)
        if (name && strcmp(checkpoint->name, name) == 0)
            return checkpoint;
    return NULL;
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
    free_problems(&survey->problems);
    free_problems(&survey->warnings);
    free(survey->resume_name);
    free(survey->resume_reason);
    folder_close(&survey->folder);
    *survey = (struct survey){0};
}

bool checkpoint_has_problem(const struct found_checkpoint *checkpoint, const char *path)
{
    VEC_EACH (problem, &checkpoint->problems)
        if (strcmp(problem->file, path) == 0)
            return true;
    return false;
}

bool checkpoint_is_damaged(const struct found_checkpoint *checkpoint)
{
    VEC_EACH (problem, &checkpoint->problems)
        if (problem->kind != FOUND_UNREADABLE)
            return true;
    return false;
}

static void gather(const struct folder *folder, const char *path, int depth, strings *paths,
                   problem_list *problems)
{
    strings names = {0};
    struct error error;
    int result = folder_list(folder, path, &names, &error);
    if (problems)
        problem_from(problems, result, path, NO_SHARD, &error);
    VEC_EACH (name, &names) {
        char *inner = path_join(path, *name);
        if (!folder_is_folder(folder, inner))
            VEC_PUSH(paths, xstrdup(inner));
        else if (depth > 0)
            gather(folder, inner, depth - 1, paths, problems);
        free(inner);
    }
    strings_free(&names);
}

void folder_gather(const struct folder *folder, const char *path, strings *paths,
                   problem_list *problems)
{
    gather(folder, path, MAX_FOLDER_DEPTH, paths, problems);
    strings_sort(paths);
}
