#include <sys/param.h>

#include "sim/target/faults.h"

int64_t fault_end(const struct live_launch *live, const struct fault *fault)
{
    return fault->duration < 0 ? NEVER
                               : atomic_load(&fault_state_of(live, fault)->since) + fault->duration;
}

bool fault_strike(const struct caller *caller, const struct fault *fault)
{
    int64_t before = atomic_fetch_add(&fault_state_of(caller->live, fault)->strikes, 1);
    return fault->times < 0 || before < fault->times;
}

static bool holds(const struct caller *caller, const struct fault *fault)
{
    const struct live_launch *live = caller->live;
    return !fault->type->action && (fault->role == ALL_ROLES || fault->role == caller->role) &&
           atomic_load(&fault_state_of(live, fault)->phase) == FAULT_FIRED &&
           launch_now(live) < fault_end(live, fault);
}

/* Loops over the conditions that hold for the caller and have that hook. */
#define EACH_CONDITION(fault, caller, hook)                                                        \
    VEC_EACH (fault, &(caller)->live->spec->faults)                                                \
        if ((fault)->type->hook && holds(caller, fault))

bool faults_any_condition(const struct caller *caller)
{
    VEC_EACH (fault, &caller->live->spec->faults)
        if (holds(caller, fault))
            return true;
    return false;
}

int faults_file_error(struct caller *caller, enum file_op op)
{
    int error = 0;
    EACH_CONDITION (fault, caller, file_error)
        error = error ?: fault->type->file_error(caller, fault, op);
    return -error;
}

bool faults_cross_device(struct caller *caller)
{
    EACH_CONDITION (fault, caller, crosses_devices)
        if (fault_strike(caller, fault))
            return true;
    return false;
}

int64_t faults_request_limit(struct caller *caller, int64_t size)
{
    int64_t limit = size;
    EACH_CONDITION (fault, caller, request_size)
        limit = fault->type->request_size(caller, fault, limit);
    return limit < size ? limit : 0;
}

int64_t faults_file_delay(struct caller *caller, enum file_op op)
{
    int64_t delay = 0;
    EACH_CONDITION (fault, caller, file_delay)
        delay += fault->type->file_delay(caller, fault, op);
    return delay;
}

int64_t faults_clock_offset(struct caller *caller)
{
    int64_t offset = 0;
    EACH_CONDITION (fault, caller, clock_offset)
        offset += fault->type->clock_offset(caller, fault);
    return offset;
}

int64_t faults_slowdown(struct caller *caller, int64_t typical)
{
    int64_t extra = 0;
    EACH_CONDITION (fault, caller, slowdown)
        extra += fault->type->slowdown(caller, fault, typical);
    return extra;
}

int64_t faults_hidden_until(struct caller *caller, const char *path)
{
    int64_t latest = -1;
    EACH_CONDITION (fault, caller, hidden_until) {
        int64_t until = fault->type->hidden_until(caller, fault, path);
        latest = MAX(latest, until);
    }
    return latest;
}

int64_t faults_paused_until(struct caller *caller)
{
    EACH_CONDITION (fault, caller, pauses)
        if (fault_strike(caller, fault))
            return fault_end(caller->live, fault);
    return -1;
}

void faults_alter_message(struct caller *caller, struct delivery *delivery)
{
    EACH_CONDITION (fault, caller, message)
        if (!delivery->lost)
            fault->type->message(caller, fault, delivery);
}
