#include "sim/history/saves.h"

#include <sys/param.h>

#include "runtime/base/rng.h"
#include "sim/base/fs.h"
#include "sim/disk/crash.h"
#include "sim/history/name_pattern.h"
#include "sim/history/save_pieces.h"
#include "sim/history/save_slots.h"

#define NO_SAVE SIZE_MAX

struct save_finder {
    const struct save_layout *layout;
    file_versions versions;
    placed_files placed;
    save_pieces pieces;
};

static void finder_start(struct save_finder *finder, const struct save_layout *layout,
                         struct op_range run)
{
    finder->layout = layout;
    file_versions_find(run, layout->split, &finder->versions);
    save_slots_merge(&layout->slots, &finder->versions);
    files_place(layout, &finder->versions, &finder->placed);
    pieces_form(layout, &finder->placed, &finder->pieces);
}

static void finder_free(struct save_finder *finder)
{
    VEC_FREE(&finder->pieces);
    VEC_FREE(&finder->placed);
    file_versions_free(&finder->versions);
}

static size_t count_slot(const save_pieces *pieces, uint64_t slot)
{
    size_t count = 0;
    VEC_EACH (piece, pieces)
        count += piece->slot == slot;
    return count;
}

/*
 * A resume may mend a pointer before its first save, or skip a file that an unfinished save left.
 * Counting would then pair that series with the wrong saves, so its order must do.
 */
static void find_out_of_step(const struct save_finder *finder, struct digest_map *out_of_step)
{
    const struct save_layout *layout = finder->layout;
    size_t saves = 0;
    VEC_EACH (piece, &finder->pieces)
        if (piece->series == layout->main && saves == 0)
            saves = count_slot(&finder->pieces, piece->slot);
    VEC_EACH (piece, &finder->pieces) {
        const struct name_series *series = &layout->series.items[piece->series];
        if (piece->series == layout->main || !series->in_step ||
            digest_map_find(out_of_step, piece->slot))
            continue;
        size_t count = count_slot(&finder->pieces, piece->slot);
        digest_map_put(out_of_step, piece->slot, series->trails ? count > saves : count < saves);
    }
}

/* A hash of the numbers that advance in a piece's name, such as its step. */
static uint64_t step_of(const struct save_layout *layout, const struct save_piece *piece)
{
    struct name_pattern pattern;
    name_pattern_of(piece->path, piece->path_length, &pattern);
    uint64_t step = 0;
    for (int i = 0; i < pattern.count; i++)
        if (layout->series.items[piece->series].advancing >> i & 1)
            step = rng_derive(step, pattern.numbers[i].value);
    return step;
}

/* One rank may skip a shard that an unfinished save left. The step in its names then pairs them. */
static void pair_shards_by_step(const struct save_finder *finder, size_t *numbers)
{
    const struct save_layout *layout = finder->layout;
    const struct save_piece *pieces = finder->pieces.items;
    AUTO(digest_map_free) struct digest_map by_step = {0}, counts = {0};
    size_t most = 0;
    uint64_t fullest = 0;
    for (size_t i = 0; i < finder->pieces.count; i++)
        if (pieces[i].series == layout->main) {
            digest_map_put(&counts, pieces[i].slot, numbers[i] + 1);
            fullest = numbers[i] + 1 > most ? pieces[i].slot : fullest;
            most = MAX(most, numbers[i] + 1);
        }
    for (size_t i = 0; i < finder->pieces.count; i++) {
        if (pieces[i].series != layout->main || pieces[i].slot != fullest)
            continue;
        uint64_t step = step_of(layout, &pieces[i]);
        if (digest_map_find(&by_step, step))
            return;
        digest_map_put(&by_step, step, numbers[i]);
    }
    for (size_t i = 0; i < finder->pieces.count; i++) {
        if (pieces[i].series != layout->main || *digest_map_find(&counts, pieces[i].slot) == most)
            continue;
        const size_t *number = digest_map_find(&by_step, step_of(layout, &pieces[i]));
        numbers[i] = number ? *number : numbers[i];
    }
}

/* For each piece, the index of its save or NO_SAVE. The caller frees the list. */
static size_t *number_pieces(const struct save_finder *finder)
{
    const struct save_layout *layout = finder->layout;
    size_t *numbers = xcalloc(finder->pieces.count + 1, sizeof *numbers), begun = 0;
    AUTO(digest_map_free) struct digest_map counts = {0}, out_of_step = {0};
    find_out_of_step(finder, &out_of_step);
    for (size_t i = 0; i < finder->pieces.count; i++) {
        const struct save_piece *piece = &finder->pieces.items[i];
        const struct name_series *series = &layout->series.items[piece->series];
        const size_t *earlier = digest_map_find(&counts, piece->slot);
        const size_t *strays = digest_map_find(&out_of_step, piece->slot);
        size_t count = earlier ? *earlier : 0;
        digest_map_put(&counts, piece->slot, count + 1);
        if (piece->series == layout->main)
            begun = MAX(begun, count + 1);
        if (!series->in_saves)
            numbers[i] = NO_SAVE;
        else if (series->in_step && !(strays && *strays))
            numbers[i] = count;
        else if (series->trails)
            numbers[i] = begun > 0 ? begun - 1 : NO_SAVE;
        else
            numbers[i] = begun;
    }
    pair_shards_by_step(finder, numbers);
    return numbers;
}

/* The length of what {dir} adds to the path. */
static size_t base_length(const struct save_layout *layout, const char *path)
{
    size_t length = strlen(layout->folder);
    return strncmp(path, layout->folder, length) == 0 && path[length] == '/' ? length + 1 : 0;
}

/* The length of the save's folder in the path, with its slash; or else of {dir}. */
static size_t root_length(const struct save_layout *layout, const char *path)
{
    const struct name_series *main = &layout->series.items[layout->main];
    for (const char *slash = path; main->is_folder && (slash = strchr(slash + 1, '/'));) {
        struct name_pattern pattern;
        name_pattern_of(path, slash - path, &pattern);
        const size_t *series = digest_map_find(&layout->folders, pattern.shape);
        /* The main folder may lie within another one that has the rest of the save. */
        if (series && layout->series.items[*series].in_saves)
            return slash + 1 - path;
    }
    return base_length(layout, path);
}

/* Within a folder, random names stay, since other files refer to them. */
static char *name_in_save(const struct save_layout *layout, const struct save_piece *piece,
                          const char *path)
{
    struct name_pattern pattern;
    name_pattern_of(path, strlen(path), &pattern);
    const size_t *own = digest_map_find(&layout->files, pattern.shape);
    uint32_t mask = layout->series.items[piece->series].advancing;
    size_t root = root_length(layout, path);
    int outside = 0;
    for (int i = 0; i < pattern.count; i++) {
        if (own && !pattern.numbers[i].is_random)
            mask |= layout->series.items[*own].advancing & 1U << i;
        outside += pattern.numbers[i].start < root;
    }
    return name_without_numbers(path + root, (uint32_t)((uint64_t)mask >> outside));
}

/* A later version replaces an earlier one. Two files that would share a name keep their paths. */
static void add_file(struct real_save *save, struct save_file file, bool may_replace)
{
    for (size_t i = 0; i < save->files.count; i++) {
        struct save_file *other = &save->files.items[i];
        bool same_name = strcmp(other->name, file.name) == 0;
        if (strcmp(other->path, file.path) == 0 ||
            (same_name && may_replace && name_shape(other->path) == name_shape(file.path))) {
            free(other->path);
            free(file.name);
            file.name = other->name;
            *other = file;
            return;
        }
        if (same_name) {
            free(file.name);
            file.name = xstrdup(file.path);
        }
    }
    VEC_PUSH(&save->files, file);
}

static void add_to_save(const struct save_finder *finder, const struct placed_file *file,
                        struct real_save *save)
{
    const struct save_layout *layout = finder->layout;
    const struct save_piece *piece = &finder->pieces.items[file->piece];
    const struct name_series *series = &layout->series.items[piece->series];
    const char *path = file->name->path, *actual = file->name->actual ?: path;
    const struct file_version *version = file->version;
    add_file(save,
             (struct save_file){name_in_save(layout, piece, path), xstrdup(actual), version->node,
                                version->last_op + 1, version->size,
                                digest_map_find(&layout->read, name_shape(path)) != NULL,
                                !series->is_read},
             !series->is_folder);
    save->first = save->whole == 0 ? piece->first : MIN(save->first, piece->first);
    save->whole = file->done;
    save->has_main |= piece->series == layout->main;
    if (piece->series == layout->naming || !save->label) {
        size_t base = base_length(layout, path);
        free(save->label);
        size_t length = strlen(actual) - strlen(path + piece->path_length);
        save->label = xstrndup(actual + base, MAX(length, base) - base);
    }
}

/* Files whose names agree up to the step, as a save's shards do, are known by that much. */
static void shorten_label(const struct save_layout *layout, struct real_save *save)
{
    const struct name_series *series = &layout->series.items[layout->naming];
    const char *path = NULL;
    VEC_EACH (file, &save->files)
        if (strcmp(file->path + base_length(layout, file->path), save->label) == 0)
            path = file->path;
    if (!path || name_shape(path) != series->shape)
        return;
    struct name_pattern pattern;
    name_pattern_of(path, strlen(path), &pattern);
    size_t stem = 0, sharing = 0, base = base_length(layout, path);
    for (int i = 0; i < pattern.count; i++)
        if (series->advancing >> i & 1)
            stem = pattern.numbers[i].start + pattern.numbers[i].length;
    VEC_EACH (file, &save->files)
        sharing += strncmp(file->path, path, stem) == 0;
    if (stem > base && sharing > 1)
        save->label[stem - base] = '\0';
}

static int by_name(const void *one, const void *other)
{
    return strcmp(((const struct save_file *)one)->name, ((const struct save_file *)other)->name);
}

/* A save may be committed by removing a lock or a marker. */
static bool is_tidying(const struct real_save *save, const struct disk_op *op)
{
    if (op->kind != DISK_REMOVE)
        return op->kind == DISK_SYNC || op->kind == DISK_SYNC_ALL || op->kind == DISK_CHMOD ||
               op->kind == DISK_TOUCH;
    VEC_EACH (file, &save->files)
        if (op->path && strcmp(op->path, file->path) == 0)
            return false;
    return true;
}

static void finish_save(const struct save_layout *layout, struct op_range run,
                        struct real_save *save)
{
    VEC_SORT(&save->files, by_name);
    shorten_label(layout, save);
    for (save->end = save->whole; save->end < run.end; save->end++) {
        enum disk_op_kind kind = disk_log_op(run.log, save->end)->kind;
        /* A database commits by removing its journal. */
        if (kind != DISK_SYNC && kind != DISK_SYNC_ALL && !(layout->split && kind == DISK_REMOVE))
            break;
    }
    for (save->rest = save->end; save->rest < run.end; save->rest++)
        if (!is_tidying(save, disk_log_op(run.log, save->rest)))
            break;
    size_t found = 0;
    VEC_EACH (file, &save->files)
        found += found < layout->required.count &&
                 strcmp(file->name, layout->required.items[found]) == 0;
    save->has_all_names = found == layout->required.count;
}

void saves_find(const struct save_layout *layout, struct op_range run, real_saves *saves)
{
    *saves = (real_saves){0};
    struct save_finder finder;
    finder_start(&finder, layout, run);
    size_t *numbers = number_pieces(&finder);
    VEC_EACH (file, &finder.placed) {
        size_t number = file->piece == NO_PIECE ? NO_SAVE : numbers[file->piece];
        if (number == NO_SAVE)
            continue;
        while (saves->count <= number)
            VEC_ADD(saves);
        add_to_save(&finder, file, &saves->items[number]);
    }
    VEC_EACH (save, saves)
        finish_save(layout, run, save);
    free(numbers);
    finder_free(&finder);
}

void saves_find_outputs(const struct save_layout *layout, struct op_range run,
                        struct real_save *outputs)
{
    *outputs =
        (struct real_save){xstrdup("the final folder"), run.first, run.end, run.end, run.end, true};
    struct save_finder finder;
    finder_start(&finder, layout, run);
    VEC_EACH (file, &finder.placed)
        if (file->piece != NO_PIECE &&
            layout->series.items[finder.pieces.items[file->piece].series].in_saves)
            finder.versions.items[file->version - finder.versions.items].remains = false;
    VEC_EACH (version, &finder.versions) {
        const struct version_name *name = &version->names.items[version->names.count - 1];
        const char *path = name->actual ?: name->path;
        if (version->remains)
            *VEC_ADD(&outputs->files) =
                (struct save_file){xstrdup(path + base_length(layout, path)),
                                   xstrdup(path),
                                   version->node,
                                   version->last_op + 1,
                                   version->size,
                                   .is_beside = true};
    }
    VEC_SORT(&outputs->files, by_name);
    finder_free(&finder);
}

static bool has_path(const struct real_save *save, const char *path)
{
    VEC_EACH (file, &save->files)
        if (strcmp(file->path, path) == 0)
            return true;
    return false;
}

void saves_find_inherited(const struct save_layout *layout, struct op_range run,
                          const struct real_save *outputs, struct real_save *inherited)
{
    *inherited = (struct real_save){xstrdup("the final folder")};
    AUTO(digest_map_free) struct digest_map unwritten = {0};
    VEC_EACH (path, &layout->finals)
        if (!has_path(outputs, *path))
            digest_map_put(&unwritten, name_shape(*path), 0);
    if (unwritten.count == 0)
        return;
    AUTO(disk_state_free) struct disk_state left;
    disk_state_after(run.log, run.end, &left);
    VEC_EACH (entry, &left.entries)
        if (!S_ISDIR(entry->mode) && digest_map_find(&unwritten, name_shape(entry->path)) &&
            !has_path(outputs, entry->path))
            VEC_PUSH(&inherited->files,
                     {xstrdup(entry->path + base_length(layout, entry->path)), xstrdup(entry->path),
                      entry->node, run.end, entry->size, .is_beside = true});
    VEC_SORT(&inherited->files, by_name);
}

void save_free(struct real_save *save)
{
    VEC_EACH (file, &save->files) {
        free(file->name);
        free(file->path);
    }
    VEC_FREE(&save->files);
    free(save->label);
}

void saves_free(real_saves *saves)
{
    VEC_EACH (save, saves)
        save_free(save);
    VEC_FREE(saves);
}

int save_write(const struct disk_log *log, const struct real_save *save, const char *folder,
               struct error *error)
{
    int status = fs_make_dirs(folder, error);
    for (size_t i = 0; i < save->files.count && status == 0; i++) {
        const struct save_file *file = &save->files.items[i];
        char *path = xasprintf("%s/%s", folder, file->name);
        char *parent = xstrndup(path, strrchr(path, '/') - path);
        status = fs_make_dirs(parent, error);
        if (status == 0)
            status = disk_content_write(log, file->node, file->after, path, error);
        free(parent);
        free(path);
    }
    return status;
}
