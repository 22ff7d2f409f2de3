/* A folder that is laid out as one of the presets. The preset says which files a checkpoint needs
 * and which checkpoint a resume takes. The files are ckptsim's shards, or the real system's. */
#pragma once
#include "runtime/protocol/catalog.h"
#include "sim/inspect/inspect.h"

/* How the real system's files are read. */
struct native_format {
    const struct file_format *format;
    /* The version that a file states is the step of its checkpoint. */
    bool version_is_step;
    change_rule *must_change; /* see find_stale_copies */
    /* For what the preset does not model; both are NULL if there is nothing. The first names what
     * each checkpoint should have. The second checks one, and may set its step. */
    strings (*list_extras)(const struct folder *folder);
    void (*examine_extras)(struct survey *survey, struct found_checkpoint *checkpoint,
                           const strings *extras);
};

/* A preset with every default. Both last as long as the process. */
const struct job *preset_job(const char *preset);
const struct protocol *preset_protocol(const char *preset);

/* The row of the save plan that writes `content`; of several, the last. NULL if there is none. */
const struct row *row_writing(const struct protocol *protocol, enum content content);

enum written_by { BY_ANYONE, BY_CKPTSIM };
bool layout_recognise(struct folder *folder, const struct protocol *protocol,
                      enum written_by writer);
/* `native` is NULL if the files can only be ckptsim's. */
void layout_examine(struct survey *survey, const struct protocol *protocol,
                    const struct native_format *native);
