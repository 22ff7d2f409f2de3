#include "runtime/plan/slice_reader.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "runtime/checkpoint/fields.h"
#include "runtime/model/optimizer.h"

/* The same hashes, with the widest vectors that this processor has. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>

#include "runtime/base/heap.h"
#endif

enum { BLOCK = 4096 };

/* Hashes and hands on a slice's rows while the disk works on those behind them. */
struct slice_sink {
    struct sink sink;
    struct slice_reader *reader;
    const struct row_range *range;
    struct row_consumer *consumer;
    size_t lead; /* bytes that were read before the first row, to start on a block */
};

static int64_t rows_within(const struct slice_sink *slice, size_t bytes)
{
    return MIN(slice->range->rows,
               (int64_t)((MAX(bytes, slice->lead) - slice->lead) / slice->range->row_size));
}

static void take_bytes(const struct sink *sink, size_t at, const void *bytes, size_t size)
{
    (void)bytes; /* a row may have begun in an earlier part, so they are taken from the memory */
    const struct slice_sink *slice = (const struct slice_sink *)sink;
    int64_t done = rows_within(slice, at);
    int64_t rows = rows_within(slice, at + size) - done;
    const char *start = slice->reader->memory + slice->lead + done * slice->range->row_size;
    XXH3_64bits_update(&slice->reader->hash, start, rows * slice->range->row_size);
    slice->consumer->take(slice->consumer, slice->range->first + done, rows, start);
}

static void reserve(struct slice_reader *reader, size_t size)
{
    /* A mapping would outlive a heap that a kill discards. */
    if (heap_in_use()) {
        free(reader->memory);
        reader->capacity = size;
        reader->memory = size ? xcalloc(1, size) : NULL;
        return;
    }
    if (reader->memory && munmap(reader->memory, reader->capacity) < 0)
        die("cannot unmap a read buffer: %s", strerror(errno));
    reader->capacity = size < HUGE_PAGE ? size : roundup(size, HUGE_PAGE);
    reader->memory = size ? pages_map(-1, reader->capacity) : NULL;
    if (size && !reader->memory)
        die("cannot map a read buffer: %s", strerror(errno));
    pages_fault_all(reader->memory, reader->capacity);
}

/* Turns a negative errno into a failure that names the file. */
static int check_call(struct slice_reader *reader, const char *path, int result)
{
    if (result >= 0)
        return 0;
    int status = load_failure_from_errno(result, reader->run->error);
    error_prepend(reader->run->error, "%s", path);
    return status;
}

static int close_file(struct slice_reader *reader, int status)
{
    struct plan_run *run = reader->run;
    const char *path = reader->path;
    if (!path)
        return status;
    reader->path = NULL;
    int closed = run->files->close(run->files, reader->handle);
    if (status == 0 && (status = check_call(reader, path, closed)) == 0)
        task_report(run->task, (struct event){EVENT_READ, .plan = run->request->id, .path = path});
    return status;
}

/* The name may have passed to another file since its header was read; the checksums will tell. */
static int open_file(struct slice_reader *reader, const char *path)
{
    if (reader->path && strcmp(reader->path, path) == 0)
        return 0;
    int status = close_file(reader, 0);
    if (status < 0)
        return status;
    reader->handle = reader->run->files->open(reader->run->files, path, FILE_READ);
    reader->path = reader->handle < 0 ? NULL : path;
    return check_call(reader, path, reader->handle);
}

static int refuse_array(struct slice_reader *reader, const struct row_range *range)
{
    const struct job *job = reader->run->job;
    const char *part = range->array == STORED_IDS ? "ids"
                       : range->array == STORED_VALUES
                           ? ""
                           : optimizer_slot_name(job->train.optimizer, range->array - STORED_SLOTS);
    return fail(reader->run->error, "%s: corrupt: tensor %s%s%s does not match its checksum",
                range->stored->path, job->model.params.items[range->stored->param].name,
                *part ? ":" : "", part);
}

void slice_reader_open(struct slice_reader *reader, struct plan_run *run)
{
    *reader = (struct slice_reader){.run = run};
}

int slice_reader_read(struct slice_reader *reader, const struct row_range *range,
                      struct row_consumer *consumer)
{
    const struct stored_rows *stored = range->stored;
    int status = open_file(reader, stored->path);
    if (status < 0)
        return status;
    /* Whole blocks go from the disk straight to the memory, without a copy. */
    int64_t start = stored->arrays[range->array].offset + range->first * (int64_t)range->row_size;
    int64_t end =
        MIN(stored->file_size, roundup(start + range->rows * (int64_t)range->row_size, BLOCK));
    struct slice_sink sink = {{take_bytes}, reader, range, consumer, start % BLOCK};
    start -= start % BLOCK;
    if ((size_t)(end - start) > reader->capacity)
        reserve(reader, end - start + 2 * (size_t)BLOCK);
    if (range->first == 0)
        XXH3_64bits_reset(&reader->hash);
    struct piece piece = {reader->memory, end - start, .sink = &sink.sink};
    struct files *files = reader->run->files;
    status = check_call(reader, stored->path,
                        files->read(files, reader->handle, &(struct transfer){start, &piece, 1}));
    if (status == 0 && range->first + range->rows == stored->rows &&
        XXH3_64bits_digest(&reader->hash) != stored->arrays[range->array].checksum)
        return refuse_array(reader, range);
    return status;
}

int slice_reader_close(struct slice_reader *reader, int status)
{
    reserve(reader, 0);
    return close_file(reader, status);
}
