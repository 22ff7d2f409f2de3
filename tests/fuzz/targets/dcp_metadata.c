/* The metadata of a DCP save, as the only one or as a rank's. Its bytes also serve as the data. */
#include "sim/formats/dcp/dcp.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write("__0_0.distcp", data, size);
    fuzz_write("__1.metadata", data, size);
    fuzz_format(&dcp_format, size % 2 ? ".metadata" : "__0.metadata", data, size);
    return 0;
}
