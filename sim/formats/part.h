/* A part is one named value in a checkpoint. Parts compare by value, whatever the bytes, the order
 * of keys, the strides or the sharding. */
#pragma once
#include "sim/formats/source.h"

#define NO_VERSION INT64_MIN
#define MAX_DIMENSIONS 64
#define VALUE_TEXT_BYTES 72

typedef VEC(int64_t) dimensions;

struct part;
struct part_piece;
struct element_run;
typedef int run_visitor(void *context, struct element_run *run);
/* Appends the piece's elements to `out`, as they would lie in a file. The cause of a failure is a
 * predicate of the piece's file. */
typedef int piece_decoder(struct folder *folder, const struct part_piece *piece, struct buffer *out,
                          struct error *error);
/* The same for a piece that may be too large for memory: it visits the elements itself. */
typedef int piece_streamer(struct folder *folder, const struct part *part,
                           const struct part_piece *piece, run_visitor *visit, void *context,
                           struct error *error);

/* Some of a tensor's elements: `size` bytes at `offset` in a file, unless held or decoded. */
struct part_piece {
    char *file;
    uint64_t offset, size;
    dimensions start, extent; /* of a slice; empty for a whole tensor or for rows */
    bool has_ids;             /* rows of a table: their 64-bit ids are at ids_offset */
    uint64_t ids_offset;
    int age;            /* in a chain: how many deltas lie over these rows, and may replace them */
    dimensions strides; /* in elements, none negative; empty for row-major order */
    bool big_endian;
    char *held;             /* the `size` bytes themselves, which the piece owns; or NULL */
    piece_decoder *decode;  /* for a compressed chunk, or the like; or NULL */
    piece_streamer *stream; /* or NULL */
    void *context;          /* for those two; released with free() */
};

enum part_kind {
    PART_TENSOR,
    PART_NUMBER,
    PART_BOOLEAN,
    PART_TEXT,
    PART_NULL,
    PART_LIST,  /* of plain numbers, or any empty collection */
    PART_BYTES, /* a string of bytes, or a file that cannot be read by value */
};

/* What is left of a part once its folder is gone. */
struct part_value {
    uint64_t digest; /* equal for equal values; it covers a tensor's type and shape */
    bool has_number; /* a number, or a tensor of one element */
    double number;
    char text[VALUE_TEXT_BYTES]; /* for people; long values are cut, or given by type and shape */
};

struct part {
    char *name;
    enum part_kind kind;
    int64_t version;
    /* A tensor's is as safetensors names it. Others: int, float, bool, text, null, list, bytes. */
    char dtype[16];
    dimensions shape;
    bool opaque;                   /* its elements have no fixed width */
    bool is_table;                 /* each shard may hold some of its rows */
    VEC(struct part_piece) pieces; /* of a tensor or of bytes; a list holds doubles */
    struct part_value value;       /* of all kinds but tensors and bytes; see part_evaluate */
};
typedef VEC(struct part) part_list;

/* The part's address holds until the next one is added. */
struct part *part_add(part_list *parts, const char *name, enum part_kind kind, const char *dtype);
struct part *part_add_tensor(part_list *parts, const char *name, const char *dtype);
/* `size` bytes at `offset` in the file. */
struct part *part_add_bytes(part_list *parts, const char *name, const char *file, uint64_t offset,
                            uint64_t size);
struct part *part_add_integer(part_list *parts, const char *name, int64_t number);
struct part *part_add_text(part_list *parts, const char *name, const char *text, size_t size);

/* Whether the tensor's shape takes exactly `size` bytes. A `width` of 0 fits any size. */
int part_check_size(const struct part *tensor, uint64_t width, uint64_t size, struct error *error);
/* Sorts by name, and joins the shards of each table into one part. */
void parts_sort(part_list *parts);
/* Among sorted parts; NULL if there is none. */
const struct part *parts_find(const part_list *parts, const char *name);
/* Drops all but the first `count`. */
void parts_truncate(part_list *parts, size_t count);
void parts_free(part_list *parts);
void piece_free(struct part_piece *piece);
/* Fails on a negative size or on overflow. */
int count_elements(const int64_t *sizes, size_t rank, uint64_t *count);
/* As in "[6, 4]". The caller frees it. */
char *shape_text(const dimensions *shape);
const char *part_kind_name(enum part_kind kind);
/* Of one element of a tensor of that type; 0 if it is unknown or not fixed. */
size_t dtype_width(const char *dtype);

/* Whether it is a float, or a tensor or list of them. */
bool part_holds_floats(const struct part *part);
/* Whether it is a tensor or a list of more than one element. */
bool part_is_array(const struct part *part);
/* False if it is no list of numbers, or has no such item. */
bool part_list_item(const struct part *part, size_t index, double *number);
/* Reads all of the part. NaNs equal each other, 0.0 equals -0.0, and the number 1 equals 1.0. */
int part_evaluate(struct folder *folder, const struct part *part, struct part_value *value,
                  struct error *error);

/* Elements of a tensor that lie side by side. An opaque tensor comes as its stored bytes. */
struct element_run {
    struct span bytes;
    size_t width;   /* of one element: 1, 2, 4, 8 or 16 */
    uint64_t first; /* the first one's row-major index */
    uint64_t step;  /* from one element's index to the next */
    bool big_endian;
    bool keyed;   /* the index counts within a table's row or an opaque slice, */
    uint64_t key; /* which this identifies */
};
/* Visits every element once, in the order in which they are stored. */
int part_stream(struct folder *folder, const struct part *part, run_visitor *visit, void *context,
                struct error *error);
/* The same for one of its pieces. */
int piece_stream(struct folder *folder, const struct part *part, const struct part_piece *piece,
                 run_visitor *visit, void *context, struct error *error);

/* Puts the rows of `older`, a table of the checkpoint before, under those of a delta's table. */
int part_add_older_rows(struct folder *folder, struct part *table, const struct part *older,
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
    char *detail;                      /* as in "3, then 4"; or NULL */
    const struct part *first, *second; /* NULL on the side that lacks it */
    struct part_value values[2];       /* if they differ in values */
    double largest;                    /* between two elements; NaN if that is not known */
};

struct comparison {
    size_t same;
    VEC(struct difference) differences; /* by name */
};

/* Each list is sorted, and was read from the folder before it. Floats agree if they are within
 * `tolerance`, or that times their size if it is above 1. All else must be equal. */
struct comparison parts_compare(struct folder *first_folder, const part_list *first,
                                struct folder *second_folder, const part_list *second,
                                double tolerance);
/* The same for two parts, whatever their names. If they differ, the caller frees the detail. */
bool part_differs(struct folder *first_folder, const struct part *first,
                  struct folder *second_folder, const struct part *second, double tolerance,
                  struct difference *difference);
void comparison_free(struct comparison *comparison);
