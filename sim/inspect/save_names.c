#include "sim/inspect/save_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/param.h>

#define DIGITS "0123456789"

static bool follows_any(const char *name, const char *at, const char *const *words)
{
    size_t end = at - name - (at > name && strchr("-_=", at[-1]));
    for (; *words; words++)
        if (end >= strlen(*words) &&
            strncasecmp(name + end - strlen(*words), *words, strlen(*words)) == 0)
            return true;
    return false;
}

/* Removes the digits at `at` from their text, and gives their value. */
static int64_t cut_number(char *at)
{
    const char *end = at;
    int64_t number = take_number(&end);
    if (number >= 0)
        memmove(at, end, strlen(end) + 1);
    return number < 0 ? NO_STEP : number;
}

static bool is_fraction(const char *at)
{
    at += strspn(at, DIGITS);
    return *at == '.' && isdigit((unsigned char)at[1]);
}

static char *number_end(char *at)
{
    char *end = at + strspn(at, DIGITS);
    return is_fraction(at) ? end + 1 + strspn(end + 1, DIGITS) : end;
}

/* A score, as in model-loss0.25.pt, differs from save to save. A rate tells the files of one apart.
 */
static void cut_scores(char *name)
{
    static const char *const rates[] = {"ema", "decay", "lr", NULL};
    for (char *at = name; *(at += strcspn(at, DIGITS));) {
        char *end = number_end(at);
        if (is_fraction(at) && !follows_any(name, at, rates))
            memmove(at, end, strlen(end) + 1);
        else
            at = end;
    }
}

static bool is_word_start(const char *name, const char *at)
{
    return at == name || !isalpha((unsigned char)at[-1]);
}

/* The digits after "epoch", "ep" or "e"; or NULL. */
static char *find_epoch(char *name)
{
    for (char *at = name; *at; at++) {
        bool is_whole = strncasecmp(at, "epoch", strlen("epoch")) == 0;
        bool follows_break = at == name || !isalnum((unsigned char)at[-1]);
        if (!is_whole && !(*at == 'e' && follows_break))
            continue;
        char *digits = at + (is_whole ? strlen("epoch") : at[1] == 'p' ? 2 : 1);
        digits += *digits && strchr("-_=", *digits);
        if (isdigit((unsigned char)*digits))
            return digits;
    }
    return NULL;
}

/* The last number that is neither a fraction nor the index of something within one save. */
static char *find_bare_number(char *name)
{
    static const char *const indexed[] = {"rank",   "shard", "part", "state", "states", "layer",
                                          "worker", "fp",    "bf",   "int",   "expert", "gpu",
                                          "fold",   "seed",  ".h",   NULL};
    char *found = NULL;
    for (char *at = name; *(at += strcspn(at, DIGITS));) {
        char *end = number_end(at);
        if (!is_fraction(at) && !follows_any(name, at, indexed))
            found = at;
        at = end;
    }
    return found;
}

struct save_name save_name_parse(const char *name)
{
    static const char *const saved[] = {"model", "weights",   "params", "save", "snapshot",
                                        "optim", "optimizer", ".",      NULL};
    struct save_name parsed = {.epoch = NO_STEP};
    parsed.number = step_in_name(name, &parsed.role);
    cut_scores(parsed.role);
    char *at;
    if (parsed.number == NO_STEP && (at = find_bare_number(parsed.role))) {
        parsed.doubtful = !follows_any(parsed.role, at, saved) && !find_epoch(parsed.role);
        parsed.number = cut_number(at);
    }
    if (parsed.number != NO_STEP && (at = find_epoch(parsed.role)))
        parsed.epoch = cut_number(at);
    return parsed;
}

/* The number that stood beside the one that counts the saves, with only a dash between them. */
struct paired_number {
    char *at; /* in the role, or NULL if there is none */
    bool comes_last;
};

static struct paired_number find_pair(const char *name, const struct save_name *parsed)
{
    char *role = parsed->role, *cut = role;
    while (*cut && *cut == name[cut - role])
        cut++;
    if (parsed->number == NO_STEP || parsed->epoch != NO_STEP || parsed->doubtful)
        return (struct paired_number){0};
    if (*cut && strchr("-_", *cut) && isdigit((unsigned char)cut[1]) &&
        !isalpha((unsigned char)*number_end(cut + 1)))
        return (struct paired_number){cut + 1, true};
    if (cut == role || !strchr("-_", cut[-1]))
        return (struct paired_number){0};
    char *start = cut - 1;
    while (start > role && isdigit((unsigned char)start[-1]))
        start--;
    bool is_whole = start < cut - 1 && (start == role || strchr("-_", start[-1]));
    return (struct paired_number){is_whole ? start : NULL};
}

static void note_distinct(json_t *set, int64_t number)
{
    AUTO_FREE char *key = xasprintf("%" PRId64, number);
    json_object_set_new_nocheck(set, key, json_true());
}

enum { SEEN_FILES, SEEN_HIGHEST, SEEN_PAIRED, SEEN_COUNTED };

void save_name_note_pair(json_t *pairs, const char *name)
{
    struct save_name parsed = save_name_parse(name);
    struct paired_number pair = find_pair(name, &parsed);
    if (pair.at) {
        int64_t number = cut_number(pair.at);
        json_t *seen = json_object_get(pairs, parsed.role);
        if (!seen)
            json_object_set_new_nocheck(pairs, parsed.role, seen = json_pack("[ii{}{}]", 0, 0));
        json_t *files = json_array_get(seen, SEEN_FILES);
        json_t *highest = json_array_get(seen, SEEN_HIGHEST);
        json_integer_set(files, json_integer_value(files) + 1);
        json_integer_set(highest, MAX(json_integer_value(highest), number));
        note_distinct(json_array_get(seen, SEEN_PAIRED), number);
        note_distinct(json_array_get(seen, SEEN_COUNTED), parsed.number);
    }
    free(parsed.role);
}

/* Ranks are numbered from 0 or 1 with few gaps, and several of them share one step. */
static bool counts_ranks(const json_t *seen, bool comes_last)
{
    size_t files = (size_t)json_integer_value(json_array_get(seen, SEEN_FILES));
    size_t highest = (size_t)json_integer_value(json_array_get(seen, SEEN_HIGHEST));
    return highest <= 2 * json_object_size(json_array_get(seen, SEEN_PAIRED)) &&
           (comes_last || files > json_object_size(json_array_get(seen, SEEN_COUNTED)));
}

struct save_name save_name_parse_among(const json_t *pairs, const char *name)
{
    struct save_name parsed = save_name_parse(name), paired = save_name_parse(name);
    struct paired_number pair = find_pair(name, &paired);
    int64_t number = pair.at ? cut_number(pair.at) : NO_STEP;
    const json_t *seen = pair.at ? json_object_get(pairs, paired.role) : NULL;
    if (!seen || counts_ranks(seen, pair.comes_last)) {
        free(paired.role);
        return parsed;
    }
    paired.epoch = pair.comes_last ? parsed.number : number;
    paired.number = pair.comes_last ? number : parsed.number;
    free(parsed.role);
    return paired;
}

char *save_role(const char *path)
{
    if (!strchr(path, '/'))
        return save_name_parse(path).role;
    char *role = role_in_checkpoint(path);
    if (starts_with(role, "global_step")) /* DeepSpeed's folder within a checkpoint */
        cut_number(role + strlen("global_step"));
    return role;
}

bool is_named_last(const char *name)
{
    static const char *const words[] = {"last", "latest", "current", "newest"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const char *at = strcasestr(name, words[i]);
        if (at && is_word_start(name, at))
            return true;
    }
    return false;
}

const char *cut_label(char *name)
{
    static const char *const labels[] = {"last", "latest", "best", "final"};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        char *at = strstr(name, labels[i]), *end = at ? at + strlen(labels[i]) : NULL;
        if (at && is_word_start(name, at) && !isalnum((unsigned char)*end)) {
            memmove(at, end, strlen(end) + 1);
            return labels[i];
        }
    }
    return NULL;
}
