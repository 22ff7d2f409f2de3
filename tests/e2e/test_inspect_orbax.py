"""inspect on what Orbax wrote, whole and damaged, and on arrays whose chunks are known."""

import itertools
import json
import math
import random
import shutil
import struct

from inspecting import FIXTURES, InspectCase, empty, flip, halve, kinds, remove, zero

VARIANTS = ("orbax", "orbax-zarr3", "orbax-plain", "orbax-plain-zarr3", "orbax-deep")


def write_array(save, shape, chunks, value):
    """An item with the one array `w`, not compressed. Chunks are padded with -1 at the edges."""
    (save / "w").mkdir(parents=True)
    leaf = {"key_metadata": [{"key": "w"}], "value_metadata": {"value_type": "np.ndarray"}}
    (save / "_METADATA").write_text(json.dumps({"tree_metadata": {"w": leaf}}))
    plain = {"compressor": None, "fill_value": None, "order": "C", "dtype": "<i4"}
    (save / "w/.zarray").write_text(json.dumps({"shape": shape, "chunks": chunks, **plain}))
    for tile in itertools.product(*(range(math.ceil(s / c)) for s, c in zip(shape, chunks))):
        places = itertools.product(*(range(t * c, t * c + c) for t, c in zip(tile, chunks)))
        values = [value(at) if all(map(int.__lt__, at, shape)) else -1 for at in places]
        name = ".".join(map(str, tile))
        (save / "w" / name).write_bytes(struct.pack(f"<{len(values)}i", *values))


class Orbax(InspectCase):
    def expect_damage(self, folder, path):
        report = self.inspect(folder, status=1)
        self.assertEqual((report["resume_from"], report["safe_from"]), (4, 2))
        problems = report["checkpoints"][-1]["problems"]
        self.assertEqual([p["file"] for p in problems], [str(path.relative_to(folder))])
        self.assertIn(problems[0]["kind"], ("missing", "truncated", "corrupt"))

    def test_every_variant_holds_the_same_values(self):
        first = FIXTURES / "frameworks/orbax-uncommitted"
        for variant in VARIANTS:
            with self.subTest(variant):
                folder = FIXTURES / "frameworks" / variant
                self.expect(folder, {2: [], 4: []}, resume=4, safe=4)
                self.assertEqual(self.differences(first / "4", folder / "4", 0), {})
                self.assertEqual(len(self.differences(first / "2", folder, 1)), 6)

    def test_an_uncommitted_save_is_passed_over(self):
        folder = self.copy("frameworks/orbax-uncommitted")
        report = self.expect(folder, {2: [], 4: []}, resume=4, safe=4)
        self.assertEqual(kinds(report["warnings"]), ["leftover"])
        for step in "24":
            shutil.rmtree(folder / step)
        self.assertIsNone(self.inspect(folder, status=1)["resume_checkpoint"])

    def test_each_file_that_a_restore_needs(self):
        needed = {
            "orbax": ("_METADATA", "_sharding", "array_metadatas/*", "manifest.ocdbt", "d/*"),
            "orbax-deep": ("d/*",),
            "orbax-plain": ("table/.zarray", "table/0.0"),
            "orbax-plain-zarr3": ("table/zarr.json", "table/c/1/0"),
        }
        for variant, patterns in needed.items():
            folder = self.copy(f"frameworks/{variant}")
            for pattern, damage in itertools.product(patterns, (remove, empty, halve, zero)):
                with self.subTest(variant=variant, file=pattern, damage=damage.__name__):
                    (path,) = (folder / "4/default").glob(pattern)
                    whole = path.read_bytes()
                    damage(path)
                    try:
                        self.expect_damage(folder, path)
                    finally:
                        path.write_bytes(whole)

    def test_the_indexes_have_checksums(self):
        for variant, pattern, at in (
            ("orbax", "manifest.ocdbt", 30),
            ("orbax", "d/*", -1),
            ("orbax-plain-zarr3", "table/c/0/0", -1),
        ):
            folder = self.copy(f"frameworks/{variant}")
            (path,) = (folder / "4/default").glob(pattern)
            flip(path, at)
            self.expect_damage(folder, path)

    def test_a_lost_data_file_is_named(self):
        folder = self.copy("frameworks/orbax")
        data = max(folder.glob("4/default/ocdbt.process_0/d/*"), key=lambda p: p.stat().st_size)
        halve(data)
        self.expect_damage(folder, data)

    def test_a_save_that_lacks_its_commit_or_an_item(self):
        folder = self.copy("frameworks/orbax")
        (folder / "4/_CHECKPOINT_METADATA").write_text('{"init_timestamp_nsecs": 1}')
        self.expect_damage(folder, folder / "4/_CHECKPOINT_METADATA")
        for variant in ("orbax", "orbax-uncommitted"):
            folder = self.copy(f"frameworks/{variant}")
            shutil.rmtree(folder / "4/default")
            self.expect_damage(folder, folder / "4/default")
        (folder / "10").mkdir()
        self.expect(folder, {2: [], 4: ["missing"], 10: ["missing"]}, resume=10, safe=2)

    def test_a_step_from_the_save_before(self):
        for chunk in ("default/step/0", "default/moments.1/0"):
            folder = self.copy("frameworks/orbax-plain")
            shutil.copy(folder / "2" / chunk, folder / "4" / chunk)
            self.expect(folder, {2: [], 4: ["stale"]}, resume=4, safe=2)

    def test_another_number_may_stay_at_an_earlier_step(self):
        folder = self.copy("frameworks/orbax-plain")
        shutil.copy(folder / "2/default/step/0", folder / "4/default/step/0")
        for item in folder.glob("*/default"):
            (item / "step").rename(item / "best_step")
            tree = item / "_METADATA"
            tree.write_text(tree.read_text().replace('"step"', '"best_step"'))
        self.expect(folder, {2: [], 4: []}, resume=4, safe=4)

    def test_weights_that_are_all_zero(self):
        write_array(self.dir / "5", [4], [2], lambda at: 0)
        path = self.dir / "5/w/.zarray"
        path.write_text(path.read_text().replace("<i4", "<f4"))
        self.expect(self.dir, {5: ["corrupt"]}, resume=5, safe=None)

    def test_an_unknown_compression_is_not_damage(self):
        folder = self.copy("frameworks/orbax-plain")
        path = folder / "4/default/table/.zarray"
        path.write_text(path.read_text().replace("zstd", "blosc"))
        self.expect(folder, {2: [], 4: ["unreadable"]}, resume=4, safe=2)

    def test_any_grid_of_chunks_gives_the_same_array(self):
        generator = random.Random(1)
        for trial in range(12):
            shape = [generator.randint(1, 5) for _ in range(generator.randint(1, 3))]
            chunks = [generator.randint(1, 6) for _ in shape]
            last = tuple(size - 1 for size in shape)
            whole, tiled, changed = (self.dir / f"{name}{trial}" for name in "abc")

            def value(at):
                return sum(10**i * place for i, place in enumerate(at)) + 1

            write_array(whole, shape, shape, value)
            write_array(tiled, shape, chunks, value)
            write_array(changed, shape, chunks, lambda at, last=last: value(at) + (at == last))
            self.assertEqual(self.differences(whole, tiled, 0), {}, (shape, chunks))
            self.assertEqual(list(self.differences(whole, changed, 1)), ["w"], (shape, chunks))
