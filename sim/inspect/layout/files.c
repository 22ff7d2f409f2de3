#include "sim/inspect/layout/files.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "runtime/checkpoint/manifest.h"

/* A file's name may claim any number. Beyond this many, missing shards are not named one by one. */
#define MAX_SHARDS 4096
#define MAX_MARKER_BYTES (1 << 20)

/* A file that was read without fault. */
struct layout_file {
    char *path;
    int shard;
    int64_t step;          /* that it states, or NO_STEP */
    int64_t run, sequence; /* of the save that wrote it, if it is ours */
};

struct file_review {
    struct layout_scan *scan;
    struct folder *folder;
    const struct catalog_entry *entry;
    struct found_checkpoint *checkpoint;
    struct fields fields;
    struct manifest manifest; /* without shards if there is no usable one */
    VEC(struct layout_file) files;
};

static void drop_match(matches *found, size_t index)
{
    free(found->items[index].path);
    VEC_REMOVE(found, index);
}

/* What fits a template of the restore plan in the checkpoint, but for its marker. */
static matches match_files(struct layout_scan *scan, const struct catalog_entry *entry,
                           const char *template)
{
    struct fields fields = layout_fields(&scan->protocol->layout, entry->name);
    const struct row *marking = row_writing(scan->protocol, CONTENT_MARKER);
    char *marker = template_format(marking ? marking->path : "", &fields);
    matches found = {0};
    /* Listing all of a flat folder for each checkpoint would take quadratic time. */
    scan->files.visible = starts_with(template, "{checkpoint}") ? &entry->members : NULL;
    path_match(&scan->files.table, ".", template, &fields, &found); /* lenient, so it succeeds */
    scan->files.visible = NULL;
    for (size_t i = found.count; i-- > 0;)
        if (strcmp(found.items[i].path, marker) == 0)
            drop_match(&found, i);
    free(marker);
    return found;
}

static void identify(struct found_checkpoint *checkpoint, struct save_identity identity,
                     const struct parent_link *parent)
{
    checkpoint->identity = identity;
    if (!has_parent(parent) || checkpoint->parent)
        return;
    checkpoint->parent = xstrdup(parent->name);
    checkpoint->parent_identity = (struct save_identity){identity.run, parent->sequence,
                                                         identity.has_checksum, parent->checksum};
}

static void read_manifest(struct file_review *review)
{
    struct found_checkpoint *checkpoint = review->checkpoint;
    char *path = template_format(review->scan->protocol->layout.manifest, &review->fields);
    struct error error;
    int result = source_check(review->folder, path, &error);
    if (result == 0 && !folder_file_size(review->folder, path))
        result = fail_as(&error, READ_TRUNCATED, "is empty");
    if (result == 0 &&
        (result = manifest_read(&review->scan->files.table, path, &review->manifest, &error)) < 0)
        result = restate_load_failure(result, path, &error);
    int64_t step = review->manifest.progress.step;
    if (result == 0 && checkpoint->step == NO_STEP)
        checkpoint->step = step;
    if (result == 0 && checkpoint->step != step)
        result = fail_as(&error, READ_STALE, "is of step %" PRId64 ", not %" PRId64, step,
                         checkpoint->step);
    if (problem_from(&checkpoint->problems, result, path, NO_SHARD, &error))
        manifest_free(&review->manifest);
    else
        identify(checkpoint,
                 (struct save_identity){review->manifest.run, review->manifest.sequence, true,
                                        review->manifest.checksum},
                 &review->manifest.parent);
    free(path);
}

/* Whether a shard of ckptsim's is the one that its name and the manifest say. */
static int check_own(struct file_review *review, const struct match *file,
                     const struct layout_file *member, const struct contents *contents,
                     int64_t *count, struct error *error)
{
    const struct save_stamp *label = &contents->stamp;
    if (member->shard != NO_SHARD && member->shard != label->shard)
        return fail_as(error, READ_STALE, "holds shard %d", label->shard);
    if (file->fields.shards >= 0 && file->fields.shards != label->shards)
        return fail_as(error, READ_STALE, "is from a save of %d shards", label->shards);
    if (member->shard != NO_SHARD)
        *count = MAX(*count, label->shards);
    if ((size_t)member->shard >= review->manifest.shards.count)
        return 0;
    const struct file_sum *listed = &review->manifest.shards.items[member->shard].sum;
    if ((uint64_t)listed->size != contents->size || listed->checksum != label->checksum)
        return fail_as(error, READ_STALE,
                       "is not the file that the manifest lists: it is from a "
                       "save of step %" PRId64,
                       member->step);
    return 0;
}

/* A protobuf that is cut between two fields still parses. */
static int check_tensor_count(struct file_review *review, const struct match *file, size_t tensors,
                              struct error *error)
{
    char *role = role_in_checkpoint(file->path);
    int result = 0;
    VEC_EACH (before, &review->scan->counts) {
        if (strcmp(before->role, role) != 0)
            continue;
        if (tensors < before->tensors && file->fields.shards >= 0)
            result = fail_as(error, READ_TRUNCATED,
                             "holds %zu tensors, but held %zu in an "
                             "earlier checkpoint",
                             tensors, before->tensors);
        before->tensors = MAX(before->tensors, tensors);
        free(role);
        return result;
    }
    VEC_PUSH(&review->scan->counts, {role, tensors});
    return 0;
}

/* Raises `count` to the number of shards that the file says there are. */
static void read_file(struct file_review *review, const struct match *file, int64_t *count)
{
    struct found_checkpoint *checkpoint = review->checkpoint;
    const struct native_format *native = review->scan->native;
    int shard = (int)MIN(file->fields.shard, MAX_SHARDS);
    size_t before = checkpoint->parts.count;
    struct contents contents = {0};
    if (!checkpoint_read(review->scan->survey, checkpoint,
                         native ? native->format : &ckptsim_shard_format,
                         (struct reader){.path = file->path, .contents = &contents}, shard))
        return;
    const struct save_stamp *stamp = &contents.stamp;
    struct layout_file member = {NULL, shard, MAX(stamp->step, NO_STEP), stamp->run,
                                 stamp->sequence};
    struct error error;
    if (native)
        VEC_PUSH(&checkpoint->files, xstrdup(file->path));
    int result = native ? check_tensor_count(review, file, checkpoint->parts.count - before, &error)
                        : check_own(review, file, &member, &contents, count, &error);
    if (problem_from(&checkpoint->problems, result, file->path, shard, &error))
        return;
    if (!native && !checkpoint->identity.has_checksum)
        identify(checkpoint, (struct save_identity){stamp->run, stamp->sequence}, &stamp->parent);
    member.path = xstrdup(file->path);
    VEC_PUSH(&review->files, member);
}

/* The number of shards that the manifest or the files' names state, or 0. Drops the files that do
 * not fit it; a resume that follows a manifest never sees those. */
static int64_t stated_count(struct file_review *review, matches *found)
{
    int64_t count = (int64_t)review->manifest.shards.count;
    problem_list *list = count ? &review->scan->survey->warnings : &review->checkpoint->problems;
    if (!count && found->count)
        count = MAX(found->items[0].fields.shards, 0);
    for (size_t i = found->count; i-- > 0;) {
        const struct fields *fields = &found->items[i].fields;
        if (fields->shards < 0 || (fields->shards == count && fields->shard < count))
            continue;
        problem_add(list, READ_MIXED, found->items[i].path, NO_SHARD,
                    "does not belong in a checkpoint of %" PRId64 " shards", count);
        drop_match(found, i);
    }
    return count;
}

/* The template with a file's parameter filled in. A {param} is taken to end the path, or to be
 * followed only by {shard}. */
static char *with_parameter(const char *template, const char *name, const char *path)
{
    if (!strstr(template, "{param}"))
        return xstrdup(template);
    size_t length = strlen(path);
    bool sharded = strstr(template, "{shard");
    while (sharded && length && isdigit((unsigned char)path[length - 1]))
        length--;
    return xasprintf("{checkpoint}%.*s%s", (int)(length - strlen(name)), path + strlen(name),
                     sharded ? "{shard}" : "");
}

/* Where nothing lists a checkpoint's files, the folder's other checkpoints show what they are. */
static struct usual_files usual_files(struct layout_scan *scan, const char *template)
{
    VEC_EACH (known, &scan->usual)
        if (known->template == template)
            return *known;
    struct usual_files *usual = VEC_ADD(&scan->usual);
    strings *patterns = &usual->patterns;
    usual->template = template;
    if (!strstr(template, "{param}"))
        VEC_PUSH(patterns, xstrdup(template));
    VEC_EACH (entry, &scan->catalog.entries) {
        matches found = match_files(scan, entry, template);
        VEC_EACH (file, &found) {
            usual->shards = MAX(usual->shards, file->fields.shard + 1);
            VEC_PUSH(patterns, with_parameter(template, entry->name, file->path));
        }
        matches_free(&found);
    }
    names_sort_unique(patterns);
    return *usual;
}

static void require(struct file_review *review, const char *pattern, int shard, int64_t count,
                    const matches *found)
{
    struct fields fields = review->fields;
    fields.shard = shard;
    fields.shards = count;
    char *path = template_format(pattern, &fields);
    bool present = false;
    VEC_EACH (file, found)
        present = present || strcmp(file->path, path) == 0;
    struct error error;
    if (!present) {
        int result = source_check(review->folder, path, &error);
        problem_from(&review->checkpoint->problems,
                     result < 0
                         ? result
                         : fail_as(&error, READ_IO_ERROR, "is in a folder that cannot be listed"),
                     path, shard, &error);
    }
    free(path);
}

static void examine_template(struct file_review *review, const char *template)
{
    struct found_checkpoint *checkpoint = review->checkpoint;
    matches found = match_files(review->scan, review->entry, template);
    struct usual_files usual = usual_files(review->scan, template);
    int64_t labelled = 0;
    int64_t count = stated_count(review, &found);
    VEC_EACH (file, &found)
        read_file(review, file, &labelled);
    count = count ? count : labelled ? labelled : MAX(usual.shards, 1);
    if (count > MAX_SHARDS)
        problem_add(&checkpoint->problems, READ_UNCHECKED, checkpoint->name, NO_SHARD,
                    "claims %" PRId64 " shards; the limit is %d", count, MAX_SHARDS);
    bool sharded = strstr(template, "{shard");
    VEC_EACH (pattern, &usual.patterns)
        for (int shard = 0; shard < (sharded ? count : 1) && count <= MAX_SHARDS; shard++)
            require(review, *pattern, sharded ? shard : NO_SHARD, count, &found);
    if (strcmp(template, review->scan->protocol->layout.shard) == 0)
        checkpoint->shards = usual.patterns.count ? (int)MIN(count, MAX_SHARDS) : 1;
    matches_free(&found);
}

static void check_steps(struct file_review *review)
{
    struct found_checkpoint *checkpoint = review->checkpoint;
    const struct native_format *native = review->scan->native;
    bool exact = !native || native->version_is_step;
    int64_t highest = NO_STEP;
    VEC_EACH (member, &review->files)
        highest = MAX(highest, member->step);
    if (exact && checkpoint->step == NO_STEP)
        checkpoint->step = highest;
    VEC_EACH (member, &review->files) {
        if (member->step == NO_STEP)
            continue;
        if (exact && member->step != checkpoint->step)
            problem_add(&checkpoint->problems,
                        member->step < checkpoint->step ? READ_STALE : READ_MIXED, member->path,
                        member->shard, "is of step %" PRId64 ", not %" PRId64, member->step,
                        checkpoint->step);
        /* A save may miss an update that is under way. */
        if (!exact && member->step < highest - 1)
            problem_add(&checkpoint->problems, READ_STALE, member->path, member->shard,
                        "is at version %" PRId64 ", and others at %" PRId64, member->step, highest);
    }
}

static bool of_one_save(const struct layout_file *a, const struct layout_file *b)
{
    return a->run == b->run && a->sequence == b->sequence;
}

/* Some files state no step. The save that most files come from is taken for the right one. */
static void check_saves(struct file_review *review)
{
    const struct layout_file *usual = NULL;
    size_t lead = 0;
    VEC_EACH (member, &review->files) { /* Boyer and Moore's majority vote */
        usual = lead ? usual : member;
        lead = of_one_save(member, usual) ? lead + 1 : lead - 1;
    }
    VEC_EACH (member, &review->files)
        if (usual && !of_one_save(member, usual))
            problem_add(&review->checkpoint->problems, READ_STALE, member->path, member->shard,
                        "is not from the same save as %s", usual->path);
}

static void check_marker(struct file_review *review)
{
    char *path = template_format(review->scan->protocol->layout.marker, &review->fields);
    char *ours = xasprintf("%s\n", review->checkpoint->name);
    struct buffer text = {0};
    struct error error;
    int result = source_slurp(review->folder, path, MAX_MARKER_BYTES, &text, &error);
    if (result == 0 && !review->scan->native &&
        (text.size != strlen(ours) || strcmp(text.data, ours) != 0))
        result = fail_as(&error, text.size < strlen(ours) ? READ_TRUNCATED : READ_CORRUPT,
                         "does not hold its checkpoint's name, as ckptsim's markers do");
    problem_from(&review->checkpoint->problems, result, path, NO_SHARD, &error);
    buffer_free(&text);
    free(ours);
    free(path);
}

void layout_examine_files(struct layout_scan *scan, const struct catalog_entry *entry,
                          struct found_checkpoint *checkpoint)
{
    const struct layout *layout = &scan->protocol->layout;
    struct file_review review = {scan, &scan->survey->folder, entry, checkpoint,
                                 layout_fields(layout, checkpoint->name)};
    if (layout->manifest)
        read_manifest(&review);
    if (row_writing(scan->protocol,
                    CONTENT_MARKER)) /* else a shard or the manifest serves as one */
        check_marker(&review);
    VEC_EACH (row, &scan->protocol->restore)
        if (row->op == OP_READ && row->content == CONTENT_STATE &&
            (!scan->native || row->state & (STATE_DENSE | STATE_TABLES)))
            examine_template(&review, row->path);
    if (!review.files.count && !checkpoint->problems.count)
        problem_add(&checkpoint->problems, READ_MISSING, checkpoint->name, NO_SHARD,
                    "holds no parameters");
    size_t problems = checkpoint->problems.count;
    check_steps(&review);
    /* A ps that saves by itself also numbers its saves by itself. */
    if (checkpoint->problems.count == problems && scan->protocol->trigger.by == BY_CHIEF)
        check_saves(&review);
    VEC_EACH (member, &review.files)
        free(member->path);
    VEC_FREE(&review.files);
    manifest_free(&review.manifest);
}
