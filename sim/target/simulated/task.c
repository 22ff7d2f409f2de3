#include <unistd.h>

#include "sim/target/simulated/simulated.h"

struct sim_task sim_task_create(struct sim_launch *sim, int id, int role)
{
    const struct protocol *protocol = &sim->live.spec->job.protocol;
    int tasks = sim->schedule.supervisor;
    struct segment *segment = sim->live.run->segment;
    return (struct sim_task){
        .caller = {&sim->live, role, {segment}},
        .sim = sim,
        .id = id,
        .incarnation = role == HARNESS ? 0 : sim->roles[role].incarnation,
        .inbox = {&sim->tasks[id].mailbox,
                  protocol->deduplicate ? xcalloc(tasks, sizeof(struct last_received)) : NULL},
        .post_arena = {segment},
        .transport = transport_create(tasks, protocol->resend_after),
        .routes = xcalloc(tasks, sizeof(struct route)),
    };
}

void sim_task_free(struct sim_task *self)
{
    VEC_FREE(&self->inbox.waiting);
    VEC_FREE(&self->outbox.messages);
    free(self->inbox.last_received);
    transport_free(&self->transport);
    free(self->routes);
}

void sim_task_abort(struct sim_task *self, int code, const char *format, ...)
{
    FORMAT_INTO(self->sim->fatal.text, format);
    if (code)
        error_errno(&self->sim->fatal, code, "%s", self->sim->fatal.text);
    _exit(3);
}
