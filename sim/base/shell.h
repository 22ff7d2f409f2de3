/* Words as a POSIX shell must be given them. */
#pragma once
#include <stdbool.h>

#include "runtime/base/buffer.h"
#include "runtime/base/vec.h"

/* Borrowed strings, such as the arguments of a command. */
typedef VEC(const char *) words;

/* Whether the word means itself without quotes. */
bool shell_is_plain(const char *word);
void shell_quote(struct buffer *out, const char *word);
