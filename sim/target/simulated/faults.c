#include "sim/target/simulated/faults.h"

#include <inttypes.h>
#include <sys/param.h>

#include "sim/target/simulated/scheduler.h"

static struct fault_slot *slot_of(const struct world *world, const struct fault *fault)
{
    return &world->faults[fault - world->launch->faults.items];
}

static bool is_in_phase(const struct world *world, const struct fault *fault,
                        enum fault_phase phase)
{
    return atomic_load(&slot_of(world, fault)->phase) == (int)phase;
}

static void record_firing(struct agent *agent, const struct fault *fault)
{
    agent_record(agent, (struct record){.kind = RECORD_FAULT,
                                        .role = HARNESS,
                                        .text = fault->text,
                                        .fault_index = fault - agent->world->launch->faults.items});
}

/* Takes a fault out of the phase `from`. True if that leaves the supervisor a deed to do. */
static bool advance(struct agent *agent, const struct fault *fault, enum fault_phase from)
{
    struct fault_slot *slot = slot_of(agent->world, fault);
    int expected = from;
    enum fault_phase next = from == FAULT_ARMED && fault->when.after_bytes >= 0 ? FAULT_PRIMED
                            : fault->type->deed                                 ? FAULT_DUE
                                                                                : FAULT_FIRED;
    if (!is_in_phase(agent->world, fault, from))
        return false;
    if (next == FAULT_PRIMED) {
        bool arrived = fault->when.kind == AT_POINT || fault->when.kind == AT_FILE_OP;
        atomic_store(&slot->writer, arrived ? agent->role : fault->role);
    }
    atomic_store(&slot->since, scheduler_now(agent->world));
    if (!atomic_compare_exchange_strong(&slot->phase, &expected, next))
        return false;
    if (next == FAULT_FIRED)
        record_firing(agent, fault);
    return next == FAULT_DUE;
}

static bool is_any_due(const struct world *world)
{
    VEC_EACH (fault, &world->launch->faults)
        if (is_in_phase(world, fault, FAULT_DUE))
            return true;
    return false;
}

static void stand_still(struct agent *agent, bool for_a_deed)
{
    if (for_a_deed)
        scheduler_call_supervisor(agent);
    while (for_a_deed && is_any_due(agent->world))
        scheduler_sleep(agent, 100 * MICROSECOND);
    scheduler_heed_pause(agent);
}

static bool has_arrived(struct agent *agent, const struct fault *fault, const char *point,
                        int64_t step)
{
    const struct moment *when = &fault->when;
    if (when->kind == AFTER_STEP)
        return when->number == step;
    if ((when->by != ALL_ROLES && when->by != agent->role) ||
        (point && strcmp(point, when->point) != 0))
        return false;
    return atomic_fetch_add(&slot_of(agent->world, fault)->arrivals, 1) + 1 == when->number;
}

void faults_notice(struct agent *agent, enum moment_kind kind, const char *point, int64_t step)
{
    bool due = false;
    VEC_EACH (fault, &agent->world->launch->faults)
        if (fault->when.kind == kind && has_arrived(agent, fault, point, step))
            due |= advance(agent, fault, FAULT_ARMED);
    stand_still(agent, due);
}

static bool counts_bytes_of(const struct agent *agent, const struct fault *fault)
{
    if (!is_in_phase(agent->world, fault, FAULT_PRIMED))
        return false;
    int writer = atomic_load(&slot_of(agent->world, fault)->writer);
    return writer == ALL_ROLES || writer == agent->role;
}

int64_t faults_bytes_left(const struct agent *agent)
{
    int64_t least = NEVER;
    VEC_EACH (fault, &agent->world->launch->faults) {
        int64_t left =
            fault->when.after_bytes - atomic_load(&slot_of(agent->world, fault)->written);
        if (counts_bytes_of(agent, fault))
            least = MIN(least, MAX(left, 0));
    }
    return least;
}

void faults_notice_bytes(struct agent *agent, int64_t written)
{
    bool due = false;
    VEC_EACH (fault, &agent->world->launch->faults)
        if (counts_bytes_of(agent, fault) &&
            atomic_fetch_add(&slot_of(agent->world, fault)->written, written) + written >=
                fault->when.after_bytes)
            due |= advance(agent, fault, FAULT_PRIMED);
    stand_still(agent, due);
}

int64_t fault_end(const struct world *world, const struct fault *fault)
{
    return fault->duration < 0 ? NEVER
                               : atomic_load(&slot_of(world, fault)->since) + fault->duration;
}

const struct fault *faults_next(const struct agent *agent, const struct fault *previous)
{
    const struct world *world = agent->world;
    const struct fault *all = world->launch->faults.items;
    for (size_t i = previous ? previous - all + 1 : 0; i < world->launch->faults.count; i++) {
        const struct fault *fault = &all[i];
        if (!fault->type->deed && (fault->role == ALL_ROLES || fault->role == agent->role) &&
            is_in_phase(world, fault, FAULT_FIRED) &&
            scheduler_now(world) < fault_end(world, fault))
            return fault;
    }
    return NULL;
}

bool fault_strike(const struct agent *agent, const struct fault *fault)
{
    int64_t before = atomic_fetch_add(&slot_of(agent->world, fault)->strikes, 1);
    return fault->times < 0 || before < fault->times;
}

/* Gives the time of the next. */
static int64_t advance_timed(struct supervisor *supervisor)
{
    const struct world *world = supervisor->world;
    int64_t next = NEVER;
    VEC_EACH (fault, &world->launch->faults) {
        if (fault->when.kind != AT_TIME || !is_in_phase(world, fault, FAULT_ARMED))
            continue;
        int64_t time = supervisor->began + fault->when.number;
        if (time <= scheduler_now(world))
            advance(&supervisor->agent, fault, FAULT_ARMED);
        else
            next = MIN(next, time);
    }
    return next;
}

void faults_begin(struct supervisor *supervisor)
{
    advance_timed(supervisor);
}

int64_t faults_handle(struct supervisor *supervisor)
{
    const struct world *world = supervisor->world;
    int64_t next = advance_timed(supervisor);
    VEC_EACH (fault, &world->launch->faults) {
        if (supervisor->over || supervisor->broken || !is_in_phase(world, fault, FAULT_DUE))
            continue;
        record_firing(&supervisor->agent, fault);
        atomic_store(&slot_of(world, fault)->strikes, fault->type->deed(supervisor, fault));
        atomic_store(&slot_of(world, fault)->phase, FAULT_FIRED);
    }
    return next;
}

static char *explain_unfired(const struct fault *fault, const struct fault_slot *slot)
{
    int64_t arrivals = atomic_load(&slot->arrivals);
    if (atomic_load(&slot->phase) == FAULT_DUE)
        return xstrdup("the launch ended at that very moment");
    if (atomic_load(&slot->phase) == FAULT_PRIMED)
        return xasprintf("only %" PRId64 " bytes were written after its moment",
                         atomic_load(&slot->written));
    if (fault->when.kind == AT_POINT)
        return xasprintf("%s was reached %" PRId64 " times", fault->when.point, arrivals);
    if (fault->when.kind == AT_FILE_OP)
        return xasprintf("there were only %" PRId64 " file operations", arrivals);
    return xstrdup(fault->when.kind == AT_TIME ? "the launch ended before that time"
                                               : "the launch never completed that step");
}

/* NULL if it did have an effect. */
static char *explain_idle(const struct supervisor *supervisor, const struct fault *fault)
{
    const struct fault_type *type = fault->type;
    if (atomic_load(&slot_of(supervisor->world, fault)->strikes) == 0)
        return xstrdup(type->idle);
    return type->find_no_effect ? type->find_no_effect(supervisor, fault) : NULL;
}

void faults_list_unfired(struct supervisor *supervisor)
{
    const struct world *world = supervisor->world;
    VEC_EACH (fault, &world->launch->faults) {
        bool fired = is_in_phase(world, fault, FAULT_FIRED);
        char *why =
            fired ? explain_idle(supervisor, fault) : explain_unfired(fault, slot_of(world, fault));
        if (why)
            VEC_PUSH(&supervisor->end->unfired,
                     {"faults", fault - world->launch->faults.items,
                      xasprintf("the fault %s (%s) %s: %s", fault->text, fault->place,
                                fired ? "had no effect" : "never fired", why)});
        free(why);
    }
}
