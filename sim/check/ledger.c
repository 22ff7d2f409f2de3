#include "sim/check/ledger.h"

#include <sys/param.h>

#include "runtime/base/rng.h"
#include "runtime/protocol/points.h"

static uint64_t ticket_key(const struct ledger *ledger, int64_t generation, int64_t ticket)
{
    return rng_derive(rng_derive(ledger->launch, generation), ticket);
}

const struct record *ledger_pull(const struct ledger *ledger, int64_t generation, int64_t ticket)
{
    const size_t *index = digest_map_find(&ledger->pulls, ticket_key(ledger, generation, ticket));
    return index ? ledger->run->records.items[*index] : NULL;
}

static void add_shard(struct param_state *total, const struct record *record, size_t param)
{
    const struct param_state *part = record ? &record->state->params[param] : NULL;
    if (!part || !part->held)
        return;
    if (!total->held)
        total->version = part->version;
    total->held = true;
    total->rows += part->rows;
    total->optimizer_steps = MAX(total->optimizer_steps, part->optimizer_steps);
    total->values += part->values;
    total->slots += part->slots;
}

struct param_state param_total(const struct record *const *states, size_t count, size_t param)
{
    struct param_state total = {0};
    for (size_t i = 0; i < count; i++)
        add_shard(&total, states[i], param);
    return total;
}

struct param_state session_total(const struct session *session, bool last, size_t param)
{
    struct param_state total = {0};
    for (int ps = 0; ps < session->job->cluster.ps; ps++)
        add_shard(&total,
                  last ? last_state(&session->ps_states[ps]) : session->ps_states[ps].items[0],
                  param);
    return total;
}

static void drop_loads(struct ledger *ledger, size_t keep)
{
    for (; ledger->loading.count > keep; ledger->loading.count--)
        VEC_FREE(&ledger->loading.items[ledger->loading.count - 1].reads);
}

static bool is_evaluator(const struct ledger *ledger, const struct record *record)
{
    return role_kind(&ledger->job->cluster, record->role) == CKPTSIM_EVALUATOR;
}

static void take_loading(struct ledger *ledger, const struct record *record)
{
    if (is_evaluator(ledger, record)) {
        ledger->evaluating.began = record;
        ledger->evaluating.reads.count = 0;
        return;
    }
    drop_loads(ledger, record->source - 1);
    VEC_PUSH(&ledger->loading, {record});
}

static void take_read(struct ledger *ledger, const struct record *record)
{
    if (is_evaluator(ledger, record))
        VEC_PUSH(&ledger->evaluating.reads, record);
    VEC_EACH (load, &ledger->loading)
        if (!is_evaluator(ledger, record) && load->began->plan == record->plan &&
            load->began->generation == record->generation)
            VEC_PUSH(&load->reads, record);
}

/* The save that wrote most of what was read; among equals, the latest of that name. */
static void find_loaded_save(const struct ledger *ledger, struct load *load)
{
    size_t best = 0;
    load->save = NULL;
    VEC_EACH (each, &ledger->saves) {
        const struct save *save = *each;
        if (strcmp(save->began->name, load->began->name) != 0)
            continue;
        size_t score = strcmp(save->dir, load->began->path) == 0;
        VEC_EACH (read, &load->reads)
            VEC_EACH (file, &save->files)
                score += file->wrote->content == (*read)->content ? 2 : 0;
        if (score > 0 && score >= best) {
            best = score;
            load->save = save;
        }
    }
}

int64_t save_depth(const struct save *save)
{
    return save->session->updates_before + save->began->step - save->session->rebased->step;
}

static void begin_session(struct ledger *ledger, const struct record *record)
{
    struct session *session = xcalloc(1, sizeof *session);
    *session =
        (struct session){ledger->job, record, record->start,
                         .ps_states = xcalloc(ledger->job->cluster.ps, sizeof *session->ps_states)};
    if (session->start == CKPTSIM_FRESH)
        drop_loads(ledger, 0);
    VEC_EACH (load, &ledger->loading) {
        find_loaded_save(ledger, load);
        VEC_PUSH(&session->loads, *load);
        session->parent = session->start == CKPTSIM_RESUME ? load->save : NULL;
    }
    ledger->loading.count = 0;
    memset(ledger->last_pulls, 0, sizeof ledger->last_pulls);
    if (session->start != CKPTSIM_RESUME && !ledger->launch_began)
        ledger->launch_began = &session->own_training;
    session->training = session->start != CKPTSIM_RESUME ? ledger->launch_began
                        : session->parent                ? session->parent->session->training
                                                         : &session->own_training;
    session->updates_before = session->parent ? save_depth(session->parent) : 0;
    VEC_PUSH(&ledger->sessions, session);
    ledger->session = session;
    ledger->training = session->training;
}

static struct save *find_save(const struct ledger *ledger, const struct record *record)
{
    for (size_t i = ledger->saves.count;
         i-- > 0 && ledger->saves.items[i]->began->launch == record->launch;) {
        struct save *save = ledger->saves.items[i];
        if (record_same_plan(save->began, record))
            return save;
    }
    return NULL;
}

/* Where each ps saves alone, each announces the one save, and does so again when it retries. */
static void take_saving(struct ledger *ledger, const struct record *record)
{
    struct save *save = find_save(ledger, record);
    for (size_t i = save ? save->files.count : 0; i-- > 0;)
        if (save->files.items[i].wrote->role == record->role)
            VEC_REMOVE(&save->files, i);
    if (save) {
        save_assess(save);
        return;
    }
    save = xcalloc(1, sizeof *save);
    *save =
        (struct save){ledger->saves.count,
                      record,
                      record->path,
                      ledger->session,
                      .taken = xcalloc(ledger->job->cluster.ps, sizeof *save->taken),
                      .taken_after = xcalloc(ledger->job->cluster.ps, sizeof *save->taken_after)};
    VEC_PUSH(&ledger->saves, save);
}

static enum moment_to_check take_save_event(struct ledger *ledger, const struct record *record)
{
    struct save *save = find_save(ledger, record);
    if (!save)
        die("the trace has part of a save that never began");
    if (record->kind == EVENT_TAKEN) {
        save->taken[record->role] = record;
        save->taken_after[record->role] = save->session->ps_states[record->role].count;
        save_assess(save);
        return NOTHING_TO_CHECK;
    }
    if (record->kind == EVENT_WROTE) {
        VEC_PUSH(&save->files, {record});
        save_find_parent(ledger, save, record);
        save_assess(save);
        return AT_FILES_CHANGED;
    }
    save->returned += record->kind == EVENT_RETURNED && record->status == 0;
    if (save->acknowledged ||
        (record->kind != EVENT_SAVED &&
         save->returned < ((const struct save_size *)save->began->data)->roles))
        return NOTHING_TO_CHECK;
    save->acknowledged = true;
    save_fix_places(ledger, save);
    save_assess(save);
    struct training *training = save->session->training;
    if (!training->required || training->required->index < save->index)
        training->required = save;
    return AT_ACKNOWLEDGED;
}

static struct session *training_session(const struct ledger *ledger)
{
    if (!ledger->session)
        die("a role reports training before its job has started");
    return ledger->session;
}

static enum moment_to_check take_state(struct ledger *ledger, const struct record *record)
{
    struct session *session = training_session(ledger);
    record_list *states = &session->ps_states[record->role];
    VEC_PUSH(states, record);
    if (states->count > 1)
        return AT_APPLIED;
    return ++session->started == session->job->cluster.ps ? AT_STARTED : NOTHING_TO_CHECK;
}

static void begin_launch(struct ledger *ledger, int launch)
{
    ledger->launch = launch;
    ledger->job = run_job(ledger->run, launch);
    ledger->session = NULL;
    ledger->launch_began = NULL;
    ledger->other.second_job = 0;
    ledger->last_evaluated = NULL;
    ledger->hosts |= ledger->run->scenario->launches.items[launch].storage == STORAGE_LOCAL;
}

/* No protocol can keep what the script itself destroys, but it must keep what is left. */
static void excuse_scripted_damage(struct ledger *ledger)
{
    VEC_EACH (session, &ledger->sessions)
        if ((*session)->training == &(*session)->own_training)
            (*session)->training->required =
                ledger_latest(ledger, (struct save_filter){.training = (*session)->training,
                                                           .acknowledged = true,
                                                           .intact = true});
}

static enum moment_to_check take(struct ledger *ledger, size_t index)
{
    const struct record *record = ledger->run->records.items[index];
    switch (record->kind) {
    case RECORD_LAUNCH:
        begin_launch(ledger, record->launch);
        break;
    case EVENT_RECOVERING:
        drop_loads(ledger, 0);
        break;
    case RECORD_POINT:
        if (strcmp(record->name, POINT_RESTORE_SELECT) == 0)
            VEC_EACH (save, &ledger->saves)
                (*save)->intact_at_restore = save_is_intact(ledger, *save);
        break;
    case EVENT_LOADING:
        take_loading(ledger, record);
        break;
    case EVENT_READ:
        take_read(ledger, record);
        break;
    case EVENT_REBASED:
        begin_session(ledger, record);
        return AT_LOADED;
    case EVENT_STARTED:
    case EVENT_REJOINED:
    case EVENT_APPLIED:
        return take_state(ledger, record);
    case EVENT_PULLED:
        digest_map_put(&ledger->pulls, ticket_key(ledger, record->generation, record->ticket),
                       index);
        ledger->pull_before = ledger->last_pulls[record->role];
        ledger->last_pulls[record->role] = record;
        return AT_PULLED;
    case EVENT_TRAINED:
        training_session(ledger)->trained_to = record->step;
        break;
    case EVENT_SAVING:
        take_saving(ledger, record);
        break;
    case EVENT_TAKEN:
    case EVENT_WROTE:
    case EVENT_RETURNED:
    case EVENT_SAVED:
        return take_save_event(ledger, record);
    case EVENT_EVALUATED:
        find_loaded_save(ledger, &ledger->evaluating);
        ledger->last_evaluated = ledger->evaluating.save;
        return AT_EVALUATED;
    case EVENT_KEPT_BEST:
        return AT_KEPT_BEST;
    case RECORD_SCANNED:
        files_take(ledger, record);
        if (record->scripted)
            excuse_scripted_damage(ledger);
        return AT_FILES_CHANGED;
    case RECORD_FILE:
    case RECORD_FOUND:
        return files_take(ledger, record) ? AT_FILES_CHANGED : NOTHING_TO_CHECK;
    case RECORD_ENDED:
        return AT_LAUNCH_END;
    default:
        break;
    }
    return NOTHING_TO_CHECK;
}

static void swap_jobs(struct ledger *ledger)
{
    struct other_job other = ledger->other;
    ledger->other = (struct other_job){other.second_job, ledger->session, ledger->training,
                                       ledger->launch_began, ledger->loading};
    ledger->session = other.session;
    ledger->training = other.training;
    ledger->launch_began = other.launch_began;
    ledger->loading = other.loading;
}

/* A second job is not judged, but the first may load its saves, and lose files to it. */
static enum moment_to_check take_of_second_job(struct ledger *ledger, size_t index)
{
    const struct record *record = ledger->run->records.items[index];
    if (record->kind == EVENT_PULLED ||
        (record->kind != RECORD_FILE && (record->role == HARNESS || is_evaluator(ledger, record))))
        return NOTHING_TO_CHECK;
    if (ledger->other.second_job != record->second_job)
        ledger->other = (struct other_job){record->second_job, .loading = ledger->other.loading};
    swap_jobs(ledger);
    enum moment_to_check moment = take(ledger, index);
    swap_jobs(ledger);
    /* One that trains before the first has begun to is no different from an earlier launch. */
    if (moment == AT_LOADED && !ledger->session)
        ledger->training = ledger->other.training;
    return moment == AT_FILES_CHANGED ? moment : NOTHING_TO_CHECK;
}

enum moment_to_check ledger_take(struct ledger *ledger, size_t index)
{
    return (ledger->run->records.items[index]->second_job ? take_of_second_job : take)(ledger,
                                                                                       index);
}

static void session_free(struct session *session)
{
    VEC_EACH (load, &session->loads)
        VEC_FREE(&load->reads);
    VEC_FREE(&session->loads);
    for (int ps = 0; ps < session->job->cluster.ps; ps++)
        VEC_FREE(&session->ps_states[ps]);
    free(session->ps_states);
    free(session);
}

static void save_free(struct save *save)
{
    VEC_EACH (file, &save->files)
        free(file->place);
    VEC_FREE(&save->files);
    free(save->taken);
    free(save->taken_after);
    free(save);
}

void ledger_free(struct ledger *ledger)
{
    VEC_EACH (session, &ledger->sessions)
        session_free(*session);
    VEC_EACH (save, &ledger->saves)
        save_free(*save);
    VEC_FREE(&ledger->sessions);
    VEC_FREE(&ledger->saves);
    for (int job = 0; job < 2; job++) {
        drop_loads(ledger, 0);
        VEC_FREE(&ledger->loading);
        swap_jobs(ledger);
    }
    strings_free(&ledger->moved_dirs);
    VEC_FREE(&ledger->evaluating.reads);
    digest_map_free(&ledger->pulls);
    files_free(&ledger->disk);
    files_free(&ledger->found);
}
