/* The key `job`, and which of the other keys a real job can honour. */
#include <errno.h>
#include <sys/stat.h>

#include "runtime/protocol/paths.h"
#include "sim/base/pattern.h"
#include "sim/scenario/keys.h"

#define COMMAND_SCHEMA "{'type': ['string', 'array'], 'items': {'type': ['string', 'number']}}"

static int bind_command(struct binder *binder, const struct key *key, const struct node *node,
                        void *field)
{
    struct role_command *command = field;
    if (node->kind == NODE_MAP)
        return reject_type(binder, key, node);
    VEC_EACH (word, &node->children)
        if ((*word)->kind == NODE_MAP)
            return reject(binder, *word, "in a list, a word such as \"{dir}\" needs quotes");
    if (key_texts.bind(binder, key, node, &command->words) < 0)
        return -1;
    if (node->kind == NODE_NULL)
        return 0;
    const char *first = command->words.count > 0 ? command->words.items[0] : "";
    if (!first[strspn(first, " \t\n")])
        return reject(binder, node, "%s is empty; give the command that trains", key->name);
    command->by_shell = node->kind == NODE_TEXT;
    command->place = binder_keep(binder, place_format(node->place));

    char *folder = binder_folder(binder, node, &(strings){0});
    char *absolute = realpath(folder, NULL);
    int status = absolute ? 0 : reject(binder, node, "cannot find %s: %s", folder, strerror(errno));
    command->folder = binder_keep(binder, absolute);
    free(folder);
    return status;
}

static const struct key_type command_type = {"a command, as text or as a list of words",
                                             bind_command, COMMAND_SCHEMA, true};

#define AT(field) offsetof(struct real_job, field)
static const struct key real_job_keys[] = {
    {"command", &command_type, AT(command), NULL, "what each rank runs"},
    {"ranks", &key_integer, AT(ranks), NULL, "how many run it, each with RANK and WORLD_SIZE", 1,
     MAX_ROLES},
    {"ps", &command_type, AT(ps), NULL, "in place of command: what each ps runs, with TF_CONFIG"},
    {"chief", &command_type, AT(chief), NULL, "what the chief runs"},
    {"worker", &command_type, AT(worker), NULL, "what each worker runs"},
    {"evaluator", &command_type, AT(evaluator), NULL, "what the evaluator runs"},
    {"folder", &key_text, AT(folder), NULL, "where the commands run, if not beside the scenario"},
    {"initial", &key_text, AT(initial), NULL, "a new {dir} starts as a copy of this folder"},
    {"tolerance", &key_real, AT(tolerance), "0", "as crashtest --tolerance", 0, INT64_MAX},
    {"ignore_parts", &key_texts, AT(ignore_parts), NULL, "as crashtest --ignore-part"},
    {"no_compare", &key_flag, AT(no_compare), "false", "as crashtest --no-compare"},
    {"result", &key_text, AT(result), NULL, "as crashtest --result"},
    {"result_cmd", &command_type, AT(result_cmd), NULL, "as crashtest --result-cmd"},
    {"result_regex", &key_text, AT(result_regex), NULL, "as crashtest --result-regex"},
    {"hash_seed", &key_integer, AT(hash_seed), NULL, "for a Python that has no PYTHONHASHSEED", 1,
     INT32_MAX},
    {0},
};
#undef AT

static bool is_given(const struct role_command *command)
{
    return command->words.count > 0;
}

static int resolve_folder(struct binder *binder, const struct node *node, char **path)
{
    if (!*path)
        return 0;
    AUTO_FREE char *beside = binder_folder(binder, node, &(strings){0});
    AUTO_FREE char *given = **path == '/' ? xstrdup(*path) : path_join(beside, *path);
    struct stat info;
    *path = binder_keep(binder, realpath(given, NULL));
    if (!*path || stat(*path, &info) < 0)
        return reject(binder, node, "cannot find %s: %s", given, strerror(errno));
    return S_ISDIR(info.st_mode) ? 0 : reject(binder, node, "%s is not a folder", given);
}

static int check_result(struct binder *binder, const struct node *node, const struct real_job *job)
{
    if (job->result && is_given(&job->result_cmd))
        return reject(binder, node, "job takes result or result_cmd, not both");
    if (job->no_compare && real_job_names_result(job))
        return reject(binder, node, "no_compare leaves no use for a result");
    if (!job->result_regex)
        return 0;
    struct error cause;
    struct pattern *pattern = pattern_compile("result_regex", job->result_regex, &cause);
    int status = pattern ? 0 : reject(binder, node_near(node, "result_regex"), "%s", cause.text);
    pattern_free(pattern);
    return status;
}

static int finish_real_job(struct binder *binder, const struct node *node, void *target)
{
    struct real_job *job = target;
    bool has_tasks = is_given(&job->ps) || is_given(&job->chief) || is_given(&job->worker) ||
                     is_given(&job->evaluator);
    if (has_tasks && (is_given(&job->command) || job->ranks > 0))
        return reject(binder, node,
                      "job takes either command and ranks, or ps, chief, worker and evaluator");
    if (!is_given(&job->command) && !is_given(&job->chief) && !is_given(&job->worker))
        return reject(binder, node, "job needs 'command', 'worker' or 'chief'");
    job->form = has_tasks ? JOB_TASKS : job->ranks > 0 ? JOB_RANKS : JOB_COMMAND;
    if (check_result(binder, node, job) < 0 ||
        resolve_folder(binder, node_near(node, "folder"), &job->folder) < 0)
        return -1;
    return resolve_folder(binder, node_near(node, "initial"), &job->initial);
}

const struct section real_job_section = {"job", real_job_keys, finish_real_job};

static int bind_job(struct binder *binder, const struct key *key, const struct node *node,
                    void *field)
{
    struct real_job *job = field;
    if (node->kind == NODE_MAP)
        return bind_section(binder, &real_job_section, node, job);
    job->form = node->kind == NODE_NULL ? JOB_SIMULATED : JOB_COMMAND;
    return bind_command(binder, key, node, &job->command);
}

const struct key_type key_real_job = {"a command, or a mapping", bind_job, COMMAND_SCHEMA, true};

const struct role_command *role_command_of(const struct launch *launch, int role)
{
    const struct real_job *job = &launch->real;
    if (job->form != JOB_TASKS)
        return &job->command;
    switch (role_kind(&launch->job.cluster, role)) {
    case CKPTSIM_PS:
        return &job->ps;
    case CKPTSIM_EVALUATOR:
        return &job->evaluator;
    case CKPTSIM_CHIEF:
        return is_given(&job->chief) ? &job->chief : &job->worker;
    default:
        return &job->worker;
    }
}

int real_job_shape_cluster(struct binder *binder, const struct node *settings)
{
    const struct real_job *job = &binder->launch->real;
    struct cluster *cluster = &binder->launch->job.cluster;
    const struct node *own = node_get(settings, "cluster");
    if (job->form == JOB_TASKS) {
        if (!is_given(&job->ps) && !node_get(own, "ps"))
            cluster->ps = 0;
        if (!is_given(&job->worker) && !node_get(own, "workers"))
            cluster->workers = 1;
        if (!node_get(own, "evaluator"))
            cluster->evaluator = is_given(&job->evaluator);
        cluster->named_chief = is_given(&job->chief);
        return 0;
    }
    const struct node *config = node_get(settings, "tf_config");
    if (node_given(own) || node_given(config))
        return reject(binder, node_given(own) ? own : config,
                      "%s goes with a job of ps, chief, worker and evaluator; for copies of one "
                      "command, write job: {command: ..., ranks: N}",
                      node_given(own) ? "cluster" : "tf_config");
    *cluster = (struct cluster){.workers = job->form == JOB_RANKS ? job->ranks : 1};
    return 0;
}

int real_job_check_roles(struct binder *binder, const struct node *settings)
{
    const struct launch *launch = binder->launch;
    const struct real_job *job = &launch->real;
    const struct cluster *cluster = &launch->job.cluster;
    for (int role = 0; role < cluster_roles(cluster); role++)
        if (!is_given(role_command_of(launch, role)))
            return reject(binder, node_near(settings, "job"),
                          "the cluster has %s, but job has no command for it",
                          role_name(cluster, role).text);
    const char *idle = is_given(&job->ps) && cluster->ps == 0             ? "ps"
                       : is_given(&job->evaluator) && !cluster->evaluator ? "evaluator"
                                                                          : NULL;
    if (idle)
        VEC_PUSH(&binder->launch->notes,
                 xasprintf("the cluster has no %s, so job.%s is not run", idle, idle));
    return 0;
}

static int refuse_keys(struct binder *binder, const struct node *node, const char *const *paths)
{
    for (; *paths; paths++) {
        const struct node *found = node_find(node, *paths);
        if (node_given(found))
            return fail_at(binder->error, found->key_place.file ? found->key_place : found->place,
                           "only the simulated job can honour '%s', so it cannot stand beside "
                           "'job'",
                           *paths);
    }
    return 0;
}

int real_job_check_keys(struct binder *binder, const struct node *layer)
{
    static const char *const simulated[] = {"model",
                                            "train",
                                            "evaluator",
                                            "protocol",
                                            "io",
                                            "device_filters",
                                            "checkpoint.every",
                                            "checkpoint.keep",
                                            "checkpoint.async",
                                            "start_step",
                                            "reset_param_version",
                                            "expect.resumed_from",
                                            "expect.start_step",
                                            "expect.end_step",
                                            "expect.start_versions",
                                            "expect.checkpoints",
                                            "expect.evaluated",
                                            NULL};
    const struct node *from = node_get(layer, "from");
    for (size_t i = 0; from && i < from->children.count; i++)
        if (refuse_keys(binder, from->children.items[i], (const char *[]){"checkpoint", NULL}) < 0)
            return -1;
    return refuse_keys(binder, layer, simulated);
}

void real_job_free(struct real_job *job)
{
    struct role_command *commands[] = {&job->command, &job->ps,        &job->chief,
                                       &job->worker,  &job->evaluator, &job->result_cmd};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        strings_free(&commands[i]->words);
    strings_free(&job->ignore_parts);
}
