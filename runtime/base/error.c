#include "runtime/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct error *error, const char *format, ...)
{
    /* An argument may point into the error itself. */
    struct error formatted;
    va_list args;
    va_start(args, format);
    vsnprintf(formatted.text, sizeof formatted.text, format, args);
    va_end(args);
    formatted.code = 0;
    *error = formatted;
}

void error_errno(struct error *error, int code, const char *format, ...)
{
    struct error action;
    va_list args;
    va_start(args, format);
    vsnprintf(action.text, sizeof action.text, format, args);
    va_end(args);
    error_format(error, "%s: %s", action.text, strerror(code));
    error->code = code;
}

void error_prepend(struct error *error, const char *format, ...)
{
    struct error prefix;
    va_list args;
    va_start(args, format);
    vsnprintf(prefix.text, sizeof prefix.text, format, args);
    va_end(args);
    int code = error->code;
    error_format(error, "%s: %s", prefix.text, error->text);
    error->code = code;
}
