/*
 * What shards and manifests share: how numbers are written, and the seal, which is a checksum that
 * a text carries of itself. All numbers are JSON strings, since safetensors metadata holds nothing
 * else and many parsers round 64-bit integers.
 */
#pragma once
#include <jansson.h>

#include "runtime/checkpoint/shard.h"

/* A delta has a format of its own, so that no older reader takes it for a full checkpoint. */
enum { FULL_FORMAT = 1, DELTA_FORMAT = 2 };

/* This lets a parser `return fail(...)` for damage, the common case. */
_Static_assert(LOAD_DAMAGED == -1, "fail() must give LOAD_DAMAGED");

/* Takes the value's reference. */
void field_set(json_t *object, const char *key, json_t *value);
void field_set_count(json_t *object, const char *key, int64_t value);
void field_set_bits(json_t *object, const char *key, uint64_t value);
/* Sets the counters among `items`. */
void field_set_progress(json_t *object, const struct progress *progress, unsigned items);
/* Sets the format, and a delta's parent without its checksum. */
void field_set_format(json_t *object, const struct parent_link *parent);
/* Appends the object as text; `flags` are jansson's. */
void field_dump(const json_t *object, size_t flags, struct buffer *out);

int field_count(const json_t *object, const char *key, int64_t least, int64_t most, int64_t *value,
                struct error *error);
int field_bits(const json_t *object, const char *key, uint64_t *value, struct error *error);
int field_progress(const json_t *object, unsigned items, struct progress *progress,
                   struct error *error);
/* Reads what field_set_format wrote. Gives 0 or an enum load_failure. */
int field_format(const json_t *object, struct parent_link *parent, struct error *error);

/* Whether it names an entry of a folder, and so cannot lead out of it. It may be NULL. */
bool field_is_file_name(const char *text);

/* No training gets this far, and arithmetic on a counter below it cannot overflow. */
#define MAX_COUNTER (INT64_C(1) << 53)

/*
 * A sealed text starts with `opening` and 16 hex digits: the checksum of all that follows them.
 * Every format version keeps the seal, so that damage is never mistaken for a newer format.
 */
uint64_t seal_apply(char *text, size_t size, const char *opening);
bool seal_holds(const char *text, size_t size, const char *opening, uint64_t *checksum);

/* Says why a file could not be read, and gives the enum load_failure that the errno stands for. */
int load_failure_from_errno(int negative_errno, struct error *error);
