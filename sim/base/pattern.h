/* A Perl-compatible regular expression, matched against one line at a time. */
#pragma once
#include "runtime/base/error.h"

struct pattern;

/* `option` names it in errors. NULL on failure. */
struct pattern *pattern_compile(const char *option, const char *text, struct error *error);
void pattern_free(struct pattern *pattern);
const char *pattern_option(const struct pattern *pattern);

/*
 * Finds the first match from `from` on that is not empty. Returns 0 if there is none, and else one
 * more than its groups. `bounds` has the start and end of the match and of each group.
 */
int pattern_find(const struct pattern *pattern, const char *line, size_t length, size_t from,
                 const size_t **bounds, struct error *error);
