/* What /proc tells of traced processes. Their ids stay theirs until the tracer reaps them. */
#pragma once
#include <stdbool.h>
#include <sys/stat.h>

#include "runtime/base/vec.h"

typedef VEC(pid_t) process_ids;
typedef VEC(struct stat) file_statuses;

/*
 * Sends SIGTERM to each of them, except to those below one that handles it. So the signal passes
 * through a shell, while a trainer or a launcher is left to stop its own workers.
 */
void processes_terminate(const process_ids *processes);

/* Appends the regular files that the process has open for writing. */
void process_written_files(pid_t process, file_statuses *files);

/*
 * Such as "python3 train.py (process 12) waits in read on a socket", or NULL if it has ended. The
 * caller frees it.
 */
char *process_describe_wait(pid_t process);
