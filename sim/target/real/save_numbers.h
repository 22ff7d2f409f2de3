/* Which of the uninterrupted run's saves a launch is making, as far as names and reads tell. */
#pragma once
#include "sim/history/real_run.h"

/* Whether each save of the baseline has a label of its own, the same in every run. */
bool labels_tell_saves(const struct real_baseline *baseline);

/*
 * The number of the save from which the launch last read a file, or 0. `earlier` are the launches
 * before it.
 */
int save_number_resumed(const struct real_launch *launch, const struct real_launch *earlier,
                        size_t earlier_count);

/* The number of the launch's save with that index, or 0 if the baseline has no such save. */
int save_number(const struct real_launch *launch, size_t index, int resumed);

/* A path of the launch's log with its checkpoint.dir replaced by `dir`. The caller frees it. */
char *save_path_in(const struct real_launch *launch, const char *path, const char *dir);
