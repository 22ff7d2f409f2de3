/* The key expect.saved. */
#include <math.h>

#include "sim/base/parse.h"
#include "sim/check/real/judging.h"

/* A scenario spells 0.1, and a float32 holds 0.100000001. */
#define FLOAT_TOLERANCE 1e-6

/* Without the quotes of a text, or the brackets of a list. The caller frees it. */
static char *bare(const char *text)
{
    struct buffer out = {0};
    for (; *text; text++)
        if (!strchr("\"'[]", *text))
            buffer_add(&out, text, 1);
    return buffer_take(&out);
}

static bool has_value(const struct saved_part *part, const char *value)
{
    AUTO_FREE char *wanted = bare(value);
    AUTO_FREE char *held = bare(part->text);
    char *end;
    double number = strtod(wanted, &end);
    if (end == wanted || *end || part->kind == SAVED_OTHER || part->kind == SAVED_BYTES)
        return strcmp(wanted, held) == 0;
    bool is_float = part->kind == SAVED_FLOAT || part->kind == SAVED_FLOATS;
    double actual = isnan(part->number) ? strtod(held, NULL) : part->number;
    return fabs(actual - number) <= (is_float ? FLOAT_TOLERANCE * fabs(number) : 0);
}

/* A name that is no part's own is a pattern, and all that match must have the value. */
static char *find_mismatch(const struct expected_part *expected, const struct save_parts *save)
{
    const struct saved_part *exact = saved_find(save, expected->name);
    struct nearest nearest = {.word = expected->name};
    bool found = false;
    VEC_EACH (part, &save->parts) {
        nearest_offer(&nearest, part->name);
        if (exact ? part != exact : !part_name_matches(expected->name, part->name))
            continue;
        found = true;
        if (!part->text)
            return xasprintf("%s is not a single value, so expect.saved cannot compare it",
                             part->name);
        if (!has_value(part, expected->value))
            return xasprintf("%s is %s in the first save (%s), but %s was expected", part->name,
                             part->text, save->label, expected->value);
    }
    return found ? NULL
                 : xasprintf("the first save (%s) has no part %s; the nearest is %s", save->label,
                             expected->name, nearest.best ?: "none");
}

void expected_parts_compare(const struct expect *expect, const struct run_saves *saves,
                            strings *unmet)
{
    VEC_EACH (expected, &expect->saved) {
        char *mismatch = saves->saves.count > 0
                             ? find_mismatch(expected, &saves->saves.items[0])
                             : xasprintf("the last launch saves nothing, but %s was expected to "
                                         "be %s",
                                         expected->name, expected->value);
        if (mismatch)
            VEC_PUSH(unmet, mismatch);
    }
}
