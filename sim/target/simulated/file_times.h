#pragma once
#include "sim/scenario/scenario.h"

/* Dates everything below the folder anew. Gives 1 if some time changed, 0 if none did, or -1. */
int file_times_rewrite(const char *folder, enum file_times how, struct error *error);
