#include "sim/perf/bench/result.h"

#include <math.h>

#include "sim/base/encode.h"
#include "sim/base/fs.h"

enum { RESULT_FORMAT = 1, MAX_RESULT_FILE = 16 << 20 };

const struct metric_info metrics[METRIC_COUNT] = {
    [METRIC_SAVE] = {"save_s", "save", true, METRIC_FIO_WRITE},
    [METRIC_RESTORE] = {"restore_s", "restore", true, METRIC_FIO_READ},
    [METRIC_STALL] = {"stall_s", "stall of a background save", true, METRIC_MEMCPY},
    [METRIC_BACKGROUND_SAVE] = {"background_save_s", "background save", true, METRIC_FIO_WRITE},
    [METRIC_DELTA_SAVE] = {"delta_save_s", "save of a delta", true, METRIC_SAVE},
    [METRIC_DELTA_STALL] = {"delta_stall_s", "stall of a background delta", true, METRIC_MEMCPY},
    [METRIC_BACKGROUND_DELTA_SAVE] = {"background_delta_save_s", "background save of a delta", true,
                                      METRIC_BACKGROUND_SAVE},
    [METRIC_CHAIN_RESTORE] = {"chain_restore_s", "restore of the chain", true, METRIC_RESTORE},
    [METRIC_TRAIN] = {"train_s", "training between two deltas", false, METRIC_TRAIN},
    [METRIC_UPDATE] = {"update_s", "its updates alone", false, METRIC_UPDATE},
    [METRIC_TRACKED_UPDATE] = {"tracked_update_s", "the same, tracking changes", false,
                               METRIC_UPDATE},
    [METRIC_FILL] = {"fill_s", "making the state", false, METRIC_FILL},
    [METRIC_MEMCPY] = {"memcpy_s", "one memcpy", false, METRIC_MEMCPY},
    [METRIC_FAULT] = {"fault_s", "faulting memory in", false, METRIC_FAULT},
    [METRIC_PLAIN_FAULT] = {"plain_fault_s", "faulting it in by small pages", false,
                            METRIC_PLAIN_FAULT},
    [METRIC_FIO_WRITE] = {"fio_write_s", "fio write", false, METRIC_FIO_WRITE},
    [METRIC_FIO_READ] = {"fio_read_s", "fio read", false, METRIC_FIO_READ},
    [METRIC_HUGE_FIO_WRITE] = {"huge_fio_write_s", "fio write, from huge pages", false,
                               METRIC_FIO_WRITE},
    [METRIC_HUGE_FIO_READ] = {"huge_fio_read_s", "fio read, to huge pages", false, METRIC_FIO_READ},
    [METRIC_TORCH_SAVE] = {"torch_save_s", "torch.save", false, METRIC_FIO_WRITE},
    [METRIC_TORCH_RESTORE] = {"torch_restore_s", "torch.load", false, METRIC_FIO_READ},
    [METRIC_DCP_SAVE] = {"dcp_save_s", "PyTorch DCP save", false, METRIC_FIO_WRITE},
    [METRIC_DCP_RESTORE] = {"dcp_restore_s", "PyTorch DCP load", false, METRIC_FIO_READ},
    [METRIC_DCP_STALL] = {"dcp_stall_s", "stall of DCP async_save", false, METRIC_MEMCPY},
    [METRIC_SAFETENSORS_SAVE] = {"safetensors_save_s", "safetensors save", false, METRIC_FIO_WRITE},
    [METRIC_SAFETENSORS_RESTORE] = {"safetensors_restore_s", "safetensors load", false,
                                    METRIC_FIO_READ},
    [METRIC_PS_MEMORY] = {"ps_bytes", "memory of all ps", false, METRIC_PS_MEMORY},
    [METRIC_WORKER_MEMORY] = {"worker_bytes", "memory of all workers", false, METRIC_WORKER_MEMORY},
    [METRIC_BACKGROUND_PS_MEMORY] = {"background_ps_bytes", "memory of all ps, background", false,
                                     METRIC_BACKGROUND_PS_MEMORY},
    [METRIC_BACKGROUND_WORKER_MEMORY] = {"background_worker_bytes",
                                         "memory of all workers, background", false,
                                         METRIC_BACKGROUND_WORKER_MEMORY},
    [METRIC_BYTES_READ] = {"restore_read_bytes", "read from the disk by the restore", false,
                           METRIC_BYTES_READ},
    [METRIC_DELTA_BYTES] = {"delta_bytes", "files of a delta", false, METRIC_DELTA_BYTES},
};

void bench_results_free(bench_results *results)
{
    VEC_EACH (result, results) {
        free(result->benchmark);
        free(result->machine);
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            VEC_FREE(&result->samples[metric]);
    }
    VEC_FREE(results);
}

static int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

static struct spread spread_without(const samples *values, size_t outliers)
{
    size_t count = values->count;
    if (count == 0)
        return (struct spread){0};
    AUTO_FREE double *sorted = xmemdup(values->items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    struct spread spread = {(sorted[(count - 1) / 2] + sorted[count / 2]) / 2, sorted[outliers],
                            sorted[count - 1 - outliers]};
    return spread;
}

double samples_median(const samples *values)
{
    return spread_without(values, 0).median;
}

struct spread bench_spread(const struct bench_result *result, enum metric metric)
{
    return spread_without(&result->samples[metric], 0);
}

bool bench_is_slower(const struct bench_result *now, const struct bench_result *before,
                     enum metric metric)
{
    const samples *new_times = &now->samples[metric];
    const samples *old_times = &before->samples[metric];
    if (!metrics[metric].judged || !new_times->count || !old_times->count)
        return false;
    struct spread new = spread_without(new_times, new_times->count / 8);
    struct spread old = spread_without(old_times, old_times->count / 8);
    return new.least > old.most &&new.median > 1.1 * old.median &&new.median > old.median + 1e-3;
}

#define SETTINGS_SHAPE "s:I, s:I, s:I, s:I, s:I, s:s, s:I, s:b"

json_t *bench_result_to_json(const struct bench_result *result)
{
    const struct bench_settings *settings = &result->settings;
    json_t *root =
        json_pack("{s:i, s:s, s:o, " SETTINGS_SHAPE "}", "format", RESULT_FORMAT, "benchmark",
                  result->benchmark, "machine", json_text(result->machine), "size",
                  (json_int_t)settings->size, "rows", (json_int_t)settings->rows, "ps",
                  (json_int_t)settings->ps, "restore_ps", (json_int_t)settings->restore_ps,
                  "workers", (json_int_t)settings->workers, "engine",
                  settings->io.engine == IO_PREAD ? "pread" : "uring", "queue_depth",
                  (json_int_t)settings->io.queue_depth, "buffered", settings->io.buffered);
    if (settings->deltas) {
        json_object_set_new(root, "deltas", json_integer(settings->deltas));
        json_object_set_new(root, "changed", json_real(settings->changed));
    }
    json_t *all = json_object();
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (!result->samples[metric].count)
            continue;
        json_t *values = json_array();
        VEC_EACH (value, &result->samples[metric])
            json_array_append_new(values, metric_is_time(metric) ? json_real(*value)
                                                                 : json_integer(*value));
        json_object_set_new(all, metrics[metric].key, values);
        double median = bench_spread(result, metric).median;
        json_object_set_new(root, metrics[metric].key,
                            metric_is_time(metric) ? json_real(median) : json_integer(median));
    }
    json_object_set_new(root, "samples", all);
    return root;
}

static int read_samples(const json_t *all, struct bench_result *result, struct error *error)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        const json_t *values = json_object_get(all, metrics[metric].key);
        if (!json_array_size(values) &&
            (values || metric == METRIC_SAVE || metric == METRIC_RESTORE))
            return fail(error, "it has no samples of %s", metrics[metric].key);
        for (size_t i = 0; i < json_array_size(values); i++) {
            double value = json_number_value(json_array_get(values, i));
            if (value < 1e-9 || value > (metric_is_time(metric) ? 1e9 : 1e18))
                return fail(error, "sample %zu of %s is impossible", i + 1, metrics[metric].key);
            VEC_PUSH(&result->samples[metric], value);
        }
    }
    return 0;
}

static int read_chain(const json_t *root, struct bench_settings *settings, struct error *error)
{
    if (!json_object_get(root, "deltas"))
        return 0;
    settings->deltas = json_integer_value(json_object_get(root, "deltas"));
    settings->changed = json_number_value(json_object_get(root, "changed"));
    if (settings->deltas < 1 || settings->changed <= 0 || settings->changed > 1)
        return fail(error, "its settings deltas and changed are impossible");
    return 0;
}

static int read_result(json_t *root, struct bench_result *result, struct error *error)
{
    json_int_t format = json_integer_value(json_object_get(root, "format"));
    if (format > RESULT_FORMAT)
        return fail(error, "its format, %lld, is newer than this ckptsim", format);
    const char *benchmark = "";
    const char *machine = "";
    const char *engine = "";
    json_int_t counts[6] = {0};
    int buffered = 0;
    json_t *all = NULL;
    json_error_t cause;
    if (json_unpack_ex(root, &cause, 0, "{s:I, s:s, s:s, " SETTINGS_SHAPE ", s:o}", "format",
                       &format, "benchmark", &benchmark, "machine", &machine, "size", &counts[0],
                       "rows", &counts[1], "ps", &counts[2], "restore_ps", &counts[3], "workers",
                       &counts[4], "engine", &engine, "queue_depth", &counts[5], "buffered",
                       &buffered, "samples", &all) < 0)
        return fail(error, "%s", cause.text);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i] < (i == 1 ? 0 : 1) || counts[i] > INT64_C(1) << 50)
            return fail(error, "the setting %lld is impossible", counts[i]);
    *result = (struct bench_result){
        xstrdup(benchmark),
        xstrdup(machine),
        {counts[0],
         counts[1],
         counts[2],
         counts[3],
         counts[4],
         {strcmp(engine, "pread") == 0 ? IO_PREAD : IO_URING, counts[5], buffered}}};
    return read_chain(root, &result->settings, error) ?: read_samples(all, result, error);
}

/* The objects may be laid out in any way, as after a pass through a JSON formatter. */
static int read_all(const char *path, const char *text, bench_results *results, struct error *error)
{
    int line = 1;
    for (const char *at = text, *counted = text; *(at += strspn(at, " \t\r\n"));) {
        for (; counted < at; counted++)
            line += *counted == '\n';
        json_error_t cause;
        json_auto_t *root = json_loads(at, JSON_DISABLE_EOF_CHECK, &cause);
        int result =
            root ? read_result(root, VEC_ADD(results), error) : fail(error, "%s", cause.text);
        if (result < 0)
            return fail_within(error, "%s:%d: not a result of `ckptsim bench --json`", path, line);
        at += cause.position;
    }
    return 0;
}

int bench_results_read(const char *path, bench_results *results, struct error *error)
{
    AUTO(buffer_free) struct buffer file = {0};
    size_t before = results->count;
    int result = fs_read(path, MAX_RESULT_FILE, &file, error);
    const char *text = buffer_text(&file);
    if (result == 0)
        result = read_all(path, text + (strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3), results, error);
    return result == 0 && results->count == before ? fail(error, "%s has no result", path) : result;
}

const struct bench_result *bench_results_find(const bench_results *results,
                                              const struct bench_result *like)
{
    const struct bench_settings *settings = &like->settings;
    const struct bench_result *found = NULL;
    VEC_EACH (result, results) {
        const struct bench_settings *other = &result->settings;
        if (strcmp(result->benchmark, like->benchmark) == 0 && other->size == settings->size &&
            other->rows == settings->rows && other->ps == settings->ps &&
            other->restore_ps == settings->restore_ps && other->workers == settings->workers &&
            other->io.engine == settings->io.engine &&
            other->io.queue_depth == settings->io.queue_depth &&
            other->io.buffered == settings->io.buffered && other->deltas == settings->deltas &&
            fabs(other->changed - settings->changed) <= 1e-5 * settings->changed)
            found = result;
    }
    return found;
}
