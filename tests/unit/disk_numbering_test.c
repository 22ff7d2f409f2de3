/* Stored scenarios name a crash state by its number, so each number must keep its state. */
#include "runtime/base/rng.h"
#include "sim/disk/crash.h"
#include "tests/support/test.h"

/* A call that the folder does not allow is refused, and leaves the log as it is. */
static void log_random_call(struct disk_log *log, uint64_t *rng)
{
    static const char *const paths[] = {"a", "b", "c", "a/a", "a/b", "b/a", "a/a/a", "."};
    const char *path = paths[rng_below(rng, COUNT_OF(paths))];
    const char *other = paths[rng_below(rng, COUNT_OF(paths))];
    struct error error;
    disk_log_set_time(log, (int64_t)rng_below(rng, 1000));
    uint64_t choice = rng_below(rng, 16);
    disk_node node = choice < 3 ? disk_create(log, path, choice, &error) : disk_lookup(log, path);
    if (node == DISK_NO_NODE)
        (void)disk_mkdir(log, path, &error);
    else if (choice < 3)
        REQUIRE(disk_write(log, node, 0, other, strlen(other), &error) == 0);
    else if (choice < 6)
        (void)disk_remove(log, path, &error);
    else if (choice < 10)
        (void)(choice == 6 ? disk_exchange : disk_rename)(log, path, other, &error);
    else if (choice < 15)
        (choice == 10 ? disk_sync_data : choice == 11 ? disk_sync_failed : disk_sync)(log, node);
    else if (node == DISK_ROOT)
        disk_sync_all(log);
}

static uint64_t digest_states(uint64_t digest, const struct disk_crash *crash)
{
    for (size_t number = 0; number < disk_crash_count(crash); number++) {
        const struct disk_state *state = disk_crash_peek(crash, number);
        digest = rng_derive(digest, state->digest);
        VEC_EACH (op, &state->lost_names)
            digest = rng_derive(digest, *op);
        VEC_EACH (entry, &state->entries)
            digest = rng_derive(digest + entry->path_digest + entry->node,
                                entry->modified_ns * 1000 + entry->changed_ns);
    }
    return digest;
}

static bool is_under_b(const void *context, const char *path)
{
    (void)context;
    return *path == 'b';
}

static uint64_t digest_crashes(uint64_t digest, const struct disk_log *log, size_t after)
{
    for (enum disk_model model = DISK_KILL; model <= DISK_POSIX; model++) {
        struct disk_crash *crash = disk_crash_new(
            log, &(struct disk_crash_options){model, after, 16, after % 4 ? NULL : is_under_b});
        digest = digest_states(digest, crash);
        disk_crash_free(crash);
    }
    return digest;
}

/* A crash must not depend on whether the log goes on after it. */
TEST(disk, random_logs_keep_their_states_in_the_same_order)
{
    uint64_t at_the_end = 0, looking_back = 0;
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct error error;
        struct disk_log *log = disk_log_new(NULL, &error);
        VEC(size_t) lengths = {0};
        for (uint64_t rng = seed; lengths.count < 100;) {
            log_random_call(log, &rng);
            VEC_PUSH(&lengths, disk_log_length(log));
            at_the_end = digest_crashes(at_the_end, log, disk_log_length(log));
        }
        VEC_EACH (length, &lengths)
            looking_back = digest_crashes(looking_back, log, *length);
        VEC_FREE(&lengths);
        disk_log_free(log);
    }
    EXPECT_INT(looking_back, at_the_end);
    EXPECT_INT(at_the_end, INT64_C(3655555351833106105));
}
