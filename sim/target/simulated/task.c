#include <sched.h>

#include "runtime/roles/roles.h"
#include "sim/target/simulated/executor.h"

int role_tasks(const struct job *job, int role, int tasks[MAX_ROLE_TASKS])
{
    int count = 0;
    tasks[count++] = role;
    if (role == cluster_chief(&job->cluster))
        tasks[count++] = coordinator_task(&job->cluster);
    for (int saver = 0; saver < savers_per_role(job); saver++)
        if (task_exists(job, saver_task(job, role, saver)))
            tasks[count++] = saver_task(job, role, saver);
    return count;
}

/* The wait has a limit, because the task that holds the guard may have died. */
static void close_guard(struct task_slot *slot)
{
    int64_t deadline = monotonic_ns() + 5 * SECOND;
    for (int open = GUARD_OPEN;
         !atomic_compare_exchange_strong(&slot->guard, &open, GUARD_CLOSED) && open == GUARD_HELD &&
         monotonic_ns() < deadline;
         open = GUARD_OPEN)
        sched_yield();
}

void role_close_guards(struct sim_launch *sim, int role)
{
    int tasks[MAX_ROLE_TASKS];
    for (int i = role_tasks(&sim->live.spec->job, role, tasks); i-- > 0;)
        close_guard(&sim->tasks[tasks[i]]);
}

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
    self->sim->executor->exit(self);
}
