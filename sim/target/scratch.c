#include "sim/target/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/base/fs.h"

/* A forked copy of the harness sees that it is not the owner, and makes its own. */
static struct scratch_parent {
    pid_t owner, cleaner;
    int pipe_end; /* the cleaner wakes when the last copy of this is closed, the roles' included */
    char *folder;
} in_memory, on_disk;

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
    if (read(STDIN_FILENO, &nothing, 1) != 0)
        _exit(1);
    /* The processes of a real job die with the harness, but may first finish one more call. */
    for (int tries = 0; tries < 20 && fs_remove_tree(folder, &error) < 0; tries++)
        usleep(100000);
    _exit(0);
}

static void stop_cleaner(struct scratch_parent *parent)
{
    struct error error;
    if (parent->owner != getpid())
        return;
    parent->owner = 0;
    /* If either step fails, the cleaner tries again once this process is gone. */
    if (fs_remove_tree(parent->folder, &error) == 0 && kill(parent->cleaner, SIGKILL) == 0)
        while (waitpid(parent->cleaner, NULL, 0) < 0 && errno == EINTR)
            ;
}

static void stop_cleaners(void)
{
    stop_cleaner(&in_memory);
    stop_cleaner(&on_disk);
}

static int make_parent(struct scratch_parent *parent, struct error *error)
{
    const char *chosen = getenv("TMPDIR");
    bool use_tmpfs =
        parent == &in_memory && (!chosen || !*chosen) && access("/dev/shm", W_OK | X_OK) == 0;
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
    if (!parent->folder && atexit(stop_cleaners) != 0)
        die("cannot register an exit handler");
    free(parent->folder);
    parent->owner = getpid();
    parent->cleaner = cleaner;
    parent->pipe_end = ends[1];
    parent->folder = folder;
    return 0;
}

static char *create_under(struct scratch_parent *parent, struct error *error)
{
    return parent->owner == getpid() || make_parent(parent, error) == 0
               ? fs_make_scratch(parent->folder, error)
               : NULL;
}

char *scratch_create(struct error *error)
{
    return create_under(&in_memory, error);
}

char *scratch_create_on_disk(struct error *error)
{
    AUTO_FREE char *folder = create_under(&on_disk, error);
    char *real = folder ? realpath(folder, NULL) : NULL;
    if (folder && !real)
        fs_cannot(error, "find", folder);
    return real;
}
