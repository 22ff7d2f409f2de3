#include "runtime/base/clock.h"
#include "sim/base/parse.h"
#include "tests/support/test.h"

TEST(parse, numbers_as_people_write_them)
{
    struct error error;
    int64_t value;
    EXPECT_INT(parse_integer("1_000", &value, &error) + value, 1000);
    EXPECT_INT(parse_integer("1e3", &value, &error) + value, 1000);
    EXPECT_INT(parse_integer("9223372036854775807", &value, &error) + value, INT64_MAX);
    EXPECT_INT(parse_size("64MiB", &value, &error) + value, 64 << 20);
    EXPECT_INT(parse_size("1.5 gb", &value, &error) + value, 1500000000);
    EXPECT_INT(parse_duration("250ms", &value, &error) + value, 250 * MILLISECOND);
    EXPECT_INT(parse_duration("10", &value, &error) + value, 10 * SECOND);
}

TEST(parse, nonsense_is_refused)
{
    static const char *const bad[] = {"", "1.5", "_1", "1__0", "0x10", "nan", "inf", "1e30", "4 x"};
    struct error error;
    int64_t value;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_INT(parse_integer(bad[i], &value, &error), -1);
    EXPECT_INT(parse_size("-1", &value, &error), -1);
    EXPECT_INT(parse_duration("3 weeks", &value, &error), -1);
    EXPECT_CONTAINS(error.text, "'3 weeks' is not a time");
}

TEST(parse, nearest_word)
{
    struct nearest nearest = {.word = "wrokers"};
    nearest_offer(&nearest, "ps");
    nearest_offer(&nearest, "workers");
    nearest_offer(&nearest, "evaluator");
    EXPECT_TEXT(nearest.best, "workers");
}
