#include "sim/target/real/workspace.h"

#include <errno.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/base/fs.h"
#include "sim/base/shell.h"

/* {dir} is pasted into shell commands, where a space would make `rm -r {dir}/old` hit elsewhere. */
static char *choose_parent(const char *wanted, struct error *error)
{
    if (!wanted) {
        const char *temporary = getenv("TMPDIR");
        char *usual = temporary && *temporary ? choose_parent(temporary, error) : NULL;
        return usual ? usual : choose_parent("/tmp", error);
    }
    char *real = realpath(wanted, NULL);
    if (real && shell_is_plain(real))
        return real;
    error_format(error, "cannot use %s for scratch files: %s", wanted,
                 real ? "a shell would split or expand its path" : strerror(errno));
    free(real);
    return NULL;
}

int workspace_create(struct workspace *workspace, const char *parent, struct error *error)
{
    char *chosen = choose_parent(parent, error);
    char *scratch = chosen ? fs_make_scratch(chosen, error) : NULL;
    free(chosen);
    *workspace = (struct workspace){0};
    if (!scratch)
        return -1;
    workspace_lay_out(workspace, scratch);
    return workspace_clear(workspace, error);
}

void workspace_lay_out(struct workspace *workspace, char *scratch)
{
    workspace->scratch = scratch;
    workspace->job = xasprintf("%s/job", workspace->scratch);
    workspace->disk = xasprintf("%s/disk", workspace->job);
    workspace->dir = xasprintf("%s/" WORKSPACE_DIR, workspace->disk);
    workspace->tmp = xasprintf("%s/tmp", workspace->job);
}

int workspace_destroy(struct workspace *workspace, struct error *error)
{
    int status = workspace->scratch ? fs_remove_tree(workspace->scratch, error) : 0;
    free(workspace->scratch);
    free(workspace->job);
    free(workspace->disk);
    free(workspace->dir);
    free(workspace->tmp);
    return status;
}

int workspace_clear(const struct workspace *workspace, struct error *error)
{
    if (fs_remove_tree(workspace->disk, error) < 0 || fs_remove_tree(workspace->tmp, error) < 0 ||
        fs_make_dirs(workspace->disk, error) < 0)
        return -1;
    return fs_make_dirs(workspace->tmp, error);
}

char *workspace_slot_path(const struct workspace *workspace, int slot, const char *name)
{
    return xasprintf("%s/slot-%d/%s", workspace->scratch, slot, name);
}

int workspace_make_slots(const struct workspace *workspace, int count, struct error *error)
{
    int status = 0;
    for (int slot = 0; slot < count && status == 0; slot++) {
        char *job = workspace_slot_path(workspace, slot, "job");
        status = fs_make_dirs(job, error);
        free(job);
    }
    return status;
}

static int map_to_itself(const char *path, unsigned id, struct error *error)
{
    char line[64];
    return fs_write(path, line, snprintf(line, sizeof line, "%u %u 1", id, id), error);
}

/* Root needs no user namespace, and in one would lose its rights over other users' files. */
static int enter_namespace(struct error *error)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    if (unshare(CLONE_NEWNS) == 0)
        return 0;
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0)
        return fail_errno(error, errno, "cannot make a mount namespace");
    if (fs_write("/proc/self/setgroups", "deny", strlen("deny"), error) < 0 ||
        map_to_itself("/proc/self/uid_map", user, error) < 0)
        return -1;
    return map_to_itself("/proc/self/gid_map", group, error);
}

int workspace_enter_namespace(struct error *error)
{
    if (enter_namespace(error) < 0)
        return -1;
    /* As a slave, the namespace passes none of its mounts back to the rest of the machine. */
    return mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0
               ? fail_errno(error, errno, "cannot make a mount namespace")
               : 0;
}

int workspace_isolate(const struct workspace *workspace, int slot, struct error *error)
{
    char *own = workspace_slot_path(workspace, slot, "job");
    int status = workspace_enter_namespace(error);
    if (status == 0 && mount(own, workspace->job, NULL, MS_BIND, NULL) < 0)
        status = fail_errno(error, errno, "cannot mount %s", own);
    free(own);
    return status;
}

bool workspace_can_isolate(const struct workspace *workspace)
{
    struct error unused;
    pid_t child = fork();
    if (child == 0)
        _exit(workspace_isolate(workspace, 0, &unused) < 0);
    int status = -1;
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

char *workspace_expand(const struct workspace *workspace, const char *text, int port)
{
    AUTO_FREE char *number = xasprintf("%d", port);
    const struct substitution all[] = {{"{dir}", workspace->dir}, {"{port}", number}, {0}};
    return placeholders_fill(text, all, false);
}

int find_free_port(struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int port = fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 ||
                       getsockname(fd, (struct sockaddr *)&address, &size) < 0
                   ? fail_errno(error, errno, "cannot find a free port")
                   : ntohs(address.sin_port);
    if (fd >= 0)
        close(fd);
    return port;
}
