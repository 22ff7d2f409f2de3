#include "sim/base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/base/fs.h"
#include "sim/base/interrupt.h"

enum { QUOTED_BYTES = 600 };

/* Gives 0 or an errno. */
static int start(const char *const *argv, const char *folder, int out, int err, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO) ||
        posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO) ||
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
        (folder && posix_spawn_file_actions_addchdir_np(&actions, folder)))
        die("out of memory");
    int cause = posix_spawnp(child, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

static void read_back(int fd, struct buffer *text)
{
    char chunk[4096];
    ssize_t got;
    for (off_t at = 0; (got = pread(fd, chunk, sizeof chunk, at)) > 0; at += got)
        buffer_add(text, chunk, got);
    if (got < 0)
        die("cannot read a program's output: %s", strerror(errno));
}

static int await_end(const char *name, pid_t child, int err, struct error *error)
{
    int status = 0;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR)
            return fail_errno(error, errno, "cannot wait for %s", name);
        if (interrupted())
            kill(child, SIGTERM);
    }
    if (status == 0)
        return 0;
    AUTO(buffer_free) struct buffer said = {0};
    read_back(err, &said);
    while (said.size && said.data[said.size - 1] == '\n')
        said.data[--said.size] = '\0';
    return fail(error, "%s %s %d%s%s", name,
                WIFEXITED(status) ? "exited with status" : "died of signal",
                WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), said.size ? ":\n" : "",
                buffer_text(&said) + said.size - MIN(said.size, (size_t)QUOTED_BYTES));
}

int program_run(const char *const *argv, const char *folder, struct buffer *output,
                struct error *error)
{
    /* Unlike pipes, these never fill up while nobody reads. */
    AUTO_CLOSE int out = memfd_create("stdout", MFD_CLOEXEC);
    AUTO_CLOSE int err = out < 0 ? -1 : memfd_create("stderr", MFD_CLOEXEC);
    pid_t child = 0;
    int cause = err < 0 ? errno : start(argv, folder, out, err, &child);
    int result = cause == ENOENT ? STATUS_REFUSED : STATUS_FAILED;
    if (cause)
        error_errno(error, cause, "cannot run %s", argv[0]);
    else if ((result = await_end(argv[0], child, err, error)) == 0 && output)
        read_back(out, output);
    return result;
}
