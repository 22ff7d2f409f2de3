#include "sim/formats/tensorflow/state.h"

#include <ctype.h>
#include <stdbool.h>

#include "sim/base/encode.h"

static void skip_space(const char **at)
{
    while (isspace((unsigned char)**at) || **at == '#')
        *at += **at == '#' ? strcspn(*at, "\n") : 1;
}

static bool take_word(const char **at, const char *word)
{
    size_t length = strspn(*at, "abcdefghijklmnopqrstuvwxyz_");
    if (length != strlen(word) || strncmp(*at, word, length) != 0)
        return false;
    *at += length;
    return true;
}

/* `at` is just past the backslash. Gives the byte, or -1. */
static int take_escape(const char **at)
{
    static const char letters[] = "abfnrtv\\'\"?", bytes[] = "\a\b\f\n\r\t\v\\'\"?";
    const char *letter = **at ? strchr(letters, **at) : NULL;
    if (letter) {
        ++*at;
        return bytes[letter - letters];
    }
    bool hex = **at == 'x';
    char digits[4] = {0}, *end;
    strncpy(digits, *at + hex, hex ? 2 : 3);
    long byte = isxdigit((unsigned char)*digits) ? strtol(digits, &end, hex ? 16 : 8) : 0;
    if (byte <= 0 || byte > 0xff)
        return -1;
    *at += hex + (end - digits);
    return (int)byte;
}

static char *take_string(const char **at)
{
    char quote = **at;
    if (quote != '"' && quote != '\'')
        return NULL;
    struct buffer text = {0};
    for (++*at; **at != quote;) {
        int byte = **at && **at != '\n' ? (unsigned char)*(*at)++ : -1;
        byte = byte == '\\' ? take_escape(at) : byte;
        if (byte < 0) {
            buffer_free(&text);
            return NULL;
        }
        *(char *)buffer_extend(&text, 1) = (char)byte;
    }
    ++*at;
    char *valid = utf8_repair(buffer_text(&text));
    bool is_utf8 = strcmp(valid, buffer_text(&text)) == 0;
    buffer_free(&text);
    if (is_utf8)
        return valid;
    free(valid);
    return NULL;
}

/* Stricter than strtod, as protobuf is: no hexadecimal, and no leading zero. */
static bool take_time(const char **at)
{
    const char *start = *at;
    if (start[0] == '0' && isalnum((unsigned char)start[1]))
        return false;
    (void)strtod(start, (char **)at);
    return isdigit((unsigned char)*start) && !isalpha((unsigned char)**at);
}

enum state_field { FIELD_LATEST, FIELD_PATHS, FIELD_TIMES, FIELD_PRESERVED, FIELD_COUNT };

static bool take_value(const char **at, enum state_field field, struct tf_state *state)
{
    if (field == FIELD_TIMES || field == FIELD_PRESERVED)
        return take_time(at);
    char *text = take_string(at);
    if (text && field == FIELD_LATEST) {
        free(state->latest);
        state->latest = text;
    } else if (text) {
        VEC_PUSH(&state->all, text);
    }
    return text != NULL;
}

/* Takes the space after the sign too. */
static bool take_sign(const char **at, char sign)
{
    skip_space(at);
    if (**at != sign)
        return false;
    ++*at;
    skip_space(at);
    return true;
}

static bool take_field(const char **at, struct tf_state *state)
{
    static const char *const names[] = {"model_checkpoint_path", "all_model_checkpoint_paths",
                                        "all_model_checkpoint_timestamps",
                                        "last_preserved_timestamp"};
    enum state_field field = 0;
    while (field < FIELD_COUNT && !take_word(at, names[field]))
        field++;
    if (field == FIELD_COUNT || !take_sign(at, ':'))
        return false;
    bool repeated = field == FIELD_PATHS || field == FIELD_TIMES;
    if (!repeated || !take_sign(at, '['))
        return take_value(at, field, state);
    if (take_sign(at, ']'))
        return true;
    do {
        if (!take_value(at, field, state))
            return false;
    } while (take_sign(at, ','));
    return take_sign(at, ']');
}

int tf_state_parse(const struct buffer *text, struct tf_state *state, struct error *error)
{
    *state = (struct tf_state){0};
    const char *start = buffer_text(text), *at = start;
    for (skip_space(&at); at < start + text->size; skip_space(&at)) {
        if (!take_field(&at, state)) {
            int line = 1;
            for (const char *seen = start; seen < at; seen++)
                line += *seen == '\n';
            bool cut = at == start + text->size;
            return fail_as(error, cut ? READ_TRUNCATED : READ_CORRUPT, "%s in line %d",
                           cut ? "is cut short" : "does not parse", line);
        }
        skip_space(&at);
        at += *at == ',' || *at == ';';
    }
    if (!text->size)
        return fail_as(error, READ_TRUNCATED, "is empty");
    if (!state->latest || !*state->latest)
        return fail(error, "has no model_checkpoint_path");
    return 0;
}

void tf_state_free(struct tf_state *state)
{
    free(state->latest);
    strings_free(&state->all);
}
