#include "runtime/model/progress.h"

#include "runtime/base/rng.h"

struct progress progress_at(const struct train *train, int64_t step)
{
    return (struct progress){
        .step = step,
        .schedule_step = step,
        .generator = rng_derive(train->seed, 'g'),
        .data.next = step * train->grads_to_wait * train->micro_batch_size,
    };
}

bool data_is_done(const struct data_position *data, int64_t batch, const struct train *train)
{
    if (batch < data->next)
        return true;
    int64_t ahead = (batch - data->next) / train->micro_batch_size;
    return ahead < DATA_WINDOW && (data->done_ahead[ahead / 64] >> ahead % 64 & 1);
}

static void slide_window(struct data_position *data, const struct train *train)
{
    enum { WORDS = DATA_WINDOW / 64 };
    for (int i = 0; i < WORDS; i++)
        data->done_ahead[i] =
            data->done_ahead[i] >> 1 | (i + 1 < WORDS ? data->done_ahead[i + 1] << 63 : 0);
    data->next += train->micro_batch_size;
}

void data_mark_done(struct data_position *data, int64_t batch, const struct train *train)
{
    if (batch < data->next)
        return;
    /* A batch that this ps never got must not hold the window back for ever. */
    while ((batch - data->next) / train->micro_batch_size >= DATA_WINDOW)
        slide_window(data, train);
    int64_t ahead = (batch - data->next) / train->micro_batch_size;
    data->done_ahead[ahead / 64] |= UINT64_C(1) << ahead % 64;
    while (data->done_ahead[0] & 1)
        slide_window(data, train);
}
