/* JUnit XML, as CI systems read it. */
#pragma once
#include "runtime/base/buffer.h"
#include "runtime/base/error.h"

enum junit_result { JUNIT_PASS, JUNIT_FAILURE, JUNIT_ERROR, JUNIT_SKIPPED, JUNIT_RESULTS };

struct junit {
    const char *suite;
    const char *path; /* NULL if no file is wanted */
    struct buffer cases;
    int counts[JUNIT_RESULTS];
    double seconds;
};

struct junit_case {
    const char *name;
    enum junit_result result;
    const char *message, *detail; /* one line, and any more; used unless the case passed */
    const char *output;           /* warnings and what was not judged, or NULL */
    double seconds;
};

void junit_add(struct junit *junit, struct junit_case test);

/*
 * Refuses a file that is neither empty nor JUnit XML. Otherwise it puts a report of an unfinished
 * run there, so that an earlier pass does not outlive a run that crashes or is killed.
 */
int junit_claim(const char *suite, const char *path, struct error *error);
int junit_write(const struct junit *junit, struct error *error);
void junit_free(struct junit *junit);
