#include "runtime/protocol/catalog.h"

#include <sys/param.h>

#include "runtime/checkpoint/manifest.h"
#include "runtime/protocol/pointer.h"

enum { MAX_POINTER_SIZE = 64 << 20 };

int layout_member(const struct layout *layout, const char *entry, int64_t *number)
{
    struct fields fields = NO_FIELDS;
    int length = template_match(layout->checkpoint, entry, layout->kind == LAYOUT_FOLDER, &fields);
    *number = MAX(fields.step, fields.serial);
    return length > 0 && strchr(".-", entry[length]) ? length : -1;
}

struct fields layout_fields(const struct layout *layout, const char *name)
{
    struct fields fields = NO_FIELDS;
    template_match(layout->checkpoint, name, true, &fields);
    fields.checkpoint = name;
    return fields;
}

/* The index of the first entry with a higher number. */
static size_t end_of_number(const struct catalog *catalog, int64_t number)
{
    size_t low = 0, high = catalog->entries.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (catalog->entries.items[middle].facts.number > number)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* With NULL for `dir`, any folder will do. */
static struct catalog_entry *find_numbered(const struct catalog *catalog, const char *dir,
                                           const char *name, int64_t number)
{
    for (size_t i = end_of_number(catalog, number); i-- > 0;) {
        struct catalog_entry *entry = &catalog->entries.items[i];
        if (entry->facts.number != number)
            break;
        if (strcmp(entry->name, name) == 0 && (!dir || strcmp(entry->dir, dir) == 0))
            return entry;
    }
    return NULL;
}

struct catalog_entry *catalog_find(const struct catalog *catalog, const char *name)
{
    int64_t number;
    return catalog->entries.count > 0 && layout_member(catalog->layout, name, &number) >= 0
               ? find_numbered(catalog, NULL, name, number)
               : NULL;
}

struct catalog_entry *catalog_add(struct catalog *catalog, const char *dir, const char *name,
                                  int64_t number)
{
    size_t index = end_of_number(catalog, number);
    struct catalog_entry *last = VEC_ADD(&catalog->entries),
                         *place = catalog->entries.items + index;
    memmove(place + 1, place, (last - place) * sizeof *place);
    *place = (struct catalog_entry){xstrdup(dir), xstrdup(name)};
    place->facts = (struct ckptsim_checkpoint){place->name,  number,       CKPTSIM_NONE,
                                               CKPTSIM_NONE, CKPTSIM_NONE, CKPTSIM_NONE};
    return place;
}

void catalog_drop(struct catalog *catalog, size_t index)
{
    struct catalog_entry *entry = &catalog->entries.items[index];
    free(entry->dir);
    free(entry->name);
    free(entry->parent);
    strings_free(&entry->members);
    VEC_REMOVE(&catalog->entries, index);
}

void catalog_free(struct catalog *catalog)
{
    while (catalog->entries.count > 0)
        catalog_drop(catalog, catalog->entries.count - 1);
    VEC_FREE(&catalog->entries);
    strings_free(&catalog->others);
    strings_free(&catalog->pointed);
}

void catalog_mark_remembered(struct catalog *catalog, const char *dir, const strings *names)
{
    VEC_EACH (entry, &catalog->entries)
        for (size_t i = 0; i < names->count; i++)
            if (strcmp(entry->name, names->items[i]) == 0 && strcmp(entry->dir, dir) == 0)
                entry->facts.remembered = (int64_t)i;
}

struct ckptsim_checkpoint *catalog_facts(const struct catalog *catalog)
{
    struct ckptsim_checkpoint *facts = xcalloc(catalog->entries.count + 1, sizeof *facts);
    for (size_t i = 0; i < catalog->entries.count; i++)
        facts[i] = catalog->entries.items[i].facts;
    return facts;
}

struct scan {
    struct files *files;
    const struct layout *layout;
    struct catalog *catalog;
    struct error *error;
};

static int check(struct scan *scan, int result, const char *path)
{
    if (result >= 0 || path_is_absent(result))
        return 0;
    error_format(scan->error, "cannot read %s: %s", path, strerror(-result));
    return LOAD_IO_ERROR;
}

/* With `only`, takes just the checkpoint of that name. */
static int list_folder(struct scan *scan, const char *dir, const char *only)
{
    AUTO(strings_free) strings names = {0};
    int result = check(scan, scan->files->list(scan->files, dir, &names), dir);
    VEC_EACH (member, &names) {
        int64_t number;
        int length = layout_member(scan->layout, *member, &number);
        AUTO_FREE char *name = xstrndup(*member, MAX(length, 0));
        if (length < 0 && !only) {
            VEC_PUSH(&scan->catalog->others, xstrdup(*member));
        } else if (!only || strcmp(name, only) == 0) {
            struct catalog_entry *entry = find_numbered(scan->catalog, dir, name, number);
            if (!entry)
                entry = catalog_add(scan->catalog, dir, name, number);
            VEC_PUSH(&entry->members, xstrdup(*member));
        }
    }
    return result;
}

static int point_at(struct scan *scan, const char *dir, const char *path)
{
    const char *name = path_last_name(path);
    AUTO_FREE char *home =
        path[0] == '/' && name > path + 1 ? xstrndup(path + 1, name - path - 2) : xstrdup(dir);
    int result = strcmp(home, dir) == 0 ? 0 : list_folder(scan, home, name);
    VEC_EACH (entry, &scan->catalog->entries)
        entry->facts.pointed_at = strcmp(entry->name, name) == 0 && strcmp(entry->dir, home) == 0;
    return result;
}

static int follow_pointer(struct scan *scan, const char *dir)
{
    AUTO_FREE char *file = path_join(dir, scan->layout->pointer);
    AUTO(buffer_free) struct buffer text = {0};
    AUTO(strings_free) strings paths = {0};
    int got = files_read_whole(scan->files, file, MAX_POINTER_SIZE, &text);
    if (got < 0 && !path_is_absent(got))
        scan->catalog->pointer_flaw = POINTER_UNREADABLE;
    else if (got >= 0 && !pointer_parse(&text, &paths))
        scan->catalog->pointer_flaw = text.size > 0 ? POINTER_MALFORMED : POINTER_EMPTY;
    int result = scan->layout->ignore_pointer_if & POINTER_UNREADABLE ? 0 : check(scan, got, file);
    VEC_EACH (path, &paths)
        VEC_PUSH(&scan->catalog->pointed, xstrdup(path_last_name(*path)));
    if (paths.count > 0)
        result = point_at(scan, dir, paths.items[paths.count - 1]);
    return result;
}

static int find_files(struct scan *scan, const struct catalog_entry *entry, const char *template,
                      matches *found)
{
    struct fields fields = layout_fields(scan->layout, entry->name);
    return check(scan, path_match(scan->files, entry->dir, template, &fields, found), entry->name);
}

static int check_validity(struct scan *scan, struct catalog_entry *entry)
{
    const struct layout *layout = scan->layout;
    entry->facts.valid = true;
    if (layout->valid == VALID_ALWAYS)
        return 0;
    AUTO(matches_free) matches found = {0};
    int result = find_files(
        scan, entry, layout->valid == VALID_MARKER ? layout->marker : "{checkpoint}/{any}", &found);
    entry->facts.valid = found.count > 0;
    if (layout->valid == VALID_COUNT && found.count > 0 && layout->shard) {
        struct fields first = NO_FIELDS;
        template_match(path_last_name(layout->shard), path_last_name(found.items[0].path), true,
                       &first);
        entry->facts.valid = first.shards == (int64_t)found.count;
    }
    return result;
}

static void set_parent(struct catalog_entry *entry, const struct parent_link *parent)
{
    free(entry->parent);
    entry->parent = has_parent(parent) ? xstrdup(parent->name) : NULL;
    entry->parent_sequence = parent->sequence;
}

/* Without its manifest a checkpoint cannot load, but it must still take its place in the order. */
static int identify_by_shards(struct scan *scan, struct catalog_entry *entry)
{
    AUTO(matches_free) matches found = {0};
    int result = find_files(scan, entry, scan->layout->shard, &found);
    for (size_t i = 0; result != LOAD_IO_ERROR && i < found.count; i++) {
        struct shard_summary summary;
        result = shard_peek(scan->files, found.items[i].path, &summary, scan->error);
        if (result == 0 && summary.label.sequence > entry->facts.sequence) {
            entry->facts.sequence = summary.label.sequence;
            entry->facts.run = summary.label.run;
            set_parent(entry, &summary.label.parent);
        }
    }
    return result == LOAD_IO_ERROR ? result : 0;
}

static int identify(struct scan *scan, struct catalog_entry *entry)
{
    struct fields fields = layout_fields(scan->layout, entry->name);
    AUTO_FREE char *name = template_format(scan->layout->manifest, &fields);
    AUTO_FREE char *path = path_join(entry->dir, name);
    struct manifest manifest;
    int result = manifest_read(scan->files, path, &manifest, scan->error);
    if (result == 0) {
        entry->facts.sequence = manifest.sequence;
        entry->facts.run = manifest.run;
        entry->shards = (int64_t)manifest.shards.count;
        set_parent(entry, &manifest.parent);
        manifest_free(&manifest);
    } else if (result == LOAD_UNUSABLE) {
        /* A newer release wrote it. It goes first, so that a resume stops at it and says so. */
        entry->facts.sequence = INT32_MAX;
        result = 0;
    } else if (result == LOAD_DAMAGED) {
        result = scan->layout->shard ? identify_by_shards(scan, entry) : 0;
    }
    return result;
}

static int examine(struct scan *scan, struct catalog_entry *entry)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < entry->members.count; i++) {
        AUTO_FREE char *path = path_join(entry->dir, entry->members.items[i]);
        struct file_info info = {0};
        result = check(scan, scan->files->stat(scan->files, path, &info), path);
        entry->facts.modified_ns = MAX(entry->facts.modified_ns, info.modified_ns);
    }
    if (result == 0)
        result = check_validity(scan, entry);
    return result == 0 && scan->layout->manifest ? identify(scan, entry) : result;
}

/* Returns how many entries, from the lowest, lie far below the newest one that has appeared. */
static size_t count_settled(struct catalog *catalog, const struct catalog *earlier)
{
    size_t settled = 0;
    for (size_t i = 0; earlier && i < catalog->entries.count; i++) {
        struct catalog_entry *entry = &catalog->entries.items[i];
        const struct catalog_entry *known =
            find_numbered(earlier, entry->dir, entry->name, entry->facts.number);
        entry->appeared = !known || known->appeared;
        if (entry->appeared && i > MANY_CHECKPOINTS)
            settled = i - MANY_CHECKPOINTS;
    }
    return settled;
}

static bool reuse_facts(struct catalog_entry *entry, const struct catalog *earlier)
{
    const struct catalog_entry *known =
        find_numbered(earlier, entry->dir, entry->name, entry->facts.number);
    if (!known || !known->facts.valid || known->members.count != entry->members.count)
        return false;
    entry->facts.valid = true;
    entry->facts.sequence = known->facts.sequence;
    entry->facts.run = known->facts.run;
    entry->facts.modified_ns = known->facts.modified_ns;
    entry->parent = known->parent ? xstrdup(known->parent) : NULL;
    entry->parent_sequence = known->parent_sequence;
    return true;
}

int catalog_rescan(struct files *files, const struct layout *layout, const char *dir,
                   const struct catalog *earlier, struct catalog *catalog, struct error *error)
{
    *catalog = (struct catalog){.layout = layout};
    struct scan scan = {files, layout, catalog, error};
    int result = list_folder(&scan, dir, NULL);
    if (result == 0 && layout->pointer)
        result = follow_pointer(&scan, dir);
    size_t settled = count_settled(catalog, earlier);
    for (size_t i = 0; result == 0 && i < catalog->entries.count; i++)
        if (i >= settled || !reuse_facts(&catalog->entries.items[i], earlier))
            result = examine(&scan, &catalog->entries.items[i]);
    if (result < 0)
        catalog_free(catalog);
    return result;
}

int catalog_find_parents(struct files *files, const struct layout *layout, struct catalog *catalog,
                         struct error *error)
{
    struct scan scan = {files, layout, catalog, error};
    VEC_EACH (entry, &catalog->entries) {
        /* Decisions are shown the same facts with deltas as without. */
        struct ckptsim_checkpoint facts = entry->facts;
        int result = identify_by_shards(&scan, entry);
        entry->facts = facts;
        if (result < 0)
            return result;
    }
    return 0;
}

struct catalog_entry *catalog_parent(const struct catalog *catalog,
                                     const struct catalog_entry *entry)
{
    struct catalog_entry *parent = entry->parent ? catalog_find(catalog, entry->parent) : NULL;
    bool replaced = parent && parent->facts.sequence != CKPTSIM_NONE &&
                    parent->facts.sequence != entry->parent_sequence;
    return replaced ? NULL : parent;
}

int catalog_scan(struct files *files, const struct layout *layout, const char *dir,
                 struct catalog *catalog, struct error *error)
{
    return catalog_rescan(files, layout, dir, NULL, catalog, error);
}
