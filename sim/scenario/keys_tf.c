/* tf_config and device_filters. They are bound after `cluster`, whose defaults they replace. */
#include <inttypes.h>
#include <strings.h>

#include "sim/base/parse.h"
#include "sim/scenario/tf_config.h"

/* "grpc://host:2222" and "[::1]:2222" give "host" and "::1". */
static char *host_of(const char *address)
{
    const char *scheme = strstr(address, "://");
    address = scheme ? scheme + 3 : address;
    bool bracket = *address == '[';
    return xstrndup(address + bracket, strcspn(address + bracket, bracket ? "]" : ":"));
}

/* Gives the next `count` roles the job's hosts, or their own where the job has too few. */
static int add_hosts(struct binder *binder, const struct node *job, int64_t count)
{
    struct launch *launch = binder->launch;
    for (size_t i = 0; i < (size_t)count; i++) {
        const struct node *address = job && i < job->children.count ? job->children.items[i] : NULL;
        char *host = address ? host_of(address->text)
                             : own_host(&launch->job.cluster, (int)launch->hosts.count);
        VEC_PUSH(&launch->hosts, host);
        if (address && !is_plain_name(host))
            return reject(binder, address,
                          "tf_config: '%.80s' is not an address such as host0:2222", address->text);
    }
    return 0;
}

static void take_count(struct launch *launch, const struct node *own_keys, const char *key,
                       int64_t listed, int64_t *count)
{
    if (!node_get(own_keys, key))
        *count = listed;
    else if (*count != listed)
        VEC_PUSH(&launch->notes, xasprintf("cluster.%s is %" PRId64 ", which overrides the %" PRId64
                                           " of tf_config",
                                           key, *count, listed));
}

static void note_what_is_left_out(struct launch *launch, const struct tf_config *config)
{
    static const char *const simulated[] = {"chief", "master", "worker", "ps", "evaluator"};
    VEC_EACH (job, &config->cluster->children) {
        bool known = false;
        for (size_t i = 0; i < COUNT_OF(simulated); i++)
            known |= strcmp((*job)->key, simulated[i]) == 0;
        if (!known)
            VEC_PUSH(&launch->notes,
                     xasprintf("no process stands for tf_config's job '%.80s'", (*job)->key));
    }
    if (tf_job_size(config, "evaluator") > 1)
        VEC_PUSH(&launch->notes, xstrdup("only the first of tf_config's evaluators is run"));
}

/* `own_keys` is the launch's `cluster`. What it spells out wins, so that a launch can resize. */
static int take_cluster(struct binder *binder, const struct tf_config *config,
                        const struct node *own_keys)
{
    struct launch *launch = binder->launch;
    struct cluster *cluster = &launch->job.cluster;
    const char *chief = tf_job_size(config, "chief") ? "chief" : "master";
    cluster->named_chief = tf_job_size(config, chief) > 0;
    int64_t workers = cluster->named_chief + tf_job_size(config, "worker");
    launch->real.chief_is_master = cluster->named_chief && !tf_job_size(config, "chief");
    launch->real.lists_evaluator = tf_job_size(config, "evaluator") > 0;
    if (binds_real_job(binder) && workers == 0)
        return reject(binder, node_near(config->root, "cluster"),
                      "tf_config needs a \"cluster\" with a \"chief\" or \"worker\"");
    if (!binds_real_job(binder) && (tf_job_size(config, "ps") == 0 || workers == 0))
        return reject(
            binder, node_near(config->root, "cluster"),
            "tf_config needs a \"cluster\" with a \"ps\" and a \"chief\" or \"worker\", in "
            "lower case: only parameter server jobs are simulated");
    take_count(launch, own_keys, "ps", tf_job_size(config, "ps"), &cluster->ps);
    take_count(launch, own_keys, "workers", workers, &cluster->workers);
    if (!node_get(own_keys, "evaluator"))
        cluster->evaluator = tf_job_size(config, "evaluator") || tf_task_is(config, "evaluator");
    if (cluster_roles(cluster) > MAX_ROLES)
        return reject(binder, config->cluster,
                      "tf_config has %d processes, more than the limit of %d",
                      cluster_roles(cluster), MAX_ROLES);
    note_what_is_left_out(launch, config);
    if (add_hosts(binder, tf_job(config, "ps"), cluster->ps) < 0 ||
        add_hosts(binder, tf_job(config, chief), cluster->named_chief) < 0 ||
        add_hosts(binder, tf_job(config, "worker"), cluster->workers - cluster->named_chief) < 0)
        return -1;
    return add_hosts(binder, tf_job(config, "evaluator"), cluster->evaluator);
}

/* Whether a filter such as /job:ps/task:0 lets that task through; -1 if it is no filter. */
static int filter_matches(const char *filter, const char *job, int64_t task)
{
    char *copy = xstrdup(filter), *rest = copy;
    int matches = *filter == '/' ? 1 : -1;
    for (char *value; matches >= 0 && (value = strsep(&rest, "/"));) {
        const char *field = strsep(&value, ":");
        bool is_task = strcmp(field, "task") == 0;
        struct error ignored;
        int64_t number;
        if (!value || !*value)
            matches = *field ? -1 : matches;
        else if (strcmp(field, "job") == 0)
            matches &= strcmp(value, "*") == 0 || strcmp(value, job) == 0;
        else if (!is_task && strcmp(field, "replica") != 0) /* any device of the task will do */
            matches =
                !strcmp(field, "device") || !strcasecmp(field, "cpu") || !strcasecmp(field, "gpu")
                    ? matches
                    : -1;
        else if (parse_integer(value, &number, &ignored) == 0)
            matches &= number == (is_task ? task : 0);
        else if (strcmp(value, "*") != 0)
            matches = -1;
    }
    free(copy);
    return matches;
}

/* To TensorFlow an empty list is no filter at all. */
static bool chief_sees(const struct node *filters, const char *job, int64_t task)
{
    VEC_EACH (filter, &filters->children)
        if (filter_matches((*filter)->text, job, task) == 1)
            return true;
    return filters->children.count == 0;
}

static int check_filters(struct binder *binder, const struct node *filters)
{
    VEC_EACH (filter, &filters->children)
        if ((*filter)->kind != NODE_TEXT || filter_matches((*filter)->text, "ps", 0) < 0)
            return reject(binder, *filter,
                          "a device filter looks like /job:ps or /job:worker/task:0, not '%.80s'",
                          (*filter)->text);
    for (int64_t ps = 0; ps < binder->launch->job.cluster.ps; ps++)
        if (!chief_sees(filters, "ps", ps))
            return reject(binder, filters,
                          "device_filters hide ps/%" PRId64
                          " from the chief, which could place no variable there; add /job:ps",
                          ps);
    return 0;
}

static const struct key tf_keys[] = {
    {"tf_config",
     READ_EARLIER("JSON, a mapping or a file", "{'type': ['string', 'object', 'null']}"), 0, NULL,
     "a TF_CONFIG, which gives the cluster and its hosts"},
    {"device_filters",
     READ_EARLIER("true, false or a list",
                  "{'type': ['boolean', 'array'], 'items': {'type': 'string'}}"),
     0, "true", "the tasks that the chief waits for at start-up: the ps, all, or those listed"},
    {0},
};

static int apply_filters(struct binder *binder, const struct node *filters, bool evaluator_listed)
{
    struct cluster *cluster = &binder->launch->job.cluster;
    bool hidden = true;
    if (node_is(filters, NODE_LIST)) {
        if (check_filters(binder, filters) < 0)
            return -1;
        hidden = !chief_sees(filters, "evaluator", 0);
    } else if (filters) {
        const struct key *key = section_key(&tf_section, "device_filters");
        if (filters->kind == NODE_NULL)
            return reject_type(binder, key, filters);
        if (key_flag.bind(binder, key, filters, &hidden) < 0)
            return -1;
    }
    cluster->chief_awaits_evaluator = cluster->evaluator && evaluator_listed && !hidden;
    return 0;
}

static int finish_tf(struct binder *binder, const struct node *node, void *target)
{
    struct launch *launch = target;
    const struct node *value = node_get(node, "tf_config");
    bool evaluator_listed = true;
    if (binds_real_job(binder) && real_job_shape_cluster(binder, node) < 0)
        return -1;
    if (node_given(value)) {
        struct tf_config config;
        bool failed = tf_config_read(binder, value, &config) < 0 ||
                      tf_config_judge(&config, &launch->notes, binder->error) < 0 ||
                      take_cluster(binder, &config, node_get(node, "cluster")) < 0;
        evaluator_listed = !failed && tf_job_size(&config, "evaluator") > 0;
        node_free(config.root);
        if (failed)
            return -1;
    }
    return apply_filters(binder, node_get(node, "device_filters"), evaluator_listed);
}

const struct section tf_section = {"the settings", tf_keys, finish_tf};
