/* Runs every registered test, or the suites named on the command line. --list names them. */
#include <CUnit/Basic.h>
#include <inttypes.h>
#include <stdbool.h>

#include "sim/base/fs.h"
#include "tests/support/test.h"

struct test {
    const char *suite, *name;
    void (*body)(void);
};

static VEC(struct test) tests;
static char *folder;

void test_register(const char *suite, const char *name, void (*body)(void))
{
    VEC_PUSH(&tests, {suite, name, body});
}

static void record(bool holds, char *message, const char *file, int line)
{
    CU_assertImplementation(holds, line, message, file, "", CU_FALSE);
    free(message);
}

void test_expect_int(int64_t actual, int64_t expected, const char *what, const char *file, int line)
{
    record(actual == expected, xasprintf("%s is %" PRId64 ", not %" PRId64, what, actual, expected),
           file, line);
}

void test_expect_text(const char *actual, const char *expected, int whole, const char *file,
                      int line)
{
    bool holds = actual && (whole ? strcmp(actual, expected) == 0 : !!strstr(actual, expected));
    record(holds,
           xasprintf("\"%s\" %s \"%s\"", actual ? actual : "(null)", whole ? "is not" : "lacks",
                     expected),
           file, line);
}

void test_abandon(const char *condition, const char *file, int line)
{
    CU_assertImplementation(CU_FALSE, line, condition, file, "", CU_TRUE);
    abort();
}

const char *test_folder(void)
{
    struct error error;
    if (!folder && !(folder = fs_make_scratch(NULL, &error)))
        die("%s", error.text);
    return folder;
}

static void remove_test_folder(void)
{
    struct error error;
    if (folder && fs_remove_tree(folder, &error) < 0)
        die("%s", error.text);
    free(folder);
    folder = NULL;
}

/* The arguments are [SUITE [NAME]]. */
static bool selected(const char *suite, const char *name, int argc, char **argv)
{
    return (argc < 2 || strcmp(argv[1], suite) == 0) && (argc < 3 || strcmp(argv[2], name) == 0);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        VEC_EACH (test, &tests)
            printf("%s %s\n", test->suite, test->name);
        return 0;
    }
    if (CU_initialize_registry() != CUE_SUCCESS)
        die("CUnit: %s", CU_get_error_msg());
    VEC_EACH (test, &tests) {
        if (!selected(test->suite, test->name, argc, argv))
            continue;
        CU_pSuite suite = CU_get_suite(test->suite);
        if (!suite)
            suite = CU_add_suite_with_setup_and_teardown(test->suite, NULL, NULL, NULL,
                                                         remove_test_folder);
        if (!suite || !CU_add_test(suite, test->name, test->body))
            die("CUnit: %s", CU_get_error_msg());
    }
    CU_basic_set_mode(CU_BRM_NORMAL);
    /* CUnit's own status stays 0 after a failed assertion, and when nothing ran. */
    bool passed = CU_basic_run_tests() == CUE_SUCCESS && CU_get_number_of_failure_records() == 0 &&
                  CU_get_number_of_tests_run() > 0;
    CU_cleanup_registry();
    return passed ? 0 : 1;
}
