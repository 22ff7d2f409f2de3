/* Lines over a non-blocking pipe or socket, with a bound on every wait. */
#pragma once
#include <stdint.h>

#include "runtime/base/buffer.h"

enum { MAX_LINE_BYTES = 16 << 20 };

enum line_status {
    LINE_OK,
    LINE_CLOSED, /* by the other end */
    LINE_LATE,
    LINE_TOO_LONG,
    LINE_CANCELLED, /* by a signal that interrupt_catch set up, or through `cancel_fd` */
};

struct patience {
    int64_t deadline; /* on the monotonic clock, or NEVER */
    int cancel_fd;    /* a socket whose hang-up ends the wait, or -1 */
};

/* Adds the newline. A write to a pipe needs SIGPIPE to be ignored. */
enum line_status line_write(int fd, const char *text, struct patience patience);

/* Appends to `out` until it holds a line that is not blank. More may follow that line. */
enum line_status line_read(int fd, struct buffer *out, struct patience patience);
