/* The servers: their files, their start and their end. */
#include "sim/target/real/preload.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "sim/base/fs.h"
#include "sim/base/interrupt.h"
#include "sim/base/terminal.h"
#include "sim/base/text.h"

enum { MOST_SERVERS = 16, MOST_COMMAND_BYTES = 1 << 22, POLL_MS = 100 };

static const char *const python_files[][2] = {
#include "preload_python.inc"
};

struct preload_server {
    char *folder, *program;
    strings argv, environment; /* each ends with NULL */
    int report[2];
    pid_t process;
};

struct preload {
    const struct workspace *workspace;
    char *folder;
    VEC(struct preload_server) servers;
    bool was_started, has_parent, is_serving;
    pthread_t parent;
    sem_t started, may_end;
};

struct preload *preload_open(const struct workspace *workspace, struct error *error)
{
    struct preload *preload = xcalloc(1, sizeof *preload);
    preload->workspace = workspace;
    /* What a run reads or writes under this name is never taken for the job's own state. */
    preload->folder = xasprintf("%s/__pycache__", workspace->scratch);
    int status = fs_make_dirs(preload->folder, error);
    for (size_t i = 0; i < COUNT_OF(python_files) && status == 0; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", preload->folder, python_files[i][0]);
        status = fs_write(path, python_files[i][1], strlen(python_files[i][1]), error);
    }
    if (status == 0)
        return preload;
    preload_close(preload);
    return NULL;
}

const char *preload_folder(const struct preload *preload)
{
    return preload->folder;
}

char *preload_python_path(const struct preload *preload, const char *given)
{
    bool has_more = given && *given;
    return xasprintf("PYTHONPATH=%s%s%s", preload->folder, has_more ? ":" : "",
                     has_more ? given : "");
}

/* The file has the folder, the program, the count of words, the words and the variables. */
static void add_server(struct preload *preload, const char *key)
{
    AUTO_FREE char *path = xasprintf("%s/%s.command", preload->folder, key);
    AUTO(buffer_free) struct buffer file = {0};
    struct error unused;
    VEC(const char *) fields = {0};
    if (fs_read(path, MOST_COMMAND_BYTES, &file, &unused) < 0)
        return;
    for (size_t at = 0; at < file.size; at += strlen(file.data + at) + 1)
        VEC_PUSH(&fields, file.data + at);
    int64_t count = fields.count > 3 ? take_number(&fields.items[2]) : -1;
    if (count > 0 && (size_t)count <= fields.count - 3) {
        struct preload_server server = {xstrdup(fields.items[0]), xstrdup(fields.items[1]),
                                        .report = {-1, -1}};
        const char *given_path = NULL;
        for (size_t i = 3; i < fields.count; i++)
            if (i < 3 + (size_t)count)
                VEC_PUSH(&server.argv, xstrdup(fields.items[i]));
            else if (starts_with(fields.items[i], "PYTHONPATH="))
                given_path = fields.items[i] + strlen("PYTHONPATH=");
            else
                VEC_PUSH(&server.environment, xstrdup(fields.items[i]));
        bool has_seed = false;
        VEC_EACH (variable, &server.environment)
            has_seed |= starts_with(*variable, "PYTHONHASHSEED=");
        if (!has_seed) {
            VEC_PUSH(&server.environment, xasprintf("PYTHONHASHSEED=%d", USUAL_HASH_SEED));
            VEC_PUSH(&server.environment, xstrdup("CKPTSIM_SET_ORDER=seeded"));
        }
        VEC_PUSH(&server.environment, preload_python_path(preload, given_path));
        VEC_PUSH(&server.environment,
                 xasprintf("CKPTSIM_PRELOAD=serve %s %s", key, preload->workspace->disk));
        VEC_PUSH(&server.argv, NULL);
        VEC_PUSH(&server.environment, NULL);
        VEC_PUSH(&preload->servers, server);
    }
    VEC_FREE(&fields);
}

static void tell_cold(const char *why)
{
    AUTO_FREE char *text = printable(why);
    progress_clear();
    warnx("runs start cold, which is slower, since %s", text);
}

/* A profile is named KEY.PROCESS.profile. A key that came only once will not come again. */
static void list_servers(struct preload *preload)
{
    AUTO(strings_free) strings names = {0};
    struct error unused;
    const char *last = "";
    int seen = 0, keys = 0;
    if (fs_list(preload->folder, &names, &unused) < 0)
        return;
    VEC_EACH (name, &names) {
        if (!ends_with(*name, ".profile"))
            continue;
        *strchr(*name, '.') = '\0';
        seen = strcmp(*name, last) == 0 ? seen + 1 : 1;
        keys += seen == 1;
        last = *name;
        if (seen == 2 && preload->servers.count < MOST_SERVERS)
            add_server(preload, *name);
    }
    if (keys > 1 && preload->servers.count == 0)
        tell_cold("Python's arguments or environment differ from run to run");
}

static _Noreturn void exec_server(const struct preload_server *server, pid_t harness)
{
    sigset_t none;
    sigemptyset(&none);
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == harness && setsid() >= 0 &&
        null >= 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(server->report[1], STDOUT_FILENO) >= 0 &&
        dup2(server->report[1], STDERR_FILENO) >= 0 && chdir(server->folder) == 0 &&
        signal(SIGTERM, SIG_DFL) != SIG_ERR && sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execve(server->program, server->argv.items, server->environment.items);
    _exit(127);
}

/*
 * The servers' parent is a thread of its own, since a tracer waits for every child of its thread.
 * The kernel kills them when it ends, however that comes about.
 */
static void *be_parent(void *context)
{
    struct preload *preload = context;
    pid_t harness = getpid();
    VEC_EACH (server, &preload->servers) {
        if (pipe2(server->report, O_CLOEXEC) < 0)
            continue;
        if ((server->process = fork()) == 0)
            exec_server(server, harness);
        close(server->report[1]);
    }
    sem_post(&preload->started);
    TEMP_FAILURE_RETRY(sem_wait(&preload->may_end));
    VEC_EACH (server, &preload->servers)
        if (server->process > 0) {
            kill(server->process, SIGKILL);
            kill(-server->process, SIGKILL); /* whatever its imports have started */
            TEMP_FAILURE_RETRY(waitpid(server->process, NULL, 0));
        }
    return NULL;
}

static bool start_parent(struct preload *preload)
{
    sigset_t all, before;
    sigfillset(&all);
    if (sem_init(&preload->started, 0, 0) < 0 || sem_init(&preload->may_end, 0, 0) < 0 ||
        pthread_sigmask(SIG_SETMASK, &all, &before) != 0)
        return false;
    preload->has_parent = pthread_create(&preload->parent, NULL, be_parent, preload) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return preload->has_parent && TEMP_FAILURE_RETRY(sem_wait(&preload->started)) == 0;
}

static void stop_servers(struct preload *preload)
{
    if (preload->has_parent) {
        sem_post(&preload->may_end);
        pthread_join(preload->parent, NULL);
    }
    preload->has_parent = preload->is_serving = false;
    VEC_EACH (server, &preload->servers) {
        close_at(&server->report[0]);
        free(server->folder);
        free(server->program);
        strings_free(&server->argv);
        strings_free(&server->environment);
    }
    VEC_FREE(&preload->servers);
}

/* The last line of what the server says once its imports are done. The caller frees it. */
static char *await_report(const struct preload_server *server, int64_t deadline_ns)
{
    AUTO(buffer_free) struct buffer said = {0};
    while (server->process > 0 && !interrupted()) {
        char chunk[4096];
        if (poll(&(struct pollfd){server->report[0], POLLIN, 0}, 1, POLL_MS) <= 0) {
            if (monotonic_ns() > deadline_ns)
                return xstrdup("unsafe the imports do not finish outside the script");
            continue;
        }
        ssize_t got = read(server->report[0], chunk, sizeof chunk);
        if (got <= 0)
            break;
        buffer_add(&said, chunk, got);
    }
    const char *line = strrchr(buffer_text(&said), '\n');
    return xstrdup(line ? line + 1 : "");
}

bool preload_serve(struct preload *preload, int64_t limit_ns)
{
    if (!preload || preload->was_started)
        return preload_is_serving(preload);
    preload->was_started = true;
    list_servers(preload);
    if (preload->servers.count == 0)
        return false;
    int64_t deadline_ns = limit_ns == NEVER ? NEVER : monotonic_ns() + limit_ns;
    if (!start_parent(preload)) {
        preload_give_up(preload, "a thread could not be started");
        return false;
    }
    AUTO(strings_free) strings told = {0};
    VEC_EACH (server, &preload->servers) {
        AUTO_FREE char *report = await_report(server, deadline_ns);
        const char *why = starts_with(report, "unsafe ") ? report + strlen("unsafe ")
                                                         : "the imports fail outside the script";
        if (strcmp(report, "ready") == 0) {
            preload->is_serving = true;
            continue;
        }
        if (server->process > 0)
            kill(server->process, SIGKILL);
        if (strcmp(report, "quick") != 0 && !interrupted() && strings_index(&told, why) < 0) {
            tell_cold(why);
            VEC_PUSH(&told, xstrdup(why));
        }
    }
    if (!preload->is_serving)
        stop_servers(preload);
    return preload->is_serving;
}

bool preload_is_serving(const struct preload *preload)
{
    return preload && preload->is_serving;
}

bool preload_has_server(const struct preload *preload, pid_t process)
{
    VEC_EACH (server, &preload->servers)
        if (server->process == process && process > 0)
            return true;
    return false;
}

void preload_give_up(struct preload *preload, const char *why)
{
    if (!preload)
        return;
    tell_cold(why);
    stop_servers(preload);
}

void preload_close(struct preload *preload)
{
    if (!preload)
        return;
    stop_servers(preload);
    free(preload->folder);
    free(preload);
}
