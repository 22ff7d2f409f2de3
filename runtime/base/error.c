#include "runtime/base/error.h"

uint32_t error_origin(const char *file, int line)
{
    uint32_t hash = line;
    while (*file)
        hash = (hash ^ (unsigned char)*file++) * 16777619; /* FNV-1a */
    return hash;
}

void error_format_at(struct error *error, uint32_t origin, const char *format, ...)
{
    /* An argument may point into the error itself. */
    struct error formatted;
    FORMAT_INTO(formatted.text, format);
    formatted.code = 0;
    formatted.origin = origin;
    *error = formatted;
}

void error_errno_at(struct error *error, uint32_t origin, int code, const char *format, ...)
{
    struct error action;
    FORMAT_INTO(action.text, format);
    error_format_at(error, origin + code, "%s: %s", action.text, strerror(code));
    error->code = code;
}

void error_prepend(struct error *error, const char *format, ...)
{
    struct error prefix;
    FORMAT_INTO(prefix.text, format);
    int code = error->code;
    error_format_at(error, error->origin, "%s: %s", prefix.text, error->text);
    error->code = code;
}
