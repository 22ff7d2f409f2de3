/* The formats by themselves, with no system's rules about the folder. */
#include "sim/base/fs.h"
#include "sim/formats/format.h"
#include "tests/support/test.h"

#define FIXTURES "tests/fixtures/inspect/"

static struct error error;

struct opened {
    struct folder folder;
    struct contents contents;
};

static enum read_result read_path(const char *path, struct opened *opened)
{
    *opened = (struct opened){0};
    REQUIRE(folder_open(&opened->folder, path, &error) == 0);
    return contents_read(&opened->folder, &opened->contents);
}

static void release(struct opened *opened)
{
    contents_free(&opened->contents);
    folder_close(&opened->folder);
}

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
        release(&opened);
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
    EXPECT_INT(read_path(original, &a), READ_WHOLE);
    EXPECT_INT(read_path(copy, &b), READ_WHOLE);
    struct comparison comparison =
        parts_compare(&a.folder, &a.contents.parts, &b.folder, &b.contents.parts, 0);
    REQUIRE(comparison.differences.count == 1);
    EXPECT_INT(comparison.differences.items[0].kind, DIFFERS_IN_VALUES);
    EXPECT_INT(comparison.same, a.contents.parts.count - 1);
    comparison_free(&comparison);
    release(&a);
    release(&b);

    REQUIRE(fs_write(copy, bytes.data, bytes.size - 1, &error) == 0);
    EXPECT_INT(read_path(copy, &b), READ_TRUNCATED);
    release(&b);
    buffer_free(&bytes);
    free(copy);
}
