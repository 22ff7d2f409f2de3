/*
 * Runs a function so that it can be resumed, any number of times, from a moment that it has passed.
 * That does the job of a fork without its cost in page faults.
 *
 * Method. The function runs as a coroutine, on a file system in memory of its own. All that it and
 * its further coroutines allocate comes from one segment. A snapshot is a copy of that segment and
 * of the stacks in use, and resuming copies them back to the same addresses. Nothing else is
 * restored. So when it takes a snapshot, the function must hold no descriptor and no block of the C
 * library's, and what it leaves outside must be allocated WITHIN_HEAP(heap_of_c_library).
 */
#pragma once
#include "runtime/ipc/segment.h"

struct sandbox;
struct sandbox_snapshot;

struct sandbox *sandbox_create(struct error *error);
void sandbox_free(struct sandbox *sandbox);
/* The function may allocate from it directly too. */
struct segment *sandbox_segment(const struct sandbox *sandbox);

/*
 * Both return when the function has. By then it must have discarded its further coroutines. What it
 * allocated can be read, but not freed, until either is called again.
 */
void sandbox_run(struct sandbox *sandbox, void (*run)(void *argument), void *argument);
void sandbox_resume(struct sandbox *sandbox, const struct sandbox_snapshot *snapshot);

/*
 * For the function. It returns true after storing the snapshot, and false whenever that is resumed.
 * The snapshot shares what is unchanged with `earlier`, which may be NULL and must outlive it.
 */
bool sandbox_take_snapshot(struct sandbox *sandbox, const struct sandbox_snapshot *earlier,
                           struct sandbox_snapshot **snapshot);
/* The memory that it does not share. */
size_t snapshot_bytes(const struct sandbox_snapshot *snapshot);
void snapshot_free(struct sandbox_snapshot *snapshot);
