#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "runtime/base/rng.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/checkpoint/shard_file.h"
#include "runtime/io/cursor.h"
#include "runtime/model/transfer.h"
#include "runtime/protocol/catalog.h"
#include "sim/base/fs.h"
#include "tests/support/test.h"

static char kernel_name[] = "dense/kernel", bias_name[] = "dense/\"bias\"", table_name[] = "users",
            empty_name[] = "items";
static struct param params[4];
static const struct model model = {{params, COUNT_OF(params)}};
static struct train train;
static struct error error;
static struct files *files;
enum { KERNEL, BIAS, USERS, ITEMS };

/* The real table, with its reads and writes counted. */
static struct files real;
static int64_t calls, bytes_read;

static int counting_read(struct files *table, int handle, const struct transfer *transfer)
{
    calls++;
    for (size_t i = 0; i < transfer->count; i++)
        bytes_read += transfer->pieces[i].skip ? 0 : transfer->pieces[i].size;
    return real.read(table, handle, transfer);
}

static int counting_write(struct files *table, int handle, const struct transfer *transfer)
{
    calls++;
    return real.write(table, handle, transfer);
}

static void open_folder(const char *root, enum io_engine engine)
{
    files_destroy(files);
    files = files_create(root, &(struct io_options){engine}, &error);
    REQUIRE(files);
    real = *files;
    files->read = counting_read;
    files->write = counting_write;
}

static void set_up(int64_t scale)
{
    params[KERNEL] = (struct param){kernel_name, .rank = 2, .shape = {3, 2 * scale}};
    params[BIAS] = (struct param){bias_name, .frozen = true, .rank = 1, .shape = {3}};
    params[USERS] = (struct param){table_name, true, false, 2, {9 * scale, 3}, 7 * scale};
    params[ITEMS] = (struct param){empty_name, true, false, 2, {5, 2}};
    train = (struct train){.optimizer = OPTIMIZER_ADAM, .seed = 1};
    open_folder(test_folder(), IO_AUTO);
}

/* Exact in a float, and the same whatever the sharding. */
static float value_of(int param, int array, int64_t id, int64_t column)
{
    return (float)(param * 1000 + array * 100 + id * 8 + column % 4099) / 4;
}

static const struct progress progress = {20, 21, 0xfedcba9876543210U, {640, {6, 0, 0, 1}}};

static float *array_of(const struct tensor *tensor, int array)
{
    return array == 0 ? tensor->values : tensor->slots[array - 1];
}

static struct store *empty_store(int shard, int shards)
{
    return store_create(&model, &train, (struct partition){.shard = shard, .shards = shards}, NULL);
}

static struct store *trained_store(int shard, int shards)
{
    struct store *store = empty_store(shard, shards);
    store->progress = progress;
    for (int p = 0; p < (int)COUNT_OF(params); p++) {
        struct tensor *tensor = &store->tensors[p];
        store_initialise(store, p);
        tensor->version = 20 + p;
        tensor->optimizer_steps = 10 + p;
        for (int array = 0; array <= tensor->slot_count; array++)
            for (int64_t i = 0; i < tensor->rows * tensor->width; i++)
                array_of(tensor, array)[i] = value_of(
                    p, array, tensor->ids ? tensor->ids[i / tensor->width] : 0, i % tensor->width);
    }
    return store;
}

static void expect_trained(struct store *store, bool with_slots)
{
    int64_t wrong = 0;
    CU_ASSERT(memcmp(&store->progress, &progress, sizeof progress) == 0);
    for (int p = 0; p < (int)COUNT_OF(params); p++) {
        const struct tensor *tensor = &store->tensors[p];
        if (!tensor->held)
            continue;
        EXPECT_INT(tensor->source, 1);
        EXPECT_INT(tensor->version, 20 + p);
        EXPECT_INT(tensor->optimizer_steps, with_slots ? 10 + p : 0);
        int64_t rows = !params[p].table;
        for (int64_t id = 0; id < params[p].prefill; id++)
            if (store_owns_row(store, p, id))
                rows += store_find_row(store, p, id) >= 0 ? 1 : -1;
        EXPECT_INT(tensor->rows, rows);
        for (int array = 0; array <= tensor->slot_count; array++)
            for (int64_t i = 0; i < tensor->rows * tensor->width; i++) {
                int64_t id = tensor->ids ? tensor->ids[i / tensor->width] : 0;
                wrong += array_of(tensor, array)[i] !=
                         (array && !with_slots ? 0 : value_of(p, array, id, i % tensor->width));
            }
    }
    EXPECT_INT(wrong, 0);
}

static const char *shard_name(int shard, int shards)
{
    static char name[64];
    snprintf(name, sizeof name, "shard-%d-of-%d.safetensors", shard, shards);
    return name;
}

static struct file_sum save_store(struct store *store, unsigned items, int only_param)
{
    struct shard_label label = {7, 2, store->partition.shard, store->partition.shards};
    int handle = files->open(files, shard_name(label.shard, label.shards), FILE_CREATE);
    struct file_sum sum = {0};
    EXPECT_INT(shard_write(files, handle, store, items, only_param, &label, &sum, &error), 0);
    EXPECT_INT(files->close(files, handle), 0);
    store_destroy(store);
    return sum;
}

static void save(int shards)
{
    struct manifest manifest = {7, 2, progress,
                                routing_fingerprint(&model, (struct routing){0}, shards)};
    for (int i = 0; i < shards; i++) {
        struct file_sum sum = save_store(trained_store(i, shards), STATE_ALL, EVERY_PARAM);
        VEC_PUSH(&manifest.shards, {xstrdup(shard_name(i, shards)), sum});
    }
    int handle = files->open(files, "manifest.json", FILE_CREATE);
    EXPECT_INT(manifest_write(files, handle, &manifest, &error), 0);
    EXPECT_INT(files->close(files, handle), 0);
    manifest_free(&manifest);
}

static void expect_restores(int shard, int shards, bool with_slots)
{
    struct manifest manifest;
    REQUIRE(manifest_read(files, "manifest.json", &manifest, &error) == 0);
    CU_ASSERT(memcmp(&manifest.progress, &progress, sizeof progress) == 0);
    struct store *store = empty_store(shard, shards);
    memset(store->memory, 0x55, store->memory_size);
    VEC_EACH (file, &manifest.shards) {
        struct shard_summary summary = {0};
        struct shard_request request = {file->path, STATE_ALL, true, &file->sum};
        EXPECT_INT(shard_read(files, &request, store, &summary, &error), 0);
        EXPECT_INT(summary.step, 20);
        EXPECT_INT(summary.label.run, manifest.run);
        EXPECT_INT(summary.label.shard, file - manifest.shards.items);
    }
    EXPECT_INT(store->loaded, with_slots ? STATE_ALL : STATE_ALL & ~STATE_OPTIMIZER);
    expect_trained(store, with_slots);
    store_destroy(store);
    manifest_free(&manifest);
}

TEST(shard, rows_are_found_at_every_size_of_a_table)
{
    set_up(500);
    for (int shards = 1; shards <= 3; shards++) {
        struct store *store = empty_store(shards - 1, shards);
        const struct tensor *users = &store->tensors[USERS];
        int64_t count = params[USERS].shape[0] / shards;
        /* 7 and the count have no common factor, so this visits every id of the shard once. */
        for (int64_t row = 0; row < count; row++) {
            int64_t id = row * 7 % count * shards + shards - 1;
            EXPECT_INT(store_find_row(store, USERS, id), -1);
            EXPECT_INT(store_make_row(store, USERS, id), row);
            EXPECT_INT(store_find_row(store, USERS, users->ids[row / 2]), row / 2);
        }
        /* Another shard's id shares a bucket with one of ours. */
        EXPECT_INT(store_find_row(store, USERS, 0), shards == 1 ? 0 : -1);
        store_destroy(store);
    }
}

#define WHOLE "shard-0-of-1.safetensors"

static int load_file(const char *path, bool verify, const struct file_sum *expected)
{
    struct store *store = empty_store(0, 1);
    struct shard_request request = {path, STATE_ALL, verify, expected};
    int result = shard_read(files, &request, store, NULL, &error);
    /* Whatever was accepted must be safe to train on. */
    for (int64_t id = 0; result == 0 && params[USERS].table && id < params[USERS].shape[0]; id++)
        store_make_row(store, USERS, id);
    store_destroy(store);
    return result;
}

static int load_whole(bool verify)
{
    return load_file(WHOLE, verify, NULL);
}

static struct buffer content_of(const char *name)
{
    struct buffer content = {0};
    REQUIRE(files_read_whole(files, name, 1 << 26, &content) == 0);
    return content;
}

/* Unlinks first: ext4 flushes a file that is truncated and written again. */
static void replace(const char *name, const char *data, size_t size)
{
    files->unlink(files, name);
    int handle = files->open(files, name, FILE_CREATE);
    REQUIRE(files_write_bytes(files, handle, data, size) == 0);
    REQUIRE(files->close(files, handle) == 0);
}

/* Changes text for other text of the same length, and seals the file again. */
static void forge(const char *name, const char *old, const char *new)
{
    struct buffer content = content_of(name);
    char *place = memmem(content.data, content.size, old, strlen(old));
    REQUIRE(place && strlen(old) == strlen(new));
    for (size_t i = 0; new[i]; i++)
        place[i] = new[i];
    if (strstr(name, ".json"))
        seal_apply(content.data, content.size, "{\n  \"checksum\": \"");
    else
        seal_apply(content.data + 8, safetensors_header_end(content.data, content.size, &error) - 8,
                   SHARD_OPENING);
    replace(name, content.data, content.size);
    buffer_free(&content);
}

TEST(shard, any_sharding_restores_to_any_other)
{
    set_up(2);
    for (int from = 1; from <= 4; from++) {
        save(from);
        for (int to = 1; to <= 5; to++)
            for (int shard = 0; shard < to; shard++)
                expect_restores(shard, to, true);
    }
}

TEST(shard, large_shards_restore_on_both_engines)
{
    set_up(12001);
    for (int pass = 0; pass < 2; pass++) {
        open_folder(test_folder(), pass ? IO_PREAD : IO_AUTO);
        save(2);
        expect_restores(0, 2, true);
        expect_restores(1, 3, true);
    }
}

TEST(shard, a_small_shard_takes_one_call_each_way)
{
    set_up(2);
    calls = 0;
    save_store(trained_store(0, 1), STATE_ALL, EVERY_PARAM);
    EXPECT_INT(calls, 1);
    EXPECT_INT(load_whole(true), 0);
    EXPECT_INT(calls, 2);
}

TEST(shard, a_ps_reads_only_what_it_needs)
{
    set_up(4000);
    save(2);
    struct store *store = empty_store(1, 4);
    struct shard_request request = {shard_name(0, 2), STATE_ALL, true};
    calls = bytes_read = 0;
    EXPECT_INT(shard_read(files, &request, store, NULL, &error), 0);
    EXPECT_INT(calls, 1);
    EXPECT_INT(bytes_read, SMALL_SHARD);
    store_destroy(store);
}

TEST(shard, every_changed_byte_and_every_truncation_is_damage)
{
    set_up(1);
    save(1);
    uint64_t seed = 1;
    for (int pass = 0; pass < 2; pass++) {
        const char *name = pass ? "manifest.json" : WHOLE;
        struct buffer content = content_of(name);
        int missed = 0;
        for (size_t i = 0; i < 2 * content.size + 1; i++) {
            /* The last round adds a byte: the buffer's closing NUL. */
            size_t at = i / 2;
            int flip = i % 2 || at == content.size ? 0 : 1 << rng_below(&seed, 8);
            content.data[at] ^= flip;
            replace(name, content.data, i % 2 ? at : content.size + (at == content.size));
            content.data[at] ^= flip;
            struct manifest manifest;
            if (pass) {
                missed += manifest_read(files, name, &manifest, &error) != LOAD_DAMAGED;
            } else {
                missed += load_whole(true) != LOAD_DAMAGED;
                int unverified = load_whole(false);
                missed += unverified != LOAD_DAMAGED && (unverified != 0 || !flip);
            }
        }
        EXPECT_INT(missed, 0);
        buffer_free(&content);
    }
}

TEST(shard, tensors_that_nobody_loads_are_checked_on_request)
{
    set_up(1);
    save(1);
    struct buffer content = content_of(WHOLE);
    content.data[content.size - 1] ^= 1;
    replace(WHOLE, content.data, content.size);
    buffer_free(&content);
    struct store *store = empty_store(0, 1);
    struct shard_request request = {WHOLE, STATE_DENSE};
    EXPECT_INT(shard_read(files, &request, store, NULL, &error), 0);
    EXPECT_INT(shard_peek(files, WHOLE, NULL, &error), 0);
    request.verify = true;
    EXPECT_INT(shard_read(files, &request, store, NULL, &error), LOAD_DAMAGED);
    EXPECT_CONTAINS(error.text, "tensor users:exp_avg_sq does not match");
    store_destroy(store);
}

TEST(shard, a_shard_of_another_save_is_damage)
{
    set_up(1);
    struct file_sum sum = save_store(trained_store(0, 1), STATE_ALL, EVERY_PARAM);
    struct store *store = trained_store(0, 1);
    store->tensors[KERNEL].values[0] = NAN;
    save_store(store, STATE_ALL, EVERY_PARAM);
    EXPECT_INT(load_whole(true), 0);
    EXPECT_INT(load_file(WHOLE, true, &sum), LOAD_DAMAGED);
    EXPECT_CONTAINS(error.text, "from another save");
    EXPECT_INT(load_file("absent", true, &sum), LOAD_DAMAGED);
    EXPECT_TEXT(error.text, "absent: missing");
    EXPECT_INT(load_file(".", true, &sum), LOAD_DAMAGED);
}

TEST(shard, bad_ids_are_damage_even_with_good_checksums)
{
    set_up(1);
    const int64_t ids[] = {-1, 9, INT64_MAX, 1};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        struct store *store = trained_store(0, 1);
        store->tensors[USERS].ids[0] = ids[i];
        save_store(store, STATE_ALL, EVERY_PARAM);
        EXPECT_INT(load_whole(i % 2), LOAD_DAMAGED);
        EXPECT_CONTAINS(error.text, ids[i] == 1 ? "id 1 twice" : "impossible id");
    }
}

TEST(shard, a_file_loaded_twice_replaces_its_rows)
{
    set_up(1);
    save(1);
    struct store *store = empty_store(1, 2);
    for (int i = 0; i < 2; i++)
        EXPECT_INT(
            shard_read(files, &(struct shard_request){WHOLE, STATE_ALL}, store, NULL, &error), 0);
    expect_trained(store, true);
    store_destroy(store);
}

TEST(shard, slots_of_another_optimizer_count_as_not_saved)
{
    set_up(1);
    save(2);
    train.optimizer = OPTIMIZER_MOMENTUM;
    expect_restores(1, 3, false);
    expect_restores(0, 2, false);
}

TEST(shard, items_and_one_parameter_narrow_a_file)
{
    set_up(1);
    save_store(trained_store(0, 1), STATE_DENSE | STATE_TABLES, KERNEL);
    struct store *store = empty_store(0, 1);
    struct shard_summary summary = {0};
    EXPECT_INT(
        shard_read(files, &(struct shard_request){WHOLE, STATE_ALL}, store, &summary, &error), 0);
    EXPECT_INT(summary.step, -1);
    EXPECT_INT(store->loaded, STATE_DENSE | STATE_TABLES);
    EXPECT_INT(store->tensors[KERNEL].source, 1);
    EXPECT_INT(store->tensors[KERNEL].version, -1);
    EXPECT_INT(store->tensors[USERS].source, 0);
    store_destroy(store);
}

#define SLOTS_ALONE (STATE_OPTIMIZER | STATE_FOR_DENSE | STATE_FOR_TABLES)

/* Moves the items of one saved shard to the store, by a file or by a message. */
static void move_items(struct store *from, unsigned items, bool by_file, uint64_t *seed,
                       struct store *to)
{
    /* Either side may be the one that narrows the state. */
    bool narrow_first = rng_below(seed, 2);
    unsigned sent = narrow_first ? items : STATE_ALL;
    unsigned taken = narrow_first ? STATE_ALL : items;
    if (by_file) {
        struct partition source = from->partition;
        save_store(from, sent, EVERY_PARAM);
        struct shard_request request = {shard_name(source.shard, source.shards), taken, true};
        EXPECT_INT(shard_read(files, &request, to, NULL, &error), 0);
        EXPECT_INT(files->unlink(files, request.path), 0);
        return;
    }
    struct buffer packed = {0};
    store_pack(from, sent, false, to->partition, &packed);
    store_unpack(to, taken, packed.data);
    buffer_free(&packed);
    store_destroy(from);
}

TEST(shard, the_parts_of_the_state_load_in_any_order)
{
    static const unsigned parts[] = {STATE_DENSE, STATE_TABLES, STATE_COUNTERS,
                                     STATE_VERSIONS | STATE_FOR_DENSE | STATE_FOR_TABLES,
                                     SLOTS_ALONE};
    set_up(2);
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        int from = 1 + (int)rng_below(&seed, 3);
        int to = 1 + (int)rng_below(&seed, 4);
        bool with_slots = rng_below(&seed, 4);
        struct store *store = empty_store((int)rng_below(&seed, to), to);
        memset(store->memory, 0x55, store->memory_size);
        VEC(int) left = {0};
        for (int i = 0; i < from * ((int)COUNT_OF(parts) - !with_slots); i++)
            VEC_PUSH(&left, i);
        while (left.count > 0) {
            size_t at = rng_below(&seed, left.count);
            int next = left.items[at];
            VEC_REMOVE(&left, at);
            bool by_file = rng_below(&seed, 2);
            move_items(trained_store(next % from, from), parts[next / from], by_file, &seed, store);
        }
        expect_trained(store, with_slots);
        VEC_FREE(&left);
        store_destroy(store);
    }
}

TEST(shard, slots_alone_give_no_values_and_must_fit_the_model)
{
    set_up(1);
    save_store(trained_store(0, 1), SLOTS_ALONE, EVERY_PARAM);
    struct store *store = empty_store(0, 1);
    float first[3];
    store_read_row(store, USERS, 0, first);
    EXPECT_INT(shard_read(files, &(struct shard_request){WHOLE, STATE_ALL}, store, NULL, &error),
               0);
    EXPECT_INT(store->tensors[KERNEL].source, 0);
    EXPECT_INT(store->tensors[USERS].source, 0);
    EXPECT_INT(store->tensors[USERS].rows, params[USERS].prefill);
    for (size_t i = 0; i < COUNT_OF(first); i++)
        CU_ASSERT(store->tensors[USERS].values[i] == first[i]);
    store_destroy(store);
    params[KERNEL].shape[0] = 4;
    EXPECT_INT(load_whole(true), LOAD_UNUSABLE);
    set_up(1);
    params[USERS].shape[0] = 8;
    EXPECT_INT(load_whole(true), LOAD_UNUSABLE);
}

TEST(shard, another_shape_or_a_newer_format_is_unusable)
{
    set_up(1);
    save(1);
    params[KERNEL].shape[0] = 4;
    EXPECT_INT(load_whole(true), LOAD_UNUSABLE);
    EXPECT_CONTAINS(error.text, "[3, 2] in the file, but a tensor of shape [4, 2] in the model");
    set_up(1);
    params[USERS].shape[0] = 8;
    EXPECT_INT(load_whole(false), LOAD_UNUSABLE);
    EXPECT_CONTAINS(error.text, "users is a table of shape [9, 3] in the file");
    forge(WHOLE, "format\":\"1", "format\":\"3");
    EXPECT_INT(shard_peek(files, WHOLE, NULL, &error), LOAD_UNUSABLE);
    forge("manifest.json", "format\": \"1", "format\": \"3");
    struct manifest manifest;
    EXPECT_INT(manifest_read(files, "manifest.json", &manifest, &error), LOAD_UNUSABLE);
    EXPECT_CONTAINS(error.text, "format 3");
}

TEST(shard, a_newer_format_ranks_first_so_that_no_resume_passes_it_by)
{
    set_up(1);
    save(1);
    EXPECT_INT(files->mkdir(files, "step-10"), 0);
    EXPECT_INT(files->rename(files, "manifest.json", "step-10/manifest.json"), 0);
    save(1);
    forge("manifest.json", "format\": \"1", "format\": \"3");
    EXPECT_INT(files->mkdir(files, "step-20"), 0);
    EXPECT_INT(files->rename(files, "manifest.json", "step-20/manifest.json"), 0);
    char name[] = "step-{step}", manifest[] = "{checkpoint}/manifest.json";
    struct layout layout = {LAYOUT_FOLDER, name, .manifest = manifest};
    struct catalog catalog;
    REQUIRE(catalog_scan(files, &layout, ".", &catalog, &error) == 0 && catalog.entries.count == 2);
    EXPECT_INT(catalog.entries.items[0].facts.sequence, 2);
    CU_ASSERT(catalog.entries.items[1].facts.sequence > 2);
    catalog_free(&catalog);
}

TEST(shard, a_manifest_cannot_point_outside_its_folder)
{
    set_up(1);
    save(1);
    forge("manifest.json", "shard-0", "../sh-0");
    struct manifest manifest;
    EXPECT_INT(manifest_read(files, "manifest.json", &manifest, &error), LOAD_DAMAGED);
    EXPECT_CONTAINS(error.text, "not a plain file name");
}

TEST(shard, an_io_error_is_not_damage)
{
    set_up(1);
    save(1);
    struct store *store = trained_store(0, 1);
    int handle = files->open(files, WHOLE, FILE_READ);
    EXPECT_INT(shard_write(files, handle, store, STATE_ALL, EVERY_PARAM, &(struct shard_label){0},
                           NULL, &error),
               LOAD_IO_ERROR);
    files->close(files, handle);
    store_destroy(store);
    EXPECT_INT(load_failure_from_errno(-EIO, &error), LOAD_IO_ERROR);
}

TEST(shard, format_1_still_loads_and_is_what_is_written)
{
    set_up(1);
    save(2);
    const char *names[] = {"manifest.json", "shard-0-of-2.safetensors", "shard-1-of-2.safetensors"};
    struct buffer written[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        written[i] = content_of(names[i]);
    open_folder("tests/fixtures/checkpoint-format-1/step-20", IO_PREAD);
    expect_restores(0, 1, true);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct buffer kept = content_of(names[i]);
        CU_ASSERT(kept.size == written[i].size &&
                  memcmp(kept.data, written[i].data, kept.size) == 0);
        buffer_free(&kept);
        buffer_free(&written[i]);
    }
}
