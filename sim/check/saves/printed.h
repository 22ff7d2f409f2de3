/* What a printed result, or a short text file, can show of a training. */
#pragma once
#include <stdbool.h>

#include "runtime/base/buffer.h"
#include "runtime/base/vec.h"

/* The length of the decimal number at `at`, or 0. Digits within a word, as in a hash, are none. */
size_t text_number_at(const char *text, const char *at, double *value);

struct printed_number {
    double value;
    bool is_whole;     /* it has no point and no exponent */
    const char *label; /* all the text since the number before */
    size_t label_length, length;
};
typedef VEC(struct printed_number) printed_numbers;
/* Appends each, with pointers into the text. */
void text_numbers(const char *text, printed_numbers *numbers);

/* How many numbers it has, if they are all fractions and it has no words; or else 0. */
size_t text_count_fractions(const char *text);
/* Whether they are UTF-8 without a NUL. */
bool bytes_are_text(struct buffer *bytes);

/* Whether it may tell one training run from another, as "done", "step 9" and "nan" cannot. */
bool text_is_telling(const char *result);
/* Whether it very likely does: it has a digest, or a number with many digits that is no rate. */
bool text_is_precise(const char *result);
/* Whether it seems to hold a time of day, a duration or a speed. */
bool text_has_time(const char *result);
/*
 * Whether two last lines differ only in what a launch reports of itself: the steps that it ran, and
 * the training loss over some of them.
 */
bool text_differs_by_launch(const char *expected, const char *actual);
