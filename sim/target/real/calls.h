/* The system calls that touch files, each reduced to one of a few kinds with named arguments. */
#pragma once
#include <seccomp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "runtime/base/error.h"

enum call_kind {
    CALL_OPEN,
    CALL_WRITE,
    CALL_COPY, /* from `other` into `file`, within the kernel */
    CALL_TRUNCATE,
    CALL_ALLOCATE,
    CALL_FSYNC,
    CALL_FDATASYNC,
    CALL_SYNCFS,
    CALL_SYNC,
    CALL_MSYNC,
    CALL_MMAP,
    CALL_AIO,
    CALL_MAKE, /* a folder, a special file or a symbolic link to `other` */
    CALL_LINK, /* `file` becomes a name of `other` */
    CALL_REMOVE,
    CALL_RENAME, /* `other` becomes `file` */
    CALL_BIND,   /* may make a socket at `file` */
    CALL_CHMOD,  /* sets a mode, an owner, flags or an extended attribute */
    CALL_TOUCH,
    CALL_STAT,  /* this one and those below change nothing */
    CALL_PROBE, /* learns no more than that the path is there */
    CALL_LOAD,  /* takes in the content by path: exec and readlink */
    CALL_LIST,
    CALL_READ,
    CALL_CLOSE, /* also by a dup2 over the descriptor */
};

#ifndef RWF_NOAPPEND
#define RWF_NOAPPEND 0x20 /* since Linux 6.9 */
#endif

/* Which calls stop the program. Every other call runs at full speed. */
enum call_set {
    CALLS_THAT_CHANGE = 1,
    CALLS_THAT_LOOK = 2,
    CALLS_THAT_READ = 4,
    CALLS_THAT_OPEN = 8, /* or close */
};

/* As the *at calls name a file: a path from a descriptor, or the descriptor itself. */
struct file_argument {
    int fd;        /* AT_FDCWD if the call takes none */
    uint64_t path; /* an address in the caller, or 0 */
};

struct call {
    pid_t thread;
    enum call_kind kind;
    struct file_argument file, other;
    uint64_t flags;
    bool no_follow; /* it sets attributes of a symbolic link itself */
    int64_t offset; /* where it writes, or -1 for the descriptor's position */
    uint64_t args[6];
    int number; /* of the system call */
    int tree;   /* which of the tracer's commands made it */
    int stage;  /* 0, unless tracer_wait has set it */
};

/* The caller releases the filter with seccomp_release. NULL on failure. */
scmp_filter_ctx calls_filter(unsigned sets, struct error *error);

/* Fills in the rest of a call that has its thread and args. False if it is none of ours. */
bool calls_decode(int number, struct call *call);
