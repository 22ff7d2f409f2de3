#include "sim/base/cgroup.h"
#include "sim/base/fs.h"
#include "tests/support/test.h"

static void put(const char *folder, const char *name, const char *text)
{
    struct error error;
    char *parent = xasprintf("%s/%s", test_folder(), folder);
    char *path = xasprintf("%s/%s", parent, name);
    EXPECT_INT(fs_make_dirs(parent, &error), 0);
    EXPECT_INT(fs_write(path, text, strlen(text), &error), 0);
    free(path);
    free(parent);
}

TEST(cgroup, v2_takes_the_lowest_limit_on_the_way_up)
{
    EXPECT_INT(cgroup_memory_limit(test_folder()), INT64_MAX);
    put("proc/self", "cgroup", "0::/slurm/job:7/step\n");
    put("proc/self", "mountinfo",
        "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "30 20 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
    put("sys/fs/cgroup/slurm/job:7/step", "memory.max", "max\n");
    put("sys/fs/cgroup/slurm/other", "memory.max", "1000\n");
    EXPECT_INT(cgroup_memory_limit(test_folder()), INT64_MAX);
    put("sys/fs/cgroup/slurm", "memory.max", "9000\n");
    put("sys/fs/cgroup/slurm/job:7", "memory.max", "5000\n");
    EXPECT_INT(cgroup_memory_limit(test_folder()), 5000);
    put("proc/self", "cgroup", "0::/\n");
    put("sys/fs/cgroup", "memory.max", "7000\n");
    EXPECT_INT(cgroup_memory_limit(test_folder()), 7000);
}

TEST(cgroup, v1_is_found_where_a_container_mounts_its_own_part)
{
    put("proc/self", "cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/ab/inner\n0::/\n");
    put("proc/self", "mountinfo",
        "37 36 0:33 / /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
        "40 36 0:36 /docker/ab /cg/memory rw - cgroup cgroup rw,memory\n");
    put("cg/cpu", "memory.limit_in_bytes", "1\n");
    put("cg/memory", "memory.limit_in_bytes", "9223372036854771712\n");
    put("cg/memory/inner", "memory.limit_in_bytes", "6000\n");
    EXPECT_INT(cgroup_memory_limit(test_folder()), 6000);
    put("cg/memory/inner", "memory.stat", "cache 12\nhierarchical_memory_limit 4000\n");
    EXPECT_INT(cgroup_memory_limit(test_folder()), 4000);
}
