#include "sim/check/step_loss.h"

#include <math.h>

/* Tickets are numbered anew after a recovery, so the one meant is the latest before the update. */
static double batch_loss(const struct run *run, size_t applied, struct applied_batch wanted)
{
    const struct record *update = run->records.items[applied];
    for (size_t i = applied; i-- > 0;) {
        const struct record *record = run->records.items[i];
        if (record->kind != EVENT_COMPUTED || record->ticket != wanted.ticket ||
            record->second_job != update->second_job || record->generation != update->generation)
            continue;
        const struct computed_batch *batches = record->data;
        for (size_t at = 0; at < record->size / sizeof *batches; at++)
            if (batches[at].batch == wanted.batch)
                return batches[at].loss;
    }
    return NAN;
}

double step_loss(const struct run *run, size_t applied)
{
    const struct record *update = run->records.items[applied];
    const struct applied_batch *batches = update->data;
    size_t count = update->size / sizeof *batches;
    double sum = 0;
    /* An update lists its batches in ascending order, so the sum always rounds the same way. */
    for (size_t i = 0; i < count; i++)
        sum += batch_loss(run, applied, batches[i]);
    return sum / (double)count;
}

void launch_losses(const struct run *run, int launch, double *first, double *last)
{
    const struct record *const *records = run->records.items;
    AUTO_FREE VEC(size_t) updates = {0};
    for (size_t i = 0; i < run->records.count; i++) {
        const struct record *record = records[i];
        if (record->launch != launch || record->second_job)
            continue;
        if (record->kind == EVENT_APPLIED && record->role == 0)
            VEC_PUSH(&updates, i);
        while (record->kind == EVENT_REBASED && updates.count > 0 &&
               (record->start != CKPTSIM_RESUME ||
                records[updates.items[updates.count - 1]]->state->progress.step > record->step))
            updates.count--;
    }
    *first = updates.count ? step_loss(run, updates.items[0]) : NAN;
    *last = updates.count ? step_loss(run, updates.items[updates.count - 1]) : NAN;
}
