#include <math.h>

#include "sim/base/encode.h"
#include "sim/report/inspect_report.h"

static json_t *number_unless(int64_t number, int64_t absent)
{
    return number == absent ? json_null() : json_integer(number);
}

static const char *problem_kind_name(enum read_result kind)
{
    switch (kind) {
    case READ_CORRUPT:
        return "corrupt";
    case READ_MISSING:
        return "missing";
    case READ_TRUNCATED:
        return "truncated";
    case READ_STALE:
        return "stale";
    case READ_MIXED:
        return "mixed_versions";
    case READ_DANGLING:
        return "dangling";
    case READ_MOVED:
        return "moved";
    case READ_BROKEN_CHAIN:
        return "broken_chain";
    case READ_LEFTOVER:
        return "leftover";
    default:
        return "unreadable";
    }
}

static json_t *problems_json(const problem_list *list)
{
    json_t *array = json_array();
    VEC_EACH (problem, list) {
        AUTO_FREE char *sentence = xasprintf("%s %s", problem->file, problem->summary);
        json_array_append_new(array, json_pack("{s:s, s:o, s:o, s:o}", "kind",
                                               problem_kind_name(problem->cause.symptom), "file",
                                               json_text(problem->file), "shard",
                                               number_unless(problem->shard, NO_SHARD), "detail",
                                               json_text(sentence)));
    }
    return array;
}

static json_t *parts_json(const struct survey *survey, const struct found_checkpoint *checkpoint,
                          bool tensors)
{
    json_t *array = json_array();
    VEC_EACH (part, &checkpoint->parts) {
        if ((part->kind == PART_TENSOR) != tensors)
            continue;
        json_t *shape = json_array();
        struct part_value value;
        VEC_EACH (size, &part->shape)
            json_array_append_new(shape, json_integer(*size));
        json_array_append_new(
            array,
            json_pack("{s:o, s:s, s:o, s:o, s:o, s:o}", "name", json_text(part->name), "kind",
                      part_kind_name(part->kind), "dtype", json_text(part->dtype), "shape", shape,
                      "version", number_unless(part->version, NO_VERSION), "value",
                      json_text(small_value(survey, part, &value) ? value.text : NULL)));
    }
    return array;
}

static json_t *checkpoint_json(const struct found_checkpoint *checkpoint)
{
    json_t *object = json_object();
    json_object_set_new(object, "name", json_text(checkpoint->name));
    json_object_set_new(object, "step", number_unless(checkpoint->step, NO_STEP));
    json_object_set_new(object, "shards", json_integer(checkpoint->shards));
    json_object_set_new(object, "size", json_integer(checkpoint->size));
    json_object_set_new(object, "parent", json_text(checkpoint->parent));
    json_object_set_new(
        object, "deltas",
        number_unless(checkpoint->parent && !checkpoint->deltas ? -1 : checkpoint->deltas, -1));
    json_object_set_new(object, "intact", json_boolean(!checkpoint->problems.count));
    json_object_set_new(object, "checked",
                        json_string(checkpoint->unchecksummed ? "structure" : "checksums"));
    json_object_set_new(object, "problems", problems_json(&checkpoint->problems));
    return object;
}

static void set_choice(json_t *object, const char *step_key, const char *name_key,
                       const struct found_checkpoint *choice)
{
    json_object_set_new(object, step_key, number_unless(choice ? choice->step : NO_STEP, NO_STEP));
    json_object_set_new(object, name_key, json_text(choice ? choice->name : NULL));
}

void survey_print_json(const struct survey *survey)
{
    json_t *report = json_object(), *checkpoints = json_array();
    VEC_EACH (checkpoint, &survey->checkpoints) {
        json_t *object = checkpoint_json(checkpoint);
        if (survey->keep_tensors) {
            json_object_set_new(object, "tensors", parts_json(survey, checkpoint, true));
            json_object_set_new(object, "values", parts_json(survey, checkpoint, false));
        }
        json_array_append_new(checkpoints, object);
    }
    json_object_set_new(report, "path", json_text(survey->folder.boundary));
    json_object_set_new(report, "format", json_string(survey->system->name));
    set_choice(report, "resume_from", "resume_checkpoint",
               survey_find(survey, survey->resume_name));
    json_object_set_new(report, "resume_reason", json_text(survey->resume_reason));
    set_choice(report, "safe_from", "safe_checkpoint", survey_newest_intact(survey));
    json_object_set_new(report, "checkpoints", checkpoints);
    json_object_set_new(report, "problems", problems_json(&survey->problems));
    json_object_set_new(report, "warnings", problems_json(&survey->warnings));
    json_print_report(report);
}

void diff_print_json(const struct diff *diff)
{
    static const char *const kinds[] = {
        [DIFFERS_ONLY_IN_FIRST] = "only_in_first",
        [DIFFERS_ONLY_IN_SECOND] = "only_in_second",
        [DIFFERS_IN_TYPE] = "dtype",
        [DIFFERS_IN_SHAPE] = "shape",
        [DIFFERS_IN_VALUES] = "values",
        [DIFFERS_UNREADABLE] = "unreadable",
    };
    json_t *differences = json_array();
    VEC_EACH (difference, &diff->comparison.differences)
        json_array_append_new(
            differences,
            json_pack("{s:o, s:s, s:o, s:o}", "name", json_text(difference->name), "kind",
                      kinds[difference->kind], "detail", json_text(difference->detail), "largest",
                      isfinite(difference->largest) ? json_real(difference->largest)
                                                    : json_null()));
    json_print_report(json_pack(
        "{s:o, s:o, s:I, s:I, s:o}", "first", checkpoint_json(diff->sides[0].checkpoint), "second",
        checkpoint_json(diff->sides[1].checkpoint), "same", (json_int_t)diff->comparison.same,
        "skipped", (json_int_t)0, "differences", differences));
}
