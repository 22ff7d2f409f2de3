/* For the tracer: starting one command, and capturing what it and its descendants print. */
#pragma once
#include "sim/target/real/tracer.h"

#define TRACE_OPTIONS                                                                              \
    (PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL | PTRACE_O_TRACEFORK |      \
     PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC)

/* Output goes through a pipe: a script's `>/dev/stderr` would truncate a file. */
struct stream {
    int pipe[2], file;
    uint64_t size, inode;
};

struct process_tree {
    pid_t session, first; /* the command's process; `first` is 0 once that has ended */
    struct stream streams[STREAM_COUNT];
    int failures; /* through which the child says why it could not execute the command */
    int64_t started_ns, deadline_ns, paused_until;
    int64_t default_limit_ns; /* 0 if the user gave the limit */
    bool ending, terminated;
    const struct preload *preload;
    enum python_start start;
    struct set_order order;
    struct traced_end end;
};

/* Starts the command as a tracee of the calling thread. Close the tree in any case. */
int process_tree_start(struct process_tree *tree, const struct traced_command *command,
                       scmp_filter_ctx filter, struct error *error);
/* Once `first` has ended. Fails if the harness could not set the process up. */
int process_tree_note_exit(struct process_tree *tree, int status, struct error *error);
/* Moves what waits in one pipe to its file, and shows it to the hook `printed`. */
int process_tree_drain(struct process_tree *tree, int number, int stream,
                       const struct tracer_hooks *hooks, struct error *error);
void process_tree_close(struct process_tree *tree);
