/* Every byte of a fixture changed in turn, and every length that it could be cut to. */
#include "sim/base/fs.h"
#include "sim/formats/readahead.h"
#include "sim/inspect/inspect.h"
#include "tests/support/test.h"

static struct error error;

static bool passes(const char *folder)
{
    struct survey survey;
    if (inspect_path(folder, NULL, true, &survey, &error) < 0)
        return false;
    bool clean = survey_is_clean(&survey);
    survey_free(&survey);
    return clean;
}

struct tally {
    int64_t cuts, changes; /* that passed */
};

static struct tally sweep(const char *fixture, const char *name, const char *only)
{
    char *from = path_join("tests/fixtures", fixture), *folder = path_join(test_folder(), "copy");
    char *path = path_join(folder, name), *inspected = path_join(folder, only);
    struct buffer whole = {0};
    struct tally passed = {0};
    REQUIRE(fs_remove_tree(folder, &error) == 0 && fs_copy_tree(from, folder, &error) == 0);
    REQUIRE(fs_read(path, SIZE_MAX, &whole, &error) == 0 && passes(inspected));
    for (size_t at = 0; at < whole.size; at++) {
        REQUIRE(fs_remove_tree(path, &error) == 0 && fs_write(path, whole.data, at, &error) == 0);
        passed.cuts += passes(inspected);
        whole.data[at] ^= 1 << at % 8;
        REQUIRE(fs_remove_tree(path, &error) == 0 &&
                fs_write(path, whole.data, whole.size, &error) == 0);
        passed.changes += passes(inspected);
        whole.data[at] ^= 1 << at % 8;
    }
    buffer_free(&whole);
    free(inspected);
    free(path);
    free(folder);
    free(from);
    return passed;
}

TEST(inspect, no_damage_to_tensorflow_data_passes)
{
    struct tally passed =
        sweep("inspect/tensorflow/manager", "ckpt-3.data-00000-of-00001", "ckpt-3");
    EXPECT_INT(passed.cuts + passed.changes, 0);
}

TEST(inspect, only_the_padding_of_a_tensorflow_index_may_change)
{
    enum { PADDING = 40 - 2 * 3 }; /* in the footer, after two handles */
    struct tally passed = sweep("inspect/tensorflow/by-columns", "model.ckpt-30.index", ".");
    EXPECT_INT(passed.cuts, 0);
    EXPECT_INT(passed.changes, PADDING);
}

/* Not all their bytes are under a checksum; make inspect-agreement judges the changes. */
TEST(inspect, no_cut_torch_or_safetensors_file_passes)
{
    EXPECT_INT(sweep("inspect/torch/kinds", "protocol.pt", "protocol.pt").cuts, 0);
    EXPECT_INT(sweep("inspect/safetensors/sharded", "model-00002-of-00003.safetensors", ".").cuts,
               0);
}

TEST(inspect, no_ring_is_made_when_the_environment_asks_for_pread)
{
    char *before = xstrdup(getenv("CKPTSIM_IO") ?: "");
    REQUIRE(setenv("CKPTSIM_IO", "pread", 1) == 0);
    CU_ASSERT_PTR_NULL(readahead_new());
    EXPECT_INT(setenv("CKPTSIM_IO", before, 1), 0);
    free(before);
}
