"""`ckptsim crashtest` under the faults that strike the running job, and its findings' scenarios."""

import sys
import unittest
from pathlib import Path

from crashtest_support import DURABLE, IN_PLACE, LOAD, PATTERNS, RENAME, CrashCase

NUMBERED = 'echo "$step $w" >"$d/tmp"; mv "$d/tmp" "$d/ckpt-$step"'
NEWEST = 'for f in "$d"/ckpt-*; do last=$f; done; if [ -e "$last" ]; then %s; fi'
TRAIN = Path(__file__).parents[2] / "scenarios/jobs/train.py"
# Rank 0 marks a save as done once rank 1 has answered. The bug takes a closed socket for an answer.
RANKS = """
import json, os, socket, sys, time
rank, port = int(os.environ["RANK"]), int(os.environ["MASTER_PORT"])
os.chdir(sys.argv[1])
if rank == 0:
    peer = socket.create_server(("127.0.0.1", port)).accept()[0]
while rank == 1 and (peer := socket.socket()).connect_ex(("127.0.0.1", port)):
    time.sleep(0.01)
step = max((int(name[5:]) for name in os.listdir() if name.startswith("done-")), default=0)
weight = json.load(open(f"step-{step}.rank-{rank}.json"))["weight"] if step else 1.5 + rank
for step in range(step + 1, 4):
    weight = weight * 0.9 + step
    if rank == 1:
        assert peer.recv(1)
    with open(f"step-{step}.rank-{rank}.json", "w") as file:
        json.dump({"weight": weight}, file)
    peer.send(b".")
    if rank == 0:
        %s
        open(f"done-{step}", "w").close()
"""
# Rank 1 is late in the first run alone, so no later run meets the bug by chance.
PRUNING_RANKS = """
import json, os, socket, sys, time
rank, port = int(os.environ["RANK"]), int(os.environ["MASTER_PORT"])
if rank == 0:
    peer = socket.create_server(("127.0.0.1", port)).accept()[0]
while rank == 1 and (peer := socket.socket()).connect_ex(("127.0.0.1", port)):
    time.sleep(0.01)
def barrier():
    assert peer.send(b".") and peer.recv(1)
is_first = not os.path.exists(f"{__file__}.{rank}")
open(f"{__file__}.{rank}", "w").close()
os.chdir(sys.argv[1])
step = max((n for n in (1, 2, 3) if all(os.path.exists(f"step{n}-rank{r}.json") for r in (0, 1))), default=0)
weight = json.load(open(f"step{step}-rank{rank}.json"))["weight"] if step else 1.5 + rank
for step in range(step + 1, 4):
    weight = weight * 0.9 + step
    barrier()
    time.sleep(0.1 * is_first if rank else 0.03 * (not is_first))
    with open(f"draft{rank}", "w") as file:
        json.dump({"weight": weight}, file)
    os.replace(f"draft{rank}", f"step{step}-rank{rank}.json")
    %s
    if os.path.exists(old := f"step{step - 1}-rank{rank}.json"):
        os.remove(old)
"""


class Faults(CrashCase):
    def assert_regression(self, bug, fix, fault, verdict, *options):
        """The finding's scenario fails on the bug, and passes once the trainer is fixed."""
        report = self.crashtest(self.trainer(**bug), "--fail-fast", *options, status=1)
        (finding,) = report["findings"]
        self.assertEqual((finding["fault"], finding["verdict"]), (fault, verdict), finding)
        self.ckptsim("run", finding["scenario"], status=1)
        self.trainer(**fix)
        self.ckptsim("run", finding["scenario"])
        return finding

    def assert_fault_finds(self, fault, verdict, bug, fix):
        return self.assert_regression(bug, fix, fault, verdict, "--faults", fault)

    def test_a_kill_within_a_save(self):
        self.assert_regression({"save": IN_PLACE}, {}, "kill", "resume_failed")

    def test_a_power_loss(self):
        self.assert_regression({}, {"save": DURABLE}, "power_loss", "resume_failed", "--disk=ext4")

    def test_a_save_that_is_reported_early(self):
        early = {"save": f'echo "saved step $step"; {RENAME}; continue'}
        self.assert_regression(early, {}, "kill", "lost_work", *PATTERNS[:2])

    def test_a_writer_that_dies_alone(self):
        save = '(echo "$step $w" >"$d/tmp") %s; mv "$d/tmp" "$d/ckpt" %s'
        bug = {"save": save % ("|| :", "|| :")}
        self.assert_fault_finds("kill", "lost_work", bug, {"save": save % ("", "")})

    def test_sigterm(self):
        talks = {"each_step": 'echo "training $step"'}
        hurry = {"before": f"trap 'w=$((w + 1)); {RENAME}; exit 143' TERM", **talks}
        fix = {"before": f"trap '{RENAME}; exit 143' TERM", **talks}
        finding = self.assert_fault_finds("sigterm", "diverged", hurry, fix)
        self.assertIn("resumed from ckpt, which was saved on SIGTERM", finding["details"][0])
        self.assertNotIn("past the end", finding["cause"])
        report = self.assert_clean(self.trainer(**fix), "--faults", "sigterm")
        self.assertGreater(report["faults"]["sigterm"]["tried"], 3)

    def test_a_sigterm_that_nobody_handles_repeats_no_finding_of_a_kill(self):
        save = 'mkdir "$d/ckpt-$step"; echo "$step $w" >"$d/ckpt-$step/state"'
        command = self.trainer(save, NEWEST % 'read -r step w <"$last/state"')
        # With so many at once, those within a save start before the first shows it to be a kill.
        report = self.crashtest(command, "--faults", "kill,sigterm", "-j16", status=1)
        self.assertEqual({finding["fault"] for finding in report["findings"]}, {"kill"})

    def test_a_full_disk(self):
        bug = {"save": 'if echo "$step $w" >"$d/tmp"; then mv "$d/tmp" "$d/ckpt"; fi'}
        self.assert_fault_finds("disk_full", "lost_work", bug, {})

    def test_tmpdir_on_another_file_system(self):
        bug = {"save": 'echo "$step $w" >"$TMPDIR/new"; mv "$TMPDIR/new" "$d/ckpt"'}
        self.assert_fault_finds("cross_device", "resume_failed", bug, {})
        report = self.crashtest(self.trainer(**bug), "--faults", "disk_full")
        self.assert_noted("disk_full: a file that is written outside", report)

    def test_a_full_disk_meets_a_file_as_it_is_copied_in(self):
        save = 'echo "$step $w" >"$TMPDIR/new"; mv "$TMPDIR/new" "$d/tmp" %s mv "$d/tmp" "$d/ckpt"'
        bug, fix = {"save": save % "&&"}, {"save": save % ";"}
        self.assert_clean(self.trainer(**bug), "--faults", "cross_device")
        self.assert_regression(bug, fix, "cross_device", "lost_work", "--faults", "disk_full,cross_device")

    def test_background_saves_that_overtake_each_other(self):
        save = '%s (echo "$step $w" >"$d/t$step"; mv "$d/t$step" "$d/ckpt") & sleep 0.2'
        bug, fix = ({"save": save % first, "finish": "wait"} for first in ("", "wait;"))
        self.assert_fault_finds("slow_io", "lost_work", bug, fix)

    def test_a_read_error_that_passes_for_an_empty_folder(self):
        bug = {"load": 'read -r step w <"$d/ckpt" || step=0 w=1'}
        self.assert_fault_finds("io_error", "lost_work", bug, {})

    def test_damage(self):
        bug = {"save": NUMBERED, "load": NEWEST % 'read -r step w <"$last"'}
        falls_back = 'for f in "$d"/ckpt-*; do if read -r a b <"$f"; then step=$a w=$b; fi; done'
        report = self.crashtest(self.trainer(**bug), "--faults", "damage", status=1)
        (cut,) = [each for each in report["findings"] if each["verdict"] == "resume_failed"]
        self.assertEqual(cut["fault"], "damage")
        self.ckptsim("run", cut["scenario"], status=1)
        self.trainer(save=NUMBERED, load=falls_back)
        self.ckptsim("run", cut["scenario"])

    def test_damage_to_one_file_explains_none_to_another(self):
        """The weights are needed and checked. Without its other files a resume silently goes wrong."""
        save = """mkdir "$d/tmp"; echo "$step $w" >"$d/tmp/model1"; cp "$d/tmp/model1" "$d/tmp/model2"
            echo "$a" >"$d/tmp/optim1"; echo "$b" >"$d/tmp/rng"; mv "$d/tmp" "$d/ckpt-$step\""""
        load = """read -r step w <"$last/model1"; cmp "$last/model1" "$last/model2"
            read -r a <"$last/optim1" || a=0; read -r b <"$last/rng" || b=0"""
        each_step = "a=$((a + 3)) b=$((b + 5)) w=$((w + a + b))"
        command = self.trainer(save, NEWEST % load, "a=0 b=0", each_step)
        report = self.crashtest(command, "--quick", "--faults", "damage", "-j1", status=1)
        tally = report["faults"]["damage"]
        self.assertEqual((tally["cases"], tally["tried"], tally["explained"]), (16, 12, 4))
        (silent,) = [each for each in report["findings"] if each["verdict"] == "diverged"]
        self.assertIn("goes on without dir/ckpt-4/optim1", silent["cause"])
        named = "\n".join([silent["case"], *silent["details"]])
        for name in "optim1", "rng":
            self.assertIn(f"{name} of save 2 is missing", named)

    def test_a_moved_folder(self):
        save = NUMBERED + '; ln -sf "%sckpt-$step" "$d/new"; mv "$d/new" "$d/last"'
        load = 'if [ -L "$d/last" ]; then read -r step w <"$d/last"; fi'
        bug, fix = ({"save": save % start, "load": load} for start in ("$d/", ""))
        self.assert_fault_finds("move", "resume_failed", bug, fix)

    def test_a_correct_trainer_is_clean_and_meets_the_faults(self):
        report = self.assert_clean(self.trainer(), "--faults", "disk_full,slow_io,move", "-j2")
        for fault, tally in report["faults"].items():
            self.assertEqual(tally["tried"], tally["cases"], fault)
            self.assertGreater(tally["tried"], 0, fault)

    def test_cases_begin_from_initial_and_resume_with_resume(self):
        self.write("given/ckpt", "2 994\n")
        before = '[ -e "$d/ckpt" ]; echo "${2-main}" >>commands'
        command = self.trainer(before=before)
        options = "--initial", "given", "--resume", f"sh {command[1]} {{dir}} other"
        report = self.assert_clean(command, "--faults", "disk_full", *options)
        self.assertGreater(report["faults"]["disk_full"]["tried"], 1)
        self.assertEqual((self.dir / "commands").read_text().split()[-2:], ["main", "other"])

    def test_a_named_result_is_compared_in_every_case(self):
        hurry = """trap ': >"$d/hurried"; exit 143' TERM"""
        finish = '[ ! -e "$d/hurried" ] || w=0; echo "final $w"'
        command = self.trainer(before=hurry, finish=finish)
        options = "--faults", "sigterm", "--fail-fast", "--result-regex", r"final (\d+)"
        (finding,) = self.crashtest(command, *options, status=1)["findings"]
        self.assertEqual((finding["fault"], finding["verdict"]), ("sigterm", "diverged"))

    def test_a_bug_that_only_a_result_shows_has_its_scenario(self):
        """A sum of the weights is saved beside them, and only the fix loads it."""
        pieces = {
            "before": "sum=0",
            "each_step": "sum=$((sum + w))",
            "finish": 'echo "sum 0.$sum" | tee "$d/out" here',
        }
        load = 'if [ -e "$d/ckpt" ]; then read -r step w sum <"$d/ckpt"; fi'
        fix = {**pieces, "load": load, "save": RENAME.replace("$w", "$w $sum")}
        for options in [
            (),
            ("--result", "{dir}/out"),
            ("--result", "here"),
            ("--result-cmd", "cat {dir}/out", "--result-regex", r"0\.(\d+)"),
        ]:
            with self.subTest(options):
                self.assert_regression(pieces, fix, "kill", "diverged", "--quick", *options)

    def test_a_result_stands_for_weights_that_differ_by_themselves(self):
        load = LOAD.replace("step w", "step w _")
        command = self.trainer(RENAME.replace("$w", "$w $$"), load)
        options = "--faults", "disk_full", "--result-regex", r"final (\d+)"
        self.assertGreater(self.assert_clean(command, *options)["faults"]["disk_full"]["tried"], 0)

    def test_a_scenario_fails_on_a_result_that_cannot_be_compared(self):
        job = " ".join(map(str, self.trainer()))
        for keys, status, message in [
            ("result: nowhere", 1, "no result: it did not write nowhere"),
            ("result_cmd: echo 0.$$", 1, "two uninterrupted runs differ"),
            ("result_cmd: echo broken >&2; false", 1, "exited with status 1: broken"),
            ("result_regex: accuracy", 1, "nothing matches result_regex"),
            ("result_regex: (", 2, "s.yaml:1"),
            ("result: a, result_cmd: b", 2, "not both"),
        ]:
            with self.subTest(keys):
                text = f"job: {{command: '{job}', {keys}}}\nlaunches: [{{}}, {{}}]"
                done = self.ckptsim("run", self.write("s.yaml", text), status=status)
                self.assertIn(message, done.stdout + done.stderr)

    def test_a_bug_of_plain_resumes_is_one_finding(self):
        command = self.trainer(load=LOAD + "; w=1")
        report = self.crashtest(command, "--faults", "all", status=1)
        self.assertEqual([each["fault"] for each in report["findings"]], ["kill"])
        self.assert_noted("move: not tried while even a resume from a whole save", report)
        self.ckptsim("run", report["findings"][0]["scenario"], status=1)

    def test_a_failing_state_explains_its_like(self):
        save, load = 'echo "$step $w" >"$d/ckpt-$step"', NEWEST % 'read -r step w <"$last"'
        report = self.crashtest(self.trainer(save=save, load=load), status=1)
        self.assertTrue(report["complete"])
        self.assertEqual(report["tried"] + report["explained"], report["states"])
        self.assertEqual([each["explained"] for each in report["findings"]], [2])

    def test_a_state_is_tried_after_all_once_its_like_has_passed(self):
        save = 'echo "$step $w" >"$d/tmp"; mv "$d/tmp" "$d/ckpt-$step"'
        command = self.trainer(save, NEWEST % 'read -r step w <"$last"')
        report = self.crashtest(command, "--disk", "posix", status=1)
        self.assertEqual(report["tried"] + report["explained"], report["states"])
        self.assertTrue(report["complete"])

    def test_a_bound_counts_the_cases(self):
        options = "--faults", "disk_full", "--max-states=4", "--require-complete"
        report = self.crashtest(self.trainer(), *options, status=1)
        self.assertEqual(report["findings"], [])
        self.assert_noted("cases were not tried: --max-states", report)
        self.assert_noted("add --faults sigterm", report)

    def test_ranks(self):
        other = '[ "$WORLD_SIZE" = 2 ]; if [ "$RANK" = 1 ]; then exit; fi'
        self.crashtest(self.trainer(before=other), "--ranks=2", "--quick")
        fails = self.trainer(before='[ "$RANK" = 0 ]')
        self.assert_refused("exited with status 1", fails, "--ranks=2")

    def test_a_rank_that_dies_alone(self):
        bug = 'import contextlib\n        with contextlib.suppress(OSError): peer.recv(1)'
        command = sys.executable, "-S", self.write("t.py", RANKS % bug), "{dir}"
        (finding,) = self.crashtest(command, "--ranks=2", "--fail-fast", status=1)["findings"]
        self.assertEqual(finding["verdict"], "resume_failed")
        self.assertIn("by rank 1", finding["case"])
        self.write("t.py", RANKS % "assert peer.recv(1)")
        self.ckptsim("run", finding["scenario"])

    def test_a_scenario_holds_the_ranks_where_the_crash_found_them(self):
        command = sys.executable, "-S", self.write("t.py", PRUNING_RANKS % ""), "{dir}"
        (finding,) = self.crashtest(command, "--ranks=2", "--fail-fast", status=1)["findings"]
        self.assertIn("taken away", finding["cause"])
        self.ckptsim("run", finding["scenario"], status=1)
        self.write("t.py", PRUNING_RANKS % "barrier()")
        self.ckptsim("run", finding["scenario"])

    def test_a_warm_start(self):
        command = sys.executable, "-S", TRAIN, "{dir}"
        warm = f"{sys.executable} -S {TRAIN} {{dir}} --init-from {{from}} --bug warm-keeps-schedule"
        (finding,) = self.crashtest(command, "--quick", "--warm", warm, status=1)["findings"]
        self.assertEqual((finding["fault"], finding["verdict"]), ("warm_start", "counters"))
        self.assertIn("scheduler/position", finding["cause"] + "".join(finding["details"]))

    def test_the_users_text_stays_text(self):
        odd = "a: b #c", "null", "'\"$x", "[1]", ""
        check = '[ "$2|$3|$5|$#" = "a: b #c|null|[1]|6" ]'
        report = self.crashtest((*self.trainer(save=IN_PLACE, before=check), *odd), status=1)
        self.trainer(before=check)
        self.ckptsim("run", report["findings"][0]["scenario"])

    def test_bad_options(self):
        self.assert_refused("has no fault 'flood'", self.trainer(), "--faults", "kill,flood")
        self.assert_refused("needs {from}", self.trainer(), "--warm", "train {dir}")


if __name__ == "__main__":
    unittest.main()
