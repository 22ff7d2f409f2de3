/* TEST(suite, name) { ... } defines a CUnit test and registers it. */
#pragma once
#include <CUnit/CUnit.h>
#include <stdint.h>

void test_register(const char *suite, const char *name, void (*body)(void));

#define TEST(suite, name)                                                                          \
    static void suite##_##name(void);                                                              \
    __attribute__((constructor)) static void register_##suite##_##name(void)                       \
    {                                                                                              \
        test_register(#suite, #name, suite##_##name);                                              \
    }                                                                                              \
    static void suite##_##name(void)

/* These print both values when they fail. */
#define EXPECT_INT(actual, expected) test_expect_int(actual, expected, #actual, __FILE__, __LINE__)
#define EXPECT_TEXT(actual, expected) test_expect_text(actual, expected, 1, __FILE__, __LINE__)
#define EXPECT_CONTAINS(actual, part) test_expect_text(actual, part, 0, __FILE__, __LINE__)

/* Ends the test at once. Unlike CU_ASSERT_FATAL, static analysis can tell that it does. */
#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)CU_assertImplementation(CU_TRUE, __LINE__, #condition, __FILE__, "", CU_FALSE)    \
         : test_abandon(#condition, __FILE__, __LINE__))

void test_expect_int(int64_t actual, int64_t expected, const char *what, const char *file,
                     int line);
void test_expect_text(const char *actual, const char *expected, int whole, const char *file,
                      int line);
_Noreturn void test_abandon(const char *condition, const char *file, int line);

/* An empty folder for the running test, removed after it. */
const char *test_folder(void);
