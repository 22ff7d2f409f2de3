#include "runtime/base/error.h"

#include <string.h>

void error_format(struct error *error, const char *format, ...)
{
    /* An argument may point into the error itself. */
    struct error formatted;
    FORMAT_INTO(formatted.text, format);
    formatted.code = 0;
    *error = formatted;
}

void error_errno(struct error *error, int code, const char *format, ...)
{
    struct error action;
    FORMAT_INTO(action.text, format);
    error_format(error, "%s: %s", action.text, strerror(code));
    error->code = code;
}

void error_prepend(struct error *error, const char *format, ...)
{
    struct error prefix;
    FORMAT_INTO(prefix.text, format);
    int code = error->code;
    error_format(error, "%s: %s", prefix.text, error->text);
    error->code = code;
}
