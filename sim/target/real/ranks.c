#include "sim/target/real/ranks.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/target/real/workspace.h"

enum { MICROSECONDS_TO_REPORT = 200000 };

void rank_environment(int rank, int ranks, int port, strings *environment)
{
    VEC_PUSH(environment, xasprintf("RANK=%d", rank));
    VEC_PUSH(environment, xasprintf("LOCAL_RANK=%d", rank));
    VEC_PUSH(environment, xasprintf("WORLD_SIZE=%d", ranks));
    VEC_PUSH(environment, xasprintf("LOCAL_WORLD_SIZE=%d", ranks));
    VEC_PUSH(environment, xstrdup("MASTER_ADDR=127.0.0.1"));
    VEC_PUSH(environment, xasprintf("MASTER_PORT=%d", port));
    /* These two would otherwise listen on the address of the machine's name. */
    VEC_PUSH(environment, xstrdup("GLOO_SOCKET_IFNAME=lo"));
    VEC_PUSH(environment, xstrdup("NCCL_SOCKET_IFNAME=lo"));
}

static int become_rank(int rank, int ranks, int port, struct error *error)
{
    strings environment = {0};
    rank_environment(rank, ranks, port, &environment);
    int status = rank > 0 ? dup2(STDERR_FILENO, STDOUT_FILENO) : 0;
    VEC_EACH (variable, &environment)
        status = status < 0 ? status : putenv(*variable);
    VEC_FREE(&environment);
    return status < 0 ? fail_errno(error, errno, "cannot set up rank %d", rank) : 0;
}

/* The first rank to exit need not be the cause, so the others get a moment to say theirs. */
static _Noreturn void supervise(pid_t *children, int ranks)
{
    int status = 0;
    for (int left = ranks; left > 0 && status == 0; left--) {
        pid_t ended = TEMP_FAILURE_RETRY(wait(&status));
        if (ended < 0)
            _exit(126);
        for (int rank = 0; rank < ranks; rank++)
            children[rank] = children[rank] == ended ? 0 : children[rank];
    }
    if (status != 0)
        usleep(MICROSECONDS_TO_REPORT);
    for (int rank = 0; rank < ranks; rank++)
        if (children[rank] > 0 && kill(children[rank], SIGKILL) == 0)
            TEMP_FAILURE_RETRY(waitpid(children[rank], NULL, 0));
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

int ranks_launch(const void *ranks, struct error *error)
{
    int count = (int)*(const int64_t *)ranks, port = find_free_port(error);
    if (port < 0)
        return -1;
    AUTO_FREE pid_t *children = xcalloc(count, sizeof *children);
    for (int rank = 0; rank < count; rank++) {
        if ((children[rank] = fork()) < 0)
            return fail_errno(error, errno, "cannot start rank %d", rank);
        if (children[rank] == 0)
            return become_rank(rank, count, port, error);
    }
    supervise(children, count);
}
