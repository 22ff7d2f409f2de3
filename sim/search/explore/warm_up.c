#include "sim/search/explore/warm_up.h"

#include <jansson.h>
#include <pthread.h>
#include <sched.h>
#include <xxhash.h>

#include "runtime/base/alloc.h"

/* A library looks each function up at its first call, which faults in a page of every library. */
static void *use_the_libraries(void *unused)
{
    json_error_t problem;
    json_auto_t *sample = json_loads("{\"a\": [1, \"b\", true]}", JSON_REJECT_DUPLICATES, &problem);
    (void)json_unpack(sample, "{s[i]}", "a", &(int){0});
    free(json_dumps(sample, 0));

    static const char bytes[1000];
    XXH3_state_t *hash = XXH3_createState();
    if (hash && XXH3_64bits_reset(hash) == XXH_OK) {
        for (size_t size = 1; size <= sizeof bytes; size *= 10) {
            (void)XXH3_64bits_update(hash, bytes, size);
            volatile XXH64_hash_t digest = XXH3_64bits_digest(hash);
            (void)digest;
        }
    }
    XXH3_freeState(hash);
    return unused;
}

void warm_up(void)
{
    /* A role that ends its turn is about to sleep, so it need not be preempted first. */
    if (sched_getscheduler(0) == SCHED_OTHER)
        (void)sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    /* The second thread reuses the first one's stack, as a role's will. */
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, use_the_libraries, NULL) == 0 &&
            pthread_join(thread, NULL) != 0)
            die("cannot wait for a thread");
    }
}
