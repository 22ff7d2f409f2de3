#include "sim/plugin/plugin.h"

#include <errno.h>

#include "sim/plugin/broker.h"
#include "sim/plugin/library.h"
#include "sim/plugin/wire.h"

static const char python_adapter[] =
#include "python_adapter.inc"
    ;

struct plugin {
    enum plugin_kind kind;
    struct program program;
    struct broker broker;
};

/* A decision's context. */
struct binding {
    const struct plugin *plugin;
    enum decision_kind kind;
    char *function;
    int64_t timeout;
};

static struct plugin plugins[MAX_PLUGINS];
static size_t plugin_count;
static VEC(struct binding *) bindings;

static void stop_plugins(void)
{
    while (plugin_count > 0) {
        struct plugin *plugin = &plugins[--plugin_count];
        broker_stop(&plugin->broker);
        program_free(&plugin->program);
    }
}

static int describe_program(const struct plugin_source *source, struct program *program,
                            struct error *error)
{
    if (!(program->folder = realpath(source->folder, NULL)))
        return fail_errno(error, errno, "cannot enter %s", source->folder);
    program->main = source->kind == PLUGIN_LIBRARY ? library_serve : NULL;
    VEC_EACH (word, &source->words) {
        VEC_PUSH(&program->argv, xstrdup(*word));
        /* Built in, so that a copy of the binary alone is enough. */
        if (source->kind == PLUGIN_PYTHON && word == source->words.items) {
            VEC_PUSH(&program->argv, xstrdup("-c"));
            VEC_PUSH(&program->argv, xstrdup(python_adapter));
        }
    }
    return 0;
}

static bool same_program(const struct program *a, const struct program *b)
{
    bool same =
        a->main == b->main && strcmp(a->folder, b->folder) == 0 && a->argv.count == b->argv.count;
    for (size_t i = 0; same && i < a->argv.count; i++)
        same = strcmp(a->argv.items[i], b->argv.items[i]) == 0;
    return same;
}

static const struct plugin *find_or_start(const struct plugin_source *source, struct error *error)
{
    AUTO(program_free) struct program wanted = {0};
    if (describe_program(source, &wanted, error) < 0)
        return NULL;
    for (size_t i = 0; i < plugin_count; i++)
        if (same_program(&plugins[i].program, &wanted))
            return &plugins[i];
    if (plugin_count == MAX_PLUGINS)
        return fail_null(error, "there are more than the limit of %d plug-ins", MAX_PLUGINS);
    struct broker broker;
    if (broker_start(&broker, &wanted, error) < 0)
        return NULL;
    if (plugin_count == 0 && atexit(stop_plugins) != 0)
        die("out of memory");
    plugins[plugin_count] = (struct plugin){source->kind, wanted, broker};
    wanted = (struct program){0}; /* the table owns it now */
    return &plugins[plugin_count++];
}

/* Takes the question over. NULL on an error. */
static json_t *ask(const struct binding *binding, json_t *question, int64_t timeout,
                   struct error *error)
{
    if (question && binding->function)
        json_object_set_new(question, "function", json_string(binding->function));
    json_auto_t *answer = broker_ask(&binding->plugin->broker, question, timeout, error);
    json_decref(question);
    const json_t *complaint = json_object_get(answer, "error");
    if (!complaint || json_is_null(complaint))
        return json_incref(answer);
    return fail_null(error, "%s",
                     json_is_string(complaint) ? json_string_value(complaint)
                                               : "it reported an error");
}

static int call(const void *context, enum decision_kind kind, const void *query, void *answer,
                struct error *error)
{
    const struct binding *binding = context;
    json_auto_t *reply = ask(binding, wire_write_query(kind, query), binding->timeout, error);
    int status = reply ? wire_read_answer(kind, query, reply, answer, error) : -1;
    if (reply && status < 0) {
        AUTO_FREE char *text = json_dumps(reply, 0);
        struct error cause = *error;
        error_format(error, "%s; it answered %.300s", cause.text, text ? text : "");
    }
    return status;
}

/* Our own two servers can say beforehand whether they will work. A command is only started. */
static int check_loads(const struct binding *binding, int64_t timeout, struct error *error)
{
    json_t *question = binding->plugin->kind == PLUGIN_COMMAND
                           ? NULL
                           : json_pack("{ss}", "load", decision_kind_names[binding->kind]);
    json_auto_t *answer = ask(binding, question, timeout, error);
    return answer ? 0 : -1;
}

static const struct binding *find_binding(const struct binding *wanted)
{
    VEC_EACH (each, &bindings) {
        const struct binding *known = *each;
        if (known->plugin == wanted->plugin && known->kind == wanted->kind &&
            known->timeout == wanted->timeout &&
            (!wanted->function || strcmp(known->function, wanted->function) == 0))
            return known;
    }
    return NULL;
}

int plugin_open(const struct plugin_source *source, enum decision_kind kind,
                struct decision *decision, struct error *error)
{
    struct binding wanted = {find_or_start(source, error), kind, (char *)source->function,
                             source->answer_timeout};
    if (!wanted.plugin)
        return -1;
    decision->call = call;
    decision->context = find_binding(&wanted);
    if (decision->context)
        return 0;
    if (check_loads(&wanted, source->load_timeout, error) < 0)
        return -1;
    wanted.function = wanted.function ? xstrdup(wanted.function) : NULL;
    struct binding *kept = xmemdup(&wanted, sizeof wanted);
    VEC_PUSH(&bindings, kept);
    decision->context = kept;
    return 0;
}
