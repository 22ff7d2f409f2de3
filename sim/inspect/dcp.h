/* Folders of torch.distributed.checkpoint, alone or within any system's checkpoint. */
#pragma once
#include "sim/inspect/inspect.h"

/* Whether the file belongs to a save of DCP's. Other programs have a .metadata too. */
bool dcp_is_member(struct folder *folder, const char *path);
/* Reads each save that has a file among `paths`. It leaves the checkpoint's size to the caller. */
void dcp_examine(struct survey *survey, const strings *paths, struct found_checkpoint *checkpoint);
