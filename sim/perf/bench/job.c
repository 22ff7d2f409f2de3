#include "sim/perf/bench/job.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "runtime/base/clock.h"
#include "runtime/protocol/points.h"
#include "sim/perf/bench/benchmarks.h"
#include "sim/perf/bench/machine.h"
#include "sim/target/target.h"

/* Every job ends one step after the save, so a stall or a restore counts until training goes on. */
enum { SAVED_STEP = 2, LAST_STEP = 3, BLOCK = 4096 };

enum job_kind { JOB_SAVE, JOB_BACKGROUND_SAVE, JOB_RESTORE };

/* The large tensors are frozen and steps take no time, so that all the time is checkpointing's. */
static void describe_model(const struct bench_settings *settings, struct buffer *yaml)
{
    buffer_printf(yaml, "model:\n  tensors:\n    head: [4, 1]\n");
    int64_t count = settings->rows ? 0 : bench_tensor_count(settings->size);
    for (int64_t i = 0, left = settings->size; i < count; i++) {
        int64_t size = i == count - 1 ? left : left / (count - i) / BLOCK * BLOCK;
        buffer_printf(yaml, "    layer-%" PRId64 ": {shape: [%" PRId64 "], frozen: true}\n", i,
                      size / (int64_t)sizeof(float));
        left -= size;
    }
    if (settings->rows)
        buffer_printf(yaml,
                      "  tables: {items: {rows: %" PRId64 ", prefill: %" PRId64 ", dim: %d}}\n",
                      settings->rows, settings->rows, BENCH_ROW_VALUES);
    else
        buffer_printf(yaml, "  tables: {}\n");
}

static int make_scenario(const struct bench_settings *settings, enum job_kind kind, scenarios *out,
                         struct error *error)
{
    AUTO(buffer_free) struct buffer yaml = {0};
    buffer_printf(&yaml,
                  "cluster: {ps: %" PRId64 ", workers: %" PRId64 ", evaluator: false}\n"
                  "protocol: {base: atomic, trigger: {at_end: false}}\n"
                  "train: {steps: %d, optimizer: %s, step_time: 0}\n"
                  "checkpoint: {every: %d, async: %s}\n"
                  "watchdog: 1h\n"
                  "launches: [{start: %s}]\n",
                  kind == JOB_RESTORE ? settings->restore_ps : settings->ps, settings->workers,
                  LAST_STEP, settings->rows ? "adagrad" : "sgd", SAVED_STEP,
                  kind == JOB_BACKGROUND_SAVE ? "true" : "false",
                  kind == JOB_RESTORE ? "resume" : "fresh");
    describe_model(settings, &yaml);
    int result = scenario_parse(yaml.data, yaml.size, "the benchmark's job", NULL, 0, out, error);
    if (result == 0)
        out->items[0].launches.items[0].io = settings->io;
    return result;
}

/* When each thing last happened, in seconds; 0 if it never did. */
struct moments {
    double starting, rebased, started, saving, saved, last_step;
    int64_t start_step;
    const char *trouble;
};

static struct moments find_moments(const struct run *run)
{
    struct moments at = {0};
    VEC_EACH (each, &run->records) {
        const struct record *record = *each;
        double time = to_seconds(record->time);
        const char *point = record->kind == RECORD_POINT ? record->name : "";
        if (strcmp(point, POINT_RESTORE_SELECT) == 0) {
            at.starting = time;
        } else if (strcmp(point, POINT_RESTORE_DONE) == 0) {
            at.started = time;
        } else if (strcmp(point, "save.begin") == 0) {
            at.saving = time;
        } else if (record->kind == EVENT_REBASED) {
            at.rebased = time;
            at.start_step = record->step;
        } else if (record->kind == EVENT_SAVED) {
            at.saved = time;
        } else if (record->kind == EVENT_APPLIED && record->state->progress.step == LAST_STEP) {
            at.last_step = MAX(at.last_step, time);
        } else if (record->kind == EVENT_FAILED || record->kind == EVENT_WARNING) {
            at.trouble = record->text;
        }
    }
    return at;
}

/* The workers' metric follows that of the ps. */
static void add_memory(const struct run *run, enum metric of_ps, struct bench_result *result)
{
    double bytes[2] = {0};
    const struct launch_end *end = &run->launches.items[0];
    for (size_t role = 0; role < end->memory.count; role++)
        bytes[(int64_t)role >= result->settings.ps] += (double)end->memory.items[role].resident;
    VEC_PUSH(&result->samples[of_ps], bytes[0]);
    VEC_PUSH(&result->samples[of_ps + 1], bytes[1]);
}

static int add_samples(const struct run *run, enum job_kind kind, struct bench_result *result,
                       struct error *error)
{
    struct moments at = find_moments(run);
    /* A job that retried, or did less than it was asked, has no time worth reporting. */
    if (at.trouble)
        return fail(error, "the benchmark's job met trouble: %s", at.trouble);
    if (run->launches.items[0].outcome != OUTCOME_COMPLETED || !at.last_step ||
        (kind == JOB_RESTORE ? at.start_step != SAVED_STEP : !at.saving || !at.saved))
        return fail(error, "the benchmark's job did not %s and go on",
                    kind == JOB_RESTORE ? "restore" : "save");
    if (kind == JOB_RESTORE) {
        VEC_PUSH(&result->samples[METRIC_RESTORE], at.last_step - at.starting);
    } else if (kind == JOB_SAVE) {
        VEC_PUSH(&result->samples[METRIC_SAVE], at.saved - at.saving);
        VEC_PUSH(&result->samples[METRIC_FILL], at.started - at.rebased);
        add_memory(run, METRIC_PS_MEMORY, result);
    } else {
        VEC_PUSH(&result->samples[METRIC_STALL], at.last_step - at.saving);
        VEC_PUSH(&result->samples[METRIC_BACKGROUND_SAVE], at.saved - at.saving);
        add_memory(run, METRIC_BACKGROUND_PS_MEMORY, result);
    }
    return 0;
}

static int run_job_in(const char *folder, enum job_kind kind, struct bench_result *result,
                      struct error *error)
{
    AUTO(scenarios_free) scenarios list = {0};
    AUTO(run_free) struct run run = {0};
    struct target_options options = {.free = true, .unobserved = true, .folder = folder};
    machine_warm_memory(2 * result->settings.size); /* the state, and a snapshot or cached files */
    int outcome = make_scenario(&result->settings, kind, &list, error);
    if (outcome == 0)
        outcome = target_run(&list.items[0], &options, &run, error);
    if (outcome == 0)
        outcome = add_samples(&run, kind, result, error);
    return outcome;
}

/* What the roles that have ended fetched from a device. A cache, tmpfs or NFS adds nothing. */
static double bytes_read_by_roles(void)
{
    struct rusage usage = {0};
    (void)getrusage(RUSAGE_CHILDREN, &usage); /* it fails only for a bad argument */
    return 512.0 * (double)usage.ru_inblock;
}

int measure_save_and_restore(const char *folder, struct bench_result *result, struct error *error)
{
    if (run_job_in(folder, JOB_SAVE, result, error) < 0 || machine_drop_cache(folder, error) < 0)
        return -1;
    double before = bytes_read_by_roles();
    if (run_job_in(folder, JOB_RESTORE, result, error) < 0)
        return -1;
    double bytes = bytes_read_by_roles() - before;
    if (bytes > 0)
        VEC_PUSH(&result->samples[METRIC_BYTES_READ], bytes);
    return machine_empty_folder(folder, error);
}

int measure_background_save(const char *folder, struct bench_result *result, struct error *error)
{
    if (run_job_in(folder, JOB_BACKGROUND_SAVE, result, error) < 0)
        return -1;
    return machine_empty_folder(folder, error);
}
