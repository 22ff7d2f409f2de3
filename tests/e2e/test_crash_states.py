"""A crash state is like the folder that the run had: its times too, and however many there are."""

import os
import subprocess
import sys

from crashtest_support import PATTERNS, CrashCase

# The names sort as the steps do, or against them, so that no order of names passes for ctimes.
PICKS_BY_CTIME = """set -e
d=$1 step=0 w=1
name() {{ echo "ckpt-$(({number}))"; }}
{start}
newest=$(ls -ct "$d" | grep ckpt | head -n 1)
[ -z "$newest" ] || read -r step w <"$d/$newest{inside}"
echo "resumed from step $step"
while [ "$step" -lt 3 ]; do
    step=$((step + 1)) w=$((w * 31 + step))
    sleep 0.02
    {save}
    echo "saved step $step"
done
echo "final $w"
"""
AS_FILE = 'echo "$step $w" >"$d/tmp"; mv "$d/tmp" "$d/$(name)"'
AS_FOLDER = 'mkdir -p "$d/tmp"; echo "$step $w" >"$d/tmp/w"; mv "$d/tmp" "$d/$(name)"'
PRELUDE = """import ctypes, errno, fcntl, os, socket, struct, sys
d = sys.argv[1]
libc = ctypes.CDLL(None)
"""


class Ctimes(CrashCase):
    def picker(self, save, number="step", inside="", start=""):
        script = PICKS_BY_CTIME.format(save=save, number=number, inside=inside, start=start)
        return "sh", self.write("train.sh", script), "{dir}"

    def test_picking_the_newest_by_ctime_is_clean(self):
        for number, save, inside in ("step", AS_FILE, ""), ("9 - step", AS_FOLDER, "/w"):
            with self.subTest(save):
                self.assert_clean(self.picker(save, number, inside), *PATTERNS)

    def test_a_torn_newest_file_is_picked_and_so_it_is_by_the_kept_script(self):
        start = '[ -e "$d/ckpt-0" ] || { ' + AS_FILE + "; }"
        command = self.picker('echo "$step $w" >"$d/$(name)"', "step * 7 % 10", start=start)
        self.assert_finds("resume_failed", "in place", command)
        (script,) = self.dir.glob("crashtest-findings/*/resume.sh")
        replay = subprocess.run(["sh", script], capture_output=True, check=False)
        self.assertEqual((replay.returncode, replay.stdout), (1, b""))

    def test_states_that_differ_only_in_ctimes_are_not_merged(self):
        # For a moment the oldest checkpoint has the newest ctime, and nothing else shows it.
        protect = '; sleep 0.02; chmod 644 "$d/ckpt-1"; sleep 0.02; chmod 644 "$d/$(name)"'
        save = "umask 022; " + AS_FILE + '; echo "saved step $step"' + protect
        report = self.crashtest(self.picker(save), *PATTERNS, status=1)
        self.assertEqual({finding["verdict"] for finding in report["findings"]}, {"lost_work"})

    def test_the_copy_of_an_initial_folder_has_its_order(self):
        older = self.write("start/ckpt-8", "1 32\n")
        newer = self.write("start/ckpt-7", "2 994\n")
        while newer.stat().st_ctime_ns <= older.stat().st_ctime_ns:
            os.utime(newer)
        command = self.picker(AS_FILE, "9 - step")
        report = self.assert_clean(command, "--initial=start", *PATTERNS)
        self.assertEqual(report["operations"], 3)


class Calls(CrashCase):
    def python(self, code):
        return sys.executable, "-S", "-c", PRELUDE + code, "{dir}"

    def test_no_call_changes_attributes_of_the_original(self):
        original = self.write("start/old/ckpt", "precious")
        (self.dir / "start/link").symlink_to(original.parent)
        (self.dir / "start/dangling").symlink_to(original.parent / "new")
        watched = original, original.parent, self.dir / "start/link"
        before = [path.lstat().st_ctime_ns for path in watched]
        for harm in [
            "os.utime(f)",
            "os.utime(os.open(f, 0))",
            "os.chown(f, os.getuid(), -1)",
            "os.lchown('start/link', os.getuid(), -1)",
            "os.utime('start/link', follow_symlinks=False)",
            "os.setxattr(f, 'user.a', b'1')",
            "os.removexattr(os.open(f, 0), 'user.a')",
            "libc.syscall(452, -100, f.encode(), 0o600, 0)",
            "fcntl.ioctl(os.open(f, 0), 0x40086602, struct.pack('l', 0x80040))",
            "os.link(f, 'another')",
            "socket.socket(socket.AF_UNIX).bind(d + '/link/socket')",
            "open(d + '/dangling', 'w')",
        ]:
            with self.subTest(harm):
                command = self.python(f"f = d + '/link/ckpt'; {harm}")
                self.assert_refused("in the original", command, "--initial=start")
                self.assertEqual([path.lstat().st_ctime_ns for path in watched], before)

    def test_the_copy_of_a_link_to_the_original_may_be_touched(self):
        (self.dir / "start").mkdir()
        (self.dir / "start/link").symlink_to(self.write("start/ckpt", "precious"))
        command = self.python("os.utime(d + '/link', follow_symlinks=False); open(d + '/f', 'w').write('1')")
        report = self.crashtest(command, "--initial=start", "--dry-run", "--no-compare")
        self.assertEqual(report["operations"], 3)

    def test_fchmodat2_and_a_write_that_overrules_append_are_recorded(self):
        code = """fd = os.open(d + '/f', os.O_WRONLY | os.O_CREAT | os.O_APPEND)
os.write(fd, b'abcd')
if libc.syscall(452, -100, d.encode() + b'/f', 0o600, 0) < 0:
    os.chmod(fd, 0o600)
try:
    os.pwritev(fd, [b'X'], 1, 0x20)
except OSError:  # before Linux 6.9
    os.write(fd, b'X')
print(1)"""
        self.assertEqual(self.crashtest(self.python(code), "--dry-run")["operations"], 4)


class ManyFiles(CrashCase):
    def test_states_that_are_listed_in_batches_are_all_tried_or_else_owned_up_to(self):
        logs = '[ $step != 1 ] || for i in $(seq 130); do echo $i >"$d/log$i"; done'
        save = 'echo "$step $w" >"$d/tmp"; sync "$d/tmp"; mv "$d/tmp" "$d/ckpt"'
        command = self.trainer(save, each_step=logs)
        first = self.crashtest(command, "--disk=posix", "--max-states=1")
        self.assertFalse(first["complete"])
        self.assertIn("were not listed", " ".join(first["unchecked"]))
        whole = self.assert_clean(command, "--disk=posix")
        self.assertEqual(whole["tried"], whole["states"])
        self.assertGreater(whole["states"], first["states"])
        self.assertNotIn("were not listed", " ".join(whole["unchecked"]))
