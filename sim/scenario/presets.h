/* The built-in presets, and protocols that extend them. */
#pragma once
#include "sim/scenario/document.h"

/* Turns `protocol: NAME` in a scenario or launch into `protocol: {base: NAME}`. */
void protocol_spell_out(struct node *settings);

/*
 * The whole protocol: its bases merged beneath it and its plan edits made. `protocol` is a mapping,
 * or NULL for the default. The caller frees the result, which is NULL on an error.
 */
struct node *protocol_resolve(const struct node *protocol, struct error *error);

/* Applies and removes the protocol's skip, change, insert and move. */
int plans_edit(struct node *protocol, struct error *error);
