/*
 * What carries messages. Those from one task to another arrive in the order of their sending, so
 * one that is held up holds up the rest, as on a TCP connection.
 */
#pragma once
#include "sim/target/simulated/world.h"

/* A role's own message, which is open to faults if it leaves the role's process. */
void network_send(struct agent *agent, int to, int type, int64_t generation, const void *body,
                  size_t size);
/*
 * When the task's transport next has a message to send again, or NEVER. Tries that an outage is
 * sure to swallow are left out, so that one without end leaves nothing to wait for: a proved hang.
 */
int64_t network_next_resend(const struct agent *agent);
/* Runs the transport's timers if that time has come. No other task runs meanwhile. */
void network_resend(struct agent *agent);
/* One from the environment, which no fault touches. */
void network_post(struct agent *agent, int to, int type, const void *body, size_t size);
/* Wakes those who watch the storage. */
void network_announce_change(struct agent *agent);
/* Has the task itself hear of a change to storage at that time. */
void network_remind(struct agent *agent, int64_t time);
