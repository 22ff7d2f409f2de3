/*
 * Whether stored pieces cover every weight and row of one moment. The moment is the state that the
 * harness saw in each ps when that ps gave it to the save. The files may come from any saves.
 * A chain of deltas holds, of each row of a table, the newest copy that any of its links has.
 */
#include <inttypes.h>

#include "runtime/base/rng.h"
#include "sim/check/ledger.h"
#include "sim/history/pieces.h"

char *coverage_find_torn_moment(const struct save *save)
{
    const struct record *first = NULL;
    for (int ps = 0; ps < (int)save_shards(save); ps++) {
        const struct record *taken = save->taken[ps];
        if (!taken)
            continue;
        first = first ? first : taken;
        const struct progress *one = &first->state->progress;
        const struct progress *other = &taken->state->progress;
        if (one->step != other->step)
            return xasprintf("ps/%d gave it step %" PRId64 ", and ps/%d step %" PRId64, first->role,
                             one->step, ps, other->step);
        if (memcmp(&one->data, &other->data, sizeof one->data) != 0)
            return xasprintf("at step %" PRId64
                             ", ps/%d and ps/%d had applied different micro-batches",
                             one->step, first->role, ps);
    }
    return NULL;
}

static char *find_absent_shard(const struct save *save)
{
    const struct session *session = save->session;
    for (int ps = 0; ps < (int)save_shards(save); ps++) {
        if (save->taken[ps])
            continue;
        const struct observed *state =
            session->ps_states[ps].count > 0 ? last_state(&session->ps_states[ps])->state : NULL;
        for (size_t i = 0; i < session->job->model.params.count; i++)
            if (!state || state->params[i].held)
                return xasprintf("ps/%d gave nothing to the save", ps);
    }
    return NULL;
}

static bool is_piece_of(const struct stored_piece *piece, struct param_state state)
{
    return state.held && piece->rows == state.rows && piece->digest == state.values;
}

/* What the files hold of each parameter. */
struct piece_counts {
    int64_t *rows; /* by parameter, whatever their values */
    bool *found;   /* by parameter and ps: some piece is exactly that ps's part */
};

static void tally_piece(const struct save *save, const struct stored_piece *piece,
                        struct piece_counts *tally)
{
    size_t shards = save_shards(save);
    bool whole = is_piece_of(piece, param_total(save->taken, shards, piece->param));
    tally->rows[piece->param] += piece->rows;
    for (size_t ps = 0; ps < shards; ps++)
        tally->found[piece->param * shards + ps] |=
            whole || is_piece_of(piece, param_total(&save->taken[ps], 1, piece->param));
}

/* The table as a whole, with each row from the first of the files that has it. */
static struct stored_piece overlay_rows(const record_list *files, size_t param)
{
    struct stored_piece table = {param};
    AUTO(digest_map_free) struct digest_map seen = {0};
    VEC_EACH (wrote, files) {
        const struct stored_file *file = (*wrote)->data;
        for (size_t i = 0; file && i < file->row_count; i++) {
            const struct stored_row *row = &stored_rows(file)[i];
            uint64_t key = rng_derive(0, row->id);
            if (row->param != param || digest_map_find(&seen, key))
                continue;
            digest_map_put(&seen, key, i);
            table.rows++;
            table.digest += row->digest;
        }
    }
    return table;
}

static struct piece_counts tally_pieces(const struct save *save, const record_list *files)
{
    const struct model *model = &save->session->job->model;
    size_t params = model->params.count;
    size_t shards = save_shards(save);
    struct piece_counts tally = {xcalloc(params, sizeof *tally.rows),
                                 xcalloc(params * shards, sizeof *tally.found)};
    VEC_EACH (wrote, files) {
        const struct stored_file *file = (*wrote)->data;
        for (size_t i = 0; file && i < file->count; i++)
            if (!save->parent || (record_same_plan(*wrote, save->began) &&
                                  !model->params.items[file->pieces[i].param].table))
                tally_piece(save, &file->pieces[i], &tally);
    }
    for (size_t i = 0; save->parent && i < params; i++) {
        if (model->params.items[i].table) {
            struct stored_piece table = overlay_rows(files, i);
            tally_piece(save, &table, &tally);
        }
    }
    return tally;
}

static char *find_gap_in(const struct save *save, const struct piece_counts *tally, size_t param,
                         bool by_value)
{
    const char *name = save->session->job->model.params.items[param].name;
    size_t shards = save_shards(save);
    int64_t due = param_total(save->taken, shards, param).rows;
    if (tally->rows[param] == 0 && due > 0)
        return xasprintf("no file holds %s", name);
    if (tally->rows[param] < due)
        return xasprintf("its files%s hold %" PRId64 " of the %" PRId64 " rows of %s",
                         save->parent ? " and its parents'" : "", tally->rows[param], due, name);
    if (by_value && save->parent && save->session->job->model.params.items[param].table &&
        due > 0 && !tally->found[param * shards])
        return xasprintf("applied to %s, it does not give the rows that %s had at step %" PRId64,
                         save->parent->began->name, name, save->began->step);
    for (size_t ps = 0; by_value && ps < shards; ps++)
        if (param_total(&save->taken[ps], 1, param).rows > 0 && !tally->found[param * shards + ps])
            return xasprintf("no file holds %s as ps/%zu had it at step %" PRId64, name, ps,
                             save->taken[ps]->state->progress.step);
    return NULL;
}

static char *find_gap(const struct save *save, const record_list *files, const struct model *wanted,
                      bool by_value)
{
    char *gap = find_absent_shard(save);
    const struct model *model = &save->session->job->model;
    struct piece_counts tally = tally_pieces(save, files);
    for (size_t i = 0; !gap && i < model->params.count; i++)
        if (wanted == model || model_find(wanted, model->params.items[i].name) >= 0)
            gap = find_gap_in(save, &tally, i, by_value);
    free(tally.rows);
    free(tally.found);
    return gap;
}

char *coverage_find_gap(const struct save *save, const record_list *files)
{
    char *gap = find_gap(save, files, &save->session->job->model, true);
    return gap ? gap : coverage_find_torn_moment(save);
}

char *coverage_find_missing_rows(const struct save *save, const record_list *files,
                                 const struct model *wanted)
{
    return find_gap(save, files, wanted, false);
}
