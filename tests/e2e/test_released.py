"""What a release printed or wrote must stay usable: scripts and CI jobs depend on it."""

import json
import shutil

from crashtest_support import IN_PLACE, PATTERNS, CrashCase
from harness import ROOT

FIXTURES = ROOT / "tests/fixtures"
HASTY = """
protocol: {base: atomic, skip: [save.sync-shard]}
cluster: {ps: 1, evaluator: false}
train: {steps: 1}
"""
# Fixture, exit status and command. Each fixture is what the command printed in format 1.
REPORTS = [
    ("explore", 1, "explore hasty.yaml --sweep --faults power_loss --speed"),
    ("inspect", 1, "inspect steps --tensors"),
    ("inspect-diff", 1, "inspect trainer/checkpoint-2 --diff trainer/checkpoint-4"),
    ("interval", 0, "interval --step 2s --save 45s --restart 10m --mtbf 9d --every 9 --no-plot"),
]
# The changelog names these: they described a floor that no longer applies to a search.
DROPPED = {
    ".speed.floor_runs_per_second",
    ".speed.floor_cpu_seconds_per_run",
    ".speed.spawns_per_run",
    ".speed.kills_per_run",
    ".speed.hand_offs_per_run",
}


def fields(value, path=""):
    """Each place in a JSON value with its type. A null fits any type, and so says none."""
    kind = {int: float}.get(type(value), type(value)).__name__
    found = {(path, None)} if value is None else {(path, None), (path, kind)}
    if isinstance(value, dict):
        for key, inner in value.items():
            found |= fields(inner, f"{path}.{key}")
    for inner in value if isinstance(value, list) else ():
        found |= fields(inner, f"{path}[]")
    return found


class Released(CrashCase):
    def assert_keeps(self, name, report):
        fixture = json.loads((FIXTURES / f"{name}-format-1.json").read_text())
        self.assertEqual({path for path, _ in fields(fixture) - fields(report)} - DROPPED, set())
        self.assertEqual(report["format_version"], 1)

    def test_reports_keep_their_fields(self):
        self.write("hasty.yaml", HASTY)
        shutil.copytree(FIXTURES / "inspect/torch/steps", self.dir / "steps")
        shutil.copytree(FIXTURES / "inspect/huggingface", self.dir / "trainer")
        self.write("steps/step-30.pt", "")
        for name, status, command in REPORTS:
            with self.subTest(name):
                self.assert_keeps(name, self.json(*command.split(), status=status))

    def test_crashtest_keeps_its_fields(self):
        self.assert_keeps("crashtest", self.crashtest(self.trainer(IN_PLACE), *PATTERNS, status=1))

    def test_stored_findings_still_fail_for_their_reason(self):
        """They name disk states and file operations by number, so those must not be renumbered."""
        findings = sorted((FIXTURES / "findings-format-1").glob("*.yaml"))
        self.assertTrue(findings)
        for path in findings:
            with self.subTest(path.name):
                result = self.json("run", path, status=1)
                self.assertFalse([each for each in result["unmet"] if "the outcome is" not in each])
                summary, invariant = result["description"].removesuffix("]").rsplit(" [", 1)
                found = [each for each in result["violations"] if each["invariant"] == invariant]
                self.assertIn(summary, "\n".join(each["detail"] for each in found))
