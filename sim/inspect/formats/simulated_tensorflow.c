/* What `run --keep` leaves under the TensorFlow presets: TensorFlow's names, ckptsim's shards. */
#include "sim/inspect/format.h"
#include "sim/inspect/layout/layout.h"

static bool recognise_v2(struct folder *folder)
{
    return layout_recognise(folder, preset_protocol("tf-v2"), BY_CKPTSIM);
}

static bool recognise_v1(struct folder *folder)
{
    return layout_recognise(folder, preset_protocol("tf-v1"), BY_CKPTSIM);
}

static void examine(struct survey *survey)
{
    layout_examine(survey, preset_protocol(survey->format->preset), NULL);
}

static const struct inspect_format v2 = {
    .name = "tf-v2",
    .system = "The tf-v2 preset",
    .rank = 45,
    .recognise = recognise_v2,
    .examine = examine,
    .preset = "tf-v2",
};
REGISTER_FORMAT(v2)

static const struct inspect_format v1 = {
    .name = "tf-v1",
    .system = "The tf-v1 preset",
    .rank = 46,
    .recognise = recognise_v1,
    .examine = examine,
    .preset = "tf-v1",
};
REGISTER_FORMAT(v1)
