/* Reads the arrays of saved tables a slice at a time, and checks each array at its last slice. */
#pragma once
#include "runtime/io/cursor.h"
#include "runtime/plan/ops.h"

struct row_range {
    const struct stored_rows *stored;
    int array;
    int64_t first, rows;
    size_t row_size;
};

/* Is given whole rows as they arrive, in order. `first` counts from the array's start. */
struct row_consumer {
    void (*take)(struct row_consumer *consumer, int64_t first, int64_t rows, const char *bytes);
};

struct slice_reader {
    XXH3_state_t hash; /* of the array so far */
    struct plan_run *run;
    const char *path; /* of the open file, or NULL */
    int handle;
    char *memory;
    size_t capacity;
};

void slice_reader_open(struct slice_reader *reader, struct plan_run *run);
/* An array's slices must come in order, with no other between. Gives 0 or an enum load_failure. */
int slice_reader_read(struct slice_reader *reader, const struct row_range *range,
                      struct row_consumer *consumer);
/* Passes on `status`, the outcome so far. */
int slice_reader_close(struct slice_reader *reader, int status);
