"""Folders that are read through a preset's layout: ckptsim's own, and other systems'."""

import os
import shutil
import struct

from inspecting import FIXTURES, InspectCase, empty, flip, halve, kinds, remove, zero


def replace_with(source):
    return lambda path: shutil.copy(path.parent / source, path)


class ElasticDL(InspectCase):
    SHARD = "version-20/variables-1-of-2.ckpt"

    def test_whole(self):
        report = self.expect(FIXTURES / "elasticdl", {10: [], 20: []}, 20, 20)
        self.assertEqual(report["checkpoints"][0]["checked"], "structure")
        self.expect(FIXTURES / "elasticdl/version-10", {10: []}, 10, 10)
        self.assertEqual(self.tensors(FIXTURES / "elasticdl")["embedding"], ("F32", [4, 2], 20))

    def test_it_counts_files_and_looks_into_none(self):
        for harm, kind, resume in [
            (remove, "missing", 10),
            (empty, "truncated", 20),
            (halve, "truncated", 20),
            (lambda path: os.truncate(path, 2), "truncated", 20),  # between two fields
            (zero, "corrupt", 20),
            (replace_with("../version-10/variables-1-of-2.ckpt"), "stale", 20),
            (lambda path: path.with_name("notes").touch(), "corrupt", 10),
        ]:
            with self.subTest(kind):
                folder = self.copy("elasticdl")
                harm(folder / self.SHARD)
                self.expect(folder, {10: [], 20: [kind]}, resume, 10)

    def test_shards_of_two_cluster_sizes(self):
        folder = self.copy("elasticdl")
        (folder / self.SHARD).rename(folder / self.SHARD.replace("of-2", "of-3"))
        self.expect(folder, {10: [], 20: ["mixed_versions", "missing"]}, 20, 10)

    def test_a_name_may_claim_any_number_of_shards(self):
        self.write("run/version-1/variables-0-of-999999999999.ckpt", "")
        self.expect("run", {1: ["truncated", "unreadable"]}, None, None)


class Singa(InspectCase):
    def test_the_workspace_will_do(self):
        self.assertEqual(self.expect(FIXTURES / "singa", {10: [], 20: []}, 20, 20)["format"], "singa")

    def test_it_takes_the_highest_step_whatever_its_state(self):
        for harm, kind in [
            (remove, "missing"),
            (empty, "truncated"),
            (halve, "truncated"),
            (replace_with("step10-worker1.bin"), "stale"),
        ]:
            with self.subTest(kind):
                folder = self.copy("singa/checkpoint")
                harm(folder / "step20-worker1.bin")
                self.expect(folder, {10: [], 20: [kind]}, 20, 10)

    def test_the_names_of_its_releases_have_no_suffix(self):
        folder = self.copy("singa/checkpoint")
        for path in list(folder.iterdir()):
            path.rename(path.with_suffix(""))
        self.assertEqual(self.expect(folder, {10: [], 20: []}, 20, 20)["format"], "singa")
        for harm, kind in [(halve, "truncated"), (remove, "missing")]:
            harm(folder / "step20-worker1")
            report = self.expect(folder, {10: [], 20: [kind]}, 20, 10)
            self.assertEqual(report["checkpoints"][-1]["problems"][0]["file"], "step20-worker1")

    def test_a_gap_among_the_workers(self):
        folder = self.copy("singa/checkpoint")
        for path in folder.glob("*-worker0.bin"):
            remove(path)
        self.expect(folder, {10: ["missing"], 20: ["missing"]}, 20, None)


class Paddle(InspectCase):
    def test_whole(self):
        report = self.expect(FIXTURES / "paddle", {10: [], 20: []}, 20, 20)
        self.assertEqual((report["resume_checkpoint"], report["warnings"]), ("checkpoint_1", []))

    def test_it_trusts_the_marker(self):
        for name, harm, problems, resume in [
            ("__model__/_SUCCESS", remove, ["missing"], 10),
            ("__model__/fc_0.w_0", remove, ["missing"], 20),
            ("__model__/fc_0.w_0", halve, ["truncated"], 20),
            ("__lookup_table__/emb_1", remove, ["missing"], 20),
            ("__lookup_table__/emb_1", empty, ["truncated"], 20),
            ("__lookup_table__", shutil.rmtree, ["missing", "missing"], 20),
            ("trainer_0/epoch_id", empty, ["truncated"], 20),
        ]:
            with self.subTest(name):
                folder = self.copy("paddle")
                harm(folder / "checkpoint_1" / name)
                self.expect(folder, {10: [], 20: problems}, resume, 10)

    def test_levels_of_detail_and_a_table_s_height_are_compared(self):
        original, changed = FIXTURES / "paddle", self.copy("paddle")
        variable, table = changed / "checkpoint_1/__model__/fc_0.w_0", changed / "checkpoint_1/__lookup_table__/emb_0"
        variable.write_bytes(struct.pack("<IQ4Q", 0, 1, 24, 0, 1, 3) + variable.read_bytes()[12:])
        table.write_bytes(table.read_bytes().replace(struct.pack("<q", 1000), struct.pack("<q", 2000)))
        found = self.differences(original, changed, 1)
        self.assertEqual(found, {"fc_0.w_0@lod": "only_in_second", "emb@height": "values"})

    def test_a_first_save_with_a_marker_and_no_table_parts(self):
        folder = self.copy("paddle")
        shutil.rmtree(folder / "checkpoint_1")
        for path in folder.glob("*/__lookup_table__/*"):
            remove(path)
        self.expect(folder, {10: ["missing"]}, 10, None)
        (folder / "checkpoint_0/__lookup_table__").rmdir()
        self.assertEqual(kinds(self.expect(folder, {10: []}, 10, 10)["warnings"]), ["missing"])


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
