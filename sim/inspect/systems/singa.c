/* SINGA. Its preset names files as the source of 2015 does, with ".bin". Releases leave that off.
 */
#include "sim/inspect/layout/layout.h"

/* Every file of SINGA's holds its parameters' versions. */
static bool always_changes(struct folder *folder, const char *path)
{
    (void)folder;
    (void)path;
    return true;
}

static const struct native_format native = {&singa_format, .must_change = always_changes};

static const struct protocol *released_protocol(void)
{
    static char path[] = "{checkpoint}-worker{shard}";
    static struct row read_row;
    static struct protocol released;
    if (!released.name) {
        released = *preset_protocol("singa");
        VEC_EACH (row, &released.restore)
            if (row->op == OP_READ)
                read_row = *row;
        released.layout.shard = read_row.path = path;
        released.restore = (plan){.items = &read_row, .count = 1};
        released.save = (plan){0};
    }
    return &released;
}

/* NULL if the folder has files under neither name. */
static const struct protocol *protocol_of(struct folder *folder)
{
    if (layout_recognise(folder, preset_protocol("singa"), BY_ANYONE))
        return preset_protocol("singa");
    return layout_recognise(folder, released_protocol(), BY_ANYONE) ? released_protocol() : NULL;
}

static bool recognise(struct folder *folder)
{
    return protocol_of(folder) != NULL;
}

static void examine(struct survey *survey)
{
    const struct protocol *protocol = protocol_of(&survey->folder);
    layout_examine(survey, protocol ? protocol : preset_protocol("singa"), &native);
}

static const struct inspect_system singa = {
    .name = "singa",
    .title = "SINGA",
    .rank = 30,
    .recognise = recognise,
    .examine = examine,
    .preset = "singa",
    .native = &native,
};
REGISTER_SYSTEM(singa)
