#include "runtime/io/cursor.h"

#include <sys/param.h>

/* The same hashes, with the widest vectors that this processor has. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

static const struct piece *current(const struct cursor *cursor)
{
    return &cursor->transfer->pieces[cursor->piece];
}

static void advance(struct cursor *cursor, size_t size)
{
    cursor->within += size;
    cursor->offset += size;
    for (; cursor->piece < cursor->transfer->count; cursor->piece++, cursor->within = 0) {
        if (current(cursor)->skip)
            cursor->offset += current(cursor)->size;
        else if (cursor->within < current(cursor)->size)
            break;
    }
}

struct cursor cursor_start(const struct transfer *transfer)
{
    struct cursor cursor = {transfer, .offset = transfer->offset};
    advance(&cursor, 0);
    return cursor;
}

size_t cursor_run(const struct cursor *cursor, size_t most)
{
    size_t run = 0;
    for (size_t i = cursor->piece; i < cursor->transfer->count && run < most; i++) {
        const struct piece *piece = &cursor->transfer->pieces[i];
        if (piece->skip && piece->size > 0)
            break;
        run += piece->size - (i == cursor->piece ? cursor->within : 0);
    }
    return MIN(run, most);
}

void cursor_gather(struct cursor *cursor, char *to, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = MIN(size - done, current(cursor)->size - cursor->within);
        if (to)
            memcpy(to + done, (char *)current(cursor)->data + cursor->within, part);
        advance(cursor, part);
    }
}

void receiver_start(struct receiver *receiver, const struct transfer *transfer)
{
    receiver->cursor = cursor_start(transfer);
    XXH3_INITSTATE(&receiver->hash);
    for (size_t i = 0; transfer->checksums && i < transfer->count; i++)
        transfer->checksums[i] = XXH3_64bits("", 0);
}

static void hash_part(struct receiver *receiver, const char *bytes, size_t size)
{
    const struct cursor *cursor = &receiver->cursor;
    if (size == current(cursor)->size) {
        cursor->transfer->checksums[cursor->piece] = XXH3_64bits(bytes, size);
        return;
    }
    if (cursor->within == 0)
        XXH3_64bits_reset(&receiver->hash);
    XXH3_64bits_update(&receiver->hash, bytes, size);
    if (cursor->within + size == current(cursor)->size)
        cursor->transfer->checksums[cursor->piece] = XXH3_64bits_digest(&receiver->hash);
}

void receiver_take(struct receiver *receiver, const char *bytes, size_t size, bool deliver)
{
    struct cursor *cursor = &receiver->cursor;
    for (size_t done = 0, part; done < size; done += part) {
        const struct piece *piece = current(cursor);
        part = MIN(size - done, piece->size - cursor->within);
        if (cursor->transfer->checksums)
            hash_part(receiver, bytes + done, part);
        if (deliver && piece->data && cursor->transfer->pager)
            pager_fault(cursor->transfer->pager, (char *)piece->data + cursor->within, part);
        if (deliver && piece->data)
            memcpy((char *)piece->data + cursor->within, bytes + done, part);
        if (piece->sink)
            piece->sink->take(piece->sink, cursor->within, bytes + done, part);
        advance(cursor, part);
    }
}

int64_t transfer_end(const struct transfer *transfer)
{
    int64_t end = transfer->offset;
    for (size_t i = 0; i < transfer->count; i++)
        end += transfer->pieces[i].size;
    return end;
}

void transfer_make_checksums(const struct transfer *transfer)
{
    for (size_t i = 0; transfer->checksums && i < transfer->count; i++)
        transfer->checksums[i] = XXH3_64bits(transfer->pieces[i].data, transfer->pieces[i].size);
}

void transfer_from_memory(const struct transfer *transfer, const char *file)
{
    struct receiver receiver;
    receiver_start(&receiver, transfer);
    for (size_t run; (run = cursor_run(&receiver.cursor, SIZE_MAX)) > 0;)
        receiver_take(&receiver, file + receiver.cursor.offset, run, true);
}
