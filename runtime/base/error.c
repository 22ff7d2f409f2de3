#include "runtime/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *error, const char *format, ...)
{
    /* An argument may point into the error itself. */
    struct error formatted;
    va_list args;
    va_start(args, format);
    vsnprintf(formatted.text, sizeof formatted.text, format, args);
    va_end(args);
    *error = formatted;
}

void error_prepend(struct error *error, const char *format, ...)
{
    struct error prefix;
    va_list args;
    va_start(args, format);
    vsnprintf(prefix.text, sizeof prefix.text, format, args);
    va_end(args);
    error_format(error, "%s: %s", prefix.text, error->text);
}
