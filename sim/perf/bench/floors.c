#include "sim/perf/bench/floors.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "runtime/io/queue.h"
#include "sim/base/fs.h"
#include "sim/base/program.h"
#include "sim/perf/bench/benchmarks.h"
#include "sim/perf/bench/machine.h"
#include "sim/perf/plot/scripts.h"

/* Maps new memory, writes to every page, and adds that time to `seconds` if it is not NULL. */
static char *fault_in(size_t size, bool shared, bool huge, samples *seconds, struct error *error)
{
    AUTO_CLOSE int fd = shared ? memfd_create("ckptsim-bench", MFD_CLOEXEC) : -1;
    char *memory = shared && (fd < 0 || ftruncate(fd, size) < 0) ? NULL : pages_map(fd, size);
    if (!memory)
        return fail_null(error, "cannot map memory to copy: %s", strerror(errno));
    int64_t start = monotonic_ns();
    if (huge)
        pages_fault_all(memory, size);
    for (size_t at = 0; at < size; at += 4096)
        ((volatile char *)memory)[at] = 1;
    if (seconds)
        VEC_PUSH(seconds, to_seconds(monotonic_ns() - start));
    return memory;
}

static int measure_copy(size_t size, samples *seconds, struct error *error)
{
    char *from = fault_in(size, true, true, NULL, error);
    if (!from)
        return -1;
    char *to = fault_in(size, false, true, NULL, error);
    if (to) {
        int64_t start = monotonic_ns();
        memcpy(to, from, size);
        VEC_PUSH(seconds, to_seconds(monotonic_ns() - start));
        munmap(to, size);
    }
    munmap(from, size);
    return to ? 0 : -1;
}

int measure_memory(struct bench_result *result, struct error *error)
{
    size_t size = result->settings.size;
    if (measure_copy(size, &result->samples[METRIC_MEMCPY], error) < 0)
        return -1;
    /* These come second so that, like the restore, they get warm memory. */
    for (int metric = METRIC_FAULT; metric <= METRIC_PLAIN_FAULT; metric++) {
        char *memory =
            fault_in(size, true, metric == METRIC_FAULT, &result->samples[metric], error);
        if (!memory)
            return -1;
        munmap(memory, size);
    }
    return 0;
}

/* A program may print notices before its report. */
static int run_for_json(const char *const *argv, const char *folder, json_t **report,
                        struct error *error)
{
    AUTO(buffer_free) struct buffer output = {0};
    int result = program_run(argv, folder, &output, error);
    const char *start = strchr(buffer_text(&output), '{');
    *report = result == 0 && start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    return result == 0 && !*report ? fail(error, "%s printed no JSON", argv[0]) : result;
}

/* A disk takes a request from a huge page in one piece, which can make fio twice as fast. */
static const struct fio_job {
    enum metric metric;
    const char *direction;
    bool huge_pages;
} fio_jobs[] = {{METRIC_FIO_WRITE, "write", false},
                {METRIC_FIO_READ, "read", false},
                {METRIC_HUGE_FIO_WRITE, "write", true},
                {METRIC_HUGE_FIO_READ, "read", true}};

static int run_fio(const char *folder, const struct fio_job *job, struct bench_result *result,
                   struct error *error)
{
    int64_t size = result->settings.size;
    char bytes[32];
    snprintf(bytes, sizeof bytes, "--size=%" PRId64, roundup(size, 1 << 20));
    bool buffered = machine_refuses_direct(folder);
    if (buffered)
        machine_warm_memory(size);
    /* Where ckptsim has to do without something, so has fio. */
    const char *engine = queue_probe_ring() < 0 ? "--ioengine=libaio" : "--ioengine=io_uring";
    const char *direct = buffered ? "--direct=0" : "--direct=1";
    /* fio's own huge pages must be reserved by root; those of glibc 2.35 need not. */
    const char *const argv[] = {"env",
                                "GLIBC_TUNABLES=glibc.malloc.hugetlb=1",
                                "fio",
                                "--output-format=json",
                                "--name=floor",
                                "--filename=fio.data",
                                "--bs=1M",
                                engine,
                                direct,
                                "--iodepth=16",
                                "--end_fsync=1",
                                bytes,
                                "--rw",
                                job->direction,
                                job->huge_pages ? "--iomem_align=2m" : NULL,
                                NULL};
    json_auto_t *report = NULL;
    int outcome = run_for_json(job->huge_pages ? argv : argv + 2, folder, &report, error);
    double speed = 0;
    if (outcome == 0 &&
        (json_unpack(report, "{s:[{s:{s:F}}]}", "jobs", job->direction, "bw_bytes", &speed) < 0 ||
         speed <= 0))
        outcome = fail(error, "fio reported no speed");
    if (outcome == 0)
        VEC_PUSH(&result->samples[job->metric], (double)size / speed);
    return outcome;
}

int measure_fio(const char *folder, struct bench_result *result, struct error *error)
{
    int outcome = 0;
    for (size_t i = 0; i < COUNT_OF(fio_jobs) && outcome == 0; i++) {
        outcome = run_fio(folder, &fio_jobs[i], result, error);
        if (outcome == 0 && strcmp(fio_jobs[i].direction, "read") == 0)
            outcome = machine_empty_folder(folder, error);
    }
    return outcome;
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
    json_auto_t *report = NULL;
    int outcome = run_for_json(argv, NULL, &report, error);
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        double seconds = json_number_value(json_object_get(report, metrics[metric].key));
        if (seconds > 0)
            VEC_PUSH(&result->samples[metric], seconds);
    }
    return outcome;
}
