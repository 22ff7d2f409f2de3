/*
 * What a name in a save, or a label in a line of output, says of its number. One number that falls
 * from save to save is a weight or a learning rate, and nothing but its name tells which.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>

enum word_meaning {
    WORD_UNKNOWN,
    WORD_WEIGHTS,
    WORD_LOSS,     /* or another measure of the model */
    WORD_PROGRESS, /* as steps and epochs */
    WORD_OTHER,    /* state that changes whatever the weights do, as a rate or a generator */
};

/* The last word that is known decides, as in "weight_decay" and "scheduler/last_epoch". */
enum word_meaning words_meaning(const char *text, size_t length);
/* Whether it has one of the words in `list`, which has a space before and after each. */
bool words_include(const char *text, size_t length, const char *list);

bool words_name_a_log(const char *name);
/* Whether a measure is of held-out data, or is the best so far. No launch has one of its own. */
bool words_name_held_out(const char *text, size_t length);

static inline bool meaning_follows_weights(enum word_meaning meaning)
{
    return meaning == WORD_WEIGHTS || meaning == WORD_LOSS;
}
