#include "sim/check/saves/gzip.h"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "sim/base/fs.h"

enum { CHUNK = 1 << 16 };

struct unpacking {
    struct inflate_state state;
    uint8_t packed[CHUNK], plain[CHUNK];
};

/* Gives 1 if the file is one whole member and nothing else, 0 if not, or -1 with errno set. */
static int inflate_file(int from, int to, struct unpacking *work)
{
    struct inflate_state *state = &work->state;
    isal_inflate_init(state);
    state->crc_flag = ISAL_GZIP;
    for (uint64_t written = 0;;) {
        ssize_t got = 1;
        if (state->avail_in == 0) {
            if ((got = read(from, work->packed, CHUNK)) < 0)
                return -1;
            state->next_in = work->packed;
            state->avail_in = (uint32_t)got;
        }
        if (state->block_state == ISAL_BLOCK_FINISH)
            return state->avail_in == 0;
        state->next_out = work->plain;
        state->avail_out = CHUNK;
        if (isal_inflate(state) != ISAL_DECOMP_OK)
            return 0;
        size_t size = CHUNK - state->avail_out;
        if (size == 0 && got == 0 && state->block_state != ISAL_BLOCK_FINISH)
            return 0;
        if (fs_write_at(to, work->plain, size, written) < 0)
            return -1;
        written += size;
    }
}

int gzip_unpack(const char *path, struct error *error)
{
    AUTO_CLOSE int from = open(path, O_RDONLY | O_CLOEXEC);
    char magic[3];
    if (from < 0)
        return fs_cannot(error, "read", path);
    if (fs_read_at(from, magic, sizeof magic, 0) < 0 || memcmp(magic, "\x1f\x8b\x08", 3) != 0)
        return 0;
    AUTO_FREE char *draft = xasprintf("%.*sXXXXXX", (int)(strrchr(path, '/') + 1 - path), path);
    AUTO_CLOSE int to = mkostemp(draft, O_CLOEXEC);
    if (to < 0)
        return fs_cannot(error, "create", draft);
    AUTO_FREE struct unpacking *work = xmalloc(sizeof *work);
    int is_whole = inflate_file(from, to, work);
    if (is_whole < 0 || (is_whole ? rename(draft, path) : unlink(draft)) < 0)
        return fs_cannot(error, "unpack", path);
    return 0;
}
