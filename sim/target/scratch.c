#include "sim/target/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/base/fs.h"

/* A forked copy of the harness sees that it is not the owner, and makes its own. */
static struct {
    pid_t owner, cleaner;
    int pipe_end; /* the cleaner wakes when the last copy of this is closed, the roles' included */
    char *folder;
} parent;

static _Noreturn void run_cleaner(int pipe_end, const char *folder)
{
    /* It must outlive a signal to the process group, and hold nobody's pipe open. */
    sigset_t all;
    sigfillset(&all);
    if (setsid() < 0 || sigprocmask(SIG_BLOCK, &all, NULL) < 0 || dup2(pipe_end, STDIN_FILENO) < 0)
        _exit(1);
    closefrom(STDIN_FILENO + 1);
    char nothing;
    struct error error;
    _exit(read(STDIN_FILENO, &nothing, 1) != 0 || fs_remove_tree(folder, &error) < 0);
}

static void stop_cleaner(void)
{
    struct error error;
    if (parent.owner != getpid())
        return;
    parent.owner = 0;
    /* If either step fails, the cleaner tries again once this process is gone. */
    if (fs_remove_tree(parent.folder, &error) == 0 && kill(parent.cleaner, SIGKILL) == 0)
        while (waitpid(parent.cleaner, NULL, 0) < 0 && errno == EINTR)
            ;
}

static int make_parent(struct error *error)
{
    const char *chosen = getenv("TMPDIR");
    bool use_tmpfs = (!chosen || !*chosen) && access("/dev/shm", W_OK | X_OK) == 0;
    char *folder = fs_make_scratch(use_tmpfs ? "/dev/shm" : NULL, error);
    if (!folder)
        return -1;
    int ends[2] = {-1, -1};
    pid_t cleaner = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    AUTO_CLOSE int read_end = ends[0];
    if (cleaner == 0)
        run_cleaner(read_end, folder);
    if (cleaner < 0) {
        error_errno(error, errno, "cannot start a process");
        close(ends[1]);
        rmdir(folder);
        free(folder);
        return -1;
    }
    if (!parent.folder && atexit(stop_cleaner) != 0)
        die("cannot register an exit handler");
    free(parent.folder);
    parent.owner = getpid();
    parent.cleaner = cleaner;
    parent.pipe_end = ends[1];
    parent.folder = folder;
    return 0;
}

char *scratch_create(struct error *error)
{
    return parent.owner == getpid() || make_parent(error) == 0
               ? fs_make_scratch(parent.folder, error)
               : NULL;
}
