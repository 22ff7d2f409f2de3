/*
 * The folders that a crash can leave, given a log. docs/disk-models.md has the rules in full.
 *
 *   kill   Every finished call survives. The next one, if it is a large write, may be cut short.
 *   ext4   Name changes survive as a prefix, at least up to the last change of what was synced.
 *          Each file's unsynced data may be lost, cut short, or zeros.
 *   posix  A file's data is safe once it is synced, and a name once its folder is. Anything else
 *          may be lost, each part on its own.
 */
#pragma once
#include "runtime/base/vec.h"
#include "sim/disk/log.h"

enum disk_model { DISK_KILL, DISK_EXT4, DISK_POSIX };

const char *disk_model_name(enum disk_model model);
int disk_model_parse(const char *name, enum disk_model *model, struct error *error);

/* Stored scenarios name a state by its number under the default, which therefore cannot change. */
enum { DISK_DEFAULT_LIMIT = 256, DISK_HIGHEST_LIMIT = 16384 };

struct disk_crash_options {
    enum disk_model model;
    size_t after; /* how many operations had finished */
    /*
     * With more combinations of losses than this (0: the default), only some are tried. Losing
     * nothing, everything, each single thing, and all but each single thing are always among them.
     */
    size_t limit;
    /* Optional. An ignored path, and all below it, loses nothing and tells no states apart. */
    bool (*ignore)(const void *context, const char *path);
    const void *context;
    bool every_cut; /* of a file with many unsynced writes, and not just a few typical ones */
};

/* The distinct states of one crash, in a fixed order. State 0 lost nothing. Free it before logging
 * more. */
struct disk_crash;
struct disk_crash *disk_crash_new(const struct disk_log *log,
                                  const struct disk_crash_options *options);
void disk_crash_free(struct disk_crash *crash);

size_t disk_crash_count(const struct disk_crash *crash);
/* Whether the limit left combinations out. */
bool disk_crash_bounded(const struct disk_crash *crash);
/*
 * The number of the state that a seed picks: 0 only if nothing can be lost. So that a stored seed
 * keeps its state, one that needs a periodic commit of ext4 is picked only for want of others.
 */
size_t disk_crash_pick(const struct disk_crash *crash, uint64_t seed);

enum disk_loss_kind {
    DISK_LOST_NOTHING,
    DISK_LOST_NAME,  /* the name change `op` */
    DISK_LOST_TAIL,  /* a file's unsynced changes, from `bytes` into `op` onwards */
    DISK_LOST_ZEROS, /* the same, but the file has its full length */
    DISK_LOST_HOLE,  /* the write `op` alone */
    DISK_TORN_WRITE, /* `op` was under way, and had written `bytes` */
};

struct disk_loss {
    enum disk_loss_kind kind;
    size_t op;
    uint64_t bytes;
    uint64_t length; /* unless 0, zeros go only this far */
};

struct disk_entry {
    char *path;
    disk_node node;
    mode_t mode; /* with the type, as in struct stat */
    bool ignored;
    uint64_t size;
    uint64_t digest; /* of the content; equal only if the bytes are, though not always then */
    int64_t modified_ns, changed_ns; /* mtime and ctime */
    uint64_t path_digest;
    struct disk_loss loss;
};

/* One folder that a crash can leave. It needs its log, but not its disk_crash. */
struct disk_state {
    const struct disk_log *log;
    size_t after;
    VEC(struct disk_entry) entries; /* by name, each folder before what it holds */
    VEC(size_t) lost_names;         /* the operations that were undone */
    uint64_t digest;                /* of the names and contents */
};

void disk_crash_state(const struct disk_crash *crash, size_t number, struct disk_state *state);
/* The folder as it was after so many operations, with nothing lost. */
void disk_state_after(const struct disk_log *log, size_t after, struct disk_state *state);
void disk_state_free(struct disk_state *state);
/* The same state with no copy made. It is the crash's, and holds until the next call on that. */
const struct disk_state *disk_crash_peek(const struct disk_crash *crash, size_t number);
/* That state's digest, without building it. */
uint64_t disk_crash_digest(const struct disk_crash *crash, size_t number);

/* Appends one phrase for each loss, such as "a.bin is empty (4096 bytes were written)". */
void disk_state_losses(const struct disk_state *state, strings *phrases);
/* Those phrases on one line, or "nothing was lost". The caller frees it. */
char *disk_state_describe(const struct disk_state *state);

/* Builds the state in `folder`, which must be empty or missing. For a log that an importer
 * feeds from a real folder, the ctimes keep their order. */
int disk_state_write(const struct disk_state *state, const char *folder, struct error *error);
/* Makes a new file with what `node` held after so many operations. Of a link, that is its text. */
int disk_content_write(const struct disk_log *log, disk_node node, size_t after, const char *path,
                       struct error *error);
uint64_t disk_size_after(const struct disk_log *log, disk_node node, size_t after);
/* 0 if `folder` holds just this state; 1, with the first difference in `error`, if not; or -1. */
int disk_state_compare(const struct disk_state *state, const char *folder, struct error *error);
