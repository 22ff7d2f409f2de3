#include "sim/search/explore/findings.h"

#include <inttypes.h>
#include <xxhash.h>

#include "sim/base/encode.h"
#include "sim/base/fs.h"
#include "sim/faults/fault_set.h"
#include "sim/history/trace.h"

/* Which family is to blame is not known before shrinking, so mixtures are one group. */
#define SEVERAL_FAMILIES (1U << 31)

static json_t *pack_faults(const struct attempt *attempt, const struct node *script,
                           struct failing_run *run)
{
    json_t *faults = json_array();
    unsigned added = 0;
    AUTO_FREE addresses all = script_entries(script);
    for (size_t i = all.count; i-- > 0;) {
        const struct node *entry = script_entry(script, all.items[i]);
        const struct fault_type *type = fault_type_of(entry);
        if (!attempt_fired(attempt, all.items[i]))
            continue;
        AUTO_FREE char *text = node_format_line(entry);
        json_array_append_new(faults, json_text(text));
        const struct node *victim = node_get(entry, "kill");
        run->subtle += !victim || strcmp(victim->text, "all") != 0;
        run->families |= type ? 1U << type->search.family : 0;
        added |= type && script_added(entry) ? 1U << type->search.family : 0;
    }
    run->suspect = added & (added - 1) ? SEVERAL_FAMILIES : added;
    return faults;
}

json_t *search_finding_pack(const struct attempt *attempt, const struct node *script,
                            size_t position, int64_t order)
{
    const struct finding *finding = &attempt->findings.items[position];
    struct failing_run run = {.position = position, .order = order};
    json_t *faults = pack_faults(attempt, script, &run), *causes = json_array();
    VEC_EACH (each, &attempt->findings)
        json_array_append_new(causes, json_pack("[iiI]", each->cause.invariant, each->cause.symptom,
                                                (json_int_t)each->cause.reason));
    AUTO_FREE char *text = document_format(script);
    return json_pack("[iiiiIII oooooo]", finding->launch, (int)position, run.families, run.suspect,
                     (json_int_t)run.subtle, (json_int_t)order,
                     (json_int_t)trace_digest(&attempt->run), causes, json_text(finding->summary),
                     json_text(text), json_texts(&finding->details), json_texts(&finding->evidence),
                     faults);
}

static strings unpack_texts(const json_t *array)
{
    strings texts = {0};
    for (size_t i = 0; i < json_array_size(array); i++)
        VEC_PUSH(&texts, xstrdup(json_string_value(json_array_get(array, i))));
    return texts;
}

struct search_finding search_finding_unpack(json_t *packed)
{
    struct failing_run run = {0};
    int launch, position;
    const char *summary, *script;
    json_t *causes, *details, *evidence, *faults;
    int status = json_unpack(packed, "[iiiiIII ossooo]", &launch, &position, &run.families,
                             &run.suspect, &run.subtle, &run.order, &run.trace_digest, &causes,
                             &summary, &script, &details, &evidence, &faults);
    for (; status == 0 && run.cause_count < json_array_size(causes); run.cause_count++) {
        struct cause *cause = &run.causes[run.cause_count];
        status = json_unpack(json_array_get(causes, run.cause_count), "[iiI]", &cause->invariant,
                             &cause->symptom, &cause->reason);
    }
    if (status < 0)
        die("a worker sent a malformed finding");
    run.position = position;
    struct finding finding = {run.causes[position], launch, .summary = xstrdup(summary),
                              unpack_texts(details), unpack_texts(evidence)};
    return (struct search_finding){finding, run, xstrdup(script), unpack_texts(faults), .runs = 1};
}

void search_finding_free(struct search_finding *found)
{
    finding_free(&found->finding);
    strings_free(&found->faults);
    free(found->script);
    free(found->scenario);
}

static bool is_unfinished(const struct search_finding *found)
{
    return found->finding.cause.invariant == NO_INVARIANT;
}

/* A total order, so that the outcome does not depend on which process answered first. */
static int by_simplicity(const void *left, const void *right)
{
    const struct search_finding *a = left, *b = right;
    const int64_t differences[] = {
        is_unfinished(a) - is_unfinished(b),
        (int64_t)a->run.position - (int64_t)b->run.position,
        (int64_t)a->faults.count - (int64_t)b->faults.count,
        (int64_t)a->run.families - b->run.families,
        a->run.subtle - b->run.subtle,
        a->run.order - b->run.order,
        strcmp(a->script, b->script),
    };
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (differences[i] != 0)
            return differences[i] < 0 ? -1 : 1;
    return (int)a->finding.cause.invariant - (int)b->finding.cause.invariant;
}

void findings_add(search_findings *all, struct search_finding found)
{
    VEC_EACH (known, all) {
        if (!cause_equal(known->finding.cause, found.finding.cause) ||
            known->run.suspect != found.run.suspect)
            continue;
        known->runs = found.runs += known->runs;
        bool simpler = by_simplicity(&found, known) < 0;
        search_finding_free(simpler ? known : &found);
        if (simpler)
            *known = found;
        return;
    }
    VEC_PUSH(all, found);
}

/* After a power loss or damage, the reason only says which file is broken and how. */
static bool breaks_files(unsigned families)
{
    return families & (1U << FAMILY_POWER | 1U << FAMILY_DAMAGE);
}

/* The same refusal breaks `recovers` only if an older checkpoint happens to be there. */
static bool is_alike(struct cause one, struct cause other, bool whatever_the_reason)
{
    bool refusal = one.invariant == INVARIANT_RECOVERS && other.invariant == NO_INVARIANT;
    return (refusal || (one.invariant == other.invariant && one.symptom == other.symptom)) &&
           (whatever_the_reason || one.reason == other.reason);
}

static bool is_duplicate(const struct search_finding *kept, const struct search_finding *other)
{
    bool broken_files = breaks_files(kept->run.families);
    /* Files that a crash can break also keep a job from starting, with or without a violation. */
    return is_alike(kept->finding.cause, other->finding.cause, broken_files) ||
           (broken_files && is_unfinished(other));
}

/*
 * The other cause was never seen first, and either replaying the kept finding shows it as well, or
 * it follows from the kept one's symptom under the same families of fault.
 */
static bool is_consequence(const struct search_finding *kept, const struct search_finding *other)
{
    const struct failing_run *run = &kept->run;
    if (other->run.position == 0)
        return false;
    for (size_t i = run->position + 1; i < run->cause_count; i++)
        if (cause_equal(run->causes[i], other->finding.cause))
            return true;
    return run->families != 0 && run->families == other->run.families &&
           is_alike(kept->finding.cause, other->run.causes[0], breaks_files(run->families));
}

/* Keeps, the simplest first, each finding that those kept so far do not absorb. */
static void filter(search_findings *all,
                   bool (*absorbs)(search_findings *kept, const struct search_finding *found))
{
    VEC_SORT(all, by_simplicity);
    search_findings kept = {0};
    VEC_EACH (found, all) {
        if (absorbs(&kept, found))
            search_finding_free(found);
        else
            VEC_PUSH(&kept, *found);
    }
    VEC_FREE(all);
    *all = kept;
}

/* A power loss may shrink to a plain kill, so a few of its kind are needed to find the real one. */
static bool has_enough_like(search_findings *kept, const struct search_finding *found)
{
    enum { ENOUGH_ALIKE = 3 };
    int alike = 0;
    VEC_EACH (earlier, kept) {
        unsigned suspect = earlier->run.suspect;
        bool same_suspect = suspect == found->run.suspect;
        struct cause cause = earlier->finding.cause;
        alike +=
            same_suspect && breaks_files(suspect) && is_alike(cause, found->finding.cause, true);
        if (alike == ENOUGH_ALIKE ||
            ((same_suspect || suspect == 0) && is_alike(cause, found->finding.cause, false))) {
            earlier->runs += found->runs;
            return true;
        }
    }
    return false;
}

static bool accounts_for(search_findings *kept, const struct search_finding *found)
{
    VEC_EACH (earlier, kept) {
        /* A finding that needs a further family of fault is about another bug. */
        if (earlier->run.families & ~found->run.families)
            continue;
        if (is_duplicate(earlier, found))
            earlier->runs += found->runs;
        if (is_duplicate(earlier, found) || is_consequence(earlier, found))
            return true;
    }
    return false;
}

void findings_shortlist(search_findings *all)
{
    filter(all, has_enough_like);
}

void findings_deduplicate(search_findings *all)
{
    filter(all, accounts_for);
}

/* Whether writing the text there loses nothing. A user may have edited an earlier finding. */
static bool may_hold(const char *path, const char *text)
{
    struct stat info;
    if (lstat(path, &info) < 0)
        return true;
    AUTO(buffer_free) struct buffer held = {0};
    struct error unread;
    return S_ISREG(info.st_mode) && fs_read(path, strlen(text), &held, &unread) == 0 &&
           (held.size == 0 || strcmp(buffer_text(&held), text) == 0);
}

char *script_write(const char *text, const char *folder, const char *stem, struct error *error)
{
    char *path = NULL;
    for (uint64_t seed = 0; !path || !may_hold(path, text); seed++) {
        free(path);
        path = xasprintf("%s/%s-%08" PRIx32 ".yaml", folder, stem,
                         (uint32_t)XXH3_64bits_withSeed(text, strlen(text), seed));
    }
    if (fs_make_dirs(folder, error) == 0 && fs_write(path, text, strlen(text), error) == 0)
        return path;
    free(path);
    return NULL;
}

int search_finding_write(struct search_finding *found, const char *folder, struct error *error)
{
    const char *name = cause_name(found->finding.cause);
    AUTO_NODE struct node *header = node_new(NODE_MAP);
    node_put(header, "description", node_text("%s [%s]", found->finding.summary, name));
    AUTO_FREE char *description = document_format(header);
    AUTO_FREE char *text = xasprintf("%s%s", description, found->script);
    found->scenario = script_write(text, folder, name, error);
    return found->scenario ? 0 : -1;
}
