#include "runtime/roles/loading.h"

#include <inttypes.h>

#include "runtime/plan/reshard.h"

void sources_free(sources *list)
{
    VEC_EACH (source, list)
        candidates_free(&source->candidates);
    VEC_FREE(list);
}

struct loaded_counters loaded_counters(const struct coordinator *self)
{
    struct loaded_counters counters = {0};
    for (int ps = 0; ps < self->job->cluster.ps; ps++) {
        const struct shard_status *shard = self->shards[ps];
        bool behind = shard->loaded & STATE_STEP && shard->progress.step < counters.progress.step;
        unsigned taken = shard->loaded & STATE_COUNTERS & (behind ? ~0U : ~counters.items);
        progress_assign(&counters.progress, &shard->progress, taken);
        counters.items |= taken;
    }
    return counters;
}

/* Where names carry a serial number, only loading a checkpoint tells its step. */
static void choose_by_step(const struct layout *layout, struct load_source *source)
{
    const struct catalog *catalog = &source->candidates.catalog;
    for (size_t i = catalog->entries.count; i-- > 0;) {
        const struct ckptsim_checkpoint *facts = &catalog->entries.items[i].facts;
        if (facts->valid && (!layout_counts_steps(layout) || facts->number == source->step))
            VEC_PUSH(&source->candidates.order, i);
    }
}

static int refuse_source(const struct load_source *source, struct error *error)
{
    if (source->step < 0)
        return fail(error, "%s has no checkpoint to start from", source->dir);
    return fail(error, "%s has no valid checkpoint of step %" PRId64, source->dir, source->step);
}

int sources_add_configured(struct coordinator *self, sources *list, struct error *error)
{
    VEC_EACH (from, &self->job->start.from) {
        struct load_source *source = VEC_ADD(list);
        *source = (struct load_source){from->dir, from->checkpoint};
        if (candidates_scan(&self->task, source->dir, &source->candidates, error) < 0)
            return LOAD_IO_ERROR;
        catalog_mark_remembered(&source->candidates.catalog, self->job->checkpoint.dir,
                                &self->context.remembered);
        if (source->step >= 0)
            choose_by_step(&self->job->protocol.layout, source);
        else if (candidates_select(&self->task, &source->candidates, error) < 0)
            return LOAD_DAMAGED;
        if (!candidates_current(&source->candidates))
            return refuse_source(source, error);
    }
    return 0;
}

static int load_current(struct coordinator *self, const struct load_source *source,
                        struct plan_request request, struct error *error)
{
    const struct catalog_entry *entry = candidates_current(&source->candidates);
    request.dir = xstrdup(entry->dir);
    request.name = xstrdup(entry->name);
    request.shares_reads = reshard_is_useful(self->job, entry->shards);
    if (!coordinator_launch_plan(self, request) || !coordinator_await_plan(self))
        return PLAN_INTERRUPTED;
    int status = self->pending.items[0].worst.status;
    *error = self->pending.items[0].worst.error;
    coordinator_drop_plan(self);
    if (status < 0)
        error_prepend(error, "cannot load %s/%s", entry->dir, entry->name);
    else if (!coordinator_poll_shards(self, MESSAGE_ASK, NULL, 0))
        return PLAN_INTERRUPTED;
    return status;
}

static void reject(struct coordinator *self, const struct catalog_entry *entry)
{
    VEC_EACH (member, &entry->members)
        VEC_PUSH(&self->context.rejected, xstrdup(*member));
}

/* A checkpoint whose sequence cannot be read has no rank, so select may never have tried it. */
static void reject_unreadable(struct coordinator *self, const struct candidates *candidates)
{
    const struct catalog_entry *chosen = candidates_current(candidates);
    VEC_EACH (entry, &candidates->catalog.entries) {
        if (entry->facts.valid && entry->facts.sequence == CKPTSIM_NONE &&
            chosen->facts.sequence != CKPTSIM_NONE) {
            task_warn(&self->task, HERE, "%s/%s has no readable manifest or shard", entry->dir,
                      entry->name);
            reject(self, entry);
        }
    }
}

int sources_load(struct coordinator *self, sources *list, enum ckptsim_start start, unsigned items,
                 struct error *error)
{
    strings_free(&self->context.rejected);
    for (size_t done = 0; done < list->count;) {
        struct load_source *source = &list->items[done];
        /* Rejected checkpoints are set aside only in the job's own folder. */
        bool own = start == CKPTSIM_RESUME && done + 1 == list->count;
        if (own && source->candidates.next == 0)
            reject_unreadable(self, &source->candidates);
        struct plan_request request = {PLAN_RESTORE, .items = items, .source = (int)done + 1,
                                       .warm = !own};
        int status = load_current(self, source, request, error);
        bool other_step = status == 0 && source->step >= 0 &&
                          !layout_counts_steps(&self->job->protocol.layout) &&
                          loaded_counters(self).progress.step != source->step;
        if (status == 0 && !other_step) {
            done++;
            continue;
        }
        if (status != LOAD_DAMAGED && !other_step)
            return status;
        if (own)
            reject(self, candidates_current(&source->candidates));
        source->candidates.next++;
        if (!candidates_current(&source->candidates))
            return other_step ? refuse_source(source, error) : status;
        if (!other_step)
            task_warn(&self->task, HERE + error->origin, "%s; falling back to %s", error->text,
                      candidates_current(&source->candidates)->name);
        done = 0; /* a failed load leaves the ps in no known state */
    }
    return 0;
}
