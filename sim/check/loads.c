/* The invariants about the files that were loaded: complete, cut and evaluation. */
#include "sim/check/check.h"

static bool wrote(const struct save *save, uint64_t content)
{
    VEC_EACH (file, &save->files)
        if (file->wrote->content == content)
            return true;
    return false;
}

static const struct save *author_of(const struct ledger *ledger, const struct record *read)
{
    for (size_t i = ledger->saves.count; i-- > 0;)
        if (wrote(ledger->saves.items[i], read->content))
            return ledger->saves.items[i];
    return NULL;
}

static bool is_same_moment(const struct save *one, const struct save *other)
{
    return one->session->training == other->session->training &&
           one->began->step == other->began->step;
}

static bool was_read(const struct load *load, uint64_t content)
{
    VEC_EACH (read, &load->reads)
        if ((*read)->content == content)
            return true;
    return false;
}

/* Each of these gives NULL, or a sentence that the caller frees. */
static char *find_gap(const struct ledger *ledger, const struct load *load)
{
    VEC_EACH (read, &load->reads)
        if (!author_of(ledger, *read))
            return xasprintf("%s is damaged: no save wrote those bytes", (*read)->path);
    const struct save *save = load->save;
    if (!save)
        return xstrdup("no save ever had that name");
    char *gap = save_find_unwritten(save, false);
    record_list loaded = {0};
    VEC_EACH (file, &save->files) {
        if (was_read(load, file->wrote->content))
            VEC_PUSH(&loaded, file->wrote);
        else if (!gap && file->wrote->part == PART_TENSORS && !save_can_spare(save, file))
            gap = xasprintf("what %s wrote to %s was not loaded",
                            role_name(&save->session->job->cluster, file->wrote->role).text,
                            file->place ? file->place : file->wrote->name);
    }
    gap = gap ? gap : coverage_find_missing_rows(save, &loaded, &ledger->job->model);
    VEC_FREE(&loaded);
    return gap;
}

static char *find_foreign_file(const struct ledger *ledger, const struct load *load)
{
    VEC_EACH (read, &load->reads) {
        const struct save *author =
            !load->save || wrote(load->save, (*read)->content) ? NULL : author_of(ledger, *read);
        if (author && !is_same_moment(author, load->save))
            return xasprintf("%s is from launch %d's save of step %" PRId64
                             ", and the rest from launch %d's of step %" PRId64,
                             (*read)->path, author->began->launch + 1, author->began->step,
                             load->save->began->launch + 1, load->save->began->step);
    }
    return NULL;
}

static char *find_torn_moment(const struct save *save)
{
    char *torn = save ? coverage_find_torn_moment(save) : NULL;
    for (size_t i = 0; save && !torn && i < save->files.count; i++) {
        const struct record *wrote = save->files.items[i].wrote;
        const struct record *taken =
            wrote->role < save->session->job->cluster.ps ? save->taken[wrote->role] : NULL;
        if (taken && wrote->step >= 0 && wrote->step != taken->state->progress.step)
            torn = xasprintf("ps/%d was to write step %" PRId64
                             ", but wrote from a snapshot of step %" PRId64,
                             wrote->role, taken->state->progress.step, wrote->step);
    }
    return torn;
}

/* Reports and frees `problem`, and returns whether there was one. */
static bool blame(struct check *check, const struct load *load, const char *verb, const char *flaw,
                  char *problem)
{
    if (!problem)
        return false;
    violate(check, "%s %s/%s, which %s", verb, load->began->path, load->began->name, flaw);
    explain(check, "%s", problem);
    VEC_EACH (read, &load->reads)
        if (read < load->reads.items + 4)
            cite(check, *read);
    free(problem);
    return true;
}

void check_complete(struct check *check)
{
    if (check->moment != AT_LOADED)
        return;
    VEC_EACH (load, &check->ledger->session->loads)
        if (blame(check, load, "loads", "is not whole", find_gap(check->ledger, load)))
            return;
}

void check_cut(struct check *check)
{
    if (check->moment != AT_LOADED)
        return;
    VEC_EACH (load, &check->ledger->session->loads) {
        char *problem = find_foreign_file(check->ledger, load);
        if (blame(check, load, "loads", "mixes two moments of training",
                  problem ? problem : find_torn_moment(load->save)))
            return;
    }
}

static void check_last_is_evaluated(struct check *check)
{
    const struct ledger *ledger = check->ledger;
    int64_t multiple = ledger->job->evaluator.evaluation_steps;
    for (size_t i = ledger->saves.count; i-- > 0;) {
        const struct save *save = ledger->saves.items[i];
        if (save->session->training != ledger->training ||
            strcmp(save->dir, ledger->job->checkpoint.dir) != 0 ||
            (multiple > 0 && save->began->step % multiple != 0) || !save_is_intact(ledger, save))
            continue;
        const struct save *evaluated = ledger->last_evaluated;
        if (evaluated && is_same_moment(evaluated, save))
            return;
        violate(check, "ends without evaluating its last checkpoint, %s/%s", save->dir,
                save->began->name);
        explain(check, "the evaluator's last result is %s%s", evaluated ? "for " : "missing",
                evaluated ? evaluated->began->name : "");
        return;
    }
}

static void check_something_is_evaluated(struct check *check)
{
    const struct ledger *ledger = check->ledger;
    struct save_filter filter = {ledger->job->checkpoint.dir, ledger->training, true};
    const struct save *save = ledger_latest(ledger, filter);
    if (!save)
        return;
    violate(check, "ends with no result from its evaluator, although %s/%s was saved", save->dir,
            save->began->name);
    int64_t multiple = ledger->job->evaluator.evaluation_steps;
    if (multiple > 0 && save->began->step % multiple != 0)
        explain(check, "step %" PRId64 " is not a multiple of evaluation_steps, which is %" PRId64,
                save->began->step, multiple);
    cite(check, save->began);
}

/* Looks at the whole run, since a folder's best outlives a launch. */
static void check_best_only_improves(struct check *check)
{
    const struct run *run = check->ledger->run;
    for (size_t i = check->index; i-- > 0;) {
        const struct record *earlier = run->records.items[i];
        if (earlier->kind != EVENT_KEPT_BEST ||
            strcmp(run_job(run, earlier->launch)->checkpoint.dir,
                   check->ledger->job->checkpoint.dir) != 0)
            continue;
        if (earlier->value < check->record->value) {
            violate(check, "replaces the best model, of step %" PRId64 ", with a worse one",
                    earlier->step);
            cite(check, earlier);
            cite(check, check->record);
        }
        return;
    }
}

void check_evaluation(struct check *check)
{
    const struct ledger *ledger = check->ledger;
    if (check->moment == AT_EVALUATED) {
        char *problem = find_gap(ledger, &ledger->evaluating);
        blame(check, &ledger->evaluating, "evaluates", "is not whole",
              problem ? problem : find_foreign_file(ledger, &ledger->evaluating));
    } else if (check->moment == AT_KEPT_BEST) {
        check_best_only_improves(check);
    } else if (ledger->job->cluster.evaluator && can_judge_whole_job(check)) {
        check_last_is_evaluated(check);
        if (!ledger->last_evaluated && !(check->verdict->violated >> check->invariant & 1))
            check_something_is_evaluated(check);
    }
}
