#include "runtime/model/network.h"

#include <math.h>
#include <sys/param.h>

#include "runtime/base/rng.h"
#include "runtime/model/data.h"

/* One dense tensor's place in the network. Arrays are offsets into the pass's memory. */
struct stage {
    int param;
    bool layer, squash;
    int64_t in_size, out_size, fan_in;
    size_t in, out, slope, fitted;
};

struct pass {
    const struct model *model;
    const struct train *train;
    const struct param_values *weights;
    struct param_values *gradient;
    VEC(struct stage) stages;
    int64_t input_size, output_size;
    size_t output, floats;
    float *values, *deltas; /* the loss's derivative by each value */
};

static bool is_trained_table(const struct pass *pass, size_t param)
{
    return pass->model->params.items[param].table && !pass->model->params.items[param].frozen;
}

static size_t reserve(struct pass *pass, int64_t floats)
{
    pass->floats += floats;
    return pass->floats - floats;
}

static void lay_out(struct pass *pass)
{
    pass->input_size = DATA_FEATURES;
    for (size_t i = 0; i < pass->weights->count; i++)
        pass->input_size += is_trained_table(pass, i) ? pass->weights->params[i].width : 0;
    pass->output = reserve(pass, pass->input_size);
    pass->output_size = pass->input_size;
    bool hidden = false;
    for (size_t i = 0; i < pass->weights->count; i++) {
        const struct param *param = &pass->model->params.items[i];
        if (param->table || param->frozen)
            continue;
        struct stage stage = {
            i, param->rank >= 2, hidden, pass->output_size, pass->output_size, .in = pass->output};
        if (stage.layer) {
            stage.out_size = param->shape[param->rank - 1];
            stage.fan_in = param_width(param) / stage.out_size;
            stage.slope = reserve(pass, stage.in_size);
            stage.fitted = reserve(pass, stage.fan_in);
            hidden = true;
        }
        pass->output = stage.out = reserve(pass, stage.out_size);
        pass->output_size = stage.out_size;
        VEC_PUSH(&pass->stages, stage);
    }
    pass->values = xcalloc(2 * pass->floats, sizeof(float));
    pass->deltas = pass->values + pass->floats;
}

/* Works on four floats at a time, which rounds each just as a scalar loop does. */
static inline void add_scaled(float *to, const float *from, float scale, int64_t size)
{
    typedef float four __attribute__((vector_size(16), aligned(4), may_alias));
    int64_t i = 0;
    for (; i + 4 <= size; i += 4)
        *(four *)(to + i) += scale * *(const four *)(from + i);
    for (; i < size; i++)
        to[i] += scale * from[i];
}

/* Adds one array to another, going round the shorter one as often as it takes. */
static void add_wrapped(float *to, int64_t to_size, const float *from, int64_t from_size)
{
    int64_t lap = MIN(to_size, from_size);
    int64_t longer = MAX(to_size, from_size);
    for (int64_t at = 0; at < longer; at += lap)
        add_scaled(to + (to_size > lap ? at : 0), from + (from_size > lap ? at : 0), 1,
                   MIN(lap, longer - at));
}

static void forward(struct pass *pass, const struct stage *stage, double dropout, uint64_t *rng)
{
    const struct rows *weights = &pass->weights->params[stage->param];
    float *in = pass->values + stage->in;
    float *out = pass->values + stage->out;
    if (!stage->layer) {
        memcpy(out, in, stage->in_size * sizeof *in);
        add_wrapped(out, stage->out_size, rows_at(weights, 0), weights->width);
        return;
    }
    const float scales[] = {(float)(1 / (1 - dropout)), 0}; /* a branch would be mispredicted */
    for (int64_t i = 0; i < stage->in_size; i++) {
        float kept = scales[rng_unit(rng) < dropout];
        float shrink = stage->squash ? 1 / (1 + fabsf(in[i])) : 1; /* softsign */
        in[i] *= kept * shrink;
        pass->values[stage->slope + i] = kept * shrink * shrink;
    }
    float *fitted = pass->values + stage->fitted;
    add_wrapped(fitted, stage->fan_in, in, stage->in_size);
    const float *matrix = rows_at(weights, 0);
    for (int64_t i = 0; i < stage->fan_in; i++)
        add_scaled(out, matrix + i * stage->out_size, fitted[i], stage->out_size);
}

static void backward(struct pass *pass, const struct stage *stage)
{
    const struct rows *weights = &pass->weights->params[stage->param];
    float *gradient = rows_at(&pass->gradient->params[stage->param], 0);
    const float *out = pass->deltas + stage->out;
    float *in = pass->deltas + stage->in;
    if (!stage->layer) {
        memcpy(in, out, stage->in_size * sizeof *in);
        add_wrapped(gradient, weights->width, out, stage->out_size);
        return;
    }
    const float *matrix = rows_at(weights, 0);
    float *fitted = pass->deltas + stage->fitted;
    for (int64_t i = 0; i < stage->fan_in; i++) {
        add_scaled(gradient + i * stage->out_size, out, pass->values[stage->fitted + i],
                   stage->out_size);
        float sum = 0;
        for (int64_t o = 0; o < stage->out_size; o++)
            sum += matrix[i * stage->out_size + o] * out[o];
        fitted[i] = sum;
    }
    add_wrapped(in, stage->in_size, fitted, stage->fan_in);
    for (int64_t i = 0; i < stage->in_size; i++)
        in[i] *= pass->values[stage->slope + i];
}

/* libm's exp may round differently from one machine to the next; this arithmetic does not. */
static double sigmoid(double logit)
{
    double capped = -logit < 30 ? -logit : 30;
    double x = MAX(capped, -30) / 64;
    double power = 1;
    for (int term = 10; term > 0; term--)
        power = 1 + power * x / term;
    for (int squaring = 0; squaring < 6; squaring++)
        power *= power;
    return 1 / (1 + power);
}

/* Each embedding's first value also goes straight to the logit, as in a wide and deep model. */
static float predict(struct pass *pass, const struct micro_batch *batch, int64_t index,
                     int64_t sample)
{
    float logit = 0;
    float *input = pass->values;
    data_features(pass->train, sample, input);
    input += DATA_FEATURES;
    for (size_t i = 0; i < pass->weights->count; i++) {
        if (!is_trained_table(pass, i))
            continue;
        const struct rows *table = &pass->weights->params[i];
        memcpy(input, rows_at(table, batch->first_row + index), table->width * sizeof *input);
        logit += input[0];
        input += table->width;
    }
    uint64_t rng = rng_derive(batch->generator, batch->position + index);
    VEC_EACH (stage, &pass->stages)
        forward(pass, stage, batch->position < 0 ? 0 : pass->train->dropout, &rng);
    for (int64_t i = 0; i < pass->output_size; i++)
        logit += pass->values[pass->output + i] / (float)pass->output_size;
    return logit;
}

static void propagate(struct pass *pass, size_t weights_row, float delta)
{
    for (int64_t i = 0; i < pass->output_size; i++)
        pass->deltas[pass->output + i] = delta / (float)pass->output_size;
    for (size_t i = pass->stages.count; i-- > 0;)
        backward(pass, &pass->stages.items[i]);
    const float *input = pass->deltas + DATA_FEATURES;
    for (size_t i = 0; i < pass->weights->count; i++) {
        if (!is_trained_table(pass, i))
            continue;
        const struct rows *table = &pass->weights->params[i];
        float *row = rows_add(&pass->gradient->params[i], table->ids.items[weights_row]);
        memcpy(row, input, table->width * sizeof *row);
        row[0] += delta;
        input += table->width;
    }
}

double network_run(const struct model *model, const struct train *train,
                   const struct param_values *weights, const struct micro_batch *batch,
                   struct param_values *gradient)
{
    struct pass pass = {model, train, weights, gradient};
    lay_out(&pass);
    if (gradient) {
        for (size_t i = 0; i < weights->count; i++) {
            rows_clear(&gradient->params[i]);
            gradient->params[i].version = weights->params[i].version;
        }
        VEC_EACH (stage, &pass.stages)
            rows_add(&gradient->params[stage->param], 0);
    }
    double size = (double)train->micro_batch_size;
    double loss = 0;
    for (int64_t i = 0; i < train->micro_batch_size; i++) {
        int64_t sample = data_sample_at(train, batch->position + i);
        memset(pass.values, 0, 2 * pass.floats * sizeof(float));
        double chance = sigmoid(predict(&pass, batch, i, sample));
        bool clicked = data_clicked(model, train, sample);
        loss -= log(clicked ? chance : 1 - chance) / size;
        if (gradient)
            propagate(&pass, batch->first_row + i, (float)((chance - clicked) / size));
    }
    free(pass.values);
    VEC_FREE(&pass.stages);
    return loss;
}
