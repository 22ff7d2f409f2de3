#include "runtime/base/buffer.h"
#include "runtime/base/clock.h"
#include "tests/support/scenarios.h"
#include "tests/support/test.h"

static const char *row_names(const plan *rows)
{
    static struct buffer names;
    buffer_free(&names);
    VEC_EACH (row, rows)
        buffer_printf(&names, "%s%s", names.size ? " " : "", row->name);
    return buffer_text(&names);
}

static const char *param_names(const struct launch *launch)
{
    static struct buffer names;
    buffer_free(&names);
    VEC_EACH (param, &launch->job.model.params)
        buffer_printf(&names, "%s%s", names.size ? " " : "", param->name);
    return buffer_text(&names);
}

TEST(scenario, everything_has_a_default)
{
    const struct scenario *scenario = READ("{}");
    const struct launch *launch = scenario->launches.items;
    const struct job *job = &launch->job;
    EXPECT_INT(scenario->launches.count, 1);
    EXPECT_INT(scenario->watchdog, 10 * SECOND);
    EXPECT_INT(scenario->expect.resumed_from, UNCHECKED);
    EXPECT_INT(cluster_roles(&job->cluster), 5);
    EXPECT_INT(job->train.optimizer, OPTIMIZER_ADAM);
    EXPECT_INT(job->train.grads_to_wait, 4);
    EXPECT_INT(job->train.max_staleness, -1);
    EXPECT_INT(job->evaluator.throttle, 300 * MILLISECOND);
    EXPECT_INT(job->start.reset_param_version, CKPTSIM_NONE);
    EXPECT_TEXT(job->protocol.name, "atomic");
    EXPECT_INT(job->protocol.saves, STATE_ALL);
    EXPECT_INT(job->protocol.save.items[1].state, STATE_ALL);
    EXPECT_TEXT(launch->hosts.items[3], "worker-1");
    EXPECT_TEXT(param_names(launch), "dense/kernel dense/bias head/kernel head/bias user item");
    EXPECT_INT(READ_LAUNCH("train: {mode: async}")->job.train.grads_to_wait, 1);
}

TEST(scenario, every_preset_reads)
{
    for (size_t i = 0; i < preset_count(); i++) {
        char *text = xasprintf("protocol: %s", preset_name(i));
        EXPECT_TEXT(READ_LAUNCH(text)->job.protocol.name, preset_name(i));
        CU_ASSERT(*preset_description(i));
        free(text);
    }
}

TEST(scenario, a_launch_overrides_key_by_key_for_itself_alone)
{
    const struct launch *launches =
        READ_LAUNCH("protocol: {defaults: {train: {steps: 7, samples: 64}}, retries: 5}\n"
                    "train: {steps: 30, optimizer: sgd}\n"
                    "launches: [{train: {steps: 20}, protocol: {lock: false}}, {train: }]");
    EXPECT_INT(launches[0].job.train.steps, 20);
    EXPECT_INT(launches[0].job.train.optimizer, OPTIMIZER_SGD);
    EXPECT_INT(launches[0].job.train.samples, 64);
    EXPECT_INT(launches[0].job.protocol.retries, 5);
    EXPECT_INT(launches[0].job.protocol.lock, false);
    EXPECT_INT(launches[1].job.train.steps, 30);
    EXPECT_INT(launches[1].job.protocol.lock, true);
}

TEST(scenario, a_model_replaces_the_default_and_a_launch_merges_by_name)
{
    const struct launch *launches = READ_LAUNCH(
        "model: {tensors: {W: [2, 3], b: [3]}}\n"
        "launches:\n"
        "- {}\n"
        "- model: {tensors: {b: null, w: [1], W: {frozen: true}}, tables: {user: null}}");
    EXPECT_TEXT(param_names(&launches[0]), "W b user item");
    EXPECT_TEXT(param_names(&launches[1]), "W w item");
    CU_ASSERT(launches[1].job.model.params.items[0].frozen);
    EXPECT_INT(param_width(&launches[1].job.model.params.items[0]), 6);
}

TEST(scenario, plans_are_edited_by_point)
{
    const struct protocol *protocol =
        &READ_LAUNCH("protocol:\n"
                     "  save: [{name: a, op: barrier}, {name: b, op: barrier},\n"
                     "         {name: c, op: prune, to: x}, {name: d, op: barrier}]\n"
                     "  skip: [save.b]\n"
                     "  change: {save.c: {to: null, actor: ps}}\n"
                     "  insert: [{after: save.b, name: e, op: sync, path: .}]\n"
                     "  move: {save.c: {before: save.a}}")
             ->job.protocol;
    EXPECT_TEXT(row_names(&protocol->save), "c a e d");
    CU_ASSERT_PTR_NULL(protocol->save.items[0].to);
    EXPECT_INT(protocol->save.items[0].actor, ACTOR_PS);
}

TEST(scenario, settings_reach_into_presets_and_lists)
{
    const struct launch *launches = READ_LAUNCH(
        "protocol: atomic\nlaunches: [{}, {start: resume}]", "protocol.rebase=put_at_step",
        "launches.1.start=fresh", "launches[0].faults.0={kill: ps/1, at: save.write-shard}",
        "launches.-1.start_step=5", "protocol.change[save.create].optional=true");
    EXPECT_TEXT(launches[0].job.protocol.decisions[DECIDE_REBASE].name, "put_at_step");
    EXPECT_TEXT(launches[0].faults.items[0].text, "{kill: ps/1, at: save.write-shard}");
    EXPECT_INT(launches[0].faults.items[0].when.by, 1);
    EXPECT_INT(launches[0].faults.items[0].when.number, 1);
    EXPECT_INT(launches[1].job.start.mode, START_FRESH);
    EXPECT_INT(launches[1].job.start.start_step, 5);
    CU_ASSERT(launches[1].job.protocol.save.items[0].optional);
}

TEST(scenario, expectations)
{
    const struct expect *expect =
        &READ("expect: {outcome: hang, violations_include: [cut, once], resumed_from: null,\n"
              "  start_versions: {user: 3}, checkpoints: [30, 20], warnings_include: mixed}")
             ->expect;
    EXPECT_INT(expect->outcome, OUTCOME_HANG);
    EXPECT_INT(expect->violations, 1 << INVARIANT_CUT | 1 << INVARIANT_ONCE);
    CU_ASSERT(expect->others_may_appear);
    EXPECT_INT(expect->resumed_from, CKPTSIM_NONE);
    EXPECT_TEXT(expect->start_versions.items[0].name, "user");
    EXPECT_INT(expect->checkpoints.steps.items[0], 20);
    EXPECT_TEXT(expect->warnings_include.items[0], "mixed");
    CU_ASSERT_FALSE(READ("expect: {violations_include: []}")->expect.others_may_appear);
}

TEST(scenario, errors_give_the_place_and_the_cause)
{
    static const char *const cases[][2] = {
        {"", "t.yaml:1:1: the scenario is empty"},
        {"[1]", "must be a mapping"},
        {"expect:\noutcome: hang", "t.yaml:2:1: 'outcome' belongs under 'expect'"},
        {"launches: [{train: {steps: 3}}]\nmatrix: {train.steps: [1, 2]}", "would be alike"},
        {"seed: 1\ntrain: {stpes: 3}",
         "t.yaml:2:9: unknown key 'stpes' in train; did you mean 'steps'"},
        {"train: {steps: many}", "t.yaml:1:16: steps: 'many' is not a whole number"},
        {"train: {steps: }", "steps takes a whole number, not an empty value"},
        {"train: {steps:3}", "t.yaml:1:"},
        {"train: {optimizer: adma}", "did you mean 'adam'"},
        {"train: {worker_groups: 3}", "must divide grads_to_wait"},
        {"train: {micro_batches: 129}", "between 1 and 128"},
        {"train: {dropout: 1}", "below 1"},
        {"seed: 1\nseed: 2", "t.yaml:2:1: the key 'seed' is repeated; first on line 1"},
        {"train: {steps: 1}\nlaunches: [{train: {steps: 2, Steps: 3}}]", "repeats"},
        {"version: 2\nfuture: 1", "format version 2"},
        {"faults: []", "belongs in an entry of 'launches'"},
        {"launches: [{seed: 2}]", "belongs at the top"},
        {"launches: []", "a list of 1 to"},
        {"launches: [{start: warm}]", "needs 'from'"},
        {"launches: [{faults: [{kil: all, after_step: 1}]}]", "did you mean 'kill'"},
        {"launches: [{faults: [{after_step: 1}]}]", "needs one of: clock_skew, "},
        {"launches: [{faults: [{kill: ps/2, after_step: 1}]}]", "unknown role 'ps/2'"},
        {"launches: [{faults: [{kill: all, at: save.publsh}]}]", "did you mean 'save.publish'"},
        {"launches: [{faults: [{kill: all}]}]", "exactly one of"},
        {"launches: [{faults: [{kill: all, at: save.publish, by: ps/0}]}]", "never passes"},
        {"launches: [{model: {tables: {usr: null}}}]", "no 'usr'"},
        {"protocol: atomc", "t.yaml:1:11: unknown preset 'atomc'; did you mean 'atomic'"},
        {"protocol: {rebase: standrd}", "did you mean 'standard'"},
        {"protocol: {skip: [save.sync-shrd]}", "did you mean 'save.sync-shard'"},
        {"protocol: {insert: [{after: save.create, name: done, op: barrier}]}", "already a point"},
        {"protocol: {insert: [{name: x, op: barrier}]}", "one of before"},
        {"protocol: {move: {save.prune: {after: restore.collect}}}", "its own plan"},
        {"protocol: {change: {save.publish: {to: null}}}", "needs 'to'"},
        {"protocol: {layout: {manifest: null}}", "needs layout.manifest"},
        {"protocol: {trigger: {by: ps}}", "each ps saves alone"},
        {"protocol: {trigger: {by: ps}, save: []}\ncheckpoint: {async: true}", "t.yaml:2:21"},
        {"storage: local", "t.yaml:1:10: storage is local"},
        {"model: {tables: {t: {rows: 2147483648, dim: 1}}}", "between 1 and 2147483647"},
        {"model: {tensors: {user: [1]}}", "two parameters"},
        {"model: {tensors: {}, tables: {}}", "no tensor"},
        {"expect: {violations: [progres]}", "did you mean 'progress'"},
        {"expect: {violations: [cut], violations_include: [once]}", "rules out"},
        {"expect: {start_versions: {usr: 1}}", "did you mean 'user'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_CONTAINS(REFUSAL(cases[i][0]), cases[i][1]);
    EXPECT_CONTAINS(REFUSAL("{}", "train.stps=1"), "--set train.stps=1: unknown key 'stps'");
    EXPECT_CONTAINS(REFUSAL("{}", "train.steps"), "KEY=VALUE");
    EXPECT_CONTAINS(REFUSAL("launches: [{}]", "launches.2.start=fresh"), "has no item '2'");
}

TEST(scenario, no_path_leads_out_of_the_run)
{
    static const char *const cases[] = {
        "checkpoint: {dir: /tmp/x}",
        "checkpoint: {dir: a/../../x}",
        "checkpoint: {dir: .}",
        "checkpoint: {dir: ''}",
        "hosts: {ps/0: ..}",
        "hosts: {ps/0: a/b}",
        "launches: [{start: warm, from: [{dir: ../x}]}]",
        "launches: [{before: [{damage: remove, checkpoint: 1, dir: /}]}]",
        "launches: [{before: [{damage: remove, checkpoint: 1, file: ../x}]}]",
        "protocol: {change: {save.tidy: {path: '../{any}'}}}",
        "protocol: {layout: {checkpoint: .}}",
        "model: {tensors: {./: [1]}}",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_CONTAINS(REFUSAL(cases[i]), "t.yaml:1:");
    EXPECT_TEXT(READ_LAUNCH("checkpoint: {dir: ./a//b/}")->job.checkpoint.dir, "a/b");
}
