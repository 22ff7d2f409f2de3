#include "sim/report/matrix.h"
#include "tests/support/scenarios.h"
#include "tests/support/test.h"

static const char suite[] = "launches: [{}, {}]\n"
                            "expect: {end_step: 40, start_step: 1}\n"
                            "matrix:\n"
                            "  start:\n"
                            "    auto:\n"
                            "    warm: {launches.1.start: warm, launches.1.from: [{}]}\n"
                            "  launches.1.reset_param_version: [null, true]\n"
                            "  cluster.ps: [1, 3]\n"
                            "cells:\n"
                            "  - {when: {start: warm}, expect: {start_step: 2}}\n"
                            "  - when: {start: [auto, warm], launches.1.reset_param_version: ~}\n"
                            "    expect: {start_step: 3}\n"
                            "    set: {train.steps: 7}\n"
                            "  - {when: {start: auto, cluster.ps: 3}, skip: true}\n";

TEST(matrix, cells_are_the_cross_product_with_their_own_expectations)
{
    const scenarios *cells = READ_ALL(suite);
    REQUIRE(cells->count == 6);
    static const int start_steps[] = {3, 1, 3, 3, 2, 2}, servers[] = {1, 1, 1, 3, 1, 3};
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        const struct job *job = &cells->items[i].launches.items[1].job;
        EXPECT_INT(cells->items[i].expect.start_step, start_steps[i]);
        EXPECT_INT(cells->items[i].expect.end_step, 40);
        EXPECT_INT(job->train.steps, start_steps[i] == 3 ? 7 : 40);
        EXPECT_INT(job->cluster.ps, servers[i]);
        EXPECT_INT(job->start.mode, i < 2 ? START_AUTO : START_WARM);
    }
    EXPECT_TEXT(cells->items[3].cell,
                "start=warm launches.1.reset_param_version=null cluster.ps=3");
    CU_ASSERT_PTR_NULL(READ("{}")->cell);
}

TEST(matrix, a_cells_setting_runs_it_alone)
{
    static const char *const texts[] = {
        suite, "matrix: {protocol.saves: [[dense], [dense, step]], description: ['a, b', A, a]}"};
    for (size_t text = 0; text < COUNT_OF(texts); text++) {
        for (size_t i = 0; i < 6; i++) {
            const struct scenario *cell = &READ_ALL(texts[text])->items[i];
            char *name = xstrdup(cell->cell), *setting = xstrdup(cell->cell_setting);
            const scenarios *alone = READ_ALL(texts[text], setting);
            EXPECT_INT(alone->count, 1);
            EXPECT_TEXT(alone->items[0].cell, name);
            free(name);
            free(setting);
        }
    }
}

TEST(matrix, a_setting_is_never_undone_in_silence)
{
    const scenarios *cells = READ_ALL(suite, "cluster.ps=2", "launches.1.start_step=5");
    EXPECT_INT(cells->count, 4);
    EXPECT_INT(cells->items[3].launches.items[1].job.cluster.ps, 2);
    EXPECT_INT(cells->items[3].launches.items[1].job.start.start_step, 5);
    EXPECT_INT(READ_ALL(suite, "cluster.ps=3")->count, 2);
    EXPECT_INT(READ_ALL(suite, "matrix[cluster.ps]=[1, 2, 3]")->count, 10);
    EXPECT_CONTAINS(REFUSAL(suite, "launches.1.start=fresh"),
                    "--set launches.1.start=fresh: the matrix sets launches.1.start itself, at "
                    "t.yaml:6:30");
    EXPECT_CONTAINS(REFUSAL(suite, "train={steps: 9}"), "the matrix sets train.steps itself");
    EXPECT_CONTAINS(REFUSAL("matrix: {cluster: [{ps: 1}]}", "cluster.ps=2"), "the matrix sets");
}

TEST(matrix, errors_name_the_cause)
{
    static const char *const cases[][2] = {
        {"matrix: [a]", "t.yaml:1:9: matrix takes a mapping"},
        {"matrix: {seed: []}", "a list of 1 to"},
        {"matrix: {seed: 3}", "a list of 1 to"},
        {"matrix: {seed: [1, 1]}", "has 1 twice"},
        {"matrix: {cluster: {ps: [1, 2]}}", "ps takes a mapping such as"},
        {"matrix: {train.stps: [1]}", "did you mean 'steps'"},
        {"matrix: {cluster.ps: [1, 0]}", "t.yaml:1:26: ps is 0"},
        {"matrix: {cluster.ps: [1, 0]}", "(in the cell cluster.ps=0)"},
        {"matrix: {only.a: [1]}", "a cell cannot set 'only'"},
        {"matrix: {seed: [1]}\nMatrix: {seed: [2]}", "repeats"},
        {"matrix: {seed: [1]}\ncells: [{when: {sed: 1}}]", "did you mean 'seed'"},
        {"matrix: {seed: [1]}\ncells: [{when: {seed: [1, 2]}}]", "unknown label of seed '2'"},
        {"matrix: {seed: [1]}\ncells: [{when: {seed: []}}]", "unknown label"},
        {"matrix: {seed: [1]}\ncells: [{outcome: hang}]", "unknown key 'outcome'"},
        {"matrix: {seed: [1]}\ncells: [{expect: hang}]", "must be a mapping"},
        {"matrix: {seed: [1]}\ncells: [{skip: true}]", "every cell is skipped"},
        {"matrix: {seed: [1]}\nonly: {seed: 2}", "unknown label"},
        {"cells: [{expect: {outcome: hang}}]", "'cells' needs a matrix"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_CONTAINS(REFUSAL(cases[i][0]), cases[i][1]);
}

static void expect_table(const scenarios *cells, const char *expected)
{
    struct cell_result results[8];
    REQUIRE(cells->count <= COUNT_OF(results));
    for (size_t i = 0; i < cells->count; i++)
        results[i] = (struct cell_result){&cells->items[i], i != 1};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    REQUIRE(out);
    matrix_print(out, &(cell_results){results, cells->count});
    fclose(out);
    EXPECT_CONTAINS(text, "FAIL  t.yaml  1 of ");
    EXPECT_TEXT(text + strcspn(text, "\n") + 1, expected);
    free(text);
}

TEST(matrix, the_table_puts_each_result_under_its_labels)
{
    expect_table(READ_ALL(suite), "         null        true        "
                                  "< launches.1.reset_param_version\n"
                                  "  start  1     3     1     3     < cluster.ps\n"
                                  "  auto   ok    -     FAIL  -\n"
                                  "  warm   ok    ok    ok    ok\n");
    expect_table(READ_ALL("matrix: {description: [é, b]}"), "  description  result\n"
                                                            "  é            ok\n"
                                                            "  b            FAIL\n");
}
