/*
 * Processes that share out numbered items, and send back JSON. Each is single-threaded and stays
 * small, since every role of every run is forked from it.
 */
#pragma once
#include <jansson.h>

#include "sim/scenario/document.h"

struct hand; /* one of the processes, as it sees itself */

struct crew_job {
    int size;
    int64_t items;
    int64_t deadline; /* monotonic; after it no item is begun */
    void *context;
    /* In a hand. A failure ends the whole job. */
    int (*work)(void *context, int64_t item, struct hand *hand, struct error *error);
    /* In the caller, for each message; the reference is borrowed. */
    void (*receive)(void *context, json_t *message, int64_t finished);
};

struct crew_end {
    int64_t finished; /* items */
    char *culprit;    /* the script that a hand failed or died on, or NULL; the caller frees it */
};

/* Ctrl-C and the deadline are no failure. No process is left, whatever happens. */
int crew_run(const struct crew_job *job, struct crew_end *end, struct error *error);

/* Takes the message over. */
void hand_send(struct hand *hand, json_t *message);
/* Says what is about to run, for crew_end. */
void hand_announce(struct hand *hand, const struct node *script);
/* An item that heeds this does not count as finished. */
bool hand_must_stop(struct hand *hand);
