/* The elements of tensors as numbers, and numbers and texts as the values of parts. */
#pragma once
#include "sim/formats/part.h"

#define BATCH_BYTES 4096 /* a multiple of every element's width */

enum element_class { ELEMENT_UNSIGNED, ELEMENT_SIGNED, ELEMENT_BOOLEAN, ELEMENT_FLOAT };

struct element_type {
    const char *name;
    enum element_class class;
    size_t width;      /* of one number */
    size_t numbers;    /* in one element: a complex one has two */
    int mantissa_bits; /* of a float */
    bool finite;       /* the highest exponent is an ordinary one, and only all ones is NaN */
};

/* NULL if the elements cannot be read as numbers. */
const struct element_type *element_type_of(const struct part *part);
double element_number(const struct element_type *type, uint64_t bits);
/* Gives every NaN the same bits, and both zeros too. */
uint64_t element_canonical(const struct element_type *type, uint64_t bits);
/* Takes up to BATCH_BYTES from the run as numbers of `width` bytes, and gives their count. */
int run_take(struct element_run *run, size_t width, uint64_t bits[static BATCH_BYTES]);

/* The shortest text that reads back as the same number, at that precision. */
void float_text(double number, bool single, char text[static 32]);
/* Copies the text, or its start and "...". */
void value_set_text(struct part_value *value, const char *text);
uint64_t digest_bytes(uint64_t seed, const void *data, size_t size);
