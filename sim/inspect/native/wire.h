/* Walks a protobuf message in a file, field by field. protobuf-c needs a message whole in memory,
 * and these are whole models; it is used for the small messages inside them. */
#pragma once
#include "sim/inspect/source.h"

struct wire_field {
    uint64_t number;
    bool delimited;
    uint64_t value;    /* unless delimited */
    struct span bytes; /* empty unless delimited */
};

int wire_next(struct span *message, struct wire_field *field);

/* Counts the integers of a repeated field, packed or not. */
int wire_count_integers(struct wire_field *field, uint64_t *count);

/* Replaces `text` with the field's. */
int wire_text(struct wire_field *field, struct buffer *text);
