/* Changing a system call of a stopped thread. A thread that was killed meanwhile is no error. */
#pragma once
#include "sim/target/real/calls.h"

/* At its entry: the call is not made, and fails with this errno. */
int inject_error(const struct call *call, int cause, struct error *error);
/* At its exit: it fails after all, as a close may. */
int inject_late_error(const struct call *call, int cause, struct error *error);

/* How many bytes a read, write or copy asks to move; 0 for any other call. */
uint64_t transfer_size(const struct call *call);

/* The length in a vector of buffers that inject_limit changed. */
struct shortened {
    uint64_t address, length;
};

/* At its entry: the call moves no more than `most` bytes. At its exit, undo that. */
int inject_limit(const struct call *call, uint64_t most, struct shortened *undo,
                 struct error *error);
int inject_undo_limit(const struct call *call, const struct shortened *undo, struct error *error);
