#include "sim/target/simulated/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/base/fs.h"

/* A forked copy of the harness sees that it is not the owner, and makes its own. */
static struct {
    pid_t owner, janitor;
    int lifeline; /* the janitor wakes when the last copy of this is closed, the roles' included */
    char *folder;
} home;

static _Noreturn void be_janitor(int lifeline, const char *folder)
{
    /* It must outlive a signal to the process group, and hold nobody's pipe open. */
    sigset_t all;
    sigfillset(&all);
    if (setsid() < 0 || sigprocmask(SIG_BLOCK, &all, NULL) < 0 || dup2(lifeline, STDIN_FILENO) < 0)
        _exit(1);
    closefrom(STDIN_FILENO + 1);
    char nothing;
    struct error error;
    _exit(read(STDIN_FILENO, &nothing, 1) != 0 || fs_remove_tree(folder, &error) < 0);
}

static void dismiss_janitor(void)
{
    struct error error;
    if (home.owner != getpid())
        return;
    home.owner = 0;
    /* If either step fails, the janitor tries again once this process is gone. */
    if (fs_remove_tree(home.folder, &error) == 0 && kill(home.janitor, SIGKILL) == 0)
        while (waitpid(home.janitor, NULL, 0) < 0 && errno == EINTR)
            ;
}

static int make_home(struct error *error)
{
    const char *chosen = getenv("TMPDIR");
    bool use_tmpfs = (!chosen || !*chosen) && access("/dev/shm", W_OK | X_OK) == 0;
    char *folder = fs_make_scratch(use_tmpfs ? "/dev/shm" : NULL, error);
    if (!folder)
        return -1;
    int ends[2] = {-1, -1};
    pid_t janitor = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (janitor == 0)
        be_janitor(ends[0], folder);
    if (janitor < 0) {
        error_errno(error, errno, "cannot start a process");
        close(ends[1]);
        rmdir(folder);
        free(folder);
    }
    close(ends[0]);
    if (janitor < 0)
        return -1;
    if (!home.folder && atexit(dismiss_janitor) != 0)
        die("cannot register an exit handler");
    free(home.folder);
    home.owner = getpid();
    home.janitor = janitor;
    home.lifeline = ends[1];
    home.folder = folder;
    return 0;
}

char *scratch_create(struct error *error)
{
    return home.owner == getpid() || make_home(error) == 0 ? fs_make_scratch(home.folder, error)
                                                           : NULL;
}
