#include "sim/search/explore/findings.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "sim/base/encode.h"
#include "sim/base/fs.h"
#include "sim/faults/fault_set.h"

const char *finding_text(const json_t *finding, const char *key)
{
    return json_string_value(json_object_get(finding, key)) ?: "";
}

int64_t finding_number(const json_t *finding, const char *key)
{
    return json_integer_value(json_object_get(finding, key));
}

static json_t *symptom_json(const struct symptom *symptom)
{
    return json_pack("{ss so so}", "invariant", symptom->invariant, "what",
                     json_text(symptom->what), "why", json_text(symptom->why));
}

static void describe_faults(const struct attempt *attempt, const struct node *script,
                            json_t *finding)
{
    json_t *faults = json_array();
    unsigned families = 0, added = 0;
    json_int_t subtle = 0; /* faults other than the death of the whole job */
    addresses all = script_entries(script);
    for (size_t i = all.count; i-- > 0;) {
        const struct node *entry = script_entry(script, all.items[i]);
        const struct fault_type *type = fault_type_of(entry);
        if (!attempt_fired(attempt, all.items[i]))
            continue;
        char *text = node_format_line(entry);
        json_array_append_new(faults, json_text(text));
        free(text);
        const struct node *victim = node_get(entry, "kill");
        subtle += !victim || strcmp(victim->text, "all") != 0;
        families |= type ? 1U << type->family : 0;
        added |= type && script_added(entry) ? 1U << type->family : 0;
    }
    VEC_FREE(&all);
    json_object_set_new(finding, "faults", faults);
    json_object_set_new(finding, "subtle", json_integer(subtle));
    json_object_set_new(finding, "families", json_integer(families));
    /* Which of several is to blame is not known before shrinking, so all mixtures are one group. */
    json_object_set_new(finding, "suspect",
                        json_integer(added & (added - 1) ? -1 : (json_int_t)added));
}

static void describe_story(const struct attempt *attempt, size_t symptom, json_t *finding)
{
    const struct verdict *verdict = &attempt->verdict;
    if (symptom < verdict->violations.count) {
        const struct violation *violation = &verdict->violations.items[symptom];
        json_object_set_new(finding, "summary", json_text(violation->summary));
        json_object_set_new(finding, "details", json_texts(&violation->details));
        json_object_set_new(finding, "evidence", json_texts(&violation->evidence));
        return;
    }
    int launch = attempt->symptoms.items[symptom].launch;
    const struct launch_result *result = &verdict->launches.items[launch];
    char *summary = xasprintf("launch %d %s", launch + 1,
                              result->start_versions ? "does not finish" : "does not start");
    json_object_set_new(finding, "summary", json_text(summary));
    json_object_set_new(finding, "details",
                        result->error ? json_pack("[o]", json_text(result->error)) : json_array());
    json_object_set_new(finding, "evidence", json_array());
    free(summary);
}

json_t *finding_describe(const struct attempt *attempt, const struct node *script, size_t symptom,
                         int64_t order)
{
    json_t *finding = symptom_json(&attempt->symptoms.items[symptom]);
    json_t *too = json_array();
    for (size_t later = symptom + 1; later < attempt->symptoms.count; later++)
        json_array_append_new(too, symptom_json(&attempt->symptoms.items[later]));
    char *text = document_format(script);
    json_object_set_new(finding, "script", json_text(text));
    free(text);
    json_object_set_new(finding, "too", too);
    json_object_set_new(finding, "first", symptom_json(attempt->symptoms.items));
    json_object_set_new(finding, "follows", json_integer((json_int_t)symptom));
    json_object_set_new(finding, "order", json_integer(order));
    json_object_set_new(finding, "runs", json_integer(1));
    describe_faults(attempt, script, finding);
    describe_story(attempt, symptom, finding);
    return finding;
}

static bool same(const json_t *one, const json_t *other, const char *key)
{
    return json_equal(json_object_get(one, key), json_object_get(other, key));
}

static bool same_symptom(const json_t *one, const json_t *other)
{
    return same(one, other, "invariant") && same(one, other, "what") && same(one, other, "why");
}

static bool is_about(const json_t *finding, const char *invariant)
{
    return strcmp(finding_text(finding, "invariant"), invariant) == 0;
}

static int64_t fault_count(const json_t *finding)
{
    return (int64_t)json_array_size(json_object_get(finding, "faults"));
}

/* A total order, so that the outcome does not depend on which process answered first. */
static int by_simplicity(const void *left, const void *right)
{
    const json_t *one = *(json_t *const *)left;
    const json_t *other = *(json_t *const *)right;
    const int64_t differences[] = {
        is_about(one, UNFINISHED) - is_about(other, UNFINISHED),
        finding_number(one, "follows") - finding_number(other, "follows"),
        fault_count(one) - fault_count(other),
        finding_number(one, "families") - finding_number(other, "families"),
        finding_number(one, "subtle") - finding_number(other, "subtle"),
        finding_number(one, "order") - finding_number(other, "order"),
    };
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (differences[i] != 0)
            return differences[i] < 0 ? -1 : 1;
    return strcmp(finding_text(one, "script"), finding_text(other, "script"))
               ?: strcmp(finding_text(one, "invariant"), finding_text(other, "invariant"));
}

static void add_runs(json_t *finding, const json_t *other)
{
    json_object_set_new(
        finding, "runs",
        json_integer(finding_number(finding, "runs") + finding_number(other, "runs")));
}

void findings_add(json_t *findings, json_t *finding)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        json_t *known = json_array_get(findings, i);
        if (!same_symptom(known, finding) || !same(known, finding, "suspect"))
            continue;
        if (by_simplicity(&finding, &known) < 0) {
            add_runs(finding, known);
            json_array_set(findings, i, finding);
        } else {
            add_runs(known, finding);
        }
        return;
    }
    json_array_append(findings, finding);
}

static bool needs_no_more(const json_t *finding, const json_t *than)
{
    return (finding_number(finding, "families") & ~finding_number(than, "families")) == 0;
}

/* After a power loss or damage, the detail only says which file is broken and how. */
static bool breaks_files(int64_t families)
{
    return families > 0 && families & (1U << FAMILY_POWER | 1U << FAMILY_DAMAGE);
}

/* The same refusal breaks `recovers` only if an older checkpoint happens to be there. */
static bool is_alike(const json_t *finding, const json_t *other, bool whatever_the_detail)
{
    bool refusal =
        is_about(other, UNFINISHED) && is_about(finding, invariant_name(INVARIANT_RECOVERS));
    return (refusal || (same(finding, other, "invariant") && same(finding, other, "what"))) &&
           (whatever_the_detail || same(finding, other, "why"));
}

static bool is_twin(const json_t *finding, const json_t *other)
{
    bool broken_files = breaks_files(finding_number(finding, "families"));
    /* Files that a crash can break also keep a job from starting, with or without a violation. */
    return needs_no_more(finding, other) && (is_alike(finding, other, broken_files) ||
                                             (broken_files && is_about(other, UNFINISHED)));
}

/*
 * The other symptom was never seen first, and either replaying this finding shows it as well, or it
 * follows from this one's symptom under the same kind of fault.
 */
static bool is_echo(const json_t *finding, const json_t *other)
{
    if (finding_number(other, "follows") == 0 || !needs_no_more(finding, other))
        return false;
    const json_t *too = json_object_get(finding, "too");
    for (size_t i = 0; i < json_array_size(too); i++)
        if (same_symptom(json_array_get(too, i), other))
            return true;
    int64_t families = finding_number(finding, "families");
    return families != 0 && same(finding, other, "families") &&
           is_alike(finding, json_object_get(other, "first"), breaks_files(families));
}

/* Keeps, the simplest first, each finding that those kept so far leave room for. */
static void sift(json_t **findings, bool (*absorbs)(json_t *kept, const json_t *finding))
{
    VEC(json_t *) sorted = {0};
    for (size_t i = 0; i < json_array_size(*findings); i++)
        VEC_PUSH(&sorted, json_array_get(*findings, i));
    VEC_SORT(&sorted, by_simplicity);
    json_t *kept = json_array();
    VEC_EACH (each, &sorted)
        if (!absorbs(kept, *each))
            json_array_append(kept, *each);
    VEC_FREE(&sorted);
    json_decref(*findings);
    *findings = kept;
}

/* A power loss may shrink to a plain kill, so a few of its kind are needed to find the real one. */
static bool has_enough_like(json_t *kept, const json_t *finding)
{
    enum { ENOUGH_ALIKE = 3 };
    int alike = 0;
    for (size_t i = 0; i < json_array_size(kept); i++) {
        json_t *earlier = json_array_get(kept, i);
        int64_t suspect = finding_number(earlier, "suspect");
        bool same_suspect = same(earlier, finding, "suspect");
        alike += same_suspect && breaks_files(suspect) && is_alike(earlier, finding, true);
        if (alike == ENOUGH_ALIKE ||
            ((same_suspect || suspect == 0) && is_alike(earlier, finding, false))) {
            add_runs(earlier, finding);
            return true;
        }
    }
    return false;
}

static bool accounts_for(json_t *kept, const json_t *finding)
{
    for (size_t i = 0; i < json_array_size(kept); i++) {
        json_t *earlier = json_array_get(kept, i);
        if (is_twin(earlier, finding))
            add_runs(earlier, finding);
        if (is_twin(earlier, finding) || is_echo(earlier, finding))
            return true;
    }
    return false;
}

void findings_shortlist(json_t **findings)
{
    sift(findings, has_enough_like);
}

void findings_distil(json_t **findings)
{
    sift(findings, accounts_for);
}

/* Whether writing the text there loses nothing. A user may have edited an earlier finding. */
static bool may_hold(const char *path, const char *text)
{
    struct stat info;
    if (lstat(path, &info) < 0)
        return true;
    struct buffer held = {0};
    struct error unread;
    bool same = S_ISREG(info.st_mode) && fs_read(path, strlen(text), &held, &unread) == 0 &&
                (held.size == 0 || strcmp(buffer_text(&held), text) == 0);
    buffer_free(&held);
    return same;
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

int finding_write(json_t *finding, const char *folder, struct error *error)
{
    struct node *header = node_new(NODE_MAP);
    node_put(
        header, "description",
        node_text("%s [%s]", finding_text(finding, "summary"), finding_text(finding, "invariant")));
    char *description = document_format(header);
    char *text = xasprintf("%s%s", description, finding_text(finding, "script"));
    char *path = script_write(text, folder, finding_text(finding, "invariant"), error);
    int status = path ? 0 : -1;
    json_object_set_new(finding, "scenario", json_text(path));
    free(path);
    free(text);
    free(description);
    node_free(header);
    return status;
}
