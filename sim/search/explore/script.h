/* The scenario under test as a tree, which a search adds to and a finding is written from. */
#pragma once
#include "sim/scenario/document.h"
#include "sim/scenario/scenario.h"

/*
 * The file with `settings` applied, without what it expects, and with `launches` spelt out. The
 * user's files are named by absolute paths, so that a finding can be written anywhere.
 */
struct node *script_read(const char *path, const char *const *settings, size_t setting_count,
                         struct error *error);

/* A script has no matrix, so on success `out` gains one scenario. */
int script_bind(const struct node *script, scenarios *out, struct error *error);

size_t script_launch_count(const struct node *script);
NEVER_NULL struct node *script_launch(const struct node *script, size_t index);
/* Drops all but the first `count`. */
void script_keep_launches(struct node *script, size_t count);

/* YAML that the search wrote. script_added tells such nodes from the user's. */
NEVER_NULL struct node *script_value(const char *format, ...) PRINTF_LIKE(1, 2);
bool script_added(const struct node *node);

/*
 * For each launch, a digest of the script up to it without the faults that the search added, or 0
 * if the launch itself has one. The caller frees the list.
 */
NEVER_NULL uint64_t *script_launch_keys(const struct node *script);

/* At the top, or in any launch. */
bool script_sets(const struct node *script, const char *path);

/* `layer` is the script or one of its launches. Both take the node over. */
void script_set(struct node *layer, const char *path, struct node *value);
void script_append(struct node *launch, const char *list, struct node *entry);

/* Removes the node, and each list or mapping within `layer` that this leaves empty. */
void script_remove(struct node *layer, const struct node *node);

/* Where an entry of `faults` or `before` is, in any copy of a script. */
struct address {
    size_t launch;
    const char *list;
    size_t index;
};
typedef VEC(struct address) addresses;

NEVER_NULL struct node *script_entry(const struct node *script, struct address address);
/* The last comes first, so removing one leaves the rest valid. The caller frees the list. */
addresses script_entries(const struct node *script);
void script_remove_entry(struct node *script, struct address address);

/* Adds a launch after that one, with its settings and no faults, which carries its work on. */
void script_insert_relaunch(struct node *script, size_t index);

/* The same, unless the next launch carries the work on already. */
void script_ensure_relaunch(struct node *script, size_t index);
