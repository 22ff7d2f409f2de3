#include "sim/target/real/save_watch.h"

#include <sys/param.h>
#include <sys/wait.h>
#include <xxhash.h>

#include "runtime/base/rng.h"
#include "sim/history/name_pattern.h"
#include "sim/target/real/save_numbers.h"
#include "sim/target/real/tracked_folder.h"

/* What the role that last worked on a save has done since. */
enum sequel { NOTHING_YET, PRINTED, WENT_ON };

/* What files of one shape of name were in the uninterrupted run; a mask. */
enum { IN_A_SAVE = 1, IN_NO_SAVE = 2, OPENS_A_SAVE = 4 };

struct save_watch {
    struct job_run *run;
    struct real_launch *launch;
    const struct real_launch *reference;
    size_t found_at; /* the log's length when the launch's saves were last found */
    struct digest_map shapes;
    struct digest_map numbers; /* by a file's first path: its save, or 0 if several have it */
    bool names_are_random;     /* those with which a save begins */
    struct digest_map torn;    /* by node: the log's length when its writing was cut short */
};

static int writer_of(const struct real_launch *launch, const struct save_file *file)
{
    return launch->origins.items[file->after - 1 - launch->ops.first].role;
}

static size_t files_by(const struct real_launch *launch, const struct real_save *save, int role)
{
    size_t count = 0;
    VEC_EACH (file, &save->files)
        count += writer_of(launch, file) == role;
    return count;
}

static const struct real_save *reference_save(const struct real_launch *reference, int64_t number)
{
    size_t count = reference->saves.count;
    return count == 0 ? NULL : &reference->saves.items[MIN((size_t)MAX(number, 1), count) - 1];
}

static bool takes_part(const struct live_launch *live, int role, int64_t number)
{
    const struct real_launch *first = &live->run->real->launches.items[live->index].baseline->first;
    const struct real_save *save = reference_save(first, number);
    return save && files_by(first, save, role) > 0;
}

static unsigned use_of(const struct save_watch *watch, uint64_t shape)
{
    const size_t *use = digest_map_find(&watch->shapes, shape);
    return use ? (unsigned)*use : 0;
}

static uint64_t key_of(const char *path)
{
    return XXH3_64bits(path, strlen(path));
}

static void add_use(struct save_watch *watch, const struct version_name *name, unsigned use)
{
    struct name_pattern pattern;
    /* A folder that is moved in brings its files along. */
    name_pattern_of(name->path, name->folder_length ?: strlen(name->path), &pattern);
    digest_map_put(&watch->shapes, pattern.shape, use_of(watch, pattern.shape) | use);
    uint64_t shape = name_shape(name->path);
    digest_map_put(&watch->shapes, shape, use_of(watch, shape) | use);
}

static void learn_shapes(struct save_watch *watch, const struct save_layout *layout)
{
    const struct real_launch *reference = watch->reference;
    struct digest_map save_of = {0}, opened = {0};
    VEC_EACH (save, &reference->saves)
        VEC_EACH (file, &save->files)
            digest_map_put(&save_of, rng_derive(file->node, file->after),
                           save - reference->saves.items);
    file_versions versions;
    file_versions_find(reference->ops, layout->split, &versions);
    VEC_EACH (version, &versions) {
        const struct version_name *name = &version->names.items[0];
        const size_t *save =
            digest_map_find(&save_of, rng_derive(version->node, version->last_op + 1));
        int role = reference->origins.items[name->op - reference->ops.first].role;
        bool opens = save && !digest_map_find(&opened, rng_derive(*save, role));
        if (opens) {
            digest_map_put(&opened, rng_derive(*save, role), 0);
            watch->names_are_random |= *save > 0 && *save + 1 == reference->saves.count &&
                                       !use_of(watch, name_shape(name->path));
        }
        const size_t *known = digest_map_find(&watch->numbers, key_of(name->path));
        size_t number = save && (!known || *known == *save + 1) ? *save + 1 : 0;
        digest_map_put(&watch->numbers, key_of(name->path), number);
        add_use(watch, name, opens ? OPENS_A_SAVE : save ? IN_A_SAVE : IN_NO_SAVE);
    }
    file_versions_free(&versions);
    digest_map_free(&save_of);
    digest_map_free(&opened);
}

struct save_watch *save_watch_new(struct job_run *run)
{
    struct save_watch watch = {run, run->launch, &run->launch->baseline->first,
                               run->launch->ops.end};
    learn_shapes(&watch, &run->launch->baseline->layout);
    return xmemdup(&watch, sizeof watch);
}

static int resumed_from(const struct save_watch *watch)
{
    const struct live_launch *live = watch->run->live;
    return save_number_resumed(watch->launch, live->run->real->launches.items, live->index);
}

static void find_saves(struct save_watch *watch)
{
    struct real_launch *launch = watch->launch;
    if (watch->found_at == launch->ops.end)
        return;
    watch->found_at = launch->ops.end;
    saves_free(&launch->saves);
    saves_find(&launch->baseline->layout, launch->ops, &launch->saves);
    while (launch->marks.count < launch->saves.count)
        VEC_ADD(&launch->marks);
    launch->marks.count = launch->saves.count;
    int resumed = resumed_from(watch);
    for (size_t i = 0; i < launch->saves.count; i++)
        if (!launch->marks.items[i].is_whole)
            launch->marks.items[i].number = save_number(launch, i, resumed);
}

static void list_open_nodes(const struct save_watch *watch, int tree, struct digest_map *nodes)
{
    process_ids processes = {0};
    file_statuses files = {0};
    if (watch->run->tracer)
        tracer_processes(watch->run->tracer, tree, &processes);
    VEC_EACH (process, &processes)
        process_written_files(*process, &files);
    VEC_EACH (file, &files)
        digest_map_put(nodes, tracked_node(recorder_folder(watch->run->recorder), file),
                       watch->launch->ops.end);
    VEC_FREE(&files);
    VEC_FREE(&processes);
}

static uint64_t bytes_of(const struct real_save *save)
{
    uint64_t bytes = 0;
    VEC_EACH (file, &save->files)
        bytes += file->size;
    return bytes;
}

static bool is_torn(const struct save_watch *watch, const struct real_save *save)
{
    VEC_EACH (file, &save->files) {
        const size_t *when = digest_map_find(&watch->torn, file->node);
        if (when && *when >= file->after)
            return true;
    }
    return false;
}

static bool is_closed(const struct save_watch *watch, const struct real_save *save)
{
    struct digest_map open = {0};
    list_open_nodes(watch, EVERY_TREE, &open);
    bool closed = true;
    VEC_EACH (file, &save->files)
        closed &= !digest_map_find(&open, file->node);
    digest_map_free(&open);
    return closed;
}

static bool is_whole(const struct save_watch *watch, size_t index, enum sequel sequel)
{
    const struct real_launch *launch = watch->launch;
    const struct real_save *save = &launch->saves.items[index];
    const struct real_save *usual =
        reference_save(watch->reference, launch->marks.items[index].number);
    if (!usual || !save->has_all_names || is_torn(watch, save))
        return false;
    bool full = save->files.count >= usual->files.count && bytes_of(save) >= bytes_of(usual);
    bool synced = save->end - save->whole >= usual->end - usual->whole;
    if (sequel != WENT_ON && !synced)
        return false;
    if (sequel == NOTHING_YET)
        return full && (launch->baseline->layout.split || is_closed(watch, save));
    return full || is_closed(watch, save);
}

/* `busy` is the node that the role is about to change, which is no sign of going on. */
static void settle(struct save_watch *watch, int role, enum sequel sequel, disk_node busy)
{
    struct real_launch *launch = watch->launch;
    find_saves(watch);
    for (size_t i = 0; i < launch->saves.count; i++) {
        struct save_mark *mark = &launch->marks.items[i];
        const struct real_save *save = &launch->saves.items[i];
        if (mark->is_whole || save->files.count == 0)
            continue;
        bool is_sequel = launch->origins.items[save->whole - 1 - launch->ops.first].role == role;
        VEC_EACH (file, &save->files)
            is_sequel &= file->node != busy;
        mark->is_whole = is_whole(watch, i, is_sequel ? sequel : NOTHING_YET);
        if (mark->is_whole && !watch->run->is_over)
            AS_ROLE(watch->run, role,
                    faults_notice_save(caller, AFTER_SAVE, mark->number, takes_part));
    }
}

/* Finding the saves costs time, so a launch without faults does it once, at its end. */
static bool is_live(const struct save_watch *watch)
{
    return watch && watch->launch->spec->faults.count > 0;
}

/* The number of the save for which the role is about to make this file. */
static int next_save_of(const struct save_watch *watch, int role, const char *path)
{
    const struct real_launch *launch = watch->launch;
    const size_t *by_name = digest_map_find(&watch->numbers, key_of(path));
    if (by_name && *by_name > 0 && watch->reference->saves.count > 1)
        return (int)*by_name;
    for (size_t i = launch->saves.count; i-- > 0;) {
        const struct save_mark *mark = &launch->marks.items[i];
        const struct real_save *usual = reference_save(watch->reference, mark->number);
        size_t share = usual ? files_by(watch->reference, usual, role) : 0;
        bool did_its_part = share > 0 && !launch->baseline->layout.split &&
                            files_by(launch, &launch->saves.items[i], role) >= share;
        bool is_given_up = is_torn(watch, &launch->saves.items[i]);
        if (mark->number > 0 && (mark->is_whole || did_its_part || is_given_up))
            return mark->number + 1;
    }
    return resumed_from(watch) + 1;
}

void save_watch_before_change(struct save_watch *watch, const struct call *call, const char *path,
                              disk_node node, bool begins_file)
{
    if (!is_live(watch))
        return;
    int role = job_run_role(watch->run, call->tree);
    unsigned use = use_of(watch, name_shape(path));
    bool of_a_save = use & OPENS_A_SAVE || use == IN_A_SAVE || (!use && watch->names_are_random);
    bool split = watch->launch->baseline->layout.split;
    /* The writes of a save are many, and none of them can end one. */
    if (call->kind == CALL_WRITE && use != IN_NO_SAVE && !split)
        return;
    /* A database commits by removing its journal. */
    bool commits = split && call->kind == CALL_REMOVE;
    settle(watch, role, commits ? NOTHING_YET : WENT_ON, begins_file ? DISK_NO_NODE : node);
    if (of_a_save && (begins_file || split))
        AS_ROLE(watch->run, role,
                faults_notice_save(caller, IN_SAVE, next_save_of(watch, role, path), takes_part));
}

void save_watch_update(struct save_watch *watch, int role)
{
    if (is_live(watch))
        settle(watch, role, NOTHING_YET, DISK_NO_NODE);
}

void save_watch_output(struct save_watch *watch, int role)
{
    if (is_live(watch))
        settle(watch, role, PRINTED, DISK_NO_NODE);
}

void save_watch_exit(struct save_watch *watch, int role, int status)
{
    if (is_live(watch))
        settle(watch, role, WIFEXITED(status) ? WENT_ON : NOTHING_YET, DISK_NO_NODE);
}

void save_watch_write_failed(struct save_watch *watch, disk_node node)
{
    if (watch)
        digest_map_put(&watch->torn, node, watch->launch->ops.end);
}

void save_watch_interrupt(struct save_watch *watch, int tree)
{
    if (watch)
        list_open_nodes(watch, tree, &watch->torn);
}

size_t save_watch_count(const struct save_watch *watch)
{
    return watch ? watch->launch->saves.count : 0;
}

bool save_watch_finished(const struct save_watch *watch, size_t saves_at_sigterm)
{
    if (!watch || watch->launch->saves.count == 0)
        return false;
    const struct real_launch *launch = watch->launch;
    const struct save_mark *last = &launch->marks.items[launch->marks.count - 1];
    /* If only their order tells saves apart, a lone one after the signal may be the handler's. */
    return last->is_whole && (size_t)last->number >= watch->reference->saves.count &&
           (labels_tell_saves(launch->baseline) || launch->saves.count != saves_at_sigterm + 1);
}

/* Whoever began another save, or ran to the end, had finished the one before. */
static bool was_left_whole(const struct real_launch *launch, size_t index)
{
    return launch->saves.items[index].has_all_names &&
           (index + 1 < launch->saves.count || launch->outcome == OUTCOME_COMPLETED);
}

void save_watch_finish(struct save_watch *watch)
{
    if (!watch)
        return;
    struct real_launch *launch = watch->launch;
    settle(watch, HARNESS, NOTHING_YET, DISK_NO_NODE);
    for (size_t i = 0; i < launch->saves.count; i++)
        launch->marks.items[i].is_whole |=
            was_left_whole(launch, i) && !is_torn(watch, &launch->saves.items[i]);
    digest_map_free(&watch->shapes);
    digest_map_free(&watch->numbers);
    digest_map_free(&watch->torn);
    free(watch);
}

void saves_mark_unwatched(struct real_launch *launch, const struct save_layout *layout)
{
    saves_free(&launch->saves);
    saves_find(layout, launch->ops, &launch->saves);
    launch->marks.count = 0;
    bool can_tell =
        launch->read.count == 0 || (launch->baseline && labels_tell_saves(launch->baseline));
    for (size_t i = 0; i < launch->saves.count; i++)
        VEC_PUSH(&launch->marks,
                 {can_tell ? save_number(launch, i, 0) : 0, was_left_whole(launch, i)});
}
