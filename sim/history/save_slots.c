#include "sim/history/save_slots.h"

#include <math.h>
#include <stdio.h>
#include <xxhash.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/text.h"
#include "sim/disk/crash.h"
#include "sim/formats/format.h"

enum { MOST_SLOTS = 4, MOST_VERSIONS_TRIED = 32, HEAD_BYTES = 512, LARGEST_RAW_STEP = 1 << 24 };

typedef VEC(const struct file_version *) version_list;

static const char *last_path(const struct file_version *version)
{
    return version->names.items[version->names.count - 1].path;
}

/* The versions of about that size whose paths differ at most in the component at `start`. */
static version_list siblings_of(const file_versions *versions, const struct file_version *own,
                                size_t start)
{
    const char *path = last_path(own), *rest = strchrnul(path + start, '/');
    version_list siblings = {0};
    VEC_EACH (version, versions) {
        const char *other = last_path(version);
        if (strncmp(other, path, start) == 0 && strcmp(strchrnul(other + start, '/'), rest) == 0 &&
            2 * version->size > own->size && version->size < 2 * own->size &&
            strcmp(strrchr(other, '.') ?: "", strrchr(path, '.') ?: "") == 0)
            VEC_PUSH(&siblings, version);
    }
    return siblings;
}

/* How many paths they go through in turn, more than once; or 0. */
static size_t count_turns(const version_list *list)
{
    size_t period = 1;
    while (period < list->count &&
           strcmp(last_path(list->items[period]), last_path(list->items[0])) != 0)
        period++;
    for (size_t i = period; i < list->count; i++)
        if (strcmp(last_path(list->items[i]), last_path(list->items[i - period])) != 0)
            return 0;
    return period > 1 && period <= MOST_SLOTS && period < list->count ? period : 0;
}

/* A number in a file, and a digest of where in the file it stands. */
struct placed_number {
    uint64_t place;
    double value;
};
typedef VEC(struct placed_number) placed_numbers;

/* In a format of its own, a step is a run of digits or a word of 32 bits, near the start. */
static void read_raw_numbers(const char *path, placed_numbers *numbers)
{
    char head[HEAD_BYTES + 1] = {0};
    FILE *file = fopen(path, "rbe");
    size_t size = file ? fread(head, 1, HEAD_BYTES, file) : 0;
    if (file)
        (void)fclose(file);
    bool is_text = strlen(head) == size;
    for (const char *at = head; is_text && *(at += strcspn(at, "0123456789"));) {
        char *end;
        double value = strtod(at, &end);
        VEC_PUSH(numbers, {numbers->count, value});
        at = end;
    }
    for (size_t i = 0; !is_text && i + sizeof(uint32_t) <= size; i++) {
        uint32_t word;
        memcpy(&word, head + i, sizeof word);
        /* A large one may be part of a float, whose bits also go up evenly at times. */
        if (word < LARGEST_RAW_STEP)
            VEC_PUSH(numbers, {i, word});
    }
}

static void read_numbers(const struct disk_log *log, const struct file_version *version,
                         const char *name, const char *scratch, placed_numbers *numbers)
{
    AUTO_FREE char *path = path_join(scratch, name);
    struct error unused;
    struct folder folder;
    if (fs_make_dirs(scratch, &unused) == 0 &&
        disk_content_write(log, version->node, version->last_op + 1, path, &unused) == 0 &&
        folder_open(&folder, scratch, &unused) == 0) {
        struct contents contents;
        contents_read(&folder, &contents);
        VEC_EACH (part, &contents.parts) {
            if (part->kind == PART_TENSOR && !part_is_array(part))
                (void)part_evaluate(&folder, part, &part->value, &unused);
            if (part->kind == PART_BYTES && contents.parts.count == 1)
                read_raw_numbers(path, numbers);
            else if (part->value.has_number)
                VEC_PUSH(numbers,
                         {XXH3_64bits(part->name, strlen(part->name)), part->value.number});
        }
        contents_free(&contents);
        folder_close(&folder);
    }
    (void)fs_remove_tree(scratch, &unused);
}

static double number_at(const placed_numbers *numbers, uint64_t place)
{
    VEC_EACH (number, numbers)
        if (number->place == place)
            return number->value;
    return NAN;
}

/* Whether some whole number goes up evenly from each to the next, and on into the second turn. */
static bool count_on(const struct disk_log *log, const version_list *list, size_t period,
                     const char *scratch)
{
    placed_numbers read[MOST_SLOTS + 1] = {0};
    for (size_t i = 0; i <= period; i++)
        read_numbers(log, list->items[i], path_last_name(last_path(list->items[0])), scratch,
                     &read[i]);
    bool counts = false;
    VEC_EACH (first, &read[0]) {
        double gap = number_at(&read[1], first->place) - first->value;
        bool is_even = gap > 0 && gap == floor(gap);
        for (size_t i = 2; is_even && i <= period; i++)
            is_even = number_at(&read[i], first->place) == first->value + (double)i * gap;
        counts |= is_even;
    }
    for (size_t i = 0; i <= period; i++)
        VEC_FREE(&read[i]);
    return counts;
}

void save_slots_find(struct op_range run, const char *scratch, strings *slots)
{
    AUTO(file_versions_free) file_versions versions;
    file_versions_find(run, false, &versions);
    for (size_t i = 0; i < versions.count && i < MOST_VERSIONS_TRIED; i++) {
        const struct file_version *version = &versions.items[i];
        const char *path = last_path(version);
        for (const char *slash = path; slots->count == 0 && (slash = strchr(slash, '/'));) {
            size_t start = ++slash - path;
            version_list siblings = siblings_of(&versions, version, start);
            size_t period =
                siblings.count > 0 && siblings.items[0] == version ? count_turns(&siblings) : 0;
            if (period > 0 && count_on(run.log, &siblings, period, scratch))
                for (size_t turn = 0; turn < period; turn++) {
                    const char *slot = last_path(siblings.items[turn]);
                    VEC_PUSH(slots, xstrndup(slot, start + strcspn(slot + start, "/")));
                }
            VEC_FREE(&siblings);
        }
    }
}

char *save_slots_path(const strings *slots, const char *path)
{
    VEC_EACH (slot, slots) {
        size_t length = strlen(*slot);
        if (starts_with(path, *slot) && (!path[length] || path[length] == '/'))
            return xasprintf("%s%s", slots->items[0], path + length);
    }
    return xstrdup(path);
}

void save_slots_merge(const strings *slots, file_versions *versions)
{
    if (slots->count == 0)
        return;
    VEC_EACH (version, versions)
        VEC_EACH (name, &version->names) {
            name->actual = name->path;
            name->path = save_slots_path(slots, name->actual);
            AUTO_FREE char *folder = xstrndup(name->actual, name->folder_length);
            AUTO_FREE char *merged = save_slots_path(slots, folder);
            name->folder_length = strlen(merged);
        }
}
