#include "sim/search/crashtest/view.h"

#include <xxhash.h>

#include "runtime/base/rng.h"

static uint8_t flags_of(const struct plan *plan, const struct plan_path *path,
                        const struct read_set *reads, const uint8_t *view)
{
    if (reads->incomplete)
        return VIEW_ALL;
    uint8_t flags = 0;
    if (read_set_has(reads, ACCESS_STATUS, path->text))
        flags |= VIEW_NAME | VIEW_STATUS;
    if (read_set_has(reads, ACCESS_CONTENT, path->text) ||
        read_set_has(reads, ACCESS_DATA, path->text))
        flags |= VIEW_NAME | VIEW_STATUS | VIEW_CONTENT;
    /* The folder around {dir} is in no state, so we would not know if it was listed. */
    if (path->parent == NO_PATH)
        return flags | VIEW_NAME | VIEW_REACHED;
    if (!(view[path->parent] & VIEW_REACHED))
        return flags;
    if (read_set_has(reads, ACCESS_NAME, strrchr(path->text, '/') + 1))
        flags |= VIEW_NAME | VIEW_REACHED;
    if (read_set_has(reads, ACCESS_LISTING, plan->paths.items[path->parent].text))
        flags |= VIEW_NAME;
    return flags;
}

void view_from_read_set(const struct plan *plan, const struct read_set *reads, uint8_t *view)
{
    for (size_t id = 0; id < plan->paths.count; id++)
        view[id] = flags_of(plan, &plan->paths.items[id], reads, view);
}

/* What a resume with these flags sees of one entry, apart from its times. */
static uint64_t seen_digest(const struct fact *fact, uint8_t flags)
{
    if (!(flags & VIEW_NAME))
        return 0;
    uint64_t digest =
        rng_derive((uint64_t)fact->path << 32 | fact->mode, flags & VIEW_STATUS ? fact->size : 0);
    return flags & VIEW_CONTENT || S_ISLNK(fact->mode) ? rng_derive(fact->digest, digest) : digest;
}

/*
 * Programs use mtimes or ctimes to pick the newest of several checkpoints. So what counts is the
 * order of each among kin.
 */
uint64_t view_digest(const struct plan *plan, const uint8_t *view, const struct crash_state *state)
{
    uint32_t *ids = xmalloc((state->facts.listed + state->facts.added + 1) * sizeof *ids);
    uint64_t contents = 0, order = 0;
    for (enum file_time time = 0; time < FILE_TIME_COUNT; time++) {
        size_t count = facts_in_order(&plan->facts, &state->facts, time, ids), dated = 0;
        for (size_t i = 0; i < count; i++) {
            const struct fact *fact = &plan->facts.facts.items[ids[i]];
            uint8_t flags = view ? view[fact->path] : VIEW_ALL;
            if (time == TIME_MODIFIED)
                contents += seen_digest(fact, flags);
            if ((flags & VIEW_NAME) && (flags & VIEW_STATUS))
                ids[dated++] = fact->path;
        }
        order = XXH3_64bits_withSeed(ids, dated * sizeof *ids, order);
    }
    free(ids);
    return rng_derive(contents, order);
}
