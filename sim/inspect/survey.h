/* What was found in a folder, in terms that every format shares. */
#pragma once
#include "sim/inspect/folder.h"
#include "sim/inspect/names.h"

#define NO_SHARD (-1)
#define NO_VERSION INT64_MIN
#define MAX_DIMENSIONS 64

struct problem {
    enum found kind;
    char *file;
    int shard;
    char *detail; /* a predicate, whose subject is the file */
};
typedef VEC(struct problem) problem_list;

typedef VEC(int64_t) dimensions;

/* Some of a tensor's elements, in row-major order in one file. */
struct tensor_piece {
    char *file;
    uint64_t offset, size;
    dimensions start, extent; /* of a slice; empty for a whole tensor or for rows */
    bool has_ids;             /* rows of a table: their 64-bit ids are at ids_offset */
    uint64_t ids_offset;
};

struct found_tensor {
    char *name;
    char dtype[16]; /* as safetensors names it */
    dimensions shape;
    bool opaque;   /* its elements have no fixed width */
    bool is_table; /* each shard may hold some of its rows */
    int64_t version;
    VEC(struct tensor_piece) pieces; /* none in a format that cannot be compared */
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
    VEC(struct found_tensor) tensors;
};

struct inspect_format;

struct survey {
    const struct inspect_format *format;
    struct folder folder;
    bool keep_tensors;
    VEC(struct found_checkpoint) checkpoints; /* oldest first, once the survey is done */
    problem_list problems;                    /* the folder's own, such as a pointer to nothing */
    problem_list warnings;                    /* harmless to a resume */
    char *resume_name;                        /* the checkpoint that its own system would take */
    char *resume_reason;                      /* how that system chooses, or why it takes none */
};

void problem_add(problem_list *list, enum found kind, const char *file, int shard,
                 const char *format, ...) PRINTF_LIKE(5, 6);
/* Adds what a reader reported, if `result` is negative. Gives whether it was. */
bool problem_from(problem_list *list, int result, const char *file, int shard,
                  const struct error *error);
const char *found_name(enum found kind);

/* Appends the paths of the files in `path` and in the folders below it, sorted. `problems`, unless
 * NULL, gets the folders that cannot be listed. */
void folder_gather(const struct folder *folder, const char *path, strings *paths,
                   problem_list *problems);

/* The tensor's address holds until the next one is added. */
struct found_tensor *tensor_add(struct found_checkpoint *checkpoint, const char *name,
                                const char *dtype);
/* Fails on a negative size or on overflow. */
int count_elements(const int64_t *sizes, size_t rank, uint64_t *count);
/* As in "[6, 4]". The caller frees it. */
char *shape_text(const dimensions *shape);

struct found_checkpoint checkpoint_named(const char *name, int64_t step);
bool checkpoint_has_problem(const struct found_checkpoint *checkpoint, const char *path);
void checkpoint_free(struct found_checkpoint *checkpoint);
/* False if its only problems are files that could not be checked. */
bool checkpoint_is_damaged(const struct found_checkpoint *checkpoint);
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
