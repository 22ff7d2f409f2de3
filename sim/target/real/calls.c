#include "sim/target/real/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/fsverity.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "sim/target/real/tracee.h"

/* Arguments count from 1, so that 0 means that the call has no such argument. */
struct call_layout {
    int number; /* negative where the architecture lacks the call */
    enum call_kind kind;
    int fd, path, other_fd, other_path, flags, offset;
    bool no_follow;
};

/* Calls that older headers lack. They have the same number on every architecture that we run on. */
enum { NR_FCHMODAT2 = 452, NR_SETXATTRAT = 463, NR_REMOVEXATTRAT = 466, NR_FILE_SETATTR = 469 };

/* The requests of ioctl that set attributes, which they do even through a read-only descriptor. */
static const uint32_t attribute_requests[] = {FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_SETVERSION,
                                              FS_IOC_ENABLE_VERITY};

static const struct call_layout layouts[] = {
    {SCMP_SYS(write), CALL_WRITE, .fd = 1},
    {SCMP_SYS(writev), CALL_WRITE, .fd = 1},
    {SCMP_SYS(pwrite64), CALL_WRITE, .fd = 1, .offset = 4},
    {SCMP_SYS(pwritev), CALL_WRITE, .fd = 1, .offset = 4},
    {SCMP_SYS(pwritev2), CALL_WRITE, .fd = 1, .offset = 4, .flags = 6},
    {SCMP_SYS(sendfile), CALL_COPY, .fd = 1, .other_fd = 2},
    {SCMP_SYS(copy_file_range), CALL_COPY, .fd = 3, .other_fd = 1, .offset = 4},
    {SCMP_SYS(splice), CALL_COPY, .fd = 3, .other_fd = 1, .offset = 4},
    {SCMP_SYS(open), CALL_OPEN, .path = 1, .flags = 2},
    {SCMP_SYS(openat), CALL_OPEN, .fd = 1, .path = 2, .flags = 3},
    {SCMP_SYS(openat2), CALL_OPEN, .fd = 1, .path = 2},
    {SCMP_SYS(creat), CALL_OPEN, .path = 1},
    {SCMP_SYS(truncate), CALL_TRUNCATE, .path = 1},
    {SCMP_SYS(ftruncate), CALL_TRUNCATE, .fd = 1},
    {SCMP_SYS(fallocate), CALL_ALLOCATE, .fd = 1, .flags = 2},
    {SCMP_SYS(fsync), CALL_FSYNC, .fd = 1},
    {SCMP_SYS(fdatasync), CALL_FDATASYNC, .fd = 1},
    {SCMP_SYS(syncfs), CALL_SYNCFS, .fd = 1},
    {SCMP_SYS(sync), CALL_SYNC},
    {SCMP_SYS(msync), CALL_MSYNC, .flags = 3},
    {SCMP_SYS(mmap), CALL_MMAP, .fd = 5, .flags = 4},
    {SCMP_SYS(io_submit), CALL_AIO},
    {SCMP_SYS(mkdir), CALL_MAKE, .path = 1},
    {SCMP_SYS(mkdirat), CALL_MAKE, .fd = 1, .path = 2},
    {SCMP_SYS(mknod), CALL_MAKE, .path = 1},
    {SCMP_SYS(mknodat), CALL_MAKE, .fd = 1, .path = 2},
    {SCMP_SYS(symlink), CALL_MAKE, .other_path = 1, .path = 2},
    {SCMP_SYS(symlinkat), CALL_MAKE, .other_path = 1, .fd = 2, .path = 3},
    {SCMP_SYS(link), CALL_LINK, .other_path = 1, .path = 2},
    {SCMP_SYS(linkat), CALL_LINK, .other_fd = 1, .other_path = 2, .fd = 3, .path = 4, .flags = 5},
    {SCMP_SYS(unlink), CALL_REMOVE, .path = 1},
    {SCMP_SYS(rmdir), CALL_REMOVE, .path = 1},
    {SCMP_SYS(unlinkat), CALL_REMOVE, .fd = 1, .path = 2},
    {SCMP_SYS(rename), CALL_RENAME, .other_path = 1, .path = 2},
    {SCMP_SYS(renameat), CALL_RENAME, .other_fd = 1, .other_path = 2, .fd = 3, .path = 4},
    {SCMP_SYS(renameat2), CALL_RENAME, .other_fd = 1, .other_path = 2, .fd = 3, .path = 4,
     .flags = 5},
    {SCMP_SYS(chmod), CALL_CHMOD, .path = 1},
    {SCMP_SYS(fchmod), CALL_CHMOD, .fd = 1},
    {SCMP_SYS(fchmodat), CALL_CHMOD, .fd = 1, .path = 2},
    {NR_FCHMODAT2, CALL_CHMOD, .fd = 1, .path = 2, .flags = 4},
    {SCMP_SYS(chown), CALL_CHMOD, .path = 1},
    {SCMP_SYS(lchown), CALL_CHMOD, .path = 1, .no_follow = true},
    {SCMP_SYS(fchown), CALL_CHMOD, .fd = 1},
    {SCMP_SYS(fchownat), CALL_CHMOD, .fd = 1, .path = 2, .flags = 5},
    {SCMP_SYS(setxattr), CALL_CHMOD, .path = 1},
    {SCMP_SYS(lsetxattr), CALL_CHMOD, .path = 1, .no_follow = true},
    {SCMP_SYS(fsetxattr), CALL_CHMOD, .fd = 1},
    {NR_SETXATTRAT, CALL_CHMOD, .fd = 1, .path = 2, .flags = 3},
    {SCMP_SYS(removexattr), CALL_CHMOD, .path = 1},
    {SCMP_SYS(lremovexattr), CALL_CHMOD, .path = 1, .no_follow = true},
    {SCMP_SYS(fremovexattr), CALL_CHMOD, .fd = 1},
    {NR_REMOVEXATTRAT, CALL_CHMOD, .fd = 1, .path = 2, .flags = 3},
    {NR_FILE_SETATTR, CALL_CHMOD, .fd = 1, .path = 2, .flags = 5},
    {SCMP_SYS(ioctl), CALL_CHMOD, .fd = 1},
    {SCMP_SYS(bind), CALL_BIND, .fd = 1},
    {SCMP_SYS(utime), CALL_TOUCH, .path = 1},
    {SCMP_SYS(utimes), CALL_TOUCH, .path = 1},
    {SCMP_SYS(futimesat), CALL_TOUCH, .fd = 1, .path = 2},
    {SCMP_SYS(utimensat), CALL_TOUCH, .fd = 1, .path = 2, .flags = 4},
    {SCMP_SYS(stat), CALL_STAT, .path = 1},
    {SCMP_SYS(lstat), CALL_STAT, .path = 1},
    {SCMP_SYS(newfstatat), CALL_STAT, .fd = 1, .path = 2},
    {SCMP_SYS(statx), CALL_STAT, .fd = 1, .path = 2},
    {SCMP_SYS(access), CALL_PROBE, .path = 1},
    {SCMP_SYS(faccessat), CALL_PROBE, .fd = 1, .path = 2},
    {SCMP_SYS(faccessat2), CALL_PROBE, .fd = 1, .path = 2},
    {SCMP_SYS(chdir), CALL_PROBE, .path = 1},
    {SCMP_SYS(readlink), CALL_LOAD, .path = 1},
    {SCMP_SYS(readlinkat), CALL_LOAD, .fd = 1, .path = 2},
    {SCMP_SYS(execve), CALL_LOAD, .path = 1},
    {SCMP_SYS(execveat), CALL_LOAD, .fd = 1, .path = 2},
    {SCMP_SYS(getdents), CALL_LIST, .fd = 1},
    {SCMP_SYS(getdents64), CALL_LIST, .fd = 1},
    {SCMP_SYS(read), CALL_READ, .fd = 1},
    {SCMP_SYS(readv), CALL_READ, .fd = 1},
    {SCMP_SYS(pread64), CALL_READ, .fd = 1},
    {SCMP_SYS(preadv), CALL_READ, .fd = 1},
    {SCMP_SYS(preadv2), CALL_READ, .fd = 1},
    {SCMP_SYS(close), CALL_CLOSE, .fd = 1},
    {SCMP_SYS(dup2), CALL_CLOSE, .fd = 2},
    {SCMP_SYS(dup3), CALL_CLOSE, .fd = 2},
};

static unsigned sets_of(enum call_kind kind)
{
    switch (kind) {
    case CALL_OPEN:
        return CALLS_THAT_CHANGE | CALLS_THAT_LOOK | CALLS_THAT_OPEN;
    case CALL_LOAD:
        return CALLS_THAT_LOOK | CALLS_THAT_OPEN;
    case CALL_CLOSE:
        return CALLS_THAT_OPEN;
    case CALL_TRUNCATE:
    case CALL_MAKE:
    case CALL_LINK:
    case CALL_REMOVE:
    case CALL_RENAME:
    case CALL_BIND:
    case CALL_CHMOD:
    case CALL_TOUCH:
        return CALLS_THAT_CHANGE | CALLS_THAT_LOOK;
    case CALL_COPY:
    case CALL_MMAP:
    case CALL_AIO:
        return CALLS_THAT_CHANGE | CALLS_THAT_READ;
    case CALL_STAT:
    case CALL_PROBE:
    case CALL_LIST:
        return CALLS_THAT_LOOK;
    case CALL_READ:
        return CALLS_THAT_READ;
    default:
        return CALLS_THAT_CHANGE;
    }
}

static int stop_if(scmp_filter_ctx filter, const struct call_layout *layout, uint64_t mask,
                   uint64_t value)
{
    return seccomp_rule_add(filter, SCMP_ACT_TRACE(0), layout->number, 1,
                            SCMP_CMP(layout->flags - 1, SCMP_CMP_MASKED_EQ, mask, value));
}

static int add_ioctl_rules(scmp_filter_ctx filter, uint32_t action, const uint32_t *requests,
                           size_t count)
{
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++)
        status = seccomp_rule_add(filter, action, SCMP_SYS(ioctl), 1,
                                  SCMP_CMP(1, SCMP_CMP_MASKED_EQ, UINT32_MAX, requests[i]));
    return status;
}

/* Starting Python opens and maps thousands of files; the flags let those pass without a stop. */
static int add_rules(scmp_filter_ctx filter, const struct call_layout *layout, unsigned sets)
{
    if (layout->number == SCMP_SYS(ioctl))
        return add_ioctl_rules(filter, SCMP_ACT_TRACE(0), attribute_requests,
                               COUNT_OF(attribute_requests));
    if (layout->kind == CALL_MMAP) {
        uint64_t shared = sets & CALLS_THAT_READ ? 0 : MAP_SHARED;
        return stop_if(filter, layout, MAP_ANONYMOUS | shared, shared);
    }
    if (layout->kind == CALL_OPEN && layout->flags && sets == CALLS_THAT_CHANGE) {
        int status = stop_if(filter, layout, O_CREAT, O_CREAT);
        return status < 0 ? status : stop_if(filter, layout, O_TRUNC, O_TRUNC);
    }
    return seccomp_rule_add(filter, SCMP_ACT_TRACE(0), layout->number, 0);
}

/* These change files without a call that we could see. Programs fall back when refused. */
static int refuse_untraceable(scmp_filter_ctx filter)
{
    int status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(io_uring_setup), 0);
    static const uint32_t clones[] = {FICLONE, FICLONERANGE};
    return status < 0
               ? status
               : add_ioctl_rules(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), clones, COUNT_OF(clones));
}

scmp_filter_ctx calls_filter(unsigned sets, struct error *error)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int status =
        filter ? seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_TRACE(0)) : -ENOMEM;
    if (status == 0)
        status = refuse_untraceable(filter);
    for (size_t i = 0; i < COUNT_OF(layouts) && status == 0; i++)
        if (layouts[i].number >= 0 && (sets_of(layouts[i].kind) & sets))
            status = add_rules(filter, &layouts[i], sets);
    if (status == 0)
        return filter;
    error_errno(error, -status, "cannot build a seccomp filter");
    seccomp_release(filter);
    return NULL;
}

static uint64_t argument(const struct call *call, int position, uint64_t otherwise)
{
    return position ? call->args[position - 1] : otherwise;
}

/* If the address is bad, the call fails and what we make of it is never used. */
static uint64_t word_at(const struct call *call, uint64_t address, uint64_t otherwise)
{
    uint64_t word;
    return address && tracee_read(call->thread, address, &word, sizeof word) == 0 ? word
                                                                                  : otherwise;
}

/* An empty path stands for the descriptor, which is no link to be followed. */
static bool has_path(const struct call *call)
{
    char first;
    return call->file.path && tracee_read(call->thread, call->file.path, &first, 1) == 0 && first;
}

static void decode_socket_path(struct call *call)
{
    struct sockaddr_un address;
    const size_t start = offsetof(struct sockaddr_un, sun_path);
    if (call->args[2] > start &&
        tracee_read(call->thread, call->args[1], &address, start + 1) == 0 &&
        address.sun_family == AF_UNIX && address.sun_path[0])
        call->file = (struct file_argument){AT_FDCWD, call->args[1] + start};
}

bool calls_decode(int number, struct call *call)
{
    const struct call_layout *layout = layouts;
    while (layout->number != number)
        if (++layout == layouts + COUNT_OF(layouts))
            return false;
    call->kind = layout->kind;
    call->file.fd = (int)argument(call, layout->fd, AT_FDCWD);
    call->file.path = argument(call, layout->path, 0);
    call->other.fd = (int)argument(call, layout->other_fd, AT_FDCWD);
    call->other.path = argument(call, layout->other_path, 0);
    call->flags = argument(call, layout->flags, 0);
    call->offset = (int64_t)argument(call, layout->offset, -1);
    if (layout->kind == CALL_COPY)
        call->offset = (int64_t)word_at(call, argument(call, layout->offset, 0), -1);
    call->no_follow = (layout->kind == CALL_CHMOD || layout->kind == CALL_TOUCH) &&
                      (layout->no_follow || (call->flags & AT_SYMLINK_NOFOLLOW)) && has_path(call);
    if (layout->kind == CALL_BIND)
        decode_socket_path(call);
    if (number == SCMP_SYS(creat))
        call->flags = O_WRONLY | O_CREAT | O_TRUNC;
    if (number == SCMP_SYS(openat2))
        call->flags = word_at(call, call->args[2], 0);
    return true;
}
