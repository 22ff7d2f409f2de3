
#include <inttypes.h>
#include <sys/param.h>

#include "sim/inspect/layout/layout.h"
#include "sim/scenario/keys.h"

/* Steps that span more than this would take long to simulate, and are renumbered. */
#define MAX_SPAN 20000
#define RENUMBERED_GAP 10
#define MAX_SAVES 32
#define MAX_SIMULATED_SHARDS 128

struct reproduced_save {
    const struct found_checkpoint *found; /* NULL for one that only lends a stale file */
    int64_t step;
    int shards;
};

struct script {
    const struct survey *survey;
    const struct protocol *protocol;
    VEC(struct reproduced_save) saves;
    const struct found_checkpoint *pointed_at; /* NULL unless the pointer lags behind the newest */
    strings *caveats;
    strings damage;
    struct buffer text;
};

static bool has_stale_file(const struct found_checkpoint *checkpoint)
{
    VEC_EACH (problem, &checkpoint->problems)
        if (problem->cause.symptom == READ_STALE || problem->cause.symptom == READ_MIXED)
            return true;
    return false;
}

static void list_saves(struct script *script)
{
    const struct found_checkpoint *all = script->survey->checkpoints.items;
    size_t count = script->survey->checkpoints.count, first = count - MIN(count, MAX_SAVES);
    int shards = 1;
    if (first)
        VEC_PUSH(script->caveats, xasprintf("only the newest %d checkpoints are saved", MAX_SAVES));
    for (size_t i = count; i-- > first;)
        shards = all[i].shards ? all[i].shards : shards;
    if (has_stale_file(&all[first]))
        VEC_PUSH(&script->saves, {NULL, MAX(all[first].step, 0) - 1, shards});
    size_t next = first;
    do {
        shards = all[next].shards ? all[next].shards : shards;
        VEC_PUSH(&script->saves, {&all[next], all[next].step, shards});
    } while (++next < count);
    bool capped = false, has_deltas = false;
    for (size_t i = 0; i < script->saves.count; i++) {
        struct reproduced_save *save = &script->saves.items[i];
        has_deltas |= save->found && save->found->parent;
        capped |= save->shards > MAX_SIMULATED_SHARDS;
        save->shards = MIN(save->shards, MAX_SIMULATED_SHARDS);
    }
    if (has_deltas)
        VEC_PUSH(script->caveats, xstrdup("deltas are saved as full checkpoints, and one whose "
                                          "chain is broken loses a shard"));
    if (capped)
        VEC_PUSH(script->caveats,
                 xasprintf("a checkpoint has at most %d shards", MAX_SIMULATED_SHARDS));
}

static bool saves_at_start(const struct script *script)
{
    return script->protocol->trigger.at_start != AT_START_NEVER;
}

static void renumber_if_need_be(struct script *script)
{
    struct reproduced_save *saves = script->saves.items;
    size_t count = script->saves.count;
    int64_t before = script->protocol->trigger.by == BY_CHIEF ? -1 : 0;
    bool usable = true;
    for (size_t i = 0; usable && i < count; before = saves[i++].step)
        usable = saves[i].step > before && saves[i].step < MAX_STEPS &&
                 saves[i].step - saves[0].step <= MAX_SPAN;
    if (usable)
        return;
    struct buffer note = {0};
    buffer_printf(&note, "the steps are renumbered:");
    for (size_t i = 0; i < count; i++) {
        saves[i].step = RENUMBERED_GAP * (int64_t)(i + 1);
        if (saves[i].found)
            buffer_printf(&note, " %s is %" PRId64 "%s", saves[i].found->name, saves[i].step,
                          i + 1 < count ? "," : "");
    }
    VEC_PUSH(script->caveats, buffer_take(&note));
}

static bool fits(const char *template, const struct reproduced_save *save,
                 const struct finding *problem)
{
    struct fields fields = NO_FIELDS;
    fields.checkpoint = save->found->name;
    char *pattern = template_format(template ? template : "", &fields);
    bool same = template_match(pattern, problem->file, true, &fields) >= 0;
    free(pattern);
    return same;
}

/* Any dense parameter's file stands for the one of the user's model, and the first for any role's.
 */
static char *file_target(const struct script *script, const char *template)
{
    const struct param *dense = preset_job(script->protocol->name)->model.params.items;
    while (dense->table)
        dense++;
    char *path = template_format(template, &(struct fields){-1, -1, 0, -1, .param = dense->name});
    char *target = xasprintf("file: \"%s\"", path);
    free(path);
    return target;
}

/* The scenario's words for the file that has the problem, or NULL if it has no such file. */
static char *target_of(const struct script *script, const struct reproduced_save *save,
                       const struct finding *problem)
{
    const struct layout *layout = &script->protocol->layout;
    if (problem->cause.symptom == READ_BROKEN_CHAIN)
        return xstrdup("shard: 0");
    if (fits(layout->manifest, save, problem))
        return file_target(script, layout->manifest);
    if (fits(layout->marker, save, problem))
        return file_target(script, layout->marker);
    VEC_EACH (row, &script->protocol->restore)
        if (row->op == OP_READ && strcmp(row->path, layout->shard) != 0 &&
            fits(row->path, save, problem))
            return file_target(script, row->path);
    return problem->shard == NO_SHARD
               ? NULL
               : xasprintf("shard: %d", MIN(problem->shard, save->shards - 1));
}

static const char *damage_word(enum read_result kind)
{
    return kind == READ_TRUNCATED                     ? "truncate"
           : kind == READ_CORRUPT                     ? "corrupt"
           : kind == READ_STALE || kind == READ_MIXED ? "stale"
                                                      : "remove";
}

static void add_damage(struct script *script, const char *word, int64_t step, const char *target)
{
    char *line = xasprintf("{damage: %s, checkpoint: %" PRId64 ", %s}", word, step, target);
    VEC_EACH (earlier, &script->damage) {
        if (strcmp(strchr(*earlier, ','), strchr(line, ',')) == 0) {
            free(line);
            return;
        }
    }
    VEC_PUSH(&script->damage, line);
}

static void damage_save(struct script *script, const struct reproduced_save *save)
{
    if (!save->found) {
        VEC_PUSH(&script->damage,
                 xasprintf("{damage: remove, checkpoint: %" PRId64 "}", save->step));
        return;
    }
    VEC_EACH (problem, &save->found->problems) {
        char *target =
            read_found_damage(problem->cause.symptom) ? target_of(script, save, problem) : NULL;
        if (target)
            add_damage(script, damage_word(problem->cause.symptom), save->step, target);
        else
            VEC_PUSH(script->caveats,
                     xasprintf("not reproduced: %s %s", problem->file, problem->summary));
        free(target);
    }
}

static void damage_pointer(struct script *script)
{
    const struct survey *survey = script->survey;
    const char *pointer = script->protocol->layout.pointer;
    const struct found_checkpoint *taken = survey_find(survey, survey->resume_name);
    if (!pointer || taken) {
        script->pointed_at = pointer && taken != survey_newest(survey) ? taken : NULL;
        return;
    }
    if (!survey->problems.count || survey->problems.items[0].cause.symptom != READ_MISSING)
        VEC_PUSH(script->caveats,
                 xasprintf("the file '%s' leads to no checkpoint; here it is removed, "
                           "which has the same effect",
                           pointer));
    char *target = xasprintf("file: \"%s\"", pointer);
    add_damage(script, "remove", script->saves.items[script->saves.count - 1].step, target);
    free(target);
}

static const char *shard_role(const struct script *script)
{
    return row_writing(script->protocol, CONTENT_STATE)->actor == ACTOR_WORKERS ? "workers" : "ps";
}

/* How many saves, from `first` on, one launch can make by saving at a fixed interval. */
static size_t regular_run(const struct script *script, size_t first, int64_t *every)
{
    const struct reproduced_save *saves = script->saves.items + first;
    size_t left = script->saves.count - first, count = 1;
    int64_t gap = left > 1 ? saves[1].step - saves[0].step : 0;
    bool aligned =
        gap && saves[0].step % gap == 0 && (!first || saves[-1].step >= saves[0].step - gap);
    while (aligned && !script->pointed_at && count < left &&
           saves[count].shards == saves[0].shards &&
           saves[count].step - saves[count - 1].step == gap)
        count++;
    *every = count > 1 ? gap : MAX(saves[0].step, 1);
    return count;
}

/* Just before the first save, since the steps up to there show nothing. */
static int64_t start_step(const struct script *script)
{
    return MAX(script->saves.items[0].step - !saves_at_start(script), 0);
}

static void write_saving_launches(struct script *script)
{
    struct buffer *text = &script->text;
    const struct reproduced_save *saves = script->saves.items;
    bool past_pointer = false;
    for (size_t first = 0, count; first < script->saves.count; first += count) {
        int64_t every;
        count = regular_run(script, first, &every);
        buffer_printf(text,
                      "  - train: {steps: %" PRId64 "}\n    checkpoint: {every: %" PRId64 "}\n",
                      saves[first + count - 1].step, every);
        if (!first)
            buffer_printf(text, "    start: fresh\n    start_step: %" PRId64 "\n",
                          start_step(script));
        if (saves[first].step == 0 && !saves_at_start(script))
            buffer_printf(text, "    protocol: {trigger: {at_start: when_due}}\n");
        if (saves[first].shards != saves[script->saves.count - 1].shards)
            buffer_printf(text, "    cluster: {%s: %d}\n", shard_role(script), saves[first].shards);
        if (past_pointer)
            buffer_printf(text, "    protocol: {skip: [save.%s]}\n",
                          row_writing(script->protocol, CONTENT_POINTER)->name);
        past_pointer |= script->pointed_at && saves[first].found == script->pointed_at;
    }
}

/* Names come from the folder, and YAML ends a comment at more characters than a newline. */
static void write_comment(struct buffer *text, const char *sentence)
{
    buffer_printf(text, "# ");
    for (; *sentence; sentence++)
        buffer_add(text, *sentence >= ' ' && *sentence <= '~' ? sentence : "?", 1);
    buffer_printf(text, "\n");
}

static void write_expectation(struct script *script)
{
    const struct reproduced_save *safe = NULL;
    VEC_EACH (save, &script->saves)
        safe = save->found && !checkpoint_is_damaged(save->found) ? save : safe;
    write_comment(&script->text,
                  "What a safe resume would do. The run fails if this protocol does otherwise.");
    if (safe)
        buffer_printf(&script->text, "expect: {resumed_from: %" PRId64 "}\n", safe->step);
    else
        buffer_printf(&script->text, "expect: {outcome: failed, resumed_from: null}\n");
}

static void write_scenario(struct script *script)
{
    struct buffer *text = &script->text;
    const struct reproduced_save *last = &script->saves.items[script->saves.count - 1];
    VEC_EACH (caveat, script->caveats)
        write_comment(text, *caveat);
    /* Without slots, a protocol that does not save them is judged on the damage alone. */
    buffer_printf(text,
                  "description: A resume from a folder like the one that was inspected.\n"
                  "protocol: %s\ncluster: {%s: %d, evaluator: false}\n"
                  "train: {steps: %" PRId64 ", optimizer: sgd}\ncheckpoint: {keep: 0}\nlaunches:\n",
                  script->protocol->name, shard_role(script), last->shards, last->step + 1);
    write_saving_launches(script);
    buffer_printf(text,
                  "  # The resume. Its start_step counts only if it starts over.\n"
                  "  - checkpoint: {every: 0}\n    start_step: %" PRId64 "\n%s",
                  start_step(script), script->damage.count ? "    before:\n" : "");
    VEC_EACH (line, &script->damage)
        buffer_printf(text, "      - %s\n", *line);
    write_expectation(script);
}

char *reproduce(const struct survey *survey, strings *caveats, struct error *error)
{
    if (!survey->system->preset || !survey->checkpoints.count) {
        error_format(error,
                     survey->system->preset ? "this %s folder has no checkpoint to reproduce"
                                            : "no preset models %s folders",
                     survey->system->name);
        return NULL;
    }
    struct script script = {survey, preset_protocol(survey->system->preset), .caveats = caveats};
    list_saves(&script);
    renumber_if_need_be(&script);
    damage_pointer(&script);
    /* Newest first, since a stale file is taken from the checkpoint before. */
    for (size_t i = script.saves.count; i-- > 0;)
        damage_save(&script, &script.saves.items[i]);
    write_scenario(&script);
    VEC_FREE(&script.saves);
    strings_free(&script.damage);
    return buffer_take(&script.text);
}
