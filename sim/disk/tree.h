/*
 * The names in a folder, as a tree of numbered nodes. It holds no content: the disk log and the
 * ledger each keep their own data in an array by node. Paths are relative to the folder, and "" and
 * "." are the folder itself. A lookup is a binary search in each folder on the path.
 */
#pragma once
#include <stdbool.h>

#include "runtime/base/vec.h"

/* A file, folder or symbolic link, whatever its names: what an inode is to the kernel. */
typedef int disk_node;
enum { DISK_NO_NODE = -1, DISK_ROOT = 0 };

/* One name in one folder. It keeps its number when the name is removed, and then holds no node. */
struct slot {
    disk_node folder;
    char *name;
    disk_node node;
};
enum { NO_SLOT = -1 };
typedef VEC(int) slot_list;

struct tree_node {
    int links, slot; /* how many slots hold it, and one of them */
    slot_list slots; /* of a folder, sorted by name */
};

/* All zeros is a tree without even a root. The first node that is added is DISK_ROOT. */
struct name_tree {
    VEC(struct tree_node) nodes;
    VEC(struct slot) slots;
};

disk_node tree_add_node(struct name_tree *tree);
void tree_free(struct name_tree *tree);

/* Finds or adds the slot. */
int tree_slot(struct name_tree *tree, disk_node folder, const char *name, size_t length);
/* Creates or links; with DISK_NO_NODE it unlinks. A rename is an unlink and then a link. */
void tree_bind(struct name_tree *tree, int slot, disk_node node);

/* Follows `length` bytes of the path from the folder `node`, which may be DISK_NO_NODE. */
disk_node tree_lookup(const struct name_tree *tree, disk_node node, const char *path,
                      size_t length);
/* The index of the first of the folder's slots whose name does not sort before this one. */
size_t tree_seek(const struct name_tree *tree, disk_node folder, const char *name, size_t length);
/* Adds the slot to some of its folder's that are sorted by name, unless it is among them. */
void tree_insert(const struct name_tree *tree, slot_list *slots, int slot);
/* Appends the slot if it holds a node, and every such slot below it. */
void tree_list(const struct name_tree *tree, int slot, slot_list *list);
/* The slot's path from the folder `top`, which the caller frees, or NULL if it is not below it. */
char *tree_path(const struct name_tree *tree, disk_node top, int slot);
bool tree_is_below(const struct name_tree *tree, disk_node top, int slot);
