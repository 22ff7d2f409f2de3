/* Moves one transfer between memory and a file, with many requests in flight. */
#pragma once
#include "runtime/io/queue.h"

struct pipeline_settings {
    int depth;
    bool buffered;        /* never use O_DIRECT */
    size_t request_limit; /* bytes; 0 for none */
};

/* Moves what lies before `end` in the file. Nothing is in flight on return, even after an error. */
int pipeline_transfer(struct queue *queue, const struct pipeline_settings *settings,
                      enum request_kind kind, int fd, const struct transfer *transfer, int64_t end);
