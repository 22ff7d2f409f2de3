/* The invariants about keeping what was saved: newest and durable. */
#include "sim/check/check.h"

/* The symptoms. */
enum { RESUMES_OTHER_RUN, STARTS_OVER, RESUMES_OLDER, NEWEST_LOST, ALL_LOST };
/* The reasons for which a save is not intact. */
enum { NEVER_WHOLE, DAMAGED, REMOVED };

void check_newest(struct check *check)
{
    if (check->moment != AT_LOADED)
        return;
    const struct ledger *ledger = check->ledger;
    const struct session *session = ledger->session;
    const char *dir = ledger->job->checkpoint.dir;
    const struct save *loaded = session->parent;
    /* This run is the one that the launch began, or else the last to have saved in the folder. */
    bool new_run = start_is_new_run(&ledger->job->start);
    const struct save *last =
        ledger_latest(ledger, (struct save_filter){dir, .acknowledged = true});
    const struct training *run = new_run ? ledger->launch_began
                                 : last  ? last->session->training
                                         : NULL;
    const struct save *best =
        run ? ledger_latest(ledger, (struct save_filter){dir, run, true, .loadable = true}) : NULL;

    if (loaded && loaded->session->training != run &&
        (new_run || (last && loaded->index < last->index))) {
        violate(check, RESUMES_OTHER_RUN,
                "resumes from %s/%s, which an earlier run left in the folder", loaded->dir,
                loaded->began->name);
        cite(check, loaded->began);
    } else if (best && session->start != CKPTSIM_RESUME) {
        violate(check, STARTS_OVER, "starts %s, although %s/%s is intact and was acknowledged",
                session->start == CKPTSIM_WARM && !new_run ? "warm again" : "over", dir,
                best->began->name);
    } else if (best && loaded && loaded->index < best->index &&
               loaded->began->step != best->began->step) {
        violate(check, RESUMES_OLDER,
                "resumes from %s/%s, although %s is newer, intact and was acknowledged",
                loaded->dir, loaded->began->name, best->began->name);
    } else {
        return;
    }
    if (best)
        cite(check, best->began);
    cite(check, check->record);
}

/* A save counts as later if it began later, or if it holds at least as much training. */
static bool is_kept(const struct ledger *ledger, const struct save *required)
{
    for (size_t i = ledger->saves.count; i-- > 0;) {
        const struct save *save = ledger->saves.items[i];
        if (save->session->training == required->session->training &&
            (save->index >= required->index || save_depth(save) >= save_depth(required)) &&
            save_is_intact(ledger, save))
            return true;
    }
    return false;
}

static void check_required_is_kept(struct check *check, const struct training *training)
{
    const struct ledger *ledger = check->ledger;
    const struct save *required = training->required;
    if (!required || is_kept(ledger, required))
        return;
    const struct save *older =
        ledger_latest(ledger, (struct save_filter){.training = training, .intact = true});
    struct cause *cause =
        older ? violate(check, NEWEST_LOST,
                        "has no intact checkpoint after step %" PRId64
                        ", although the save of step %" PRId64 " was acknowledged",
                        older->began->step, required->began->step)
              : violate(check, ALL_LOST,
                        "has no intact checkpoint, although the save of step %" PRId64
                        " was acknowledged",
                        required->began->step);
    cause->reason = !required->covers                    ? NEVER_WHOLE
                    : save_has_remains(ledger, required) ? DAMAGED
                                                         : REMOVED;
    AUTO_FREE char *flaw = save_find_flaw(ledger, required);
    explain(check, "%s", flaw);
    VEC_EACH (later, &ledger->saves)
        if ((*later)->parent == required && (*later)->covers)
            explain(check, "%s is a delta that needs it", (*later)->began->name);
    cite(check, required->began);
    size_t last = check->index;
    while (last > 0 && (ledger->run->records.items[last]->kind == RECORD_SCANNED ||
                        ledger->run->records.items[last]->kind == RECORD_FOUND))
        last--;
    cite(check, ledger->run->records.items[last]);
}

void check_durable(struct check *check)
{
    const struct ledger *ledger = check->ledger;
    if (ledger->training && (check->moment == AT_FILES_CHANGED || check->moment == AT_ACKNOWLEDGED))
        check_required_is_kept(check, ledger->training);
    if (check->moment == AT_LAUNCH_END && ledger->launch + 1 == (int)ledger->run->launches.count &&
        !ledger_latest(ledger, (struct save_filter){.acknowledged = true}))
        leave_unjudged(check, OBSTACLE_NO_SAVE);
}
