/* The source of a warm start, and the same folder with another save to start from. */
#include "sim/check/real/judging.h"
#include "sim/check/saves/internal.h"

const struct real_training *source_find(const struct real_judge *judge,
                                        const struct judged_launch *launch)
{
    const struct start *start = &launch->real->spec->job.start;
    for (size_t i = judge->trainings.count; start->from.count > 0 && i-- > 0;) {
        const struct real_training *training = judge->trainings.items[i];
        if (training != launch->training && training->saves.count > 0 &&
            strcmp(training->dir, start->from.items[0].dir) == 0)
            return training;
    }
    return NULL;
}

const struct whole_save *source_save_loaded(const struct real_training *source,
                                            const struct real_launch *warm)
{
    const struct whole_save *loaded = NULL;
    size_t most = 0;
    /* A pointer that was read counts for every save alike. */
    VEC_EACH (save, &source->saves) {
        size_t read = 0;
        VEC_EACH (path, &save->paths)
            read += strings_index(&warm->read, *path) >= 0;
        if (!save->is_damaged && read >= most) {
            loaded = save;
            most = read;
        }
    }
    return loaded;
}

static bool has_other_weights(const struct save_reference *source, int number, int other)
{
    struct save_comparison found =
        save_compare(source, number, reference_save(source, other), false);
    VEC_FREE(&found.differences);
    return found.trained_different > 0 || !save_reference_is_deterministic(source);
}

static struct disk_entry *find_entry(const struct disk_state *state, const char *path)
{
    VEC_EACH (entry, &state->entries)
        if (strcmp(entry->path, path) == 0)
            return entry;
    return NULL;
}

/* Gives the files of one save the content of their namesakes in another of the same launch. */
static bool swap_files(const struct real_training *source, struct op_range ops,
                       const struct whole_save *loaded, const struct whole_save *other,
                       struct disk_state *state)
{
    AUTO(saves_free) real_saves found;
    saves_find(source->reference->layout, ops, &found);
    if (loaded->found_at >= found.count || other->found_at >= found.count)
        return false;
    const struct real_save *donor = &found.items[other->found_at];
    AUTO(disk_state_free) struct disk_state then;
    disk_state_after(ops.log, donor->whole, &then);
    disk_state_after(ops.log, ops.end, state);
    bool swapped = false;
    VEC_EACH (file, &found.items[loaded->found_at].files)
        VEC_EACH (namesake, &donor->files) {
            struct disk_entry *entry = find_entry(state, file->path);
            const struct disk_entry *given = find_entry(&then, namesake->path);
            /* A pointer has the same path in both, and must go on naming this save. */
            if (strcmp(file->name, namesake->name) != 0 ||
                strcmp(file->path, namesake->path) == 0 || !entry || !given ||
                !S_ISREG(entry->mode) || !S_ISREG(given->mode))
                continue;
            entry->node = given->node;
            entry->size = given->size;
            entry->digest = given->digest;
            swapped = true;
        }
    return swapped;
}

const struct whole_save *source_change(const struct run *run, const struct real_training *source,
                                       const struct whole_save *loaded, enum source_change change,
                                       struct disk_state *state)
{
    const struct whole_save *first = NULL, *last = NULL;
    VEC_EACH (save, &source->saves) {
        bool fits = change == SOURCE_SWAPPED ? save->launch == loaded->launch
                                             : save->number < loaded->number;
        if (fits && has_other_weights(&source->reference->saves, loaded->number, save->number) &&
            save->number != loaded->number) {
            first = first ?: save;
            last = save;
        }
    }
    const struct whole_save *other = change != SOURCE_ENDS_LATE ? first
                                     : last != first            ? last
                                                                : NULL;
    if (!other)
        return NULL;
    struct op_range ops = run->real->launches.items[other->launch].ops;
    if (change == SOURCE_SWAPPED)
        return swap_files(source, ops, loaded, other, state) ? other : NULL;
    disk_state_after(ops.log, other->rest, state);
    return other;
}

int source_looks_the_same(struct real_judge *judge, const struct real_launch *warm,
                          const struct disk_state *state)
{
    AUTO(disk_state_free) struct disk_state found;
    disk_state_after(warm->ops.log, warm->ops.first, &found);
    VEC_EACH (path, &warm->read) {
        const struct disk_entry *read = find_entry(&found, *path),
                                *other = find_entry(state, *path);
        if (!read || S_ISDIR(read->mode))
            continue;
        if (!other || read->size != other->size)
            return 0;
        uint64_t digests[2];
        if (entry_digest(judge, &found, read, &digests[0]) < 0 ||
            entry_digest(judge, state, other, &digests[1]) < 0)
            return -1;
        if (digests[0] != digests[1])
            return 0;
    }
    return warm->read.count > 0;
}
