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

struct substitution {
    const char *name, *value; /* such as "{dir}" */
};

/* A shell's own ${dir} is not a placeholder. */
bool has_placeholder(const char *text, const char *placeholder);
/*
 * `placeholders` ends with one that has no name. In a text `for_shell`, a value is quoted to suit
 * the quotes around it, so that it stays one word. The caller frees the result.
 */
char *placeholders_fill(const char *text, const struct substitution *placeholders, bool for_shell);
