/*
 * Follows the saves of a real job while it runs, for the moments after_save and in_save.
 *
 * A save is whole as soon as it has as many files, bytes and closing syncs as in the uninterrupted
 * run, and nobody has one of its files open for writing. Sizes vary, so a save that has all its
 * names is also whole once its writer goes on to something else. A role begins a save when it makes
 * such a file as it began a save with in the uninterrupted run, having done its part of the last.
 *
 * Every function does nothing if `watch` is NULL.
 */
#pragma once
#include "sim/target/real/job_run.h"

struct save_watch *save_watch_new(struct job_run *run);
/* Leaves the saves and their marks in the launch, and frees the watch. */
void save_watch_finish(struct save_watch *watch);

/* Before a call that changes `path`. With `begins_file` it makes or empties a file there. */
void save_watch_before_change(struct save_watch *watch, const struct call *call, const char *path,
                              disk_node node, bool begins_file);
/* After a call that may have made a save whole. */
void save_watch_update(struct save_watch *watch, int role);
void save_watch_output(struct save_watch *watch, int role);
void save_watch_exit(struct save_watch *watch, int role, int status);
/* Both leave a file torn. The second comes before the tree is killed. */
void save_watch_write_failed(struct save_watch *watch, disk_node node);
void save_watch_interrupt(struct save_watch *watch, int tree);

size_t save_watch_count(const struct save_watch *watch);
/* Whether the job has made its last save. It had so many saves when it got a SIGTERM. */
bool save_watch_finished(const struct save_watch *watch, size_t saves_at_sigterm);

/* For a run that was not watched: finds its saves by that layout, and marks them. */
void saves_mark_unwatched(struct real_launch *launch, const struct save_layout *layout);
