#include "runtime/ipc/transport.h"

#include "runtime/base/clock.h"

struct transport transport_create(int tasks, int64_t resend_after)
{
    return (struct transport){resend_after, tasks, xcalloc(tasks, sizeof(struct connection))};
}

static void forget_first(struct transport *transport, struct connection *connection)
{
    free((void *)connection->unacknowledged.items[0].body);
    VEC_REMOVE(&connection->unacknowledged, 0);
    transport->unacknowledged--;
}

static void forget_all(struct transport *transport, struct connection *connection)
{
    while (connection->unacknowledged.count > 0)
        forget_first(transport, connection);
}

void transport_free(struct transport *transport)
{
    for (int task = 0; task < transport->tasks; task++) {
        forget_all(transport, &transport->connections[task]);
        VEC_FREE(&transport->connections[task].unacknowledged);
    }
    free(transport->connections);
}

/* A restarted task has a new connection, and never gets what was sent before its restart. */
static struct connection *connect_to(struct transport *transport, struct network *network, int task)
{
    struct connection *connection = &transport->connections[task];
    int incarnation = network->incarnation(network, task);
    if (connection->incarnation != incarnation)
        forget_all(transport, connection);
    connection->incarnation = incarnation;
    return connection;
}

void transport_send(struct transport *transport, struct network *network, struct packet packet,
                    int64_t now)
{
    struct connection *connection = connect_to(transport, network, packet.to);
    packet.sequence = ++connection->sequence;
    if (connection->unacknowledged.count == 0) {
        if (network->transmit(network, &packet) || transport->resend_after < 0)
            return;
        connection->resend_at = now + transport->resend_after;
    }
    packet.body = packet.size ? xmemdup(packet.body, packet.size) : NULL;
    VEC_PUSH(&connection->unacknowledged, packet);
    transport->unacknowledged++;
}

int64_t transport_timer(const struct transport *transport, int task)
{
    const struct connection *connection = &transport->connections[task];
    return connection->unacknowledged.count > 0 ? connection->resend_at : NEVER;
}

void transport_resend(struct transport *transport, struct network *network, int64_t now)
{
    for (int task = 0; task < transport->tasks && transport->unacknowledged > 0; task++) {
        if (transport_timer(transport, task) > now)
            continue;
        struct connection *connection = connect_to(transport, network, task);
        while (connection->unacknowledged.count > 0 &&
               network->transmit(network, &connection->unacknowledged.items[0]))
            forget_first(transport, connection);
        connection->resend_at = now + transport->resend_after;
    }
}
