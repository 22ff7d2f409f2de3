#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/base/rng.h"
#include "sim/base/fs.h"
#include "sim/disk/crash.h"
#include "tests/support/test.h"

static struct error error;

static disk_node put(struct disk_log *log, const char *path, const char *text)
{
    disk_node file = disk_create(log, path, true, &error);
    REQUIRE(file != DISK_NO_NODE);
    REQUIRE(disk_write(log, file, 0, text, strlen(text), &error) == 0);
    return file;
}

/* Such as "[a=old b/]", from the folder that the state builds. A zero byte shows as "0". */
static char *show(const struct disk_state *state)
{
    char *folder = xasprintf("%s/state", test_folder());
    REQUIRE(fs_remove_tree(folder, &error) == 0 && disk_state_write(state, folder, &error) == 0);
    EXPECT_INT(disk_state_compare(state, folder, &error), 0);
    struct buffer text = {0};
    buffer_printf(&text, "[");
    VEC_EACH (entry, &state->entries) {
        buffer_printf(&text, "%s%s%s", text.size > 1 ? " " : "", entry->path,
                      S_ISDIR(entry->mode) ? "/" : "=");
        char *path = xasprintf("%s/%s", folder, entry->path);
        if (entry->size > 64)
            buffer_printf(&text, "#%d", (int)entry->size);
        else if (S_ISREG(entry->mode))
            REQUIRE(fs_read(path, 64, &text, &error) == 0);
        free(path);
    }
    for (size_t i = 0; i < text.size; i++)
        text.data[i] = text.data[i] ? text.data[i] : '0';
    buffer_printf(&text, "]");
    free(folder);
    return buffer_take(&text);
}

static void expect_states_at(const struct disk_log *log, const struct disk_crash_options *options,
                             const char *expected)
{
    struct disk_crash *crash = disk_crash_new(log, options);
    strings all = {0};
    for (size_t i = 0; i < disk_crash_count(crash); i++) {
        struct disk_state state;
        disk_crash_state(crash, i, &state);
        VEC_PUSH(&all, show(&state));
        disk_state_free(&state);
    }
    strings_sort(&all);
    struct buffer text = {0};
    VEC_EACH (one, &all)
        buffer_printf(&text, "%s", *one);
    EXPECT_TEXT(buffer_text(&text), expected);
    buffer_free(&text);
    strings_free(&all);
    disk_crash_free(crash);
}

static void expect_states(const struct disk_log *log, enum disk_model model, const char *expected)
{
    expect_states_at(log, &(struct disk_crash_options){model, disk_log_length(log)}, expected);
}

static struct disk_log *log_with_old_file(void)
{
    struct disk_log *log = disk_log_new(NULL, &error);
    put(log, "a", "old");
    disk_sync_all(log);
    return log;
}

TEST(disk, rename_without_fsync_can_lose_both_versions)
{
    struct disk_log *log = log_with_old_file();
    put(log, "t", "NEW");
    REQUIRE(disk_rename(log, "t", "a", &error) == 0);
    expect_states(log, DISK_KILL, "[a=NEW]");
    expect_states(log, DISK_EXT4, "[a=000][a=NEW][a=][a=old t=000][a=old t=NEW][a=old t=][a=old]");
    disk_log_free(log);
}

TEST(disk, each_sync_of_a_safe_save_removes_states)
{
    struct disk_log *log = log_with_old_file();
    disk_sync(log, put(log, "t", "NEW"));
    expect_states(log, DISK_EXT4, "[a=old t=NEW]");
    expect_states(log, DISK_POSIX, "[a=old t=NEW][a=old]");
    REQUIRE(disk_rename(log, "t", "a", &error) == 0);
    expect_states(log, DISK_EXT4, "[a=NEW][a=old t=NEW]");
    disk_sync(log, DISK_ROOT);
    expect_states(log, DISK_EXT4, "[a=NEW]");
    expect_states(log, DISK_POSIX, "[a=NEW]");
    disk_log_free(log);
}

TEST(disk, ext4_keeps_names_in_order_and_posix_does_not)
{
    struct disk_log *log = log_with_old_file();
    REQUIRE(disk_mkdir(log, "d", &error) == 0 && disk_remove(log, "a", &error) == 0);
    expect_states(log, DISK_EXT4, "[a=old d/][a=old][d/]");
    expect_states(log, DISK_POSIX, "[][a=old d/][a=old][d/]");
    disk_log_free(log);
}

TEST(disk, only_a_sync_of_something_changed_commits_the_journal)
{
    struct disk_log *log = log_with_old_file();
    disk_node old = disk_lookup(log, "a");
    REQUIRE(disk_mkdir(log, "d", &error) == 0);
    disk_sync(log, old);
    expect_states(log, DISK_EXT4, "[a=old d/][a=old]");
    REQUIRE(disk_write(log, old, 0, "O", 1, &error) == 0);
    disk_sync_data(log, old);
    expect_states(log, DISK_EXT4, "[a=Old d/][a=Old]");
    disk_sync(log, old);
    expect_states(log, DISK_EXT4, "[a=Old d/]");
    disk_log_free(log);
}

TEST(disk, a_sync_of_what_is_already_committed_commits_nothing_more)
{
    struct disk_log *log = log_with_old_file();
    disk_node early = put(log, "e", "");
    disk_sync(log, DISK_ROOT);
    REQUIRE(disk_remove(log, "a", &error) == 0);
    disk_sync(log, early);
    expect_states(log, DISK_EXT4, "[a=old e=][e=]");
    disk_log_free(log);
}

TEST(disk, fdatasync_does_not_commit_a_rename)
{
    struct disk_log *log = log_with_old_file();
    REQUIRE(disk_rename(log, "a", "b", &error) == 0);
    disk_sync_data(log, disk_lookup(log, "b"));
    expect_states(log, DISK_EXT4, "[a=old][b=old]");
    disk_log_free(log);
}

TEST(disk, an_append_can_stop_at_the_end_of_the_old_block_with_or_without_data)
{
    static const char data[5000] = {1};
    struct disk_log *log = log_with_old_file();
    REQUIRE(disk_write(log, disk_lookup(log, "a"), 3, data, sizeof data, &error) == 0);
    expect_states(log, DISK_EXT4, "[a=#4096][a=#4096][a=#5003][a=#5003][a=old]");
    disk_log_free(log);
}

TEST(disk, a_move_between_folders_needs_both_synced)
{
    struct disk_log *log = log_with_old_file();
    REQUIRE(disk_mkdir(log, "d", &error) == 0);
    disk_sync_all(log);
    REQUIRE(disk_rename(log, "a", "d/a", &error) == 0);
    disk_sync(log, disk_lookup(log, "d"));
    expect_states(log, DISK_POSIX, "[a=old d/ d/a=old][d/ d/a=old]");
    disk_log_free(log);
}

TEST(disk, overwriting_in_place_leaves_old_empty_or_zeros)
{
    struct disk_log *log = log_with_old_file();
    put(log, "a", "NEWS");
    expect_states(log, DISK_EXT4, "[a=0000][a=NEWS][a=][a=old]");
    expect_states(log, DISK_POSIX, "[a=0000][a=NE00][a=NEWS][a=NE][a=][a=old]");
    disk_log_free(log);
}

TEST(disk, data_stays_at_risk_after_a_failed_fsync)
{
    struct disk_log *log = disk_log_new(NULL, &error);
    disk_node file = put(log, "a", "x");
    disk_sync_failed(log, file);
    REQUIRE(disk_write(log, file, 1, "y", 1, &error) == 0);
    disk_sync(log, file);
    expect_states(log, DISK_EXT4, "[a=0y][a=xy]");
    disk_sync(log, put(log, "a", "z"));
    expect_states(log, DISK_EXT4, "[a=z]");
    disk_log_free(log);
}

TEST(disk, a_sync_of_a_range_leaves_other_writes_at_risk)
{
    struct disk_log *log = log_with_old_file();
    disk_node file = disk_lookup(log, "a");
    REQUIRE(disk_write(log, file, 0, "O", 1, &error) == 0);
    REQUIRE(disk_write(log, file, 2, "D", 1, &error) == 0);
    disk_sync_range(log, file, 2, 3);
    expect_states(log, DISK_EXT4, "[a=OlD][a=olD]");
    disk_sync(log, file);
    expect_states(log, DISK_EXT4, "[a=OlD]");
    disk_log_free(log);
}

TEST(disk, removing_a_file_makes_its_folder_the_newest)
{
    struct disk_log *log = disk_log_new(NULL, &error);
    REQUIRE(disk_mkdir(log, "a", &error) == 0);
    put(log, "a/x", "x");
    REQUIRE(disk_mkdir(log, "b", &error) == 0 && disk_remove(log, "a/x", &error) == 0);
    struct disk_crash *crash =
        disk_crash_new(log, &(struct disk_crash_options){DISK_KILL, disk_log_length(log)});
    struct disk_state state;
    disk_crash_state(crash, 0, &state);
    CU_ASSERT(state.entries.items[0].modified_ns > state.entries.items[1].modified_ns);
    disk_state_free(&state);
    disk_crash_free(crash);
    disk_log_free(log);
}

TEST(disk, a_kill_tears_only_the_write_under_way_at_page_borders)
{
    static const char data[20000] = {1};
    struct disk_log *log = disk_log_new(test_folder(), &error);
    REQUIRE(disk_write(log, put(log, "a", ""), 0, data, sizeof data, &error) == 0);
    expect_states_at(log, &(struct disk_crash_options){DISK_KILL, 1}, "[a=#16384][a=#8192][a=]");
    expect_states(log, DISK_KILL, "[a=#20000]");
    disk_log_free(log);
}

static bool is_log(const void *context, const char *path)
{
    return strcmp(path, context) == 0;
}

TEST(disk, ignored_files_add_no_states)
{
    struct disk_log *log = log_with_old_file();
    put(log, "log", "text");
    expect_states_at(
        log, &(struct disk_crash_options){DISK_POSIX, disk_log_length(log), 0, is_log, "log"},
        "[a=old log=text]");
    disk_log_free(log);
}

TEST(disk, a_bounded_crash_keeps_the_extremes_and_each_single_loss)
{
    enum { FILES = 20 };
    struct disk_log *log = disk_log_new(NULL, &error);
    for (int i = 0; i < FILES; i++)
        put(log, (char[]){(char)('a' + i), 0}, "");
    struct disk_crash *crash =
        disk_crash_new(log, &(struct disk_crash_options){DISK_POSIX, disk_log_length(log), 8});
    CU_ASSERT(disk_crash_bounded(crash));
    int by_size[FILES + 1] = {0};
    for (size_t i = 0; i < disk_crash_count(crash); i++) {
        struct disk_state state;
        disk_crash_state(crash, i, &state);
        by_size[state.entries.count]++;
        disk_state_free(&state);
    }
    CU_ASSERT(by_size[0] == 1 && by_size[FILES] == 1);
    CU_ASSERT(by_size[1] == FILES && by_size[FILES - 1] == FILES);
    CU_ASSERT(disk_crash_pick(crash, 1) != disk_crash_pick(crash, 2));
    disk_crash_free(crash);
    disk_log_free(log);
}

TEST(disk, losses_are_described)
{
    struct disk_log *log = disk_log_new(NULL, &error);
    put(log, "a", "text");
    struct disk_crash *crash = disk_crash_new(log, &(struct disk_crash_options){DISK_EXT4, 2});
    const char *expected[] = {"nothing was lost", "a is empty (4 bytes were written)",
                              "a has its length, but zeros in place of unsynced data",
                              "\"create a\" was undone"};
    REQUIRE(disk_crash_count(crash) == COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        struct disk_state state;
        disk_crash_state(crash, i, &state);
        char *text = disk_state_describe(&state);
        EXPECT_TEXT(text, expected[i]);
        free(text);
        disk_state_free(&state);
    }
    disk_crash_free(crash);
    disk_log_free(log);
}

TEST(disk, calls_that_contradict_the_log_are_refused)
{
    struct disk_log *log = log_with_old_file();
    REQUIRE(disk_mkdir(log, "d", &error) == 0);
    size_t length = disk_log_length(log);
    EXPECT_INT(disk_remove(log, "b", &error), -1);
    EXPECT_INT(disk_mkdir(log, "a", &error), -1);
    EXPECT_INT(disk_mkdir(log, "..", &error), -1);
    EXPECT_INT(disk_create(log, "a/b", false, &error), -1);
    EXPECT_INT(disk_create(log, "d", false, &error), -1);
    EXPECT_INT(disk_rename(log, "d", "d/e", &error), -1);
    EXPECT_INT(disk_write(log, DISK_ROOT, 0, "x", 1, &error), -1);
    EXPECT_INT(disk_log_length(log), length);
    disk_log_free(log);
}

static disk_node linked_file(void *context, const struct stat *info)
{
    (void)info;
    return *(disk_node *)context;
}

/* Makes one random call on the real folder, and logs it if it worked. */
static void random_call(struct disk_log *log, int root, uint64_t *rng)
{
    static const char *const paths[] = {"a", "b", "c", "a/a", "a/b", "b/a", "a/a/a"};
    const char *path = paths[rng_below(rng, COUNT_OF(paths))];
    const char *other = paths[rng_below(rng, COUNT_OF(paths))];
    uint64_t choice = rng_below(rng, 10), offset = rng_below(rng, 9000);
    int fd = choice < 4 ? openat(root, path, O_WRONLY | O_CREAT, 0644) : -1;
    if (fd >= 0) {
        char data[6000];
        size_t size = rng_below(rng, sizeof data);
        for (size_t i = 0; i < size; i++)
            data[i] = (char)rng_next(rng);
        disk_node file = disk_create(log, path, false, &error);
        if (choice == 0 && ftruncate(fd, (off_t)offset) == 0)
            disk_truncate(log, file, offset);
        if (choice > 0 && pwrite(fd, data, size, (off_t)offset) == (ssize_t)size)
            REQUIRE(disk_write(log, file, offset, data, size, &error) == 0);
        close(fd);
    } else if (choice == 4 && mkdirat(root, path, 0755) == 0) {
        REQUIRE(disk_mkdir(log, path, &error) == 0);
    } else if (choice == 5 && (!unlinkat(root, path, 0) || !unlinkat(root, path, AT_REMOVEDIR))) {
        REQUIRE(disk_remove(log, path, &error) == 0);
    } else if (choice == 6 && renameat(root, path, root, other) == 0) {
        REQUIRE(disk_rename(log, path, other, &error) == 0);
    } else if (choice == 7 && linkat(root, path, root, other, 0) == 0) {
        disk_node file = disk_lookup(log, path);
        char *source = xasprintf("/proc/self/fd/%d/%s", root, other);
        const struct disk_importer importer = {linked_file, .context = &file};
        REQUIRE(disk_import(log, source, other, &importer, &error) == 0);
        free(source);
    } else if (choice == 8 && renameat2(root, path, root, other, RENAME_EXCHANGE) == 0) {
        REQUIRE(disk_exchange(log, path, other, &error) == 0);
    } else if (choice == 9 && disk_lookup(log, path) != DISK_NO_NODE) {
        disk_sync(log, disk_lookup(log, path));
    }
}

TEST(disk, losing_nothing_gives_the_real_folder_after_random_calls)
{
    char *folder = xasprintf("%s/real", test_folder());
    REQUIRE(mkdir(folder, 0755) == 0);
    int root = open(folder, O_RDONLY | O_DIRECTORY);
    for (uint64_t seed = 0; seed < 30; seed++) {
        /* Each log starts from what the one before left. */
        struct disk_log *log = disk_log_new(seed % 2 ? test_folder() : NULL, &error);
        REQUIRE(disk_log_load(log, folder, &error) == 0);
        uint64_t rng = seed;
        for (int i = 0; i < 40; i++)
            random_call(log, root, &rng);
        struct disk_crash *crash =
            disk_crash_new(log, &(struct disk_crash_options){seed % 3, disk_log_length(log)});
        struct disk_state state;
        disk_crash_state(crash, 0, &state);
        EXPECT_INT(disk_state_compare(&state, folder, &error), 0);
        disk_state_free(&state);
        disk_crash_state(crash, disk_crash_count(crash) - 1, &state);
        EXPECT_INT(disk_state_compare(&state, folder, &error), disk_crash_count(crash) > 1);
        free(show(&state));
        disk_state_free(&state);
        disk_crash_free(crash);
        disk_log_free(log);
    }
    close(root);
    free(folder);
}

TEST(disk, a_sync_that_is_under_way_has_made_nothing_durable)
{
    struct disk_log *log = log_with_old_file();
    disk_node file = disk_lookup(log, "a");
    REQUIRE(disk_write(log, file, 0, "O", 1, &error) == 0);
    size_t before_file_sync = disk_log_length(log);
    disk_sync(log, file);
    REQUIRE(disk_rename(log, "a", "b", &error) == 0);
    size_t before_folder_sync = disk_log_length(log);
    disk_sync(log, DISK_ROOT);
    for (enum disk_model model = DISK_EXT4; model <= DISK_POSIX; model++) {
        expect_states_at(log, &(struct disk_crash_options){model, before_file_sync},
                         "[a=Old][a=old]");
        expect_states_at(log, &(struct disk_crash_options){model, before_folder_sync},
                         "[a=Old][b=Old]");
        expect_states(log, model, "[b=Old]");
    }
    disk_log_free(log);
}

TEST(disk, a_sync_of_a_range_does_not_save_the_part_of_a_write_beyond_it)
{
    static const char data[2 * 4096] = {1};
    struct disk_log *log = log_with_old_file();
    disk_node file = disk_lookup(log, "a");
    REQUIRE(disk_write(log, file, 0, data, sizeof data, &error) == 0);
    disk_sync_range(log, file, 0, sizeof data / 2);
    struct disk_crash *crash =
        disk_crash_new(log, &(struct disk_crash_options){DISK_EXT4, disk_log_length(log)});
    bool second_page_lost = false;
    for (size_t i = 0; i < disk_crash_count(crash); i++) {
        struct disk_state state;
        disk_crash_state(crash, i, &state);
        second_page_lost |= state.entries.items[0].size == sizeof data / 2;
        disk_state_free(&state);
    }
    CU_ASSERT(second_page_lost);
    disk_crash_free(crash);
    disk_log_free(log);
}

TEST(disk, on_ext4_an_fsync_of_a_renamed_file_commits_the_rename)
{
    struct disk_log *log = log_with_old_file();
    REQUIRE(disk_rename(log, "a", "b", &error) == 0);
    disk_sync(log, disk_lookup(log, "b"));
    expect_states(log, DISK_EXT4, "[b=old]");
    expect_states(log, DISK_POSIX, "[a=old][b=old]");
    disk_log_free(log);
}

TEST(disk, a_rewritten_file_can_lack_only_its_first_write)
{
    struct disk_log *log = log_with_old_file();
    REQUIRE(disk_write(log, put(log, "a", "N"), 1, "E", 1, &error) == 0);
    expect_states(log, DISK_POSIX, "[a=00][a=0E][a=N0][a=NE][a=N][a=][a=old]");
    disk_log_free(log);
}

TEST(disk, on_ext4_an_fsync_does_not_vouch_for_a_later_rename_and_that_state_comes_last)
{
    struct disk_log *log = log_with_old_file();
    disk_node file = put(log, "n", "new");
    REQUIRE(disk_rename(log, "a", "b", &error) == 0);
    disk_sync(log, file);
    put(log, "z", "");
    const char *expected[] = {"[b=old n=new z=]", "[b=old n=new]", "[a=old n=new]"};
    struct disk_crash *crash =
        disk_crash_new(log, &(struct disk_crash_options){DISK_EXT4, disk_log_length(log)});
    REQUIRE(disk_crash_count(crash) == COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        char *text = show(disk_crash_peek(crash, i));
        EXPECT_TEXT(text, expected[i]);
        free(text);
        EXPECT_INT(disk_crash_pick(crash, i), 1);
    }
    disk_crash_free(crash);
    disk_log_free(log);
}

TEST(disk, a_removal_that_was_undone_makes_nothing_newer)
{
    struct disk_log *log = disk_log_new(NULL, &error);
    REQUIRE(disk_mkdir(log, "1", &error) == 0);
    disk_sync(log, put(log, "1/w", "old"));
    REQUIRE(disk_mkdir(log, "2", &error) == 0);
    disk_sync_all(log);
    REQUIRE(disk_remove(log, "1/w", &error) == 0);
    struct disk_crash *crash =
        disk_crash_new(log, &(struct disk_crash_options){DISK_EXT4, disk_log_length(log)});
    const struct disk_entry *done = disk_crash_peek(crash, 0)->entries.items;
    CU_ASSERT(done[0].modified_ns > done[1].modified_ns && done[0].changed_ns > done[1].changed_ns);
    const struct disk_entry *undone = disk_crash_peek(crash, 1)->entries.items;
    for (int i = 0; i < 2; i++)
        CU_ASSERT(undone[i].modified_ns < undone[2].modified_ns &&
                  undone[i].changed_ns < undone[2].changed_ns);
    disk_crash_free(crash);
    disk_log_free(log);
}
