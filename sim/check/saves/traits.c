/* Learning from uninterrupted runs what each part is. */
#include <fnmatch.h>
#include <math.h>

#include "sim/base/text.h"
#include "sim/check/saves/internal.h"

enum { MOST_TEXT_NUMBERS = 16 };

bool part_name_matches(const char *glob, const char *name)
{
    for (const char *at = name; *at; at++)
        if ((at == name || at[-1] == '/') && fnmatch(glob, at, FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

bool rules_waive(const struct save_rules *rules, const char *name)
{
    VEC_EACH (glob, &rules->ignored)
        if (part_name_matches(*glob, name))
            return true;
    return false;
}

static int by_name(const void *one, const void *other)
{
    return strcmp(((const struct part_traits *)one)->name,
                  ((const struct part_traits *)other)->name);
}

static struct part_traits *find(struct part_traits *items, size_t count, const char *name)
{
    return count ? bsearch(&(struct part_traits){name}, items, count, sizeof *items, by_name)
                 : NULL;
}

const struct part_traits *save_reference_traits(const struct save_reference *reference,
                                                const char *name)
{
    return find(reference->traits.items, reference->traits.count, name);
}

const struct part_traits *output_traits(const struct save_reference *reference, const char *name)
{
    return find(reference->output_traits.items, reference->output_traits.count, name);
}

/* The first and the last gap may be short, as with a save at the very start or end. */
bool counts_steadily(const number_series *series)
{
    const double *value = series->items;
    size_t count = series->count;
    if (count < 2 || value[count - 1] <= value[0])
        return false;
    double longest = 0;
    for (size_t i = 1; i < count; i++)
        longest = fmax(longest, value[i] - value[i - 1]);
    for (size_t i = 0; i < count; i++) {
        double gap = i ? value[i] - value[i - 1] : longest;
        if (value[i] != floor(value[i]) || gap < 0 || (gap != longest && i > 1 && i < count - 1))
            return false;
    }
    /* Two or three numbers that merely grow show little, so they must also start as a count does.
     */
    bool is_even = count > 2 && value[count - 1] - value[0] == longest * (double)(count - 1);
    bool starts_evenly = count > 2 && value[1] - value[0] == longest;
    return is_even || count > 4 || (starts_evenly && value[0] <= longest + 1) ||
           (value[0] <= 1 && value[1] - value[0] >= longest - 1) ||
           (count == 2 && value[0] >= longest - 1);
}

/*
 * Of a text in quotes. The label may go on with a file's extension, unless it is a bare number,
 * which must be all of the text or end a path.
 */
static bool ends_with_name(const char *text, const char *label)
{
    if (!*text || !strpbrk(label, "0123456789"))
        return false;
    bool is_number = !label[strspn(label, "0123456789")];
    for (const char *at = text; (at = strstr(at + 1, label));) {
        const char *rest = at + strlen(label);
        if (!is_number && *rest == '.')
            rest += strcspn(rest, " \\\"");
        if (strcmp(rest, "\"") == 0 && (!is_number || strchr("/\"", at[-1])))
            return true;
    }
    return false;
}

/* Of a short text file: whether all that changes in it are counters, as in a pointer to a save. */
static bool is_pointer(const struct save_reference *reference, const char *name)
{
    number_series series[MOST_TEXT_NUMBERS] = {0};
    bool pointer = true, names_saves = true;
    VEC_EACH (save, &reference->run.saves) {
        const struct saved_part *part = saved_find(save, name);
        if (!part)
            continue;
        const char *at = part->text ?: "";
        const char *label = strrchr(save->label, '/') ? strrchr(save->label, '/') + 1 : save->label;
        pointer &= part->text != NULL;
        names_saves &= ends_with_name(at, label);
        for (size_t i = 0; pointer && *(at += strcspn(at, "0123456789")); i++) {
            pointer = i < MOST_TEXT_NUMBERS;
            char *end;
            double value = (double)strtoull(at, &end, 10);
            if (pointer)
                VEC_PUSH(&series[i], value);
            at = end;
        }
    }
    bool counts = false;
    for (size_t i = 0; i < MOST_TEXT_NUMBERS; i++) {
        bool constant = true;
        VEC_EACH (value, &series[i])
            constant &= *value == series[i].items[0];
        pointer &= constant || counts_steadily(&series[i]);
        counts |= !constant;
        VEC_FREE(&series[i]);
    }
    return (pointer && counts) || names_saves;
}

static void learn_part(const struct save_reference *reference, struct part_traits *traits)
{
    const struct saved_part *first = NULL;
    number_series series = {0};
    VEC_EACH (save, &reference->run.saves) {
        const struct saved_part *part = saved_find(save, traits->name);
        if (!part)
            continue;
        first = first ?: part;
        /* A weight that starts as the integer 0, or a table that starts empty, is what it becomes.
         */
        traits->kind = part->kind;
        traits->count = part->count;
        traits->is_tensor = part->is_tensor;
        traits->changes |= part->digest != first->digest;
        traits->grows |= part->count != first->count && part->rank < 2 && part->kind != SAVED_BYTES;
        traits->is_read |= save->files.items[part->file].is_read;
        VEC_PUSH(&series, part->number);
    }
    traits->changes |= reference_count(reference) == 1;
    if (traits->kind == SAVED_INTEGER || traits->kind == SAVED_FLOAT)
        traits->is_counter = counts_steadily(&series);
    else if (traits->kind == SAVED_BYTES)
        traits->is_counter = is_pointer(reference, traits->name);
    traits->never_falls = traits->kind == SAVED_INTEGER && traits->changes;
    for (size_t i = 1; i < series.count; i++)
        traits->never_falls &= series.items[i] >= series.items[i - 1];
    traits->is_waived = rules_waive(&reference->rules, traits->name);
    VEC_FREE(&series);
}

/* Only keeps a clock from being taken for the weights. It is left out by being unstable. */
static bool looks_like_a_clock(const struct save_reference *reference,
                               const struct part_traits *traits)
{
    static const char *const hints[] = {"time", "elapsed", "seconds", "duration", "per_sec"};
    const char *last = strrchr(traits->name, '/') ?: traits->name;
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (strcasestr(last, hints[i]))
            return true;
    const struct saved_part *part = saved_find(reference_save(reference, 1), traits->name);
    return part && part->kind == SAVED_FLOAT && part->number > 1e9 && part->number < 1e10;
}

/* It changes from save to save whatever the weights do, so it must not pass for them. */
static bool looks_like_a_rate(const char *name)
{
    const char *last = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    return strcmp(last, "lr") == 0 || ends_with(last, "_lr") || ends_with(last, "learning_rate");
}

enum weight_tier { TIER_ARRAYS, TIER_FLOATS, TIER_INTEGERS, TIER_NONE };

/* A list that grows from save to save is a history, unless there is nothing better. */
static enum weight_tier tier_of(const struct part_traits *traits)
{
    if (traits->is_counter || traits->kind == SAVED_OTHER || traits->kind == SAVED_BYTES)
        return TIER_NONE;
    if (traits->kind == SAVED_FLOATS && !traits->grows)
        return TIER_ARRAYS;
    return traits->kind == SAVED_FLOATS || traits->kind == SAVED_FLOAT ? TIER_FLOATS
                                                                       : TIER_INTEGERS;
}

/* A name can keep a part from earning a pass. It never excuses a difference in it. */
static bool is_doubted(const struct save_reference *reference, const struct part_traits *traits)
{
    return tier_of(traits) != TIER_NONE &&
           (looks_like_a_rate(traits->name) ||
            (tier_of(traits) != TIER_ARRAYS && looks_like_a_clock(reference, traits)));
}

static bool shows_weights(const struct part_traits *traits)
{
    return traits->is_trained && traits->changes && !traits->is_doubted;
}

/* Which older saves a list still names may rightly change with a resume, so a restart must tell. */
static bool is_list_of_saves(const struct save_reference *reference, const char *name)
{
    VEC_EACH (save, &reference->run.saves) {
        const struct saved_part *part = saved_find(save, name);
        if (part && !save->files.items[part->file].lists_saves)
            return false;
    }
    return true;
}

/* Gives whether any of them changes. With `all`, files that no resume reads count too. */
static bool mark_trained(struct save_reference *reference, bool all)
{
    enum weight_tier best = TIER_NONE;
    VEC_EACH (traits, &reference->traits)
        if ((all || traits->is_read) && traits->changes && !traits->is_doubted &&
            tier_of(traits) < best)
            best = tier_of(traits);
    bool found = false;
    VEC_EACH (traits, &reference->traits) {
        enum weight_tier tier = tier_of(traits);
        /* One file that is never read is as likely a log as a checkpoint. */
        bool is_raw = traits->kind == SAVED_BYTES && !traits->is_counter &&
                      !is_list_of_saves(reference, traits->name) &&
                      (traits->is_read || reference_count(reference) > 1);
        traits->is_trained =
            (all || traits->is_read) && (tier == TIER_ARRAYS || is_raw ||
                                         (tier <= best && tier != TIER_NONE && traits->changes));
        found |= shows_weights(traits);
    }
    return found;
}

/* Of a part that no resume reads. A list may be a log, unless it is like a trained one. */
static bool is_trained_array(const struct save_reference *reference, const struct saved_part *part)
{
    if (part->kind != SAVED_FLOATS || part->is_tensor)
        return part->kind == SAVED_FLOATS;
    const char *last = strrchr(part->name, '/');
    VEC_EACH (traits, &reference->traits)
        if (traits->is_read && shows_weights(traits) && tier_of(traits) == TIER_ARRAYS &&
            traits->count == part->count && last && ends_with(traits->name, last))
            return true;
    return false;
}

static void mark_unread_tensors(struct save_reference *reference)
{
    VEC_EACH (save, &reference->run.saves)
        VEC_EACH (part, &save->parts) {
            struct part_traits *traits =
                find(reference->traits.items, reference->traits.count, part->name);
            if (!traits->is_trained && tier_of(traits) == TIER_ARRAYS)
                traits->is_trained = is_trained_array(reference, part);
            traits->is_export =
                !traits->is_read && !traits->grows && traits->changes && part_is_export(part);
        }
}

void save_reference_start(struct save_reference *reference, struct run_saves *run,
                          struct save_rules rules)
{
    *reference =
        (struct save_reference){rules, *run, .labels_are_stable = true, .count_is_stable = true};
    *run = (struct run_saves){0};
    VEC_EACH (save, &reference->run.saves)
        VEC_EACH (part, &save->parts)
            VEC_ADD(&reference->traits)->name = part->name;
    VEC_SORT(&reference->traits, by_name);
    size_t kept = 0;
    VEC_EACH (traits, &reference->traits)
        if (kept == 0 || by_name(traits, &reference->traits.items[kept - 1]) != 0)
            reference->traits.items[kept++] = *traits;
    reference->traits.count = kept;
    VEC_EACH (traits, &reference->traits) {
        learn_part(reference, traits);
        traits->is_doubted = is_doubted(reference, traits);
        traits->could_be_weights = !traits->is_doubted && part_could_be_weights(reference, traits);
    }
    if (!mark_trained(reference, false))
        mark_trained(reference, true);
    mark_unread_tensors(reference);
    VEC_EACH (part, &reference->run.outputs.parts)
        *VEC_ADD(&reference->output_traits) =
            (struct part_traits){part->name,
                                 part->kind,
                                 part->count,
                                 .changes = true,
                                 .could_be_weights = true,
                                 .is_export = part_is_export(part),
                                 .is_trained = is_trained_array(reference, part),
                                 .is_waived = rules_waive(&rules, part->name)};
}

static bool mark_unstable(const struct save_parts *expected, const struct save_parts *actual,
                          struct part_traits *items, size_t count, double tolerance)
{
    bool news = false;
    VEC_EACH (part, &expected->parts) {
        struct part_traits *traits = find(items, count, part->name);
        const struct saved_part *again = saved_find(actual, part->name);
        if (!traits->is_unstable && !(again && saved_parts_agree(part, again, tolerance)))
            news = traits->is_unstable = true;
    }
    return news;
}

bool save_reference_add(struct save_reference *reference, const struct run_saves *run)
{
    const struct run_saves *own = &reference->run;
    double tolerance = reference->rules.tolerance;
    bool news = mark_unstable(&own->outputs, &run->outputs, reference->output_traits.items,
                              reference->output_traits.count, tolerance);
    if (run->saves.count != own->saves.count && reference->count_is_stable) {
        reference->count_is_stable = false;
        news = true;
    }
    for (size_t i = 0; i < own->saves.count && i < run->saves.count; i++) {
        news |= mark_unstable(&own->saves.items[i], &run->saves.items[i], reference->traits.items,
                              reference->traits.count, tolerance);
        if (reference->labels_are_stable &&
            strcmp(own->saves.items[i].label, run->saves.items[i].label) != 0) {
            reference->labels_are_stable = false;
            news = true;
        }
    }
    return news;
}

void save_reference_free(struct save_reference *reference)
{
    run_saves_free(&reference->run);
    VEC_FREE(&reference->traits);
    VEC_FREE(&reference->output_traits);
}

bool save_reference_has_weights(const struct save_reference *reference)
{
    VEC_EACH (traits, &reference->traits)
        if (shows_weights(traits) && traits->could_be_weights)
            return true;
    return false;
}

bool save_reference_compares_all(const struct save_reference *reference)
{
    VEC_EACH (traits, &reference->traits)
        if (shows_weights(traits) && traits->is_unstable && !traits->is_waived)
            return false;
    return save_reference_has_weights(reference) && save_reference_is_deterministic(reference);
}

/* A file of no known format that is no short text, such as a stamp, may hold the weights. */
static bool has_unstable_binary(const struct save_reference *reference)
{
    VEC_EACH (save, &reference->run.saves)
        VEC_EACH (part, &save->parts) {
            const struct part_traits *traits = save_reference_traits(reference, part->name);
            if (part->kind == SAVED_BYTES && !part->text && shows_weights(traits) &&
                traits->is_unstable && !traits->is_waived)
                return true;
        }
    return false;
}

/* A learning rate stays stable when the weights do not, and a timing is unstable when they are. */
bool save_reference_is_deterministic(const struct save_reference *reference)
{
    uint64_t stable[2] = {0}, unstable[2] = {0};
    bool has_array = false;
    VEC_EACH (traits, &reference->traits)
        if (shows_weights(traits) && !traits->is_waived) {
            (traits->is_unstable ? unstable : stable)[traits->kind == SAVED_BYTES] += traits->count;
            has_array |= tier_of(traits) == TIER_ARRAYS;
        }
    bool by_bytes = stable[0] + unstable[0] <= MOST_TEXT_NUMBERS && unstable[0] == 0 &&
                    (stable[0] == 0 || unstable[1] > 4096 ||
                     (!has_array && unstable[1] > 0 && has_unstable_binary(reference)));
    return !reference->rules.skips_trained &&
           (unstable[by_bytes] == 0 || stable[by_bytes] > unstable[by_bytes]);
}

char *save_reference_name(const struct save_reference *reference, int save)
{
    if (save <= 0)
        return xstrdup(reference->rules.inherits && save == 0 ? "the initial checkpoint"
                                                              : "the start");
    return xasprintf("save %d (%s)", save, reference_save(reference, save)->label);
}
