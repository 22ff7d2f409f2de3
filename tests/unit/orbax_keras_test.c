/* Values read from Orbax and Keras files, against those that the frameworks' own loaders gave. */
#include <sha2.h>

#include "sim/formats/format.h"
#include "tests/support/test.h"

#define FRAMEWORKS "tests/fixtures/inspect/frameworks/"
#define ORBAX_PREFIX "default/_METADATA/"

static struct error error;

static int place_run(void *context, struct element_run *run)
{
    struct buffer *dense = context;
    size_t at = run->first * run->width, size = run->bytes.end - run->bytes.at;
    REQUIRE(at + size <= dense->size && (run->step == 1 || size == run->width));
    return span_read(&run->bytes, dense->data + at, size);
}

/* The loader's record has a number, or the shape and the digest of the elements in order. */
static void expect_value(struct folder *folder, const struct part *part, const json_t *loaded)
{
    if (json_is_number(loaded)) {
        struct part_value value;
        REQUIRE(part_evaluate(folder, part, &value, &error) == 0 && value.has_number);
        EXPECT_INT((int64_t)value.number, json_integer_value(loaded));
        return;
    }
    const json_t *shape = json_object_get(loaded, "shape");
    size_t size = dtype_width(part->dtype);
    REQUIRE(part->shape.count == json_array_size(shape));
    for (size_t i = 0; i < part->shape.count; i++) {
        EXPECT_INT(part->shape.items[i], json_integer_value(json_array_get(shape, i)));
        size *= part->shape.items[i];
    }
    struct buffer dense = {0};
    memset(buffer_extend(&dense, size), 0xff, size);
    EXPECT_INT(part_stream(folder, part, place_run, &dense, &error), 0);
    char digest[SHA256_DIGEST_STRING_LENGTH];
    SHA256Data((uint8_t *)dense.data, size, digest);
    digest[16] = '\0';
    EXPECT_TEXT(digest, json_string_value(json_object_get(loaded, "sha256")));
    buffer_free(&dense);
}

static void expect_loaded_values(const char *fixture, const char *save, const char *inner,
                                 const char *prefix)
{
    char *path = xasprintf(FRAMEWORKS "%s%s", fixture, inner);
    char *record = xasprintf(FRAMEWORKS "%s.json", fixture);
    json_t *truth = json_load_file(record, 0, NULL), *loaded;
    json_t *parts =
        json_object_get(json_object_get(json_object_get(truth, "saves"), save), "parts");
    struct folder folder;
    struct contents contents;
    REQUIRE(json_object_size(parts) > 5 && folder_open(&folder, path, &error) == 0);
    EXPECT_INT(contents_read(&folder, &contents), READ_WHOLE);
    const char *name;
    json_object_foreach (parts, name, loaded) {
        char *full = xasprintf("%s%s", strstr(name, ".json/") ? "" : prefix, name);
        const struct part *part = parts_find(&contents.parts, full);
        REQUIRE(part);
        expect_value(&folder, part, loaded);
        free(full);
    }
    /* No file is left over to be compared by its bytes, or by a random name. */
    VEC_EACH (part, &contents.parts)
        CU_ASSERT(part->kind != PART_BYTES && !strstr(part->name, "ocdbt"));
    contents_free(&contents);
    folder_close(&folder);
    json_decref(truth);
    free(record);
    free(path);
}

TEST(orbax, values_are_those_that_orbax_restores)
{
    static const char *const fixtures[] = {"orbax",       "orbax-uncommitted", "orbax-zarr3",
                                           "orbax-plain", "orbax-plain-zarr3", "orbax-deep"};
    for (size_t i = 0; i < COUNT_OF(fixtures); i++)
        expect_loaded_values(fixtures[i], "4", "/4", ORBAX_PREFIX);
}

TEST(orbax, saves_of_equal_values_differ_only_in_their_times)
{
    struct folder folders[2];
    struct contents saves[2];
    for (int i = 0; i < 2; i++) {
        const char *path = i ? FRAMEWORKS "orbax/4" : FRAMEWORKS "orbax-zarr3/4";
        REQUIRE(folder_open(&folders[i], path, &error) == 0);
        EXPECT_INT(contents_read(&folders[i], &saves[i]), READ_WHOLE);
    }
    struct comparison comparison =
        parts_compare(&folders[0], &saves[0].parts, &folders[1], &saves[1].parts, 0);
    EXPECT_INT(comparison.differences.count, 2);
    VEC_EACH (difference, &comparison.differences)
        EXPECT_CONTAINS(difference->name, "_timestamp_nsecs");
    comparison_free(&comparison);
    for (int i = 0; i < 2; i++) {
        contents_free(&saves[i]);
        folder_close(&folders[i]);
    }
}

TEST(keras, values_are_those_that_keras_loads)
{
    expect_loaded_values("keras", "epoch-2.keras", "", "epoch-2.keras/");
    expect_loaded_values("keras-sharded", "epoch-2.weights.json", "", "epoch-2.weights.json/");
    expect_loaded_values("keras-backup", "latest.weights.h5", "", "latest.weights.h5/");
}
