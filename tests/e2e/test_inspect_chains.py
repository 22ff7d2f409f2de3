"""inspect on chains of deltas."""

import json
import random
import shutil

from inspecting import InspectCase, flip, halve, remove

BROKEN = ["broken_chain"]


class Chains(InspectCase):
    def saved(self, name, full_every=3, ps=2, seed=1, **keys):
        """The folder of a job that saved at each of five steps."""
        job = {
            "checkpoint": {"every": 1, "full_every": full_every, "keep": 0},
            "cluster": {"ps": ps, "workers": 1, "evaluator": False},
            "train": {"steps": 5, "seed": seed, "optimizer": "adam"},
        } | keys
        self.ckptsim("run", self.write("job.yaml", json.dumps(job)), "--keep", name)
        (first,) = (self.dir / name).rglob("step-1")
        return first.parent

    def test_a_chain_is_shown(self):
        run = self.saved("a")
        report = self.expect(run, {step: [] for step in range(1, 6)}, 5, 5)
        links = [(each["parent"], each["deltas"]) for each in report["checkpoints"]]
        self.assertEqual(links, [(None, 0), ("step-1", 1), ("step-2", 2), (None, 0), ("step-4", 1)])
        self.assertIn("intact, a delta of step-4", self.ckptsim("inspect", run).stdout)

    def test_a_resume_starts_at_the_last_whole_link(self):
        whole, rng = self.saved("a", full_every=5), random.Random(2)
        for step in range(1, 6):
            for damage in (flip, halve, remove, None):
                run = shutil.copytree(whole, self.dir / "copy")
                folder = run / f"step-{step}"
                damage(rng.choice(sorted(folder.iterdir()))) if damage else shutil.rmtree(folder)
                report = self.inspect(run, status=int(bool(damage) or step < 5))
                verdicts = self.verdicts(report)
                self.assertEqual([verdicts[s] for s in range(step + 1, 6)], [BROKEN] * (5 - step))
                self.assertEqual([report["resume_from"], report["safe_from"]], [step - 1 or None] * 2)
                shutil.rmtree(run)

    def test_the_base_of_another_run_breaks_the_chain(self):
        run = self.saved("a")
        shutil.rmtree(run / "step-4")
        shutil.copytree(self.saved("b", seed=2) / "step-4", run / "step-4")
        report = self.expect(run, {1: [], 2: [], 3: [], 4: [], 5: BROKEN}, 4, 4)
        self.assertIn("replaced", report["checkpoints"][4]["problems"][0]["detail"])
        self.ckptsim("inspect", run, "--scenario", "again.yaml", status=1)
        self.ckptsim("run", "again.yaml")

    def test_one_delta_is_judged_with_its_chain_and_not_without(self):
        run = self.saved("a")
        self.expect(run / "step-3", {1: [], 2: [], 3: []}, 3, 3)
        alone = shutil.copytree(run / "step-3", self.dir / "alone/step-3")
        self.expect(alone, {3: BROKEN}, None, None)
        (self.dir / "alone/step-2").symlink_to(run / "step-2")
        self.assertIsNone(self.inspect(alone, status=1)["safe_from"])

    def test_diff_and_tensors_see_the_state_that_a_resume_would_load(self):
        chain, full = self.saved("a", full_every=5), self.saved("b", full_every=1, ps=3)
        for step in ("step-2", "step-5"):
            self.assertEqual(self.differences(chain / step, full / step, 0), {})
            self.assertEqual(self.tensors(chain / step), self.tensors(full / step))
        self.assertEqual(
            self.differences(chain / "step-4", chain, 1), self.differences(full / "step-4", full, 1)
        )

    def test_without_a_manifest_the_shards_name_the_parent(self):
        run = self.saved("a")
        remove(run / "step-5/manifest.json")
        self.assertEqual(self.inspect(run, status=1)["checkpoints"][4]["parent"], "step-4")
