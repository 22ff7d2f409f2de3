/* The result that a scenario names, held against that of the uninterrupted run. */
#include "sim/base/text.h"
#include "sim/check/real/judging.h"
#include "sim/check/saves/result.h"
#include "sim/target/real/output.h"

/* The chief's last match counts, and failing that anyone's. */
static int match_output(const struct real_launch *launch, const struct pattern *pattern,
                        char **text, struct error *error)
{
    int chief = cluster_chief(&launch->spec->job.cluster);
    for (int by_anyone = 0; by_anyone < 2; by_anyone++)
        for (size_t i = launch->processes.count; i-- > 0;) {
            const struct real_process *process = &launch->processes.items[i];
            for (size_t stream = 0; stream < COUNT_OF(process->output_paths) && !*text; stream++)
                if ((by_anyone || process->role == chief) &&
                    output_last(process->output_paths[stream], pattern, text, error) < 0)
                    return -1;
        }
    return 0;
}

static int read_result(const struct real_job *job, const struct real_launch *launch,
                       struct run_result *result, struct error *error)
{
    const char *path = launch->result_path;
    if (launch->no_result) {
        result->why_missing = xstrdup(launch->no_result);
        return 0;
    }
    if (!job->result_regex)
        return job->result ? result_of_file(path, job->tolerance > 0, result, error)
                           : text_of_file(path, &result->text, error);
    struct pattern *pattern = pattern_compile("result_regex", job->result_regex, error);
    int status = !pattern ? -1
                 : path   ? output_last(path, pattern, &result->text, error)
                          : match_output(launch, pattern, &result->text, error);
    pattern_free(pattern);
    if (!result->text)
        result->why_missing = xstrdup("nothing matches result_regex");
    return status;
}

static bool is_kept(const struct real_job *job)
{
    return job->result || job->result_cmd.words.count > 0;
}

/* Gives 1 if the uninterrupted runs have a result that another run can be held to. */
static int read_expected(struct real_judge *judge, const struct real_job *job,
                         const struct real_baseline *baseline, struct run_result *expected)
{
    AUTO(run_result_free) struct run_result second = {0};
    bool has_second = baseline->second.spec && baseline->second.outcome == OUTCOME_COMPLETED;
    if (read_result(job, &baseline->first, expected, judge->error) < 0 ||
        (has_second && read_result(job, &baseline->second, &second, judge->error) < 0))
        return -1;
    AUTO_FREE char *unsteady = expected->text && has_second
                                   ? result_difference(expected, &second, &judge->references->rules)
                                   : NULL;
    if (expected->text && !unsteady)
        return 1;
    AUTO_FREE char *safe = printable(unsteady ?: expected->why_missing);
    VEC_PUSH(&judge->doubts, xasprintf("%s %s",
                                       unsteady ? "two uninterrupted runs differ; the second gave"
                                                : "the uninterrupted run has no result:",
                                       safe));
    return 0;
}

int launch_compare_result(struct real_judge *judge, struct judged_launch *launch)
{
    const struct real_job *job = &judge->run->scenario->launches.items[0].real;
    const struct real_launch *real = launch->real;
    if (real->outcome != OUTCOME_COMPLETED || !launch->is_comparable ||
        !(is_kept(job) ? real->result_path || real->no_result : job->result_regex != NULL))
        return 0;
    AUTO(run_result_free) struct run_result expected = {0};
    AUTO(run_result_free) struct run_result actual = {0};
    int status = read_expected(judge, job, launch->training->reference->baseline, &expected);
    if (status <= 0 || (status = read_result(job, real, &actual, judge->error)) < 0)
        return status;
    /* A launch with no steps left owes no match. */
    if (!is_kept(job) && !actual.text && launch->saves.saves.count == 0)
        return 0;
    launch->result_difference = result_difference(&expected, &actual, &judge->references->rules);
    launch->facts.result_agrees = !launch->result_difference;
    launch->result_tells = expected.value.parts.count > 0 || text_is_telling(expected.text);
    return 0;
}

void launch_check_result(struct judged_launch *launch)
{
    struct save_judgement *judgement = &launch->judgement;
    /* A launch that starts over has the right result whatever is in the saves that it passed by. */
    bool had_no_save = !launch->continues || launch->training->saves.count == 0;
    if (launch->result_tells && (judgement->resumed_from > 0 || had_no_save))
        judgement->trained_compared++;
    if (!launch->result_difference || judgement->diverged)
        return;
    AUTO_FREE char *safe = printable(launch->result_difference);
    launch_add_finding(launch, INVARIANT_EQUIVALENT, REAL_RESULT_DIFFERS,
                       "saves the same trained values, but gives %s", safe)
        ->fix = "save and restore what the result depends on";
}
