#include "sim/base/terminal.h"

#include <unistd.h>

#include "runtime/base/clock.h"
#include "runtime/base/error.h"

static int64_t progress_drawn_ns;

const char *colour(FILE *stream, enum colour which)
{
    static const char *const escapes[] = {"\033[0m", "\033[32m", "\033[1;31m", "\033[33m"};
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    if ((no_colour && *no_colour) || (terminal && strcmp(terminal, "dumb") == 0) ||
        !isatty(fileno(stream)))
        return "";
    return escapes[which];
}

void progress_show(const char *format, ...)
{
    int64_t now = monotonic_ns();
    if (now - progress_drawn_ns < 100 * MILLISECOND || !isatty(STDERR_FILENO))
        return;
    progress_drawn_ns = now;
    char line[80]; /* a line that wraps could not be redrawn */
    FORMAT_INTO(line, format);
    fprintf(stderr, "\r%s\033[K", line);
}

void progress_clear(void)
{
    if (progress_drawn_ns)
        fputs("\r\033[K", stderr);
    progress_drawn_ns = 0;
}
