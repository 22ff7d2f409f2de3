"""Verdicts, results, budgets and reports of `ckptsim crashtest`."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from crashtest_support import DURABLE, FINAL, IN_PLACE, LOAD, PATTERNS, RENAME, CrashCase, verdicts
from harness import BUILD, CKPTSIM

SWALLOW = 'read -r step w <"$d/ckpt" || { step=0 w=1; }'
LOG = 'echo "loss $w" >>"$d/train.log"; echo "acc $w" >>"$d/train.log"'


class Verdicts(CrashCase):
    def test_in_place(self):
        finding = self.assert_finds("resume_failed", "in place", self.trainer(IN_PLACE))
        self.assertEqual(finding["calls_after"][0], "write 6 bytes at 0 of dir/ckpt")
        self.assertTrue(finding["confirmed"])

    def test_swallowed_errors_lose_work(self):
        command = self.trainer(IN_PLACE, SWALLOW)
        self.assert_finds("lost_work", "in place", command)
        finding = self.assert_finds("lost_work", "in place", command, *PATTERNS)
        self.assertEqual((finding["resumed_from"], finding["acknowledged"]), (0, 2))

    def test_never_resuming_needs_no_flag(self):
        for load in ":", 'ls "$d"', '[ ! -e "$d/ckpt" ] || : <"$d/ckpt"':
            with self.subTest(load):
                self.assert_finds("lost_work", "reads none", self.trainer(load=load))

    def test_reading_its_own_save_or_its_input_is_not_resuming(self):
        self.write("start/data", "samples\n")
        command = self.trainer(f'{IN_PLACE}; cat "$d/ckpt"', 'cat "$d/data"')
        self.assert_finds("lost_work", "reads none", command, "--initial", "start")

    def test_a_read_by_the_result_command_is_not_resuming(self):
        options = "--result-cmd", "cat {dir}/first {dir}/ckpt"
        command = self.trainer(
            load='[ -e "$d/first" ] || { echo 1 >"$d/t"; mv "$d/t" "$d/first"; }'
        )
        self.assert_finds("lost_work", "reads none", command, *options)

    def test_either_pattern_alone_shows_some_lost_work(self):
        ignores = self.trainer(load='cat "$d/ckpt" || :')
        self.assertEqual(verdicts(self.crashtest(ignores, *PATTERNS[2:], status=1)), ["lost_work"])
        removes = self.trainer(f'rm -f "$d/ckpt"; {RENAME}')
        self.assert_finds("lost_work", "taken away", removes, *PATTERNS[:2])

    def test_rename_survives_a_kill_but_no_power_loss(self):
        command = self.trainer(RENAME)
        self.assert_clean(command, *PATTERNS)
        cause = "dir/ckpt was renamed before its data was synced"
        self.assert_finds("resume_failed", cause, command, "--disk", "ext4")

    def test_each_sync_of_a_durable_save_is_needed(self):
        for disk in "ext4", "posix":
            options = "--disk", disk, *PATTERNS
            self.assert_clean(self.trainer(DURABLE), *options)
            without_folder = self.trainer(DURABLE.replace('; sync "$d"', ""))
            self.assert_finds("lost_work", "folder dir was not synced", without_folder, *options)
            too_early = self.trainer(': >"$d/tmp"; sync "$d/tmp"; ' + RENAME + '; sync "$d"')
            self.assert_finds("resume_failed", "synced before its data", too_early, *options)

    def test_forgotten_state(self):
        command = self.trainer(load=LOAD + '; [ "$step" = 6 ] || w=1')
        finding = self.assert_finds("diverged", "trains differently", command)
        self.assertIn(f'not "{FINAL}"', finding["resume"])

    def test_two_files_that_must_match(self):
        save = 'echo $w >"$d/t"; mv "$d/t" "$d/w"; echo $step >"$d/t"; mv "$d/t" "$d/step"'
        load = 'if [ -e "$d/step" ]; then read -r step <"$d/step"; read -r w <"$d/w"; fi'
        self.assert_finds("diverged", "several steps", self.trainer(save, load))

    def test_a_background_save_is_acknowledged_early(self):
        command = self.trainer(f'echo "saved step $step"; {RENAME}')
        self.assert_finds("lost_work", "acknowledged before", command, *PATTERNS)

    def test_a_stale_lock_hangs_and_every_process_is_ended(self):
        wait = f"setsid sleep 600 & echo $! >>{self.dir}/pids; sleep 600"
        save = f'mkdir "$d/lock" || {{ {wait}; }}; {RENAME}; rmdir "$d/lock"'
        options = "--timeout", "3s", "--fail-fast"
        report = self.crashtest(self.trainer(save), *options, status=1)
        self.assertEqual(verdicts(report), ["hang"])
        for pid in (self.dir / "pids").read_text().split():
            status = Path(f"/proc/{pid}/status")
            self.assertTrue(not status.exists() or "zombie" in status.read_text())

    def test_picking_the_newest_by_time_sees_the_recorded_order(self):
        save = 'echo "$step $w" >"$d/.t"; mv "$d/.t" "$d/$((9 - step))"'
        load = 'f=$(ls -t "$d" | head -n 1); [ -z "$f" ] || read -r step w <"$d/$f"'
        self.assert_clean(self.trainer(save, load), *PATTERNS)

    def test_a_separate_resume_command(self):
        command = self.trainer(load=f'[ -z "$2" ] || {{ {LOAD}; }}')
        self.assert_clean(command, "--resume", "sh train.sh {dir} again", *PATTERNS)
        needy = "--resume", "test -e {dir}/ckpt && sh train.sh {dir} again"
        self.assert_finds("resume_failed", "nothing has been saved", command, *needy)

    def test_the_initial_checkpoint_counts_as_acknowledged_and_is_left_alone(self):
        original = self.write("start/ckpt", "4 955331\n")
        command = self.trainer(IN_PLACE, SWALLOW)
        finding = self.assert_finds("lost_work", "in place", command, "--initial=start", *PATTERNS)
        self.assertEqual(finding["acknowledged"], 4)
        self.assertEqual(original.read_text(), "4 955331\n")

    def test_a_command_cannot_reach_the_original_of_the_initial_folder(self):
        original = self.write("start/old/ckpt", "precious")
        (self.dir / "start/link").symlink_to(original.parent)
        for harm in "rm $f", "echo >$f", "echo >>$f", 'mv $f "$d"', "mkdir $f.d", "echo >$f.new":
            with self.subTest(harm):
                command = self.trainer(before=f"f=$d/link/ckpt; {harm}")
                self.assert_refused("in the original", command, "--initial", "start")
                self.assertEqual(list(original.parent.iterdir()), [original])
                self.assertEqual(original.read_text(), "precious")


class Results(CrashCase):
    FORGETS = LOAD + '; [ "$step" != 2 ] || w=1'

    def test_each_source_of_a_result_tells_right_from_wrong(self):
        for finish, options in [
            ('echo "loss=$w at $$"; echo bye', ("--result-regex", r"loss=(\d+)")),
            ('echo "loss=$w" >&2', ("--result-regex", r"loss=\d+")),
            ('echo $w >"$d/out"', ("--result", "{dir}/out")),
            ("printf '\\0%s' $w >\"$d/out\"", ("--result", "{dir}/out", "--tolerance", "1e9")),
            ("echo $w >out", ("--result", "out", "-j2")),
            (":", ("--result-cmd", "cat {dir}/ckpt")),
        ]:
            with self.subTest(options):
                self.assert_clean(self.trainer(finish=finish), *options)
                wrong = self.trainer(load=self.FORGETS, finish=finish)
                self.assert_finds("diverged", "", wrong, *options)

    def test_a_result_file_left_by_an_earlier_run_does_not_count(self):
        command = self.trainer(load=LOAD + "; began=$step", finish="[ $began = 2 ] || echo $w >out")
        finding = self.assert_finds("diverged", "", command, "--result", "out")
        self.assertIn("left from before", finding["resume"])

    def test_a_result_file_that_a_resume_never_mends_is_judged(self):
        command = self.trainer(finish='[ -e "$d/out" ] || echo $w >"$d/out"')
        self.assert_finds("diverged", "dir/out is written", command, "--result", "{dir}/out")

    def test_tolerance(self):
        command = self.trainer(load=LOAD + "; began=$step", finish='echo "loss 0.500$began"')
        self.assert_clean(command, "--tolerance", "0.001")
        self.assert_finds("diverged", "", command, "--tolerance", "0.0003")

    def test_a_named_result_that_differs_by_itself_is_bad_input(self):
        options = "--result-regex", r"pid (\d+)"
        report = self.crashtest(self.trainer(IN_PLACE, finish="echo pid $$"), *options, status=1)
        self.assertEqual((verdicts(report), report["deterministic"]), (["resume_failed"], False))
        self.assert_refused("runs differ", self.trainer(finish="echo pid $$"), *options)

    def test_a_result_that_cannot_tell_is_named(self):
        for result in "done", "6 of 6 steps", "step 60000 loss nan":
            report = self.assert_clean(self.trainer(finish=f"echo {result}"), "--result-regex", ".+")
            self.assert_noted("no fraction", report)

    def test_patterns_that_count_differently_are_not_held_against_each_other(self):
        command = self.trainer(f'{RENAME}; echo "sample $((step * 32))"')
        report = self.assert_clean(command, *PATTERNS, "--saved", r"sample (\d+)")
        self.assert_noted("count differently", report)

    def test_a_mistyped_pattern_is_never_a_finding(self):
        command = self.trainer(each_step='echo "step $step"')
        for message, options in [
            ("matches nothing that any resume", (*PATTERNS, "--resumed", r"resuming (\d+)")),
            ("matches 6 steps, but", (*PATTERNS, "--saved", r"^step (\d+)")),
        ]:
            with self.subTest(message):
                self.assert_refused(message, command, *options)

    def test_buffered_acknowledgements_are_named(self):
        command = "sh", "-c", f'out=$(sh {self.trainer()[1]} {{dir}}) && echo "$out"'
        self.assert_noted("flush the output", self.assert_clean(command, *PATTERNS))


class BadInput(CrashCase):
    def test_commands(self):
        for message, command in [
            ("after --", ()),
            ("has no {dir}", ("sh", "-c", "echo ${dir}")),
            ("No such file", ("./missing", "{dir}")),
            ("status 7:\nbroken", ("sh", "-c", "echo broken >&2; exit 7", "{dir}")),
            ("wrote nothing", ("mkdir", "{dir}/empty")),
            (f"did write {self.dir}/ckpt", ("sh", "-c", "echo 1 >ckpt; echo 1", "{dir}")),
            ("looks like a checkpoint", ("sh", "-c", "echo started >{dir}/log")),
            ("a second run", ("sh", "-ec", "mkdir once; echo 1 | tee {dir}/ckpt")),
        ]:
            with self.subTest(message):
                self.assert_refused(message, command)

    def test_options(self):
        (self.dir / "a b").mkdir()
        for message, options in [
            ("not a disk model", ("--disk", "zfs")),
            ("--saved: missing closing parenthesis", ("--saved", "(")),
            ("matches nothing", ("--saved", r"stored (\d+)")),
            ("no step number", ("--resumed", "resumed")),
            ("--result-regex", ("--result-regex", "accuracy")),
            ("begin with {dir}/", ("--result", "ckpt")),
            ("--result-cmd exited with status 1", ("--result-cmd", "false")),
            ("it is empty", ("--result-cmd", "true")),
            ("not both", ("--result", "a", "--result-cmd", "b")),
            ("--resume has no {dir}", ("--resume", "true")),
            ("--initial: missing", ("--initial", "missing")),
            ("holds our scratch", ("--initial", ".", "--scratch", ".")),
            ("a shell would split", ("--scratch", "a b")),
            ("covers all", ("--ignore", "*")),
        ]:
            with self.subTest(message):
                self.assert_refused(message, self.trainer(), *options)


class Cost(CrashCase):
    def test_states_that_differ_in_unread_files_share_a_resume(self):
        command = self.trainer(each_step=LOG)
        merged = self.assert_clean(command, *PATTERNS)
        every = self.assert_clean(command, "--exhaustive", *PATTERNS)
        self.assertEqual(every["runs"], every["states"] - 1)
        self.assertEqual(merged["states"], every["states"])
        self.assertLessEqual(merged["runs"], 7)

    def test_merging_changes_no_verdict(self):
        marker = 'mkdir -p "$d/$step"; echo "$step $w" >"$d/$step/w"; : >"$d/$step/ok"'
        by_listing = 'for f in "$d"/*/ok; do [ ! -e "$f" ] || read -r step w <"${f%ok}w"; done'
        by_size = 'if [ -s "$d/ckpt" ]; then read -r step w <"$d/ckpt"; fi'
        fallback = f'{SWALLOW}; [ $step != 0 ] || read -r step w <"$d/old" || {{ step=0 w=1; }}'
        # The syncs keep each file's unsynced writes so few that --exhaustive cuts them no finer.
        for save, load, disk in [
            (f"sync -f $d; {marker}", by_listing, "ext4"),
            (IN_PLACE, by_size, "kill"),
            (
                f'[ ! -e "$d/ckpt" ] || cp "$d/ckpt" "$d/old"; sync -f $d; {IN_PLACE}',
                fallback,
                "ext4",
            ),
            (f'echo >>"$d/log"; {RENAME}', LOAD + '; [ 0$(wc -l <"$d/log") -ne 2 ]', "kill"),
        ]:
            with self.subTest(save):
                command = self.trainer(save, load)
                merged, whole = (
                    self.crashtest(command, "--disk", disk, *PATTERNS, *extra, status=1)
                    for extra in ((), ("--exhaustive", "-j2"))
                )
                self.assertEqual(verdicts(merged), verdicts(whole))
                # A state that a finding explains is not tried, and so may or may not fail.
                most, exact = (sum(f["states"] for f in r["findings"]) for r in (merged, whole))
                self.assertIn(exact, range(most - merged["explained"], most + 1))

    def test_ignored_files_add_no_states(self):
        plain = self.crashtest(self.trainer(), "--dry-run", "--disk=ext4")["states"]
        command = self.trainer(
            before='mkdir -p "$d/a/logs"', each_step='echo $w >>"$d/a/logs/x.txt"'
        )
        for glob in "a", "a/", "{dir}/a", "[a]":
            report = self.crashtest(command, "--dry-run", "--disk=ext4", "--ignore", glob)
            self.assertEqual(report["states"], plain, glob)
        counts = [
            self.crashtest(command, "--dry-run", "--ignore", glob)["states"]
            for glob in ("logs", "a/logs", "*.txt", "x.txt", "other")
        ]
        self.assertEqual(counts, [counts[0]] * 2 + [counts[0] + 1] * 2 + [counts[0] + 8])

    def test_ignoring_what_a_resume_reads_is_named(self):
        command = self.trainer(each_step=LOG, before='cat "$d/train.log" || :')
        self.assert_noted("reads dir/train.log", self.assert_clean(command, "--ignore", "*.log"))

    def test_bounds_are_kept_and_reported(self):
        report = self.crashtest(self.trainer(), "--max-states", "1")
        self.assertEqual((report["runs"], report["complete"]), (1, False))
        self.assert_noted(f"{report['states'] - report['tried']} of {report['states']}", report)
        report = self.crashtest(self.trainer(), "--budget", "1ms")
        self.assertEqual((report["runs"], report["states"], report["complete"]), (1, 2, False))
        self.assert_noted("crash points were not listed", report)
        text = self.ckptsim("crashtest", "--max-states=1", "--", *self.trainer()).stdout
        self.assertRegex(text, r"INCOMPLETE .* tried \d+ of \d+")

    def test_the_edges_of_a_save_come_first(self):
        save = 'for i in 1 2 3 4 5 6 7 8 9; do echo "$step $w"; done >"$d/ckpt"'
        self.assert_finds("resume_failed", "in place", self.trainer(save), "--max-states", "4")


class Parallel(CrashCase):
    ABSOLUTE = 'echo "$step $w" >"$d/$step"; echo "$d/$step" >"$d/tmp"; mv "$d/tmp" "$d/latest"'
    FOLLOW = 'if [ -e "$d/latest" ]; then read -r step w <"$(cat "$d/latest")"; fi'

    def test_each_resume_sees_its_state_at_the_recorded_path(self):
        command = self.trainer(self.ABSOLUTE, self.FOLLOW)
        report = self.assert_clean(command, "-j3", "--exhaustive", *PATTERNS)
        self.assertEqual(report["reruns"], 0)

    def test_without_namespaces_they_run_one_at_a_time(self):
        wrapper = BUILD / "tests/trainers/without_namespaces"
        command = self.trainer(self.ABSOLUTE, self.FOLLOW)
        done = subprocess.run(
            [wrapper, CKPTSIM, "crashtest", "--json", "--faults=kill", "-j3", "--", *command],
            capture_output=True,
            text=True,
            check=True,
        )
        self.assertIn("one at a time", done.stderr)
        self.assertEqual(json.loads(done.stdout)["jobs"], 1)

    def test_each_run_gets_a_free_port(self):
        bind = "import socket, sys; socket.socket().bind(('127.0.0.1', int(sys.argv[1])))"
        command = self.trainer(before=f'{sys.executable} -S -c "{bind}" $2; echo $2 >>ports')
        self.crashtest((*command, "{port}"), "-j2", "--max-states=2")
        self.assertEqual(len(set((self.dir / "ports").read_text().split()[-2:])), 2)

    def test_a_failure_beside_others_is_not_reported(self):
        in_namespace = f'[ "$(readlink /proc/self/ns/mnt)" = "{os.readlink("/proc/self/ns/mnt")}" ]'
        report = self.assert_clean(self.trainer(before=in_namespace), "-j2")
        if report["jobs"] > 1:
            self.assert_noted("failed beside others", report)

    def test_a_failure_alone_is_reported_even_if_it_does_not_repeat(self):
        command = self.trainer(
            load=LOAD + "; [ $step != 2 ] || [ -e once ] || ! mkdir once || exit 1"
        )
        self.assertTrue(self.assert_finds("resume_failed", "", command)["flaky"])


class Reports(CrashCase):
    def test_a_kept_finding_replays_and_nothing_is_overwritten(self):
        load = Parallel.FOLLOW.replace(
            '")"; fi', """")" || { echo "it's torn" >&2; exit 9; }; fi"""
        )
        command = self.trainer(Parallel.ABSOLUTE, load)
        mine = self.write("out/resume_failed-1/mine", "mine")
        finding = self.assert_finds("resume_failed", "dir/2", command, "--disk=ext4", "--out=out")
        self.assertEqual(list(mine.parent.iterdir()), [mine])
        self.assertEqual(finding["stderr"], "it's torn")
        self.assertEqual((self.dir / finding["folder"] / "stderr").read_text(), "it's torn\n")
        for _ in range(2):
            done = subprocess.run(
                finding["replay"], shell=True, cwd=self.dir, capture_output=True, check=False
            )
            self.assertEqual((done.returncode, done.stderr), (9, b"it's torn\n"))

    def test_text_and_junit(self):
        options = "--disk=ext4", "--junit=junit.xml", "--scratch=."
        text = self.ckptsim("crashtest", *options, "--", *self.trainer(), status=1).stdout
        for part in "rename dir/tmp to dir/ckpt", "dir/ckpt is empty", "fsync the file before":
            self.assertIn(part, text)
        self.assertEqual(
            ElementTree.parse(self.dir / "junit.xml").getroot()[0].get("failures"), "1"
        )
        self.assertEqual(list(self.dir.glob("ckptsim-*")), [])

    def test_a_clean_run_leaves_nothing_behind(self):
        command = self.trainer()
        done = self.ckptsim("crashtest", "--", *command, env={"TMPDIR": str(self.dir)})
        self.assertIn(f'"{FINAL}"', done.stdout)
        self.assertIn("PASS", done.stdout)
        self.assertEqual(list(self.dir.iterdir()), [command[1]])

    def test_a_signal_ends_the_resume_and_gives_a_partial_report(self):
        os.mkfifo(self.dir / "stuck")
        command = self.trainer(load=LOAD + "; [ $step != 2 ] || { echo >stuck; sleep 600; }")
        with subprocess.Popen(
            [CKPTSIM, "crashtest", "--json", "--scratch=.", "--", *command],
            cwd=self.dir,
            stdout=subprocess.PIPE,
        ) as process:
            (self.dir / "stuck").read_text()
            process.terminate()
            report = json.loads(process.communicate()[0])
        self.assertEqual((process.returncode, report["complete"]), (-signal.SIGTERM, False))
        self.assertEqual(list(self.dir.glob("ckptsim-*")), [])
