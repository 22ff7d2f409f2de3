/*
 * Messages between processes, any of which may be killed at any instruction. All state is in one
 * shared segment (segment.h), and no lock is ever taken. A sender composes a message in memory that
 * it owns and pushes it onto the receiver's mailbox, a lock-free stack. The receiver drains that
 * into a private inbox, and marks each message as released so that its sender can reuse it.
 */
#pragma once
#include "runtime/base/vec.h"
#include "runtime/ipc/segment.h"
#include "runtime/ipc/stack.h"

struct message {
    struct link link;
    int type;              /* below 32, so that a set of types is a mask */
    int from, incarnation; /* the sender's task, and how often it has been restarted */
    atomic_bool released;
    int64_t generation;
    int64_t sequence; /* see transport.h; 0 in one from the environment */
    int64_t due;      /* it is not delivered before this time */
    size_t size, capacity;
    char body[];
};

/* A sender's private record of its messages, which it uses again once they are released. */
struct outbox {
    VEC(struct message *) messages;
    size_t cursor;
};

/* A message with that body. The caller fills in the rest, and pushes it onto a mailbox. */
struct message *outbox_compose(struct outbox *outbox, struct arena *arena, const void *body,
                               size_t size);

/* The last message that came from one task. */
struct last_received {
    int incarnation;
    int64_t sequence;
};

/* What a receiver has drained from its mailbox and not yet taken. */
struct inbox {
    struct stack *mailbox;
    struct last_received
        *last_received; /* by sender; if NULL, a message that comes twice is taken twice */
    VEC(struct message *) waiting;
};

/*
 * Takes the message of one of `types` that fell due first. If there is none yet, gives NULL and
 * lowers `next_due` to when there will be.
 */
struct message *inbox_take(struct inbox *inbox, uint32_t types, int64_t now, int64_t *next_due);

static inline void message_release(struct message *message)
{
    atomic_store(&message->released, true);
}
