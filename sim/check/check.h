/* What the check of an invariant is given. Each is a function, named in invariant.h's table. */
#pragma once
#include <inttypes.h>

#include "sim/check/ledger.h"
#include "sim/check/verdict.h"

struct check {
    const struct ledger *ledger;
    enum moment_to_check moment;
    const struct record *record;
    size_t index; /* of that record */
    enum invariant invariant;
    struct verdict *verdict;
};

/* Called at every moment, until its invariant is violated. */
typedef void checker(struct check *check);

#define DECLARE_CHECK(CONSTANT, name, summary) checker check_##name;
INVARIANTS(DECLARE_CHECK)

/*
 * Records a violation, with "launch N " before the text. `symptom` comes from an enum in the
 * invariant's own file. Gives the cause, whose `reason` the caller may set.
 */
struct cause *violate(struct check *check, int symptom, const char *format, ...) PRINTF_LIKE(3, 4);
/* Adds a line of detail to the latest violation. */
void explain(struct check *check, const char *format, ...) PRINTF_LIKE(2, 3);
/* A line of evidence: the record as the trace shows it, or other words for it. */
void cite(struct check *check, const struct record *record);
void cite_as(struct check *check, const struct record *record, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Says why the invariant cannot be judged in this launch. */
void leave_unjudged(struct check *check, enum obstacle why);

static inline bool has_completed(const struct check *check)
{
    return check->moment == AT_LAUNCH_END && check->record->outcome == OUTCOME_COMPLETED;
}

/*
 * For the invariants about a whole job: whether this is the end of a launch that completed. If it
 * did not, and no later launch goes on with its work, the invariant is left unjudged.
 */
bool can_judge_whole_job(struct check *check);

/* The sessions whose updates survive in the current one, oldest first; empty if one is unknown. */
struct ancestor {
    const struct session *session;
    const struct save *left_by; /* NULL for the current one */
};
typedef VEC(struct ancestor) lineage;
lineage lineage_of(const struct session *session);

/* The step that the job had to reach. */
int64_t target_step(const struct ledger *ledger);

/* The load of a session that gives the parameter, and its index in that save's model; or NULL. */
const struct load *source_of(const struct session *session, size_t param, int *saved_param);
