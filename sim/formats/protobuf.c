#include "sim/formats/protobuf.h"

#include <inttypes.h>

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_DELIMITED = 2, WIRE_FIXED32 = 5 };
#define MAX_TEXT_BYTES 4096

int proto_next(struct span *message, struct proto_field *field)
{
    uint64_t tag, size, at = message->at;
    TRY(span_varint(message, &tag));
    *field = (struct proto_field){.number = tag >> 3,
                                  .delimited = (tag & 7) == WIRE_DELIMITED,
                                  .bytes = span_at(message->source, at, 0, message->error)};
    switch (field->number ? (int)(tag & 7) : -1) {
    case WIRE_VARINT:
        return span_varint(message, &field->value);
    case WIRE_FIXED64:
        return span_number(message, 8, &field->value);
    case WIRE_FIXED32:
        return span_number(message, 4, &field->value);
    case WIRE_DELIMITED:
        TRY(span_varint(message, &size));
        return span_take(message, size, &field->bytes);
    default:
        return fail(message->error, "is not a protobuf from byte %" PRIu64 " on", at);
    }
}

int proto_count_integers(struct proto_field *field, uint64_t *count)
{
    *count += !field->delimited;
    while (field->bytes.at < field->bytes.end) {
        const uint8_t *data;
        size_t size;
        TRY(span_view(&field->bytes, &data, &size));
        for (size_t i = 0; i < size; i++)
            *count += data[i] < 0x80;
    }
    return 0;
}

int proto_text(struct proto_field *field, struct buffer *text)
{
    text->size = 0;
    return span_read_rest(&field->bytes, MAX_TEXT_BYTES, text);
}
