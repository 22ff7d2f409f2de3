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

/* Every file of SINGA's holds its parameters' versions. */
static bool always_changes(struct folder *folder, const char *path)
{
    (void)folder;
    (void)path;
    return true;
}

static const struct inspect_system singa = {
    .name = "singa",
    .title = "SINGA",
    .rank = 30,
    .preset = "singa",
    .native = &(const struct native_format){&singa_format, .must_change = always_changes},
};
REGISTER_SYSTEM(singa)

/* What `run --keep` leaves under the TensorFlow presets: TensorFlow's names, ckptsim's shards. */
#define SIMULATED(system, name)                                                                    \
    static const struct inspect_system system = {name, "The " name " preset", .rank = 45,          \
                                                 .preset = (name)};                                \
    REGISTER_SYSTEM(system)

SIMULATED(v2, "tf-v2")
SIMULATED(v1, "tf-v1")
SIMULATED(v1_sharded, "tf-v1-sharded")
