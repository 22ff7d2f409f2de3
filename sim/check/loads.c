/* The invariants about the files that were loaded: complete, cut and evaluation. */
#include "sim/check/check.h"

/* The symptoms. */
enum { LAST_NOT_EVALUATED, NOTHING_EVALUATED, BEST_GETS_WORSE, NOT_WHOLE, MIXED };

/* Why a load is not whole, or is mixed. The text is NULL if there is no flaw. */
struct load_flaw {
    enum { DAMAGED_FILE, UNKNOWN_SAVE, UNWRITTEN, UNREAD, MISSING_ROWS, FOREIGN_FILE, TORN } reason;
    char *text;
};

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

static struct load_flaw find_gap(const struct ledger *ledger, const struct load *load)
{
    VEC_EACH (read, &load->reads)
        if (!author_of(ledger, *read))
            return (struct load_flaw){
                DAMAGED_FILE, xasprintf("%s is damaged: no save wrote those bytes", (*read)->path)};
    const struct save *save = load->save;
    if (!save)
        return (struct load_flaw){UNKNOWN_SAVE, xstrdup("no save ever had that name")};
    struct load_flaw gap = {UNWRITTEN, save_find_unwritten(save, false)};
    AUTO_FREE record_list loaded = {0};
    for (const struct save *link = save; link; link = link->parent) {
        VEC_EACH (file, &link->files) {
            if (was_read(load, file->wrote->content))
                VEC_PUSH(&loaded, file->wrote);
            else if (!gap.text && file->wrote->part == PART_TENSORS && !save_can_spare(link, file))
                gap = (struct load_flaw){
                    UNREAD,
                    xasprintf("what %s wrote to %s was not loaded",
                              role_name(&save->session->job->cluster, file->wrote->role).text,
                              file->place ? file->place : file->wrote->name)};
        }
    }
    if (!gap.text)
        gap = (struct load_flaw){MISSING_ROWS,
                                 coverage_find_missing_rows(save, &loaded, &ledger->job->model)};
    return gap;
}

/* Whether the bytes are those of the save or one of its parents, or are of the same moment. */
static bool belongs_to(const struct save *save, const struct save *author, uint64_t content)
{
    while (save && !wrote(save, content) && !is_same_moment(author, save))
        save = save->parent;
    return save;
}

static char *find_foreign_file(const struct ledger *ledger, const struct load *load)
{
    VEC_EACH (read, &load->reads) {
        const struct save *author = load->save ? author_of(ledger, *read) : NULL;
        if (author && !belongs_to(load->save, author, (*read)->content))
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

/* Frees the flaw's text. Gives whether there was a flaw. */
static bool blame(struct check *check, const struct load *load, const char *verb, int symptom,
                  struct load_flaw flaw)
{
    if (!flaw.text)
        return false;
    violate(check, symptom, "%s %s/%s, which %s", verb, load->began->path, load->began->name,
            symptom == MIXED ? "mixes two moments of training" : "is not whole")
        ->reason = flaw.reason;
    explain(check, "%s", flaw.text);
    VEC_EACH (read, &load->reads)
        if (read < load->reads.items + 4)
            cite(check, *read);
    free(flaw.text);
    return true;
}

void check_complete(struct check *check)
{
    if (check->moment != AT_LOADED)
        return;
    VEC_EACH (load, &check->ledger->session->loads)
        if (blame(check, load, "loads", NOT_WHOLE, find_gap(check->ledger, load)))
            return;
}

void check_cut(struct check *check)
{
    if (check->moment != AT_LOADED)
        return;
    VEC_EACH (load, &check->ledger->session->loads) {
        struct load_flaw flaw = {FOREIGN_FILE, find_foreign_file(check->ledger, load)};
        if (!flaw.text)
            flaw = (struct load_flaw){TORN, find_torn_moment(load->save)};
        if (blame(check, load, "loads", MIXED, flaw))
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
        violate(check, LAST_NOT_EVALUATED, "ends without evaluating its last checkpoint, %s/%s",
                save->dir, save->began->name);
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
    violate(check, NOTHING_EVALUATED,
            "ends with no result from its evaluator, although %s/%s was saved", save->dir,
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
            violate(check, BEST_GETS_WORSE,
                    "replaces the best model, of step %" PRId64 ", with a worse one",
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
        struct load_flaw flaw = find_gap(ledger, &ledger->evaluating);
        if (!flaw.text)
            flaw = (struct load_flaw){FOREIGN_FILE, find_foreign_file(ledger, &ledger->evaluating)};
        blame(check, &ledger->evaluating, "evaluates", NOT_WHOLE, flaw);
    } else if (check->moment == AT_KEPT_BEST) {
        check_best_only_improves(check);
    } else if (ledger->job->cluster.evaluator && can_judge_whole_job(check)) {
        check_last_is_evaluated(check);
        if (!ledger->last_evaluated && !(check->verdict->violated >> check->invariant & 1))
            check_something_is_evaluated(check);
    }
}
