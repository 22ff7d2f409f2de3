/*
 * The network. Messages from one task to another arrive in the order of their sending, so
 * one that is held up holds up the rest, as on a TCP connection.
 */
#pragma once
#include "sim/target/simulated/simulated.h"

/* Sends a role's own message. Faults can strike it if it leaves the role's process. */
void network_send(struct sim_task *self, int to, int type, int64_t generation, const void *body,
                  size_t size);
/*
 * Returns when the task's transport next resends a message, or NEVER. Tries that are sure to be
 * lost are left out, so that an endless outage leaves nothing to wait for and shows as a hang.
 */
int64_t network_next_resend(const struct sim_task *self);
/* Runs the transport's timers if that time has come. No other task runs meanwhile. */
void network_resend(struct sim_task *self);
/* Sends a message from the harness, which no fault touches. */
void network_post(struct sim_task *self, int to, int type, const void *body, size_t size);
/* Wakes those who watch the storage. */
void network_announce_change(struct sim_task *self);
/* Wakes the task at that time, if it watches the storage. */
void network_remind(struct sim_task *self, int64_t time);
