/*
 * The invariants about a warm start: counters and roundtrip. No uninterrupted run says what it
 * should save, so it is run again from another save of its source. Its first save must then have
 * other weights and the same counters.
 */
#include <math.h>

#include "sim/check/real/judging.h"
#include "sim/check/saves/internal.h"
#include "sim/target/real/real.h"

enum { MOST_COUNTERS_SHOWN = 12, MOST_VALUES_HELD = 1 << 26 };

/* The first is the launch's own, and the second is the one that is tried in its place. */
struct warm_pair {
    const struct save_reference *source, *warm;
    const struct real_reference *source_runs;
    const struct whole_save *from[2];
    const struct save_parts *loaded[2], *first_save[2];
    const struct remade_source *remade;
};

static double number_in(const struct save_parts *save, const char *name)
{
    const struct saved_part *part = saved_find(save, name);
    return part && (part->kind == SAVED_INTEGER || part->kind == SAVED_FLOAT) ? part->number : NAN;
}

/* A number that an export holds is the same in both runs, so only its size gives it away. */
static bool continues_an_export(const struct warm_pair *pair, const struct part_traits *traits)
{
    bool has_second = reference_count(pair->warm) > 1;
    double first = number_in(pair->first_save[0], traits->name);
    double gap = has_second ? number_in(reference_save(pair->warm, 2), traits->name) - first
                            : number_in(reference_save(pair->source, 1), traits->name);
    const struct part_traits *in_source = save_reference_traits(pair->source, traits->name);
    if (!traits->is_counter && (has_second || !in_source || !in_source->is_counter))
        return false;
    /* A smaller number than the source had reached is some setting. */
    double reached = in_source ? number_in(pair->loaded[0], traits->name) : 0;
    VEC_EACH (number, &pair->remade->numbers)
        if (first > gap + 1 && *number >= reached && first > *number && first <= *number + gap)
            return true;
    return false;
}

static bool was_carried(const struct warm_pair *pair, const struct part_traits *traits)
{
    const char *name = traits->name;
    double lead = number_in(pair->first_save[0], name) - number_in(pair->first_save[1], name);
    double source_lead = number_in(pair->loaded[0], name) - number_in(pair->loaded[1], name);
    const struct part_traits *in_source = save_reference_traits(pair->source, name);
    if (traits->is_unstable || traits->is_waived || isnan(lead))
        return false;
    if (lead == 0)
        return continues_an_export(pair, traits);
    /* A position that wraps around is no steady counter, but it keeps its lead exactly. */
    if (traits->kind == SAVED_INTEGER && traits->changes && lead == source_lead)
        return true;
    bool source_leads = pair->from[0]->number > pair->from[1]->number;
    return (lead > 0) == source_leads &&
           (in_source ? in_source->is_counter
                      : traits->is_counter && reference_count(pair->warm) > 2);
}

/* How many steps lie before the first save, if a counter of that name tells; or else NaN. */
static double count_steps(const struct warm_pair *pair)
{
    VEC_EACH (traits, &pair->warm->traits) {
        const char *last = strrchr(traits->name, '/') ?: "";
        if (strcmp(last, "/step") != 0 && strcmp(last, "/global_step") != 0)
            continue;
        return number_in(pair->first_save[0], traits->name) -
               (was_carried(pair, traits) ? number_in(pair->loaded[0], traits->name) : 0);
    }
    return NAN;
}

static bool is_on_purpose(const struct launch *spec, const char *name)
{
    VEC_EACH (glob, &spec->carried_parts)
        if (part_name_matches(*glob, name))
            return true;
    return false;
}

/* Without its file, unless the rest says too little. */
static const char *inner_name(const struct save_parts *save, const char *name)
{
    const char *file = save->files.items[saved_find(save, name)->file].name;
    size_t length = strlen(file);
    bool is_inside = strncmp(name, file, length) == 0 && name[length] == '/';
    return is_inside && (save->files.count == 1 || strchr(name + length + 1, '/'))
               ? name + length + 1
               : name;
}

static void check_counters_restart(const struct warm_pair *pair, struct judged_launch *launch)
{
    double steps = count_steps(pair);
    AUTO_FREE char *when = steps >= 0 ? xasprintf("after %.0f step%s", steps, steps == 1 ? "" : "s")
                                      : xstrdup("in the first save");
    struct finding *finding = NULL;
    VEC_EACH (traits, &pair->warm->traits) {
        if (!was_carried(pair, traits) || is_on_purpose(launch->real->spec, traits->name))
            continue;
        const char *name = inner_name(pair->first_save[0], traits->name);
        finding = finding
                      ?: launch_add_finding(launch, INVARIANT_COUNTERS, REAL_CARRIES_COUNTER,
                                            "starts warm, but does not reset %s", name);
        VEC_PUSH(&finding->parts, xstrdup(traits->name));
        if (finding->parts.count <= MOST_COUNTERS_SHOWN)
            VEC_PUSH(&finding->details,
                     xasprintf("%s is %.15g %s: it continues from the source", name,
                               number_in(pair->first_save[0], traits->name), when));
    }
    if (!finding)
        return;
    if (finding->parts.count > MOST_COUNTERS_SHOWN)
        VEC_PUSH(&finding->details,
                 xasprintf("and %zu more", finding->parts.count - MOST_COUNTERS_SHOWN));
    const char *first = finding->parts.items[0];
    if (number_in(pair->first_save[0], first) != number_in(pair->first_save[1], first))
        VEC_PUSH(&finding->evidence,
                 xasprintf("that is from save %d of the source; from its save %d, %s is %.15g",
                           pair->from[0]->number, pair->from[1]->number, first,
                           number_in(pair->first_save[1], first)));
    finding->save = 1;
    finding->fix = "load only the weights, or name under `carry` what continues on purpose";
}

static void leave_unjudged(struct real_judge *judge, const struct judged_launch *launch,
                           enum obstacle why, const char *reason)
{
    if (why != OBSTACLE_VARYING_WEIGHTS)
        VEC_PUSH(&judge->verdict->unjudged, {INVARIANT_COUNTERS, launch->index, why});
    VEC_PUSH(&judge->verdict->unjudged, {INVARIANT_ROUNDTRIP, launch->index, why});
    VEC_PUSH(&judge->doubts, xasprintf("the warm start of launch %d cannot be judged: %s",
                                       launch->index + 1, reason ?: obstacle_texts[why]));
}

/* Where no counter can be read, the save's name may still give the step away. */
static void check_name_restarts(struct real_judge *judge, const struct warm_pair *pair,
                                struct judged_launch *launch)
{
    bool has_counter = false, has_raw_file = false;
    VEC_EACH (traits, &pair->warm->traits) {
        has_counter |= traits->kind == SAVED_INTEGER && traits->changes && !traits->is_unstable;
        has_raw_file |= traits->kind == SAVED_BYTES && traits->changes && traits->is_read &&
                        !traits->is_counter;
    }
    if (has_counter && !has_raw_file)
        return;
    const char *name = pair->first_save[0]->label, *other = pair->first_save[1]->label;
    if (has_counter || !pair->warm->labels_are_stable || strcmp(name, other) == 0 ||
        launch->real->spec->carried_parts.count > 0 || launch->findings.count > 0) {
        VEC_PUSH(&judge->verdict->unjudged,
                 {INVARIANT_COUNTERS, launch->index, OBSTACLE_NO_COUNTERS});
        return;
    }
    struct finding *finding =
        launch_add_finding(launch, INVARIANT_COUNTERS, REAL_CARRIES_COUNTER,
                           "starts warm, but numbers its saves on from the source");
    VEC_PUSH(&finding->details,
             xasprintf("its first save is %s; from save %d of the source, it is %s", name,
                       pair->from[1]->number, other));
    finding->fix = "count the steps of a warm start from 0";
}

static bool differs_in_an_array(const struct warm_pair *pair)
{
    struct save_comparison found = save_compare(pair->warm, 1, pair->first_save[1], false);
    bool differs = false;
    VEC_EACH (difference, &found.differences)
        differs |= difference->is_finding && difference->expected->kind == SAVED_FLOATS;
    VEC_FREE(&found.differences);
    return differs;
}

/* Of a part that training changes, and that differs between the two saves of the source. */
static bool ignores_source(const struct warm_pair *pair, const struct part_traits *traits)
{
    const struct saved_part *parts[4];
    for (int i = 0; i < 4; i++)
        if (!(parts[i] =
                  saved_find((i < 2 ? pair->loaded : pair->first_save)[i % 2], traits->name)))
            return false;
    return traits->is_trained && traits->changes && !traits->is_unstable && traits->count > 1 &&
           parts[0]->digest != parts[1]->digest && parts[2]->digest == parts[3]->digest;
}

static char *describe_export(const char *path)
{
    return xasprintf("this is a limit of ckptsim, and no finding: %s is in no save, and cannot be "
                     "made from another one; to test the same code, start it from a checkpoint",
                     path);
}

static void check_weights_survive(struct real_judge *judge, const struct warm_pair *pair,
                                  struct judged_launch *launch)
{
    struct save_comparison found = save_compare(pair->warm, 1, pair->first_save[1], false);
    VEC_FREE(&found.differences);
    judge->trained_compared += found.weights_compared;
    if (found.trained_same + found.trained_different == 0) {
        leave_unjudged(judge, launch, OBSTACLE_VARYING_WEIGHTS, NULL);
        return;
    }
    if (found.trained_different > 0) {
        VEC_EACH (traits, &pair->warm->traits)
            if (ignores_source(pair, traits)) {
                launch_result_warn(&judge->verdict->launches.items[launch->index], 0,
                                   xasprintf("%s does not depend on the source", traits->name));
                break;
            }
        return;
    }
    if (pair->remade->unmade) {
        AUTO_FREE char *why = describe_export(pair->remade->unmade);
        leave_unjudged(judge, launch, OBSTACLE_ONE_SOURCE, why);
        return;
    }
    struct finding *finding = launch_add_finding(launch, INVARIANT_ROUNDTRIP, REAL_LOSES_WEIGHTS,
                                                 "starts warm, but keeps no weight of its source");
    VEC_PUSH(&finding->details,
             xasprintf("its first save has the same weights whether it starts from save %d of the "
                       "source or from save %d",
                       pair->from[0]->number, pair->from[1]->number));
    finding->save = 1;
    finding->fix = "check that the job reads {from}, that the names match, and that nothing "
                   "initialises the weights after they are loaded";
}

static uint64_t count_values(const struct save_reference *reference)
{
    uint64_t count = 0;
    VEC_EACH (traits, &reference->traits)
        count += traits->kind == SAVED_FLOATS ? traits->count : 0;
    return count * reference->run.saves.count;
}

static int read_values(struct real_judge *judge, const struct real_reference *reference,
                       const struct real_launch *launch, struct run_saves *saves)
{
    const struct save_reading reading = {reference->layout, judge->scratch, .keeps_values = true};
    return run_saves_read(&reading, launch->ops, saves, judge->error);
}

static const struct save_parts *nth_save(const struct run_saves *saves, int number)
{
    return (size_t)number <= saves->saves.count ? &saves->saves.items[number - 1] : NULL;
}

static int check_weights_stay(struct real_judge *judge, const struct warm_pair *pair,
                              struct judged_launch *launch, const struct real_launch *again)
{
    const struct real_reference *warm = launch->training->reference;
    if (!save_reference_is_deterministic(pair->source) || !differs_in_an_array(pair) ||
        count_values(pair->source) + 2 * count_values(pair->warm) > MOST_VALUES_HELD)
        return 0;
    AUTO(run_saves_free) struct run_saves source = {0};
    AUTO(run_saves_free) struct run_saves own = {0};
    AUTO(run_saves_free) struct run_saves other = {0};
    if (read_values(judge, pair->source_runs, &pair->source_runs->baseline->first, &source) < 0 ||
        read_values(judge, warm, &warm->baseline->first, &own) < 0 ||
        read_values(judge, warm, again, &other) < 0)
        return -1;
    const struct warm_values values = {
        nth_save(&source, 1),
        {nth_save(&source, pair->from[0]->number), nth_save(&source, pair->from[1]->number)},
        {nth_save(&own, 1), nth_save(&other, 1)},
        {nth_save(&own, 2), nth_save(&other, 2)}};
    const char *name = NULL;
    enum weights_fate fate = weights_follow(pair->warm, &values, &name);
    if (fate == WEIGHTS_FADED)
        launch_result_warn(&judge->verdict->launches.items[launch->index], 0,
                           xstrdup("little of the source is left in its first save: either it "
                                   "converges that fast, or the weights are overwritten"));
    if (fate != WEIGHTS_OVERWRITTEN)
        return 0;
    struct finding *finding =
        launch_add_finding(launch, INVARIANT_ROUNDTRIP, REAL_OVERWRITES_WEIGHTS,
                           "starts warm, but overwrites the weights that it loaded");
    VEC_PUSH(&finding->details,
             xasprintf("in its first save, %s is back near the source's first save, and far from "
                       "save %d, which it loaded",
                       name, pair->from[0]->number));
    VEC_PUSH(&finding->parts, xstrdup(name));
    finding->save = 1;
    finding->fix = "load the weights before anything copies them, such as an optimizer that keeps "
                   "a master copy";
    return 0;
}

static void report_no_save(struct judged_launch *launch, char *detail)
{
    struct finding *finding = launch_add_finding(launch, INVARIANT_COUNTERS, REAL_SAVES_NOTHING,
                                                 "starts warm, and ends without a save");
    VEC_PUSH(&finding->details, detail);
    finding->fix = "count the steps of a warm start from 0, and save under {dir}";
}

/* Returns 1 if the job ran on that state of its source and was judged. If not, `why` may say. */
static int try_other_save(struct real_judge *judge, struct judged_launch *launch,
                          struct warm_pair *pair, const struct disk_state *state, char **why)
{
    const struct whole_save *other = pair->from[1];
    int is_same = source_looks_the_same(judge, &launch->real->baseline->first, state);
    if (is_same > 0 && pair->remade->unmade && !*why)
        *why = describe_export(pair->remade->unmade);
    if (is_same != 0)
        return is_same < 0 ? -1 : 0;
    AUTO(real_launch_free) struct real_launch again = {0};
    if (real_rerun(judge->run, launch->index, state, &again, judge->error) < 0)
        return -1;
    AUTO(run_saves_free) struct run_saves saves;
    if (reference_read_saves(judge, launch->training->reference, &again, &saves) < 0)
        return -1;
    if (again.outcome != OUTCOME_COMPLETED) {
        if (pair->remade->log && !*why)
            *why = describe_export("the file that it loads");
        *why = *why
                   ?: xasprintf("it does not complete when the source ends at save %d (%s), so "
                                "let it load the newest checkpoint in {from}%s%s",
                                other->number, other->label, again.error ? ": " : "",
                                again.error ?: "");
        return 0;
    }
    if (saves.saves.count == 0) {
        report_no_save(launch, xasprintf("that is when the source ends at save %d, and not at %d",
                                         other->number, pair->from[0]->number));
        return 1;
    }
    pair->loaded[1] = reference_save(pair->source, other->number);
    pair->first_save[1] = &saves.saves.items[0];
    /* A clock in raw bytes or in a single number must not pass for weights that survived. */
    int status = differs_in_an_array(pair)
                     ? 0
                     : reference_confirm(judge, launch->training->reference, launch->index);
    if (status >= 0) {
        check_counters_restart(pair, launch);
        check_name_restarts(judge, pair, launch);
        check_weights_survive(judge, pair, launch);
        status = check_weights_stay(judge, pair, launch, &again);
    }
    pair->first_save[1] = NULL;
    return status < 0 ? -1 : 1;
}

int warm_start_judge(struct real_judge *judge, struct judged_launch *launch)
{
    const struct real_launch *plain = &launch->real->baseline->first;
    const struct real_training *source = source_find(judge, launch);
    const struct whole_save *last = source ? source_save_loaded(source, plain) : NULL;
    if (!last) {
        if (launch->real->outcome != OUTCOME_FAILED)
            leave_unjudged(judge, launch, OBSTACLE_UNKNOWN_SOURCE, NULL);
        return 0;
    }
    if (plain->outcome != OUTCOME_COMPLETED) {
        if (launch->real->outcome == OUTCOME_FAILED && !launch->refused)
            launch_report_failure(
                launch, launch_add_finding(launch, INVARIANT_RECOVERS, REAL_FAILS,
                                           "fails, although save %d (%s) of its source is intact",
                                           last->number, last->label));
        if (!launch->refused)
            leave_unjudged(judge, launch, OBSTACLE_INCOMPLETE, NULL);
        return 0;
    }
    if (!launch->training->reference) {
        report_no_save(launch, xasprintf("its source ends at save %d (%s): a step that continues "
                                         "from there may leave nothing to train",
                                         last->number, last->label));
        return 0;
    }
    struct warm_pair pair = {
        &source->reference->saves, &launch->training->reference->saves, source->reference, {last}};
    pair.loaded[0] = reference_save(pair.source, last->number);
    pair.first_save[0] = reference_save(pair.warm, 1);
    AUTO_FREE char *why = NULL;
    int status = 0;
    for (enum source_change change = 0; status == 0 && change < SOURCE_CHANGES; change++) {
        AUTO(remade_source_free) struct remade_source remade = {0};
        AUTO(disk_state_free) struct disk_state state = {0};
        pair.remade = &remade;
        pair.from[1] = source_change(judge->run, source, last, change, &state);
        if (pair.from[1])
            status = source_remake_exports(judge, source, plain, pair.from, &state, &remade)
                         ?: try_other_save(judge, launch, &pair, &state, &why);
    }
    if (status == 0)
        leave_unjudged(judge, launch, OBSTACLE_ONE_SOURCE, why);
    return status < 0 ? -1 : 0;
}
