/* Walks a protobuf message in a file, field by field. protobuf-c needs a message whole in memory,
 * and these are whole models; it is used for the small messages inside them. */
#pragma once
#include "sim/formats/source.h"

struct proto_field {
    uint64_t number;
    bool delimited;
    uint64_t value;    /* unless delimited */
    struct span bytes; /* empty unless delimited */
};

int proto_next(struct span *message, struct proto_field *field);

/* Counts the integers of a repeated field, packed or not. */
int proto_count_integers(struct proto_field *field, uint64_t *count);

/* Replaces `text` with the field's. */
int proto_text(struct proto_field *field, struct buffer *text);
