#include "sim/perf/bench/rounds.h"

#include <inttypes.h>

#include "sim/base/fs.h"
#include "sim/base/interrupt.h"
#include "sim/base/terminal.h"
#include "sim/perf/bench/floors.h"
#include "sim/perf/bench/job.h"
#include "sim/perf/bench/machine.h"
#include "sim/perf/bench/tracking.h"

/* PyTorch holds the state, a target, a staged copy and the cached file. */
enum { TORCH_COPIES = 5 };

struct rounds {
    const struct bench_method *method;
    bench_results *results;
    char *folder;
    bool in_full; /* also the background save and the memory floors */
    int64_t free_memory;
};

/* The peers depend only on the size, so points of one size share a measurement. */
static void share_peers(const struct bench_result *from, struct bench_result *to)
{
    for (int metric = METRIC_FIO_WRITE; metric_is_time(metric); metric++)
        if (from->samples[metric].count)
            VEC_PUSH(&to->samples[metric],
                     from->samples[metric].items[from->samples[metric].count - 1]);
}

static int measure_peers(const struct rounds *rounds, struct bench_result *result,
                         struct error *error)
{
    const struct bench_method *method = rounds->method;
    if (result > rounds->results->items && result[-1].settings.size == result->settings.size) {
        share_peers(result - 1, result);
        return 0;
    }
    int outcome = method->fio ? measure_fio(rounds->folder, result, error) : 0;
    if (outcome == 0 && method->python &&
        result->settings.size * TORCH_COPIES <= rounds->free_memory)
        outcome = measure_torch(method->python, rounds->folder, rounds->in_full, result, error);
    if (outcome == STATUS_REFUSED)
        return STATUS_REFUSED;
    return outcome == 0 && rounds->in_full ? measure_memory(result, error) : outcome;
}

static int measure_ours(const struct rounds *rounds, struct bench_result *result,
                        struct error *error)
{
    if (measure_save_and_restore(rounds->folder, result, error) < 0)
        return STATUS_FAILED;
    if (result->settings.deltas && measure_chain(rounds->folder, result, error) < 0)
        return STATUS_FAILED;
    int outcome = rounds->in_full ? measure_background_save(rounds->folder, result, error) : 0;
    if (outcome == 0 && rounds->in_full && result->settings.deltas)
        outcome = measure_background_deltas(rounds->folder, result, error)
                      ?: measure_tracking(result, error);
    return outcome;
}

static int run_round(const struct rounds *rounds, int64_t round, struct error *error)
{
    VEC_EACH (result, rounds->results) {
        /* Who goes first alternates. */
        for (int64_t turn = round; turn < round + 2; turn++) {
            progress_show("round %" PRId64 " of %" PRId64 ", setting %td of %zu", round + 1,
                          rounds->method->repeats, result - rounds->results->items + 1,
                          rounds->results->count);
            int outcome = (turn % 2 ? measure_ours : measure_peers)(rounds, result, error);
            if (interrupted())
                return fail(error, "interrupted");
            if (outcome < 0)
                return outcome;
        }
    }
    return 0;
}

static int run_rounds(const struct rounds *rounds, struct error *error)
{
    VEC_EACH (result, rounds->results) {
        int64_t size = result->settings.size;
        int64_t delta = (int64_t)((double)size * result->settings.changed);
        if (machine_check_room(rounds->folder, size + size / 16 + delta * result->settings.deltas,
                               size * (rounds->in_full ? 2 : 1) + size / 4 + delta, error) < 0)
            return STATUS_REFUSED;
        result->machine = machine_describe(rounds->folder);
    }
    int outcome = 0;
    for (int64_t round = 0; round < rounds->method->repeats && outcome == 0; round++)
        outcome = run_round(rounds, round, error);
    progress_clear();
    return outcome;
}

int bench_measure(const struct bench_method *method, bench_results *results, struct error *error)
{
    struct rounds rounds = {method, results, .in_full = !method->benchmark->axis,
                            .free_memory = machine_free_memory()};
    if (fs_make_dirs(method->dir, error) < 0 ||
        !(rounds.folder = fs_make_scratch(method->dir, error)))
        return STATUS_REFUSED;
    int outcome = run_rounds(&rounds, error);
    struct error untidy;
    if (fs_remove_tree(rounds.folder, outcome < 0 ? &untidy : error) < 0 && outcome == 0)
        outcome = STATUS_FAILED;
    free(rounds.folder);
    return outcome;
}
