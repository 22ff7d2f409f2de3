/* What a crash test found, for people, scripts and CI systems. */
#pragma once
#include "sim/report/junit.h"
#include "sim/search/crashtest/crashtest.h"

void crashtest_print_text(struct crashtest *test);
void crashtest_print_json(struct crashtest *test);
void crashtest_add_junit(struct crashtest *test, struct junit *junit);
/* How much was tried, in one line. The caller frees it. */
char *crashtest_counts(const struct crashtest *test);
