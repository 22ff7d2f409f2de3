#include "sim/check/check.h"

#include "sim/history/trace.h"

static struct finding *latest(const struct check *check)
{
    return &check->verdict->violations.items[check->verdict->violations.count - 1];
}

struct cause *violate(struct check *check, int symptom, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_NEW(format);
    int launch = check->ledger->launch;
    VEC_PUSH(&check->verdict->violations, {{check->invariant, symptom},
                                           launch,
                                           .summary = xasprintf("launch %d %s", launch + 1, text)});
    check->verdict->violated |= 1U << check->invariant;
    return &latest(check)->cause;
}

void explain(struct check *check, const char *format, ...)
{
    VEC_PUSH(&latest(check)->details, FORMAT_NEW(format));
}

void cite(struct check *check, const struct record *record)
{
    struct buffer line = {0};
    trace_describe(check->ledger->run, record, &line);
    VEC_PUSH(&latest(check)->evidence, buffer_take(&line));
}

void cite_as(struct check *check, const struct record *record, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_NEW(format);
    struct buffer line = {0};
    trace_name_author(check->ledger->run, record, &line);
    buffer_printf(&line, "%s", text);
    VEC_PUSH(&latest(check)->evidence, buffer_take(&line));
}

void leave_unjudged(struct check *check, enum obstacle why)
{
    VEC_PUSH(&check->verdict->unjudged, {check->invariant, check->ledger->launch, why});
}

bool can_judge_whole_job(struct check *check)
{
    if (check->moment != AT_LAUNCH_END || has_completed(check))
        return has_completed(check);
    const struct run *run = check->ledger->run;
    size_t next = check->ledger->launch + 1;
    enum start_mode mode =
        next < run->launches.count ? run_job(run, (int)next)->start.mode : START_FRESH;
    if (mode == START_FRESH || mode == START_WARM)
        leave_unjudged(check, OBSTACLE_INCOMPLETE);
    return false;
}

lineage lineage_of(const struct session *session)
{
    lineage links = {0};
    for (const struct save *left_by = NULL; session_has_started(session);) {
        VEC_ADD(&links);
        memmove(links.items + 1, links.items, (links.count - 1) * sizeof *links.items);
        links.items[0] = (struct ancestor){session, left_by};
        if (session->start != CKPTSIM_RESUME)
            return links;
        left_by = session->parent;
        session = left_by ? left_by->session : NULL;
        for (int ps = 0; session && ps < session->job->cluster.ps; ps++)
            session = left_by->taken[ps] ? session : NULL;
    }
    VEC_FREE(&links);
    return links;
}

int64_t target_step(const struct ledger *ledger)
{
    return ledger->run->launches.items[ledger->launch].input_ended ? ledger->session->trained_to
                                                                   : ledger->job->train.steps;
}

const struct load *source_of(const struct session *session, size_t param, int *saved_param)
{
    const char *name = session->job->model.params.items[param].name;
    for (size_t i = session->loads.count; i-- > 0;) {
        const struct load *load = &session->loads.items[i];
        if (load->save && (*saved_param = model_find(&load->save->session->job->model, name)) >= 0)
            return load;
        /* Whatever else a resume reads, it stands for its own checkpoint alone. */
        if (session->start == CKPTSIM_RESUME)
            break;
    }
    return NULL;
}
