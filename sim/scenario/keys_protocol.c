/* The keys of struct protocol. By the time they are bound, presets.c has applied base and edits. */
#include <strings.h>

#include "runtime/protocol/points.h"
#include "sim/scenario/keys.h"

#define STATE_ITEMS                                                                                \
    CHOICES("dense", "tables", "optimizer", "versions", "step", "schedule", "data", "generator")

#define AT(field) offsetof(struct layout, field)
static const struct key layout_keys[] = {
    {"kind", &key_choice, AT(kind), "folder",
     "a checkpoint is one entry, or every entry that starts with its name",
     CHOICES("folder", "prefix")},
    {"checkpoint", &key_template, AT(checkpoint), NULL, "a checkpoint's name", .required = true},
    {"shard", &key_template, AT(shard), NULL, "its numbered state files", .nullable = true},
    {"marker", &key_template, AT(marker), NULL, "the file that says it is whole", .nullable = true},
    {"manifest", &key_template, AT(manifest), NULL, "the file of its sizes and checksums",
     .nullable = true},
    {"pointer", &key_template, AT(pointer), NULL, "the one file that names the latest checkpoint",
     .nullable = true},
    {"ignore_pointer_if", &key_set, AT(ignore_pointer_if), "[malformed, empty]",
     "such a pointer counts as no checkpoint; any other flaw in it is an error",
     CHOICES("unreadable", "malformed", "empty")},
    {"valid", &key_choice, AT(valid), "always",
     "a checkpoint counts always, if its marker exists, or if it has as many files as their names "
     "say",
     CHOICES("always", "marker", "count")},
    {"absolute_paths", &key_flag, AT(absolute_paths), "false", "whether the pointer holds them"},
    {"names", &key_choice, AT(routing.names), "round_robin", "how tensors are dealt to shards",
     CHOICES("round_robin", "name_hash")},
    {"rows", &key_choice, AT(routing.rows), "by_id",
     "a table's rows are dealt by id, or go together like a tensor", CHOICES("by_id", "together")},
    {0},
};
#undef AT

static int finish_layout(struct binder *binder, const struct node *node, void *target)
{
    const struct layout *layout = target;
    if (!is_plain_name(layout->checkpoint) || strstr(layout->checkpoint, "{checkpoint}"))
        return reject(binder, node_near(node, "checkpoint"),
                      "layout.checkpoint must be one name, such as 'step-{step}'");
    if (layout->valid == VALID_MARKER && !layout->marker)
        return reject(binder, node_near(node, "valid"), "valid: marker needs layout.marker");
    return 0;
}

#define AT(field) offsetof(struct trigger, field)
static const struct key trigger_keys[] = {
    {"by", &key_choice, AT(by), "chief", "the chief starts a save, or each ps on its own step",
     CHOICES("chief", "ps")},
    {"at_start", &key_choice, AT(at_start), "never", "whether to save at the start step",
     CHOICES("never", "when_due", "always")},
    {"at_end", &key_flag, AT(at_end), "false", "whether to save at the last step"},
    {"drain", &key_flag, AT(drain), "false", "hand out no work beyond a step that is to be saved"},
    {"on_signal", &key_flag, AT(on_signal), "false", "whether to save on SIGTERM"},
    {"overlap", &key_choice, AT(overlap), "wait",
     "if the last background save is still being written; allow runs up to 8 side by side, which "
     "share one snapshot's memory",
     CHOICES("wait", "skip", "allow")},
    {0},
};
#undef AT

#define AT(field) offsetof(struct offsets, field)
static const struct key offset_keys[] = {
    {"step", &key_integer, AT(step), "0", "added to the step", -MAX_STEPS, MAX_STEPS},
    {"schedule", &key_integer, AT(schedule), "0", "added to the schedule's step", -MAX_STEPS,
     MAX_STEPS},
    {"data", &key_integer, AT(data), "0", "samples added to the data position", -MAX_STEPS,
     MAX_STEPS},
    {"versions", &key_integer, AT(versions), "0", "added to each saved version", -MAX_STEPS,
     MAX_STEPS},
    {0},
};
#undef AT

#define AT(field) offsetof(struct row, field)
static const struct key row_keys[] = {
    {"name", &key_text, AT(name), NULL, "reaching the row is the point save.NAME or restore.NAME",
     .required = true},
    {"actor", &key_choice, AT(actor), "chief", "who does it",
     CHOICES("chief", "workers", "ps", "first_ps", "last_ps")},
    {"op", &key_choice, AT(op), NULL, "what is done",
     CHOICES("mkdir", "gather", "scatter", "write", "read", "sync", "rename", "remove", "prune",
             "barrier", "set_aside", "copy", "clear_marks"),
     .required = true},
    {"path", &key_template, AT(path), NULL, "for mkdir, write, read, sync, rename, remove and copy",
     .nullable = true},
    {"to", &key_template, AT(to), NULL,
     "for rename and set_aside; prune renames to it before deleting", .nullable = true},
    {"via", &key_template, AT(via), NULL, "for write: write this name first, then rename",
     .nullable = true},
    {"content", &key_choice, AT(content), "state", "for write and read: what the file is",
     CHOICES("state", "manifest", "marker", "pointer", "note")},
    {"state", &key_set, AT(state), "all",
     "for write, read, gather and scatter: the state that it moves", STATE_ITEMS},
    {"files", &key_choice, AT(files), "all",
     "for read: every shard's file, the actor's own, or those that it can see",
     CHOICES("all", "own", "visible")},
    {"same_step", &key_flag, AT(same_step), "false", "for read: refuse files whose steps differ"},
    {"verify", &key_choice, AT(verify), "none", "for read: what a file is checked against",
     CHOICES("none", "contents", "manifest")},
    {"if_exists", &key_choice, AT(if_exists), "replace",
     "for rename, mkdir and copy; a read with skip adds a delta's rows but replaces none",
     CHOICES("replace", "fail", "skip", "set_aside")},
    {"each_ps", &key_flag, AT(each_ps), "false", "once for each ps, with its {shard} and {shards}"},
    {"parents", &key_flag, AT(parents), "false", "for sync: the folders above the path instead"},
    {"optional", &key_flag, AT(optional), "false", "a failure is only a warning"},
    {0},
};
#undef AT

static int finish_row(struct binder *binder, const struct node *node, void *target)
{
    const unsigned needs_path = 1 << OP_MKDIR | 1 << OP_WRITE | 1 << OP_READ | 1 << OP_SYNC |
                                1 << OP_RENAME | 1 << OP_REMOVE | 1 << OP_COPY;
    const struct row *row = target;
    if (!is_plain_name(row->name))
        return reject(binder, node_near(node, "name"), "a row's name is a word, such as 'publish'");
    if (!row->path && needs_path >> row->op & 1)
        return reject(binder, node, "the row '%s' needs 'path'", row->name);
    if (!row->to && (row->op == OP_RENAME || row->op == OP_SET_ASIDE))
        return reject(binder, node, "the row '%s' needs 'to'", row->name);
    bool may_use_previous = row->op == OP_REMOVE || row->op == OP_RENAME;
    if (!may_use_previous && row_uses(row, "{previous}"))
        return reject(binder, node, "the row '%s' has {previous}, which is for remove and rename",
                      row->name);
    if (row->verify == VERIFY_MANIFEST && !binder->launch->job.protocol.layout.manifest)
        return reject(binder, node_near(node, "verify"),
                      "the row '%s' has verify: manifest, which needs layout.manifest", row->name);
    return 0;
}

static const struct section layout_section = {"layout", layout_keys, finish_layout};
static const struct section trigger_section = {"trigger", trigger_keys};
static const struct section offsets_section = {"offsets", offset_keys};
const struct section row_section = {"a plan's row", row_keys, finish_row, sizeof(struct row)};

#define AT(field) offsetof(struct protocol, field)
static const struct key protocol_keys[] = {
    {"base", &key_text, AT(name), "atomic", "the preset that this extends, key by key"},
    {"description", READ_EARLIER("text", "{'type': 'string'}"), 0, NULL, "what it models"},
    {"defaults", READ_EARLIER("a mapping", "{'type': 'object'}"), 0, NULL,
     "settings that lie beneath the scenario's own"},
    {"layout", &key_group, AT(layout), NULL, "names of files, and routing to shards",
     .section = &layout_section},
    {"trigger", &key_group, AT(trigger), NULL, "when a save starts", .section = &trigger_section},
    {"save", &key_list, AT(save), NULL, "the save plan", .section = &row_section},
    {"restore", &key_list, AT(restore), NULL, "the restore plan", .section = &row_section},
    {"skip", READ_EARLIER("a list of points", "{'type': ['array', 'string']}"), 0, NULL,
     "rows of the base to leave out"},
    {"change", READ_EARLIER("a mapping by point", "{'type': 'object'}"), 0, NULL,
     "keys to change in each of those rows"},
    {"insert", READ_EARLIER("a list of rows", "{'type': 'array'}"), 0, NULL,
     "new rows, each with before: POINT or after: POINT"},
    {"move", READ_EARLIER("a mapping by point", "{'type': 'object'}"), 0, NULL,
     "a new place for each of those rows, as {before: POINT} or {after: POINT}"},
    {"select", &key_decision, AT(decisions[DECIDE_SELECT]), NULL, "which checkpoints to try",
     .required = true},
    {"rebase", &key_decision, AT(decisions[DECIDE_REBASE]), NULL,
     "the step and versions after loading", .required = true},
    {"prune", &key_decision, AT(decisions[DECIDE_PRUNE]), NULL, "which checkpoints to delete",
     .required = true},
    {"admit", &key_decision, AT(decisions[DECIDE_ADMIT]), NULL, "whether to apply a gradient",
     .required = true},
    {"ready", &key_decision, AT(decisions[DECIDE_READY]), NULL, "whether a worker may go on",
     .required = true},
    {"on_death", &key_decision, AT(decisions[DECIDE_ON_DEATH]), NULL,
     "what the job does when a role dies", .required = true},
    {"saves", &key_set, AT(saves), "all", "the state that is saved", STATE_ITEMS},
    {"restores", &key_set, AT(restores), "all", "the state that is restored", STATE_ITEMS},
    {"warm_restores", &key_set, AT(rebase_inputs.warm_restores), "all",
     "narrows that for a warm start", STATE_ITEMS},
    {"warm_keeps", &key_set, AT(rebase_inputs.warm_keeps), "[]",
     "what a warm start continues even if the launch does not carry it", STATE_ITEMS},
    {"restores_epoch", &key_flag, AT(rebase_inputs.restores_epoch), "true",
     "false restores the place within the epoch, but shuffles as in the first"},
    {"resume_keeps_from", &key_flag, AT(rebase_inputs.resume_keeps_from), "false",
     "a resume loads the launch's 'from' first, instead of replacing it"},
    {"offsets", &key_group, AT(rebase_inputs.offsets), NULL, "errors in the counters at a resume",
     .section = &offsets_section},
    {"snapshot", &key_choice, AT(snapshot), "copy",
     "a background save writes a copy of the tensors, or those in use", CHOICES("copy", "live")},
    {"on_save_error", &key_choice, AT(on_save_error), "fail",
     "stop the job, or go on as if the save had worked", CHOICES("fail", "ignore")},
    {"updates", &key_choice, AT(updates), "numbered",
     "every ps follows the chief's order, or applies gradients as they come",
     CHOICES("numbered", "arrival")},
    {"pull", &key_choice, AT(pull), "always",
     "when a ps sends dense values to a worker that has some, by their versions",
     CHOICES("always", "newer", "different")},
    {"workers_survive_rollback", &key_flag, AT(workers_survive_rollback), "false",
     "workers keep the values and versions that they hold"},
    {"needs_shared_storage", &key_flag, AT(needs_shared_storage), "false", "refuse storage: local"},
    {"lock", &key_flag, AT(lock), "false", "the chief locks the folder against a second job"},
    {"retries", &key_integer, AT(retries), "0", "of a save or restore that met an I/O error", 0,
     100},
    {"short_writes", &key_choice, AT(short_writes), "finish",
     "ignore takes a write that moved only a part to be done", CHOICES("finish", "ignore")},
    {"revalidate", &key_flag, AT(revalidate), "false",
     "a look at storage waits for what other hosts have made, rather than trust a cached view"},
    {"resend_after", &key_duration, AT(resend_after), "1s",
     "a lost message is sent again after this long; null: never", 1000, 3600000000000,
     .nullable = true},
    {"deduplicate", &key_flag, AT(deduplicate), "true", "a message that comes twice is heard once"},
    {0},
};
#undef AT

/* The plan's own points count too: a row named "done" would hide save.done. */
static int check_row_names(struct binder *binder, const struct node *node, const char *plan_name,
                           const plan *rows)
{
    AUTO(points_free) points all = {0};
    points_list(&binder->launch->job, &all);
    int status = 0;
    for (size_t i = rows->count; status == 0 && i-- > 0;) {
        AUTO_FREE char *name = xjoin(plan_name, '.', rows->items[i].name);
        int uses = 0;
        VEC_EACH (point, &all)
            uses += strcasecmp(point->name, name) == 0;
        if (uses > 1)
            status = reject(binder, node_get(node, plan_name)->children.items[i],
                            "there is already a point %s; give this row another name", name);
    }
    return status;
}

/* Without deltas no row is marked, so the rows that clear marks are left out, with their points. */
static int fit_to_deltas(struct binder *binder, const struct node *node, struct protocol *protocol)
{
    bool deltas = binder->launch->job.checkpoint.full_every > 1;
    VEC_EACH (row, &protocol->restore)
        if (row->op == OP_CLEAR_MARKS)
            return reject(binder, node_near(node, "restore"),
                          "the row restore.%s clears marks, which only a save can do", row->name);
    if (deltas && protocol->trigger.by == BY_PS)
        return reject(binder, node_near(node, "trigger.by"),
                      "checkpoint.full_every needs the chief to choose each delta's parent, but "
                      "with trigger by ps each ps saves alone");
    if (deltas && !protocol->layout.manifest && !protocol->layout.shard)
        return reject(binder, node_near(node, "layout"),
                      "checkpoint.full_every needs layout.manifest or layout.shard, in which a "
                      "prune finds a delta's parent");
    for (size_t i = protocol->save.count; !deltas && i-- > 0;)
        if (protocol->save.items[i].op == OP_CLEAR_MARKS)
            VEC_REMOVE(&protocol->save, i);
    return 0;
}

static int finish_protocol(struct binder *binder, const struct node *node, void *target)
{
    struct protocol *protocol = target;
    if (protocol->save.count > MAX_PLAN_ROWS || protocol->restore.count > MAX_PLAN_ROWS)
        return reject(binder, node, "a plan has more than the limit of %d rows", MAX_PLAN_ROWS);
    if (check_row_names(binder, node, "save", &protocol->save) < 0 ||
        check_row_names(binder, node, "restore", &protocol->restore) < 0)
        return -1;
    if (fit_to_deltas(binder, node, protocol) < 0)
        return -1;
    VEC_EACH (row, &protocol->save) {
        bool by_a_ps = row->actor != ACTOR_CHIEF && row->actor != ACTOR_WORKERS;
        if (protocol->trigger.by == BY_PS && (!by_a_ps || op_is_exchange(row->op)))
            return reject(binder, node_near(node, "trigger.by"),
                          "with trigger by ps each ps saves alone, but the row save.%s %s",
                          row->name, by_a_ps ? "waits for others" : "has another actor");
    }
    return 0;
}

const struct section protocol_section = {"protocol", protocol_keys, finish_protocol};
