#include "runtime/io/queue.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static int make_ring(struct io_uring *ring, unsigned entries)
{
#ifdef IORING_SETUP_DEFER_TASKRUN
    /* Completions then wait until they are asked for, and do not interrupt hashing. Linux 6.1. */
    int result =
        io_uring_queue_init(entries, ring, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
    if (result != -EINVAL)
        return result;
#endif
    return io_uring_queue_init(entries, ring, 0);
}

/* A seccomp filter may allow a ring to be made, but not used. */
static int try_ring(struct io_uring *ring)
{
    /* This feature came in Linux 5.6, as did the read and write operations. */
    if (!(ring->features & IORING_FEAT_RW_CUR_POS))
        return -EOPNOTSUPP;
    io_uring_prep_nop(io_uring_get_sqe(ring));
    struct io_uring_cqe *completion = NULL;
    int result = io_uring_submit(ring);
    if (result >= 0 && (result = io_uring_wait_cqe(ring, &completion)) == 0)
        io_uring_cqe_seen(ring, completion);
    return result;
}

static int open_ring(struct io_uring *ring, unsigned entries)
{
    int result = make_ring(ring, entries);
    if (result == 0 && (result = try_ring(ring)) < 0)
        io_uring_queue_exit(ring);
    return result;
}

static atomic_bool told_here, *refusal_told = &told_here;

void io_share_refusal_notice(void)
{
    void *shared =
        mmap(NULL, sizeof told_here, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    /* Without it, each process gives its own notice. */
    if (shared != MAP_FAILED)
        refusal_told = shared;
}

void queue_tell_refusal(int refusal)
{
    if (!atomic_exchange(refusal_told, true))
        fprintf(stderr, "ckptsim: io_uring is not available (%s); using pread and pwrite\n",
                strerror(-refusal));
}

int queue_reserve(struct queue *queue, int depth)
{
    if (queue->engine == IO_PREAD)
        return 1;
    if (queue->entries >= (unsigned)depth)
        return depth;
    queue_close(queue);
    int result = open_ring(&queue->ring, depth);
    /* A lack of descriptors is no refusal: the next file would meet it too. */
    if (result < 0 && result != -EMFILE && result != -ENFILE && queue->engine == IO_AUTO) {
        queue_tell_refusal(result);
        queue->engine = IO_PREAD;
        return 1;
    }
    if (result < 0)
        return result;
    queue->entries = depth;
    return depth;
}

void queue_close(struct queue *queue)
{
    if (queue->entries)
        io_uring_queue_exit(&queue->ring);
    queue->entries = 0;
}

static int call_directly(const struct request *request)
{
    ssize_t result;
    do {
        if (request->kind == REQUEST_READ)
            result = pread(request->fd, request->data, request->size, request->offset);
        else if (request->kind == REQUEST_WRITE)
            result = pwrite(request->fd, request->data, request->size, request->offset);
        else
            result = fsync(request->fd);
    } while (result < 0 && errno == EINTR);
    return result < 0 ? -errno : (int)result;
}

void queue_start(struct queue *queue, struct request *request)
{
    if (queue->engine == IO_PREAD) {
        request->result = call_directly(request);
        queue->finished = request;
        return;
    }
    struct io_uring_sqe *entry = io_uring_get_sqe(&queue->ring);
    if (!entry)
        die("more requests than the io_uring was made for");
    if (request->kind == REQUEST_READ)
        io_uring_prep_read(entry, request->fd, request->data, request->size, request->offset);
    else if (request->kind == REQUEST_WRITE)
        io_uring_prep_write(entry, request->fd, request->data, request->size, request->offset);
    else
        io_uring_prep_fsync(entry, request->fd, 0);
    io_uring_sqe_set_data(entry, request);
}

/* If the ring cannot be entered, the kernel may still write to our buffers, so we must exit. */
static void check_entered(int result)
{
    if (result < 0 && result != -EINTR && result != -EAGAIN && result != -EBUSY)
        die("io_uring_enter failed: %s; set CKPTSIM_IO=pread to do without it", strerror(-result));
}

void queue_flush(struct queue *queue)
{
    if (queue->engine != IO_PREAD)
        check_entered(io_uring_submit(&queue->ring));
}

struct request *queue_wait(struct queue *queue)
{
    if (queue->engine == IO_PREAD)
        return queue->finished;
    struct io_uring_cqe *completion = NULL;
    while (io_uring_peek_cqe(&queue->ring, &completion) != 0 || !completion)
        check_entered(io_uring_submit_and_wait(&queue->ring, 1));
    struct request *request = io_uring_cqe_get_data(completion);
    request->result = completion->res;
    io_uring_cqe_seen(&queue->ring, completion);
    return request;
}

int queue_probe_ring(void)
{
    struct io_uring ring;
    int result = open_ring(&ring, 1);
    if (result == 0)
        io_uring_queue_exit(&ring);
    return result;
}
