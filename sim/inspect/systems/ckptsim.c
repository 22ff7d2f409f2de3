/* What ckptsim's own protocol writes. */
#include "sim/inspect/layout/layout.h"

#define PRESET "atomic"

/* The same, for one checkpoint under any name: a copy, or one that was set aside. */
static struct protocol under_any_name(void)
{
    static char any[] = "{any}";
    struct protocol protocol = *preset_protocol(PRESET);
    protocol.layout.checkpoint = any;
    return protocol;
}

static bool has_manifest(struct folder *folder, const char *name)
{
    char start[128] = {0};
    char *path = template_format(preset_protocol(PRESET)->layout.manifest,
                                 &(struct fields){.checkpoint = name});
    bool found =
        source_peek(folder, path, start, sizeof start - 1) == 0 && strstr(start, "ckptsim_format");
    free(path);
    return found;
}

static bool is_checkpoint_name(const char *name)
{
    int64_t step;
    return layout_member(&preset_protocol(PRESET)->layout, name, &step) > 0;
}

static bool recognise(struct folder *folder)
{
    VEC_EACH (name, &folder->names)
        if ((folder->only || is_checkpoint_name(*name)) && has_manifest(folder, *name))
            return true;
    struct protocol renamed = under_any_name();
    return layout_recognise(folder, preset_protocol(PRESET), BY_ANYONE) ||
           (folder->only && layout_recognise(folder, &renamed, BY_CKPTSIM));
}

static void examine(struct survey *survey)
{
    const char *only = survey->folder.only;
    struct protocol renamed = under_any_name();
    layout_examine(survey, only && !is_checkpoint_name(only) ? &renamed : preset_protocol(PRESET),
                   NULL);
    if (only && !is_checkpoint_name(only))
        survey_resumes(survey, NULL, "it looks only at folders named as in step-20");
}

static const struct inspect_system ckptsim = {
    .name = "ckptsim",
    .title = "ckptsim",
    .rank = 10,
    .step_in_folder = true,
    .recognise = recognise,
    .examine = examine,
    .preset = PRESET,
};
REGISTER_SYSTEM(ckptsim)
