/* Files that each rank of a job writes under its own number, as optim_rank3.pt. */
#include <inttypes.h>
#include <sys/param.h>

#include "sim/inspect/weights.h"

/* What the file is called on every rank. The caller frees it. */
static char *without_ranks(const char *path)
{
    char *name = xstrdup(path);
    for (char *at = name; (at = strstr(at, "rank"));) {
        at += strlen("rank");
        const char *end = at + strspn(at, "-_0123456789");
        memmove(at, end, strlen(end) + 1);
    }
    return name;
}

/* The files whose optimizer is behind another rank's, each with that rank's count. */
static json_t *find_slow_ranks(const struct found_checkpoint *checkpoint)
{
    json_t *highest = json_object(), *slow = json_object();
    for (int pass = 0; pass < 2; pass++) {
        VEC_EACH (counter, &checkpoint->counters) {
            if (counter->kind != COUNTS_UPDATES)
                continue;
            AUTO_FREE char *name = without_ranks(counter->file);
            json_int_t most = json_integer_value(json_object_get(highest, name));
            if (counter->value > most)
                json_object_set_new_nocheck(highest, name, json_integer(counter->value));
            else if (pass && counter->value < most)
                json_object_set_new_nocheck(slow, counter->file, json_integer(most));
        }
    }
    json_decref(highest);
    return slow;
}

static bool has_slow_ranks(const struct found_checkpoint *checkpoint)
{
    json_t *slow = find_slow_ranks(checkpoint);
    bool found = json_object_size(slow);
    json_decref(slow);
    return found;
}

void check_rank_updates(struct survey *survey)
{
    const struct found_checkpoint *first = survey->checkpoints.items, *last = survey_newest(survey);
    VEC_EACH (checkpoint, &survey->checkpoints) {
        json_t *slow = find_slow_ranks(checkpoint), *most;
        const char *file;
        /* Ranks with uneven inputs differ in every save. DeepSpeed's never do. */
        bool uneven =
            json_object_size(slow) && ((checkpoint > first && has_slow_ranks(checkpoint - 1)) ||
                                       (checkpoint < last && has_slow_ranks(checkpoint + 1)));
        json_object_foreach (slow, file, most)
            if ((!uneven || ends_with(file, "_optim_states.pt")) &&
                !problems_name(&checkpoint->problems, file))
                problem_add(&checkpoint->problems, READ_MIXED, file, NO_SHARD,
                            "has made %" PRId64 " updates, but another rank has made %" PRId64,
                            counter_in(checkpoint, file, COUNTS_UPDATES),
                            (int64_t)json_integer_value(most));
        json_decref(slow);
    }
}

/* Where the rank's number is in the file's own name; or NULL. */
static const char *find_rank(const char *path)
{
    const char *at = strstr(path_last_name(path), "rank");
    at = at ? at + strlen("rank") : "";
    at += *at == '_' || *at == '-';
    return *at >= '0' && *at <= '9' ? at : NULL;
}

/* `ranks` are those that have a file like `example`. Some jobs save on one rank, or on one of each
 * machine, so a rank is missed only if most have a file, and those are not evenly spaced. */
static void require_others(struct survey *survey, struct found_checkpoint *checkpoint,
                           const char *example, const json_t *ranks)
{
    int64_t present = (int64_t)json_array_size(ranks), count = 0, spacing = 0;
    for (int64_t i = 0; i < present; i++) {
        int64_t rank = json_integer_value(json_array_get(ranks, i));
        count = MAX(count, rank + 1);
        for (int64_t rest; rank; spacing = rank, rank = rest) /* Euclid's algorithm */
            rest = spacing % rank;
    }
    int64_t stated = MIN(counter_in(checkpoint, example, SETS_PROCESSES), MAX_RANKS);
    if (count == 1 || stated == present || (present > 2 && spacing > 1))
        return;
    count = MAX(count, stated);
    if (2 * present + (count == stated) <= count)
        return;
    const char *start = find_rank(example), *end = start + strspn(start, "0123456789");
    int width = *start == '0' ? (int)(end - start) : 1;
    for (int64_t rank = 0; rank < count; rank++)
        require_file(survey, checkpoint, "that rank has nothing to load", "%.*s%0*" PRId64 "%s",
                     (int)(start - example), example, width, rank, end);
}

void require_every_rank(struct survey *survey, struct found_checkpoint *checkpoint)
{
    json_t *kinds = json_object(), *kind; /* by the name without a rank: one path, and the ranks */
    const char *name;
    VEC_EACH (path, &checkpoint->files) {
        const char *start = find_rank(*path), *end = start;
        int64_t rank = start ? take_number(&end) : -1;
        if (rank < 0 || rank >= MAX_RANKS ||
            strstr(*path, "mp_rank_")) /* DeepSpeed states its own */
            continue;
        AUTO_FREE char *key = xasprintf("%.*s%s", (int)(start - *path), *path, end);
        if (!(kind = json_object_get(kinds, key)))
            json_object_set_new_nocheck(kinds, key,
                                        kind = json_pack("[o[]]", json_string_nocheck(*path)));
        json_array_append_new(json_array_get(kind, 1), json_integer(rank));
    }
    json_object_foreach (kinds, name, kind)
        require_others(survey, checkpoint, json_string_value(json_array_get(kind, 0)),
                       json_array_get(kind, 1));
    json_decref(kinds);
}
