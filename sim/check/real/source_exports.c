/*
 * A warm start often loads an export, such as final.pt, that is in no save of its source. To start
 * it from another save, the export is made again: it becomes that save's file if it has the same
 * parts as one, and otherwise gets that save's weights in place of its own.
 */
#include <math.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/text.h"
#include "sim/check/real/judging.h"
#include "sim/check/saves/internal.h"

enum { LARGEST_EXPORT = 1 << 28 };

struct export_maker {
    struct real_judge *judge;
    const struct real_reference *source;
    const struct save_parts *loaded, *other; /* with their values */
    struct remade_source *remade;
};

static const struct disk_entry *file_at(const struct disk_state *state, const char *path)
{
    VEC_EACH (entry, &state->entries)
        if (strcmp(entry->path, path) == 0 && S_ISREG(entry->mode))
            return entry;
    return NULL;
}

static const char *within_file(const struct save_parts *save, const struct saved_part *part)
{
    const char *file = save->files.items[part->file].name;
    return starts_with(part->name, file) ? part->name + strlen(file) : part->name;
}

/* The name of the save's file that has the export's bytes, or its extension and parts; or NULL. */
static const char *find_twin(const struct save_parts *save, const struct save_parts *export)
{
    VEC_EACH (file, &save->files) {
        size_t count = 0;
        const char *extension = strrchr(file->name, '.');
        bool alike = extension && ends_with(export->files.items[0].name, extension);
        VEC_EACH (part, &save->parts)
            if (&save->files.items[part->file] == file)
                alike &= count < export->parts.count && part->kind != SAVED_BYTES &&
                         strcmp(within_file(save, part),
                                within_file(export, &export->parts.items[count++])) == 0;
        if (file->digest == export->files.items[0].digest ||
            (alike && count == export->parts.count && count > 0))
            return file->name;
    }
    return NULL;
}

/* Gives 1 if the other save has a file of that name. */
static int copy_twin(const struct export_maker *maker, const char *name, const char *path)
{
    struct op_range ops = maker->source->baseline->first.ops;
    AUTO(saves_free) real_saves found;
    saves_find(maker->source->layout, ops, &found);
    VEC_EACH (file, &found.items[maker->other->found_at].files)
        if (strcmp(file->name, name) == 0)
            return fs_remove_tree(path, maker->judge->error) < 0 ||
                           disk_content_write(ops.log, file->node, file->after, path,
                                              maker->judge->error) < 0
                       ? -1
                       : 1;
    return 0;
}

/* The other save's version of an exported array, which is known by its values or by its name. */
static const struct saved_part *find_donor(const struct export_maker *maker,
                                           const struct save_parts *export,
                                           const struct saved_part *array)
{
    const struct saved_part *origin = NULL;
    VEC_EACH (part, &maker->loaded->parts)
        if (part->digest == array->digest || (!origin && part->count == array->count &&
                                              ends_with(part->name, within_file(export, array))))
            origin = part;
    const struct saved_part *donor = origin ? saved_find(maker->other, origin->name) : NULL;
    return donor && donor->values && array->values && donor->count == array->count ? donor : NULL;
}

/* Gives 1 if no weights are left in the file as they were. */
static int patch_weights(const struct export_maker *maker, const struct save_parts *export,
                         const char *path)
{
    struct error *error = maker->judge->error;
    AUTO(buffer_free) struct buffer bytes = {0};
    if (fs_read(path, LARGEST_EXPORT, &bytes, error) < 0)
        return -1;
    bool all = true;
    VEC_EACH (part, &export->parts) {
        if (part->number > 0 && part->number == floor(part->number))
            VEC_PUSH(&maker->remade->numbers, part->number);
        all &= part->kind != SAVED_BYTES;
        if (part->kind != SAVED_FLOATS && part->kind != SAVED_FLOAT)
            continue;
        /* A single number is a setting or a score, unless the weights are such numbers. */
        const struct saved_part *donor = find_donor(maker, export, part);
        const struct part_traits *traits =
            donor ? save_reference_traits(&maker->source->saves, donor->name) : NULL;
        if (part->kind == SAVED_FLOATS || (traits && traits->is_trained))
            all &= donor && (donor->digest == part->digest ||
                             floats_replace(&bytes, part->values, donor->values, part->count));
    }
    return fs_write(path, buffer_text(&bytes), bytes.size, error) < 0 ? -1 : all;
}

static int remake(const struct export_maker *maker, const struct disk_state *found,
                  const struct disk_entry *entry, const char *root)
{
    struct error *error = maker->judge->error;
    AUTO_FREE char *path = path_join(root, entry->path);
    AUTO_FREE char *folder = xstrndup(path, strrchr(path, '/') - path);
    AUTO(saved_free) struct save_parts export = {0};
    if (fs_make_dirs(folder, error) < 0 || fs_remove_tree(path, error) < 0 ||
        disk_content_write(found->log, entry->node, found->after, path, error) < 0)
        return -1;
    int status = 0;
    if (entry->size <= LARGEST_EXPORT &&
        (status = saved_read_path(path, true, &export, error)) == 0) {
        const char *twin = find_twin(maker->loaded, &export);
        status = twin ? copy_twin(maker, twin, path) : patch_weights(maker, &export, path);
    }
    if (status == 0 && !maker->remade->unmade)
        maker->remade->unmade = xstrdup(entry->path);
    return status < 0 ? -1 : 0;
}

/* Gives 1 if `state` has the same bytes at that path, 0 if it has others, and 2 if it has none. */
static int compare_at(struct real_judge *judge, const struct disk_state *found,
                      const struct disk_entry *entry, const struct disk_state *state)
{
    const struct disk_entry *other = file_at(state, entry->path);
    uint64_t digests[2];
    if (!other)
        return 2;
    if (entry_digest(judge, found, entry, &digests[0]) < 0 ||
        entry_digest(judge, state, other, &digests[1]) < 0)
        return -1;
    return digests[0] == digests[1];
}

typedef VEC(const struct disk_entry *) export_entries;

/* What the job reads that came after the source's first save, and of which `state` has no other. */
static int list_exports(struct real_judge *judge, const struct real_training *source,
                        const struct real_launch *warm, const struct disk_state *found,
                        const struct disk_state *state, export_entries *exports)
{
    const struct whole_save *first = source->saves.items;
    AUTO(disk_state_free) struct disk_state early;
    disk_state_after(judge->run->real->launches.items[first->launch].ops.log, first->rest, &early);
    VEC_EACH (path, &warm->read) {
        const struct disk_entry *entry = file_at(found, *path);
        if (!entry || !path_is_in(warm->spec, *path, source->dir) ||
            save_layout_may_hold(source->reference->layout, *path))
            continue;
        int at_first = compare_at(judge, found, entry, &early);
        int now = at_first < 0 ? -1 : compare_at(judge, found, entry, state);
        if (now < 0)
            return -1;
        if (at_first != 1 && now != 0)
            VEC_PUSH(exports, entry);
    }
    return 0;
}

static int remake_all(struct export_maker *maker, const struct whole_save *const from[2],
                      const struct disk_state *found, const export_entries *exports,
                      struct disk_state *state)
{
    struct real_judge *judge = maker->judge;
    struct remade_source *remade = maker->remade;
    AUTO(run_saves_free) struct run_saves saves = {0};
    const struct save_reading reading = {maker->source->layout, judge->scratch, true};
    if (run_saves_read(&reading, maker->source->baseline->first.ops, &saves, judge->error) < 0 ||
        disk_state_write(state, judge->scratch, judge->error) < 0)
        return -1;
    maker->loaded = &saves.saves.items[from[0]->number - 1];
    maker->other = &saves.saves.items[from[1]->number - 1];
    VEC_EACH (entry, exports)
        if (remake(maker, found, *entry, judge->scratch) < 0)
            return -1;
    AUTO_FREE char *spool = xstrndup(judge->scratch, strrchr(judge->scratch, '/') - judge->scratch);
    if (!(remade->log = disk_log_new(spool, judge->error)) ||
        disk_log_load(remade->log, judge->scratch, judge->error) < 0)
        return -1;
    disk_state_free(state);
    disk_state_after(remade->log, disk_log_length(remade->log), state);
    return fs_remove_tree(judge->scratch, judge->error);
}

int source_remake_exports(struct real_judge *judge, const struct real_training *source,
                          const struct real_launch *warm, const struct whole_save *const from[2],
                          struct disk_state *state, struct remade_source *remade)
{
    AUTO(disk_state_free) struct disk_state found;
    disk_state_after(warm->ops.log, warm->ops.first, &found);
    export_entries exports = {0};
    struct export_maker maker = {judge, source->reference, .remade = remade};
    int status = list_exports(judge, source, warm, &found, state, &exports);
    if (status == 0 && exports.count > 0)
        status = remake_all(&maker, from, &found, &exports, state);
    VEC_FREE(&exports);
    return status;
}

void remade_source_free(struct remade_source *remade)
{
    if (remade->log)
        disk_log_free(remade->log);
    free(remade->unmade);
    VEC_FREE(&remade->numbers);
}
