/* Refuses a model that would end in the kernel's OOM killer, or in a failed mmap. */
#include <unistd.h>

#include "runtime/model/optimizer.h"
#include "sim/scenario/keys.h"
#include "sim/util/parse.h"

#define MAX_STATE_BYTES (INT64_C(64) << 30)
#define MAX_RESERVED_BYTES (INT64_C(1) << 40)

int check_memory(struct binder *binder, const struct job *job, const struct node *model)
{
    double value_bytes = sizeof(float) * (1.0 + optimizer_slot_count(job->train.optimizer));
    double at_start = 0, when_full = 0;
    VEC_EACH (param, &job->model.params) {
        double row_bytes =
            value_bytes * (double)param_width(param) + (param->table ? sizeof(int64_t) : 0);
        at_start += row_bytes * (double)(param->table ? param->prefill : 1);
        when_full += row_bytes * (double)param_max_rows(param);
    }
    /* The ps hold one copy, and the reference that they are checked against holds another. */
    int64_t machine = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t limit = machine > 0 && machine / 2 < MAX_STATE_BYTES ? machine / 2 : MAX_STATE_BYTES;
    if (at_start > (double)limit)
        return reject(binder, model,
                      "the model and its optimizer slots need %.1f GiB of memory, more than the "
                      "limit of %s%s",
                      at_start / 0x1p30, format_size(limit).text,
                      limit < MAX_STATE_BYTES ? ", which is half of this machine's" : "");
    if (when_full > (double)MAX_RESERVED_BYTES)
        return reject(
            binder, model,
            "with all their rows the tables would need %.0f GiB, more than the limit of %s",
            when_full / 0x1p30, format_size(MAX_RESERVED_BYTES).text);
    return 0;
}
