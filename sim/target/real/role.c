/* Starting one role: its command line, its environment and its view of the storage. */
#include <errno.h>
#include <jansson.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/protocol/paths.h"
#include "sim/base/shell.h"
#include "sim/base/status.h"
#include "sim/target/real/job_run.h"
#include "sim/target/real/output.h"
#include "sim/target/real/ranks.h"

#define LOOPBACK "127.0.0.1"
enum { PLACEHOLDER_PORT, MASTER_PORT, FIRST_ROLE_PORT };
enum { LAST_LINES_BYTES = 2048 };

struct role_setup {
    const struct real_context *context;
    const struct launch *spec;
    int role;
    strings environment; /* as NAME=value */
};

char *role_logged_dir(const struct launch *spec, int role, const char *dir)
{
    return spec->storage == STORAGE_LOCAL ? path_join(spec->hosts.items[role], dir) : xstrdup(dir);
}

int role_find_ports(struct job_run *run)
{
    const struct launch *spec = run->launch->spec;
    size_t wanted =
        FIRST_ROLE_PORT + (spec->real.form == JOB_TASKS ? cluster_roles(&spec->job.cluster) : 0);
    while (run->ports.count < wanted) {
        int port = find_free_port(run->error);
        if (port < 0)
            return -1;
        bool is_new = true;
        VEC_EACH (taken, &run->ports)
            is_new &= *taken != port;
        if (is_new)
            VEC_PUSH(&run->ports, port);
    }
    return 0;
}

struct tf_task {
    const char *type;
    int index;
};

static struct tf_task task_of(const struct launch *spec, int role)
{
    const struct cluster *cluster = &spec->job.cluster;
    enum ckptsim_role kind = role_kind(cluster, role);
    if (kind == CKPTSIM_PS)
        return (struct tf_task){"ps", role};
    if (kind == CKPTSIM_EVALUATOR)
        return (struct tf_task){"evaluator", 0};
    if (kind == CKPTSIM_CHIEF && cluster->named_chief)
        return (struct tf_task){spec->real.chief_is_master ? "master" : "chief", 0};
    return (struct tf_task){"worker", role - cluster_chief(cluster) - cluster->named_chief};
}

/* As in TensorFlow's own examples, the evaluator is no member, unless tf_config lists it. */
static void add_tf_config(const struct job_run *run, int role, strings *environment)
{
    const struct launch *spec = run->launch->spec;
    json_t *cluster = json_object();
    for (int each = 0; each < cluster_roles(&spec->job.cluster); each++) {
        const char *type = task_of(spec, each).type;
        if (role_kind(&spec->job.cluster, each) == CKPTSIM_EVALUATOR && !spec->real.lists_evaluator)
            continue;
        if (!json_object_get(cluster, type))
            json_object_set_new(cluster, type, json_array());
        json_array_append_new(
            json_object_get(cluster, type),
            json_sprintf(LOOPBACK ":%d", run->ports.items[FIRST_ROLE_PORT + each]));
    }
    struct tf_task task = task_of(spec, role);
    json_t *config = json_pack("{so s{ss si}}", "cluster", cluster, "task", "type", task.type,
                               "index", task.index);
    AUTO_FREE char *text = json_dumps(config, 0);
    json_decref(config);
    if (!text)
        die("out of memory");
    VEC_PUSH(environment, xasprintf("TF_CONFIG=%s", text));
    VEC_PUSH(environment, xasprintf("CKPTSIM_ROLE=%s", task.type));
    VEC_PUSH(environment, xasprintf("CKPTSIM_INDEX=%d", task.index));
}

static int mount_host(const char *folder, const char *host, struct error *error)
{
    AUTO_FREE char *own = path_join(folder, host);
    return mount(own, folder, NULL, MS_BIND, NULL) < 0
               ? fail_errno(error, errno, "cannot mount the disk of %s", host)
               : 0;
}

static int enter_host(const struct workspace *workspace, const char *host, struct error *error)
{
    if (workspace_enter_namespace(error) < 0 || mount_host(workspace->disk, host, error) < 0)
        return -1;
    return mount_host(workspace->tmp, host, error);
}

int role_check_storage(const struct real_context *context, const struct launch *spec,
                       struct error *error)
{
    if (spec->storage != STORAGE_LOCAL)
        return 0;
    pid_t child = fork();
    if (child == 0)
        _exit(enter_host(&context->workspace, spec->hosts.items[0], error) == 0 ? 0
              : error->code > 0                                                 ? error->code
                                                                                : EPERM);
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return fail_errno(error, errno, "cannot start a process");
    if (status == 0)
        return 0;
    return refuse(error,
                  "with storage: local each host needs a mount namespace, which this machine "
                  "refuses (%s); allow user namespaces, or give the container CAP_SYS_ADMIN",
                  WIFEXITED(status) ? strerror(WEXITSTATUS(status)) : strsignal(WTERMSIG(status)));
}

static int prepare(const void *context, struct error *error)
{
    const struct role_setup *setup = context;
    const struct launch *spec = setup->spec;
    const char *folder = spec->real.folder ?: role_command_of(spec, setup->role)->folder;
    if (spec->storage == STORAGE_LOCAL &&
        enter_host(&setup->context->workspace, spec->hosts.items[setup->role], error) < 0)
        return -1;
    if (chdir(folder) < 0 || setenv("PWD", folder, 1) < 0)
        return fail_errno(error, errno, "cannot enter %s", folder);
    VEC_EACH (variable, &setup->environment)
        if (putenv(*variable) != 0)
            return fail_errno(error, errno, "cannot set %s", *variable);
    return 0;
}

/* Both are absolute, and `from` has no link in it. The caller frees the result. */
static char *relative_path(const char *from, const char *to)
{
    struct buffer path = {0};
    for (const char *at = from; *at; at++)
        if (*at == '/' && at[1])
            buffer_printf(&path, "../");
    buffer_printf(&path, "%s", to + 1);
    return buffer_take(&path);
}

static void build_words(const struct job_run *run, const struct role_command *command,
                        strings *words_out)
{
    const struct job *job = &run->launch->spec->job;
    const char *disk = run->context->workspace.disk;
    AUTO_FREE char *dir = path_join(disk, job->checkpoint.dir);
    AUTO_FREE char *from =
        job->start.from.count > 0 ? path_join(disk, job->start.from.items[0].dir) : NULL;
    AUTO_FREE char *port = xasprintf("%d", run->ports.items[PLACEHOLDER_PORT]);
    AUTO_FREE char *relative =
        relative_path(run->launch->spec->real.folder ?: command->folder, dir);
    const struct substitution placeholders[] = {{"{dir}", dir},
                                                {"{relative_dir}", relative},
                                                {"{port}", port},
                                                {from ? "{from}" : NULL, from},
                                                {0}};
    if (command->by_shell) {
        VEC_PUSH(words_out, xstrdup("/bin/sh"));
        VEC_PUSH(words_out, xstrdup("-c"));
    }
    VEC_EACH (word, &command->words)
        VEC_PUSH(words_out, placeholders_fill(*word, placeholders, command->by_shell));
    VEC_PUSH(words_out, NULL);
}

void role_start(struct job_run *run, int role)
{
    const struct launch *spec = run->launch->spec;
    struct role_setup setup = {run->context, spec, role};
    if (spec->real.form == JOB_RANKS)
        rank_environment(role, (int)spec->real.ranks, run->ports.items[MASTER_PORT],
                         &setup.environment);
    if (spec->real.form == JOB_TASKS)
        add_tf_config(run, role, &setup.environment);
    AUTO(strings_free) strings argv = {0};
    build_words(run, role_command_of(spec, role), &argv);

    struct real_process *process = VEC_ADD(&run->launch->processes);
    *process = (struct real_process){role, .began = job_run_now(run)};
    struct traced_command command = {argv.items,          run->context->workspace.tmp,
                                     .limit_ns = NEVER,   .prepare = prepare,
                                     .context = &setup,   .preload = run->context->preload,
                                     .start = run->start, .order = run->order};
    const struct real_sweep *sweep = run->context->sweep;
    if (sweep && !sweep->is_cold && preload_is_serving(sweep->preload))
        command.start = PYTHON_FORKED;
    /* The seed that fails does so on saves that were made with the first. */
    bool is_restart = run->launch->processes.count > (size_t)cluster_roles(&spec->job.cluster);
    if (run->begins_training && !is_restart && run->order.hash_seed && !spec->real.hash_seed)
        command.order.hash_seed = FIRST_HASH_SEED;
    for (int i = 0; i < STREAM_COUNT; i++) {
        command.output_paths[i] = process->output_paths[i] =
            real_private_path(run->context, stream_name(i));
        buffer_free(&run->roles[role].lines[i]);
    }
    run->roles[role] = (struct role_state){tracer_start(run->tracer, &command), .is_running = true,
                                           .restart_at = NEVER, .kill_at = NEVER};
    strings_free(&setup.environment);
}

int role_run_beside(struct job_run *run, const struct role_command *command,
                    const char *const outputs[STREAM_COUNT], struct traced_end *end)
{
    const struct launch *spec = run->launch->spec;
    const struct role_setup setup = {run->context, spec, cluster_chief(&spec->job.cluster)};
    const struct guard *guard = run->context->sweep ? run->context->sweep->guard : NULL;
    AUTO(strings_free) strings argv = {0};
    build_words(run, command, &argv);
    const struct traced_command traced = {argv.items,
                                          run->context->workspace.tmp,
                                          {outputs[STREAM_OUT], outputs[STREAM_ERR]},
                                          run->launch->time_limit,
                                          guard,
                                          prepare,
                                          &setup};
    const struct tracer_hooks hooks = {guard ? CALLS_THAT_CHANGE : 0};
    return tracer_run(&traced, &hooks, end, run->error);
}

void role_finish(struct job_run *run, int role, enum process_end end)
{
    struct role_state *state = &run->roles[role];
    struct real_process *process = &run->launch->processes.items[state->process];
    char tail[LAST_LINES_BYTES];
    if (end == PROCESS_EXITED)
        output_excerpt(process->output_paths[STREAM_ERR], tail, sizeof tail);
    else
        output_tail(process->output_paths[STREAM_ERR], tail, sizeof tail);
    if (!*tail)
        output_tail(process->output_paths[STREAM_OUT], tail, sizeof tail);
    process->last_lines = xstrdup(tail);
    process->end = end;
    process->status = tracer_end(run->tracer, state->process)->status;
    run->context->has_forked |= tracer_end(run->tracer, state->process)->was_forked;
    run->launch->ran_python |= tracer_end(run->tracer, state->process)->ran_python;
    process->ended = job_run_now(run);
    state->is_running = false;
    state->kill_at = NEVER;
}
