"""inspect on what DeepSpeed wrote, alone and within the trainers that use it."""

import shutil

from inspecting import FIXTURES, InspectCase, halve, kinds, remove

# The older and the newer save in each fixture.
PLAIN = ("global_step2", "global_step4")
SAVES = {
    **dict.fromkeys(("experts", "experts-zero1", "pipeline-zero1", "bf16", "zero3"), PLAIN),
    "accelerate": ("step_2", "step_4"),
    "lightning": ("step=2.ckpt", "step=4.ckpt"),
    "trainer": ("checkpoint-2", "checkpoint-4"),
}


class DeepSpeed(InspectCase):
    def lone(self, name):
        """A copy without the older save, and the newer one in it."""
        folder = self.copy(f"deepspeed/{name}")
        shutil.rmtree(folder / SAVES[name][0])
        return folder, folder / SAVES[name][1]

    def problems(self, folder):
        """The newest checkpoint's, by the name of the file."""
        report = self.inspect(folder, status=1)
        newest = report["checkpoints"][-1]
        self.assertNotEqual(report["safe_checkpoint"], newest["name"])
        return {problem["file"].rpartition("/")[2]: problem["kind"] for problem in newest["problems"]}

    def misses_each(self, folder, paths):
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(str(path)):
                kept = path.rename(self.dir / "kept")
                found = self.problems(folder)
                kept.rename(path)
                self.assertEqual(found, {path.name: "missing"})

    def test_whole(self):
        for name in SAVES:
            report = self.expect(FIXTURES / "deepspeed" / name, {2: [], 4: []}, 4, 4)
            self.assertEqual(report["warnings"], [], name)

    def test_the_only_checkpoint_needs_every_file_that_a_resume_reads(self):
        for name in sorted(SAVES.keys() - {"pipeline-zero1"}):
            folder, save = self.lone(name)
            self.expect(folder, {4: []}, 4, 4)
            paths = [*save.rglob("*_states.pt"), *save.glob("r*_1.p*"), *save.glob("scheduler.pt")]
            # Under ZeRO an expp_rank file is empty, and is not read.
            self.misses_each(folder, [path for path in paths if "expp" not in path.name or name == "experts"])

    def test_all_files_of_a_kind_are_gone(self):
        for name, pattern in [
            ("experts", "layer_1_*"),
            ("experts", "expp_*"),
            ("experts-zero1", "zero_*"),
            ("bf16", "bf16_*"),
            ("bf16", "*"),
        ]:
            folder, save = self.lone(name)
            gone = sorted(save.glob(pattern))
            for path in gone:
                remove(path)
            found = self.problems(folder)
            self.assertEqual(set(found.values()), {"missing"})
            self.assertLessEqual(set(found), {path.name for path in gone})

    def test_another_save_shows_a_pipeline_s_layers(self):
        folder = self.copy("deepspeed/pipeline-zero1")
        self.misses_each(folder, sorted((folder / PLAIN[1]).iterdir()))
        remove(folder / PLAIN[0] / "layer_01-model_states.pt")
        self.expect(folder, {2: ["missing"], 4: []}, 4, 4)

    def test_the_only_save_of_a_pipeline_is_not_called_safe(self):
        folder, save = self.lone("pipeline-zero1")
        self.assertEqual(self.problems(folder), {save.name: "unreadable"})
        self.misses_each(folder, [save / f"layer_0{layer}-model_states.pt" for layer in (0, 2, 4)])

    def test_a_file_from_the_save_before(self):
        for name, pattern in [
            ("bf16", "*rank_1_*"),
            ("bf16", "bf16_*"),
            ("bf16", "mp_rank_*"),
            ("zero3", "*rank_1_*model*"),
            ("experts", "expp_rank_1_*"),
            ("lightning", "*/zero_*"),
            ("accelerate", "scheduler.bin"),
        ]:
            folder, save = self.lone(name)
            older = FIXTURES / "deepspeed" / name / SAVES[name][0]
            stale = [shutil.copy(path, save / path.relative_to(older)) for path in older.glob(pattern)]
            self.assertEqual(self.problems(folder), {path.name: "mixed_versions" for path in stale})

    def test_a_layer_that_zero_trains_must_change(self):
        folder = self.copy("deepspeed/pipeline-zero1")
        shutil.copy(folder / PLAIN[0] / "layer_02-model_states.pt", folder / PLAIN[1])
        self.assertEqual(self.problems(folder), {"layer_02-model_states.pt": "stale"})

    def test_within_a_script_s_own_folders(self):
        for step in (2, 4):
            shutil.copytree(FIXTURES / f"deepspeed/experts/global_step{step}", self.dir / f"run/epoch-{step}/engine")
        self.expect(self.dir / "run", {2: [], 4: []}, 4, 4)
        shutil.rmtree(self.dir / "run/epoch-2")
        self.misses_each(self.dir / "run", sorted((self.dir / "run/epoch-4/engine").iterdir()))

    def test_beside_megatron_s_tracker(self):
        folder = self.copy("deepspeed/pipeline-zero1")
        (folder / "latest_checkpointed_iteration.txt").write_text("4")
        self.assertEqual(self.expect(folder, {2: [], 4: []}, 4, 4)["format"], "deepspeed")

    def test_a_torn_expert(self):
        folder, save = self.lone("experts")
        halve(save / "layer_1_expert_1_mp_rank_00_model_states.pt")
        self.assertEqual(list(self.problems(folder).values()), ["truncated"])

    def test_a_universal_checkpoint_is_not_checked(self):
        folder, save = self.lone("bf16")
        for path in save.glob("bf16_*"):
            remove(path)
        (save / "zero").mkdir()
        self.assertEqual(kinds(self.inspect(folder, status=1)["checkpoints"][0]["problems"]), ["unreadable"])
