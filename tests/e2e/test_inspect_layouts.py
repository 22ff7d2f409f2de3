"""Folders that are read through a preset's layout: ckptsim's own, and other systems'."""

import os
import shutil

from inspecting import FIXTURES, InspectCase, empty, flip, halve, kinds, remove, zero


def replace_with(source):
    return lambda path: shutil.copy(path.parent / source, path)


class FirstFormat(InspectCase):
    FOLDER = FIXTURES / "../checkpoint-format-1"
    SHARD = "shard-1-of-2.safetensors"

    def test_whole(self):
        report = self.expect(self.FOLDER, {20: []}, 20, 20)
        self.assertEqual((report["format"], report["warnings"]), ("ckptsim", []))
        listed = self.tensors(self.FOLDER)
        self.assertEqual(listed["dense/kernel"], ("F32", [3, 2], 20))
        self.assertEqual(listed["users"], ("F32", [7, 3], 22))

    def test_checksums_count_wherever_a_checkpoint_or_a_shard_is_put(self):
        folder = self.copy(self.FOLDER / "step-20")
        self.expect(folder, {20: []}, None, 20)
        flip(folder / self.SHARD)
        self.expect(folder, {20: ["corrupt"]}, None, None)
        self.expect(folder / self.SHARD, {None: ["corrupt"]}, None, None)

    def test_a_checkpoint_under_another_step_s_name(self):
        folder = self.copy(self.FOLDER)
        (folder / "step-20").rename(folder / "step-30")
        self.expect(folder, {30: ["stale"] * 3}, None, None)

    def test_a_link_out_is_not_followed(self):
        folder = self.copy(self.FOLDER)
        for name in [self.SHARD, "manifest.json"]:
            remove(folder / "step-20" / name)
            (folder / "step-20" / name).symlink_to(self.FOLDER / "step-20" / name)
        self.assertEqual(self.verdicts(self.inspect(folder, status=1)), {20: ["unreadable"] * 2})
