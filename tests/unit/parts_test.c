/* The elements that the readers give: against the frameworks' own loaders, and one by one. */
#include <sha2.h>

#include "runtime/base/rng.h"
#include "sim/base/fs.h"
#include "sim/formats/format.h"
#include "sim/formats/tree.h"
#include "tests/support/opened.h"
#include "tests/support/test.h"

#define FIXTURES "tests/fixtures/inspect/"

static struct error error;

/* A tensor's elements in row-major order and little-endian. */
struct dense_tensor {
    uint8_t *bytes;
    size_t size, filled;
};

static int place_run(void *context, struct element_run *run)
{
    struct dense_tensor *dense = context;
    for (uint64_t index = run->first; run->bytes.at < run->bytes.end; index += run->step) {
        uint8_t element[16];
        REQUIRE(!run->keyed && (index + 1) * run->width <= dense->size);
        TRY(span_read(&run->bytes, element, run->width));
        for (size_t i = 0; i < run->width; i++)
            dense->bytes[index * run->width + i] =
                element[run->big_endian ? run->width - 1 - i : i];
        dense->filled += run->width;
    }
    return 0;
}

static struct dense_tensor read_dense(struct opened *opened, const struct part *part)
{
    uint64_t count;
    REQUIRE(count_elements(part->shape.items, part->shape.count, &count) == 0);
    size_t size = count * dtype_width(part->dtype);
    struct dense_tensor dense = {xcalloc(size + 1, 1), size};
    REQUIRE(part_stream(&opened->folder, part, place_run, &dense, &error) == 0);
    EXPECT_INT(dense.filled, size);
    return dense;
}

static char *with_slashes(const char *name)
{
    char *copy = xasprintf("/%s", name);
    for (char *dot = copy; (dot = strchr(dot, '.'));)
        *dot = '/';
    return copy;
}

/* A loader's name lacks the file's, and DCP joins its keys by dots. */
static const struct part *find_loaded(const struct opened *opened, const char *name)
{
    const struct part *found = NULL;
    if (starts_with(name, "rank 1/")) { /* its copy is listed only if it differs from rank 0's */
        AUTO_FREE char *copy = xasprintf("%s@rank1", strchr(name, '/') + 1);
        found = find_loaded(opened, copy);
        return found ? found : find_loaded(opened, strchr(name, '/') + 1);
    }
    AUTO_FREE char *ending = with_slashes(name);
    VEC_EACH (part, &opened->contents.parts) {
        AUTO_FREE char *whole = with_slashes(part->name);
        if (ends_with(whole, ending) && (!found || strlen(part->name) < strlen(found->name)))
            found = part;
    }
    return found;
}

/* PyTorch's digests are of bfloat16 widened to float32. */
static void expect_digest(struct opened *opened, const struct part *part, const char *expected)
{
    struct dense_tensor dense = read_dense(opened, part);
    struct buffer bytes = {0};
    for (size_t i = 0; i < dense.size; i++) {
        if (i % 2 == 0 && strcmp(part->dtype, "BF16") == 0 &&
            !strstr(opened->folder.root, "frameworks/orbax"))
            buffer_add(&bytes, "\0\0", 2);
        buffer_add(&bytes, dense.bytes + i, 1);
    }
    char digest[SHA256_DIGEST_STRING_LENGTH];
    SHA256Data((const uint8_t *)buffer_text(&bytes), bytes.size, digest);
    AUTO_FREE char *found = xasprintf("%s %.16s", part->name, digest);
    AUTO_FREE char *wanted = xasprintf("%s %s", part->name, expected);
    EXPECT_TEXT(found, wanted);
    buffer_free(&bytes);
    free(dense.bytes);
}

static void compare_with_loader(const char *path, const struct value_node *loaded)
{
    struct opened opened;
    size_t compared = 0;
    EXPECT_INT(opened_read(path, &opened), READ_WHOLE);
    for (size_t i = 0; i < loaded->items.count; i += 2) {
        const char *name = loaded->items.items[i]->text;
        const struct value_node *truth = loaded->items.items[i + 1];
        const char *digest = value_text(value_field(truth, "sha256"));
        /* The loader makes these dense, and the reader lists them as they are stored. */
        if (!digest || strstr(name, "sparse") || strstr(name, "quantized"))
            continue;
        const struct part *part = find_loaded(&opened, name);
        EXPECT_CONTAINS(part ? name : path, name);
        if (part && part->kind == PART_TENSOR)
            expect_digest(&opened, part, digest);
        else if (part) /* one of numpy's scalars */
            CU_ASSERT(part->value.number == value_field(truth, "sum")->real);
        compared++;
    }
    CU_ASSERT(compared > 0);
    opened_close(&opened);
}

static const char *const written_by_frameworks[] = {"torch-values",
                                                    "torch-values-legacy",
                                                    "torch-training",
                                                    "pickle-2",
                                                    "pickle-5",
                                                    "npy",
                                                    "npz",
                                                    "npz-compressed",
                                                    "dcp-sharded",
                                                    "dcp-zstd",
                                                    "dcp-rank-metadata",
                                                    "accelerate",
                                                    "trainer-peft",
                                                    "orbax",
                                                    "orbax-deep",
                                                    "orbax-plain",
                                                    "orbax-zarr3",
                                                    "orbax-plain-zarr3",
                                                    "keras",
                                                    "keras-sharded"};

/* Gives the path of the save that the framework resumes from, and what its loader gave. */
static char *read_truth(const char *fixture, struct value_tree *tree, struct value_node **loaded)
{
    AUTO_FREE char *path = xasprintf(FIXTURES "frameworks/%s.json", fixture);
    struct buffer text = {0};
    REQUIRE(fs_read(path, SIZE_MAX, &text, &error) == 0);
    struct source source = source_of_bytes(text.data, text.size);
    REQUIRE(json_read_tree(span_at(&source, 0, text.size, &error), tree) == 0);
    buffer_free(&text);
    const char *save = value_text(value_field(tree->root, "resumes_from"));
    *loaded = value_field(value_field(value_field(tree->root, "saves"), save), "parts");
    REQUIRE(*loaded);
    return xasprintf(FIXTURES "frameworks/%s/%s", fixture, save);
}

TEST(parts, tensors_are_the_loaders)
{
    for (size_t i = 0; i < COUNT_OF(written_by_frameworks); i++) {
        struct value_tree tree = {0};
        struct value_node *loaded;
        AUTO_FREE char *save = read_truth(written_by_frameworks[i], &tree, &loaded);
        compare_with_loader(save, loaded);
        value_tree_free(&tree);
    }
}

struct table_row {
    uint64_t id;
    float values[2];
};
typedef VEC(struct table_row) table_rows;

static int collect_row(void *context, struct element_run *run)
{
    struct table_row *row = VEC_ADD((table_rows *)context);
    REQUIRE(run->keyed && run->bytes.end - run->bytes.at == sizeof row->values);
    row->id = run->key;
    return span_read(&run->bytes, row->values, sizeof row->values);
}

/* write_layouts.py counts each tensor up from the step, and gives each of two shards two rows. */
TEST(parts, values_of_singa_paddle_and_elasticdl_are_those_written)
{
    static const struct {
        const char *path;
        size_t tensors, elements;
        uint64_t ids[4];
    } cases[] = {{FIXTURES "singa/checkpoint/step20-worker0.bin", 2, 7},
                 {FIXTURES "elasticdl/version-20", 2, 8, {0, 200, 1, 201}},
                 {FIXTURES "paddle/checkpoint_1", 2, 8, {0, 2, 1, 3}}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct opened opened;
        table_rows rows = {0};
        size_t tensors = 0, elements = 0, tables = 0;
        EXPECT_INT(opened_read(cases[i].path, &opened), READ_WHOLE);
        VEC_EACH (part, &opened.contents.parts) {
            if (part->is_table) {
                tables++;
                EXPECT_INT(part->shape.items[0], 4);
                REQUIRE(part_stream(&opened.folder, part, collect_row, &rows, &error) == 0);
            } else if (part->kind == PART_TENSOR) {
                struct dense_tensor dense = read_dense(&opened, part);
                for (size_t j = 0; j < dense.size / sizeof(float); j++, elements++)
                    CU_ASSERT(((float *)dense.bytes)[j] == 20 + j);
                free(dense.bytes);
                tensors++;
            }
        }
        EXPECT_INT(tensors, cases[i].tensors);
        EXPECT_INT(elements, cases[i].elements);
        EXPECT_INT(tables, cases[i].ids[1] != 0);
        REQUIRE(rows.count == 4 * tables);
        for (size_t j = 0; j < rows.count; j++) {
            EXPECT_INT(rows.items[j].id, cases[i].ids[j]);
            CU_ASSERT(rows.items[j].values[0] == 20 + j % 2 * 2);
            CU_ASSERT(rows.items[j].values[1] == 21 + j % 2 * 2);
        }
        VEC_FREE(&rows);
        opened_close(&opened);
    }
}

/* Changes one element of a piece as it is read, since most files have checksums or are compressed.
 */
struct element_flip {
    struct part_piece piece;
    uint64_t target, seen; /* in elements */
    run_visitor *visit;
    void *context;
};

static int count_run(void *context, struct element_run *run)
{
    *(uint64_t *)context += (run->bytes.end - run->bytes.at) / run->width;
    return 0;
}

static int flip_run(void *context, struct element_run *run)
{
    struct element_flip *flip = context;
    struct buffer bytes = {0};
    TRY(span_read_rest(&run->bytes, SIZE_MAX, &bytes));
    uint64_t place = flip->target - flip->seen;
    if (place < bytes.size / run->width)
        bytes.data[place * run->width] ^= 1;
    flip->seen += bytes.size / run->width;
    struct source source = source_of_bytes(buffer_text(&bytes), bytes.size);
    run->bytes = span_at(&source, 0, bytes.size, run->bytes.error);
    int result = flip->visit(flip->context, run);
    buffer_free(&bytes);
    return result;
}

static int stream_flipped(struct folder *folder, const struct part *part,
                          const struct part_piece *piece, run_visitor *visit, void *context,
                          struct error *cause)
{
    struct element_flip flip = *(struct element_flip *)piece->context;
    flip.visit = visit;
    flip.context = context;
    return piece_stream(folder, part, &flip.piece, flip_run, &flip, cause);
}

static void expect_only(struct opened *a, struct opened *b, const struct part *part)
{
    struct comparison comparison = opened_compare(a, b, 0);
    EXPECT_TEXT(comparison.differences.count == 1 ? comparison.differences.items[0].name : "",
                part->name);
    VEC_EACH (difference, &comparison.differences)
        EXPECT_INT(difference->kind, DIFFERS_IN_VALUES);
    comparison_free(&comparison);
}

static void flip_each_piece(const char *path, uint64_t *random)
{
    struct opened a, b;
    size_t flips = 0;
    opened_read(path, &a);
    VEC_EACH (failure, &a.contents.failures)
        EXPECT_TEXT(failure->file, failure->detail);
    EXPECT_INT(opened_read(path, &b), READ_WHOLE);
    VEC_EACH (part, &b.contents.parts) {
        if (part->kind != PART_TENSOR && part->kind != PART_BYTES)
            continue;
        VEC_EACH (piece, &part->pieces) {
            uint64_t count = 0;
            REQUIRE(piece_stream(&b.folder, part, piece, count_run, &count, &error) == 0);
            if (!count)
                continue;
            struct element_flip flip = {*piece, rng_below(random, count)};
            piece->stream = stream_flipped;
            piece->context = &flip;
            expect_only(&a, &b, part);
            *piece = flip.piece;
            flips++;
        }
    }
    CU_ASSERT(flips > 0);
    opened_close(&a);
    opened_close(&b);
}

TEST(parts, one_changed_element_makes_only_its_part_differ)
{
    static const char *const others[] = {
        FIXTURES "singa/checkpoint",    FIXTURES "elasticdl/version-20",
        FIXTURES "paddle/checkpoint_1", FIXTURES "tensorflow/by-columns",
        FIXTURES "safetensors/sharded", "tests/fixtures/checkpoint-format-1/step-20"};
    uint64_t random = 14;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        flip_each_piece(others[i], &random);
    for (size_t i = 0; i < COUNT_OF(written_by_frameworks); i++) {
        struct value_tree tree = {0};
        struct value_node *loaded;
        AUTO_FREE char *save = read_truth(written_by_frameworks[i], &tree, &loaded);
        flip_each_piece(save, &random);
        value_tree_free(&tree);
    }
}
