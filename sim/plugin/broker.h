/*
 * A broker is the process that stands between a plug-in and its callers, any of which may be
 * killed at any moment. Each question comes over a socket of its own, passed through one that all
 * callers inherit. So callers share no lock and no stream: half a question is dropped, and an
 * answer for a dead caller reaches nobody else.
 *
 * When the last holder of the shared socket is gone, however it ended, the broker kills the
 * plug-in and exits.
 */
#pragma once
#include "sim/plugin/server.h"

struct broker {
    int socket;
    pid_t pid, owner;
};

int broker_start(struct broker *broker, const struct program *program, struct error *error);

/*
 * From any thread of the owner, or of a process forked from it. NULL asks nothing, but has the
 * plug-in started. The answer is an object, with "error" if the plug-in failed, or NULL.
 */
json_t *broker_ask(const struct broker *broker, const json_t *question, int64_t timeout,
                   struct error *error);

/* Returns once the plug-in is gone. Does nothing in any process but the owner. */
void broker_stop(struct broker *broker);
