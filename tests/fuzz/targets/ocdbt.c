/* The index of an Orbax item. The input is tried as a whole manifest, as the body of one, and as
 * the body of a root node. A body gets the header and the checksum that a fuzzer would never find.
 */
#include "sim/formats/orbax/orbax.h"
#include "sim/formats/orbax/store.h"
#include "tests/fuzz/fuzz.h"

static struct buffer wrap(const char *magic, const void *body, size_t size)
{
    struct buffer record = {0};
    uint64_t length = size + 18;
    buffer_add(&record, magic, 4);
    buffer_add(&record, &length, sizeof length);
    buffer_add(&record, "\0\0", 2);
    buffer_add(&record, body, size);
    uint32_t crc = crc32c_of(record.data, record.size);
    buffer_add(&record, &crc, sizeof crc);
    return record;
}

static void read_manifest(const void *body, size_t size)
{
    struct buffer manifest = wrap("\x0c\xdb\x3a\x2a", body, size);
    fuzz_format(&ocdbt_format, ORBAX_MANIFEST, (uint8_t *)manifest.data, manifest.size);
    buffer_free(&manifest);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer node = wrap("\x0c\xdb\x20\xde", data, size);
    fuzz_write("n", node.data, node.size);
    fuzz_format(&ocdbt_format, ORBAX_MANIFEST, data, size);
    read_manifest(data, size);
    /* After the identifier and the settings come one file, "n", and one version with its root. */
    const uint8_t manifest[] = {[21] = 1,
                                1,
                                0,
                                'n',
                                1,
                                1,
                                size ? data[0] : 0,
                                0,
                                0,
                                node.size | 0x80,
                                node.size >> 7 | 0x80,
                                node.size >> 14};
    read_manifest(manifest, sizeof manifest);
    buffer_free(&node);
    return 0;
}
