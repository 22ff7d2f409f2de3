"""What a script's checkpoint shows of itself, with no other save or only one to go by."""

import json
import shutil
import struct

from inspecting import FIXTURES, FRAMEWORKS, SystemCase, empty, remove, zero


def rate(calls):
    return 0.1 * 0.99**calls


def optimizer(updates, learning_rate):
    return {"state": {0: {"step": updates}}, "param_groups": [{"lr": learning_rate, "initial_lr": 0.1}]}


def scheduler(calls):
    return {"last_epoch": calls, "_last_lr": [rate(calls)]}


class LoneCase(SystemCase):
    def expect_blame(self, blamed=None, name="step-96"):
        self.check(name, None if blamed else name, {f"{name}/{file}": kind for file, kind in (blamed or {}).items()})


class Schedules(LoneCase):
    # The optimizer's and the scheduler's counts at a step.
    JOBS = {
        "plain": lambda step: (step, step),
        "accumulation": lambda step: (step // 16, step // 16),
        "accumulation, scheduled by batch": lambda step: (step // 16, step),
        "skipped steps": lambda step: (step - 3, step),
        "epochs": lambda step: (step, step // 20),
    }

    def write(self, optimizer_counts, scheduler_counts, suffix="", name="step-96"):
        self.weights(f"{name}/model.safetensors", optimizer_counts[0])
        self.save(f"{name}/optimizer{suffix}.pt", optimizer(optimizer_counts[0], rate(optimizer_counts[1])))
        self.save(f"{name}/scheduler{suffix}.pt", scheduler(scheduler_counts[1]))

    def test_the_learning_rate_shows_a_stale_file(self):
        for name, counts in self.JOBS.items():
            with self.subTest(name):
                self.write(counts(96), counts(96))
                self.expect_blame()
                for steps in [(96, 48), (48, 96)]:
                    self.write(*map(counts, steps))
                    (problem,) = self.inspect("run", status=1)["checkpoints"][0]["problems"]
                    self.assertEqual(problem["kind"], "mixed_versions")
                    self.assertRegex(problem["detail"], "optimizer.pt.*scheduler.pt|scheduler.pt.*optimizer.pt")

    def test_several_optimizers(self):
        self.write((96, 96), (96, 96), "_g")
        self.write((32, 32), (32, 32), "_d")
        self.expect_blame()
        self.write((32, 32), (16, 16), "_d")
        self.expect_blame({"scheduler_d.pt": "mixed_versions"})
        remove(self.path("step-96/scheduler_d.pt"))
        self.expect_blame()

    def test_chained_schedulers(self):
        self.write((96, 96), (96, 96))
        self.save("step-96/scheduler_first.pt", scheduler(95))
        self.save("step-96/scheduler.pt", scheduler(96) | {"_schedulers": [scheduler(10)]})
        self.expect_blame()

    def test_a_rate_that_is_set_by_hand(self):
        for name, calls in [("step-96", 0), ("step-96", 96), ("epoch-3", 2)]:
            self.start_over()
            self.write((96, 500), (96, calls), name=name)
            self.expect_blame(name=name)
        self.start_over()
        for step in (48, 96):
            self.write((step, 500 + step), (step, step // 20), name=f"step-{step}")
        self.expect_blame()

    def test_a_scheduler_without_its_optimizer(self):
        self.write((96, 96), (96, 96))
        remove(self.path("step-96/optimizer.pt"))
        self.check("step-96", None, {"step-96": "missing"})

    def test_a_step_behind_the_name_and_the_optimizer(self):
        self.write((96, 96), (96, 96))
        for state, blamed in [({"step": 95}, None), ({"step": 48, "epoch": 1}, None), ({"step": 48}, "meta.json")]:
            self.path("step-96/meta.json").write_text(json.dumps(state))
            self.expect_blame(blamed and {blamed: "mixed_versions"})


class Ranks(LoneCase):
    def write(self, ranks, **stated):
        self.start_over()
        self.weights("step-96/model.safetensors", 1)
        for rank in ranks:
            self.save(f"step-96/optim_rank{rank:02}.pt", optimizer(96, 0.1) | stated)

    def test_a_rank_is_missing(self):
        for ranks, stated, gone in [((0, 2), {}, 1), ((1, 2), {}, 0), ((0, 1), {"world_size": 3}, 2)]:
            self.write(ranks, **stated)
            self.expect_blame({f"optim_rank{gone:02}.pt": "missing"})

    def test_not_every_rank_need_save(self):
        for ranks, stated in [((0,), {"world_size": 2}), ((0, 8), {"world_size": 16}), ((0, 2, 4, 6), {}), ((16,), {})]:
            self.write(ranks, **stated)
            self.expect_blame()

    def test_a_rank_is_behind(self):
        self.write(range(3))
        self.save("step-96/optim_rank01.pt", optimizer(48, 0.1))
        self.expect_blame({"optim_rank01.pt": "mixed_versions"})

    def test_the_last_rank_of_dcp_wrote_nothing(self):
        for step in (2, 4):
            save = shutil.copytree(FRAMEWORKS / f"dcp-zstd/step-{step}", self.path(f"step-{step}"))
            (save / ".metadata").rename(save / "__0.metadata")
        self.expect_blame(name="step-4")
        first = self.path("step-2/__0.metadata").read_bytes()
        self.path("step-2/__1.metadata").write_bytes(first.replace(b"__0_0.distcp", b"__1_0.distcp"))
        shutil.copy(self.path("step-2/__0_0.distcp"), self.path("step-2/__1_0.distcp"))
        self.check("step-4", "step-2", {"step-4/__1.metadata": "missing"})


class OtherFiles(LoneCase):
    def test_text_is_no_pickle(self):
        self.weights("step-96/model.safetensors", 1)
        for text in ("checkpoint", "config:\n  rate: 1\n", "(none)"):
            self.path("step-96/notes").write_text(text)
            self.expect_blame()
        self.path("step-96/notes").write_text("(dp0\nVstep\n")
        self.expect_blame({"notes": "truncated"})

    def test_state_in_a_format_of_the_script_s_own(self):
        for harm, kind in [(remove, "missing"), (empty, "truncated"), (zero, "corrupt")]:
            for step in (48, 96):
                self.weights(f"step-{step}/model.safetensors", step)
                self.path(f"step-{step}/data_state.txt").write_text(f"row {step}")
            harm(self.path("step-96/data_state.txt"))
            self.check("step-96", "step-48", {"step-96/data_state.txt": kind})
        self.start_over()
        self.weights("step-96/model.safetensors", 1)
        self.path("step-96/rng_state.dat").write_text("anything")
        self.expect_blame({"rng_state.dat": "unreadable"})

    def test_weights_in_hdf5_beside_others(self):
        self.weights("step-96/model.safetensors", 1)
        path = shutil.copy(FIXTURES / "hdf5/save-1.weights.h5", self.path("step-96/tf_model.h5"))
        self.expect_blame()
        path.write_bytes(path.read_bytes()[:1000])
        self.expect_blame({"tf_model.h5": "truncated"})

    def test_a_file_cannot_be_frozen_if_the_optimizer_trains_it(self):
        def tensors(name, keys, value):
            places = {key: {"dtype": "F32", "shape": [2, 2], "data_offsets": [16 * i, 16 * i + 16]} for i, key in enumerate(keys)}
            header = json.dumps(places).encode()
            self.path(name).write_bytes(struct.pack("<Q", len(header)) + header + struct.pack("<f", value) * 4 * len(keys))

        for trained in (1, 2):
            for step in (48, 96):
                tensors(f"step-{step}/encoder.safetensors", ["w"], 1)
                tensors(f"step-{step}/decoder.safetensors", ["w"], step)
                tensors(f"step-{step}/optimizer.safetensors", [f"{i}.exp_avg" for i in range(trained)], step)
                self.save(f"step-{step}/scheduler.pt", {"last_epoch": step})
            blamed = {"step-96/encoder.safetensors": "stale"} if trained == 2 else None
            self.check("step-96", "step-48" if blamed else "step-96", blamed)
