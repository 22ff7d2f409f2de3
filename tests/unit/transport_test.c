#include "runtime/base/clock.h"
#include "runtime/base/rng.h"
#include "runtime/ipc/mailbox.h"
#include "runtime/ipc/transport.h"
#include "tests/support/test.h"

enum { RESEND_AFTER = 10 };

/* Carries packets to one receiver, and loses and repeats them at these rates in a hundred. */
struct bad_network {
    struct network table;
    uint64_t rng, losses, repeats;
    int sender_incarnation, receiver_incarnation;
    struct arena arena;
    struct outbox outbox;
    struct stack mailbox;
    struct last_received last;
    struct inbox inbox;
    struct transport transport;
};

static bool transmit(struct network *table, const struct packet *packet)
{
    struct bad_network *network = (struct bad_network *)table;
    if (rng_below(&network->rng, 100) < network->losses)
        return false;
    for (int copies = 1 + (rng_below(&network->rng, 100) < network->repeats); copies-- > 0;) {
        struct message *message =
            outbox_compose(&network->outbox, &network->arena, packet->body, packet->size);
        message->incarnation = network->sender_incarnation;
        message->sequence = packet->sequence;
        stack_push(&network->mailbox, &message->link);
    }
    return true;
}

static int incarnation(struct network *table, int task)
{
    (void)task;
    return ((struct bad_network *)table)->receiver_incarnation;
}

static void network_open(struct bad_network *network, int64_t resend_after)
{
    struct error error;
    *network = (struct bad_network){{transmit, incarnation},
                                    .arena = {segment_create(SEGMENT_USUAL, &error)},
                                    .inbox = {&network->mailbox, &network->last},
                                    .transport = transport_create(1, resend_after)};
    REQUIRE(network->arena.segment);
}

static void network_close(struct bad_network *network)
{
    transport_free(&network->transport);
    VEC_FREE(&network->inbox.waiting);
    VEC_FREE(&network->outbox.messages);
    segment_destroy(network->arena.segment);
}

static void send_number(struct bad_network *network, int number, int64_t now)
{
    transport_send(&network->transport, &network->table,
                   (struct packet){.body = &number, .size = sizeof number}, now);
}

/* -1 if none has come. */
static int take_number(struct bad_network *network)
{
    int number = -1;
    struct message *message = inbox_take(&network->inbox, 1, 0, &(int64_t){NEVER});
    if (message) {
        memcpy(&number, message->body, sizeof number);
        message_release(message);
    }
    return number;
}

TEST(transport, each_message_is_heard_once_and_in_order_whatever_is_lost_or_repeated)
{
    enum { COUNT = 100 };
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct bad_network network;
        network_open(&network, RESEND_AFTER);
        network.rng = seed;
        network.losses = 4 * seed;
        network.repeats = 50;
        int heard = 0;
        for (int now = 0; now < COUNT || transport_timer(&network.transport, 0) != NEVER; now++) {
            if (now < COUNT)
                send_number(&network, now, now);
            transport_resend(&network.transport, &network.table, now);
            for (int number; (number = take_number(&network)) >= 0; heard++)
                EXPECT_INT(number, heard);
        }
        EXPECT_INT(heard, COUNT);
        network_close(&network);
    }
}

TEST(transport, a_lost_message_is_sent_again_on_time_unless_its_receiver_was_restarted)
{
    for (int restarts = 0; restarts < 2; restarts++) {
        struct bad_network network;
        network_open(&network, RESEND_AFTER);
        network.losses = 100;
        send_number(&network, 7, 0);
        network.losses = 0;
        network.receiver_incarnation = restarts;
        transport_resend(&network.transport, &network.table, RESEND_AFTER - 1);
        EXPECT_INT(take_number(&network), -1);
        transport_resend(&network.transport, &network.table, RESEND_AFTER);
        EXPECT_INT(take_number(&network), restarts ? -1 : 7);
        EXPECT_INT(transport_timer(&network.transport, 0), NEVER);
        network_close(&network);
    }
}

TEST(transport, a_restarted_sender_numbers_anew_and_is_heard)
{
    struct bad_network network;
    network_open(&network, RESEND_AFTER);
    send_number(&network, 1, 0);
    transport_free(&network.transport);
    network.transport = transport_create(1, RESEND_AFTER);
    network.sender_incarnation++;
    send_number(&network, 2, 0);
    EXPECT_INT(take_number(&network), 1);
    EXPECT_INT(take_number(&network), 2);
    network_close(&network);
}
