/* Runs a command as a container would that refuses unshare(2). */
#include <err.h>
#include <errno.h>
#include <seccomp.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (argc < 2 || !filter ||
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(unshare), 0) < 0 ||
        seccomp_load(filter) < 0)
        errx(1, "usage: without_namespaces COMMAND...");
    execvp(argv[1], argv + 1);
    err(1, "%s", argv[1]);
}
