#include "runtime/checkpoint/fields.h"

#include <errno.h>
#include <inttypes.h>
#include <xxhash.h>

enum { HEX_DIGITS = 16 };

void field_set(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) < 0)
        die("cannot write '%s' as JSON", key);
}

void field_set_count(json_t *object, const char *key, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    field_set(object, key, json_string(text));
}

static void write_hex(char *digits, uint64_t value)
{
    for (int i = HEX_DIGITS - 1; i >= 0; i--, value >>= 4)
        digits[i] = "0123456789abcdef"[value & 15];
}

/* Only lower case is accepted, or a bit flip from "a" to "A" would go unnoticed. */
static bool read_hex(const char *digits, uint64_t *value)
{
    *value = 0;
    for (int i = 0; i < HEX_DIGITS; i++) {
        char c = digits[i];
        if ((c < '0' || c > '9') && (c < 'a' || c > 'f'))
            return false;
        *value = *value << 4 | (c <= '9' ? c - '0' : c - 'a' + 10);
    }
    return true;
}

static void set_words(json_t *object, const char *key, const uint64_t *words, size_t count)
{
    AUTO_FREE char *text = xmalloc(count * HEX_DIGITS);
    for (size_t i = 0; i < count; i++)
        write_hex(text + i * HEX_DIGITS, words[i]);
    field_set(object, key, json_stringn(text, count * HEX_DIGITS));
}

static int get_words(const json_t *object, const char *key, uint64_t *words, size_t count,
                     struct error *error)
{
    const char *text = json_string_value(json_object_get(object, key));
    bool valid = text && strlen(text) == count * HEX_DIGITS;
    for (size_t i = 0; valid && i < count; i++)
        valid = read_hex(text + i * HEX_DIGITS, &words[i]);
    return valid ? 0
                 : fail(error, "%s is missing, or is not %zu hex digits", key, count * HEX_DIGITS);
}

void field_set_bits(json_t *object, const char *key, uint64_t value)
{
    set_words(object, key, &value, 1);
}

int field_bits(const json_t *object, const char *key, uint64_t *value, struct error *error)
{
    return get_words(object, key, value, 1, error);
}

int field_count(const json_t *object, const char *key, int64_t least, int64_t most, int64_t *value,
                struct error *error)
{
    const char *text = json_string_value(json_object_get(object, key));
    if (!text)
        return fail(error, "%s is missing", key);
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (errno || end == text || *end || *value < least || *value > most)
        return fail(error, "%s is not a number from %" PRId64 " to %" PRId64, key, least, most);
    return 0;
}

void field_set_progress(json_t *object, const struct progress *progress, unsigned items)
{
    if (items & STATE_STEP)
        field_set_count(object, "step", progress->step);
    if (items & STATE_SCHEDULE)
        field_set_count(object, "schedule_step", progress->schedule_step);
    if (items & STATE_GENERATOR)
        field_set_bits(object, "generator", progress->generator);
    if (items & STATE_DATA) {
        field_set_count(object, "data_next", progress->data.next);
        set_words(object, "data_done_ahead", progress->data.done_ahead,
                  COUNT_OF(progress->data.done_ahead));
    }
}

static int append_text(const char *text, size_t size, void *out)
{
    buffer_add(out, text, size);
    return 0;
}

void field_dump(const json_t *object, size_t flags, struct buffer *out)
{
    if (json_dump_callback(object, append_text, out, flags) < 0)
        die("cannot write JSON");
}

int field_progress(const json_t *object, unsigned items, struct progress *progress,
                   struct error *error)
{
    *progress = (struct progress){0};
    if (items & STATE_STEP &&
        field_count(object, "step", 0, MAX_COUNTER, &progress->step, error) < 0)
        return -1;
    if (items & STATE_SCHEDULE &&
        field_count(object, "schedule_step", 0, MAX_COUNTER, &progress->schedule_step, error) < 0)
        return -1;
    if (items & STATE_GENERATOR && field_bits(object, "generator", &progress->generator, error) < 0)
        return -1;
    if (!(items & STATE_DATA))
        return 0;
    if (field_count(object, "data_next", 0, INT64_MAX / 2, &progress->data.next, error) < 0)
        return -1;
    return get_words(object, "data_done_ahead", progress->data.done_ahead,
                     COUNT_OF(progress->data.done_ahead), error);
}

void field_set_format(json_t *object, const struct parent_link *parent)
{
    field_set_count(object, "ckptsim_format", has_parent(parent) ? DELTA_FORMAT : FULL_FORMAT);
    if (!has_parent(parent))
        return;
    field_set(object, "parent", json_string(parent->name));
    field_set_count(object, "parent_sequence", parent->sequence);
}

bool field_is_file_name(const char *text)
{
    return text && *text && !strchr(text, '/') && strcmp(text, ".") != 0 && strcmp(text, "..") != 0;
}

static int parse_parent(const json_t *object, struct parent_link *parent, struct error *error)
{
    const char *name = json_string_value(json_object_get(object, "parent"));
    if (!field_is_file_name(name) || strlen(name) >= sizeof parent->name)
        return fail(error, "its parent is missing, or is not a plain file name");
    snprintf(parent->name, sizeof parent->name, "%s", name);
    return field_count(object, "parent_sequence", 0, INT64_MAX - 1, &parent->sequence, error);
}

int field_format(const json_t *object, struct parent_link *parent, struct error *error)
{
    *parent = (struct parent_link){0};
    int64_t format;
    if (field_count(object, "ckptsim_format", 1, INT64_MAX, &format, error) < 0)
        return LOAD_DAMAGED;
    if (format <= DELTA_FORMAT)
        return format == DELTA_FORMAT ? parse_parent(object, parent, error) : 0;
    error_format(error, "written in format %" PRId64 "; this ckptsim reads up to format %d", format,
                 DELTA_FORMAT);
    return LOAD_UNUSABLE;
}

uint64_t seal_apply(char *text, size_t size, const char *opening)
{
    size_t body = strlen(opening) + HEX_DIGITS;
    if (size < body || memcmp(text, opening, strlen(opening)) != 0)
        die("the JSON library did not put the checksum first");
    uint64_t checksum = XXH3_64bits(text + body, size - body);
    write_hex(text + strlen(opening), checksum);
    return checksum;
}

bool seal_holds(const char *text, size_t size, const char *opening, uint64_t *checksum)
{
    size_t body = strlen(opening) + HEX_DIGITS;
    return size >= body && memcmp(text, opening, strlen(opening)) == 0 &&
           read_hex(text + strlen(opening), checksum) &&
           *checksum == XXH3_64bits(text + body, size - body);
}

int load_failure_from_errno(int negative_errno, struct error *error)
{
    switch (-negative_errno) {
    case ENOENT:
    case ENOTDIR:
        error_format(error, "missing");
        return LOAD_DAMAGED;
    case ENODATA:
        error_format(error, "truncated while it was being read");
        return LOAD_DAMAGED;
    case EISDIR:
    case ELOOP:
    case EFBIG:
        error_format(error, "%s", strerror(-negative_errno));
        return LOAD_DAMAGED;
    default:
        error_format(error, "cannot read: %s", strerror(-negative_errno));
        return LOAD_IO_ERROR;
    }
}
