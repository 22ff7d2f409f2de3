/*
 * Replaces an array of floats in a file without knowing its format, by looking for the values as
 * tensors, pickles and texts store them. A checksum over them is not mended.
 */
#include <ctype.h>
#include <endian.h>

#include "sim/check/real/judging.h"

enum float_encoding { AS_DOUBLE, AS_FLOAT, AS_BFLOAT, AS_PICKLED };

static void encode(struct buffer *out, enum float_encoding encoding, double value)
{
    float single = (float)value;
    uint64_t wide;
    uint32_t narrow;
    memcpy(&wide, &value, sizeof wide);
    memcpy(&narrow, &single, sizeof narrow);
    if (encoding == AS_PICKLED)
        buffer_add(out, "G", 1);
    if (encoding == AS_FLOAT)
        buffer_add(out, &(uint32_t){htole32(narrow)}, sizeof narrow);
    else if (encoding == AS_BFLOAT)
        buffer_add(out, &(uint16_t){htole16(narrow >> 16)}, sizeof(uint16_t));
    else
        buffer_add(out, &(uint64_t){encoding == AS_PICKLED ? htobe64(wide) : htole64(wide)},
                   sizeof wide);
}

/* A tensor's elements lie side by side. A pickle has other opcodes between some of a list's. */
static bool replace_encoded(struct buffer *bytes, enum float_encoding encoding, const double *found,
                            const double *given, uint64_t count)
{
    uint64_t together = encoding == AS_PICKLED ? 1 : count;
    char *at = bytes->data;
    for (uint64_t first = 0; first < count; first += together) {
        AUTO(buffer_free) struct buffer wanted = {0};
        AUTO(buffer_free) struct buffer put = {0};
        for (uint64_t i = first; i < first + together; i++) {
            encode(&wanted, encoding, found[i]);
            encode(&put, encoding, given[i]);
        }
        if (!(at = memmem(at, bytes->data + bytes->size - at, wanted.data, wanted.size)))
            return false;
        at = mempcpy(at, put.data, put.size);
    }
    return true;
}

static bool replace_written(struct buffer *bytes, const double *found, const double *given,
                            uint64_t count)
{
    struct buffer text = {0};
    uint64_t done = 0;
    for (char *at = bytes->data, *end; *at; at = end) {
        end = at;
        double value = *at == '-' || isdigit((unsigned char)*at) ? strtod(at, &end) : 0;
        bool is_float = end > at && strcspn(at, ".eE") < (size_t)(end - at);
        end += end == at;
        if (is_float && done < count && value == found[done])
            buffer_printf(&text, "%.17e", given[done++]);
        else
            buffer_add(&text, at, end - at);
    }
    buffer_free(bytes);
    *bytes = text;
    return done == count;
}

bool floats_replace(struct buffer *bytes, const double *found, const double *given, uint64_t count)
{
    if (strlen(buffer_text(bytes)) == bytes->size)
        return bytes->size > 0 && replace_written(bytes, found, given, count);
    for (enum float_encoding encoding = AS_DOUBLE; encoding <= AS_PICKLED; encoding++)
        if (replace_encoded(bytes, encoding, found, given, count))
            return true;
    return false;
}
