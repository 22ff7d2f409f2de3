/* A C struct as a JSON object, both ways, from one table of its fields. */
#pragma once
#include <jansson.h>
#include <stdbool.h>

#include "runtime/base/error.h"

enum member_type {
    MEMBER_NUMBER,   /* int64_t; CKPTSIM_NONE is null */
    MEMBER_INT,      /* int */
    MEMBER_REAL,     /* double */
    MEMBER_FLAG,     /* bool */
    MEMBER_TRISTATE, /* int: 1, 0 or CKPTSIM_NONE */
    MEMBER_TEXT,     /* const char *; when read, it points into the JSON */
    MEMBER_CHOICE,   /* an enum */
};

struct member {
    const char *name; /* NULL ends a table */
    size_t offset;
    enum member_type type;
    const char *const *choices; /* ended by NULL */
    bool optional;
};

/* Adds the members to `object`, and gives that back. */
json_t *record_write(const struct member *members, const void *record, json_t *object);
int record_read(const struct member *members, json_t *object, void *record, struct error *error);

/* NULL if the table has none of that name. */
const struct member *member_named(const struct member *members, const char *name);

json_t *number_write(int64_t value);
