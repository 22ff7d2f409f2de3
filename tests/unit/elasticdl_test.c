/* The values of ElasticDL's own tests, through the preset and the code that a ps runs. */
#include <math.h>

#include "runtime/checkpoint/shard.h"
#include "runtime/plan/plan.h"
#include "runtime/roles/admission.h"
#include "sim/check/verdict.h"
#include "sim/target/target.h"
#include "tests/support/env.h"
#include "tests/support/scenarios.h"
#include "tests/support/test.h"

#define PRESET "protocol: elasticdl\n"
#define UPDATES                                                                                    \
    PRESET "model: {tensors: {a: [3], b: [3]}, tables: {rows: {rows: 4, dim: 1, prefill: 4}}}\n"   \
           "train: {optimizer: sgd, learning_rate: 0.1, lr_decay: 0}"
#define FLOATS(...) ((const float[]){__VA_ARGS__})
#define IDS(...) ((const int64_t[]){__VA_ARGS__})

enum { A, B, TABLE };

static void ignore_point(struct env *env, const char *name)
{
    (void)env;
    (void)name;
}

static void ignore_event(struct env *env, const struct event *event)
{
    (void)env;
    (void)event;
}

static struct env quiet = {
    .point = ignore_point, .report = ignore_event, .decide = decide_in_process};

struct server {
    struct task task;
    struct store *store;
    gradients accepted;
};

static void set_values(struct store *store)
{
    memcpy(store->tensors[A].values, FLOATS(10, 20, 30), 3 * sizeof(float));
    memcpy(store->tensors[B].values, FLOATS(20, 40, 60), 3 * sizeof(float));
    memset(store->tensors[TABLE].values, 0, 4 * sizeof(float));
}

static struct server start_server(const struct job *job)
{
    struct server server = {{&quiet, job},
                            store_create(&job->model, &job->train, WHOLE_MODEL, NULL)};
    for (int param = A; param <= TABLE; param++) {
        store_initialise(server.store, param);
        server.store->tensors[param].version = 0;
    }
    set_values(server.store);
    return server;
}

static void stop_server(struct server *server)
{
    gradients_clear(&server->accepted);
    VEC_FREE(&server->accepted);
    store_destroy(server->store);
}

/* A push at version 0. The gradients of the three rows, if there are any, are 1, 10 and 100. */
static bool push(struct server *server, const float *a, const float *b, const int64_t *ids)
{
    const struct job *job = server->task.job;
    int64_t pushes =
        server->store->progress.step * job->train.grads_to_wait + (int64_t)server->accepted.count;
    struct gradient gradient = {pushes * job->train.micro_batch_size, pushes, 1,
                                param_values_create(&job->model)};
    struct rows *rows = gradient.values.params;
    memcpy(rows_add(&rows[A], 0), a, 3 * sizeof *a);
    if (b)
        memcpy(rows_add(&rows[B], 0), b, 3 * sizeof *b);
    for (int i = 0; ids && i < 3; i++)
        *rows_add(&rows[TABLE], ids[i]) = FLOATS(1, 10, 100)[i];
    rows[A].version = rows[B].version = rows[TABLE].version = 0;
    bool accepted = gradients_offer(&server->task, server->store, &server->accepted, gradient);
    gradients_apply(&server->task, server->store, &server->accepted);
    return accepted;
}

static void expect_values(const struct server *server, int param, int64_t version,
                          const float *right)
{
    const struct tensor *tensor = &server->store->tensors[param];
    EXPECT_INT(tensor->version, version);
    for (int64_t i = 0; i < (param == TABLE ? 4 : 3); i++)
        CU_ASSERT_DOUBLE_EQUAL(tensor->values[i], right[i], 1e-5);
}

TEST(elasticdl, async_pushes)
{
    struct server server = start_server(&READ_LAUNCH(UPDATES, "train.mode=async")->job);
    CU_ASSERT(push(&server, FLOATS(1, 2, 3), FLOATS(2, 4, 6), IDS(3, 1, 3)));
    expect_values(&server, A, 1, FLOATS(9.9F, 19.8F, 29.7F));
    expect_values(&server, B, 1, FLOATS(19.8F, 39.6F, 59.4F));
    expect_values(&server, TABLE, 1, FLOATS(0, -1, 0, -10.1F));

    set_values(server.store);
    CU_ASSERT(push(&server, FLOATS(9, 9, 6), NULL, NULL));
    expect_values(&server, A, 2, FLOATS(9.1F, 19.1F, 29.4F));
    expect_values(&server, B, 2, FLOATS(20, 40, 60));
    stop_server(&server);
}

TEST(elasticdl, sync_pushes_average_dense_gradients_and_add_up_sparse_ones)
{
    struct server server = start_server(&READ_LAUNCH(UPDATES, "train.grads_to_wait=2")->job);
    CU_ASSERT(push(&server, FLOATS(1, 2, 3), FLOATS(2, 4, 6), IDS(3, 1, 3)));
    expect_values(&server, A, 0, FLOATS(10, 20, 30));
    CU_ASSERT(push(&server, FLOATS(0, 0, 7), FLOATS(9, 9, 6), IDS(2, 2, 3)));
    CU_ASSERT_FALSE(push(&server, FLOATS(0, 0, 7), FLOATS(9, 9, 6), NULL));
    EXPECT_INT(server.accepted.count, 0);
    expect_values(&server, A, 1, FLOATS(9.95F, 19.9F, 29.5F));
    expect_values(&server, B, 1, FLOATS(19.45F, 39.35F, 59.4F));
    expect_values(&server, TABLE, 1, FLOATS(0, -1, -1.1F, -20.1F));
    stop_server(&server);
}

TEST(elasticdl, the_tolerance_is_the_greatest_lag_that_is_accepted)
{
    struct server server = start_server(
        &READ_LAUNCH(UPDATES, "train.grads_to_wait=1", "train.sync_version_tolerance=2")->job);
    for (int lag = 0; lag <= 3; lag++)
        EXPECT_INT(push(&server, FLOATS(1, 1, 1), NULL, NULL), lag <= 2);
    stop_server(&server);
}

TEST(elasticdl, modulation_divides_the_rate_by_the_staleness)
{
    struct server server = start_server(
        &READ_LAUNCH(UPDATES, "train.mode=async", "train.lr_staleness_modulation=true")->job);
    for (int lag = 0; lag <= 4; lag++) {
        set_values(server.store);
        CU_ASSERT(push(&server, FLOATS(120, 0, 0), NULL, NULL));
        expect_values(&server, A, lag + 1, FLOATS(FLOATS(-2, -2, 4, 6, 7)[lag], 20, 30));
    }
    stop_server(&server);
}

TEST(elasticdl, names_hash_to_the_same_shards)
{
    static const int counts[] = {2, 3, 4, 5, 7};
    static const struct {
        const char *name;
        int shards[COUNT_OF(counts)];
    } cases[] = {{"dense/kernel:0", {0, 1, 2, 4, 6}},
                 {"dense/bias:0", {1, 1, 1, 1, 1}},
                 {"test_1", {1, 0, 3, 2, 5}},
                 {"test_2", {1, 1, 3, 4, 1}}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (size_t n = 0; n < COUNT_OF(counts); n++)
            EXPECT_INT(route_name_hash(cases[i].name, counts[n]), cases[i].shards[n]);
}

TEST(elasticdl, a_save_is_due_at_each_multiple)
{
    const struct job *job = &READ_LAUNCH(PRESET "checkpoint: {every: 3}")->job;
    for (int64_t version = 0; version <= 6; version++)
        EXPECT_INT(plan_save_is_due(job, version, 0), version == 3 || version == 6);
}

/* Runs the scenario, which must pass, and leaves its files in the test's folder. */
static void run_to_pass(const struct scenario *scenario)
{
    struct run run;
    struct error error;
    struct verdict verdict;
    REQUIRE(target_run(scenario, &(struct target_options){1, .folder = test_folder()}, &run,
                       &error) == 0);
    verdict_reach(&run, &verdict);
    CU_ASSERT(verdict.pass);
    verdict_free(&verdict);
    run_free(&run);
}

static struct store *restore(const struct job *job, int shard, int shards, const char *const *paths)
{
    struct error error;
    struct files *files = files_create(test_folder(), &(struct io_options){0}, &error);
    REQUIRE(files);
    struct store *store =
        store_create(&job->model, &job->train,
                     (struct partition){job->protocol.layout.routing, shard, shards}, NULL);
    store->source = 1;
    for (struct shard_summary summary; *paths; paths++)
        REQUIRE(shard_read(files, &(struct shard_request){*paths, job->protocol.restores}, store,
                           &summary, &error) == 0);
    files_destroy(files);
    return store;
}

/* The shard must hold those two rows and no other, with the values that the whole model has. */
static void expect_rows(struct store *shard, struct store *whole, const int64_t *ids)
{
    int table = model_find(whole->model, "embedding");
    EXPECT_INT(shard->tensors[table].rows, 2);
    for (int i = 0; i < 2; i++) {
        float got[2], right[2];
        CU_ASSERT(store_find_row(shard, table, ids[i]) >= 0);
        store_read_row(shard, table, ids[i], got);
        store_read_row(whole, table, ids[i], right);
        CU_ASSERT(got[0] == right[0] && got[1] == right[1]);
    }
}

#define CHECKPOINTS                                                                                \
    PRESET "model: {tensors: {'dense/kernel:0': [2, 1], 'dense/bias:0': [1]},\n"                   \
           "        tables: {embedding: {rows: 4, dim: 2, prefill: 4}}}\n"                         \
           "cluster: {ps: 1, workers: 1, evaluator: false}\n"                                      \
           "train: {steps: 100, optimizer: sgd}\n"                                                 \
           "checkpoint: {every: 5, keep: 3}\n"

TEST(elasticdl, the_last_three_versions_stay_and_restore_on_two_shards)
{
    const struct scenario *scenario = READ(CHECKPOINTS "expect: {checkpoints: [90, 95, 100]}");
    run_to_pass(scenario);
    const struct job *job = &scenario->launches.items[0].job;
    const char *const *paths = SETTINGS("run/version-100/variables-0-of-1.ckpt");
    struct store *whole = restore(job, 0, 1, paths);
    for (int i = 0; i < 2; i++) {
        struct store *shard = restore(job, i, 2, paths);
        int own = model_find(&job->model, i == 0 ? "dense/kernel:0" : "dense/bias:0");
        CU_ASSERT(shard->tensors[own].held && !shard->tensors[1 - own].held);
        CU_ASSERT(shard->tensors[own].values[0] == whole->tensors[own].values[0]);
        EXPECT_INT(shard->tensors[own].version, 100);
        expect_rows(shard, whole, IDS(i, i + 2));
        store_destroy(shard);
    }
    store_destroy(whole);
}

TEST(elasticdl, two_shards_restore_on_three)
{
    const struct scenario *scenario = READ(CHECKPOINTS, "cluster.ps=2", "train.steps=5",
                                           "model.tables.embedding={rows: 6, dim: 2, prefill: 6}");
    run_to_pass(scenario);
    const struct job *job = &scenario->launches.items[0].job;
    const char *const *paths =
        SETTINGS("run/version-5/variables-0-of-2.ckpt", "run/version-5/variables-1-of-2.ckpt");
    struct store *whole = restore(job, 0, 1, paths);
    for (int i = 0; i < 3; i++) {
        struct store *shard = restore(job, i, 3, paths);
        expect_rows(shard, whole, IDS(i, i + 3));
        store_destroy(shard);
    }
    store_destroy(whole);
}
