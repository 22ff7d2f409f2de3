/* One role against a script of messages, for orders that no whole job can be made to show. */
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/wire.h"
#include "runtime/roles/payloads.h"
#include "runtime/roles/roles.h"
#include "tests/support/env.h"
#include "tests/support/scenarios.h"
#include "tests/support/test.h"

static VEC(struct message *) script;
static size_t heard;
static float first_value;
static int finding; /* the role's process exits with it */

static void add_message(enum message_type type, int64_t generation, const void *body, size_t size)
{
    struct message *message = xcalloc(1, sizeof *message + size);
    message->type = type;
    message->generation = generation;
    message->size = size;
    if (size > 0)
        memcpy(message->body, body, size);
    VEC_PUSH(&script, message);
}

static struct message *receive(struct env *env, uint32_t types, const char *reason)
{
    (void)env;
    (void)reason;
    if (heard == script.count || !(types >> script.items[heard]->type & 1))
        abort();
    return script.items[heard++];
}

static void send_nowhere(struct env *env, int task, int type, int64_t generation, const void *body,
                         size_t size)
{
    (void)env, (void)task, (void)type, (void)generation, (void)body, (void)size;
}

static int64_t no_time(struct env *env)
{
    (void)env;
    return 0;
}

static void no_sleep(struct env *env, int64_t ns)
{
    (void)env, (void)ns;
}

static bool nothing_to_resend(struct env *env)
{
    (void)env;
    return false;
}

static void no_watch(struct env *env)
{
    (void)env;
}

static void *allocate_privately(struct env *env, size_t size)
{
    (void)env, (void)size;
    return NULL; /* a store then maps its own */
}

static void count_looks(struct env *env, const char *name)
{
    (void)env;
    finding += strcmp(name, "evaluate.select") == 0;
}

static void measure_update(struct env *env, const struct event *event)
{
    (void)env;
    if (event->kind == EVENT_STARTED)
        first_value = event->store->tensors[0].values[0];
    if (event->kind == EVENT_APPLIED)
        finding = (int)lroundf(first_value - event->store->tensors[0].values[0]);
}

static void leave(struct env *env, enum role_exit how)
{
    (void)env;
    _exit(how == ROLE_DONE ? finding : UINT8_MAX);
}

/* Ends the script with STOP. Gives the finding, or -1 if the role crashed. */
static int play(const struct job *job, const char *name)
{
    add_message(MESSAGE_STOP, 0, NULL, 0);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        struct error error;
        int role = role_find(&job->cluster, name);
        struct env env = {role,
                          role,
                          .files =
                              files_create(test_folder(), &(struct io_options){IO_PREAD}, &error),
                          .now = no_time,
                          .sleep = no_sleep,
                          .send = send_nowhere,
                          .receive = receive,
                          .watch_storage = no_watch,
                          .watch_acknowledgements = nothing_to_resend,
                          .point = count_looks,
                          .report = measure_update,
                          .decide = decide_in_process,
                          .allocate = allocate_privately,
                          .exit = leave};
        task_main(&env, job);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    VEC_EACH (message, &script)
        free(*message);
    script.count = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* A start, and the gradient of ticket 0 for batch 0. */
static void add_generation(const struct job *job, int64_t generation, float gradient)
{
    add_message(MESSAGE_RESET, generation, NULL, 0);
    struct buffer body = {0};
    wire_put(&body, &(struct start_request){.start = CKPTSIM_FRESH}, sizeof(struct start_request));
    wire_put(&body, &(struct ckptsim_rebased_param){0}, sizeof(struct ckptsim_rebased_param));
    add_message(MESSAGE_START, generation, body.data, body.size);

    struct param_values values = param_values_create(&job->model);
    *rows_add(&values.params[0], 0) = gradient;
    body.size = 0;
    wire_put(&body, (const int64_t[]){0, 1, 0}, 3 * sizeof(int64_t));
    param_values_pack(&values, NULL, 0, 1, true, &body);
    add_message(MESSAGE_PUSH, generation, body.data, body.size);
    param_values_free(&values);
    buffer_free(&body);
}

TEST(roles, a_ps_drops_gradients_from_before_a_rollback)
{
    const struct job *job =
        &READ_LAUNCH("cluster: {ps: 1}\nmodel: {tensors: {w: [1]}, tables: {}}\n"
                     "train: {mode: async, optimizer: sgd, learning_rate: 1}")
             ->job;
    add_generation(job, 1, 100);
    add_generation(job, 2, 7);
    add_message(MESSAGE_UPDATE, 2, &(struct admitted_batch){0, 0, 1},
                sizeof(struct admitted_batch));
    EXPECT_INT(play(job, "ps/0"), 7);
}

TEST(roles, the_evaluator_looks_once_more_when_told_to_stop)
{
    EXPECT_INT(play(&READ_LAUNCH("{}")->job, "evaluator"), 2);
}
