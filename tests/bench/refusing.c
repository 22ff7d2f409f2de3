/*
 * refusing O_DIRECT|io_uring|deep_rings|MADV_REMOVE COMMAND...
 * Runs a command as on a file system without O_DIRECT, in a container without io_uring, with too
 * little locked memory for a ring of more than one entry, or under gVisor.
 */
#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int add_rules(scmp_filter_ctx filter, const char *what)
{
    if (strcmp(what, "io_uring") == 0)
        return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(io_uring_setup), 0);
    if (strcmp(what, "deep_rings") == 0)
        return seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOMEM), SCMP_SYS(io_uring_setup), 1,
                                SCMP_A0(SCMP_CMP_GT, 1));
    if (strcmp(what, "MADV_REMOVE") == 0)
        return seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(madvise), 1,
                                SCMP_A2(SCMP_CMP_EQ, MADV_REMOVE));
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
        fputs("usage: refusing O_DIRECT|io_uring|deep_rings|MADV_REMOVE COMMAND...\n", stderr);
        return 125;
    }
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 127;
}
