#include "sim/check/saves/values.h"

#include <inttypes.h>
#include <math.h>

#include "sim/formats/elements.h"

struct float_reading {
    const struct element_type *type;
    double *values;
    uint64_t count;
};

static int read_floats(void *context, struct element_run *run)
{
    const struct float_reading *reading = context;
    for (uint64_t place = run->first; run->bytes.at < run->bytes.end;) {
        uint64_t bits[BATCH_BYTES];
        int count = run_take(run, reading->type->width, bits);
        TRY(count);
        for (int i = 0; i < count && place < reading->count; i++, place += run->step)
            reading->values[place] = element_number(reading->type, bits[i]);
    }
    return 0;
}

/* NULL for those that have no one order, or are no real numbers. They must be equal. */
static double *floats_of(struct folder *folder, const struct part *part,
                         const struct saved_part *summary)
{
    if (!isnan(summary->number))
        return xmemdup(&summary->number, sizeof summary->number);
    struct float_reading reading = {element_type_of(part), NULL, summary->count};
    if (!reading.type || reading.type->numbers > 1 || part->is_table)
        return NULL;
    reading.values = xcalloc(summary->count + 1, sizeof *reading.values);
    struct error unused;
    if (part_stream(folder, part, read_floats, &reading, &unused) == 0)
        return reading.values;
    free(reading.values);
    return NULL;
}

static enum saved_kind kind_of(const struct part *part)
{
    const struct element_type *type = element_type_of(part);
    if (part->kind == PART_BYTES)
        return SAVED_BYTES;
    if (part_holds_floats(part))
        return part_is_array(part) ? SAVED_FLOATS : SAVED_FLOAT;
    if (strcmp(part->dtype, "int") == 0 || (type && type->class != ELEMENT_BOOLEAN))
        return part_is_array(part) ? SAVED_INTEGERS : SAVED_INTEGER;
    return SAVED_OTHER;
}

bool part_summarise(struct folder *folder, const struct part *part, bool keeps_values,
                    struct saved_part *summary)
{
    struct part_value value;
    struct error unused;
    if (count_elements(part->shape.items, part->shape.count, &summary->count) < 0 ||
        part_evaluate(folder, part, &value, &unused) < 0)
        return false;
    summary->kind = kind_of(part);
    summary->digest = value.digest;
    summary->rank = (int)part->shape.count;
    summary->is_tensor = part->kind == PART_TENSOR;
    summary->number = value.has_number ? value.number : NAN;
    if (summary->kind != SAVED_BYTES && (summary->count <= 1 || summary->kind == SAVED_OTHER))
        summary->text = xstrdup(value.text);
    if ((keeps_values || summary->count <= FEW_VALUES) && part_holds_floats(part))
        summary->values = floats_of(folder, part, summary);
    return true;
}

bool saved_parts_agree(const struct saved_part *expected, const struct saved_part *actual,
                       double tolerance)
{
    if (expected->digest == actual->digest)
        return true;
    if (tolerance <= 0 || !expected->values || !actual->values || expected->count != actual->count)
        return false;
    for (uint64_t i = 0; i < expected->count; i++) {
        double wanted = expected->values[i], got = actual->values[i];
        bool is_near = isfinite(wanted) && fabs(got - wanted) <= tolerance * fmax(1, fabs(wanted));
        if (!is_near && got != wanted && !(isnan(got) && isnan(wanted)))
            return false;
    }
    return true;
}

char *saved_parts_describe(const struct saved_part *expected, const struct saved_part *actual)
{
    if (!expected || !actual)
        return xasprintf("%s is %s", (expected ?: actual)->name, actual ? "new" : "missing");
    if (expected->text && actual->text && strcmp(expected->text, actual->text) != 0)
        return xasprintf("%s is %s, not %s", actual->name, actual->text, expected->text);
    if (expected->count != actual->count)
        return xasprintf("%s has %" PRIu64 " %s, not %" PRIu64, actual->name, actual->count,
                         actual->kind == SAVED_BYTES ? "bytes" : "elements", expected->count);
    return xasprintf("%s has other %s", actual->name,
                     actual->kind == SAVED_BYTES ? "bytes" : "values");
}
