/* What `run --keep` leaves under the TensorFlow presets: TensorFlow's names, ckptsim's shards. */
#include "sim/inspect/format.h"
#include "sim/inspect/layout/layout.h"

static void examine(struct survey *survey)
{
    layout_examine(survey, preset_protocol(survey->format->preset), NULL);
}

#define SIMULATED(format, preset_name)                                                             \
    static bool recognise_##format(struct folder *folder)                                          \
    {                                                                                              \
        return layout_recognise(folder, preset_protocol(preset_name), BY_CKPTSIM);                 \
    }                                                                                              \
    static const struct inspect_format format = {.name = (preset_name),                            \
                                                 .system = "The " preset_name " preset",           \
                                                 .rank = 45,                                       \
                                                 .recognise = recognise_##format,                  \
                                                 .examine = examine,                               \
                                                 .preset = (preset_name)};                         \
    REGISTER_FORMAT(format)

SIMULATED(v2, "tf-v2")
SIMULATED(v1, "tf-v1")
SIMULATED(v1_sharded, "tf-v1-sharded")
