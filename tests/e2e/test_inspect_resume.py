"""inspect beside run: on the folders that run keeps, and with the scenarios that inspect writes."""

import os
import shutil

from inspecting import FIXTURES, InspectCase, flip, halve, kinds, remove

# The last shard of the checkpoint of step 30, and the same of step 20.
SHARDS = {
    "atomic": ("step-30/shard-2-*", "step-20/shard-2-*"),
    "elasticdl": ("version-30/variables-2-*", "version-20/variables-2-*"),
    "singa": ("step30-worker1.bin", "step20-worker1.bin"),
    "paddle": ("checkpoint_2/__lookup_table__/*_2", "checkpoint_1/__lookup_table__/*_2"),
    "tf-v2": ("*-30.data-00002-*", "*-20.data-00002-*"),
    "tf-v1": ("*-30", "*-20"),
    "tf-v1-sharded": ("*-30-00002-*", "*-20-00002-*"),
}


class ResumeCase(InspectCase):
    def kept(self, name, protocol="atomic", ps=3, more=""):
        self.write(
            f"{name}.yaml",
            f"protocol: {protocol}\ncluster: {{ps: {ps}, evaluator: false}}\n"
            f"train: {{steps: 30}}\n{more}",
        )
        self.ckptsim("run", f"{name}.yaml", "--keep", name)
        return self.dir / name / "run"

    def reproduce(self, folder):
        """inspect's report, and the result of the scenario that it wrote."""
        (self.dir / "again.yaml").unlink(missing_ok=True)
        shutil.rmtree(self.dir / "again", ignore_errors=True)
        report = self.inspect(folder, "--scenario", "again.yaml", status=None)
        return report, self.json("run", "again.yaml", "--keep", "again", status=None)

    def assert_same_resume(self, folder):
        report, result = self.reproduce(folder)
        resumed = result["launches"][-1]["resumed_from"]
        if report["resume_from"] == report["safe_from"]:
            self.assertTrue(result["pass"], result)
            self.assertEqual(resumed, report["resume_from"])
        else:
            # It loads the damaged checkpoint, stops at it, or starts over.
            self.assertFalse(result["pass"], result)
            if resumed != report["resume_from"]:
                self.assertEqual((resumed, result["outcome"]), (None, "failed"))
        return report


class EveryPreset(ResumeCase):
    def test_each_damage_is_found_and_reproduced(self):
        for preset, (newest, before) in SHARDS.items():
            whole = self.kept(preset, preset)
            report = self.assert_same_resume(whole)
            self.assertEqual((report["resume_from"], report["warnings"]), (30, []), preset)
            self.inspect(whole, status=0)
            earlier = min(whole.glob(before))
            for harm, kind in [
                (remove, "missing"),
                (halve, "truncated"),
                (flip, "corrupt"),
                (lambda path, earlier=earlier: shutil.copy(earlier, path), "stale"),
            ]:
                with self.subTest(preset=preset, kind=kind):
                    folder = self.copy(whole)
                    harm(min(folder.glob(newest)))
                    report = self.assert_same_resume(folder)
                    self.assertEqual(report["safe_from"], 20)
                    if (preset, kind) == ("tf-v1", "missing"):  # nothing else is left of it
                        self.assertEqual(kinds(report["problems"]), ["dangling"])
                    else:
                        self.assertEqual(self.verdicts(report)[30], [kind])


class Ours(ResumeCase):
    def test_manifest(self):
        whole = self.kept("job")
        for harm, kind in [(remove, "missing"), (halve, "corrupt"), (flip, "corrupt")]:
            folder = self.copy(whole)
            harm(folder / "step-30/manifest.json")
            self.expect(folder, {10: [], 20: [], 30: [kind]}, 20, 20)
            self.assert_same_resume(folder)

    def test_a_whole_shard_of_another_job(self):
        folder = self.kept("job")
        other = self.kept("other", more="launches: [{train: {seed: 2}}]\n")
        shutil.copy(other / "step-30/shard-0-of-3.safetensors", folder / "step-30")
        self.expect(folder, {10: [], 20: [], 30: ["stale"]}, 20, 20)

    def test_with_nothing_intact_it_refuses(self):
        folder = self.kept("job")
        for path in folder.glob("*/shard-0-*"):
            flip(path)
        self.assertIsNone(self.assert_same_resume(folder)["resume_from"])

    def test_leftovers_are_warnings(self):
        folder = self.kept("job")
        (folder / "step-30").rename(folder / "damaged-step-30-1")
        (folder / "step-10").rename(folder / "tmp-1")
        self.assertEqual(kinds(self.expect(folder, {20: []}, 20, 20)["warnings"]), ["leftover"] * 2)

    def test_diff_whatever_the_sharding(self):
        three, one = self.kept("three"), self.kept("one", ps=1)
        self.assertEqual(self.differences(three, one, 0), {})
        self.assertEqual(self.differences(three / "step-20", one, 1).keys(), self.tensors(one).keys())


class RealFolders(ResumeCase):
    def test_each_system(self):
        for fixture, name, harm in [
            ("tensorflow/sharded", "model.ckpt-30.data-00001-of-00002", remove),
            ("tensorflow/sharded", "model.ckpt-30.index", remove),
            ("tensorflow/sharded", "checkpoint", halve),
            ("tensorflow/manager", "ckpt-3.data-00000-of-00001", halve),
            ("tensorflow/moved", "checkpoint", os.utime),
            ("elasticdl", "version-20/variables-1-of-2.ckpt", remove),
            ("elasticdl", "version-20/variables-1-of-2.ckpt", halve),
            ("singa/checkpoint", "step20-worker1.bin", remove),
            ("paddle", "checkpoint_1/__lookup_table__/emb_1", remove),
            ("paddle", "checkpoint_1/__model__/_SUCCESS", remove),
            ("paddle", "checkpoint_1/__model__/fc_0.w_0", halve),
        ]:
            with self.subTest(fixture=fixture, name=name):
                folder = self.copy(fixture)
                self.assert_same_resume(folder)
                harm(folder / name)
                self.assert_same_resume(folder)

    def test_a_state_file_that_lags(self):
        folder = self.copy("tensorflow/sharded")
        (folder / "checkpoint").write_text('model_checkpoint_path: "model.ckpt-10"\n')
        self.assertEqual(self.assert_same_resume(folder)["resume_from"], 10)

    def renamed(self, steps):
        folder = self.copy("tensorflow/sharded")
        for old, new in zip((10, 20, 30), steps):
            for path in folder.glob(f"model.ckpt-{old}.*"):
                path.rename(folder / path.name.replace(f"-{old}.", f"-{new}."))
        (folder / "checkpoint").write_text(f'model_checkpoint_path: "model.ckpt-{steps[-1]}"\n')
        return folder

    def test_steps_and_shards_are_kept(self):
        for steps in [(0, 7, 9), (500100, 500200, 500250)]:
            self.assert_same_resume(self.renamed(steps))
            saved = {c["step"]: c["shards"] for c in self.inspect("again")["checkpoints"]}
            self.assertEqual({step: saved[step] for step in steps}, dict.fromkeys(steps, 2))

    def test_starting_over_does_not_train_from_zero(self):
        folder = self.renamed((500100, 500200, 500300))
        remove(folder / "checkpoint")
        last = self.reproduce(folder)[1]["launches"][-1]
        self.assertEqual((last["resumed_from"], last["start_step"]), (None, 500099))

    def test_steps_too_far_apart_are_renumbered(self):
        _, result = self.reproduce(self.renamed((100000, 200000, 300000)))
        self.assertEqual(result["launches"][-1]["resumed_from"], 30)
        self.assertIn("model.ckpt-300000 is 30", (self.dir / "again.yaml").read_text())

    def test_no_file_is_replaced_and_no_preset_made_up(self):
        mine = self.write("mine.yaml", "mine")
        self.ckptsim("inspect", FIXTURES / "elasticdl", "--scenario", mine, status=2)
        self.assertEqual(mine.read_text(), "mine")
        done = self.ckptsim("inspect", FIXTURES / "huggingface", "--scenario", "new.yaml", status=2)
        self.assertIn("no preset", done.stderr)
