/*
 * The pieces of state that a written file holds. The harness decodes them from the stored bytes, so
 * neither the plan nor the role that wrote the file has a say in what a checkpoint contains.
 */
#pragma once
#include "sim/history/record.h"

/* A dense tensor, or some rows of a table. */
struct stored_piece {
    size_t param;
    int64_t rows;
    uint64_t digest; /* as param_state.values */
};

/* One row of a table. The digests of a piece's rows add up to the piece's. */
struct stored_row {
    size_t param;
    int64_t id;
    uint64_t digest;
};

/* The data of an EVENT_WROTE record of a state file. */
struct stored_file {
    bool readable;  /* the bytes are a whole safetensors file */
    unsigned items; /* the state items that its header names */
    size_t count;
    int64_t sequence;
    int64_t parent_sequence; /* of the save that a delta says it is applied to, or -1 */
    size_t row_count;
    struct stored_piece pieces[];
};

/* Every row of the file's tables, if they were asked for. They follow the pieces. */
static inline const struct stored_row *stored_rows(const struct stored_file *file)
{
    return (const struct stored_row *)(file->pieces + file->count);
}

/*
 * Appends a struct stored_file to the empty buffer, with its rows if the job saves deltas. Returns
 * -1, with errno set, if a read fails.
 */
int pieces_decode(int fd, const struct job *job, struct buffer *out);
