/*
 * Records workloads on a loop-mounted ext4 image. A copy of the image, taken while it is mounted,
 * is what a power loss would leave; what the copy holds must be one of the model's states.
 * usage: check-ext4 SEEDS
 */
#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "runtime/base/rng.h"
#include "sim/base/fs.h"
#include "sim/base/interrupt.h"
#include "sim/base/parse.h"
#include "sim/disk/crash.h"
#include "sim/target/real/recorder.h"

enum { RANDOM_CALLS = 8, EVERY_COMBINATION = 1 << 20 };

/* Each workload starts in a folder with the files a, b and d/c, all synced. */
static const char prelude[] =
    "put() { yes $2 | head -c $3 >$1; }\n"
    "add() { yes $2 | head -c $3 >>$1; }\n"
    "poke() { printf $2 1<>$1; }\n"
    /* Commits the journal as its timer would, by a sync that the model does not see. */
    "tick() { echo >>../other; sync ../other; }\n";

static const char *const workloads[][2] = {
    {"a new file", "put n new 9000"},
    {"a new file, synced", "put n new 9000; sync n"},
    {"rewritten in place", "put a new 9000"},
    {"overwritten", "poke a new"},
    {"appended to", "add a new 9000"},
    {"renamed to a new name", "put t new 9000; mv t n"},
    {"renamed over a file", "put t new 9000; mv t a"},
    {"renamed, and only the folder synced", "put t new 9000; mv t n; sync ."},
    {"synced before it is written", ": >t; sync t; add t new 900; mv t n"},
    {"synced and renamed", "put t new 9000; sync t; mv t a"},
    {"saved durably", "put t new 9000; sync t; mv t a; sync ."},
    {"a folder renamed, and the old one removed", "mkdir t; put t/c new 9000; mv t e; rm -r d"},
    {"preallocated", "fallocate -l 9000 n; poke n new"},
    {"a clean file synced after a removal", "rm b; sync a"},
    {"fdatasync of an overwrite after a removal", "rm b; poke a new; sync -d a"},
    {"fdatasync of a renamed file", "mv b a; sync -d a"},
    {"fsync of what an earlier commit holds", ": >n; put m new 10; sync m; rm b; sync n"},
    {"fsync of an overwrite from before a commit", "poke a new; : >n; sync n; rm b; sync a"},
    {"fsync of a file after a periodic commit and a rename", ": >n; tick; mv b m; sync n"},
    {"fsync of a folder after a periodic commit and a rename", ": >d/n; tick; mv b m; sync d"},
    {"fdatasync after a periodic commit and a removal", "truncate -s 9 a; tick; rm b; sync -d a"},
    {"fsync of a file that is renamed after a periodic commit", ": >n; tick; rm b; mv n m; sync m"},
    {"renamed over a file, then a periodic commit", "put t new 9000; mv t a; tick"},
    {"rewritten in place, with a periodic commit before the close",
     "(tick; yes | head -c 9000 >&3) 3>a"},
};

static struct error error;
static char *scratch;
static int copies, lossy, mismatches;

/* Runs in the scratch folder. */
static int PRINTF_LIKE(1, 2) shell(const char *format, ...)
{
    char command[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(command, sizeof command, format, args);
    va_end(args);
    fflush(stdout);
    return system(command) == 0 ? 0 : fail(&error, "this failed: %s", command);
}

/* The number of the state that the folder holds, or -1. */
static int find_state(const struct disk_crash *crash, const char *folder, char **description)
{
    for (size_t number = 0; number < disk_crash_count(crash); number++) {
        struct disk_state state;
        disk_crash_state(crash, number, &state);
        bool same = disk_state_compare(&state, folder, &error) == 0;
        if (same)
            *description = disk_state_describe(&state);
        disk_state_free(&state);
        if (same)
            return (int)number;
    }
    return -1;
}

static int check_copy(const struct disk_crash *crash, const char *moment, const char *script,
                      bool verbose)
{
    /* A copy made while the kernel still writes would be of no single moment. */
    if (shell("until cp image copy && cmp -s image copy; do :; done; mount -o loop copy after") < 0)
        return -1;
    char *description = NULL;
    int number = find_state(crash, "after/work", &description);
    copies++;
    lossy += number != 0;
    mismatches += number < 0;
    if (number < 0) {
        printf("FAIL  %s, no state of the model is what survived of\n%s\n", moment, script);
        shell("cd after/work; find . -mindepth 1 -printf '  %%y %%P, %%s bytes\\n' -type f "
              "-exec sh -c 'od -Ad -c $0 | head -n 8' {} ';'");
    } else if (verbose) {
        printf("  %-16s %s\n", moment, description);
    }
    free(description);
    return shell("umount after");
}

static int check_workload(const char *script, bool verbose)
{
    if (shell("rm -rf live/work; mkdir -p live/work/d; cd live/work; %s"
              "put a old 5000; put b old 10; put d/c old 4096; sync -f .",
              prelude) < 0)
        return -1;
    char *program = xasprintf("cd live/work; %s%s", prelude, script);
    char *root = xasprintf("%s/live/work", scratch);
    char *const argv[] = {(char[]){"sh"}, (char[]){"-c"}, program, NULL};
    const struct traced_command command = {argv, scratch, {"stdout", "stderr"}, 60 * SECOND};
    struct recording recording;
    int status = record_command(&command, root, scratch, &recording, &error);
    if (status == 0 && !traced_end_is_success(&recording.end))
        status = fail(&error, "this workload failed: %s", script);
    if (status == 0) {
        struct disk_crash *crash = disk_crash_new(
            recording.log, &(struct disk_crash_options){DISK_EXT4, disk_log_length(recording.log),
                                                        EVERY_COMBINATION, .every_cut = true});
        /* Syncing another file commits the journal as its timer would, and writes none of ours. */
        if (check_copy(crash, "at once", script, verbose) < 0 ||
            shell("echo >>live/other; sync live/other") < 0 ||
            check_copy(crash, "a commit later", script, verbose) < 0)
            status = -1;
        disk_crash_free(crash);
    }
    recording_free(&recording);
    free(program);
    free(root);
    return status;
}

/* Some of its calls fail, for want of a file, which does no harm. */
static char *random_workload(uint64_t rng)
{
    static const char *const files[] = {"a", "b", "t", "d/c", "d/t", "e/c"};
    static const char *const calls[] = {
        "put $f $n $n", "put $f $n $n", "add $f $n $n", "poke $f $n",   "truncate -s $n $f",
        ": >$f",        "mv $f $g",     "mv $f $g",     "ln $f $g",     "rm $f",
        "sync $f",      "sync $f",      "sync -d $f",   "sync .",       "sync d",
        "tick",         "mkdir e",      "mv -T d e",    "ln -s x link", "fallocate -l $n $f"};
    struct buffer script = {0};
    for (int i = 0; i < RANDOM_CALLS; i++) {
        buffer_printf(&script, "f=%s", files[rng_below(&rng, COUNT_OF(files))]);
        buffer_printf(&script, " g=%s", files[rng_below(&rng, COUNT_OF(files))]);
        buffer_printf(&script, " n=%d", (int)rng_below(&rng, 12000) + 1);
        buffer_printf(&script, "; (%s)\n", calls[rng_below(&rng, COUNT_OF(calls))]);
    }
    buffer_printf(&script, "true");
    return buffer_take(&script);
}

static int check_all(int64_t seeds)
{
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(workloads) && status == 0; i++) {
        printf("%s\n", workloads[i][0]);
        status = check_workload(workloads[i][1], true);
    }
    for (int64_t seed = 0; seed < seeds && status == 0; seed++) {
        char *script = random_workload(seed);
        status = check_workload(script, false);
        free(script);
    }
    if (status == 0 && lossy == 0)
        return fail(&error, "no copy lost anything, so none was like a power loss");
    return status;
}

/* In a namespace of our own, no mount outlives this process or shows anywhere else. */
static int mount_image(void)
{
    if (geteuid() != 0)
        return fail(&error, "it needs root");
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail(&error, "cannot make a mount namespace: %s", strerror(errno));
    /* The journal's timer is set long, so that we choose when it commits. */
    return shell("mkdir live after && truncate -s 16M image && mkfs.ext4 -q -b 4096 "
                 "-E lazy_itable_init=0,lazy_journal_init=0 image && "
                 "mount -o loop,commit=600 image live");
}

int main(int argc, char **argv)
{
    int64_t seeds;
    if (argc != 2 || parse_integer(argv[1], &seeds, &error) < 0)
        die("usage: check-ext4 SEEDS");
    interrupt_catch();
    char *made = fs_make_scratch(NULL, &error);
    if (!made || !(scratch = realpath(made, NULL)) || chdir(scratch) < 0)
        die("cannot make a scratch folder");
    int status = 0;
    if (mount_image() < 0) {
        printf("SKIPPED the check against a real ext4: %s\n", error.text);
    } else {
        if ((status = check_all(seeds)) < 0)
            printf("FAIL  %s\n", error.text);
        printf("%d of %d copies lost something\n", lossy, copies);
        printf("%d passed, %d failed\n", copies - mismatches, mismatches);
        status |= shell("! mountpoint -q after || umount after; umount live");
    }
    status |= fs_remove_tree(scratch, &error);
    free(scratch);
    free(made);
    return status != 0 || mismatches > 0;
}
