/*
 * refusing O_DIRECT|io_uring COMMAND...
 * Runs a command as on a file system without O_DIRECT, or in a container without io_uring.
 */
#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int add_rules(scmp_filter_ctx filter, const char *what)
{
    if (strcmp(what, "io_uring") == 0)
        return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(io_uring_setup), 0);
    if (strcmp(what, "O_DIRECT") != 0)
        return -1;
    struct scmp_arg_cmp direct = SCMP_A2(SCMP_CMP_MASKED_EQ, O_DIRECT, O_DIRECT);
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(openat), 1, direct) ||
           seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(fcntl), 2,
                            SCMP_A1(SCMP_CMP_EQ, F_SETFL), direct);
}

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (argc < 3 || !filter || add_rules(filter, argv[1]) != 0 || seccomp_load(filter) != 0) {
        fputs("usage: refusing O_DIRECT|io_uring COMMAND...\n", stderr);
        return 125;
    }
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 127;
}
