#include "sim/search/explore/tally.h"

#include "sim/base/encode.h"
#include "sim/faults/fault_set.h"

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

/* The first in the alphabet stays, whatever the order in which the runs end. */
static void offer_example(json_t *examples, const char *key, const char *text)
{
    const char *known = json_string_value(json_object_get(examples, key));
    if (!known || strcmp(text, known) < 0)
        json_object_set_new(examples, key, json_string(text));
}

void tally_merge(json_t *total, json_t *part)
{
    const char *key;
    json_t *value;
    json_object_foreach (part, key, value) {
        if (json_is_object(value))
            tally_merge(section(total, key), value);
        else if (json_is_string(value))
            offer_example(total, key, json_string_value(value));
        else
            tally_count(total, key, json_integer_value(value));
    }
}

/* Messages count as one kind if their origins are equal. Those without an origin go by text. */
static void count_message(json_t *tally, const char *key, uint32_t origin, const char *message)
{
    AUTO_FREE char *text = utf8_repair(message);
    AUTO_FREE char *kind = origin ? xasprintf("%u", origin) : xstrdup(text);
    tally_count(section(tally, key), kind, 1);
    offer_example(section(tally, "examples"), kind, text);
}

static void count_fired(json_t *faults, const struct attempt *attempt, const struct node *script)
{
    AUTO_FREE addresses all = script_entries(script);
    VEC_EACH (address, &all) {
        const struct node *entry = script_entry(script, *address);
        if (script_added(entry) && attempt_fired(attempt, *address))
            tally_count(faults, fault_type_of(entry)->name, 1);
    }
}

void tally_add_run(json_t *tally, const struct attempt *attempt, const struct node *script)
{
    const struct run *run = &attempt->run;
    tally_count(tally, "runs", 1);
    json_t *reached = section(tally, "points");
    VEC_EACH (record, &run->records) {
        if ((*record)->kind == RECORD_POINT)
            tally_count(reached, (*record)->name, 1);
    }
    for (size_t i = 0; i < run->launches.count; i++) {
        const struct launch_result *result = &attempt->verdict.launches.items[i];
        if (result->outcome == OUTCOME_FAILED && result->error && attempt->findings.count == 0)
            count_message(tally, "failed_launches", result->error_origin, result->error);
        for (size_t w = 0; w < result->warnings.count; w++)
            count_message(tally, "warnings", result->warning_origins.items[w],
                          result->warnings.items[w]);
    }
    count_fired(section(tally, "faults"), attempt, script);
    VEC_EACH (gap, &attempt->verdict.unjudged)
        tally_count(section(section(tally, "unjudged"), obstacle_texts[gap->why]),
                    unjudged_name(gap->invariant), 1);
}
