#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "runtime/base/rng.h"
#include "sim/base/fs.h"
#include "sim/plugin/wire.h"
#include "tests/support/scenarios.h"
#include "tests/support/test.h"

enum { ITEMS = 5 };

/* A query of any kind, with room for its answer. */
struct sample {
    struct exchange exchange;
    struct ckptsim_checkpoint checkpoints[ITEMS];
    struct ckptsim_saved_param saved[ITEMS];
    struct {
        struct ckptsim_rebased_param rebased[ITEMS];
        size_t order[ITEMS];
        bool remove[ITEMS];
    } room;
};

static int64_t draw(uint64_t *rng, int bound)
{
    return (int64_t)rng_below(rng, bound);
}

static void make_sample(struct sample *sample, enum decision_kind kind, uint64_t seed)
{
    static const char *const names[ITEMS] = {"step-9", "a \"b\"", "é/ü", "step-10", "z\\"};
    uint64_t *rng = &seed;
    memset(sample, 0, sizeof *sample);
    size_t count = draw(rng, ITEMS + 1);
    for (size_t i = 0; i < count; i++) {
        sample->checkpoints[i] = (struct ckptsim_checkpoint){
            names[i],         draw(rng, 9) - 1, draw(rng, 9) - 1, INT64_MAX - draw(rng, 2),
            draw(rng, 9) - 1, draw(rng, 4) - 1, draw(rng, 4) > 0, draw(rng, 2)};
        sample->saved[i] = (struct ckptsim_saved_param){names[i], draw(rng, 4) - 1};
    }
    struct exchange *x = &sample->exchange;
    if (kind == DECIDE_SELECT) {
        x->query.select = (struct ckptsim_select_query){sample->checkpoints, count};
        x->answer.select.order = sample->room.order;
    } else if (kind == DECIDE_REBASE) {
        x->query.rebase = (struct ckptsim_rebase_query){
            draw(rng, 3), draw(rng, 9), draw(rng, 3) - 1, draw(rng, 9), sample->saved, count};
        x->answer.rebase = rebase_blank_answer(sample->room.rebased, count);
    } else if (kind == DECIDE_PRUNE) {
        x->query.prune = (struct ckptsim_prune_query){sample->checkpoints, count, draw(rng, 4),
                                                      draw(rng, count + 1) - 1};
        x->answer.prune.remove = sample->room.remove;
    } else if (kind == DECIDE_ADMIT) {
        x->query.admit = (struct ckptsim_admit_query){draw(rng, 9), draw(rng, 9), draw(rng, 4) - 1,
                                                      draw(rng, 2), draw(rng, 2)};
        x->answer.admit.lr_scale = 1;
    } else if (kind == DECIDE_READY) {
        x->query.ready = (struct ckptsim_ready_query){"w", draw(rng, 3), draw(rng, 3) - 1, 4};
    } else {
        x->query.on_death = (struct ckptsim_on_death_query){draw(rng, 4), 1, draw(rng, 9)};
    }
}

static bool same_answer(enum decision_kind kind, const struct exchange *a, const struct exchange *b)
{
    bool same = true;
    if (kind == DECIDE_SELECT)
        return a->answer.select.count == b->answer.select.count &&
               memcmp(a->answer.select.order, b->answer.select.order,
                      a->answer.select.count * sizeof(size_t)) == 0;
    if (kind == DECIDE_PRUNE)
        return memcmp(a->answer.prune.remove, b->answer.prune.remove, ITEMS) == 0;
    if (kind == DECIDE_ADMIT)
        return a->answer.admit.accept == b->answer.admit.accept &&
               a->answer.admit.lr_scale == b->answer.admit.lr_scale;
    if (kind == DECIDE_READY)
        return a->answer.ready.ready == b->answer.ready.ready;
    if (kind == DECIDE_ON_DEATH)
        return a->answer.on_death.recovery == b->answer.on_death.recovery;
    for (size_t i = 0; i < a->query.rebase.count; i++) {
        struct ckptsim_rebased_param x = a->answer.rebase.params[i], y = b->answer.rebase.params[i];
        same &= x.worker_version == y.worker_version && x.ps_version == y.ps_version &&
                x.keep_values == y.keep_values;
    }
    return same && a->answer.rebase.step == b->answer.rebase.step;
}

static json_t *through_text(json_t *value)
{
    char *text = json_dumps(value, 0);
    json_t *copy = json_loads(text, 0, NULL);
    free(text);
    json_decref(value);
    return copy;
}

static void compare_with_direct_call(const struct ckptsim_plugin *functions,
                                     enum decision_kind kind, uint64_t seed)
{
    struct sample direct, asked;
    struct exchange served, *x = &direct.exchange, *y = &asked.exchange;
    struct error error;
    make_sample(&direct, kind, seed);
    make_sample(&asked, kind, seed);
    decision_call_plugin(functions, kind, &x->query, &x->answer, &error);
    json_t *question = through_text(wire_write_query(kind, &y->query));
    REQUIRE(wire_read_query(kind, question, &served, &error) == 0);
    decision_call_plugin(functions, kind, &served.query, &served.answer, &error);
    json_t *reply = through_text(wire_write_answer(kind, &served.query, &served.answer));
    REQUIRE(wire_read_answer(kind, &y->query, reply, &y->answer, &error) == 0);
    REQUIRE(same_answer(kind, x, y));
    exchange_free(&served);
    json_decref(question);
    json_decref(reply);
}

TEST(plugin, every_builtin_answers_the_same_through_json)
{
    for (const struct builtin_decision *builtin = builtin_decisions; builtin->name; builtin++)
        for (enum decision_kind kind = 0; kind < DECISION_KINDS; kind++)
            for (uint64_t seed = 0; seed < 60 && plugin_supplies(&builtin->functions, kind); seed++)
                compare_with_direct_call(&builtin->functions, kind, seed);
}

TEST(plugin, nonsense_is_refused)
{
    static const struct {
        enum decision_kind kind;
        const char *answer, *cause;
    } cases[] = {
        {DECIDE_SELECT, "{}", "must be a list"},
        {DECIDE_SELECT, "{\"order\": [0]}", "item 0 of \"order\" is not the name"},
        {DECIDE_SELECT, "{\"order\": [\"step-9\", \"step-9\"]}", "step-9 twice"},
        {DECIDE_PRUNE, "{\"remove\": [\"../x\"]}", "not the name"},
        {DECIDE_REBASE, "{\"params\": {}}", "\"step\" is missing"},
        {DECIDE_REBASE, "{\"step\": 1.5}", "a whole number"},
        {DECIDE_REBASE, "{\"step\": \"1\"}", "a whole number"},
        {DECIDE_REBASE, "{\"step\": 2.0, \"params\": {\"step-9\": 3}}", "no object for step-9"},
        {DECIDE_REBASE, "{\"step\": 0, \"params\": {\"step-9\": {\"version\": 1}}}",
         "step-9: there is an unknown key"},
        {DECIDE_ADMIT, "{\"accept\": 1}", "true or false"},
        {DECIDE_ADMIT, "{\"accept\": true, \"lr_scale\": null}", "a number"},
        {DECIDE_ADMIT, "{\"accept\": true, \"lr_scal\": 2}", "no \"lr_scale\""},
        {DECIDE_ON_DEATH, "{\"recovery\": \"retry\"}", "one of \"continue\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample;
        struct error error = {"accepted"};
        make_sample(&sample, cases[i].kind, 1);
        json_t *json = json_loads(cases[i].answer, 0, NULL);
        wire_read_answer(cases[i].kind, &sample.exchange.query, json, &sample.exchange.answer,
                         &error);
        EXPECT_CONTAINS(error.text, cases[i].cause);
        json_decref(json);
    }
}

/* Its answer shows which question it belongs to. A step below 0 asks for a way to go wrong. */
static const char script[] = "import json, os, sys, time\n"
                             "for line in sys.stdin:\n"
                             "    step = json.loads(line)['step']\n"
                             "    if step == -2: os.kill(os.getpid(), 9)\n"
                             "    if step == -3: sys.exit(7)\n"
                             "    if step == -4: print('debugging')\n"
                             "    if step == -5: sys.stdout.write('{\"ready\": true}\\n' * 2)\n"
                             "    if step == -6: time.sleep(600)\n"
                             "    if step == -7: print('{\"error\": \"no idea\"}')\n"
                             "    if step == -8: os.close(1); time.sleep(600)\n"
                             "    while step == -9: sys.stdout.write('x' * 65536)\n"
                             "    if step >= 0: print(json.dumps({'ready': step % 3 == 0}))\n"
                             "    sys.stdout.flush()\n";

static struct decision scripted(const char *watchdog)
{
    char *path = xasprintf("%s/script.py", test_folder());
    char *setting = xasprintf("protocol.ready={command: [python3, '%s']}", path);
    struct error error;
    REQUIRE(fs_write(path, script, strlen(script), &error) == 0);
    struct decision decision =
        READ_LAUNCH("{}", setting, watchdog)->job.protocol.decisions[DECIDE_READY];
    free(setting);
    free(path);
    return decision;
}

static const char *ask(const struct decision *decision, const char *name, int64_t step)
{
    static struct error error;
    struct ckptsim_ready_query query = {name, .step = step};
    struct ckptsim_ready_answer answer;
    if (decision_make(decision, DECIDE_READY, &query, &answer, &error) < 0)
        return error.text;
    return answer.ready == (step % 3 == 0) ? "right" : "another question's answer";
}

TEST(plugin, a_failure_is_explained_and_the_next_question_is_unharmed)
{
    static const char *const causes[] = {[2] = "crashed with signal 9",
                                         [3] = "exited with status 7",
                                         [4] = "debugging; anything else that it prints",
                                         [5] = "not one JSON object",
                                         [7] = "no idea",
                                         [8] = "closed its input or output",
                                         [9] = "limit of 16 MiB"};
    struct decision decision = scripted("watchdog=60s");
    for (int way = 0; way < (int)COUNT_OF(causes); way++) {
        if (!causes[way])
            continue;
        EXPECT_CONTAINS(ask(&decision, "w", -way), causes[way]);
        EXPECT_TEXT(ask(&decision, "w", 1), "right");
    }
}

TEST(plugin, a_silent_one_is_waited_for_once)
{
    struct decision decision = scripted("watchdog=100ms");
    EXPECT_CONTAINS(ask(&decision, "w", -6), "no answer within 100 ms and was stopped");
    EXPECT_CONTAINS(ask(&decision, "w", 1), "stopped earlier");
}

static _Noreturn void ask_until_killed(const struct decision *decision, const char *name)
{
    for (int64_t step = 0; strcmp(ask(decision, name, step), "right") == 0;)
        step++;
    _exit(1);
}

TEST(plugin, callers_that_die_mid_question_disturb_no_other)
{
    struct decision decision = scripted("watchdog=60s");
    /* Longer than a socket's buffer, so that a kill can cut the question itself. */
    char *long_name = xasprintf("%*s", 400000, "");
    uint64_t rng = 1;
    for (int round = 0; round < 40; round++) {
        pid_t caller = fork();
        REQUIRE(caller >= 0);
        if (caller == 0)
            ask_until_killed(&decision, round % 2 ? long_name : "w");
        EXPECT_TEXT(ask(&decision, "w", round), "right");
        usleep(rng_below(&rng, 4000));
        int status;
        REQUIRE(kill(caller, SIGKILL) == 0 && waitpid(caller, &status, 0) == caller);
        CU_ASSERT(WIFSIGNALED(status));
        EXPECT_TEXT(ask(&decision, "w", round + 1), "right");
    }
    free(long_name);
}

TEST(plugin, one_that_cannot_start_is_bad_input)
{
    static const char *const cases[][2] = {
        {"./missing.so", "t.yaml:1:20: rebase (./missing.so): cannot load it"},
        {"policy.py", "as in policy.py:rebase"},
        {"'missing.py:f'", "there is no file"},
        {"'no_such_module:f'", "ModuleNotFoundError"},
        {"'json:rebase'", "json has no function rebase"},
        {"{python: 'json:loads', interpreter: ./no-python}", "cannot start ./no-python"},
        {"{command: [./missing]}", "No such file"},
        {"{command: [cat], folder: /no/such}", "cannot enter /no/such"},
        {"{command: python3 policy.py}", "takes a list"},
        {"{command: []}", "takes a list"},
        {"{comand: [x]}", "did you mean 'command'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *text = xasprintf("protocol: {rebase: %s}", cases[i][0]);
        EXPECT_CONTAINS(REFUSAL(text), cases[i][1]);
        free(text);
    }
}
