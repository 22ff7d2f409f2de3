/*
 * Each pass proposes edits, and keeps those under which the symptom stays. Fewer roles or steps
 * renumber the file operations and the states of the disk, so after such an edit the last fault is
 * aimed anew: at the moments of the smaller job that are like the one at which it struck.
 */
#include "sim/explore/shrink.h"

#include <inttypes.h>
#include <sys/param.h>

#include "sim/explore/kinds.h"
#include "sim/explore/openings.h"
#include "sim/util/parse.h"

enum { MAX_RUNS = 1500, MAX_AIMS = 4, MAX_STATES = 24 };

struct shrinker {
    struct shrinking *job;
    struct error *error;
    bool broken;
};

static bool may_go_on(const struct shrinker *self)
{
    return !self->broken && self->job->runs < MAX_RUNS && !hand_must_stop(self->job->hand);
}

/* False if the script is not valid, or the harness failed. Free the attempt in any case. */
static bool run(struct shrinker *self, const struct node *script, struct attempt *attempt)
{
    struct error error;
    hand_announce(self->job->hand, script);
    int status = attempt_run(script, NULL, attempt, &error);
    self->job->runs += status == 0;
    if (status == ATTEMPT_BROKE && !self->broken) {
        self->broken = true;
        *self->error = error;
    }
    return status == 0;
}

static bool shows(const struct attempt *attempt, const struct symptom *wanted)
{
    return attempt_find_symptom(attempt, wanted) >= 0;
}

static bool all_fired(const struct attempt *attempt)
{
    VEC_EACH (end, &attempt->run.launches)
        if (end->unfired.count > 0)
            return false;
    return true;
}

enum answer { KEPT, NO_SYMPTOM, DID_NOT_FIRE };

/* Takes the candidate over. */
static enum answer propose(struct shrinker *self, struct node *candidate)
{
    struct attempt attempt = {0};
    enum answer answer = !may_go_on(self) || !run(self, candidate, &attempt)   ? DID_NOT_FIRE
                         : !all_fired(&attempt) && all_fired(&self->job->best) ? DID_NOT_FIRE
                         : shows(&attempt, &self->job->symptom)                ? KEPT
                                                                               : NO_SYMPTOM;
    attempt_free(answer == KEPT ? &self->job->best : &attempt);
    node_free(answer == KEPT ? self->job->script : candidate);
    if (answer == KEPT) {
        self->job->best = attempt;
        self->job->script = candidate;
    }
    return answer;
}

/* Where an entry of `faults` or `before` is, in any copy of a script. */
struct address {
    size_t launch;
    const char *list;
    size_t index;
};
typedef VEC(struct address) addresses;

static struct node *entry_at(const struct node *script, struct address address)
{
    return node_get(script_launch(script, address.launch), address.list)
        ->children.items[address.index];
}

/* The last comes first, so removing one leaves the rest valid. The caller frees the list. */
static addresses list_entries(const struct node *script)
{
    static const char *const lists[] = {"faults", "before"};
    addresses all = {0};
    for (size_t launch = script_launch_count(script); launch-- > 0;) {
        for (size_t i = 0; i < COUNT_OF(lists); i++) {
            const struct node *list = node_get(script_launch(script, launch), lists[i]);
            for (size_t index = list ? list->children.count : 0; index-- > 0;)
                VEC_PUSH(&all, {launch, lists[i], index});
        }
    }
    return all;
}

static void remove_entry(struct node *script, struct address address)
{
    script_remove(script_launch(script, address.launch), entry_at(script, address));
}

static bool drop_unfired(struct shrinker *self)
{
    if (all_fired(&self->job->best))
        return false;
    struct node *candidate = node_copy(self->job->script);
    addresses all = list_entries(candidate);
    VEC_EACH (address, &all)
        if (!attempt_fired(&self->job->best, address->launch, entry_at(candidate, *address)))
            remove_entry(candidate, *address);
    VEC_FREE(&all);
    return propose(self, candidate) == KEPT;
}

/* The fault that fired last. False if there is none. */
static bool find_last_fault(const struct run *run, struct address *address, size_t *record)
{
    for (*record = run->records.count; (*record)-- > 0;) {
        const struct record *fired = run->records.items[*record];
        *address = (struct address){fired->launch, "faults", fired->number};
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
    remove_entry(probe, address);
    script_keep_launches(probe, address.launch + 1);
    struct attempt attempt = {0};
    bool ran = may_go_on(self) && run(self, probe, &attempt);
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
    const struct fault_type *type = fault_type_of(entry_at(script, address));
    int states = type && type->sweep == SWEEP_STATES ? MAX_STATES : 1;
    enum answer answer = NO_SYMPTOM;
    for (int state = 0; state < states && answer == NO_SYMPTOM; state++) {
        struct node *candidate = node_copy(script);
        struct node *fault = entry_at(candidate, address);
        /* A role that strikes at its own moment goes on doing so. */
        const struct node *by = node_get(fault, "by");
        if (type && by && strcmp(by->text, node_get(fault, type->name)->text) == 0)
            node_put(fault, type->name, node_text("%s", opening->by.text));
        opening_aim(opening, fault);
        if (states > 1) {
            node_remove(fault, "state");
            node_put(fault, "state", node_text("%d", state));
        }
        answer = propose(self, candidate);
    }
    return answer == KEPT;
}

/* The last fault of the best script, and the moments of its run without that fault. */
struct target {
    struct address address;
    struct openings openings;
    const struct opening *struck; /* the moment of the fault, or the next one */
};

static bool find_target(struct shrinker *self, struct target *target)
{
    size_t record;
    *target = (struct target){0};
    if (!find_last_fault(&self->job->best.run, &target->address, &record) ||
        !survey(self, self->job->script, target->address, &target->openings))
        return false;
    /* Both runs are alike up to the fault. A point is recorded before it, an operation after. */
    const struct node *fault = entry_at(self->job->script, target->address);
    const struct node *by = node_get(fault, "by");
    VEC_EACH (opening, &target->openings.all)
        if (!target->struck && opening->record >= record - (node_get(fault, "at") != NULL) &&
            (!by || strcmp(by->text, "all") == 0 || strcmp(by->text, opening->by.text) == 0))
            target->struck = opening;
    return target->struck;
}

static bool is_like(const struct opening *one, const struct opening *other)
{
    return strcmp(one->point, other->point) == 0 && (one->offset == 0) == (other->offset == 0) &&
           (one->offset == 0 || one->op == other->op);
}

/* Tries the first few moments that are like the target's, and come before the record `end`. */
static bool aim_again(struct shrinker *self, const struct node *script, const struct target *target,
                      const struct openings *openings, size_t end)
{
    int aims = 0;
    VEC_EACH (opening, &openings->all)
        if ((size_t)opening->launch == target->address.launch && opening->record < end &&
            is_like(opening, target->struck) &&
            (opening->offset == 0 || opening->offset == target->struck->offset ||
             opening->new_storage) &&
            aims++ < MAX_AIMS && try_at(self, script, target->address, opening))
            return true;
    return false;
}

/* For a candidate with the same launches and faults as the best. Takes it over. */
static bool propose_reaimed(struct shrinker *self, struct node *candidate)
{
    bool kept = propose(self, node_copy(candidate)) == KEPT;
    struct target target = {0};
    struct openings openings = {0};
    if (!kept && find_target(self, &target) && survey(self, candidate, target.address, &openings))
        kept = aim_again(self, candidate, &target, &openings, SIZE_MAX);
    openings_free(&openings);
    openings_free(&target.openings);
    node_free(candidate);
    return kept;
}

static bool drop_launches(struct shrinker *self)
{
    bool progress = false;
    for (size_t i = script_launch_count(self->job->script);
         i-- > 0 && script_launch_count(self->job->script) > 1;) {
        struct node *candidate = node_copy(self->job->script);
        node_free(node_detach(node_get(candidate, "launches"), script_launch(candidate, i)));
        progress |= propose(self, candidate) == KEPT;
    }
    return progress;
}

/* Without an earlier fault, the last one's moment has another number, or is in another launch. */
static bool propose_alone(struct shrinker *self, const struct target *target, size_t launch)
{
    struct node *candidate = node_copy(self->job->script);
    struct node *fault = node_copy(entry_at(candidate, target->address));
    addresses all = list_entries(candidate);
    VEC_EACH (address, &all)
        remove_entry(candidate, *address);
    VEC_FREE(&all);
    script_append(script_launch(candidate, launch), "faults", fault);
    struct target moved = {{launch, "faults", 0}, .struck = target->struck};
    bool kept = survey(self, candidate, moved.address, &moved.openings) &&
                aim_again(self, candidate, &moved, &moved.openings, SIZE_MAX);
    openings_free(&moved.openings);
    node_free(candidate);
    return kept;
}

static bool isolate_last_fault(struct shrinker *self)
{
    addresses all = list_entries(self->job->script);
    struct target target = {0};
    bool kept = find_target(self, &target) &&
                ((target.address.launch > 0 && propose_alone(self, &target, 0)) ||
                 (all.count > 1 && propose_alone(self, &target, target.address.launch)));
    openings_free(&target.openings);
    VEC_FREE(&all);
    return kept;
}

static bool drop_faults(struct shrinker *self)
{
    bool progress = false;
    addresses all = list_entries(self->job->script);
    VEC_EACH (address, &all) {
        struct node *candidate = node_copy(self->job->script);
        remove_entry(candidate, *address);
        progress |= propose(self, candidate) == KEPT;
    }
    VEC_FREE(&all);
    return progress;
}

/* If the death of the whole job does as well, the fault's own nature is not the cause. */
static bool plain_kills(struct shrinker *self)
{
    static const char *const keys[] = {"after_step", "at", "at_op",      "at_time",
                                       "nth",        "by", "after_bytes"};
    bool progress = false;
    addresses all = list_entries(self->job->script);
    VEC_EACH (address, &all) {
        const struct node *old = entry_at(self->job->script, *address);
        const struct node *victim = node_get(old, "kill");
        if (strcmp(address->list, "faults") != 0 || (victim && strcmp(victim->text, "all") == 0))
            continue;
        struct node *kill = script_value("{kill: all}");
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (node_get(old, keys[i]))
                node_put(kill, keys[i], node_copy(node_get(old, keys[i])));
        struct node *candidate = node_copy(self->job->script);
        node_replace(entry_at(candidate, *address), kill);
        progress |= propose(self, candidate) == KEPT;
    }
    VEC_FREE(&all);
    return progress;
}

/* Layer 0 is the top of the script, and the launches follow. */
static struct node *layer_of(const struct node *script, size_t layer)
{
    return layer == 0 ? (struct node *)script : script_launch(script, layer - 1);
}

static const struct size {
    const char *path;
    size_t field; /* in struct job */
} sizes[] = {
    {"cluster.workers", offsetof(struct job, cluster.workers)},
    {"cluster.ps", offsetof(struct job, cluster.ps)},
    {"checkpoint.every", offsetof(struct job, checkpoint.every)},
    {"train.steps", offsetof(struct job, train.steps)},
};

static bool is_size(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (strcmp(path, sizes[i].path) == 0)
            return true;
    return strcmp(path, "cluster.evaluator") == 0;
}

static void list_drawn(const struct node *original, const struct node *map, const char *prefix,
                       strings *paths)
{
    VEC_EACH (each, &map->children) {
        const struct node *child = *each;
        char *path = xasprintf("%s%s%s", prefix, *prefix ? "." : "", child->key);
        if (child->kind == NODE_MAP && strcmp(path, "protocol") != 0 &&
            strcmp(path, "model") != 0 && strcmp(path, "tf_config") != 0)
            list_drawn(original, child, path, paths);
        if (child->kind == NODE_TEXT && !script_sets(original, path))
            VEC_PUSH(paths, path);
        else
            free(path);
    }
}

/* The user's own settings stay: they say what the job is. At the top, sizes only go down. */
static bool drop_drawn_settings(struct shrinker *self)
{
    bool progress = false;
    for (size_t layer = script_launch_count(self->job->script) + 1; layer-- > 0;) {
        strings paths = {0};
        list_drawn(self->job->original, layer_of(self->job->script, layer), "", &paths);
        VEC_EACH (path, &paths) {
            if (layer == 0 && is_size(*path))
                continue;
            struct node *candidate = node_copy(self->job->script);
            script_remove(layer_of(candidate, layer), node_find(layer_of(candidate, layer), *path));
            progress |= propose_reaimed(self, candidate);
        }
        strings_free(&paths);
    }
    return progress;
}

/* A move and the launches' new folder go together. */
static bool drop_move(struct shrinker *self)
{
    if (script_sets(self->job->original, "before"))
        return false;
    struct node *candidate = node_copy(self->job->script);
    addresses all = list_entries(candidate);
    bool moves = false;
    VEC_EACH (address, &all) {
        if (node_get(entry_at(candidate, *address), "move")) {
            remove_entry(candidate, *address);
            moves = true;
        }
    }
    VEC_FREE(&all);
    for (size_t i = 0; i < script_launch_count(candidate); i++)
        script_remove(script_launch(candidate, i),
                      node_find(script_launch(candidate, i), "checkpoint.dir"));
    if (moves)
        return propose(self, candidate) == KEPT;
    node_free(candidate);
    return false;
}

static int64_t number_in(const struct node *node)
{
    int64_t number;
    struct error error;
    return node && parse_integer(node->text, &number, &error) == 0 ? number : -1;
}

static void cap(struct node *map, const char *path, int64_t most)
{
    if (number_in(node_find(map, path)) > most)
        script_set(map, path, script_value("%" PRId64, most));
}

static int64_t size_in(const struct job *job, const struct size *size)
{
    return *(const int64_t *)((const char *)job + size->field);
}

/* Lowers the size in every launch that has more, along with the steps that faults name. */
static struct node *capped(const struct shrinker *self, const struct size *size, int64_t most)
{
    struct node *candidate = node_copy(self->job->script);
    for (size_t i = 0; i < script_launch_count(candidate); i++) {
        struct node *launch = script_launch(candidate, i);
        if (node_find(launch, size->path))
            cap(launch, size->path, most);
        else if (size_in(run_job(&self->job->best.run, (int)i), size) > most)
            script_set(candidate, size->path, script_value("%" PRId64, most));
    }
    addresses all = list_entries(candidate);
    for (size_t i = 0; size->field == offsetof(struct job, train.steps) && i < all.count; i++) {
        cap(entry_at(candidate, all.items[i]), "after_step", most);
        cap(entry_at(candidate, all.items[i]), "checkpoint", most);
    }
    VEC_FREE(&all);
    return candidate;
}

/* 1, 2, 3, 4, 6, 9, ...: the small values are the cheap ones, and most often enough. */
static int64_t next_guess(int64_t guess)
{
    return guess + MAX(1, guess / 2);
}

static bool reduce_sizes(struct shrinker *self)
{
    bool progress = false;
    for (const struct size *size = sizes; size < sizes + COUNT_OF(sizes); size++) {
        int64_t now = 0;
        VEC_EACH (launch, &self->job->best.bound.items->launches)
            now = MAX(now, size_in(&launch->job, size));
        bool kept = false;
        for (int64_t most = 1; !kept && most < now && may_go_on(self); most = next_guess(most))
            kept = propose_reaimed(self, capped(self, size, most));
        progress |= kept;
    }
    return progress;
}

static bool drop_evaluator(struct shrinker *self)
{
    bool has_one = false;
    VEC_EACH (launch, &self->job->best.bound.items->launches)
        has_one |= launch->job.cluster.evaluator;
    if (!has_one)
        return false;
    struct node *candidate = node_copy(self->job->script);
    script_set(candidate, "cluster.evaluator", script_value("false"));
    for (size_t i = 0; i < script_launch_count(candidate); i++) {
        struct node *launch = script_launch(candidate, i);
        if (node_find(launch, "tf_config"))
            script_set(launch, "cluster.evaluator", script_value("false"));
        else
            script_remove(launch, node_find(launch, "cluster.evaluator"));
    }
    return propose_reaimed(self, candidate);
}

/* A point says what the job was doing, which a count of operations or a time does not. */
static bool name_the_moment(struct shrinker *self)
{
    struct target target;
    bool kept = false;
    if (find_target(self, &target) &&
        !node_get(entry_at(self->job->script, target.address), "at") &&
        !node_get(entry_at(self->job->script, target.address), "after_step")) {
        struct node *script = node_copy(self->job->script);
        bool timed = node_get(entry_at(script, target.address), "at_time");
        const struct opening *end = target.openings.all.items + target.openings.all.count;
        for (int direction = 1; !kept && direction >= -1; direction -= 2) {
            int aims = 0;
            for (const struct opening *at = target.struck;
                 !kept && aims < MAX_AIMS / 2 && at < end && at > target.openings.all.items;
                 at += direction) {
                bool suits = (size_t)at->launch == target.address.launch && at->offset == 0 &&
                             !point_is_training(at->point);
                aims += suits;
                kept = suits && try_at(self, script, target.address, at);
            }
        }
        kept = kept || (timed && try_at(self, script, target.address, target.struck));
        node_free(script);
    }
    openings_free(&target.openings);
    return kept;
}

/* Leaves out what the fault does as well without, and lowers the counts that it names. */
static bool tidy_faults(struct shrinker *self)
{
    static const char *const counts[] = {"nth", "after_step", "times", "after_bytes"};
    bool progress = false;
    addresses all = list_entries(self->job->script);
    VEC_EACH (address, &all) {
        /* The first key names the kind. A power loss keeps its state, so that no seed picks it. */
        for (size_t i = entry_at(self->job->script, *address)->children.count; i-- > 1;) {
            struct node *candidate = node_copy(self->job->script);
            struct node *entry = entry_at(candidate, *address);
            struct node *part = node_detach(entry, entry->children.items[i]);
            if (strcmp(part->key, "state") == 0)
                node_free(candidate);
            else
                progress |= propose(self, candidate) == KEPT;
            node_free(part);
        }
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            for (int64_t most = 1;
                 most < number_in(node_get(entry_at(self->job->script, *address), counts[i])) &&
                 may_go_on(self);
                 most = next_guess(most)) {
                struct node *candidate = node_copy(self->job->script);
                cap(entry_at(candidate, *address), counts[i], most);
                progress |= propose(self, candidate) == KEPT;
            }
        }
    }
    VEC_FREE(&all);
    return progress;
}

static bool (*const passes[])(struct shrinker *) = {
    drop_unfired,       drop_move,       drop_faults,    drop_launches,
    isolate_last_fault, plain_kills,     drop_evaluator, drop_drawn_settings,
    reduce_sizes,       name_the_moment, tidy_faults,
};

int shrink(struct shrinking *shrinking, struct error *error)
{
    struct shrinker self = {shrinking, .error = error};
    if ((!run(&self, shrinking->script, &shrinking->best) ||
         !shows(&shrinking->best, &shrinking->symptom)) &&
        !self.broken) {
        self.broken = true;
        error_format(error,
                     "a run that broke `%s` did not do so again; is a plug-in not deterministic?",
                     shrinking->symptom.invariant);
    }
    for (size_t pass = 0, idle = 0; idle < COUNT_OF(passes) && may_go_on(&self); pass++)
        idle = passes[pass % COUNT_OF(passes)](&self) ? 0 : idle + 1;
    return self.broken ? -1 : 0;
}
