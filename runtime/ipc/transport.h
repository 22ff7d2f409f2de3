/*
 * Sends a task's messages over a network that may lose them. Each gets a number, by which the
 * receiver's inbox knows a repeat. One that is not acknowledged is kept and sent again, and later
 * ones to the same task wait behind it, as on a TCP connection.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/vec.h"

struct packet {
    int to, type;
    int64_t generation;
    const void *body;
    size_t size;
    int64_t sequence; /* from 1, for each receiver; transport_send sets it */
};

struct network {
    /* Whether the receiver's host acknowledged the packet. */
    bool (*transmit)(struct network *network, const struct packet *packet);
    /* How often that task has been restarted. */
    int (*incarnation)(struct network *network, int task);
};

struct connection {
    int incarnation; /* of the receiver */
    int64_t sequence;
    VEC(struct packet) unacknowledged; /* they own their bodies */
    int64_t resend_at;                 /* of the first of those */
};

struct transport {
    int64_t resend_after; /* ns, or -1 for never */
    int tasks;
    struct connection *connections; /* by receiver */
    size_t unacknowledged;          /* on all of them */
};

struct transport transport_create(int tasks, int64_t resend_after);
void transport_free(struct transport *transport);

/* Never waits. */
void transport_send(struct transport *transport, struct network *network, struct packet packet,
                    int64_t now);
/* When the timer of the connection to that task runs out, or NEVER. */
int64_t transport_timer(const struct transport *transport, int task);
/* Serves the timers that have run out. It is called whatever else the task is waiting for. */
void transport_resend(struct transport *transport, struct network *network, int64_t now);
