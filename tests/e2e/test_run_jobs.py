"""`run -j`: several scenarios at a time give the reports of one at a time."""

import os
import re
import signal
import subprocess

from harness import CKPTSIM, Case

SLOW = "train: {steps: 400}\n"
FAILING = "expect: {outcome: hang}\n"
MATRIX = "matrix: {cluster.ps: [1, 2], expect.outcome: [completed, killed]}\n"


class Jobs(Case):
    def reports(self, jobs, *options):
        done = self.ckptsim("run", "suite", "-j", jobs, "--junit", "junit.xml", *options, status=1)
        junit = (self.dir / "junit.xml").read_text()
        measured = r' time(stamp)?="[^"]*"|"(resident|heap)": \w+'
        return [re.sub(measured, "", text) for text in (done.stdout, done.stderr, junit)]

    def test_the_reports_do_not_depend_on_the_number_of_jobs(self):
        for name, text in enumerate([SLOW, FAILING, MATRIX, "seed: 2\n"]):
            self.write(f"suite/{name}.yaml", text)
        for options in [], ["--json"], ["--trace"]:
            with self.subTest(options=options):
                self.assertEqual(self.reports(3, *options), self.reports(1, *options))
        self.assertIn("4 passed, 3 failed", self.reports(3)[0])

    def test_a_failure_of_the_harness_is_told_as_by_one_process(self):
        self.write("matrix.yaml", MATRIX)
        env = {"TMPDIR": str(self.dir / "missing")}
        one, three = (self.ckptsim("run", "matrix.yaml", "-j", n, status=3, env=env) for n in (1, 3))
        self.assertEqual(three.stdout, "0 passed, 0 failed, 4 not run\n")
        self.assertIn(one.stderr, three.stderr)

    def test_the_scenario_of_a_worker_that_dies_is_run_again(self):
        self.write("suite/0.yaml", "seed: 1\n")
        self.write("suite/1.yaml", "train: {steps: 3000}\n")
        self.write("suite/2.yaml", "train: {steps: 3000}\n" + FAILING)
        with subprocess.Popen(
            [CKPTSIM, "run", "suite", "-j", "2"],
            cwd=self.dir,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            self.assertIn("PASS", process.stdout.readline())
            with open(f"/proc/{process.pid}/task/{process.pid}/children") as workers:
                for worker in workers.read().split():
                    os.kill(int(worker), signal.SIGKILL)
            self.assertIn("2 passed, 1 failed\n", process.stdout.read())
            self.assertIn("a worker died", process.stderr.read())
        self.assertEqual(process.returncode, 1)

    def test_ctrl_c_leaves_no_process_and_no_file(self):
        self.write("suite/0.yaml", "seed: 1\n")
        for name in range(1, 9):
            self.write(f"suite/{name}.yaml", "train: {steps: 20000}\n")
        scratch = self.dir / "scratch"
        scratch.mkdir()
        for send in os.kill, os.killpg:
            with subprocess.Popen(
                [CKPTSIM, "run", "suite", "-j", "3"],
                cwd=self.dir,
                env={**os.environ, "TMPDIR": str(scratch)},
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
            ) as process:
                self.assertIn("PASS", process.stdout.readline())
                send(process.pid, signal.SIGINT)
                self.assertIn("not run", process.stdout.read())
            self.assertEqual(process.returncode, -signal.SIGINT)
            self.assertEqual(list(scratch.iterdir()), [])
            self.assertRaises(ProcessLookupError, os.killpg, process.pid, 0)
