#include "sim/search/explore/findings.h"
#include "tests/support/test.h"

static size_t count_groups(struct cause one, const char *one_text, struct cause other,
                           const char *other_text)
{
    search_findings all = {0};
    findings_add(&all, (struct search_finding){
                           {one, .summary = xstrdup(one_text)}, .script = xstrdup("a"), .runs = 1});
    findings_add(&all, (struct search_finding){{other, .summary = xstrdup(other_text)},
                                               .script = xstrdup("b"),
                                               .runs = 1});
    findings_shortlist(&all);
    findings_deduplicate(&all);
    size_t groups = all.count;
    int64_t runs = 0;
    VEC_EACH (found, &all) {
        runs += found->runs;
        search_finding_free(found);
    }
    VEC_FREE(&all);
    EXPECT_INT(runs, 2);
    return groups;
}

TEST(finding, the_cause_groups_and_the_wording_does_not)
{
    struct cause cause = {INVARIANT_COMPLETE, 1, 1};
    EXPECT_INT(count_groups(cause, "loads a damaged file", cause, "reads bad bytes"), 1);
    const struct cause others[] = {
        {INVARIANT_CUT, 1, 1}, {INVARIANT_COMPLETE, 2, 1}, {INVARIANT_COMPLETE, 1, 2}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        EXPECT_INT(count_groups(cause, "the same words", others[i], "the same words"), 2);
}

TEST(finding, an_error_keeps_its_origin_however_it_is_worded)
{
    struct error errors[3];
    for (int i = 0; i < 2; i++)
        error_format(&errors[i], "%s", i ? "truncated" : "cut short");
    error_format(&errors[2], "truncated");
    error_prepend(&errors[1], "cannot load");
    EXPECT_INT(errors[0].origin, errors[1].origin);
    CU_ASSERT_NOT_EQUAL(errors[1].origin, errors[2].origin);
}
