#include "runtime/base/rng.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/model/changes.h"
#include "runtime/protocol/paths.h"
#include "sim/history/observe.h"
#include "tests/support/test.h"

static char bias_name[] = "bias", table_name[] = "users";
static struct param params[2];
static const struct model model = {{params, COUNT_OF(params)}};
static const struct train train = {.optimizer = OPTIMIZER_ADAGRAD, .seed = 1};
static struct error error;
static struct files *files;
enum { BIAS, USERS };

static void open_folder(const char *root)
{
    files_destroy(files);
    files = files_create(root, &(struct io_options){IO_PREAD}, &error);
    REQUIRE(files);
}

static struct changes *set_up(int64_t ids)
{
    params[BIAS] = (struct param){bias_name, .rank = 1, .shape = {2}};
    params[USERS] = (struct param){table_name, true, false, 2, {ids, 2}};
    open_folder(test_folder());
    struct store *store = store_create(&model, &train, WHOLE_MODEL, NULL);
    store_initialise(store, BIAS);
    store_initialise(store, USERS);
    return changes_track(store);
}

static void tear_down(struct changes *changes)
{
    struct store *store = changes->store;
    changes_destroy(changes);
    store_destroy(store);
}

/* Gives the row, and the dense tensor, values that are exact in a float and new at each step. */
static void update(struct store *store, int64_t id)
{
    float step = (float)++store->progress.step;
    for (int param = BIAS; param <= USERS; param++) {
        struct tensor *tensor = &store->tensors[param];
        int64_t row = param == USERS ? store_make_row(store, USERS, id) : 0;
        for (int64_t i = row * 2; i < row * 2 + 2; i++) {
            tensor->values[i] = step + (float)i;
            tensor->slots[0][i] = -step;
        }
        tensor->version = tensor->optimizer_steps = store->progress.step;
        changes_mark(tensor, row);
    }
}

/* Saves the store as the checkpoint after `last`, which it then updates. */
static void save(const struct store *store, struct parent_link *last)
{
    struct parent_link link = {last->sequence + 1};
    snprintf(link.name, sizeof link.name, "save-%d", (int)link.sequence);
    REQUIRE(files->mkdir(files, link.name) == 0);
    AUTO(manifest_free)
    struct manifest manifest = {7, link.sequence, store->progress, .parent = *last};
    struct manifest_shard *shard = VEC_ADD(&manifest.shards);
    shard->path = xstrdup("shard.safetensors");
    AUTO_FREE char *shard_path = path_join(link.name, shard->path);
    AUTO_FREE char *manifest_path = path_join(link.name, "manifest.json");
    int handle = files->open(files, shard_path, FILE_CREATE);
    struct shard_label label = {7, link.sequence, 0, 1, *last};
    EXPECT_INT(
        shard_write(files, handle, store, STATE_ALL, EVERY_PARAM, &label, &shard->sum, &error), 0);
    EXPECT_INT(files->close(files, handle), 0);
    handle = files->open(files, manifest_path, FILE_CREATE);
    EXPECT_INT(manifest_write(files, handle, &manifest, &error), 0);
    EXPECT_INT(files->close(files, handle), 0);
    link.checksum = manifest.checksum;
    *last = link;
}

static int load(struct store *store, int sequence, enum delta_rows delta)
{
    AUTO_FREE char *path = xasprintf("save-%d/shard.safetensors", sequence);
    struct shard_request request = {path, STATE_ALL, true, .delta = delta};
    return shard_read(files, &request, store, NULL, &error);
}

static void expect_chain_gives(const struct store *right, int links, int shards)
{
    AUTO_FREE struct observed *due = xcalloc(1, observed_size(&model));
    observe_store(right, true, due);
    struct param_state sums[COUNT_OF(params)] = {0};
    for (int shard = 0; shard < shards; shard++) {
        struct store *store =
            store_create(&model, &train, (struct partition){.shard = shard, shards}, NULL);
        for (int link = 1; link <= links; link++)
            EXPECT_INT(load(store, link, link == 1 ? DELTA_REFUSE : DELTA_REPLACE), 0);
        AUTO_FREE struct observed *got = xcalloc(1, observed_size(&model));
        observe_store(store, true, got);
        EXPECT_INT(got->progress.step, right->progress.step);
        EXPECT_INT(got->params[USERS].optimizer_steps, right->progress.step);
        for (size_t i = 0; i < COUNT_OF(params); i++) {
            sums[i].rows += got->params[i].rows;
            sums[i].values += got->params[i].values;
            sums[i].slots += got->params[i].slots;
        }
        store_destroy(store);
    }
    for (size_t i = 0; i < COUNT_OF(params); i++) {
        EXPECT_INT(sums[i].rows, due->params[i].rows);
        CU_ASSERT(sums[i].values == due->params[i].values && sums[i].slots == due->params[i].slots);
    }
}

TEST(delta, holds_just_the_changed_rows_and_restores_on_any_sharding)
{
    enum { IDS = 20000, LINKS = 6 }; /* several words of the upper bitmap */
    struct changes *changes = set_up(IDS);
    uint64_t rng = 1;
    struct parent_link last = {0};
    /* The first rows are in the order of their ids, which a load takes a short cut for. */
    for (int i = 0; i < IDS; i++)
        update(changes->store, i < IDS / 4 ? i : (int64_t)rng_below(&rng, IDS));
    changes_forget(changes);
    save(changes->store, &last);
    for (int link = 2; link <= LINKS; link++) {
        AUTO_FREE bool *changed = xcalloc(IDS, sizeof *changed);
        int64_t rows = 0;
        /* Every attempt but the last is a save that failed, and so cleared no marks. */
        for (int attempt = 0; attempt <= link % 3; attempt++) {
            for (int i = 0; i < (link == 3 ? 0 : 1500); i++) {
                int64_t id = (int64_t)rng_below(&rng, IDS);
                update(changes->store, id);
                rows += !changed[id];
                changed[id] = true;
            }
            changes_take(changes, attempt == 0);
            EXPECT_INT(changes->delta->tensors[USERS].rows, rows);
        }
        save(changes->delta, &last);
    }
    for (int shards = 1; shards <= 3; shards++)
        expect_chain_gives(changes->store, LINKS, shards);
    tear_down(changes);
}

static void save_short_chain(struct changes *changes)
{
    struct parent_link last = {0};
    update(changes->store, 5);
    update(changes->store, 2);
    changes_forget(changes);
    save(changes->store, &last);
    update(changes->store, 2);
    update(changes->store, 8);
    changes_take(changes, true);
    save(changes->delta, &last);
}

TEST(delta, is_never_loaded_as_a_full_shard)
{
    struct changes *changes = set_up(9);
    save_short_chain(changes);
    struct store *store = store_create(&model, &train, WHOLE_MODEL, NULL);
    EXPECT_INT(load(store, 2, DELTA_REFUSE), LOAD_NEEDS_PARENT);
    EXPECT_CONTAINS(error.text, "it is a delta, and needs save-1");
    EXPECT_INT(store->loaded, 0);
    store_destroy(store);
    tear_down(changes);
}

TEST(delta, a_parent_cannot_lie_outside_the_folder)
{
    struct changes *changes = set_up(9);
    update(changes->store, 1);
    save(changes->store, &(struct parent_link){1, .name = "../save-1"});
    struct manifest manifest;
    EXPECT_INT(manifest_read(files, "save-2/manifest.json", &manifest, &error), LOAD_DAMAGED);
    EXPECT_CONTAINS(error.text, "not a plain file name");
    EXPECT_INT(load(changes->delta, 2, DELTA_REPLACE), LOAD_DAMAGED);
    tear_down(changes);
}

TEST(delta, format_2_still_loads_and_is_what_is_written)
{
    static const char *const names[] = {"save-2/manifest.json", "save-2/shard.safetensors"};
    struct changes *changes = set_up(9);
    save_short_chain(changes);
    struct buffer written[COUNT_OF(names)] = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        REQUIRE(files_read_whole(files, names[i], SIZE_MAX, &written[i]) == 0);
    open_folder("tests/fixtures/checkpoint-format-2");
    expect_chain_gives(changes->store, 2, 2);
    AUTO(manifest_free) struct manifest base;
    AUTO(manifest_free) struct manifest delta = {0};
    REQUIRE(manifest_read(files, "save-1/manifest.json", &base, &error) == 0 &&
            manifest_read(files, names[0], &delta, &error) == 0);
    CU_ASSERT(!has_parent(&base.parent) && delta.parent.checksum == base.checksum);
    EXPECT_TEXT(delta.parent.name, "save-1");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO(buffer_free) struct buffer kept = {0};
        REQUIRE(files_read_whole(files, names[i], SIZE_MAX, &kept) == 0);
        CU_ASSERT(kept.size == written[i].size &&
                  memcmp(kept.data, written[i].data, kept.size) == 0);
        buffer_free(&written[i]);
    }
    tear_down(changes);
}
