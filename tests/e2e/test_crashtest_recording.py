"""Every way of changing the folder is recorded, or else the test refuses to pass."""

import os
import shutil
import subprocess
import sys
import threading
import unittest

from crashtest_support import (
    DURABLE,
    IN_PLACE,
    LOAD,
    PATTERNS,
    RENAME,
    SCRATCH,
    CrashCase,
    verdicts,
)
from harness import BUILD, CKPTSIM

TRAINER = BUILD / "tests/trainers/trainer"
WAYS_OF_WRITING = [
    *("write", "writev", "pwrite", "append", "dup", "child", "threads", "truncate", "fallocate"),
    *("sendfile", "copy_file_range", "splice", "mmap", "msync", "syncfs", "o_sync", "io_uring"),
    "rwf_dsync",
]
WAYS_OF_PUBLISHING = ["elsewhere", "mapped-elsewhere", "o_tmpfile", "exchange"]
KEEPS_A_MAPPING = """import mmap, os, sys
fd = os.open(sys.argv[1] + "/step", os.O_RDWR | os.O_CREAT)
os.ftruncate(fd, 1)
state = mmap.mmap(fd, 1)
print("resumed from step", state[0], flush=True)
while state[0] < 3:
    state[0] += 1
    print("saved step", state[0], flush=True)
print("final", state[0])
"""


class SystemCalls(CrashCase):
    def test_saving_in_place_fails_at_a_kill(self):
        for way in WAYS_OF_WRITING:
            with self.subTest(way):
                command = TRAINER, "{dir}", "in-place", way
                self.assert_finds("resume_failed", "written in place", command, "--max-states=4")

    def test_renaming_unsynced_data_fails_at_a_power_loss(self):
        for way in WAYS_OF_WRITING + WAYS_OF_PUBLISHING:
            with self.subTest(way):
                command = TRAINER, "{dir}", "rename", way
                options = "--disk", "ext4", "--no-compare"
                self.assert_finds("resume_failed", "before its data", command, *options)

    def test_a_durable_save_survives_everything(self):
        for way in WAYS_OF_WRITING + WAYS_OF_PUBLISHING:
            with self.subTest(way):
                command = TRAINER, "{dir}", "durable", way
                report = self.assert_clean(command, "--disk", "posix", *PATTERNS)
                self.assertGreaterEqual(report["runs"], 3)

    def test_syncfs_of_another_file_system_saves_nothing(self):
        save = DURABLE.replace('sync "$d/tmp"', "sync -f {}")
        self.assert_clean(self.trainer(save.format('"$d/tmp"')), "--disk=ext4")
        elsewhere = self.trainer(save.format("/proc/version"))
        self.assert_finds("resume_failed", "before its data", elsewhere, "--disk=ext4")

    def test_on_ext4_fsync_of_a_file_commits_its_rename_and_fdatasync_does_not(self):
        save = 'echo "$step $w" >"$d/tmp"; sync "$d/tmp"; mv "$d/tmp" "$d/ckpt"; {} "$d/ckpt"'
        options = "--disk=ext4", *PATTERNS
        self.assert_clean(self.trainer(save.format("sync")), *options)
        self.assert_finds("lost_work", "not synced", self.trainer(save.format("sync -d")), *options)

    def test_stores_to_a_mapping_come_before_the_line_that_reports_them(self):
        command = sys.executable, "-SI", self.write("train.py", KEEPS_A_MAPPING), "{dir}"
        report = self.assert_clean(command, *PATTERNS)
        # No file, an empty one, and steps 0 to 3.
        self.assertEqual(report["states"], 6)

    def test_a_resume_may_open_its_checkpoint_to_read_and_write(self):
        load = LOAD.replace('<"', '<>"')
        save = RENAME.replace("mv", "mv -T")  # without -T, mv itself opens the old checkpoint
        log = 'echo $w >>"$d/log"'
        runs = [
            self.assert_clean(self.trainer(save, each, each_step=log), *PATTERNS)["runs"]
            for each in (LOAD, load)
        ]
        self.assertEqual(*runs)
        self.assert_finds("resume_failed", "in place", self.trainer(IN_PLACE, load))

    def test_a_single_write_is_torn(self):
        command = TRAINER, "{dir}", "in-place", "write"
        report = self.crashtest(command, "--dry-run")
        # Empty, with an empty file, and for each of three saves two tears and the whole.
        self.assertEqual((report["states"], report["runs"]), (11, 0))

    def test_long_runs_of_writes_are_sampled_and_the_report_says_so(self):
        command = TRAINER, "{dir}", "rename", "small-writes"
        sampled = self.assert_clean(command)
        self.assert_noted("long runs of writes", sampled)
        every = self.crashtest(command, "--dry-run", "--exhaustive")
        self.assertLess(sampled["states"], 1000)
        self.assertGreater(every["states"], 4500)

    def test_linux_aio_is_refused(self):
        self.assert_refused("io_submit", (TRAINER, "{dir}", "rename", "aio"), status=3)

    @unittest.skipUnless(os.geteuid() == 0, "every other test already runs without root")
    def test_without_root(self):
        self.dir.chmod(0o777)
        programs = [shutil.copy(program, self.dir) for program in (CKPTSIM, TRAINER)]
        command = programs[0], "crashtest", "-j2", "--", programs[1], "{dir}", "in-place", "mmap"
        done = subprocess.run(
            command, cwd=self.dir, user=65534, group=65534, capture_output=True, check=False
        )
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn(b"dir/model is written in place", done.stdout)


class Names(CrashCase):
    def test_relative_paths_and_a_renamed_folder(self):
        save = """rm -rf new; mkdir new; (cd new; echo "$step $w" >../new/./ckpt; sync ckpt .)
                  mv new "step-$step"; sync ."""
        load = """cd "$d"; for f in step-*/ckpt; do [ ! -e $f ] || read -r step w <$f; done"""
        self.assert_clean(self.trainer(save, load), "--disk", "posix", *PATTERNS)
        forgetful = self.trainer(save.replace("sync ckpt .", "sync ckpt"), load)
        report = self.crashtest(forgetful, "--disk", "posix", *PATTERNS, status=1)
        self.assertIn("dir/new was not synced", report["findings"][0]["cause"])

    def test_an_absolute_link_to_the_latest(self):
        save = 'echo "$step $w" >"$d/$step"; ln -sf "$d/$step" "$d/new"; mv "$d/new" "$d/ckpt"'
        self.assert_clean(self.trainer(save), "-j2", *PATTERNS)
        self.assert_finds("resume_failed", "dir/2 is relied on", self.trainer(save), "--disk=ext4")

    def test_a_checkpoint_reached_only_through_a_link_outside(self):
        load = 'ln -s "$d/ckpt" "$TMPDIR/l"; [ ! -e "$TMPDIR/l" ] || read -r step w <"$TMPDIR/l"'
        self.assert_finds("resume_failed", "in place", self.trainer(IN_PLACE, load))

    def test_a_write_through_a_hard_link_outside(self):
        save = """[ -e "$d/ckpt" ] || { echo "$step $w" >"$d/tmp"; mv "$d/tmp" "$d/ckpt"; }
                  ln -f "$d/ckpt" "$TMPDIR/other"; echo "$step $w" >"$TMPDIR/other" """
        self.assert_finds("resume_failed", "dir/ckpt is written in place", self.trainer(save))

    def test_replacing_the_folder_itself(self):
        save = """rm -rf "$d.new"; mkdir "$d.new"; echo "$step $w" >"$d.new/ckpt"
                  rm -rf "$d"; mv "$d.new" "$d" """
        self.assert_finds("lost_work", "taken away", self.trainer(save), *PATTERNS)

    def test_a_folder_written_elsewhere_and_moved_in(self):
        save = (
            """mkdir "$TMPDIR/s"; echo "$step $w" >"$TMPDIR/s/ckpt"; mv "$TMPDIR/s" "$d/$step" """
        )
        load = 'for f in "$d"/*/ckpt; do [ ! -e "$f" ] || read -r step w <"$f"; done'
        self.assert_clean(self.trainer(save, load), *PATTERNS)
        self.assert_finds(
            "resume_failed", "renamed before", self.trainer(save, load), "--disk=ext4"
        )

    def test_fifos_and_read_only_folders_do_no_harm(self):
        before = 'rm -f "$d/pipe"; mkfifo "$d/pipe"; echo hi >"$d/pipe" & cat "$d/pipe"; wait'
        finish = 'mkdir -p "$d/done/x"; chmod 500 "$d/done"; echo "final $w"'
        self.assert_clean(self.trainer(before=before, finish=finish))


class FolderMovedIn(CrashCase):
    """The names within it are durable only if a sync followed the last change to them."""

    LOAD = 'for f in "$d"/[0-9]; do [ ! -e "$f" ] || read -r step w <"$f/ckpt"; done'

    def staged(self, steps):
        save = f"""s=$TMPDIR/s; mkdir "$s"; {steps}; mv "$s" "$d/$step"; sync "$d" """
        before = 'put() { echo "$step $w" >"$1"; sync "$1"; }'
        return self.trainer(save, self.LOAD, before), "--disk=posix", *PATTERNS

    def test_synced_after_its_last_change(self):
        for steps in [
            'put "$s/ckpt"; sync "$s"',
            'put "$s/ckpt"; sync -f "$s"',
            'put "$s/ckpt"; sync "$s"; touch -d 2001-01-01 "$s"',
            'put "$s/ckpt"; sync "$s"; put "$s/ckpt"; ! mkdir "$s/ckpt"',
        ]:
            with self.subTest(steps):
                self.assert_clean(*self.staged(steps))

    def test_changed_after_its_last_sync(self):
        # Where file times are coarse, a change soon after a sync leaves the folder's time as it is.
        same_time = 'touch -d 2001-01-01 "$s"'
        for steps in [
            'sync "$s"; put "$s/ckpt"',
            'sync -f "$s"; put "$s/ckpt"',
            f'{same_time}; sync "$s"; put "$s/ckpt"; {same_time}',
            'put "$s/tmp"; sync "$s"; mv "$s/tmp" "$s/ckpt"',
            'put "$TMPDIR/f"; sync "$s"; ln "$TMPDIR/f" "$s/ckpt"; rm "$TMPDIR/f"',
        ]:
            with self.subTest(steps):
                self.assert_finds("resume_failed", "", *self.staged(steps))


class OutOfSight(CrashCase):
    """A thread of the test plays the daemon that a trainer hands its work to."""

    def with_daemon(self, script, **parts):
        for name in "ask", "answer":
            os.mkfifo(self.dir / name)

        def serve():
            while folder := (self.dir / "ask").read_text().strip():
                subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
                (self.dir / "answer").write_text("done\n")

        daemon = threading.Thread(target=serve)
        daemon.start()
        self.addCleanup(daemon.join)
        self.addCleanup((self.dir / "ask").write_text, "")
        return self.trainer(before='ask() { echo "$d" >ask; cat answer; }', **parts)

    def test_a_command_whose_daemon_writes_everything_is_bad_input(self):
        command = self.with_daemon("echo 1 1 >ckpt", save="ask")
        self.assertIn("dir/ckpt", self.assert_refused("out of our sight", command).stderr)

    def test_one_unseen_file_stops_the_test(self):
        command = self.with_daemon("echo x >extra", finish="ask")
        self.assert_refused("incomplete: dir/extra", command, status=3)

    def test_an_unseen_file_under_a_later_fault_is_named_beside_the_findings(self):
        trap = "trap 'ask; exit 1' TERM"
        command = self.with_daemon("echo x >extra", save=IN_PLACE, each_step=trap)
        report = self.crashtest(command, "--faults", "kill,sigterm", status=1)
        self.assertFalse(report["complete"])
        self.assert_noted("cases were not tried: the record is incomplete: dir/extra", report)

    def test_an_unseen_change_that_leaves_no_mark_stops_the_test(self):
        command = self.with_daemon("mv ckpt away; mv away ckpt", save=f"{RENAME}; ask")
        self.assert_refused("incomplete: dir/ckpt", command, status=3)

    def test_an_unseen_overwrite_through_a_link_is_caught_by_the_replay(self):
        command = self.with_daemon("ln ckpt ../../tmp/x; printf 7 1<>../../tmp/x", finish="ask")
        self.assert_refused("dir/ckpt holds other bytes", command, status=3)

    def test_states_do_not_merge_behind_an_unseen_reader(self):
        mount = subprocess.check_output(["findmnt", "-no", "OPTIONS", "-T", SCRATCH], text=True)
        if "noatime" in mount:
            self.skipTest("this file system keeps no access times")
        command = self.with_daemon(
            "rm -f ../../tmp/bad; [ ! -e extra ] || grep -q x extra || : >../../tmp/bad",
            save=f'{RENAME}; echo x >"$d/extra"',
            load=f'{LOAD}; ask; [ ! -e "$TMPDIR/bad" ]',
        )
        self.assertEqual(verdicts(self.crashtest(command, status=1)), ["resume_failed"])

    def test_state_kept_outside_the_folder_is_named(self):
        command = self.trainer(f'{DURABLE}; echo "$step" >side', f"{LOAD}; cat side || :")
        self.assert_noted(f"{self.dir}/side, which an earlier run", self.assert_clean(command))
