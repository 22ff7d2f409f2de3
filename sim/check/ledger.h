/*
 * The ledger: what really happened in a run, for the checks to compare a protocol's acts with.
 *
 * Method. It takes the history one record at a time, and keeps what each ps held at each step,
 * which bytes each save wrote and each load read, and which files are on the disk now. Files are
 * matched to saves by the hashes of their content, so nothing rests on what a protocol claims. A
 * delta names its parent, but counts only if the rows of the whole chain add up to the saved state.
 */
#pragma once
#include "sim/base/digest_map.h"
#include "sim/disk/tree.h"
#include "sim/history/record.h"

typedef VEC(const struct record *) record_list;

/* One training of a model. A fresh or warm start begins it; resumes and rollbacks continue it. */
struct training {
    /* The newest acknowledged save, or after scripted damage the newest such that is intact. */
    const struct save *required;
};

struct saved_file {
    const struct record *wrote;
    char *place; /* its path within the checkpoint folder when the save was acknowledged */
};

struct save {
    size_t index; /* saves are numbered in the order in which they began */
    const struct record *began;
    const char *dir; /* follows the folder if that is moved */
    struct session *session;
    VEC(struct saved_file) files;
    const struct save *parent; /* the save that its files say they are a delta of, or NULL */
    int returned;
    bool acknowledged;
    bool covers;                 /* it has written all its files, and they leave no gap */
    bool intact_at_restore;      /* it was intact when the last restore began */
    const struct record **taken; /* by ps: the state that it gave, or NULL */
    size_t *taken_after;         /* by ps: how many of its states came before */
};

struct load {
    const struct record *began;
    record_list reads;
    const struct save *save; /* the one that it read, or NULL if none fits */
};

typedef VEC(struct load) loads;

/* As in TensorFlow, a session lasts from one start or rollback to the next. */
struct session {
    const struct job *job;
    const struct record *rebased;
    enum ckptsim_start start;
    struct training *training, own_training; /* it points to its own if this session began it */
    VEC(struct load) loads;                  /* in order; a resume's own checkpoint is the last */
    const struct save *parent;               /* what a resume loaded */
    record_list *ps_states;                  /* by ps: its first state, then one for each update */
    int started;                             /* how many ps have started */
    int64_t trained_to;
    int64_t updates_before; /* in its training, when it began */
};

struct file_state {
    bool is_file; /* and not a folder */
    uint64_t content;
};

/* The run's folder, with a hash of each file. */
struct folder_view {
    struct name_tree names;
    VEC(struct file_state) nodes;
    struct digest_map by_inode; /* the latest node of each */
};

/* The fields of a ledger that each job has for itself, while a second one runs in the folder. */
struct other_job {
    int second_job;
    struct session *session;
    struct training *training, *launch_began;
    loads loading;
};

struct ledger {
    const struct run *run;
    const struct job *job; /* the current launch's */
    int launch;
    VEC(struct session *) sessions;
    VEC(struct save *) saves;
    struct session *session;       /* the current launch's latest, or NULL */
    struct training *training;     /* the latest session's, of any launch */
    struct training *launch_began; /* the training that the current launch began, or NULL */
    loads loading;                 /* the chief's, so far */
    struct load evaluating;
    const struct save *last_evaluated; /* in this launch */
    struct digest_map pulls; /* from ticket to its last PULLED, as an index into the run */
    const struct record *last_pulls[MAX_ROLES]; /* by role, in this session */
    const struct record *pull_before;           /* the same worker's previous pull, or NULL */
    struct other_job other;
    struct folder_view disk, found; /* `found` fills during a scan, and then replaces `disk` */
    strings moved_dirs;             /* what a save's `dir` points to once its folder has moved */
    bool hosts; /* some launch has local storage, so a path may start with a host */
};

/* What a record completes, for the checks to look at. */
enum moment_to_check {
    NOTHING_TO_CHECK,
    AT_LOADED,  /* ledger.session has its loads; its ps have not started */
    AT_STARTED, /* every ps has started */
    AT_PULLED,
    AT_APPLIED, /* the record is the last of its ps's states */
    AT_ACKNOWLEDGED,
    AT_FILES_CHANGED,
    AT_EVALUATED,
    AT_KEPT_BEST,
    AT_LAUNCH_END,
};

/* Takes the run's record at `index`. */
enum moment_to_check ledger_take(struct ledger *ledger, size_t index);
void ledger_free(struct ledger *ledger);

/* The values that the worker held when it computed that ticket's gradient, or NULL. */
const struct record *ledger_pull(const struct ledger *ledger, int64_t generation, int64_t ticket);

/* One parameter, summed over shards. `states` has a record or NULL for each. */
struct param_state param_total(const struct record *const *states, size_t count, size_t param);
/* The same, over the first or the last state of each ps in a started session. */
struct param_state session_total(const struct session *session, bool last, size_t param);

static inline bool session_has_started(const struct session *session)
{
    return session && session->started == session->job->cluster.ps;
}

static inline const struct record *last_state(const record_list *states)
{
    return states->items[states->count - 1];
}

/* files.c: the files on the disk, and which saves they amount to. */
bool files_take(struct ledger *ledger, const struct record *record);
void files_free(struct folder_view *view);
/* Whether the files under the save's name, and its parents', hold all of the saved state. */
bool save_is_intact(const struct ledger *ledger, const struct save *save);
/* Why it is not, as a sentence that the caller frees; or NULL. */
char *save_find_flaw(const struct ledger *ledger, const struct save *save);
/* The same, if the reason is that it has not written all of its files. */
char *save_find_unwritten(const struct save *save, bool with_seals);
/* Whether the file is a copy, outside the checkpoint, of state that its writer also put inside. */
bool save_can_spare(const struct save *save, const struct saved_file *file);
/* Sets the save's parent, if the file that it has just written is a delta. */
void save_find_parent(const struct ledger *ledger, struct save *save, const struct record *wrote);
/* Brings `covers` up to date. */
void save_assess(struct save *save);
/* Whether any file at all lies under that name. */
bool save_has_remains(const struct ledger *ledger, const struct save *save);
void save_fix_places(const struct ledger *ledger, struct save *save);
/* How many updates of its training lie before the save. Unlike its step, this is never reset. */
int64_t save_depth(const struct save *save);

static inline size_t save_shards(const struct save *save)
{
    return save->session->job->cluster.ps;
}

/*
 * coverage.c. `files` are EVENT_WROTE records: the save's, then its parent's, and so on. Each gives
 * NULL, or a sentence to free.
 */
char *coverage_find_gap(const struct save *save, const record_list *files);
/* Counts the rows of those parameters that `wanted` has too, and does not compare their values. */
char *coverage_find_missing_rows(const struct save *save, const record_list *files,
                                 const struct model *wanted);
char *coverage_find_torn_moment(const struct save *save);

/* The latest save for which every given condition holds, or NULL. */
struct save_filter {
    const char *dir;
    const struct training *training;
    bool acknowledged, intact;
    bool loadable; /* intact now, or when the last restore began: removing it is no excuse */
    const int64_t *step;
};
const struct save *ledger_latest(const struct ledger *ledger, struct save_filter filter);
