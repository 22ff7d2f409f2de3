#include <inttypes.h>
#include <math.h>

#include "runtime/base/allocator.h"
#include "sim/base/encode.h"
#include "sim/report/finding_report.h"
#include "sim/report/matrix.h"
#include "sim/report/run_report.h"

static json_t *number_or_null(int64_t number)
{
    return number == CKPTSIM_NONE ? json_null() : json_integer(number);
}

static json_t *real_or_null(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static json_t *digest_json(uint64_t digest)
{
    return json_sprintf("%016" PRIx64, digest);
}

static json_t *steps_json(const int64_t *steps, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer(steps[i]));
    return array;
}

static json_t *launch_json(const struct job *job, const struct launch_result *launch,
                           const struct launch_end *end)
{
    json_t *versions = json_object();
    for (size_t i = 0; launch->start_versions && i < job->model.params.count; i++)
        json_object_set_new(versions, job->model.params.items[i].name,
                            json_integer(launch->start_versions[i]));
    json_t *memory = json_object();
    for (size_t role = 0; role < end->memory.count; role++)
        json_object_set_new(memory, role_name(&job->cluster, role).text,
                            json_pack("{sI so}", "resident",
                                      (json_int_t)end->memory.items[role].resident, "heap",
                                      number_or_null(end->memory.items[role].heap)));
    return json_pack("{so so sI so so ss so sI so so so sI so so}", "resumed_from",
                     number_or_null(launch->resumed_from), "start_step",
                     number_or_null(launch->start_step), "end_step", (json_int_t)launch->end_step,
                     "start_versions", versions, "checkpoints",
                     steps_json(end->checkpoints.items, end->checkpoints.count), "outcome",
                     outcome_names[launch->outcome], "error", json_text(launch->error), "rollbacks",
                     (json_int_t)launch->rollbacks, "evaluated",
                     steps_json(launch->evaluated.items, launch->evaluated.count), "first_loss",
                     real_or_null(launch->first_loss), "last_loss", real_or_null(launch->last_loss),
                     "bytes_moved", (json_int_t)launch->bytes_moved, "warnings",
                     json_texts(&launch->warnings), "memory", memory);
}

json_t *report_json(const struct run *run, const struct verdict *verdict)
{
    json_t *violations = json_array();
    VEC_EACH (violation, &verdict->violations) {
        json_t *json = finding_json(violation, true);
        json_object_set_new(json, "launch", json_integer(violation->launch + 1));
        if (run->real)
            json_object_update_new(json, json_pack("{so so so}", "parts",
                                                   json_texts(&violation->parts), "save",
                                                   number_or_null(violation->save ?: CKPTSIM_NONE),
                                                   "fix", json_text(violation->fix)));
        json_array_append_new(violations, json);
    }
    json_t *unjudged = json_array();
    VEC_EACH (gap, &verdict->unjudged)
        json_array_append_new(unjudged,
                              json_sprintf("%s, in launch %d: %s", unjudged_name(gap->invariant),
                                           gap->launch + 1, obstacle_texts[gap->why]));
    json_t *launches = json_array();
    for (size_t i = 0; i < verdict->launches.count; i++) {
        const struct launch_result *launch = &verdict->launches.items[i];
        json_t *json = launch_json(run_job(run, (int)i), launch, &run->launches.items[i]);
        json_object_set_new(json, "resumed_from_save", number_or_null(launch->resumed_from_save));
        json_object_set_new(json, "refused", json_boolean(launch->refused));
        if (run->real) {
            json_object_set_new(json, "end_step", json_null());
            json_object_set_new(json, "saves",
                                steps_json(launch->saves.items, launch->saves.count));
        }
        json_array_append_new(launches, json);
    }
    json_t *json = json_pack(
        "{so sI sb ss so so so so so so so ss si}", "scenario", json_text(run->scenario->path),
        "seed", (json_int_t)run->seed, "pass", verdict->pass, "outcome",
        outcome_names[verdict_last(verdict)->outcome], "violations", violations, "launches",
        launches, "final_digest",
        verdict->has_final_digest ? digest_json(verdict->final_digest) : json_null(),
        "trace_digest", digest_json(verdict->trace_digest), "unmet", json_texts(&verdict->unmet),
        "unjudged", unjudged, "description", json_text(run->scenario->description), "allocator",
        allocator_name(), "format_version", REPORT_FORMAT);
    if (run->scenario->cell)
        json_object_set_new(json, "cell", cell_json(run->scenario));
    return json;
}
