/* Whether resumes may be forked (sim/target/real/preload.h): forks must repeat the cold runs. */
#pragma once
#include "sim/search/crashtest/reference.h"

/*
 * Starts the servers, and repeats as forks the uninterrupted run and a resume. If either differs,
 * the servers are ended again. The runs keep their output under `id`.
 */
int control_forking(const struct crash_reference *reference, int id, struct error *error);
