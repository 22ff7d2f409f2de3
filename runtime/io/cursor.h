/* A cursor iterates over the pieces of a transfer, in the order of the file. */
#pragma once
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include "runtime/io/files.h"

struct cursor {
    const struct transfer *transfer;
    size_t piece, within; /* `piece` is transfer->count at the end, and never empty or skipped */
    int64_t offset;       /* in the file */
};

struct cursor cursor_start(const struct transfer *transfer);

/* How many bytes, up to `most`, lie ahead before the end or a skipped piece. */
size_t cursor_run(const struct cursor *cursor, size_t most);

/* Moves over that many bytes of the run, copying them to `to` unless it is NULL. */
void cursor_gather(struct cursor *cursor, char *to, size_t size);

/* A receiver is given the finished bytes of a transfer in order, and computes its checksums. */
struct receiver {
    XXH3_state_t hash;
    struct cursor cursor;
};

void receiver_start(struct receiver *receiver, const struct transfer *transfer);
/* With `deliver`, the bytes also go to each piece's memory. A sink always gets them. */
void receiver_take(struct receiver *receiver, const char *bytes, size_t size, bool deliver);

int64_t transfer_end(const struct transfer *transfer);
/* Fills in the checksums of a write that was not made in one go, if it asks for them. */
void transfer_make_checksums(const struct transfer *transfer);

/* Does a read from `file`, a copy in memory that reaches to the transfer's end. */
void transfer_from_memory(const struct transfer *transfer, const char *file);
