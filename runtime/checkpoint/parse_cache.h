/*
 * Parsing JSON is a quarter of a small job's work, and its roles read the same headers again and
 * again. Roles that share a process (runtime/base/heap.h) therefore share what they have parsed.
 */
#pragma once
#include <jansson.h>
#include <stdbool.h>

/* As json_loadb, but the caller must not change the tree. */
json_t *parse_cache_load(const char *text, size_t size, size_t flags, json_error_t *problem);
/* While this is on, each caller gets a tree of its own. */
void parse_cache_bypass(bool bypass);
/* Empties the cache if it is full. No role may be alive. */
void parse_cache_trim(void);
