/* Refuses a job that would end in the kernel's OOM killer, or in a failed mmap. */
#include <sys/param.h>
#include <unistd.h>

#include "runtime/ipc/segment.h"
#include "runtime/model/optimizer.h"
#include "sim/base/cgroup.h"
#include "sim/base/parse.h"
#include "sim/scenario/keys.h"

#define MAX_STATE_BYTES (INT64_C(64) << 30)
#define MAX_RESERVED_BYTES (INT64_C(1) << 40)
/* The rest of the segment is for the ps that are started again. */
#define MAX_LAUNCH_RESERVED_BYTES ((int64_t)(SEGMENT_VAST / 4 * 3))

/* About what the harness keeps for each event, and for each parameter of a state that it sees. */
enum { EVENT_BYTES = 400, OBSERVED_PARAM_BYTES = 40 };

static double bytes_of_events(const struct job *job)
{
    const struct train *train = &job->train;
    double ps = (double)job->cluster.ps;
    double tasks =
        (double)(train->mode == TRAIN_SYNC ? MIN(job->cluster.workers, train->grads_to_wait)
                                           : train->grads_to_wait);
    double each_step = (tasks * (3 + ps) + 2 * ps) * EVENT_BYTES +
                       (tasks + ps) * (double)job->model.params.count * OBSERVED_PARAM_BYTES;
    return each_step * (double)(train->steps - job->start.start_step);
}

struct allowance {
    int64_t bytes;
    const char *reason;
};

/* The ps hold one copy, and the reference that they are checked against holds another. */
static struct allowance find_allowance(void)
{
    int64_t machine = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t cgroup = cgroup_memory_limit("");
    struct allowance allowance = {MAX_STATE_BYTES, ""};
    if (machine > 0 && machine / 2 < allowance.bytes)
        allowance = (struct allowance){machine / 2, ", which is half of this machine's"};
    if (cgroup / 2 < allowance.bytes)
        allowance = (struct allowance){cgroup / 2, ", which is half of what the cgroup allows"};
    return allowance;
}

/* The weights and optimizer slots, with each table as it starts or with all of its rows. */
static double bytes_of_state(const struct job *job, bool when_full)
{
    double value_bytes = sizeof(float) * (1.0 + optimizer_slot_count(job->train.optimizer));
    double bytes = 0;
    VEC_EACH (param, &job->model.params) {
        double row_bytes =
            value_bytes * (double)param_width(param) + (param->table ? sizeof(int64_t) : 0);
        int64_t first_rows = param->table ? param->prefill : 1;
        bytes += row_bytes * (double)(when_full ? param_max_rows(param) : first_rows);
    }
    return bytes;
}

int64_t scenarios_that_fit(const scenarios *list)
{
    double largest = 1;
    VEC_EACH (scenario, list)
        VEC_EACH (launch, &scenario->launches)
            largest =
                MAX(largest, bytes_of_state(&launch->job, true) + bytes_of_events(&launch->job));
    /* A run also keeps a few checkpoints, and its scratch folder is usually in memory. */
    double fit = (double)find_allowance().bytes / (largest * 4);
    return (int64_t)MAX(1, MIN(fit, (double)list->count));
}

int check_memory(struct binder *binder, const struct job *job, const struct node *settings)
{
    const struct node *model = node_near(settings, "model");
    double at_start = bytes_of_state(job, false), when_full = bytes_of_state(job, true);
    /* A search comes here for every run, so the kernel is asked only once. */
    static struct allowance allowance;
    if (!allowance.reason)
        allowance = find_allowance();
    int64_t limit = allowance.bytes;
    if (at_start > (double)limit)
        return reject(binder, model,
                      "the model and its optimizer slots need %.1f GiB of memory, more than the "
                      "limit of %s%s",
                      at_start / 0x1p30, format_size(limit).text, allowance.reason);
    if (when_full > (double)MAX_RESERVED_BYTES)
        return reject(
            binder, model,
            "with all their rows the tables would need %.0f GiB, more than the limit of %s",
            when_full / 0x1p30, format_size(MAX_RESERVED_BYTES).text);
    if (ps_memory_size(job) > MAX_LAUNCH_RESERVED_BYTES)
        return reject(binder, model,
                      "each ps reserves addresses for all the rows of its tables, which comes to "
                      "%s, more than the limit of %s; use fewer ps or rows",
                      format_size(ps_memory_size(job)).text,
                      format_size(MAX_LAUNCH_RESERVED_BYTES).text);
    if (bytes_of_events(job) > (double)limit)
        return reject(
            binder, node_near(settings, "train"),
            "the events of so many steps need about %.0f GiB of memory, more than the limit of %s; "
            "use fewer steps, roles or parameters",
            bytes_of_events(job) / 0x1p30, format_size(limit).text);
    return 0;
}
