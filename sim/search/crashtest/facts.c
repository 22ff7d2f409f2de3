#include "sim/search/crashtest/facts.h"

#include <sys/param.h>
#include <xxhash.h>

struct fact_source {
    struct fact_store *store;
    path_numbering number_path;
    void *context;
};

static uint32_t intern(const struct fact_source *source, const struct disk_entry *entry)
{
    struct fact_store *store = source->store;
    int depth, path = source->number_path(source->context, entry->path, &depth);
    const struct fact fact = {path,
                              entry->mode,
                              entry->size,
                              entry->digest,
                              {entry->modified_ns, entry->changed_ns},
                              2 * depth + S_ISDIR(entry->mode)};
    uint64_t key = XXH3_64bits(&fact, sizeof fact);
    const size_t *known = digest_map_find(&store->index, key);
    if (known)
        return *known;
    digest_map_put(&store->index, key, store->facts.count);
    VEC_PUSH(&store->facts, fact);
    return store->facts.count - 1;
}

static bool describes(const struct fact *fact, const struct disk_entry *entry)
{
    return fact->digest == entry->digest && fact->size == entry->size &&
           fact->mode == entry->mode && fact->times_ns[TIME_MODIFIED] == entry->modified_ns &&
           fact->times_ns[TIME_CHANGED] == entry->changed_ns;
}

struct fact_order {
    const struct fact *facts;
    enum file_time time;
};

static int by_kin_and_time(const void *one, const void *other, void *context)
{
    const struct fact_order *order = context;
    const struct fact *a = &order->facts[*(const uint32_t *)one],
                      *b = &order->facts[*(const uint32_t *)other];
    if (a->kin != b->kin)
        return a->kin < b->kin ? -1 : 1;
    if (a->times_ns[order->time] != b->times_ns[order->time])
        return a->times_ns[order->time] < b->times_ns[order->time] ? -1 : 1;
    return a->path - b->path;
}

static void start_listing(const struct fact_source *source, const struct disk_state *state)
{
    struct fact_store *store = source->store;
    store->entries.count = 0;
    digest_map_free(&store->places);
    store->places = (struct digest_map){0};
    VEC_EACH (entry, &state->entries)
        if (!entry->ignored) {
            digest_map_put(&store->places, entry->path_digest, store->entries.count);
            VEC_PUSH(&store->entries, {entry->path_digest, intern(source, entry)});
        }
    size_t count = store->entries.count;
    store->ids.count = store->kept;
    store->current = (struct fact_set){.listing = store->ids.count, .listed = count};
    for (enum file_time time = 0; time < FILE_TIME_COUNT && count > 0; time++) {
        VEC_EACH (entry, &store->entries)
            VEC_PUSH(&store->ids, entry->fact);
        qsort_r(store->ids.items + store->ids.count - count, count, sizeof *store->ids.items,
                by_kin_and_time, &(struct fact_order){store->facts.items, time});
    }
}

/* Both are in the order of their names, so the entry after the last match is the likeliest. */
static struct listed_entry *find_listed(struct fact_store *store, uint64_t path_digest,
                                        size_t *next)
{
    if (!store->entries.items)
        return NULL;
    if (*next >= store->entries.count || store->entries.items[*next].path_digest != path_digest) {
        const size_t *place = digest_map_find(&store->places, path_digest);
        if (!place)
            return NULL;
        *next = *place;
    }
    return &store->entries.items[(*next)++];
}

/* False if the state is too unlike the current listing. */
static bool add_changes(const struct fact_source *source, const struct disk_state *state,
                        struct fact_set *set)
{
    struct fact_store *store = source->store;
    *set = store->current;
    set->changes = store->ids.count =
        MAX(store->kept, set->listing + (size_t)FILE_TIME_COUNT * set->listed);
    set->added = set->removed = 0;
    uint32_t added[MOST_FACT_CHANGES] = {0};
    size_t next = 0;
    VEC_EACH (entry, &state->entries) {
        if (entry->ignored)
            continue;
        struct listed_entry *listed = find_listed(store, entry->path_digest, &next);
        if (listed && describes(&store->facts.items[listed->fact], entry))
            listed->is_held = true;
        else if (set->added == MOST_FACT_CHANGES)
            return false;
        else
            added[set->added++] = intern(source, entry);
    }
    VEC_EACH (listed, &store->entries) {
        if (!listed->is_held) {
            if (set->removed++ == MOST_FACT_CHANGES)
                return false;
            VEC_PUSH(&store->ids, listed->fact);
        }
        listed->is_held = false;
    }
    for (size_t i = 0; i < set->added; i++)
        VEC_PUSH(&store->ids, added[i]);
    return true;
}

struct fact_set facts_of_state(struct fact_store *store, const struct disk_state *state,
                               path_numbering number_path, void *context)
{
    const struct fact_source source = {store, number_path, context};
    struct fact_set set;
    /* A state that lost nothing is the one from which its crash's others differ least. */
    bool is_intact = state->lost_names.count == 0;
    for (size_t i = 0; is_intact && i < state->entries.count; i++)
        is_intact = state->entries.items[i].loss.kind == DISK_LOST_NOTHING;
    if (!is_intact && add_changes(&source, state, &set))
        return set;
    start_listing(&source, state);
    return store->current;
}

void facts_keep(struct fact_store *store)
{
    store->kept = store->ids.count;
}

void fact_store_free(struct fact_store *store)
{
    VEC_FREE(&store->facts);
    VEC_FREE(&store->ids);
    VEC_FREE(&store->entries);
    digest_map_free(&store->index);
    digest_map_free(&store->places);
}

static bool is_removed(const struct fact_store *store, const struct fact_set *set, uint32_t id)
{
    for (size_t i = 0; i < set->removed; i++)
        if (store->ids.items[set->changes + i] == id)
            return true;
    return false;
}

size_t facts_in_order(const struct fact_store *store, const struct fact_set *set,
                      enum file_time time, uint32_t *ids)
{
    size_t count = 0;
    for (size_t i = 0; i < set->listed; i++) {
        ids[count] = store->ids.items[set->listing + (size_t)time * set->listed + i];
        count += !is_removed(store, set, ids[count]);
    }
    struct fact_order order = {store->facts.items, time};
    for (size_t i = 0; i < set->added; i++, count++) {
        uint32_t id = store->ids.items[set->changes + set->removed + i];
        size_t low = 0, high = count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (by_kin_and_time(&ids[middle], &id, &order) < 0)
                low = middle + 1;
            else
                high = middle;
        }
        memmove(ids + low + 1, ids + low, (count - low) * sizeof id);
        ids[low] = id;
    }
    return count;
}
