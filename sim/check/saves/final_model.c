/*
 * The model that a job exports at its end. A run that exits with status 0 must leave it whole,
 * whether it wrote that file or kept an earlier run's. Other outputs may rightly be left unwritten.
 */
#include "sim/check/saves/internal.h"
#include "sim/check/saves/words.h"
#include "sim/history/name_pattern.h"

static bool is_in_last_save(const struct save_reference *reference, const struct saved_part *part)
{
    VEC_EACH (saved, &reference_save(reference, reference_count(reference))->parts)
        if (saved->digest == part->digest && saved->kind == part->kind) {
            const struct part_traits *traits = save_reference_traits(reference, saved->name);
            if (traits->is_trained && traits->could_be_weights && traits->changes &&
                part->kind != SAVED_FLOAT)
                return true;
        }
    return false;
}

static bool holds_the_model(const struct save_reference *reference, const struct saved_part *part,
                            const char *file)
{
    const struct part_traits *traits = output_traits(reference, part->name);
    if (traits->is_unstable || traits->is_waived)
        return false;
    bool is_named = words_include(file, strlen(file), " model weight param ema ");
    bool is_array = part->kind == SAVED_FLOATS || part->kind == SAVED_BYTES;
    return is_in_last_save(reference, part) || (is_named && is_array && traits->is_export);
}

static size_t count_like(const struct save_parts *saved, const char *name)
{
    size_t count = 0;
    VEC_EACH (file, &saved->files)
        count += name_shape(file->name) == name_shape(name);
    return count;
}

static const struct digested_file *find_file(const struct save_parts *saved, const char *name)
{
    VEC_EACH (file, &saved->files)
        if (strcmp(file->name, name) == 0)
            return file;
    return NULL;
}

/* What is wrong with the part as the run leaves it, or NULL. The caller frees it. */
static char *find_defect(const struct save_reference *reference, const struct run_saves *run,
                         const struct saved_part *expected, const char *name, bool *is_inherited)
{
    size_t alike = count_like(&run->outputs, name) + count_like(&run->inherited, name);
    *is_inherited = !find_file(&run->outputs, name);
    const struct save_parts *left = *is_inherited ? &run->inherited : &run->outputs;
    const struct digested_file *file = find_file(left, name);
    /* A name may hold the time, and another number of ranks cuts the model into other shards. */
    if (alike > 0 && (!file || alike != count_like(&reference->run.outputs, name)))
        return NULL;
    if (!file)
        return xasprintf("%s is missing", name);
    if (file->damage && !reference->run.outputs.files.items[expected->file].damage)
        return xasprintf("%s %s", name, file->damage);
    const struct saved_part *actual = saved_find(left, expected->name);
    bool is_short = !actual || actual->count < expected->count;
    bool is_stale = *is_inherited && actual && save_reference_is_deterministic(reference) &&
                    !saved_parts_agree(expected, actual, reference->rules.tolerance);
    return is_short || is_stale ? saved_parts_describe(expected, actual) : NULL;
}

void final_model_judge(const struct save_reference *reference, const struct run_saves *run,
                       struct save_judgement *judgement)
{
    const struct save_parts *outputs = &reference->run.outputs;
    VEC_EACH (part, &outputs->parts) {
        const struct digested_file *file = &outputs->files.items[part->file];
        if (!file->is_final || !holds_the_model(reference, part, file->name))
            continue;
        bool is_inherited;
        char *defect = find_defect(reference, run, part, file->name, &is_inherited);
        judgement->used_finals |= is_inherited;
        if (!defect)
            continue;
        bool was_kept = is_inherited && find_file(&run->inherited, file->name);
        judgement->diverged = true;
        judgement->is_weak = part->kind == SAVED_BYTES;
        judgement->finding = (struct finding){
            {INVARIANT_EQUIVALENT, SAVES_LOSE_FINAL_MODEL},
            .summary = xasprintf(was_kept ? "the job exits with status 0, and keeps a wrong %s "
                                            "that an earlier run left"
                                          : "the job exits with status 0 without a whole %s",
                                 file->name),
            .fix = was_kept ? "give the final model its name only once training is over and all of "
                              "it is written, or write it in every run that ends"
                            : "write the final model in every run that ends, even with no steps "
                              "left, and stop with an error if that fails"};
        VEC_PUSH(&judgement->finding.details, defect);
        VEC_PUSH(&judgement->parts, xstrdup(part->name));
        return;
    }
}
