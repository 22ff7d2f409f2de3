/*
 * Checkpoint files as named parts.
 *
 * Method: a format is one descriptor in a registry. Its reader checks all that the format lets it
 * check, and lists the file's parts: the name, type and shape of each, and where its elements lie.
 * Elements are never held. They are streamed later, in bounded memory, so two checkpoints of any
 * size compare by value however each is sharded. Nothing in a file is executed or trusted, and no
 * path leads outside the opened folder. All state is in the caller's structs; a process opens a
 * struct folder of its own.
 */
#pragma once
#include "sim/formats/names.h"
#include "sim/formats/source.h"

#define NO_SHARD (-1)
#define NO_VERSION INT64_MIN
#define MAX_DIMENSIONS 64

typedef VEC(int64_t) dimensions;

/* Some of a tensor's elements, in row-major order in one file. */
struct part_piece {
    char *file;
    uint64_t offset, size;
    dimensions start, extent; /* of a slice; empty for a whole tensor or for rows */
    bool has_ids;             /* rows of a table: their 64-bit ids are at ids_offset */
    uint64_t ids_offset;
};

enum part_kind { PART_TENSOR };

/* One named value in a checkpoint. */
struct part {
    char *name;
    enum part_kind kind;
    int64_t version;
    char dtype[16]; /* as safetensors names it */
    dimensions shape;
    bool opaque;                   /* its elements have no fixed width */
    bool is_table;                 /* each shard may hold some of its rows */
    VEC(struct part_piece) pieces; /* none if the format's values cannot be read yet */
};
typedef VEC(struct part) part_list;

/* The part's address holds until the next one is added. */
struct part *part_add_tensor(part_list *parts, const char *name, const char *dtype);
/* Whether the tensor's shape takes exactly `size` bytes. A `width` of 0 fits any size. */
int part_check_size(const struct part *tensor, uint64_t width, uint64_t size, struct error *error);
/* Sorts by name, and joins the shards of each table into one part. */
void parts_sort(part_list *parts);
void parts_free(part_list *parts);
/* Fails on a negative size or on overflow. */
int count_elements(const int64_t *sizes, size_t rank, uint64_t *count);
/* As in "[6, 4]". The caller frees it. */
char *shape_text(const dimensions *shape);

/* Consecutive elements of a tensor. An opaque tensor comes as its stored bytes. */
struct element_run {
    struct span bytes;
    size_t width;   /* of one element: 1, 2, 4, 8 or 16 */
    uint64_t first; /* the first one's row-major index */
    bool keyed;     /* the index counts within a table's row or an opaque slice, */
    uint64_t key;   /* which this identifies */
};
typedef int run_visitor(void *context, struct element_run *run);
/* Visits every element once, in the order in which they are stored. */
int part_stream(struct folder *folder, const struct part *part, run_visitor *visit, void *context,
                struct error *error);

enum difference_kind {
    DIFFERS_ONLY_IN_FIRST,
    DIFFERS_ONLY_IN_SECOND,
    DIFFERS_IN_TYPE,
    DIFFERS_IN_SHAPE,
    DIFFERS_IN_VALUES,
    DIFFERS_UNREADABLE,
};

struct difference {
    const char *name; /* the part owns it */
    enum difference_kind kind;
    char *detail; /* or NULL */
};

struct comparison {
    size_t same;
    size_t skipped;                     /* parts whose values cannot be read yet */
    VEC(struct difference) differences; /* by name */
};

/* Each list is sorted, and was read from the folder before it. */
struct comparison parts_compare(struct folder *first_folder, const part_list *first,
                                struct folder *second_folder, const part_list *second);
void comparison_free(struct comparison *comparison);

struct read_failure {
    enum read_result result;
    char *file;
    int shard;
    char *detail;
};
typedef VEC(struct read_failure) failure_list;

/* Appends a failure if `result` is one, and gives `result`. */
int failure_add(failure_list *list, int result, const char *file, int shard,
                const struct error *error);
void failures_free(failure_list *list);

/* What a file says about the save that wrote it. A format sets the fields that it has. */
struct save_stamp {
    int64_t step; /* or NO_VERSION */
    int64_t run, sequence;
    int shard, shards;
    uint64_t checksum;
};

/* Digests of a shard's checksums. A shard is stale if its `found` is another's `expected`. */
struct shard_digest {
    int shard;
    uint64_t expected, found;
};
typedef VEC(struct shard_digest) shard_digests;

/* What reading gave. It starts zeroed, and each read adds to it. */
struct contents {
    part_list parts;
    failure_list failures;   /* none if all that was read is whole */
    failure_list unlisted;   /* files of which `parts` lacks some or all */
    bool unchecksummed;      /* some of the data has no checksum, so a changed value would pass */
    uint64_t size;           /* of the files read */
    shard_digests digests;   /* of the shards that an index lists */
    struct save_stamp stamp; /* of the last file */
};
void contents_free(struct contents *contents);

/* A request to read one file, which format_read completes for the format. */
struct reader {
    struct folder *folder;
    const char *path;
    const char *prefix; /* put before each part's name; may be NULL */
    bool verify_only;   /* the format may leave out parts that take extra work to list */
    struct contents *contents;
    struct span bytes; /* the whole file, which is open and not empty; it has the struct error */
};

struct file_format {
    const char *name;
    int rank;            /* lower is tried first */
    const char *pattern; /* recognises a file by its path, as fnmatch does; or NULL */
    bool (*recognise)(struct folder *folder, const char *path); /* by its start; or NULL */
    /* Verifies the file and adds its parts. Gives the file's own enum read_result; the failures of
     * other files that it refers to go to `contents`. */
    int (*read)(struct reader *reader);
    bool has_checksums;
};

void format_register(const struct file_format *format);

#define REGISTER_FORMAT(format)                                                                    \
    __attribute__((constructor)) static void register_##format(void)                               \
    {                                                                                              \
        format_register(&(format));                                                                \
    }

/* NULL if the file is of no known format. */
const struct file_format *format_recognise(struct folder *folder, const char *path);
/* Gives the first failure that it added, or READ_WHOLE. */
enum read_result format_read(const struct file_format *format, struct reader request);
/* Fills `contents` from all of an opened file or folder. Parts are sorted, and named FILE/NAME. */
enum read_result contents_read(struct folder *folder, struct contents *contents);

/* Appends the paths of the files in `path` and in the folders below it, sorted. `failures`, unless
 * NULL, gets the folders that cannot be listed. */
void folder_gather(const struct folder *folder, const char *path, strings *paths,
                   failure_list *failures);

/* For a caller that knows from the folder's layout what a file must be. */
extern const struct file_format ckptsim_shard_format, safetensors_format, torch_format,
    tensorflow_format, elasticdl_format, singa_format, paddle_format;

bool torch_is_named(const char *path);
bool torch_has_magic(struct folder *folder, const char *path);
/* Whether the archive holds the values of any tensor. */
bool torch_has_storages(struct folder *folder, const char *path);
