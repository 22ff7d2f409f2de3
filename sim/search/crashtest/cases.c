/*
 * Chooses the cases of each fault. Saves repeat, so every kind of operation is tried in the last,
 * which has others to lose and must not be lost in silence. The first save, which has nothing to
 * fall back on, and one in the middle, after which the job goes on, get a sample.
 */
#include "sim/search/crashtest/cases.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "runtime/base/clock.h"
#include "runtime/base/rng.h"
#include "sim/base/fs.h"
#include "sim/base/parse.h"
#include "sim/base/text.h"
#include "sim/search/crashtest/plan.h"

#define OP(name) (1U << FILE_OP_##name)
#define TAKES_ROOM (OP(MKDIR) | OP(CREATE) | OP(WRITE))
#define CHANGES (TAKES_ROOM | OP(RENAME) | OP(UNLINK) | OP(RMDIR))
#define LOADS (OP(OPEN) | OP(READ))

enum { MOST_LINE_KINDS = 3, MOST_OUTPUT_BYTES = 16 << 20 };

struct chooser {
    const struct case_sources *sources;
    enum tried_fault fault;
    fault_cases *cases;
    const struct real_launch *plain;
    int saves, middle, roles;
    seen_ops ops;
    bool crosses; /* the operations are those of a run under cross_device, and so are the cases */
};

static int count_saves(const struct real_launch *launch)
{
    int count = 0;
    VEC_EACH (save, &launch->saves)
        count += save->has_main;
    return count;
}

static const struct real_save *nth_save(const struct real_launch *launch, int number)
{
    VEC_EACH (save, &launch->saves)
        if (save->has_main && --number == 0)
            return save;
    return NULL;
}

int case_middle_save(const struct run *plain)
{
    return MAX(count_saves(plain->real->launches.items) - 1, 1);
}

/* Takes over both texts. */
static struct fault_case *add_case(struct chooser *chooser, uint64_t kind, char *what,
                                   char *launches)
{
    VEC_PUSH(chooser->cases, {chooser->fault, kind, printable(what), launches});
    free(what);
    return &chooser->cases->items[chooser->cases->count - 1];
}

static bool is_among(const struct chooser *chooser, const struct seen_op *op, unsigned ops)
{
    const struct record *record = op->record;
    return ops >> record->op & 1 && record->result == 0 &&
           !plan_ignores(chooser->sources->options, record->name ?: record->path);
}

static uint64_t kind_of(const struct seen_op *op)
{
    return rng_derive(rng_derive(path_shape(op->record->path), op->record->op), op->record->role);
}

static bool is_new(struct digest_map *seen, uint64_t kind)
{
    bool is_missing = !digest_map_find(seen, kind);
    digest_map_put(seen, kind, 0);
    return is_missing;
}

/* The first of each kind. A sample takes all files as one kind, and adds the last operation. */
static void pick_in_save(const struct chooser *chooser, int save, unsigned ops, bool is_sample,
                         seen_ops *picked)
{
    struct digest_map seen = {0};
    const struct seen_op *last = NULL;
    bool is_exhaustive = chooser->sources->options->exhaustive;
    VEC_EACH (op, &chooser->ops) {
        if (op->save != save || !is_among(chooser, op, ops))
            continue;
        last = op;
        if (is_exhaustive || is_new(&seen, is_sample ? op->record->op : kind_of(op))) {
            VEC_PUSH(picked, *op);
            last = NULL;
        }
    }
    if (last)
        VEC_PUSH(picked, *last);
    digest_map_free(&seen);
}

static void pick(const struct chooser *chooser, unsigned ops, unsigned sampled, seen_ops *picked)
{
    for (int save = 1; save <= chooser->saves; save++)
        if (save == 1 || save >= chooser->middle || chooser->sources->options->exhaustive) {
            bool is_sample = save < chooser->saves && !chooser->sources->options->exhaustive;
            pick_in_save(chooser, save, is_sample ? sampled : ops, is_sample, picked);
        }
}

/* The fault is a YAML mapping without its braces and its moment. */
static struct fault_case *add_at_op(struct chooser *chooser, const struct seen_op *op,
                                    const char *deed, const char *fault)
{
    AUTO_FREE char *moment = seen_op_moment(op);
    AUTO_FREE char *who = chooser->roles > 1 ? xasprintf(" by rank %d", op->record->role) : NULL;
    int place = op->save == chooser->saves ? 2 : op->save > 1;
    return add_case(chooser, rng_derive(op->record->op, place),
                    xasprintf("%s%s at the %s of %s%s, in save %d",
                              chooser->crosses ? "with TMPDIR on another file system, " : "", deed,
                              file_op_names[op->record->op], op->record->path, who ?: "", op->save),
                    xasprintf("[{faults: [%s{%s, %s}]}, {}]",
                              chooser->crosses ? "{cross_device: all}, " : "", fault, moment));
}

static void choose_lone_kills(struct chooser *chooser)
{
    seen_ops picked = {0};
    pick(chooser, CHANGES, OP(WRITE), &picked);
    VEC_EACH (op, &picked) {
        AUTO_FREE char *fault = xasprintf("kill: worker/%d, alone: true", op->record->role);
        add_at_op(chooser, op, "one process is killed, while the others go on,", fault);
    }
    VEC_FREE(&picked);
}

static void choose_full_disks(struct chooser *chooser)
{
    seen_ops picked = {0};
    pick(chooser, TAKES_ROOM, OP(WRITE), &picked);
    VEC_EACH (op, &picked) {
        int64_t room = op->record->op == FILE_OP_WRITE ? op->record->bytes / 2 : 0;
        AUTO_FREE char *bytes = room ? xasprintf(", after_bytes: %" PRId64, room) : NULL;
        AUTO_FREE char *fault = xasprintf("disk_full: worker/%d%s", op->record->role, bytes ?: "");
        add_at_op(chooser, op, "the disk is full", fault)->stops_as_a_kill =
            !room && !chooser->crosses;
    }
    VEC_FREE(&picked);
}

static char *io_error_at(const struct seen_op *op)
{
    return xasprintf("io_error: worker/%d, ops: [%s]", op->record->role,
                     file_op_names[op->record->op]);
}

static void choose_load_errors(struct chooser *chooser)
{
    seen_ops ops = {0};
    struct digest_map seen = {0};
    seen_ops_list(chooser->sources->resumed, 1, &ops);
    VEC_EACH (op, &ops) {
        if (op->save || !is_among(chooser, op, LOADS) || !is_new(&seen, kind_of(op)))
            continue;
        AUTO_FREE char *moment = seen_op_moment(op), *fault = io_error_at(op);
        struct fault_case *added = add_case(
            chooser, op->record->op,
            xasprintf("EIO at the %s of %s, in a resume from save %d",
                      file_op_names[op->record->op], op->record->path, chooser->middle),
            xasprintf("[{faults: [{kill: all, after_save: %d}]}, {faults: [{%s, %s}]}, {}]",
                      chooser->middle, fault, moment));
        added->struck = 1;
        added->is_quick = added->stops_as_a_kill = true;
    }
    digest_map_free(&seen);
    VEC_FREE(&ops);
}

static void choose_io_errors(struct chooser *chooser)
{
    if (!chooser->crosses)
        choose_load_errors(chooser);
    seen_ops picked = {0};
    pick(chooser, LOADS | OP(CREATE) | OP(WRITE) | OP(SYNC), OP(WRITE), &picked);
    VEC_EACH (op, &picked) {
        AUTO_FREE char *fault = io_error_at(op);
        add_at_op(chooser, op, "EIO", fault)->stops_as_a_kill = !chooser->crosses;
    }
    VEC_FREE(&picked);
}

static void choose_crossings(struct chooser *chooser)
{
    if (!chooser->sources->crossing)
        return;
    chooser->crosses = true;
    VEC_FREE(&chooser->ops);
    seen_ops_list(chooser->sources->crossing, 0, &chooser->ops);
    seen_ops picked = {0};
    pick(chooser, CHANGES, OP(WRITE), &picked);
    VEC_EACH (op, &picked)
        add_at_op(chooser, op, "the job is killed", "kill: all");
    add_case(chooser, 0, xstrdup("TMPDIR is on another file system"),
             xstrdup("[{faults: [{cross_device: all}]}, {}]"))
        ->is_quick = true;
    VEC_FREE(&picked);
    /* A move has now become a copy, whose writes can fail. */
    if (chooser->sources->options->faults >> TRY_DISK_FULL & 1)
        choose_full_disks(chooser);
    if (chooser->sources->options->faults >> TRY_IO_ERROR & 1)
        choose_io_errors(chooser);
}

/* The time from the launch's start at which it had made so many operations of the log. */
static int64_t time_after(const struct real_launch *launch, size_t after)
{
    size_t made = MIN(after - launch->ops.first, launch->origins.count);
    return made ? launch->origins.items[made - 1].time - launch->began : 0;
}

static void add_sigterm(struct chooser *chooser, uint64_t kind, char *when, char *moment)
{
    struct fault_case *added = add_case(chooser, kind, xasprintf("SIGTERM %s", when),
                                        xasprintf("[{faults: [{sigterm: all, %s}]}, {}]", moment));
    added->is_quick = added->stops_as_a_kill = true;
    free(when);
    free(moment);
}

/* The longest run of letters stands for the line. It needs no escaping, and holds no number. */
static char *longest_word(const char *line)
{
    size_t longest = 0;
    const char *found = line;
    for (size_t length; *line; line += length ?: 1) {
        for (length = 0; isalpha((unsigned char)line[length]);)
            length++;
        found = length > longest ? line : found;
        longest = MAX(longest, length);
    }
    return xstrndup(found, longest);
}

static void read_lines(const struct real_process *process, strings *lines)
{
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        AUTO(buffer_free) struct buffer text = {0};
        struct error too_long;
        if (fs_read(process->output_paths[stream], MOST_OUTPUT_BYTES, &text, &too_long) < 0)
            continue;
        size_t length;
        for (const char *at = buffer_text(&text); *(at += strspn(at, "\r\n")); at += length)
            VEC_PUSH(lines, xstrndup(at, length = strcspn(at, "\r\n")));
    }
}

/* A line that the job prints again and again is a moment within a step, the same in every run. */
static void choose_sigterms_at_lines(struct chooser *chooser)
{
    AUTO(strings_free) strings lines = {0};
    AUTO(strings_free) strings taken = {0};
    read_lines(chooser->plain->processes.items, &lines);
    for (size_t i = lines.count / 3; i < lines.count && taken.count < MOST_LINE_KINDS; i++) {
        AUTO_FREE char *word = longest_word(lines.items[i]);
        if (strings_index(&taken, word) >= 0)
            continue;
        int count = 0;
        VEC_EACH (line, &lines)
            count += strstr(*line, word) != NULL;
        VEC_PUSH(&taken, xstrdup(word));
        /* Of two steps in a row, one at most ends in a save, unless they all do. */
        for (int nth = count / 2; count > 1 && nth <= count / 2 + 1; nth++)
            add_sigterm(
                chooser, 1, xasprintf("at line %d of those with \"%s\"", nth, word),
                xasprintf("at_output: \"%s\", nth: %d, by: worker/0", *word ? word : ".", nth));
    }
}

static void choose_sigterms(struct chooser *chooser)
{
    add_sigterm(chooser, 0, xasprintf("just after save %d", chooser->middle),
                xasprintf("after_save: %d", chooser->middle));
    choose_sigterms_at_lines(chooser);
    if (chooser->saves > 1) {
        int64_t from = time_after(chooser->plain, nth_save(chooser->plain, 1)->whole);
        int64_t to = time_after(chooser->plain, nth_save(chooser->plain, 2)->first + 1);
        if (to - from > 100 * MILLISECOND)
            add_sigterm(chooser, 2, xstrdup("halfway between saves 1 and 2"),
                        xasprintf("at_time: %" PRId64 "ms", (from + to) / 2 / MILLISECOND));
    }
    seen_ops picked = {0};
    for (int save = chooser->middle; save <= chooser->saves; save++)
        pick_in_save(chooser, save, save > chooser->middle ? OP(WRITE) : CHANGES, true, &picked);
    VEC_EACH (op, &picked)
        add_at_op(chooser, op, "SIGTERM", "sigterm: all")->stops_as_a_kill = true;
    VEC_FREE(&picked);
}

/* Each file waits for longer than the job takes from one save to the next. */
static void choose_slow_writers(struct chooser *chooser)
{
    int64_t period = chooser->saves < 2
                         ? 0
                         : time_after(chooser->plain, nth_save(chooser->plain, 2)->whole) -
                               time_after(chooser->plain, nth_save(chooser->plain, 1)->whole);
    for (int role = 0; role < chooser->roles; role++) {
        int64_t files = 0;
        VEC_EACH (op, &chooser->ops)
            files += op->record->role == role && op->record->op == FILE_OP_CREATE;
        /* If only the first file waits, later saves overtake it: by a margin, so that it repeats.
         */
        for (int variant = 0; files > 0 && variant < 4; variant++) {
            bool once = variant & 1;
            int64_t delay = MAX(period * 3 / 2, 50 * MILLISECOND) * (once ? 3 : 1) / MILLISECOND;
            int save = variant < 2 ? chooser->middle : chooser->saves;
            add_case(chooser, variant,
                     xasprintf("%s of rank %d is held back for %" PRId64
                               " ms, and the job is killed after save %d",
                               once ? "one file" : "each file", role, delay, save),
                     xasprintf("[{faults: [{slow_io: worker/%d, ops: [create], delay: %" PRId64
                               "ms, in_save: %d%s}, {kill: all, after_save: %d}]}, {}]",
                               role, delay, once ? chooser->middle : 1, once ? ", times: 1" : "",
                               save))
                ->wait_ns = files * delay * MILLISECOND;
        }
    }
}

static char *glob_for(const char *name)
{
    AUTO(buffer_free) struct buffer glob = {0};
    for (; *name; name++)
        buffer_printf(&glob, "%s%c", strchr("*?[\\", *name) ? "\\" : "", *name);
    return yaml_quote(buffer_text(&glob));
}

/* A resume loads each file with code of its own, so only files that differ in digits are alike. */
static uint64_t kind_of_damage(uint64_t kind, const char *name)
{
    for (; *name; name++)
        if (!isdigit((unsigned char)*name))
            kind = rng_derive(kind, (unsigned char)*name);
    return kind;
}

static void choose_damage(struct chooser *chooser)
{
    static const char *const kinds[][2] = {{"remove", "is missing"},
                                           {"stale", "is the one of the save before"},
                                           {"truncate", "is cut short"},
                                           {"corrupt", "has a bit flipped"}};
    /* There must be an earlier save to fall back on, and if possible steps left to take. */
    int number = MIN(MAX(chooser->middle, 2), chooser->saves);
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        VEC_EACH (file, &nth_save(chooser->plain, number)->files) {
            if (!file->is_read || plan_ignores(chooser->sources->options, file->path) ||
                (kind == 1 && number == 1) || (kind > 1 && file->size == 0))
                continue;
            AUTO_FREE char *glob = glob_for(file->name);
            struct fault_case *added =
                add_case(chooser, kind_of_damage(kind, file->name),
                         xasprintf("%s of save %d %s", file->name, number, kinds[kind][1]),
                         xasprintf("[{faults: [{kill: all, after_save: %d}]}, "
                                   "{before: [{damage: %s, save: %d, file: %s}]}]",
                                   number, kinds[kind][0], number, glob));
            added->struck = 1;
            added->is_quick = true;
        }
}

static void choose_moves(struct chooser *chooser)
{
    AUTO_FREE char *killed = xasprintf("faults: [{kill: all, after_save: %d}]", chooser->middle);
    struct fault_case *added =
        add_case(chooser, 0, xasprintf("the folder is moved after save %d", chooser->middle),
                 xasprintf("[{checkpoint: {dir: old/place}, %s}, "
                           "{before: [{move: old/place, to: " WORKSPACE_DIR "}]}]",
                           killed));
    added->struck = 1;
    added->is_quick = true;
    added = add_case(chooser, 1, xstrdup("the folder is named by a relative path"),
                     xasprintf("[{%s}, {}]", killed));
    added->is_quick = added->is_relative = true;
}

static void choose_warm_start(struct chooser *chooser)
{
    add_case(
        chooser, 0, xstrdup("a warm start from the finished folder"),
        xstrdup("[{}, {start: warm, from: [{dir: " WORKSPACE_DIR "}], checkpoint: {dir: warm}}]"))
        ->is_quick = true;
}

void cases_choose(const struct case_sources *sources, enum tried_fault fault, fault_cases *cases)
{
    static void (*const choose[TRIED_FAULTS])(struct chooser *) = {
        [TRY_KILL] = choose_lone_kills,      [TRY_SIGTERM] = choose_sigterms,
        [TRY_DISK_FULL] = choose_full_disks, [TRY_CROSS_DEVICE] = choose_crossings,
        [TRY_IO_ERROR] = choose_io_errors,   [TRY_SLOW_IO] = choose_slow_writers,
        [TRY_DAMAGE] = choose_damage,        [TRY_MOVE] = choose_moves,
        [TRY_WARM_START] = choose_warm_start};
    const struct real_launch *plain = sources->plain->real->launches.items;
    struct chooser chooser = {sources,
                              fault,
                              cases,
                              plain,
                              count_saves(plain),
                              case_middle_save(sources->plain),
                              cluster_roles(&plain->spec->job.cluster)};
    seen_ops_list(sources->plain, 0, &chooser.ops);
    if (chooser.saves > 0 || fault == TRY_WARM_START)
        choose[fault](&chooser);
    VEC_FREE(&chooser.ops);
}
