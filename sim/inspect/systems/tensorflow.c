/* A TensorFlow model folder: V2 checkpoints, and the state file that names the latest. */
#include "sim/formats/tensorflow/state.h"
#include "sim/inspect/series.h"

#define STATE_FILE "checkpoint"
#define MAX_STATE_BYTES (8 << 20)

static bool is_leftover(const char *name)
{
    const char *temp = strstr(name, "_temp_");
    bool with_uuid = temp && strspn(temp + strlen("_temp_"), "0123456789abcdef") == 32;
    return with_uuid || (ends_with(name, "_temp") && strchr(name, '-')) ||
           strstr(name, ".tempstate") || starts_with(name, STATE_FILE ".tmp");
}

static bool is_data_file(const char *name, struct shard_name *shard)
{
    const int length = strlen(".data");
    return parse_shard_name(name, shard) && !*shard->suffix && shard->stem_length > length &&
           starts_with(name + shard->stem_length - length, ".data");
}

/* The prefix of the checkpoint that the file belongs to, or NULL. */
static char *prefix_of(const char *name)
{
    struct shard_name shard;
    if (is_data_file(name, &shard))
        return xstrndup(name, shard.stem_length - strlen(".data"));
    if (ends_with(name, ".index"))
        return xstrndup(name, strlen(name) - strlen(".index"));
    return NULL;
}

static bool recognise(struct folder *folder)
{
    struct shard_name shard;
    VEC_EACH (name, &folder->names) {
        if (is_data_file(*name, &shard) || strstr(*name, ".tempstate") ||
            (strstr(*name, "ckpt") && (ends_with(*name, ".index") || is_leftover(*name))))
            return true;
    }
    if (names_find(&folder->names, STATE_FILE) < 0)
        return false;
    struct buffer text = {0};
    struct error error;
    source_slurp(folder, STATE_FILE, MAX_STATE_BYTES, &text, &error);
    bool is_state = strstr(buffer_text(&text), "model_checkpoint_path");
    buffer_free(&text);
    return is_state;
}

/* TensorFlow puts the step, or CheckpointManager its count of saves, after the last dash. */
static int64_t step_of(const char *prefix)
{
    const char *dash = strrchr(prefix, '-');
    if (!dash)
        return NO_STEP;
    const char *at = dash + 1;
    int64_t step = take_number(&at);
    return *at ? step_in_name(path_last_name(prefix), NULL) : step;
}

/* Without its index, a checkpoint's shards are known only by their names. */
static void count_shards_by_name(struct folder *folder, struct found_checkpoint *checkpoint)
{
    struct shard_name shard;
    VEC_EACH (name, &folder->names) {
        if (is_data_file(*name, &shard) && starts_with(*name, checkpoint->name) &&
            (size_t)shard.stem_length == strlen(checkpoint->name) + strlen(".data")) {
            checkpoint->shards = (int)shard.count;
            checkpoint->size += folder_file_size(folder, *name);
        }
    }
}

/* `digests` has one list for each checkpoint, in the same order. */
static void explain_stale_shards(struct survey *survey, const shard_digests *digests, size_t at)
{
    VEC_EACH (problem, &survey->checkpoints.items[at].problems) {
        uint64_t found = 0;
        VEC_EACH (digest, &digests[at])
            found = digest->shard == problem->shard ? digest->found : found;
        for (size_t other = 0; found && other < survey->checkpoints.count; other++) {
            VEC_EACH (digest, &digests[other]) {
                if (digest->expected != found)
                    continue;
                free(problem->summary);
                problem->cause.symptom = READ_STALE;
                problem->summary = xasprintf("does not match its index: it is shard %d of %s",
                                             digest->shard, survey->checkpoints.items[other].name);
            }
        }
    }
}

static void examine_bundles(struct survey *survey, const strings *prefixes)
{
    shard_digests *digests = xcalloc(prefixes->count, sizeof *digests);
    for (size_t i = 0; i < prefixes->count; i++) {
        const char *prefix = prefixes->items[i];
        struct found_checkpoint checkpoint = checkpoint_named(prefix, step_of(prefix));
        struct contents contents = {0};
        char *index = xasprintf("%s.index", prefix);
        checkpoint_read(survey, &checkpoint, &tensorflow_format,
                        (struct reader){.path = index, .contents = &contents}, NO_SHARD);
        digests[i] = contents.digests;
        checkpoint.size = contents.size;
        checkpoint.shards = contents.stamp.shards;
        if (checkpoint.shards) /* The index is whole, and it has every tensor's checksum. */
            VEC_PUSH(&checkpoint.files, xstrdup(index));
        else
            count_shards_by_name(&survey->folder, &checkpoint);
        survey_add(survey, &checkpoint);
        free(index);
    }
    for (size_t i = 0; i < prefixes->count; i++)
        explain_stale_shards(survey, digests, i);
    for (size_t i = 0; i < prefixes->count; i++)
        VEC_FREE(&digests[i]);
    free(digests);
}

static bool has_index(struct folder *folder, const char *prefix)
{
    char *index = xasprintf("%s.index", prefix);
    bool found = folder_has(folder, index);
    free(index);
    return found;
}

/* Whether the path's own folder is this one, by whatever route. Nothing there is opened. */
static bool lies_in_root(struct folder *folder, const char *path)
{
    char *parent = xasprintf("%s/%.*s", *path == '/' ? "" : folder->root,
                             (int)(path_last_name(path) - path), path);
    struct stat there, here;
    bool same = stat(parent, &there) == 0 && stat(folder->root, &here) == 0 &&
                there.st_dev == here.st_dev && there.st_ino == here.st_ino;
    free(parent);
    return same;
}

/* A path of the state file, relative to the folder; NULL if it lies elsewhere. */
static const char *localise(struct folder *folder, const char *path)
{
    size_t length = strlen(folder->root);
    if (starts_with(path, folder->root) && path[length] == '/')
        path += length + strspn(path + length, "/");
    if (has_index(folder, path_last_name(path)) && lies_in_root(folder, path))
        return path_last_name(path);
    return path_escapes(path) || strstr(path, "://") ? NULL : path;
}

static bool is_v1(struct folder *folder, const char *prefix)
{
    struct shard_name shard;
    VEC_EACH (name, &folder->names)
        if (parse_shard_name(*name, &shard) && (size_t)shard.stem_length == strlen(prefix) &&
            starts_with(*name, prefix))
            return true;
    return folder_file_size(folder, prefix) > 0;
}

static void follow_pointer(struct survey *survey, const char *path)
{
    struct folder *folder = &survey->folder;
    const char *local = localise(folder, path);
    if (local && has_index(folder, local)) {
        survey_resumes(survey, local, "the state file names it, and nothing else is tried");
    } else if (local && is_v1(folder, local)) {
        problem_add(&survey->problems, READ_UNCHECKED, local, NO_SHARD,
                    "is a V1 checkpoint, which cannot be checked");
        survey_resumes(survey, NULL, "it would take the V1 checkpoint %s", local);
    } else if (!local && has_index(folder, path_last_name(path))) {
        problem_add(&survey->problems, READ_MOVED, STATE_FILE, NO_SHARD,
                    "names %s, but that checkpoint is now in this folder; change the path to "
                    "\"%s\"",
                    path, path_last_name(path));
        survey_resumes(survey, NULL,
                       "it looks only at the old path, and starts over if that is gone");
    } else {
        problem_add(&survey->problems, READ_DANGLING, STATE_FILE, NO_SHARD, "names %s, which %s",
                    path, local ? "has no index" : "is not in this folder");
        survey_resumes(survey, NULL, "it never falls back from the state file, so it starts over");
    }
}

static void examine_state(struct survey *survey, strings *prefixes)
{
    struct buffer text = {0};
    struct tf_state state = {0};
    struct error error;
    int result = source_slurp(&survey->folder, STATE_FILE, MAX_STATE_BYTES, &text, &error);
    if (result == 0)
        result = tf_state_parse(&text, &state, &error);
    if (result != 0) {
        /* An export, such as a SavedModel's variables, has no steps and needs no state file. */
        bool exported = result == READ_MISSING;
        VEC_EACH (prefix, prefixes)
            exported &= step_of(*prefix) == NO_STEP;
        problem_from(exported ? &survey->warnings : &survey->problems, result, STATE_FILE, NO_SHARD,
                     &error);
        survey_resumes(survey, NULL, "without a usable state file it finds no checkpoint");
    } else {
        follow_pointer(survey, state.latest);
        if (survey->resume_name)
            VEC_PUSH(prefixes, xstrdup(survey->resume_name));
        VEC_EACH (path, &state.all) {
            const char *local = localise(&survey->folder, *path);
            if (strcmp(*path, state.latest) != 0 &&
                !has_index(&survey->folder, local ? local : path_last_name(*path)))
                problem_add(&survey->warnings, READ_DANGLING, STATE_FILE, NO_SHARD,
                            "also lists %s, which is gone", *path);
        }
    }
    tf_state_free(&state);
    buffer_free(&text);
}

static void examine(struct survey *survey)
{
    strings prefixes = {0};
    VEC_EACH (name, &survey->folder.names) {
        char *prefix = prefix_of(*name);
        if (prefix)
            VEC_PUSH(&prefixes, prefix);
        else if (is_leftover(*name))
            problem_add(&survey->warnings, READ_LEFTOVER, *name, NO_SHARD,
                        "is left from a save that never finished");
    }
    if (!survey->folder.only || names_find(&survey->folder.names, STATE_FILE) >= 0)
        examine_state(survey, &prefixes);
    else if (prefixes.count)
        survey_resumes(survey, prefixes.items[0], "when given this path");
    names_sort_unique(&prefixes);
    examine_bundles(survey, &prefixes);
    survey_sort(survey);
    find_stale_copies(survey, NULL);
    note_lagging_pointer(survey, STATE_FILE);
    strings_free(&prefixes);
}

static const struct inspect_system tensorflow = {
    .name = "tensorflow",
    .title = "TensorFlow",
    .rank = 50,
    .recognise = recognise,
    .examine = examine,
    .preset = "tf-v2",
};
REGISTER_SYSTEM(tensorflow)
