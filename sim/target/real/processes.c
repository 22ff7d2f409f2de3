#include "sim/target/real/processes.h"

#include <limits.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "sim/base/fs.h"
#include "sim/base/text.h"

enum { MOST_PROC_BYTES = 1 << 20, MOST_COMMAND_BYTES = 60 };

/* It is empty if the process has ended, or is not ours to look at. */
static struct buffer read_proc(pid_t process, const char *name)
{
    char *path = xasprintf("/proc/%d/%s", process, name);
    struct buffer text = {0};
    struct error unused;
    if (fs_read(path, MOST_PROC_BYTES, &text, &unused) < 0)
        buffer_free(&text);
    free(path);
    return text;
}

static void list_proc(pid_t process, const char *name, strings *names)
{
    char *path = xasprintf("/proc/%d/%s", process, name);
    struct error unused;
    if (fs_list(path, names, &unused) < 0)
        strings_free(names);
    free(path);
}

static uint64_t status_field(pid_t process, const char *label, int base)
{
    struct buffer status = read_proc(process, "status");
    const char *at = strstr(buffer_text(&status), label);
    uint64_t value = at ? strtoull(at + strlen(label), NULL, base) : 0;
    buffer_free(&status);
    return value;
}

pid_t process_parent(pid_t process)
{
    return (pid_t)status_field(process, "\nPPid:", 10);
}

static bool is_below_a_handler(const process_ids *processes, const stub_processes *stubs,
                               pid_t process)
{
    pid_t parent = process_parent(process);
    VEC_EACH (each, stubs)
        if (each->fork == process)
            parent = process_parent(each->stub);
    VEC_EACH (other, processes)
        if (*other == parent)
            return status_field(parent, "\nSigCgt:", 16) >> (SIGTERM - 1) & 1 ||
                   is_below_a_handler(processes, stubs, parent);
    return false;
}

void processes_terminate(const process_ids *processes, const stub_processes *stubs)
{
    process_ids chosen = {0};
    VEC_EACH (process, processes)
        if (!is_below_a_handler(processes, stubs, *process))
            VEC_PUSH(&chosen, *process);
    VEC_EACH (process, &chosen)
        kill(*process, SIGTERM);
    VEC_FREE(&chosen);
}

bool process_survives_sigterm(pid_t process)
{
    uint64_t signals = status_field(process, "\nSigCgt:", 16) |
                       status_field(process, "\nSigBlk:", 16) |
                       status_field(process, "\nSigIgn:", 16);
    return signals >> (SIGTERM - 1) & 1;
}

pid_t process_of_thread(pid_t thread)
{
    return (pid_t)status_field(thread, "\nTgid:", 10) ?: thread;
}

int64_t thread_time_starved(pid_t thread)
{
    AUTO(buffer_free) struct buffer times = read_proc(thread, "schedstat");
    const char *second = strchr(buffer_text(&times), ' ');
    return second ? strtoll(second, NULL, 10) : 0;
}

void process_written_files(pid_t process, file_statuses *files)
{
    strings descriptors = {0};
    list_proc(process, "fd", &descriptors);
    VEC_EACH (descriptor, &descriptors) {
        char *path = xasprintf("/proc/%d/fd/%s", process, *descriptor);
        struct stat link, info;
        /* The link's own mode is that with which the file was opened. */
        if (lstat(path, &link) == 0 && (link.st_mode & S_IWUSR) && stat(path, &info) == 0 &&
            S_ISREG(info.st_mode))
            VEC_PUSH(files, info);
        free(path);
    }
    strings_free(&descriptors);
}

static void add_descriptor(pid_t process, long fd, struct buffer *out)
{
    char *path = xasprintf("/proc/%d/fd/%ld", process, fd), name[PATH_MAX] = "";
    if (readlink(path, name, sizeof name - 1) > 0)
        buffer_printf(out, " on %s",
                      starts_with(name, "socket:") ? "a socket"
                      : starts_with(name, "pipe:") ? "a pipe"
                                                   : name);
    free(path);
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

/* The file "syscall" has "running", or the call's number and then its arguments. */
static void add_call(pid_t process, struct buffer *out)
{
    static const char *const on_a_descriptor[] = {
        "read",    "readv",  "write",   "writev",  "recvfrom", "recvmsg", "sendto",
        "sendmsg", "accept", "accept4", "connect", "flock",    "fcntl",   NULL};
    static const char *const meanings[][2] = {{"futex", "for a lock or another thread"},
                                              {"wait4", "for a child"},
                                              {"waitid", "for a child"},
                                              {"clock_nanosleep", "for time to pass"},
                                              {"nanosleep", "for time to pass"},
                                              {"pause", "for a signal"},
                                              {"rt_sigsuspend", "for a signal"}};
    struct buffer state = read_proc(process, "syscall");
    char *rest;
    long number = strtol(buffer_text(&state), &rest, 10);
    char *call = rest == buffer_text(&state) || number < 0
                     ? NULL
                     : seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)number);
    if (call)
        buffer_printf(out, "waits in %s", call);
    else
        buffer_printf(out, state.size ? "is running" : "cannot be looked at");
    if (call && is_among(call, on_a_descriptor))
        add_descriptor(process, strtol(rest, NULL, 16), out);
    for (size_t i = 0; call && i < COUNT_OF(meanings); i++)
        if (strcmp(call, meanings[i][0]) == 0)
            buffer_printf(out, " %s", meanings[i][1]);
    free(call);
    buffer_free(&state);
}

char *process_describe_wait(pid_t process)
{
    struct buffer command = read_proc(process, "cmdline"), out = {0};
    if (command.size == 0) {
        buffer_free(&command);
        return NULL;
    }
    const char *slash = strrchr(command.data, '/'), *start = slash ? slash + 1 : command.data;
    for (size_t i = 0; i + 1 < command.size; i++)
        if (!command.data[i] || command.data[i] == '\n')
            command.data[i] = ' ';
    buffer_printf(&out, "%.*s%s (process %d", MOST_COMMAND_BYTES, start,
                  strlen(start) > MOST_COMMAND_BYTES ? "..." : "", process);
    uint64_t threads = status_field(process, "\nThreads:", 10);
    if (threads > 1)
        buffer_printf(&out, ", first of %d threads", (int)threads);
    buffer_printf(&out, ") ");
    add_call(process, &out);
    char *text = printable(buffer_text(&out));
    buffer_free(&out);
    buffer_free(&command);
    return text;
}
