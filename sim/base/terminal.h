/* What only a person at a terminal sees: colour and a progress line. */
#pragma once
#include <stdio.h>

#include "runtime/base/alloc.h"

enum colour { COLOUR_RESET, COLOUR_GOOD, COLOUR_BAD, COLOUR_WARNING };

/* The escape sequence, or "" when `stream` is no terminal or NO_COLOR is set. */
const char *colour(FILE *stream, enum colour which);

/* Redraws one line on standard error, at most ten times a second, if that is a terminal. */
void progress_show(const char *format, ...) PRINTF_LIKE(1, 2);
void progress_clear(void);
