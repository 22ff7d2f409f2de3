#include "runtime/base/allocator.h"

#include <unistd.h>

#ifdef CKPTSIM_JEMALLOC
#include <jemalloc/jemalloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/*
 * A role has at most three threads, and an arena for each would cost more than all their work. It
 * is a fork, and copies each page that it writes, so a thread's cache is kept to a page or two.
 * That cache takes 64 KiB blocks so as to hold the buffers of opendir and of a file's first read.
 */
#if JEMALLOC_VERSION_MAJOR * 100 + JEMALLOC_VERSION_MINOR >= 503
const char *malloc_conf = "narenas:1,tcache_nslots_small_min:8,tcache_nslots_small_max:16,"
                          "tcache_nslots_large:2,tcache_max:65536,tcache_gc_incr_bytes:16777216";
#else
const char *malloc_conf = "narenas:1";
#endif

#define ASK(name, value) (mallctl(name, &(value), &(size_t){sizeof(value)}, NULL, 0) == 0)

const char *allocator_name(void)
{
    /* Even if jemalloc is linked in, a preloaded library may have replaced malloc. */
    static char name[48];
    const char *version;
    uint64_t before;
    uint64_t after;
    if (!ASK("version", version) || !ASK("thread.allocated", before))
        return "libc";
    void *volatile probe = malloc(64);
    free(probe);
    if (!ASK("thread.allocated", after) || after == before)
        return "libc";
    snprintf(name, sizeof name, "jemalloc %.*s", (int)strcspn(version, "-"), version);
    return name;
}

int64_t allocator_in_use(void)
{
    uint64_t refresh = 1;
    size_t bytes;
    if (mallctl("epoch", NULL, NULL, &refresh, sizeof refresh) != 0 ||
        !ASK("stats.allocated", bytes))
        return -1;
    return (int64_t)bytes;
}
#else
const char *allocator_name(void)
{
    return "libc";
}

int64_t allocator_in_use(void)
{
    return -1;
}
#endif

pid_t allocator_fork(void)
{
#if defined(CKPTSIM_JEMALLOC) && defined(__GLIBC__) && __GLIBC_MINOR__ >= 34
    /* MALLOC_CONF can give jemalloc threads of its own. */
    static bool asked, has_threads = true;
    if (!asked)
        asked = ASK("background_thread", has_threads);
    if (!has_threads)
        return _Fork();
#endif
    return fork();
}
