#include "sim/inspect/weights.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "sim/formats/keras/keras.h"
#include "sim/inspect/dcp.h"
#include "sim/inspect/systems/deepspeed.h"

#define INDEX_SUFFIX ".index.json"
/* A tokenizer's vocabulary is larger, and would take ten times its size as a tree. */
#define MAX_PARSED_BYTES (4 << 20)

char *weights_unit(const char *path)
{
    const char *name = path_last_name(path);
    struct shard_name shard;
    if (ends_with(path, INDEX_SUFFIX))
        return xstrndup(path, strlen(path) - strlen(INDEX_SUFFIX));
    if (parse_shard_name(name, &shard))
        return xasprintf("%.*s%s", (int)(name - path) + shard.stem_length, path, shard.suffix);
    return xstrdup(path);
}

bool weights_is_named(const char *path)
{
    char *unit = weights_unit(path);
    bool named = ends_with(unit, ".safetensors") || torch_is_named(unit);
    free(unit);
    return named;
}

/* The other formats belong to a system's own layout, and mean nothing in a file on its own. */
static bool stands_alone(const struct file_format *format)
{
    return fnmatch("@(ckptsim|safetensors|torch|pickle|np[yz]|numpy|keras*|hdf5)", format->name,
                   FNM_EXTMATCH) == 0;
}

/* For a file whose first bytes say nothing, as when a crash has taken them. */
static const struct file_format *format_by_name(const char *path)
{
    char *unit = weights_unit(path), *dot = strrchr(unit, '.');
    if (dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")]) /* as in model.pt.30 */
        *dot = '\0';
    const struct file_format *format = ends_with(unit, ".safetensors") ? &safetensors_format
                                       : torch_is_named(unit)          ? &torch_format
                                                                       : NULL;
    if (fnmatch("@(model|sampler|dl_state_dict)?(_+([0-9])).bin", path_last_name(unit),
                FNM_EXTMATCH) == 0)
        format = &torch_format;
    if (fnmatch("*@(model|weights)*.@(h5|hdf5)", path_last_name(path), FNM_EXTMATCH) == 0)
        format = &keras_weights_format;
    free(unit);
    return format;
}

/* The oldest pickles are text, and any word that starts with a "c" starts as one of them does. */
static bool is_mere_text(struct folder *folder, const char *path)
{
    char start[128] = {0};
    return source_peek(folder, path, start, sizeof start - 1) == 0 && start[0] != '\x80' &&
           fnmatch("@([(][dl]p[0-9]|[]}]q|c+([[:alnum:]_.])\n+([[:alnum:]_.])\n@(p[0-9]|q))*",
                   start, FNM_EXTMATCH) != 0;
}

const struct file_format *weights_format(struct folder *folder, const char *path)
{
    /* macOS adds such a file beside each one that it copies. */
    if (starts_with(path_last_name(path), "._") || folder_is_folder(folder, path))
        return NULL;
    const struct file_format *format = format_recognise(folder, path);
    if (!format || !stands_alone(format) ||
        (format == &pickle_format && format_is_guess(format, path) && is_mere_text(folder, path)))
        format = format_by_name(path);
    /* Any name may hold safetensors, which starts with the length of its header. */
    char start[10] = {0};
    if (format == &torch_format && source_peek(folder, path, start, sizeof start) == 0 &&
        memcmp(start + 4, "\0\0\0\0{\"", 6) == 0)
        return &safetensors_format;
    return format;
}

bool weights_are_needed(struct survey *survey, const char *path)
{
    const struct file_format *format = weights_format(&survey->folder, path);
    if (!format || format == &torch_format || format == &safetensors_format ||
        format == &ckptsim_shard_format || torch_is_named(path) || keras_format_named(path) ||
        fnmatch("@(pickle|numpy)", survey->system->name, FNM_EXTMATCH) == 0)
        return format != NULL;
    return fnmatch("@(@(step|iter|epoch|last|latest)*|*@(model|weight|param|optim|sched|state|rng|"
                   "random|sampler|loader|ckpt|checkpoint|ema)*)",
                   path_last_name(path), FNM_EXTMATCH) == 0;
}

bool is_named_as_state(const char *path)
{
    return fnmatch("?(*[-_])@(state|states|cursor|progress|position|rng|sampler)*([-_0-9])?(.@(txt|"
                   "yaml|yml|toml|bin|dat|raw))",
                   path_last_name(path), FNM_EXTMATCH) == 0;
}

bool weights_are_foreign(const char *path)
{
    if (is_named_as_state(path) && fnmatch("*.@(bin|dat|raw)", path, FNM_EXTMATCH) == 0)
        return true;
    if (fnmatch("@(model|weights|params|optimizer)*([-_0-9])?(.@(bin|dat|raw))",
                path_last_name(path), FNM_EXTMATCH) == 0)
        return true;
    return fnmatch("*.@(msgpack|pdparams|pdopt|joblib|@(pt|pth|pkl|ckpt).@(gz|xz|zst|bz2|lz4))",
                   path, FNM_EXTMATCH) == 0;
}

bool is_small_json(const struct folder *folder, const char *path)
{
    return ends_with(path, ".json") && folder_file_size(folder, path) <= MAX_PARSED_BYTES;
}

bool weights_note_leftover(struct survey *survey, const char *name)
{
    bool leftover = starts_with(name, "tmp-") || starts_with(name, ".tmp") ||
                    ends_with(name, ".tmp") || ends_with(name, ".part");
    if (leftover)
        problem_add(&survey->warnings, READ_LEFTOVER, name, NO_SHARD,
                    "is left from a save that never finished");
    return leftover;
}

/* One model, or optimizer, or the like: a file, or an index with its shards. */
struct file_group {
    struct survey *survey;
    struct found_checkpoint *checkpoint;
    const char *path;
    const struct file_format *format;
    const char *prefix; /* for its tensors' names */
};

/* Whether the file is of another format than its name suggests, and so may be whole.
 * A crash leaves the start of the right format, or zeros. */
static bool may_be_foreign(struct folder *folder, const char *path)
{
    static const char *const compressed[] = {"\x1f\x8b", "\x28\xb5\x2f\xfd", "\3757zXZ",
                                             "BZh",      "\x04\x22\x4d\x18", "\x78\x5e",
                                             "\x78\x9c", "\x89HDF"};
    char start[9] = {0};
    if (source_peek(folder, path, start, sizeof start - 1) < 0 || ends_with(path, ".safetensors"))
        return false;
    for (size_t i = 0; i < COUNT_OF(compressed); i++)
        if (starts_with(start, compressed[i]))
            return !ends_with(path, ".h5") && !ends_with(path, ".hdf5");
    bool as_torch = start[0] == 'P' || start[0] == '\x80' || !little_endian(start, 8);
    return !as_torch &&
           fnmatch("!(pytorch_model*|adapter_model*|optimizer|scheduler|training_args).@(bin|ckpt)",
                   path_last_name(path), FNM_EXTMATCH) == 0;
}

static void examine_file(const struct file_group *unit, const char *path, int shard)
{
    VEC_PUSH(&unit->checkpoint->files, xstrdup(path));
    const struct file_format *format = weights_format(&unit->survey->folder, path);
    struct contents contents = {0};
    struct reader request = {.path = path, .prefix = unit->prefix, .contents = &contents};
    size_t first = unit->checkpoint->parts.count;
    format = format ? format : unit->format;
    if (format != &ckptsim_shard_format && format != &safetensors_format &&
        may_be_foreign(&unit->survey->folder, path))
        problem_add(&unit->checkpoint->problems, READ_UNCHECKED, path, shard,
                    "is of a format that cannot be checked");
    else
        checkpoint_read(unit->survey, unit->checkpoint, format, request, shard);
    if (unit->checkpoint->parts.count > first)
        deepspeed_collect(path, unit->checkpoint->parts.items + first,
                          unit->checkpoint->parts.count - first, strlen(unit->prefix),
                          &unit->checkpoint->counters);
    /* A shard may hold nothing but a bias, and another adapter may not have been trained. */
    bool has_matrix = false;
    for (size_t i = first; i < unit->checkpoint->parts.count; i++)
        has_matrix |= unit->checkpoint->parts.items[i].shape.count > 1;
    if (has_matrix && strstr(path_last_name(path), "model"))
        check_not_zeroed(unit->survey, unit->checkpoint, first);
}

/* The tensors from `first` on came from `shard`. */
static void check_against_index(const struct file_group *unit, const json_t *map, const char *shard,
                                int number, size_t first)
{
    struct found_checkpoint *checkpoint = unit->checkpoint;
    size_t listed = 0;
    const char *name;
    json_t *file;
    json_object_foreach ((json_t *)map, name, file)
        listed += strcmp(json_string_value(file), shard) == 0;
    size_t held = 0;
    for (size_t i = first; i < checkpoint->parts.count; i++) {
        if (checkpoint->parts.items[i].kind != PART_TENSOR)
            continue;
        held++;
        name = checkpoint->parts.items[i].name + strlen(unit->prefix);
        const char *home = json_string_value(json_object_get(map, name));
        if (!home || strcmp(home, shard) != 0) {
            problem_add(&checkpoint->problems, READ_STALE, unit->path, number,
                        "does not put '%s' in %s, which holds it: they are from different saves",
                        name, shard);
            return;
        }
    }
    if (held < listed)
        problem_add(&checkpoint->problems, READ_STALE, unit->path, number,
                    "lists %zu tensors in %s, which holds %zu: they are from different saves",
                    listed, shard, held);
}

/* The tensors from `first` on came from one index's shards. */
static void check_one_step(const struct file_group *unit, size_t first)
{
    struct found_checkpoint *checkpoint = unit->checkpoint;
    const struct part *a = NULL;
    for (size_t i = first; i < checkpoint->parts.count; i++) {
        const struct part *b = &checkpoint->parts.items[i];
        if (b->version == NO_VERSION)
            continue;
        if (a && a->version != b->version)
            problem_add(&checkpoint->problems, READ_MIXED, b->pieces.items[0].file, NO_SHARD,
                        "is of step %" PRId64 ", but %s is of step %" PRId64, b->version,
                        path_last_name(a->pieces.items[0].file), a->version);
        a = b;
    }
}

static int list_shards(json_t *map, strings *shards, struct error *error)
{
    const char *name;
    json_t *file;
    if (!json_object_size(map))
        return fail(error, "has no weight_map");
    json_object_foreach (map, name, file) {
        if (!json_is_string(file) || !*json_string_value(file) ||
            strlen(json_string_value(file)) != json_string_length(file))
            return fail(error, "gives no file for '%s'", name);
        if (path_escapes(json_string_value(file)))
            return fail(error, "names %s, which is outside its folder", json_string_value(file));
        VEC_PUSH(shards, xstrdup(json_string_value(file)));
    }
    names_sort_unique(shards);
    return 0;
}

static void examine_index(struct file_group unit, const char *index_path, const strings *paths)
{
    struct found_checkpoint *checkpoint = unit.checkpoint;
    struct error error;
    strings shards = {0};
    json_t *index;
    size_t first_tensor = checkpoint->parts.count;
    unit.path = index_path;
    int result = source_load_json(&unit.survey->folder, index_path, &index, &error);
    json_t *map = json_object_get(index, "weight_map");
    if (result == 0)
        result = list_shards(map, &shards, &error);
    problem_from(&checkpoint->problems, result, index_path, NO_SHARD, &error);
    for (size_t i = 0; result == 0 && i < shards.count; i++) {
        char *path = xasprintf("%.*s%s", (int)(path_last_name(index_path) - index_path), index_path,
                               shards.items[i]);
        size_t tensors = checkpoint->parts.count, problems = checkpoint->problems.count;
        examine_file(&unit, path, (int)i);
        if (unit.format == &safetensors_format && checkpoint->problems.count == problems)
            check_against_index(&unit, map, shards.items[i], (int)i, tensors);
        if (names_find(paths, path) < 0)
            checkpoint->size += folder_file_size(&unit.survey->folder, path);
        checkpoint->shards++;
        free(path);
    }
    check_one_step(&unit, first_tensor);
    strings_free(&shards);
    json_decref(index);
}

/* Shards that lost their index are still worth checking, but nothing will load them. */
static void examine_orphans(const struct file_group *unit, const char *index_path,
                            const strings *paths)
{
    struct found_checkpoint *checkpoint = unit->checkpoint;
    int64_t found = 0, expected = 0;
    VEC_EACH (path, paths) {
        struct shard_name shard;
        char *owner = weights_unit(*path);
        if (strcmp(owner, unit->path) == 0 && parse_shard_name(path_last_name(*path), &shard)) {
            examine_file(unit, *path, (int)found++);
            expected = shard.count;
        }
        free(owner);
    }
    checkpoint->shards += (int)found;
    problem_add(&checkpoint->problems, READ_MISSING, index_path, NO_SHARD,
                "is missing; %d of %d shards are here", (int)found, (int)expected);
}

static void examine_unit(const struct file_group *unit, const strings *paths)
{
    char *index_path = xasprintf("%s" INDEX_SUFFIX, unit->path);
    bool indexed = names_find(paths, index_path) >= 0;
    if (names_find(paths, unit->path) >= 0) { /* Transformers, too, prefers it to an index */
        examine_file(unit, unit->path, NO_SHARD);
        unit->checkpoint->shards += !*unit->prefix;
    } else if (indexed) {
        examine_index(*unit, index_path, paths);
    } else if (unit->survey->folder.only && paths->count == 1) { /* the user named one shard */
        examine_file(unit, paths->items[0], NO_SHARD);
        unit->checkpoint->shards++;
    } else {
        examine_orphans(unit, index_path, paths);
    }
    free(index_path);
}

/* A file named .json may hold a value a line, or be the script's own text. So it is damaged only if
 * it ends early, or if a crash has left zeros. */
static void examine_json(struct survey *survey, struct found_checkpoint *checkpoint,
                         const char *path)
{
    struct contents contents = {0};
    struct reader request = {.folder = &survey->folder, .path = path, .contents = &contents};
    enum read_result result = format_read(&json_format, request);
    char first = ' ';
    if (result == READ_WHOLE)
        counters_collect(&survey->folder, path, &contents.parts, 0, &checkpoint->counters);
    else if (!problems_name(&checkpoint->problems, path) &&
             (result == READ_TRUNCATED || result == READ_IO_ERROR ||
              (source_peek(&survey->folder, path, &first, 1) == 0 && !first)))
        problems_take(&checkpoint->problems, &contents.failures, NO_SHARD);
    contents_free(&contents);
}

static bool is_zeroed_text(struct folder *folder, const char *path)
{
    char start[2] = "..";
    return fnmatch("*.@(txt|yaml|yml|toml)", path, FNM_EXTMATCH) == 0 &&
           source_peek(folder, path, start, sizeof start) == 0 && !start[0] && !start[1];
}

static void examine_other(struct survey *survey, struct found_checkpoint *checkpoint,
                          const char *path)
{
    if (starts_with(path_last_name(path), "._") || folder_is_folder(&survey->folder, path))
        return;
    char *role = role_in_checkpoint(path);
    checkpoint_list_file(survey, checkpoint, path, role);
    free(role);
    if (fnmatch("?(*[-_.])@(incomplete|unfinished)?(.txt)", path_last_name(path),
                FNM_EXTMATCH | FNM_CASEFOLD) == 0)
        problem_add(&checkpoint->problems, READ_TRUNCATED, path, NO_SHARD,
                    "says that the save did not finish");
    else if (is_small_json(&survey->folder, path))
        examine_json(survey, checkpoint, path);
    else if (is_zeroed_text(&survey->folder, path))
        problem_add(&checkpoint->problems, READ_CORRUPT, path, NO_SHARD,
                    "holds zeros in place of text");
    else if ((weights_are_foreign(path) || is_named_as_state(path)) &&
             !folder_file_size(&survey->folder, path))
        problem_add(&checkpoint->problems, READ_TRUNCATED, path, NO_SHARD, "is empty");
    else if (weights_are_foreign(path))
        problem_add(&checkpoint->problems, READ_UNCHECKED, path, NO_SHARD,
                    "is of a format that cannot be checked");
}

char *keras_find_index(const struct folder *folder, const char *path)
{
    AUTO_FREE char *index = keras_index_of_shard(path);
    if (!index)
        return NULL;
    AUTO_FREE char *first =
        xasprintf("%.*s_00000.weights.h5", (int)(strlen(index) - strlen(".weights.json")), index);
    bool named_alone = folder->only && !strchr(path, '/');
    return folder_has(folder, index) || (!named_alone && folder_has(folder, first)) ? xstrdup(index)
                                                                                    : NULL;
}

void weights_examine(struct survey *survey, const strings *paths,
                     struct found_checkpoint *checkpoint)
{
    struct folder *folder = &survey->folder;
    strings units = {0};
    VEC_EACH (path, paths) {
        checkpoint->size += folder_file_size(folder, *path);
        if (weights_note_leftover(survey, path_last_name(*path)) || dcp_is_member(folder, *path))
            continue;
        AUTO_FREE char *index = keras_find_index(folder, *path);
        if (index) { /* Reading the index reads its shards. */
            VEC_PUSH(&checkpoint->files, xstrdup(*path));
            require_file(survey, checkpoint, "nothing loads the shards", "%s", index);
        } else if (weights_format(folder, *path)) {
            VEC_PUSH(&units, weights_unit(*path));
        } else {
            examine_other(survey, checkpoint, *path);
        }
    }
    names_sort_unique(&units);
    /* The model's tensors keep their own names; any others' begin with their file's. */
    const char *model = units.count ? units.items[0] : NULL;
    VEC_EACH (path, &units)
        if (strstr(path_last_name(*path), "model") &&
            (!strstr(path_last_name(model), "model") || ends_with(*path, ".safetensors")))
            model = *path;
    VEC_EACH (path, &units) {
        char *role = role_in_checkpoint(*path);
        char *prefix = *path == model ? xstrdup("") : xasprintf("%s:", role);
        const struct file_format *format =
            ends_with(*path, ".safetensors") ? &safetensors_format : &torch_format;
        examine_unit(&(struct file_group){survey, checkpoint, *path, format, prefix}, paths);
        free(prefix);
        free(role);
    }
    dcp_examine(survey, paths, checkpoint);
    strings_free(&units);
}

void weights_examine_folder(struct survey *survey, struct found_checkpoint *checkpoint,
                            strings *paths)
{
    strings own = {0};
    failure_list unlisted = {0};
    paths = paths ? paths : &own;
    folder_gather(&survey->folder, checkpoint->name, paths, &unlisted);
    problems_take(&checkpoint->problems, &unlisted, NO_SHARD);
    weights_examine(survey, paths, checkpoint);
    strings_free(&own);
}
