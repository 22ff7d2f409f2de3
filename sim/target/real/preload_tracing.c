#include "sim/target/real/preload_tracing.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <unistd.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/text.h"

#if defined(__x86_64__)
#define STACK_POINTER rsp
#else
#define STACK_POINTER sp
#endif

/* A stub calls fchown(ATTACH_FD, its fork, a pipe for the filter). It is also in ckptsim_hook.py.
 */
enum { ATTACH_FD = -0x636B70 };
enum { STACK_ALIGNMENT = 16 };

typedef VEC(uint64_t) stack_words;

static bool is_python(pid_t process)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/exe", process);
    char program[PATH_MAX] = "";
    return readlink(link, program, sizeof program - 1) > 0 &&
           starts_with(path_last_name(program), "python");
}

/* Appends entries of `width` words, up to and with the one that begins with 0. */
static bool read_list(pid_t process, uint64_t *address, size_t width, stack_words *list)
{
    for (uint64_t entry[2] = {1}; entry[0]; *address += width * sizeof *entry) {
        if (tracee_read(process, *address, entry, width * sizeof *entry) < 0)
            return false;
        for (size_t i = 0; i < width; i++)
            VEC_PUSH(list, entry[i]);
    }
    return true;
}

/* Drops the variables that we set, and gives the new PYTHONPATH or NULL. The caller frees it. */
static char *replace_variables(const struct preload *preload, pid_t process, stack_words *variables)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/environ", process);
    AUTO(buffer_free) struct buffer texts = {0};
    struct error unused;
    if (fs_read(path, SIZE_MAX / 2, &texts, &unused) < 0)
        return NULL;
    const char *given = NULL;
    for (size_t at = 0, i = 0; at < texts.size && i + 1 < variables->count;
         at += strlen(texts.data + at) + 1) {
        bool is_path = starts_with(texts.data + at, "PYTHONPATH=");
        if (is_path && !given)
            given = texts.data + at + strlen("PYTHONPATH=");
        if (is_path || starts_with(texts.data + at, "CKPTSIM_PRELOAD="))
            VEC_REMOVE(variables, i);
        else
            i++;
    }
    return preload_python_path(preload, given);
}

/*
 * A new program's stack has the count of arguments, their addresses, those of the variables, and
 * the auxiliary vector. A copy with our variables goes below it. So no shell on the way to Python
 * sees them, and none can undo them. After any failure the process just starts cold.
 */
void preload_enter_python(const struct process_tree *tree, pid_t process)
{
    struct user_regs_struct registers;
    struct iovec all = {&registers, sizeof registers};
    if (!tree->preload || tree->start == PYTHON_COLD || !is_python(process) ||
        tracee_request(PTRACE_GETREGSET, process, NT_PRSTATUS, (uintptr_t)&all) < 0 ||
        all.iov_len != sizeof registers)
        return;
    uint64_t address = registers.STACK_POINTER;
    stack_words arguments = {0}, variables = {0}, auxiliary = {0};
    AUTO_FREE char *path = read_list(process, &address, 1, &arguments) &&
                                   read_list(process, &address, 1, &variables) &&
                                   read_list(process, &address, 2, &auxiliary)
                               ? replace_variables(tree->preload, process, &variables)
                               : NULL;
    if (path) {
        const char *mode =
            tree->start == PYTHON_FORKED ? "CKPTSIM_PRELOAD=fork" : "CKPTSIM_PRELOAD=learn";
        size_t lists = (arguments.count + 2 + variables.count + auxiliary.count) * sizeof address;
        size_t size = lists + strlen(path) + 1 + strlen(mode) + 1;
        uint64_t start = (registers.STACK_POINTER - size) / STACK_ALIGNMENT * STACK_ALIGNMENT;
        const uint64_t ours[] = {start + lists, start + lists + strlen(path) + 1};
        AUTO(buffer_free) struct buffer stack = {0};
        buffer_add(&stack, arguments.items, arguments.count * sizeof address);
        buffer_add(&stack, ours, sizeof ours);
        buffer_add(&stack, variables.items, variables.count * sizeof address);
        buffer_add(&stack, auxiliary.items, auxiliary.count * sizeof address);
        buffer_add(&stack, path, strlen(path) + 1);
        buffer_add(&stack, mode, strlen(mode) + 1);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
        const struct iovec from = {stack.data, size}, to = {(void *)(uintptr_t)start, size};
        registers.STACK_POINTER = start;
        if (process_vm_writev(process, &from, 1, &to, 1, 0) == (ssize_t)size)
            tracee_request(PTRACE_SETREGSET, process, NT_PRSTATUS, (uintptr_t)&all);
    }
    VEC_FREE(&arguments);
    VEC_FREE(&variables);
    VEC_FREE(&auxiliary);
}

pid_t preload_attach_fork(const struct process_tree *tree, const struct call *call,
                          scmp_filter_ctx filter)
{
    pid_t forked = (pid_t)call->args[1];
    if (call->number != SCMP_SYS(fchown) || (int)call->args[0] != ATTACH_FD || !tree->preload ||
        !preload_has_server(tree->preload, process_parent(forked)))
        return 0;
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", call->thread, (int)call->args[2]);
    AUTO_CLOSE int pipe = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (pipe < 0 || tracee_request(PTRACE_SEIZE, forked, 0, TRACE_OPTIONS) < 0)
        return 0;
    /* Without its filter the fork ends at once, and the stub runs the script itself. */
    seccomp_export_bpf(filter, pipe);
    return forked;
}
