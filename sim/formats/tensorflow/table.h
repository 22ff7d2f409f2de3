/* The sorted key-value table, LevelDB's, in which TensorFlow keeps a checkpoint's index. */
#pragma once
#include "sim/formats/source.h"

typedef int table_visitor(void *context, const struct buffer *key, const struct buffer *value,
                          struct error *error);

/* Checks every block's CRC and the order of keys, and visits each record in that order. */
int table_scan(struct source *source, table_visitor *visit, void *context, struct error *error);

int compare_keys(const struct buffer *a, const struct buffer *b);

/* CRC32C as TensorFlow uses it. A new sum starts from 0; files hold it masked. */
uint32_t crc32c_extend(uint32_t crc, const void *data, size_t size);
int crc32c_extend_over(uint32_t *crc, struct span *bytes);
uint32_t crc32c_mask(uint32_t crc);
