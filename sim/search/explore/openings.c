#include "sim/search/explore/openings.h"

#include <inttypes.h>

struct role_count {
    VEC(int64_t) arrivals; /* by point */
    int64_t operations;
    const char *point;
    int offset;
};

static size_t point_number(strings *points, const char *name)
{
    for (size_t i = 0; i < points->count; i++)
        if (strcmp(points->items[i], name) == 0)
            return i;
    VEC_PUSH(points, xstrdup(name));
    return points->count - 1;
}

static void count_point(struct openings *openings, struct role_count *count, const char *name,
                        struct opening *opening)
{
    size_t number = point_number(&openings->points, name);
    while (count->arrivals.count <= number)
        VEC_ADD(&count->arrivals);
    opening->point = openings->points.items[number];
    opening->number = ++count->arrivals.items[number];
    /* The chief trains in one thread while it saves in another. */
    if (!point_is_training(name)) {
        count->point = opening->point;
        count->offset = 0;
    }
}

static bool changes_storage(const struct record *record)
{
    return record->kind == RECORD_LAUNCH || record->kind == EVENT_SAVED ||
           record->kind == EVENT_RETURNED ||
           (record->kind == RECORD_FILE && record->result == 0 && op_changes_storage(record->op));
}

/* Gives the index of the next launch's first record. */
static size_t list_launch(const struct run *run, size_t index, struct openings *openings)
{
    int launch = run->records.items[index]->launch;
    const struct cluster *cluster = &run_job(run, launch)->cluster;
    int roles = cluster_roles(cluster);
    struct role_count *counts = xcalloc(roles, sizeof *counts);
    bool changed = false;
    for (; index < run->records.count && run->records.items[index]->launch == launch; index++) {
        const struct record *record = run->records.items[index];
        if ((record->kind == RECORD_POINT || record->kind == RECORD_FILE) && !record->second_job) {
            struct role_count *count = &counts[record->role];
            struct opening *opening = VEC_ADD(&openings->all);
            *opening = (struct opening){index,
                                        launch,
                                        record->role,
                                        .op = record->op,
                                        .bytes = record->bytes,
                                        .new_storage = changed,
                                        .by = role_name(cluster, record->role)};
            if (record->kind == RECORD_POINT) {
                count_point(openings, count, record->name, opening);
            } else {
                opening->number = ++count->operations;
                opening->point = count->point ?: "";
                opening->offset = ++count->offset;
            }
            changed = false;
        }
        changed |= changes_storage(record);
    }
    for (int role = 0; role < roles; role++)
        VEC_FREE(&counts[role].arrivals);
    free(counts);
    return index;
}

void openings_list(const struct run *run, struct openings *openings)
{
    *openings = (struct openings){0};
    for (size_t index = 0; index < run->records.count;)
        index = list_launch(run, index, openings);
}

void openings_free(struct openings *openings)
{
    VEC_FREE(&openings->all);
    strings_free(&openings->points);
}

void opening_aim(const struct opening *opening, struct node *fault)
{
    static const char *const keys[] = {"after_step", "at", "at_op", "at_time", "nth", "by"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        node_remove(fault, keys[i]);
    if (opening->offset == 0)
        node_put(fault, "at", node_text("%s", opening->point));
    if (opening->offset > 0 || opening->number > 1)
        node_put(fault, opening->offset > 0 ? "at_op" : "nth",
                 node_text("%" PRId64, opening->number));
    node_put(fault, "by", node_text("%s", opening->by.text));
}
