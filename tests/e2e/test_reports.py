"""What CI reads: no report destroys a file, outlives its run, or hides what was left out."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from crashtest_support import CrashCase
from harness import CKPTSIM

SMALL = {
    "cluster": {"ps": 1, "workers": 1, "evaluator": False},
    "train": {"steps": 2},
    "checkpoint": {"every": 1},
}
# Timing decides which gradients make a step, and RunConfig refuses a cluster without a chief.
CAVEATS = {
    "tf_config": {"cluster": {"ps": ["a:1"], "worker": ["b:1", "c:1"]}},
    "train": {"steps": 2, "mode": "sync", "grads_to_wait": 1, "micro_batches": 2},
    "checkpoint": {"every": 1},
}
NO_SAVES = "--set checkpoint.every=0 --set protocol.trigger.at_end=false"
GREEN = '<?xml version="1.0"?>\n<testsuites><testsuite><testcase/></testsuite></testsuites>'


class Reports(CrashCase):
    def setUp(self) -> None:
        super().setUp()
        self.job = self.write("job.yaml", json.dumps(SMALL))

    def junit(self) -> ElementTree.Element:
        return ElementTree.parse(self.dir / "r.xml").getroot()[0]

    def counts(self) -> list[int]:
        """Gives the failures, errors and skipped cases, which the totals must agree with."""
        suite = self.junit()
        found = [len(suite.findall(f"*/{tag}")) for tag in ("failure", "error", "skipped")]
        totals = [suite.get(key) for key in ("failures", "errors", "skipped", "tests")]
        self.assertEqual(totals, [str(count) for count in (*found, len(suite))])
        return found

    def explore(self, *options: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        return self.ckptsim("explore", "job.yaml", "--junit=r.xml", *options, status=status)

    def test_junit_replaces_only_an_empty_file_or_a_report(self) -> None:
        other = self.write("other.xml", '<?xml version="1.0"?>\n<project><testsuite/></project>')
        (self.dir / "link.xml").symlink_to(self.job)
        for victim in self.job, other, self.dir / "link.xml", self.trainer()[1]:
            before = victim.read_text()
            for command, *rest in (
                ("run", self.job),
                ("run", "--sed=1"),
                ("explore", self.job, "--seeds=1"),
                ("crashtest", "--", *self.trainer()),
            ):
                done = self.ckptsim(command, "--junit", victim, *rest, status=2)
                self.assertIn("is not a JUnit report", done.stderr)
                self.assertEqual(victim.read_text(), before)
        for text in "", GREEN, "\ufeff<!-- old -->\r\n<testsuite/>":
            self.write("r.xml", text)
            self.ckptsim("run", "job.yaml", "--junit=r.xml")
            self.assertEqual((self.counts(), self.junit()[0].get("name")), ([0, 0, 0], "job.yaml"))

    def test_no_green_report_is_left_after_status_2_or_3(self) -> None:
        self.write("out/trace.log", "mine")
        for line, cause in {
            "run missing.yaml": "missing.yaml",
            "run --sed 1 job.yaml": "--sed",
            "rn job.yaml": "unknown command",
            "run job.yaml --keep out": "trace.log",
            "explore job.yaml": "either --sweep",
            "crashtest false {dir}": "the command",
        }.items():
            with self.subTest(line):
                self.write("r.xml", GREEN)
                self.ckptsim(*line.split(), "--junit=r.xml", status=2)
                self.assertEqual(self.counts(), [0, 1, 0])
                self.assertIn(cause, self.junit().findall("*/error")[0].attrib["message"])
        with Path("/dev/full").open("w") as full:
            command = [str(CKPTSIM), "run", "job.yaml", "--junit=r.xml"]
            done = subprocess.run(
                command, cwd=self.dir, stdout=full, stderr=subprocess.PIPE, check=False
            )
        self.assertEqual((done.returncode, self.counts()), (3, [0, 1, 0]))

    def test_a_report_is_red_until_the_command_ends(self) -> None:
        self.write("r.xml", GREEN)
        self.crashtest(self.trainer(before="cat r.xml >seen.xml"), "--junit=r.xml")
        self.assertIn("<error ", (self.dir / "seen.xml").read_text())
        self.assertEqual(self.counts(), [0, 0, 0])

    def test_a_search_of_nothing_is_bad_input(self) -> None:
        for options, cause in {
            "--seeds 2 --shard 3/3": "has no run",
            "--sweep --faults damage --shard 999/999": "has no run",
            f"--sweep {NO_SAVES}": "never saves",
            f"--seeds 3 {NO_SAVES}": "never saves",
            "--sweep --budget 0.001ms": "before the first run",
        }.items():
            with self.subTest(options):
                done = self.explore(*options.split(), status=2)
                self.assertIn(cause, done.stderr)
                self.assertNotIn("PASS", done.stdout)
                self.assertEqual(self.counts()[1], 1)

    def test_a_search_that_was_cut_short_has_a_skipped_case(self) -> None:
        self.explore("--seeds=2", "--require-complete")
        self.assertEqual(self.counts(), [0, 0, 0])
        self.crashtest(self.trainer(), "--require-complete")
        for status, options in enumerate(((), ("--require-complete",))):
            self.explore("--seeds=1e9", "--budget=2s", "--faults=pause", *options, status=status)
            self.assertEqual(self.counts(), [status, 0, 1])
            skipped = self.junit().findall("*/skipped")[0]
            self.assertRegex(skipped.attrib["message"], r"\d+ of 1000000000 seeds")
            self.crashtest(
                self.trainer(), "--max-states=1", "--junit=r.xml", *options, status=status
            )
            self.assertEqual(self.counts(), [status, 0, 1])
            skipped = self.junit().findall("*/skipped")[0]
            self.assertRegex(skipped.attrib["message"], r"tried \d+ of \d+")

    def test_the_budget_bounds_planning(self) -> None:
        options = "--sweep", "--faults=power_loss", "--set=train.steps=100", "--budget=1ms"
        self.explore(*options, status=2)
        skipped = self.junit().findall("*/skipped")[0]
        self.assertRegex(skipped.attrib["message"], r"1 of 1 faults .* \d+ more moments not planned")

    def test_a_finding_is_a_failed_case_and_an_edited_one_is_kept(self) -> None:
        self.write("job.yaml", json.dumps({**SMALL, "protocol": {"skip": ["save.sync-shard"]}}))
        options = "--sweep", "--faults=power_loss", "--set=train.steps=1", "--out=out"
        self.explore(*options, status=1)
        files = sorted((self.dir / "out").iterdir())
        self.assertEqual(self.counts(), [len(files), 0, 0])
        self.assertIn("replay: ckptsim run out/", self.junit().findtext("*/failure", ""))
        edited = files[0].read_text() + "# mine\n"
        files[0].write_text(edited)
        self.explore(*options, status=1)
        self.assertEqual(files[0].read_text(), edited)
        self.assertEqual(len(list((self.dir / "out").iterdir())), len(files) + 1)

    def test_a_pass_joins_what_one_reason_leaves_unjudged_and_omits_memory(self) -> None:
        launch = {"faults": [{"kill": "all", "after_step": 15}]}
        job = {"launches": [launch], "expect": {"outcome": "killed"}}
        text = self.ckptsim("run", self.write("job.yaml", json.dumps(job))).stdout
        self.assertEqual(
            [line for line in text.splitlines() if "not judged" in line],
            ["  not judged: once, equivalent, evaluation, in launch 1: the job did not complete"],
        )
        self.assertNotIn("memory", text)

    def test_warnings_and_gaps_survive_into_every_report(self) -> None:
        self.write("job.yaml", json.dumps(CAVEATS))
        self.write("grid.yaml", json.dumps({**CAVEATS, "matrix": {"seed": [1, 2, 3]}}))
        alone = self.json("run", "job.yaml")
        gap, warning = alone["unjudged"][0], alone["launches"][0]["warnings"][0]
        text = self.ckptsim("run", "job.yaml", "grid.yaml", "--junit=r.xml").stdout
        for line in f"not judged: {gap}", f"warning: launch 1: {warning}":
            self.assertIn(f"  {line}\n", text)
            self.assertIn(f"  {line}  [seed=1] and 2 more\n", text)
            outputs = [case.findtext("system-out", "") for case in self.junit()]
            self.assertEqual([line in output for output in outputs], [True] * 4)

        options = "--seeds=3", "--faults=pause"
        text = self.explore(*options).stdout
        for report in text, self.junit().findtext("*/system-out", ""):
            self.assertIn("not judged: equivalent", report)
            self.assertIn(f"warning: {warning}", report)
        result = json.loads(self.explore(*options, "--json").stdout)
        self.assertIn(warning, result["warnings"])
        self.assertTrue([key for key in result["unjudged"] if key.startswith("equivalent")])
