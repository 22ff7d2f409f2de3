#include "sim/bench/floors.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/bench/benchmarks.h"
#include "sim/bench/machine.h"
#include "sim/plot/scripts.h"
#include "sim/util/program.h"

/* Gives the seconds that it took. */
static double fault_in(char *memory, size_t size)
{
    int64_t start = monotonic_ns();
    pages_fault_all(memory, size);
    for (size_t at = 0; at < size; at += 4096)
        ((volatile char *)memory)[at] = 1;
    return to_seconds(monotonic_ns() - start);
}

int measure_memory(struct bench_result *result, struct error *error)
{
    size_t size = result->settings.size;
    int fd = memfd_create("ckptsim-bench", MFD_CLOEXEC);
    char *from = fd < 0 || ftruncate(fd, size) < 0 ? NULL : pages_map(fd, size);
    char *to = from ? pages_map(-1, size) : NULL;
    if (to) {
        VEC_PUSH(&result->samples[METRIC_FAULT], fault_in(from, size));
        fault_in(to, size);
        int64_t start = monotonic_ns();
        memcpy(to, from, size);
        VEC_PUSH(&result->samples[METRIC_MEMCPY], to_seconds(monotonic_ns() - start));
        munmap(to, size);
    } else {
        error_format(error, "cannot map memory to copy: %s", strerror(errno));
    }
    if (from)
        munmap(from, size);
    if (fd >= 0)
        close(fd);
    return to ? 0 : -1;
}

/* A program may print notices before its report. */
static int run_for_json(const char *const *argv, const char *folder, json_t **report,
                        struct error *error)
{
    struct buffer output = {0};
    int result = program_run(argv, folder, &output, error);
    const char *start = strchr(buffer_text(&output), '{');
    *report = result == 0 && start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    buffer_free(&output);
    return result == 0 && !*report ? fail(error, "%s printed no JSON", argv[0]) : result;
}

/* `direction` is "read" or "write". */
static int run_fio(const char *folder, const char *direction, int64_t size, samples *seconds,
                   struct error *error)
{
    char bytes[32];
    snprintf(bytes, sizeof bytes, "%" PRId64, roundup(size, 1 << 20));
    const char *const argv[] = {"fio",           "--output-format=json",
                                "--name=floor",  "--filename=fio.data",
                                "--bs=1M",       "--ioengine=io_uring",
                                "--direct=1",    "--iodepth=16",
                                "--end_fsync=1", "--size",
                                bytes,           "--rw",
                                direction,       NULL};
    json_t *report;
    int result = run_for_json(argv, folder, &report, error);
    double speed = 0;
    if (result == 0 &&
        (json_unpack(report, "{s:[{s:{s:F}}]}", "jobs", direction, "bw_bytes", &speed) < 0 ||
         speed <= 0))
        result = fail(error, "fio reported no speed");
    if (result == 0)
        VEC_PUSH(seconds, (double)size / speed);
    json_decref(report);
    return result;
}

int measure_fio(const char *folder, struct bench_result *result, struct error *error)
{
    int64_t size = result->settings.size;
    int outcome = run_fio(folder, "write", size, &result->samples[METRIC_FIO_WRITE], error);
    if (outcome == 0)
        outcome = run_fio(folder, "read", size, &result->samples[METRIC_FIO_READ], error);
    return outcome < 0 ? outcome : machine_empty_folder(folder, error);
}

int measure_torch(const char *python, const char *folder, bool with_stall,
                  struct bench_result *result, struct error *error)
{
    char size[32];
    char count[32];
    snprintf(size, sizeof size, "%" PRId64, result->settings.size);
    snprintf(count, sizeof count, "%" PRId64, bench_tensor_count(result->settings.size));
    const char *const argv[] = {python, "-c",  script_text("peers.py"),     folder,
                                size,   count, with_stall ? "stall" : NULL, NULL};
    json_t *report;
    int outcome = run_for_json(argv, NULL, &report, error);
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        double seconds = json_number_value(json_object_get(report, metrics[metric].key));
        if (seconds > 0)
            VEC_PUSH(&result->samples[metric], seconds);
    }
    json_decref(report);
    return outcome;
}
