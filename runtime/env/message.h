/* The types of message. Their bodies are in runtime/roles/payloads.h and runtime/plan/plan.h. */
#pragma once
#include <stdint.h>

enum message_type {
    /* From the environment. */
    MESSAGE_DIED,            /* to the coordinator: struct death */
    MESSAGE_STOP,            /* to every other role, once the chief has finished */
    MESSAGE_TERMINATE,       /* to the coordinator: SIGTERM */
    MESSAGE_END_OF_INPUT,    /* to the coordinator */
    MESSAGE_STORAGE_CHANGED, /* see watch_storage */
    MESSAGE_ACKNOWLEDGED,    /* see watch_acknowledgements */

    MESSAGE_HELLO, /* a restarted task is up */
    MESSAGE_RESET, /* drop all work; this generation begins */

    /* From here on a message counts only in the generation that it was sent in. */
    MESSAGE_READY,    /* answers RESET */
    MESSAGE_ASK,      /* to a ps, for its STATUS */
    MESSAGE_START,    /* to a ps: struct start_request */
    MESSAGE_STATUS,   /* from a ps: struct shard_status */
    MESSAGE_TICKET,   /* to a worker: struct ticket */
    MESSAGE_PULL,     /* struct pull, then param_values with only the ids */
    MESSAGE_VALUES,   /* struct pull, then param_values */
    MESSAGE_PUSH,     /* a ticket's id and batch count, then each batch and its gradient */
    MESSAGE_PUSHED,   /* to the coordinator: a ticket's id, and each parameter's version */
    MESSAGE_UPDATE,   /* to a ps: the admitted_batches of the next step */
    MESSAGE_PLAN,     /* struct plan_request */
    MESSAGE_HANDOVER, /* to a role's own saver: struct handover */
    MESSAGE_NOTE,     /* between the roles at an exchange row: struct note */
    MESSAGE_FINISHED, /* to the coordinator: struct plan_outcome */
    MESSAGE_ROWS,     /* between the ps of a resharding restore: struct rows_header */
};

#define TYPE(name) (UINT32_C(1) << MESSAGE_##name)

struct death {
    int role, incarnation;
};
