#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "sim/engine/scheduler.h"

struct agent agent_create(struct world *world, int task, int role)
{
    return (struct agent){world,
                          task,
                          role,
                          role == HARNESS ? 0 : world->roles[role].incarnation,
                          {world->segment},
                          {&world->tasks[task].mailbox},
                          .last_due = xcalloc(world->supervisor, sizeof(int64_t))};
}

void agent_free(struct agent *agent)
{
    VEC_FREE(&agent->inbox.waiting);
    VEC_FREE(&agent->outbox.messages);
    free(agent->last_due);
}

static const char *share_text(struct agent *agent, const char *text)
{
    return text ? arena_copy(&agent->arena, text, strlen(text) + 1) : NULL;
}

void agent_record(struct agent *agent, struct record record)
{
    if (agent->role != HARNESS)
        record.role = agent->role;
    record.launch = agent->world->launch_index;
    record.time = scheduler_now(agent->world);
    record.text = share_text(agent, record.text);
    record.path = share_text(agent, record.path);
    record.name = share_text(agent, record.name);
    record.data = arena_copy(&agent->arena, record.data, record.size);
    stack_push(&agent->world->records, arena_copy(&agent->arena, &record, sizeof record));
}

void agent_post(struct agent *agent, int to, int type, int64_t generation, const void *body,
                size_t size)
{
    struct world *world = agent->world;
    struct message *message = outbox_compose(&agent->outbox, &agent->arena, body, size);
    int64_t due =
        scheduler_now(world) + (agent->role == HARNESS ? 0 : scheduler_draw(world, COST_MESSAGE));
    agent->last_due[to] = due = MAX(due, agent->last_due[to]);
    message->type = type;
    message->from = agent->task;
    message->incarnation = agent->incarnation;
    message->generation = generation;
    message->due = due;
    stack_push(&world->tasks[to].mailbox, &message->link);
    scheduler_notify(world, to, type, due);
}

void agent_abort(struct agent *agent, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(agent->world->fatal.text, sizeof agent->world->fatal.text, format, arguments);
    va_end(arguments);
    _exit(3);
}

char *world_storage_root(const struct world *world, int role)
{
    return world->launch->storage == STORAGE_SHARED
               ? xstrdup(world->folder)
               : xasprintf("%s/%s", world->folder, world->launch->hosts.items[role]);
}
