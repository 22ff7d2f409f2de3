/*
 * A transfer is cut into chunks. A chunk goes straight between the caller's memory and the kernel
 * where it can, and through a bounce buffer where it spans small pieces, has no memory to go to, or
 * is misaligned for O_DIRECT. Chunks retire in the file's order and are hashed then, while the disk
 * works on those behind them.
 */
#include "runtime/io/pipeline.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/vfs.h>

#include "runtime/io/cursor.h"

enum {
    BLOCK = 4096,             /* what O_DIRECT is aligned to; a stricter device gets buffered I/O */
    CHUNK = 1 << 20,          /* bytes in one request */
    SMALL_PIECE = 64 << 10,   /* a shorter piece is cheaper to copy than to give its own request */
    LARGE_TRANSFER = 1 << 20, /* a shorter transfer gains nothing from O_DIRECT or a deep queue */
    WRITE_BUFFERS = 8, /* to bounce chunks through; few, since a save must add little memory */
    READ_BUFFERS = 64, /* a resharding restore bounces every chunk, and gains from a deep queue */
    WRITE_BACK = 8 << 20, /* bytes that a buffered write lets gather in the cache */
};

struct chunk {
    struct request request; /* first, so that a finished request leads to its chunk */
    char *memory;
    int64_t offset;
    size_t size;
    size_t lead, wanted; /* an aligned read has `lead` extra bytes before the `wanted` ones */
    size_t moved;
    bool bounced, direct, finished;
};

struct pipeline {
    struct receiver receiver;
    struct cursor next; /* the first byte that no chunk has */
    struct queue *queue;
    enum request_kind kind;
    int fd;
    size_t request_limit;
    bool direct; /* the descriptor has O_DIRECT now */
    struct chunk *chunks;
    size_t depth, started, retired;
    char *bounce; /* `buffers` of `chunk_size` bytes, used in turn */
    size_t buffers, buffers_taken, buffers_returned;
    size_t chunk_size;
    int64_t written_back; /* the disk has been given what lies before this offset */
    int failure;
};

static int set_direct(struct pipeline *pipeline, bool direct)
{
    if (pipeline->direct != direct && fcntl(pipeline->fd, F_SETFL, direct ? O_DIRECT : 0) < 0)
        return -errno;
    pipeline->direct = direct;
    return 0;
}

static void submit(struct pipeline *pipeline, struct chunk *chunk)
{
    size_t size = chunk->size - chunk->moved;
    chunk->direct = pipeline->direct;
    chunk->request =
        (struct request){pipeline->kind, pipeline->fd, chunk->memory + chunk->moved,
                         MIN(size, pipeline->request_limit), chunk->offset + (int64_t)chunk->moved};
    queue_start(pipeline->queue, &chunk->request);
}

/* How many of the next `most` bytes the kernel can take from, or put in, the piece itself. */
static size_t bytes_in_place(const struct pipeline *pipeline, size_t most, char **memory)
{
    const struct piece *piece = &pipeline->next.transfer->pieces[pipeline->next.piece];
    if (!piece->data)
        return 0;
    *memory = (char *)piece->data + pipeline->next.within;
    size_t size = MIN(most, piece->size - pipeline->next.within);
    if (size < most && size < SMALL_PIECE)
        return 0;
    if (!pipeline->direct)
        return size;
    return (uintptr_t)*memory % BLOCK || pipeline->next.offset % BLOCK ? 0 : size - size % BLOCK;
}

static void await_request(struct pipeline *pipeline)
{
    struct chunk *chunk = (struct chunk *)queue_wait(pipeline->queue);
    int result = chunk->request.result;
    int failure = 0;
    if (result > 0)
        chunk->moved += result;
    else if (result == 0)
        failure = pipeline->kind == REQUEST_READ ? -ENODATA : -EIO;
    else if (result == -EINVAL && chunk->direct) /* O_DIRECT was refused, or is now misaligned */
        failure = set_direct(pipeline, false);
    else if (result != -EINTR)
        failure = result;
    if (!pipeline->failure)
        pipeline->failure = failure;
    chunk->finished = pipeline->failure || chunk->moved >= chunk->lead + chunk->wanted;
    if (!chunk->finished)
        submit(pipeline, chunk);
}

/* Starts write-back early, so that it overlaps the copying. The later sync reports any error. */
static void start_write_back(struct pipeline *pipeline, int64_t end)
{
    if (end - pipeline->written_back < WRITE_BACK)
        return;
    (void)sync_file_range(pipeline->fd, pipeline->written_back, end - pipeline->written_back,
                          SYNC_FILE_RANGE_WRITE);
    pipeline->written_back = end;
}

static void retire_chunk(struct pipeline *pipeline)
{
    struct chunk *chunk = &pipeline->chunks[pipeline->retired++ % pipeline->depth];
    while (!chunk->finished)
        await_request(pipeline);
    if (!pipeline->failure)
        receiver_take(&pipeline->receiver, chunk->memory + chunk->lead, chunk->wanted,
                      chunk->bounced && pipeline->kind == REQUEST_READ);
    pipeline->buffers_returned += chunk->bounced;
    if (pipeline->kind == REQUEST_WRITE && !pipeline->direct)
        start_write_back(pipeline, chunk->offset + (int64_t)chunk->size);
}

static char *bounce_buffer(struct pipeline *pipeline)
{
    while (pipeline->buffers_taken - pipeline->buffers_returned == pipeline->buffers)
        retire_chunk(pipeline);
    if (!pipeline->bounce && pipeline->chunk_size < CHUNK) {
        pipeline->bounce = xmalloc(pipeline->buffers * pipeline->chunk_size);
    } else if (!pipeline->bounce) {
        pipeline->bounce = pages_map(-1, pipeline->buffers * CHUNK);
        if (!pipeline->bounce)
            die("cannot map I/O buffers: %s", strerror(errno));
        (void)madvise(pipeline->bounce, pipeline->buffers * CHUNK, MADV_HUGEPAGE); /* only a hint */
    }
    return pipeline->bounce + pipeline->buffers_taken++ % pipeline->buffers * pipeline->chunk_size;
}

static void free_bounce_buffers(struct pipeline *pipeline)
{
    if (pipeline->chunk_size < CHUNK)
        free(pipeline->bounce);
    else if (pipeline->bounce && munmap(pipeline->bounce, pipeline->buffers * CHUNK) < 0)
        die("cannot unmap I/O buffers: %s", strerror(errno));
}

static void start_chunk(struct pipeline *pipeline, int64_t end)
{
    struct chunk *chunk = &pipeline->chunks[pipeline->started++ % pipeline->depth];
    size_t lead = pipeline->direct ? pipeline->next.offset % BLOCK : 0;
    size_t run = cursor_run(
        &pipeline->next, MIN(pipeline->chunk_size - lead, (size_t)(end - pipeline->next.offset)));
    *chunk = (struct chunk){.offset = pipeline->next.offset - (int64_t)lead, .lead = lead};
    chunk->size = chunk->wanted = bytes_in_place(pipeline, run, &chunk->memory);
    if (chunk->wanted == 0) {
        chunk->bounced = true;
        chunk->memory = bounce_buffer(pipeline);
        chunk->wanted = run;
        chunk->size = pipeline->direct ? roundup(lead + run, BLOCK) : run;
    }
    if (!chunk->bounced && pipeline->next.transfer->pager)
        pager_fault(pipeline->next.transfer->pager, chunk->memory, chunk->size);
    bool fill = chunk->bounced && pipeline->kind == REQUEST_WRITE;
    cursor_gather(&pipeline->next, fill ? chunk->memory : NULL, chunk->wanted);
    submit(pipeline, chunk);
}

static void move_up_to(struct pipeline *pipeline, int64_t end)
{
    for (;;) {
        while (!pipeline->failure && pipeline->next.offset < end &&
               pipeline->started - pipeline->retired < pipeline->depth) {
            start_chunk(pipeline, end);
            if (pipeline->depth > 1)
                queue_flush(pipeline->queue);
        }
        if (pipeline->retired == pipeline->started)
            return;
        retire_chunk(pipeline);
    }
}

static void move_directly(struct pipeline *pipeline, int64_t end)
{
    bool writing = pipeline->kind == REQUEST_WRITE;
    if (writing) {
        /* ext4 finishes a direct write that extends the file before it starts the next. */
        if (fallocate(pipeline->fd, 0, pipeline->next.offset, end - pipeline->next.offset) < 0 &&
            (errno == ENOSPC || errno == EDQUOT))
            pipeline->failure = -errno;
        /* A read can be rounded out to whole blocks; the ends of a write go through the cache. */
        move_up_to(pipeline, roundup(pipeline->next.offset, BLOCK));
    }
    (void)set_direct(pipeline,
                     true); /* where it is refused, the same chunks go through the cache */
    move_up_to(pipeline, writing ? end - end % BLOCK : end);
    int result = set_direct(pipeline, false);
    if (!pipeline->failure)
        pipeline->failure = result;
}

static bool is_in_memory(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == TMPFS_MAGIC;
}

int pipeline_transfer(struct queue *queue, const struct pipeline_settings *settings,
                      enum request_kind kind, int fd, const struct transfer *transfer, int64_t end)
{
    struct pipeline pipeline = {.next = cursor_start(transfer),
                                .queue = queue,
                                .kind = kind,
                                .fd = fd,
                                .written_back = transfer->offset,
                                .request_limit =
                                    settings->request_limit ? settings->request_limit : CHUNK};
    receiver_start(&pipeline.receiver, transfer);
    if (end <= pipeline.next.offset)
        return 0;
    bool large = end - pipeline.next.offset >= LARGE_TRANSFER;
    int depth = queue_reserve(queue, large ? settings->depth : 1);
    if (depth < 0)
        return depth;
    pipeline.depth = depth;
    pipeline.buffers = MIN(depth, kind == REQUEST_WRITE ? WRITE_BUFFERS : READ_BUFFERS);
    pipeline.chunk_size = large ? CHUNK : end - pipeline.next.offset;
    pipeline.chunks = xcalloc(depth, sizeof *pipeline.chunks);
    if (large && !settings->buffered && !settings->request_limit && !is_in_memory(fd))
        move_directly(&pipeline, end);
    move_up_to(&pipeline, end);
    free_bounce_buffers(&pipeline);
    free(pipeline.chunks);
    return pipeline.failure;
}
