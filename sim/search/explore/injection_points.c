#include "sim/search/explore/injection_points.h"

#include <inttypes.h>

struct role_count {
    VEC(int64_t) arrivals; /* by point */
    int64_t operations;
    const char *point;
    int offset;
};

static void count_point(struct injection_points *points, struct role_count *count, const char *name,
                        struct injection_point *at)
{
    size_t number = strings_intern(&points->names, name);
    while (count->arrivals.count <= number)
        VEC_ADD(&count->arrivals);
    at->point = points->names.items[number];
    at->number = ++count->arrivals.items[number];
    /* The chief trains in one thread while it saves in another. */
    if (!point_is_training(name)) {
        count->point = at->point;
        count->offset = 0;
    }
}

static bool changes_storage(const struct record *record)
{
    return record->kind == RECORD_LAUNCH || record->kind == EVENT_SAVED ||
           record->kind == EVENT_RETURNED ||
           (record->kind == RECORD_FILE && record->result == 0 && op_changes_storage(record->op));
}

/* Returns the index of the next launch's first record. */
static size_t list_launch(const struct run *run, size_t index, struct injection_points *points)
{
    int launch = run->records.items[index]->launch;
    const struct cluster *cluster = &run_job(run, launch)->cluster;
    int roles = cluster_roles(cluster);
    AUTO_FREE struct role_count *counts = xcalloc(roles, sizeof *counts);
    bool changed = false;
    for (; index < run->records.count && run->records.items[index]->launch == launch; index++) {
        const struct record *record = run->records.items[index];
        if ((record->kind == RECORD_POINT || record->kind == RECORD_FILE) && !record->second_job) {
            struct role_count *count = &counts[record->role];
            struct injection_point *at = VEC_ADD(&points->all);
            *at = (struct injection_point){index,
                                           launch,
                                           record->role,
                                           .op = record->op,
                                           .bytes = record->bytes,
                                           .new_storage = changed,
                                           .by = role_name(cluster, record->role)};
            if (record->kind == RECORD_POINT) {
                count_point(points, count, record->name, at);
            } else {
                at->number = ++count->operations;
                at->point = count->point ?: "";
                at->offset = ++count->offset;
            }
            changed = false;
        }
        changed |= changes_storage(record);
    }
    for (int role = 0; role < roles; role++)
        VEC_FREE(&counts[role].arrivals);
    return index;
}

void injection_points_list(const struct run *run, struct injection_points *points)
{
    *points = (struct injection_points){0};
    for (size_t index = 0; index < run->records.count;)
        index = list_launch(run, index, points);
}

void injection_points_free(struct injection_points *points)
{
    VEC_FREE(&points->all);
    strings_free(&points->names);
}

void injection_point_assign(const struct injection_point *at, struct node *fault)
{
    static const char *const keys[] = {"after_step", "at", "at_op", "at_time", "nth", "by"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        node_remove(fault, keys[i]);
    if (at->offset == 0)
        node_put(fault, "at", node_text("%s", at->point));
    if (at->offset > 0 || at->number > 1)
        node_put(fault, at->offset > 0 ? "at_op" : "nth", node_text("%" PRId64, at->number));
    node_put(fault, "by", node_text("%s", at->by.text));
}
