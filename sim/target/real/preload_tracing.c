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

static bool read_texts(pid_t process, const char *name, struct buffer *texts)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", process, name);
    struct error unused;
    return fs_read(path, SIZE_MAX / 2, texts, &unused) == 0;
}

#define EACH_TEXT(text, texts)                                                                     \
    for (const char *(text) = (texts)->data; (text) && (text) < (texts)->data + (texts)->size;     \
         (text) += strlen(text) + 1)

/* With -E, -I or -S among its own options, it does not. */
static bool runs_our_files(pid_t process)
{
    AUTO(buffer_free) struct buffer arguments = {0};
    bool is_value = true; /* as the program's name is */
    if (!is_python(process) || !read_texts(process, "cmdline", &arguments))
        return false;
    EACH_TEXT (word, &arguments) {
        if (is_value) {
            is_value = false;
            continue;
        }
        if (word[0] != '-' || word[1] == '-')
            break;
        const char *option = word + strcspn(word, "EIScmWX");
        if (*option && *option != 'W' && *option != 'X')
            return *option == 'c' || *option == 'm';
        is_value = *option && !option[1];
    }
    return true;
}

/* Drops the variables that we replace, and lists ours. Gives the hash seed among them, 0, or -1. */
static int choose_variables(const struct process_tree *tree, pid_t process, stack_words *variables,
                            strings *ours)
{
    AUTO(buffer_free) struct buffer texts = {0};
    if (!read_texts(process, "environ", &texts))
        return -1;
    const char *given_path = NULL;
    int seed = tree->order.hash_seed ?: USUAL_HASH_SEED;
    bool may_fork = seed == USUAL_HASH_SEED;
    size_t i = 0;
    EACH_TEXT (text, &texts) {
        bool is_path = starts_with(text, "PYTHONPATH=");
        if (is_path && !given_path)
            given_path = text + strlen("PYTHONPATH=");
        if (starts_with(text, "PYTHONHASHSEED="))
            seed = 0;
        if (i + 1 < variables->count && (is_path || starts_with(text, "CKPTSIM_PRELOAD=") ||
                                         starts_with(text, "CKPTSIM_SET_ORDER=")))
            VEC_REMOVE(variables, i);
        else
            i++;
    }
    VEC_PUSH(ours, preload_python_path(tree->preload, given_path));
    if (tree->start == PYTHON_LEARNING)
        VEC_PUSH(ours, xstrdup("CKPTSIM_PRELOAD=learn"));
    if (tree->start == PYTHON_FORKED && may_fork)
        VEC_PUSH(ours, xstrdup("CKPTSIM_PRELOAD=fork"));
    if (seed)
        VEC_PUSH(ours, xasprintf("PYTHONHASHSEED=%d", seed));
    VEC_PUSH(ours, xasprintf("CKPTSIM_SET_ORDER=%s %s", seed ? "seeded" : "",
                             tree->order.is_reversed ? "reversed" : ""));
    return seed;
}

/*
 * A new program's stack has the count of arguments, their addresses, those of the variables, and
 * the auxiliary vector. A copy with our variables goes below it. So no shell on the way to Python
 * sees them, and none can undo them. After any failure the process just starts cold.
 */
void preload_enter_python(struct process_tree *tree, pid_t process)
{
    struct user_regs_struct registers;
    struct iovec all = {&registers, sizeof registers};
    if (!tree->preload || !runs_our_files(process) ||
        tracee_request(PTRACE_GETREGSET, process, NT_PRSTATUS, (uintptr_t)&all) < 0 ||
        all.iov_len != sizeof registers)
        return;
    uint64_t address = registers.STACK_POINTER;
    stack_words arguments = {0}, variables = {0}, auxiliary = {0};
    AUTO(strings_free) strings ours = {0};
    int seed = read_list(process, &address, 1, &arguments) &&
                       read_list(process, &address, 1, &variables) &&
                       read_list(process, &address, 2, &auxiliary)
                   ? choose_variables(tree, process, &variables, &ours)
                   : -1;
    if (seed >= 0) {
        size_t lists =
            (arguments.count + ours.count + variables.count + auxiliary.count) * sizeof address;
        size_t size = lists;
        VEC_EACH (text, &ours)
            size += strlen(*text) + 1;
        uint64_t start = (registers.STACK_POINTER - size) / STACK_ALIGNMENT * STACK_ALIGNMENT;
        AUTO(buffer_free) struct buffer stack = {0};
        buffer_add(&stack, arguments.items, arguments.count * sizeof address);
        address = start + lists;
        VEC_EACH (text, &ours) {
            buffer_add(&stack, &address, sizeof address);
            address += strlen(*text) + 1;
        }
        buffer_add(&stack, variables.items, variables.count * sizeof address);
        buffer_add(&stack, auxiliary.items, auxiliary.count * sizeof address);
        VEC_EACH (text, &ours)
            buffer_add(&stack, *text, strlen(*text) + 1);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
        const struct iovec from = {stack.data, size}, to = {(void *)(uintptr_t)start, size};
        registers.STACK_POINTER = start;
        if (process_vm_writev(process, &from, 1, &to, 1, 0) == (ssize_t)size &&
            tracee_request(PTRACE_SETREGSET, process, NT_PRSTATUS, (uintptr_t)&all) == 0) {
            tree->end.ran_python = true;
            tree->end.hash_seed = seed;
        }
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
