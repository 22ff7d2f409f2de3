/* The built-in decisions. Each is a function and a row of the table at the end. */

#include "runtime/protocol/decision.h"

/* Defines the decision <kind>_<name> as a call of `function` with further arguments. */
#define VARIANT(kind, name, function, ...)                                                         \
    static int kind##_##name(const struct ckptsim_##kind##_query *query,                           \
                             struct ckptsim_##kind##_answer *answer)                               \
    {                                                                                              \
        return function(query, answer, __VA_ARGS__);                                               \
    }

typedef struct ckptsim_checkpoint checkpoint;
typedef bool newer_than(const checkpoint *a, const checkpoint *b);

static bool by_number(const checkpoint *a, const checkpoint *b)
{
    return a->number > b->number;
}

static bool by_sequence(const checkpoint *a, const checkpoint *b)
{
    return a->sequence > b->sequence;
}

static bool by_memory(const checkpoint *a, const checkpoint *b)
{
    return a->remembered > b->remembered;
}

static bool by_name(const checkpoint *a, const checkpoint *b)
{
    return strcmp(a->name, b->name) > 0;
}

static bool by_time(const checkpoint *a, const checkpoint *b)
{
    return a->modified_ns > b->modified_ns;
}

/* Whether `one` is newer than `other`. Of two that tie, the later in the list is. */
static bool outranks(const checkpoint *all, size_t one, size_t other, newer_than *newer)
{
    return newer(&all[one], &all[other]) || (one > other && !newer(&all[other], &all[one]));
}

static bool is_on_disk(const checkpoint *entry)
{
    return entry->modified_ns != CKPTSIM_NONE;
}

static int select_valid(const struct ckptsim_select_query *query,
                        struct ckptsim_select_answer *answer, newer_than *newer, size_t most)
{
    /* The list is nearly always in order already, so sorting by insertion takes one pass. */
    for (size_t sorted = 0; sorted < query->count; sorted++) {
        size_t next = query->count - 1 - sorted, at = sorted;
        for (; at > 0 && outranks(query->checkpoints, next, answer->order[at - 1], newer); at--)
            answer->order[at] = answer->order[at - 1];
        answer->order[at] = next;
    }
    answer->count = 0;
    for (size_t i = 0; i < query->count && answer->count < most; i++)
        if (query->checkpoints[answer->order[i]].valid)
            answer->order[answer->count++] = answer->order[i];
    return 0;
}

static int select_last_committed(const struct ckptsim_select_query *query,
                                 struct ckptsim_select_answer *answer)
{
    select_valid(query, answer, by_sequence, query->count);
    if (answer->count == 0)
        return 0;
    /* Falling back into an earlier run that used the folder would be worse than refusing. */
    int64_t run = query->checkpoints[answer->order[0]].run;
    size_t kept = 0;
    for (size_t i = 0; i < answer->count; i++)
        if (query->checkpoints[answer->order[i]].run == run)
            answer->order[kept++] = answer->order[i];
    answer->count = kept;
    return 0;
}

VARIANT(select, highest, select_valid, by_number, 1)
VARIANT(select, highest_loadable, select_valid, by_number, query->count)
VARIANT(select, last_name, select_valid, by_name, 1)
VARIANT(select, last_modified, select_valid, by_time, 1)

static int select_pointer(const struct ckptsim_select_query *query,
                          struct ckptsim_select_answer *answer)
{
    answer->count = 0;
    for (size_t i = 0; i < query->count; i++)
        if (query->checkpoints[i].pointed_at && query->checkpoints[i].valid)
            answer->order[answer->count++] = i;
    return 0;
}

static int64_t step_to_start_at(const struct ckptsim_rebase_query *query)
{
    return query->start == CKPTSIM_RESUME ? query->checkpoint_step : query->start_step;
}

static int rebase_standard(const struct ckptsim_rebase_query *query,
                           struct ckptsim_rebase_answer *answer)
{
    answer->step = step_to_start_at(query);
    rebase_standard_params(query, answer);
    return 0;
}

static int rebase_put_at_step(const struct ckptsim_rebase_query *query,
                              struct ckptsim_rebase_answer *answer)
{
    answer->step = step_to_start_at(query);
    for (size_t i = 0; i < query->count; i++) {
        bool keep = query->params[i].version != CKPTSIM_NONE && query->reset_param_version != 1;
        answer->params[i] = (struct ckptsim_rebased_param){
            keep ? query->params[i].version : answer->step, answer->step, keep};
    }
    return 0;
}

/* A save that is still to come counts towards `keep`. */
static size_t places_to_keep(const struct ckptsim_prune_query *query)
{
    return query->keep - (query->saving == CKPTSIM_NONE);
}

static int prune_oldest(const struct ckptsim_prune_query *query,
                        struct ckptsim_prune_answer *answer, newer_than *newer)
{
    const checkpoint *all = query->checkpoints;
    for (size_t i = 0; i < query->count && query->keep > 0; i++) {
        size_t ahead = 0;
        for (size_t other = 0; other < query->count; other++)
            ahead += is_on_disk(&all[other]) && outranks(all, other, i, newer);
        answer->remove[i] = is_on_disk(&all[i]) && ahead >= places_to_keep(query);
    }
    return 0;
}

/* The run id of the role's own latest save, or CKPTSIM_NONE if none of its saves has one. */
static int64_t own_run(const struct ckptsim_prune_query *query)
{
    const checkpoint *all = query->checkpoints, *latest = NULL;
    if (query->saving != CKPTSIM_NONE && all[query->saving].run != CKPTSIM_NONE)
        return all[query->saving].run;
    for (size_t i = 0; i < query->count; i++)
        if (all[i].remembered != CKPTSIM_NONE && all[i].run != CKPTSIM_NONE &&
            (!latest || by_memory(&all[i], latest)))
            latest = &all[i];
    return latest ? latest->run : CKPTSIM_NONE;
}

static bool is_of_run(const checkpoint *entry, int64_t run)
{
    return is_on_disk(entry) &&
           (run == CKPTSIM_NONE ? entry->remembered != CKPTSIM_NONE : entry->run == run);
}

/* A save that began after the one that is pruning may still be under way. */
static bool is_committed(const struct ckptsim_prune_query *query, const checkpoint *entry)
{
    return entry->valid &&
           (query->saving == CKPTSIM_NONE || !by_memory(entry, &query->checkpoints[query->saving]));
}

static int prune_own_run(const struct ckptsim_prune_query *query,
                         struct ckptsim_prune_answer *answer)
{
    const checkpoint *all = query->checkpoints;
    int64_t run = own_run(query);
    newer_than *newer = run == CKPTSIM_NONE ? by_memory : by_sequence;
    for (size_t i = 0; i < query->count && query->keep > 0; i++) {
        size_t later = 0;
        for (size_t other = 0; other < query->count; other++)
            later += is_of_run(&all[other], run) && is_committed(query, &all[other]) &&
                     outranks(all, other, i, newer);
        answer->remove[i] = is_of_run(&all[i], run) && later >= places_to_keep(query);
    }
    return 0;
}

static int prune_none(const struct ckptsim_prune_query *query, struct ckptsim_prune_answer *answer)
{
    (void)query;
    (void)answer;
    return 0;
}

VARIANT(prune, lowest, prune_oldest, by_number)
VARIANT(prune, first_name, prune_oldest, by_name)
VARIANT(prune, first_modified, prune_oldest, by_time)

static int prune_remembered(const struct ckptsim_prune_query *query,
                            struct ckptsim_prune_answer *answer, bool only_valid)
{
    int64_t remembered = 0;
    for (size_t i = 0; i < query->count; i++)
        remembered += query->checkpoints[i].remembered != CKPTSIM_NONE;
    for (size_t i = 0; i < query->count && query->keep > 0 && remembered > query->keep; i++)
        answer->remove[i] =
            query->checkpoints[i].remembered == 0 && (query->checkpoints[i].valid || !only_valid);
    return 0;
}

VARIANT(prune, first_remembered, prune_remembered, false)
VARIANT(prune, first_remembered_if_valid, prune_remembered, true)

static int admit_all(const struct ckptsim_admit_query *query, struct ckptsim_admit_answer *answer)
{
    int64_t lag = query->ps_version - query->gradient_version;
    answer->accept = true;
    if (query->async && query->lr_staleness_modulation && lag > 1)
        answer->lr_scale = 1 / (double)lag;
    return 0;
}

static int admit_not_older(const struct ckptsim_admit_query *query,
                           struct ckptsim_admit_answer *answer)
{
    admit_all(query, answer);
    answer->accept = query->staleness_bound == CKPTSIM_NONE ||
                     query->gradient_version >= query->ps_version - query->staleness_bound;
    return 0;
}

static int admit_within_bound(const struct ckptsim_admit_query *query,
                              struct ckptsim_admit_answer *answer)
{
    admit_not_older(query, answer);
    answer->accept &= query->gradient_version <= query->ps_version;
    return 0;
}

static int ready_always(const struct ckptsim_ready_query *query,
                        struct ckptsim_ready_answer *answer)
{
    (void)query;
    answer->ready = true;
    return 0;
}

static int ready_when_updated(const struct ckptsim_ready_query *query,
                              struct ckptsim_ready_answer *answer)
{
    answer->ready = query->worker_version > query->pushed_version;
    return 0;
}

static int recover(const struct ckptsim_on_death_query *query,
                   struct ckptsim_on_death_answer *answer, enum ckptsim_recovery ps,
                   enum ckptsim_recovery chief, enum ckptsim_recovery worker)
{
    answer->recovery = query->role == CKPTSIM_PS       ? ps
                       : query->role == CKPTSIM_WORKER ? worker
                       : query->role == CKPTSIM_CHIEF  ? chief
                                                       : CKPTSIM_CONTINUE;
    return 0;
}

VARIANT(on_death, rollback, recover, CKPTSIM_ROLLBACK, CKPTSIM_ROLLBACK, CKPTSIM_CONTINUE)
VARIANT(on_death, rollback_always, recover, CKPTSIM_ROLLBACK, CKPTSIM_ROLLBACK, CKPTSIM_ROLLBACK)
VARIANT(on_death, abort_for_ps, recover, CKPTSIM_ABORT, CKPTSIM_ROLLBACK, CKPTSIM_CONTINUE)
VARIANT(on_death, abort, recover, CKPTSIM_ABORT, CKPTSIM_ABORT, CKPTSIM_ABORT)
VARIANT(on_death, ignore, recover, CKPTSIM_CONTINUE, CKPTSIM_CONTINUE, CKPTSIM_CONTINUE)

const struct builtin_decision builtin_decisions[] = {
    {"last_committed",
     "by commit sequence, falling back within the same run",
     {.select = select_last_committed}},
    {"highest", "the valid one with the highest number, and no other", {.select = select_highest}},
    {"highest_loadable",
     "valid ones by falling number, until one loads",
     {.select = select_highest_loadable}},
    {"last_name", "the valid one whose name sorts last as text", {.select = select_last_name}},
    {"last_modified", "the valid one with the latest file time", {.select = select_last_modified}},
    {"pointer", "the one that the pointer file names, if it is valid", {.select = select_pointer}},

    {"standard",
     "keep values; versions reset to the start step, or stay as saved",
     {.rebase = rebase_standard}},
    {"put_at_step",
     "the ps counts from the start step, workers from the saved version; a reset initialises "
     "afresh",
     {.rebase = rebase_put_at_step}},

    {"own_run",
     "all but the last committed of this run; never another run's. With no manifest, the run is "
     "the role's own list",
     {.prune = prune_own_run}},
    {"none", "keep everything", {.prune = prune_none}},
    {"lowest", "all but the highest numbers, valid or not", {.prune = prune_lowest}},
    {"first_name", "all but the names that sort last as text", {.prune = prune_first_name}},
    {"first_modified", "all but the latest file times", {.prune = prune_first_modified}},
    {"first_remembered",
     "the oldest in the role's own list, one a save",
     {.prune = prune_first_remembered}},
    {"first_remembered_if_valid",
     "the same, but only if that one is valid",
     {.prune = prune_first_remembered_if_valid}},

    {"within_bound",
     "neither staler than the bound nor from the future",
     {.admit = admit_within_bound}},
    {"not_older", "anything that is not staler than the bound", {.admit = admit_not_older}},
    {"all", "every gradient", {.admit = admit_all}},

    {"always", "never wait", {.ready = ready_always}},
    {"when_updated",
     "wait until the version passes that of the last gradient",
     {.ready = ready_when_updated}},

    {"rollback",
     "roll back for a ps or the chief; go on without a worker",
     {.on_death = on_death_rollback}},
    {"rollback_always", "roll back for a worker too", {.on_death = on_death_rollback_always}},
    {"abort_for_ps",
     "fail for a ps; roll back for the chief; go on without a worker",
     {.on_death = on_death_abort_for_ps}},
    {"abort", "fail for any role but the evaluator", {.on_death = on_death_abort}},
    {"ignore", "go on for any role, even though a new ps is empty", {.on_death = on_death_ignore}},
    {0},
};
