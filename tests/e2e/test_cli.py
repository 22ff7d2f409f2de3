import contextlib
import os
import pty
import subprocess

from harness import CKPTSIM, ROOT, Case

CRASH = ROOT / "scenarios/faults/crash.yaml"


class CommandLine(Case):
    def test_version(self):
        self.assertRegex(self.ckptsim("--version").stdout, r"^ckptsim \d+\.\d+\.\d+\n$")

    def test_no_command_is_bad_input(self):
        self.assertIn("usage:", self.ckptsim(status=2).stderr)

    def test_a_misspelt_command_or_option_gets_the_nearest(self):
        self.assertIn("the nearest is 'inspect'", self.ckptsim("inspct", status=2).stderr)
        self.assertIn("the nearest is --seed", self.ckptsim("run", "--sead=1", status=2).stderr)

    def test_a_report_that_cannot_be_written_is_no_pass(self):
        with open("/dev/full", "w") as full:
            done = subprocess.run([CKPTSIM, "run", CRASH], stdout=full, stderr=subprocess.PIPE)
        self.assertEqual(done.returncode, 3)
        self.assertIn(b"cannot write the report", done.stderr)


class Colour(Case):
    def on_terminal(self, *args, **variables):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
        shown = b""
        with subprocess.Popen([CKPTSIM, "run", CRASH, *args], stdout=theirs, env=environment):
            os.close(theirs)
            with contextlib.suppress(OSError):  # a terminal ends with EIO
                while chunk := os.read(ours, 4096):
                    shown += chunk
        return shown.decode()

    def test_a_terminal_gets_colour(self):
        self.assertIn("\033[32mPASS\033[0m", self.on_terminal())

    def test_nothing_else_does(self):
        for shown in (
            self.on_terminal(NO_COLOR="1"),
            self.on_terminal(TERM="dumb"),
            self.on_terminal("--json"),
            self.ckptsim("run", CRASH, env={"TERM": "xterm", "NO_COLOR": ""}).stdout,
        ):
            self.assertIn("pass", shown.lower())
            self.assertNotIn("\033", shown)
