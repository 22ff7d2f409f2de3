/* The evaluator. It knows the job only through the checkpoint folder. */
#include <inttypes.h>
#include <math.h>

#include "runtime/model/network.h"
#include "runtime/roles/candidates.h"
#include "runtime/roles/participant.h"

enum { HELD_OUT_SAMPLES = 32 };

struct evaluator {
    struct task task;
    struct store *store;
    struct param_values weights;
    int64_t loads;
    char *last;        /* identifies the checkpoint that it evaluated last */
    int64_t last_step; /* or -1 */
    double best;
    struct catalog catalog; /* as it last saw the folder */
    bool has_scanned;
};

static double held_out_loss(struct evaluator *evaluator)
{
    const struct job *job = evaluator->task.job;
    int64_t size = job->train.micro_batch_size;
    int64_t batches = (HELD_OUT_SAMPLES + size - 1) / size;
    for (size_t i = 0; i < job->model.params.count; i++)
        if (!evaluator->store->tensors[i].source)
            store_initialise(evaluator->store, i);
    double loss = 0;
    for (int64_t i = 1; i <= batches; i++) {
        struct micro_batch batch = {-i * size};
        param_values_read_store(&evaluator->weights, evaluator->store, batch.position);
        loss += network_run(&job->model, &job->train, &evaluator->weights, &batch, NULL);
    }
    return loss / (double)batches;
}

static double read_best(struct task *task)
{
    AUTO_FREE char *path = path_join(task->job->checkpoint.dir, "best");
    AUTO(buffer_free) struct buffer text = {0};
    int result = files_read_whole(task->env->files, path, 4096, &text);
    if (result < 0 && !path_is_absent(result))
        task_fail(task, HERE, "cannot read %s: %s", path, strerror(-result));
    char *end;
    double best = strtod(buffer_text(&text), &end);
    best = end > buffer_text(&text) ? best : INFINITY;
    return best;
}

static int publish_text(struct files *files, const char *path, const char *text)
{
    AUTO_FREE char *draft = xasprintf("%s.new", path);
    int handle = files->open(files, draft, FILE_CREATE);
    int result = handle < 0 ? handle : files_write_bytes(files, handle, text, strlen(text));
    if (result == 0)
        result = files->sync(files, handle);
    int closed = handle < 0 ? 0 : files->close(files, handle);
    if (result == 0)
        result = closed < 0 ? closed : files->rename(files, draft, path);
    return result;
}

static void keep_if_best(struct evaluator *evaluator, const char *name, double loss)
{
    struct task *task = &evaluator->task;
    if (!task->job->evaluator.keep_best || !(loss < evaluator->best))
        return;
    AUTO_FREE char *path = path_join(task->job->checkpoint.dir, "best");
    AUTO_FREE char *text = xasprintf("%.17g %s\n", loss, name);
    int result = publish_text(task->env->files, path, text);
    if (result < 0)
        task_fail(task, HERE, "cannot write %s: %s", path, strerror(-result));
    evaluator->best = loss;
    task_report(task, (struct event){EVENT_KEPT_BEST, .step = evaluator->last_step, .value = loss});
}

static bool is_wanted(const struct job *job, int64_t step)
{
    return job->evaluator.evaluation_steps == 0 || step % job->evaluator.evaluation_steps == 0;
}

static int evaluate(struct evaluator *evaluator, const struct catalog_entry *entry,
                    struct error *error)
{
    struct task *task = &evaluator->task;
    struct plan_request request = {PLAN_RESTORE,
                                   ++evaluator->loads,
                                   entry->dir,
                                   entry->name,
                                   STATE_DENSE | STATE_TABLES | STATE_OPTIMIZER | STATE_STEP,
                                   .source = 1};
    plan_announce(task, &request);
    int status = plan_load_whole(task, &request, evaluator->store, error);
    int64_t step = layout_counts_steps(&task->job->protocol.layout)
                       ? entry->facts.number
                       : evaluator->store->progress.step;
    if (status < 0 || !is_wanted(task->job, step))
        return status;
    double loss = held_out_loss(evaluator);
    task->env->compute(task->env, task->job->train.step_time);
    task_point(task, "evaluate.report");
    task_report(task, (struct event){EVENT_EVALUATED, .plan = request.id, .step = step,
                                     .name = entry->name, .value = loss});
    evaluator->last_step = step;
    keep_if_best(evaluator, entry->name, loss);
    return 0;
}

static int evaluate_if_new(struct evaluator *evaluator, const struct catalog_entry *entry,
                           struct error *error)
{
    char *identity = xasprintf("%s %" PRId64 " %" PRId64, entry->name, entry->facts.sequence,
                               entry->facts.modified_ns);
    bool seen = evaluator->last && strcmp(identity, evaluator->last) == 0;
    int status = seen ? 0 : evaluate(evaluator, entry, error);
    free(status == 0 ? evaluator->last : identity);
    if (status == 0)
        evaluator->last = identity;
    return status;
}

static int evaluate_newest(struct evaluator *evaluator, struct error *error)
{
    struct task *task = &evaluator->task;
    const struct job *job = task->job;
    struct catalog catalog;
    int status =
        catalog_rescan(task->env->files, &job->protocol.layout, job->checkpoint.dir,
                       evaluator->has_scanned ? &evaluator->catalog : NULL, &catalog, error);
    if (status < 0)
        return status;
    catalog_free(&evaluator->catalog);
    evaluator->catalog = catalog;
    evaluator->has_scanned = true;

    /* The candidates only borrow the entries that are wanted. */
    struct candidates candidates = {job->checkpoint.dir, {.pointer_flaw = catalog.pointer_flaw}};
    VEC_EACH (entry, &catalog.entries)
        if (!layout_counts_steps(&job->protocol.layout) || is_wanted(job, entry->facts.number))
            VEC_PUSH(&candidates.catalog.entries, *entry);
    status = candidates_select(task, &candidates, error);
    if (status < 0 && job->evaluator.on_error != EVALUATOR_FAIL) {
        task_warn(task, HERE + error->origin, "not evaluating: %s", error->text);
        status = 0;
    }
    for (const struct catalog_entry *entry; (entry = candidates_current(&candidates));
         candidates.next++) {
        status = evaluate_if_new(evaluator, entry, error);
        if (status == 0 || status == LOAD_IO_ERROR || job->evaluator.on_error == EVALUATOR_FAIL)
            break;
        task_warn(task, HERE + error->origin, "not evaluating %s: %s", entry->name, error->text);
        status = 0;
    }
    VEC_FREE(&candidates.catalog.entries);
    VEC_FREE(&candidates.order);
    return status;
}

static void run_round(struct evaluator *evaluator)
{
    struct task *task = &evaluator->task;
    task_point(task, "evaluate.select");
    task->env->watch_storage(task->env);
    struct error error;
    int status = evaluate_newest(evaluator, &error);
    for (int retry = 0; status == LOAD_IO_ERROR && retry < task->job->protocol.retries; retry++)
        status = evaluate_newest(evaluator, &error);
    if (status < 0)
        task_fail(task, HERE + error.origin, "cannot evaluate: %s", error.text);
}

void evaluator_main(struct env *env, const struct job *job)
{
    const struct evaluation *settings = &job->evaluator;
    struct evaluator evaluator = {{env, job},
                                  store_create(&job->model, &job->train, WHOLE_MODEL, NULL),
                                  param_values_create(&job->model),
                                  .last_step = -1,
                                  .best = INFINITY};
    if (settings->keep_best && settings->restores_best)
        evaluator.best = read_best(&evaluator.task);
    env->sleep(env, settings->start_delay);
    for (bool training = true;;) {
        int64_t began = env->now(env);
        run_round(&evaluator);
        if (settings->stop == STOP_DONE && !training)
            break;
        env->sleep(env, began + settings->throttle - env->now(env));
        if (settings->stop == STOP_MAX_STEPS && evaluator.last_step >= job->train.steps)
            break;
        const struct message *message = task_receivef(
            &evaluator.task, TYPE(STORAGE_CHANGED) | TYPE(STOP), "waits for %s in %s",
            evaluator.last ? "another checkpoint" : "a checkpoint", job->checkpoint.dir);
        training &= message->type != MESSAGE_STOP;
    }
    task_exit(&evaluator.task, ROLE_DONE);
}
