/* A gzip file has the time in its header, so it is compared by what it holds. */
#pragma once
#include "runtime/base/error.h"

/* Replaces a whole gzip file by its content. Any other file stays as it is. */
int gzip_unpack(const char *path, struct error *error);
