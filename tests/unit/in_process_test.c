/* The job within one process, on files in memory, against the job on real processes and files. */
#include <errno.h>
#include <glob.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/rng.h"
#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/base/memory_fs.h"
#include "sim/base/vfs.h"
#include "sim/history/trace.h"
#include "sim/target/target.h"
#include "tests/support/scenarios.h"
#include "tests/support/test.h"

static uint64_t digest_of(const struct scenario *scenario, struct target_options options)
{
    AUTO(run_free) struct run run;
    struct error error = {0};
    options.seed = scenario->seed;
    options.one_of_many = true;
    if (target_run(scenario, &options, &run, &error) < 0)
        EXPECT_TEXT(error.text, "");
    return trace_digest(&run);
}

static void compare_scenarios(const char *pattern)
{
    glob_t found;
    REQUIRE(glob(pattern, GLOB_BRACE, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO(scenarios_free) scenarios cells = {0};
        struct error error;
        REQUIRE(scenario_read(found.gl_pathv[i], NULL, 0, &cells, &error) == 0);
        /* Three cells or so of each matrix keep this quick. */
        VEC_EACH (cell, &cells)
            if ((cell - cells.items) % (cells.count / 3 | 1) == 0 && !scenario_is_real(cell) &&
                digest_of(cell, (struct target_options){.in_process = true}) !=
                    digest_of(cell, (struct target_options){0}))
                EXPECT_TEXT(cell->path, "a scenario with one trace");
    }
    globfree(&found);
}

TEST(in_process, the_scenarios_of_faults_leave_the_trace_of_real_processes)
{
    compare_scenarios("scenarios/faults/*.yaml");
}

TEST(in_process, the_other_scenarios_leave_the_trace_of_real_processes)
{
    compare_scenarios("scenarios/{.,plugins,reports,verdicts,systems/*}/*.yaml");
}

TEST(in_process, a_role_that_spins_is_reported)
{
    const struct scenario *scenario =
        READ("{watchdog: 1s, cluster: {workers: 1}, train: {steps: 1}}");
    AUTO_FREE char *path = path_join(test_folder(), "stderr");
    REQUIRE(fflush(NULL) == 0);
    pid_t child = fork();
    if (child == 0) {
        /* No file can ask for so many samples. With no table to look up, they take no memory. */
        VEC_EACH (param, &scenario->launches.items->job.model.params)
            param->frozen = param->table;
        scenario->launches.items->job.train.micro_batch_size = INT64_C(1) << 40;
        if (freopen(path, "w", stderr))
            digest_of(scenario, (struct target_options){.in_process = true});
        _exit(0);
    }
    int status = 0;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    EXPECT_INT(status, 3 << 8);
    AUTO(buffer_free) struct buffer said = {0};
    struct error error;
    REQUIRE(fs_read(path, 4096, &said, &error) == 0);
    EXPECT_CONTAINS(buffer_text(&said), "has computed for");
}

TEST(heap, blocks_of_every_size_keep_their_bytes)
{
    enum { BLOCKS = 64 };
    uint64_t rng = 1;
    int damaged = 0;
    for (int life = 0; life < 3; life++) {
        struct heap *heap = heap_create();
        unsigned char *blocks[BLOCKS] = {0};
        size_t sizes[BLOCKS] = {0};
        heap_use(heap);
        for (int turn = 0; turn < 1000; turn++) {
            size_t i = rng_below(&rng, BLOCKS), size = rng_below(&rng, 2 << rng_below(&rng, 16));
            if (turn % 3 == 0) {
                free(blocks[i]);
                blocks[i] = xcalloc(size, 1);
            } else {
                blocks[i] = xrealloc(blocks[i], size, 1);
            }
            for (size_t at = 0; at < size && (turn % 3 == 0 || at < sizes[i]); at++)
                damaged += blocks[i][at] != (turn % 3 == 0 ? 0 : i + 1);
            memset(blocks[i], (int)i + 1, sizes[i] = size);
        }
        heap_use(NULL);
        heap_discard(heap);
    }
    EXPECT_INT(damaged, 0);
}

static char *draw_path(uint64_t *rng)
{
    static const char *const names[] = {"a", "a", "a", "b", "b", "ab", "."};
    struct buffer path = {0};
    for (uint64_t depth = 1 + rng_below(rng, 3); depth > 0; depth--) {
        if (rng_below(rng, 100) == 0)
            buffer_printf(&path, "%0256d", 0);
        else
            buffer_printf(&path, "%s", names[rng_below(rng, COUNT_OF(names))]);
        if (depth > 1 || rng_below(rng, 10) == 0)
            buffer_printf(&path, "/");
    }
    return buffer_take(&path);
}

/* Makes one random call under the root, and describes all that came of it. */
static char *try_call(const char *root, uint64_t rng, int *fd)
{
    AUTO_FREE char *name = draw_path(&rng);
    AUTO_FREE char *other_name = draw_path(&rng);
    AUTO_FREE char *path = xjoin(root, '/', name);
    AUTO_FREE char *other = xjoin(root, '/', other_name);
    char bytes[32] = "";
    struct stat info = {0};
    AUTO(strings_free) strings names = {0};
    struct error error;
    int call = (int)rng_below(&rng, 12), result = 0;
    errno = 0;
    if (call < 2) {
        close_at(fd);
        *fd = vfs_open(path, call ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC, 0666);
        result = *fd < 0 ? -1 : 0;
    } else if (call < 4) {
        result = vfs_mkdir(path, 0777);
    } else if (call < 6) {
        /* Kernels differ in which error comes first if a name ends with a slash. */
        if (!*path_last_name(path) || !*path_last_name(other))
            return xstrdup("left out");
        result = vfs_rename(path, other);
    } else if (call < 8) {
        result = (call == 6 ? vfs_unlink : vfs_rmdir)(path);
    } else if (call == 8) {
        result = fs_list(path, &names, &error);
    } else if (call == 9) {
        result = vfs_stat(path, &info);
    } else if (*fd >= 0) {
        off_t at = (off_t)rng_below(&rng, 4);
        result = (int)(call == 10 ? vfs_pwrite(*fd, name, 1, at) : vfs_pread(*fd, bytes, 9, at));
    }
    return xasprintf("call %d on %.20s and %.20s: %d %s, '%s', %zu names, size %d", call, name,
                     other_name, result, result < 0 ? strerror(errno) : "", bytes, names.count,
                     S_ISDIR(info.st_mode) ? -1 : (int)info.st_size);
}

TEST(memory_fs, answers_as_the_kernel_does)
{
    AUTO_FREE char *root = memory_fs_make_scratch();
    AUTO_CLOSE int real_fd = -1;
    AUTO_CLOSE int memory_fd = -1;
    struct error error;
    for (uint64_t seed = 0; seed < 20000; seed++) {
        AUTO_FREE char *real = try_call(test_folder(), rng_derive(seed, 0), &real_fd);
        AUTO_FREE char *memory = try_call(root, rng_derive(seed, 0), &memory_fd);
        EXPECT_TEXT(memory, real);
        if (strcmp(memory, real) != 0)
            break;
    }
    EXPECT_INT(fs_remove_tree(root, &error), 0);
}
