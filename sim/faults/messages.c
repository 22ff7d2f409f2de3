/* The faults of the network. */
#include "runtime/env/message.h"
#include "sim/faults/descriptor.h"

struct message_settings {
    int to;
    unsigned types; /* counted from MESSAGE_HELLO, since the harness's own cannot be chosen */
    int64_t delay;
};
#define SETTINGS_TYPE struct message_settings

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
#define MESSAGE_KEYS ROW(NULL, &key_include, .section = &message_section)
#define NO_EFFECT "no such message was sent while it lasted"

static bool strikes(struct caller *caller, const struct fault *fault,
                    const struct delivery *delivery)
{
    const struct message_settings *settings = SETTINGS(fault);
    if (!(settings->types << MESSAGE_HELLO >> delivery->type & 1) ||
        (settings->to != ALL_ROLES && settings->to != delivery->receiver) ||
        !fault_strike(caller, fault))
        return false;
    history_append(caller, (struct record){.kind = RECORD_MESSAGE,
                                           .peer = delivery->receiver,
                                           .name = message_type_names[delivery->type],
                                           .text = fault->text});
    return true;
}

static const struct key delay_keys[] = {
    VICTIM_KEY("delay_messages", "the messages that it sends arrive late"),
    DELAY_KEY("added to each"),
    MESSAGE_KEYS,
    CONDITION_KEYS,
    {0},
};

static void delay(struct caller *caller, const struct fault *fault, struct delivery *delivery)
{
    if (strikes(caller, fault, delivery))
        delivery->delay += SETTINGS(fault)->delay;
}

FAULT_TYPE(delay_messages) = {
    {"delayed messages", delay_keys},
    NO_EFFECT,
    .needs = TARGET_MESSAGES,
    .search = {14, FAMILY_TIMING, 2,
               "{delay_messages: $victim, delay: $time, " ANY_SPAN ", $moment}"},
    .message = delay,
};

static const struct key drop_keys[] = {
    VICTIM_KEY("drop_messages", "its next message is lost; see protocol.resend_after"),
    MESSAGE_KEYS,
    CONDITION_KEYS,
    {0},
};

static void drop(struct caller *caller, const struct fault *fault, struct delivery *delivery)
{
    if (!strikes(caller, fault, delivery))
        return;
    delivery->lost = true;
    if (fault->times < 0)
        delivery->down_until = fault_end(caller->live, fault);
}

FAULT_TYPE(drop_messages) = {
    {"dropped messages", drop_keys, strike_once_by_default},
    NO_EFFECT,
    .needs = TARGET_MESSAGES,
    .search = {15, FAMILY_MESSAGES, 1, "{drop_messages: $victim, times: $count, $moment}"},
    .message = drop,
};

static const struct key repeat_keys[] = {
    VICTIM_KEY("repeat_messages", "its next message comes twice; see protocol.deduplicate"),
    MESSAGE_KEYS,
    CONDITION_KEYS,
    {0},
};

static void repeat(struct caller *caller, const struct fault *fault, struct delivery *delivery)
{
    if (strikes(caller, fault, delivery))
        delivery->copies++;
}

FAULT_TYPE(repeat_messages) = {
    {"repeated messages", repeat_keys, strike_once_by_default},
    NO_EFFECT,
    .needs = TARGET_MESSAGES,
    .search = {16, FAMILY_MESSAGES, 1, "{repeat_messages: $victim, times: $count, $moment}"},
    .message = repeat,
};
