#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "runtime/base/rng.h"
#include "runtime/io/files.h"
#include "sim/base/fs.h"
#include "tests/support/test.h"

enum { MIB = 1 << 20, POOL = 12 * MIB, MOST_PIECES = 12 };
static struct error error;

static struct files *create(struct io_options options)
{
    struct files *files = files_create(test_folder(), &options, &error);
    REQUIRE(files);
    return files;
}

/* IO_AUTO is io_uring wherever the kernel allows it. */
static void on_both_engines(void (*check)(struct files *files))
{
    for (int pass = 0; pass < 2; pass++) {
        struct files *files = create((struct io_options){pass ? IO_PREAD : IO_AUTO});
        check(files);
        files_destroy(files);
    }
}

static char *in_folder(const char *name)
{
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", test_folder(), name);
    return path;
}

/* Sizes around every boundary that the engine cares about. */
static size_t some_size(uint64_t *seed, bool large)
{
    static const size_t units[] = {1, 4096, 1, 65536, MIB / 2};
    size_t unit = units[rng_below(seed, large ? COUNT_OF(units) : 3)];
    return unit * rng_below(seed, 4) + (rng_below(seed, 3) ? 0 : rng_below(seed, 5000));
}

struct copying_sink {
    struct sink sink;
    char *to;
};

static void copy_out(const struct sink *sink, size_t at, const void *bytes, size_t size)
{
    memcpy(((const struct copying_sink *)sink)->to + at, bytes, size);
}

/* Cuts `file` into other pieces than it was written from; some are dropped, sunk or skipped. */
static void read_back(struct files *files, const struct buffer *file, char *pool, uint64_t *seed)
{
    struct piece pieces[MOST_PIECES];
    struct copying_sink sinks[MOST_PIECES];
    uint64_t checksums[MOST_PIECES];
    size_t first = rng_below(seed, 2) * rng_below(seed, file->size / 4);
    char *image = pool + rng_below(seed, 2) * 100;
    memset(image, 0, file->size);
    for (size_t i = 0, at = first; i < MOST_PIECES; at += pieces[i++].size) {
        size_t size = some_size(seed, true);
        if (i == MOST_PIECES - 1 || size > file->size - at)
            size = file->size - at;
        int kind = rng_below(seed, 6);
        sinks[i] = (struct copying_sink){{copy_out}, image + at};
        pieces[i] = (struct piece){kind > 2 ? image + at : NULL, size, kind == 0,
                                   kind == 1 ? &sinks[i].sink : NULL};
    }
    int handle = files->open(files, "data", FILE_READ);
    EXPECT_INT(
        files->read(files, handle, &(struct transfer){first, pieces, MOST_PIECES, checksums}), 0);
    EXPECT_INT(files->close(files, handle), 0);
    for (size_t i = 0, at = first; i < MOST_PIECES; at += pieces[i++].size) {
        size_t size = pieces[i].size;
        CU_ASSERT(pieces[i].skip || checksums[i] == XXH3_64bits(file->data + at, size));
        if (pieces[i].data || pieces[i].sink) {
            CU_ASSERT(memcmp(image + at, file->data + at, size) == 0);
        } else if (size > 0) {
            CU_ASSERT(image[at] == 0 && memcmp(image + at, image + at + 1, size - 1) == 0);
        }
    }
}

static void write_pieces(struct files *files, struct buffer *file, char *pool, uint64_t *seed)
{
    struct piece pieces[MOST_PIECES];
    uint64_t checksums[MOST_PIECES];
    bool large = rng_below(seed, 3);
    size_t offset = some_size(seed, false);
    memset(buffer_extend(file, offset), 0, offset);
    for (size_t i = 0; i < MOST_PIECES; i++) {
        char *data = pool + 4096 * rng_below(seed, 1000) + 8 * (rng_below(seed, 4) == 0);
        pieces[i] = (struct piece){data, i == 0 ? 4096 : some_size(seed, large)};
        if (file->size + pieces[i].size > POOL - 100)
            pieces[i].size = 0;
        buffer_add(file, data, pieces[i].size);
    }
    files->unlink(files, "data");
    int handle = files->open(files, "data", FILE_CREATE);
    EXPECT_INT(
        files->write(files, handle, &(struct transfer){offset, pieces, MOST_PIECES, checksums}), 0);
    EXPECT_INT(files->close(files, handle), 0);
    for (size_t i = 0; i < MOST_PIECES; i++)
        CU_ASSERT(checksums[i] == XXH3_64bits(pieces[i].data, pieces[i].size));
    struct buffer seen = {0};
    REQUIRE(fs_read(in_folder("data"), POOL, &seen, &error) == 0);
    CU_ASSERT(seen.size == file->size && memcmp(seen.data, file->data, seen.size) == 0);
    buffer_free(&seen);
}

TEST(files, any_pieces_reach_the_file_and_come_back)
{
    uint64_t seed = 1;
    uint64_t *source = aligned_alloc(4096, POOL);
    char *target = aligned_alloc(4096, POOL);
    REQUIRE(source && target);
    for (size_t i = 0; i < POOL / sizeof *source; i++)
        source[i] = rng_next(&seed);
    for (int round = 0; round < 48; round++) {
        struct files *files = create((struct io_options){round % 2 ? IO_PREAD : IO_AUTO,
                                                         rng_below(&seed, 4), round % 8 > 5});
        if (round % 12 > 9)
            files_limit_requests(files, 30000 + round);
        struct buffer file = {0};
        write_pieces(files, &file, (char *)source, &seed);
        read_back(files, &file, target, &seed);
        buffer_free(&file);
        files_destroy(files);
    }
    free(source);
    free(target);
}

static void check_ends(struct files *files)
{
    char *data = xcalloc(3, MIB);
    const size_t sizes[] = {0, 10, 40000, 2 * MIB + 7};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        int handle = files->open(files, "data", FILE_CREATE);
        EXPECT_INT(files_write_bytes(files, handle, data, sizes[i]), 0);
        EXPECT_INT(files->sync(files, handle), 0);
        EXPECT_INT(files->close(files, handle), 0);
        handle = files->open(files, "data", FILE_READ);
        struct piece piece = {data, sizes[i] + 1};
        EXPECT_INT(files->read(files, handle, &(struct transfer){0, &piece, 1}), -ENODATA);
        EXPECT_INT(files_write_bytes(files, handle, data, sizes[i] + 1), -EBADF);
        EXPECT_INT(files->close(files, handle), 0);
        struct buffer whole = {0};
        EXPECT_INT(files_read_whole(files, "data", sizes[i], &whole), 0);
        EXPECT_INT(whole.size, sizes[i]);
        if (sizes[i] > 0)
            EXPECT_INT(files_read_whole(files, "data", sizes[i] - 1, &whole), -EFBIG);
        buffer_free(&whole);
    }
    free(data);
}

TEST(files, misaligned_memory_takes_turns_in_few_buffers)
{
    enum { SIZE = 20 * MIB };
    uint64_t seed = 1;
    uint64_t *source = aligned_alloc(4096, SIZE + 4096);
    uint64_t *target = aligned_alloc(4096, SIZE + 4096);
    REQUIRE(source && target);
    for (size_t i = 0; i <= SIZE / sizeof *source; i++)
        source[i] = rng_next(&seed);
    struct files *files = create((struct io_options){.queue_depth = 64});
    int handle = files->open(files, "data", FILE_CREATE);
    EXPECT_INT(files_write_bytes(files, handle, source + 1, SIZE), 0);
    EXPECT_INT(files->close(files, handle), 0);
    handle = files->open(files, "data", FILE_READ);
    EXPECT_INT(
        files->read(files, handle, &(struct transfer){0, &(struct piece){target + 1, SIZE}, 1}), 0);
    EXPECT_INT(files->close(files, handle), 0);
    CU_ASSERT(memcmp(source + 1, target + 1, SIZE) == 0);
    files_destroy(files);
    free(source);
    free(target);
}

TEST(files, the_end_of_a_file_is_reported)
{
    on_both_engines(check_ends);
}

static void check_names(struct files *files)
{
    EXPECT_INT(files->mkdir(files, "b"), 0);
    EXPECT_INT(files->mkdir(files, "b"), -EEXIST);
    EXPECT_INT(files->close(files, files->open(files, "b/file", FILE_CREATE)), 0);
    EXPECT_INT(files->rmdir(files, "b"), -ENOTEMPTY);
    EXPECT_INT(files->rename(files, "b/file", "a"), 0);
    strings names = {0};
    EXPECT_INT(files->list(files, "a", &names), -ENOTDIR);
    EXPECT_INT(files->list(files, ".", &names), 0);
    REQUIRE(names.count == 2);
    EXPECT_TEXT(names.items[0], "a");
    EXPECT_TEXT(names.items[1], "b");
    strings_free(&names);
    struct file_info info;
    CU_ASSERT(files->stat(files, "b", &info) == 0 && info.folder && info.modified_ns > 0);
    int first = files->open(files, "b", FILE_READ);
    int second = files->open(files, "b", FILE_READ);
    EXPECT_INT(files->sync(files, first), 0);
    EXPECT_INT(files->lock(files, first), 0);
    EXPECT_INT(files->lock(files, second), -EWOULDBLOCK);
    EXPECT_INT(files->close(files, first), 0);
    EXPECT_INT(files->lock(files, second), 0);
    EXPECT_INT(files->close(files, second), 0);
    EXPECT_INT(files->sync(files, second), -EBADF);
    EXPECT_INT(files->unlink(files, "a"), 0);
    EXPECT_INT(files->rmdir(files, "b"), 0);
    EXPECT_INT(files->stat(files, "b", &info), -ENOENT);
}

TEST(files, names_folders_and_locks)
{
    on_both_engines(check_names);
}

static void check_fifo(struct files *files)
{
    struct buffer content = {0};
    EXPECT_INT(files_read_whole(files, "fifo", 100, &content), 0);
    EXPECT_INT(content.size, 0);
    buffer_free(&content);
}

TEST(files, a_fifo_in_place_of_a_file_does_not_block)
{
    REQUIRE(mkfifo(in_folder("fifo"), 0600) == 0);
    on_both_engines(check_fifo);
}

/* Assertions in a child are lost, so it reports by its status. Gives what it printed. */
static char *in_child(bool (*body)(int argument), int argument)
{
    const char *log = in_folder("log");
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        int fd = open(log, O_WRONLY | O_CREAT | O_TRUNC, 0600);
        _exit(dup2(fd, STDERR_FILENO) >= 0 && unsetenv("CKPTSIM_IO") == 0 && body(argument) ? 0
                                                                                            : 1);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child);
    EXPECT_INT(status, 0);
    struct buffer printed = {0};
    REQUIRE(fs_read(log, 4096, &printed, &error) == 0);
    return buffer_take(&printed);
}

static bool refuse(int code, int call, unsigned conditions, struct scmp_arg_cmp condition)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    return seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(code), call, conditions, &condition) ==
               0 &&
           seccomp_load(filter) == 0;
}

/* Gives 0 if a large file was written, synced and read back. */
static int round_trip(enum io_engine engine)
{
    static char data[3 * MIB + 5] = "first";
    struct files *files = files_create(test_folder(), &(struct io_options){engine}, &error);
    if (!files)
        return -1;
    int handle = files->open(files, "data", FILE_CREATE);
    struct buffer back = {0};
    int result = files_write_bytes(files, handle, data, sizeof data);
    if (result == 0 && (result = files->sync(files, handle)) == 0)
        result = files_read_whole(files, "data", sizeof data, &back);
    if (result == 0 && (back.size != sizeof data || memcmp(back.data, data, sizeof data) != 0))
        result = -1;
    buffer_free(&back);
    files_destroy(files);
    return result;
}

static bool without_a_ring(int call)
{
    for (int i = 0; i < 2; i++)
        if (!refuse(EPERM, call, 0, (struct scmp_arg_cmp){0}) || round_trip(IO_AUTO) != 0)
            return false;
    enum io_engine engine = IO_URING;
    return io_choose_engine(&engine, &error) < 0 && strstr(error.text, "refuses");
}

TEST(files, a_refused_ring_falls_back_with_one_notice)
{
    const int calls[] = {SCMP_SYS(io_uring_setup), SCMP_SYS(io_uring_enter)};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        char *printed = in_child(without_a_ring, calls[i]);
        EXPECT_CONTAINS(printed, "ckptsim: io_uring is not available");
        CU_ASSERT(strchr(printed, '\n') == printed + strlen(printed) - 1);
        free(printed);
    }
}

static bool with_only_the_ring(int unused)
{
    (void)unused;
    enum io_engine engine = IO_AUTO;
    if (io_choose_engine(&engine, &error) < 0)
        return false;
    const int calls[] = {SCMP_SYS(pread64), SCMP_SYS(pwrite64), SCMP_SYS(fsync)};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (!refuse(EPERM, calls[i], 0, (struct scmp_arg_cmp){0}))
            return false;
    return round_trip(IO_PREAD) == -EPERM && (engine == IO_PREAD || round_trip(engine) == 0);
}

TEST(files, reads_writes_and_syncs_go_through_the_ring)
{
    free(in_child(with_only_the_ring, 0));
}

static bool without_direct_io(int engine)
{
    return refuse(EINVAL, SCMP_SYS(fcntl), 1, SCMP_A2(SCMP_CMP_EQ, O_DIRECT)) &&
           refuse(EOPNOTSUPP, SCMP_SYS(fallocate), 0, (struct scmp_arg_cmp){0}) &&
           round_trip(engine) == 0;
}

static bool with_little_room(int engine)
{
    struct rlimit limit = {MIB + 100, MIB + 100};
    return signal(SIGXFSZ, SIG_IGN) != SIG_ERR && setrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           round_trip(engine) == -EFBIG;
}

TEST(files, direct_io_may_be_refused_and_a_write_may_fail_midway)
{
    for (int pass = 0; pass < 2; pass++) {
        free(in_child(without_direct_io, pass ? IO_PREAD : IO_AUTO));
        free(in_child(with_little_room, pass ? IO_PREAD : IO_AUTO));
    }
}

static bool with_a_variable(int unused)
{
    (void)unused;
    enum io_engine engine = IO_AUTO;
    if (setenv("CKPTSIM_IO", "aio", 1) < 0 || io_choose_engine(&engine, &error) == 0)
        return false;
    return setenv("CKPTSIM_IO", "pread", 1) == 0 && io_choose_engine(&engine, &error) == 0 &&
           engine == IO_PREAD;
}

TEST(files, the_environment_picks_the_engine)
{
    free(in_child(with_a_variable, 0));
    CU_ASSERT_PTR_NULL(files_create(in_folder("absent"), &(struct io_options){IO_PREAD}, &error));
    EXPECT_CONTAINS(error.text, "cannot open the folder");
}
