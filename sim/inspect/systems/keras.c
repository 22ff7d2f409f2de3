/* Keras 3: the folder of a BackupAndRestore callback, or the files that ModelCheckpoint or a script
 * saved. Keras itself resumes only from the former. */
#include "sim/formats/keras/keras.h"

#include <ctype.h>
#include <inttypes.h>

#include "sim/inspect/series.h"
#include "sim/inspect/systems/script.h"
#include "sim/inspect/weights.h"

#define BACKUP_WEIGHTS "latest.weights.h5"
#define BACKUP_POSITION "training_metadata.json"
#define PREVIOUS ".bkp"

static void add_save(const struct folder *folder, const char *path, strings *saves)
{
    char *index = keras_find_index(folder, path);
    if (index)
        VEC_PUSH(saves, index);
    else if (keras_format_named(path) && !folder_is_folder(folder, path))
        VEC_PUSH(saves, xstrdup(path));
}

/* The saves in the folder, and in its subfolders that are named for a step or as a model. */
static strings list_saves(const struct folder *folder)
{
    strings saves = {0};
    VEC_EACH (name, &folder->names) {
        strings paths = {0};
        add_save(folder, *name, &saves);
        if ((step_in_name(*name, NULL) != NO_STEP || keras_format_named(*name)) &&
            folder_is_folder(folder, *name))
            folder_gather(folder, *name, &paths, NULL);
        VEC_EACH (path, &paths)
            add_save(folder, *path, &saves);
        strings_free(&paths);
    }
    names_sort_unique(&saves);
    return saves;
}

static bool is_backup(const struct folder *folder)
{
    return !folder->only &&
           (folder_has(folder, BACKUP_POSITION) || folder_has(folder, BACKUP_POSITION PREVIOUS) ||
            folder_has(folder, BACKUP_WEIGHTS PREVIOUS) ||
            (folder->names.count == 1 && folder_has(folder, BACKUP_WEIGHTS)));
}

static bool recognise(struct folder *folder)
{
    strings saves = list_saves(folder);
    bool found = saves.count;
    strings_free(&saves);
    return found;
}

static struct found_checkpoint read_save(struct survey *survey, const char *path)
{
    struct found_checkpoint checkpoint = checkpoint_named(path, NO_STEP);
    struct contents contents = {0};
    bool whole = checkpoint_read(survey, &checkpoint, keras_format_named(path),
                                 (struct reader){.path = path, .contents = &contents}, NO_SHARD);
    checkpoint.step = whole && contents.stamp.step >= 0 ? contents.stamp.step : stated_step(path);
    checkpoint.shards = contents.stamp.shards ? contents.stamp.shards : 1;
    checkpoint.size = contents.size;
    contents_free(&contents);
    check_not_zeroed(survey, &checkpoint, 0);
    return checkpoint;
}

/* Where BackupAndRestore was in the data. The epoch is NO_STEP if that cannot be read. */
struct backup_position {
    double epoch, batch;
};

static struct backup_position read_position(struct survey *survey, const char *path,
                                            struct found_checkpoint *checkpoint)
{
    struct backup_position position = {NO_STEP};
    struct error error;
    json_t *object = NULL;
    int result = source_load_json(&survey->folder, path, &object, &error);
    if (result == 0 &&
        json_unpack(object, "{sFs?F}", "epoch", &position.epoch, "batch", &position.batch) < 0)
        result = fail(&error, "does not give the epoch");
    if (result == READ_MISSING)
        error_format(&error, "is missing, so training would start again from the first epoch");
    problem_from(&checkpoint->problems, result, path, NO_SHARD, &error);
    if (result == 0)
        checkpoint_list_file(survey, checkpoint, path, BACKUP_POSITION);
    json_decref(object);
    return position;
}

/* The weights are written first, so a kill may leave them a save ahead of the position. Saves
 * within an epoch cannot be judged, because a resume repeats that epoch's batches. */
static void compare_backups(struct survey *survey, struct found_checkpoint *latest,
                            struct backup_position now, const struct found_checkpoint *previous,
                            struct backup_position before)
{
    if (latest->problems.count || previous->problems.count || now.batch || before.batch ||
        now.epoch < 1 || latest->step < 1 || previous->step < 1)
        return;
    if (now.epoch == before.epoch && latest->step != previous->step)
        problem_add(&latest->problems, READ_MIXED, BACKUP_POSITION, NO_SHARD,
                    "is still that of step %" PRId64 ", but the weights are of step %" PRId64,
                    previous->step, latest->step);
    else if (now.epoch != before.epoch && latest->step == previous->step)
        problem_add(&survey->problems, READ_MIXED, BACKUP_WEIGHTS, NO_SHARD,
                    "is of the same step as its " PREVIOUS " copy, but of another epoch: one of "
                    "the four files is from another save");
}

static void examine_backup(struct survey *survey)
{
    struct found_checkpoint latest = read_save(survey, BACKUP_WEIGHTS), previous = {0};
    /* Keras falls back only if the file is there and does not open. */
    bool present = folder_has(&survey->folder, BACKUP_WEIGHTS);
    bool falls_back = present && checkpoint_is_damaged(&latest) && !latest.parts.count;
    struct backup_position now = read_position(survey, BACKUP_POSITION, &latest);
    if (folder_has(&survey->folder, BACKUP_WEIGHTS PREVIOUS)) {
        previous = read_save(survey, BACKUP_WEIGHTS PREVIOUS);
        struct backup_position before = read_position(survey, BACKUP_POSITION PREVIOUS, &previous);
        compare_backups(survey, &latest, now, &previous, before);
        previous.order = 0;
        survey_add(survey, &previous);
    } else {
        falls_back = false;
    }
    latest.order = 1;
    survey_add(survey, &latest);
    if (!present)
        survey_resumes(survey, NULL,
                       "without " BACKUP_WEIGHTS " BackupAndRestore loads no weights");
    else if (falls_back)
        survey_resumes(survey, BACKUP_WEIGHTS PREVIOUS,
                       "BackupAndRestore falls back to it if " BACKUP_WEIGHTS " does not open");
    else
        survey_resumes(survey, BACKUP_WEIGHTS, "BackupAndRestore always takes it");
}

static bool differ_only_in_numbers(const char *a, const char *b)
{
    while (*a && (*a == *b || (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)))) {
        bool number = isdigit((unsigned char)*a);
        a += number ? strspn(a, "0123456789") : 1;
        b += number ? strspn(b, "0123456789") : 1;
    }
    return !*a && !*b;
}

/* Names of one pattern give the order, since a new optimizer counts from zero again. Else the steps
 * do, and a save without one stays after the save that it follows by name. */
static void examine_saves(struct survey *survey)
{
    strings saves = list_saves(&survey->folder);
    bool one_pattern = true;
    VEC_EACH (path, &saves) {
        if (weights_note_leftover(survey, *path))
            continue;
        struct found_checkpoint checkpoint = read_save(survey, *path);
        if (survey->checkpoints.count)
            one_pattern &= differ_only_in_numbers(*path, survey->checkpoints.items[0].name);
        checkpoint.order = 0;
        if (keras_format_named(*path) != &keras_index_format)
            VEC_PUSH(&checkpoint.files, xstrdup(*path));
        survey_add(survey, &checkpoint);
    }
    strings_free(&saves);
    survey_sort(survey);
    int64_t order = NO_STEP;
    VEC_EACH (checkpoint, &survey->checkpoints) {
        if (one_pattern || checkpoint->step != NO_STEP)
            order = one_pattern ? order + 1 : checkpoint->step;
        checkpoint->order = order;
    }
    survey_sort(survey);
    find_stale_copies(survey, NULL);
    const struct found_checkpoint *newest = survey_newest(survey);
    if (survey->checkpoints.count == 1)
        survey_resumes(survey, newest->name, "the only one");
    else if (newest && (one_pattern || newest->step != NO_STEP))
        survey_resumes(survey, newest->name, "if the script takes the highest %s",
                       one_pattern ? "number" : "step");
    follow_pointers(survey);
}

/* Whether a checkpoint is more than one save of Keras's: a folder, or that and a script's state. */
static bool has_companions(struct survey *survey)
{
    AUTO(strings_free) strings saves = list_saves(&survey->folder);
    VEC_EACH (path, &saves)
        if (strchr(*path, '/'))
            return true;
    /* The numbers of shards would be taken for steps. */
    VEC_EACH (path, &saves)
        if (keras_format_named(*path) == &keras_index_format)
            return false;
    VEC_EACH (name, &survey->folder.names)
        if (!keras_format_named(*name) && script_keeps_state_in(survey, *name))
            return true;
    return false;
}

static void examine(struct survey *survey)
{
    if (is_backup(&survey->folder))
        examine_backup(survey);
    else if (has_companions(survey))
        script_examine(survey);
    else
        examine_saves(survey);
}

static const struct inspect_system keras = {
    .name = "keras",
    .title = "Keras",
    .rank = 75,
    .recognise = recognise,
    .examine = examine,
};
REGISTER_SYSTEM(keras)
