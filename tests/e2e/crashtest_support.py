"""A shell trainer whose saving and loading each test writes for itself."""

import os
import tempfile

from harness import Case

# In memory the trainers' syncs cost nothing, and they are recorded all the same.
SCRATCH = "/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir()
PATTERNS = ("--saved", r"saved step (\d+)", "--resumed", r"resumed from step (\d+)")

TRAINER = """set -e
d=$1 step=0 w=1
{before}
{load}
echo "resumed from step $step"
while [ "$step" -lt 6 ]; do
    step=$((step + 1)) w=$(((w * 31 + step) % 1000003))
    {each_step}
    if [ $((step % 2)) = 0 ]; then
        {save}
        echo "saved step $step"
    fi
done
{finish}
"""
LOAD = 'if [ -e "$d/ckpt" ]; then read -r step w <"$d/ckpt"; fi'
IN_PLACE = 'echo "$step $w" >"$d/ckpt"'
RENAME = 'echo "$step $w" >"$d/tmp"; mv "$d/tmp" "$d/ckpt"'
DURABLE = 'echo "$step $w" >"$d/tmp"; sync "$d/tmp"; mv "$d/tmp" "$d/ckpt"; sync "$d"'
FINAL = "final 70498"


def verdicts(report):
    return sorted({finding["verdict"] for finding in report["findings"]})


class CrashCase(Case):
    def trainer(self, save=RENAME, load=LOAD, before="", each_step="", finish='echo "final $w"'):
        parts = {"save": save, "load": load, "before": before, "each_step": each_step}
        return "sh", self.write("train.sh", TRAINER.format(finish=finish, **parts)), "{dir}"

    def crashtest(self, command, *options, status=0, **more):
        """Only kills are tried, unless the options name other faults."""
        faults = () if "--faults" in options else ("--faults", "kill")
        arguments = "--scratch", SCRATCH, *faults, *options, "--", *command
        return self.json("crashtest", *arguments, status=status, **more)

    def assert_clean(self, command, *options, **more):
        report = self.crashtest(command, *options, **more)
        self.assertEqual((report["findings"], report["complete"]), ([], True))
        return report

    def assert_finds(self, verdict, cause, command, *options):
        """Requires that every finding has this verdict, and gives the one with this cause."""
        report = self.crashtest(command, *options, status=1)
        self.assertEqual(verdicts(report), [verdict], report)
        matching = [finding for finding in report["findings"] if cause in finding["cause"]]
        self.assertTrue(matching, report["findings"])
        return matching[0]

    def assert_refused(self, message, command, *options, status=2):
        done = self.ckptsim("crashtest", *options, "--", *command, status=status)
        self.assertIn(message, done.stderr)
        self.assertNotIn("PASS", done.stdout)
        return done

    def assert_noted(self, text, report):
        self.assertIn(text, "\n".join(report["unchecked"]))
