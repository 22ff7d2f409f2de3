/* One item of a DCP data file, plain or compressed, as a chunk and as an object. */
#include "sim/formats/dcp/save.h"
#include "tests/fuzz/fuzz.h"

static void read_as(struct folder *folder, const struct dcp_item *item)
{
    struct contents contents = {0};
    struct error error;
    struct reader reader = {folder, ".metadata", .contents = &contents, .bytes.error = &error};
    dcp_values values = {0};
    VEC_PUSH(&values, {item, .path = item->file});
    dcp_read_items(&reader, &values);
    dcp_join(&reader, &values);
    VEC_EACH (part, &contents.parts)
        part_evaluate(folder, part, &(struct part_value){0}, &error);
    parts_free(&values.items[0].parts);
    VEC_FREE(&values);
    contents_free(&contents);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char name[] = "value", file[] = "__0_0.distcp";
    int64_t origin[] = {0, 0}, shape[] = {5, 6};
    struct dcp_entry entry = {name, name, .dtype = "F32", .shape = {shape, 2}};
    struct dcp_item item = {&entry, {origin, 2},  {shape, 2},
                            file,   .size = size, .zstd = size && data[0] != 'P'};
    struct folder folder;
    struct error error;
    fuzz_write(file, data, size);
    if (folder_open(&folder, fuzz_folder(), &error) < 0)
        die("%s", error.text);
    read_as(&folder, &item);
    entry.is_tensor = true;
    read_as(&folder, &item);
    folder_close(&folder);
    return 0;
}
