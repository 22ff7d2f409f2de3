#include "sim/target/simulated/disk_faults.h"

#include <sys/param.h>

#include "sim/target/simulated/faults.h"
#include "sim/target/simulated/network.h"
#include "sim/target/simulated/scheduler.h"

/* Files are dated by virtual time, from 2020, so that an order by file time replays too. */
#define VIRTUAL_EPOCH (INT64_C(1577836800) * SECOND)

void disk_faults_delay(struct agent *agent, enum file_op op)
{
    int64_t delay = 0;
    FAULTS_EACH (fault, agent)
        if (fault->type->file_delay)
            delay += fault->type->file_delay(agent, fault, op);
    if (delay > 0)
        scheduler_sleep(agent, delay);
}

int disk_faults_error(struct agent *agent, enum file_op op)
{
    int error = 0;
    FAULTS_EACH (fault, agent)
        if (error == 0 && fault->type->file_error)
            error = fault->type->file_error(agent, fault, op);
    return -error;
}

int64_t disk_faults_request_limit(struct agent *agent, int64_t size)
{
    int64_t limit = size;
    FAULTS_EACH (fault, agent)
        if (fault->type->request_size)
            limit = fault->type->request_size(agent, fault, limit);
    return limit < size ? limit : 0;
}

int64_t disk_faults_file_time(struct agent *agent)
{
    int64_t time = VIRTUAL_EPOCH + scheduler_now(agent->world);
    FAULTS_EACH (fault, agent)
        if (fault->type->clock_offset)
            time += fault->type->clock_offset(agent, fault);
    return time;
}

int64_t disk_faults_hidden_until(struct agent *agent, const char *path)
{
    int64_t visible_at = -1;
    FAULTS_EACH (fault, agent) {
        int64_t until =
            fault->type->hidden_until ? fault->type->hidden_until(agent, fault, path) : -1;
        visible_at = MAX(visible_at, until);
    }
    if (visible_at >= 0)
        network_remind(agent, visible_at);
    return visible_at;
}
