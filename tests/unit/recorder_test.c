/* Calls whose thread is killed before their result is seen. The test makes the calls itself. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/target/real/recorder.h"
#include "tests/support/test.h"

enum { CLOSED_FD = 1000000 };

struct killed_call {
    enum call_kind kind;
    const char *file, *other;
    uint64_t flags;
    bool changes;
};

static const struct killed_call killed_calls[] = {
    {CALL_MAKE, "root/new", .changes = true},
    {CALL_MAKE, "root/folder"},
    {CALL_MAKE, "root/folder/."},
    {CALL_OPEN, "root/new", .flags = O_CREAT, .changes = true},
    {CALL_OPEN, "root/a", .flags = O_CREAT | O_TRUNC, .changes = true},
    {CALL_OPEN, "root/a", .flags = O_CREAT},
    {CALL_OPEN, "new", .flags = O_CREAT},
    {CALL_LINK, "root/new", "root/a", .changes = true},
    {CALL_REMOVE, "root/a", .changes = true},
    {CALL_REMOVE, "root/folder", .changes = true},
    {CALL_REMOVE, "root/new"},
    {CALL_RENAME, "root/new", "root/folder", .changes = true},
    {CALL_RENAME, "root/b", "root/a", .changes = true},
    {CALL_RENAME, "root/b", "root/a", RENAME_EXCHANGE, true},
    {CALL_RENAME, "root/b", "root/a", RENAME_NOREPLACE},
    {CALL_RENAME, "root/a", "outside", .changes = true},
    {CALL_RENAME, "outside", "root/a", .changes = true},
};

static int make_call(const struct killed_call *one, const char *file, const char *other)
{
    switch (one->kind) {
    case CALL_MAKE:
        return mkdir(file, 0700);
    case CALL_OPEN: {
        int fd = open(file, O_WRONLY | O_CLOEXEC | (int)one->flags, 0600);
        return fd < 0 ? -1 : close(fd);
    }
    case CALL_LINK:
        return link(other, file);
    case CALL_REMOVE:
        return remove(file);
    default:
        return renameat2(AT_FDCWD, other, AT_FDCWD, file, one->flags);
    }
}

static void fill(const char *base)
{
    const char *folders[] = {"", "root", "root/folder"}, *files[] = {"root/a", "root/b", "outside"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", base, folders[i]);
        REQUIRE(mkdir(path, 0700) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_FREE char *path = path_join(base, files[i]);
        struct error error;
        REQUIRE(fs_write(path, files[i], strlen(files[i]), &error) == 0);
    }
}

static void expect_recorded(size_t index, bool is_made, int64_t result)
{
    const struct killed_call *one = &killed_calls[index];
    AUTO_FREE char *base = xasprintf("%s/%zu-%d-%d", test_folder(), index, is_made, result > 0);
    AUTO_FREE char *root = path_join(base, "root");
    AUTO_FREE char *file = path_join(base, one->file);
    AUTO_FREE char *other = path_join(base, one->other ?: "unused");
    fill(base);
    struct error error = {0};
    struct recording recording;
    struct recorder *recorder = recorder_open(root, base, base, &recording, &error);
    REQUIRE(recorder != NULL);
    struct tracer_hooks hooks = recorder_hooks(recorder);
    const struct call call = {
        gettid(), one->kind, {AT_FDCWD, (uintptr_t)file}, {AT_FDCWD, (uintptr_t)other}, one->flags};
    void *note = NULL;
    REQUIRE(hooks.enter(recorder, NULL, &call, &note, &error) == TRACER_FOLLOW_ALONE);
    bool changed = is_made && make_call(one, file, other) == 0 && one->changes;
    EXPECT_INT(changed, is_made && one->changes);
    EXPECT_INT(hooks.leave(recorder, NULL, &call, note, result, &error), 0);
    EXPECT_INT(disk_log_length(recording.log) > recording.first_op, changed);
    EXPECT_TEXT(recorder_verify(recorder, &error) < 0 ? error.text : "", "");
    recorder_close(recorder);
    recording_free(&recording);
}

TEST(recorder, a_call_without_a_result_is_logged_if_it_changed_the_folder)
{
    for (size_t i = 0; i < COUNT_OF(killed_calls); i++) {
        expect_recorded(i, true, TRACER_NO_RESULT);
        expect_recorded(i, false, TRACER_NO_RESULT);
        /* The thread may also be killed just after it has got its descriptor. */
        if (killed_calls[i].kind == CALL_OPEN)
            expect_recorded(i, true, CLOSED_FD);
    }
}
