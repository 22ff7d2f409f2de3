/* What one file holds after a crash, and the ways in which it can lose data. */
#include <sys/param.h>
#include <xxhash.h>

#include "sim/disk/internal.h"

/* With more unsynced changes than this, a file is cut at a few typical places, not at each. */
enum { FEW_CHANGES = 4 };

static uint64_t end_of(const struct extent *extent)
{
    return extent->offset + extent->size;
}

/* The first extent that ends after `offset`. */
static size_t first_past(const struct disk_content *content, uint64_t offset)
{
    size_t low = 0, high = content->extents.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (end_of(&content->extents.items[middle]) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert(struct disk_content *content, size_t at, struct extent extent)
{
    VEC_PUSH(&content->extents, extent);
    struct extent *items = content->extents.items;
    memmove(items + at + 1, items + at, (content->extents.count - 1 - at) * sizeof extent);
    items[at] = extent;
}

/* Makes `offset` a border between extents, and gives the first extent after it. */
static size_t split(struct disk_content *content, uint64_t offset)
{
    size_t at = first_past(content, offset);
    if (at >= content->extents.count || content->extents.items[at].offset >= offset)
        return at;
    struct extent *left = &content->extents.items[at];
    struct extent right = {offset, end_of(left) - offset, left->op};
    left->size -= right.size;
    insert(content, at + 1, right);
    return at + 1;
}

static void overlay(struct disk_content *content, struct extent extent)
{
    size_t first = split(content, extent.offset), last = split(content, end_of(&extent));
    if (last > first && first < content->extents.count) {
        struct extent *items = content->extents.items;
        memmove(items + first, items + last, (content->extents.count - last) * sizeof extent);
        content->extents.count -= last - first;
    }
    insert(content, first, extent);
}

static bool is_lost(const struct disk_record *record, size_t index, size_t after,
                    const struct disk_loss *loss)
{
    if (loss->kind == DISK_LOST_NOTHING || record->durable_by < after)
        return false;
    return loss->kind == DISK_LOST_HOLE ? index == loss->op : index >= loss->op;
}

void content_build(const struct disk_log *log, disk_node id, size_t after,
                   const struct disk_loss *loss, struct disk_content *content)
{
    const struct disk_node *node = &log->nodes.items[id];
    *content = (struct disk_content){
        .mode = node->mode, .modified_ns = node->made_ns, .changed_ns = node->changed_ns};
    bool keeps_length = loss->kind == DISK_LOST_ZEROS || loss->kind == DISK_LOST_HOLE;
    size_t end = loss->kind == DISK_TORN_WRITE ? after + 1 : after;
    for (size_t i = 0; i < node->history.count && node->history.items[i] < end; i++) {
        size_t index = node->history.items[i];
        const struct disk_record *record = &log->records.items[index];
        const struct disk_op *op = &record->op;
        bool lost = is_lost(record, index, after, loss);
        if (op->kind == DISK_CHMOD) {
            content->mode = (node->mode & S_IFMT) | record->mode;
            content->changed_ns = record->changed_ns;
            continue;
        }
        if (op->kind == DISK_TRUNCATE && (!lost || keeps_length)) {
            content->extents.count = split(content, op->size);
            content->size = op->size;
        } else if (op->kind == DISK_WRITE) {
            uint64_t kept = !lost ? op->size : index == loss->op ? loss->bytes : 0;
            uint64_t length = keeps_length ? op->size : kept;
            if (length == 0)
                continue;
            if (kept > 0)
                overlay(content, (struct extent){op->offset, kept, index});
            if (op->offset + length > content->size)
                content->size = op->offset + length;
        } else if (op->kind == DISK_TRUNCATE) {
            continue;
        }
        content->modified_ns = record->time_ns;
        content->changed_ns = MAX(content->changed_ns, record->changed_ns);
        content->dated_after = index + 1;
    }
    if (loss->length > 0 && loss->length < content->size) {
        content->extents.count = split(content, loss->length);
        content->size = loss->length;
    }
}

uint64_t content_digest(const struct disk_log *log, const struct disk_content *content)
{
    uint64_t digest = content->size;
    VEC_EACH (extent, &content->extents) {
        const struct disk_record *write = &log->records.items[extent->op];
        const uint64_t piece[] = {extent->offset, extent->size, write->op.offset,
                                  write->data_digest};
        digest = XXH3_64bits_withSeed(piece, sizeof piece, digest);
    }
    return digest;
}

int content_read(const struct disk_log *log, const struct disk_content *content, uint64_t offset,
                 char *data, size_t size, struct error *error)
{
    memset(data, 0, size);
    for (size_t i = first_past(content, offset); i < content->extents.count; i++) {
        const struct extent *extent = &content->extents.items[i];
        uint64_t from = extent->offset > offset ? extent->offset : offset;
        uint64_t to = end_of(extent) < offset + size ? end_of(extent) : offset + size;
        if (from >= to)
            break;
        const struct disk_record *write = &log->records.items[extent->op];
        if (spool_read(log, write->spooled_at + (from - write->op.offset), data + (from - offset),
                       to - from, error) < 0)
            return -1;
    }
    return 0;
}

static void offer(loss_list *losses, enum disk_loss_kind kind, size_t op, uint64_t bytes)
{
    *VEC_ADD(losses) = (struct disk_loss){kind, op, bytes};
}

/* How much of a write lies before the last page border at or before its byte `at`. */
static uint64_t whole_pages(const struct disk_op *write, uint64_t at)
{
    uint64_t border = (write->offset + at) / DISK_PAGE * DISK_PAGE;
    return border > write->offset ? border - write->offset : 0;
}

/* The kernel copies a page at a time, and looks for a fatal signal in between. */
static void offer_tears(const struct disk_log *log, enum disk_loss_kind kind, size_t index,
                        loss_list *losses)
{
    const struct disk_op *op = disk_log_op(log, index);
    if (op->kind != DISK_WRITE)
        return;
    const uint64_t cuts[] = {whole_pages(op, op->size / 2), whole_pages(op, op->size - 1)};
    for (size_t i = 0; i < COUNT_OF(cuts); i++)
        if (cuts[i] > 0)
            offer(losses, kind, index, cuts[i]);
}

/* Offers to cut the unsynced data half way, with and without the file's full length. */
static void offer_halves(const struct disk_log *log, const op_list *risky, enum disk_model model,
                         loss_list *losses)
{
    uint64_t half = 0;
    VEC_EACH (index, risky)
        if (disk_log_op(log, *index)->kind == DISK_WRITE)
            half += disk_log_op(log, *index)->size;
    half /= 2;
    VEC_EACH (index, risky) {
        const struct disk_op *op = disk_log_op(log, *index);
        if (op->kind != DISK_WRITE)
            continue;
        if (half < op->size) {
            uint64_t bytes = model == DISK_POSIX ? half : whole_pages(op, half);
            offer(losses, DISK_LOST_TAIL, *index, bytes);
            if (model == DISK_POSIX)
                offer(losses, DISK_LOST_ZEROS, *index, bytes);
            return;
        }
        half -= op->size;
    }
}

/*
 * An append first fills the file's last block, which needs no allocation. So the length can reach
 * that block's end while no new block exists, with or without the data.
 */
static bool offer_filled_block(const struct disk_log *log, size_t index, loss_list *losses)
{
    const struct disk_op *op = disk_log_op(log, index);
    uint64_t room = DISK_PAGE - op->offset % DISK_PAGE;
    if (op->kind != DISK_WRITE || room == DISK_PAGE || room >= op->size)
        return false;
    offer(losses, DISK_LOST_TAIL, index, room);
    *VEC_ADD(losses) = (struct disk_loss){DISK_LOST_ZEROS, index, 0, op->offset + room};
    return true;
}

void content_losses(const struct disk_log *log, disk_node file,
                    const struct disk_crash_options *options, loss_list *losses)
{
    enum disk_model model = options->model;
    size_t after = options->after;
    if (model == DISK_KILL) {
        if (after < log->records.count && disk_log_op(log, after)->node == file)
            offer_tears(log, DISK_TORN_WRITE, after, losses);
        return;
    }
    op_list risky = {0};
    size_t after_truncation = 0;
    VEC_EACH (index, &log->nodes.items[file].history) {
        const struct disk_record *record = &log->records.items[*index];
        enum disk_op_kind kind = record->op.kind;
        if (*index < after && record->durable_by >= after &&
            (kind == DISK_WRITE || kind == DISK_TRUNCATE))
            VEC_PUSH(&risky, *index);
        if (*index < after && kind == DISK_TRUNCATE && record->op.size == 0)
            after_truncation = risky.count;
    }
    if (risky.count == 0)
        return;
    bool each = risky.count <= FEW_CHANGES || options->every_cut;
    for (size_t i = 0; i < risky.count; i++)
        if (each || i <= 1 || i == after_truncation || i == after_truncation + 1 ||
            i == risky.count - 1)
            offer(losses, DISK_LOST_TAIL, risky.items[i], 0);
    for (size_t i = 0; i < (each ? risky.count : 1); i++)
        offer(losses, DISK_LOST_ZEROS, risky.items[i], 0);
    for (size_t i = 0; i < risky.count; i++)
        if (offer_filled_block(log, risky.items[i], losses) && !each)
            break;
    offer_halves(log, &risky, model, losses);
    for (size_t i = each ? 0 : risky.count - 1; i < risky.count; i++)
        offer_tears(log, DISK_LOST_TAIL, risky.items[i], losses);
    if (model == DISK_POSIX && after_truncation < risky.count)
        offer(losses, DISK_LOST_HOLE, risky.items[after_truncation], 0);
    VEC_FREE(&risky);
}

uint64_t disk_size_after(const struct disk_log *log, disk_node node, size_t after)
{
    struct disk_content content;
    content_build(log, node, after, &(struct disk_loss){0}, &content);
    VEC_FREE(&content.extents);
    return content.size;
}
