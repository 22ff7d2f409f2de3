/* Running another program, such as gnuplot or fio, to its end. */
#pragma once
#include "runtime/base/buffer.h"
#include "sim/base/status.h"

/*
 * Runs `argv`, found on PATH and with no shell, in `folder` (NULL: here). Appends its standard
 * output to `output`, if that is not NULL. If it fails, the error ends with its standard error.
 */
int program_run(const char *const *argv, const char *folder, struct buffer *output,
                struct error *error);
