/* Systems that need no rules beyond their preset's. */
#include "sim/inspect/layout/layout.h"

static const struct inspect_system elasticdl = {
    .name = "elasticdl",
    .title = "ElasticDL",
    .rank = 20,
    .step_in_folder = true,
    .preset = "elasticdl",
    .native = &(const struct native_format){&elasticdl_format, .version_is_step = true},
};
REGISTER_SYSTEM(elasticdl)

/* What `run --keep` leaves under the TensorFlow presets: TensorFlow's names, ckptsim's shards. */
#define SIMULATED(system, name)                                                                    \
    static const struct inspect_system system = {name, "The " name " preset", .rank = 45,          \
                                                 .preset = (name)};                                \
    REGISTER_SYSTEM(system)

SIMULATED(v2, "tf-v2")
SIMULATED(v1, "tf-v1")
SIMULATED(v1_sharded, "tf-v1-sharded")
