#include "sim/search/explore/shrink.h"

#include <inttypes.h>
#include <sys/param.h>

#include "sim/base/parse.h"
#include "sim/search/explore/shrinker.h"

static bool drop_unfired(struct shrinker *self)
{
    if (attempt_all_fired(&self->job->best))
        return false;
    struct node *candidate = node_copy(self->job->script);
    AUTO_FREE addresses all = script_entries(candidate);
    VEC_EACH (address, &all)
        if (!attempt_fired(&self->job->best, *address))
            script_remove_entry(candidate, *address);
    return shrinker_propose(self, candidate) == KEPT;
}

static bool drop_launches(struct shrinker *self)
{
    bool progress = false;
    for (size_t i = script_launch_count(self->job->script);
         i-- > 0 && script_launch_count(self->job->script) > 1;) {
        struct node *candidate = node_copy(self->job->script);
        node_free(node_detach(node_get(candidate, "launches"), script_launch(candidate, i)));
        progress |= shrinker_propose(self, candidate) == KEPT;
    }
    return progress;
}

static bool drop_faults(struct shrinker *self)
{
    bool progress = false;
    AUTO_FREE addresses all = script_entries(self->job->script);
    VEC_EACH (address, &all) {
        struct node *candidate = node_copy(self->job->script);
        script_remove_entry(candidate, *address);
        progress |= shrinker_propose(self, candidate) == KEPT;
    }
    return progress;
}

/* If the death of the whole job does as well, the fault's own nature is not the cause. */
static bool plain_kills(struct shrinker *self)
{
    static const char *const keys[] = {"after_step", "at", "at_op",      "at_time",
                                       "nth",        "by", "after_bytes"};
    bool progress = false;
    AUTO_FREE addresses all = script_entries(self->job->script);
    VEC_EACH (address, &all) {
        const struct node *old = script_entry(self->job->script, *address);
        const struct node *victim = node_get(old, "kill");
        if (strcmp(address->list, "faults") != 0 || (victim && strcmp(victim->text, "all") == 0))
            continue;
        struct node *kill = script_value("{kill: all}");
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (node_get(old, keys[i]))
                node_put(kill, keys[i], node_copy(node_get(old, keys[i])));
        struct node *candidate = node_copy(self->job->script);
        node_replace(script_entry(candidate, *address), kill);
        progress |= shrinker_propose(self, candidate) == KEPT;
    }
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
        AUTO_FREE char *path = xasprintf("%s%s%s", prefix, *prefix ? "." : "", child->key);
        if (child->kind == NODE_MAP && strcmp(path, "protocol") != 0 &&
            strcmp(path, "model") != 0 && strcmp(path, "tf_config") != 0)
            list_drawn(original, child, path, paths);
        if (child->kind == NODE_TEXT && !script_sets(original, path))
            VEC_PUSH(paths, xstrdup(path));
    }
}

/* The user's own settings stay: they say what the job is. At the top, sizes only go down. */
static bool drop_drawn_settings(struct shrinker *self)
{
    bool progress = false;
    for (size_t layer = script_launch_count(self->job->script) + 1; layer-- > 0;) {
        AUTO(strings_free) strings paths = {0};
        list_drawn(self->job->original, layer_of(self->job->script, layer), "", &paths);
        VEC_EACH (path, &paths) {
            if (layer == 0 && is_size(*path))
                continue;
            struct node *candidate = node_copy(self->job->script);
            script_remove(layer_of(candidate, layer), node_find(layer_of(candidate, layer), *path));
            progress |= shrinker_propose_repositioned(self, candidate);
        }
    }
    return progress;
}

/* A move and the launches' new folder go together. */
static bool drop_move(struct shrinker *self)
{
    if (script_sets(self->job->original, "before"))
        return false;
    struct node *candidate = node_copy(self->job->script);
    AUTO_FREE addresses all = script_entries(candidate);
    bool moves = false;
    VEC_EACH (address, &all) {
        if (node_get(script_entry(candidate, *address), "move")) {
            script_remove_entry(candidate, *address);
            moves = true;
        }
    }
    for (size_t i = 0; i < script_launch_count(candidate); i++)
        script_remove(script_launch(candidate, i),
                      node_find(script_launch(candidate, i), "checkpoint.dir"));
    if (moves)
        return shrinker_propose(self, candidate) == KEPT;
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
    AUTO_FREE addresses all = script_entries(candidate);
    for (size_t i = 0; size->field == offsetof(struct job, train.steps) && i < all.count; i++) {
        cap(script_entry(candidate, all.items[i]), "after_step", most);
        cap(script_entry(candidate, all.items[i]), "checkpoint", most);
    }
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
        for (int64_t most = 1; !kept && most < now && shrinker_may_go_on(self);
             most = next_guess(most))
            kept = shrinker_propose_repositioned(self, capped(self, size, most));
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
    return shrinker_propose_repositioned(self, candidate);
}

/* Leaves out what the fault does as well without, and lowers the counts that it names. */
static bool tidy_faults(struct shrinker *self)
{
    static const char *const counts[] = {"nth", "after_step", "times", "after_bytes"};
    bool progress = false;
    AUTO_FREE addresses all = script_entries(self->job->script);
    VEC_EACH (address, &all) {
        /* The first key names the kind. A power loss keeps its state, so that no seed picks it. */
        for (size_t i = script_entry(self->job->script, *address)->children.count; i-- > 1;) {
            struct node *candidate = node_copy(self->job->script);
            struct node *entry = script_entry(candidate, *address);
            AUTO_NODE struct node *part = node_detach(entry, entry->children.items[i]);
            if (strcmp(part->key, "state") == 0)
                node_free(candidate);
            else
                progress |= shrinker_propose(self, candidate) == KEPT;
        }
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            for (int64_t most = 1;
                 most < number_in(node_get(script_entry(self->job->script, *address), counts[i])) &&
                 shrinker_may_go_on(self);
                 most = next_guess(most)) {
                struct node *candidate = node_copy(self->job->script);
                cap(script_entry(candidate, *address), counts[i], most);
                progress |= shrinker_propose(self, candidate) == KEPT;
            }
        }
    }
    return progress;
}

static bool (*const passes[])(struct shrinker *) = {
    drop_unfired, drop_move,      drop_faults,         drop_launches, shrinker_isolate_last_fault,
    plain_kills,  drop_evaluator, drop_drawn_settings, reduce_sizes,  shrinker_name_the_moment,
    tidy_faults,
};

int shrink(struct shrinking *shrinking, struct error *error)
{
    struct shrinker self = {shrinking, .error = error};
    if ((!shrinker_run(&self, shrinking->script, &shrinking->best) ||
         attempt_find_cause(&shrinking->best, shrinking->cause) < 0) &&
        !self.broken) {
        self.broken = true;
        error_format(error,
                     "a run that broke `%s` did not do so again; is a plug-in not deterministic?",
                     cause_name(shrinking->cause));
    }
    for (size_t pass = 0, idle = 0; idle < COUNT_OF(passes) && shrinker_may_go_on(&self); pass++)
        idle = passes[pass % COUNT_OF(passes)](&self) ? 0 : idle + 1;
    /* The settings that shrinking added read best before the launches. */
    node_append(shrinking->script,
                node_detach(shrinking->script, node_get(shrinking->script, "launches")));
    injection_points_free(&self.last_fault.points);
    digest_map_free(&self.refused);
    return self.broken ? -1 : 0;
}
