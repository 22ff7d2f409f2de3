#include "sim/formats/keras/hdf5.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/base/fs.h"

#define MAX_DATASETS 1000000
#define CHILD_MEMORY_BYTES ((rlim_t)1 << 30)
/* The child's time on a core. It can make no call that waits, but for a slow disk. */
#define CHILD_SECONDS 5
#define BYTES_FOR_ANOTHER_SECOND (4 << 20)
#define MOST_CHILD_SECONDS 120

/* The superblock has the file's size, so a file that is cut short shows without the library. */
static int check_superblock(struct span bytes)
{
    uint8_t start[16];
    uint64_t size = bytes.end - bytes.at, stated;
    struct error *error = bytes.error;
    if (size < 96)
        return fail_as(error, READ_TRUNCATED, "is cut short: it has %" PRIu64 " bytes", size);
    TRY(span_read(&bytes, start, sizeof start));
    if (memcmp(start, HDF5_SIGNATURE, 8) != 0)
        return fail(error, "does not start as HDF5 does");
    int version = start[8], width = start[version < 2 ? 13 : 9];
    if (version > 3 || width != 8)
        return fail_as(error, READ_UNCHECKED, "is an unknown variant of HDF5");
    TRY(span_take(&bytes, (version < 2 ? 40 + 4 * version : 28) - sizeof start, NULL));
    TRY(span_number(&bytes, 8, &stated));
    if (stated > size)
        return fail_as(error, READ_TRUNCATED,
                       "is cut short: it has %" PRIu64 " of %" PRIu64 " bytes", size, stated);
    return 0;
}

static int lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return -1;
    limit.rlim_max = limit.rlim_cur = most < limit.rlim_cur ? most : limit.rlim_cur;
    return setrlimit(resource, &limit);
}

/* The limit is on top of the address space that the child inherits. */
static int limit_memory(void)
{
    struct buffer text = {0};
    struct error ignored;
    if (fs_read("/proc/self/statm", 4096, &text, &ignored) < 0)
        return -1;
    const char *at = buffer_text(&text);
    int64_t pages = take_number(&at);
    buffer_free(&text);
    return pages < 0 ? -1 : lower_limit(RLIMIT_AS, pages * getpagesize() + CHILD_MEMORY_BYTES);
}

static int restrict_calls(int answers)
{
    /* AddressSanitizer calls sigaltstack before any function that does not return. */
    static const int allowed[] = {
        SCMP_SYS(brk),     SCMP_SYS(munmap),       SCMP_SYS(mremap),     SCMP_SYS(mprotect),
        SCMP_SYS(madvise), SCMP_SYS(rt_sigreturn), SCMP_SYS(exit_group), SCMP_SYS(sigaltstack)};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        return -1;
    int failed = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(write), 1,
                                  SCMP_A0(SCMP_CMP_EQ, answers)) ||
                 seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(futex), 1,
                                  SCMP_A1(SCMP_CMP_EQ, FUTEX_WAKE_PRIVATE)) ||
                 seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
                                  SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_ANONYMOUS, MAP_ANONYMOUS));
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
    return failed ? -1 : seccomp_load(filter);
}

static _Noreturn void run_child(struct span bytes, int answers)
{
    size_t size = bytes.end - bytes.at, slack = bytes.at % getpagesize();
    rlim_t seconds = CHILD_SECONDS + size / BYTES_FOR_ANOTHER_SECOND;
    char *mapped =
        mmap(NULL, slack + size, PROT_READ, MAP_PRIVATE, bytes.source->fd, bytes.at - slack);
    /* A sanitizer's handlers would report the library's crash as this program's. */
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT};
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        signal(crashes[i], SIG_DFL);
    if (mapped != MAP_FAILED && limit_memory() == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
        lower_limit(RLIMIT_CPU, seconds < MOST_CHILD_SECONDS ? seconds : MOST_CHILD_SECONDS) == 0 &&
        restrict_calls(answers) == 0)
        libhdf5_list(mapped + slack, size, answers);
    struct hdf5_message last = {.is_last = true, .result = READ_UNCHECKED};
    snprintf(last.text, sizeof last.text,
             "needs libhdf5 to be checked, which cannot be confined: %s", strerror(errno));
    _exit(write(answers, &last, sizeof last) < 0);
}

/* The child may have been misled by the file, so nothing that it says is trusted. */
static int add_dataset(struct reader *reader, struct span bytes, const struct hdf5_message *dataset)
{
    struct error *error = bytes.error;
    if (dataset->rank < 0 || dataset->rank > HDF5_MAX_RANK)
        return fail(error, "gives '%s' an impossible shape", dataset->text);
    if (!*dataset->dtype)
        return fail_as(error, READ_UNCHECKED, "holds '%s' in an unsupported type", dataset->text);
    struct part *tensor = part_add_tensor(&reader->contents->parts, dataset->text, dataset->dtype);
    for (int i = 0; i < dataset->rank; i++)
        VEC_PUSH(&tensor->shape, (int64_t)dataset->shape[i]);
    TRY(part_check_size(tensor, dataset->width, dataset->size, error));
    uint64_t size = bytes.end - bytes.at, offset = dataset->size ? dataset->offset : 0;
    if (offset > size || dataset->size > size - offset)
        return fail(error, "places '%s' past its own end", dataset->text);
    VEC_PUSH(&tensor->pieces, {xstrdup(reader->path), bytes.at + offset, dataset->size});
    return 0;
}

static void add_attribute(struct reader *reader, const struct hdf5_message *attribute)
{
    bool is_number = attribute->has_number;
    struct part *part = part_add(&reader->contents->parts, attribute->text,
                                 is_number ? PART_NUMBER : PART_TEXT, attribute->dtype);
    part->value = (struct part_value){attribute->digest, is_number, attribute->number};
    memcpy(part->value.text, attribute->shown, sizeof part->value.text - 1);
}

static int receive(struct reader *reader, struct span bytes, int answers)
{
    for (size_t count = 0; count < MAX_DATASETS; count++) {
        struct hdf5_message message;
        if (TEMP_FAILURE_RETRY(read(answers, &message, sizeof message)) != sizeof message)
            return fail_as(bytes.error, READ_UNCHECKED,
                           "made libhdf5 crash or exceed its limits, and may well be damaged");
        message.text[sizeof message.text - 1] = message.dtype[sizeof message.dtype - 1] = '\0';
        if (message.is_last && message.result == READ_WHOLE)
            return 0;
        if (message.is_last)
            return fail_as(bytes.error,
                           message.result == READ_CORRUPT ? READ_CORRUPT : READ_UNCHECKED, "%s",
                           message.text);
        if (message.is_attribute)
            add_attribute(reader, &message);
        else
            TRY(add_dataset(reader, bytes, &message));
    }
    return fail_as(bytes.error, READ_UNCHECKED, "has more than %d datasets", MAX_DATASETS);
}

int hdf5_read(struct reader *reader, struct span bytes)
{
    TRY(check_superblock(bytes));
    TRY(libhdf5_load(bytes.error));
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return folder_explain(errno, bytes.error);
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]); /* so that it cannot wait for ever if its parent dies */
        run_child(bytes, ends[1]);
    }
    int result = child < 0 ? folder_explain(errno, bytes.error) : 0;
    close(ends[1]);
    if (child > 0) {
        result = receive(reader, bytes, ends[0]);
        kill(child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
    close(ends[0]);
    return result;
}
