/* A delta is worth only as much as the checkpoints under it, down to a full one. */
#include "sim/inspect/inspect.h"

enum chain_state { CHAIN_UNSEEN, CHAIN_WAITING, CHAIN_JUDGED };

/* As a resume tells: by the manifest's checksum, or without one by the run and the sequence. */
static bool is_named_parent(const struct save_identity *named, const struct save_identity *found)
{
    return named->has_checksum && found->has_checksum
               ? named->checksum == found->checksum
               : named->run == found->run && named->sequence == found->sequence;
}

static void add_parent_rows(struct survey *survey, struct found_checkpoint *delta,
                            const struct found_checkpoint *parent)
{
    VEC_EACH (part, &delta->parts) {
        const struct part *older = part->is_table ? parts_find(&parent->parts, part->name) : NULL;
        struct error error;
        if (older && part_add_older_rows(&survey->folder, part, older, &error) < 0)
            problem_add(&delta->problems, READ_UNCHECKED, delta->name, NO_SHARD,
                        "cannot be laid over %s: %s", parent->name, error.text);
    }
}

/* The parent has been judged, unless the chain is a loop. */
static void judge_link(struct survey *survey, struct found_checkpoint *delta, bool loops)
{
    const struct found_checkpoint *parent = survey_find(survey, delta->parent);
    enum read_result kind = READ_BROKEN_CHAIN;
    const char *flaw = NULL;
    if (!parent) {
        flaw = "is not here";
    } else if (loops) {
        flaw = "in turn needs it";
    } else if (checkpoint_is_damaged(parent)) {
        flaw = "cannot be restored";
    } else if (parent->problems.count) {
        flaw = "was not checked";
        kind = READ_UNCHECKED;
    } else if (!is_named_parent(&delta->parent_identity, &parent->identity)) {
        flaw = "has been replaced by another save";
    }
    if (flaw) {
        problem_add(&delta->problems, kind, delta->name, NO_SHARD, "is a delta of %s, which %s",
                    delta->parent, flaw);
        return;
    }
    delta->deltas = parent->deltas + 1;
    if (!delta->problems.count)
        add_parent_rows(survey, delta, parent);
}

void follow_chains(struct survey *survey)
{
    struct found_checkpoint *all = survey->checkpoints.items;
    AUTO_FREE enum chain_state *states = xcalloc(survey->checkpoints.count + 1, sizeof *states);
    AUTO_FREE VEC(struct found_checkpoint *) waiting = {0};
    VEC_EACH (checkpoint, &survey->checkpoints) {
        struct found_checkpoint *link = checkpoint;
        for (; link && link->parent && states[link - all] == CHAIN_UNSEEN;
             link = survey_find(survey, link->parent)) {
            states[link - all] = CHAIN_WAITING;
            VEC_PUSH(&waiting, link);
        }
        for (bool loops = link && states[link - all] == CHAIN_WAITING; waiting.count;
             loops = false) {
            link = waiting.items[--waiting.count];
            judge_link(survey, link, loops);
            states[link - all] = CHAIN_JUDGED;
        }
    }
}
