#include "sim/search/explore/attempt.h"

#include "runtime/base/buffer.h"

/* As in "refusing to start: truncated". What follows says how much, and is no cause of its own. */
enum { CLAUSES = 2 };

static bool is_parameter(const struct model *model, const char *word)
{
    VEC_EACH (param, &model->params) {
        size_t length = strlen(param->name);
        if (strncmp(word, param->name, length) == 0 && strchr(",;:", word[length]))
            return true;
    }
    return false;
}

char *attempt_outline(const struct attempt *attempt, int launch, const char *text, int clauses)
{
    struct buffer outline = {0};
    char *words = xstrdup(text);
    for (char *rest = words; rest && clauses > 0;) {
        char *word = strsep(&rest, " ");
        if (strpbrk(word, "0123456789/") || strcmp(word, "chief:") == 0 ||
            is_parameter(&run_job(&attempt->run, launch)->model, word))
            continue;
        size_t length = strlen(word);
        if (length > 0 && word[length - 1] == ':' && --clauses == 0)
            word[length - 1] = '\0';
        buffer_printf(&outline, "%s%s", outline.size ? " " : "", word);
    }
    free(words);
    return buffer_take(&outline);
}

int attempt_find_symptom(const struct attempt *attempt, const struct symptom *wanted)
{
    VEC_EACH (symptom, &attempt->symptoms)
        if (strcmp(symptom->invariant, wanted->invariant) == 0 &&
            strcmp(symptom->what, wanted->what) == 0 && strcmp(symptom->why, wanted->why) == 0)
            return (int)(symptom - attempt->symptoms.items);
    return -1;
}

bool attempt_fired(const struct attempt *attempt, struct address address)
{
    VEC_EACH (unfired, &attempt->run.launches.items[address.launch].unfired)
        if (unfired->index == address.index && strcmp(unfired->list, address.list) == 0)
            return false;
    return true;
}

bool attempt_all_fired(const struct attempt *attempt)
{
    VEC_EACH (end, &attempt->run.launches)
        if (end->unfired.count > 0)
            return false;
    return true;
}

static bool has_record(const struct run *run, int kind, int first_launch, int last_launch)
{
    VEC_EACH (record, &run->records)
        if ((*record)->kind == kind && (*record)->launch >= first_launch &&
            (*record)->launch <= last_launch)
            return true;
    return false;
}

bool attempt_began_a_save(const struct attempt *attempt)
{
    return has_record(&attempt->run, EVENT_SAVING, 0, (int)attempt->run.launches.count - 1);
}

/*
 * Refusing to start is right when damage may have left nothing to load, or when a launch insists
 * on a checkpoint. If there was an intact one all the same, `recovers` says so.
 */
static bool may_refuse(const struct run *run, int last)
{
    enum start_mode mode = run_job(run, last)->start.mode;
    return mode == START_WARM || mode == START_RESUME || has_record(run, RECORD_DAMAGE, 0, last);
}

/* Gives the launch that shows it, or -1. */
static int find_unfinished(const struct attempt *attempt)
{
    const struct run *run = &attempt->run;
    VEC_EACH (record, &run->records)
        if ((*record)->kind == EVENT_DECISION_FAILED)
            return (*record)->launch;
    int last = (int)run->launches.count - 1;
    const struct launch_result *result = verdict_last(&attempt->verdict);
    if (result->outcome == OUTCOME_COMPLETED || has_record(run, RECORD_FAULT, last, last) ||
        (!result->start_versions && may_refuse(run, last)))
        return -1;
    return last;
}

static void list_symptoms(struct attempt *attempt)
{
    VEC_EACH (violation, &attempt->verdict.violations)
        VEC_PUSH(
            &attempt->symptoms,
            {invariant_name(violation->invariant),
             attempt_outline(attempt, violation->launch, violation->summary, CLAUSES),
             attempt_outline(attempt, violation->launch,
                             violation->details.count ? violation->details.items[0] : "", CLAUSES),
             violation->launch});
    int launch = attempt->symptoms.count ? -1 : find_unfinished(attempt);
    if (launch < 0)
        return;
    const struct launch_result *result = &attempt->verdict.launches.items[launch];
    VEC_PUSH(&attempt->symptoms,
             {UNFINISHED, xstrdup(outcome_names[result->outcome]),
              attempt_outline(attempt, launch, result->error ?: "", CLAUSES), launch});
}

int attempt_run(const struct node *script, const struct target_options *hooks,
                struct attempt *attempt, struct error *error)
{
    *attempt = (struct attempt){0};
    if (script_bind(script, &attempt->bound, error) < 0)
        return STATUS_REFUSED;
    struct target_options options = hooks ? *hooks : (struct target_options){.one_of_many = true};
    VEC_EACH (launch, &attempt->bound.items->launches)
        if (!hooks && launch->io.engine == IO_AUTO)
            launch->io.engine = IO_PREAD;
    options.seed = attempt->bound.items[0].seed;
    if (target_run(attempt->bound.items, &options, &attempt->run, error) < 0)
        return STATUS_FAILED;
    verdict_reach(&attempt->run, &attempt->verdict);
    list_symptoms(attempt);
    return 0;
}

void attempt_free(struct attempt *attempt)
{
    VEC_EACH (symptom, &attempt->symptoms) {
        free(symptom->what);
        free(symptom->why);
    }
    VEC_FREE(&attempt->symptoms);
    verdict_free(&attempt->verdict);
    run_free(&attempt->run);
    scenarios_free(&attempt->bound);
    *attempt = (struct attempt){0};
}

bool attempt_correct_relaunch(const struct attempt *attempt, struct node *script)
{
    const struct run *run = &attempt->run;
    for (int i = 1; i < (int)run->launches.count; i++) {
        const struct job *before = run_job(run, i - 1);
        struct node *launch = script_launch(script, i);
        /* In an empty folder, auto is fresh. */
        bool new_run =
            before->start.mode == START_WARM || (before->start.mode == START_FRESH && i > 1);
        if (!new_run || run_job(run, i)->start.mode != START_AUTO ||
            !script_added(node_get(launch, "start")) ||
            has_record(run, EVENT_SAVED, i - 1, i - 1) ||
            run->launches.items[i - 1].outcome == OUTCOME_COMPLETED)
            continue;
        static const char *const keys[] = {"start", "from", "start_step", "reset_param_version",
                                           "carry"};
        for (size_t key = 0; key < COUNT_OF(keys); key++) {
            const struct node *value = node_get(script_launch(script, i - 1), keys[key]);
            if (value)
                node_put(launch, keys[key], node_copy(value));
        }
        return true;
    }
    return false;
}
