/* Requests to the kernel, over io_uring or over plain system calls. */
#pragma once
#include <liburing.h>

#include "runtime/io/files.h"

enum request_kind { REQUEST_READ, REQUEST_WRITE, REQUEST_SYNC };

struct request {
    enum request_kind kind;
    int fd;
    void *data;
    size_t size;
    int64_t offset;
    int result; /* once finished: a count of bytes, or a negative errno */
};

/* The caller sets `engine`, and zeroes the rest. */
struct queue {
    enum io_engine engine; /* IO_AUTO uses a ring, and becomes IO_PREAD if one is refused */
    unsigned entries;      /* of the ring; 0 until there is one */
    struct io_uring ring;
    struct request *finished; /* without a ring, a request finishes as it starts */
};

/*
 * Readies an idle queue for up to `depth` requests at once. Gives how many it will take, or a
 * negative errno.
 */
int queue_reserve(struct queue *queue, int depth);
void queue_close(struct queue *queue);

/* The kernel may not see the request until the next flush or wait. */
void queue_start(struct queue *queue, struct request *request);
void queue_flush(struct queue *queue);
/* Gives a finished request; there must be one in flight. */
NEVER_NULL struct request *queue_wait(struct queue *queue);

/* 0 if this process may use a ring with all the operations needed, else a negative errno. */
int queue_probe_ring(void);
/* Warns that pread is used instead, unless that has been said. */
void queue_tell_refusal(int refusal);
