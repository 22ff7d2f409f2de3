/*
 * A transfer is cut into chunks. A chunk goes straight between the caller's memory and the kernel
 * where it can, and through a bounce buffer where it spans small pieces, has no memory to go to, or
 * is misaligned for O_DIRECT. Chunks retire in the file's order and are hashed then, while the disk
 * works on those behind them.
 */
#include "runtime/io/pump.h"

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
    size_t lead,
        wanted; /* an aligned read takes in more: the caller's bytes follow `lead` others */
    size_t moved;
    bool bounced, direct, finished;
};

struct pump {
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

static int set_direct(struct pump *pump, bool direct)
{
    if (pump->direct != direct && fcntl(pump->fd, F_SETFL, direct ? O_DIRECT : 0) < 0)
        return -errno;
    pump->direct = direct;
    return 0;
}

static void submit(struct pump *pump, struct chunk *chunk)
{
    size_t size = chunk->size - chunk->moved;
    chunk->direct = pump->direct;
    chunk->request =
        (struct request){pump->kind, pump->fd, chunk->memory + chunk->moved,
                         MIN(size, pump->request_limit), chunk->offset + (int64_t)chunk->moved};
    queue_start(pump->queue, &chunk->request);
}

/* How many of the next `most` bytes the kernel can take from, or put in, the piece itself. */
static size_t bytes_in_place(const struct pump *pump, size_t most, char **memory)
{
    const struct piece *piece = &pump->next.transfer->pieces[pump->next.piece];
    if (!piece->data)
        return 0;
    *memory = (char *)piece->data + pump->next.within;
    size_t size = MIN(most, piece->size - pump->next.within);
    if (size < most && size < SMALL_PIECE)
        return 0;
    if (!pump->direct)
        return size;
    return (uintptr_t)*memory % BLOCK || pump->next.offset % BLOCK ? 0 : size - size % BLOCK;
}

static void await_request(struct pump *pump)
{
    struct chunk *chunk = (struct chunk *)queue_wait(pump->queue);
    int result = chunk->request.result;
    int failure = 0;
    if (result > 0)
        chunk->moved += result;
    else if (result == 0)
        failure = pump->kind == REQUEST_READ ? -ENODATA : -EIO;
    else if (result == -EINVAL && chunk->direct) /* refused after all, or cut short off a block */
        failure = set_direct(pump, false);
    else if (result != -EINTR)
        failure = result;
    if (!pump->failure)
        pump->failure = failure;
    chunk->finished = pump->failure || chunk->moved >= chunk->lead + chunk->wanted;
    if (!chunk->finished)
        submit(pump, chunk);
}

/* Sets the disk to work during the copying, and not only at the sync, which reports any error. */
static void start_write_back(struct pump *pump, int64_t end)
{
    if (end - pump->written_back < WRITE_BACK)
        return;
    (void)sync_file_range(pump->fd, pump->written_back, end - pump->written_back,
                          SYNC_FILE_RANGE_WRITE);
    pump->written_back = end;
}

static void retire_chunk(struct pump *pump)
{
    struct chunk *chunk = &pump->chunks[pump->retired++ % pump->depth];
    while (!chunk->finished)
        await_request(pump);
    if (!pump->failure)
        receiver_take(&pump->receiver, chunk->memory + chunk->lead, chunk->wanted,
                      chunk->bounced && pump->kind == REQUEST_READ);
    pump->buffers_returned += chunk->bounced;
    if (pump->kind == REQUEST_WRITE && !pump->direct)
        start_write_back(pump, chunk->offset + (int64_t)chunk->size);
}

static char *bounce_buffer(struct pump *pump)
{
    while (pump->buffers_taken - pump->buffers_returned == pump->buffers)
        retire_chunk(pump);
    if (!pump->bounce && pump->chunk_size < CHUNK) {
        pump->bounce = xmalloc(pump->buffers * pump->chunk_size);
    } else if (!pump->bounce) {
        pump->bounce = pages_map(-1, pump->buffers * CHUNK);
        if (!pump->bounce)
            die("cannot map I/O buffers: %s", strerror(errno));
        (void)madvise(pump->bounce, pump->buffers * CHUNK, MADV_HUGEPAGE); /* only a hint */
    }
    return pump->bounce + pump->buffers_taken++ % pump->buffers * pump->chunk_size;
}

static void free_bounce_buffers(struct pump *pump)
{
    if (pump->chunk_size < CHUNK)
        free(pump->bounce);
    else if (pump->bounce && munmap(pump->bounce, pump->buffers * CHUNK) < 0)
        die("cannot unmap I/O buffers: %s", strerror(errno));
}

static void start_chunk(struct pump *pump, int64_t end)
{
    struct chunk *chunk = &pump->chunks[pump->started++ % pump->depth];
    size_t lead = pump->direct ? pump->next.offset % BLOCK : 0;
    size_t run =
        cursor_run(&pump->next, MIN(pump->chunk_size - lead, (size_t)(end - pump->next.offset)));
    *chunk = (struct chunk){.offset = pump->next.offset - (int64_t)lead, .lead = lead};
    chunk->size = chunk->wanted = bytes_in_place(pump, run, &chunk->memory);
    if (chunk->wanted == 0) {
        chunk->bounced = true;
        chunk->memory = bounce_buffer(pump);
        chunk->wanted = run;
        chunk->size = pump->direct ? roundup(lead + run, BLOCK) : run;
    }
    if (!chunk->bounced && pump->next.transfer->pager)
        pager_fault(pump->next.transfer->pager, chunk->memory, chunk->size);
    bool fill = chunk->bounced && pump->kind == REQUEST_WRITE;
    cursor_gather(&pump->next, fill ? chunk->memory : NULL, chunk->wanted);
    submit(pump, chunk);
}

static void move_up_to(struct pump *pump, int64_t end)
{
    for (;;) {
        while (!pump->failure && pump->next.offset < end &&
               pump->started - pump->retired < pump->depth) {
            start_chunk(pump, end);
            if (pump->depth > 1)
                queue_flush(pump->queue);
        }
        if (pump->retired == pump->started)
            return;
        retire_chunk(pump);
    }
}

static void move_directly(struct pump *pump, int64_t end)
{
    bool writing = pump->kind == REQUEST_WRITE;
    if (writing) {
        /* ext4 finishes a direct write that extends the file before it starts the next. */
        if (fallocate(pump->fd, 0, pump->next.offset, end - pump->next.offset) < 0 &&
            (errno == ENOSPC || errno == EDQUOT))
            pump->failure = -errno;
        /* A read can be rounded out to whole blocks; the ends of a write go through the cache. */
        move_up_to(pump, roundup(pump->next.offset, BLOCK));
    }
    (void)set_direct(pump, true); /* where it is refused, the same chunks go through the cache */
    move_up_to(pump, writing ? end - end % BLOCK : end);
    int result = set_direct(pump, false);
    if (!pump->failure)
        pump->failure = result;
}

static bool is_in_memory(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == TMPFS_MAGIC;
}

int pump_transfer(struct queue *queue, const struct pump_settings *settings, enum request_kind kind,
                  int fd, const struct transfer *transfer, int64_t end)
{
    struct pump pump = {.next = cursor_start(transfer),
                        .queue = queue,
                        .kind = kind,
                        .fd = fd,
                        .written_back = transfer->offset,
                        .request_limit = settings->request_limit ? settings->request_limit : CHUNK};
    receiver_start(&pump.receiver, transfer);
    if (end <= pump.next.offset)
        return 0;
    bool large = end - pump.next.offset >= LARGE_TRANSFER;
    int depth = queue_reserve(queue, large ? settings->depth : 1);
    if (depth < 0)
        return depth;
    pump.depth = depth;
    pump.buffers = MIN(depth, kind == REQUEST_WRITE ? WRITE_BUFFERS : READ_BUFFERS);
    pump.chunk_size = large ? CHUNK : end - pump.next.offset;
    pump.chunks = xcalloc(depth, sizeof *pump.chunks);
    if (large && !settings->buffered && !settings->request_limit && !is_in_memory(fd))
        move_directly(&pump, end);
    move_up_to(&pump, end);
    free_bounce_buffers(&pump);
    free(pump.chunks);
    return pump.failure;
}
