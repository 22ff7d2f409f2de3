/* Writes each finding as a scenario, on which `ckptsim run` fails until the code is fixed. */
#pragma once
#include "sim/search/crashtest/live.h"

/*
 * For a crash state, whose folder has been kept. The state came from a record, so the scenario is
 * run first. If none is found that fails, finding->scenario stays NULL.
 */
int regression_keep_crash(struct case_runner *runner, const struct resume_sweep *sweep,
                          struct crash_finding *finding, struct error *error);
/* Makes the finding's folder too. */
int regression_keep_live(const struct case_runner *runner, struct live_finding *finding,
                         struct error *error);
