#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "sim/target/simulated/scheduler.h"

struct agent agent_create(struct world *world, int task, int role)
{
    const struct protocol *protocol = &world->launch->job.protocol;
    int tasks = world->supervisor;
    return (struct agent){
        world,
        task,
        role,
        role == HARNESS ? 0 : world->roles[role].incarnation,
        {world->segment},
        {&world->tasks[task].mailbox,
         protocol->deduplicate ? xcalloc(tasks, sizeof(struct last_received)) : NULL},
        .post_arena = {world->segment},
        .transport = transport_create(tasks, protocol->resend_after),
        .routes = xcalloc(tasks, sizeof(struct route))};
}

void agent_free(struct agent *agent)
{
    VEC_FREE(&agent->inbox.waiting);
    VEC_FREE(&agent->outbox.messages);
    free(agent->inbox.last_received);
    transport_free(&agent->transport);
    free(agent->routes);
}

static const char *share_text(struct agent *agent, const char *text)
{
    return text ? arena_copy(&agent->arena, text, strlen(text) + 1) : NULL;
}

void agent_record(struct agent *agent, struct record record)
{
    if (agent->role != HARNESS && record.kind != RECORD_FAULT)
        record.role = agent->role;
    record.second_job = agent->world->second_job;
    record.launch = agent->world->launch_index;
    record.time = scheduler_now(agent->world);
    record.text = share_text(agent, record.text);
    record.path = share_text(agent, record.path);
    record.name = share_text(agent, record.name);
    record.data = arena_copy(&agent->arena, record.data, record.size);
    stack_push(&agent->world->first->records, arena_copy(&agent->arena, &record, sizeof record));
}

void agent_abort(struct agent *agent, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(agent->world->fatal.text, sizeof agent->world->fatal.text, format, arguments);
    va_end(arguments);
    if (code)
        error_errno(&agent->world->fatal, code, "%s", agent->world->fatal.text);
    _exit(3);
}
