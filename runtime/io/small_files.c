/* Reads and writes small files, through any table of file operations. */
#include <errno.h>
#include <sys/param.h>

#include "runtime/io/files.h"

enum { FIRST_READ = 32 << 10 };

int files_read_start(struct files *files, int handle, size_t most, struct buffer *out,
                     int64_t *file_size)
{
    /* Pages that the read does not reach are never touched, and so cost nothing. */
    struct piece piece = {xmalloc(most), most};
    *file_size = 0;
    int result =
        files->read(files, handle, &(struct transfer){0, &piece, 1, .file_size = file_size});
    if (result == 0)
        buffer_add(out, piece.data, MIN(most, (size_t)*file_size));
    free(piece.data);
    return result;
}

static int read_open_file(struct files *files, int handle, size_t limit, struct buffer *out)
{
    int64_t size;
    int result = files_read_start(files, handle, FIRST_READ, out, &size);
    if (result < 0)
        return result;
    if ((size_t)size > limit)
        return -EFBIG;
    if (size <= FIRST_READ)
        return 0;
    struct piece rest = {buffer_extend(out, size - FIRST_READ), size - FIRST_READ};
    return files->read(files, handle, &(struct transfer){FIRST_READ, &rest, 1});
}

int files_read_whole(struct files *files, const char *path, size_t limit, struct buffer *out)
{
    int handle = files->open(files, path, FILE_READ);
    if (handle < 0)
        return handle;
    AUTO(buffer_free) struct buffer content = {0};
    int result = read_open_file(files, handle, limit, &content);
    int closed = files->close(files, handle);
    if (result == 0 && closed == 0)
        buffer_add(out, buffer_text(&content), content.size);
    return result < 0 ? result : closed;
}

int files_write_bytes(struct files *files, int handle, const void *data, size_t size)
{
    struct piece piece = {(void *)data, size};
    return files->write(files, handle, &(struct transfer){0, &piece, 1});
}
