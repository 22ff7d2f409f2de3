#include "sim/disk/tree.h"

disk_node tree_add_node(struct name_tree *tree)
{
    VEC_PUSH(&tree->nodes, {.slot = NO_SLOT});
    return (disk_node)tree->nodes.count - 1;
}

void tree_free(struct name_tree *tree)
{
    VEC_EACH (node, &tree->nodes)
        VEC_FREE(&node->slots);
    VEC_EACH (slot, &tree->slots)
        free(slot->name);
    VEC_FREE(&tree->nodes);
    VEC_FREE(&tree->slots);
}

static size_t seek(const struct name_tree *tree, const slot_list *slots, const char *name,
                   size_t length)
{
    size_t low = 0, high = slots->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strncmp(tree->slots.items[slots->items[middle]].name, name, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t tree_seek(const struct name_tree *tree, disk_node folder, const char *name, size_t length)
{
    return seek(tree, &tree->nodes.items[folder].slots, name, length);
}

void tree_insert(const struct name_tree *tree, slot_list *slots, int slot)
{
    const char *name = tree->slots.items[slot].name;
    size_t place = seek(tree, slots, name, strlen(name));
    if (place < slots->count && slots->items[place] == slot)
        return;
    VEC_PUSH(slots, slot);
    memmove(slots->items + place + 1, slots->items + place,
            (slots->count - 1 - place) * sizeof slot);
    slots->items[place] = slot;
}

static int find_slot(const struct name_tree *tree, disk_node folder, const char *name,
                     size_t length)
{
    const slot_list *slots = &tree->nodes.items[folder].slots;
    size_t place = tree_seek(tree, folder, name, length);
    const char *found = place < slots->count ? tree->slots.items[slots->items[place]].name : NULL;
    return found && strncmp(found, name, length) == 0 && !found[length] ? slots->items[place]
                                                                        : NO_SLOT;
}

int tree_slot(struct name_tree *tree, disk_node folder, const char *name, size_t length)
{
    int slot = find_slot(tree, folder, name, length);
    if (slot != NO_SLOT)
        return slot;
    slot = (int)tree->slots.count;
    VEC_PUSH(&tree->slots, {folder, xstrndup(name, length), DISK_NO_NODE});
    tree_insert(tree, &tree->nodes.items[folder].slots, slot);
    return slot;
}

void tree_bind(struct name_tree *tree, int slot, disk_node node)
{
    disk_node before = tree->slots.items[slot].node;
    tree->slots.items[slot].node = node;
    if (before != DISK_NO_NODE) {
        struct tree_node *old = &tree->nodes.items[before];
        old->links--;
        if (old->slot == slot)
            old->slot = NO_SLOT;
        /* Only a file with hard links needs this search for another of its names. */
        for (size_t i = 0; old->links > 0 && old->slot == NO_SLOT && i < tree->slots.count; i++)
            if (tree->slots.items[i].node == before)
                old->slot = (int)i;
    }
    if (node != DISK_NO_NODE) {
        tree->nodes.items[node].links++;
        tree->nodes.items[node].slot = slot;
    }
}

disk_node tree_lookup(const struct name_tree *tree, disk_node node, const char *path, size_t length)
{
    for (const char *end = path + length; path < end && node != DISK_NO_NODE;) {
        size_t size = strcspn(path, "/");
        if (size > 1 || (size == 1 && *path != '.')) {
            int slot = find_slot(tree, node, path, size);
            node = slot == NO_SLOT ? DISK_NO_NODE : tree->slots.items[slot].node;
        }
        path += size + (path[size] == '/');
    }
    return node;
}

void tree_list(const struct name_tree *tree, int slot, slot_list *list)
{
    disk_node node = tree->slots.items[slot].node;
    if (node == DISK_NO_NODE)
        return;
    VEC_PUSH(list, slot);
    VEC_EACH (inner, &tree->nodes.items[node].slots)
        tree_list(tree, *inner, list);
}

char *tree_path(const struct name_tree *tree, disk_node top, int slot)
{
    if (slot == NO_SLOT)
        return NULL;
    const struct slot *last = &tree->slots.items[slot];
    if (last->folder == top)
        return xstrdup(last->name);
    char *folder = tree_path(tree, top, tree->nodes.items[last->folder].slot);
    char *path = folder ? xjoin(folder, '/', last->name) : NULL;
    free(folder);
    return path;
}

bool tree_is_below(const struct name_tree *tree, disk_node top, int slot)
{
    while (slot != NO_SLOT && tree->slots.items[slot].folder != top)
        slot = tree->nodes.items[tree->slots.items[slot].folder].slot;
    return slot != NO_SLOT;
}
