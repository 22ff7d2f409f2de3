/* The file that names the latest checkpoint. Every layout uses the text of TensorFlow's. */
#pragma once
#include "runtime/base/buffer.h"
#include "runtime/base/vec.h"

/* `paths` has the oldest first, and is not empty. */
void pointer_format(const strings *paths, struct buffer *out);

/* Appends the paths, with the latest last. Text that names no latest checkpoint gives none. */
void pointer_parse(const char *text, strings *paths);
