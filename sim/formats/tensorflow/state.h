/* The file named "checkpoint": a CheckpointState in protobuf's text form, which protobuf-c does
 * not read. */
#pragma once
#include "runtime/base/buffer.h"
#include "runtime/base/vec.h"
#include "sim/formats/result.h"

struct tf_state {
    char *latest;
    strings all;
};

int tf_state_parse(const struct buffer *text, struct tf_state *state, struct error *error);
void tf_state_free(struct tf_state *state);
