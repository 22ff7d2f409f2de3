/* What a state lost, in words. */
#include <inttypes.h>

#include "sim/disk/internal.h"

enum { MOST_PHRASES = 6 };

static char *describe_data(const struct disk_state *state, const struct disk_entry *entry)
{
    const struct disk_op *op = disk_log_op(state->log, entry->loss.op);
    struct disk_content whole;
    content_build(state->log, entry->node, state->after, &(struct disk_loss){0}, &whole);
    VEC_FREE(&whole.extents);
    switch (entry->loss.kind) {
    case DISK_TORN_WRITE:
        return xasprintf("a write to %s stopped after %" PRIu64 " of its %" PRIu64 " bytes",
                         entry->path, entry->loss.bytes, op->size);
    case DISK_LOST_ZEROS:
        if (entry->size < whole.size)
            return xasprintf("%s has %" PRIu64 " of its %" PRIu64 " bytes, and ends in zeros",
                             entry->path, entry->size, whole.size);
        return xasprintf("%s has its length, but zeros in place of unsynced data", entry->path);
    case DISK_LOST_HOLE:
        return xasprintf("%s lacks the %" PRIu64 " bytes written at %" PRIu64, entry->path,
                         op->size, op->offset);
    default:
        if (entry->size == 0)
            return xasprintf("%s is empty (%" PRIu64 " bytes were written)", entry->path,
                             whole.size);
        if (entry->size < whole.size && op->kind == DISK_WRITE)
            return xasprintf("%s has %" PRIu64 " of its %" PRIu64 " bytes", entry->path,
                             entry->size, whole.size);
        return xasprintf("%s holds older data", entry->path);
    }
}

void disk_state_losses(const struct disk_state *state, strings *phrases)
{
    VEC_EACH (entry, &state->entries)
        if (entry->loss.kind != DISK_LOST_NOTHING)
            VEC_PUSH(phrases, describe_data(state, entry));
    VEC_EACH (index, &state->lost_names) {
        char *call = disk_op_describe(state->log, *index);
        VEC_PUSH(phrases, xasprintf("\"%s\" was undone", call));
        free(call);
    }
}

char *disk_state_describe(const struct disk_state *state)
{
    strings phrases = {0};
    disk_state_losses(state, &phrases);
    struct buffer text = {0};
    for (size_t i = 0; i < phrases.count && i < MOST_PHRASES; i++)
        buffer_printf(&text, "%s%s", i ? "; " : "", phrases.items[i]);
    if (phrases.count == 0)
        buffer_printf(&text, "nothing was lost");
    if (phrases.count > MOST_PHRASES)
        buffer_printf(&text, "; and %zu more", phrases.count - MOST_PHRASES);
    strings_free(&phrases);
    return buffer_take(&text);
}
