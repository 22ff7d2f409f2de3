/* Reading a scenario from text, in a test. */
#pragma once
#include "sim/scenario/scenario.h"

/* Each takes the text of "t.yaml", then any settings. A result lasts until the next call. */
#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define READ_ALL(...) test_read_scenarios(SETTINGS(__VA_ARGS__))
#define READ(...) (&READ_ALL(__VA_ARGS__)->items[0])
#define READ_LAUNCH(...) (&READ(__VA_ARGS__)->launches.items[0])
#define REFUSAL(...) test_refusal(SETTINGS(__VA_ARGS__))

/* Ends the test if the scenario is refused. */
const scenarios *test_read_scenarios(const char *const *text_and_settings);
/* The error, or "accepted". */
const char *test_refusal(const char *const *text_and_settings);
