#include "sim/plugin/record.h"

#include <math.h>

#include "runtime/include/ckptsim_plugin.h"
#include "sim/base/encode.h"

const struct member *member_named(const struct member *members, const char *name)
{
    while (members->name && strcmp(members->name, name) != 0)
        members++;
    return members->name ? members : NULL;
}

json_t *number_write(int64_t value)
{
    return value == CKPTSIM_NONE ? json_null() : json_integer(value);
}

static json_t *write_member(const struct member *member, const void *value)
{
    switch (member->type) {
    case MEMBER_NUMBER:
        return number_write(*(const int64_t *)value);
    case MEMBER_INT:
        return json_integer(*(const int *)value);
    case MEMBER_REAL:
        return json_real(*(const double *)value);
    case MEMBER_FLAG:
        return json_boolean(*(const bool *)value);
    case MEMBER_TRISTATE:
        return *(const int *)value == CKPTSIM_NONE ? json_null()
                                                   : json_boolean(*(const int *)value);
    case MEMBER_TEXT:
        return json_text(*(const char *const *)value);
    case MEMBER_CHOICE:
        return json_string(member->choices[*(const int *)value]);
    }
    return NULL;
}

json_t *record_write(const struct member *members, const void *record, json_t *object)
{
    for (; members->name; members++)
        json_object_set_new(object, members->name,
                            write_member(members, (const char *)record + members->offset));
    return object;
}

/* 20.0 counts, since some languages have no other way to write 20. */
static bool read_whole(const json_t *json, int64_t *value)
{
    double real = json_real_value(json);
    if (json_is_real(json) && real == floor(real) && fabs(real) < 0x1p53)
        *value = (int64_t)real;
    else if (json_is_integer(json) || json_is_null(json))
        *value = json_is_null(json) ? CKPTSIM_NONE : json_integer_value(json);
    else
        return false;
    return true;
}

static int read_choice(const struct member *member, const json_t *json, int *value,
                       struct error *error)
{
    for (*value = 0; json_is_string(json) && member->choices[*value]; ++*value)
        if (strcmp(member->choices[*value], json_string_value(json)) == 0)
            return 0;
    AUTO(buffer_free) struct buffer names = {0};
    for (const char *const *choice = member->choices; *choice; choice++)
        buffer_printf(&names, "%s\"%s\"", names.size ? ", " : "", *choice);
    return fail(error, "\"%s\" must be one of %s", member->name, buffer_text(&names));
}

static int read_member(const struct member *member, const json_t *json, void *value,
                       struct error *error)
{
    const char *wanted = NULL;
    switch (member->type) {
    case MEMBER_NUMBER:
        wanted = read_whole(json, value) ? NULL : "a whole number";
        /* It would pass for null, and so for a key that is left out. */
        if (json_number_value(json) == CKPTSIM_NONE)
            wanted = "between 0 and 2^40, and is -1";
        break;
    case MEMBER_INT:
        *(int *)value = (int)json_integer_value(json);
        wanted = json_is_integer(json) ? NULL : "a whole number";
        break;
    case MEMBER_REAL:
        *(double *)value = json_number_value(json);
        wanted = json_is_number(json) ? NULL : "a number";
        break;
    case MEMBER_FLAG:
        *(bool *)value = json_is_true(json);
        wanted = json_is_boolean(json) ? NULL : "true or false";
        break;
    case MEMBER_TRISTATE:
        *(int *)value = json_is_boolean(json) ? json_is_true(json) : CKPTSIM_NONE;
        wanted = json_is_boolean(json) || json_is_null(json) ? NULL : "true, false or null";
        break;
    case MEMBER_TEXT:
        *(const char **)value = json_string_value(json);
        break;
    case MEMBER_CHOICE:
        return read_choice(member, json, value, error);
    }
    return wanted ? fail(error, "\"%s\" must be %s", member->name, wanted) : 0;
}

int record_read(const struct member *members, json_t *object, void *record, struct error *error)
{
    size_t known = 0;
    const char *left_out = NULL;
    for (; members->name; members++) {
        const json_t *json = json_object_get(object, members->name);
        if (!json && !members->optional)
            return fail(error, "\"%s\" is missing", members->name);
        if (json && read_member(members, json, (char *)record + members->offset, error) < 0)
            return -1;
        known += json != NULL;
        left_out = json ? left_out : members->name;
    }
    /* Other keys are harmless, unless one may be a misspelling that a default would hide. */
    if (left_out && json_object_size(object) > known)
        return fail(error, "there is an unknown key, and no \"%s\"", left_out);
    return 0;
}
