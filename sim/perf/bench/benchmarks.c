#include "sim/perf/bench/benchmarks.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "runtime/protocol/job.h"
#include "sim/base/parse.h"

#define MIN_SIZE (INT64_C(1) << 20)
#define MAX_SIZE (INT64_C(64) << 30)
#define LARGEST_TENSOR (INT64_C(16) << 20)

static int apply_size(const char *value, struct bench_settings *settings, struct error *error)
{
    if (settings->rows)
        return fail(error, "--rows fixes the size; the benchmark `rows` varies it");
    return parse_size(value, &settings->size, error);
}

static int apply_shards(const char *value, struct bench_settings *settings, struct error *error)
{
    return parse_count(value, 1, MAX_ROLES, &settings->ps, error);
}

static int apply_depth(const char *value, struct bench_settings *settings, struct error *error)
{
    if (settings->io.engine == IO_PREAD)
        return fail(error, "pread has no queue, so this benchmark needs io_uring");
    return parse_count(value, 1, MAX_QUEUE_DEPTH, &settings->io.queue_depth, error);
}

static int apply_rows(const char *value, struct bench_settings *settings, struct error *error)
{
    return parse_count(value, 1, INT32_MAX, &settings->rows, error);
}

static int apply_processes(const char *value, struct bench_settings *settings, struct error *error)
{
    int64_t count;
    if (parse_count(value, 2, MAX_ROLES, &count, error) < 0)
        return -1;
    settings->ps = count / 2;
    settings->workers = count - settings->ps;
    return 0;
}

static int apply_changed(const char *value, struct bench_settings *settings, struct error *error)
{
    return parse_real(value, &settings->changed, error);
}

static int apply_deltas(const char *value, struct bench_settings *settings, struct error *error)
{
    return parse_count(value, 1, BENCH_MAX_DELTAS, &settings->deltas, error);
}

static const char *const engine_names[] = {"uring", "uring-buffered", "pread", "pread-buffered"};

static int apply_engine(const char *value, struct bench_settings *settings, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(engine_names); i++) {
        if (strcmp(value, engine_names[i]) == 0) {
            settings->io.engine = i / 2 ? IO_PREAD : IO_URING;
            settings->io.buffered = i % 2;
            return io_choose_engine(&settings->io.engine, error);
        }
    }
    return fail(error, "'%s' is not uring, uring-buffered, pread or pread-buffered", value);
}

static int64_t size_of(const struct bench_settings *settings)
{
    return settings->size;
}

static int64_t shards_of(const struct bench_settings *settings)
{
    return settings->ps;
}

static int64_t depth_of(const struct bench_settings *settings)
{
    return settings->io.queue_depth;
}

static int64_t rows_of(const struct bench_settings *settings)
{
    return settings->rows;
}

static int64_t processes_of(const struct bench_settings *settings)
{
    return settings->ps + settings->workers;
}

static int64_t changed_rows_of(const struct bench_settings *settings)
{
    return llround(settings->changed * (double)settings->rows);
}

static int64_t deltas_of(const struct bench_settings *settings)
{
    return settings->deltas;
}

static char *describe_changed(const struct bench_settings *settings)
{
    return xasprintf("%g%%", 100 * settings->changed);
}

static char *describe_size(const struct bench_settings *settings)
{
    return xstrdup(format_size(settings->size).text);
}

static char *describe_rows(const struct bench_settings *settings)
{
    return settings->rows < 1000000 ? xasprintf("%" PRId64, settings->rows)
                                    : xasprintf("%g million", (double)settings->rows / 1e6);
}

static char *describe_engine(const struct bench_settings *settings)
{
    return xasprintf("%s, %s", settings->io.engine == IO_PREAD ? "pread" : "io_uring",
                     settings->io.buffered ? "buffered" : "O_DIRECT");
}

const struct benchmark benchmarks[] = {
    {"save"},
    {"size", VARIES_STATE, "size of the state", "100MiB,300MiB,1GiB,8GiB", apply_size, size_of,
     describe_size},
    {"shards", VARIES_CLUSTER, "shards", "1,2,4,8,16", apply_shards, shards_of},
    {"depth", VARIES_IO, "queue depth of each ps", "1,2,4,16,64", apply_depth, depth_of},
    {"engine", VARIES_IO, "I/O engine", "uring,uring-buffered,pread,pread-buffered", apply_engine,
     NULL, describe_engine},
    {"rows", VARIES_STATE, "embedding rows", "1e6,3e6,1e7", apply_rows, rows_of, describe_rows},
    {"processes", VARIES_CLUSTER, "processes", "5,16,48,128", apply_processes, processes_of},
    {"delta", .saves_deltas = true},
    {"changed", VARIES_CHANGED, "share of rows changed", "0.001,0.01,0.03,0.1", apply_changed,
     changed_rows_of, describe_changed, true},
    {"chain", VARIES_DELTAS, "deltas in the chain", "1,3,9,27", apply_deltas, deltas_of, NULL,
     true},
    {0},
};

const struct benchmark *benchmark_find(const char *name, struct error *error)
{
    struct nearest nearest = {.word = name};
    for (const struct benchmark *benchmark = benchmarks; benchmark->name; benchmark++) {
        if (strcmp(benchmark->name, name) == 0)
            return benchmark;
        nearest_offer(&nearest, benchmark->name);
    }
    return fail_null(error, "unknown benchmark '%s'; the nearest is '%s'", name, nearest.best);
}

char *benchmark_value(const struct benchmark *benchmark, const struct bench_settings *settings)
{
    return benchmark->describe ? benchmark->describe(settings)
                               : xasprintf("%" PRId64, benchmark->position(settings));
}

/*
 * A sample's id is the smaller of two uniform draws (data.c), so n samples for each row of the
 * table reach the share 1 - (1 - exp(-2n)) / 2n of it. This solves that for n, by bisection.
 */
static double samples_to_change(const struct bench_settings *settings)
{
    double low = 0;
    double high = 1e6;
    for (int i = 0; i < 80; i++) {
        double n = (low + high) / 2;
        *(1 + expm1(-2 * n) / (2 * n) < settings->changed ? &low : &high) = n;
    }
    return high * (double)settings->rows;
}

/* Steps are short, since a stall counts until the next is applied, but not so many as to be slow.
 */
struct bench_pace bench_pace(const struct bench_settings *settings)
{
    enum { USUAL_STEPS = 400, FEWEST_SAMPLES = 64, MOST_SAMPLES = 4096 };
    double needed = samples_to_change(settings);
    double each = fmin(fmax(needed / USUAL_STEPS, FEWEST_SAMPLES), MOST_SAMPLES);
    int64_t steps = MAX(2, (int64_t)ceil(needed / each));
    return (struct bench_pace){steps, llround(needed / (double)steps)};
}

static int check_chain(const struct bench_settings *settings, struct error *error)
{
    if (settings->changed <= 0 || settings->changed >= 1)
        return fail(error, "the share of rows changed is %g; it must be above 0 and below 1",
                    settings->changed);
    if (changed_rows_of(settings) < 10)
        return fail(error, "%g of %" PRId64 " rows is fewer than 10", settings->changed,
                    settings->rows);
    if (samples_to_change(settings) > BENCH_SAMPLES)
        return fail(error, "changing %g of %" PRId64 " rows takes more than the job's %d samples",
                    settings->changed, settings->rows, BENCH_SAMPLES);
    return 0;
}

static int add_point(const struct benchmark *benchmark, struct bench_settings settings,
                     bench_results *results, struct error *error)
{
    if (settings.rows)
        settings.size = settings.rows * BENCH_ROW_BYTES;
    if (!settings.restore_ps)
        settings.restore_ps = settings.ps;
    if (settings.io.engine == IO_PREAD)
        settings.io.queue_depth = 1;
    if (settings.size < MIN_SIZE || settings.size > MAX_SIZE)
        return fail(error, "the state would be %s; it must be from 1 MiB to 64 GiB",
                    format_size(settings.size).text);
    if (MAX(settings.ps, settings.restore_ps) + settings.workers > MAX_ROLES)
        return fail(error, "that is more than the limit of %d processes", MAX_ROLES);
    if (benchmark->saves_deltas && check_chain(&settings, error) < 0)
        return -1;
    VEC_PUSH(results, {xstrdup(benchmark->name), .settings = settings});
    return 0;
}

int benchmark_plan(const struct benchmark *benchmark, const struct bench_settings *base,
                   const char *values, bench_results *results, struct error *error)
{
    if (!benchmark->apply)
        return values ? fail(error, "%s varies nothing, so it takes no --values", benchmark->name)
                      : add_point(benchmark, *base, results, error);
    AUTO_FREE char *list = xstrdup(values ? values : benchmark->values);
    int result = 0;
    for (char *rest = list; rest && result == 0;) {
        struct bench_settings settings = *base;
        const char *value = strsep(&rest, ",");
        result = benchmark->apply(value + strspn(value, " "), &settings, error);
        if (result == 0)
            result = add_point(benchmark, settings, results, error);
    }
    return result;
}

int64_t bench_tensor_count(int64_t size)
{
    return MAX(64, howmany(size, LARGEST_TENSOR));
}

static void describe_state(const struct bench_settings *settings, struct buffer *text)
{
    buffer_printf(text, "%s", format_size(settings->size).text);
    if (settings->rows)
        buffer_printf(text, " in %" PRId64 " rows", settings->rows);
}

static void describe_cluster(const struct bench_settings *settings, struct buffer *text)
{
    buffer_printf(text, "%" PRId64 " ps", settings->ps);
    if (settings->restore_ps != settings->ps)
        buffer_printf(text, " restored on %" PRId64, settings->restore_ps);
    buffer_printf(text, ", %" PRId64 " worker%s", settings->workers,
                  settings->workers == 1 ? "" : "s");
}

static void describe_io(const struct bench_settings *settings, struct buffer *text)
{
    if (settings->io.engine == IO_PREAD)
        buffer_printf(text, "pread");
    else
        buffer_printf(text, "io_uring at depth %" PRId64, settings->io.queue_depth);
    if (settings->io.buffered)
        buffer_printf(text, ", buffered");
}

char *bench_describe(const struct bench_settings *settings, const struct benchmark *varying)
{
    static void (*const parts[])(const struct bench_settings *,
                                 struct buffer *) = {[VARIES_STATE] = describe_state,
                                                     [VARIES_CLUSTER] = describe_cluster,
                                                     [VARIES_IO] = describe_io};
    struct buffer text = {0};
    for (enum setting_group group = VARIES_STATE; group <= VARIES_IO; group++) {
        if (varying && varying->varies == group)
            continue;
        buffer_printf(&text, "%s", text.size ? ", " : "");
        parts[group](settings, &text);
    }
    if (settings->deltas && !(varying && varying->varies == VARIES_DELTAS))
        buffer_printf(&text, ", %" PRId64 " delta%s", settings->deltas,
                      settings->deltas == 1 ? "" : "s");
    if (settings->deltas && !(varying && varying->varies == VARIES_CHANGED))
        buffer_printf(&text, ", %g%% changed", 100 * settings->changed);
    return buffer_take(&text);
}
