/* Keeps direct reads of one large file in flight while the caller checksums those that arrived.
 * Direct, so that checking a terabyte does not evict a running job's page cache. It is only a
 * short cut: whenever it gives NULL, the caller reads the same bytes plainly. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct readahead;

/* NULL if io_uring is refused, or CKPTSIM_IO rules it out. */
struct readahead *readahead_new(void);
void readahead_free(struct readahead *ahead);

/* Takes over `fd`, which was opened with O_DIRECT, until readahead_stop. */
void readahead_start(struct readahead *ahead, int fd, uint64_t file_size);
void readahead_stop(struct readahead *ahead);

/* The bytes from `offset` on, valid until the next call; `size` gets their number. */
const uint8_t *readahead_view(struct readahead *ahead, uint64_t offset, size_t *size);
