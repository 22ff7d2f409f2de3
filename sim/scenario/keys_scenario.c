/* The top of a scenario, and a launch. */
#include <strings.h>

#include "runtime/base/clock.h"
#include "sim/scenario/keys.h"

char *own_host(const struct cluster *cluster, int role)
{
    char *name = xstrdup(role_name(cluster, role).text), *slash = strchr(name, '/');
    if (slash)
        *slash = '-';
    return name;
}

static int bind_hosts(struct binder *binder, const struct key *key, const struct node *node,
                      void *field)
{
    const struct cluster *cluster = &binder->launch->job.cluster;
    strings *hosts = field;
    if (node->kind != NODE_MAP && node->kind != NODE_NULL)
        return reject_type(binder, key, node);
    for (int role = (int)hosts->count; role < cluster_roles(cluster); role++)
        VEC_PUSH(hosts, own_host(cluster, role));
    VEC_EACH (each, &node->children) {
        const struct node *entry = *each;
        if (entry->kind == NODE_NULL)
            continue;
        int role = choose_role(binder, entry->key, entry->key_place);
        if (role < 0)
            return -1;
        if (entry->kind != NODE_TEXT || !is_plain_name(entry->text))
            return reject(binder, entry,
                          "a host's name becomes a folder inside the run's own, so it must be a "
                          "word such as 'host0', without '/'");
        free(hosts->items[role]);
        hosts->items[role] = xstrdup(entry->text);
    }
    return 0;
}

static const struct key_type hosts_type = {"a mapping from role to host", bind_hosts,
                                           "{'type': 'object'}", true};

#define AT(field) offsetof(struct io_options, field)
static const struct key io_keys[] = {
    {"engine", &key_choice, AT(engine), "auto", "auto is io_uring where the kernel allows it",
     CHOICES("auto", "uring", "pread")},
    {"queue_depth", &key_integer, AT(queue_depth), "0",
     "requests in flight; 0 lets the engine pick", 0, 1024},
    {"buffered", &key_flag, AT(buffered), "false", "never use O_DIRECT"},
    {0},
};
#undef AT

static const struct section io_section = {"io", io_keys};

static int bind_delay(struct binder *binder, const struct key *key, const struct node *node,
                      void *field)
{
    *(int64_t *)field = NEVER;
    return node->kind == NODE_TEXT && strcasecmp(node->text, "never") == 0
               ? 0
               : key_duration.bind(binder, key, node, field);
}

static const struct key_type delay_type = {"a time, or never", bind_delay,
                                           "{'type': ['string', 'number']}"};

#define AT(field) offsetof(struct launch, field)
static const struct key settings_keys[] = {
    {"job", &key_real_job, AT(real), NULL, "real programs to run in place of the simulated roles",
     .section = &real_job_section},
    {NULL, &key_include, AT(job), .section = &job_section},
    {NULL, &key_include, .section = &tf_section},
    {"storage", &key_choice, AT(storage), "shared", "with local, a role sees only its host's files",
     CHOICES("shared", "local")},
    {"hosts", &hosts_type, AT(hosts), "null",
     "where roles run; by default as tf_config says, else each on a host of its own"},
    {"io", &key_group, AT(io), NULL, "how files are read and written", .section = &io_section},
    {"restart_delay", &delay_type, AT(restart_delay), "1s", "before a killed role is started again",
     0, MAX_DURATION},
    {"ends_with", &key_choice, AT(ends_with), "all",
     "the job is over when every role has exited, or the chief has and the rest are killed",
     CHOICES("all", "chief")},
    {0},
};

static int finish_settings(struct binder *binder, const struct node *node, void *target)
{
    const struct launch *launch = target;
    if (binds_real_job(binder))
        return real_job_check_roles(binder, node);
    if (launch->storage == STORAGE_LOCAL && launch->job.protocol.needs_shared_storage)
        return reject(binder, node_near(node, "storage"),
                      "storage is local, but the protocol (%s) needs shared storage",
                      launch->job.protocol.name);
    return check_memory(binder, &launch->job, node);
}

const struct section settings_section = {"the settings", settings_keys, finish_settings};

static const struct key launch_keys[] = {
    {NULL, &key_include, .section = &settings_section},
    {NULL, &key_include, AT(job.start), .section = &start_section},
    {"may_refuse", &key_flag, AT(may_refuse), "false",
     "stopping with an error, having changed nothing, is right"},
    {"before", &key_list, AT(before), NULL, "what is done to storage first",
     .section = &damage_section},
    {"faults", &key_list, AT(faults), NULL, "each fires once, and must", .section = &fault_section},
    {0},
};
#undef AT

const struct section launch_section = {"a launch", launch_keys};

#define AT(field) offsetof(struct scenario, field)
static const struct key header_keys[] = {
    {"version", READ_EARLIER("a whole number", "{'type': 'integer'}"), 0, "1",
     "of the scenario format", 1, SCENARIO_VERSION},
    {"description", &key_text, AT(description), "", "what the scenario shows", .nullable = true},
    {"report", &key_text, AT(report), NULL, "the URL of a bug report that it reproduces",
     .nullable = true},
    {"seed", &key_integer, AT(seed), "1", "picks the schedule, and what faults leave open", 0,
     INT64_MAX},
    {"watchdog", &key_duration, AT(watchdog), "10s",
     "real time after which a role that spins, or a silent plug-in, is reported; with job, the "
     "time limit of a launch, which by default follows the uninterrupted run",
     1000000, MAX_DURATION},
    {0},
};

const struct section header_section = {"the scenario", header_keys};

/* scenario.c binds these in turn, since each launch starts from its own copy of the settings. */
static const struct key scenario_keys[] = {
    {NULL, &key_include, .section = &header_section},
    {NULL, &key_include, .section = &settings_section},
    {"launches", &key_list, 0, "[{}]",
     "runs of the job over the same storage; each may override any setting",
     .section = &launch_section},
    {"expect", &key_group, 0, NULL, "what must happen", .section = &expect_section},
    {NULL, &key_include, .section = &matrix_section},
    {0},
};
#undef AT

const struct section scenario_section = {"the scenario", scenario_keys};
