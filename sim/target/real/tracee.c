#include "sim/target/real/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtime/base/rng.h"

enum { SMALLEST_PAGE = 4096 };

long tracee_request(int request, pid_t thread, uintptr_t address, uintptr_t data)
{
    return syscall(SYS_ptrace, request, thread, address, data);
}

int tracee_read(pid_t thread, uint64_t address, void *data, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
    const struct iovec ours = {data, size}, theirs = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv(thread, &ours, 1, &theirs, 1, 0);
    if (got >= 0 && (size_t)got < size)
        errno = EFAULT;
    return got == (ssize_t)size ? 0 : -1;
}

/* A page at a time, since the one after the string's end may not be mapped. */
static int read_path(pid_t thread, uint64_t address, char text[PATH_MAX])
{
    for (size_t done = 0; done < PATH_MAX;) {
        size_t size = SMALLEST_PAGE - (address + done) % SMALLEST_PAGE;
        size = size < PATH_MAX - done ? size : PATH_MAX - done;
        if (tracee_read(thread, address + done, text + done, size) < 0)
            return -1;
        if (memchr(text + done, '\0', size))
            return 0;
        done += size;
    }
    errno = ENAMETOOLONG;
    return -1;
}

static void translate(pid_t thread, int fd, const char *given, struct tracee_path *path)
{
    /* If the tracer opened these paths as they are, they would lead to its own files. */
    static const char *const aliases[][2] = {{"/proc/self/", ""},     {"/proc/thread-self/", ""},
                                             {"/dev/fd/", "fd/"},     {"/dev/stdout", "fd/1"},
                                             {"/dev/stderr", "fd/2"}, {"/", "root/"}};
    int used = 0;
    for (size_t i = 0; i < COUNT_OF(aliases) && used == 0; i++)
        if (strncmp(given, aliases[i][0], strlen(aliases[i][0])) == 0) {
            used = snprintf(path->text, sizeof path->text, "/proc/%d/%s", thread, aliases[i][1]);
            given += strlen(aliases[i][0]);
        }
    if (used == 0 && fd == AT_FDCWD)
        used = snprintf(path->text, sizeof path->text, "/proc/%d/cwd/", thread);
    else if (used == 0)
        used = snprintf(path->text, sizeof path->text, "/proc/%d/fd/%d%s", thread, fd,
                        *given ? "/" : "");
    path->given = used;
    snprintf(path->text + used, sizeof path->text - used, "%s", given);
}

int tracee_locate(pid_t thread, struct file_argument file, struct tracee_path *path)
{
    char given[PATH_MAX];
    given[0] = '\0';
    if (file.path && read_path(thread, file.path, given) < 0)
        return -1;
    translate(thread, file.fd, given, path);
    return 0;
}

int tracee_stat(pid_t thread, struct file_argument file, struct stat *info)
{
    struct tracee_path path;
    return tracee_locate(thread, file, &path) < 0 ? -1 : stat(path.text, info);
}

struct tracee_path tracee_folder_of(const struct tracee_path *path)
{
    struct tracee_path folder = *path;
    for (size_t end = strlen(folder.text); folder.text[end - 1] == '/';)
        folder.text[--end] = '\0';
    *strrchr(folder.text, '/') = '\0';
    return folder;
}

int tracee_name_of(pid_t thread, int fd, struct tracee_path *path)
{
    char name[PATH_MAX];
    translate(thread, fd, "", path);
    ssize_t length = readlink(path->text, name, sizeof name - 1);
    if (length < 0)
        return -1;
    name[length] = '\0';
    translate(thread, AT_FDCWD, name, path);
    return 0;
}

int tracee_fd(pid_t thread, int fd, struct tracee_fd *state)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/fdinfo/%d", thread, fd);
    int info = open(text, O_RDONLY | O_CLOEXEC);
    if (info < 0)
        return -1;
    ssize_t length = read(info, text, sizeof text - 1);
    close(info);
    text[length > 0 ? length : 0] = '\0';
    const char *position = strstr(text, "pos:"), *flags = strstr(text, "flags:");
    if (!position || !flags) {
        errno = ENOENT;
        return -1;
    }
    state->position = strtoull(position + strlen("pos:"), NULL, 10);
    state->flags = strtoull(flags + strlen("flags:"), NULL, 8);
    return 0;
}

bool tracee_is_hidden(pid_t thread)
{
    if (errno != EACCES && errno != EPERM)
        return false;
    struct stat info;
    return tracee_stat(thread, (struct file_argument){AT_FDCWD, 0}, &info) < 0 && errno == EACCES;
}

void tracee_shared_mappings(pid_t thread, shared_mappings *mappings)
{
    char path[64], *line = NULL;
    snprintf(path, sizeof path, "/proc/%d/maps", thread);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return; /* it has just ended, and so has none */
    /* A line is "start-end rw-s offset major:minor inode path". */
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
        struct shared_mapping mapping;
        char *at;
        mapping.start = strtoull(line, &at, 16);
        mapping.end = strtoull(at + 1, &at, 16);
        if (at[4] != 's')
            continue;
        mapping.offset = strtoull(at + 5, &at, 16);
        mapping.inode = strtoull(at + 1 + strcspn(at + 1, " "), NULL, 10);
        VEC_PUSH(mappings, mapping);
    }
    free(line);
    fclose(maps);
}

uint64_t inode_key(const struct stat *info)
{
    return rng_derive(info->st_dev, info->st_ino);
}
