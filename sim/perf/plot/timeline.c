#include <sys/param.h>

#include "runtime/base/clock.h"
#include "runtime/protocol/points.h"
#include "sim/base/text.h"
#include "sim/history/real_run.h"
#include "sim/perf/plot/run_figures.h"
#include "sim/perf/plot/time_axis.h"
#include "sim/scenario/keys.h"

/* plots/timeline.gp knows these by name. The first few last a while; the rest are moments. */
enum activity { ALIVE, SAVE, RESTORE, WORK, STUCK, UPDATE, KILL, FAIL, FAULT };
enum { LASTING = WORK + 1 };
static const char *const activity_names[] = {"waiting", "save", "restore", "work", "stuck",
                                             "update",  "kill", "fail",    "fault"};

#define FAULT_LANE "faults"

struct lane {
    bool open[LASTING];
    double since[LASTING];
};

struct timeline {
    const struct run *run;
    struct figure *figure;
    struct time_axis axis;
    strings names;                /* of the lanes: every role of any launch */
    struct lane lanes[MAX_ROLES]; /* by role, in the current launch */
    strings reasons;              /* what each stuck role waits for, and where to write it */
    numbers reason_ends, reason_lanes;
    strings faults; /* the kind of each that fired, and where to write it */
    numbers fault_times;
    bool seen[COUNT_OF(activity_names)];
    int launch;
    bool faulted; /* a fault is the latest reason for a role to be killed */
    double now;
};

static void name_lanes(const struct run *run, strings *names)
{
    static const enum ckptsim_role order[] = {CKPTSIM_PS, CKPTSIM_CHIEF, CKPTSIM_WORKER,
                                              CKPTSIM_EVALUATOR};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        VEC_EACH (launch, &run->scenario->launches) {
            const struct cluster *cluster = &launch->job.cluster;
            for (int role = 0; role < cluster_roles(cluster); role++)
                if (role_kind(cluster, role) == order[i])
                    strings_intern(names, role_name(cluster, role).text);
        }
    }
}

static const struct cluster *cluster_now(const struct timeline *timeline)
{
    return &run_job(timeline->run, timeline->launch)->cluster;
}

static void add_to_lane(struct timeline *timeline, const char *name, enum activity activity,
                        double from, double to)
{
    size_t lane = strings_intern(&timeline->names, name);
    timeline->seen[activity] = true;
    figure_add_row(timeline->figure, name, "%zu\t%.9g\t%.9g\t%s", lane + 1, from, to,
                   activity_names[activity]);
}

static void add_span(struct timeline *timeline, int role, enum activity activity, double from,
                     double to)
{
    add_to_lane(timeline, role_name(cluster_now(timeline), role).text, activity, from, to);
}

static void add_fault(struct timeline *timeline, const char *kind)
{
    add_to_lane(timeline, FAULT_LANE, FAULT, timeline->now, timeline->now);
    VEC_PUSH(&timeline->faults, xstrdup(kind));
    VEC_PUSH(&timeline->fault_times, timeline->now);
}

static void begin(struct timeline *timeline, int role, enum activity activity)
{
    struct lane *lane = &timeline->lanes[role];
    if (!lane->open[activity])
        lane->since[activity] = timeline->now;
    lane->open[activity] = true;
}

static void end(struct timeline *timeline, int role, enum activity activity)
{
    struct lane *lane = &timeline->lanes[role];
    if (lane->open[activity])
        add_span(timeline, role, activity, lane->since[activity], timeline->now);
    lane->open[activity] = false;
}

static void end_all(struct timeline *timeline, int role, enum activity first)
{
    for (int activity = first; activity < LASTING; activity++)
        end(timeline, role, activity);
}

static void on_point(struct timeline *timeline, int role, const char *point)
{
    if (strcmp(point, POINT_RESTORE_DONE) == 0)
        for (int other = 0; other < cluster_roles(cluster_now(timeline)); other++)
            end(timeline, other, RESTORE);
    else if (starts_with(point, "restore."))
        begin(timeline, role, RESTORE);
    else if (starts_with(point, "save.") && strcmp(point, "save.done") != 0)
        begin(timeline, role, SAVE);
    else if (strcmp(point, "evaluate.read") == 0)
        begin(timeline, role, WORK);
    else if (strcmp(point, "evaluate.select") == 0)
        end(timeline, role, WORK);
}

static void on_harness_record(struct timeline *timeline, const struct record *record)
{
    for (int role = 0; role < cluster_roles(cluster_now(timeline)); role++) {
        if (record->kind == RECORD_LAUNCH)
            begin(timeline, role, ALIVE);
        if (record->kind == RECORD_ENDED)
            end_all(timeline, role, ALIVE);
    }
    if (record->kind == RECORD_DAMAGE)
        add_fault(timeline, "damage");
    if (record->kind == RECORD_FAULT) {
        const struct launch *launch = &timeline->run->scenario->launches.items[record->launch];
        int kind = launch->faults.items[record->fault_index].kind;
        add_fault(timeline, fault_section.kinds[kind].keys[0].name);
    }
}

/* All its roles share one lane, which shows only what it does to the folder and how it ends. */
static void on_second_job(struct timeline *timeline, const struct record *record)
{
    bool saving = record->kind == RECORD_POINT && starts_with(record->name, "save.");
    if (saving || record->kind == EVENT_APPLIED || record->kind == EVENT_FAILED)
        add_to_lane(timeline, "second job",
                    saving                         ? SAVE
                    : record->kind == EVENT_FAILED ? FAIL
                                                   : UPDATE,
                    timeline->now, timeline->now);
}

/* Whether a real job's launch found that file in its folder, and read it. */
static bool was_found(const struct timeline *timeline, const char *path)
{
    return path &&
           strings_index(&timeline->run->real->launches.items[timeline->launch].read, path) >= 0;
}

/* A lane has room for one. Of a real job's processes the last is a child, for which the rest wait.
 */
static void add_reason(struct timeline *timeline, const struct record *record)
{
    double until = timeline->axis.ends[record->launch];
    double lane = 1.0 + (double)strings_index(&timeline->names,
                                              role_name(cluster_now(timeline), record->role).text);
    size_t count = timeline->reasons.count;
    if (timeline->run->real && count > 0 && timeline->reason_ends.items[count - 1] == until &&
        timeline->reason_lanes.items[count - 1] == lane) {
        free(timeline->reasons.items[count - 1]);
        timeline->reasons.items[count - 1] = xstrdup(record->text);
        return;
    }
    VEC_PUSH(&timeline->reasons, xstrdup(record->text));
    VEC_PUSH(&timeline->reason_ends, until);
    VEC_PUSH(&timeline->reason_lanes, lane);
}

static void on_role_record(struct timeline *timeline, const struct record *record)
{
    int role = record->role;
    double now = timeline->now;
    bool evaluator = role_kind(cluster_now(timeline), role) == CKPTSIM_EVALUATOR;
    switch (record->kind) {
    case RECORD_POINT:
        on_point(timeline, role, record->name);
        break;
    case RECORD_FILE:
        if (timeline->run->real && record->result >= 0 && was_found(timeline, record->path) &&
            (record->op == FILE_OP_OPEN || record->op == FILE_OP_READ))
            add_span(timeline, role, RESTORE, now, now);
        break;
    case EVENT_RECOVERING: /* everyone but the evaluator drops what it was doing */
        for (int other = 0; other < cluster_roles(cluster_now(timeline)); other++)
            if (role_kind(cluster_now(timeline), other) != CKPTSIM_EVALUATOR)
                end_all(timeline, other, SAVE);
        break;
    case EVENT_PULLED:
        end(timeline, role, WORK);
        begin(timeline, role, WORK);
        break;
    case EVENT_WARNING: /* as when it gives up on a checkpoint */
        if (evaluator)
            end(timeline, role, WORK);
        break;
    case EVENT_COMPUTED:
    case EVENT_EVALUATED:
        end(timeline, role, WORK);
        break;
    case EVENT_RETURNED:
        end(timeline, role, SAVE);
        break;
    case EVENT_APPLIED:
        add_span(timeline, role, UPDATE, now, now);
        break;
    case RECORD_RESTARTED:
        begin(timeline, role, ALIVE);
        break;
    case RECORD_WAITING:
        add_reason(timeline, record);
        add_span(timeline, role, STUCK, now, timeline->axis.ends[record->launch]);
        break;
    case EVENT_FAILED:
    case EVENT_DECISION_FAILED:
        add_span(timeline, role, FAIL, now, now);
        break;
    case RECORD_KILLED:
        /* The harness also kills what is left of a job that hung or failed; that is no fault. */
        if (timeline->faulted)
            add_span(timeline, role, KILL, now, now);
        end_all(timeline, role, ALIVE);
        break;
    case RECORD_EXITED:
        end_all(timeline, role, ALIVE);
        break;
    default:
        break;
    }
}

/* A real job reports nothing. Its saves show in its file operations, and its errors as it exits. */
static void add_real_launch(struct timeline *timeline)
{
    const struct real_launch *launch = &timeline->run->real->launches.items[timeline->launch];
    const struct time_axis *axis = &timeline->axis;
    VEC_EACH (save, &launch->saves)
        for (int role = 0; role < cluster_roles(cluster_now(timeline)); role++) {
            int64_t first = NEVER, last = 0;
            for (size_t op = save->first; op < save->end; op++) {
                const struct op_origin *origin = &launch->origins.items[op - launch->ops.first];
                first = origin->role == role ? MIN(first, origin->time) : first;
                last = origin->role == role ? origin->time : last;
            }
            if (first != NEVER)
                add_span(timeline, role, SAVE,
                         time_axis_place(axis, timeline->run, timeline->launch, first),
                         time_axis_place(axis, timeline->run, timeline->launch, last));
        }
    VEC_EACH (process, &launch->processes) {
        double ended = time_axis_place(axis, timeline->run, timeline->launch, process->ended);
        if (process->end == PROCESS_EXITED && process->status != 0)
            add_span(timeline, process->role, FAIL, ended, ended);
    }
}

void timeline_figure(const struct run *run, figures *list)
{
    struct timeline timeline = {
        run, figure_add(list, "timeline", "timeline.gp", "lane\tfrom\tto\tactivity\trole")};
    run_captions(timeline.figure, run, "Timeline");
    timeline.axis = time_axis_create(run, timeline.figure);
    name_lanes(run, &timeline.names);
    for (size_t i = 0; i < run->records.count; i++) {
        const struct record *record = run->records.items[i];
        timeline.launch = record->launch;
        timeline.now = timeline.axis.places[i];
        if (record->second_job) {
            on_second_job(&timeline, record);
            continue;
        }
        if (record->kind == RECORD_FAULT)
            timeline.faulted = true;
        if (record->kind == RECORD_WAITING || record->kind == EVENT_FAILED ||
            record->kind == EVENT_DECISION_FAILED || record->kind == RECORD_LAUNCH)
            timeline.faulted = false;
        (record->role == HARNESS ? on_harness_record : on_role_record)(&timeline, record);
        if (run->real && record->kind == RECORD_ENDED)
            add_real_launch(&timeline);
    }
    figure_set_number(timeline.figure, "real_job", run->real != NULL);
    figure_set_texts(timeline.figure, "lanes", &timeline.names);
    for (size_t i = 0; i < COUNT_OF(activity_names); i++) {
        AUTO_FREE char *variable = xasprintf("any_%s", activity_names[i]);
        figure_set_number(timeline.figure, variable, timeline.seen[i]);
    }
    size_t lanes = timeline.names.count;
    figure_set_number(timeline.figure, "height",
                      200 + (double)MAX(MIN(lanes, 10) * 52, lanes * 18));
    figure_set_texts(timeline.figure, "reasons", &timeline.reasons);
    figure_set_numbers(timeline.figure, "reason_ends", &timeline.reason_ends);
    figure_set_numbers(timeline.figure, "reason_lanes", &timeline.reason_lanes);
    figure_set_texts(timeline.figure, "faults", &timeline.faults);
    figure_set_numbers(timeline.figure, "fault_times", &timeline.fault_times);
    figure_set_number(timeline.figure, "fault_lane",
                      1.0 + (double)strings_index(&timeline.names, FAULT_LANE));
    strings_free(&timeline.faults);
    VEC_FREE(&timeline.fault_times);
    strings_free(&timeline.reasons);
    VEC_FREE(&timeline.reason_ends);
    VEC_FREE(&timeline.reason_lanes);
    strings_free(&timeline.names);
    time_axis_free(&timeline.axis);
}
