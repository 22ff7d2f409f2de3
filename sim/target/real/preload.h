/*
 * Saves a Python command the time of its imports: they are made once, and each run is a fork.
 *
 * Method. When a traced process becomes a Python, the tracer adds a folder to its PYTHONPATH, so
 * that it runs the files of preload/ before its script. In a learning run they note what it
 * imports. preload_serve then starts a server for each command line that was seen twice, which
 * imports the installed modules among those. In a forked run, a Python with such a command line
 * asks its server for a fork, which takes over its descriptors, folder and namespaces. The tracer
 * attaches to the fork. The Python that asked stays as a stub: its signals go to the fork, and it
 * ends as that does.
 *
 * A server refuses imports that it can see a fork would get wrong. The caller must hold one forked
 * run against a cold one for the rest, and must confirm cold whatever fails. Cold runs get the
 * folder too, to take back the hash seed that the tracer gives them (set_order.h).
 */
#pragma once
#include "runtime/base/error.h"
#include "sim/target/real/processes.h"
#include "sim/target/real/set_order.h"
#include "sim/target/real/workspace.h"

struct preload;

enum python_start { PYTHON_COLD, PYTHON_LEARNING, PYTHON_FORKED };

/* It keeps its files in the workspace's scratch folder. NULL on failure. */
struct preload *preload_open(const struct workspace *workspace, struct error *error);
/* Ends the servers. This and the next three take NULL, as if nothing had been learned. */
void preload_close(struct preload *preload);

/*
 * Starts the servers, once, and waits up to `limit_ns` for their imports. Nothing else may use the
 * workspace meanwhile. It tells the user of any that refuses, and gives whether some server runs.
 */
bool preload_serve(struct preload *preload, int64_t limit_ns);
bool preload_is_serving(const struct preload *preload);
/* Ends the servers, and tells the user: `why` completes "runs start cold, since". */
void preload_give_up(struct preload *preload, const char *why);

/* The rest is for the tracer. */
const char *preload_folder(const struct preload *preload);
bool preload_has_server(const struct preload *preload, pid_t process);
/* The variable PYTHONPATH with our folder before `given`, which may be NULL. The caller frees it.
 */
char *preload_python_path(const struct preload *preload, const char *given);
