/* The faults of the network. */
#include "sim/faults/kit.h"

struct settings {
    int to;
    unsigned types; /* from MESSAGE_HELLO on: the environment's own come first, and are no choice */
    int64_t delay;
};

static const struct key message_keys[] = {
    {"to", &key_roles, OWN(to), "all", "only those to this role"},
    {"types", &key_set, OWN(types), "all", "only those of these types",
     .choices = message_type_names + MESSAGE_HELLO},
    {0},
};

static int finish_messages(struct binder *binder, const struct node *node, void *target)
{
    const struct fault *fault = target;
    if (fault->role != ALL_ROLES && fault->role == SETTINGS(fault)->to)
        return reject(binder, node_near(node, "to"),
                      "a role's messages to itself cross no network");
    return 0;
}

static const struct section message_section = {"a fault", message_keys, finish_messages};
#define MESSAGE_KEYS                                                                               \
    {                                                                                              \
        NULL, &key_include, .section = &message_section                                            \
    }
#define IDLE "no such message was sent while it lasted"

static bool strikes(struct agent *agent, const struct fault *fault, const struct passage *passage)
{
    const struct settings *settings = SETTINGS(fault);
    if (!(settings->types << MESSAGE_HELLO >> passage->type & 1) ||
        (settings->to != ALL_ROLES && settings->to != passage->receiver) ||
        !fault_strike(agent, fault))
        return false;
    agent_record(agent, (struct record){.kind = RECORD_MESSAGE,
                                        .peer = passage->receiver,
                                        .name = message_type_names[passage->type],
                                        .text = fault->text});
    return true;
}

static const struct key delay_keys[] = {
    VICTIM_KEY("delay_messages", "the messages that it sends arrive late"),
    DELAY_KEY("added to each"),
    MESSAGE_KEYS,
    SPAN_KEYS,
    MOMENT_KEYS,
    {0},
};

static void delay(struct agent *agent, const struct fault *fault, struct passage *passage)
{
    if (strikes(agent, fault, passage))
        passage->delay += SETTINGS(fault)->delay;
}

static const struct fault_type delay_messages = {
    {"delayed messages", delay_keys},
    IDLE,
    .message = delay,
};
REGISTER_FAULT(delay_messages)

static const struct key drop_keys[] = {
    VICTIM_KEY("drop_messages", "its next message is lost; see protocol.resend_after"),
    MESSAGE_KEYS,
    SPAN_KEYS,
    MOMENT_KEYS,
    {0},
};

static void drop(struct agent *agent, const struct fault *fault, struct passage *passage)
{
    if (!strikes(agent, fault, passage))
        return;
    passage->lost = true;
    if (fault->times < 0)
        passage->down_until = fault_end(agent->world, fault);
}

static const struct fault_type drop_messages = {
    {"dropped messages", drop_keys, strike_once_by_default},
    IDLE,
    .message = drop,
};
REGISTER_FAULT(drop_messages)

static const struct key repeat_keys[] = {
    VICTIM_KEY("repeat_messages", "its next message comes twice; see protocol.deduplicate"),
    MESSAGE_KEYS,
    SPAN_KEYS,
    MOMENT_KEYS,
    {0},
};

static void repeat(struct agent *agent, const struct fault *fault, struct passage *passage)
{
    if (strikes(agent, fault, passage))
        passage->copies++;
}

static const struct fault_type repeat_messages = {
    {"repeated messages", repeat_keys, strike_once_by_default},
    IDLE,
    .message = repeat,
};
REGISTER_FAULT(repeat_messages)
