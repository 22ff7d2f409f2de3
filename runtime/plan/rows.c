/* What follows from a plan's text alone: the state of each row, and the files of the manifest. */
#include "runtime/plan/ops.h"

unsigned row_items(const struct row *row, unsigned allowed)
{
    unsigned items = row->state & allowed;
    if (row->state & STATE_WEIGHTS || !(items & (STATE_OPTIMIZER | STATE_VERSIONS)))
        return items;
    return items | (allowed & STATE_DENSE ? STATE_FOR_DENSE : 0) |
           (allowed & STATE_TABLES ? STATE_FOR_TABLES : 0);
}

bool row_covers(const struct row *row, const struct param *param)
{
    return !(row->state & STATE_WEIGHTS) || row->state & param_item(param);
}

/* The template of a written file after the renames that follow. The caller frees it. */
static char *final_path(const plan *save, const struct row *row)
{
    char *path = xstrdup(row->path);
    while (++row < save->items + save->count) {
        if (row->op != OP_RENAME)
            continue;
        size_t length = strlen(row->path);
        if (strncmp(path, row->path, length) != 0 || (path[length] && path[length] != '/'))
            continue;
        char *renamed = xasprintf("%s%s", row->to, path + length);
        free(path);
        path = renamed;
    }
    return path;
}

static bool ends_up_at(const struct protocol *protocol, const struct row *row, const char *template)
{
    AUTO_FREE char *path = final_path(&protocol->save, row);
    return strcmp(path, template) == 0;
}

const struct row *row_listed(const struct protocol *protocol)
{
    enum { ANY_STATE, WEIGHTS, LAYOUT_SHARD } best = ANY_STATE;
    const char *shard = protocol->layout.shard;
    const struct row *listed = NULL;
    VEC_EACH (row, &protocol->save) {
        if (row->op != OP_WRITE || row->content != CONTENT_STATE)
            continue;
        unsigned rank = row->state & STATE_WEIGHTS ? WEIGHTS : ANY_STATE;
        if (shard && ends_up_at(protocol, row, shard))
            rank = LAYOUT_SHARD;
        if (rank >= best) {
            best = rank;
            listed = row;
        }
    }
    return listed;
}

bool row_reads_listed(const struct protocol *protocol, const struct row *row)
{
    /* A manifest has one entry for each shard, which cannot stand for several files. */
    if (strstr(row->path, "{param}"))
        return false;
    const char *shard = protocol->layout.shard;
    const struct row *listed = row_listed(protocol);
    return (shard && strcmp(row->path, shard) == 0) ||
           (listed && ends_up_at(protocol, listed, row->path));
}
