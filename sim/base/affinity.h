#pragma once
#include <sched.h>
#include <stdbool.h>

/* Keeps this process on its present core. On success, `before` has the cores to go back to. */
bool pin_to_this_core(cpu_set_t *before);
