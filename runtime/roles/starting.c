/* How the job starts: fresh, warm or resumed, and with which step and versions. */
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "runtime/protocol/points.h"
#include "runtime/roles/loading.h"

/* The launcher keeps the lock, or a second job would get in whenever the chief is dead. */
static int lock_folder(struct coordinator *self, struct error *error)
{
    const struct job *job = self->job;
    struct env *env = self->task.env;
    struct files *files = env->files;
    const char *dir = job->checkpoint.dir;
    if (!job->protocol.lock || env->holds_file(env))
        return 0;
    int result = job->start.mode == START_RESUME ? 0 : path_make_folders(files, dir);
    int handle = result < 0 ? result : files->open(files, dir, FILE_READ);
    if (path_is_absent(handle) && job->start.mode == START_RESUME)
        return 0;
    result = handle < 0 ? handle : files->lock(files, handle);
    if (result == 0) {
        env->hold_file(env, handle);
        return 0;
    }
    if (handle >= 0)
        files->close(files, handle); /* the failure to lock is the one to report */
    if (result == -EWOULDBLOCK)
        return fail(error, "another job is using %s", dir);
    error_format(error, "cannot lock %s: %s", dir, strerror(-result));
    return LOAD_IO_ERROR;
}

/*
 * A save that replaces a checkpoint first sets it aside. If it died just then, its own temporary
 * name is still there, and the checkpoint's name is not. Gives that name, or NULL.
 */
static char *left_aside(const struct job *job, const struct catalog *catalog, const char *entry)
{
    const char *name = entry + strlen(REPLACED_PREFIX), *unique = strrchr(entry, '-');
    if (strncmp(entry, REPLACED_PREFIX, strlen(REPLACED_PREFIX)) != 0 || unique <= name)
        return NULL;
    bool unfinished = false;
    VEC_EACH (other, &catalog->others)
        unfinished |= strncmp(*other, REPLACED_PREFIX, strlen(REPLACED_PREFIX)) != 0 &&
                      strrchr(*other, '-') && strcmp(strrchr(*other, '-'), unique) == 0;
    AUTO_FREE char *checkpoint = xstrndup(name, unique - name);
    int64_t number;
    bool is_whole = layout_member(&job->protocol.layout, checkpoint, &number) == unique - name;
    return unfinished && is_whole && !catalog_find(catalog, checkpoint) ? xstrdup(checkpoint)
                                                                        : NULL;
}

/* Scans the folder, after putting back any checkpoint that was left aside. */
static int scan_and_put_back(struct coordinator *self, struct candidates *own, struct error *error)
{
    struct files *files = self->task.env->files;
    const char *dir = self->job->checkpoint.dir;
    int status = candidates_scan(&self->task, dir, own, error);
    for (size_t i = 0; status == 0 && i < own->catalog.others.count; i++) {
        AUTO_FREE char *name = left_aside(self->job, &own->catalog, own->catalog.others.items[i]);
        if (!name)
            continue;
        AUTO_FREE char *from = path_join(dir, own->catalog.others.items[i]);
        AUTO_FREE char *to = path_join(dir, name);
        int result = files->rename(files, from, to);
        if (result < 0) {
            error_format(error, "cannot rename %s: %s", from, strerror(-result));
            return LOAD_IO_ERROR;
        }
        task_warn(&self->task, HERE, "%s was never replaced, and is back", to);
        candidates_free(own);
        return candidates_scan(&self->task, dir, own, error);
    }
    return status;
}

static int scan_own_folder(struct coordinator *self, struct candidates *own, struct error *error)
{
    int status = lock_folder(self, error);
    if (status < 0 || (status = scan_and_put_back(self, own, error)) < 0)
        return status;
    catalog_mark_remembered(&own->catalog, own->dir, &self->context.remembered);
    VEC_EACH (entry, &own->catalog.entries)
        self->sequence = MAX(self->sequence, entry->facts.sequence + 1);
    self->sequence = MAX(self->sequence, 1);
    return 0;
}

static bool has_set_aside(const struct job *job, const struct catalog *catalog)
{
    VEC_EACH (row, &job->protocol.restore)
        VEC_EACH (name, &catalog->others)
            if (row->op == OP_SET_ASIDE && template_match(row->to, *name, true, &NO_FIELDS) >= 0)
                return true;
    return false;
}

/* A launch that began its own run must not roll back into an earlier one, if it can tell. */
static void keep_own_run(const struct coordinator *self, struct candidates *own)
{
    for (size_t i = own->order.count; self->job->protocol.layout.manifest && i-- > 0;)
        if (own->catalog.entries.items[own->order.items[i]].facts.run != self->task.env->launch_id)
            VEC_REMOVE(&own->order, i);
}

static int choose_start(struct coordinator *self, struct candidates *own, enum ckptsim_start *start,
                        struct error *error)
{
    enum start_mode mode = self->job->start.mode;
    bool new_run = start_is_new_run(&self->job->start);
    int status = !new_run || self->may_have_saved ? candidates_select(&self->task, own, error) : 0;
    if (new_run)
        keep_own_run(self, own);
    if (candidates_current(own) || mode == START_RESUME ||
        (mode == START_AUTO && has_set_aside(self->job, &own->catalog)))
        *start = CKPTSIM_RESUME;
    else
        *start = start_may_be_warm(&self->job->start) ? CKPTSIM_WARM : CKPTSIM_FRESH;
    return status;
}

/* Loads the sources that are in `list` already, and then the job's own checkpoint over them. */
static int resume(struct coordinator *self, sources *list, struct candidates *own, unsigned items,
                  struct error *error)
{
    struct load_source *last = VEC_ADD(list);
    *last = (struct load_source){self->job->checkpoint.dir, -1, *own};
    *own = (struct candidates){0};
    int status = sources_load(self, list, CKPTSIM_RESUME, items, error);
    if (status == 0 && candidates_current(&last->candidates)->facts.run != CKPTSIM_NONE)
        self->run = candidates_current(&last->candidates)->facts.run;
    /* A pointer file holds the list of saves. Without one, the chief keeps the list that it has. */
    if (status == 0 && last->candidates.catalog.pointed.count > 0) {
        strings_free(&self->context.remembered);
        self->context.remembered = last->candidates.catalog.pointed;
        last->candidates.catalog.pointed = (strings){0};
    }
    return status;
}

static int load(struct coordinator *self, unsigned wanted, enum ckptsim_start *start,
                struct error *error)
{
    AUTO(candidates_free) struct candidates own = {0};
    AUTO(sources_free) sources list = {0};
    self->run = self->task.env->launch_id;
    int status = scan_own_folder(self, &own, error);
    if (status == 0)
        status = choose_start(self, &own, start, error);
    if (status == 0 && *start == CKPTSIM_RESUME && !candidates_current(&own))
        status = fail(error, "%s has no checkpoint to resume from", own.dir);
    struct rebase_scope scope = rebase_scope(self->job, *start, wanted);
    if (status == 0 && scope.loads_from)
        status = sources_add_configured(self, &list, error);
    if (status == 0)
        status = *start == CKPTSIM_RESUME ? resume(self, &list, &own, scope.items, error)
                                          : sources_load(self, &list, *start, scope.items, error);
    return status;
}

static int64_t loaded_version(const struct coordinator *self, size_t param)
{
    int64_t version = CKPTSIM_NONE;
    for (int ps = 0; ps < self->job->cluster.ps; ps++)
        version = MAX(version, self->shards[ps]->versions[param]);
    return version;
}

static void warn_of_mixed_versions(struct coordinator *self,
                                   const struct ckptsim_rebase_query *query,
                                   const struct ckptsim_rebased_param *rebased)
{
    for (size_t added = 0; added < query->count; added++) {
        for (size_t i = 0; query->params[added].version == CKPTSIM_NONE && i < query->count; i++) {
            if (rebased[i].worker_version == rebased[added].worker_version)
                continue;
            task_warn(&self->task, HERE,
                      "mixed versions: %s is new and starts at %" PRId64 ", beside %s at %" PRId64,
                      query->params[added].name, rebased[added].worker_version,
                      query->params[i].name, rebased[i].worker_version);
            return;
        }
    }
}

/* Fills in the counters and versions of the request. */
static void rebase(struct coordinator *self, struct start_request *request)
{
    const struct job *job = self->job;
    AUTO_FREE struct ckptsim_saved_param *saved = xcalloc(job->model.params.count, sizeof *saved);
    for (size_t i = 0; i < job->model.params.count; i++)
        saved[i] = (struct ckptsim_saved_param){
            job->model.params.items[i].name,
            request->start == CKPTSIM_FRESH ? CKPTSIM_NONE : loaded_version(self, i)};
    struct loaded_counters loaded = loaded_counters(self);
    struct ckptsim_rebase_query query = rebase_query(job, request->start, &loaded, saved);
    struct ckptsim_rebase_answer answer = rebase_blank_answer(request->params, query.count);
    task_decide(&self->task, DECIDE_REBASE, &query, &answer);
    request->counters = rebase_counters(job, &query, &answer);
    warn_of_mixed_versions(self, &query, request->params);
}

static size_t request_size(const struct job *job)
{
    return sizeof(struct start_request) +
           job->model.params.count * sizeof(struct ckptsim_rebased_param);
}

/* Returns false if the death of a role interrupted it. */
static bool load_or_refuse(struct coordinator *self, unsigned wanted, enum ckptsim_start *start)
{
    struct task *task = &self->task;
    struct error error;
    int status = load(self, wanted, start, &error);
    for (int retry = 0; status == LOAD_IO_ERROR && retry < self->job->protocol.retries; retry++) {
        task_warn(task, HERE + error.origin, "%s; trying again", error.text);
        status = load(self, wanted, start, &error);
    }
    if (status < 0 && status != PLAN_INTERRUPTED)
        task_fail(task, HERE + error.origin, "refusing to start: %s", error.text);
    return status == 0;
}

bool start_from_storage(struct coordinator *self)
{
    const struct job *job = self->job;
    struct task *task = &self->task;
    task_point(task, POINT_RESTORE_SELECT);
    enum ckptsim_start start = CKPTSIM_FRESH;
    if (!load_or_refuse(self, 0, &start))
        return false;

    task_point(task, "restore.rebase");
    AUTO_FREE struct start_request *request = xcalloc(1, request_size(job));
    *request = (struct start_request){self->run, self->sequence, start};
    rebase(self, request);
    unsigned kept = request->counters.kept;
    bool needs_more = rebase_scope(job, start, kept).items != rebase_scope(job, start, 0).items;
    if (needs_more && !load_or_refuse(self, kept, &start))
        return false;
    int64_t step = self->step = self->start_step = request->counters.initial.step;
    task_report(task,
                (struct event){EVENT_REBASED, .start = start, .step = step, .data = request->params,
                               .size = request_size(job) - sizeof *request});
    self->saved_step = start == CKPTSIM_RESUME ? step : -1;
    self->save_due = plan_save_is_due(job, step, step);
    return coordinator_poll_shards(self, MESSAGE_START, request, request_size(job));
}

bool start_from_memory(struct coordinator *self)
{
    if (!coordinator_poll_shards(self, MESSAGE_ASK, NULL, 0))
        return false;
    const struct shard_status *survivor = coordinator_slowest(self);
    if (!survivor->started && self->task.env->incarnation > 0) {
        self->must_load = true;
        return start_from_storage(self);
    }
    struct candidates own = {0};
    struct error error;
    if (scan_own_folder(self, &own, &error) < 0)
        task_fail(&self->task, HERE + error.origin, "%s", error.text);
    candidates_free(&own);

    AUTO_FREE struct start_request *request = xcalloc(1, request_size(self->job));
    self->run = survivor->started ? survivor->run : self->run;
    *request = (struct start_request){self->run, self->sequence, CKPTSIM_FRESH, .rejoin = true};
    request->counters.initial =
        survivor->started ? survivor->progress : progress_at(&self->job->train, self->step);
    bool started = coordinator_poll_shards(self, MESSAGE_START, request, request_size(self->job));
    self->step = coordinator_slowest(self)->progress.step;
    return started;
}
