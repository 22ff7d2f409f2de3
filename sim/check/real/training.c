/* Which saves a training has made, and which of them a launch finds in its folder. */
#include "sim/base/fs.h"
#include "sim/base/text.h"
#include "sim/check/real/judging.h"
#include "sim/check/saves/internal.h"
#include "sim/target/fault_type.h"

static bool lies_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strcmp(folder, ".") == 0 ||
           (starts_with(path, folder) && (path[length] == '/' || !path[length]));
}

bool path_is_in(const struct launch *spec, const char *path, const char *dir)
{
    const char *past_host = strchr(path, '/');
    if (spec->storage == STORAGE_LOCAL)
        return past_host && lies_within(past_host + 1, dir);
    return lies_within(path, dir);
}

int entry_digest(struct real_judge *judge, const struct disk_state *state,
                 const struct disk_entry *entry, uint64_t *digest)
{
    if (disk_content_write(state->log, entry->node, state->after, judge->scratch, judge->error) <
            0 ||
        fs_digest_path(judge->scratch, digest, judge->error) < 0)
        return -1;
    return fs_remove_tree(judge->scratch, judge->error);
}

int launch_digest_files(struct real_judge *judge, struct judged_launch *launch)
{
    const struct real_launch *real = launch->real;
    const struct launch *spec = &judge->run->scenario->launches.items[launch->index];
    AUTO(disk_state_free) struct disk_state found;
    disk_state_after(real->ops.log, real->ops.first, &found);
    VEC_EACH (entry, &found.entries) {
        if (S_ISDIR(entry->mode) || !path_is_in(spec, entry->path, spec->job.checkpoint.dir))
            continue;
        uint64_t digest;
        if (entry_digest(judge, &found, entry, &digest) < 0)
            return -1;
        VEC_PUSH(&launch->facts.held, digest);
        if (strings_index(&real->read, entry->path) >= 0)
            VEC_PUSH(&launch->facts.read, digest);
    }
    return 0;
}

struct real_training *training_found(const struct real_judge *judge,
                                     const struct judged_launch *launch)
{
    const char *dir = run_job(judge->run, launch->index)->checkpoint.dir;
    struct real_training *moved = NULL;
    for (size_t i = judge->trainings.count; i-- > 0;) {
        struct real_training *training = judge->trainings.items[i];
        if (strcmp(training->dir, dir) == 0)
            return training;
        VEC_EACH (entry, &training->catalog)
            if (!moved && file_digests_have(&launch->facts.held, entry->digest))
                moved = training;
    }
    return moved;
}

static bool has_file_within(const struct whole_save *save, const char *folder)
{
    VEC_EACH (path, &save->paths)
        if (lies_within(*path, folder))
            return true;
    return false;
}

void training_note_damage(struct real_training *training, const struct real_launch *launch)
{
    VEC_EACH (damaged, &launch->damaged) {
        if (launch->spec->before.items[damaged->index].type->search.family != FAMILY_DAMAGE ||
            !path_is_in(launch->spec, damaged->path, training->dir))
            continue;
        training->is_damaged = true;
        /* Saves may share a name, as they do a pointer's. The file is then the last one's. */
        for (size_t i = training->saves.count; i-- > 0;)
            if (has_file_within(&training->saves.items[i], damaged->path)) {
                training->saves.items[i].is_damaged = true;
                break;
            }
        /* What the scenario took away, the job does not owe. */
        VEC_EACH (save, &training->saves)
            save->is_acknowledged = false;
    }
}

bool save_is_whole(const struct save_reference *reference, int number,
                   const struct save_parts *save, bool must_agree)
{
    if (number < 1 || number > reference_count(reference))
        return false;
    struct save_comparison found = save_compare(reference, number, save, false);
    bool whole =
        !must_agree || (found.findings == 0 && found.counters_ahead + found.counters_behind == 0);
    VEC_EACH (difference, &found.differences)
        whole &= difference->actual || !difference->is_read;
    VEC_FREE(&found.differences);
    return whole;
}

void training_add_saves(struct real_training *training, const struct judged_launch *launch,
                        bool power_was_lost)
{
    const struct save_reference *reference = &training->reference->saves;
    const struct real_launch *real = launch->real;
    real_saves found;
    saves_find(training->reference->layout, real->ops, &found);
    /* The marks are of the saves that the launch's own baseline found, which may be others. */
    bool has_marks = real->marks.count == found.count;
    int *numbers = launch->judgement.numbers;
    for (size_t i = 0; i < launch->saves.saves.count; i++) {
        const struct save_parts *saved = &launch->saves.saves.items[i];
        const struct real_save *save = &found.items[saved->found_at];
        const struct save_mark *mark = has_marks ? &real->marks.items[saved->found_at] : NULL;
        int number = numbers[i] ?: mark ? mark->number : EXTRA_SAVE;
        bool is_last = saved->found_at + 1 == found.count;
        bool is_cut = is_last && real->outcome != OUTCOME_COMPLETED;
        if (!save->has_all_names || (is_cut && mark && !mark->is_whole) ||
            !save_is_whole(reference, number, saved, numbers[i] == EXTRA_SAVE))
            continue;
        numbers[i] = number;
        struct whole_save *made = VEC_ADD(&training->saves);
        *made = (struct whole_save){number,
                                    launch->index,
                                    xstrdup(save->label),
                                    saved->found_at,
                                    save->rest,
                                    .is_acknowledged =
                                        !power_was_lost || !is_last || save->rest > save->end};
        for (size_t file = 0; file < save->files.count; file++)
            if (save->files.items[file].is_read) {
                VEC_PUSH(&made->paths, xstrdup(save->files.items[file].path));
                VEC_PUSH(&made->digests, saved->files.items[file].digest);
            }
    }
    saves_free(&found);
    save_catalog_add(&training->catalog, reference, &launch->saves, numbers);
    parting_save_note(training, launch);
}

/* Every save writes a pointer again, so an earlier save is intact without its own. */
static bool is_shared(const struct real_training *training, const struct whole_save *save,
                      const char *path)
{
    VEC_EACH (other, &training->saves)
        if (other->number != save->number && strings_index(&other->paths, path) >= 0)
            return true;
    return false;
}

static bool is_intact(const struct real_training *training, const struct whole_save *save,
                      const file_digests *held)
{
    /* If the power failed before the job had gone on, the pointer may be all that was lost. */
    bool needs_pointer = !save->is_acknowledged && !training->is_damaged;
    for (size_t i = 0; i < save->paths.count; i++)
        if (!file_digests_have(held, save->digests.items[i]) &&
            (needs_pointer || !is_shared(training, save, save->paths.items[i])))
            return false;
    return !save->is_damaged && catalog_has_whole(&training->catalog, held, save->number);
}

const struct whole_save *training_newest_intact(const struct real_training *training,
                                                const file_digests *held, int limit)
{
    const struct whole_save *newest = NULL;
    VEC_EACH (save, &training->saves)
        if (save->number < limit && (!newest || save->number >= newest->number) &&
            is_intact(training, save, held))
            newest = save;
    return newest;
}

const struct whole_save *training_newest_acknowledged(const struct real_training *training)
{
    const struct whole_save *newest = NULL;
    VEC_EACH (save, &training->saves)
        if (save->is_acknowledged && (!newest || save->number >= newest->number))
            newest = save;
    return newest;
}

void training_free(struct real_training *training)
{
    VEC_EACH (save, &training->saves) {
        free(save->label);
        strings_free(&save->paths);
        VEC_FREE(&save->digests);
    }
    VEC_FREE(&training->saves);
    VEC_FREE(&training->catalog);
    parting_save_free(&training->parting);
    free(training);
}
