#include "runtime/checkpoint/safetensors.h"
#include "tests/support/test.h"

static struct error error;

/* `json` has ' for ". */
static int parse(const char *json, int64_t data_size, struct safetensors *header)
{
    char file[512] = {0};
    uint64_t length = strlen(json);
    memcpy(file, &length, sizeof length);
    for (size_t i = 0; i < length; i++)
        file[SAFETENSORS_PREFIX + i] = json[i] == '\'' ? '"' : json[i];
    return safetensors_parse(file, SAFETENSORS_PREFIX + length + data_size, header, &error);
}

TEST(safetensors, a_foreign_header_is_put_in_file_order)
{
    struct safetensors header;
    REQUIRE(parse("{'b':{'dtype':'BF16','shape':[2,3],'data_offsets':[8,20]},"
                  "'a':{'dtype':'F64','shape':[],'data_offsets':[0,8]},"
                  "'none':{'dtype':'U8','shape':[0],'data_offsets':[8,8]},"
                  "'__metadata__':{'format':'pt'}}  ",
                  20, &header) == 0);
    REQUIRE(header.tensors.count == 3);
    EXPECT_TEXT(header.tensors.items[1].name, "none");
    EXPECT_INT(safetensors_find(&header, "b")->offset, header.data_offset + 8);
    EXPECT_INT(safetensors_find(&header, "b")->shape[1], 3);
    CU_ASSERT_PTR_NULL(safetensors_find(&header, "__metadata__"));
    EXPECT_TEXT(safetensors_metadata(&header, "format"), "pt");
    safetensors_free(&header);
}

#define TENSOR(dtype, shape, offsets)                                                              \
    "{'a':{'dtype':'" dtype "','shape':" shape ",'data_offsets':" offsets "}}"

TEST(safetensors, each_fault_of_a_header_is_named)
{
    static const char *const cases[][2] = {
        {TENSOR("F32", "[2]", "[0,8]"), "the tensors end at byte 70, the file at 66"},
        {TENSOR("U8", "[2]", "[0,2]"), "too long"},
        {TENSOR("U8", "[2]", "[2,4]"), "does not start where"},
        {TENSOR("F32", "[2]", "[0,4]"), "does not fit"},
        {TENSOR("F31", "[1]", "[0,4]"), "unknown dtype"},
        {TENSOR("F32", "1", "[0,4]"), "not a list"},
        {TENSOR("F32", "[-1,-1]", "[0,4]"), "shape is impossible"},
        {TENSOR("F32", "[4294967296,4294967296]", "[0,4]"), "shape is impossible"},
        {TENSOR("F32", "[1]", "[4,0]"), "data_offsets are impossible"},
        {TENSOR("F32", "[1]", "[0,9223372036854775807]"), "data_offsets are impossible"},
        {TENSOR("F32", "[1]", "[0]"), "lacks a valid"},
        {"{'__metadata__':{'step':1}}", "not a string"},
        {"{'__metadata__':[]}", "not an object"},
        {"{'a':1,'a':2}", "not a JSON object"},
        {"[]", "not a JSON object"},
        {"", "no safetensors header"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct safetensors header;
        bool cut = strstr(cases[i][1], "the tensors end");
        EXPECT_INT(parse(cases[i][0], 4, &header), cut ? SAFETENSORS_TRUNCATED : -1);
        EXPECT_CONTAINS(error.text, cases[i][1]);
    }
}
