/* What the conditions that hold for a role do to its file operations. */
#pragma once
#include "sim/target/simulated/world.h"

/* Waits for as long as slow I/O holds the operation up. */
void disk_faults_delay(struct agent *agent, enum file_op op);
/* The negative errno that the operation must fail with, or 0. */
int disk_faults_error(struct agent *agent, enum file_op op);
/* The most that one request of a transfer of that size moves; 0 for no limit. */
int64_t disk_faults_request_limit(struct agent *agent, int64_t size);
/* The date that the role's host gives to what it changes now, in ns since 1970. */
int64_t disk_faults_file_time(struct agent *agent);

/* When the role's host will see this name, or -1 if nothing hides it now. */
int64_t disk_faults_hidden_until(struct agent *agent, const char *path);
