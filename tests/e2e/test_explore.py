"""explore: what it finds, how small it makes it, and how a search is split and stopped."""

import json
import os
import pty
import re
import signal
import subprocess


from harness import CKPTSIM, Case

SMALL = {
    "cluster": {"ps": 1, "workers": 1, "evaluator": False},
    "train": {"steps": 2},
    "checkpoint": {"every": 1},
}
ONE_SAVE = {**SMALL, "train": {"steps": 1}}
SYNCS = ["sync-shard", "sync-manifest", "sync-folder", "sync-root", "sync-parent"]


class Exploring(Case):
    def explore(self, scenario, *options, status=1):
        self.write("job.yaml", json.dumps(scenario))
        return self.json("explore", "job.yaml", *options, status=status, timeout=600)

    def replay(self, finding):
        """Requires that `run` fails on the finding, for its reason and no other."""
        result = self.json("run", finding["scenario"], status=1)
        self.assertIn(finding["invariant"], [each["invariant"] for each in result["violations"]])
        self.assertFalse([each for each in result["unmet"] if "the outcome is" not in each])
        return result

    def only(self, result, invariant, detail=""):
        (finding,) = (
            each
            for each in result["findings"]
            if each["invariant"] == invariant and detail in " ".join(each["details"])
        )
        self.assertTrue(finding["shrunk"])
        self.replay(finding)
        return finding

    def text(self, finding):
        return (self.dir / finding["scenario"]).read_text()


class KnownBugs(Exploring):
    def test_paddle_marks_a_checkpoint_before_its_table_is_written(self):
        result = self.explore({**SMALL, "protocol": "paddle"}, "--sweep", "--faults", "io_error")
        finding = self.only(result, "recovers", "no file matches")
        self.assertIn("__lookup_table__", finding["details"][0])
        self.assertEqual(len(finding["faults"]), 1)
        self.assertIn("kill: all", finding["faults"][0])

    def test_elasticdl_takes_a_truncated_shard_for_valid(self):
        result = self.explore({**SMALL, "protocol": "elasticdl"}, "--sweep", "--faults", "kill")
        self.assertEqual(len(self.only(result, "recovers", "truncated")["faults"]), 1)
        # It saves no optimizer slots, which takes no fault to see and is reported once.
        self.assertEqual(self.only(result, "roundtrip")["faults"], [])

    def test_tensorflow_loses_its_only_checkpoint_at_a_power_cut(self):
        job = {**ONE_SAVE, "protocol": "tf-v1"}
        (fault,) = self.only(self.explore(job, "--sweep", "--faults", "power_loss"), "durable")[
            "faults"
        ]
        self.assertIn("power_loss: posix", fault)
        self.explore(job, "--sweep", "--faults", "power_loss", "--disk", "kill", status=0)


class Atomic(Exploring):
    def test_a_full_sweep_finds_nothing(self):
        result = self.explore(ONE_SAVE, "--sweep", status=0)
        self.assertEqual((result["findings"], result["complete"]), ([], True))
        self.assertEqual(result["unfired_faults"], [])
        self.assertEqual(result["unreached_points"], ["prune.checkpoint", "prune.file"])
        # A kill may come before the only save is acknowledged, and damage may leave nothing to load.
        reasons = "no save was ever acknowledged|the job did not complete"
        for unjudged in result["unjudged"]:
            self.assertRegex(unjudged, reasons)
        self.assertFalse((self.dir / "explore-findings").exists())

    def test_a_sweep_says_when_it_samples_states_and_can_try_them_all(self):
        job = {**ONE_SAVE, "cluster": {**SMALL["cluster"], "ps": 2}}
        options = ["--sweep", "--faults", "power_loss"]
        sample = self.explore(job, *options, status=0)
        whole = self.explore(job, *options, "--combinations", "16384", status=0)
        self.assertEqual((sample["states_sampled"], whole["states_sampled"]), (True, False))
        self.assertGreater(whole["faults"]["power_loss"], sample["faults"]["power_loss"])
        self.assertEqual(whole["faults"]["power_loss"], whole["runs"] - 1)

    def test_a_finding_under_another_limit_on_states_replays(self):
        job = {**ONE_SAVE, "protocol": {"base": "atomic", "skip": ["save.sync-shard"]}}
        for limit in ["1", "16384"]:
            with self.subTest(limit):
                options = ["--sweep", "--faults", "power_loss", "--combinations", limit]
                self.only(self.explore(job, *options), "durable")

    def test_only_io_errors_and_damage_make_a_launch_fail(self):
        faults = "kill,power_loss,sigterm,pause,late_files,drop_messages,repeat_messages,move"
        result = self.explore({}, "--seeds", "20", "--faults", faults, status=0)
        self.assertEqual(result["failed_launches"], {})

    def test_each_sync_of_the_save_is_needed(self):
        points = [each["name"] for each in self.json("list", "points")["points"]]
        self.assertEqual(
            [f"save.{name}" for name in SYNCS], [p for p in points if "save.sync" in p]
        )
        for name in SYNCS:
            with self.subTest(name):
                job = {**ONE_SAVE, "protocol": {"base": "atomic", "skip": [f"save.{name}"]}}
                result = self.explore(job, "--sweep", "--faults", "power_loss")
                self.assertEqual(len(self.only(result, "durable")["faults"]), 1)

    def test_the_checksum_check_is_needed(self):
        protocol = {"base": "atomic", "change": {"restore.read-shards": {"verify": "none"}}}
        result = self.explore({**ONE_SAVE, "protocol": protocol}, "--sweep", "--faults", "damage")
        (fault,) = self.only(result, "complete", "no save wrote those bytes")["faults"]
        self.assertIn("damage: corrupt", fault)

    def test_an_ignored_fsync_error_shows_only_two_faults_deep(self):
        protocol = {"base": "atomic", "change": {"save.sync-shard": {"optional": True}}}
        job = {**ONE_SAVE, "protocol": protocol}
        options = ["--sweep", "--faults", "fsync_error,power_loss", "--disk", "ext4"]
        self.explore(job, *options, status=0)
        first, second = self.only(self.explore(job, *options, "--depth", "2"), "durable")["faults"]
        self.assertIn("fsync_error", first)
        self.assertIn("power_loss", second)


class Seeds(Exploring):
    def test_shards_add_up_and_jobs_change_nothing(self):
        def counts(*options):
            result = self.explore({}, "--seeds", "12", *options, status=0)
            self.assertGreater(result["reruns"], 0)
            return {"runs": result["runs"], **result["faults"], **result["points"]}

        whole = counts()
        self.assertEqual(whole["runs"], 12)
        parts = [counts("--shard", f"{part}/2", "-j2") for part in (1, 2)]
        self.assertEqual({key: sum(part.get(key, 0) for part in parts) for key in whole}, whole)
        self.assertEqual(counts("--shard", "0/2"), parts[1])

    def test_a_mix_of_faults_shrinks_to_the_one_that_matters(self):
        protocol = {"base": "atomic", "skip": ["save.sync-shard"]}
        result = self.explore(
            {"protocol": protocol}, "--seeds", "10", "--faults", "power_loss,pause,slow"
        )
        finding = self.only(result, "durable")
        self.assertEqual(len(finding["faults"]), 1)
        replayed = self.replay(finding)
        self.assertEqual(len(replayed["launches"]), 1)
        self.assertEqual(list(replayed["launches"][0]["memory"]), ["ps/0", "worker/0"])
        self.assertLessEqual(replayed["launches"][0]["end_step"], 2)

    def test_it_says_what_it_never_reached(self):
        job = {**ONE_SAVE, "checkpoint": {"keep": 0}}
        result = self.explore(job, "--seeds", "3", status=0)
        self.assertIn("prune.file", result["unreached_points"])
        # So every kind that a scenario can name is one that a seed can draw, but for a real job's.
        kinds = {each["name"].split(":")[0] for each in self.json("list", "faults")["faults"]}
        self.assertEqual({*result["unfired_faults"], *result["faults"]}, kinds - {"cross_device"})
        self.assertGreater(len(result["unfired_faults"]), 0)

    def test_a_job_that_cannot_finish_is_a_finding(self):
        job = {**ONE_SAVE, "protocol": "paddle"}
        (finding, *_) = self.explore(job, "--sweep", "--faults", "disk_full")["findings"]
        self.assertEqual(finding["invariant"], "outcome")
        self.assertEqual(self.json("run", finding["scenario"], status=1)["outcome"], "failed")

    def test_a_new_run_that_dies_before_its_first_save_is_started_again(self):
        model = {"tensors": {"head/kernel": None, "other/kernel": [8, 1]}}
        tune = {"start": "warm", "from": [{"dir": "run"}], "model": model}
        self.explore(
            {**ONE_SAVE, "launches": [{}, tune]}, "--seeds", "12", "--faults", "kill", status=0
        )


class UsersFiles(Exploring):
    def test_a_finding_replays_from_anywhere_with_its_plug_in(self):
        self.write("job/never.py", "def select(query):\n    return {'order': []}\n")
        self.write("job/tf_config.json", '{"cluster": {"chief": ["a:1"], "ps": ["b:1"]}}')
        job = {"train": {"steps": 1}, "tf_config": "tf_config.json"}
        self.write("job/a.yaml", json.dumps({**job, "protocol": {"select": "never.py:select"}}))
        options = ["--seeds", "1", "--faults", "pause", "--out", "a/b"]
        finding = self.json("explore", "job/a.yaml", *options, status=1)["findings"][0]
        result = self.json("run", self.dir / finding["scenario"], cwd="/", status=1)
        self.assertIn(finding["invariant"], [each["invariant"] for each in result["violations"]])

    def test_a_plug_in_that_is_not_deterministic_is_no_pass(self):
        self.write(
            "count.py",
            "import itertools\ncalls = itertools.count()\n"
            "def admit(query):\n    return {'accept': True, 'lr_scale': 1 / (1 + next(calls))}\n",
        )
        self.write("a.yaml", json.dumps({**ONE_SAVE, "protocol": {"admit": "count.py:admit"}}))
        errors = self.ckptsim("explore", "a.yaml", "--seeds", "1", status=3).stderr
        self.assertIn("two runs of one seed differ", errors)
        self.assertTrue((self.dir / errors.split("ckptsim run ")[1].strip()).exists())


class Stopping(Exploring):
    def test_a_budget_ends_the_search_and_says_so(self):
        self.write("a.yaml", "{}")
        output = self.ckptsim(
            "explore", "a.yaml", "--seeds", "1e9", "--budget", "500ms", status=None
        )
        self.assertRegex(output.stdout, r"^PARTIAL .*\n  stopped with \d+ of 1000000000 seeds")

    def test_ctrl_c_reports_what_was_found_and_leaves_nothing(self):
        self.write("a.yaml", json.dumps({**SMALL, "protocol": "elasticdl"}))
        scratch = self.dir / "scratch"
        scratch.mkdir()
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        command = [CKPTSIM, "explore", "a.yaml", "--seeds", "1e9", "-j2", "--json"]
        env = {**os.environ, "TMPDIR": str(scratch)}
        with subprocess.Popen(
            command, cwd=self.dir, env=env, stdout=subprocess.PIPE, stderr=terminal
        ) as search:
            os.close(terminal)
            shown = b""
            while not re.search(rb"runs, \d+ a second, [1-9]\d* symptoms", shown):
                shown += os.read(screen, 4096)
            search.send_signal(signal.SIGINT)
            result = json.loads(search.communicate(timeout=60)[0])
        self.assertEqual(search.returncode, -signal.SIGINT)
        self.assertFalse(result["complete"])
        self.assertFalse(result["findings"][0]["shrunk"])
        self.ckptsim("run", result["findings"][0]["scenario"], status=1)
        self.assertEqual(list(scratch.iterdir()), [])

    def test_bad_input(self):
        self.write("a.yaml", "{}")
        self.write("local.yaml", "{protocol: singa, storage: local}")
        self.write("matrix.yaml", "matrix: {train.steps: [1, 2]}")
        for options, cause in {
            "a.yaml": "either --sweep or --seeds",
            "a.yaml --sweep --seeds 1": "either --sweep or --seeds",
            "a.yaml --seeds 1 --depth 2": "--depth goes with --sweep",
            "a.yaml --seeds 1 --combinations 256": "--combinations goes with --sweep",
            "a.yaml --sweep --combinations 0": "--combinations",
            "a.yaml --sweep --shard 3/2": "as in 2/8",
            "a.yaml --sweep --faults kil": "the nearest is 'kill'",
            "a.yaml --sweep --faults pause": "--seeds draws it",
            "a.yaml --sweep --disk zfs": "--disk",
            "a.yaml --seeds 1 --set train.step=1": "train.step",
            "a.yaml --seeds 1 --out a.yaml/findings": "--out",
            "missing.yaml --sweep": "missing.yaml",
            "matrix.yaml --sweep": "--set only.AXIS=LABEL",
            "local.yaml --sweep --disk ext4": "ext4 models one journal",
        }.items():
            with self.subTest(options):
                self.assertIn(cause, self.ckptsim("explore", *options.split(), status=2).stderr)

    def test_measuring_the_speed_changes_no_result(self):
        plain = self.explore(ONE_SAVE, "--seeds", "20", "-j2", status=0)
        timed = self.explore(ONE_SAVE, "--seeds", "20", "-j2", "--speed", status=0)
        speed = timed.pop("speed")
        self.assertEqual({**timed, "seconds": 0}, {**plain, "seconds": 0})
        self.assertAlmostEqual(speed["runs_per_second"] * timed["seconds"], timed["runs"], delta=1)
        self.assertGreater(speed["cpu_seconds_per_run"], 0)
