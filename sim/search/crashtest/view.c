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

struct dated {
    int64_t kin, modified_ns, path;
};

static int by_kin_and_time(const void *one, const void *other)
{
    const struct dated *a = one, *b = other;
    if (a->kin != b->kin)
        return a->kin < b->kin ? -1 : 1;
    if (a->modified_ns != b->modified_ns)
        return a->modified_ns < b->modified_ns ? -1 : 1;
    return (int)(a->path - b->path);
}

/*
 * Programs use times to pick the newest of several checkpoints. So what counts is the order among
 * kin: things of one kind, at one depth.
 */
uint64_t view_digest(const struct plan *plan, const uint8_t *view, const struct crash_state *state)
{
    VEC(struct dated) dated = {0};
    uint64_t digest = 0;
    for (size_t i = 0; i < state->fact_count; i++) {
        const struct fact *fact =
            &plan->facts.items[plan->state_facts.items[state->first_fact + i]];
        uint8_t flags = view ? view[fact->path] : VIEW_ALL;
        if (!(flags & VIEW_NAME))
            continue;
        const uint64_t seen[] = {fact->path, fact->mode, flags & VIEW_STATUS ? fact->size : 0,
                                 flags & VIEW_CONTENT || S_ISLNK(fact->mode) ? fact->digest : 0};
        digest = XXH3_64bits_withSeed(seen, sizeof seen, digest);
        if (flags & VIEW_STATUS)
            *VEC_ADD(&dated) =
                (struct dated){2 * plan->paths.items[fact->path].depth + S_ISDIR(fact->mode),
                               fact->modified_ns, fact->path};
    }
    VEC_SORT(&dated, by_kin_and_time);
    VEC_EACH (one, &dated)
        digest = rng_derive(digest, one->path);
    VEC_FREE(&dated);
    return digest;
}
