/* The keys of struct job, but for its model and protocol. */
#include <inttypes.h>

#include "sim/base/shell.h"
#include "sim/scenario/keys.h"

enum { MAX_MICRO_BATCHES = 128 };

#define AT(field) offsetof(struct cluster, field)
static const struct key cluster_keys[] = {
    {"ps", &key_integer, AT(ps), "2", "parameter servers", 1, MAX_ROLES},
    {"workers", &key_integer, AT(workers), "2", "workers, the chief among them", 1, MAX_ROLES},
    {"evaluator", &key_flag, AT(evaluator), "true", "whether a process evaluates checkpoints"},
    {0},
};
#undef AT

static int finish_cluster(struct binder *binder, const struct node *node, void *target)
{
    if (cluster_roles(target) > MAX_ROLES)
        return reject(binder, node, "the cluster has %d processes, more than the limit of %d",
                      cluster_roles(target), MAX_ROLES);
    return 0;
}

#define AT(field) offsetof(struct train, field)
static const struct key train_keys[] = {
    {"steps", &key_integer, AT(steps), "40", "the step to end at", 0, MAX_STEPS},
    {"mode", &key_choice, AT(mode), "sync", "whether a step waits for all its gradients",
     CHOICES("sync", "async")},
    {"optimizer", &key_choice, AT(optimizer), "adam", "the update rule",
     CHOICES("sgd", "momentum", "adagrad", "adam")},
    {"seed", &key_integer, AT(seed), "1", "picks the data and the first weights", 0, INT64_MAX},
    {"learning_rate", &key_real, AT(learning_rate), "0.05", "at the start of the schedule", 0, 100},
    {"lr_decay", &key_real, AT(lr_decay), "0.01",
     "the rate at schedule step s is learning_rate / (1 + lr_decay * s)", 0, 100},
    {"dropout", &key_real, AT(dropout), "0.1", "the share of units dropped; below 1", 0, 1},
    {"samples", &key_integer, AT(samples), "256", "samples in one epoch", 1, 10000000},
    {"micro_batches", &key_integer, AT(micro_batches), "4", "in flight at once in sync mode", 1,
     MAX_MICRO_BATCHES},
    {"micro_batch_size", &key_integer, AT(micro_batch_size), "4", "samples in a micro-batch", 1,
     4096},
    {"grads_to_wait", &key_integer, AT(grads_to_wait), "null",
     "micro-batches in one step; null is micro_batches in sync mode and 1 in async", 1,
     MAX_MICRO_BATCHES, .nullable = true},
    {"sync_version_tolerance", &key_integer, AT(sync_version_tolerance), "0",
     "versions by which a gradient may lag in sync mode", 0, MAX_STEPS},
    {"max_staleness", &key_integer, AT(max_staleness), "null",
     "the same in async mode; null is no bound", 0, MAX_STEPS, .nullable = true},
    {"lr_staleness_modulation", &key_flag, AT(lr_staleness_modulation), "false",
     "divide the learning rate by a gradient's staleness"},
    {"sparse_reduction", &key_choice, AT(sparse_reduction), "mean",
     "how a step combines the gradients of table rows", CHOICES("mean", "sum")},
    {"worker_groups", &key_integer, AT(worker_groups), "1",
     "groups whose shares of a step are applied and counted apart; divides grads_to_wait", 1,
     MAX_MICRO_BATCHES},
    {"warmup_steps", &key_integer, AT(warmup_steps), "0",
     "before this step workers count versions themselves", 0, MAX_STEPS},
    {"step_time", &key_duration, AT(step_time), "100ms", "computing time of one task", 0,
     MAX_DURATION / 365},
    {0},
};
#undef AT

static int finish_train(struct binder *binder, const struct node *node, void *target)
{
    struct train *train = target;
    if (train->grads_to_wait < 0)
        train->grads_to_wait = train->mode == TRAIN_SYNC ? train->micro_batches : 1;
    if (train->dropout >= 1)
        return reject(binder, node_near(node, "dropout"), "dropout must be below 1");
    if (train->grads_to_wait % train->worker_groups != 0)
        return reject(binder, node_near(node, "worker_groups"),
                      "worker_groups is %" PRId64 ", but must divide grads_to_wait, %" PRId64,
                      train->worker_groups, train->grads_to_wait);
    return 0;
}

#define AT(field) offsetof(struct checkpointing, field)
static const struct key checkpoint_keys[] = {
    {"every", &key_integer, AT(every), "10", "steps between saves; 0 is no periodic save", 0,
     MAX_STEPS},
    {"keep", &key_integer, AT(keep), "3", "checkpoints to keep; 0 is all", 0, MAX_STEPS},
    {"dir", &key_path, AT(dir), "run", "the checkpoint folder"},
    {"async", &key_flag, AT(async), "false", "train on while a snapshot is written"},
    {"full_every", &key_integer, AT(full_every), "1",
     "every Nth save is full, and those between hold only the table rows that changed", 1,
     MAX_STEPS},
    {0},
};
#undef AT

#define AT(field) offsetof(struct evaluation, field)
static const struct key evaluator_keys[] = {
    {"start_delay", &key_duration, AT(start_delay), "0", "before the first evaluation", 0,
     MAX_DURATION},
    {"throttle", &key_duration, AT(throttle), "300ms", "the least time between evaluations", 0,
     MAX_DURATION},
    {"stop", &key_choice, AT(stop), "done",
     "exit once training is done and its last checkpoint evaluated, once train.steps is "
     "evaluated, or never",
     CHOICES("done", "max_steps", "never")},
    {"evaluation_steps", &key_integer, AT(evaluation_steps), "0",
     "evaluate only multiples of this step; 0 is any", 0, MAX_STEPS},
    {"on_error", &key_choice, AT(on_error), "skip", "for a checkpoint that it cannot load",
     CHOICES("skip", "fail")},
    {"keep_best", &key_flag, AT(keep_best), "false",
     "name the checkpoint with the lowest loss so far in the file 'best'"},
    {"restores_best", &key_flag, AT(restores_best), "true",
     "a new evaluator reads the loss to beat from that file"},
    {0},
};
#undef AT

static const struct section cluster_section = {"cluster", cluster_keys, finish_cluster};
static const struct section train_section = {"train", train_keys, finish_train};
static const struct section checkpoint_section = {"checkpoint", checkpoint_keys};
static const struct section evaluator_section = {"evaluator", evaluator_keys};

#define AT(field) offsetof(struct job, field)
static const struct key job_keys[] = {
    {"cluster", &key_group, AT(cluster), NULL, "the job's processes", .section = &cluster_section},
    {"model", &key_group, AT(model), NULL, "what is trained", .section = &model_section},
    {"train", &key_group, AT(train), NULL, "how it is trained", .section = &train_section},
    {"checkpoint", &key_group, AT(checkpoint), NULL, "when and where to save",
     .section = &checkpoint_section},
    {"evaluator", &key_group, AT(evaluator), NULL, "when checkpoints are evaluated",
     .section = &evaluator_section},
    {"protocol", &key_protocol, AT(protocol), "atomic", "how to save and restore",
     .section = &protocol_section},
    {0},
};
#undef AT

static int finish_job(struct binder *binder, const struct node *node, void *target)
{
    const struct job *job = target;
    if (job->checkpoint.async && job->protocol.trigger.by != BY_CHIEF)
        return reject(binder, node_near(node, "checkpoint.async"),
                      "checkpoint.async needs a protocol whose saves the chief triggers; in this "
                      "one each ps saves by itself");
    return 0;
}

const struct section job_section = {"the job", job_keys, finish_job};

#define AT(field) offsetof(struct warm_source, field)
static const struct key source_keys[] = {
    {"dir", &key_path, AT(dir), NULL, "its folder; the launch's checkpoint.dir by default"},
    {"checkpoint", &key_integer, AT(checkpoint), "null",
     "its step; null is the one that a resume would take", 0, INT64_MAX, .nullable = true},
    {0},
};
#undef AT

static int finish_source(struct binder *binder, const struct node *node, void *target)
{
    (void)node;
    struct warm_source *source = target;
    if (!source->dir)
        source->dir = binder->launch->job.checkpoint.dir;
    return 0;
}

static const struct section source_section = {"an entry of from", source_keys, finish_source,
                                              sizeof(struct warm_source)};

static int bind_carry(struct binder *binder, const struct key *key, const struct node *node,
                      void *field)
{
    static const unsigned items[] = {STATE_SCHEDULE, STATE_DATA, STATE_OPTIMIZER, STATE_GENERATOR};
    unsigned chosen;
    if (binds_real_job(binder))
        return key_texts.bind(binder, key, node, &binder->launch->carried_parts);
    if (key_set.bind(binder, key, node, &chosen) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(items); i++)
        *(unsigned *)field |= chosen >> i & 1 ? items[i] : 0;
    return 0;
}

static const struct key_type carry_type = {
    "a list of words", bind_carry, "{'type': ['array', 'string'], 'items': {'type': 'string'}}",
    true};

#define AT(field) offsetof(struct start, field)
static const struct key start_keys[] = {
    {"start", &key_choice, AT(mode), "auto",
     "auto resumes once a checkpoint was published; until then it is fresh, or with from warm",
     CHOICES("auto", "fresh", "resume", "warm")},
    {"from", &key_list, AT(from), NULL,
     "for a warm start: checkpoints to load; later ones override earlier ones by name",
     .section = &source_section},
    {"start_step", &key_integer, AT(start_step), "0", "for fresh and warm", 0, MAX_STEPS},
    {"reset_param_version", &key_tristate, AT(reset_param_version), "null",
     "set every version to the start step; null leaves it to the protocol's rebase"},
    {"carry", &carry_type, AT(carry), NULL,
     "for warm: what continues from the checkpoint; with job, patterns for the names of parts",
     CHOICES("schedule", "data", "optimizer", "generator")},
    {0},
};
#undef AT

static int finish_start(struct binder *binder, const struct node *node, void *target)
{
    const struct start *start = target;
    if (start->mode == START_WARM && start->from.count == 0)
        return reject(binder, node_near(node, "start"),
                      "a warm start needs 'from', as in from: [{dir: run, checkpoint: 20}]");
    if (start->mode == START_FRESH && binds_real_job(binder))
        return reject(binder, node_near(node, "start"),
                      "a real job decides by itself whether to resume; for a fresh start, give "
                      "the launch a new checkpoint.dir");
    for (int role = 0; role < cluster_roles(&binder->launch->job.cluster); role++)
        VEC_EACH (word, &role_command_of(binder->launch, role)->words)
            if (start->from.count == 0 && has_placeholder(*word, "{from}"))
                return reject(binder, node_near(node, "job"),
                              "job has {from}, but the launch has no 'from'");
    return 0;
}

const struct section start_section = {"a launch", start_keys, finish_start};
