#include "sim/target/simulated/environment.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/base/allocator.h"
#include "runtime/io/client.h"
#include "runtime/model/transfer.h"
#include "runtime/roles/roles.h"
#include "sim/history/observe.h"
#include "sim/target/simulated/faults.h"
#include "sim/target/simulated/network.h"
#include "sim/target/simulated/scheduler.h"
#include "sim/target/simulated/storage.h"

enum { LAUNCH_IDS_PER_JOB = 0x1000 };

struct environment {
    struct env table;
    struct agent agent;
    struct role_storage storage;
    struct file_client client;
};

/* Only a coverage build has it. A role never runs exit handlers, which are the harness's. */
void __gcov_dump(void) __attribute__((weak));

static struct agent *agent_of(struct env *env)
{
    return &((struct environment *)env)->agent;
}

static int64_t env_now(struct env *env)
{
    return scheduler_now(agent_of(env)->world);
}

static void env_sleep(struct env *env, int64_t ns)
{
    scheduler_sleep(agent_of(env), ns);
}

static void env_compute(struct env *env, int64_t ns)
{
    scheduler_compute(agent_of(env), ns);
}

static void env_send(struct env *env, int task, int type, int64_t generation, const void *body,
                     size_t size)
{
    scheduler_spend(agent_of(env), COST_CALL);
    network_send(agent_of(env), task, type, generation, body, size);
}

static struct message *env_receive(struct env *env, uint32_t types, const char *reason)
{
    agent_slot(agent_of(env))->version_wait = env->version_wait;
    return scheduler_receive(agent_of(env), types, reason);
}

static void env_watch_storage(struct env *env)
{
    atomic_store(&agent_slot(agent_of(env))->watching, true);
}

static void env_hold_file(struct env *env, int handle)
{
    struct world *world = agent_of(env)->world;
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof handle)];
    } control = {.room = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof handle), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &handle, sizeof handle);
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    /* In free mode a kill between the two must not leave the next chief locked out by this one. */
    atomic_store(&world->holds_file, true);
    if (TEMP_FAILURE_RETRY(sendmsg(world->held_fds[0], &message, 0)) < 0)
        agent_abort(agent_of(env), errno, "cannot hand the folder's lock to the harness");
}

static bool env_holds_file(struct env *env)
{
    return atomic_load(&agent_of(env)->world->holds_file);
}

static void env_point(struct env *env, const char *name)
{
    struct agent *agent = agent_of(env);
    scheduler_spend(agent, COST_CALL);
    agent_record(agent, (struct record){.kind = RECORD_POINT, .name = name});
    faults_notice(agent, AT_POINT, name, 0);
}

static void env_step_done(struct env *env, int64_t step)
{
    faults_notice(agent_of(env), AFTER_STEP, NULL, step);
}

static void measure_heap(const struct agent *agent)
{
    _Atomic int64_t *peak = &agent->world->roles[agent->role].heap;
    int64_t in_use = agent->world->options.measure_heap ? allocator_in_use() : -1;
    if (in_use > atomic_load(peak))
        atomic_store(peak, in_use);
}

static bool warm_start_follows(const struct world *world)
{
    for (size_t i = world->launch_index + 1; i < world->scenario->launches.count; i++)
        if (world->scenario->launches.items[i].job.start.mode == START_WARM)
            return true;
    return false;
}

static const struct observed *observe(struct agent *agent, const struct event *event)
{
    const struct model *model = &agent->world->launch->job.model;
    bool digests = !agent->world->options.unobserved;
    if (!event->store && !event->weights)
        return NULL;
    struct observed *state = arena_allocate(&agent->arena, observed_size(model));
    if (event->store)
        observe_store(event->store, digests, state);
    else
        observe_weights(event->weights, model, digests, state);
    return state;
}

static void env_report(struct env *env, const struct event *event)
{
    struct agent *agent = agent_of(env);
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
                            .state = observe(agent, event),
                            .data = event->data,
                            .size = event->size};
    if (event->kind == EVENT_WROTE || event->kind == EVENT_READ)
        record.content = event->kind == EVENT_WROTE ? storage->last_written : storage->last_read;
    /* The reference of a warm start begins from the values themselves. */
    struct buffer values = {0};
    if (event->kind == EVENT_TAKEN && !agent->world->options.unobserved &&
        warm_start_follows(agent->world)) {
        store_pack(event->store, STATE_ALL, false, WHOLE_MODEL, &values);
    }
    if (event->kind == EVENT_WROTE && event->part != PART_SEAL)
        storage_decode_written(storage, event->path, &values);
    if (values.size > 0) {
        record.data = values.data;
        record.size = values.size;
    }
    agent_record(agent, record);
    buffer_free(&values);
    if (event->kind == EVENT_RETURNED || event->kind == EVENT_STARTED)
        measure_heap(agent);
}

static int env_decide(struct env *env, const struct decision *decision, enum decision_kind kind,
                      const void *query, void *answer, struct error *error)
{
    /* A plug-in has a time limit of its own. */
    struct task_slot *slot = agent_slot(agent_of(env));
    atomic_store(&slot->outside, true);
    int status = decision_make(decision, kind, query, answer, error);
    atomic_fetch_add(&agent_of(env)->world->heartbeat, 1);
    atomic_store(&slot->outside, false);
    return status;
}

static void *env_allocate(struct env *env, size_t size)
{
    struct world *world = agent_of(env)->world;
    struct role_slot *slot = &world->roles[env->role];
    slot->memory_size = size;
    return slot->memory = segment_allocate(world->first->state_segment, size);
}

static void env_exit(struct env *env, enum role_exit how)
{
    struct agent *agent = agent_of(env);
    struct role_slot *slot = &agent->world->roles[env->role];
    process_doom(agent->world, env->role);
    measure_heap(agent);
    if (__gcov_dump)
        __gcov_dump();
    slot->exit = how;
    atomic_store(&slot->exited, true);
    scheduler_leave(agent);
    _exit(0);
}

static void *run_task(void *argument)
{
    struct environment *environment = argument;
    scheduler_enter(&environment->agent);
    task_main(&environment->table, &environment->agent.world->launch->job);
}

static struct environment *environment_create(struct world *world, int task, int role)
{
    struct environment *environment = xmalloc(sizeof *environment);
    environment->agent = agent_create(world, task, role);
    storage_init(&environment->storage, &environment->agent);
    const struct protocol *protocol = &world->launch->job.protocol;
    file_client_init(&environment->client, &environment->storage.table,
                     protocol->short_writes == SHORT_WRITES_FINISH, protocol->revalidate);
    environment->table = (struct env){
        .role = role,
        .task = task,
        .incarnation = environment->agent.incarnation,
        .launch_id = world->launch_index + 1 + (int64_t)world->second_job * LAUNCH_IDS_PER_JOB,
        .files = &environment->client.table,
        .now = env_now,
        .sleep = env_sleep,
        .compute = env_compute,
        .send = env_send,
        .receive = env_receive,
        .watch_storage = env_watch_storage,
        .hold_file = env_hold_file,
        .holds_file = env_holds_file,
        .point = env_point,
        .step_done = env_step_done,
        .report = env_report,
        .decide = env_decide,
        .allocate = env_allocate,
        .exit = env_exit,
    };
    return environment;
}

void environment_run_role(struct world *world, int role)
{
    const struct job *job = &world->launch->job;
    struct environment *first = environment_create(world, role, role);
    /* A signal to the whole process group is the harness's to act on; its death is ours too. */
    if (signal(SIGINT, SIG_IGN) == SIG_ERR || signal(SIGHUP, SIG_IGN) == SIG_ERR ||
        signal(SIGTERM, SIG_IGN) == SIG_ERR || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
        getppid() != world->supervisor_pid)
        agent_abort(&first->agent, errno, "cannot tie a role to the harness");
    for (int task = coordinator_task(&job->cluster); task < task_count(job); task++) {
        if (task_role(&job->cluster, task) != role || !task_exists(job, task))
            continue;
        pthread_t thread;
        int cause = pthread_create(&thread, NULL, run_task, environment_create(world, task, role));
        if (cause != 0)
            agent_abort(&first->agent, cause, "cannot start a thread");
    }
    run_task(first);
    abort();
}
