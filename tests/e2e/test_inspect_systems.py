"""The rules of the systems built on PyTorch, and of a script's own folders, on files made here."""

import gzip
import os
import pickle
import shutil

from inspecting import FIXTURES, FRAMEWORKS, SystemCase, empty, halve, kinds, remove


def optimizer(updates):
    return {"state": {0: {"step": updates}, 1: {"step": 1}}, "param_groups": [{"lr": 0.1}]}


def scheduler(calls):
    return {"last_epoch": calls, "_step_count": calls + 1}


class Script(SystemCase):
    def test_the_step_comes_from_the_contents(self):
        for names in [("model9.pt", "model10.pt"), ("epoch-1.pt", "epoch-2.pt"), ("slot1.pt", "slot0.pt")]:
            self.start_over()
            for name, step in zip(names, (500, 1000)):
                self.save(name, {"step": step})
            self.assertEqual(self.steps(self.check(names[1], names[1])), list(zip(names, (500, 1000))))

    def test_a_step_that_restarts_each_epoch(self):
        saves = [(1, 500), (1, 1000), (2, 500)]
        for key in ("loss", "step"):
            for epoch, step in saves:
                self.save(f"epoch_{epoch}_step_{step}.pt", {key: step, "w": epoch})
            self.check("epoch_2_step_500.pt", "epoch_2_step_500.pt")

    def test_an_empty_newest_file_under_any_name(self):
        for pattern in ("model{}.pkl", "model.pt.{}", "epoch{}.pth", "run{}.dat"):
            with self.subTest(pattern):
                self.start_over()
                for number in (1, 2):
                    self.save(pattern.format(number), {"step": 100 * number})
                self.path(pattern.format(3)).touch()
                report = self.inspect("run", status=1)
                self.assertEqual(kinds(report["checkpoints"][-1]["problems"]), ["truncated"])
                self.assertEqual(report["safe_checkpoint"], pattern.format(2))

    def test_pickle_json_and_numpy(self):
        for fixture, name in [("pickle-5", "step-4.pkl"), ("json", "step-4.json"), ("npz", "step-4.npz")]:
            folder = self.copy(FRAMEWORKS / fixture)
            self.check(name, name, folder=folder)
            halve(folder / name)
            self.check(name, name.replace("4", "2"), {name: "truncated"}, folder)

    def test_pointers(self):
        self.save("step-10.pt", {"step": 10})
        self.save("step-20.pt", {"step": 20})
        for text, taken, warnings in [("20\n", 20, []), ("/old/step-20.pt", 20, []), ("step-10", 10, ["stale"])]:
            self.path("latest.txt").write_text(text)
            self.assertEqual(kinds(self.check(f"step-{taken}.pt", "step-20.pt")["warnings"]), warnings)
        for text, kind in [("step-30.pt", "dangling"), ("", "truncated")]:
            self.path("latest.txt").write_text(text)
            self.check("step-20.pt", "step-20.pt", {"latest.txt": kind})
        remove(self.path("latest.txt"))
        self.path("last.pt").symlink_to("step-10.pt")
        self.assertEqual(kinds(self.check("step-10.pt", "step-20.pt")["warnings"]), ["stale"])

    def test_weights_that_are_all_zero(self):
        self.weights("step-0.safetensors", 0)
        self.check("step-0.safetensors", "step-0.safetensors")
        self.weights("step-5.safetensors", 1)
        self.weights("step-9.safetensors", 0)
        self.check("step-9.safetensors", "step-5.safetensors", {"step-9.safetensors": "corrupt"})

    def test_a_file_that_cannot_be_read_is_neither_safe_nor_damaged(self):
        self.save("step-1/loader.pt", {})
        self.path("step-1/params.msgpack").write_text("anything")
        self.check("step-1", None, {"step-1/params.msgpack": "unreadable"})
        self.assertNotIn("DAMAGED", self.ckptsim("inspect", "run", status=1).stdout)

    def test_another_format_under_a_name_of_torch_s(self):
        for name, content in [("step-1.pt", gzip.compress(b"state")), ("step-1.bin", b"raw floats")]:
            self.start_over()
            self.path(name).write_bytes(content)
            self.check(name, None, {name: "unreadable"})
        self.weights("step-1.bin", 1)
        self.check("step-1.bin", "step-1.bin")

    def test_samples_and_vocabularies_are_no_checkpoints(self):
        self.save("model-10.pt", {"step": 10})
        self.save("model-20.pt", {"step": 20})
        for name in ("vocabulary.pkl", "samples-10.pkl", "samples-25.pkl"):
            self.path(name).write_bytes(pickle.dumps([name]))
        self.assertEqual(len(self.check("model-20.pt", "model-20.pt")["checkpoints"]), 2)

    def test_the_only_checkpoint_has_no_model(self):
        self.save("step-5/optimizer.pt", optimizer(5))
        self.check("step-5", None, {"step-5": "missing"})
        self.path("step-5/weights.bin").touch()
        self.check("step-5", None, {"step-5/weights.bin": "truncated"})

    def test_a_torn_file_of_another_format(self):
        folder = self.copy("tensorflow/sharded")
        halve(shutil.copy(FIXTURES / "torch/steps/step-20.pt", folder / "step-40.pt"))
        self.check("model.ckpt-30", "model.ckpt-30", {"step-40.pt": "truncated"}, folder)

    def test_files_that_state_different_steps(self):
        self.save("model.pt", {"step": 20})
        self.save("optimizer.pt", {"step": 10})
        self.check(".", None, {"optimizer.pt": "mixed_versions"})

    def test_a_simulated_file_under_a_name_of_torch_s(self):
        shutil.copy(FIXTURES / "../checkpoint-format-1/step-20/shard-1-of-2.safetensors", self.path("step-20/optimizer.pt"))
        self.weights("step-20/model.safetensors", 1)
        self.check("step-20", "step-20")


class Counters(SystemCase):
    STEPS = (96, 192, 200, 288)
    # The optimizer's and the scheduler's counts at a step.
    JOBS = {
        "plain": lambda step: (step, step),
        "accumulation": lambda step: (step // 16, step // 16),
        "four ranks": lambda step: (step, 4 * step),
        "skipped steps": lambda step: (step - 3, step),
        "epochs": lambda step: (step, step // 90),
        "epochs, counted at their start": lambda step: (step, step // 300 + 1),
    }

    def write_job(self, counts):
        for step in self.STEPS:
            updates, calls = counts(step)
            self.weights(f"step-{step}/model.safetensors", updates)
            self.save(f"step-{step}/optimizer.pt", optimizer(updates))
            self.save(f"step-{step}/scheduler.pt", scheduler(calls))

    def test_counters_may_differ(self):
        for name, counts in self.JOBS.items():
            with self.subTest(name):
                self.write_job(counts)
                self.assertEqual(self.check("step-288", "step-288")["warnings"], [])

    def test_one_that_stayed_behind(self):
        for name, counts in self.JOBS.items():
            updates, calls = counts(200)
            stale = {"optimizer.pt": optimizer(updates) | {"no copy": 1}, "scheduler.pt": scheduler(calls)}
            for file in ["optimizer.pt"] if "epochs" in name else stale:
                with self.subTest(job=name, file=file):
                    self.write_job(counts)
                    self.save(f"step-288/{file}", stale[file])
                    self.check("step-288", "step-200", {f"step-288/{file}": "mixed_versions"})

    def test_a_model_that_stayed_behind_its_optimizer(self):
        self.write_job(self.JOBS["plain"])
        self.weights("step-192/model.safetensors", 96)
        self.check("step-288", "step-288", {"step-192/model.safetensors": "stale"})

    def test_a_loss_scaler_may_skip_every_step_between_two_saves(self):
        self.write_job(lambda step: (192, 192) if step == 200 else (step, step))
        for step in self.STEPS:
            self.save(f"step-{step}/scaler.pt", {"scale": 2.0, "_growth_tracker": 0})
        self.check("step-288", "step-288")


class Lightning(SystemCase):
    NEWEST = "epoch=1-step=4.ckpt"

    def setUp(self):
        super().setUp()
        for name in ("epoch=0-step=2.ckpt", self.NEWEST):
            shutil.copy(FRAMEWORKS / "lightning-link" / name, self.path(name))

    def test_it_takes_last_even_if_that_is_damaged(self):
        self.assertEqual(self.check(self.NEWEST, self.NEWEST)["format"], "lightning")
        shutil.copy(self.path(self.NEWEST), self.path("last.ckpt"))
        report = self.check("last.ckpt", self.NEWEST)
        self.assertEqual((report["resume_from"], report["warnings"]), (4, []))
        halve(self.path("last.ckpt"))
        self.check("last.ckpt", self.NEWEST, {"last.ckpt": "truncated"})

    def test_of_several_it_takes_the_one_written_last(self):
        shutil.copy(self.path(self.NEWEST), self.path("last-v1.ckpt"))
        shutil.copy(self.path("epoch=0-step=2.ckpt"), self.path("last.ckpt"))
        os.utime(self.path("last-v1.ckpt"), (1, 1))
        self.assertEqual(kinds(self.check("last.ckpt", self.NEWEST)["warnings"]), ["stale"])

    def test_a_link(self):
        self.path("last.ckpt").symlink_to(self.NEWEST)
        self.assertEqual(len(self.check(self.NEWEST, self.NEWEST)["checkpoints"]), 2)
        remove(self.path(self.NEWEST))
        self.check(None, "epoch=0-step=2.ckpt", {"last.ckpt": "dangling"})


class Accelerate(SystemCase):
    def test_the_number_counts_saves(self):
        report = self.check("checkpoint_1", "checkpoint_1", folder=FRAMEWORKS / "accelerate")
        self.assertEqual(self.steps(report), [("checkpoint_0", 2), ("checkpoint_1", 4)])

    def test_needed_files(self):
        for name in ("model.safetensors", "optimizer.bin", "random_states_0.pkl", "scheduler.bin"):
            folder = self.copy(FRAMEWORKS / "accelerate/checkpoints")
            remove(folder / "checkpoint_1" / name)
            self.check("checkpoint_1", "checkpoint_0", {f"checkpoint_1/{name}": "missing"}, folder)
            shutil.rmtree(folder / "checkpoint_0")
            kind = "unreadable" if name == "scheduler.bin" else "missing"  # A job need not save one.
            self.check("checkpoint_1", None, {f"checkpoint_1/{name}": kind}, folder)

    def test_several_objects_of_a_kind(self):
        folder = shutil.copytree(FRAMEWORKS / "accelerate/checkpoints/checkpoint_1", self.path("checkpoint_1"))
        for name in ("model.safetensors", "optimizer.bin", "scheduler.bin"):
            shutil.copy(folder / name, folder / name.replace(".", "_1."))
        for number in (0, 1):
            self.save(f"checkpoint_1/custom_checkpoint_{number}.pkl", {})
        self.check("checkpoint_1", "checkpoint_1")
        for name in ("optimizer_1.bin", "scheduler.bin", "custom_checkpoint_0.pkl"):
            kept = (folder / name).rename(self.dir / "kept")
            self.check("checkpoint_1", None, {f"checkpoint_1/{name}": "missing"})
            kept.rename(folder / name)

    def test_names_like_trainer_s(self):
        for number, step in enumerate((500, 1000)):
            source = FRAMEWORKS / f"accelerate/checkpoints/checkpoint_{number}"
            shutil.copytree(source, self.path(f"checkpoint-{step}"))
        self.assertEqual(self.check("checkpoint-1000", "checkpoint-1000")["format"], "accelerate")


class DeepSpeed(SystemCase):
    def write_tag(self, step, ranks=2, within=""):
        tag = f"{within}global_step{step}"
        self.save(f"{tag}/mp_rank_00_model_states.pt", {"global_steps": step, "dp_world_size": ranks})
        for rank in range(ranks):
            self.save(f"{tag}/zero_pp_rank_{rank}_mp_rank_00_optim_states.pt", optimizer(step))
        self.path(f"{within}latest").write_text(f"global_step{step}")

    def test_the_files_state_the_number_of_ranks(self):
        self.write_tag(10, ranks=3)
        self.write_tag(20)
        self.check("global_step20", "global_step20")
        name = "global_step20/zero_pp_rank_1_mp_rank_00_optim_states.pt"
        remove(self.path(name))
        self.check("global_step20", "global_step10", {name: "missing"})

    def test_latest(self):
        self.write_tag(20)
        self.write_tag(10)
        self.assertEqual(kinds(self.check("global_step10", "global_step20")["warnings"]), ["stale"])
        for harm, kind in [(lambda path: path.write_text("gone"), "dangling"), (empty, "truncated"), (remove, "missing")]:
            harm(self.path("latest"))
            self.check(None, "global_step20", {"latest": kind})

    def test_experts_whose_ranks_nothing_states(self):
        for step in (10, 20):
            state = {"global_steps": step, "dp_world_size": 2, "num_experts": [2]}
            self.save(f"global_step{step}/mp_rank_00_model_states.pt", state)
            for name in ("layer_0_expert_0_mp_rank_00_model", "layer_0_expert_1_mp_rank_00_model"):
                self.save(f"global_step{step}/{name}_states.pt", {"w": step})
            self.save(f"global_step{step}/expp_rank_0_mp_rank_00_optim_states.pt", optimizer(step))
            self.path("latest").write_text(f"global_step{step}")
            if step == 10:
                self.check("global_step10", None, {"global_step10": "unreadable"})
        self.check("global_step20", "global_step20")

    def test_within_trainer(self):
        for name in ("latest", "global_step4/zero_pp_rank_1_mp_rank_00_optim_states.pt"):
            self.start_over()
            shutil.copytree(FIXTURES / "huggingface/checkpoint-4", self.path("checkpoint-4"))
            remove(self.path("checkpoint-4/optimizer.pt"))
            self.write_tag(4, within="checkpoint-4/")
            self.check("checkpoint-4", "checkpoint-4")
            remove(self.path(f"checkpoint-4/{name}"))
            self.check("checkpoint-4", None, {f"checkpoint-4/{name}": "missing"})


class Megatron(SystemCase):
    TRACKER = "latest_checkpointed_iteration.txt"
    LAST_RANK = "iter_0000020/mp_rank_01_001/model_optim_rng.pt"

    def setUp(self):
        super().setUp()
        args = {"tensor_model_parallel_size": 2, "pipeline_model_parallel_size": 2}
        for step in (10, 20):
            for rank in ("00_000", "00_001", "01_000", "01_001"):
                self.save(f"iter_{step:07}/mp_rank_{rank}/model_optim_rng.pt", {"iteration": step, "args": args})
        self.path(self.TRACKER).write_text("20")

    def test_every_rank_is_there_and_of_the_step(self):
        self.assertEqual(self.check("iter_0000020", "iter_0000020")["format"], "megatron")
        self.save(self.LAST_RANK, {"iteration": 15})
        self.check("iter_0000020", "iter_0000010", {self.LAST_RANK: "mixed_versions"})
        shutil.rmtree(self.path(self.LAST_RANK).parent)
        self.check("iter_0000020", "iter_0000010", {self.LAST_RANK: "missing"})

    def only(self, ranks, files=("model_optim_rng.pt",), **args):
        self.start_over()
        self.path(self.TRACKER).write_text("20")
        args = {"tensor_model_parallel_size": 1, "pipeline_model_parallel_size": 1} | args
        for rank in ranks:
            for name in files:
                self.save(f"iter_0000020/mp_rank_{rank}/{name}", {"iteration": 20, "args": args})

    def test_the_arguments_say_whether_the_optimizer_is_distributed(self):
        self.only(["00"], ("model_optim_rng.pt", "distrib_optim.pt"), use_distributed_optimizer=True)
        self.check("iter_0000020", "iter_0000020")
        name = "iter_0000020/mp_rank_00/distrib_optim.pt"
        for harm, kind in [(halve, "truncated"), (remove, "missing")]:
            harm(self.path(name))
            self.check("iter_0000020", None, {name: kind})
        self.only(["00"], use_distributed_optimizer=True, no_save_optim=True)
        self.check("iter_0000020", "iter_0000020")

    def test_the_ranks_of_experts(self):
        uneven = {"tensor_model_parallel_size": 2, "expert_tensor_parallel_size": 1}
        for ranks, args in [
            (["00_000", "00_001"], {}),
            (["00_000_000", "00_001_000", "00_000_001", "00_001_001"], {"pipeline_model_parallel_size": 2}),
            (["00_000", "01_001"], uneven),
        ]:
            self.only(ranks, expert_model_parallel_size=2, **args)
            self.check("iter_0000020", "iter_0000020")
            self.only(ranks[:-1], expert_model_parallel_size=2, **args)
            self.check("iter_0000020", None, {f"iter_0000020/mp_rank_{ranks[-1]}/model_optim_rng.pt": "missing"})

    def test_the_train_state_comes_before_the_tracker(self):
        self.save("latest_train_state.pt", {"iteration": 10})
        self.check("iter_0000010", "iter_0000020")
        halve(self.path("latest_train_state.pt"))
        self.check(None, "iter_0000020", {"latest_train_state.pt": "truncated"})

    def test_the_tracker(self):
        for text, kind in [("30", "dangling"), ("", "truncated"), ("2x", "corrupt")]:
            self.path(self.TRACKER).write_text(text)
            self.check(None, "iter_0000020", {self.TRACKER: kind})
        self.path(self.TRACKER).write_text("10\n")
        self.assertEqual(kinds(self.check("iter_0000010", "iter_0000020")["warnings"]), ["stale"])


class Trainer(SystemCase):
    def only(self, fixture="huggingface"):
        self.start_over()
        return shutil.copytree(FIXTURES / fixture / "checkpoint-4", self.path("checkpoint-4"))

    def blames(self, *names, kind="missing"):
        self.check("checkpoint-4", None, {f"checkpoint-4/{name}": kind for name in names})

    def test_the_arguments_say_whether_only_the_model_was_saved(self):
        folder, rest = self.only(), ("optimizer.pt", "scheduler.pt", "rng_state.pth")
        for name in rest:
            remove(folder / name)
        self.blames(*rest)
        self.save("checkpoint-4/training_args.bin", {"save_only_model": True})
        self.check("checkpoint-4", "checkpoint-4")

    def test_a_stale_file_in_the_only_checkpoint(self):
        for name in ("optimizer.pt", "scheduler.pt"):
            shutil.copy(FIXTURES / "huggingface/checkpoint-2" / name, self.only())
            self.blames(name, kind="mixed_versions")
        self.save("checkpoint-4/scheduler.pt", scheduler(2) | {"num_bad_epochs": 0})
        self.check("checkpoint-4", "checkpoint-4")

    def test_fsdp_needs_its_own_model_file(self):
        folder = self.only()
        (folder / "optimizer.pt").rename(folder / "optimizer.bin")
        self.blames("pytorch_model_fsdp.bin")
        self.save("checkpoint-4/pytorch_model_fsdp.bin", {})
        self.check("checkpoint-4", "checkpoint-4")

    def test_the_mark_of_an_unfinished_save(self):
        (self.only() / "checkpoint-is-incomplete.txt").touch()
        self.blames("checkpoint-is-incomplete.txt", kind="truncated")

    def test_a_scaler_that_the_save_before_has(self):
        self.only()
        shutil.copytree(FIXTURES / "huggingface/checkpoint-2", self.path("checkpoint-2"))
        self.save("checkpoint-2/scaler.pt", {"_growth_tracker": 2})
        self.check("checkpoint-4", "checkpoint-2", {"checkpoint-4/scaler.pt": "missing"})

    def test_adapters(self):
        remove(self.only("frameworks/trainer-peft") / "adapter_config.json")
        self.blames("adapter_config.json")
        folder = self.copy(FRAMEWORKS / "trainer-peft")
        for checkpoint in folder.iterdir():
            (checkpoint / "ref").mkdir()
            for path in (folder / "checkpoint-2").glob("adapter_*"):
                shutil.copy(path, checkpoint / "ref")
        self.check("checkpoint-4", "checkpoint-4", folder=folder)


class ShardedSaves(SystemCase):
    """A real save of DCP's, where each system puts one."""

    def place(self, name):
        shutil.copytree(FRAMEWORKS / "dcp-sharded/step-4", self.path(name))

    def needs(self, checkpoint, *names):
        self.check(checkpoint, checkpoint)
        for name in names:
            path = self.path(f"{checkpoint}/{name}")
            kept = path.rename(self.dir / "kept")
            self.check(checkpoint, None, {f"{checkpoint}/{name}": "missing"})
            kept.rename(path)

    def test_lightning(self):
        self.place("last.ckpt")
        self.save("last.ckpt/meta.pt", {"global_step": 4})
        self.needs("last.ckpt", "meta.pt", ".metadata", "__1_0.distcp")

    def test_megatron(self):
        self.place("iter_0000004")
        self.path("iter_0000004/metadata.json").write_text('{"sharded_backend": "torch_dist"}')
        self.save("iter_0000004/common.pt", {"iteration": 4})
        self.path(Megatron.TRACKER).write_text("4")
        self.needs("iter_0000004", "metadata.json", "common.pt", ".metadata", "__1_0.distcp")

    def test_trainer(self):
        shutil.copytree(FIXTURES / "huggingface/checkpoint-4", self.path("checkpoint-4"))
        remove(self.path("checkpoint-4/optimizer.pt"))
        self.place("checkpoint-4/pytorch_model_fsdp_0")
        self.place("checkpoint-4/optimizer_0")
        self.needs("checkpoint-4", "pytorch_model_fsdp_0", "optimizer_0/.metadata")
