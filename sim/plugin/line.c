#include "sim/plugin/line.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/base/interrupt.h"

static enum line_status await(int fd, short event, struct patience patience)
{
    for (;;) {
        struct pollfd fds[] = {{fd, event}, {patience.cancel_fd, POLLRDHUP}};
        int64_t left = patience.deadline - monotonic_ns();
        struct timespec wait = {left > 0 ? left / SECOND : 0, left > 0 ? left % SECOND : 0};
        int ready = interrupted() ? -1 : ppoll(fds, COUNT_OF(fds), &wait, NULL);
        if (interrupted() || fds[1].revents)
            return LINE_CANCELLED;
        if (ready >= 0)
            return ready ? LINE_OK : LINE_LATE;
        if (errno != EINTR)
            die("cannot wait for a plug-in: %s", strerror(errno));
    }
}

enum line_status line_write(int fd, const char *text, struct patience patience)
{
    AUTO_FREE char *line = xasprintf("%s\n", text);
    enum line_status status = LINE_OK;
    for (size_t done = 0, size = strlen(line); done < size && status == LINE_OK;) {
        ssize_t put = send(fd, line + done, size - done, MSG_NOSIGNAL);
        if (put < 0 && errno == ENOTSOCK)
            put = write(fd, line + done, size - done);
        if (put >= 0)
            done += put;
        else
            status = errno == EAGAIN ? await(fd, POLLOUT, patience) : LINE_CLOSED;
    }
    return status;
}

enum line_status line_read(int fd, struct buffer *out, struct patience patience)
{
    for (bool begun = false;;) {
        enum line_status status = await(fd, POLLIN, patience);
        if (status != LINE_OK)
            return status;
        char chunk[4096];
        ssize_t got = read(fd, chunk, sizeof chunk);
        if (got < 0 && errno == EAGAIN)
            continue;
        if (got <= 0)
            return LINE_CLOSED;
        buffer_add(out, chunk, got);
        for (ssize_t i = 0; i < got; i++) {
            if (begun && chunk[i] == '\n')
                return LINE_OK;
            begun |= !chunk[i] || !strchr(" \t\r\n", chunk[i]);
        }
        if (out->size > MAX_LINE_BYTES)
            return LINE_TOO_LONG;
        if (monotonic_ns() > patience.deadline)
            return LINE_LATE;
    }
}
