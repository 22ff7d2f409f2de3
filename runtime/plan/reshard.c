/*
 * Rows go to the ps `id % shards`, so after a change in the number of ps each has rows in every
 * file. Here one ps reads each file, checks it, and sends the others their rows.
 *
 * Every ps has read the same headers, so all work out the same schedule: the arrays are cut into
 * slices, and each slice has a reader and a round. In a round every ps sends every other one
 * message, even an empty one, and takes those of an earlier round. That bounds the memory in
 * flight. The ids go first, and are placed in the order of the files, so a store comes out as it
 * would if its ps had read everything.
 */
#include "runtime/plan/reshard.h"

#include <sys/param.h>

#include "runtime/plan/slice_reader.h"

enum {
    ROUND_BYTES = 4 << 20, /* that one ps reads in a round */
    ROUNDS_AHEAD = 2,      /* that a ps may be of another, so that it seldom waits */
};

enum rows_kind { ROWS_FOLLOW, ROWS_ENDED, ROWS_FAILED };

/* Then, for each slice that the sender had in this round, a size and that many bytes of rows. */
struct rows_header {
    int64_t plan, row;
    int64_t kind;      /* an enum rows_kind */
    uint64_t schedule; /* a hash of it */
};

/* One file's rows of one table, as far as this ps has them. */
struct shared_table {
    const struct stored_rows *stored;
    int reader;
    uint8_t *owners; /* only at the reader: the ps of each row */
    int64_t *places; /* the ids of this ps's rows, and then where they go in its store */
    int64_t count;
    bool consecutive;               /* the rows have been placed, side by side */
    int64_t arrived[STORED_ARRAYS]; /* rows */
};
_Static_assert(MAX_ROLES <= 256, "a row's owner must fit in a byte");

struct slice {
    struct shared_table *table;
    int array; /* in stored_rows.arrays */
    int64_t first, rows;
    int round;
};

/* What this ps keeps for each ps, itself included. */
struct peer {
    VEC(struct slice) slices; /* that it reads */
    size_t round_bytes;       /* in the last round of those */
    size_t delivered;         /* how many of them have arrived here */
    struct buffer outgoing;
    size_t size_at; /* where in `outgoing` the present slice's size stands */
    int64_t sent;
};

struct resharding {
    struct row_consumer consumer; /* first, so that it leads here */
    struct plan_run *run;
    struct store *store;
    int me, count;
    struct rows_header header;
    struct peer *peers;
    struct slice_reader reader;
    const struct slice *reading;
};

bool reshard_is_useful(const struct job *job, int64_t saved_shards)
{
    /* If the new count divides the old, all rows of a file belong to one ps anyway. */
    if (!job->protocol.needs_shared_storage || job->protocol.layout.routing.rows != ROWS_BY_ID ||
        saved_shards % job->cluster.ps == 0)
        return false;
    VEC_EACH (param, &job->model.params)
        if (param->table)
            return true;
    return false;
}

bool reshard_applies(const struct plan_run *run, const struct row *row)
{
    return run->request->shares_reads && run->shard && !run->stores[ACTOR_PS] && !run->whole &&
           row->op == OP_READ && row->actor == ACTOR_PS && row->content == CONTENT_STATE &&
           row->verify == VERIFY_MANIFEST && row->files == FILES_ALL && !row->each_ps &&
           row_reads_listed(&run->job->protocol, row);
}

static size_t row_size(const struct resharding *self, const struct shared_table *table, int array)
{
    return array == STORED_IDS ? sizeof(int64_t)
                               : self->store->tensors[table->stored->param].width * sizeof(float);
}

static void schedule_array(struct resharding *self, struct shared_table *table, int array)
{
    struct peer *peer = &self->peers[table->reader];
    size_t size = row_size(self, table, array);
    for (int64_t first = 0, rows; first < table->stored->rows; first += rows) {
        rows = MIN(table->stored->rows - first, (int64_t)MAX(1, ROUND_BYTES / size));
        int round = peer->slices.count ? peer->slices.items[peer->slices.count - 1].round : 0;
        if (peer->slices.count && peer->round_bytes + rows * size > ROUND_BYTES) {
            round++;
            peer->round_bytes = 0;
        }
        peer->round_bytes += rows * size;
        VEC_PUSH(&peer->slices, {table, array, first, rows, round});
    }
}

static char *array_of(const struct resharding *self, const struct shared_table *table, int array)
{
    const struct tensor *tensor = &self->store->tensors[table->stored->param];
    return (char *)(array == STORED_VALUES ? tensor->values : tensor->slots[array - STORED_SLOTS]);
}

/* Gives the places of the next `rows` rows of an array that this ps gets. */
static const int64_t *next_places(struct shared_table *table, int array, int64_t rows)
{
    if ((table->arrived[array] += rows) > table->count)
        die("a ps was sent more rows than ids");
    return table->places + table->arrived[array] - rows;
}

/* Where the reader puts that many rows for a ps. Its own go straight to the store if they can. */
static char *room_for(struct resharding *self, int ps, int64_t rows, size_t size)
{
    const struct slice *slice = self->reading;
    if (ps != self->me || !slice->table->consecutive || rows == 0)
        return buffer_extend(&self->peers[ps].outgoing, rows * size);
    char *room = array_of(self, slice->table, slice->array) +
                 *next_places(slice->table, slice->array, rows) * size;
    pager_fault(&self->store->pager, room, rows * size);
    return room;
}

/* The ids are not yet checked when they come here, so any number must have an owner. */
static void sort_rows(struct row_consumer *consumer, int64_t first, int64_t rows, const char *bytes)
{
    struct resharding *self = (struct resharding *)consumer;
    uint8_t *owners = self->reading->table->owners + first;
    size_t size = row_size(self, self->reading->table, self->reading->array);
    int64_t counts[MAX_ROLES] = {0};
    uint32_t count = self->count;
    bool are_ids = self->reading->array == STORED_IDS;
    for (int64_t row = 0; are_ids && row < rows; row++) {
        uint32_t id; /* its low half, which is all of one that is possible */
        memcpy(&id, bytes + row * sizeof(int64_t), sizeof id);
        owners[row] = id % count;
    }
    for (int64_t row = 0; row < rows; row++)
        counts[owners[row]]++;
    char *ends[MAX_ROLES];
    for (int ps = 0; ps < self->count; ps++)
        ends[ps] = room_for(self, ps, counts[ps], size);
    for (int64_t row = 0; row < rows; row++) {
        char *to = ends[owners[row]];
        ends[owners[row]] = to + size;
        copy_row(to, bytes + row * size, size);
    }
}

static int read_slice(struct resharding *self, const struct slice *slice)
{
    for (struct peer *peer = self->peers; peer < self->peers + self->count; peer++) {
        peer->size_at = peer->outgoing.size;
        buffer_extend(&peer->outgoing, sizeof(size_t));
    }
    self->reading = slice;
    struct row_range range = {slice->table->stored, slice->array, slice->first, slice->rows,
                              row_size(self, slice->table, slice->array)};
    int status = slice_reader_read(&self->reader, &range, &self->consumer);
    for (struct peer *peer = self->peers; peer < self->peers + self->count; peer++) {
        size_t size = peer->outgoing.size - peer->size_at - sizeof size;
        memcpy(peer->outgoing.data + peer->size_at, &size, sizeof size);
        peer->sent += (int64_t)size;
    }
    return status;
}

static void take_slice(struct resharding *self, const struct slice *slice, const char *bytes,
                       size_t size)
{
    struct shared_table *table = slice->table;
    size_t each = row_size(self, table, slice->array);
    int64_t rows = (int64_t)(size / each);
    if (slice->array == STORED_IDS) {
        memcpy(table->places + table->count, bytes, size);
        table->count += rows;
        return;
    }
    const int64_t *places = next_places(table, slice->array, rows);
    char *array = array_of(self, table, slice->array);
    for (int64_t row = 0, run = table->consecutive ? rows : 1; row < rows; row += run) {
        if (places[row] == NOT_OURS)
            continue;
        pager_fault(&self->store->pager, array + places[row] * each, run * each);
        memcpy(array + places[row] * each, bytes + row * each, run * each);
    }
}

static void take_round(struct resharding *self, int from, int round, const char *body)
{
    struct peer *peer = &self->peers[from];
    body += sizeof(struct rows_header);
    while (peer->delivered < peer->slices.count &&
           peer->slices.items[peer->delivered].round == round) {
        size_t size;
        memcpy(&size, body, sizeof size);
        take_slice(self, &peer->slices.items[peer->delivered++], body + sizeof size, size);
        body += sizeof size + size;
    }
}

static int send_round(struct resharding *self, int round)
{
    for (struct peer *peer = self->peers; peer < self->peers + self->count; peer++) {
        peer->outgoing.size = 0;
        buffer_add(&peer->outgoing, &self->header, sizeof self->header);
    }
    struct peer *own = &self->peers[self->me];
    int status = 0;
    for (size_t i = own->delivered;
         status == 0 && i < own->slices.count && own->slices.items[i].round == round; i++)
        status = read_slice(self, &own->slices.items[i]);
    if (status < 0)
        return status;
    for (int ps = 0; ps < self->count; ps++)
        if (ps != self->me)
            task_send(self->run->task, ps, MESSAGE_ROWS, self->peers[ps].outgoing.data,
                      self->peers[ps].outgoing.size);
    take_round(self, self->me, round, own->outgoing.data);
    return 0;
}

/* Gives NULL if the wait is cut short. The caller releases the message. */
static struct message *await_rows(struct resharding *self, int from)
{
    struct plan_run *run = self->run;
    for (size_t looked = 0;;) {
        if (looked == run->early_rows.count) {
            if (!task_receivef(run->task, TYPE(ROWS), "waits for its rows from %s",
                               role_name(&run->job->cluster, from).text))
                return NULL;
            VEC_PUSH(&run->early_rows, task_keep_message(run->task));
        }
        struct message *message = run->early_rows.items[looked];
        const struct rows_header *header = (const struct rows_header *)message->body;
        bool stale = header->plan != self->header.plan || header->row < self->header.row;
        if (!stale && message->from != from) {
            looked++;
            continue;
        }
        VEC_REMOVE(&run->early_rows, looked);
        if (!stale)
            return message;
        message_release(message);
    }
}

static int receive_round(struct resharding *self, int from, int round)
{
    struct plan_run *run = self->run;
    struct message *message = await_rows(self, from);
    if (!message)
        return PLAN_INTERRUPTED;
    const struct rows_header *header = (const struct rows_header *)message->body;
    int status = 0;
    if (header->kind == ROWS_FOLLOW && header->schedule == self->header.schedule) {
        take_round(self, from, round, message->body);
    } else {
        status = header->kind == ROWS_FAILED ? PLAN_CANCELLED : LOAD_IO_ERROR;
        error_format(run->error, "%s %s %s", role_name(&run->job->cluster, from).text,
                     status == PLAN_CANCELLED ? "could not read" : "found other files in",
                     run->request->name);
    }
    message_release(message);
    return status;
}

/* Moves all that has been scheduled, and leaves the schedule empty. */
static int run_rounds(struct resharding *self)
{
    int rounds = 0;
    for (const struct peer *peer = self->peers; peer < self->peers + self->count; peer++)
        if (peer->slices.count)
            rounds = MAX(rounds, peer->slices.items[peer->slices.count - 1].round + 1);
    int status = 0;
    for (int round = 0; status == 0 && round < rounds + ROUNDS_AHEAD; round++) {
        if (round < rounds)
            status = send_round(self, round);
        for (int ps = 0; status == 0 && round >= ROUNDS_AHEAD && ps < self->count; ps++)
            if (ps != self->me)
                status = receive_round(self, ps, round - ROUNDS_AHEAD);
    }
    for (struct peer *peer = self->peers; peer < self->peers + self->count; peer++)
        peer->slices.count = peer->round_bytes = peer->delivered = 0;
    return status;
}

static void schedule_ids(struct resharding *self, struct shared_table *table,
                         const struct stored_rows *stored)
{
    /* Only about a share of `places` is ever touched, and the rest costs nothing. */
    *table = (struct shared_table){stored, stored->shard % self->count,
                                   .places = xcalloc(stored->rows + 1, sizeof(int64_t))};
    pages_fault_all(table->places, stored->rows / self->count * sizeof(int64_t));
    if (table->reader == self->me)
        table->owners = xmalloc(stored->rows + 1);
    schedule_array(self, table, STORED_IDS);
    self->header.schedule =
        XXH3_64bits_withSeed(stored->arrays, sizeof stored->arrays,
                             self->header.schedule + stored->rows + table->reader);
}

/* Also zeroes the slots that a frozen table was saved without. */
static int schedule_values(struct resharding *self, struct shared_table *table)
{
    const struct stored_rows *stored = table->stored;
    if (shard_place_rows(self->store, stored, table->places, table->count, self->run->error) < 0)
        return fail_within(self->run->error, "%s", stored->path);
    table->consecutive = true;
    for (int64_t row = 0; row < table->count; row++)
        table->consecutive &=
            table->places[row] != NOT_OURS && table->places[row] == table->places[0] + row;
    int arrays = STORED_SLOTS + self->store->tensors[stored->param].slot_count;
    for (int array = STORED_VALUES; array < arrays; array++) {
        size_t size = row_size(self, table, array);
        if (stored->arrays[array].offset)
            schedule_array(self, table, array);
        else if (array >= STORED_SLOTS && stored->parts & STATE_OPTIMIZER)
            for (int64_t row = 0; row < table->count; row++)
                if (table->places[row] != NOT_OURS)
                    memset(array_of(self, table, array) + table->places[row] * size, 0, size);
    }
    return 0;
}

int reshard_rows(struct plan_run *run, const struct row *row, struct store *store,
                 const stored_rows_list *list)
{
    struct resharding self = {{sort_rows},
                              run,
                              store,
                              store->partition.shard,
                              store->partition.shards,
                              {run->request->id, row - run->rows->items, ROWS_FOLLOW},
                              xcalloc(store->partition.shards, sizeof(struct peer))};
    slice_reader_open(&self.reader, run);
    AUTO_FREE struct shared_table *tables = xcalloc(list->count + 1, sizeof *tables);
    for (size_t i = 0; i < list->count; i++)
        schedule_ids(&self, &tables[i], &list->items[i]);
    int status = run_rounds(&self);
    for (size_t i = 0; status == 0 && i < list->count; i++)
        status = schedule_values(&self, &tables[i]);
    if (status == 0)
        status = run_rounds(&self);
    status = slice_reader_close(&self.reader, status);

    for (size_t i = 0; i < list->count; i++) {
        free(tables[i].owners);
        free(tables[i].places);
    }
    for (int ps = 0; ps < self.count; ps++) {
        if (status == 0 && ps != self.me && self.peers[ps].sent > 0)
            task_report(run->task, (struct event){EVENT_MOVED, ps, .plan = run->request->id,
                                                  .bytes = self.peers[ps].sent});
        VEC_FREE(&self.peers[ps].slices);
        buffer_free(&self.peers[ps].outgoing);
    }
    free(self.peers);
    return status;
}

void reshard_end(struct plan_run *run, const struct row *row)
{
    struct rows_header header = {run->request->id, row - run->rows->items,
                                 run->status < 0 ? ROWS_FAILED : ROWS_ENDED};
    for (int ps = 0; run->status != PLAN_INTERRUPTED && ps < run->job->cluster.ps; ps++)
        if (ps != run->task->env->role)
            task_send(run->task, ps, MESSAGE_ROWS, &header, sizeof header);
}
