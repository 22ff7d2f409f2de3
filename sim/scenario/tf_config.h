/* TensorFlow's TF_CONFIG: reading one as users have it, and judging it as TensorFlow does. */
#pragma once
#include "sim/scenario/keys.h"

struct tf_config {
    struct node *root;
    const struct node *cluster;      /* from job name to a list of addresses, or NULL */
    const struct node *task;         /* NULL if the text stands for every task of the cluster */
    const struct node *type, *index; /* the task's; each may be NULL */
    int64_t task_index;
};

/* `value` is a mapping, JSON text, or a file's name. Free `root` whether or not this fails. */
int tf_config_read(struct binder *binder, const struct node *value, struct tf_config *config);

/* The job's addresses, or NULL. Names are case-sensitive, as they are to TensorFlow. */
static inline const struct node *tf_job(const struct tf_config *config, const char *name)
{
    return node_get_exact(config->cluster, name);
}

static inline int64_t tf_job_size(const struct tf_config *config, const char *name)
{
    return tf_job(config, name) ? (int64_t)tf_job(config, name)->children.count : 0;
}

static inline bool tf_task_is(const struct tf_config *config, const char *type)
{
    return config->type && strcmp(config->type->text, type) == 0;
}

/* Fails if all of TensorFlow's validators refuse it. If only some do, adds a note that says why. */
int tf_config_judge(const struct tf_config *config, strings *notes, struct error *error);
