#include "sim/formats/elements.h"

#include <math.h>
#include <sys/param.h>
#include <xxhash.h>

static const struct element_type types[] = {
    {"F32", ELEMENT_FLOAT, 4, 1, 23},    {"F64", ELEMENT_FLOAT, 8, 1, 52},
    {"F16", ELEMENT_FLOAT, 2, 1, 10},    {"BF16", ELEMENT_FLOAT, 2, 1, 7},
    {"F8_E5M2", ELEMENT_FLOAT, 1, 1, 2}, {"F8_E4M3", ELEMENT_FLOAT, 1, 1, 3, true},
    {"C64", ELEMENT_FLOAT, 4, 2, 23},    {"C128", ELEMENT_FLOAT, 8, 2, 52},
    {"C32", ELEMENT_FLOAT, 2, 2, 10},    {"BOOL", ELEMENT_BOOLEAN, 1, 1},
    {"I8", ELEMENT_SIGNED, 1, 1},        {"U8", ELEMENT_UNSIGNED, 1, 1},
    {"I16", ELEMENT_SIGNED, 2, 1},       {"U16", ELEMENT_UNSIGNED, 2, 1},
    {"I32", ELEMENT_SIGNED, 4, 1},       {"U32", ELEMENT_UNSIGNED, 4, 1},
    {"I64", ELEMENT_SIGNED, 8, 1},       {"U64", ELEMENT_UNSIGNED, 8, 1},
    {"QI8", ELEMENT_SIGNED, 1, 1},       {"QU8", ELEMENT_UNSIGNED, 1, 1},
    {"QI16", ELEMENT_SIGNED, 2, 1},      {"QU16", ELEMENT_UNSIGNED, 2, 1},
    {"QI32", ELEMENT_SIGNED, 4, 1},
};

static const struct element_type *type_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(types[i].name, name) == 0)
            return &types[i];
    return NULL;
}

size_t dtype_width(const char *dtype)
{
    const struct element_type *type = type_named(dtype);
    return type ? type->width * type->numbers : 0;
}

const struct element_type *element_type_of(const struct part *part)
{
    if (part->kind == PART_LIST)
        return part->pieces.count && part_holds_floats(part) ? type_named("F64") : NULL;
    return part->opaque ? NULL : type_named(part->dtype);
}

bool part_holds_floats(const struct part *part)
{
    const struct element_type *type = type_named(part->dtype);
    return type ? type->class == ELEMENT_FLOAT
                : strcmp(part->dtype, "float") == 0 || part->dtype[0] == 'F';
}

static uint64_t sign_bit(const struct element_type *type)
{
    return (uint64_t)1 << (8 * type->width - 1);
}

/* The bits of the largest magnitude that is not a NaN. */
static uint64_t largest_bits(const struct element_type *type)
{
    uint64_t ones = sign_bit(type) - 1;
    return type->finite ? ones - 1 : ones >> type->mantissa_bits << type->mantissa_bits;
}

uint64_t element_canonical(const struct element_type *type, uint64_t bits)
{
    if (type->class != ELEMENT_FLOAT)
        return type->class == ELEMENT_BOOLEAN ? bits != 0 : bits;
    uint64_t magnitude = bits & (sign_bit(type) - 1);
    return !magnitude ? 0 : magnitude > largest_bits(type) ? sign_bit(type) - 1 : bits;
}

static double narrow_float(const struct element_type *type, uint64_t magnitude)
{
    if (magnitude > largest_bits(type))
        return NAN;
    if (magnitude == largest_bits(type) && !type->finite)
        return INFINITY;
    uint64_t one = (uint64_t)1 << type->mantissa_bits;
    int exponent = (int)(magnitude / one), bias = (int)(sign_bit(type) / one / 2) - 1;
    return ldexp((double)(magnitude % one + (exponent ? one : 0)),
                 MAX(exponent, 1) - bias - type->mantissa_bits);
}

double element_number(const struct element_type *type, uint64_t bits)
{
    uint64_t sign = sign_bit(type);
    if (type->class == ELEMENT_SIGNED)
        return (double)(int64_t)((bits ^ sign) - sign);
    if (type->class != ELEMENT_FLOAT)
        return (double)bits;
    union {
        uint64_t bits;
        double wide;
        float single;
    } number = {bits};
    if (type->width >= 4)
        return type->width == 8 ? number.wide : number.single;
    return (bits & sign ? -1 : 1) * narrow_float(type, bits & (sign - 1));
}

int run_take(struct element_run *run, size_t width, uint64_t bits[static BATCH_BYTES])
{
    uint8_t batch[BATCH_BYTES + 8];
    size_t size = MIN(run->bytes.end - run->bytes.at, BATCH_BYTES), spare = 64 - 8 * width;
    TRY(span_read(&run->bytes, batch, size));
    memset(batch + size, 0, 8);
    int count = 0;
    for (size_t at = 0; at < size; at += width) {
        uint64_t word;
        memcpy(&word, batch + at, 8);
        bits[count++] = (run->big_endian ? __builtin_bswap64(word) : word << spare) >> spare;
    }
    return count;
}

void float_text(double number, bool single, char text[static 32])
{
    if (isnan(number) || (fabs(number) < 1e15 && number == floor(number))) {
        snprintf(text, 32, "%.1f", isnan(number) ? NAN : number);
        return;
    }
    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, 32, "%.*g", digits, number);
        if (single ? strtof(text, NULL) == number : strtod(text, NULL) == number)
            return;
    }
}

void value_set_text(struct part_value *value, const char *text)
{
    int length = (int)strnlen(text, sizeof value->text);
    bool cut = length == sizeof value->text;
    if (cut)
        for (length -= 4; length > 0 && (text[length] & 0xc0) == 0x80;) /* within a character */
            length--;
    snprintf(value->text, sizeof value->text, "%.*s%s", length, text, cut ? "..." : "");
}

uint64_t digest_bytes(uint64_t seed, const void *data, size_t size)
{
    return XXH3_64bits_withSeed(data, size, seed);
}
