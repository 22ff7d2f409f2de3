#pragma once
#include "sim/target/simulated/supervisor.h"

/* Does what the launch's `before` says. Damage that finds no target is listed as unfired. */
int damage_apply_all(struct supervisor *supervisor);
