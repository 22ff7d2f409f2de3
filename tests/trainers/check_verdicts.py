"""The verdicts on real frameworks. `make test-trainers` runs these; each takes up to minutes."""

import os
import shlex
import sys
import unittest
from pathlib import Path

from crashtest_support import PATTERNS, CrashCase, verdicts

HERE = Path(__file__).resolve().parent
TORCH, TF = os.environ.get("TORCH_PYTHON"), os.environ.get("TF_PYTHON")


class Framework(CrashCase):
    def expect(self, expected, command, *options):
        options = "-j2", *options
        report = self.crashtest(command, *options, status=int(bool(expected)), timeout=3600)
        causes = "".join(
            f"\n    {found['verdict']}: {found['cause']}" for found in report["findings"]
        )
        print(f"\n  {report['states']} states, {report['runs']} resumes{causes}", file=sys.stderr)
        self.assertEqual((verdicts(report), report["complete"]), (expected, "--quick" not in options))
        return causes

    def found(self, command, *options):
        """The fault and verdict of each finding, in a test that no bound cuts short."""
        report = self.crashtest(command, "-j2", *options, status=None, timeout=3600)
        print(f"\n  {report['faults']}", file=sys.stderr)
        self.assertEqual((report["no_verdict"], report["complete"]), (None, "--quick" not in options))
        return {(finding["fault"], finding["verdict"]) for finding in report["findings"]}


@unittest.skipUnless(TORCH, "set TORCH_PYTHON to a Python with torch")
class PyTorch(Framework):
    def saving(self, how):
        return TORCH, HERE / "torch_train.py", "{dir}", how

    def test_in_place(self):
        self.assertIn("in place", self.expect(["resume_failed"], self.saving("in-place")))

    def test_swallows_errors(self):
        self.expect(["lost_work"], self.saving("swallows-errors"), *PATTERNS)

    def test_never_resumes(self):
        self.expect(["lost_work"], self.saving("never-resumes"))

    def test_rename(self):
        self.expect([], self.saving("rename"), *PATTERNS)
        causes = self.expect(["resume_failed"], self.saving("rename"), "--disk", "ext4")
        self.assertIn("last.pt was renamed before its data was synced", causes)

    def test_durable(self):
        for disk in "kill", "ext4", "posix":
            self.expect([], self.saving("durable"), "--disk", disk, *PATTERNS)

    def test_forgets_rng(self):
        self.assertIn("does not restore", self.expect(["diverged"], self.saving("forgets-rng")))

    def test_each_lost_state_is_named(self):
        command = TORCH, HERE / "torch_classifier.py", "{dir}"
        self.expect([], command)
        for state in "rng", "optimizer", "scheduler", "data", "ema":
            with self.subTest(state):
                report = self.crashtest((*command, "--forget", state), "--quick", status=1, timeout=3600)
                blamed = {found["parts"][0].split("/")[1] for found in report["findings"]}
                self.assertEqual(blamed, {state})

    def test_a_fine_tune_must_not_load_the_scheduler(self):
        command = TORCH, HERE / "torch_classifier.py", "{dir}"
        warm = f"{shlex.quote(TORCH)} {shlex.quote(str(command[1]))} {{dir}} --init-from {{from}}"
        causes = self.expect(["counters"], command, "--quick", "--warm", f"{warm} --load-scheduler")
        self.assertIn("scheduler/", causes)
        self.assertEqual(self.found(command, "--quick", "--warm", warm), set())

    def test_distributed_checkpoint(self):
        self.expect([], self.saving("dcp"), *PATTERNS)
        causes = self.expect(["resume_failed"], self.saving("dcp"), "--disk", "ext4")
        self.assertIn(".metadata was", causes)

    def test_torchrun(self):
        launcher = TORCH, "-m", "torch.distributed.run", "--nproc-per-node=2"
        job = *launcher, "--master-addr=127.0.0.1", "--master-port={port}"
        script = HERE / "torchrun_train.py", "{dir}"
        self.expect([], (*job, *script, "marker"), *PATTERNS)
        self.expect(["resume_failed"], (*job, *script, "no-barrier"))

    def test_hugging_face_trainer(self):
        self.expect(["diverged", "resume_failed"], (TORCH, HERE / "hf_train.py", "{dir}"))

    def test_trainer_under_all_faults(self):
        command = TORCH, HERE / "hf_logging_train.py", "{dir}"
        self.assertIn("trains past the end", self.expect(["diverged"], command, "--quick"))
        self.assertEqual(self.found((*command, "--whole-epoch"), "--quick"), set())
        self.assertEqual(
            self.found((*command, "--whole-epoch"), "--faults", "all"),
            {("kill", "resume_failed"), ("damage", "resume_failed"), ("damage", "diverged")},
        )

    def test_lightning_under_all_faults(self):
        found = self.found((TORCH, HERE / "lightning_train.py", "{dir}"), "--faults", "all")
        self.assertEqual(found, {("cross_device", "resume_failed")})

    def test_background_saves_on_two_ranks(self):
        command = TORCH, HERE / "ddp_train.py", "{dir}"
        self.assertEqual(
            self.found(command, "--ranks", "2", "--faults", "all"),
            {("io_error", "hang"), ("damage", "resume_failed"), ("damage", "diverged")},
        )


@unittest.skipUnless(TF, "set TF_PYTHON to a Python with tensorflow")
class TensorFlow(Framework):
    def test_checkpoint_manager(self):
        command = TF, HERE / "tf_train.py", "{dir}"
        self.expect([], command, *PATTERNS)
        self.expect(["resume_failed"], command, "--disk", "ext4")

    def test_keras_model(self):
        self.expect([], (TF, HERE / "tf_regression.py", "{dir}"))

    def test_orbax(self):
        self.expect([], (TF, HERE / "orbax_train.py", "{dir}"))

    def test_a_cluster_ends_as_the_presets_do(self):
        arguments = HERE / "tensorflow", "--set", "only.system=real"
        results = self.json_lines("run", *arguments, timeout=3600)
        outcomes = [result["launches"][-1]["outcome"] for result in results]
        self.assertEqual(outcomes, ["completed", "hang", "failed", "completed", "failed"])
