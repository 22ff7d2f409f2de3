"""Each fault does what docs/faults.md says, and a protocol without the matching defence fails."""

import json
import re

from fault_mixes import KINDS, draw_scenario
from harness import ROOT, Case

SYNC_TWICE = (
    "protocol={change: {save.sync-shard: {optional: true}}, insert: [{after: save.sync-shard,"
    " name: again, actor: ps, op: sync, path: 'tmp-{unique}/shard-{shard}-of-{shards}.safetensors'}]}"
)

# A scenario of scenarios/faults, its fault, a weaker protocol, and what the fault then causes.
WEAKER = [
    ("power-loss", "power_loss", "protocol.skip=[save.sync-shard]", "[durable]"),
    ("torn-write", "kill", "protocol=elasticdl", "[recovers]"),
    ("io-error", "io_error", "protocol.retries=0", "a save failed"),
    ("disk-full", "disk_full", "protocol=elasticdl", "[recovers]"),
    ("fsync-error", "fsync_error", SYNC_TWICE, "[durable]"),
    ("short-io", "short_io", "protocol.short_writes=ignore", "[durable]"),
    ("slow-io", "slow_io", "protocol=paddle", "[recovers]"),
    ("late-files", "late_files", "protocol.revalidate=false", "cannot create"),
    ("clock-skew", "clock_skew", "protocol.select=last_modified", "[newest]"),
    ("file-times", "file_times", "protocol.select=last_modified", "[newest]"),
    ("moved-folder", "move", "protocol={base: tf-v1, layout: {absolute_paths: true}}", "[newest]"),
    ("reused-folder", "move", "protocol.select=highest", "[newest]"),
    ("pause", "pause", "evaluator.on_error=fail", "cannot evaluate"),
    ("slow-worker", "slow", "protocol.admit=all", "[versions]"),
    ("delayed-messages", "delay_messages", "protocol.admit=all", "[versions]"),
    ("dropped-messages", "drop_messages", "protocol.resend_after=null", "[progress]"),
    ("repeated-messages", "repeat_messages", "protocol.deduplicate=false", "[progress]"),
    ("sigterm", "sigterm", "protocol.trigger.on_signal=false", "resumed_from is 20"),
    ("second-job", "second_job", "protocol.lock=false", "resumed_from is 10"),
    ("end-of-input", "end_of_input", "evaluator.stop=max_steps", "[progress]"),
]


def without(kind, text):
    text = re.sub(rf"^ *- \{{{kind}: .*\n", "", text, flags=re.MULTILINE)
    return re.sub(rf"\{{{kind}: [^}}]*\}}", "", text)


class FaultCase(Case):
    def scenario(self, *launches, **settings):
        """Each launch is a list of faults, or a mapping."""
        launches = [{"faults": each} if isinstance(each, list) else each for each in launches]
        settings = {"train": {"steps": 6}, "checkpoint": {"every": 2}} | settings
        return self.write("s.yaml", json.dumps({"launches": launches} | settings))

    def trace(self, *launches, status=0, options=(), **settings):
        path = self.scenario(*launches, **settings)
        return self.ckptsim("run", path, "--trace", *options, status=status).stdout

    def time_of(self, trace, pattern):
        return float(re.search(rf"^ *([\d.]+) .*{pattern}", trace, re.MULTILINE)[1])


class Bites(FaultCase):
    def test_a_weaker_protocol_fails_with_the_fault_and_not_without(self):
        for name, kind, weaker, symptom in WEAKER:
            with self.subTest(name):
                path = ROOT / f"scenarios/faults/{name}.yaml"
                self.assertIn(symptom, self.ckptsim("run", path, "--set", weaker, status=1).stdout)
                control = self.write("control.yaml", without(kind, path.read_text()))
                done = self.ckptsim(
                    "run", control, "--set", weaker, "--set", "expect={}", status=None
                )
                self.assertIn(done.returncode, (0, 1), done.stderr)
                self.assertNotIn(symptom, done.stdout)

    def test_every_listed_fault_is_tested_and_documented(self):
        listed = {item["name"] for item in self.json("list", "faults")["faults"]}
        listed = {name for name in listed if not name.startswith("damage")}
        listed.remove("cross_device")  # see test_real_target.py
        self.assertEqual(listed, {kind for _, kind, _, _ in WEAKER})
        self.assertEqual(listed - {"move", "file_times"}, set(KINDS))
        page = (ROOT / "docs/faults.md").read_text()
        self.assertEqual([name for name in listed if f"`{name}: " not in page], [])


class Moments(FaultCase):
    def test_each_fault_fires_at_each_kind_of_moment(self):
        moments = [{"after_step": 1}, {"at": "train.apply"}, {"at_op": 3}, {"at_time": "60ms"}]
        for kind, (values, keys) in KINDS.items():
            for index, moment in enumerate(moments):
                fault = {kind: values[-1]} | {key: some[0] for key, some in keys.items()} | moment
                if kind in ("late_files", "pause", "disk_full"):
                    fault["delay" if kind == "late_files" else "for"] = "1m"
                self.write(
                    f"all/{kind}-{index}.yaml",
                    json.dumps(
                        {
                            "train": {"steps": 4},
                            "checkpoint": {"every": 4},
                            "launches": [{"faults": [fault]}, {}],
                        }
                    ),
                )
        self.assertIn(f"{4 * len(KINDS)} passed, 0 failed", self.ckptsim("run", "all").stdout)

    def test_a_fault_without_effect_fails_the_scenario(self):
        for fault, why in [
            ({"io_error": "worker/1", "after_step": 1}, "no such file operation"),
            ({"disk_full": "ps/0", "after_step": 6}, "needed no space"),
            ({"short_io": "all", "bytes": "1GiB", "at_time": 0}, "nothing that large"),
            ({"late_files": "worker/1", "at_time": 0}, "looked for no file"),
            ({"clock_skew": "evaluator", "ahead": "1h", "at_time": 0}, "changed no file"),
            ({"drop_messages": "ps/0", "types": "ticket", "at_time": 0}, "no such message"),
            ({"sigterm": "all", "after_step": 6}, "completed all the same"),
            ({"end_of_input": "all", "after_step": 6}, "had read all its input"),
            ({"power_loss": "kill", "state": 1, "after_step": 3}, "the last is 0"),
            ({"kill": "ps/0", "after_step": 5, "after_bytes": "1MiB"}, "bytes were written"),
            ({"pause": "ps/0", "after_step": 7}, "never completed that step"),
        ]:
            with self.subTest(fault):
                self.assertIn(why, self.ckptsim("run", self.scenario([fault], []), status=1).stdout)

    def test_a_change_without_effect_fails_the_scenario(self):
        other = {"checkpoint": {"dir": "other"}}
        for change, why in [
            ({"move": "absent", "to": "new"}, "no such folder"),
            ({"move": "other", "to": "run"}, "is taken"),
            ({"file_times": "equal", "dir": "absent"}, "no such folder"),
        ]:
            path = self.scenario([], other, {"before": [change]})
            self.assertIn(why, self.ckptsim("run", path, status=1).stdout)

    def test_after_bytes_leaves_exactly_so_many(self):
        for size, fault in enumerate([{"kill": "all"}, {"disk_full": "ps/1"}], 1000):
            fault |= {"at": "save.write-shard", "by": "ps/1", "after_bytes": size}
            self.ckptsim("run", self.scenario([fault]), "--keep", size, status=1)
            sizes = [file.stat().st_size for file in self.dir.glob(f"{size}/run/tmp-*/shard-1-*")]
            self.assertEqual(sum(sizes), size)

    def test_a_write_in_two_parts_is_still_whole(self):
        self.trace(
            [{"pause": "ps/0", "at": "save.write-shard", "nth": 3, "after_bytes": 99}],
            [],
            expect={"resumed_from": 6},
        )

    def test_bad_faults_are_refused(self):
        for fault, why in [
            ({"io_error": "all", "lasting": True, "times": 2}, "neither 'times' nor 'for'"),
            ({"io_error": "all", "error": "EOI"}, "did you mean 'EIO'"),
            ({"clock_skew": "all"}, "either 'behind' or 'ahead'"),
            ({"slow": "all", "factor": 1}, "must be over 1"),
            ({"drop_messages": "ps/0", "to": "ps/0"}, "cross no network"),
            ({"drop_messages": "all", "types": "died"}, "unknown types 'died'"),
            ({"power_loss": "ext4"}, "each host has its own"),
            ({"late_files": "all"}, "needs shared storage"),
        ]:
            path = self.scenario([fault | {"after_step": 1}], protocol="tf-v2", storage="local")
            self.assertRegex(self.ckptsim("run", path, status=2).stderr, rf"s.yaml:1:\d+: .*{why}")


class Effects(FaultCase):
    def test_times_ops_and_error_choose_what_fails(self):
        fault = {"io_error": "ps/0", "error": "EROFS", "ops": ["sync"], "times": 2, "at_time": 0}
        failed = re.findall(
            r"1  (\S+) +(\w+) \S+: Read-only file system$", self.trace([fault]), re.MULTILINE
        )
        self.assertEqual(failed, [("ps/0", "sync")] * 2)

    def test_a_lasting_error_fails_the_launch_and_the_next_recovers(self):
        path = self.scenario([{"io_error": "all", "lasting": True, "after_step": 3}], [])
        first, second = self.json("run", path)["launches"]
        self.assertEqual((first["outcome"], second["resumed_from"]), ("failed", 2))

    def test_delays_last_as_long_as_they_say(self):
        for fault, seconds in [
            ({"pause": "ps/1", "for": "70s"}, 70),
            ({"slow_io": "ps/1", "ops": "sync", "delay": "20s"}, 40),
            ({"slow_io": "ps/1", "ops": "sync", "delay": "20s", "for": "10s"}, 20),
            ({"delay_messages": "chief", "to": "ps/0", "types": "update", "delay": "10s"}, 30),
            ({"drop_messages": "ps/0", "for": "50s"}, 50),
            ({"late_files": "evaluator", "delay": "40s", "times": 1}, 40),
        ]:
            with self.subTest(fault):
                trace = self.trace([fault | {"after_step": 3}])
                self.assertAlmostEqual(
                    self.time_of(trace, "ends the launch"), seconds + 1.5, delta=1.5
                )

    def test_an_outage_without_end_is_a_hang(self):
        fault = {"drop_messages": "ps/0", "lasting": True, "after_step": 3}
        self.trace([fault], expect={"outcome": "hang", "violations": ["progress"]})

    def test_a_role_that_is_never_restarted_hangs_the_job(self):
        trace = self.trace([{"kill": "ps/1", "after_step": 3}], restart_delay="never", status=1)
        self.assertIn("waits for ps/1 to join", trace)

    def test_a_grace_period_that_is_too_short_ends_in_a_kill(self):
        fault = {"sigterm": "all", "grace": "5ms", "after_step": 3}
        trace = self.trace([fault], [], expect={"resumed_from": 2})
        self.assertAlmostEqual(
            self.time_of(trace, "is killed") - self.time_of(trace, "fires"), 0.005
        )

    def test_a_skewed_clock_dates_files(self):
        fault = {"clock_skew": "ps/1", "ahead": "1h", "at_time": 0}
        self.ckptsim("run", self.scenario([fault]), "--keep", "out")
        right, skewed = (
            file.stat().st_mtime for file in sorted(self.dir.glob("out/run/step-6/shard*"))
        )
        self.assertAlmostEqual(skewed - right, 3600, delta=1)

    def test_a_late_evaluator_looks_again_when_the_files_show(self):
        fault = {"late_files": "evaluator", "delay": "1m", "at_time": 0}
        trace = self.trace([fault], protocol={"revalidate": False}, evaluator={"stop": "max_steps"})
        self.assertGreater(self.time_of(trace, "evaluated step-6"), 60)

    def test_a_second_job_without_a_lock_destroys_the_only_checkpoint(self):
        faults = [{"second_job": "fresh", "steps": 2, "after_step": 3}]
        self.trace(faults, protocol={"lock": False}, expect={"violations": ["durable"]})

    def test_a_second_jobs_checkpoint_can_be_resumed_from(self):
        faults = [
            {"second_job": "same", "steps": 4, "after_step": 3},
            {"kill": "all", "after_step": 3},
        ]
        self.trace(faults, [], protocol={"lock": False}, expect={"resumed_from": 4})

    def test_a_second_job_shifts_the_first_in_time_and_changes_no_order(self):
        def without_times(trace):
            return re.findall(
                r"^ *[\d.]+  launch 1  (\S+ +(?:appl|comp|pull|reach).*)", trace, re.MULTILINE
            )

        second = [{"second_job": "same", "at": "train.pull", "nth": 3}]
        job = {"cluster": {"evaluator": False}}
        self.assertEqual(
            without_times(self.trace(second, **job)), without_times(self.trace([], **job))
        )

    def test_a_file_that_is_replaced_is_never_missing(self):
        first = [{"pause": "ps/0", "for": "1m", "after_step": 3}, {"kill": "all", "after_step": 5}]
        second = [{"late_files": "evaluator", "delay": "30s", "at_time": 0}]
        trace = self.trace(first, second, protocol="tf-v1", status=None)
        self.assertRegex(trace, r"launch 2  evaluator open run/checkpoint\n")
        self.assertNotRegex(trace, r"launch 2  evaluator \w+ run/checkpoint: No such")

    def test_a_repeated_answer_is_not_taken_for_another_ps(self):
        fault = {"repeat_messages": "ps/0", "types": "values", "lasting": True, "at_time": 0}
        self.trace([fault], protocol={"deduplicate": False})


class PowerLoss(FaultCase):
    def test_what_a_killed_launch_left_unsynced_is_lost_in_the_next(self):
        first = [{"kill": "all", "after_step": 3}]
        second = [{"power_loss": "posix", "at": "restore.done"}]
        trace = self.trace(first, second, protocol={"skip": ["save.sync-shard"]}, status=1)
        self.assertIn("launch 2 has no intact checkpoint", trace)

    def test_each_state_leaves_another_folder(self):
        folders = set()
        for state in range(4):
            fault = {"power_loss": "ext4", "state": state, "at": "save.sync-manifest"}
            self.ckptsim("run", self.scenario([fault]), "--keep", state, status=1)
            folder = self.dir / f"{state}/run"
            paths = sorted(folder.rglob("*"))
            folders.add(
                tuple((p.relative_to(folder), p.is_file() and p.read_bytes()) for p in paths)
            )
        self.assertEqual(len(folders), 4)

    def test_more_combinations_reach_states_beyond_the_sample(self):
        fault = {"power_loss": "posix", "at": "save.sync-manifest", "state": 10_000}
        report = self.trace([fault | {"combinations": 1}], [], status=1)
        last = re.search(r"the last is (\d+), unless you raise `combinations`", report)[1]
        fault["state"] = int(last) + 1
        self.trace([fault | {"combinations": 1}], [], status=1)
        self.trace([fault | {"combinations": 16384}], [])

    def test_hosts_keep_their_own_files(self):
        fault = {"power_loss": "posix", "state": 0, "after_step": 3}
        hosts = {"ps/0": "a", "ps/1": "a", "worker/0": "a", "evaluator": "a"}
        moved = {"hosts": dict.fromkeys(hosts, "b")}
        self.trace(
            {"faults": [{"kill": "all", "after_step": 5}]},
            moved | {"start": "fresh", "faults": [fault]},
            moved,
            protocol="tf-v1",
            storage="local",
            hosts=hosts,
            expect={"resumed_from": 2},
        )

    def test_in_free_mode(self):
        fault = {"power_loss": "posix", "at": "save.sync-shard", "nth": 3}
        self.trace([fault], [], options=["--free"], expect={"resumed_from": 2})


class Mixes(FaultCase):
    def test_atomic_survives_random_mixes_and_they_replay(self):
        for seed in range(20):
            self.write(f"all/{seed:02}.yaml", json.dumps(draw_scenario(seed)))
        results = self.json_lines("run", "all", status=None)
        self.assertEqual(
            [(each["outcome"], each["violations"]) for each in results], [("completed", [])] * 20
        )
        again = self.json_lines("run", *sorted(self.dir.glob("all/0*")), status=None)
        self.assertEqual(
            [each["trace_digest"] for each in again],
            [each["trace_digest"] for each in results[:10]],
        )
