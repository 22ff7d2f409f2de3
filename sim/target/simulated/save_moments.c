/* The moments after_save and in_save. */
#include "runtime/plan/plan.h"
#include "sim/history/save_numbers.h"
#include "sim/target/simulated/scheduler.h"

static bool takes_part(const struct live_launch *live, int role, int64_t save)
{
    (void)save;
    return plan_includes(&live->spec->job, PLAN_SAVE, role);
}

static void notice(struct sim_task *self, enum moment_kind kind, int64_t step)
{
    const struct live_launch *live = &self->sim->live;
    if (live->spec->faults.count > 0 &&
        faults_notice_save(&self->caller, kind,
                           save_number_at(live->run->scenario, live->index, step), takes_part))
        scheduler_await_faults(self, true);
}

void save_moments_before_file_op(struct sim_task *self)
{
    if (self->env->is_saving)
        notice(self, IN_SAVE, self->env->saving_step);
}

/* Where each ps saves by itself, nobody acknowledges a save. It is whole when the last returns. */
static bool is_last_to_return(struct sim_task *self, int64_t step)
{
    struct role_slot *roles = self->sim->roles;
    atomic_store(&roles[self->caller.role].steps_saved, step + 1);
    for (int ps = 0; ps < self->sim->live.spec->job.cluster.ps; ps++)
        if (atomic_load(&roles[ps].steps_saved) <= step)
            return false;
    return true;
}

void save_moments_after_event(struct sim_task *self, const struct event *event)
{
    bool by_ps = self->sim->live.spec->job.protocol.trigger.by == BY_PS;
    if (!by_ps && event->kind == EVENT_SAVED)
        notice(self, AFTER_SAVE, event->step);
    if (by_ps && event->kind == EVENT_RETURNED && event->status == 0 && self->env->is_saving &&
        is_last_to_return(self, self->env->saving_step))
        notice(self, AFTER_SAVE, self->env->saving_step);
}
