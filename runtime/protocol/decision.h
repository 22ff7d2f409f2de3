/* Finds and calls a protocol's decisions, built-in or plug-in, and checks their answers. */
#pragma once
#include "runtime/base/error.h"
#include "runtime/include/ckptsim_plugin.h"

enum decision_kind {
    DECIDE_SELECT,
    DECIDE_REBASE,
    DECIDE_PRUNE,
    DECIDE_ADMIT,
    DECIDE_READY,
    DECIDE_ON_DEATH,
    DECISION_KINDS,
};

extern const char *const decision_kind_names[DECISION_KINDS];
/* Gives DECISION_KINDS if no kind has that name. */
enum decision_kind decision_kind_named(const char *name);

struct decision {
    const char *name; /* a built-in's name, or what the scenario says of a plug-in */
    /* Called in any role's process and thread, with the query and answer of its kind. */
    int (*call)(const void *context, enum decision_kind kind, const void *query, void *answer,
                struct error *error);
    const void *context;
};

struct builtin_decision {
    const char *name;
    const char *summary;
    struct ckptsim_plugin functions; /* exactly one */
};

/* The table ends with a row without a name. */
extern const struct builtin_decision builtin_decisions[];

bool plugin_supplies(const struct ckptsim_plugin *plugin, enum decision_kind kind);

bool decision_is_builtin(const struct decision *decision);

/* An answer that leaves everything open. It clears the `count` params. */
struct ckptsim_rebase_answer rebase_blank_answer(struct ckptsim_rebased_param *params,
                                                 size_t count);
/* The standard rule for the answer's params, given its step. */
void rebase_standard_params(const struct ckptsim_rebase_query *query,
                            struct ckptsim_rebase_answer *answer);

/* A `call` whose context is a struct ckptsim_plugin. */
int decision_call_plugin(const void *context, enum decision_kind kind, const void *query,
                         void *answer, struct error *error);

/* False if there is no built-in of that kind and name. */
bool decision_find(enum decision_kind kind, const char *name, struct decision *decision);

/* Refuses an answer that makes no sense. */
int decision_check_answer(enum decision_kind kind, const void *query, const void *answer,
                          struct error *error);

/* Calls it, and checks the answer. */
int decision_make(const struct decision *decision, enum decision_kind kind, const void *query,
                  void *answer, struct error *error);
