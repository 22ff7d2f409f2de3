#include "sim/target/real/inject.h"

#include <elf.h>
#include <errno.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "sim/target/real/tracee.h"

enum { RESULT = -1 }; /* in place of an argument's index */

static int checked(long status, struct error *error)
{
    return status >= 0 || errno == ESRCH
               ? 0
               : fail_errno(error, errno, "cannot change a system call of the job");
}

#if defined(__x86_64__)
static long set_register(pid_t thread, int argument, uint64_t value)
{
#define AT(name) offsetof(struct user_regs_struct, name)
    static const size_t offsets[] = {AT(rax), AT(rdi), AT(rsi), AT(rdx), AT(r10), AT(r8), AT(r9)};
    return tracee_request(PTRACE_POKEUSER, thread, offsets[argument + 1], value);
}

static long skip_call(pid_t thread)
{
    return tracee_request(PTRACE_POKEUSER, thread, AT(orig_rax), UINTPTR_MAX);
#undef AT
}
#elif defined(__aarch64__)
static long set_register(pid_t thread, int argument, uint64_t value)
{
    struct user_regs_struct registers;
    struct iovec all = {&registers, sizeof registers};
    if (tracee_request(PTRACE_GETREGSET, thread, NT_PRSTATUS, (uintptr_t)&all) < 0)
        return -1;
    registers.regs[argument == RESULT ? 0 : argument] = value;
    return tracee_request(PTRACE_SETREGSET, thread, NT_PRSTATUS, (uintptr_t)&all);
}

static long skip_call(pid_t thread)
{
    int none = -1;
    struct iovec number = {&none, sizeof none};
    return tracee_request(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, (uintptr_t)&number);
}
#else
static long skip_call(pid_t thread)
{
    (void)thread;
    errno = ENOTSUP;
    return -1;
}

static long set_register(pid_t thread, int argument, uint64_t value)
{
    (void)argument, (void)value;
    return skip_call(thread);
}
#endif

int inject_late_error(const struct call *call, int cause, struct error *error)
{
    return checked(set_register(call->thread, RESULT, (uint64_t) - (int64_t)cause), error);
}

int inject_error(const struct call *call, int cause, struct error *error)
{
    return checked(skip_call(call->thread), error) < 0 ? -1 : inject_late_error(call, cause, error);
}

/* The argument, from 0, that has the number of bytes or of buffers. */
struct count_argument {
    int number, index;
    bool of_buffers;
};

static const struct count_argument *count_argument_of(const struct call *call)
{
    static const struct count_argument counts[] = {
        {SCMP_SYS(read), 2},           {SCMP_SYS(write), 2},         {SCMP_SYS(pread64), 2},
        {SCMP_SYS(pwrite64), 2},       {SCMP_SYS(readv), 2, true},   {SCMP_SYS(writev), 2, true},
        {SCMP_SYS(preadv), 2, true},   {SCMP_SYS(pwritev), 2, true}, {SCMP_SYS(preadv2), 2, true},
        {SCMP_SYS(pwritev2), 2, true}, {SCMP_SYS(sendfile), 3},      {SCMP_SYS(copy_file_range), 4},
        {SCMP_SYS(splice), 4},
    };
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i].number == call->number)
            return &counts[i];
    return NULL;
}

static uint64_t length_address(const struct call *call, uint64_t buffer)
{
    return call->args[1] + buffer * sizeof(struct iovec) + offsetof(struct iovec, iov_len);
}

/* If the vector cannot be read, the call fails by itself. */
static uint64_t buffer_length(const struct call *call, uint64_t buffer)
{
    size_t length;
    return tracee_read(call->thread, length_address(call, buffer), &length, sizeof length) < 0
               ? 0
               : length;
}

uint64_t transfer_size(const struct call *call)
{
    const struct count_argument *count = count_argument_of(call);
    if (!count || !count->of_buffers)
        return count ? call->args[count->index] : 0;
    uint64_t size = 0;
    for (uint64_t i = 0; i < MIN(call->args[count->index], UIO_MAXIOV); i++)
        size += buffer_length(call, i);
    return size;
}

int inject_limit(const struct call *call, uint64_t most, struct shortened *undo,
                 struct error *error)
{
    const struct count_argument *count = count_argument_of(call);
    *undo = (struct shortened){0};
    if (!count->of_buffers)
        return checked(set_register(call->thread, count->index, most), error);
    for (uint64_t i = 0; i < MIN(call->args[count->index], UIO_MAXIOV); i++) {
        uint64_t length = buffer_length(call, i);
        if (length < most) {
            most -= length;
            continue;
        }
        *undo = (struct shortened){length_address(call, i), length};
        if (checked(tracee_request(PTRACE_POKEDATA, call->thread, undo->address, most), error) < 0)
            return -1;
        return checked(set_register(call->thread, count->index, i + 1), error);
    }
    return 0;
}

/* A program may rely on its registers being as it left them. */
int inject_undo_limit(const struct call *call, const struct shortened *undo, struct error *error)
{
    int index = count_argument_of(call)->index;
    if (undo->address &&
        checked(tracee_request(PTRACE_POKEDATA, call->thread, undo->address, undo->length), error) <
            0)
        return -1;
    return checked(set_register(call->thread, index, call->args[index]), error);
}
