/* A launch's settings lie in layers: its preset's defaults, the scenario's top, then its own. */
#pragma once
#include "sim/scenario/document.h"

/* The launch with all its layers merged and its protocol resolved, or NULL. The caller frees it. */
struct node *launch_flatten(const struct node *scenario, const struct node *launch,
                            struct error *error);

/* node_set for a scenario: a path may also lead into a protocol that is only a preset's name. */
int scenario_set(struct node *scenario, const char *path, struct node *value, struct error *error);

/* The same for "a.b=v", as --set takes it. */
int scenario_apply_setting(struct node *scenario, const char *setting, struct error *error);
