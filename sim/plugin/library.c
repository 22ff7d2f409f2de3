#include "sim/plugin/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "sim/base/encode.h"
#include "sim/plugin/wire.h"

static const struct ckptsim_plugin *find_plugin(void *library, struct error *error)
{
    if (!library)
        return fail_null(error, "cannot load it: %s", dlerror());
    const struct ckptsim_plugin *plugin = dlsym(library, "ckptsim_plugin");
    if (!plugin)
        return fail_null(error,
                         "it does not export the symbol ckptsim_plugin; see ckptsim_plugin.h");
    if (plugin->abi != CKPTSIM_PLUGIN_ABI)
        return fail_null(error,
                         "it was built for plug-in ABI %u, and this ckptsim has ABI %d; rebuild it "
                         "with this version's ckptsim_plugin.h",
                         plugin->abi, CKPTSIM_PLUGIN_ABI);
    return plugin;
}

static json_t *answer(const struct ckptsim_plugin *plugin, json_t *question, struct error *error)
{
    json_t *loading = json_object_get(question, "load");
    const char *name = json_string_value(loading ? loading : json_object_get(question, "decision"));
    enum decision_kind kind = name ? decision_kind_named(name) : DECISION_KINDS;
    if (kind == DECISION_KINDS || !plugin_supplies(plugin, kind))
        return fail_null(error, "its ckptsim_plugin leaves .%s NULL", name ? name : "");
    if (loading)
        return json_object();
    AUTO(exchange_free) struct exchange exchange;
    json_t *reply = NULL;
    if (wire_read_query(kind, question, &exchange, error) == 0 &&
        decision_call_plugin(plugin, kind, &exchange.query, &exchange.answer, error) == 0 &&
        decision_check_answer(kind, &exchange.query, &exchange.answer, error) == 0)
        reply = wire_write_answer(kind, &exchange.query, &exchange.answer);
    return reply;
}

int library_serve(const char *path)
{
    /* The library gets no input, and what it prints goes to standard error. */
    FILE *questions = fdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "r");
    FILE *answers = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
    if (!questions || !answers || !freopen("/dev/null", "r", stdin) ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        die("cannot set up a library's host: %s", strerror(errno));

    struct error error;
    void *library = dlopen(path, RTLD_NOW);
    const struct ckptsim_plugin *plugin = find_plugin(library, &error);
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, questions) > 0;) {
        json_auto_t *question = json_loads(line, 0, NULL);
        json_auto_t *reply = plugin ? answer(plugin, question, &error) : NULL;
        if (!reply)
            reply = json_pack("{so}", "error", json_text(error.text));
        fflush(stdout);
        if (json_dumpf(reply, answers, 0) < 0 || fputc('\n', answers) == EOF || fflush(answers))
            break;
    }
    if (library)
        dlclose(library); /* runs its destructors */
    return 0;
}
