#include "sim/engine/disk_faults.h"

#include <sys/param.h>

#include "sim/engine/faults.h"
#include "sim/engine/network.h"
#include "sim/engine/scheduler.h"

/* Files are dated by virtual time, from 2020, so that an order by file time replays too. */
#define VIRTUAL_EPOCH (INT64_C(1577836800) * SECOND)

void disk_faults_delay(struct agent *agent, enum file_op op)
{
    FAULTS_EACH (fault, agent)
        if (fault->kind == FAULT_SLOW_IO && fault->ops >> op & 1 && fault_strike(agent, fault))
            scheduler_sleep(agent, fault->delay);
}

int disk_faults_error(struct agent *agent, enum file_op op)
{
    FAULTS_EACH (fault, agent)
        if (fault->error && fault->ops >> op & 1 && fault_strike(agent, fault))
            return -fault->error;
    return 0;
}

int64_t disk_faults_request_limit(struct agent *agent, int64_t size)
{
    int64_t limit = size;
    FAULTS_EACH (fault, agent)
        if (fault->kind == FAULT_SHORT_IO && fault->bytes < limit && fault_strike(agent, fault))
            limit = fault->bytes;
    return limit < size ? limit : 0;
}

int64_t disk_faults_file_time(struct agent *agent)
{
    int64_t time = VIRTUAL_EPOCH + scheduler_now(agent->world);
    FAULTS_EACH (fault, agent)
        if (fault->kind == FAULT_CLOCK_SKEW && fault_strike(agent, fault))
            time += fault->ahead - fault->behind;
    return time;
}

/* The name that the record made, or NULL. */
static const char *name_made(const struct record *record)
{
    if (record->kind != RECORD_FILE || record->result < 0 || record->role == HARNESS)
        return NULL;
    return record->op == FILE_OP_CREATE || record->op == FILE_OP_MKDIR ? record->path
                                                                       : record->name;
}

static bool is_same_host(const struct agent *agent, const struct record *record)
{
    const struct launch *then = &agent->world->scenario->launches.items[record->launch];
    return strcmp(then->hosts.items[record->role],
                  agent->world->launch->hosts.items[agent->role]) == 0;
}

/*
 * The latest record after `since` that made the name, or NULL. This launch's records are still
 * chained, newest first, and a role inherits the earlier ones when it is forked.
 */
static const struct record *find_maker(const struct world *world, const char *path, int64_t since)
{
    const struct link *link = atomic_load(&world->first->records.top);
    for (size_t earlier = world->run->records.count; link || earlier > 0;
         link = link ? link->next : NULL) {
        const struct record *record =
            link ? (const struct record *)link : world->run->records.items[--earlier];
        if (record->time <= since)
            break;
        if (name_made(record) && strcmp(name_made(record), path) == 0)
            return record;
    }
    return NULL;
}

bool disk_faults_hide(struct agent *agent, const char *path)
{
    const struct world *world = agent->world;
    int64_t visible_at = -1;
    FAULTS_EACH (fault, agent) {
        const struct record *maker =
            fault->kind == FAULT_LATE_FILES
                ? find_maker(world, path, scheduler_now(world) - fault->delay)
                : NULL;
        if (maker && !is_same_host(agent, maker) && fault_strike(agent, fault))
            visible_at = MAX(visible_at, MIN(maker->time + fault->delay, fault_end(world, fault)));
    }
    if (visible_at < 0)
        return false;
    if (world->launch->job.protocol.revalidate) {
        scheduler_sleep(agent, visible_at - scheduler_now(world));
        return false;
    }
    network_remind(agent, visible_at);
    return true;
}
