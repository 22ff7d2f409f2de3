/* The invariants that say that a job gets anywhere: progress and recovers. */
#include <errno.h>

#include "runtime/protocol/points.h"
#include "sim/check/check.h"

/* The symptoms. */
enum { HANGS_IN_TRAINING, HANGS_AT_START, REFUSES_TO_START };

enum { MAX_WAITS_SHOWN = 8 };

static const struct record *record_at(const struct check *check, size_t index)
{
    return check->ledger->run->records.items[index];
}

/* How the parameter that a worker waits for came by its versions. */
static void cite_versions(struct check *check, int param)
{
    const struct session *session = check->ledger->session;
    const struct job *job = check->ledger->job;
    const char *name = job->model.params.items[param].name;
    const struct ckptsim_rebased_param *rebased = session->rebased->data;
    int saved;
    const struct load *load = source_of(session, param, &saved);
    if (load)
        cite_as(
            check, session->rebased, "loaded %s from %s, version %" PRId64, name, load->began->path,
            param_total(load->save->taken, load->save->session->job->cluster.ps, saved).version);
    int owner = route_param(&job->model, param, job->protocol.layout.routing, job->cluster.ps);
    cite_as(check, session->rebased, "published %s to ps/%d as version %" PRId64, name,
            owner == EVERY_SHARD ? 0 : owner, rebased[param].ps_version);
}

/* Workers come first, since a ps that waits only waits for them. */
static void explain_waits(struct check *check, struct cause *cause, size_t first)
{
    const struct cluster *cluster = &check->ledger->job->cluster;
    const struct record *first_wait = NULL;
    int shown = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = first; i < check->index; i++) {
            const struct record *wait = record_at(check, i);
            if (wait->kind != RECORD_WAITING || wait->second_job ||
                (wait->role < cluster->ps) != pass || shown++ >= MAX_WAITS_SHOWN)
                continue;
            explain(check, "%s %s", role_name(cluster, wait->role).text, wait->text);
            first_wait = first_wait ? first_wait : wait;
        }
    }
    if (shown > MAX_WAITS_SHOWN)
        explain(check, "and %d more wait", shown - MAX_WAITS_SHOWN);
    if (!first_wait)
        return;
    cause->reason = role_kind(cluster, first_wait->role) * 2U + first_wait->version_wait.active;
    if (first_wait->version_wait.active && check->ledger->session)
        cite_versions(check, first_wait->version_wait.param);
}

void check_progress(struct check *check)
{
    if (check->moment != AT_LAUNCH_END || check->record->outcome != OUTCOME_HANG)
        return;
    const struct launch_result *result = verdict_last(check->verdict);
    struct cause *cause =
        result->start_versions
            ? violate(check, HANGS_IN_TRAINING, "hangs after step %" PRId64, result->end_step)
            : violate(check, HANGS_AT_START, "hangs before training starts");
    size_t first = check->index;
    while (record_at(check, first)->kind != RECORD_LAUNCH)
        first--;
    explain_waits(check, cause, first);
}

/* The record of the failure, if the launch ended by refusing to start for a reason of its own. */
static const struct record *find_refusal(const struct check *check)
{
    const struct record *failure = NULL;
    for (size_t i = check->index; record_at(check, i)->kind != RECORD_LAUNCH; i--) {
        const struct record *record = record_at(check, i);
        if (record->second_job ||
            (record->role != HARNESS &&
             role_kind(&check->ledger->job->cluster, record->role) == CKPTSIM_EVALUATOR))
            continue;
        if (record->kind == EVENT_FAILED)
            failure = record;
        if (!failure)
            continue;
        if (record->kind == RECORD_POINT && strcmp(record->name, POINT_RESTORE_SELECT) == 0)
            return failure;
        bool outside_cause =
            record->kind == RECORD_FILE &&
            ((record->injected && record->result != -ENOENT) || record->result == -EWOULDBLOCK);
        if (outside_cause || record->kind == RECORD_KILLED ||
            (record->kind == RECORD_POINT && strcmp(record->name, POINT_RESTORE_DONE) == 0))
            break;
    }
    return NULL;
}

/* A checkpoint whose tensors have other shapes than the model's is rightly refused. */
static const struct save *if_it_fits(const struct save *save, const struct model *model)
{
    VEC_EACH (param, &model->params) {
        int index = save ? model_find(&save->session->job->model, param->name) : -1;
        const struct param *saved =
            index < 0 ? param : &save->session->job->model.params.items[index];
        if (saved->table != param->table || saved->rank != param->rank ||
            memcmp(saved->shape, param->shape, param->rank * sizeof *param->shape) != 0)
            return NULL;
    }
    return save;
}

static const struct save *usable_for_warm_start(const struct ledger *ledger)
{
    const struct save *save = NULL;
    VEC_EACH (from, &ledger->job->start.from) {
        struct save_filter filter = {from->dir, .loadable = true,
                                     .step = from->checkpoint < 0 ? NULL : &from->checkpoint};
        if (!(save = if_it_fits(ledger_latest(ledger, filter), &ledger->job->model)))
            break;
    }
    return save;
}

/* An earlier run's checkpoint is no substitute for those of the run that last used the folder. */
static const struct save *usable_for_resume(const struct ledger *ledger)
{
    const char *dir = ledger->job->checkpoint.dir;
    const struct save *intact = ledger_latest(ledger, (struct save_filter){dir, .loadable = true});
    const struct save *last =
        ledger_latest(ledger, (struct save_filter){dir, .acknowledged = true});
    if (intact && last && last->index > intact->index)
        intact = ledger_latest(
            ledger, (struct save_filter){dir, last->session->training, .loadable = true});
    return if_it_fits(intact, &ledger->job->model);
}

void check_recovers(struct check *check)
{
    const struct ledger *ledger = check->ledger;
    if (check->moment != AT_LAUNCH_END || check->record->outcome != OUTCOME_FAILED ||
        verdict_last(check->verdict)->refused)
        return;
    const struct record *refusal = find_refusal(check);
    const struct start *start = &ledger->job->start;
    bool is_warm = start->mode == START_WARM ||
                   (start_may_be_warm(start) &&
                    !ledger_latest(ledger, (struct save_filter){ledger->job->checkpoint.dir,
                                                                .acknowledged = true}));
    const struct save *save = !refusal  ? NULL
                              : is_warm ? usable_for_warm_start(ledger)
                                        : usable_for_resume(ledger);
    if (!save)
        return;
    violate(check, REFUSES_TO_START, "does not start, although %s/%s is intact", save->dir,
            save->began->name)
        ->reason = refusal->origin;
    explain(check, "%s", refusal->text);
    VEC_EACH (file, &save->files)
        if (file->wrote->part == PART_TENSORS && file < save->files.items + 4)
            cite(check, file->wrote);
}
