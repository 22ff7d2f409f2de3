#include "sim/target/simulated/launch_cache.h"

#include <xxhash.h>

#include "runtime/base/rng.h"
#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/memory_fs.h"
#include "sim/base/vfs.h"
#include "sim/history/observe.h"

enum { CACHE_BYTES = 24 << 20, SEEN_SLOTS = 8192 };

struct cached_file {
    char *path; /* from the run's folder */
    bool folder;
    int64_t date;
    struct buffer bytes;
};

struct folder_copy {
    VEC(struct cached_file) files; /* each folder before what it holds */
};

/* The dates in the folder before a launch, sorted and distinct, and the date of its start. */
struct launch_dates {
    VEC(int64_t) earlier;
    int64_t start;
};

struct cached_launch {
    uint64_t key;
    int64_t last_used;
    size_t bytes;
    struct launch_dates dates;
    int64_t duration;
    enum outcome outcome;
    struct fault_state *faults;
    struct buffer records; /* each is followed by what it points to */
    struct folder_copy folder;
};

struct launch_cache {
    VEC(struct cached_launch) launches;
    size_t bytes;
    int64_t uses;
    uint64_t seen[SEEN_SLOTS]; /* many folders turn up only once, and are not worth the room */
};

static void folder_copy_free(struct folder_copy *copy)
{
    VEC_EACH (file, &copy->files) {
        free(file->path);
        buffer_free(&file->bytes);
    }
    VEC_FREE(&copy->files);
}

static int copy_folder(const struct live_launch *live, const char *relative,
                       struct folder_copy *copy)
{
    AUTO_FREE char *path = xjoin(live->run->folder, '/', relative);
    struct stat info;
    if (vfs_stat(path, &info) < 0)
        return fs_cannot(live->error, "look at", path);
    struct cached_file *file = VEC_ADD(&copy->files);
    *file =
        (struct cached_file){xstrdup(relative), S_ISDIR(info.st_mode), nanoseconds(info.st_mtim)};
    if (!file->folder)
        return fs_read(path, SIZE_MAX - 1, &file->bytes, live->error);
    AUTO(strings_free) strings names = {0};
    int status = fs_list(path, &names, live->error);
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        AUTO_FREE char *inner = xjoin(relative, '/', names.items[i]);
        status = copy_folder(live, inner, copy);
    }
    return status;
}

static int by_date(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static void list_dates(const struct folder_copy *copy, struct launch_dates *dates)
{
    VEC_EACH (file, &copy->files)
        VEC_PUSH(&dates->earlier, file->date);
    VEC_SORT(&dates->earlier, by_date);
    size_t kept = 0;
    VEC_EACH (date, &dates->earlier)
        if (kept == 0 || *date != dates->earlier.items[kept - 1])
            dates->earlier.items[kept++] = *date;
    dates->earlier.count = kept;
}

/* Returns how many earlier dates there are before this one, or -1 if it is not among them. */
static int64_t rank_of(const struct launch_dates *dates, int64_t date)
{
    const int64_t *found =
        bsearch(&date, dates->earlier.items, dates->earlier.count, sizeof date, by_date);
    return found ? found - dates->earlier.items : -1;
}

static int64_t translate(const struct launch_dates *from, const struct launch_dates *to,
                         int64_t date)
{
    int64_t rank = rank_of(from, date);
    if (rank >= 0 && to->earlier.items)
        return to->earlier.items[rank];
    return date == MEMORY_FS_NOW ? date : date - from->start + to->start;
}

static bool has_plugin(const struct protocol *protocol)
{
    for (int kind = 0; kind < DECISION_KINDS; kind++)
        if (!decision_is_builtin(&protocol->decisions[kind]))
            return true;
    return false;
}

/* Returns 0 if a file is dated ahead, since the launch's own dates may then fall on either side. */
static uint64_t key_of(const struct sim_launch *sim, const struct folder_copy *copy,
                       const struct launch_dates *dates)
{
    bool exact = has_plugin(&sim->live.spec->job.protocol);
    const uint64_t settings[] = {sim->live.options->seed,          sim->live.index,
                                 sim->storage->power_may_fail,     sim->storage->names_may_lag,
                                 sim->storage->warm_start_follows, exact ? dates->start : 0};
    uint64_t key = XXH3_64bits_withSeed(settings, sizeof settings,
                                        sim->live.options->launch_keys[sim->live.index]);
    VEC_EACH (file, &copy->files) {
        if (file->date >= dates->start && file->date != MEMORY_FS_NOW)
            return 0;
        int64_t date =
            exact || file->date == MEMORY_FS_NOW ? file->date : rank_of(dates, file->date);
        key = XXH3_64bits_withSeed(file->path, strlen(file->path), rng_derive(key, date));
        key = XXH3_64bits_withSeed(file->bytes.data, file->bytes.size, key + file->folder);
    }
    return key;
}

static void pack_record(const struct record *record, size_t state_size, struct buffer *out)
{
    buffer_add(out, record, sizeof *record);
    const char *const texts[] = {record->text, record->path, record->name, record->host};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i])
            buffer_add(out, texts[i], strlen(texts[i]) + 1);
    if (record->data)
        buffer_add(out, record->data, record->size);
    if (record->state)
        buffer_add(out, record->state, state_size);
}

/* The pointers in a packed record only tell which parts follow it. Returns the end of those. */
static const char *unpack_record(const char *at, size_t state_size, struct arena *arena,
                                 struct record *record)
{
    memcpy(record, at, sizeof *record);
    at += sizeof *record;
    const char **const texts[] = {&record->text, &record->path, &record->name, &record->host};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i])
            at += strlen(*texts[i] = at) + 1;
    if (record->host)
        record->host = arena_copy(arena, record->host, strlen(record->host) + 1);
    if (record->data) {
        record->data = at;
        at += record->size;
    }
    if (record->state) {
        record->state = arena_copy(arena, at, state_size);
        at += state_size;
    }
    return at;
}

static int restore_folder(const struct live_launch *live, const struct cached_launch *cached,
                          const struct launch_dates *dates)
{
    if (fs_remove_tree(live->run->folder, live->error) < 0)
        return -1;
    VEC_EACH (file, &cached->folder.files) {
        AUTO_FREE char *path = xjoin(live->run->folder, '/', file->path);
        if ((file->folder ? fs_make_dirs(path, live->error)
                          : fs_write(path, file->bytes.data, file->bytes.size, live->error)) < 0)
            return -1;
    }
    VEC_EACH (file, &cached->folder.files) {
        AUTO_FREE char *path = xjoin(live->run->folder, '/', file->path);
        int64_t date = translate(&cached->dates, dates, file->date);
        const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {date / SECOND, date % SECOND}};
        if (vfs_utimensat(AT_FDCWD, path, times, 0) < 0)
            return fs_cannot(live->error, "date", path);
    }
    return 0;
}

static int replay(struct sim_launch *sim, const struct cached_launch *cached,
                  const struct launch_dates *dates)
{
    struct live_launch *live = &sim->live;
    int64_t shift = dates->start - cached->dates.start;
    size_t state_size = observed_size(&live->spec->job.model);
    live->began = sim->schedule.now;
    for (const char *at = cached->records.data; at < cached->records.data + cached->records.size;) {
        struct record record;
        at = unpack_record(at, state_size, &live->harness.arena, &record);
        sim->schedule.now = record.time + shift;
        record.file_time += record.file_time ? shift : 0;
        history_append(&live->harness, record);
    }
    sim->schedule.now = live->began + cached->duration;
    memcpy(live->faults, cached->faults, live->spec->faults.count * sizeof *live->faults);
    live->end->outcome = cached->outcome;
    live->end->shared = live->over = true;
    return restore_folder(live, cached, dates);
}

static void cached_launch_free(struct cached_launch *cached)
{
    VEC_FREE(&cached->dates.earlier);
    free(cached->faults);
    buffer_free(&cached->records);
    folder_copy_free(&cached->folder);
}

static void evict(struct launch_cache *cache)
{
    struct cached_launch *oldest = cache->launches.items;
    VEC_EACH (cached, &cache->launches)
        if (cached->last_used < oldest->last_used)
            oldest = cached;
    cache->bytes -= oldest->bytes;
    cached_launch_free(oldest);
    VEC_REMOVE(&cache->launches, oldest - cache->launches.items);
}

/* The launch has just ended, and its records are the run's from `first` on. */
static int keep(struct sim_launch *sim, uint64_t key, size_t first,
                const struct launch_dates *dates)
{
    struct live_launch *live = &sim->live;
    struct launch_cache *cache = live->options->launch_cache;
    history_collect(live);
    WITHIN_HEAP(heap_of_c_library);
    struct cached_launch *cached = VEC_ADD(&cache->launches);
    *cached = (struct cached_launch){
        key,
        cache->uses,
        .dates.start = dates->start,
        .duration = sim->schedule.now - live->began,
        .outcome = live->end->outcome,
        .faults = xmemdup(live->faults, live->spec->faults.count * sizeof *live->faults)};
    VEC_EACH (date, &dates->earlier)
        VEC_PUSH(&cached->dates.earlier, *date);
    for (size_t i = first; i < live->run->records.count; i++)
        pack_record(live->run->records.items[i], observed_size(&live->spec->job.model),
                    &cached->records);
    int status = copy_folder(live, ".", &cached->folder);
    cached->bytes = cached->records.size;
    VEC_EACH (file, &cached->folder.files)
        cached->bytes += sizeof *file + file->bytes.size;
    for (cache->bytes += cached->bytes; cache->bytes > CACHE_BYTES;)
        evict(cache);
    return status;
}

static bool may_share(const struct live_launch *live)
{
    VEC_EACH (fault, &live->spec->faults)
        if (fault->type->needs)
            return false;
    return live->options->in_process && live->options->launch_cache &&
           live->options->launch_keys[live->index] != 0;
}

static int run_or_replay(struct sim_launch *sim, int (*run)(struct sim_launch *sim), uint64_t key,
                         const struct launch_dates *dates)
{
    struct launch_cache *cache = sim->live.options->launch_cache;
    cache->uses++;
    VEC_EACH (cached, &cache->launches) {
        if (cached->key == key) {
            cached->last_used = cache->uses;
            return replay(sim, cached, dates);
        }
    }
    bool seen = cache->seen[key % SEEN_SLOTS] == key;
    cache->seen[key % SEEN_SLOTS] = key;
    history_collect(&sim->live);
    size_t first = sim->live.run->records.count;
    int status = run(sim);
    return status == 0 && seen ? keep(sim, key, first, dates) : status;
}

int launch_cache_run(struct sim_launch *sim, int (*run)(struct sim_launch *sim))
{
    if (!may_share(&sim->live))
        return run(sim);
    AUTO(folder_copy_free) struct folder_copy found = {0};
    if (copy_folder(&sim->live, ".", &found) < 0)
        return -1;
    struct launch_dates dates = {.start = VIRTUAL_EPOCH + sim->schedule.now};
    list_dates(&found, &dates);
    uint64_t key = key_of(sim, &found, &dates);
    int status = key ? run_or_replay(sim, run, key, &dates) : run(sim);
    VEC_FREE(&dates.earlier);
    return status;
}

struct launch_cache *launch_cache_create(void)
{
    return xcalloc(1, sizeof(struct launch_cache));
}

void launch_cache_free(struct launch_cache *cache)
{
    if (!cache)
        return;
    VEC_EACH (cached, &cache->launches)
        cached_launch_free(cached);
    VEC_FREE(&cache->launches);
    free(cache);
}
