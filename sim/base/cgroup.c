#include "sim/base/cgroup.h"

#include <stdbool.h>
#include <sys/param.h>

#include "sim/base/fs.h"

/* A file that cannot be read is empty, and so sets no limit. The caller frees the text. */
static char *read_text(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    AUTO(buffer_free) struct buffer text = {0};
    struct error ignored;
    return fs_read(path, 16 << 20, &text, &ignored) < 0 ? xstrdup("") : buffer_take(&text);
}

/* The number after `label`. In v2, no limit is spelt "max". */
static int64_t read_limit(const char *folder, const char *name, const char *label)
{
    AUTO_FREE char *text = read_text(folder, name);
    const char *found = strstr(text, label);
    int64_t limit = found ? strtoll(found + strlen(label), NULL, 10) : 0;
    return limit > 0 ? limit : INT64_MAX;
}

/* The folder's first `top` bytes are the mount point. This shortens it as it goes up. */
static int64_t lowest_limit(char *folder, size_t top, bool v2)
{
    /* Only v1 tells of a limit that is set above what a container can see. */
    int64_t lowest =
        v2 ? INT64_MAX : read_limit(folder, "memory.stat", "hierarchical_memory_limit");
    for (;;) {
        int64_t limit = read_limit(folder, v2 ? "memory.max" : "memory.limit_in_bytes", "");
        lowest = MIN(lowest, limit);
        char *slash = strrchr(folder + top, '/');
        if (!slash)
            return lowest;
        *slash = '\0';
    }
}

static bool lists_memory(const char *names)
{
    AUTO_FREE char *padded = xasprintf(",%s,", names);
    return strstr(padded, ",memory,");
}

/* A mount may show only a part of the hierarchy, which mountinfo's fourth field names. */
static int64_t limit_of_group(const char *root, const char *group, bool v2)
{
    int64_t lowest = INT64_MAX;
    AUTO_FREE char *mounts = read_text(root, "proc/self/mountinfo");
    for (char *rest = mounts; rest;) {
        const char *line = strsep(&rest, "\n");
        const char *tail = strstr(line, " - ");
        char part[1024], point[1024], type[16], options[256];
        if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", part, point) != 2 ||
            sscanf(tail, " - %15s %*s %255s", type, options) != 2 ||
            strcmp(type, v2 ? "cgroup2" : "cgroup") != 0 || (!v2 && !lists_memory(options)))
            continue;
        size_t hidden = strcmp(part, "/") == 0 ? 0 : strlen(part);
        if (strncmp(group, part, hidden) != 0 || (group[hidden] && group[hidden] != '/'))
            continue;
        AUTO_FREE char *folder = xasprintf("%s%s%s", root, point, group + hidden);
        int64_t limit = lowest_limit(folder, strlen(root) + strlen(point), v2);
        lowest = MIN(lowest, limit);
    }
    return lowest;
}

int64_t cgroup_memory_limit(const char *root)
{
    int64_t lowest = INT64_MAX;
    AUTO_FREE char *groups = read_text(root, "proc/self/cgroup");
    for (char *rest = groups; rest;) {
        /* A line is "number:controllers:group", and that of v2 names no controller. */
        char *group = strsep(&rest, "\n");
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        if (!group || (*controllers && !lists_memory(controllers)))
            continue;
        int64_t limit = limit_of_group(root, group, !*controllers);
        lowest = MIN(lowest, limit);
    }
    return lowest;
}
