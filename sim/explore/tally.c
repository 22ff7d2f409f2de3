#include "sim/explore/tally.h"

#include "sim/explore/kinds.h"
#include "sim/report/encode.h"

int64_t tally_get(const json_t *tally, const char *key)
{
    return json_integer_value(json_object_get(tally, key));
}

void tally_count(json_t *tally, const char *key, int64_t more)
{
    json_t *count = json_object_get(tally, key);
    if (count)
        json_integer_set(count, json_integer_value(count) + more);
    else
        json_object_set_new(tally, key, json_integer(more));
}

static json_t *section(json_t *tally, const char *key)
{
    if (!json_object_get(tally, key))
        json_object_set_new(tally, key, json_object());
    return json_object_get(tally, key);
}

void tally_merge(json_t *total, json_t *part)
{
    const char *key;
    json_t *value;
    json_object_foreach (part, key, value) {
        if (json_is_object(value))
            tally_merge(section(total, key), value);
        else
            tally_count(total, key, json_integer_value(value));
    }
}

static void count_cause(json_t *causes, const struct attempt *attempt, int launch, const char *text,
                        int clauses)
{
    char *outline = attempt_outline(attempt, launch, text, clauses);
    char *key = utf8_repair(outline);
    tally_count(causes, key, 1);
    free(key);
    free(outline);
}

static void count_fired(json_t *faults, const struct attempt *attempt, const struct node *script)
{
    addresses all = script_entries(script);
    VEC_EACH (address, &all) {
        const struct node *entry = script_entry(script, *address);
        if (script_added(entry) && attempt_fired(attempt, *address))
            tally_count(faults, fault_type_of(entry)->name, 1);
    }
    VEC_FREE(&all);
}

json_t *tally_of(const struct attempt *attempt, const struct node *script)
{
    const struct run *run = &attempt->run;
    json_t *tally = json_pack("{si sI sI}", "runs", 1, "launches", (json_int_t)run->launches.count,
                              "hand_offs", (json_int_t)run->hand_offs);
    json_t *reached = section(tally, "points");
    VEC_EACH (record, &run->records) {
        if ((*record)->kind == RECORD_POINT)
            tally_count(reached, (*record)->name, 1);
        else if ((*record)->kind == RECORD_KILLED)
            tally_count(tally, "kills", 1);
        else if ((*record)->kind == RECORD_RESTARTED)
            tally_count(tally, "processes", 1);
    }
    for (size_t i = 0; i < run->launches.count; i++) {
        tally_count(tally, "processes", cluster_roles(&run_job(run, (int)i)->cluster));
        const struct launch_result *result = &attempt->verdict.launches.items[i];
        if (result->outcome == OUTCOME_FAILED && result->error && attempt->symptoms.count == 0)
            count_cause(section(tally, "failed_launches"), attempt, (int)i, result->error, 1);
    }
    count_fired(section(tally, "faults"), attempt, script);
    VEC_EACH (gap, &attempt->verdict.unjudged)
        if (attempt->symptoms.count == 0)
            count_cause(section(tally, "unjudged"), attempt, 0, *gap, 2);
    return tally;
}
