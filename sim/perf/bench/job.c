#include "sim/perf/bench/job.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "runtime/base/clock.h"
#include "runtime/protocol/points.h"
#include "sim/perf/bench/benchmarks.h"
#include "sim/perf/bench/machine.h"
#include "sim/target/target.h"

enum { BLOCK = 4096 };

enum job_kind { JOB_SAVE, JOB_BACKGROUND_SAVE, JOB_RESTORE };

/* Every job ends one step after its last save, so a stall or a restore counts until training goes
 * on. */
struct timed_job {
    enum job_kind kind;
    int64_t deltas; /* after its full save */
    struct bench_pace pace;
};

static struct timed_job full_job(enum job_kind kind)
{
    return (struct timed_job){kind, .pace.steps = 2};
}

static struct timed_job chain_job(enum job_kind kind, const struct bench_settings *settings)
{
    return (struct timed_job){kind, settings->deltas, bench_pace(settings)};
}

static int64_t last_saved_step(struct timed_job job)
{
    return (job.deltas + 1) * job.pace.steps;
}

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

static int make_scenario(const struct bench_settings *settings, struct timed_job job,
                         scenarios *out, struct error *error)
{
    AUTO(buffer_free) struct buffer yaml = {0};
    buffer_printf(&yaml,
                  "cluster: {ps: %" PRId64 ", workers: %" PRId64 ", evaluator: false}\n"
                  "protocol: {base: atomic, trigger: {at_end: false}}\n"
                  "checkpoint: {every: %" PRId64 ", full_every: %" PRId64 ", keep: 0, async: %s}\n"
                  "watchdog: 1h\n"
                  "launches: [{start: %s}]\n"
                  "train: {steps: %" PRId64 ", optimizer: %s, step_time: 0",
                  job.kind == JOB_RESTORE ? settings->restore_ps : settings->ps, settings->workers,
                  job.pace.steps, job.deltas + 1,
                  job.kind == JOB_BACKGROUND_SAVE ? "true" : "false",
                  job.kind == JOB_RESTORE ? "resume" : "fresh", last_saved_step(job) + 1,
                  settings->rows ? "adagrad" : "sgd");
    if (job.deltas)
        buffer_printf(&yaml, ", samples: %d, micro_batches: 1, micro_batch_size: %" PRId64,
                      BENCH_SAMPLES, job.pace.step_samples);
    buffer_printf(&yaml, "}\n");
    describe_model(settings, &yaml);
    int result = scenario_parse(yaml.data, yaml.size, "the benchmark's job", NULL, 0, out, error);
    if (result == 0)
        out->items[0].launches.items[0].io = settings->io;
    return result;
}

int bench_chain_scenario(const struct bench_settings *settings, scenarios *out, struct error *error)
{
    return make_scenario(settings, chain_job(JOB_SAVE, settings), out, error);
}

/* In seconds, like the next; 0 if it never happened. */
struct save_moments {
    double begun, durable;
    double went_on; /* every ps has applied the next step */
};

struct moments {
    double starting, rebased, started, last_step;
    int64_t start_step;
    VEC(struct save_moments) saves;
    const char *trouble;
};

static struct moments find_moments(const struct run *run, struct timed_job job)
{
    struct moments at = {0};
    size_t durable = 0;
    VEC_EACH (each, &run->records) {
        const struct record *record = *each;
        double time = to_seconds(record->time);
        const char *point = record->kind == RECORD_POINT ? record->name : "";
        if (strcmp(point, POINT_RESTORE_SELECT) == 0) {
            at.starting = time;
        } else if (strcmp(point, POINT_RESTORE_DONE) == 0) {
            at.started = time;
        } else if (strcmp(point, "save.begin") == 0) {
            VEC_PUSH(&at.saves, {time});
        } else if (record->kind == EVENT_REBASED) {
            at.rebased = time;
            at.start_step = record->step;
        } else if (record->kind == EVENT_SAVED && durable < at.saves.count) {
            at.saves.items[durable++].durable = time;
        } else if (record->kind == EVENT_APPLIED) {
            int64_t step = record->state->progress.step;
            if (step == last_saved_step(job) + 1)
                at.last_step = time;
            if (at.saves.count && step == (int64_t)at.saves.count * job.pace.steps + 1)
                at.saves.items[at.saves.count - 1].went_on = time;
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

static bool did_as_asked(const struct moments *at, struct timed_job job)
{
    if (job.kind == JOB_RESTORE)
        return at->last_step && at->start_step == last_saved_step(job);
    VEC_EACH (save, &at->saves)
        if (!save->durable || !save->went_on)
            return false;
    return (int64_t)at->saves.count == job.deltas + 1;
}

/* A chain gives one sample of each metric: the median of its deltas. */
static void add_delta_samples(const struct moments *at, enum job_kind kind,
                              struct bench_result *result)
{
    AUTO_FREE samples saving = {0};
    AUTO_FREE samples stalls = {0};
    AUTO_FREE samples training = {0};
    for (const struct save_moments *save = at->saves.items + 1;
         save < at->saves.items + at->saves.count; save++) {
        VEC_PUSH(&saving, save->durable - save->begun);
        VEC_PUSH(&stalls, save->went_on - save->begun);
        VEC_PUSH(&training, save->begun - save[-1].durable);
    }
    if (kind == JOB_SAVE) {
        VEC_PUSH(&result->samples[METRIC_DELTA_SAVE], samples_median(&saving));
        VEC_PUSH(&result->samples[METRIC_TRAIN], samples_median(&training));
    } else {
        VEC_PUSH(&result->samples[METRIC_BACKGROUND_DELTA_SAVE], samples_median(&saving));
        VEC_PUSH(&result->samples[METRIC_DELTA_STALL], samples_median(&stalls));
    }
}

static int add_samples(const struct run *run, struct timed_job job, struct bench_result *result,
                       struct error *error)
{
    struct moments at = find_moments(run, job);
    AUTO_FREE struct save_moments *save = at.saves.items;
    /* A job that retried, or did less than it was asked, has no time worth reporting. */
    if (at.trouble)
        return fail(error, "the benchmark's job met trouble: %s", at.trouble);
    if (run->launches.items[0].outcome != OUTCOME_COMPLETED || !did_as_asked(&at, job) ||
        (job.kind != JOB_RESTORE && !save))
        return fail(error, "the benchmark's job did not %s and go on",
                    job.kind == JOB_RESTORE ? "restore" : "save");
    if (job.kind == JOB_RESTORE) {
        VEC_PUSH(&result->samples[job.deltas ? METRIC_CHAIN_RESTORE : METRIC_RESTORE],
                 at.last_step - at.starting);
    } else if (job.deltas) {
        add_delta_samples(&at, job.kind, result);
    } else if (job.kind == JOB_SAVE) {
        VEC_PUSH(&result->samples[METRIC_SAVE], save->durable - save->begun);
        VEC_PUSH(&result->samples[METRIC_FILL], at.started - at.rebased);
        add_memory(run, METRIC_PS_MEMORY, result);
    } else {
        VEC_PUSH(&result->samples[METRIC_STALL], save->went_on - save->begun);
        VEC_PUSH(&result->samples[METRIC_BACKGROUND_SAVE], save->durable - save->begun);
        add_memory(run, METRIC_BACKGROUND_PS_MEMORY, result);
    }
    return 0;
}

/* The mean size of the deltas' files, which are all that is written after the first save ends. */
static double bytes_of_a_delta(const struct run *run, int64_t deltas)
{
    double bytes = 0;
    bool after_full = false;
    VEC_EACH (each, &run->records) {
        after_full |= (*each)->kind == EVENT_SAVED;
        if (after_full && (*each)->kind == RECORD_FILE && (*each)->op == FILE_OP_WRITE)
            bytes += (double)(*each)->bytes;
    }
    return bytes / (double)deltas;
}

static int run_job_in(const char *folder, struct timed_job job, struct bench_result *result,
                      struct error *error)
{
    AUTO(scenarios_free) scenarios list = {0};
    AUTO(run_free) struct run run = {0};
    struct target_options options = {.free = true, .unobserved = true, .folder = folder};
    machine_warm_memory(2 * result->settings.size); /* the state, and a snapshot or cached files */
    int outcome = make_scenario(&result->settings, job, &list, error);
    if (outcome == 0)
        outcome = target_run(&list.items[0], &options, &run, error);
    if (outcome == 0)
        outcome = add_samples(&run, job, result, error);
    if (outcome == 0 && job.deltas && job.kind == JOB_SAVE)
        VEC_PUSH(&result->samples[METRIC_DELTA_BYTES], bytes_of_a_delta(&run, job.deltas));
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
    if (run_job_in(folder, full_job(JOB_SAVE), result, error) < 0 ||
        machine_drop_cache(folder, error) < 0)
        return -1;
    double before = bytes_read_by_roles();
    if (run_job_in(folder, full_job(JOB_RESTORE), result, error) < 0)
        return -1;
    double bytes = bytes_read_by_roles() - before;
    if (bytes > 0)
        VEC_PUSH(&result->samples[METRIC_BYTES_READ], bytes);
    return machine_empty_folder(folder, error);
}

int measure_background_save(const char *folder, struct bench_result *result, struct error *error)
{
    if (run_job_in(folder, full_job(JOB_BACKGROUND_SAVE), result, error) < 0)
        return -1;
    return machine_empty_folder(folder, error);
}

int measure_chain(const char *folder, struct bench_result *result, struct error *error)
{
    if (run_job_in(folder, chain_job(JOB_SAVE, &result->settings), result, error) < 0 ||
        machine_drop_cache(folder, error) < 0 ||
        run_job_in(folder, chain_job(JOB_RESTORE, &result->settings), result, error) < 0)
        return -1;
    return machine_empty_folder(folder, error);
}

int measure_background_deltas(const char *folder, struct bench_result *result, struct error *error)
{
    if (run_job_in(folder, chain_job(JOB_BACKGROUND_SAVE, &result->settings), result, error) < 0)
        return -1;
    return machine_empty_folder(folder, error);
}
