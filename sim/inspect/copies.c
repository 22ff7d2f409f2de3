#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#include "sim/formats/dcp/dcp.h"

#include "sim/inspect/series.h"

enum { SAMPLES = 8, SAMPLE_BYTES = 16 << 10 };

/* Files that differ only between the sampled places are compared with this many before them. */
enum { MAX_COMPARED = 8 };

struct copied_file {
    const char *path;
    const struct found_checkpoint *checkpoint;
    uint64_t sampled;
    json_int_t alike; /* the place of the last earlier one of its role with that sample, or -1 */
};

struct saved_files {
    VEC(struct copied_file) files;
    json_t *by_sample; /* the place of the last file of each role and sample */
    json_t *versions;  /* how many samples each role has had */
};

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
    for (int i = size == source.size ? SAMPLES : 1; i <= SAMPLES && result == 0; i++) {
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

/* Settings never change, a job that draws no random numbers saves the same generator, and a
 * scheduler or a sampler may move only between epochs. find_lagging_counters judges the scheduler.
 */
static bool may_be_constant(const char *path)
{
    static const char *const words[] = {"args",          "rng",    "random",
                                        "scaler",        "sched",  "sampler",
                                        "dl_state_dict", "loader", ".weights.json"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(path_last_name(path), words[i]))
            return true;
    return false;
}

/* DeepSpeed writes a file even for a layer without parameters, or an optimizer that ZeRO holds. */
static bool holds_nothing(struct folder *folder, const char *path)
{
    const char *name = path_last_name(path);
    return (starts_with(name, "layer_") || starts_with(name, "expp_rank_")) &&
           ends_with(name, "_states.pt") && !torch_has_storages(folder, path);
}

static const struct copied_file *
find_original(struct folder *folder, const struct saved_files *seen, const struct copied_file *file)
{
    json_int_t place = file->alike;
    for (int i = 0; (size_t)place < seen->files.count && i < MAX_COMPARED; i++) {
        const struct copied_file *other = &seen->files.items[place];
        bool same_save = other->checkpoint->order == file->checkpoint->order &&
                         other->checkpoint->step == file->checkpoint->step;
        if (!same_save && same_content(folder, file, other))
            return other;
        place = other->alike;
    }
    return NULL;
}

static bool is_whole_model(const struct copied_file *file)
{
    VEC_EACH (path, &file->checkpoint->files) {
        bool weights = !may_be_constant(*path) && !strstr(path_last_name(*path), "optim");
        if (weights != (*path == file->path))
            return false;
    }
    return strstr(path_last_name(file->path), "model") != NULL;
}

static bool has_updated(const struct copied_file *file, const struct found_checkpoint *earlier)
{
    /* SGD does not count its updates, but its scheduler shows that it went on. */
    bool by_schedule = counter_highest(earlier, COUNTS_UPDATES) == NO_STEP &&
                       counter_highest(earlier, SETS_LOSS_SCALING) == NO_STEP;
    enum counter_kind kind = by_schedule ? COUNTS_SCHEDULE : COUNTS_UPDATES;
    int64_t updates = counter_highest(earlier, kind);
    return updates != NO_STEP && counter_highest(file->checkpoint, kind) > updates;
}

/* A file cannot be frozen if ZeRO lists its layer, or if more elements are trained than the
 * checkpoint's other files hold. Each optimizer has a share of those, as has each of ZeRO's files,
 * but other files of ranks may be replicas. */
static bool is_known_to_train(const struct copied_file *file)
{
    const char *name = path_last_name(file->path), *number = name + strcspn(name, "0123456789");
    int64_t layer = starts_with(name, "layer_") ? take_number(&number) : NO_STEP;
    bool listed = false;
    double own = 0, others = 0, shares = 0, largest = 0;
    VEC_EACH (counter, &file->checkpoint->counters) {
        double count = (double)counter->value;
        listed |= layer >= 0 && *number == '-' && counter->kind == TRAINS_LAYER &&
                  counter->value == layer;
        /* In half precision a file of nothing but a norm's weights may well stay the same. */
        if (counter->kind == HOLDS_WEIGHTS && strcmp(counter->file, file->path) == 0)
            own = count;
        else if (counter->kind == HOLDS_WEIGHTS || counter->kind == HOLDS_VECTORS)
            others += count;
        else if (counter->kind == HOLDS_MOMENTS &&
                 fnmatch("@(!(*rank*)|?(bf16_)zero_pp_rank_*|mp_rank_*)",
                         path_last_name(counter->file), FNM_EXTMATCH) == 0)
            shares += count;
        else if (counter->kind == HOLDS_MOMENTS)
            largest = fmax(largest, count);
    }
    /* With many more than all the files hold, the trained weights are somewhere else. */
    double trained = fmax(shares, largest);
    return own > 0 && (listed || (trained > others + own / 2 && trained <= 1.1 * (others + own)));
}

static void compare_with_earlier(struct survey *survey, struct found_checkpoint *checkpoint,
                                 struct copied_file file, struct saved_files *seen,
                                 change_rule *must_change)
{
    char *role = save_role(file.path), *key = xasprintf("%" PRIx64 " %s", file.sampled, role);
    const json_t *alike = json_object_get(seen->by_sample, key);
    json_int_t versions = json_integer_value(json_object_get(seen->versions, role)) + !alike;
    file.alike = alike ? json_integer_value(alike) : -1;
    const struct copied_file *original = find_original(&survey->folder, seen, &file);
    if (original && !holds_nothing(&survey->folder, file.path) &&
        !may_have_no_update(original->checkpoint, checkpoint)) {
        bool stale = versions > 1 ||
                     (has_updated(&file, original->checkpoint) &&
                      (is_whole_model(&file) || is_known_to_train(&file))) ||
                     dcp_must_change(&survey->folder, file.path) ||
                     (must_change && must_change(&survey->folder, file.path));
        problem_add(stale ? &checkpoint->problems : &survey->warnings, READ_STALE, file.path,
                    NO_SHARD, "is the same, byte for byte, as %s%s", original->path,
                    stale ? ", though training changes it" : ": it is frozen, or a stale copy");
    }
    json_object_set_new_nocheck(seen->versions, role, json_integer(versions));
    json_object_set_new_nocheck(seen->by_sample, key, json_integer((json_int_t)seen->files.count));
    VEC_PUSH(&seen->files, file);
    free(key);
    free(role);
}

void find_stale_copies(struct survey *survey, change_rule *must_change)
{
    if (survey->checkpoints.count < 2)
        return;
    struct saved_files seen = {.by_sample = json_object(), .versions = json_object()};
    VEC_EACH (checkpoint, &survey->checkpoints) {
        VEC_EACH (path, &checkpoint->files) {
            struct copied_file file = {*path, checkpoint};
            if (checkpoint->order != NO_STEP && !may_be_constant(*path) &&
                !problems_name(&checkpoint->problems, *path) &&
                sample(&survey->folder, *path, &file.sampled) == 0)
                compare_with_earlier(survey, checkpoint, file, &seen, must_change);
        }
    }
    VEC_FREE(&seen.files);
    json_decref(seen.by_sample);
    json_decref(seen.versions);
}
