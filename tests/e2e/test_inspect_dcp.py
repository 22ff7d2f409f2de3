import json
import shutil

from inspecting import FIXTURES, InspectCase, empty, flip, halve, kinds, remove, zero

SHARDED, BY_RANK, ZSTD = (f"frameworks/dcp-{name}" for name in ("sharded", "rank-metadata", "zstd"))
WHOLE = {2: [], 4: []}


def replace(path, old, new):
    """Changes the first place that has `old`."""
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))


def make_stale(path):
    shutil.copy(path.parents[1] / "step-2" / path.name, path)


class DcpCase(InspectCase):
    def expect_damage(self, folder, kind, file):
        report = self.expect(folder, {2: [], 4: [kind]}, 4, 2)
        (problem,) = report["checkpoints"][-1]["problems"]
        self.assertEqual(problem["file"], f"step-4/{file}")
        return problem["detail"]


class Whole(DcpCase):
    def test_folders(self):
        for fixture, shards in [(SHARDED, 2), (BY_RANK, 2), (ZSTD, 1)]:
            with self.subTest(fixture):
                report = self.expect(FIXTURES / fixture, WHOLE, 4, 4)
                newest = report["checkpoints"][-1]
                self.assertEqual((report["format"], report["warnings"]), ("dcp", []))
                self.assertEqual((newest["shards"], newest["checked"]), (shards, "checksums"))
                files = (FIXTURES / fixture / "step-4").iterdir()
                self.assertEqual(newest["size"], sum(path.stat().st_size for path in files))
                self.expect(FIXTURES / fixture / "step-2", {2: []}, 2, 2)

    def test_parts_are_what_the_loader_gives(self):
        truth = json.loads((FIXTURES / f"{SHARDED}.json").read_text())["saves"]["step-4"]["parts"]
        for fixture in (SHARDED, BY_RANK, ZSTD):
            newest = self.inspect(FIXTURES / fixture, "--tensors")["checkpoints"][-1]
            listed = newest["tensors"] + newest["values"]
            parts = {part["name"]: part for part in listed}
            self.assertEqual((parts.keys(), len(listed)), (truth.keys(), len(truth)))
            for name, value in truth.items():
                if isinstance(value, dict):
                    self.assertEqual(parts[name]["shape"], value["shape"], name)
                else:
                    self.assertEqual(float(parts[name]["value"]), value, name)
            self.assertEqual(parts["by_columns"]["dtype"], "BF16")

    def test_values_are_equal_whatever_the_ranks_and_the_compression(self):
        for other in (BY_RANK, ZSTD):
            report = self.inspect(FIXTURES / SHARDED, "--diff", FIXTURES / other)
            self.assertEqual(report["same"], 12)
            found = self.differences(FIXTURES / SHARDED, FIXTURES / other / "step-2", 1)
            self.assertEqual((len(found), set(found.values())), (12, {"values"}))

    def test_objects_are_read_as_values(self):
        report = self.inspect(FIXTURES / ZSTD / "step-2", "--diff", FIXTURES / BY_RANK, status=1)
        details = {found["name"]: found["detail"] for found in report["differences"]}
        self.assertEqual(details["step"], "2, then 4")

    def test_leftovers_of_a_save_over_an_older_one(self):
        folder = self.copy(SHARDED)
        (folder / "step-4/.metadata.tmp").touch()
        (folder / "step-4/__2_0.distcp").write_bytes(b"no longer listed")
        self.assertEqual(kinds(self.expect(folder, WHOLE, 4, 4)["warnings"]), ["leftover"])


class Damaged(DcpCase):
    def test_data(self):
        for fixture, file in [(SHARDED, "__1_0"), (BY_RANK, "__1_0"), (ZSTD, "__0_0")]:
            for harm, kind in [
                (remove, "missing"),
                (empty, "truncated"),
                (halve, "truncated"),
                (zero, "corrupt"),
                (lambda path: flip(path, 65), "corrupt"),
            ]:
                with self.subTest(fixture, kind=kind):
                    folder = self.copy(fixture)
                    harm(folder / f"step-4/{file}.distcp")
                    self.expect_damage(folder, kind, f"{file}.distcp")

    def test_stale_data(self):
        for fixture in (SHARDED, BY_RANK):
            for file in ("step-4/__0_0.distcp", "step-4/__1_0.distcp"):
                folder = self.copy(fixture)
                make_stale(folder / file)
                report = self.inspect(folder, status=1)
                problem = report["checkpoints"][-1]["problems"][0]
                self.assertEqual((problem["kind"], problem["file"], report["safe_from"]), ("stale", file, 2))

    def test_ranks_that_disagree_about_the_step(self):
        folder = self.copy(BY_RANK)
        make_stale(folder / "step-4/__1_0.distcp")
        self.expect(folder / "step-4", {4: ["stale"]}, 4, None)

    def test_a_changed_value_which_the_loader_takes(self):
        folder = self.copy(SHARDED)
        replace(folder / "step-4/__1_0.distcp", b"\0\0\x04\x42", b"\0\0\x05\x42")  # 33.0
        self.assertIn("'by_rows'", self.expect_damage(folder, "corrupt", "__1_0.distcp"))

    def test_metadata(self):
        for fixture, file in [(SHARDED, ".metadata"), (BY_RANK, "__0.metadata"), (BY_RANK, "__1.metadata")]:
            for harm, kind in [(remove, "missing"), (empty, "truncated"), (halve, "truncated"), (zero, "corrupt")]:
                with self.subTest(file, kind=kind):
                    folder = self.copy(fixture)
                    harm(folder / "step-4" / file)
                    self.expect_damage(folder, kind, file)

    def test_metadata_that_contradicts_itself(self):
        for old, new, kind in [
            (b"K\x05K\x06\x86", b"K\x06K\x06\x86", "missing"),  # A row that no chunk holds.
            (b"K\x05K\x06\x86", b"K\x04K\x06\x86", "corrupt"),  # A chunk beyond the end.
            (b"model.0.bias", b"model.0.bian", "corrupt"),
            (b"ChunkStorageMetadata", b"ChunkStorageMetadatc", "corrupt"),
            (b"__1_0.distcp", b"../_0.distcp", "corrupt"),
        ]:
            with self.subTest(new):
                folder = self.copy(SHARDED)
                replace(folder / "step-4/.metadata", old, new)
                self.expect_damage(folder, kind, ".metadata")

    def test_chunks_that_overlap(self):
        folder = self.copy(BY_RANK)
        path = folder / "step-4/__1.metadata"
        path.write_bytes(path.read_bytes().replace(b"K\x03K\x00\x86", b"K\x02K\x00\x86"))
        self.assertIn("overlap", self.expect_damage(folder, "corrupt", "__0.metadata"))

    def test_data_of_another_type_than_the_metadata_says(self):
        folder = self.copy(ZSTD)
        replace(folder / "step-4/.metadata", b"float32", b"float64")
        self.expect_damage(folder, "corrupt", "__0_0.distcp")

    def test_an_unknown_transform_is_not_damage(self):
        folder = self.copy(ZSTD)
        replace(folder / "step-4/.metadata", b"stream.zstd/1", b"stream.rot0/1")
        self.expect_damage(folder, "unreadable", ".metadata")

    def test_a_rank_that_left_nothing(self):
        folder = self.copy(BY_RANK)
        for path in list(folder.glob("step-4/__1*")):
            remove(path)
        self.assertIn("only part", self.expect_damage(folder, "missing", "__0.metadata"))

    def test_a_save_that_never_finished(self):
        folder = self.copy(SHARDED)
        (folder / "step-4/.metadata").rename(folder / "step-4/.metadata.tmp")
        self.assertIn("never finished", self.expect_damage(folder, "missing", ".metadata"))
        shutil.rmtree(folder / "step-4")
        (folder / "step-4").mkdir()
        self.expect_damage(folder, "missing", ".metadata")


class Layouts(DcpCase):
    def test_a_save_in_each_subfolder(self):
        folder = self.dir / "run"
        for step in ("step-2", "step-4"):
            for part in ("model", "optimizer"):
                shutil.copytree(FIXTURES / SHARDED / step, folder / step / part)
        self.expect(folder, WHOLE, 4, 4)
        self.expect(folder / "step-4", {4: []}, 4, 4)
        self.assertIn("optimizer:by_rows", self.tensors(folder))
        shutil.rmtree(folder / "step-4/optimizer")
        self.expect_damage(folder, "missing", "optimizer/.metadata")

    def test_the_scripts_own_files_are_checked_too(self):
        folder = self.copy(SHARDED)
        (folder / "step-4/rng.pt").touch()
        self.expect_damage(folder, "truncated", "rng.pt")
