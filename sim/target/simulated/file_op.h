/*
 * What every file operation of a role goes through: its time, its faults, the host's view of the
 * names, the dates that it sets and its record. storage.c makes the real call in between.
 */
#pragma once
#include "sim/target/simulated/storage.h"

/* Lets the operation's time pass, and faults fire. Its result is set if one makes it fail. */
struct record file_op_arrive(struct role_storage *storage, enum file_op op, const char *path);
/* From here to file_op_end the role neither waits for another nor meets a fault. */
void file_op_enter(struct role_storage *storage, enum file_op op);
/* Both of those. */
struct record file_op_begin(struct role_storage *storage, enum file_op op, const char *path);
/* Records the operation, and returns `result`. */
int file_op_end(struct role_storage *storage, struct record record, int result);

/* A path may come from a damaged pointer file, and must still stay within the run's folder. */
const char *storage_confine(const char *path);
/* Whether a fault keeps the role's host from seeing that name yet, or the folder that holds it. */
bool storage_hides(struct role_storage *storage, const char *path);
bool storage_hides_folder_of(struct role_storage *storage, const char *path);
/* Ends the run without a verdict, since the machine failed a call with the errno `cause`. */
_Noreturn void storage_give_up(struct role_storage *storage, const char *verb, const char *path,
                               int cause);
