/* A search's results, on standard output. */
#pragma once
#include "sim/report/junit.h"
#include "sim/search/explore/search.h"

void search_print_text(const struct search *search, const char *path);
void search_print_json(const struct search *search, const char *path);
void search_add_junit(const struct search *search, const char *path, struct junit *junit);
/* What a search that was cut short left out, in one line. The caller frees it. */
char *search_shortfall(const struct search *search);
