/* What the files of the oracle share. */
#pragma once
#include "sim/check/saves/oracle.h"

/* In the order in which they are blamed. */
enum blame_rank {
    BLAME_FRESH_COUNTER, /* it has the value that it had in a fresh run's first save */
    BLAME_FRESH,
    BLAME_COUNTER,
    BLAME_MISSING,
    BLAME_OTHER,
    BLAME_TRAINED,
};

struct part_difference {
    const char *name;
    const struct saved_part *expected, *actual; /* one of them may be NULL */
    enum blame_rank rank;
    bool is_finding, is_read;
};

struct save_comparison {
    VEC(struct part_difference) differences;
    size_t trained_same, trained_different;
    size_t weights_compared; /* of those, the ones that could be weights */
    size_t counters_same, counters_ahead, counters_behind;
    size_t epochs_different; /* and other numbers that never fall */
    size_t changing_same;
    size_t findings;
};

typedef VEC(double) number_series;
/* Whether they are whole numbers that advance evenly. */
bool counts_steadily(const number_series *series);
bool part_could_be_weights(const struct save_reference *reference,
                           const struct part_traits *traits);

/* Of a part that no resume reads: whether it seems to be a model or its score, and no log. */
bool part_is_export(const struct saved_part *part);

/* Of the parts that are neither unstable nor waived. `number` is 0 for the outputs. */
struct save_comparison save_compare(const struct save_reference *reference, int number,
                                    const struct save_parts *actual, bool result_agrees);

/* Fills in the judgement's numbers, and where the run resumed. */
void saves_align(const struct save_reference *reference, const struct run_saves *run,
                 const struct run_facts *facts, struct save_judgement *judgement);
/* Whether the files hold all of that save, as some run wrote it. */
bool catalog_has_whole(const save_catalog *catalog, const file_digests *files, int save);

/* Makes the judgement a finding if the run leaves no final model, or a wrong one of another run. */
void final_model_judge(const struct save_reference *reference, const struct run_saves *run,
                       struct save_judgement *judgement);

/* Sorts the differences, likeliest cause first. */
void blame_sort(struct save_comparison *comparison);
/* Makes the judgement a finding. The comparison is sorted, and is of save `number`. */
void blame_differences(const struct save_reference *reference,
                       const struct save_comparison *comparison, int number,
                       struct save_judgement *judgement);
/* The same for a run that ends before its last save, or after it. */
void blame_ending(const struct save_reference *reference, enum save_symptom symptom,
                  const struct save_comparison *comparison, struct save_judgement *judgement);
/* Adds a number that went wrong in save `number`, before the difference that is the finding. */
void blame_earlier(const struct part_difference *difference, int number,
                   struct save_judgement *judgement);
char *difference_describe(const struct part_difference *difference);

static inline int reference_count(const struct save_reference *reference)
{
    return (int)reference->run.saves.count;
}

static inline const struct save_parts *reference_save(const struct save_reference *reference,
                                                      int number)
{
    return number == 0 ? &reference->run.outputs : &reference->run.saves.items[number - 1];
}

const struct part_traits *output_traits(const struct save_reference *reference, const char *name);
