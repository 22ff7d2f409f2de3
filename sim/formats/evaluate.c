/* A tensor's digest is the sum, over its elements, of a hash of the element's bits and its place in
 * the whole tensor. Pieces can so be read in any order, one at a time, and never put together. */
#include <inttypes.h>

#include "runtime/base/rng.h"
#include "sim/formats/elements.h"

#define MAX_SHOWN 8

struct tensor_evaluation {
    const struct element_type *type; /* or NULL */
    uint64_t sum;
    uint64_t shown[MAX_SHOWN], shown_count; /* the first numbers, in row-major order */
};

static int digest_run(void *context, struct element_run *run)
{
    struct tensor_evaluation *evaluation = context;
    const struct element_type *type = evaluation->type;
    size_t width = type ? type->width : run->width > 8 ? 8 : run->width;
    uint64_t numbers = run->width / width, place = run->first * numbers, within = 0, sum = 0;
    while (run->bytes.at < run->bytes.end) {
        uint64_t bits[BATCH_BYTES];
        int count = run_take(run, width, bits);
        TRY(count);
        for (int i = 0; i < count; i++) {
            if (place + within < MAX_SHOWN && !run->keyed) {
                evaluation->shown[place + within] = bits[i];
                evaluation->shown_count++;
            }
            sum += rng_derive(place + within, type ? element_canonical(type, bits[i]) : bits[i]);
            if (++within == numbers) {
                within = 0;
                place += run->step * numbers;
            }
        }
    }
    evaluation->sum += run->keyed ? rng_derive(run->key, sum) : sum;
    return 0;
}

static void print_element(const struct element_type *type, uint64_t bits, struct buffer *out)
{
    char text[32];
    double number = element_number(type, bits);
    if (type->class == ELEMENT_FLOAT) {
        float_text(number, type->width < 8, text);
        buffer_printf(out, "%s", text);
    } else if (type->class == ELEMENT_BOOLEAN) {
        buffer_printf(out, "%s", bits ? "true" : "false");
    } else if (number < 0) {
        buffer_printf(out, "-%" PRIu64, -bits & UINT64_MAX >> (64 - 8 * type->width));
    } else {
        buffer_printf(out, "%" PRIu64, bits);
    }
}

static void describe(const struct part *part, const struct tensor_evaluation *evaluation,
                     uint64_t count, const char *shape, struct part_value *value)
{
    const struct element_type *type = evaluation->type;
    struct buffer text = {0};
    if (part->kind == PART_BYTES) {
        buffer_printf(&text, "%" PRIu64 " byte%s", count, count == 1 ? "" : "s");
    } else if (!type || type->numbers > 1 || !count || count > MAX_SHOWN ||
               evaluation->shown_count != count) {
        buffer_printf(&text, "%s %s", part->dtype, shape);
    } else if (count == 1) {
        print_element(type, evaluation->shown[0], &text);
        value->has_number = true;
        value->number = element_number(type, evaluation->shown[0]);
    } else {
        for (size_t i = 0; i < count; i++) {
            buffer_printf(&text, "%s", i ? ", " : "[");
            print_element(type, evaluation->shown[i], &text);
        }
        buffer_printf(&text, "]");
    }
    value_set_text(value, buffer_text(&text));
    buffer_free(&text);
}

int part_evaluate(struct folder *folder, const struct part *part, struct part_value *value,
                  struct error *error)
{
    *value = part->value;
    if (part->kind != PART_TENSOR && part->kind != PART_BYTES)
        return 0;
    struct tensor_evaluation evaluation = {element_type_of(part)};
    uint64_t count;
    if (count_elements(part->shape.items, part->shape.count, &count) < 0 ||
        (count && !part->pieces.count))
        return fail_as(error, READ_UNCHECKED, "the values of '%s' cannot be read", part->name);
    TRY(part_stream(folder, part, digest_run, &evaluation, error));
    char *shape = shape_text(&part->shape);
    value->digest = digest_bytes(evaluation.sum, part->dtype, strlen(part->dtype));
    value->digest = digest_bytes(value->digest, shape, strlen(shape));
    describe(part, &evaluation, count, shape, value);
    free(shape);
    return 0;
}
