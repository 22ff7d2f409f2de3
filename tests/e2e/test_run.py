"""`run` as a user meets it: verdicts, reports, options, and replay."""

import json
import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

from harness import ROOT, Case

CRASH = ROOT / "scenarios/faults/crash.yaml"
SYSTEMS = ROOT / "scenarios/systems"
HANG = """
protocol: singa-pre42
launches:
  - {checkpoint: {dir: pretrain}, train: {steps: 20}}
  - {start: warm, from: [{dir: pretrain}]}
"""
# `make check-determinism` raises it to 1000.
REPLAYS = int(os.environ.get("REPLAYS", "16"))


class Expectations(Case):
    def test_each_unmet_expectation_fails_the_scenario(self):
        wrong = {
            "outcome": "killed",
            "violations": "[cut]",
            "violations_include": "[cut]",
            "resumed_from": "10",
            "start_step": "21",
            "end_step": "39",
            "start_versions": "19",
            "checkpoints": "[30, 40]",
            "evaluated": "[40]",
            "warnings_include": "[unheard of]",
            "error_includes": "unheard of",
        }
        more = [
            ("resumed_from", "null"),
            ("start_versions", "{user: 19}"),
            ("checkpoints", "[20, 30, 41]"),
        ]
        for key, value in [*wrong.items(), *more]:
            with self.subTest(key=key, value=value):
                result = self.json("run", CRASH, f"--set=expect={{{key}: {value}}}", status=1)
                self.assertFalse(result["pass"])
                self.assertEqual(len(result["unmet"]), 1)

    def test_violations_means_exactly_these(self):
        path = self.write("hang.yaml", HANG + "expect: {outcome: hang}")
        self.ckptsim("run", path, "--set=expect.violations=[progress]", status=1)
        self.ckptsim("run", path, "--set=expect.violations=[progress, counters, versions]")
        self.ckptsim("run", path, "--set=expect.violations_include=[progress]")

    def test_a_fault_that_never_fires_fails_the_scenario(self):
        for moment in ("after_step: 41", "at: save.publish, nth: 9", "at_op: 99999", "at_time: 1h"):
            with self.subTest(moment):
                path = self.write(
                    "late.yaml", f"launches: [{{faults: [{{kill: ps/0, {moment}}}]}}]"
                )
                done = self.ckptsim("run", path, status=None)
                self.assertIn(done.returncode, (1, 2))
                self.assertIn("never", done.stdout + done.stderr)

    def test_damage_to_nothing_fails_the_scenario(self):
        damage = "launches.1.before=[{damage: corrupt, checkpoint: 30, shard: 0}]"
        self.assertEqual(len(self.json("run", CRASH, "--set", damage, status=1)["unmet"]), 1)

    def test_what_cannot_be_judged_is_named(self):
        (note,) = self.json("run", CRASH, "--set=train.grads_to_wait=2")["unjudged"]
        self.assertIn("equivalent", note)


class Reports(Case):
    def test_a_failure_gives_the_cause_the_evidence_and_a_command_that_replays_it(self):
        self.write("my job.yaml", HANG)
        lines = self.ckptsim(
            "run", "my job.yaml", "--seed=7", "--set=cluster={ps: 3}", status=1
        ).stdout
        self.assertRegex(lines, r"^FAIL  my job.yaml  launch 2 hangs after step 1  \[progress\]\n")
        self.assertIn(
            "worker/0 waits for dense/kernel to pass version 20; ps/0 has version 1", lines
        )
        self.assertIn("loaded dense/kernel from pretrain, version 20", lines)
        replay = shlex.split(re.search(r"replay: ckptsim (.*)", lines)[1])
        again = self.ckptsim(*replay, status=1).stdout
        self.assertEqual(again.splitlines()[:8], lines.splitlines()[:8])
        self.assertTrue((self.dir / "out/pretrain/step20-worker0.bin").exists())

    def test_the_readmes_report_is_real(self):
        readme = (ROOT / "README.md").read_text()
        self.write("finetune.yaml", re.search(r"(?s)# finetune.yaml\n(.*?)```", readme)[1])
        self.assertIn(self.ckptsim("run", "finetune.yaml", status=1).stdout, readme)

    def test_json_keeps_the_fields_and_values_of_format_1(self):
        fixture = json.loads((ROOT / "tests/fixtures/run-format-1.json").read_text())
        result = self.json("run", CRASH)
        self.assertLessEqual(fixture.keys(), result.keys())
        for key in ("format_version", "seed", "pass", "outcome", "violations"):
            self.assertEqual(result[key], fixture[key])
        for launch, right in zip(result["launches"], fixture["launches"], strict=True):
            self.assertLessEqual(right.keys(), launch.keys())
            for key in (
                "resumed_from",
                "start_step",
                "end_step",
                "start_versions",
                "checkpoints",
                "outcome",
            ):
                self.assertEqual(launch[key], right[key])

    def test_each_role_has_its_memory_in_the_report(self):
        result = self.json("run", CRASH)
        memory = result["launches"][1]["memory"]
        self.assertEqual(list(memory), ["ps/0", "ps/1", "worker/0", "worker/1", "evaluator"])
        for role in memory.values():
            self.assertGreater(role["resident"], 0)
            self.assertEqual(bool(role["heap"]), result["allocator"].startswith("jemalloc"))
        self.assertIn(f"allocator: {result['allocator']}", self.ckptsim("run", "-v", CRASH).stdout)

    def test_junit_has_a_case_for_each_scenario_and_keeps_names_as_text(self):
        name = "a<b>&\"c'`d`.yaml"
        self.write(name, HANG)
        self.ckptsim("run", name, CRASH, "--junit=results.xml", status=1)
        failed, passed = ElementTree.parse(self.dir / "results.xml").iter("testcase")
        self.assertEqual(failed.get("name"), name)
        self.assertIn("hangs after step 1", failed.find("failure").get("message"))
        self.assertIsNone(passed.find("failure"))

    def test_keep_leaves_the_checkpoints_and_the_trace(self):
        self.ckptsim("run", CRASH, "--keep=out")
        self.assertEqual(
            sorted(os.listdir(self.dir / "out/run")), ["step-20", "step-30", "step-40"]
        )
        trace = (self.dir / "out/trace.log").read_text()
        self.assertRegex(trace, r"launch 1  ps/1 +is killed")
        self.assertTrue(self.ckptsim("run", CRASH, "--trace").stdout.startswith(trace))

    def test_keep_never_overwrites(self):
        mine = self.write("out/run/step-40/manifest.json", "mine")
        self.assertIn("out", self.ckptsim("run", CRASH, "--keep=out", status=2).stderr)
        self.assertEqual(mine.read_text(), "mine")

    def test_a_bad_scenario_is_not_lost_among_good_ones(self):
        self.write("suite/a.yaml", "train: {steps: 2}")
        self.write("suite/b.yaml", "train:\n  stepz: 2")
        error = self.ckptsim("run", "suite", status=2).stderr
        self.assertRegex(error, r"b.yaml:2:3: .*'stepz'.*did you mean 'steps'")

    def test_a_folder_without_scenarios_is_no_pass(self):
        (self.dir / "empty").mkdir()
        self.assertIn("empty", self.ckptsim("run", "empty", status=2).stderr)

    def test_list_shows_every_topic(self):
        text = self.ckptsim("list").stdout
        as_json = json.dumps(self.json("list"))
        for word in ("singa-pre42", "put_at_step", "save.publish", "power_loss", "roundtrip"):
            self.assertIn(word, text)
            self.assertIn(word, as_json)
        self.assertIn(
            "save.write-marker", self.ckptsim("list", "points", "--protocol=paddle").stdout
        )
        self.ckptsim("list", "nonsense", status=2)


class Determinism(Case):
    def digests(self, runs):
        """Several at once, so that every core is busy."""
        with ThreadPoolExecutor(min(os.cpu_count() + 1, 8)) as pool:
            results = list(pool.map(lambda options: self.json("run", CRASH, *options), runs))
        return [{result[key] for result in results} for key in ("trace_digest", "final_digest")]

    def test_a_seed_replays_exactly(self):
        racy = ["--set=train.mode=async", "--set=checkpoint.async=true", "--set=expect={}"]
        for options in ([], racy):
            traces, finals = self.digests([options] * REPLAYS)
            self.assertEqual((len(traces), len(finals)), (1, 1))

    def test_other_seeds_interleave_otherwise_and_end_the_same(self):
        traces, finals = self.digests([[f"--seed={seed}"] for seed in range(10)])
        self.assertEqual((len(traces), len(finals)), (10, 1))

    def test_topology_and_free_mode_do_not_change_the_result(self):
        runs = [
            [],
            ["--free"],
            ["--set=cluster={ps: 1, workers: 1}"],
            ["--set=cluster={ps: 5, workers: 3}"],
        ]
        self.assertEqual(len(self.digests(runs)[1]), 1)

    def test_the_final_digest_notices_every_setting_of_the_workload(self):
        settings = [
            "seed=1",
            "seed=2",
            "dropout=0.2",
            "lr_decay=0",
            "optimizer=sgd",
            "sparse_reduction=sum",
        ]
        self.assertEqual(
            len(self.digests([[f"--set=train.{each}"] for each in settings])[1]), len(settings)
        )

    def test_staleness_modulation_reaches_the_ps(self):
        stale = ["--set=train.mode=async", "--set=cluster.workers=4"]
        modulated = [*stale, "--set=train.lr_staleness_modulation=true"]
        self.assertEqual(len(self.digests([stale, modulated])[1]), 2)


class Systems(Case):
    def test_copying_to_each_ps_moves_more_than_restoring_on_the_chief(self):
        def moved(name, ps):
            result = self.json("run", SYSTEMS / f"tf/{name}.yaml", f"--set=cluster.ps={ps}")
            return result["launches"][1]["bytes_moved"]

        self.assertEqual(moved("copy-to-each-ps", 4), 2 * moved("copy-to-each-ps", 2))
        self.assertLess(moved("restore-on-chief", 4), moved("copy-to-each-ps", 2) * 0.6)

    def test_an_elasticdl_ps_stops_deleting_once_a_peer_has(self):
        trace = self.ckptsim(
            "run",
            SYSTEMS / "elasticdl/retention-stops-after-peer.yaml",
            "--trace",
            "--set=protocol.prune=first_remembered_if_valid",
        ).stdout
        deleters = re.findall(r"(ps/\d) +reaches prune.checkpoint", trace)
        self.assertGreaterEqual(len(deleters), 9)
        self.assertEqual(len(set(deleters[-5:])), 1)

    def test_a_name_without_a_step_holds_the_save_that_last_used_it(self):
        result = self.json(
            "run", ROOT / "scenarios/reports/nvflare-5011.yaml", "--set=only.variant=fix"
        )
        self.assertEqual([launch["checkpoints"] for launch in result["launches"]], [[10], [40]])

    def one_name(self, draft, fault, then, shard="{checkpoint}"):
        """Gives the launches of a job that saves by renaming a draft onto `latest`."""
        folder = [{"name": "folder", "op": "mkdir", "path": "{checkpoint}"}] * ("/" in shard)
        protocol = {
            "base": "in-place",
            "layout": {"checkpoint": "latest", "shard": shard},
            "save": [
                *folder,
                {"name": "fetch", "op": "gather"},
                {"name": "write", "op": "write", "path": draft},
                {"name": "sync", "op": "sync", "path": draft},
                {"name": "publish", "op": "rename", "path": draft, "to": shard},
                {"name": "sync-folder", "op": "sync", "path": "."},
            ],
            "restore": [
                {"name": "read", "op": "read", "path": shard},
                {"name": "send", "op": "scatter"},
            ],
        }
        scenario = {
            "protocol": protocol,
            "cluster": {"evaluator": False},
            "launches": [{"train": {"steps": 10}}, {"faults": [fault]}, then],
        }
        self.write("job.yaml", json.dumps(scenario))
        return self.json("run", "job.yaml", status=None)

    def test_a_draft_does_not_change_the_step_of_the_checkpoint_beside_it(self):
        kill = {"kill": "all", "at": "save.publish"}
        for draft, shard in (
            ("latest_new", "{checkpoint}"),
            ("latest.tmp", "{checkpoint}"),
            ("latest/model.tmp", "{checkpoint}/model"),
        ):
            with self.subTest(draft):
                _, killed, resumed = self.one_name(draft, kill, {}, shard)["launches"]
                self.assertEqual((killed["checkpoints"], resumed["resumed_from"]), ([10], 10))

    def test_damage_finds_a_name_without_a_step_by_what_it_holds(self):
        kill = {"kill": "all", "at": "save.publish"}
        for step, missed in (10, False), (20, True):
            damage = {"before": [{"damage": "remove", "checkpoint": step}]}
            unmet = self.one_name("latest.tmp", kill, damage)["unmet"]
            self.assertEqual(any("did nothing" in each for each in unmet), missed, unmet)

    def test_a_rename_that_a_power_loss_undid_does_not_count(self):
        held = set()
        for state in range(12):
            cut = {"power_loss": "posix", "at": "save.sync-folder", "state": state + 1}
            _, stopped, resumed = self.one_name("draft", cut, {})["launches"]
            if resumed["resumed_from"]:
                self.assertEqual(stopped["checkpoints"], [resumed["resumed_from"]])
                held.add(resumed["resumed_from"])
        self.assertEqual(held, {10, 20})

    def test_every_report_names_its_address_and_has_both_variants(self):
        paths = list((ROOT / "scenarios/reports").glob("*.yaml"))
        self.assertGreaterEqual(len(paths), 30)
        for path in paths:
            text = path.read_text()
            self.assertRegex(text, r"(?m)^report: https://github.com/\S+/(issues|pull)/\d+$")
            self.assertRegex(text, r"(?s)variant:\n    bug:.*\n    fix:")
