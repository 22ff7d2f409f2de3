#pragma once
#include "sim/scenario/document.h"

/*
 * Makes a valid scenario, read from `path`, name its plug-ins' folders and TF_CONFIG files by
 * absolute paths. It then means the same wherever it is written.
 */
int user_files_anchor(struct node *scenario, const char *path, struct error *error);
