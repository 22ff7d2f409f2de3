/* What the key tables say, for editors and for people. */
#pragma once
#include <jansson.h>

#include "runtime/base/alloc.h"

/* JSON Schema, draft 7. It knows keys, types and ranges; only the reader cross-checks them. */
json_t *scenario_schema(void);

/* The same as indented text, and Markdown tables of every key. The caller frees both. */
NEVER_NULL char *scenario_schema_text(void);
NEVER_NULL char *scenario_reference(void);
