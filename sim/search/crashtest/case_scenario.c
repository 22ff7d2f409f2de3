/* From a case to the text of its scenario, and from a run to the moments that a case can name. */
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/base/encode.h"
#include "sim/scenario/document.h"
#include "sim/search/crashtest/cases.h"

void fault_case_free(struct fault_case *one)
{
    free(one->what);
    free(one->launches);
    free(one->expect);
}

char *yaml_quote(const char *text)
{
    json_t *value = json_text(text);
    char *quoted = json_dumps(value, JSON_ENCODE_ANY);
    json_decref(value);
    if (!quoted)
        die("out of memory");
    return quoted;
}

static struct node *command_text(const char *text, bool is_relative)
{
    const struct substitution relative[] = {{is_relative ? "{dir}" : NULL, "{relative_dir}"}, {0}};
    AUTO_FREE char *filled = placeholders_fill(text, relative, false);
    return node_text("%s", filled);
}

static struct node *list_of(const words *texts, bool is_relative)
{
    struct node *list = node_new(NODE_LIST);
    VEC_EACH (text, texts)
        node_append(list, command_text(*text, is_relative));
    return list;
}

static void put_result(struct node *job, const struct subject *subject,
                       const struct fault_case *one)
{
    const struct crashtest_options *options = subject->options;
    if (options->result_file)
        node_put(job, "result", node_text("%s", options->result_file));
    if (options->result_command)
        node_put(job, "result_cmd", node_text("%s", options->result_command));
    if (options->result_regex || (one->names_last_line && !subject_names_result(subject)))
        node_put(job, "result_regex", node_text("%s", options->result_regex ?: "^.*\\S"));
}

static struct node *job_of(const struct subject *subject, const char *folder,
                           const struct fault_case *one)
{
    const struct crashtest_options *options = subject->options;
    struct node *job = node_new(NODE_MAP);
    node_put(job, "command", list_of(&options->command, one->is_relative));
    node_put(job, "folder", node_text("%s", folder));
    if (options->ranks)
        node_put(job, "ranks", node_text("%" PRId64, options->ranks));
    if (subject->initial)
        node_put(job, "initial", node_text("%s", subject->initial));
    if (options->tolerance > 0)
        node_put(job, "tolerance", node_text("%.15g", options->tolerance));
    if (options->ignore_parts.count > 0)
        node_put(job, "ignore_parts", list_of(&options->ignore_parts, false));
    if (options->no_compare)
        node_put(job, "no_compare", node_text("true"));
    if (one->fault != TRY_WARM_START)
        put_result(job, subject, one);
    return job;
}

static void give_later_commands(const struct fault_case *one, const struct subject *subject,
                                struct node *launches)
{
    const struct crashtest_options *options = subject->options;
    bool is_warm = one->fault == TRY_WARM_START;
    const char *command = is_warm ? options->warm : options->resume;
    for (size_t i = 1; command && i < launches->children.count; i++) {
        struct node *launch = launches->children.items[i], *job = node_new(NODE_MAP);
        node_put(job, "command", command_text(command, one->is_relative));
        if (is_warm && subject->initial)
            node_put(job, "initial", node_new(NODE_NULL));
        node_put(launch, "job", job);
        if (is_warm && options->carry.count > 0)
            node_put(launch, "carry", list_of(&options->carry, false));
    }
}

static void give_hash_seeds(int hash_seed, struct node *launches)
{
    for (size_t i = 0; hash_seed && i < launches->children.count; i++) {
        struct node *launch = launches->children.items[i];
        if (!node_get(launch, "job"))
            node_put(launch, "job", node_new(NODE_MAP));
        node_put(node_get(launch, "job"), "hash_seed",
                 node_text("%d", i == 0 ? FIRST_HASH_SEED : hash_seed));
    }
}

/* A kill that names its save outlasts any fix, so it must go on firing. */
static void make_optional(struct node *faults)
{
    for (size_t i = 0; faults && i < faults->children.count; i++) {
        struct node *fault = faults->children.items[i];
        if (!node_get(fault, "kill") || !node_get(fault, "after_save"))
            node_put(fault, "optional", node_text("true"));
    }
}

char *fault_case_scenario(const struct fault_case *one, const struct subject *subject,
                          const struct baseline *baseline, bool is_kept, struct error *error)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (!here) {
        error_errno(error, errno, "cannot name the current folder");
        return NULL;
    }
    AUTO_FREE char *text =
        xasprintf("{checkpoint: {dir: " WORKSPACE_DIR "}, restart_delay: never, launches: %s%s%s}",
                  one->launches, one->expect ? ", expect: " : "", one->expect ?: "");
    AUTO_NODE struct node *rest = document_parse(text, strlen(text), "crashtest", error);
    if (!rest)
        return NULL;
    struct node *launches = node_get(rest, "launches");
    give_later_commands(one, subject, launches);
    give_hash_seeds(one->hash_seed, launches);
    for (size_t i = 0; is_kept && i < launches->children.count; i++) {
        make_optional(node_get(launches->children.items[i], "faults"));
        make_optional(node_get(launches->children.items[i], "before"));
    }
    AUTO_NODE struct node *document = node_new(NODE_MAP);
    AUTO_FREE char *description = utf8_repair(one->what);
    node_put(document, "description", node_text("%s", description));
    node_put(document, "job", job_of(subject, here, one));
    /* The user's limit is for a resume, which may have far less to do than a launch. */
    int64_t limit_ns =
        subject->options->timeout_ns + 5 * baseline->recording.end.duration_ns + one->wait_ns;
    if (subject->options->timeout_ns)
        node_put(document, "watchdog", node_text("%" PRId64 "ms", limit_ns / MILLISECOND + 1));
    node_merge(document, rest);
    return document_format(document);
}

static int save_of(const struct real_launch *launch, const struct seen_op *op)
{
    size_t after = launch->ops.first + op->logged;
    int number = 0;
    VEC_EACH (save, &launch->saves) {
        number += save->has_main;
        if (after <= MAX(save->rest, save->whole) &&
            (after > save->first || op->record->op == FILE_OP_MKDIR))
            return number;
    }
    return 0;
}

void seen_ops_list(const struct run *run, int index, seen_ops *ops)
{
    const struct real_launch *launch = &run->real->launches.items[index];
    AUTO_FREE int *counts = xcalloc(cluster_roles(&launch->spec->job.cluster), sizeof *counts);
    size_t logged = 0, seen = 0;
    VEC_EACH (each, &run->records) {
        const struct record *record = *each;
        if (record->launch != index || record->kind != RECORD_FILE || record->role == HARNESS)
            continue;
        while (logged < launch->origins.count && launch->origins.items[logged].time <= record->time)
            logged++;
        struct seen_op op = {record, ++counts[record->role], launch->callers.items[seen++], logged};
        op.save = save_of(launch, &op);
        VEC_PUSH(ops, op);
    }
}

char *seen_op_moment(const struct seen_op *op)
{
    return xasprintf("at_op: %d, by: worker/%d", op->number, op->record->role);
}
