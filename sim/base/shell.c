#include "sim/base/shell.h"

#include <ctype.h>

bool shell_is_plain(const char *word)
{
    for (const unsigned char *c = (const unsigned char *)word; *c; c++)
        if (*c < 0x80 && !isalnum(*c) && !strchr("/._-+=:,@%", *c))
            return false;
    return *word;
}

void shell_quote(struct buffer *out, const char *word)
{
    if (shell_is_plain(word)) {
        buffer_printf(out, "%s", word);
        return;
    }
    buffer_printf(out, "'");
    for (const char *c = word; *c; c++)
        buffer_printf(out, *c == '\'' ? "'\\%c'" : "%c", *c);
    buffer_printf(out, "'");
}

static bool placeholder_at(const char *text, const char *at, const char *placeholder)
{
    return strncmp(at, placeholder, strlen(placeholder)) == 0 && (at == text || at[-1] != '$');
}

bool has_placeholder(const char *text, const char *placeholder)
{
    for (const char *at = text; *at; at++)
        if (placeholder_at(text, at, placeholder))
            return true;
    return false;
}

/* The quote, bracket or comment that was opened last, or NUL. */
static char innermost(const struct buffer *open)
{
    return buffer_text(open)[open->size > 0 ? open->size - 1 : 0];
}

static void add_value(struct buffer *out, const char *value, char within)
{
    if (within == '"') {
        for (const char *c = value; *c; c++)
            buffer_printf(out, strchr("\"$`\\", *c) ? "\\%c" : "%c", *c);
    } else if (within == '\'') {
        for (const char *c = value; *c; c++)
            buffer_printf(out, *c == '\'' ? "'\\'%c" : "%c", *c);
    } else {
        shell_quote(out, value);
    }
}

/* Updates the stack of what is open for the character at `at`. Returns how many go together. */
static size_t follow_quotes(const char *text, const char *at, struct buffer *open)
{
    char within = innermost(open);
    bool is_literal = within == '\'' || within == '#';
    bool begins_comment = *at == '#' && (at == text || isspace((unsigned char)at[-1]));
    if (*at == '\\' && at[1] && !is_literal)
        return 2;
    if (open->size > 0 && *at == (within == '(' ? ')' : within == '#' ? '\n' : within))
        open->data[--open->size] = '\0';
    else if (within == '"' ? *at == '`' || (*at == '(' && at[-1] == '$')
                           : !is_literal && (strchr("'\"`(", *at) || begins_comment))
        buffer_add(open, at, 1);
    return 1;
}

char *placeholders_fill(const char *text, const struct substitution *placeholders, bool for_shell)
{
    struct buffer out = {0};
    AUTO(buffer_free) struct buffer open = {0};
    for (const char *at = text; *at;) {
        const struct substitution *found = placeholders;
        while (found->name && !placeholder_at(text, at, found->name))
            found++;
        size_t length = found->name ? strlen(found->name)
                        : for_shell ? follow_quotes(text, at, &open)
                                    : 1;
        if (!found->name)
            buffer_add(&out, at, length);
        else if (for_shell)
            add_value(&out, found->value, innermost(&open));
        else
            buffer_printf(&out, "%s", found->value);
        at += length;
    }
    return buffer_take(&out);
}
