#include "sim/perf/bench/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/base/allocator.h"
#include "runtime/base/pages.h"
#include "sim/base/cgroup.h"
#include "sim/base/fs.h"
#include "sim/base/parse.h"

#define MOST_WARMED (INT64_C(4) << 30)

/* The value of the first "key: value" line of a file in /proc, or NULL. The caller frees it. */
static char *proc_field(const char *path, const char *key)
{
    AUTO(buffer_free) struct buffer text = {0};
    struct error ignored;
    const char *line = fs_read(path, 16 << 20, &text, &ignored) < 0 ? "" : buffer_text(&text);
    const char *found = strstr(line, key);
    const char *value = found ? found + strlen(key) + strspn(found + strlen(key), " \t:") : NULL;
    return value ? xstrndup(value, strcspn(value, "\n")) : NULL;
}

static char *file_system_of(const char *folder)
{
    AUTO_FREE char *path = realpath(folder, NULL);
    FILE *mounts = path ? setmntent("/proc/self/mounts", "re") : NULL;
    char type[64] = "an unknown file system";
    size_t longest = 0;
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        size_t length = strcmp(mount->mnt_dir, "/") == 0 ? 0 : strlen(mount->mnt_dir);
        if (length >= longest && strncmp(path, mount->mnt_dir, length) == 0 &&
            (path[length] == '/' || path[length] == '\0')) {
            longest = length;
            snprintf(type, sizeof type, "%s", mount->mnt_type);
        }
    }
    if (mounts)
        endmntent(mounts);
    return xstrdup(type);
}

bool machine_refuses_direct(const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/probe", folder);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool refuses = fd >= 0 && fcntl(fd, F_SETFL, O_DIRECT) < 0;
    if (fd >= 0)
        (void)unlink(path); /* if it stays, it goes with the folder */
    return refuses;
}

char *machine_describe(const char *folder)
{
    struct utsname system = {0};
    (void)uname(&system); /* it fails only for a bad pointer */
    AUTO_FREE char *processor = proc_field("/proc/cpuinfo", "model name");
    AUTO_FREE char *file_system = file_system_of(folder);
    return xasprintf("%ld cores of %s, %s, Linux %.*s, %s%s, %s", sysconf(_SC_NPROCESSORS_ONLN),
                     processor ? processor : system.machine,
                     format_size(sysconf(_SC_PHYS_PAGES) * getpagesize()).text,
                     (int)strcspn(system.release, "-"), system.release, file_system,
                     machine_refuses_direct(folder) ? " without O_DIRECT" : "", allocator_name());
}

int64_t machine_free_memory(void)
{
    AUTO_FREE char *kibibytes = proc_field("/proc/meminfo", "MemAvailable");
    int64_t bytes = kibibytes ? strtoll(kibibytes, NULL, 10) * 1024 : INT64_MAX;
    int64_t allowed = cgroup_memory_limit("");
    return MIN(bytes, allowed);
}

int machine_check_room(const char *folder, int64_t disk, int64_t memory, struct error *error)
{
    struct statvfs system;
    if (statvfs(folder, &system) < 0)
        return fail(error, "cannot use %s: %s", folder, strerror(errno));
    int64_t free_disk = system.f_bavail * system.f_frsize;
    if (system.f_blocks && free_disk < disk)
        return fail(error, "this needs %s in %s, which has %s free", format_size(disk).text, folder,
                    format_size(free_disk).text);
    if (machine_free_memory() < memory)
        return fail(error, "this needs %s of memory, and %s is free", format_size(memory).text,
                    format_size(machine_free_memory()).text);
    return 0;
}

void machine_warm_memory(int64_t bytes)
{
    size_t size = MIN(bytes, MIN(MOST_WARMED, machine_free_memory() / 2));
    char *memory = pages_map(-1, size);
    if (!memory)
        return;
    pages_fault_all(memory, size);
    munmap(memory, size);
}

int machine_drop_cache(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return fs_each_child(path, machine_drop_cache, error);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    int cause = fd < 0 ? errno : posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return cause ? fail(error, "cannot drop %s from the cache: %s", path, strerror(cause)) : 0;
}

int machine_empty_folder(const char *folder, struct error *error)
{
    if (fs_each_child(folder, fs_remove_tree, error) < 0)
        return -1;
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int cause = fd < 0 || fsync(fd) < 0 ? errno : 0;
    return cause ? fail(error, "cannot sync %s: %s", folder, strerror(cause)) : 0;
}
