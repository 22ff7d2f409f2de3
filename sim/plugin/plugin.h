/*
 * Users' own decisions. Every plug-in runs in a process of its own and speaks lines of JSON, so
 * nothing that it does can take a role or the harness with it:
 *
 *     role --- broker --- a command, the Python adapter, or the host of a shared library
 */
#pragma once
#include "runtime/base/vec.h"
#include "runtime/protocol/decision.h"

enum { MAX_PLUGINS = 64 };

enum plugin_kind { PLUGIN_LIBRARY, PLUGIN_COMMAND, PLUGIN_PYTHON };

struct plugin_source {
    enum plugin_kind kind;
    const char *folder;   /* where its process starts */
    strings words;        /* the library's path, the command, or the interpreter and the module */
    const char *function; /* PLUGIN_PYTHON only */
    int64_t load_timeout, answer_timeout; /* ns */
};

/*
 * Sets the decision's `call` and `context`, which last as long as the process and work in all that
 * it forks. The plug-in is started unless an earlier call did so. Call it with no other thread.
 */
int plugin_open(const struct plugin_source *source, enum decision_kind kind,
                struct decision *decision, struct error *error);
