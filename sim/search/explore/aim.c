/*
 * Fewer roles or steps renumber the file operations and the states of the disk. So after such an
 * edit the last fault is aimed anew: at the moments of the smaller job that are like its own.
 */
#include "sim/search/explore/kinds.h"
#include "sim/search/explore/shrinker.h"

enum { MAX_AIMS = 4, MAX_STATES = 24 };

/* The fault that fired last. False if there is none. */
static bool find_last_fault(const struct run *run, struct address *address, size_t *record)
{
    for (*record = run->records.count; (*record)-- > 0;) {
        const struct record *fired = run->records.items[*record];
        *address = (struct address){fired->launch, "faults", fired->fault_index};
        if (fired->kind == RECORD_FAULT)
            return true;
    }
    return false;
}

/* The moments of a script's run without one of its faults, as far as that fault's launch. */
static bool survey(struct shrinker *self, const struct node *script, struct address address,
                   struct openings *openings)
{
    struct node *probe = node_copy(script);
    script_remove_entry(probe, address);
    script_keep_launches(probe, address.launch + 1);
    struct attempt attempt = {0};
    bool ran = shrinker_may_go_on(self) && shrinker_run(self, probe, &attempt);
    *openings = (struct openings){0};
    if (ran)
        openings_list(&attempt.run, openings);
    attempt_free(&attempt);
    node_free(probe);
    return ran;
}

static bool try_at(struct shrinker *self, const struct node *script, struct address address,
                   const struct opening *opening)
{
    const struct fault_type *type = fault_type_of(script_entry(script, address));
    int states = type && type->sweep == SWEEP_STATES ? MAX_STATES : 1;
    enum answer answer = NO_SYMPTOM;
    for (int state = 0; state < states && answer == NO_SYMPTOM; state++) {
        struct node *candidate = node_copy(script);
        struct node *fault = script_entry(candidate, address);
        /* A role that strikes at its own moment goes on doing so. */
        const struct node *by = node_get(fault, "by");
        if (type && by && strcmp(by->text, node_get(fault, type->name)->text) == 0)
            node_put(fault, type->name, node_text("%s", opening->by.text));
        opening_aim(opening, fault);
        if (states > 1) {
            node_remove(fault, "state");
            node_put(fault, "state", node_text("%d", state));
        }
        answer = shrinker_propose(self, candidate);
    }
    return answer == KEPT;
}

/* NULL if no fault fired. It holds until this is called again. */
static const struct target *find_target(struct shrinker *self)
{
    struct target *target = &self->target;
    if (self->target_is_known)
        return target->struck ? target : NULL;
    self->target_is_known = true;
    openings_free(&target->openings);
    *target = (struct target){0};
    size_t record;
    if (!find_last_fault(&self->job->best.run, &target->address, &record) ||
        !survey(self, self->job->script, target->address, &target->openings))
        return NULL;
    /* Both runs are alike up to the fault. A point is recorded before it, an operation after. */
    const struct node *fault = script_entry(self->job->script, target->address);
    const struct node *by = node_get(fault, "by");
    size_t first = record - (node_get(fault, "at") != NULL);
    VEC_EACH (opening, &target->openings.all)
        if (!target->struck && opening->record >= first &&
            (!by || strcmp(by->text, "all") == 0 || strcmp(by->text, opening->by.text) == 0))
            target->struck = opening;
    return target->struck ? target : NULL;
}

static bool is_like(const struct opening *one, const struct opening *other)
{
    return strcmp(one->point, other->point) == 0 && (one->offset == 0) == (other->offset == 0) &&
           (one->offset == 0 || one->op == other->op);
}

/* Tries the first few moments that are like the target's. */
static bool aim_again(struct shrinker *self, const struct node *script, const struct target *target,
                      const struct openings *openings)
{
    int aims = 0;
    VEC_EACH (opening, &openings->all)
        if ((size_t)opening->launch == target->address.launch && is_like(opening, target->struck) &&
            (opening->offset == 0 || opening->offset == target->struck->offset ||
             opening->new_storage) &&
            aims++ < MAX_AIMS && try_at(self, script, target->address, opening))
            return true;
    return false;
}

bool shrinker_propose_reaimed(struct shrinker *self, struct node *candidate)
{
    bool kept = shrinker_propose(self, node_copy(candidate)) == KEPT;
    const struct target *target = kept ? NULL : find_target(self);
    struct openings openings = {0};
    if (target && survey(self, candidate, target->address, &openings))
        kept = aim_again(self, candidate, target, &openings);
    openings_free(&openings);
    node_free(candidate);
    return kept;
}

/* Without an earlier fault, the last one's moment has another number, or is in another launch. */
static bool propose_alone(struct shrinker *self, const struct target *target, size_t launch)
{
    struct node *candidate = node_copy(self->job->script);
    struct node *fault = node_copy(script_entry(candidate, target->address));
    addresses all = script_entries(candidate);
    VEC_EACH (address, &all)
        script_remove_entry(candidate, *address);
    VEC_FREE(&all);
    script_append(script_launch(candidate, launch), "faults", fault);
    struct target moved = {{launch, "faults", 0}, .struck = target->struck};
    bool kept = survey(self, candidate, moved.address, &moved.openings) &&
                aim_again(self, candidate, &moved, &moved.openings);
    openings_free(&moved.openings);
    node_free(candidate);
    return kept;
}

bool shrinker_isolate_last_fault(struct shrinker *self)
{
    addresses all = script_entries(self->job->script);
    const struct target *target = find_target(self);
    bool kept = target && ((target->address.launch > 0 && propose_alone(self, target, 0)) ||
                           (all.count > 1 && propose_alone(self, target, target->address.launch)));
    VEC_FREE(&all);
    return kept;
}

/* A point says what the job was doing, which a count of operations or a time does not. */
bool shrinker_name_the_moment(struct shrinker *self)
{
    const struct target *target = find_target(self);
    bool kept = false;
    if (target && !node_get(script_entry(self->job->script, target->address), "at") &&
        !node_get(script_entry(self->job->script, target->address), "after_step")) {
        struct node *script = node_copy(self->job->script);
        bool timed = node_get(script_entry(script, target->address), "at_time");
        const struct opening *end = target->openings.all.items + target->openings.all.count;
        for (int direction = 1; !kept && direction >= -1; direction -= 2) {
            int aims = 0;
            for (const struct opening *at = target->struck;
                 !kept && aims < MAX_AIMS / 2 && at < end && at > target->openings.all.items;
                 at += direction) {
                bool suits = (size_t)at->launch == target->address.launch && at->offset == 0 &&
                             !point_is_training(at->point);
                aims += suits;
                kept = suits && try_at(self, script, target->address, at);
            }
        }
        kept = kept || (timed && try_at(self, script, target->address, target->struck));
        node_free(script);
    }
    return kept;
}
