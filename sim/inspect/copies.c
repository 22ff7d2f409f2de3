#include "sim/inspect/inspect.h"

#include <xxhash.h>

enum { SAMPLES = 8, SAMPLE_BYTES = 16 << 10 };

struct copied_file {
    const char *path;
    char *role;
    const struct found_checkpoint *checkpoint;
    uint64_t sampled;
};
typedef VEC(struct copied_file) saved_files;

/* A digest of the size and of a few places, so that few files have to be compared in full. */
static int sample(struct folder *folder, const char *path, uint64_t *digest)
{
    struct source source;
    struct error ignored; /* examining it has reported that */
    TRY(source_open(&source, folder, path, &ignored));
    uint8_t bytes[SAMPLE_BYTES];
    size_t size = source.size < sizeof bytes ? source.size : sizeof bytes;
    int result = 0;
    *digest = source.size;
    for (int i = 1; i <= SAMPLES && result == 0; i++) {
        struct span place = span_at(&source, (source.size - size) / SAMPLES * i, size, &ignored);
        if ((result = span_read(&place, bytes, size)) == 0)
            *digest = XXH3_64bits_withSeed(bytes, size, *digest);
    }
    source_close(&source);
    return result;
}

static bool same_content(struct folder *folder, const struct copied_file *first,
                         const struct copied_file *second)
{
    struct source a = {.fd = -1}, b = {.fd = -1};
    struct error ignored;
    bool same = first->sampled == second->sampled &&
                source_open(&a, folder, first->path, &ignored) == 0 &&
                source_open(&b, folder, second->path, &ignored) == 0 && a.size == b.size;
    struct span rest_a = span_at(&a, 0, a.size, &ignored),
                rest_b = span_at(&b, 0, b.size, &ignored);
    while (same && rest_a.at < rest_a.end) {
        uint8_t bytes_a[SAMPLE_BYTES], bytes_b[SAMPLE_BYTES];
        size_t size = a.size - rest_a.at < SAMPLE_BYTES ? a.size - rest_a.at : SAMPLE_BYTES;
        same = span_read(&rest_a, bytes_a, size) == 0 && span_read(&rest_b, bytes_b, size) == 0 &&
               memcmp(bytes_a, bytes_b, size) == 0;
    }
    source_close(&a);
    source_close(&b);
    return same;
}

/* Settings never change, and a job that draws no random numbers saves the same generator. */
static bool may_be_constant(const char *path)
{
    const char *name = path_last_name(path);
    return strstr(name, "args") || strstr(name, "rng") || strstr(name, "random") ||
           strstr(name, "scaler");
}

static void compare_with_earlier(struct survey *survey, struct found_checkpoint *checkpoint,
                                 const struct copied_file *file, const saved_files *earlier,
                                 change_rule *must_change)
{
    const struct copied_file *original = NULL;
    bool changes = false;
    for (size_t i = earlier->count; i-- > 0;) {
        const struct copied_file *other = &earlier->items[i];
        if (other->checkpoint->step == checkpoint->step || strcmp(other->role, file->role) != 0)
            continue;
        changes |= other->sampled != file->sampled;
        if (!original && same_content(&survey->folder, file, other))
            original = other;
    }
    if (!original)
        return;
    bool stale = changes || (must_change && must_change(&survey->folder, file->path));
    problem_add(stale ? &checkpoint->problems : &survey->warnings, READ_STALE, file->path, NO_SHARD,
                "is the same, byte for byte, as %s%s", original->path,
                stale ? ", though training changes it" : ": it is frozen, or a stale copy");
}

void find_stale_copies(struct survey *survey, change_rule *must_change)
{
    saved_files seen = {0};
    if (survey->checkpoints.count < 2)
        return;
    VEC_EACH (checkpoint, &survey->checkpoints) {
        VEC_EACH (path, &checkpoint->files) {
            struct copied_file file = {*path, .checkpoint = checkpoint};
            if (checkpoint->step == NO_STEP || may_be_constant(*path) ||
                problems_name(&checkpoint->problems, *path) ||
                sample(&survey->folder, *path, &file.sampled) < 0)
                continue;
            file.role = role_in_checkpoint(*path);
            compare_with_earlier(survey, checkpoint, &file, &seen, must_change);
            VEC_PUSH(&seen, file);
        }
    }
    VEC_EACH (file, &seen)
        free(file->role);
    VEC_FREE(&seen);
}
