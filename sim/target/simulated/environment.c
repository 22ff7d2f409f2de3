/* The `struct env` through which each task of a role reaches time, messages and files. */
#include <stddef.h>

#include "runtime/base/allocator.h"
#include "runtime/io/client.h"
#include "runtime/model/transfer.h"
#include "runtime/roles/roles.h"
#include "sim/history/observe.h"
#include "sim/target/simulated/executor.h"
#include "sim/target/simulated/network.h"
#include "sim/target/simulated/scheduler.h"
#include "sim/target/simulated/storage.h"

enum { LAUNCH_IDS_PER_JOB = 0x1000 };

struct environment {
    struct env table;
    struct sim_task task;
    struct role_storage storage;
    struct file_client client;
};

static struct sim_task *task_of(struct env *env)
{
    return &((struct environment *)env)->task;
}

static int64_t env_now(struct env *env)
{
    return scheduler_now(task_of(env)->sim);
}

static void env_sleep(struct env *env, int64_t ns)
{
    scheduler_sleep(task_of(env), ns);
}

static void env_compute(struct env *env, int64_t ns)
{
    scheduler_compute(task_of(env), ns);
}

static void env_send(struct env *env, int task, int type, int64_t generation, const void *body,
                     size_t size)
{
    scheduler_spend(task_of(env), COST_CALL);
    network_send(task_of(env), task, type, generation, body, size);
}

static struct message *env_receive(struct env *env, uint32_t types, const char *reason)
{
    sim_task_slot(task_of(env))->version_wait = env->version_wait;
    return scheduler_receive(task_of(env), types, reason);
}

static void env_watch_storage(struct env *env)
{
    atomic_store(&sim_task_slot(task_of(env))->watching, true);
}

static bool env_watch_acknowledgements(struct env *env)
{
    struct sim_task *self = task_of(env);
    self->watches_acknowledgements = self->transport.unacknowledged > 0;
    return self->watches_acknowledgements;
}

static void env_hold_file(struct env *env, int handle)
{
    struct sim_launch *sim = task_of(env)->sim;
    /* In free mode a kill between the two must not leave the next chief locked out by this one. */
    atomic_store(&sim->holds_file, true);
    sim->executor->hold_file(task_of(env), handle);
}

static bool env_holds_file(struct env *env)
{
    return atomic_load(&task_of(env)->sim->holds_file);
}

static void env_point(struct env *env, const char *name)
{
    struct sim_task *self = task_of(env);
    scheduler_spend(self, COST_CALL);
    history_append(&self->caller, (struct record){.kind = RECORD_POINT, .name = name});
    scheduler_arrive(self, name);
}

static void env_step_done(struct env *env, int64_t step)
{
    scheduler_await_faults(task_of(env),
                           faults_notice(&task_of(env)->caller, AFTER_STEP, NULL, step));
}

static void measure_heap(const struct sim_task *self)
{
    _Atomic int64_t *peak = &self->sim->roles[self->caller.role].heap;
    int64_t in_use = self->sim->live.options->measure_heap ? allocator_in_use() : -1;
    if (in_use > atomic_load(peak))
        atomic_store(peak, in_use);
}

static const struct observed *observe(struct sim_task *self, const struct event *event)
{
    const struct model *model = &self->sim->live.spec->job.model;
    bool digests = !self->sim->live.options->unobserved;
    if (!event->store && !event->weights)
        return NULL;
    struct observed *state = arena_allocate(&self->caller.arena, observed_size(model));
    if (event->store)
        observe_store(event->store, digests, state);
    else
        observe_weights(event->weights, model, digests, state);
    return state;
}

static void env_report(struct env *env, const struct event *event)
{
    struct sim_task *self = task_of(env);
    struct role_storage *storage = &((struct environment *)env)->storage;
    struct record record = {.kind = event->kind,
                            .peer = event->peer,
                            .generation = event->generation,
                            .plan = event->plan,
                            .step = event->step,
                            .ticket = event->ticket,
                            .bytes = event->bytes,
                            .source = event->source,
                            .status = event->status,
                            .start = event->start,
                            .part = event->part,
                            .value = event->value,
                            .text = event->text,
                            .origin = event->origin,
                            .path = event->path,
                            .name = event->name,
                            .state = observe(self, event),
                            .data = event->data,
                            .size = event->size};
    if (event->kind == EVENT_WROTE || event->kind == EVENT_READ)
        record.content = event->kind == EVENT_WROTE ? storage->last_written : storage->last_read;
    /* The reference of a warm start begins from the values themselves. */
    AUTO(buffer_free) struct buffer values = {0};
    if (event->kind == EVENT_TAKEN && !self->sim->live.options->unobserved &&
        self->sim->storage->warm_start_follows)
        store_pack(event->store, STATE_ALL, false, WHOLE_MODEL, &values);
    if (event->kind == EVENT_WROTE && event->part != PART_SEAL)
        storage_decode_written(storage, event->path, &values);
    if (values.size > 0) {
        record.data = values.data;
        record.size = values.size;
    }
    history_append(&self->caller, record);
    if (event->kind == EVENT_RETURNED || event->kind == EVENT_STARTED)
        measure_heap(self);
    save_moments_after_event(self, event);
}

static int env_decide(struct env *env, const struct decision *decision, enum decision_kind kind,
                      const void *query, void *answer, struct error *error)
{
    /* A plug-in has a time limit of its own. */
    struct task_slot *slot = sim_task_slot(task_of(env));
    atomic_store(&slot->outside, true);
    int status = decision_make(decision, kind, query, answer, error);
    atomic_fetch_add(&task_of(env)->sim->schedule.heartbeat, 1);
    atomic_store(&slot->outside, false);
    return status;
}

static void *env_allocate(struct env *env, size_t size)
{
    return task_of(env)->sim->executor->allocate(task_of(env), size);
}

static void env_exit(struct env *env, enum role_exit how)
{
    struct sim_task *self = task_of(env);
    struct role_slot *slot = &self->sim->roles[env->role];
    role_close_guards(self->sim, env->role);
    measure_heap(self);
    slot->exit = how;
    atomic_store(&slot->exited, true);
    self->sim->executor->exit(self);
}

void environment_run(struct sim_task *task)
{
    struct environment *environment =
        (struct environment *)((char *)task - offsetof(struct environment, task));
    scheduler_enter(&environment->task);
    task_main(&environment->table, &environment->task.sim->live.spec->job);
}

struct sim_task *environment_create(struct sim_launch *sim, int task, int role)
{
    struct environment *environment = xmalloc(sizeof *environment);
    environment->task = sim_task_create(sim, task, role);
    environment->task.env = &environment->table;
    storage_init(&environment->storage, &environment->task);
    const struct protocol *protocol = &sim->live.spec->job.protocol;
    file_client_init(&environment->client, &environment->storage.table,
                     protocol->short_writes == SHORT_WRITES_FINISH, protocol->revalidate);
    environment->table = (struct env){
        .role = role,
        .task = task,
        .incarnation = environment->task.incarnation,
        .launch_id = sim->live.index + 1 + (int64_t)sim->live.second_job * LAUNCH_IDS_PER_JOB,
        .files = &environment->client.table,
        .now = env_now,
        .sleep = env_sleep,
        .compute = env_compute,
        .send = env_send,
        .receive = env_receive,
        .watch_storage = env_watch_storage,
        .watch_acknowledgements = env_watch_acknowledgements,
        .hold_file = env_hold_file,
        .holds_file = env_holds_file,
        .point = env_point,
        .step_done = env_step_done,
        .report = env_report,
        .decide = env_decide,
        .allocate = env_allocate,
        .exit = env_exit,
    };
    return &environment->task;
}
