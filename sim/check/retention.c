/* The invariants about keeping what was saved: newest and durable. */
#include "sim/check/check.h"

void check_newest(struct check *check)
{
    if (check->moment != AT_LOADED)
        return;
    const struct ledger *ledger = check->ledger;
    const struct session *session = ledger->session;
    const char *dir = ledger->job->checkpoint.dir;
    const struct save *loaded = session->parent;
    /* This run is the one that the launch began, or else the last to have saved in the folder. */
    bool new_run = ledger->job->start.mode == START_FRESH || ledger->job->start.mode == START_WARM;
    const struct save *last =
        ledger_latest(ledger, (struct save_filter){dir, .acknowledged = true});
    const struct history *run = new_run ? ledger->launch_began
                                : last  ? last->session->history
                                        : NULL;
    const struct save *best =
        run ? ledger_latest(ledger, (struct save_filter){dir, run, true, .loadable = true}) : NULL;

    if (loaded && loaded->session->history != run &&
        (new_run || (last && loaded->index < last->index))) {
        violate(check, "resumes from %s/%s, which an earlier run left in the folder", loaded->dir,
                loaded->began->name);
        cite(check, loaded->began);
    } else if (best && session->start != CKPTSIM_RESUME) {
        violate(check, "starts over, although %s/%s is intact and was acknowledged", dir,
                best->began->name);
    } else if (best && loaded && loaded->index < best->index &&
               loaded->began->step != best->began->step) {
        violate(check, "resumes from %s/%s, although %s is newer, intact and was acknowledged",
                loaded->dir, loaded->began->name, best->began->name);
    } else {
        return;
    }
    if (best)
        cite(check, best->began);
    cite(check, check->record);
}

/* An older checkpoint keeps the invariant, but the user should hear that this one is gone. */
static void warn_of_hollow_save(struct check *check)
{
    const struct ledger *ledger = check->ledger;
    const struct save *save = ledger_latest(
        ledger, (struct save_filter){.history = ledger->history, .acknowledged = true});
    const struct save *intact =
        ledger_latest(ledger, (struct save_filter){.history = ledger->history, .intact = true});
    if (save && intact && intact->began->step < save->began->step)
        VEC_PUSH(
            &check->verdict->launches.items[ledger->launch].warnings,
            xasprintf("harness: the save of step %" PRId64
                      " was acknowledged, but the newest intact checkpoint is of step %" PRId64,
                      save->began->step, intact->began->step));
}

void check_durable(struct check *check)
{
    const struct ledger *ledger = check->ledger;
    if (check->moment == AT_ACKNOWLEDGED)
        warn_of_hollow_save(check);
    struct history *history = ledger->history;
    if (!history || (check->moment != AT_FILES_CHANGED && check->moment != AT_ACKNOWLEDGED &&
                     check->moment != AT_LOADED))
        return;
    bool had_intact = history->had_intact;
    history->had_intact =
        ledger_latest(ledger, (struct save_filter){.history = history, .intact = true});
    bool scripted = check->record->kind == RECORD_SCANNED && check->record->number;
    if (!history->acknowledged || history->had_intact || scripted || check->moment == AT_LOADED ||
        (!had_intact && check->moment != AT_ACKNOWLEDGED))
        return;
    const struct save *last =
        ledger_latest(ledger, (struct save_filter){.history = history, .acknowledged = true});
    violate(check,
            "has no intact checkpoint, although the save of step %" PRId64 " was acknowledged",
            last->began->step);
    cite(check, last->began);
    size_t cause = check->index;
    while (cause > 0 && (ledger->run->records.items[cause]->kind == RECORD_SCANNED ||
                         ledger->run->records.items[cause]->kind == RECORD_FOUND))
        cause--;
    cite(check, ledger->run->records.items[cause]);
}
