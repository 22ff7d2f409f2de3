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

/* The data of an EVENT_WROTE record of a state file. */
struct stored_file {
    bool readable;  /* the bytes are a whole safetensors file */
    unsigned items; /* the state items that its header names */
    size_t count;
    struct stored_piece pieces[];
};

/* Appends a struct stored_file to the empty buffer. Returns -1, with errno set, if a read fails. */
int pieces_decode(int fd, const struct model *model, struct buffer *out);
