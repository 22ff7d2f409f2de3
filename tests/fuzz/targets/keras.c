/* A file of Keras, as a model, as weights and as an index of shards. libhdf5 runs in a child, so
 * this tries what is done with its answers, and that its crashes and loops stay there. */
#include "sim/formats/keras/keras.h"

#include <errno.h>
#include <unistd.h>

#include "sim/formats/elements.h"
#include "tests/fuzz/fuzz.h"

/* A child takes a hundred times as long as all else, and its coverage is not seen. So only one
 * input in this many gets one, chosen by its bytes so that a failure repeats. */
enum { INPUTS_FOR_A_CHILD = 16 };
static bool may_fork;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
pid_t __real_fork(void);
pid_t __wrap_fork(void);
pid_t __wrap_fork(void)
{
    errno = EAGAIN;
    return may_fork ? __real_fork() : -1;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    may_fork = digest_bytes(0, data, size) % INPUTS_FOR_A_CHILD == 0;
    fuzz_write("model.keras", data, size);
    fuzz_inspect("keras");
    fuzz_format(&keras_weights_format, "weights", data, size);
    fuzz_format(&keras_index_format, "index", data, size);
    return 0;
}
