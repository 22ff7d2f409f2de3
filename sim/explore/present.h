/* A search's results, on standard output. */
#pragma once
#include "sim/explore/search.h"

void search_print_text(const struct search *search, const char *path);
void search_print_json(const struct search *search, const char *path);
