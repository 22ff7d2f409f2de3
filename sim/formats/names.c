#include "sim/formats/names.h"

#include <ctype.h>
#include <strings.h>

static bool follows_word(const char *name, const char *at, const char *word)
{
    size_t end = at - name - (at > name && strchr("-_=. ", at[-1])), length = strlen(word);
    return end >= length && strncasecmp(name + end - length, word, length) == 0;
}

enum { MAY_COUNT = 1, SAID_TO_COUNT };

/* How surely the digits at `at` count training: 0 if they do not. */
static int counter_rank(const char *name, const char *at)
{
    static const char *const counters[] = {"checkpoint", "ckpt", "epoch", "iter", "step"};
    static const char *const others[] = {"rank", "shard", "part", "state", "layer"};
    for (size_t i = COUNT_OF(counters); i-- > 0;)
        if (follows_word(name, at, counters[i]))
            return SAID_TO_COUNT + (int)i;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (follows_word(name, at, others[i]))
            return 0;
    const char *end = at + strspn(at, "0123456789");
    bool is_fraction = *end == '.' && isdigit((unsigned char)end[1]);
    return (at == name || strchr("-_", at[-1])) && !is_fraction && !isalpha((unsigned char)*end);
}

static int64_t find_step(const char *name, int best, char **rest)
{
    int64_t step = NO_STEP;
    const char *start = name, *end = name;
    for (const char *at = name; *(at += strcspn(at, "0123456789"));) {
        const char *digits = at;
        int rank = counter_rank(name, digits);
        int64_t number = take_number(&at);
        if (number >= 0 && rank >= best) {
            best = rank;
            step = number;
            start = digits;
            end = at;
        }
    }
    if (rest)
        *rest = xasprintf("%.*s%s", (int)(start - name), name, end);
    return step;
}

int64_t step_in_name(const char *name, char **rest)
{
    return find_step(name, MAY_COUNT, rest);
}

int64_t stated_step(const char *name)
{
    return find_step(name, SAID_TO_COUNT, NULL);
}

bool parse_shard_name(const char *name, struct shard_name *shard)
{
    for (const char *dash = name; (dash = strchr(dash, '-')); dash++) {
        const char *at = dash + 1;
        int64_t index = take_number(&at);
        if (index < 0 || !starts_with(at, "-of-"))
            continue;
        at += strlen("-of-");
        int64_t count = take_number(&at);
        if (count > 0 && count <= INT32_MAX && index <= count) {
            *shard = (struct shard_name){index, count, (int)(dash - name), at};
            return true;
        }
    }
    return false;
}

char *role_in_checkpoint(const char *path)
{
    const char *slash = strchr(path, '/');
    char *role;
    if (slash)
        return xstrdup(slash + 1);
    step_in_name(path, &role);
    return role;
}
