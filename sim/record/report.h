/* What a crash test found, for people, scripts and CI systems. */
#pragma once
#include "sim/record/crashtest.h"

void crashtest_print_text(struct crashtest *test);
void crashtest_print_json(struct crashtest *test);
int crashtest_write_junit(struct crashtest *test, const char *path, struct error *error);
