#include "runtime/model/optimizer.h"

#include <math.h>

#define MOMENTUM 0.9F
#define ADAGRAD_EPSILON 1e-10F
#define ADAM_BETA1 0.9
#define ADAM_BETA2 0.999
#define ADAM_EPSILON 1e-8F

static const char *const slot_names[][MAX_SLOTS] = {
    [OPTIMIZER_SGD] = {NULL},
    [OPTIMIZER_MOMENTUM] = {"momentum"},
    [OPTIMIZER_ADAGRAD] = {"sum"},
    [OPTIMIZER_ADAM] = {"exp_avg", "exp_avg_sq"},
};

int optimizer_slot_count(enum optimizer optimizer)
{
    return (slot_names[optimizer][0] != NULL) + (slot_names[optimizer][1] != NULL);
}

const char *optimizer_slot_name(enum optimizer optimizer, int slot)
{
    return slot_names[optimizer][slot];
}

/* libm's pow may round differently from one machine to the next; multiplication does not. */
static double power(double base, int64_t exponent)
{
    double result = 1;
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2)
            result *= base;
        base *= base;
    }
    return result;
}

struct optimizer_step optimizer_prepare(enum optimizer optimizer, double rate, int64_t count)
{
    if (optimizer != OPTIMIZER_ADAM)
        return (struct optimizer_step){optimizer, (float)rate, 1};
    return (struct optimizer_step){optimizer, (float)(rate / (1 - power(ADAM_BETA1, count))),
                                   (float)sqrt(1 - power(ADAM_BETA2, count))};
}

void optimizer_apply(const struct optimizer_step *step, float *values,
                     float *const slots[MAX_SLOTS], const float *gradient, int64_t width)
{
    float *first = slots[0];
    float *second = slots[1];
    for (int64_t i = 0; i < width; i++) {
        float g = gradient[i];
        switch (step->optimizer) {
        case OPTIMIZER_SGD:
            values[i] -= step->rate * g;
            break;
        case OPTIMIZER_MOMENTUM:
            first[i] = MOMENTUM * first[i] + g;
            values[i] -= step->rate * first[i];
            break;
        case OPTIMIZER_ADAGRAD:
            first[i] += g * g;
            values[i] -= step->rate * (g / (sqrtf(first[i]) + ADAGRAD_EPSILON));
            break;
        case OPTIMIZER_ADAM:
            first[i] += (float)(1 - ADAM_BETA1) * (g - first[i]);
            second[i] = (float)ADAM_BETA2 * second[i] + (float)(1 - ADAM_BETA2) * g * g;
            values[i] -=
                step->rate *
                (first[i] / (sqrtf(second[i]) / step->second_moment_correction + ADAM_EPSILON));
            break;
        }
    }
}
