import json
import os
import pickle
import shutil
import struct
import zipfile

from inspecting import FIXTURES, InspectCase, empty, flip, halve, kinds, remove, zero

SHARD = "model-00002-of-00003.safetensors"
INDEX = "model.safetensors.index.json"


def edit_header(path, change):
    content = path.read_bytes()
    (length,) = struct.unpack_from("<Q", content)
    header = json.loads(content[8 : 8 + length])
    change(header)
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + content[8 + length :])


class Safetensors(InspectCase):
    def test_says_that_only_the_structure_was_checked(self):
        for name, shards in [("single", 1), ("sharded", 3)]:
            folder = FIXTURES / "safetensors" / name
            (found,) = self.expect(folder, {None: []}, None, None)["checkpoints"]
            self.assertEqual((found["shards"], found["checked"]), (shards, "structure"))
            self.assertIn("only the structure was checked", self.ckptsim("inspect", folder).stdout)

    def test_damaged_files(self):
        for name, harm, kind in [
            (SHARD, remove, "missing"),
            (SHARD, empty, "truncated"),
            (SHARD, lambda path: os.truncate(path, path.stat().st_size - 1), "truncated"),
            (SHARD, lambda path: path.write_bytes(path.read_bytes() + b"x"), "corrupt"),
            (SHARD, lambda path: flip(path, 8), "corrupt"),
            (SHARD, lambda path: flip(path, 7), "corrupt"),
            (SHARD, zero, "corrupt"),
            (SHARD, lambda path: path.write_text("version https://git-lfs\n"), "missing"),
            (SHARD, lambda path: shutil.copy(next(path.parent.glob("*-00001-*")), path), "stale"),
            (INDEX, remove, "missing"),
            (INDEX, halve, "truncated"),
            (INDEX, lambda path: path.write_text("{}"), "corrupt"),
        ]:
            with self.subTest(name=name, kind=kind):
                folder = self.copy("safetensors/sharded")
                harm(folder / name)
                self.expect(folder, {None: [kind]}, None, None)

    def test_metadata_may_hold_any_text(self):
        path = self.copy("safetensors/single") / "model.safetensors"
        edit_header(path, lambda header: header.update(__metadata__={"tag": "a\0b"}))
        self.expect(path, {None: []}, None, None)

    def test_shards_that_state_different_steps(self):
        folder = self.copy("safetensors/sharded")
        for path, step in zip(sorted(folder.glob("*.safetensors")), ["20", "20", "10"]):
            edit_header(path, lambda header, step=step: header["__metadata__"].update(step=step))
        self.expect(folder, {None: ["mixed_versions"]}, None, None)

    def test_nothing_outside_is_read(self):
        folder = self.copy("safetensors/sharded")
        (folder / SHARD).rename(self.dir / SHARD)
        (folder / SHARD).symlink_to(self.dir / SHARD)
        self.expect(folder, {None: ["unreadable"]}, None, None)
        (folder / INDEX).write_text((folder / INDEX).read_text().replace(SHARD, f"../{SHARD}"))
        self.expect(folder, {None: ["corrupt"]}, None, None)

    def test_a_pipe_in_a_shard_s_place_does_not_block(self):
        folder = self.copy("safetensors/sharded")
        remove(folder / SHARD)
        os.mkfifo(folder / SHARD)
        self.expect(folder, {None: ["unreadable"]}, None, None)


class HuggingFace(InspectCase):
    def test_whole(self):
        report = self.expect(FIXTURES / "huggingface", {2: [], 4: []}, 4, 4)
        self.assertEqual((report["format"], report["warnings"]), ("huggingface", []))
        self.expect(FIXTURES / "huggingface/checkpoint-2", {2: []}, 2, 2)

    def test_trainer_takes_the_newest_whatever_is_in_it(self):
        def earlier(path):
            shutil.copy(path.parents[1] / "checkpoint-2" / path.name, path)

        for name, harm, kind in [
            ("trainer_state.json", remove, "missing"),
            ("trainer_state.json", halve, "truncated"),
            ("trainer_state.json", earlier, "mixed_versions"),
            ("model.safetensors", remove, "missing"),
            ("model.safetensors", lambda path: path.rename(f"{path}.tmp"), "missing"),
            ("model.safetensors", halve, "truncated"),
            ("model.safetensors", earlier, "stale"),
            ("optimizer.pt", remove, "missing"),
            ("optimizer.pt", earlier, "stale"),
            ("optimizer.pt", lambda path: flip(path, 200), "corrupt"),
            ("scheduler.pt", remove, "missing"),
            ("rng_state.pth", empty, "truncated"),
            ("config.json", empty, "truncated"),
            ("generation_config.json", zero, "corrupt"),
        ]:
            with self.subTest(name=name, kind=kind):
                folder = self.copy("huggingface")
                harm(folder / "checkpoint-4" / name)
                self.expect(folder, {2: [], 4: [kind]}, 4, 2)

    def test_every_rank_has_its_generator(self):
        for ranks, problems in [("012", []), ("02", ["missing"]), ("01", ["missing"])]:
            folder = self.copy("huggingface")
            for name, present in [("checkpoint-2", "012"), ("checkpoint-4", ranks)]:
                for rank in present:
                    shutil.copy(folder / name / "rng_state.pth", folder / name / f"rng_state_{rank}.pth")
                remove(folder / name / "rng_state.pth")
            self.expect(folder, {2: [], 4: problems}, 4, 2 if problems else 4)

    def test_an_empty_newest_folder(self):
        folder = self.copy("huggingface")
        (folder / "checkpoint-10").mkdir()
        report = self.inspect(folder, status=1)
        self.assertEqual((report["resume_from"], report["safe_from"]), (10, 4))

    def test_a_loss_of_nan_is_no_damage(self):
        folder = self.copy("huggingface")
        state = {"global_step": 4, "log_history": [{"loss": float("nan"), "x": -float("inf")}]}
        (folder / "checkpoint-4/trainer_state.json").write_text(json.dumps(state))
        self.expect(folder, {2: [], 4: []}, 4, 4)

    def test_a_shard_that_never_changed_may_be_frozen(self):
        folder = self.copy("huggingface")
        for checkpoint in folder.iterdir():
            remove(checkpoint / "model.safetensors")
            shutil.copytree(FIXTURES / "safetensors/sharded", checkpoint, dirs_exist_ok=True)
        # This optimizer trains the whole model. One that keeps no momentum does not show that.
        self.expect(folder, {2: [], 4: ["stale"] * 3}, 4, 2)
        for checkpoint in folder.iterdir():
            with zipfile.ZipFile(checkpoint / "optimizer.pt", "w") as archive:
                archive.writestr("archive/data.pkl", pickle.dumps({"state": {}}, 2))
                archive.writestr("archive/version", "3\n")
        warnings = self.expect(folder, {2: [], 4: []}, 4, 4)["warnings"]
        self.assertEqual([w["kind"] for w in warnings if "model" in w["file"]], ["stale"] * 3)


class Torch(InspectCase):
    def test_whole(self):
        report = self.expect(FIXTURES / "torch/steps", {10: [], 20: []}, 20, 20)
        self.assertEqual(report["format"], "torch")
        self.assertEqual(report["checkpoints"][0]["checked"], "checksums")

    def test_damaged(self):
        for harm, kind in [
            (halve, "truncated"),
            (empty, "truncated"),
            (zero, "corrupt"),
            (lambda path: flip(path, 200), "corrupt"),
        ]:
            folder = self.copy("torch/steps")
            harm(folder / "step-20.pt")
            self.expect(folder, {10: [], 20: [kind]}, 20, 10)

    def test_directory_fields_that_no_crc_covers(self):
        for field, offset in [("signature", 1), ("disk", 34), ("is a folder", 38)]:
            with self.subTest(field):
                path = self.copy("torch/steps") / "step-20.pt"
                flip(path, path.read_bytes().rindex(b"PK\1\2") + offset)
                self.expect(path, {20: ["corrupt"]}, 20, None)

    def test_a_copy_of_an_earlier_save(self):
        folder = self.copy("torch/steps")
        shutil.copy(folder / "step-20.pt", folder / "step-30.pt")
        self.expect(folder, {10: [], 20: [], 30: ["stale"]}, 30, 20)

    def test_a_file_that_the_save_before_has(self):
        folder = self.copy("torch/steps")
        shutil.copy(FIXTURES / "torch/kinds/module.pt", folder / "optimizer-10.pt")
        self.expect(folder, {10: [], 20: ["missing"]}, 20, 10)

    def test_a_file_that_only_its_namesakes_identify(self):
        for harm, kind in [(empty, "truncated"), (zero, "corrupt")]:
            folder = self.copy("torch/steps")
            for path in list(folder.iterdir()):
                path.rename(path.with_suffix(".tar"))
            harm(folder / "step-20.tar")
            self.expect(folder, {10: [], 20: [kind]}, 20, 10)

    def test_a_link_to_nothing(self):
        folder = self.copy("torch/steps")
        (folder / "latest").symlink_to("step-30.pt")
        self.expect(folder, {10: [], 20: []}, 20, 20, own=["dangling"])

    def test_the_files_beside_the_weights(self):
        for name, harm, problems, warnings in [
            ("counters.json", halve, ["truncated"], []),
            ("extras.dat", empty, ["truncated"], []),
            ("extras.dat", remove, [], ["missing"]),
            ("lines.json", os.utime, [], []),
        ]:
            folder = self.copy("torch/steps")
            for step in (10, 20):
                self.write(f"copy/step-{step}/counters.json", json.dumps({"step": step}))
                self.write(f"copy/step-{step}/extras.dat", "anything")
                self.write(f"copy/step-{step}/lines.json", "{}\n{}\n")
                (folder / f"step-{step}.pt").rename(folder / f"step-{step}/model.pt")
            harm(folder / "step-20" / name)
            report = self.expect(folder, {10: [], 20: problems}, 20, 10 if problems else 20)
            self.assertEqual(kinds(report["warnings"]), warnings)

    def test_what_cannot_be_checked_is_not_called_intact(self):
        self.expect(FIXTURES / "torch/kinds/legacy.pt", {None: []}, None, None)
        (found,) = self.inspect(FIXTURES / "torch/kinds/no-crc.pt")["checkpoints"]
        self.assertEqual(found["checked"], "structure")

    def test_tensors(self):
        self.assertEqual(
            self.tensors(FIXTURES / "torch/kinds/protocol.pt"),
            {"mask": ("BOOL", [5], None), "weight": ("F32", [2, 3], None)},
        )
        listed = self.tensors(FIXTURES / "torch/steps")
        self.assertEqual(listed["model/0.weight"], ("F32", [3, 4], None))
        self.assertEqual(listed["optimizer/state/0/exp_avg"], ("F32", [3, 4], None))

    def repack(self, name, **members):
        with zipfile.ZipFile(FIXTURES / "torch/steps/step-20.pt") as original:
            with zipfile.ZipFile(self.dir / name, "w", zipfile.ZIP_DEFLATED) as copy:
                for member in original.namelist():
                    stem = member.split("/", 1)[1].replace(".", "_").replace("/", "_")
                    content = members.get(stem, original.read(member))
                    if content is not None:
                        copy.writestr(member, content)
        return self.dir / name

    def test_deflated(self):
        path = self.repack("model.pt")
        self.assertEqual(self.tensors(path), self.tensors(FIXTURES / "torch/steps"))
        flip(path, 100)
        self.expect(path, {None: ["corrupt"]}, None, None)

    def test_a_pickle_is_never_run(self):
        path = self.repack("model.pt", data_pkl=b"\x80\x02cos\nmkdir\nX\x03\0\0\0ran\x85R.")
        self.assertEqual(self.tensors(path), {})
        self.assertFalse((self.dir / "ran").exists())

    def test_zip64(self):
        """The two ends of a real file of over 4 GiB, and a hole where its zeros were."""
        ends = json.loads((FIXTURES / "torch/zip64.json").read_text())
        head, tail = bytes.fromhex(ends["head"]), bytes.fromhex(ends["tail"])
        with open(self.dir / "big.pt", "wb") as file:
            file.write(head)
            file.seek(ends["size"] - len(tail))
            file.write(tail)
        self.assertEqual(
            self.tensors("big.pt"),
            {"after": ("F32", [4], None), "big": ("U8", [2**32 + 64], None)},
        )
