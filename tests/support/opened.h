/* A file or folder with all its parts, for tests of the formats. */
#pragma once
#include "sim/formats/format.h"

struct opened {
    struct folder folder;
    struct contents contents;
};

enum read_result opened_read(const char *path, struct opened *opened);
struct comparison opened_compare(struct opened *first, struct opened *second, double tolerance);
void opened_close(struct opened *opened);
