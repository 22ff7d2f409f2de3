/*
 * Fewer roles or steps renumber the file operations and the states of the disk. So after such an
 * edit the last fault is tried at the injection points of the smaller job that resemble its own.
 */
#include "sim/faults/fault_set.h"
#include "sim/search/explore/shrinker.h"

enum { MAX_POSITIONS = 4, MAX_STATES = 24 };

/* Finds the fault that fired last. Returns false if none did. */
static bool find_last_firing(const struct run *run, struct address *address, size_t *record)
{
    for (*record = run->records.count; (*record)-- > 0;) {
        const struct record *fired = run->records.items[*record];
        *address = (struct address){fired->launch, "faults", fired->fault_index};
        if (fired->kind == RECORD_FAULT)
            return true;
    }
    return false;
}

/* Runs the script without one fault, up to that launch, and lists its injection points. */
static bool list_points_without(struct shrinker *self, const struct node *script,
                                struct address address, struct injection_points *points)
{
    AUTO_NODE struct node *probe = node_copy(script);
    script_remove_entry(probe, address);
    script_keep_launches(probe, address.launch + 1);
    AUTO(attempt_free) struct attempt attempt = {0};
    bool ran = shrinker_may_go_on(self) && shrinker_run(self, probe, &attempt);
    *points = (struct injection_points){0};
    if (ran)
        injection_points_list(&attempt.run, points);
    return ran;
}

static bool try_at(struct shrinker *self, const struct node *script, struct address address,
                   const struct injection_point *at)
{
    const struct fault_type *type = fault_type_of(script_entry(script, address));
    int states = type && type->search.sweep == SWEEP_STATES ? MAX_STATES : 1;
    enum answer answer = NO_SYMPTOM;
    for (int state = 0; state < states && answer == NO_SYMPTOM; state++) {
        struct node *candidate = node_copy(script);
        struct node *fault = script_entry(candidate, address);
        /* If the victim was the role that triggers the fault, it stays so. */
        const struct node *by = node_get(fault, "by");
        if (type && by && strcmp(by->text, node_get(fault, type->name)->text) == 0)
            node_put(fault, type->name, node_text("%s", at->by.text));
        injection_point_assign(at, fault);
        if (states > 1) {
            node_remove(fault, "state");
            node_put(fault, "state", node_text("%d", state));
        }
        answer = shrinker_propose(self, candidate);
    }
    return answer == KEPT;
}

/* Returns NULL if no fault fired. The result is valid until the next call. */
static const struct last_fault *find_last_fault(struct shrinker *self)
{
    struct last_fault *last = &self->last_fault;
    if (self->last_fault_is_known)
        return last->position ? last : NULL;
    self->last_fault_is_known = true;
    injection_points_free(&last->points);
    *last = (struct last_fault){0};
    size_t record;
    if (!find_last_firing(&self->job->best.run, &last->address, &record) ||
        !list_points_without(self, self->job->script, last->address, &last->points))
        return NULL;
    /* The runs agree up to the fault. A point is recorded before it, an operation after it. */
    const struct node *fault = script_entry(self->job->script, last->address);
    const struct node *by = node_get(fault, "by");
    size_t first = record - (node_get(fault, "at") != NULL);
    VEC_EACH (at, &last->points.all)
        if (!last->position && at->record >= first &&
            (!by || strcmp(by->text, "all") == 0 || strcmp(by->text, at->by.text) == 0))
            last->position = at;
    return last->position ? last : NULL;
}

static bool is_like(const struct injection_point *one, const struct injection_point *other)
{
    return strcmp(one->point, other->point) == 0 && (one->offset == 0) == (other->offset == 0) &&
           (one->offset == 0 || one->op == other->op);
}

/* Tries the first few moments that are like that of the last fault. */
static bool try_similar_points(struct shrinker *self, const struct node *script,
                               const struct last_fault *last, const struct injection_points *points)
{
    int tried = 0;
    VEC_EACH (at, &points->all)
        if ((size_t)at->launch == last->address.launch && is_like(at, last->position) &&
            (at->offset == 0 || at->offset == last->position->offset || at->new_storage) &&
            tried++ < MAX_POSITIONS && try_at(self, script, last->address, at))
            return true;
    return false;
}

bool shrinker_propose_repositioned(struct shrinker *self, struct node *candidate)
{
    bool kept = shrinker_propose(self, node_copy(candidate)) == KEPT;
    const struct last_fault *last = kept ? NULL : find_last_fault(self);
    AUTO(injection_points_free) struct injection_points points = {0};
    if (last && list_points_without(self, candidate, last->address, &points))
        kept = try_similar_points(self, candidate, last, &points);
    node_free(candidate);
    return kept;
}

/* Without an earlier fault, the last one's moment has another number, or is in another launch. */
static bool propose_alone(struct shrinker *self, const struct last_fault *last, size_t launch)
{
    AUTO_NODE struct node *candidate = node_copy(self->job->script);
    struct node *fault = node_copy(script_entry(candidate, last->address));
    AUTO_FREE addresses all = script_entries(candidate);
    VEC_EACH (address, &all)
        script_remove_entry(candidate, *address);
    script_append(script_launch(candidate, launch), "faults", fault);
    struct last_fault moved = {{launch, "faults", 0}, .position = last->position};
    bool kept = list_points_without(self, candidate, moved.address, &moved.points) &&
                try_similar_points(self, candidate, &moved, &moved.points);
    injection_points_free(&moved.points);
    return kept;
}

bool shrinker_isolate_last_fault(struct shrinker *self)
{
    AUTO_FREE addresses all = script_entries(self->job->script);
    const struct last_fault *last = find_last_fault(self);
    return last && ((last->address.launch > 0 && propose_alone(self, last, 0)) ||
                    (all.count > 1 && propose_alone(self, last, last->address.launch)));
}

/* Prefers a named point, which tells a reader more than a count of operations or a time. */
bool shrinker_name_the_moment(struct shrinker *self)
{
    const struct last_fault *last = find_last_fault(self);
    bool kept = false;
    if (last && !node_get(script_entry(self->job->script, last->address), "at") &&
        !node_get(script_entry(self->job->script, last->address), "after_step")) {
        AUTO_NODE struct node *script = node_copy(self->job->script);
        bool timed = node_get(script_entry(script, last->address), "at_time");
        const struct injection_point *end = last->points.all.items + last->points.all.count;
        for (int direction = 1; !kept && direction >= -1; direction -= 2) {
            int tried = 0;
            for (const struct injection_point *at = last->position;
                 !kept && tried < MAX_POSITIONS / 2 && at < end && at > last->points.all.items;
                 at += direction) {
                bool suits = (size_t)at->launch == last->address.launch && at->offset == 0 &&
                             !point_is_training(at->point);
                tried += suits;
                kept = suits && try_at(self, script, last->address, at);
            }
        }
        kept = kept || (timed && try_at(self, script, last->address, last->position));
    }
    return kept;
}
