#include "sim/check/saves/values.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

static int digest_run(void *digest, struct element_run *run)
{
    for (uint64_t place = run->first; run->bytes.at < run->bytes.end; place++) {
        uint8_t element[16];
        TRY(span_read(&run->bytes, element, run->width));
        *(uint64_t *)digest += XXH3_64bits_withSeed(element, run->width, place ^ run->key << 32);
    }
    return 0;
}

bool part_summarise(struct folder *folder, const struct part *part, bool keeps_values,
                    struct saved_part *summary)
{
    (void)keeps_values;
    struct error unused;
    if (part->pieces.count == 0 ||
        count_elements(part->shape.items, part->shape.count, &summary->count) < 0 ||
        part_stream(folder, part, digest_run, &summary->digest, &unused) < 0)
        return false;
    bool is_float = part->dtype[0] == 'F' || strcmp(part->dtype, "BF16") == 0;
    summary->kind = is_float ? SAVED_FLOATS : SAVED_INTEGERS;
    summary->rank = (int)part->shape.count;
    summary->is_tensor = true;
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
