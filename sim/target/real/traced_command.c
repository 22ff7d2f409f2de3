/* Running one command to its end, and putting that end into words. */
#include <sys/wait.h>

#include "runtime/base/clock.h"
#include "sim/base/parse.h"
#include "sim/target/real/tracer.h"

const char *stream_name(int stream)
{
    return stream == STREAM_OUT ? "stdout" : "stderr";
}

int tracer_run(const struct traced_command *command, const struct tracer_hooks *hooks,
               struct traced_end *end, struct error *error)
{
    *end = (struct traced_end){0};
    struct tracer *tracer = tracer_open(hooks, command->guard, error);
    if (!tracer)
        return -1;
    int tree = tracer_start(tracer, command);
    while (tracer_is_running(tracer, tree))
        tracer_step(tracer, NEVER);
    *end = *tracer_end(tracer, tree);
    return tracer_close(tracer);
}

bool traced_end_is_success(const struct traced_end *end)
{
    return !end->timed_out && end->status == 0;
}

char *traced_end_describe(const struct traced_end *end)
{
    if (end->exec_errno)
        return xasprintf("could not be started: %s", strerror(end->exec_errno));
    if (end->timed_out)
        return xasprintf("was still running after %s", format_duration(end->duration_ns).text);
    if (WIFSIGNALED(end->status))
        return xasprintf("was ended by signal %d (%s)", WTERMSIG(end->status),
                         strsignal(WTERMSIG(end->status)));
    return xasprintf("exited with status %d", WEXITSTATUS(end->status));
}
