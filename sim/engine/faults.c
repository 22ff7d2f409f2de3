#include "sim/engine/faults.h"

#include <inttypes.h>
#include <sys/param.h>

#include "sim/engine/scheduler.h"

static bool fire_kill(struct supervisor *supervisor, const struct fault *fault)
{
    if (fault->role != ALL_ROLES)
        return supervisor_kill(supervisor, fault->role);
    supervisor_end(supervisor, OUTCOME_KILLED);
    return true;
}

/* Each gives false if there was nothing to do it to. */
static bool (*const actions[])(struct supervisor *, const struct fault *) = {
    [FAULT_KILL] = fire_kill,
};

static bool falls_due(struct agent *agent, const struct moment *when, struct fault_slot *slot,
                      const char *point, int64_t step)
{
    if (when->kind == AFTER_STEP)
        return when->number == step;
    if ((when->by != ALL_ROLES && when->by != agent->role) ||
        (point && strcmp(point, when->point) != 0))
        return false;
    return atomic_fetch_add(&slot->arrivals, 1) + 1 == when->number;
}

static bool is_any_due(const struct world *world)
{
    for (size_t i = 0; i < world->launch->faults.count; i++)
        if (atomic_load(&world->faults[i].phase) == FAULT_DUE)
            return true;
    return false;
}

void faults_notice(struct agent *agent, enum moment_kind kind, const char *point, int64_t step)
{
    struct world *world = agent->world;
    bool due = false;
    for (size_t i = 0; i < world->launch->faults.count; i++) {
        const struct moment *when = &world->launch->faults.items[i].when;
        int armed = FAULT_ARMED;
        if (when->kind == kind && falls_due(agent, when, &world->faults[i], point, step))
            due |= atomic_compare_exchange_strong(&world->faults[i].phase, &armed, FAULT_DUE);
    }
    if (!due)
        return;
    scheduler_call_supervisor(agent);
    while (is_any_due(world))
        scheduler_sleep(agent, 100 * MICROSECOND);
}

int64_t faults_handle(struct supervisor *supervisor)
{
    struct world *world = supervisor->world;
    int64_t next = NEVER;
    for (size_t i = 0; i < world->launch->faults.count && !supervisor->over; i++) {
        const struct fault *fault = &world->launch->faults.items[i];
        atomic_int *phase = &world->faults[i].phase;
        if (fault->when.kind == AT_TIME && atomic_load(phase) == FAULT_ARMED) {
            int64_t time = supervisor->began + fault->when.number;
            if (time <= scheduler_now(world))
                atomic_store(phase, FAULT_DUE);
            else
                next = MIN(next, time);
        }
        if (atomic_load(phase) != FAULT_DUE)
            continue;
        agent_record(&supervisor->agent, (struct record){.kind = RECORD_FAULT,
                                                         .role = HARNESS,
                                                         .number = (int64_t)i,
                                                         .text = fault->text});
        atomic_store(phase, actions[fault->kind](supervisor, fault) ? FAULT_FIRED : FAULT_MISSED);
    }
    return next;
}

static char *explain_unfired(const struct fault *fault, const struct fault_slot *slot)
{
    int64_t arrivals = atomic_load(&slot->arrivals);
    if (atomic_load(&slot->phase) != FAULT_ARMED)
        return xstrdup("its victim was not running at that moment");
    if (fault->when.kind == AT_POINT)
        return xasprintf("%s was reached %" PRId64 " times", fault->when.point, arrivals);
    if (fault->when.kind == AT_FILE_OP)
        return xasprintf("there were only %" PRId64 " file operations", arrivals);
    return xstrdup(fault->when.kind == AT_TIME ? "the launch ended before that time"
                                               : "the launch never completed that step");
}

void faults_list_unfired(struct supervisor *supervisor)
{
    const struct world *world = supervisor->world;
    for (size_t i = 0; i < world->launch->faults.count; i++) {
        const struct fault *fault = &world->launch->faults.items[i];
        if (atomic_load(&world->faults[i].phase) == FAULT_FIRED)
            continue;
        char *why = explain_unfired(fault, &world->faults[i]);
        VEC_PUSH(&supervisor->end->unfired,
                 xasprintf("the fault %s (%s) never fired: %s", fault->text, fault->place, why));
        free(why);
    }
}
