/*
 * What a folder of checkpoints holds, what is wrong with it, and where a resume would start.
 *
 * Method: each system that writes checkpoints is one descriptor in systems/. The first that
 * recognises the folder examines it: it groups the files into checkpoints, reads each file through
 * sim/formats, checks that a checkpoint has the files that the system needs and that they are of
 * one save, and applies the system's own rule for choosing where to resume. For a system that a
 * preset models, layout/ derives all that from the preset. The result is a struct survey, whose
 * terms every system shares. The folder is only read.
 */
#pragma once
#include "sim/check/finding.h"
#include "sim/inspect/counters.h"

/* Each names a file, and its symptom is an enum read_result. */
typedef VEC(struct finding) problem_list;

/* Which save a checkpoint of ckptsim's is, as a delta would name it. */
struct save_identity {
    int64_t run, sequence;
    bool has_checksum; /* its manifest was read */
    uint64_t checksum;
};

struct found_checkpoint {
    char *name;
    int64_t step;
    int64_t order; /* higher is newer: the step, unless the format has a better guide */
    int shards;
    uint64_t size;
    bool unchecksummed; /* some or all of its data has no checksum */
    strings files;      /* those that find_stale_copies compares */
    problem_list problems;
    part_list parts;
    counter_list counters;
    struct save_identity identity;
    char *parent; /* of a delta; NULL in a full checkpoint */
    struct save_identity parent_identity;
    int64_t deltas; /* that a resume applies to reach it; 0 if it is full or its chain is broken */
};

struct survey;

struct inspect_system {
    const char *name;    /* for --format and the report */
    const char *title;   /* who resumes from the folder, as a sentence's subject */
    int rank;            /* lower is tried first: the more particular a layout, the lower */
    bool step_in_folder; /* a checkpoint is a folder whose name must be seen to recognise it */
    /* Both are NULL if the preset's layout serves. Recognising looks at names and first bytes. */
    bool (*recognise)(struct folder *folder);
    void (*examine)(struct survey *survey);
    const char *preset;                 /* that models the system, or NULL */
    const struct native_format *native; /* the files in that layout; NULL for ckptsim's shards */
};

void system_register(const struct inspect_system *system);

#define REGISTER_SYSTEM(system)                                                                    \
    __attribute__((constructor)) static void register_##system(void)                               \
    {                                                                                              \
        system_register(&(system));                                                                \
    }

struct survey {
    const struct inspect_system *system;
    struct folder folder;
    bool keep_tensors;
    VEC(struct found_checkpoint) checkpoints; /* oldest first, once the survey is done */
    json_t *places;                           /* of the checkpoints, by name */
    problem_list problems;                    /* the folder's own, such as a pointer to nothing */
    problem_list warnings;                    /* harmless to a resume */
    char *resume_name;                        /* the checkpoint that its own system would take */
    char *resume_reason;                      /* how that system chooses, or why it takes none */
};

/* Recognises and examines `path`, as `system_name` unless that is NULL. Damage is no failure. */
int inspect_path(const char *path, const char *system_name, bool keep_tensors,
                 struct survey *survey, struct error *error);

/* A scenario that saves the same checkpoints, damages them alike, and resumes; or NULL. The caller
 * frees it. Appends a sentence to `caveats` for each way in which it differs from the folder. */
char *reproduce(const struct survey *survey, strings *caveats, struct error *error);

void problem_add(problem_list *list, enum read_result kind, const char *file, int shard,
                 const char *format, ...) PRINTF_LIKE(5, 6);
/* Adds what a reader reported, if `result` is negative. Gives whether it was. */
bool problem_from(problem_list *list, int result, const char *file, int shard,
                  const struct error *error);
bool problems_name(const problem_list *list, const char *file);

/* Moves the failures to `list`. One that names no shard gets `shard`. */
void problems_take(problem_list *list, failure_list *failures, int shard);

/* Reads a file into the checkpoint, or its failures into the problems. Gives whether it is whole.
 * The request's contents start zeroed, and keep the size, stamp and digests. */
bool checkpoint_read(struct survey *survey, struct found_checkpoint *checkpoint,
                     const struct file_format *format, struct reader request, int shard);

/* For a file that holds no weights, if parts are kept. Adds its values as NAME:KEY if it is JSON,
 * and else its bytes as NAME. It judges nothing. */
void checkpoint_list_file(struct survey *survey, struct found_checkpoint *checkpoint,
                          const char *path, const char *name);

struct found_checkpoint checkpoint_named(const char *name, int64_t step);
void checkpoint_free(struct found_checkpoint *checkpoint);
/* False if its only problems are files that could not be checked. */
bool checkpoint_is_damaged(const struct found_checkpoint *checkpoint);
/* Reports it if the weights among the parts from `first` on are all zero. */
void check_not_zeroed(struct survey *survey, struct found_checkpoint *checkpoint, size_t first);
/* Moves a checkpoint that has been examined into the survey. */
void survey_add(struct survey *survey, struct found_checkpoint *checkpoint);
void survey_sort(struct survey *survey);
/* `name` is NULL if the system would take no checkpoint. */
void survey_resumes(struct survey *survey, const char *name, const char *reason, ...)
    PRINTF_LIKE(3, 4);

/* Each gives NULL if there is none. */
struct found_checkpoint *survey_find(const struct survey *survey, const char *name);
const struct found_checkpoint *survey_newest(const struct survey *survey);
const struct found_checkpoint *survey_newest_intact(const struct survey *survey);

bool survey_is_clean(const struct survey *survey);
void survey_free(struct survey *survey);

/* The checks below compare checkpoints, which must be sorted. */

typedef bool change_rule(struct folder *folder, const char *path);
/* Finds files that equal their counterpart in an earlier checkpoint. One is a problem if it changed
 * between earlier saves or `must_change` (or NULL) says so; else it may be frozen, a warning. */
void find_stale_copies(struct survey *survey, change_rule *must_change);
/* Compares each checkpoint's folder with the save before. Reports each file that is empty, no
 * longer of its format, or gone, though only as a warning if it held neither weights nor a step. */
void check_companions(struct survey *survey);
/* Reports each delta whose chain is broken. The tables of the others get their parents' rows. */
void follow_chains(struct survey *survey);
/* Reports each link among the folder's names, such as "latest", that leads to nothing. */
void check_links(struct survey *survey);
/* Reports each file whose counter stayed behind while the checkpoint's others went on. */
void find_lagging_counters(struct survey *survey);
/* Reports each rank whose optimizer has made fewer updates than another rank's. */
void check_rank_updates(struct survey *survey);
/* Reports an optimizer or a scheduler whose learning rate shows it to be of another step. */
void check_schedules(struct survey *survey);
/* For a system that calls the optimizer and the scheduler once in each step. */
void check_lockstep(struct survey *survey);
/* For a system that names a checkpoint by the step that its files state. */
void check_named_step(struct found_checkpoint *checkpoint);
/* NO_STEP if the checkpoint has no counter of that kind. */
int64_t counter_highest(const struct found_checkpoint *checkpoint, enum counter_kind kind);
/* The same for one of its files. */
int64_t counter_in(const struct found_checkpoint *checkpoint, const char *path,
                   enum counter_kind kind);
