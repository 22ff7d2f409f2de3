#include "sim/faults/fault_set.h"

#include "sim/base/parse.h"
#include "sim/history/record.h"

#define OP(name) (1U << FILE_OP_##name)
#define SPAN "<times: $count|for: $time|lasting: true>"

const struct fault_type fault_types[] = {
    {"kill", "faults", FAMILY_STOP, 8, "{kill: $victim, $moment}", SWEEP_VICTIMS},
    {"power_loss", "faults", FAMILY_POWER, 5, "{power_loss: $disk, $moment}", SWEEP_STATES},
    {"io_error", "faults", FAMILY_STOP, 3, "{io_error: $writer, times: <1|1|2|$count>, $moment}",
     SWEEP_CALLS, ~0U},
    {"disk_full", "faults", FAMILY_STOP, 1, "{disk_full: $writer, " SPAN ", $moment}", SWEEP_CALLS,
     OP(WRITE) | OP(MKDIR)},
    {"fsync_error", "faults", FAMILY_STOP, 2,
     "{fsync_error: $writer, times: <1|1|2|$count>, $moment}", SWEEP_CALLS, OP(SYNC)},
    {"sigterm", "faults", FAMILY_STOP, 2, "{sigterm: all, grace: $time, $moment}"},
    {"end_of_input", "faults", FAMILY_SURROUNDINGS, 1, "{end_of_input: all, $moment}"},
    {"second_job", "faults", FAMILY_SURROUNDINGS, 1, "{second_job: <same|fresh>, $moment}"},
    {"short_io", "faults", FAMILY_SURROUNDINGS, 1,
     "{short_io: $writer, bytes: <300|1000|4096>, times: $count, $moment}"},
    {"late_files", "faults", FAMILY_SURROUNDINGS, 2,
     "{late_files: $victim, delay: $time, $moment}"},
    {"clock_skew", "faults", FAMILY_SURROUNDINGS, 1,
     "{clock_skew: $writer, <behind|ahead>: <$time|1h>, $moment}"},
    {"slow_io", "faults", FAMILY_TIMING, 1, "{slow_io: $victim, delay: $time, " SPAN ", $moment}"},
    {"pause", "faults", FAMILY_TIMING, 2, "{pause: $role, for: $time, $moment}"},
    {"slow", "faults", FAMILY_TIMING, 1, "{slow: $role, factor: <3|10|100>, $moment}"},
    {"delay_messages", "faults", FAMILY_TIMING, 2,
     "{delay_messages: $victim, delay: $time, " SPAN ", $moment}"},
    {"drop_messages", "faults", FAMILY_MESSAGES, 1,
     "{drop_messages: $victim, times: $count, $moment}"},
    {"repeat_messages", "faults", FAMILY_MESSAGES, 1,
     "{repeat_messages: $victim, times: $count, $moment}"},
    {"damage", "before", FAMILY_DAMAGE, 2,
     "{damage: <remove|truncate|corrupt|stale>, checkpoint: $saved, shard: $shard}", SWEEP_FILES},
    {"move", "before", FAMILY_SURROUNDINGS, 1, "{move: $folder, to: $elsewhere}"},
    {"file_times", "before", FAMILY_SURROUNDINGS, 1, "{file_times: <equal|reversed|future>}"},
    {0},
};

const struct fault_type *fault_type_of(const struct node *entry)
{
    for (const struct fault_type *type = fault_types; type->name; type++)
        if (node_get(entry, type->name))
            return type;
    return NULL;
}

static int choose_one(const char *name, bool for_sweep, unsigned *types, struct error *error)
{
    struct nearest nearest = {.word = name};
    for (const struct fault_type *type = fault_types; type->name; type++) {
        nearest_offer(&nearest, type->name);
        if (strcmp(type->name, name) != 0)
            continue;
        if (for_sweep && type->sweep == SWEEP_NEVER)
            return fail(error, "a sweep has no use for %s; --seeds draws it", name);
        *types |= fault_type_bit(type);
        return 0;
    }
    return fail(error, "unknown fault '%s'; the nearest is '%s'", name, nearest.best);
}

int fault_types_choose(const char *names, bool for_sweep, unsigned *types, struct error *error)
{
    *types = 0;
    if (!names) {
        for (const struct fault_type *type = fault_types; type->name; type++)
            *types |= !for_sweep || type->sweep != SWEEP_NEVER ? fault_type_bit(type) : 0;
        return 0;
    }
    char *list = xstrdup(names);
    int status = 0;
    for (char *rest = list; rest && status == 0;) {
        const char *name = strsep(&rest, ",");
        status = choose_one(name + strspn(name, " "), for_sweep, types, error);
    }
    free(list);
    return status;
}
