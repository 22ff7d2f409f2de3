#include "sim/search/explore/shrinker.h"

#include <xxhash.h>

enum { MAX_RUNS = 1500 };

bool shrinker_may_go_on(const struct shrinker *self)
{
    return !self->broken && self->job->runs < MAX_RUNS && !worker_must_stop(self->job->worker);
}

bool shrinker_run(struct shrinker *self, const struct node *script, struct attempt *attempt)
{
    struct error error;
    worker_note(self->job->worker, document_format(script));
    int status = attempt_run(script, NULL, attempt, &error);
    self->job->runs += status == 0;
    if (status == STATUS_FAILED && !self->broken) {
        self->broken = true;
        *self->error = error;
    }
    return status == 0;
}

static enum answer judge(struct shrinker *self, const struct node *candidate,
                         struct attempt *attempt)
{
    if (!shrinker_may_go_on(self) || !shrinker_run(self, candidate, attempt) ||
        (!attempt_all_fired(attempt) && attempt_all_fired(&self->job->best)))
        return DID_NOT_FIRE;
    return attempt_find_cause(attempt, self->job->cause) >= 0 ? KEPT : NO_SYMPTOM;
}

enum answer shrinker_propose(struct shrinker *self, struct node *candidate)
{
    AUTO_FREE char *text = document_format(candidate);
    uint64_t key = XXH3_64bits(text, strlen(text));
    const size_t *known = digest_map_find(&self->refused, key);
    struct attempt attempt = {0};
    enum answer answer = known ? (enum answer) * known : judge(self, candidate, &attempt);
    /* What is kept is never taken again, so that two passes cannot undo each other for ever. */
    digest_map_put(&self->refused, key, answer == KEPT ? NO_SYMPTOM : answer);
    attempt_free(answer == KEPT ? &self->job->best : &attempt);
    node_free(answer == KEPT ? self->job->script : candidate);
    if (answer == KEPT) {
        self->job->best = attempt;
        self->job->script = candidate;
        self->last_fault_is_known = false;
    }
    return answer;
}
