#include <stdio.h>
#include <unistd.h>

#include "sim/base/fs.h"
#include "sim/history/saves.h"
#include "tests/support/test.h"

static struct error error;

static bool link_in_log(struct disk_log *log, const char *target, const char *path)
{
    char *real = xasprintf("%s/link", test_folder());
    bool done = symlink(target, real) == 0 && disk_import(log, real, path, NULL, &error) == 0 &&
                unlink(real) == 0;
    free(real);
    return done;
}

/*
 * Logs a script of commands that semicolons part, once for each step from `first` to `last`. In it
 * # is the step and @ the step before. The commands are put, add (appends), over (rewrites without
 * emptying), mkdir, mv, rm and link.
 */
static void play(struct disk_log *log, const char *script, int first, int last)
{
    for (int step = first; step <= last; step++) {
        struct buffer text = {0};
        for (const char *at = script; *at; at++)
            if (*at == '#' || *at == '@')
                buffer_printf(&text, "%d", step - (*at == '@'));
            else
                buffer_add(&text, at, 1);
        for (char *rest = text.data, *line; (line = strsep(&rest, ";"));) {
            char verb[8], a[100], b[100] = "";
            REQUIRE(sscanf(line, "%7s %99s %99s", verb, a, b) >= 2);
            if (strcmp(verb, "mkdir") == 0) {
                REQUIRE(disk_mkdir(log, a, &error) == 0);
            } else if (strcmp(verb, "mv") == 0) {
                if (disk_lookup(log, a) != DISK_NO_NODE)
                    REQUIRE(disk_rename(log, a, b, &error) == 0);
            } else if (strcmp(verb, "rm") == 0) {
                if (disk_lookup(log, a) != DISK_NO_NODE)
                    REQUIRE(disk_remove(log, a, &error) == 0);
            } else if (strcmp(verb, "link") == 0) {
                REQUIRE(link_in_log(log, b, a));
            } else {
                disk_node file = disk_create(log, a, strcmp(verb, "put") == 0, &error);
                REQUIRE(file != DISK_NO_NODE);
                uint64_t offset = strcmp(verb, "add") == 0 ? disk_size(log, file) : 0;
                REQUIRE(!*b || disk_write(log, file, offset, b, strlen(b), &error) == 0);
            }
        }
        buffer_free(&text);
    }
}

/* Such as "step-1[a=1 b=1] step-2[a=2]?", where the mark is on a save that lacks a name. */
static char *show(const struct save_layout *layout, struct op_range run)
{
    real_saves saves;
    saves_find(layout, run, &saves);
    struct buffer text = {0};
    char *folder = xasprintf("%s/save", test_folder());
    VEC_EACH (save, &saves) {
        REQUIRE(fs_remove_tree(folder, &error) == 0 &&
                save_write(run.log, save, folder, &error) == 0);
        buffer_printf(&text, "%s%s[", text.size ? " " : "", save->label);
        VEC_EACH (file, &save->files) {
            buffer_printf(&text, "%s%s=", file == save->files.items ? "" : " ", file->name);
            char *path = xasprintf("%s/%s", folder, file->name);
            REQUIRE(fs_read(path, 100, &text, &error) == 0);
            free(path);
        }
        buffer_printf(&text, "]%s", save->has_all_names ? "" : "?");
    }
    free(folder);
    saves_free(&saves);
    return buffer_take(&text);
}

/* Learns from three steps of `script`, and shows the saves of `then`, or else of those steps. */
static void expect_saves(const char *script, const char *reads, const char *then,
                         const char *expected)
{
    struct disk_log *log = disk_log_new(NULL, &error);
    REQUIRE(disk_mkdir(log, "d", &error) == 0);
    play(log, script, 1, 3);
    struct op_range run = {log, 1, disk_log_length(log)};
    strings read = {0};
    char *copy = xstrdup(reads);
    for (char *rest = copy, *path; *reads && (path = strsep(&rest, " "));)
        VEC_PUSH(&read, xstrdup(path));
    struct save_layout layout;
    save_layout_learn(&layout, run, "d", &read, NULL);
    if (then) {
        play(log, then, 4, 4);
        run = (struct op_range){log, run.end, disk_log_length(log)};
    }
    char *shown = show(&layout, run);
    EXPECT_TEXT(shown, expected);
    free(shown);
    free(copy);
    strings_free(&read);
    save_layout_free(&layout);
    disk_log_free(log);
}

TEST(saves, one_file_is_found_however_it_is_replaced)
{
    const char *expected = "last[last=1] last[last=2] last[last=3]";
    expect_saves("put d/last #; add d/log a-long-line", "d/last d/log", NULL, expected);
    expect_saves("put d/tmp #; mv d/tmp d/last; add d/log a-long-line", "", NULL, expected);
    expect_saves("put d/tmp #; mv d/last d/old; mv d/tmp d/last", "d/last", NULL, expected);
    expect_saves("over d/last #", "d/last", NULL, expected);
}

TEST(saves, steps_are_told_from_shards)
{
    expect_saves("put d/c#-s0 a#; put d/c#-s1 b#; rm d/c@-s0; rm d/c@-s1", "d/c3-s0", NULL,
                 "c1[cN-s0=a1 cN-s1=b1] c2[cN-s0=a2 cN-s1=b2] c3[cN-s0=a3 cN-s1=b3]");
    expect_saves("put d/r0 a#; put d/r1 b#", "d/r0", "put d/r1 b4; put d/r1 b5; put d/r0 a4",
                 "r0[r0=a4 r1=b4] r1[r1=b5]?");
}

TEST(saves, a_folder_is_one_save_with_the_files_that_no_resume_reads)
{
    const char *script = "mkdir d/t; put d/t/w w#; put d/t/rng r#; mv d/t d/step-#; rm d/step-@";
    expect_saves(script, "d/step-3/w", NULL,
                 "step-1[rng=r1 w=w1] step-2[rng=r2 w=w2] step-3[rng=r3 w=w3]");
    expect_saves(script, "d/step-3/w", "mkdir d/t; put d/t/w w#", "");
    expect_saves("mkdir d/s#; put d/s#/w #; put d/s#/DONE", "d/s3/w", "mkdir d/s#; put d/s#/w #",
                 "s4[w=4]?");
}

TEST(saves, random_names_within_a_folder_stay)
{
    expect_saves("mkdir d/t; put d/t/#abcdef12 x; put d/t/#abcdef34 y; put d/t/m #; rm d/c; "
                 "mv d/t d/c",
                 "d/c/m", "mkdir d/t; put d/t/00ffee00aa z; put d/t/m #; rm d/c; mv d/t d/c",
                 "c[00ffee00aa=z m=4]");
}

TEST(saves, a_pointer_joins_the_save_before_it)
{
    expect_saves("put d/t weights#; mv d/t d/c-#; put d/p x; put d/p #", "d/p d/c-3", NULL,
                 "c-1[c-N=weights1 p=1] c-2[c-N=weights2 p=2] c-3[c-N=weights3 p=3]");
    expect_saves("put d/c-#.x w#; link d/n c-#.x; mv d/n d/last", "d/c-3.x",
                 "put d/c-#-v1.x w#; link d/n c-#-v1.x; mv d/n d/last",
                 "c-4-v1.x[c-N.x=w4 last=c-4-v1.x]");
}

TEST(saves, a_pointer_that_is_larger_than_the_weights_does_not_name_them)
{
    expect_saves("put d/c-#.data w#; put d/c-#.index i; put d/list the-newest-is-#",
                 "d/list d/c-3.data d/c-3.index",
                 "put d/c-#.data w#; put d/c-#.index i; put d/list the-newest-is-#",
                 "c-4[c-N.data=w4 c-N.index=i list=the-newest-is-4]");
}

TEST(saves, those_that_are_gone_at_the_end_are_found)
{
    expect_saves("put d/backup #; rm d/backup", "", NULL,
                 "backup[backup=1] backup[backup=2] backup[backup=3]");
}
