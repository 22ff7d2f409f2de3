/* JUnit XML, as CI systems read it. */
#pragma once
#include "runtime/base/buffer.h"
#include "runtime/base/error.h"

enum junit_result { JUNIT_PASS, JUNIT_FAILURE, JUNIT_ERROR };

struct junit {
    const char *suite;
    struct buffer cases;
    int counts[3]; /* by enum junit_result */
    double seconds;
};

/* `message` (one line) and `detail` are used unless the case passed. */
void junit_add(struct junit *junit, const char *name, double seconds, enum junit_result result,
               const char *message, const char *detail);
int junit_write(const struct junit *junit, const char *path, struct error *error);
void junit_free(struct junit *junit);
