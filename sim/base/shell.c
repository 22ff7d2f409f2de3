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
