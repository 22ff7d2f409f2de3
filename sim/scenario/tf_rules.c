/*
 * TensorFlow checks TF_CONFIG in two places that disagree: Estimator's RunConfig, and the
 * multi_worker_util of tf.distribute, whose rules changed after 2.0. Each function here makes one
 * validator's checks in its order. Without a `task`, only the rules about the cluster apply.
 */
#include <inttypes.h>

#include "sim/scenario/tf_config.h"

static bool is_standard_job(const char *name)
{
    return strcmp(name, "chief") == 0 || strcmp(name, "worker") == 0 || strcmp(name, "ps") == 0 ||
           strcmp(name, "evaluator") == 0;
}

static bool has_cluster(const struct tf_config *config)
{
    return config->cluster && config->cluster->children.count > 0;
}

static int check_single(const struct tf_config *config, const char *job, struct error *why)
{
    int64_t size = tf_job_size(config, job);
    return size > 1 ? fail(why, "'%s' has %" PRId64 " tasks, and may have only one", job, size) : 0;
}

static int check_listed(const struct tf_config *config, struct error *why)
{
    const char *type = config->type->text;
    return tf_job(config, type) ? 0
                                : fail(why, "the task's type '%.80s' is not in the cluster", type);
}

static int check_index(const struct tf_config *config, struct error *why)
{
    const char *type = config->type->text;
    if (tf_job(config, type) && config->task_index >= tf_job_size(config, type))
        return fail(why, "task.index is %" PRId64 ", but '%.80s' has %" PRId64 " tasks",
                    config->task_index, type, tf_job_size(config, type));
    return 0;
}

static int estimator_task(const struct tf_config *config, struct error *why)
{
    if (!config->type || !config->index)
        return fail(why, "task.%s is missing", config->type ? "index" : "type");
    if (config->task_index < 0)
        return fail(why, "task.index is negative");
    if (tf_task_is(config, "evaluator")) {
        if (tf_job(config, "master"))
            return fail(why, "a cluster with a 'master' cannot have an evaluator task");
        return config->task_index > 0 ? fail(why, "train_and_evaluate allows only evaluator 0") : 0;
    }
    if (check_listed(config, why) < 0 || check_index(config, why) < 0)
        return -1;
    if (!is_standard_job(config->type->text) && !tf_task_is(config, "master"))
        return fail(why, "train_and_evaluate cannot run a task of type '%.80s'",
                    config->type->text);
    return 0;
}

static int estimator(const struct tf_config *config, struct error *why)
{
    const struct node *model_dir = node_get_exact(config->root, "model_dir");
    const struct node *service = node_get_exact(config->root, "service");
    if (node_is(model_dir, NODE_TEXT) && !*model_dir->text)
        return fail(why, "model_dir is empty");
    if (node_given(service) && service->kind != NODE_MAP)
        return fail(why, "service is not a mapping");
    if (!has_cluster(config)) {
        bool first_worker = (!config->type || tf_task_is(config, "worker")) && !config->task_index;
        return first_worker ? 0 : fail(why, "without a cluster the task must be worker 0");
    }
    if (tf_job(config, "master") && tf_job(config, "chief"))
        return fail(why, "the cluster has both 'master' and 'chief'");
    const char *chief = tf_job(config, "master") ? "master" : "chief";
    if (tf_job_size(config, chief) == 0)
        return fail(why, "the cluster has no 'chief'");
    if (check_single(config, chief, why) < 0)
        return -1;
    return config->task ? estimator_task(config, why) : 0;
}

static int strategy(const struct tf_config *config, bool after_2_0, struct error *why)
{
    if (!has_cluster(config))
        return fail(why, "there is no cluster");
    if (config->task && !after_2_0 && (!config->type || !config->index))
        return fail(why, "task.%s is missing", config->type ? "index" : "type");
    VEC_EACH (job, &config->cluster->children)
        if (after_2_0 && !is_standard_job((*job)->key))
            return fail(why, "the job '%.80s' is none of chief, worker, evaluator, ps",
                        (*job)->key);
    if (config->type && !is_standard_job(config->type->text))
        return fail(why, "the task's type '%.80s' is none of chief, worker, evaluator, ps",
                    config->type->text);
    if (config->type && !(after_2_0 && tf_task_is(config, "evaluator")) &&
        check_listed(config, why) < 0)
        return -1;
    if (check_single(config, "chief", why) < 0 || check_single(config, "evaluator", why) < 0 ||
        (config->type && check_index(config, why) < 0))
        return -1;
    if (after_2_0 && (tf_job_size(config, "ps") == 0 || tf_job_size(config, "worker") == 0))
        return fail(why, "ParameterServerStrategy needs a ps and a worker");
    return 0;
}

static int early_strategy(const struct tf_config *config, struct error *why)
{
    return strategy(config, false, why);
}

static int later_strategy(const struct tf_config *config, struct error *why)
{
    return strategy(config, true, why);
}

static const struct validator {
    const char *name;
    int (*check)(const struct tf_config *config, struct error *why);
} validators[] = {
    {"Estimator's RunConfig", estimator},
    {"tf.distribute up to 2.0", early_strategy},
    {"later tf.distribute", later_strategy},
};

/* The way out of the best-known disagreement, in which each cure brings on the other's trouble. */
static const char *advice(const struct tf_config *config)
{
    if (tf_task_is(config, "evaluator") && !tf_job(config, "evaluator"))
        return " Listing the evaluator in the cluster mends that, but then a chief without device "
               "filters waits for it forever.";
    return "";
}

int tf_config_judge(const struct tf_config *config, strings *notes, struct error *error)
{
    AUTO(buffer_free) struct buffer verdicts = {0};
    size_t refusals = 0;
    for (size_t i = 0; i < COUNT_OF(validators); i++) {
        struct error why;
        bool refused = validators[i].check(config, &why) < 0;
        buffer_printf(&verdicts, "%s%s %s%s", i ? "; " : "", validators[i].name,
                      refused ? "refuses it, as " : "accepts it", refused ? why.text : "");
        refusals += refused;
    }
    int status = 0;
    if (refusals == COUNT_OF(validators))
        status = fail_at(error, config->root->place,
                         "no TensorFlow would start with this "
                         "tf_config: %s",
                         buffer_text(&verdicts));
    else if (refusals > 0)
        VEC_PUSH(notes, xasprintf("TensorFlow's validators disagree on this tf_config: %s.%s",
                                  buffer_text(&verdicts), advice(config)));
    return status;
}
