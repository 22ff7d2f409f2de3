#include "tests/support/scenarios.h"

#include "tests/support/test.h"

static scenarios latest;

const char *test_refusal(const char *const *text_and_settings)
{
    static struct error error;
    const char *text = text_and_settings[0], *const *settings = text_and_settings + 1;
    size_t count = 0;
    while (settings[count])
        count++;
    scenarios_free(&latest);
    if (scenario_parse(text, strlen(text), "t.yaml", settings, count, &latest, &error) < 0)
        return error.text;
    return "accepted";
}

const scenarios *test_read_scenarios(const char *const *text_and_settings)
{
    EXPECT_TEXT(test_refusal(text_and_settings), "accepted");
    REQUIRE(latest.count > 0);
    return &latest;
}
