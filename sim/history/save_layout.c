/* Learning from an uninterrupted run how its saves are laid out. */
#include "runtime/base/rng.h"
#include "sim/base/text.h"
#include "sim/history/name_pattern.h"
#include "sim/history/save_pieces.h"
#include "sim/history/save_slots.h"

/* The values that one number of a shape takes over the run. */
struct number_values {
    uint64_t first;
    size_t distinct;
    bool returned; /* the first value has come again since the latest new one */
};

struct shape_values {
    size_t files;
    struct number_values numbers[MOST_NAME_NUMBERS];
};

static struct name_series *series_for(struct save_layout *layout, uint64_t shape, bool is_folder)
{
    struct digest_map *map = is_folder ? &layout->folders : &layout->files;
    const size_t *index = digest_map_find(map, shape);
    if (index)
        return &layout->series.items[*index];
    digest_map_put(map, shape, layout->series.count);
    *VEC_ADD(&layout->series) = (struct name_series){shape, .is_folder = is_folder};
    return &layout->series.items[layout->series.count - 1];
}

/* A shard's number goes through the same values in each save. A step never comes back. */
static bool advances(const struct number_values *values, size_t files)
{
    return values->distinct > 1 && !(values->returned && 2 * values->distinct <= files);
}

static void learn_files(struct save_layout *layout, const placed_files *placed)
{
    VEC(struct shape_values) shapes = {0};
    struct digest_map seen = {0};
    VEC_EACH (file, placed) {
        struct name_pattern pattern;
        name_pattern_of(file->name->path, strlen(file->name->path), &pattern);
        const struct name_series *series = series_for(layout, pattern.shape, false);
        size_t index = series - layout->series.items;
        struct shape_values *shape = index < shapes.count ? &shapes.items[index] : VEC_ADD(&shapes);
        shape->files++;
        for (int i = 0; i < pattern.count; i++) {
            struct number_values *values = &shape->numbers[i];
            uint64_t value = pattern.numbers[i].value;
            uint64_t key = rng_derive(rng_derive(pattern.shape, i), value);
            bool is_new = !digest_map_find(&seen, key);
            digest_map_put(&seen, key, 0);
            values->first = values->distinct == 0 ? value : values->first;
            values->distinct += is_new;
            values->returned = !is_new && (values->returned || value == values->first);
        }
    }
    for (size_t index = 0; index < shapes.count; index++)
        for (int i = 0; i < MOST_NAME_NUMBERS; i++)
            if (advances(&shapes.items[index].numbers[i], shapes.items[index].files))
                layout->series.items[index].advancing |= 1U << i;
    VEC_FREE(&shapes);
    digest_map_free(&seen);
}

static void learn_folder(struct save_layout *layout, const struct version_name *name)
{
    struct name_pattern pattern;
    name_pattern_of(name->path, strlen(name->path), &pattern);
    uint32_t advancing = series_for(layout, pattern.shape, false)->advancing;
    size_t length = name->folder_length;
    for (int i = 0; i < pattern.count; i++) {
        const char *slash = strchr(name->path + pattern.numbers[i].start, '/');
        if (slash && advancing >> i & 1)
            length = slash - name->path;
    }
    if (length == 0)
        return;
    name_pattern_of(name->path, length, &pattern);
    uint32_t own = (uint32_t)((1ULL << pattern.count) - 1);
    series_for(layout, pattern.shape, true)->advancing |= advancing & own;
}

/* One shard of a series stands for all of them. */
struct series_count {
    uint64_t slot, size;
    size_t pieces, last_done;
};

static struct series_count *count_series(const struct save_layout *layout,
                                         const save_pieces *pieces)
{
    struct series_count *counts = xcalloc(layout->series.count + 1, sizeof *counts);
    VEC_EACH (piece, pieces) {
        struct series_count *count = &counts[piece->series];
        count->slot = count->pieces == 0 ? piece->slot : count->slot;
        count->pieces += piece->slot == count->slot;
        count->size += piece->size;
        count->last_done = piece->done;
    }
    return counts;
}

/* Being read counts most, then repeating, and then the bytes in all. */
static bool is_better_main(const struct name_series *a, const struct series_count *a_count,
                           const struct name_series *b, const struct series_count *b_count)
{
    if (a->is_read != b->is_read)
        return a->is_read;
    if ((a_count->pieces > 1) != (b_count->pieces > 1))
        return a_count->pieces > 1;
    return a_count->size > b_count->size;
}

/* A file that lists the saves can be larger than a small model, but its name tells none apart. */
static int naming_series(const struct save_layout *layout, const struct series_count *counts)
{
    const struct name_series *series = layout->series.items;
    if (layout->main < 0 || series[layout->main].advancing)
        return layout->main;
    int best = layout->main;
    for (int i = 0; i < (int)layout->series.count; i++)
        if (series[i].advancing && series[i].is_read && series[i].in_step &&
            !series[layout->main].is_folder &&
            (best == layout->main || counts[i].size > counts[best].size))
            best = i;
    return best;
}

/* Gives the number of saves. */
static size_t learn_roles(struct save_layout *layout, const save_pieces *pieces)
{
    struct series_count *counts = count_series(layout, pieces);
    struct name_series *series = layout->series.items;
    for (int i = 0; i < (int)layout->series.count; i++)
        if (counts[i].size > 0 &&
            (layout->main < 0 ||
             is_better_main(&series[i], &counts[i], &series[layout->main], &counts[layout->main])))
            layout->main = i;
    size_t saves = layout->main < 0 ? 0 : counts[layout->main].pieces;
    for (size_t i = 0; i < layout->series.count && saves > 0; i++) {
        size_t count = counts[i].pieces;
        series[i].in_step = count == saves;
        series[i].in_saves = series[i].is_read
                                 ? count > 1 || count == saves
                                 : series[i].in_step && (count > 1 || (int)i == layout->main);
        series[i].trails = counts[i].last_done >= counts[layout->main].last_done;
    }
    layout->naming = naming_series(layout, counts);
    free(counts);
    return saves;
}

/* A file is temporary unless one of its shape is read, or is there at the end. */
static void learn_lasting(struct save_layout *layout, const file_versions *versions,
                          const strings *read, bool all)
{
    VEC_EACH (path, read) {
        AUTO_FREE char *merged = save_slots_path(&layout->slots, *path);
        digest_map_put(&layout->read, name_shape(merged), 0);
        /* Beside a file that is updated in place, one that does not remain is its journal. */
        if (!layout->split)
            digest_map_put(&layout->lasting, name_shape(merged), 0);
    }
    VEC_EACH (version, versions)
        if (version->remains || all)
            digest_map_put(&layout->lasting,
                           name_shape(version->names.items[version->names.count - 1].path), 0);
}

static size_t learn(struct save_layout *layout, struct op_range run, const char *folder,
                    const strings *read, const char *scratch, bool split, bool all_last)
{
    *layout = (struct save_layout){xstrdup(folder), .main = -1, .split = split};
    file_versions versions;
    placed_files placed;
    save_pieces pieces;
    if (scratch)
        save_slots_find(run, scratch, &layout->slots);
    file_versions_find(run, split, &versions);
    save_slots_merge(&layout->slots, &versions);
    learn_lasting(layout, &versions, read, all_last);
    files_place(layout, &versions, &placed);
    learn_files(layout, &placed);
    VEC_EACH (file, &placed)
        learn_folder(layout, file->name);
    pieces_form(layout, &placed, &pieces);
    size_t saves = 0;
    if (layout->series.items) {
        VEC_EACH (file, &placed)
            if (digest_map_find(&layout->read, name_shape(file->name->path)))
                layout->series.items[pieces.items[file->piece].series].is_read = true;
        saves = learn_roles(layout, &pieces);
    }
    VEC_FREE(&pieces);
    VEC_FREE(&placed);
    file_versions_free(&versions);
    return saves;
}

static void learn_required(struct save_layout *layout, struct op_range run)
{
    real_saves saves;
    saves_find(layout, run, &saves);
    strings names = {0};
    VEC_EACH (save, &saves)
        VEC_EACH (file, &save->files)
            VEC_PUSH(&names, xstrdup(file->name));
    strings_sort(&names);
    for (size_t i = 0; i + saves.count <= names.count && saves.count > 0; i++)
        if (strcmp(names.items[i], names.items[i + saves.count - 1]) == 0)
            VEC_PUSH(&layout->required, xstrdup(names.items[i]));
    strings_free(&names);
    saves_free(&saves);
}

/* A file that is written again and again, as the best model so far is, is no final one. */
static void learn_finals(struct save_layout *layout, struct op_range run)
{
    AUTO(saves_free) real_saves saves;
    saves_find(layout, run, &saves);
    if (saves.count == 0)
        return;
    file_versions versions;
    file_versions_find(run, layout->split, &versions);
    strings early = {0};
    VEC_EACH (version, &versions)
        if (version->first_op < saves.items[saves.count - 1].first)
            VEC_PUSH(&early, xstrdup(version->names.items[version->names.count - 1].path));
    names_sort_unique(&early);
    AUTO(save_free) struct real_save outputs;
    saves_find_outputs(layout, run, &outputs);
    VEC_EACH (file, &outputs.files)
        if (names_find(&early, file->path) < 0)
            VEC_PUSH(&layout->finals, xstrdup(file->path));
    strings_free(&early);
    file_versions_free(&versions);
}

static bool has_remaining_save(const struct save_layout *layout, struct op_range run)
{
    AUTO(saves_free) real_saves saves;
    saves_find(layout, run, &saves);
    VEC_EACH (save, &saves)
        VEC_EACH (file, &save->files)
            if (disk_lookup(run.log, file->path) != DISK_NO_NODE)
                return true;
    return false;
}

void save_layout_learn(struct save_layout *layout, struct op_range uninterrupted,
                       const char *folder, const strings *read, const char *scratch)
{
    size_t saves = learn(layout, uninterrupted, folder, read, scratch, false, false);
    /*
     * If nothing repeats, then either the program removes its saves when it ends, which matters
     * only while no read is known, or it updates a file that it reads without emptying it.
     * What repeats and never remains may be the journal of such a file.
     */
    if (saves < 2 || (read->count > 0 && !has_remaining_save(layout, uninterrupted))) {
        struct save_layout other;
        bool knows_reads = read->count > 0;
        size_t found = learn(&other, uninterrupted, folder, read, NULL, knows_reads, !knows_reads);
        if (found >= 2 && (saves < 2 || found == saves)) {
            save_layout_free(layout);
            *layout = other;
        } else {
            save_layout_free(&other);
        }
    }
    learn_required(layout, uninterrupted);
    learn_finals(layout, uninterrupted);
}

/* The series that a file at that path would be saved with, or NULL. */
static struct name_series *find_saved_series(const struct save_layout *layout, const char *actual)
{
    AUTO_FREE char *path = save_slots_path(&layout->slots, actual);
    for (size_t length = strlen(path); length > 0; length--) {
        struct name_pattern pattern;
        if (path[length] && path[length] != '/')
            continue;
        name_pattern_of(path, length, &pattern);
        const size_t *series =
            digest_map_find(path[length] ? &layout->folders : &layout->files, pattern.shape);
        if (series && layout->series.items[*series].in_saves)
            return &layout->series.items[*series];
    }
    return NULL;
}

void save_layout_leave_out(struct save_layout *layout, struct op_range uninterrupted,
                           const char *path)
{
    struct name_series *series = find_saved_series(layout, path);
    if (!series || series->is_read || series == &layout->series.items[layout->main])
        return;
    series->in_saves = false;
    strings_free(&layout->required);
    learn_required(layout, uninterrupted);
}

bool save_layout_may_hold(const struct save_layout *layout, const char *actual)
{
    return find_saved_series(layout, actual) != NULL;
}

void save_layout_free(struct save_layout *layout)
{
    free(layout->folder);
    VEC_FREE(&layout->series);
    digest_map_free(&layout->files);
    digest_map_free(&layout->folders);
    digest_map_free(&layout->lasting);
    digest_map_free(&layout->read);
    strings_free(&layout->slots);
    strings_free(&layout->required);
    strings_free(&layout->finals);
}
