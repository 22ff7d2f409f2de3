/* Digests tell whether two parts are equal. Only if they are not are the elements set side by side,
 * a window at a time, to find how far apart they are. */
#include <math.h>
#include <sys/param.h>

#include "sim/formats/elements.h"

#define WINDOW_ELEMENTS ((uint64_t)1 << 21)

typedef VEC(uint64_t) row_ids;

struct element_window {
    const struct element_type *type;
    const row_ids *ids; /* sorted; a table's rows take their places in this order */
    uint64_t first, end;
    double *numbers;
    uint64_t filled;
};

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static int note_id(void *context, struct element_run *run)
{
    if (run->keyed)
        VEC_PUSH((row_ids *)context, run->key);
    return 0;
}

static bool list_ids(struct folder *folder, const struct part *part, row_ids *ids)
{
    struct error ignored; /* the parts then differ, by an unknown amount */
    VEC_EACH (piece, &part->pieces)
        if (piece->has_ids && piece_stream(folder, part, piece, note_id, ids, &ignored) < 0)
            return false;
    VEC_SORT(ids, compare_ids);
    return true;
}

/* Whether both parts have the same ids, each once. Parts that are not tables have none. */
static bool match_ids(struct folder *folders[2], const struct part *parts[2], row_ids *ids)
{
    row_ids others = {0};
    bool same = list_ids(folders[0], parts[0], ids) && list_ids(folders[1], parts[1], &others) &&
                ids->count == others.count;
    for (size_t i = 0; same && i < ids->count; i++)
        same = ids->items[i] == others.items[i] && (!i || ids->items[i] != ids->items[i - 1]);
    VEC_FREE(&others);
    return same;
}

static int fill_from_run(void *context, struct element_run *run)
{
    struct element_window *window = context;
    const struct element_type *type = window->type;
    uint64_t count = (run->bytes.end - run->bytes.at) / run->width;
    if (run->keyed) {
        const row_ids *ids = window->ids;
        const uint64_t *id =
            ids->count ? bsearch(&run->key, ids->items, ids->count, sizeof *id, compare_ids) : NULL;
        if (!id)
            return 0;
        run->first = (id - ids->items) * count;
    }
    if (!run->step || run->first >= window->end)
        return 0;
    uint64_t from = run->first < window->first ? howmany(window->first - run->first, run->step) : 0;
    uint64_t to = MIN(count, howmany(window->end - run->first, run->step));
    if (from >= to)
        return 0;
    run->bytes.end = run->bytes.at + to * run->width;
    run->bytes.at += from * run->width;
    uint64_t place = run->first + from * run->step - window->first;
    while (run->bytes.at < run->bytes.end) {
        uint64_t bits[BATCH_BYTES];
        int taken = run_take(run, type->width, bits);
        TRY(taken);
        for (int i = 0; i < taken; place += run->step)
            for (size_t j = 0; j < type->numbers; j++)
                window->numbers[place * type->numbers + j] = element_number(type, bits[i++]);
    }
    window->filled += to - from;
    return 0;
}

/* Spares decoding a chunk that lies wholly before or after the window. */
static bool may_reach(const struct part *part, const struct part_piece *piece,
                      const struct element_window *window)
{
    if (piece->has_ids || piece->start.count != part->shape.count ||
        piece->extent.count != part->shape.count)
        return true;
    uint64_t first = 0, last = 0;
    for (size_t i = 0; i < part->shape.count; i++) {
        first = first * part->shape.items[i] + piece->start.items[i];
        last = last * part->shape.items[i] + piece->start.items[i] + piece->extent.items[i] - 1;
    }
    return first < window->end && last >= window->first;
}

static bool fill(struct folder *folder, const struct part *part, struct element_window *window)
{
    struct error ignored; /* the parts then differ, by an unknown amount */
    window->filled = 0;
    VEC_EACH (piece, &part->pieces)
        if (may_reach(part, piece, window) &&
            piece_stream(folder, part, piece, fill_from_run, window, &ignored) < 0)
            return false;
    return window->filled == window->end - window->first;
}

struct element_gap {
    double tolerance, largest;
    bool exceeded;
};

static void widen(struct element_gap *gap, double a, double b)
{
    if (a == b || (isnan(a) && isnan(b)))
        return;
    bool finite = isfinite(a) && isfinite(b);
    double apart = finite ? fabs(a - b) : INFINITY;
    gap->largest = fmax(gap->largest, apart);
    gap->exceeded |= !finite || apart > gap->tolerance * fmax(1, fmax(fabs(a), fabs(b)));
}

/* False if the elements cannot be matched by their places, or the rows by their ids. */
static bool measure(struct folder *folders[2], const struct part *parts[2], struct element_gap *gap)
{
    const struct element_type *type = element_type_of(parts[0]);
    uint64_t count;
    if (!type || type != element_type_of(parts[1]) ||
        count_elements(parts[0]->shape.items, parts[0]->shape.count, &count) < 0 || !count)
        return false;
    size_t room = MIN(count, WINDOW_ELEMENTS) * type->numbers;
    double *numbers = xcalloc(2 * room, sizeof *numbers);
    row_ids ids = {0};
    bool matched = match_ids(folders, parts, &ids);
    for (uint64_t first = 0; matched && first < count; first += WINDOW_ELEMENTS) {
        uint64_t size = MIN(count - first, WINDOW_ELEMENTS);
        for (size_t side = 0; matched && side < 2; side++)
            matched = fill(
                folders[side], parts[side],
                &(struct element_window){type, &ids, first, first + size, numbers + side * room});
        for (size_t i = 0; matched && i < size * type->numbers; i++)
            widen(gap, numbers[i], numbers[room + i]);
    }
    VEC_FREE(&ids);
    free(numbers);
    return matched;
}

static char *both(const char *first, const char *second)
{
    return xasprintf("%s, then %s", first, second);
}

static bool values_differ(struct folder *folders[2], double tolerance,
                          struct difference *difference)
{
    const struct part *parts[2] = {difference->first, difference->second};
    struct part_value *values = difference->values;
    struct error error;
    if (part_evaluate(folders[0], parts[0], &values[0], &error) < 0 ||
        part_evaluate(folders[1], parts[1], &values[1], &error) < 0) {
        difference->kind = DIFFERS_UNREADABLE;
        difference->detail = xstrdup(error.text);
        return true;
    }
    if (values[0].digest == values[1].digest)
        return false;
    struct element_gap gap = {tolerance};
    bool numbers = values[0].has_number && values[1].has_number;
    if (numbers)
        widen(&gap, values[0].number, values[1].number);
    if (numbers || measure(folders, parts, &gap)) {
        if (tolerance > 0 && !gap.exceeded && part_holds_floats(parts[0]) &&
            part_holds_floats(parts[1]))
            return false;
        /* Integers of over 53 bits can differ by less than a double shows. */
        difference->largest = gap.largest > 0 ? gap.largest : NAN;
    }
    difference->kind = DIFFERS_IN_VALUES;
    if (!numbers && !isnan(difference->largest))
        difference->detail = xasprintf("by up to %g", difference->largest);
    else if (strcmp(values[0].text, values[1].text) != 0)
        difference->detail = both(values[0].text, values[1].text);
    return true;
}

static const char *type_name(const struct part *part)
{
    return part->kind == PART_LIST ? "list" : part->dtype;
}

bool part_differs(struct folder *first_folder, const struct part *first,
                  struct folder *second_folder, const struct part *second, double tolerance,
                  struct difference *difference)
{
    *difference =
        (struct difference){first->name, .first = first, .second = second, .largest = NAN};
    if (first->kind != second->kind ||
        (first->kind == PART_TENSOR && strcmp(first->dtype, second->dtype) != 0)) {
        difference->kind = DIFFERS_IN_TYPE;
        difference->detail = both(type_name(first), type_name(second));
        return true;
    }
    char *shapes[2] = {shape_text(&first->shape), shape_text(&second->shape)};
    bool reshaped = first->kind != PART_BYTES && strcmp(shapes[0], shapes[1]) != 0;
    if (reshaped) {
        difference->kind = DIFFERS_IN_SHAPE;
        difference->detail = both(shapes[0], shapes[1]);
    }
    free(shapes[0]);
    free(shapes[1]);
    return reshaped ||
           values_differ((struct folder *[]){first_folder, second_folder}, tolerance, difference);
}

struct comparison parts_compare(struct folder *first_folder, const part_list *first,
                                struct folder *second_folder, const part_list *second,
                                double tolerance)
{
    struct comparison comparison = {0};
    const struct part *a = first->items, *b = second->items;
    for (size_t i = 0, j = 0; i < first->count || j < second->count;) {
        int order = i == first->count ? 1 : j == second->count ? -1 : strcmp(a[i].name, b[j].name);
        struct difference found;
        if (order < 0)
            found = (struct difference){a[i].name, DIFFERS_ONLY_IN_FIRST, .first = &a[i],
                                        .largest = NAN};
        else if (order > 0)
            found = (struct difference){b[j].name, DIFFERS_ONLY_IN_SECOND, .second = &b[j],
                                        .largest = NAN};
        if (order || part_differs(first_folder, &a[i], second_folder, &b[j], tolerance, &found))
            VEC_PUSH(&comparison.differences, found);
        else
            comparison.same++;
        i += order <= 0;
        j += order >= 0;
    }
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    VEC_EACH (difference, &comparison->differences)
        free(difference->detail);
    VEC_FREE(&comparison->differences);
}
