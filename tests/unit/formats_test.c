/* The formats by themselves, with no system's rules about the folder. */
#include "sim/base/fs.h"
#include "tests/support/opened.h"
#include "tests/support/test.h"

#define FIXTURES "tests/fixtures/inspect/"

static struct error error;

TEST(formats, each_is_recognised_and_read_whole)
{
    static const char *const cases[][2] = {
        {"elasticdl", "inspect/elasticdl/version-10/variables-0-of-2.ckpt"},
        {"singa", "inspect/singa/checkpoint/step10-worker0.bin"},
        {"paddle", "inspect/paddle/checkpoint_0/__model__/fc_0.b_0"},
        {"paddle", "inspect/paddle/checkpoint_0/__lookup_table__/emb_0"},
        {"tensorflow", "inspect/tensorflow/manager/ckpt-3.index"},
        {"safetensors", "inspect/safetensors/sharded/model-00002-of-00003.safetensors"},
        {"torch", "inspect/torch/kinds/protocol.pt"},
        {"ckptsim", "checkpoint-format-1/step-20/shard-0-of-2.safetensors"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct opened opened = {0};
        REQUIRE(folder_open(&opened.folder, "tests/fixtures", &error) == 0);
        const struct file_format *format = format_recognise(&opened.folder, cases[i][1]);
        REQUIRE(format);
        EXPECT_TEXT(format->name, cases[i][0]);
        struct reader request = {&opened.folder, cases[i][1], .contents = &opened.contents};
        EXPECT_INT(format_read(format, request), READ_WHOLE);
        CU_ASSERT(opened.contents.parts.count > 0);
        opened_close(&opened);
    }
}

TEST(formats, a_changed_value_differs_and_a_cut_file_is_truncated)
{
    const char *original = FIXTURES "safetensors/sharded/model-00002-of-00003.safetensors";
    char *copy = path_join(test_folder(), path_last_name(original));
    struct buffer bytes = {0};
    REQUIRE(fs_read(original, SIZE_MAX, &bytes, &error) == 0);
    bytes.data[bytes.size - 1] ^= 1;
    REQUIRE(fs_write(copy, bytes.data, bytes.size, &error) == 0);
    struct opened a, b;
    EXPECT_INT(opened_read(original, &a), READ_WHOLE);
    EXPECT_INT(opened_read(copy, &b), READ_WHOLE);
    struct comparison comparison = opened_compare(&a, &b, 0);
    REQUIRE(comparison.differences.count == 1);
    EXPECT_INT(comparison.differences.items[0].kind, DIFFERS_IN_VALUES);
    EXPECT_INT(comparison.same, a.contents.parts.count - 1);
    comparison_free(&comparison);
    opened_close(&a);
    opened_close(&b);

    REQUIRE(fs_write(copy, bytes.data, bytes.size - 1, &error) == 0);
    EXPECT_INT(opened_read(copy, &b), READ_TRUNCATED);
    opened_close(&b);
    buffer_free(&bytes);
    free(copy);
}

static void put(const char *name, const void *data, size_t size)
{
    AUTO_FREE char *path = path_join(test_folder(), name);
    AUTO_FREE char *parent = xstrndup(path, path_last_name(path) - path - 1);
    REQUIRE(fs_make_dirs(parent, &error) >= 0 && fs_write(path, data, size, &error) == 0);
}

static void put_text(const char *name, const char *text)
{
    put(name, text, strlen(text));
}

/* The differences between the folders a and b, each as "NAME: DETAIL; ". */
static void expect_differences(double tolerance, const char *expected)
{
    AUTO_FREE char *first = path_join(test_folder(), "a"), *second = path_join(test_folder(), "b");
    struct opened a, b;
    struct buffer text = {0};
    opened_read(first, &a);
    opened_read(second, &b);
    struct comparison comparison = opened_compare(&a, &b, tolerance);
    VEC_EACH (difference, &comparison.differences)
        buffer_printf(&text, "%s: %s; ", difference->name,
                      difference->detail ? difference->detail : "");
    EXPECT_TEXT(buffer_text(&text), expected);
    buffer_free(&text);
    comparison_free(&comparison);
    opened_close(&a);
    opened_close(&b);
}

TEST(formats, only_floats_get_the_tolerance_and_large_ones_in_proportion)
{
    put_text("a/s.json", "{\"big\": 1000.0, \"list\": [0.5, 1.0], \"lost\": 1.0, \"step\": 1000}");
    put_text("b/s.json", "{\"big\": 1001.0, \"list\": [0.5, 1.25], \"lost\": NaN, \"step\": 1001}");
    expect_differences(0.5, "s.json/lost: 1.0, then nan; s.json/step: 1000, then 1001; ");
    expect_differences(0.01, "s.json/list: by up to 0.25; s.json/lost: 1.0, then nan; "
                             "s.json/step: 1000, then 1001; ");
}

/* One shard of a table of PaddlePaddle, with two rows of one float. */
static void put_rows(const char *name, int64_t id, float value, int64_t other_id, float other_value)
{
    static const char description[] = "\0\0\0\0\6\0\0\0\x08\5\x10\2\x10\1";
    struct buffer bytes = {0};
    buffer_add(&bytes, "\0\0\0\0", 4);
    buffer_add(&bytes, (int64_t[]){2, id, other_id, 1000}, 4 * sizeof id);
    buffer_add(&bytes, description, sizeof description - 1);
    buffer_add(&bytes, (float[]){value, other_value}, 2 * sizeof value);
    put(name, bytes.data, bytes.size);
    buffer_free(&bytes);
}

TEST(formats, a_table_is_joined_and_its_rows_are_matched_by_id)
{
    put_rows("a/__lookup_table__/emb_0", 7, 0.5F, 3, 0.25F);
    put_rows("a/__lookup_table__/emb_1", 9, -1, 4, 0);
    put_rows("b/__lookup_table__/emb_0", 4, 0, 7, 0.5F);
    put_rows("b/__lookup_table__/emb_1", 3, 0.25F, 9, -1);
    expect_differences(0, "");
    put_rows("b/__lookup_table__/emb_1", 3, 0.375F, 9, -1);
    expect_differences(0.1, "__lookup_table__/emb: by up to 0.125; ");
    expect_differences(0.2, "");
    put_rows("b/__lookup_table__/emb_1", 3, 0.25F, 8, -1);
    expect_differences(10, "__lookup_table__/emb: ; ");
    put_rows("b/__lookup_table__/emb_1", 3, 0.25F, 3, 0.25F);
    expect_differences(10, "__lookup_table__/emb: ; ");
}

TEST(formats, json_is_read_as_python_writes_it)
{
    put_text("a/s.json", "\xef\xbb\xbf{\"nan\": NaN, \"low\": -Infinity, \"zero\": -0.0,\r\n"
                         "\"text\": \"\\ud83d\\ude00\", \"big\": 18446744073709551616}");
    put_text("b/s.json", "{\"big\":18446744073709551617,\"low\":-Infinity,\"nan\":NaN,"
                         "\"text\":\"\xf0\x9f\x98\x80\",\"zero\":0}");
    expect_differences(0.5, "s.json/big: 18446744073709551616, then 18446744073709551617; ");
}

TEST(formats, what_has_no_values_is_compared_by_its_bytes)
{
    static const char *const files[][3] = {{"cut.json", "{\"step\": 1, ", "{\"step\": 2, "},
                                           {"cut.pkl", "\x80\2K\1", "\x80\2K\2"},
                                           {"lines.json", "{}\n[1]\n", "{}\n[2]\n"},
                                           {"notes", "step 1", "step 2"},
                                           {"same", "step", "step"}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        for (int side = 0; side < 2; side++) {
            AUTO_FREE char *name = path_join(side ? "b" : "a", files[i][0]);
            put_text(name, files[i][1 + side]);
        }
    }
    expect_differences(1, "cut.json: ; cut.pkl: ; lines.json: ; notes: ; ");
}

TEST(formats, a_file_is_found_however_deep_it_lies)
{
    put_text("a/1/2/3/4/5/6/7/8/9/s.json", "{\"step\": 1}");
    put_text("b/1/2/3/4/5/6/7/8/9/s.json", "{\"step\": 2}");
    expect_differences(0, "1/2/3/4/5/6/7/8/9/s.json/step: 1, then 2; ");
}

/* Such files differ between two saves of one state, so their bytes would be a false alarm. */
TEST(formats, the_data_files_of_an_index_are_no_parts_themselves)
{
    static const char *const cases[][2] = {{FIXTURES "frameworks/dcp-sharded/step-4", ".distcp"},
                                           {FIXTURES "frameworks/dcp-rank-metadata/step-4", "__1"},
                                           {FIXTURES "frameworks/orbax/4", "ocdbt"},
                                           {FIXTURES "frameworks/keras-sharded", ".h5"},
                                           {FIXTURES "tensorflow/sharded", ".data-"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct opened opened;
        EXPECT_INT(opened_read(cases[i][0], &opened), READ_WHOLE);
        CU_ASSERT(opened.contents.parts.count > 1);
        VEC_EACH (part, &opened.contents.parts)
            EXPECT_TEXT(strstr(part->name, cases[i][1]) ? part->name : "", "");
        opened_close(&opened);
    }
}
