#include "runtime/protocol/decision.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

/* This is far beyond any real step, and counting on from it cannot overflow. */
#define MAX_COUNTER (INT64_C(1) << 40)

const char *const decision_kind_names[DECISION_KINDS] = {"select", "rebase", "prune",
                                                         "admit",  "ready",  "on_death"};

enum decision_kind decision_kind_named(const char *name)
{
    enum decision_kind kind = 0;
    while (kind < DECISION_KINDS && strcasecmp(decision_kind_names[kind], name) != 0)
        kind++;
    return kind;
}

bool plugin_supplies(const struct ckptsim_plugin *plugin, enum decision_kind kind)
{
    const bool supplied[DECISION_KINDS] = {!!plugin->select, !!plugin->rebase, !!plugin->prune,
                                           !!plugin->admit,  !!plugin->ready,  !!plugin->on_death};
    return supplied[kind];
}

bool decision_is_builtin(const struct decision *decision)
{
    return decision->call == decision_call_plugin;
}

struct ckptsim_rebase_answer rebase_blank_answer(struct ckptsim_rebased_param *params, size_t count)
{
    for (size_t i = 0; i < count; i++)
        params[i] = (struct ckptsim_rebased_param){CKPTSIM_NONE, CKPTSIM_NONE};
    return (struct ckptsim_rebase_answer){CKPTSIM_NONE, params,       CKPTSIM_NONE,
                                          CKPTSIM_NONE, CKPTSIM_NONE, CKPTSIM_NONE};
}

void rebase_standard_params(const struct ckptsim_rebase_query *query,
                            struct ckptsim_rebase_answer *answer)
{
    bool reset = query->reset_param_version == CKPTSIM_NONE ? query->start != CKPTSIM_RESUME
                                                            : query->reset_param_version;
    for (size_t i = 0; i < query->count; i++) {
        bool loaded = query->params[i].version != CKPTSIM_NONE;
        int64_t version = loaded && !reset ? query->params[i].version : answer->step;
        answer->params[i] = (struct ckptsim_rebased_param){version, version, loaded};
    }
}

/* If only some params were filled in, the rest were forgotten, and the answer is refused later. */
static int call_rebase(const struct ckptsim_plugin *plugin,
                       const struct ckptsim_rebase_query *query,
                       struct ckptsim_rebase_answer *answer)
{
    int status = plugin->rebase(query, answer);
    for (const struct ckptsim_rebased_param *param = answer->params;
         param < answer->params + query->count; param++)
        if (param->worker_version != CKPTSIM_NONE || param->ps_version != CKPTSIM_NONE ||
            param->keep_values)
            return status;
    rebase_standard_params(query, answer);
    return status;
}

int decision_call_plugin(const void *context, enum decision_kind kind, const void *query,
                         void *answer, struct error *error)
{
    const struct ckptsim_plugin *plugin = context;
    int status = kind == DECIDE_SELECT   ? plugin->select(query, answer)
                 : kind == DECIDE_REBASE ? call_rebase(plugin, query, answer)
                 : kind == DECIDE_PRUNE  ? plugin->prune(query, answer)
                 : kind == DECIDE_ADMIT  ? plugin->admit(query, answer)
                 : kind == DECIDE_READY  ? plugin->ready(query, answer)
                                         : plugin->on_death(query, answer);
    return status == 0 ? 0 : fail(error, "it returned %d", status);
}

bool decision_find(enum decision_kind kind, const char *name, struct decision *decision)
{
    for (const struct builtin_decision *builtin = builtin_decisions; builtin->name; builtin++) {
        if (plugin_supplies(&builtin->functions, kind) && strcasecmp(builtin->name, name) == 0) {
            *decision = (struct decision){builtin->name, decision_call_plugin, &builtin->functions};
            return true;
        }
    }
    return false;
}

static int check_select(const struct ckptsim_select_query *query,
                        const struct ckptsim_select_answer *answer, struct error *error)
{
    if (answer->count > query->count)
        return fail(error, "it chose %zu of %zu checkpoints", answer->count, query->count);
    for (size_t i = 0; i < answer->count; i++)
        if (answer->order[i] >= query->count)
            return fail(error, "it chose index %zu among %zu checkpoints", answer->order[i],
                        query->count);
    return 0;
}

static bool is_counter(int64_t value)
{
    return value >= 0 && value <= MAX_COUNTER;
}

static int check_rebase(const struct ckptsim_rebase_query *query,
                        const struct ckptsim_rebase_answer *answer, struct error *error)
{
    if (!is_counter(answer->step))
        return fail(error, "step %" PRId64 " is not between 0 and 2^40", answer->step);
    if (answer->schedule_step != CKPTSIM_NONE && !is_counter(answer->schedule_step))
        return fail(error, "schedule_step %" PRId64 " is not between 0 and 2^40",
                    answer->schedule_step);
    if (answer->data_position != CKPTSIM_NONE && !is_counter(answer->data_position))
        return fail(error, "data_position %" PRId64 " is not between 0 and 2^40",
                    answer->data_position);
    for (size_t i = 0; i < query->count; i++) {
        const struct ckptsim_rebased_param *param = &answer->params[i];
        if (!is_counter(param->worker_version) || !is_counter(param->ps_version))
            return fail(error,
                        "%s has worker_version %" PRId64 " and ps_version %" PRId64
                        "; each must be between 0 and 2^40",
                        query->params[i].name, param->worker_version, param->ps_version);
    }
    return 0;
}

int decision_check_answer(enum decision_kind kind, const void *query, const void *answer,
                          struct error *error)
{
    if (kind == DECIDE_SELECT)
        return check_select(query, answer, error);
    if (kind == DECIDE_REBASE)
        return check_rebase(query, answer, error);
    if (kind == DECIDE_ADMIT) {
        double scale = ((const struct ckptsim_admit_answer *)answer)->lr_scale;
        return isfinite(scale) && scale >= 0 ? 0 : fail(error, "lr_scale is %g", scale);
    }
    if (kind == DECIDE_ON_DEATH) {
        unsigned recovery = ((const struct ckptsim_on_death_answer *)answer)->recovery;
        return recovery <= CKPTSIM_ABORT ? 0 : fail(error, "%u is not a recovery", recovery);
    }
    return 0;
}

int decision_make(const struct decision *decision, enum decision_kind kind, const void *query,
                  void *answer, struct error *error)
{
    if (decision->call(decision->context, kind, query, answer, error) < 0 ||
        decision_check_answer(kind, query, answer, error) < 0)
        return fail_within(error, "the %s decision (%s) failed", decision_kind_names[kind],
                           decision->name);
    return 0;
}
