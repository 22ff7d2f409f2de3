#include "sim/search/crashtest/pool.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/base/interrupt.h"

struct pool_answer {
    int status;
    struct error error;
    struct trial_outcome outcome;
    uint8_t view[];
};

struct pool_worker {
    pid_t process; /* 0 while idle */
    struct trial trial;
    struct pool_answer *answer; /* shared with the process */
};

void pool_open(struct pool *pool, int size, const struct plan *plan)
{
    *pool = (struct pool){xcalloc(size, sizeof *pool->workers), size, 0, plan->paths.count};
    for (int i = 0; i < size; i++) {
        pool->workers[i].answer = mmap(NULL, sizeof(struct pool_answer) + pool->view_size,
                                       PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (pool->workers[i].answer == MAP_FAILED)
            die("cannot map memory for a worker: %s", strerror(errno));
    }
}

void pool_close(struct pool *pool)
{
    /* On SIGTERM a worker ends and reaps its command, which then writes no more to the scratch. */
    for (int i = 0; i < pool->size; i++)
        if (pool->workers[i].process)
            kill(pool->workers[i].process, SIGTERM);
    for (int i = 0; i < pool->size; i++) {
        if (pool->workers[i].process)
            TEMP_FAILURE_RETRY(waitpid(pool->workers[i].process, NULL, 0));
        munmap(pool->workers[i].answer, sizeof(struct pool_answer) + pool->view_size);
    }
    free(pool->workers);
    *pool = (struct pool){0};
}

/* A running trial may not have bound its port yet, so the kernel could offer it again. */
static int choose_port(const struct pool *pool, struct error *error)
{
    for (;;) {
        int port = find_free_port(error);
        bool taken = false;
        for (int i = 0; i < pool->size; i++)
            taken |= pool->workers[i].process && pool->workers[i].trial.port == port;
        if (!taken)
            return port;
    }
}

static _Noreturn void work(const struct pool_worker *worker, pid_t parent)
{
    struct pool_answer *answer = worker->answer;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    answer->status = trial_run(&worker->trial, &answer->outcome, answer->view, &answer->error);
    _exit(0);
}

int pool_start(struct pool *pool, struct trial trial, struct error *error)
{
    for (trial.slot = 0; pool->workers[trial.slot].process;)
        trial.slot++;
    if ((trial.port = choose_port(pool, error)) < 0)
        return -1;
    struct pool_worker *worker = &pool->workers[trial.slot];
    worker->trial = trial;
    pid_t parent = getpid(), process = fork();
    if (process < 0)
        return fail(error, "cannot start a worker: %s", strerror(errno));
    if (process == 0)
        work(worker, parent);
    worker->process = process;
    pool->busy++;
    return 0;
}

int pool_wait(struct pool *pool, struct finished_trial *finished, struct error *error)
{
    while (!interrupted()) {
        int status;
        pid_t process = waitpid(-1, &status, 0);
        if (process < 0 && errno != EINTR)
            return fail(error, "cannot wait for a worker: %s", strerror(errno));
        for (struct pool_worker *worker = pool->workers; worker < pool->workers + pool->size;
             worker++) {
            if (worker->process != process)
                continue;
            worker->process = 0;
            pool->busy--;
            if (status != 0)
                return fail(error, "a worker died (wait status %#x)", (unsigned)status);
            const struct pool_answer *answer = worker->answer;
            *finished = (struct finished_trial){&worker->trial, &answer->outcome, answer->view};
            *error = answer->error;
            return answer->status;
        }
    }
    return fail(error, "interrupted");
}
