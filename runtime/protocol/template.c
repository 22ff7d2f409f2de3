#include "runtime/protocol/template.h"

#include <ctype.h>
#include <inttypes.h>

#include "runtime/base/buffer.h"

enum { MAX_DIGITS = 18, MAX_TEXT_FIELDS = 4 };

static const struct field {
    const char *name;
    bool number;
    ptrdiff_t offset; /* in struct fields, or -1 */
} known[] = {
    {"step", true, offsetof(struct fields, step)},
    {"serial", true, offsetof(struct fields, serial)},
    {"shard", true, offsetof(struct fields, shard)},
    {"shards", true, offsetof(struct fields, shards)},
    {"checkpoint", false, offsetof(struct fields, checkpoint)},
    {"unique", false, offsetof(struct fields, unique)},
    {"param", false, offsetof(struct fields, param)},
    {"previous", false, offsetof(struct fields, previous)},
    {"any", false, -1},
};

struct placeholder {
    const struct field *field; /* NULL if the text does not start with one */
    int width;
    size_t length;
};

static struct placeholder placeholder_at(const char *text)
{
    for (size_t i = 0; *text == '{' && i < COUNT_OF(known); i++) {
        size_t length = strlen(known[i].name);
        if (strncmp(text + 1, known[i].name, length) != 0)
            continue;
        const char *rest = text + 1 + length;
        if (*rest == '}')
            return (struct placeholder){&known[i], 0, length + 2};
        if (known[i].number && strncmp(rest, ":0", 2) == 0 && isdigit((unsigned char)rest[2]) &&
            rest[3] == '}')
            return (struct placeholder){&known[i], rest[2] - '0', length + 5};
    }
    return (struct placeholder){.length = 1};
}

int template_check(const char *template, struct error *error)
{
    if (*template == '\0' || *template == '/')
        return fail(error, "'%s' is not a relative path", template);
    int text_fields = 0;
    for (const char *at = template; *at;) {
        struct placeholder found = placeholder_at(at);
        if (*at == '{' && !found.field)
            return fail(error,
                        "'%s' has an unknown field; the fields are {step}, {serial}, {shard}, "
                        "{shards}, {checkpoint}, {unique}, {param}, {previous} and {any}",
                        template);
        if ((at == template || at[-1] == '/') && strncmp(at, "..", 2) == 0 &&
            (!at[2] || at[2] == '/'))
            return fail(error, "'%s' leads out of the checkpoint folder", template);
        /* Matching backtracks over each of these. */
        if (found.field && !found.field->number && ++text_fields > MAX_TEXT_FIELDS)
            return fail(error, "'%s' has more than %d text fields", template, MAX_TEXT_FIELDS);
        at += found.length;
    }
    return 0;
}

static bool add_field(struct buffer *out, struct placeholder found, const struct fields *fields)
{
    if (!found.field || found.field->offset < 0)
        return false;
    const void *value = (const char *)fields + found.field->offset;
    if (found.field->number) {
        int64_t number = *(const int64_t *)value;
        if (number >= 0)
            buffer_printf(out, "%0*" PRId64, found.width, number);
        return number >= 0;
    }
    const char *text = *(const char *const *)value;
    for (const char *c = text; c && *c; c++)
        buffer_add(out, *c == '/' && value == &fields->param ? "." : c, 1);
    return text != NULL;
}

char *template_format(const char *template, const struct fields *fields)
{
    struct buffer out = {0};
    while (*template) {
        struct placeholder found = placeholder_at(template);
        if (!add_field(&out, found, fields))
            buffer_add(&out, template, found.length);
        template += found.length;
    }
    return buffer_take(&out);
}

int template_match(const char *template, const char *text, bool whole, struct fields *fields)
{
    const char *at = text;
    while (*template) {
        struct placeholder found = placeholder_at(template);
        if (!found.field) {
            if (*at++ != *template)
                return -1;
        } else if (found.field->number) {
            size_t digits = strspn(at, "0123456789");
            if (digits == 0 || digits > MAX_DIGITS)
                return -1;
            *(int64_t *)((char *)fields + found.field->offset) = strtoll(at, NULL, 10);
            at += digits;
        } else {
            for (int run = (int)strcspn(at, "/"); run >= 0; run--) {
                int rest = template_match(template + found.length, at + run, whole, fields);
                if (rest >= 0)
                    return (int)(at - text) + run + rest;
            }
            return -1;
        }
        template += found.length;
    }
    return whole && *at ? -1 : (int)(at - text);
}
