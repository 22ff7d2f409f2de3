#include "sim/history/trace.h"

#include <inttypes.h>
#include <xxhash.h>

#include "runtime/base/clock.h"
#include "runtime/base/rng.h"
#include "runtime/checkpoint/shard.h"
#include "runtime/env/message.h"

const char *const file_op_names[FILE_OPS + 1] = {"open",  "create", "write",  "read",   "sync",
                                                 "lock",  "close",  "rename", "unlink", "mkdir",
                                                 "rmdir", "list",   "stat"};

const char *const message_type_names[] = {
    [MESSAGE_DIED] = "died",
    [MESSAGE_STOP] = "stop",
    [MESSAGE_TERMINATE] = "terminate",
    [MESSAGE_END_OF_INPUT] = "end_of_input",
    [MESSAGE_STORAGE_CHANGED] = "storage_changed",
    [MESSAGE_ACKNOWLEDGED] = "acknowledged",
    [MESSAGE_HELLO] = "hello",
    [MESSAGE_RESET] = "reset",
    [MESSAGE_READY] = "ready",
    [MESSAGE_ASK] = "ask",
    [MESSAGE_START] = "start",
    [MESSAGE_STATUS] = "status",
    [MESSAGE_TICKET] = "ticket",
    [MESSAGE_PULL] = "pull",
    [MESSAGE_VALUES] = "values",
    [MESSAGE_PUSH] = "push",
    [MESSAGE_PUSHED] = "pushed",
    [MESSAGE_UPDATE] = "update",
    [MESSAGE_PLAN] = "plan",
    [MESSAGE_HANDOVER] = "handover",
    [MESSAGE_NOTE] = "note",
    [MESSAGE_FINISHED] = "finished",
    [MESSAGE_ROWS] = "rows",
    NULL,
};

/* A letter after "$" stands for a field; see add_field. */
static const char *const phrases[RECORD_KINDS] = {
    [EVENT_WARNING] = "warns: $t",
    [EVENT_FAILED] = "fails: $t",
    [EVENT_DECISION_FAILED] = "fails: $t",
    [EVENT_RECOVERING] = "gathers the roles$b",
    [EVENT_LOADING] = "tries to load $p/$m",
    [EVENT_READ] = "loaded $p",
    [EVENT_REBASED] = "orders a $k start at step $s",
    [EVENT_STARTED] = "starts at step $S with $V",
    [EVENT_REJOINED] = "joins at step $S with first values and $V",
    [EVENT_PULLED] = "pulled $V for task $n",
    [EVENT_COMPUTED] = "computed task $n at step $s, loss $v",
    [EVENT_REFUSED] = "refused task $n: $t",
    [EVENT_APPLIED] = "applied step $S, and has $V",
    [EVENT_TRAINED] = "ends training at step $s",
    [EVENT_SAVING] = "begins to save step $s as $p/$m",
    [EVENT_TAKEN] = "gives step $S to the save",
    [EVENT_SNAPSHOT] = "has its snapshot, and trains on",
    [EVENT_WROTE] = "wrote $p",
    [EVENT_RETURNED] = "returns from the save$f",
    [EVENT_SAVED] = "acknowledges the save of step $s",
    [EVENT_MOVED] = "sends $n bytes of state to $r",
    [EVENT_EVALUATED] = "evaluated $m, loss $v",
    [EVENT_KEPT_BEST] = "keeps step $s as the best, loss $v",
    [RECORD_LAUNCH] = "begins the launch",
    [RECORD_POINT] = "reaches $m",
    [RECORD_FILE] = "$o",
    [RECORD_FAULT] = "fires $t",
    [RECORD_DAMAGE] = "does $t to $p",
    [RECORD_POWER_LOST] = "cuts the power, which leaves state $n: $t",
    [RECORD_MESSAGE] = "sends $m to $r, which meets $t",
    [RECORD_KILLED] = "is killed",
    [RECORD_RESTARTED] = "is started again",
    [RECORD_EXITED] = "exits",
    [RECORD_WAITING] = "$t",
    [RECORD_FOUND] = "finds $p",
    [RECORD_SCANNED] = "has looked at every file",
    [RECORD_ENDED] = "ends the launch: $O",
};

/* The value of the one field that is particular to the record's kind. The others are zero. */
static int64_t detail_of(const struct record *record)
{
    /* A trace numbers the failures of a plan from -1 without a gap, and digests depend on that. */
    int status =
        record->status <= LOAD_IO_ERROR ? record->status - LOAD_IO_ERROR - 2 : record->status;
    return record->ticket + record->bytes + record->source + status + record->start + record->part +
           record->fault_index + (int64_t)record->disk_state + record->exit + record->outcome +
           record->scripted;
}

static void add_versions(const struct model *model, const struct observed *state,
                         struct buffer *out)
{
    int64_t lowest = INT64_MAX;
    int64_t highest = -1;
    for (size_t i = 0; i < model->params.count; i++) {
        const struct param_state *param = &state->params[i];
        lowest = param->held && param->version < lowest ? param->version : lowest;
        highest = param->held && param->version > highest ? param->version : highest;
    }
    if (highest < 0)
        buffer_printf(out, "no parameters");
    else if (lowest == highest)
        buffer_printf(out, "version %" PRId64, lowest);
    else
        buffer_printf(out, "versions %" PRId64 " to %" PRId64, lowest, highest);
}

static void add_file_op(const struct record *record, struct buffer *out)
{
    buffer_printf(out, "%s %s%s%s", file_op_names[record->op], record->host ? record->host : "",
                  record->host ? ":" : "", record->path);
    if (record->name)
        buffer_printf(out, " to %s", record->name);
    if (record->op == FILE_OP_WRITE)
        buffer_printf(out, ", %" PRId64 " bytes", record->bytes);
    if (record->result < 0)
        buffer_printf(out, ": %s", strerror(-record->result));
}

static void add_field(const struct job *job, const struct record *record, char field,
                      struct buffer *out)
{
    static const char *const starts[] = {"fresh", "resumed", "warm"};
    if (strchr("tpm", field))
        buffer_printf(out, "%s",
                      field == 't'   ? record->text
                      : field == 'p' ? record->path
                                     : record->name);
    else if (strchr("snS", field))
        buffer_printf(out, "%" PRId64,
                      field == 's'   ? record->step
                      : field == 'n' ? detail_of(record)
                                     : record->state->progress.step);
    else if (field == 'v')
        buffer_printf(out, "%.4f", record->value);
    else if (field == 'V')
        add_versions(&job->model, record->state, out);
    else if (field == 'o')
        add_file_op(record, out);
    else if (field == 'O' || field == 'k')
        buffer_printf(out, "%s", (field == 'O' ? outcome_names : starts)[detail_of(record)]);
    else if (field == 'r')
        buffer_printf(out, "%s", role_name(&job->cluster, record->peer).text);
    else if (field == 'b' && *record->text)
        buffer_printf(out, ", because %s", record->text);
    else if (field == 'f' && record->status < 0)
        buffer_printf(out, " unfinished");
}

void trace_name_author(const struct run *run, const struct record *record, struct buffer *out)
{
    const struct job *job = run_job(run, record->launch);
    buffer_printf(out, "launch %d  %-9s ", record->launch + 1,
                  record->role == HARNESS ? "harness"
                                          : role_name(&job->cluster, record->role).text);
    if (record->second_job)
        buffer_printf(out, "(second job) ");
}

void trace_describe(const struct run *run, const struct record *record, struct buffer *out)
{
    const struct job *job = run_job(run, record->launch);
    trace_name_author(run, record, out);
    for (const char *at = phrases[record->kind]; *at; at++) {
        if (*at == '$')
            add_field(job, record, *++at, out);
        else
            buffer_add(out, at, 1);
    }
}

void trace_format(const struct run *run, struct buffer *out)
{
    VEC_EACH (record, &run->records) {
        buffer_printf(out, "%11.6f  ", to_seconds((*record)->time));
        trace_describe(run, *record, out);
        buffer_add(out, "\n", 1);
    }
}

static uint64_t digest_text(uint64_t digest, const char *text)
{
    return text ? XXH3_64bits_withSeed(text, strlen(text) + 1, digest) : rng_derive(digest, 0);
}

static uint64_t digest_state(uint64_t digest, const struct model *model,
                             const struct observed *state)
{
    digest = XXH3_64bits_withSeed(&state->progress, sizeof state->progress, digest);
    for (size_t i = 0; i < model->params.count; i++) {
        const struct param_state *param = &state->params[i];
        const uint64_t fields[] = {param->version, param->optimizer_steps, param->values,
                                   param->slots};
        digest = XXH3_64bits_withSeed(fields, sizeof fields, digest);
    }
    return digest;
}

uint64_t trace_digest(const struct run *run)
{
    uint64_t digest = 0;
    VEC_EACH (each, &run->records) {
        /* A loss is left out: it goes through libm, and the digests of the state imply it. */
        const struct record *record = *each;
        const uint64_t fields[] = {
            record->kind, record->launch, record->role,       record->peer,
            record->plan, record->step,   record->generation, detail_of(record),
            record->op,   record->result, record->content,    run->free ? 0 : record->time};
        digest = XXH3_64bits_withSeed(fields, sizeof fields, digest);
        digest = digest_text(digest_text(digest, record->text), record->host);
        digest = digest_text(digest_text(digest, record->path), record->name);
        if (record->state)
            digest = digest_state(digest, &run_job(run, record->launch)->model, record->state);
    }
    return digest;
}
