/*
 * Which parts could depend on the weights, so that their agreeing can earn a pass. A job that never
 * saves its model still saves rates, generators and positions, and those agree after any resume.
 * So a part needs a reason to be believed: its size, its name, or values that no schedule has.
 */
#include <math.h>

#include "sim/base/text.h"
#include "sim/check/saves/internal.h"
#include "sim/check/saves/printed.h"
#include "sim/check/saves/words.h"

enum { MOST_SCHEDULES = 3, TWISTER_WORDS = 624 };

static bool is_near(double one, double other)
{
    return fabs(one - other) <= 1e-5 * fmax(fabs(one), fabs(other));
}

/* A rate is never negative. Above 1 it only falls, or else changes by a fixed sum or factor. */
static bool could_be_a_schedule(const number_series *series)
{
    const double *value = series->items;
    bool is_small = true, falls = true, adds = true, multiplies = true;
    for (size_t i = 0; i < series->count; i++) {
        if (value[i] < 0)
            return false;
        is_small &= !(value[i] > 1);
        falls &= i < 1 || !(value[i] > value[i - 1]);
        adds &= i < 2 || is_near(value[i] + value[i - 2], 2 * value[i - 1]);
        multiplies &= i < 2 || is_near(value[i] * value[i - 2], value[i - 1] * value[i - 1]);
    }
    return is_small || falls || adds || multiplies;
}

static bool varies(const number_series *series)
{
    VEC_EACH (value, series)
        if (*value != series->items[0])
            return true;
    return false;
}

/* What is known of the elements of a short list that came before. */
struct element_tally {
    size_t count;
    double growth; /* of the first, over the run */
    bool is_uneven;
};

/* The rates of several groups change by one factor, and few jobs have four schedules. */
static bool is_no_schedule(const number_series *series, struct element_tally *tally)
{
    double growth = series->items[series->count - 1] / series->items[0];
    tally->growth = tally->count++ ? tally->growth : growth;
    tally->is_uneven |= !is_near(growth, tally->growth);
    return !could_be_a_schedule(series) || (tally->count > MOST_SCHEDULES && tally->is_uneven);
}

static bool has_element_of_no_schedule(const struct save_reference *reference,
                                       const struct part_traits *traits)
{
    struct element_tally tally = {0};
    bool found = false;
    for (uint64_t i = 0; i < traits->count && !found; i++) {
        number_series series = {0};
        VEC_EACH (save, &reference->run.saves) {
            const struct saved_part *part = saved_find(save, traits->name);
            if (part && part->values && i < part->count)
                VEC_PUSH(&series, part->values[i]);
        }
        found = varies(&series) && !counts_steadily(&series) && is_no_schedule(&series, &tally);
        VEC_FREE(&series);
    }
    return found;
}

/* One place in a short text file, through all the saves. */
struct text_column {
    number_series series;
    enum word_meaning meaning;
    bool has_fraction;
};

/* A whole number without a name is believed, since a text can hold weights in no other way. */
static bool column_could_be_weights(const struct text_column *column, enum word_meaning of_file,
                                    struct element_tally *tally)
{
    enum word_meaning meaning = column->meaning ?: of_file;
    if (!varies(&column->series) || counts_steadily(&column->series))
        return false;
    return meaning ? meaning_follows_weights(meaning)
                   : !column->has_fraction || is_no_schedule(&column->series, tally);
}

/* What cannot be read as a few numbers is believed, unless it is named as other state. */
static bool bytes_could_be_weights(const struct save_reference *reference, const char *name,
                                   enum word_meaning meaning)
{
    VEC(struct text_column) columns = {0};
    bool is_opaque = false, has_varying = false, found = false;
    VEC_EACH (save, &reference->run.saves) {
        const struct saved_part *part = saved_find(save, name);
        printed_numbers numbers = {0};
        text_numbers(part && part->text ? part->text : "", &numbers);
        is_opaque |=
            part && (numbers.count == 0 || (columns.count && numbers.count != columns.count));
        for (size_t i = 0; i < numbers.count; i++) {
            const struct printed_number *number = &numbers.items[i];
            struct text_column *column = i < columns.count ? &columns.items[i] : VEC_ADD(&columns);
            VEC_PUSH(&column->series, number->value);
            column->meaning = words_meaning(number->label, number->label_length);
            column->has_fraction |= !number->is_whole;
        }
        VEC_FREE(&numbers);
    }
    struct element_tally tally = {0};
    VEC_EACH (column, &columns) {
        found |=
            column_could_be_weights(column, columns.count == 1 ? meaning : WORD_UNKNOWN, &tally);
        has_varying |= varies(&column->series) && !counts_steadily(&column->series);
        VEC_FREE(&column->series);
    }
    VEC_FREE(&columns);
    return is_opaque || !has_varying ? meaning != WORD_OTHER : found;
}

/*
 * A file's name says little of one value among several, since model.pt holds the rates too. A name
 * such as step-N.pt, or epoch-N/, says nothing at all.
 */
static enum word_meaning meaning_of(const struct save_reference *reference, const char *name)
{
    const char *inner = name;
    VEC_EACH (save, &reference->run.saves) {
        const struct saved_part *part = saved_find(save, name);
        const char *file = part ? save->files.items[part->file].name : "";
        if (part && starts_with(name, file))
            inner = name + strlen(file);
    }
    enum word_meaning own = words_meaning(inner, strlen(inner));
    enum word_meaning of_file = words_meaning(name, inner - name);
    if (own || of_file == WORD_PROGRESS)
        return own;
    bool is_named = inner[strspn(inner, "/0123456789")];
    return is_named && of_file != WORD_OTHER ? WORD_UNKNOWN : of_file;
}

/* A Mersenne Twister keeps its spare normal deviate beside its array of words. */
static bool is_beside_a_generator(const struct save_reference *reference, const char *name)
{
    size_t parent = strrchr(name, '/') ? strrchr(name, '/') + 1 - name : 0;
    VEC_EACH (other, &reference->traits)
        if (other->kind == SAVED_INTEGERS && other->count >= TWISTER_WORDS &&
            other->count <= TWISTER_WORDS + 1 && strncmp(other->name, name, parent) == 0)
            return true;
    return false;
}

bool part_could_be_weights(const struct save_reference *reference, const struct part_traits *traits)
{
    enum word_meaning meaning = meaning_of(reference, traits->name);
    if (traits->kind == SAVED_BYTES)
        return bytes_could_be_weights(reference, traits->name, meaning);
    if (meaning_follows_weights(meaning))
        return true;
    if (traits->kind == SAVED_FLOATS && !traits->grows)
        return traits->count > FEW_VALUES || traits->is_tensor ||
               has_element_of_no_schedule(reference, traits);
    return traits->kind == SAVED_FLOAT && !meaning &&
           has_element_of_no_schedule(reference, traits) &&
           !is_beside_a_generator(reference, traits->name);
}

bool part_is_export(const struct saved_part *part)
{
    enum word_meaning meaning = words_meaning(part->name, strlen(part->name));
    if (words_name_a_log(part->name))
        return false;
    if (meaning == WORD_LOSS)
        return part->kind == SAVED_FLOAT && words_name_held_out(part->name, strlen(part->name));
    size_t floats =
        part->kind == SAVED_FLOATS || part->kind == SAVED_FLOAT ? part->count : part->fractions;
    const char *own = strrchr(part->name, '/') ?: part->name;
    bool is_named = words_include(own, strlen(own), " w weight param ema model ");
    return part->is_binary || floats > (is_named ? 0 : FEW_VALUES);
}

bool save_reference_line_tells(const struct save_reference *reference, const char *line)
{
    AUTO_FREE char *rest = xstrdup(line);
    printed_numbers numbers = {0};
    text_numbers(line, &numbers);
    VEC_EACH (number, &numbers)
        VEC_EACH (traits, &reference->traits) {
            const char *slash = strrchr(traits->name, '/');
            AUTO_FREE char *word = xasprintf(" %s ", slash ? slash + 1 : traits->name);
            if (!traits->could_be_weights &&
                words_include(number->label, number->label_length, word) &&
                !meaning_follows_weights(words_meaning(number->label, number->label_length)))
                memset(rest + (number->label - line) + number->label_length, ' ', number->length);
        }
    VEC_FREE(&numbers);
    return text_is_precise(rest);
}
