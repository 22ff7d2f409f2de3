#include <jansson.h>
#include <math.h>

#include "runtime/base/rng.h"
#include "runtime/model/data.h"
#include "runtime/model/network.h"
#include "runtime/model/optimizer.h"
#include "sim/check/reference.h"
#include "tests/support/scenarios.h"
#include "tests/support/test.h"

enum { WIDTH = 5 };

static void read_floats(const json_t *list, float *values)
{
    REQUIRE(json_array_size(list) == WIDTH);
    for (size_t i = 0; i < WIDTH; i++)
        values[i] = (float)json_number_value(json_array_get(list, i));
}

TEST(workload, optimizers_give_what_pytorch_gives)
{
    static const char *const names[] = {"sgd", "momentum", "adagrad", "adam"};
    json_t *fixture = json_load_file("tests/fixtures/pytorch-optimizers.json", 0, NULL);
    const json_t *gradients = json_object_get(fixture, "gradients");
    REQUIRE(json_array_size(gradients) > 1);
    double rate = json_number_value(json_object_get(fixture, "rate"));
    for (size_t optimizer = 0; optimizer < COUNT_OF(names); optimizer++) {
        float values[WIDTH], gradient[WIDTH], right[WIDTH], slots[MAX_SLOTS][WIDTH] = {0};
        read_floats(json_object_get(fixture, "first"), values);
        for (size_t done = 0; done < json_array_size(gradients); done++) {
            struct optimizer_step step =
                optimizer_prepare((enum optimizer)optimizer, rate, (int64_t)done + 1);
            read_floats(json_array_get(gradients, done), gradient);
            optimizer_apply(&step, values, (float *[]){slots[0], slots[1]}, gradient, WIDTH);
            read_floats(json_array_get(json_object_get(fixture, names[optimizer]), done), right);
            for (size_t i = 0; i < WIDTH; i++)
                CU_ASSERT_DOUBLE_EQUAL(values[i], right[i], 5e-7 * fmax(1, fabsf(right[i])));
        }
    }
    json_decref(fixture);
}

TEST(workload, the_rate_follows_the_schedule)
{
    struct train train = {.learning_rate = 0.5, .lr_decay = 0.25};
    CU_ASSERT_DOUBLE_EQUAL(scheduled_rate(&train, 0), 0.5, 0);
    CU_ASSERT_DOUBLE_EQUAL(scheduled_rate(&train, 12), 0.125, 0);
}

static double nudged_loss(const struct job *job, struct param_values *weights,
                          const struct micro_batch *batch, float *value, float nudge)
{
    float before = *value;
    *value += nudge;
    double loss = network_run(&job->model, &job->train, weights, batch, NULL);
    *value = before;
    return loss;
}

static void check_gradient(const char *scenario)
{
    const struct job *job = &READ_LAUNCH(scenario)->job;
    struct store *store = reference_create(&job->model, &job->train, 0);
    struct param_values weights = param_values_create(&job->model),
                        gradient = param_values_create(&job->model);
    struct micro_batch batch = {8, 77};
    param_values_read_store(&weights, store, batch.position);
    network_run(&job->model, &job->train, &weights, &batch, &gradient);
    for (size_t param = 0; param < weights.count; param++) {
        const struct rows *rows = &weights.params[param];
        REQUIRE(gradient.params[param].ids.count == rows->ids.count);
        double largest = 0;
        for (size_t i = 0; i < rows->ids.count * rows->width; i++) {
            float *value = rows_at(rows, 0) + i;
            double slope = (nudged_loss(job, &weights, &batch, value, 1e-3F) -
                            nudged_loss(job, &weights, &batch, value, -1e-3F)) /
                           2e-3;
            CU_ASSERT_DOUBLE_EQUAL(rows_at(&gradient.params[param], 0)[i], slope, 3e-4);
            largest = fmax(largest, fabs(slope));
        }
        CU_ASSERT(largest > 1e-3);
    }
    param_values_free(&weights);
    param_values_free(&gradient);
    store_destroy(store);
}

TEST(workload, the_gradient_is_the_slope_of_the_loss)
{
    check_gradient("train: {dropout: 0.25}");
    check_gradient("model: {tensors: {conv: [2, 3, 5], bias: [7], out: [4, 3]}, tables: {words: "
                   "{rows: 9, dim: 3}}}");
}

static double mean_loss(struct store *store, int steps)
{
    double loss = 0;
    for (int i = 0; i < steps; i++)
        loss += reference_step(store) / steps;
    return loss;
}

TEST(workload, every_optimizer_brings_the_loss_down)
{
    static const char *const settings[] = {"train.optimizer=sgd", "train.optimizer=momentum",
                                           "train.optimizer=adagrad", "train.optimizer=adam"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const struct job *job = &READ_LAUNCH("train: {lr_decay: 0}", settings[i])->job;
        struct store *store = reference_create(&job->model, &job->train, 0);
        double first = mean_loss(store, 16);
        mean_loss(store, 800);
        CU_ASSERT(mean_loss(store, 16) < 0.8 * first);
        store_destroy(store);
    }
}

TEST(workload, dropout_follows_the_generator_and_spares_held_out_samples)
{
    const struct job *job = &READ_LAUNCH("train: {dropout: 0.5}")->job;
    struct store *store = reference_create(&job->model, &job->train, 0);
    struct param_values weights = param_values_create(&job->model);
    for (int64_t position = -4; position <= 0; position += 4) {
        param_values_read_store(&weights, store, position);
        double loss[3];
        for (size_t i = 0; i < COUNT_OF(loss); i++)
            loss[i] = network_run(&job->model, &job->train, &weights,
                                  &(struct micro_batch){position, i % 2}, NULL);
        CU_ASSERT(loss[0] == loss[2]);
        CU_ASSERT((loss[0] == loss[1]) == (position < 0));
    }
    param_values_free(&weights);
    store_destroy(store);
}

TEST(workload, each_epoch_is_a_new_permutation)
{
    enum { MOST = 300 };
    uint64_t random = 1;
    for (int round = 0; round < 100; round++) {
        struct train train = {
            .seed = round,
            .samples = round < 4 ? round + 1 : 20 + (int64_t)(rng_next(&random) % (MOST - 20))};
        int seen[2][MOST] = {0};
        int64_t moved = 0;
        for (int64_t i = 0; i < train.samples; i++) {
            int64_t samples[] = {data_sample_at(&train, i),
                                 data_sample_at(&train, train.samples + i)};
            for (int epoch = 0; epoch < 2; epoch++) {
                REQUIRE(samples[epoch] >= 0 && samples[epoch] < train.samples);
                EXPECT_INT(seen[epoch][samples[epoch]]++, 0);
            }
            moved += samples[0] != samples[1];
        }
        CU_ASSERT(train.samples < 20 || moved > train.samples / 2);
    }
}

TEST(workload, the_data_position_tracks_batches_that_finish_out_of_order)
{
    enum { BATCHES = DATA_WINDOW, SIZE = 3, FIRST = 30 };
    struct train train = {.micro_batch_size = SIZE};
    for (uint64_t seed = 0; seed < 10; seed++) {
        struct data_position data = {FIRST};
        bool done[BATCHES + 1] = {0};
        uint64_t random = seed;
        for (int64_t lowest = 0; lowest < BATCHES;) {
            int64_t batch = lowest + (int64_t)(rng_next(&random) % (BATCHES - lowest));
            EXPECT_INT(data_is_done(&data, FIRST + batch * SIZE, &train), done[batch]);
            data_mark_done(&data, FIRST + batch * SIZE, &train);
            for (done[batch] = true; done[lowest];)
                lowest++;
            EXPECT_INT(data.next, FIRST + lowest * SIZE);
        }
    }
}

TEST(workload, a_row_is_made_when_first_updated_and_depends_only_on_seed_table_and_id)
{
    const struct job *job =
        &READ_LAUNCH(
             "model: {tensors: {w: [4, 1]}, tables: {a: {rows: 9, dim: 2}, b: {rows: 9, dim: 2}}}")
             ->job;
    int a = model_find(&job->model, "a"), b = model_find(&job->model, "b");
    struct store *whole = reference_create(&job->model, &job->train, 0);
    struct store *shard =
        store_create(&job->model, &job->train, (struct partition){.shard = 1, .shards = 3}, NULL);
    store_initialise(shard, a);
    float unmade[2], other_table[2];
    store_read_row(whole, a, 7, unmade);
    store_read_row(whole, b, 7, other_table);
    EXPECT_INT(whole->tensors[a].rows, 0);
    CU_ASSERT(unmade[0] != other_table[0]);

    store_make_row(shard, a, 4);
    const float *made = shard->tensors[a].values + 2 * store_make_row(shard, a, 7);
    CU_ASSERT(made[0] == unmade[0] && made[1] == unmade[1]);
    CU_ASSERT(shard->tensors[a].values[0] != unmade[0]);
    EXPECT_INT(shard->tensors[a].rows, 2);
    store_destroy(whole);
    store_destroy(shard);
}
