#include "sim/target/simulated/damage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include "runtime/base/rng.h"
#include "runtime/protocol/catalog.h"
#include "sim/base/fs.h"
#include "sim/target/simulated/file_times.h"
#include "sim/target/simulated/survey.h"

struct strike {
    struct supervisor *supervisor;
    const struct damage *damage;
    const struct layout *layout;
    struct error *error;
    uint64_t rng;
    const char *name, *earlier_name; /* of the checkpoint, and of the one before it or NULL */
    int hits;
    const char *obstacle;
};

/* Appends the real paths, on every host, of what the damage names in that checkpoint. */
static int find_targets(struct strike *strike, const char *name, strings *paths)
{
    const struct damage *damage = strike->damage;
    const char *template = damage->file         ? damage->file
                           : damage->shard >= 0 ? strike->layout->shard
                                                : "{any}";
    struct fields fields = layout_fields(strike->layout, name);
    fields.shard = damage->shard;
    strings roots = {0};
    survey_roots(strike->supervisor->world, &roots);
    strings found = {0};
    int status =
        template ? survey_match(&roots, damage->dir, template, &fields, &found, strike->error) : 0;
    VEC_EACH (path, &found) {
        int64_t number;
        const char *entry = path_last_name(*path);
        if (damage->file || damage->shard >= 0 ||
            (layout_member(strike->layout, entry, &number) == (int)strlen(name) &&
             strncmp(entry, name, strlen(name)) == 0))
            VEC_PUSH(paths, xstrdup(*path));
    }
    strings_free(&found);
    strings_free(&roots);
    return status;
}

/* Gives 1 if the bytes were changed. */
static int spoil(struct strike *strike, struct buffer *bytes, const char *earlier_path)
{
    const struct damage *damage = strike->damage;
    if (damage->kind == DAMAGE_STALE) {
        strike->obstacle = "no earlier checkpoint has that file";
        bytes->size = 0;
        return !earlier_path                                                   ? 0
               : fs_read(earlier_path, SIZE_MAX - 1, bytes, strike->error) < 0 ? -1
                                                                               : 1;
    }
    size_t offset =
        damage->offset >= 0 ? (size_t)damage->offset : rng_below(&strike->rng, bytes->size);
    strike->obstacle = "the file is too short";
    if (offset >= bytes->size)
        return 0;
    if (damage->kind == DAMAGE_TRUNCATE)
        bytes->size = offset;
    else
        bytes->data[offset] = (char)(bytes->data[offset] ^ 1 << rng_below(&strike->rng, 8));
    return 1;
}

static int rewrite(struct strike *strike, const char *path, const char *earlier_path)
{
    struct buffer bytes = {0};
    int changed = fs_read(path, SIZE_MAX - 1, &bytes, strike->error) < 0
                      ? -1
                      : spoil(strike, &bytes, earlier_path);
    if (changed > 0 && fs_write(path, buffer_text(&bytes), bytes.size, strike->error) < 0)
        changed = -1;
    buffer_free(&bytes);
    return changed;
}

/* File times stay as they were, as after silent decay; the real clock must not show in a run. */
static int hit(struct strike *strike, const char *path, const char *earlier_path)
{
    bool removes = strike->damage->kind == DAMAGE_REMOVE;
    char *dated = removes ? xstrndup(path, path_last_name(path) - path) : xstrdup(path);
    struct stat before;
    int changed = 0;
    if (stat(dated, &before) < 0)
        changed = fail_errno(strike->error, errno, "cannot look at %s", dated);
    else if (removes)
        changed = fs_remove_tree(path, strike->error) < 0 ? -1 : 1;
    else if (S_ISREG(before.st_mode))
        changed = rewrite(strike, path, earlier_path);
    if (changed > 0 &&
        utimensat(AT_FDCWD, dated, (struct timespec[]){before.st_atim, before.st_mtim}, 0) < 0)
        changed = fail_errno(strike->error, errno, "cannot date %s", dated);
    free(dated);
    if (changed > 0) {
        strike->hits++;
        agent_record(&strike->supervisor->agent,
                     (struct record){.kind = RECORD_DAMAGE,
                                     .role = HARNESS,
                                     .text = strike->damage->text,
                                     .path = path + strlen(strike->supervisor->world->folder) + 1});
    }
    return changed < 0 ? -1 : 0;
}

static int hit_all(struct strike *strike)
{
    strings paths = {0};
    strings earlier = {0};
    strike->obstacle = "that checkpoint has no such file";
    int status = find_targets(strike, strike->name, &paths);
    if (status == 0 && strike->earlier_name)
        status = find_targets(strike, strike->earlier_name, &earlier);
    for (size_t i = 0; status == 0 && i < paths.count; i++)
        status = hit(strike, paths.items[i], i < earlier.count ? earlier.items[i] : NULL);
    strings_free(&earlier);
    strings_free(&paths);
    return status;
}

static int harm_checkpoint(struct strike *strike)
{
    const struct damage *damage = strike->damage;
    stored_checkpoints stored = {0};
    int status = survey_checkpoints(strike->supervisor, damage->dir, &stored);
    VEC_EACH (checkpoint, &stored) {
        if (checkpoint->step < damage->checkpoint)
            strike->earlier_name = checkpoint->name;
        else if (checkpoint->step == damage->checkpoint)
            strike->name = checkpoint->name;
    }
    strike->obstacle = "there is no checkpoint of that step";
    if (status == 0 && strike->name)
        status = hit_all(strike);
    stored_checkpoints_free(&stored);
    return status;
}

/* It is recorded as a rename, so that the ledger follows the folder. */
static int move_folder(struct strike *strike, const char *root, const char *from)
{
    char *to = path_join(root, strike->damage->to);
    char *parent = xstrndup(to, path_last_name(to) - to);
    const char *host = root + strlen(strike->supervisor->world->folder);
    int status = fs_make_dirs(parent, strike->error);
    if (status == 0 && rename(from, to) == 0) {
        strike->hits++;
        agent_record(&strike->supervisor->agent, (struct record){.kind = RECORD_FILE,
                                                                 .role = HARNESS,
                                                                 .op = FILE_OP_RENAME,
                                                                 .host = *host ? host + 1 : NULL,
                                                                 .path = strike->damage->dir,
                                                                 .name = strike->damage->to});
    } else if (status == 0 && (errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR)) {
        strike->obstacle = "the new name is taken";
    } else if (status == 0) {
        status = fail_errno(strike->error, errno, "cannot move %s", from);
    }
    free(parent);
    free(to);
    return status;
}

static int redate(struct strike *strike, const char *root, const char *folder)
{
    (void)root;
    int changed = file_times_rewrite(folder, strike->damage->times, strike->error);
    strike->obstacle = "no time changed";
    if (changed > 0) {
        strike->hits++;
        agent_record(
            &strike->supervisor->agent,
            (struct record){.kind = RECORD_DAMAGE,
                            .role = HARNESS,
                            .text = strike->damage->text,
                            .path = folder + strlen(strike->supervisor->world->folder) + 1});
    }
    return changed < 0 ? -1 : 0;
}

static int on_each_host(struct strike *strike,
                        int (*act)(struct strike *, const char *root, const char *folder))
{
    strings roots = {0};
    survey_roots(strike->supervisor->world, &roots);
    strike->obstacle = "there is no such folder";
    int status = 0;
    for (size_t i = 0; status == 0 && i < roots.count; i++) {
        char *folder = path_join(roots.items[i], strike->damage->dir);
        struct stat info;
        if (stat(folder, &info) == 0 && S_ISDIR(info.st_mode))
            status = act(strike, roots.items[i], folder);
        free(folder);
    }
    strings_free(&roots);
    return status;
}

static int apply(struct supervisor *supervisor, const struct damage *damage, uint64_t rng)
{
    struct strike strike = {supervisor, damage, &supervisor->world->launch->job.protocol.layout,
                            supervisor->error, rng};
    int status = damage->form == DAMAGE_TO_CHECKPOINT
                     ? harm_checkpoint(&strike)
                     : on_each_host(&strike, damage->form == DAMAGE_MOVE ? move_folder : redate);
    if (strike.hits == 0)
        VEC_PUSH(&supervisor->end->unfired,
                 {"before", damage - supervisor->world->launch->before.items,
                  xasprintf("the %s %s (%s) did nothing: %s",
                            damage->form == DAMAGE_TO_CHECKPOINT ? "damage" : "change",
                            damage->text, damage->place, strike.obstacle)});
    return status;
}

int damage_apply_all(struct supervisor *supervisor)
{
    const struct world *world = supervisor->world;
    uint64_t rng = rng_derive(rng_derive(world->options.seed, 'd'), world->launch_index);
    VEC_EACH (damage, &world->launch->before)
        if (apply(supervisor, damage, rng_next(&rng)) < 0)
            return -1;
    return world->launch->before.count > 0 ? survey_files(supervisor, true) : 0;
}
