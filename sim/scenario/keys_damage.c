/* The keys of the items of `before`. */
#include "sim/scenario/keys.h"

#define AT(field) offsetof(struct damage, field)
#define DIR_KEY                                                                                    \
    {                                                                                              \
        "dir", &key_path, AT(dir), NULL, "the folder; the launch's checkpoint.dir by default"      \
    }

static const struct key damage_keys[] = {
    {"damage", &key_choice, AT(kind), NULL,
     "stale puts the same file of the checkpoint before in its place",
     CHOICES("remove", "truncate", "corrupt", "stale"), .required = true},
    DIR_KEY,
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

static int finish_damage(struct binder *binder, const struct node *node, void *target)
{
    const struct damage *damage = target;
    if (damage->shard >= 0 && damage->file)
        return reject(binder, node, "damage takes 'shard' or 'file', not both");
    if (damage->shard < 0 && !damage->file && damage->kind != DAMAGE_REMOVE)
        return reject(binder, node, "this damage needs 'shard' or 'file'");
    if (damage->offset >= 0 && damage->kind != DAMAGE_TRUNCATE && damage->kind != DAMAGE_CORRUPT)
        return reject(binder, node_near(node, "offset"), "offset goes with truncate or corrupt");
    return 0;
}

static const struct key move_keys[] = {
    {"move", &key_path, AT(dir), NULL, "gives this folder another name, on every host"},
    {"to", &key_path, AT(to), NULL, "the new name, which must be free", .required = true},
    {0},
};

static int finish_move(struct binder *binder, const struct node *node, void *target)
{
    const struct damage *move = target;
    size_t length = strlen(move->dir);
    if (strncmp(move->to, move->dir, length) == 0 && strchr("/", move->to[length]))
        return reject(binder, node_near(node, "to"), "cannot move %s into itself", move->dir);
    return 0;
}

static const struct key file_times_keys[] = {
    {"file_times", &key_choice, AT(times), NULL,
     "dates all in the folder alike, in the opposite order, or a year ahead, as a copy may",
     CHOICES("equal", "reversed", "future")},
    DIR_KEY,
    {0},
};
#undef AT

static const struct section forms[] = {
    [DAMAGE_TO_CHECKPOINT] = {"damage", damage_keys, finish_damage},
    [DAMAGE_MOVE] = {"a move", move_keys, finish_move},
    [DAMAGE_FILE_TIMES] = {"new file times", file_times_keys},
    {0},
};

static int finish_item(struct binder *binder, const struct node *node, void *target)
{
    struct damage *damage = target;
    if (!damage->dir)
        damage->dir = binder->launch->job.checkpoint.dir;
    damage->text = binder_keep(binder, node_format_line(node));
    damage->place = binder_keep(binder, place_format(node->place));
    return 0;
}

const struct section damage_section = {"an item of 'before'", NULL, finish_item,
                                       sizeof(struct damage), forms};
