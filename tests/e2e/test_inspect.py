"""What inspect does whatever the format."""

import os
import pty
import random
import shutil
import subprocess
import zipfile

from harness import CKPTSIM
from inspecting import FIXTURES, InspectCase, flip, halve, kinds

SHARDED = FIXTURES / "tensorflow/sharded"


class Command(InspectCase):
    def test_nothing_recognised(self):
        self.write("notes/readme.txt", "hello")
        for path in ["notes", "notes/readme.txt", "absent"]:
            self.assertIn(path, self.ckptsim("inspect", path, status=2).stderr)

    def test_the_folder_above_will_do_if_there_is_no_doubt(self):
        folder = self.copy("tensorflow/sharded")
        self.assertEqual(self.inspect(".")["path"], str(folder.resolve()))
        shutil.copytree(folder, self.dir / "other")
        self.assertIn("try copy or other", self.ckptsim("inspect", ".", status=2).stderr)

    def test_report_for_a_person(self):
        folder = self.copy("tensorflow/sharded")
        halve(folder / "model.ckpt-30.data-00001-of-00002")
        text = self.ckptsim("inspect", folder, status=1).stdout
        self.assertIn("data-00001-of-00002 is cut short: it has 848 of 1696 bytes", text)
        self.assertIn("TensorFlow would resume from model.ckpt-30, which is damaged", text)
        self.assertIn("safe to resume from model.ckpt-20", text)

    def test_it_only_reads(self):
        folder = self.copy("huggingface")
        halve(folder / "checkpoint-4/model.safetensors")

        def snapshot():
            return {path: path.stat().st_ctime_ns for path in [folder, *folder.rglob("*")]}

        before = snapshot()
        self.inspect(folder, "--tensors", status=1)
        self.assertEqual(snapshot(), before)

    def test_names_cannot_steer_the_terminal(self):
        shutil.copy(FIXTURES / "torch/kinds/module.pt", self.dir / os.fsdecode(b"\x1b[2J\xff.pt"))
        self.assertIn("\\x1b[2J", self.ckptsim("inspect", ".").stdout)
        self.assertEqual(self.inspect(".")["resume_checkpoint"], "\x1b[2J\ufffd.pt")

    def test_a_second_format_in_the_folder_is_mentioned(self):
        folder = self.copy("tensorflow/sharded")
        shutil.copy(FIXTURES / "torch/steps/step-10.pt", folder)
        (warning,) = self.inspect(folder)["warnings"]
        self.assertIn("--format torch", warning["detail"])
        self.assertEqual(self.verdicts(self.inspect(folder, "--format", "torch")), {10: []})
        self.assertEqual(kinds([warning]), ["unreadable"])


class LargeFile(InspectCase):
    """Large enough to be read ahead, through more blocks than are in flight at once."""

    SIZE = 21 * 2**20 + 123

    def setUp(self):
        super().setUp()
        self.path = shutil.copy(FIXTURES / "torch/kinds/module.pt", self.dir / "model.pt")
        with zipfile.ZipFile(self.path, "a") as archive:
            archive.writestr("module/data/9", random.Random(1).randbytes(self.SIZE))

    def test_no_block_is_skipped(self):
        self.expect(self.path, {None: []}, None, None)
        for at in [2**21 - 1, 2**24, self.SIZE]:
            flip(self.path, at)
            self.expect(self.path, {None: ["corrupt"]}, None, None)
            flip(self.path, at)

    def test_a_terminal_gets_a_progress_line(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        command = [CKPTSIM, "inspect", self.path]
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
        os.write(theirs, b"\n")  # so that the read cannot block
        self.assertIn(b"% of model.pt", os.read(ours, 4096))
        self.assertEqual(self.ckptsim("inspect", self.path).stderr, "")


class Diff(InspectCase):
    def test_sharding_and_format_make_no_difference(self):
        for other in ["tensorflow/by-columns", "tensorflow/moved", "safetensors/single"]:
            self.assertEqual(self.inspect(SHARDED, "--diff", FIXTURES / other)["same"], 4)
        one_file = FIXTURES / "huggingface/checkpoint-4"
        found = self.differences(one_file, FIXTURES / "safetensors/sharded", 1)
        self.assertEqual(set(found.values()), {"only_in_first"})
        self.assertEqual([name for name in found if ":" not in name], [])  # none of the model's

    def test_names_the_tensors_that_training_changed(self):
        self.assertEqual(
            self.differences(SHARDED / "model.ckpt-20", FIXTURES / "tensorflow/by-columns", 1),
            {"dense/bias": "values", "dense/kernel": "values", "embedding": "values"},
        )

    def test_one_bit_and_two_swapped_values(self):
        path = self.copy("safetensors/single") / "model.safetensors"
        whole = path.read_bytes()
        flip(path)
        self.assertEqual(self.differences(SHARDED, path, 1), {"embedding": "values"})
        path.write_bytes(whole[:-8] + whole[-4:] + whole[-8:-4])
        self.assertEqual(self.differences(SHARDED, path, 1), {"embedding": "values"})

    def test_names_types_and_shapes(self):
        path = self.copy("safetensors/single") / "model.safetensors"
        content = path.read_bytes().replace(b"[6,4]", b"[4,6]").replace(b"I64", b"U64")
        path.write_bytes(content.replace(b"dense/bias", b"dense/beta"))
        expected = {
            "dense/beta": "only_in_second",
            "dense/bias": "only_in_first",
            "dense/kernel": "shape",
            "frozen": "dtype",
        }
        self.assertEqual(self.differences(SHARDED, path, 1), expected)

    def test_damaged_checkpoints_are_never_the_same(self):
        folder = self.copy("tensorflow/sharded")
        flip(folder / "model.ckpt-30.index", 40)
        self.assertFalse(self.inspect(folder, "--diff", folder, status=1)["first"]["intact"])

    def test_torch_compares_by_value(self):
        zipped = FIXTURES / "frameworks/torch-values"
        legacy = FIXTURES / "frameworks/torch-values-legacy"
        self.assertEqual(self.differences(zipped, legacy, 0), {})
        report = self.inspect(zipped / "step-2.pt", "--diff", legacy, status=1)
        found = {difference["name"]: difference for difference in report["differences"]}
        self.assertEqual(found["step"]["detail"], "2, then 4")
        for name in ("grid", "transposed", "strided", "expanded", "bf16", "numpy/big_endian"):
            self.assertEqual(found[name]["largest"], 2, name)
