/* For the tracer: its part in what preload.h describes. */
#pragma once
#include "sim/target/real/process_tree.h"

/* At the end of an exec. If the program is a Python, it will run our files before its script. */
void preload_enter_python(struct process_tree *tree, pid_t process);

/*
 * If the call is a stub's request to trace its fork, this attaches to that, sends it the filter and
 * gives its id. Otherwise, and if that fails, it gives 0.
 */
pid_t preload_attach_fork(const struct process_tree *tree, const struct call *call,
                          scmp_filter_ctx filter);
