/* The faults that make a file operation fail. */
#include <errno.h>

#include "sim/faults/descriptor.h"

struct io_error_settings {
    int error;
    unsigned ops;
};
#define SETTINGS_TYPE struct io_error_settings

static int error_for(struct caller *caller, const struct fault *fault, enum file_op op)
{
    return SETTINGS(fault)->ops >> op & 1 && fault_strike(caller, fault) ? SETTINGS(fault)->error
                                                                         : 0;
}

static const struct key io_error_keys[] = {
    VICTIM_KEY("io_error", "its next file operation fails"),
    {"error", &key_choice, OWN(error), "EIO", "with this error",
     CHOICES("EIO", "ENOSPC", "EDQUOT", "EROFS", "EACCES", "ESTALE", "ETIMEDOUT", "EMFILE")},
    OPS_KEY,
    CONDITION_KEYS,
    {0},
};

static int finish_io_error(struct binder *binder, const struct node *node, void *target)
{
    static const int by_choice[] = {EIO, ENOSPC, EDQUOT, EROFS, EACCES, ESTALE, ETIMEDOUT, EMFILE};
    SETTINGS(target)->error = by_choice[SETTINGS(target)->error];
    return strike_once_by_default(binder, node, target);
}

FAULT_TYPE(io_error) = {
    {"an I/O error", io_error_keys, finish_io_error},
    "its victim made no such file operation while it lasted",
    .search = {2, FAMILY_STOP, 3, "{io_error: $writer, times: <1|1|2|$count>, $moment}",
               SWEEP_CALLS, ~0U},
    .file_error = error_for,
};

static const struct key disk_full_keys[] = {
    VICTIM_KEY("disk_full", "its writes and new folders fail with ENOSPC from now on"),
    CONDITION_KEYS,
    {0},
};

static int finish_disk_full(struct binder *binder, const struct node *node, void *target)
{
    (void)binder;
    (void)node;
    *SETTINGS(target) =
        (struct io_error_settings){ENOSPC, 1U << FILE_OP_WRITE | 1U << FILE_OP_MKDIR};
    return 0;
}

FAULT_TYPE(disk_full) = {
    {"a full disk", disk_full_keys, finish_disk_full},
    "its victim needed no space while it lasted",
    .search = {3, FAMILY_STOP, 1, "{disk_full: $writer, " ANY_SPAN ", $moment}", SWEEP_CALLS,
               1U << FILE_OP_WRITE | 1U << FILE_OP_MKDIR},
    .file_error = error_for,
};

static const struct key fsync_error_keys[] = {
    VICTIM_KEY("fsync_error",
               "its next fsync fails, and that data stays at risk even if a later one succeeds"),
    CONDITION_KEYS,
    {0},
};

static int finish_fsync_error(struct binder *binder, const struct node *node, void *target)
{
    *SETTINGS(target) = (struct io_error_settings){EIO, 1U << FILE_OP_SYNC};
    return strike_once_by_default(binder, node, target);
}

FAULT_TYPE(fsync_error) = {
    {"a failed fsync", fsync_error_keys, finish_fsync_error},
    "its victim synced nothing while it lasted",
    .search = {4, FAMILY_STOP, 2, "{fsync_error: $writer, times: <1|1|2|$count>, $moment}",
               SWEEP_CALLS, 1U << FILE_OP_SYNC},
    .file_error = error_for,
};
