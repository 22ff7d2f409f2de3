/*
 * Gathers the nodes and names that some state of a crash can hold. It goes down from the root, and
 * back through each name's assignments to the last durable one. So a crash costs as much as the
 * folder holds or has at risk, however long the log is.
 */
#include <sys/param.h>

#include "sim/disk/risks.h"

struct name_gatherer {
    struct disk_crash *crash;
    struct digest_map nodes, names; /* from a disk_node, or a slot, to the crash's index */
    op_list pending;                /* in no order, and with repeats */
};

static bool is_durable(const struct disk_crash *crash, size_t op, int half)
{
    const struct disk_record *record = &crash->log->records.items[op];
    size_t by = crash->options.model == DISK_KILL    ? op
                : crash->options.model == DISK_POSIX ? record->assignments[half].synced_by
                : crash->periodic_commits            ? record->durable_by
                                                     : record->committed_by;
    return op < crash->options.after && by < crash->options.after;
}

static int index_in(const struct digest_map *map, int key)
{
    const size_t *index = digest_map_find(map, key);
    return index ? (int)*index : NOT_HELD;
}

/* Returns the latest ctime that the node's durable gains and losses of a name give it. */
static int64_t gather_own_changes(struct name_gatherer *gatherer, disk_node node)
{
    const struct disk_crash *crash = gatherer->crash;
    int64_t changed_ns = 0;
    VEC_EACH (id, &crash->log->nodes.items[node].named_by) {
        if (is_durable(crash, id->op, id->half))
            changed_ns = MAX(changed_ns, crash->log->records.items[id->op].changed_ns);
        else if (id->op < crash->options.after)
            VEC_PUSH(&gatherer->pending, id->op);
    }
    return changed_ns;
}

/* Adds the name if some state has it, and appends the nodes that it can then hold. */
static void gather_name(struct name_gatherer *gatherer, int slot, struct name_dates *folder_dates,
                        slot_list *held)
{
    struct disk_crash *crash = gatherer->crash;
    const struct disk_log *log = crash->log;
    size_t held_before = held->count;
    struct assignment_id id = names_last_assignment(log, slot);
    for (; id.op != NOT_YET && !is_durable(crash, id.op, id.half);
         id = assignment_of(log, id)->earlier) {
        if (id.op >= crash->options.after)
            continue;
        VEC_PUSH(&gatherer->pending, id.op);
        VEC_PUSH(held, assignment_of(log, id)->node);
    }
    names_add_dates(log, id, folder_dates);
    disk_node durable = id.op == NOT_YET ? DISK_NO_NODE : assignment_of(log, id)->node;
    if (durable != DISK_NO_NODE)
        VEC_PUSH(held, durable);
    if (held->count == held_before)
        return;
    digest_map_put(&gatherer->names, slot, crash->slots.count);
    VEC_PUSH(&crash->slots, slot);
    VEC_PUSH(&crash->durable.nodes, durable);
}

static void gather_node(struct name_gatherer *gatherer, disk_node id)
{
    struct disk_crash *crash = gatherer->crash;
    if (id == DISK_NO_NODE || index_in(&gatherer->nodes, id) != NOT_HELD)
        return;
    const struct disk_node *node = &crash->log->nodes.items[id];
    bool is_pruned = crash->options.after >= node->pruned_after;
    struct name_dates dates = is_pruned ? node->pruned_dates : (struct name_dates){0};
    int64_t changed_ns = gather_own_changes(gatherer, id);
    dates.changed_ns = MAX(dates.changed_ns, changed_ns);
    size_t first_name = crash->slots.count;
    slot_list held = {0};
    const slot_list *slots =
        is_pruned ? &node->live_slots : &crash->log->names.nodes.items[id].slots;
    VEC_EACH (slot, slots)
        gather_name(gatherer, *slot, &dates, &held);
    digest_map_put(&gatherer->nodes, id, crash->nodes.count);
    VEC_PUSH(&crash->nodes, {id, first_name, crash->slots.count, .risk = NO_RISK});
    VEC_PUSH(&crash->durable.dates, dates);
    VEC_EACH (inner, &held)
        gather_node(gatherer, *inner);
    VEC_FREE(&held);
}

static void add_pending(const struct name_gatherer *gatherer, size_t op)
{
    struct disk_crash *crash = gatherer->crash;
    const struct disk_record *record = &crash->log->records.items[op];
    struct pending_name pending = {op, NO_RISK};
    for (int half = 0; half < record->assignment_count; half++) {
        const struct name_assignment *assignment = &record->assignments[half];
        if (!is_durable(crash, op, half))
            pending.halves[pending.half_count++] = (struct pending_half){
                index_in(&gatherer->names, assignment->slot),
                index_in(&gatherer->nodes, crash->log->names.slots.items[assignment->slot].folder),
                index_in(&gatherer->nodes, assignment->node),
                index_in(&gatherer->nodes, assignment->previous)};
    }
    VEC_PUSH(&crash->pending, pending);
}

static int by_op(const void *one, const void *other)
{
    return COMPARE(*(const size_t *)one, *(const size_t *)other);
}

void crash_gather_names(struct disk_crash *crash)
{
    struct name_gatherer gatherer = {crash};
    gather_node(&gatherer, DISK_ROOT);
    VEC_EACH (node, &crash->durable.nodes)
        *node = index_in(&gatherer.nodes, *node);
    VEC_SORT(&gatherer.pending, by_op);
    VEC_EACH (op, &gatherer.pending)
        if (op == gatherer.pending.items || op[-1] != *op)
            add_pending(&gatherer, *op);
    VEC_FREE(&gatherer.pending);
    digest_map_free(&gatherer.nodes);
    digest_map_free(&gatherer.names);
}
