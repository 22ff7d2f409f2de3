/* Copies of one command as the ranks of a job. */
#pragma once
#include "runtime/base/error.h"
#include "runtime/base/vec.h"

/* Appends the rank's variables, as NAME=value. */
void rank_environment(int rank, int ranks, int port, strings *environment);

/*
 * For `prepare` in struct traced_command, with the number of ranks as an int64_t. It returns in
 * each rank. The calling process stays as their launcher: it ends the rest once one has failed, and
 * exits as that one did. Only rank 0 keeps its standard output, so that the last line is no race.
 */
int ranks_launch(const void *ranks, struct error *error);
