#include "runtime/ipc/mailbox.h"

static struct message *find_released(struct outbox *outbox, size_t size)
{
    for (size_t tried = 0; tried < outbox->messages.count; tried++) {
        outbox->cursor = (outbox->cursor + 1) % outbox->messages.count;
        struct message *message = outbox->messages.items[outbox->cursor];
        if (atomic_load(&message->released) && message->capacity >= size)
            return message;
    }
    return NULL;
}

struct message *outbox_compose(struct outbox *outbox, struct arena *arena, const void *body,
                               size_t size)
{
    struct message *message = find_released(outbox, size);
    if (!message) {
        size_t capacity = 256;
        while (capacity < size)
            capacity *= 2;
        message = arena_allocate(arena, sizeof *message + capacity);
        message->capacity = capacity;
        VEC_PUSH(&outbox->messages, message);
    }
    atomic_store(&message->released, false);
    message->size = size;
    if (size > 0)
        memcpy(message->body, body, size);
    return message;
}

/* Each incarnation of a task numbers its messages upwards, and they arrive in that order. */
static bool is_repeat(struct inbox *inbox, const struct message *message)
{
    if (!inbox->last_received || message->sequence == 0)
        return false;
    struct last_received *last = &inbox->last_received[message->from];
    if (message->incarnation == last->incarnation && message->sequence <= last->sequence)
        return true;
    *last = (struct last_received){message->incarnation, message->sequence};
    return false;
}

static void drain(struct inbox *inbox)
{
    for (struct link *item = stack_drain(inbox->mailbox), *next; item; item = next) {
        struct message *message = (struct message *)item;
        next = item->next; /* its sender may use it again as soon as it is released */
        if (is_repeat(inbox, message))
            message_release(message);
        else
            VEC_PUSH(&inbox->waiting, message);
    }
}

struct message *inbox_take(struct inbox *inbox, uint32_t types, int64_t now, int64_t *next_due)
{
    drain(inbox);
    struct message **first = NULL;
    VEC_EACH (each, &inbox->waiting)
        if (types >> (*each)->type & 1 && (!first || (*each)->due < (*first)->due))
            first = each;
    if (!first)
        return NULL;
    struct message *message = *first;
    if (message->due > now) {
        *next_due = message->due < *next_due ? message->due : *next_due;
        return NULL;
    }
    VEC_REMOVE(&inbox->waiting, first - inbox->waiting.items);
    return message;
}
