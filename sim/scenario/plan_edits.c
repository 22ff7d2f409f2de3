/* skip, change, insert and move: edits of a base's plans, by the names of their points. */
#include "sim/scenario/keys.h"
#include "sim/scenario/presets.h"

struct found_row {
    struct node *plan, *row;
};

static int find_row(struct node *protocol, const char *point, struct place place,
                    struct found_row *found, struct error *error)
{
    static const char *const plans[] = {"save", "restore"};
    AUTO(strings_free) strings names = {0};
    AUTO_FREE VEC(struct found_row) rows = {0};
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        struct node *rows_of_plan = node_get(protocol, plans[i]);
        if (!node_is(rows_of_plan, NODE_LIST))
            continue;
        VEC_EACH (row, &rows_of_plan->children) {
            const struct node *name = node_get(*row, "name");
            if (!name)
                continue;
            VEC_PUSH(&names, xasprintf("%s.%s", plans[i], name->text));
            VEC_PUSH(&rows, {rows_of_plan, *row});
        }
    }
    int index = choose_word(point, place, "row", &names, error);
    if (index < 0 || !rows.items)
        return -1;
    *found = rows.items[index];
    return 0;
}

/* Finds the row that `before` or `after` names, and removes that key from the edit. */
static int take_position(struct node *protocol, struct node *edit, struct found_row *anchor,
                         bool *after, struct error *error)
{
    *after = node_get(edit, "after") != NULL;
    struct node *point = node_get(edit, *after ? "after" : "before");
    if (!point || (*after && node_get(edit, "before")))
        return fail_at(error, edit->place, "give one of before: POINT and after: POINT");
    int status = find_row(protocol, point->text, point->place, anchor, error);
    node_free(node_detach(edit, point));
    return status;
}

static int change_row(struct node *protocol, struct node *edit, struct error *error)
{
    struct found_row found;
    if (find_row(protocol, edit->key, edit->key_place, &found, error) < 0 ||
        check_keys(&row_section, edit, error) < 0)
        return -1;
    found.row->place = edit->place;
    VEC_EACH (entry, &edit->children) {
        if ((*entry)->kind != NODE_NULL)
            node_put(found.row, (*entry)->key, node_copy(*entry));
        else
            node_remove(found.row, (*entry)->key);
    }
    return 0;
}

static int insert_row(struct node *protocol, struct node *edit, struct error *error)
{
    struct found_row anchor;
    bool after;
    if (take_position(protocol, edit, &anchor, &after, error) < 0)
        return -1;
    node_insert(anchor.plan, node_index(anchor.plan, anchor.row) + after, node_copy(edit));
    return 0;
}

static int move_row(struct node *protocol, struct node *edit, struct error *error)
{
    struct found_row moved, anchor;
    bool after;
    if (find_row(protocol, edit->key, edit->key_place, &moved, error) < 0 ||
        take_position(protocol, edit, &anchor, &after, error) < 0)
        return -1;
    if (edit->children.count > 0)
        return fail_at(error, edit->children.items[0]->key_place,
                       "move takes only before or after; edit the row itself with 'change'");
    if (moved.plan != anchor.plan || moved.row == anchor.row)
        return fail_at(error, edit->place, "%s can move only next to another row of its own plan",
                       edit->key);
    node_detach(moved.plan, moved.row);
    node_insert(anchor.plan, node_index(anchor.plan, anchor.row) + after, moved.row);
    return 0;
}

/* Only marks the row, so that other edits can still say "before" it, or reuse its name. */
static int mark_skipped(struct node *protocol, struct node *edit, struct error *error)
{
    struct found_row found;
    if (find_row(protocol, edit->text, edit->place, &found, error) < 0)
        return -1;
    free(found.row->key);
    found.row->key = xstrdup("skipped");
    return 0;
}

static void drop_skipped(struct node *rows)
{
    for (size_t i = node_is(rows, NODE_LIST) ? rows->children.count : 0; i-- > 0;) {
        struct node *row = rows->children.items[i];
        if (row->key && strcmp(row->key, "skipped") == 0)
            node_free(node_detach(rows, row));
    }
}

static const struct edit_kind {
    const char *name;
    enum node_kind holder;
    int (*apply)(struct node *protocol, struct node *edit, struct error *error);
} edit_kinds[] = {
    {"skip", NODE_LIST, mark_skipped},
    {"change", NODE_MAP, change_row},
    {"insert", NODE_LIST, insert_row},
    {"move", NODE_MAP, move_row},
};

static int apply_all(struct node *protocol, const struct edit_kind *kind, struct node *edits,
                     struct error *error)
{
    if (edits->kind == NODE_TEXT && kind->apply == mark_skipped)
        return mark_skipped(protocol, edits, error);
    if (edits->kind != kind->holder)
        return fail_at(error, edits->place, "%s takes %s", kind->name,
                       section_key(&protocol_section, kind->name)->type->name);
    if (edits->children.count > MAX_PLAN_ROWS)
        return fail_at(error, edits->place, "%s has more than the limit of %d rows", kind->name,
                       MAX_PLAN_ROWS);
    VEC_EACH (edit, &edits->children)
        if (kind->apply(protocol, *edit, error) < 0)
            return -1;
    return 0;
}

int plans_edit(struct node *protocol, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(edit_kinds); i++) {
        AUTO_NODE struct node *edits = node_take(protocol, edit_kinds[i].name);
        if (node_given(edits) && apply_all(protocol, &edit_kinds[i], edits, error) < 0)
            return -1;
    }
    drop_skipped(node_get(protocol, "save"));
    drop_skipped(node_get(protocol, "restore"));
    return 0;
}
