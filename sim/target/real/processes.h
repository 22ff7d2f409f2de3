/* What /proc tells of traced processes. Their ids stay theirs until the tracer reaps them. */
#pragma once
#include <stdbool.h>
#include <sys/stat.h>

#include "runtime/base/vec.h"

typedef VEC(pid_t) process_ids;
typedef VEC(struct stat) file_statuses;

/* A process that only waits, while a fork of a server runs in its place (preload.h). */
struct stub_process {
    pid_t stub, fork;
};
typedef VEC(struct stub_process) stub_processes;

/* 0 if the process has ended. */
pid_t process_parent(pid_t process);

/*
 * Sends SIGTERM to each of them, except to those below one that handles it. So the signal passes
 * through a shell, while a trainer or a launcher is left to stop its own workers. A fork counts as
 * the child of its stub's parent.
 */
void processes_terminate(const process_ids *processes, const stub_processes *stubs);

/* Whether it catches, blocks or ignores that signal. */
bool process_survives_sigterm(pid_t process);
/* A thread that is gone stands for itself. */
pid_t process_of_thread(pid_t thread);

/* How long it has been ready to run while no processor was free. 0 if that is not known. */
int64_t thread_time_starved(pid_t thread);

/* Appends the regular files that the process has open for writing. */
void process_written_files(pid_t process, file_statuses *files);

/*
 * Such as "python3 train.py (process 12) waits in read on a socket", or NULL if it has ended. The
 * caller frees it.
 */
char *process_describe_wait(pid_t process);
