#include "runtime/env/task.h"

void task_send(struct task *task, int to, enum message_type type, const void *body, size_t size)
{
    task->env->send(task->env, to, type, task->generation, body, size);
}

static const struct message *next_message(struct task *task, uint32_t types, const char *reason)
{
    const struct message *message;
    do {
        if (task->current)
            message_release(task->current);
        message = task->current = task->env->receive(task->env, types, reason);
    } while (message && message->type >= MESSAGE_READY && message->generation != task->generation);
    return message;
}

const struct message *task_receive(struct task *task, uint32_t types, const char *reason)
{
    for (;;) {
        const struct message *message = next_message(task, types | task->urgent_types, reason);
        if (task->urgent_types >> message->type & 1 && task->on_urgent(task, message))
            return NULL;
        if (types >> message->type & 1)
            return message;
    }
}

const struct message *task_receivef(struct task *task, uint32_t types, const char *reason, ...)
{
    char text[256];
    FORMAT_INTO(text, reason);
    return task_receive(task, types, text);
}

bool task_await_acknowledgements(struct task *task, const char *reason)
{
    /* A wait that was interrupted leaves its message behind, so ask again after each. */
    while (task->env->watch_acknowledgements(task->env))
        if (!task_receive(task, TYPE(ACKNOWLEDGED), reason))
            return false;
    return true;
}

bool task_poll(struct task *task)
{
    for (const struct message *message; (message = next_message(task, task->urgent_types, NULL));)
        if (task->on_urgent(task, message))
            return false;
    return true;
}

void task_report(struct task *task, struct event event)
{
    event.generation = task->generation;
    task->env->report(task->env, &event);
}

void task_warn(struct task *task, uint32_t origin, const char *format, ...)
{
    char text[2048];
    FORMAT_INTO(text, format);
    task_report(task, (struct event){EVENT_WARNING, .text = text, .origin = origin});
}

void task_exit(struct task *task, enum role_exit how)
{
    task->env->exit(task->env, how);
    die("a role outlived its exit");
}

void task_fail(struct task *task, uint32_t origin, const char *format, ...)
{
    char text[2048];
    FORMAT_INTO(text, format);
    task_report(task, (struct event){EVENT_FAILED, .text = text, .origin = origin});
    task_exit(task, ROLE_FAILED);
}

void task_decide(struct task *task, enum decision_kind kind, const void *query, void *answer)
{
    struct error error;
    if (task->env->decide(task->env, &task->job->protocol.decisions[kind], kind, query, answer,
                          &error) == 0)
        return;
    task_report(task, (struct event){EVENT_DECISION_FAILED, .text = error.text,
                                     .origin = error.origin + kind});
    task_exit(task, ROLE_FAILED);
}
