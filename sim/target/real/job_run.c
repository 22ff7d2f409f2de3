/* Supervises one run of a real job: exits, restarts, the faults' actions and the time limit. */
#include "sim/target/real/job_run.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>

#include "sim/base/parse.h"
#include "sim/base/status.h"
#include "sim/target/real/output.h"
#include "sim/target/real/save_watch.h"

/* When one role fails its peers often do too, and the first to exit need not be the cause. */
#define AFTER_FAILURE_NS (500 * MILLISECOND)

#define EACH_ROLE(role, run)                                                                       \
    for (int(role) = 0; (role) < cluster_roles(&(run)->launch->spec->job.cluster); (role)++)

static const struct cluster *cluster_of(const struct job_run *run)
{
    return &run->launch->spec->job.cluster;
}

static void record(struct job_run *run, struct record record)
{
    if (run->live)
        history_append(&run->live->harness, record);
}

static void extend_limit(struct job_run *run, int64_t by)
{
    run->deadline += run->limit_is_default ? by : 0;
}

static void stop_role(struct job_run *run, int role, enum process_end end)
{
    save_watch_interrupt(run->watch, run->roles[role].process);
    tracer_kill(run->tracer, run->roles[role].process);
    role_finish(run, role, end);
    record(run, (struct record){.kind = RECORD_KILLED, .role = role});
}

/* All are killed at one moment, so that none reacts to the death of another. */
static void end_job(struct job_run *run, enum outcome outcome, enum process_end end)
{
    if (run->is_over)
        return;
    run->is_over = true;
    save_watch_interrupt(run->watch, EVERY_TREE);
    tracer_kill(run->tracer, EVERY_TREE);
    EACH_ROLE (role, run)
        if (run->roles[role].is_running)
            stop_role(run, role, end);
    int status = tracer_close(run->tracer);
    run->tracer = NULL;
    if (run->status == 0)
        run->status = status < 0 ? status : recorder_verify(run->recorder, run->error);
    file_calls_attribute(run, cluster_chief(cluster_of(run)));
    run->launch->outcome = outcome;
    run->launch->ended = job_run_now(run);
    if (run->live) {
        run->live->over = true;
        run->live->broken |= run->status < 0;
    }
}

static void take_down(struct job_run *run, int role)
{
    const struct launch *spec = run->launch->spec;
    bool is_needed = !run->chief_done || spec->real.form != JOB_TASKS ||
                     role_kind(cluster_of(run), role) == CKPTSIM_EVALUATOR;
    run->roles[role].is_down = true;
    if (spec->restart_delay != NEVER && is_needed && !run->all_terminated)
        run->roles[role].restart_at = job_run_now(run) + spec->restart_delay;
    else if (spec->ends_with == ENDS_WITH_CHIEF && role == cluster_chief(cluster_of(run)))
        run->stop_at = run->all_terminated ? run->stop_at : job_run_now(run);
}

bool job_run_kill(struct job_run *run, int role)
{
    if (role == ALL_ROLES) {
        end_job(run, OUTCOME_KILLED, PROCESS_KILLED);
        return true;
    }
    if (!tracer_is_running(run->tracer, run->roles[role].process))
        return false;
    stop_role(run, role, PROCESS_KILLED);
    take_down(run, role);
    return true;
}

/* The thread stands at its call and has not been reaped, so the id is still its own. */
bool job_run_kill_caller(struct job_run *run)
{
    save_watch_interrupt(run->watch, run->caller_tree);
    return kill(process_of_thread(run->caller), SIGKILL) == 0;
}

bool job_run_terminate(struct job_run *run, int victim, int64_t grace)
{
    bool struck = false;
    run->all_terminated |= victim == ALL_ROLES;
    run->saves_at_sigterm = save_watch_count(run->watch);
    extend_limit(run, grace);
    EACH_ROLE (role, run) {
        struct role_state *state = &run->roles[role];
        if (victim == ALL_ROLES)
            state->restart_at = NEVER;
        if ((victim != ALL_ROLES && victim != role) ||
            !tracer_is_running(run->tracer, state->process))
            continue;
        process_ids processes = {0};
        tracer_processes(run->tracer, state->process, &processes);
        VEC_EACH (process, &processes)
            run->launch->handles_sigterm |= process_survives_sigterm(*process);
        VEC_FREE(&processes);
        tracer_terminate(run->tracer, state->process);
        state->is_terminated = struck = true;
        state->kill_at = MIN(state->kill_at, job_run_now(run) + grace);
    }
    return struck;
}

static void note_failure(struct job_run *run, int role, const struct traced_end *end)
{
    const struct real_process *process = &run->launch->processes.items[run->roles[role].process];
    AUTO_FREE char *how = traced_end_describe(end), *earlier = run->launch->error;
    run->launch->error = xasprintf("%s%s%s %s%s%s", earlier ?: "", earlier ? "\n" : "",
                                   role_name(cluster_of(run), role).text, how,
                                   *process->last_lines ? ":\n" : "", process->last_lines);
    if (!run->all_terminated)
        run->stop_at = MIN(run->stop_at, job_run_now(run) + AFTER_FAILURE_NS);
    if (end->exec_errno && run->status == 0) {
        const struct role_command *command = role_command_of(run->launch->spec, role);
        run->status = refuse(run->error, "%s: %s %s", command->place, command->words.items[0], how);
    }
}

/* A ps that stays when all the others have left will mostly stay for good. */
static void limit_lone_ps(struct job_run *run)
{
    int64_t now = job_run_now(run);
    EACH_ROLE (role, run)
        if (role >= cluster_of(run)->ps &&
            (run->roles[role].is_running || run->roles[role].restart_at != NEVER))
            return;
    if (run->limit_is_default)
        run->deadline = MIN(run->deadline, now + default_time_limit(now - run->launch->began));
}

static void handle_exit(struct job_run *run, int role)
{
    struct role_state *state = &run->roles[role];
    const struct traced_end *end = tracer_end(run->tracer, state->process);
    save_watch_exit(run->watch, role, end->status);
    /* A handler that saves and leaves may exit with 0, just as a job that ran to its end. */
    bool cut_short = state->is_terminated &&
                     (end->status != 0 || !save_watch_finished(run->watch, run->saves_at_sigterm));
    role_finish(run, role, cut_short ? PROCESS_TERMINATED : PROCESS_EXITED);
    record(run, (struct record){.kind = RECORD_EXITED,
                                .role = role,
                                .exit = cut_short          ? ROLE_TERMINATED
                                        : end->status == 0 ? ROLE_DONE
                                                           : ROLE_FAILED});
    if (cut_short) {
        take_down(run, role);
    } else if (end->status != 0) {
        note_failure(run, role, end);
    } else if (role == cluster_chief(cluster_of(run))) {
        run->chief_done = true;
        if (run->launch->spec->ends_with == ENDS_WITH_CHIEF)
            run->stop_at = job_run_now(run);
    }
    limit_lone_ps(run);
}

/* A ps or a worker that is down no longer matters once the chief has finished. */
static enum outcome outcome_of(const struct job_run *run)
{
    const struct launch *spec = run->launch->spec;
    bool chief_decides = spec->real.form == JOB_TASKS || spec->ends_with == ENDS_WITH_CHIEF;
    bool any_down = false;
    EACH_ROLE (role, run)
        any_down |= run->roles[role].is_down;
    if (run->launch->error)
        return any_down || run->all_terminated ? OUTCOME_KILLED : OUTCOME_FAILED;
    return run->chief_done && (chief_decides || !any_down) ? OUTCOME_COMPLETED : OUTCOME_KILLED;
}

static void declare_hang(struct job_run *run)
{
    EACH_ROLE (role, run) {
        process_ids processes = {0};
        int tree = run->roles[role].process;
        tracer_processes(run->tracer, tree, &processes);
        VEC_EACH (process, &processes) {
            char *wait = process_describe_wait(*process);
            if (!wait)
                continue;
            VEC_PUSH(&run->launch->processes.items[tree].waits, wait);
            record(run, (struct record){.kind = RECORD_WAITING, .role = role, .text = wait});
        }
        VEC_FREE(&processes);
    }
    end_job(run, OUTCOME_HANG, PROCESS_STOPPED);
}

static void apply_pause(struct job_run *run, int role, int64_t now)
{
    struct role_state *state = &run->roles[role];
    int64_t until = -1;
    if (run->live && state->is_running && state->paused_until <= now)
        AS_ROLE(run, role, until = faults_paused_until(caller));
    if (until < 0)
        return;
    state->paused_until = until;
    tracer_pause(run->tracer, state->process, run->origin + until);
    extend_limit(run, until - now);
}

/* Does what is due for the role. */
static void attend(struct job_run *run, int role, int64_t now)
{
    struct role_state *state = &run->roles[role];
    if (state->is_running && !tracer_is_running(run->tracer, state->process))
        handle_exit(run, role);
    if (state->kill_at <= now)
        job_run_kill(run, role);
    if (state->restart_at <= now && run->stop_at == NEVER) {
        record(run, (struct record){.kind = RECORD_RESTARTED, .role = role});
        extend_limit(run, now - run->launch->began);
        role_start(run, role);
    }
}

static bool is_overdue(struct job_run *run, int64_t now)
{
    if (now > run->deadline && run->limit_is_default) {
        int64_t allowance = tracer_load_allowance(run->tracer, run->launch->time_limit);
        run->deadline += allowance - run->load_allowance;
        run->load_allowance = allowance;
    }
    return now > run->deadline;
}

static void supervise(struct job_run *run)
{
    while (run->status == 0) {
        int64_t now = job_run_now(run);
        EACH_ROLE (role, run)
            attend(run, role, now);
        int64_t next = run->live ? faults_run_due(run->live) : NEVER;
        if (run->is_over)
            return;
        bool anyone_left = false;
        EACH_ROLE (role, run) {
            const struct role_state *state = &run->roles[role];
            int64_t restart_at = run->stop_at == NEVER ? state->restart_at : NEVER;
            apply_pause(run, role, now);
            next = MIN(next, MIN(state->kill_at, restart_at));
            anyone_left |= state->is_running || restart_at != NEVER;
        }
        if (!anyone_left || run->stop_at <= job_run_now(run))
            break;
        if (is_overdue(run, now)) {
            declare_hang(run);
            return;
        }
        next = MIN(next, MIN(run->stop_at, run->deadline));
        if (tracer_step(run->tracer, run->origin + next) < 0)
            run->status = -1;
    }
    end_job(run, outcome_of(run), PROCESS_STOPPED);
}

static void *run_in_thread(void *context)
{
    struct job_run *run = context;
    struct tracer_hooks hooks;
    file_calls_hooks(run, &hooks);
    run->tracer =
        tracer_open(&hooks, run->context->sweep ? run->context->sweep->guard : NULL, run->error);
    if (!run->tracer) {
        run->status = -1;
        return NULL;
    }
    job_result_begin(run);
    if (run->live)
        faults_begin(run->live);
    EACH_ROLE (role, run)
        role_start(run, role);
    supervise(run);
    if (run->status == 0)
        run->status = job_result_keep(run);
    return NULL;
}

/* A thread has children of its own, so the tracer never meets the harness's other processes. */
static int run_traced(struct job_run *run)
{
    sigset_t children, before;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || sigprocmask(SIG_BLOCK, &children, &before) < 0)
        return fail_errno(run->error, errno, "cannot block signals");
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, run_in_thread, run) ?: pthread_join(thread, NULL);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return cause ? fail_errno(run->error, cause, "cannot start a thread") : run->status;
}

/* Returns 1 if the role printed such a line in any of the uninterrupted runs, 0, or -1. */
static int ever_prints(const struct real_baseline *baseline, const struct awaited_line *line,
                       struct error *error)
{
    if (!baseline)
        return 0;
    const struct real_launch *runs[] = {&baseline->first, &baseline->resume_finished,
                                        &baseline->resume_midway};
    AUTO_FREE char *match = NULL;
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        VEC_EACH (process, &runs[i]->processes)
            for (int stream = 0; stream < STREAM_COUNT && process->role == line->by; stream++)
                if (output_last(process->output_paths[stream], line->pattern, &match, error) < 0)
                    return -1;
    return match != NULL;
}

/* As at a point of the simulator, anyone's line counts if the victim prints none like it. */
static int await_lines(struct job_run *run)
{
    VEC_EACH (fault, &run->launch->spec->faults) {
        if (!run->live || fault->when.kind != AT_OUTPUT)
            continue;
        struct awaited_line *line = VEC_ADD(&run->awaited);
        *line = (struct awaited_line){
            fault, pattern_compile("at_output", fault->when.point, run->error), fault->when.by};
        int prints = !line->pattern         ? -1
                     : fault->when.by_given ? 1
                                            : ever_prints(run->launch->baseline, line, run->error);
        if (prints < 0)
            return -1;
        line->by = prints ? line->by : ALL_ROLES;
    }
    return 0;
}

int job_run_start(struct job_run *run)
{
    struct real_launch *launch = run->launch;
    size_t first = disk_log_length(job_run_log(run));
    launch->ops = (struct op_range){job_run_log(run), first, first};
    launch->began = job_run_now(run);
    run->deadline = launch->began + launch->time_limit;
    run->stop_at = NEVER;
    run->roles = xcalloc(cluster_roles(cluster_of(run)), sizeof *run->roles);
    if (run->live && launch->baseline)
        run->watch = save_watch_new(run);
    size_t elsewhere = run->recording->written_elsewhere.count;

    int status = await_lines(run) < 0 || role_find_ports(run) < 0 ? -1 : run_traced(run);
    for (; elsewhere < run->recording->written_elsewhere.count; elsewhere++)
        VEC_PUSH(&launch->written_elsewhere,
                 xstrdup(run->recording->written_elsewhere.items[elsewhere]));
    save_watch_finish(run->watch);

    EACH_ROLE (role, run)
        for (int i = 0; i < STREAM_COUNT; i++)
            buffer_free(&run->roles[role].lines[i]);
    VEC_EACH (line, &run->awaited)
        pattern_free(line->pattern);
    VEC_FREE(&run->awaited);
    VEC_FREE(&run->ports);
    digest_map_free(&run->changed);
    free(run->roles);
    return status;
}
