/*
 * A tiny trainer that can save through each family of system calls.
 * usage: trainer DIR in-place|rename|durable WAY
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEPS = 6, SAVE_EVERY = 2, WEIGHTS = 1500 };

static struct {
    uint64_t step, weights[WEIGHTS], checksum;
} model;

#define SIZE ((ssize_t)sizeof model)
#define HALF (SIZE / 2)
#define BYTES ((char *)&model)
#define CHECK(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

static bool durable;

static uint64_t digest(void)
{
    uint64_t sum = model.step + 1;
    for (int i = 0; i < WEIGHTS; i++)
        sum = sum * 1099511628211U + model.weights[i];
    return sum;
}

static void by_write(int fd)
{
    CHECK(write(fd, BYTES, SIZE) == SIZE);
}

static void by_writev(int fd)
{
    CHECK(writev(fd, (struct iovec[]){{BYTES, HALF}, {BYTES + HALF, HALF}}, 2) == SIZE);
}

static void by_pwrite(int fd)
{
    CHECK(pwrite(fd, BYTES + HALF, HALF, HALF) == HALF);
    CHECK(pwritev2(fd, &(struct iovec){BYTES, HALF}, 1, 0, 0) == HALF);
}

static void by_append(int fd)
{
    CHECK(write(fd, BYTES, HALF) == HALF && fcntl(fd, F_SETFL, O_APPEND) == 0);
    CHECK(pwrite(fd, BYTES + HALF, HALF, 0) == HALF);
}

static void by_dup(int fd)
{
    int copy = dup(fd);
    CHECK(write(copy, BYTES, HALF) == HALF && close(copy) == 0);
    CHECK(write(fd, BYTES + HALF, HALF) == HALF);
}

static void by_child(int fd)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(write(fd, BYTES, HALF) != HALF);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(write(fd, BYTES + HALF, HALF) == HALF);
}

static void *write_second_half(void *fd)
{
    CHECK(pwrite(*(int *)fd, BYTES + HALF, HALF, HALF) == HALF);
    return NULL;
}

static void by_threads(int fd)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, write_second_half, &fd) == 0);
    CHECK(pwrite(fd, BYTES, HALF, 0) == HALF && pthread_join(thread, NULL) == 0);
}

static void by_truncate(int fd)
{
    by_write(fd);
    CHECK(write(fd, "padding", 7) == 7 && ftruncate(fd, SIZE) == 0);
}

static void by_fallocate(int fd)
{
    CHECK(posix_fallocate(fd, 0, SIZE) == 0);
    by_write(fd);
}

static int staged(void)
{
    FILE *file = tmpfile();
    CHECK(file);
    by_write(fileno(file));
    return fileno(file);
}

static void by_sendfile(int fd)
{
    CHECK(sendfile(fd, staged(), &(off_t){0}, SIZE) == SIZE);
}

static void by_copy_file_range(int fd)
{
    const char *scratch = getenv("TMPDIR");
    CHECK(scratch);
    int source = openat(AT_FDCWD, scratch, O_TMPFILE | O_RDWR, 0600);
    by_write(source);
    CHECK(copy_file_range(source, &(off_t){HALF}, fd, &(off_t){HALF}, HALF, 0) == HALF);
    CHECK(copy_file_range(source, &(off_t){0}, fd, NULL, HALF, 0) == HALF);
}

static void by_splice(int fd)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    by_write(ends[1]);
    CHECK(splice(ends[0], NULL, fd, NULL, SIZE, 0) == SIZE);
}

static char *map(int fd)
{
    CHECK(ftruncate(fd, SIZE) == 0);
    char *data = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, fd, 0);
    CHECK(data != MAP_FAILED && mprotect(data, SIZE, PROT_READ | PROT_WRITE) == 0);
    return data;
}

static void by_mmap(int fd)
{
    char *data = map(fd);
    memcpy(data, BYTES, SIZE);
    CHECK(munmap(data, SIZE) == 0);
}

static void by_msync(int fd)
{
    char *data = map(fd);
    memcpy(data, BYTES, SIZE);
    CHECK(msync(data, SIZE, durable ? MS_SYNC : MS_ASYNC) == 0 && munmap(data, SIZE) == 0);
}

/* Unless it is durable, its only fsync comes before its stores. */
static void by_late_stores(int fd)
{
    char *data = map(fd);
    CHECK(fsync(fd) == 0);
    memcpy(data, BYTES, SIZE);
    CHECK(munmap(data, SIZE) == 0);
}

static void by_sync(int fd)
{
    by_write(fd);
    CHECK(!durable || syncfs(fd) == 0);
}

static void by_rwf_dsync(int fd)
{
    CHECK(pwritev2(fd, &(struct iovec){BYTES, SIZE}, 1, 0, durable ? RWF_DSYNC : 0) == SIZE);
}

static void by_io_uring(int fd)
{
    char parameters[256] = {0};
    CHECK(syscall(SYS_io_uring_setup, 1, parameters) < 0 && errno == ENOSYS);
    by_write(fd);
}

static void by_aio(int fd)
{
    aio_context_t context = 0;
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE,
                           .aio_fildes = fd,
                           .aio_buf = (uintptr_t)BYTES,
                           .aio_nbytes = SIZE};
    CHECK(syscall(SYS_io_setup, 1, &context) == 0);
    CHECK(syscall(SYS_io_submit, context, 1, &(struct iocb *){&request}) == 1);
    CHECK(syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, NULL) == 1);
}

static void by_small_writes(int fd)
{
    for (ssize_t done = 0; done < SIZE; done += 8)
        CHECK(write(fd, BYTES + done, 8) == 8);
}

enum { SYNCS_ITSELF = 1, WITH_O_SYNC = 2, ELSEWHERE = 4, NAMELESS = 8, EXCHANGES = 16 };

static const struct way {
    const char *name;
    void (*write)(int fd);
    unsigned traits;
} ways[] = {
    {"write", by_write},
    {"writev", by_writev},
    {"pwrite", by_pwrite},
    {"append", by_append},
    {"dup", by_dup},
    {"child", by_child},
    {"threads", by_threads},
    {"truncate", by_truncate},
    {"fallocate", by_fallocate},
    {"sendfile", by_sendfile},
    {"copy_file_range", by_copy_file_range},
    {"splice", by_splice},
    {"mmap", by_mmap},
    {"msync", by_msync, SYNCS_ITSELF},
    {"syncfs", by_sync, SYNCS_ITSELF},
    {"o_sync", by_write, SYNCS_ITSELF | WITH_O_SYNC},
    {"rwf_dsync", by_rwf_dsync, SYNCS_ITSELF},
    {"io_uring", by_io_uring},
    {"elsewhere", by_write, ELSEWHERE},
    {"mapped-elsewhere", by_late_stores, ELSEWHERE},
    {"o_tmpfile", by_write, NAMELESS},
    {"exchange", by_write, EXCHANGES},
    {"aio", by_aio},
    {"small-writes", by_small_writes},
};

static void save(int folder, const struct way *way, bool in_place)
{
    char name[4096];
    bool elsewhere = way->traits & ELSEWHERE;
    snprintf(name, sizeof name, "%s/%s", elsewhere ? getenv("TMPDIR") : ".",
             in_place ? "model" : "model.tmp");
    int flags = O_RDWR | (durable && (way->traits & WITH_O_SYNC) ? O_SYNC : 0);
    int fd = way->traits & NAMELESS ? openat(folder, ".", flags | O_TMPFILE, 0644)
                                    : openat(folder, name, flags | O_CREAT | O_TRUNC, 0644);
    CHECK(fd >= 0);
    way->write(fd);
    CHECK(!durable || (way->traits & SYNCS_ITSELF) || fsync(fd) == 0);
    if (way->traits & NAMELESS) {
        char self[64];
        snprintf(self, sizeof self, "/proc/self/fd/%d", fd);
        CHECK(unlinkat(folder, name, 0) == 0 || errno == ENOENT);
        CHECK(linkat(AT_FDCWD, self, folder, name, AT_SYMLINK_FOLLOW) == 0);
    }
    CHECK(close(fd) == 0);
    bool exchanges = (way->traits & EXCHANGES) && faccessat(folder, "model", F_OK, 0) == 0;
    CHECK(in_place ||
          renameat2(folder, name, folder, "model", exchanges ? RENAME_EXCHANGE : 0) == 0);
    CHECK(!durable || fsync(folder) == 0);
}

static void load(int folder)
{
    int fd = openat(folder, "model", O_RDONLY);
    if (fd >= 0 && (read(fd, BYTES, SIZE) != SIZE || model.checksum != digest()))
        errx(1, "the checkpoint is damaged");
}

int main(int argc, char **argv)
{
    const struct way *way = NULL;
    for (size_t i = 0; argc == 4 && i < sizeof ways / sizeof *ways; i++)
        way = strcmp(ways[i].name, argv[3]) == 0 ? &ways[i] : way;
    if (!way)
        errx(2, "usage: trainer DIR in-place|rename|durable WAY");
    durable = strcmp(argv[2], "durable") == 0;
    int folder = open(argv[1], O_RDONLY | O_DIRECTORY);
    CHECK(folder >= 0 && setvbuf(stdout, NULL, _IOLBF, 0) == 0);
    load(folder);
    printf("resumed from step %d\n", (int)model.step);
    while (model.step < STEPS) {
        for (int i = 0; i < WEIGHTS; i++)
            model.weights[i] = model.weights[i] * 6364136223846793005U + model.step + i + 1;
        if (++model.step % SAVE_EVERY == 0) {
            model.checksum = digest();
            save(folder, way, strcmp(argv[2], "in-place") == 0);
            printf("saved step %d\n", (int)model.step);
        }
    }
    printf("final %llx\n", (unsigned long long)digest());
    return 0;
}
