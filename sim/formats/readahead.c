#include "sim/formats/readahead.h"

#include <errno.h>
#include <liburing.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/base/alloc.h"
#include "runtime/io/files.h"

#define BLOCK_BYTES ((size_t)2 << 20) /* one huge page, so one segment for the device */
#define DEPTH 8

struct readahead {
    struct io_uring ring;
    uint8_t *blocks; /* block n of the file goes to slot n % DEPTH */
    int fd;
    uint64_t file_size;
    uint64_t first, end; /* these blocks are in flight or have arrived */
    bool pending[DEPTH];
    int result[DEPTH];
};

struct readahead *readahead_new(void)
{
    enum io_engine engine = IO_AUTO;
    struct error refusal; /* the command has reported it before it reads anything */
    if (io_choose_engine(&engine, &refusal) < 0 || engine != IO_URING)
        return NULL;
    struct readahead *ahead = xcalloc(1, sizeof *ahead);
    ahead->fd = -1;
    ahead->blocks = aligned_alloc(BLOCK_BYTES, DEPTH * BLOCK_BYTES);
    if (!ahead->blocks || io_uring_queue_init(DEPTH, &ahead->ring, 0) < 0) {
        free(ahead->blocks);
        free(ahead);
        return NULL;
    }
    (void)madvise(ahead->blocks, DEPTH * BLOCK_BYTES, MADV_HUGEPAGE); /* only a hint */
    return ahead;
}

void readahead_free(struct readahead *ahead)
{
    if (!ahead)
        return;
    readahead_stop(ahead);
    io_uring_queue_exit(&ahead->ring);
    free(ahead->blocks);
    free(ahead);
}

static void await_slot(struct readahead *ahead, size_t slot)
{
    while (ahead->pending[slot]) {
        struct io_uring_cqe *completion;
        int result = io_uring_submit_and_wait(&ahead->ring, 1);
        if (result < 0 && result != -EINTR && result != -EAGAIN)
            die("waiting for a read: %s", strerror(-result));
        while (io_uring_peek_cqe(&ahead->ring, &completion) == 0) {
            ahead->pending[completion->user_data] = false;
            ahead->result[completion->user_data] = completion->res;
            io_uring_cqe_seen(&ahead->ring, completion);
        }
    }
}

void readahead_start(struct readahead *ahead, int fd, uint64_t file_size)
{
    readahead_stop(ahead);
    ahead->fd = fd;
    ahead->file_size = file_size;
    ahead->first = ahead->end = 0;
}

void readahead_stop(struct readahead *ahead)
{
    for (size_t slot = 0; slot < DEPTH; slot++)
        await_slot(ahead, slot);
    if (ahead->fd >= 0)
        close(ahead->fd);
    ahead->fd = -1;
}

static void fill_queue(struct readahead *ahead)
{
    while (ahead->end < ahead->first + DEPTH && ahead->end * BLOCK_BYTES < ahead->file_size) {
        size_t slot = ahead->end % DEPTH;
        await_slot(ahead, slot); /* a block that the caller skipped */
        struct io_uring_sqe *request = io_uring_get_sqe(&ahead->ring);
        io_uring_prep_read(request, ahead->fd, ahead->blocks + slot * BLOCK_BYTES, BLOCK_BYTES,
                           ahead->end++ * BLOCK_BYTES);
        request->user_data = slot;
        ahead->pending[slot] = true;
    }
    (void)io_uring_submit(&ahead->ring); /* await_slot submits whatever this did not */
}

const uint8_t *readahead_view(struct readahead *ahead, uint64_t offset, size_t *size)
{
    uint64_t block = offset / BLOCK_BYTES;
    size_t slot = block % DEPTH, within = offset % BLOCK_BYTES;
    if (block < ahead->first || offset >= ahead->file_size)
        return NULL;
    if (block > ahead->first || block == ahead->end) {
        ahead->first = block;
        ahead->end = block > ahead->end ? block : ahead->end;
        fill_queue(ahead);
    }
    await_slot(ahead, slot);
    if (ahead->result[slot] <= (int)within)
        return NULL;
    *size = ahead->result[slot] - within;
    return ahead->blocks + slot * BLOCK_BYTES + within;
}
