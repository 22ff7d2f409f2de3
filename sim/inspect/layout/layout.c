#include "sim/inspect/layout/layout.h"

#include "sim/inspect/layout/files.h"
#include "sim/inspect/series.h"
#include "sim/scenario/scenario.h"

const struct job *preset_job(const char *preset)
{
    static scenarios loaded;
    VEC_EACH (scenario, &loaded)
        if (strcmp(scenario->launches.items[0].job.protocol.name, preset) == 0)
            return &scenario->launches.items[0].job;
    struct error error;
    char *text = xasprintf("protocol: %s\n", preset);
    if (scenario_parse(text, strlen(text), preset, NULL, 0, &loaded, &error) < 0)
        die("%s", error.text);
    free(text);
    return &loaded.items[loaded.count - 1].launches.items[0].job;
}

const struct protocol *preset_protocol(const char *preset)
{
    return &preset_job(preset)->protocol;
}

const struct row *row_writing(const struct protocol *protocol, enum content content)
{
    const struct row *found = NULL;
    VEC_EACH (row, &protocol->save)
        found = row->op == OP_WRITE && row->content == content ? row : found;
    return found;
}

static struct layout_scan scan_start(struct folder *folder, const struct protocol *protocol)
{
    struct layout_scan scan = {.protocol = protocol, .files = confined_to(folder)};
    scan.files.lenient = true;
    return scan;
}

/* Whether the folder has a file of state that the plan writes or reads, under any of its names. */
static bool has_plan_file(struct layout_scan *scan, const plan *rows, enum written_by writer)
{
    bool has = false;
    VEC_EACH (row, rows) {
        if ((row->op != OP_READ && row->op != OP_WRITE) || row->content != CONTENT_STATE)
            continue;
        struct fields fields = {-1, -1, -1, -1, .checkpoint = scan->protocol->layout.checkpoint};
        char *pattern = template_format(row->path, &fields);
        matches found = {0};
        path_match(&scan->files.table, ".", pattern, &NO_FIELDS, &found);
        VEC_EACH (file, &found)
            has = has || writer == BY_ANYONE ||
                  ckptsim_shard_format.recognise(scan->files.folder, file->path);
        matches_free(&found);
        free(pattern);
    }
    return has;
}

bool layout_recognise(struct folder *folder, const struct protocol *protocol,
                      enum written_by writer)
{
    struct layout_scan scan = scan_start(folder, protocol);
    bool found = has_plan_file(&scan, &protocol->restore, writer) ||
                 has_plan_file(&scan, &protocol->save, writer);
    confined_close(&scan.files);
    return found;
}

/* Whether an entry of the folder is where `template`, which has a {unique} in it, begins. */
static bool starts_template(const struct layout *layout, const char *template, const char *entry)
{
    if (!template)
        return false;
    char *pattern = template_format(template, &(struct fields){-1, -1, -1, -1, layout->checkpoint});
    pattern[strcspn(pattern, "/")] = '\0';
    bool fits =
        strstr(pattern, "{unique}") && template_match(pattern, entry, true, &NO_FIELDS) >= 0;
    free(pattern);
    return fits;
}

static void note_leftover(struct layout_scan *scan, const char *entry)
{
    const struct protocol *protocol = scan->protocol;
    const char *what = NULL;
    VEC_EACH (row, &protocol->save)
        if (starts_template(&protocol->layout, row->path, entry) ||
            starts_template(&protocol->layout, row->via, entry))
            what = "is left from a save that never finished";
    VEC_EACH (row, &protocol->restore)
        if (row->op == OP_SET_ASIDE && starts_template(&protocol->layout, row->to, entry))
            what = "was set aside, and no longer counts as a checkpoint";
    if (what)
        problem_add(&scan->survey->warnings, READ_LEFTOVER, entry, NO_SHARD, "%s", what);
}

static void examine_entry(struct layout_scan *scan, const struct catalog_entry *entry,
                          int64_t order)
{
    struct survey *survey = scan->survey;
    bool counts_steps = layout_counts_steps(&scan->protocol->layout);
    struct found_checkpoint checkpoint =
        checkpoint_named(entry->name, counts_steps ? entry->facts.number : NO_STEP);
    checkpoint.order = order;
    checkpoint.unchecksummed = scan->native != NULL;
    VEC_EACH (member, &entry->members) {
        strings paths = {0};
        folder_gather(&survey->folder, *member, &paths, NULL);
        checkpoint.size += folder_file_size(&survey->folder, *member);
        VEC_EACH (path, &paths)
            checkpoint.size += folder_file_size(&survey->folder, *path);
        strings_free(&paths);
    }
    layout_examine_files(scan, entry, &checkpoint);
    if (scan->native && scan->native->examine_extras)
        scan->native->examine_extras(survey, &checkpoint, &scan->extras);
    if (!entry->facts.valid && !checkpoint.problems.count)
        problem_add(&checkpoint.problems, READ_CORRUPT, entry->name, NO_SHARD,
                    "holds other files beside its shards, so a resume takes it for incomplete");
    survey_add(survey, &checkpoint);
}

/* A simulated job's absolute paths are not this machine's, so only the name counts. */
static void check_pointer(struct layout_scan *scan)
{
    struct survey *survey = scan->survey;
    const char *pointer = scan->protocol->layout.pointer, *only = survey->folder.only;
    const strings *names = &scan->catalog.pointed;
    const char *latest = only ? only : names->count ? names->items[names->count - 1] : NULL;
    struct catalog_entry *entry = latest ? catalog_find(&scan->catalog, latest) : NULL;
    struct error error;
    int result = only ? 0 : source_check(&survey->folder, pointer, &error);
    if (result == 0 && !latest)
        result = fail(&error, "names no checkpoint");
    if (result == 0 && !only && !(entry && entry->facts.valid))
        result =
            fail_as(&error, READ_DANGLING, "names %s, which is not complete or not here", latest);
    problem_from(&survey->problems, result, pointer, NO_SHARD, &error);
    VEC_EACH (each, &scan->catalog.entries)
        each->facts.pointed_at = each == entry;
}

/* Whether a resume passes over a checkpoint that is damaged. */
static bool skips_damage(const struct protocol *protocol)
{
    VEC_EACH (row, &protocol->restore)
        if (row->op == OP_READ && row->verify != VERIFY_NONE)
            return !protocol->layout.pointer;
    return false;
}

static const char *summary_of(const struct decision *decision)
{
    const struct builtin_decision *builtin = builtin_decisions;
    while (strcmp(builtin->name, decision->name) != 0 || !builtin->functions.select)
        builtin++;
    return builtin->summary;
}

static void predict_resume(struct layout_scan *scan)
{
    const struct decision *select = &scan->protocol->decisions[DECIDE_SELECT];
    struct ckptsim_checkpoint *facts = catalog_facts(&scan->catalog);
    struct ckptsim_select_query query = {facts, scan->catalog.entries.count};
    struct ckptsim_select_answer answer = {xcalloc(query.count + 1, sizeof *answer.order)};
    struct error error;
    if (decision_make(select, DECIDE_SELECT, &query, &answer, &error) < 0)
        die("%s", error.text);
    survey_resumes(scan->survey, NULL, "%s",
                   answer.count ? "every checkpoint that it would try is damaged"
                                : "it finds no checkpoint that it counts as complete");
    for (size_t i = 0; i < answer.count; i++) {
        const char *name = facts[answer.order[i]].name;
        if (!skips_damage(scan->protocol) ||
            !checkpoint_is_damaged(survey_find(scan->survey, name))) {
            survey_resumes(scan->survey, name, "its rule: %s", summary_of(select));
            break;
        }
    }
    free(answer.order);
    free(facts);
}

static void examine_new_entries(struct layout_scan *scan)
{
    const struct layout *layout = &scan->protocol->layout;
    struct error error;
    catalog_free(&scan->catalog);
    if (catalog_scan(&scan->files.table, layout, ".", &scan->catalog, &error) < 0)
        die("%s", error.text);
    /* Where the commit sequence is lost, a checkpoint follows the one with the number before. */
    int64_t order = 0;
    VEC_EACH (entry, &scan->catalog.entries) {
        order = !layout->manifest                       ? entry->facts.number
                : entry->facts.sequence == CKPTSIM_NONE ? order
                                                        : entry->facts.sequence;
        if (!survey_find(scan->survey, entry->name))
            examine_entry(scan, entry, order);
    }
}

/* Whoever names one delta means its chain, so the checkpoints beside it that it needs are read. */
static bool admit_parent(struct layout_scan *scan)
{
    const struct found_checkpoint *last = survey_newest(scan->survey); /* they are not yet sorted */
    int64_t number;
    return last && last->parent &&
           layout_member(&scan->protocol->layout, last->parent, &number) > 0 &&
           folder_admit(&scan->survey->folder, last->parent);
}

void layout_examine(struct survey *survey, const struct protocol *protocol,
                    const struct native_format *native)
{
    struct layout_scan scan = scan_start(&survey->folder, protocol);
    scan.survey = survey;
    scan.native =
        native && !layout_recognise(&survey->folder, protocol, BY_CKPTSIM) ? native : NULL;
    if (scan.native && scan.native->list_extras)
        scan.extras = scan.native->list_extras(&survey->folder);
    do
        examine_new_entries(&scan);
    while (survey->folder.only && admit_parent(&scan));
    VEC_EACH (other, &scan.catalog.others)
        note_leftover(&scan, *other);
    survey_sort(survey);
    follow_chains(survey);
    if (protocol->layout.pointer)
        check_pointer(&scan);
    if (scan.native)
        find_stale_copies(survey, scan.native->must_change);
    predict_resume(&scan);
    if (protocol->layout.pointer)
        note_lagging_pointer(survey, protocol->layout.pointer);

    VEC_EACH (count, &scan.counts)
        free(count->role);
    VEC_FREE(&scan.counts);
    VEC_EACH (usual, &scan.usual)
        strings_free(&usual->patterns);
    VEC_FREE(&scan.usual);
    strings_free(&scan.extras);
    catalog_free(&scan.catalog);
    confined_close(&scan.files);
}
