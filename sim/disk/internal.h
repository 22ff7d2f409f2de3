/* What the files of sim/disk share. Nothing else includes it. */
#pragma once
#include "runtime/base/buffer.h"
#include "sim/base/fs.h"
#include "sim/disk/crash.h"

#define NOT_YET SIZE_MAX
enum { DISK_PAGE = 4096, DISK_CHUNK = 1 << 20 };

typedef VEC(size_t) op_list;

struct assignment_id {
    size_t op; /* NOT_YET if there is none */
    int half;
};

/* What the changes of names that survive do to one node's times. */
struct name_dates {
    int64_t changed_ns;
    size_t filled_after; /* of a folder: the number of operations up to its last change */
};

/* Every change of names sets one or two slots. */
struct name_assignment {
    int slot;
    disk_node node, previous;
    size_t synced_by;             /* the fsync of the slot's folder */
    struct assignment_id earlier; /* to the same slot */
    int64_t changed_before_ns;    /* the latest ctime that any earlier one gives */
};

/*
 * An operation learns which later one made it durable when that one is logged. So a crash after
 * any number of operations finds what is at risk by a comparison, without replaying the syncs.
 */
struct disk_record {
    struct disk_op op;
    int64_t time_ns, changed_ns; /* the mtime and the ctime that it gives; changed_ns may be 0 */
    size_t durable_by;   /* data: its file's sync. Names: a sync that commits them on ext4 */
    size_t committed_by; /* names: the same, provided that the journal never commits by itself */
    struct name_assignment assignments[2];
    int assignment_count;
    uint64_t spooled_at, data_digest;
    mode_t mode; /* of a chmod */
};

struct disk_node {
    mode_t mode; /* when it was made */
    char *target;
    uint64_t size;
    int64_t made_ns, changed_ns; /* its first mtime and ctime */
    /* The transaction in which it last changed: at all, and in its length or its blocks. */
    size_t changed_in, reshaped_in;
    /* How many changes of names the log had at those two moments. */
    size_t names_when_changed, names_when_reshaped;
    op_list history;                    /* its writes, truncations, modes and times */
    op_list unsynced;                   /* what its next sync makes durable */
    VEC(struct assignment_id) named_by; /* each that gives it a name, or takes one away */

    /*
     * Of a folder: its slots by name, without those that are empty in every state of a crash after
     * `pruned_after` operations or more. The dates are what those left behind.
     */
    slot_list live_slots;
    size_t pruned_after;
    struct name_dates pruned_dates;
};

struct disk_log {
    VEC(struct disk_record) records;
    struct name_tree names; /* after the last operation */
    VEC(struct disk_node) nodes;
    op_list name_changes;
    VEC(struct assignment_id) last_assignments; /* by slot; it may end before the slots do */
    size_t durable, committed; /* how many of those have their durable_by, and committed_by */
    size_t transaction;        /* the number of the one that is open, from 1 */
    size_t settled;            /* how many records the last disk_sync_all covered */
    int64_t time_ns;
    bool time_is_set;
    bool is_of_real_program; /* only such a one asks for ctimes, whose order can take time to build
                              */
    int spool;               /* or -1, and the data is in `memory` */
    uint64_t spooled;
    struct buffer memory;
};

/* log.c */
disk_node log_add_node(struct disk_log *log, mode_t mode, const char *target);
struct disk_record *log_add_record(struct disk_log *log, enum disk_op_kind kind, disk_node node);
void log_add_write(struct disk_log *log, disk_node file, uint64_t offset, uint64_t size,
                   uint64_t digest);
/* Notes a change that an fsync must commit, and with `reshaped` an fdatasync too. */
void log_note_change(struct disk_log *log, disk_node id, bool reshaped);
/* Makes a node's own changes durable, as a sync by operation `by` does, but commits no journal. */
void log_settle(struct disk_log *log, disk_node id, size_t by);

/* names.c */
int names_slot_at(struct disk_log *log, const char *path, struct error *error);
void names_bind(struct disk_log *log, int slot, disk_node node);
struct assignment_id names_last_assignment(const struct disk_log *log, int slot);
/* Adds what that assignment, and all earlier ones to its slot, do to the folder's times. */
void names_add_dates(const struct disk_log *log, struct assignment_id id, struct name_dates *dates);
/* After a sync, drops the folder's durably empty slots from its live ones. */
void names_prune(struct disk_log *log, disk_node folder);

static inline const struct name_assignment *assignment_of(const struct disk_log *log,
                                                          struct assignment_id id)
{
    return &log->records.items[id.op].assignments[id.half];
}

/* spool.c */
int spool_open(const char *folder, struct error *error);
int spool_read(const struct disk_log *log, uint64_t at, void *data, size_t size,
               struct error *error);

/* content.c: a file as pieces of logged writes, in order. Between them are zeros. */
struct extent {
    uint64_t offset, size;
    size_t op;
};

struct disk_content {
    VEC(struct extent) extents;
    uint64_t size;
    mode_t mode;
    int64_t modified_ns, changed_ns; /* apart from what changes of names do to them */
    size_t dated_after; /* the number of operations up to the one that set modified_ns */
};

typedef VEC(struct disk_loss) loss_list;

void content_build(const struct disk_log *log, disk_node id, size_t after,
                   const struct disk_loss *loss, struct disk_content *content);
uint64_t content_digest(const struct disk_log *log, const struct disk_content *content);
int content_read(const struct disk_log *log, const struct disk_content *content, uint64_t offset,
                 char *data, size_t size, struct error *error);
/* Appends what the model lets this file lose, the greatest loss first. */
void content_losses(const struct disk_log *log, disk_node file,
                    const struct disk_crash_options *options, loss_list *losses);
