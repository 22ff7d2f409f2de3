#include "sim/history/save_pieces.h"

#include <sys/param.h>
#include <xxhash.h>

#include "runtime/base/rng.h"
#include "sim/history/name_pattern.h"

/* The series of the innermost folder above the path that has one, and that folder's length. */
static const size_t *folder_series(const struct save_layout *layout, const char *path,
                                   size_t *length)
{
    for (*length = strlen(path); *length > 0; --*length) {
        if (path[*length] != '/')
            continue;
        struct name_pattern pattern;
        name_pattern_of(path, *length, &pattern);
        const size_t *series = digest_map_find(&layout->folders, pattern.shape);
        if (series)
            return series;
    }
    return NULL;
}

/* A resumed run may put a file into a save's folder that the uninterrupted run did not. */
static const struct version_name *lasting_name(const struct save_layout *layout,
                                               const struct file_version *version)
{
    VEC_EACH (name, &version->names)
        if (digest_map_find(&layout->lasting, name_shape(name->path)))
            return name;
    const struct version_name *last = &version->names.items[version->names.count - 1];
    size_t length;
    return version->remains && folder_series(layout, last->path, &length) ? last : NULL;
}

static int by_done(const void *one, const void *other)
{
    const struct placed_file *a = one, *b = other;
    if (a->done != b->done)
        return a->done < b->done ? -1 : 1;
    return a->version < b->version ? -1 : a->version > b->version;
}

void files_place(const struct save_layout *layout, const file_versions *versions,
                 placed_files *placed)
{
    *placed = (placed_files){0};
    VEC_EACH (version, versions) {
        const struct version_name *name = lasting_name(layout, version);
        if (name)
            *VEC_ADD(placed) =
                (struct placed_file){version, name, MAX(version->last_op, name->op) + 1, NO_PIECE};
    }
    VEC_SORT(placed, by_done);
}

static bool piece_of(const struct save_layout *layout, const struct placed_file *file,
                     struct save_piece *piece)
{
    const char *path = file->name->path;
    size_t length;
    const size_t *series = folder_series(layout, path, &length);
    if (!series) {
        length = strlen(path);
        series = digest_map_find(&layout->files, name_shape(path));
    }
    if (!series)
        return false;
    struct name_pattern pattern;
    name_pattern_of(path, length, &pattern);
    uint64_t slot = pattern.shape;
    for (int i = 0; i < pattern.count; i++)
        if (!(layout->series.items[*series].advancing >> i & 1) && !pattern.numbers[i].is_time)
            slot = rng_derive(slot, pattern.numbers[i].value);
    size_t renamed_by = file->name->folder_length == length ? file->name->op : 0;
    *piece = (struct save_piece){(int)*series, slot, path, length, renamed_by, SIZE_MAX};
    return true;
}

/*
 * Ranks may be a save apart, so a folder whose name advances stays open to more files. One that is
 * renamed into place is a new piece each time.
 */
static bool continues(const struct save_piece *earlier, const struct save_piece *piece)
{
    return !piece->renamed_by || !earlier->renamed_by || piece->renamed_by == earlier->renamed_by;
}

void pieces_form(const struct save_layout *layout, placed_files *placed, save_pieces *pieces)
{
    *pieces = (save_pieces){0};
    struct digest_map folders = {0};
    VEC_EACH (file, placed) {
        struct save_piece found;
        if (!piece_of(layout, file, &found))
            continue;
        uint64_t key = XXH3_64bits(found.path, found.path_length);
        const size_t *earlier = digest_map_find(&folders, key);
        bool joins = earlier && continues(&pieces->items[*earlier], &found);
        file->piece = joins ? *earlier : pieces->count;
        if (!joins)
            VEC_PUSH(pieces, found);
        if (layout->series.items[found.series].is_folder)
            digest_map_put(&folders, key, file->piece);
        struct save_piece *piece = &pieces->items[file->piece];
        piece->first = MIN(piece->first, file->version->first_op);
        piece->done = file->done;
        piece->size += file->version->size;
    }
    digest_map_free(&folders);
}
