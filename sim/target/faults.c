#include "sim/target/faults.h"

#include <inttypes.h>
#include <sys/param.h>

#include "runtime/base/rng.h"

static bool is_in_phase(const struct live_launch *live, const struct fault *fault,
                        enum fault_phase phase)
{
    return atomic_load(&fault_state_of(live, fault)->phase) == (int)phase;
}

static void record_firing(struct caller *caller, const struct fault *fault)
{
    history_append(caller,
                   (struct record){.kind = RECORD_FAULT,
                                   .role = HARNESS,
                                   .text = fault->text,
                                   .fault_index = fault - caller->live->spec->faults.items});
}

/* Takes a fault out of the phase `from`. Returns true if its action is then due. */
static bool advance(struct caller *caller, const struct fault *fault, enum fault_phase from)
{
    struct fault_state *state = fault_state_of(caller->live, fault);
    int expected = from;
    enum fault_phase next = from == FAULT_ARMED && fault->when.after_bytes >= 0 ? FAULT_COUNTING
                            : fault->type->action                               ? FAULT_DUE
                                                                                : FAULT_FIRED;
    if (!is_in_phase(caller->live, fault, from))
        return false;
    if (next == FAULT_COUNTING) {
        bool arrived = moment_has_arriver(fault->when.kind) && fault->when.kind != AT_OUTPUT;
        atomic_store(&state->writer, arrived ? caller->role : fault->role);
    }
    atomic_store(&state->since, launch_now(caller->live));
    if (!atomic_compare_exchange_strong(&state->phase, &expected, next))
        return false;
    if (next == FAULT_FIRED)
        record_firing(caller, fault);
    return next == FAULT_DUE;
}

bool faults_any_due(const struct live_launch *live)
{
    VEC_EACH (fault, &live->spec->faults)
        if (is_in_phase(live, fault, FAULT_DUE))
            return true;
    return false;
}

static bool has_arrived(struct caller *caller, const struct fault *fault, const char *point,
                        int64_t step)
{
    const struct moment *when = &fault->when;
    if (when->kind == AFTER_STEP)
        return when->number == step;
    if ((when->by != ALL_ROLES && when->by != caller->role) ||
        (point && strcmp(point, when->point) != 0))
        return false;
    return atomic_fetch_add(&fault_state_of(caller->live, fault)->arrivals, 1) + 1 == when->number;
}

bool faults_notice(struct caller *caller, enum moment_kind kind, const char *point, int64_t step)
{
    bool due = false;
    VEC_EACH (fault, &caller->live->spec->faults)
        if (fault->when.kind == kind && has_arrived(caller, fault, point, step))
            due |= advance(caller, fault, FAULT_ARMED);
    return due;
}

bool faults_arrive(struct caller *caller, const struct fault *fault)
{
    int64_t arrivals = atomic_fetch_add(&fault_state_of(caller->live, fault)->arrivals, 1) + 1;
    return arrivals == fault->when.number && advance(caller, fault, FAULT_ARMED);
}

bool faults_notice_save(struct caller *caller, enum moment_kind kind, int64_t save,
                        bool (*takes_part)(const struct live_launch *, int role, int64_t save))
{
    bool due = false;
    VEC_EACH (fault, &caller->live->spec->faults) {
        const struct moment *when = &fault->when;
        if (when->kind == kind && when->number == save &&
            (when->by == ALL_ROLES || when->by == caller->role ||
             (!when->by_given && !takes_part(caller->live, when->by, save))))
            due |= advance(caller, fault, FAULT_ARMED);
    }
    return due;
}

static bool counts_bytes_of(const struct caller *caller, const struct fault *fault)
{
    if (!is_in_phase(caller->live, fault, FAULT_COUNTING))
        return false;
    int writer = atomic_load(&fault_state_of(caller->live, fault)->writer);
    return writer == ALL_ROLES || writer == caller->role;
}

int64_t faults_bytes_left(const struct caller *caller)
{
    int64_t least = NEVER;
    VEC_EACH (fault, &caller->live->spec->faults) {
        int64_t left =
            fault->when.after_bytes - atomic_load(&fault_state_of(caller->live, fault)->written);
        if (counts_bytes_of(caller, fault))
            least = MIN(least, MAX(left, 0));
    }
    return least;
}

bool faults_notice_bytes(struct caller *caller, int64_t written)
{
    bool due = false;
    VEC_EACH (fault, &caller->live->spec->faults)
        if (counts_bytes_of(caller, fault) &&
            atomic_fetch_add(&fault_state_of(caller->live, fault)->written, written) + written >=
                fault->when.after_bytes)
            due |= advance(caller, fault, FAULT_COUNTING);
    return due;
}

/* Fires the faults whose at_time has come, and returns the time of the next. */
static int64_t advance_timed(struct live_launch *live)
{
    int64_t next = NEVER;
    VEC_EACH (fault, &live->spec->faults) {
        if (fault->when.kind != AT_TIME || !is_in_phase(live, fault, FAULT_ARMED))
            continue;
        int64_t time = live->began + fault->when.number;
        if (time <= launch_now(live))
            advance(&live->harness, fault, FAULT_ARMED);
        else
            next = MIN(next, time);
    }
    return next;
}

void faults_begin(struct live_launch *live)
{
    live->began = launch_now(live);
    advance_timed(live);
}

int64_t faults_run_due(struct live_launch *live)
{
    int64_t next = advance_timed(live);
    VEC_EACH (fault, &live->spec->faults) {
        if (live->over || live->broken || !is_in_phase(live, fault, FAULT_DUE))
            continue;
        record_firing(&live->harness, fault);
        atomic_store(&fault_state_of(live, fault)->strikes, fault->type->action(live, fault));
        atomic_store(&fault_state_of(live, fault)->phase, FAULT_FIRED);
    }
    return next;
}

static char *explain_unfired(const struct fault *fault, const struct fault_state *state)
{
    int64_t arrivals = atomic_load(&state->arrivals);
    if (atomic_load(&state->phase) == FAULT_DUE)
        return xstrdup("the launch ended at that very moment");
    if (atomic_load(&state->phase) == FAULT_COUNTING)
        return xasprintf("only %" PRId64 " bytes were written after its moment",
                         atomic_load(&state->written));
    if (fault->when.kind == AT_POINT)
        return xasprintf("%s was reached %" PRId64 " times", fault->when.point, arrivals);
    if (fault->when.kind == AT_FILE_OP)
        return xasprintf("there were only %" PRId64 " file operations", arrivals);
    if (fault->when.kind == AT_OUTPUT)
        return xasprintf("%" PRId64 " lines of output matched", arrivals);
    if (fault->when.kind == AFTER_SAVE)
        return xstrdup("the launch never completed that save");
    if (fault->when.kind == IN_SAVE)
        return xstrdup(fault->when.by == ALL_ROLES ? "the launch never began that save"
                                                   : "that role never began that save");
    return xstrdup(fault->when.kind == AT_TIME ? "the launch ended before that time"
                                               : "the launch never completed that step");
}

/* Returns NULL if the fault did have an effect. */
static char *explain_no_effect(const struct live_launch *live, const struct fault *fault)
{
    const struct fault_type *type = fault->type;
    if (atomic_load(&fault_state_of(live, fault)->strikes) == 0)
        return xstrdup(type->no_effect);
    return type->find_no_effect ? type->find_no_effect(live, fault) : NULL;
}

void faults_list_unfired(struct live_launch *live)
{
    VEC_EACH (fault, &live->spec->faults) {
        bool fired = is_in_phase(live, fault, FAULT_FIRED);
        AUTO_FREE char *why = fired ? explain_no_effect(live, fault)
                                    : explain_unfired(fault, fault_state_of(live, fault));
        if (why && !fault->optional)
            VEC_PUSH(&live->end->unfired,
                     {"faults", fault - live->spec->faults.items,
                      xasprintf("the fault %s (%s) %s: %s", fault->text, fault->place,
                                fired ? "had no effect" : "never fired", why)});
    }
}

void fault_record_damage(struct live_launch *live, const struct fault *fault,
                         struct storage_change *change, const char *path)
{
    /* In the simulated job the index would change the digests of stored traces. */
    int64_t index = live->run->real ? fault - live->spec->before.items : 0;
    change->count++;
    history_append(&live->harness, (struct record){.kind = RECORD_DAMAGE,
                                                   .role = HARNESS,
                                                   .text = fault->text,
                                                   .fault_index = index,
                                                   .path = path + strlen(live->run->folder) + 1});
}

int faults_apply_before(struct live_launch *live)
{
    uint64_t rng = rng_derive(rng_derive(live->options->seed, 'd'), live->index);
    VEC_EACH (fault, &live->spec->before) {
        struct storage_change change = {rng_next(&rng), .obstacle = fault->type->no_effect};
        if (fault->type->apply(live, fault, &change) < 0)
            return -1;
        if (change.count == 0 && !fault->optional)
            VEC_PUSH(&live->end->unfired,
                     {"before", fault - live->spec->before.items,
                      xasprintf("the %s %s (%s) did nothing: %s",
                                fault->type->search.family == FAMILY_DAMAGE ? "damage" : "change",
                                fault->text, fault->place, change.obstacle)});
    }
    return live->spec->before.count > 0 ? history_scan_storage(live, true) : 0;
}
