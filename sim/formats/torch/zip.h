/* Zip archives, zip64 included. libzip would check stored members with its own slower CRC, from
 * small reads, and does not say where their data lies. */
#pragma once
#include "sim/formats/part.h"

struct zip_member {
    char *name;
    uint64_t header_at, data_at, stored_size, size;
    uint32_t crc;
    bool deflated;
};
typedef VEC(struct zip_member) zip_members;

/* Reads the central directory, and gives the members in the order of the file. */
int zip_list(struct source *source, zip_members *members, struct error *error);
/* Checks the member's local header against the directory, and finds its data. `limit` is where
 * the next member starts. */
int zip_locate(struct source *source, struct zip_member *member, uint64_t limit,
               struct error *error);
/* The CRC-32 of a located member's content, which is also appended to `copy` unless that is NULL.
 */
int zip_read(struct source *source, const struct zip_member *member, uint32_t *crc,
             struct buffer *copy, struct error *error);
/* Appends at least the first `enough` bytes of a located member, or all if it has fewer. */
int zip_read_start(struct source *source, const struct zip_member *member, size_t enough,
                   struct buffer *copy, struct error *error);
/* Locates every member and checks its CRC. Sets `unchecksummed` if there are none. */
int zip_verify(struct source *source, zip_members *members, bool *unchecksummed,
               struct error *error);
/* A located member's content from `skipped` on, without a file yet. The archive starts at `base`.
 */
struct part_piece zip_piece(const struct zip_member *member, uint64_t base, uint64_t skipped);
/* Adds a located member as a part of kind bytes. */
void zip_add_bytes(part_list *parts, const char *name, const char *file,
                   const struct zip_member *member, uint64_t base);
void zip_members_free(zip_members *members);
