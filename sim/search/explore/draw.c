#include "sim/search/explore/draw.h"

#include <inttypes.h>
#include <sys/param.h>

#include "runtime/base/rng.h"
#include "runtime/protocol/points.h"

/* A draw that gives an invalid scenario is repeated. The last try draws no settings. */
enum { MAX_TRIES = 16, MOST_FAULTS_IN_A_LAUNCH = 4, MOST_STEPS_IN_A_LAUNCH = 8 };

/* A value that is listed twice is twice as likely. "-" leaves the default. */
static const struct setting {
    const char *path, *values;
    bool by_launch;
    const char *unless; /* another key of the user's that settles it too */
} settings[] = {
    {"cluster.ps", "1|2|2|3", true, "tf_config"},
    {"cluster.workers", "1|1|2|2|3", true, "tf_config"},
    {"cluster.evaluator", "false|false|true", true, "tf_config"},
    {"train.mode", "-|-|async"},
    {"train.optimizer", "-|-|sgd|momentum|adagrad"},
    {"train.micro_batches", "1|2|3|-"},
    {"train.samples", "10|24|-"},
    {"train.max_staleness", "-|-|0|2"},
    {"train.step_time", "-|1ms|20ms"},
    {"checkpoint.keep", "1|1|2|-|0"},
    {"checkpoint.async", "-|true"},
    {"checkpoint.full_every", "-|-|-|2|3|5"},
    {"evaluator.throttle", "-|0|20ms"},
    {"restart_delay", "-|0|10ms"},
};

struct drawing {
    uint64_t rng;
    const struct node *base;
    struct fault_set fault_set;
    struct node *script;
    /* For the launch that is being given faults. */
    const struct job *job;
    int64_t first_step;   /* the latest step that it may start from */
    int role;             /* the victim of the fault being drawn, or -1 */
    struct buffer moment; /* the last one drawn */
};

static int64_t between(struct drawing *drawing, int64_t least, int64_t most)
{
    return least + (int64_t)rng_below(&drawing->rng, MAX(most - least + 1, 1));
}

static bool one_in(struct drawing *drawing, int odds)
{
    return between(drawing, 1, odds) == 1;
}

/* Draws from 1 to `most`, with each order of magnitude equally likely. */
static int64_t up_to(struct drawing *drawing, int64_t most)
{
    int64_t scale = INT64_C(1) << between(drawing, 0, 63 - __builtin_clzll(MAX(most, 1)));
    return between(drawing, scale, MIN(most, 2 * scale - 1));
}

static void pick_word(struct drawing *drawing, const char *words, struct buffer *out)
{
    int64_t count = 1;
    for (const char *at = words; *at; at++)
        count += *at == '|';
    for (int64_t skip = between(drawing, 0, count - 1); skip > 0; skip--)
        words += strcspn(words, "|") + 1;
    buffer_add(out, words, strcspn(words, "|"));
}

static void draw_settings(struct drawing *drawing, struct node *layer)
{
    for (const struct setting *setting = settings; setting < settings + COUNT_OF(settings);
         setting++) {
        if ((layer != drawing->script && !setting->by_launch) ||
            script_sets(drawing->base, setting->path) ||
            (setting->unless && script_sets(drawing->base, setting->unless)))
            continue;
        AUTO(buffer_free) struct buffer value = {0};
        pick_word(drawing, setting->values, &value);
        if (strcmp(buffer_text(&value), "-") != 0)
            script_set(layer, setting->path, script_value("%s", value.data));
    }
}

/* A script that names no step can be made short and save often, which finds bugs sooner. */
static bool length_is_open(const struct node *base)
{
    static const char *const keys[] = {"train.steps", "checkpoint.every", "faults", "before",
                                       "from",        "start_step"};
    bool open = script_launch_count(base) == 1;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        open &= !script_sets(base, keys[i]);
    return open;
}

static void draw_lengths(struct drawing *drawing)
{
    script_set(drawing->script, "checkpoint.every",
               script_value("%" PRId64, between(drawing, 1, 4)));
    int64_t steps = 0;
    size_t launches = script_launch_count(drawing->script);
    for (size_t i = 0; i < launches; i++) {
        bool last = i + 1 == launches;
        steps += last ? between(drawing, 0, 2) : between(drawing, 2, MOST_STEPS_IN_A_LAUNCH);
        /* Now and then a fresh run starts in the folder that an earlier one used. */
        if (i > 0 && !last && one_in(drawing, 8))
            node_put(script_launch(drawing->script, i), "start", script_value("fresh"));
        script_set(last ? drawing->script : script_launch(drawing->script, i), "train.steps",
                   script_value("%" PRId64, steps));
    }
}

static int64_t saves_expected(const struct drawing *drawing)
{
    const struct job *job = drawing->job;
    return 1 + (job->checkpoint.every > 0
                    ? (job->train.steps - drawing->first_step) / job->checkpoint.every
                    : 0);
}

static void add_role(struct drawing *drawing, int role, struct buffer *out)
{
    buffer_printf(out, "%s", role_name(&drawing->job->cluster, role).text);
}

static int any_role(struct drawing *drawing)
{
    return (int)between(drawing, 0, cluster_roles(&drawing->job->cluster) - 1);
}

/* Usually draws a role that takes part in a save, and now and then any role. */
static int any_writer(struct drawing *drawing)
{
    const struct job *job = drawing->job;
    const plan *rows = &job->protocol.save;
    if (rows->count == 0 || one_in(drawing, 6))
        return any_role(drawing);
    struct role_range actors = actor_roles(
        &job->cluster, rows->items[between(drawing, 0, (int64_t)rows->count - 1)].actor);
    return (int)between(drawing, actors.first, actors.first + actors.count - 1);
}

static void add_point(struct drawing *drawing, struct buffer *out)
{
    AUTO(points_free) points all = {0};
    points_list(drawing->job, &all);
    const struct point *point = &all.items[between(drawing, 0, (int64_t)all.count - 1)];
    int64_t arrivals = strncmp(point->name, "restore.", 8) == 0 ? 1 + one_in(drawing, 2)
                       : strncmp(point->name, "train.", 6) == 0
                           ? drawing->job->train.steps - drawing->first_step
                           : saves_expected(drawing);
    buffer_printf(out, "at: %s, nth: %" PRId64 ", by: ", point->name,
                  between(drawing, 1, arrivals));
    add_role(drawing,
             (int)between(drawing, point->roles.first, point->roles.first + point->roles.count - 1),
             out);
}

static void add_operation(struct drawing *drawing, struct buffer *out)
{
    int role = drawing->role >= 0 ? drawing->role : any_writer(drawing);
    int64_t each_save = role == cluster_chief(&drawing->job->cluster) ? 40 : 6;
    buffer_printf(out, "at_op: %" PRId64 ", by: ",
                  between(drawing, 1, each_save * (saves_expected(drawing) + 1)));
    add_role(drawing, role, out);
}

static void add_new_moment(struct drawing *drawing, struct buffer *out)
{
    const struct train *train = &drawing->job->train;
    int64_t way = between(drawing, 0, 9);
    int64_t step_us = train->step_time / MICROSECOND + 30000;
    if (way < 4)
        add_point(drawing, out);
    else if (way < 7)
        add_operation(drawing, out);
    else if (way < 8)
        buffer_printf(out, "after_step: %" PRId64,
                      between(drawing, drawing->first_step, train->steps));
    else
        buffer_printf(
            out, "at_time: %.3fms",
            (double)between(drawing, 0, step_us * (train->steps - drawing->first_step + 1)) / 1000);
}

/* Independent moments seldom overlap, so a fault sometimes reuses the previous one's. */
static void add_moment(struct drawing *drawing, struct buffer *out)
{
    if (drawing->moment.size == 0 || !one_in(drawing, 3)) {
        drawing->moment.size = 0;
        add_new_moment(drawing, &drawing->moment);
    }
    buffer_add(out, drawing->moment.data, drawing->moment.size);
}

static void add_victim(struct drawing *drawing, int role, int odds_of_all, struct buffer *out)
{
    if (odds_of_all > 0 && one_in(drawing, odds_of_all))
        buffer_printf(out, "all");
    else
        add_role(drawing, drawing->role = role, out);
}

/* Draws a step that the launch before may have saved. */
static int64_t saved_step(struct drawing *drawing)
{
    int64_t every = MAX(drawing->job->checkpoint.every, 1);
    int64_t saves = drawing->first_step / every + 1 - up_to(drawing, 3);
    return one_in(drawing, 3) ? drawing->first_step : every * MAX(1, saves);
}

static void add_folder(struct drawing *drawing, struct buffer *out)
{
    AUTO_FREE char *quoted =
        node_format_line(&(struct node){NODE_TEXT, .text = drawing->job->checkpoint.dir});
    buffer_printf(out, "%s", quoted);
}

static void add_word(struct drawing *drawing, const char *word, struct buffer *out)
{
    if (strcmp(word, "role") == 0)
        add_victim(drawing, any_role(drawing), 0, out);
    else if (strcmp(word, "victim") == 0)
        add_victim(drawing, any_role(drawing), 4, out);
    else if (strcmp(word, "writer") == 0)
        add_victim(drawing, any_writer(drawing), 4, out);
    else if (strcmp(word, "moment") == 0)
        add_moment(drawing, out);
    else if (strcmp(word, "disk") == 0)
        buffer_printf(out, "%s", disk_model_name(drawing->fault_set.disk));
    else if (strcmp(word, "time") == 0)
        buffer_printf(out, "%" PRId64 "ms", up_to(drawing, 4000));
    else if (strcmp(word, "count") == 0)
        buffer_printf(out, "%" PRId64, up_to(drawing, 15));
    else if (strcmp(word, "saved") == 0)
        buffer_printf(out, "%" PRId64, saved_step(drawing));
    else if (strcmp(word, "shard") == 0)
        buffer_printf(out, "%" PRId64, between(drawing, 0, drawing->job->cluster.ps - 1));
    else if (strcmp(word, "folder") == 0)
        add_folder(drawing, out);
    else
        die("a fault's pattern has the unknown word $%s", word);
}

/* Besides $word, a pattern may hold <one|of|these>. */
static void fill_in(struct drawing *drawing, const char *pattern, struct buffer *out)
{
    for (const char *at = pattern; *at; at++) {
        if (*at != '$' && *at != '<') {
            buffer_add(out, at, 1);
            continue;
        }
        size_t length =
            *at == '<' ? strcspn(at + 1, ">") : strspn(at + 1, "abcdefghijklmnopqrstuvwxyz");
        AUTO_FREE char *word = xstrndup(at + 1, length);
        AUTO(buffer_free) struct buffer choice = {0};
        if (*at == '<')
            pick_word(drawing, word, &choice);
        else
            add_word(drawing, word, out);
        fill_in(drawing, buffer_text(&choice), out);
        at += length + (*at == '<');
    }
}

static struct node *draw_entry(struct drawing *drawing, const struct fault_type *type)
{
    AUTO(buffer_free) struct buffer text = {0};
    drawing->role = -1;
    fill_in(drawing, type->search.pattern, &text);
    struct node *entry = script_value("%s", buffer_text(&text));
    if (type->search.family <= FAMILY_POWER && one_in(drawing, 10))
        node_put(entry, "after_bytes", node_text("%" PRId64, up_to(drawing, 4000)));
    return entry;
}

/* Draws a type by weight. Returns NULL if the set is empty. */
static const struct fault_type *pick_type(struct drawing *drawing, unsigned types)
{
    const struct fault_type *picked = NULL;
    int total = 0;
    for (const struct fault_type *type = fault_types; type->name; type++)
        if (types & fault_type_bit(type) &&
            between(drawing, 1, total += type->search.weight) <= type->search.weight)
            picked = type;
    return picked;
}

/* Faults of all kinds at once tend to hide each other, so each run does without some. */
static unsigned pick_types(struct drawing *drawing)
{
    unsigned types = drawing->fault_set.types & (unsigned)rng_next(&drawing->rng);
    return types ? types : drawing->fault_set.types;
}

/* Points later launches at the moved folder. Only a script with a single folder allows that. */
static bool follow_move(struct drawing *drawing, size_t from_launch, const struct node *move)
{
    for (size_t i = 0; i < script_launch_count(drawing->script); i++)
        if (node_find(script_launch(drawing->script, i), "checkpoint.dir"))
            return false;
    if (script_sets(drawing->base, "from") || script_sets(drawing->base, "before"))
        return false;
    for (size_t i = from_launch; i < script_launch_count(drawing->script); i++)
        script_set(script_launch(drawing->script, i), "checkpoint.dir",
                   node_copy(node_get(move, "to")));
    return true;
}

/* An entry of `before` goes to the next launch, so that it changes what this one saved. */
static void draw_fault(struct drawing *drawing, const struct launch *launches, size_t index,
                       const struct fault_type *type)
{
    bool afterwards = strcmp(type->list, "before") == 0;
    const struct job *job = drawing->job = &launches[index].job;
    int64_t reached = index > 0 ? launches[index - 1].job.train.steps : INT64_MAX;
    drawing->first_step = afterwards ? job->train.steps
                          : reached < job->train.steps
                              ? reached
                              : MIN(job->start.start_step, job->train.steps);
    struct node *entry = draw_entry(drawing, type);
    if (node_get(entry, "move") && !follow_move(drawing, index + 1, entry))
        node_free(entry);
    else
        script_append(script_launch(drawing->script, index + afterwards), type->list, entry);
}

static void draw_faults(struct drawing *drawing, const struct scenario *bound, size_t faulty)
{
    unsigned types = pick_types(drawing);
    for (size_t i = 0; i < faulty; i++) {
        for (int64_t left = between(drawing, 1, MOST_FAULTS_IN_A_LAUNCH); left > 0; left--)
            draw_fault(drawing, bound->launches.items, i, pick_type(drawing, types));
        buffer_free(&drawing->moment);
    }
}

/* Returns how many launches, from the first, are to have faults. */
static size_t draw_launches(struct drawing *drawing)
{
    struct node *script = drawing->script;
    size_t faulty = between(drawing, 1, one_in(drawing, 3) ? 3 : 2);
    if (one_in(drawing, 3))
        faulty = MAX(faulty, script_launch_count(script));
    for (size_t i = 0; i < faulty; i++)
        script_ensure_relaunch(script, i);
    return faulty;
}

/* A plan that never clears marks models a system without deltas, so none are drawn for it. */
static bool has_foreign_deltas(const struct drawing *drawing, const struct scenario *bound)
{
    bool foreign = false;
    VEC_EACH (launch, &bound->launches) {
        bool clears = false;
        VEC_EACH (row, &launch->job.protocol.save)
            clears |= row->op == OP_CLEAR_MARKS;
        foreign |= launch->job.checkpoint.full_every > 1 && !clears;
    }
    return foreign && !script_sets(drawing->base, "checkpoint.full_every");
}

static bool draw_once(struct drawing *drawing, bool with_settings)
{
    size_t faulty = draw_launches(drawing);
    if (with_settings) {
        draw_settings(drawing, drawing->script);
        for (size_t i = 1; i < script_launch_count(drawing->script); i++)
            if (one_in(drawing, 3))
                draw_settings(drawing, script_launch(drawing->script, i));
        if (length_is_open(drawing->base))
            draw_lengths(drawing);
    }
    AUTO(scenarios_free) scenarios bound = {0};
    struct error refusal;
    bool valid = script_bind(drawing->script, &bound, &refusal) == 0 &&
                 !has_foreign_deltas(drawing, bound.items);
    if (valid)
        draw_faults(drawing, bound.items, faulty);
    return valid;
}

struct node *draw_script(const struct node *base, struct fault_set fault_set, int64_t seed)
{
    struct drawing drawing = {rng_derive(seed, 'x'), base, fault_set};
    for (int tries = 0;; tries++) {
        drawing.script = node_copy(base);
        node_put(drawing.script, "seed", node_text("%" PRId64, seed));
        /* If the last try is refused too, running the script will say why. */
        if (draw_once(&drawing, tries < MAX_TRIES) || tries == MAX_TRIES)
            return drawing.script;
        node_free(drawing.script);
    }
}
