/* Words as a POSIX shell must be given them. */
#pragma once
#include <stdbool.h>

#include "runtime/base/buffer.h"

/* Whether the word means itself without quotes. */
bool shell_is_plain(const char *word);
void shell_quote(struct buffer *out, const char *word);
