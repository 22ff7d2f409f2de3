#include <inttypes.h>
#include <sys/param.h>

#include "sim/perf/plot/run_figures.h"
#include "sim/perf/plot/time_axis.h"

/* The version that a role has held since some place on the axis. */
struct holding {
    bool any;
    int64_t version;
    double since;
};

/* The version that a hung worker says it needs `param` to pass, or -1. */
static int64_t version_awaited(const struct run *run, const struct record *record,
                               const char *param)
{
    const struct version_wait *wait = &record->version_wait;
    return wait->active && wait->param == model_find(&run_job(run, record->launch)->model, param)
               ? wait->version
               : -1;
}

static const char *choose_param(const struct run *run)
{
    VEC_EACH (record, &run->records)
        VEC_EACH (param, &run_job(run, (*record)->launch)->model.params)
            if ((*record)->kind == RECORD_WAITING &&
                version_awaited(run, *record, param->name) >= 0)
                return param->name;
    const struct model *model = &run_job(run, (int)run->launches.count - 1)->model;
    VEC_EACH (param, &model->params)
        if (!param->frozen)
            return param->name;
    return model->params.items[0].name;
}

/* Ends what the role held at `x`; `next` is the version that follows, to join the two. */
static void release(struct figure *figure, const struct cluster *cluster, int role,
                    struct holding *holding, double x, int64_t next)
{
    if (holding->any)
        figure_add_row(figure, role_name(cluster, role).text,
                       "%d\t%.9g\t%.9g\t%" PRId64 "\t%" PRId64, role >= cluster->ps, holding->since,
                       x, holding->version, next);
    holding->any = false;
}

/* The version that the record shows its role to hold, or -1. */
static int64_t version_shown(const struct run *run, const struct record *record, const char *param)
{
    int index = model_find(&run_job(run, record->launch)->model, param);
    bool tells = record->kind == EVENT_STARTED || record->kind == EVENT_REJOINED ||
                 record->kind == EVENT_APPLIED || record->kind == EVENT_PULLED;
    return tells && index >= 0 && record->state->params[index].held
               ? record->state->params[index].version
               : -1;
}

static void add_rows(struct figure *figure, const struct run *run, const char *param)
{
    AUTO(time_axis_free) struct time_axis axis = time_axis_create(run, figure);
    struct holding holdings[MAX_ROLES] = {0};
    int64_t highest = 1;
    int64_t on_ps = 0;
    for (size_t i = 0; i < run->records.count; i++) {
        const struct record *record = run->records.items[i];
        if (record->second_job)
            continue;
        const struct cluster *cluster = &run_job(run, record->launch)->cluster;
        int64_t version = version_shown(run, record, param);
        int role = record->role;
        if (record->kind == RECORD_WAITING && version_awaited(run, record, param) >= 0) {
            figure_set_number(figure, "awaited", (double)version_awaited(run, record, param));
            figure_set_number(figure, "offered", (double)on_ps);
            figure_set_number(figure, "stuck_from", axis.places[i]);
            figure_set_number(figure, "stuck_to", axis.ends[record->launch]);
        }
        if (version >= 0) {
            on_ps = role < cluster->ps ? version : on_ps;
            release(figure, cluster, role, &holdings[role], axis.places[i], version);
            holdings[role] = (struct holding){true, version, axis.places[i]};
            highest = MAX(highest, version);
        } else if (record->kind == RECORD_KILLED || record->kind == RECORD_EXITED ||
                   record->kind == RECORD_WAITING) {
            double x = record->kind == RECORD_WAITING ? axis.ends[record->launch] : axis.places[i];
            release(figure, cluster, role, &holdings[role], x, holdings[role].version);
        }
        for (role = 0; record->kind == RECORD_ENDED && role < cluster_roles(cluster); role++)
            release(figure, cluster, role, &holdings[role], axis.places[i], holdings[role].version);
    }
    figure_set_number(figure, "highest", (double)highest);
}

void versions_figure(const struct run *run, const char *param, figures *list)
{
    struct figure *figure = figure_add(list, "versions", "versions.gp",
                                       "is_worker\tfrom\tto\tversion\tnext_version\trole");
    param = param ? param : choose_param(run);
    run_captions(figure, run, "Versions");
    figure_set_text(figure, "param", "%s", param);
    add_rows(figure, run, param);
}
