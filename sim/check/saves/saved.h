/* What the saves of a real run hold, reduced to what is needed to compare them. */
#pragma once
#include "sim/history/saves.h"

enum saved_kind {
    SAVED_FLOATS, /* an array or a tensor of more than one element */
    SAVED_FLOAT,
    SAVED_INTEGERS,
    SAVED_INTEGER,
    SAVED_OTHER, /* a text, a flag, or a list of such */
    SAVED_BYTES, /* a whole file of no known format */
};

enum { FEW_VALUES = 8 };

struct saved_part {
    char *name;
    enum saved_kind kind;
    size_t file;     /* its index in the save */
    uint64_t digest; /* of its type, shape and values */
    uint64_t count;  /* of elements or bytes */
    int rank;
    bool is_tensor; /* as a list in JSON or a pickle is not */
    /* Of a file that no resume reads: whether it is no text, or how many fractions are all it has.
     */
    bool is_binary;
    size_t fractions;
    double number;  /* of a single number */
    char *text;     /* a single value or a short text file, as a report shows it; or NULL */
    double *values; /* of floats, if they were asked for or are few */
};

struct digested_file {
    char *name;
    uint64_t digest; /* of its bytes */
    bool is_read, is_beside;
    bool is_final;    /* it is among the layout's finals */
    bool lists_saves; /* it is a text that names another file of its save, as an index of saves does
                       */
    char *damage;     /* why its format refuses it, or NULL */
};

struct save_parts {
    char *label;
    VEC(struct digested_file) files;
    VEC(struct saved_part) parts; /* by name */
    size_t found_at;              /* its index in what saves_find gave */
};

/* All that one run saved. */
struct run_saves {
    VEC(struct save_parts) saves;
    struct save_parts outputs;
    struct save_parts inherited; /* see saves_find_inherited */
    bool are_in_place;           /* each updates the same file, as in a database */
};

struct save_reading {
    const struct save_layout *layout;
    const char *scratch; /* a path that does not exist, for a folder that is removed afterwards */
    bool keeps_values;   /* which a tolerance needs, and which takes 8 bytes an element */
};

/* Free `saves` whether or not this succeeds. */
int run_saves_read(const struct save_reading *reading, struct op_range run, struct run_saves *saves,
                   struct error *error);
void run_saves_free(struct run_saves *saves);

/* Reads a file or a folder as if it were a save. Free `saved` whether or not this succeeds. */
int saved_read_path(const char *path, bool keeps_values, struct save_parts *saved,
                    struct error *error);
void saved_free(struct save_parts *saved);

/* NULL if it has none of that name. */
const struct saved_part *saved_find(const struct save_parts *saved, const char *name);
/* Floats agree within `tolerance`, times the expected one if that is greater than 1. */
bool saved_parts_agree(const struct saved_part *expected, const struct saved_part *actual,
                       double tolerance);
/* As in "a/b is 3, not 6". Either may be NULL. The caller frees it. */
char *saved_parts_describe(const struct saved_part *expected, const struct saved_part *actual);
