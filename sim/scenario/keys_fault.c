/* The keys of faults. They are bound last, so the launch's job is known. */
#include <errno.h>

#include "runtime/base/clock.h"
#include "runtime/env/message.h"
#include "runtime/protocol/points.h"
#include "sim/scenario/keys.h"
#include "sim/trace/record.h"

/* It may be paid for every operation or message, and their sum must fit the clock. */
#define MAX_DELAY (3600 * SECOND)

#define AT(field) offsetof(struct fault, field)
static const struct key moment_keys[] = {
    /* The first rows are in the order of enum moment_kind. */
    {"after_step", &key_integer, AT(when.number), NULL,
     "once this step, and any blocking save due at it, is done", 0, MAX_STEPS},
    {"at", &key_text, AT(when.point), NULL, "at a named point; `ckptsim list` shows them"},
    {"at_op", &key_integer, AT(when.number), NULL, "just before this file operation, from 1", 1,
     INT64_MAX},
    {"at_time", &key_duration, AT(when.number), NULL, "this long after the launch began", 0,
     MAX_DURATION},
    {"nth", &key_integer, AT(when.number), NULL, "with at: which arrival; the first by default", 1,
     INT64_MAX},
    {"by", &key_roles, AT(when.by), NULL,
     "with at or at_op: whose arrivals count; the victim's if it passes there, else everyone's"},
    {"after_bytes", &key_size, AT(when.after_bytes), "null",
     "wait from that moment until so many more bytes are written, and fire within the write",
     .nullable = true},
    {0},
};

static int resolve_point(struct binder *binder, const struct node *node, struct fault *fault)
{
    struct moment *when = &fault->when;
    const struct job *job = &binder->launch->job;
    points all = {0};
    strings names = {0};
    points_list(job, &all);
    VEC_EACH (point, &all)
        VEC_PUSH(&names, xstrdup(point->name));
    int found =
        choose_word(when->point, node_near(node, "at")->place, "point", &names, binder->error);
    struct role_range passers = {0};
    if (found >= 0) {
        when->point = binder_keep(binder, xstrdup(all.items[found].name));
        passers = all.items[found].roles;
    }
    strings_free(&names);
    points_free(&all);
    if (found < 0)
        return -1;

    if (!node_get(node, "nth"))
        when->number = 1;
    if (when->by == ALL_ROLES || range_has(passers, when->by))
        return 0;
    if (node_get(node, "by"))
        return reject(binder, node_near(node, "by"), "%s never passes %s; %s does",
                      role_name(&job->cluster, when->by).text, when->point,
                      role_name(&job->cluster, passers.first).text);
    when->by = ALL_ROLES;
    return 0;
}

static bool names_a_victim(enum fault_kind kind);

/* Include the moment's keys after the row that sets the victim. */
static int finish_moment(struct binder *binder, const struct node *node, void *target)
{
    struct fault *fault = target;
    struct moment *when = &fault->when;
    if (!names_a_victim(fault->kind))
        fault->role = ALL_ROLES;
    int given = 0;
    for (enum moment_kind kind = AFTER_STEP; kind <= AT_TIME; kind++) {
        if (node_get(node, moment_keys[kind].name)) {
            when->kind = kind;
            given++;
        }
    }
    if (given != 1)
        return reject(binder, node, "a fault needs exactly one of after_step, at, at_op, at_time");
    bool counts_arrivals = when->kind == AT_POINT || when->kind == AT_FILE_OP;
    if (node_get(node, "nth") && when->kind != AT_POINT)
        return reject(binder, node_near(node, "nth"), "nth goes only with 'at'");
    if (node_get(node, "by") && !counts_arrivals)
        return reject(binder, node_near(node, "by"), "by goes only with 'at' or 'at_op'");
    if (!node_get(node, "by"))
        when->by = counts_arrivals ? fault->role : ALL_ROLES;
    return when->kind == AT_POINT ? resolve_point(binder, node, fault) : 0;
}

static const struct section moment_section = {"a fault", moment_keys, finish_moment};

static const struct key span_keys[] = {
    {"times", &key_integer, AT(times), "null", "it ends once it has struck so often", 1, INT64_MAX,
     .nullable = true},
    {"for", &key_duration, AT(duration), "null", "it ends after this long", 1, MAX_DURATION,
     .nullable = true},
    {"lasting", &key_tristate, AT(lasting), "null",
     "true: until the launch ends; false: it strikes once"},
    {0},
};

static int finish_span(struct binder *binder, const struct node *node, void *target)
{
    struct fault *fault = target;
    if (fault->lasting == 1 && (fault->times >= 0 || fault->duration >= 0))
        return reject(binder, node_near(node, "lasting"),
                      "a lasting fault takes neither 'times' nor 'for'");
    if (fault->lasting == 0 && fault->times < 0 && fault->duration < 0)
        fault->times = 1;
    return 0;
}

static const struct section span_section = {"a fault", span_keys, finish_span};

static int strike_once_by_default(struct binder *binder, const struct node *node, void *target)
{
    struct fault *fault = target;
    fault->lasting = fault->lasting == 1;
    return finish_span(binder, node, target);
}

#define MOMENT                                                                                     \
    {                                                                                              \
        NULL, &key_include, .section = &moment_section                                             \
    }
#define SPAN                                                                                       \
    {                                                                                              \
        NULL, &key_include, .section = &span_section                                               \
    }
#define OPS_KEY                                                                                    \
    {                                                                                              \
        "ops", &key_set, AT(ops), "all", "the operations that it concerns",                        \
            .choices = file_op_names                                                               \
    }
#define DELAY_KEY(help)                                                                            \
    {                                                                                              \
        "delay", &key_duration, AT(delay), "1s", help, 1, MAX_DELAY                                \
    }

static const struct key kill_keys[] = {
    {"kill", &key_roles, AT(role), NULL,
     "SIGKILL; all ends the launch, and one role is restarted after restart_delay"},
    MOMENT,
    {0},
};

static const struct key power_loss_keys[] = {
    {"power_loss", &key_choice, AT(disk), NULL,
     "kills all, and leaves a state that this disk model allows", CHOICES("kill", "ext4", "posix")},
    {"state", &key_integer, AT(state), "null",
     "which distinct state; 0 loses nothing, and null lets the seed pick", 0, INT64_MAX,
     .nullable = true},
    MOMENT,
    {0},
};

static int finish_power_loss(struct binder *binder, const struct node *node, void *target)
{
    if (((struct fault *)target)->disk == DISK_EXT4 && binder->launch->storage == STORAGE_LOCAL)
        return reject(binder, node_near(node, "power_loss"),
                      "ext4 models one journal, but with local storage each host has its own; use "
                      "posix, which allows all that they can lose");
    return 0;
}

static const struct key sigterm_keys[] = {
    {"sigterm", &key_choice, AT(role), NULL, "SIGTERM to the job, and SIGKILL after a grace period",
     CHOICES("all")},
    {"grace", &key_duration, AT(delay), "30s", "between the two", 0, MAX_DURATION},
    MOMENT,
    {0},
};

static const struct key end_of_input_keys[] = {
    {"end_of_input", &key_choice, AT(role), NULL,
     "the data runs out, so the job ends before train.steps", CHOICES("all")},
    MOMENT,
    {0},
};

static const struct key second_job_keys[] = {
    {"second_job", &key_choice, AT(second_job), NULL,
     "another job runs in the same folder: a copy of this launch, or one that starts fresh",
     CHOICES("same", "fresh")},
    {"steps", &key_integer, AT(steps), "null", "the step that it ends at; train.steps by default",
     0, MAX_STEPS, .nullable = true},
    MOMENT,
    {0},
};

static const struct key io_error_keys[] = {
    {"io_error", &key_roles, AT(role), NULL, "its next file operation fails"},
    {"error", &key_choice, AT(error), "EIO", "with this error",
     CHOICES("EIO", "ENOSPC", "EDQUOT", "EROFS", "EACCES", "ESTALE", "ETIMEDOUT", "EMFILE")},
    OPS_KEY,
    SPAN,
    MOMENT,
    {0},
};

static int finish_io_error(struct binder *binder, const struct node *node, void *target)
{
    static const int by_choice[] = {EIO, ENOSPC, EDQUOT, EROFS, EACCES, ESTALE, ETIMEDOUT, EMFILE};
    struct fault *fault = target;
    fault->error = by_choice[fault->error];
    return strike_once_by_default(binder, node, target);
}

static const struct key disk_full_keys[] = {
    {"disk_full", &key_roles, AT(role), NULL,
     "its writes and new folders fail with ENOSPC from now on"},
    SPAN,
    MOMENT,
    {0},
};

static int finish_disk_full(struct binder *binder, const struct node *node, void *target)
{
    struct fault *fault = target;
    fault->error = ENOSPC;
    fault->ops = 1U << FILE_OP_WRITE | 1U << FILE_OP_MKDIR;
    return finish_span(binder, node, target);
}

static const struct key fsync_error_keys[] = {
    {"fsync_error", &key_roles, AT(role), NULL,
     "its next fsync fails, and that data stays at risk even if a later one succeeds"},
    SPAN,
    MOMENT,
    {0},
};

static int finish_fsync_error(struct binder *binder, const struct node *node, void *target)
{
    struct fault *fault = target;
    fault->error = EIO;
    fault->ops = 1U << FILE_OP_SYNC;
    return strike_once_by_default(binder, node, target);
}

static const struct key short_io_keys[] = {
    {"short_io", &key_roles, AT(role), NULL, "its reads and writes move only a part at a time"},
    {"bytes", &key_size, AT(bytes), "100", "the most that one request moves", 1, INT64_MAX},
    SPAN,
    MOMENT,
    {0},
};

static const struct key slow_io_keys[] = {
    {"slow_io", &key_roles, AT(role), NULL, "its file operations take longer"},
    DELAY_KEY("added to each"),
    OPS_KEY,
    SPAN,
    MOMENT,
    {0},
};

static const struct key late_files_keys[] = {
    {"late_files", &key_roles, AT(role), NULL,
     "it sees the names that other hosts make only after a delay"},
    DELAY_KEY("from a name's making until it is seen"),
    SPAN,
    MOMENT,
    {0},
};

static int finish_late_files(struct binder *binder, const struct node *node, void *target)
{
    (void)target;
    if (binder->launch->storage == STORAGE_LOCAL)
        return reject(
            binder, node,
            "late_files needs shared storage: with local, no host ever sees another's files");
    return 0;
}

static const struct key clock_skew_keys[] = {
    {"clock_skew", &key_roles, AT(role), NULL,
     "it dates the files that it changes by a wrong clock"},
    {"behind", &key_duration, AT(behind), NULL, "by this much", 1, MAX_DURATION},
    {"ahead", &key_duration, AT(ahead), NULL, "in place of behind", 1, MAX_DURATION},
    SPAN,
    MOMENT,
    {0},
};

static int finish_clock_skew(struct binder *binder, const struct node *node, void *target)
{
    const struct fault *fault = target;
    return !fault->behind == !fault->ahead
               ? reject(binder, node, "clock_skew needs either 'behind' or 'ahead'")
               : 0;
}

static const struct key pause_keys[] = {
    {"pause", &key_roles, AT(role), NULL, "it stands still, as under SIGSTOP, and then goes on"},
    {"for", &key_duration, AT(duration), "10s", "this long", 1, MAX_DURATION},
    MOMENT,
    {0},
};

static const struct key slow_keys[] = {
    {"slow", &key_roles, AT(role), NULL, "all that it does takes longer"},
    {"factor", &key_real, AT(factor), "10", "so many times as long", 1, 1000000},
    SPAN,
    MOMENT,
    {0},
};

static int finish_slow(struct binder *binder, const struct node *node, void *target)
{
    return ((struct fault *)target)->factor > 1
               ? 0
               : reject(binder, node_near(node, "factor"), "factor must be over 1");
}

static const struct key message_keys[] = {
    {"to", &key_roles, AT(to), "all", "only those to this role"},
    {"types", &key_set, AT(types), "all", "only those of these types",
     .choices = message_type_names + MESSAGE_HELLO},
    {0},
};

/* The environment's own types come first, and are no choice. */
static int finish_messages(struct binder *binder, const struct node *node, void *target)
{
    struct fault *fault = target;
    fault->types <<= MESSAGE_HELLO;
    if (fault->role != ALL_ROLES && fault->role == fault->to)
        return reject(binder, node_near(node, "to"),
                      "a role's messages to itself cross no network");
    return 0;
}

static const struct section message_section = {"a fault", message_keys, finish_messages};
#define MESSAGES                                                                                   \
    {                                                                                              \
        NULL, &key_include, .section = &message_section                                            \
    }

static const struct key delay_keys[] = {
    {"delay_messages", &key_roles, AT(role), NULL, "the messages that it sends arrive late"},
    DELAY_KEY("added to each"),
    MESSAGES,
    SPAN,
    MOMENT,
    {0},
};

static const struct key drop_keys[] = {
    {"drop_messages", &key_roles, AT(role), NULL,
     "its next message is lost; see protocol.resend_after"},
    MESSAGES,
    SPAN,
    MOMENT,
    {0},
};

static const struct key repeat_keys[] = {
    {"repeat_messages", &key_roles, AT(role), NULL,
     "its next message comes twice; see protocol.deduplicate"},
    MESSAGES,
    SPAN,
    MOMENT,
    {0},
};
#undef AT

static const struct section fault_kinds[FAULT_KINDS + 1] = {
    [FAULT_KILL] = {"a kill", kill_keys},
    [FAULT_POWER_LOSS] = {"a power loss", power_loss_keys, finish_power_loss},
    [FAULT_SIGTERM] = {"a SIGTERM", sigterm_keys},
    [FAULT_END_OF_INPUT] = {"an early end of input", end_of_input_keys},
    [FAULT_SECOND_JOB] = {"a second job", second_job_keys},
    [FAULT_IO_ERROR] = {"an I/O error", io_error_keys, finish_io_error},
    [FAULT_DISK_FULL] = {"a full disk", disk_full_keys, finish_disk_full},
    [FAULT_FSYNC_ERROR] = {"a failed fsync", fsync_error_keys, finish_fsync_error},
    [FAULT_SHORT_IO] = {"short I/O", short_io_keys},
    [FAULT_SLOW_IO] = {"slow I/O", slow_io_keys},
    [FAULT_LATE_FILES] = {"late files", late_files_keys, finish_late_files},
    [FAULT_CLOCK_SKEW] = {"a skewed clock", clock_skew_keys, finish_clock_skew},
    [FAULT_PAUSE] = {"a pause", pause_keys},
    [FAULT_SLOW] = {"a slow role", slow_keys, finish_slow},
    [FAULT_DELAY_MESSAGES] = {"delayed messages", delay_keys},
    [FAULT_DROP_MESSAGES] = {"dropped messages", drop_keys, strike_once_by_default},
    [FAULT_REPEAT_MESSAGES] = {"repeated messages", repeat_keys, strike_once_by_default},
};

static bool names_a_victim(enum fault_kind kind)
{
    return fault_kinds[kind].keys[0].type == &key_roles;
}

static int finish_fault(struct binder *binder, const struct node *node, void *target)
{
    struct fault *fault = target;
    if (!section_key(&fault_kinds[fault->kind], "times"))
        fault->times = -1;
    fault->text = binder_keep(binder, node_format_line(node));
    fault->place = binder_keep(binder, place_format(node->place));
    return 0;
}

const struct section fault_section = {"a fault", NULL, finish_fault, sizeof(struct fault),
                                      fault_kinds};
