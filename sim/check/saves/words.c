#include "sim/check/saves/words.h"

#include <ctype.h>

#include "runtime/base/vec.h"

enum { LONGEST_WORD = 15 };

static const char *const known_words[] = {
    [WORD_WEIGHTS] = " w b x weight bias biases model net network param parameter theta coef "
                     "coefficient intercept slope kernel embedding ema ",
    [WORD_LOSS] = " loss losses acc accuracy error mse rmse perplexity ppl score reward ",
    [WORD_PROGRESS] = " step epoch iter iteration it batch batches sample example token update "
                      "ran from resumed ",
    [WORD_OTHER] = " lr rate eta alpha beta gamma tau eps epsilon temperature temp decay scale "
                   "scaler sched schedule scheduler warmup group progress rng random generator "
                   "seed key prng noise data loader dataloader sampler cursor position pos offset "
                   "order perm permutation index indices count counter patience ",
};

/* Moves past the next run of letters, and gives it in lower case with a space before it. */
static bool take_word(const char **at, const char *end, char word[LONGEST_WORD + 3])
{
    size_t length = 0;
    while (*at < end && !isalpha((unsigned char)**at))
        ++*at;
    for (word[length++] = ' '; *at < end && isalpha((unsigned char)**at); ++*at)
        if (length <= LONGEST_WORD)
            word[length++] = (char)tolower((unsigned char)**at);
    word[length] = ' ';
    word[length + 1] = '\0';
    return length > 1;
}

/* A plural counts as its singular. */
static bool is_listed(const char *word, const char *list)
{
    size_t stem = strlen(word) - 2;
    for (const char *at = list; word[stem] == 's' && (at = strchr(at, ' ')); at++)
        if (strncmp(at, word, stem) == 0 && at[stem] == ' ')
            return true;
    return strstr(list, word);
}

enum word_meaning words_meaning(const char *text, size_t length)
{
    enum word_meaning last = WORD_UNKNOWN;
    char word[LONGEST_WORD + 3];
    enum word_meaning before = WORD_UNKNOWN;
    for (const char *at = text, *joint = NULL; take_word(&at, text + length, word); joint = at) {
        enum word_meaning own = WORD_UNKNOWN;
        for (enum word_meaning meaning = WORD_WEIGHTS; meaning < COUNT_OF(known_words); meaning++)
            own = is_listed(word, known_words[meaning]) ? meaning : own;
        /* kl_weight and loss_coef weigh something else. */
        bool is_factor = own == WORD_WEIGHTS && joint && *joint == '_' && before != WORD_WEIGHTS;
        last = is_factor ? WORD_UNKNOWN : own ?: last;
        before = own;
    }
    return last;
}

bool words_name_a_log(const char *name)
{
    return words_include(name, strlen(name), " log history metric stat curve event time timing ");
}

bool words_name_held_out(const char *text, size_t length)
{
    return words_include(text, length, " best val valid validation eval test ema ");
}

bool words_include(const char *text, size_t length, const char *list)
{
    char word[LONGEST_WORD + 3];
    for (const char *at = text; take_word(&at, text + length, word);)
        if (is_listed(word, list))
            return true;
    return false;
}
