/* The keys of faults and of damage. They are bound last, so the launch's job is known. */
#include "runtime/protocol/points.h"
#include "sim/scenario/keys.h"

#define AT(field) offsetof(struct fault, field)
static const struct key moment_keys[] = {
    /* The first rows are in the order of enum moment_kind. */
    {"after_step", &key_integer, AT(when.number), NULL,
     "once this step, and any blocking save due at it, is done", 0, MAX_STEPS},
    {"at", &key_text, AT(when.point), NULL, "at a named point; `ckptsim list` shows them"},
    {"at_op", &key_integer, AT(when.number), NULL, "just before this file operation, from 1", 1,
     INT64_MAX},
    {"at_time", &key_duration, AT(when.number), NULL, "this long after the launch began", 0,
     MAX_DURATION},
    {"nth", &key_integer, AT(when.number), NULL, "with at: which arrival; the first by default", 1,
     INT64_MAX},
    {"by", &key_roles, AT(when.by), NULL,
     "with at or at_op: whose arrivals count; the victim's if it passes there, else everyone's"},
    {0},
};

static int resolve_point(struct binder *binder, const struct node *node, struct fault *fault)
{
    struct moment *when = &fault->when;
    const struct job *job = &binder->launch->job;
    points all = {0};
    strings names = {0};
    points_list(job, &all);
    VEC_EACH (point, &all)
        VEC_PUSH(&names, xstrdup(point->name));
    int found =
        choose_word(when->point, node_near(node, "at")->place, "point", &names, binder->error);
    struct role_range passers = {0};
    if (found >= 0) {
        when->point = binder_keep(binder, xstrdup(all.items[found].name));
        passers = all.items[found].roles;
    }
    strings_free(&names);
    points_free(&all);
    if (found < 0)
        return -1;

    if (!node_get(node, "nth"))
        when->number = 1;
    if (when->by == ALL_ROLES || range_has(passers, when->by))
        return 0;
    if (node_get(node, "by"))
        return reject(binder, node_near(node, "by"), "%s never passes %s; %s does",
                      role_name(&job->cluster, when->by).text, when->point,
                      role_name(&job->cluster, passers.first).text);
    when->by = ALL_ROLES;
    return 0;
}

/* Include the moment's keys after the row that sets the victim. */
static int finish_moment(struct binder *binder, const struct node *node, void *target)
{
    struct fault *fault = target;
    struct moment *when = &fault->when;
    int given = 0;
    for (enum moment_kind kind = AFTER_STEP; kind <= AT_TIME; kind++) {
        if (node_get(node, moment_keys[kind].name)) {
            when->kind = kind;
            given++;
        }
    }
    if (given != 1)
        return reject(binder, node, "a fault needs exactly one of after_step, at, at_op, at_time");
    bool counts_arrivals = when->kind == AT_POINT || when->kind == AT_FILE_OP;
    if (node_get(node, "nth") && when->kind != AT_POINT)
        return reject(binder, node_near(node, "nth"), "nth goes only with 'at'");
    if (node_get(node, "by") && !counts_arrivals)
        return reject(binder, node_near(node, "by"), "by goes only with 'at' or 'at_op'");
    if (!node_get(node, "by"))
        when->by = counts_arrivals ? fault->role : ALL_ROLES;
    return when->kind == AT_POINT ? resolve_point(binder, node, fault) : 0;
}

static const struct section moment_section = {"a fault", moment_keys, finish_moment};

static const struct key kill_keys[] = {
    {"kill", &key_roles, AT(role), NULL,
     "SIGKILL; all ends the launch, and one role is restarted after restart_delay"},
    {NULL, &key_include, .section = &moment_section},
    {0},
};
#undef AT

static const struct section fault_kinds[] = {
    [FAULT_KILL] = {"a kill", kill_keys},
    {0},
};

static int finish_fault(struct binder *binder, const struct node *node, void *target)
{
    struct fault *fault = target;
    fault->text = binder_keep(binder, node_format_line(node));
    fault->place = binder_keep(binder, place_format(node->place));
    return 0;
}

const struct section fault_section = {"a fault", NULL, finish_fault, sizeof(struct fault),
                                      fault_kinds};

#define AT(field) offsetof(struct damage, field)
static const struct key damage_keys[] = {
    {"damage", &key_choice, AT(kind), NULL,
     "stale puts the same file of the checkpoint before in its place",
     CHOICES("remove", "truncate", "corrupt", "stale"), .required = true},
    {"dir", &key_path, AT(dir), NULL, "the folder; the launch's checkpoint.dir by default"},
    {"checkpoint", &key_integer, AT(checkpoint), NULL, "its step", 0, INT64_MAX, .required = true},
    {"shard", &key_integer, AT(shard), "null",
     "the shard's number; remove without shard or file takes the whole checkpoint", 0,
     MAX_ROLES - 1, .nullable = true},
    {"file", &key_template, AT(file), NULL, "in place of shard, as in {checkpoint}/manifest.json",
     .nullable = true},
    {"offset", &key_size, AT(offset), "null",
     "where to truncate or corrupt; null lets the seed pick", .nullable = true},
    {0},
};
#undef AT

static int finish_damage(struct binder *binder, const struct node *node, void *target)
{
    struct damage *damage = target;
    if (damage->shard >= 0 && damage->file)
        return reject(binder, node, "damage takes 'shard' or 'file', not both");
    if (damage->shard < 0 && !damage->file && damage->kind != DAMAGE_REMOVE)
        return reject(binder, node, "this damage needs 'shard' or 'file'");
    if (damage->offset >= 0 && damage->kind != DAMAGE_TRUNCATE && damage->kind != DAMAGE_CORRUPT)
        return reject(binder, node_near(node, "offset"), "offset goes with truncate or corrupt");
    if (!damage->dir)
        damage->dir = binder->launch->job.checkpoint.dir;
    damage->text = binder_keep(binder, node_format_line(node));
    damage->place = binder_keep(binder, place_format(node->place));
    return 0;
}

const struct section damage_section = {"damage", damage_keys, finish_damage, sizeof(struct damage)};
