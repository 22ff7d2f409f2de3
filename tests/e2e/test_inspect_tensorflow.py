import ctypes
import os
import shutil

from inspecting import FIXTURES, InspectCase, empty, flip, halve, kinds, remove, zero

SHARD = "model.ckpt-30.data-00001-of-00002"
WHOLE = {10: [], 20: [], 30: []}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def snappy(plain):
    out, size = ctypes.create_string_buffer(2 * len(plain) + 64), ctypes.c_size_t(2 * len(plain) + 64)
    library = ctypes.CDLL("libsnappy.so.1")
    assert library.snappy_compress(plain, ctypes.c_size_t(len(plain)), out, ctypes.byref(size)) == 0
    return out.raw[: size.value]


def masked_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32).to_bytes(4, "little")


def compress_index(path, compress=snappy):
    """Writes an index of one data block again, with every block compressed."""
    whole, out = path.read_bytes(), bytearray()
    low, high = whole[-48:-46]  # The meta block starts where the data block's trailer ends.
    one_restart = bytes([0, 0, 0, 0, 1, 0, 0, 0])

    def add(stored):
        handle = varint(len(out)) + varint(len(stored))
        out.extend(stored + b"\1" + masked_crc32c(stored + b"\1"))
        return handle

    data = add(compress(whole[: low - 128 + 128 * high - 5]))
    meta = add(snappy(one_restart))
    index = add(snappy(bytes([0, 1, len(data), 255]) + data + one_restart))
    path.write_bytes(out + (meta + index).ljust(40, b"\0") + whole[-8:])


class Bundles(InspectCase):
    def test_whole_folders(self):
        report = self.expect(FIXTURES / "tensorflow/sharded", WHOLE, 30, 30)
        newest = report["checkpoints"][-1]
        self.assertEqual(report["format"], "tensorflow")
        self.assertEqual((newest["shards"], newest["checked"]), (2, "checksums"))
        files = FIXTURES.glob("tensorflow/sharded/model.ckpt-30.*")
        self.assertEqual(newest["size"], sum(path.stat().st_size for path in files))
        self.expect(FIXTURES / "tensorflow/by-columns", {30: []}, 30, 30)
        self.expect(FIXTURES / "tensorflow/manager", {2: [], 3: []}, 3, 3)

    def test_tensorflow_takes_a_damaged_shard_where_the_save_before_is_safe(self):
        for harm, kind in [
            (remove, "missing"),
            (halve, "truncated"),
            (empty, "truncated"),
            (flip, "corrupt"),
            (zero, "corrupt"),
            (lambda path: shutil.copy(path.with_name(SHARD.replace("30", "20")), path), "stale"),
        ]:
            with self.subTest(kind):
                folder = self.copy("tensorflow/sharded")
                harm(folder / SHARD)
                report = self.expect(folder, {**WHOLE, 30: [kind]}, 30, 20)
                (problem,) = report["checkpoints"][-1]["problems"]
                self.assertEqual((problem["file"], problem["shard"]), (SHARD, 1))

    def test_damaged_index(self):
        for harm, kind in [(halve, "truncated"), (lambda path: flip(path, 40), "corrupt")]:
            folder = self.copy("tensorflow/sharded")
            harm(folder / "model.ckpt-30.index")
            self.expect(folder, {**WHOLE, 30: [kind]}, 30, 20)

    def test_compressed_index(self):
        folder = self.copy("tensorflow/sharded")
        compress_index(folder / "model.ckpt-30.index")
        self.expect(folder, WHOLE, 30, 30)
        self.assertEqual(self.tensors(folder), self.tensors(FIXTURES / "tensorflow/sharded"))
        self.assertEqual(self.differences(folder, FIXTURES / "tensorflow/sharded", 0), {})
        flip(folder / SHARD)
        self.expect(folder, {**WHOLE, 30: ["corrupt"]}, 30, 20)

    def test_an_index_that_does_not_decompress(self):
        for compress in (lambda plain: snappy(plain)[:-3], lambda _: varint(2**31) + b"\0a"):
            folder = self.copy("tensorflow/sharded")
            compress_index(folder / "model.ckpt-30.index", compress)
            self.expect(folder, {**WHOLE, 30: ["corrupt"]}, 30, 20)

    def test_without_the_newest_index_tensorflow_starts_over(self):
        folder = self.copy("tensorflow/sharded")
        remove(folder / "model.ckpt-30.index")
        self.expect(folder, {**WHOLE, 30: ["missing"]}, None, 20, own=["dangling"])

    def test_an_earlier_checkpoint_under_a_later_name(self):
        folder = self.copy("tensorflow/sharded")
        for path in folder.glob("model.ckpt-20.*"):
            shutil.copy(path, path.with_name(path.name.replace("-20.", "-30.")))
        self.expect(folder, {**WHOLE, 30: ["stale"]}, 30, 20)

    def test_a_prefix_names_one_checkpoint(self):
        folder = self.copy("tensorflow/sharded")
        flip(folder / SHARD)
        self.expect(folder / "model.ckpt-20", {20: []}, 20, 20)
        self.expect(folder / "model.ckpt-30", {30: ["corrupt"]}, 30, None)

    def test_leftovers_are_warnings(self):
        folder = self.copy("tensorflow/sharded")
        (folder / f"model.ckpt-40_temp_{'a' * 32}").mkdir()
        (folder / "model.ckpt-50_temp").mkdir()
        (folder / "checkpoint.tmp12ab").touch()
        self.assertEqual(kinds(self.expect(folder, WHOLE, 30, 30)["warnings"]), ["leftover"] * 3)

    def test_slices_are_listed_as_one_tensor(self):
        expected = {
            "dense/bias": ("F32", [4], None),
            "dense/kernel": ("F32", [6, 4], None),
            "embedding": ("F32", [200, 4], None),
            "frozen": ("I64", [3], None),
        }
        self.assertEqual(self.tensors(FIXTURES / "tensorflow/by-columns"), expected)


class StateFile(InspectCase):
    def pointing_at(self, path):
        folder = self.copy("tensorflow/sharded")
        (folder / "checkpoint").write_text(f'model_checkpoint_path: "{path}"\n')
        return folder

    def test_it_is_followed_even_to_an_older_checkpoint(self):
        self.expect(self.pointing_at("model.ckpt-10"), WHOLE, 10, 30)

    def test_repeated_fields_as_lists(self):
        folder = self.copy("tensorflow/sharded")
        for text, warnings, own in [
            ('all_model_checkpoint_paths: ["model.ckpt-20" , \'gone\'\n]', ["dangling"], []),
            ("all_model_checkpoint_paths: [ ] all_model_checkpoint_timestamps:[1.5,2]", [], []),
            ('all_model_checkpoint_paths: ["model.ckpt-20",]\n', [], ["corrupt"]),
            ('all_model_checkpoint_paths: ["model.ckpt-20"', [], ["truncated"]),
            ("last_preserved_timestamp: [1.5]\n", [], ["corrupt"]),
        ]:
            with self.subTest(text):
                (folder / "checkpoint").write_text(f'model_checkpoint_path: "model.ckpt-30"\n{text}')
                report = self.expect(folder, WHOLE, None if own else 30, 30, own)
                self.assertEqual(kinds(report["warnings"]), warnings)

    def test_absolute_path(self):
        self.expect(self.pointing_at(self.dir / "copy/model.ckpt-30"), WHOLE, 30, 30)

    def test_absolute_path_through_a_link(self):
        os.symlink("copy", self.dir / "link")
        self.expect(self.pointing_at(self.dir / "link/model.ckpt-30"), WHOLE, 30, 30)

    def test_moved_folder(self):
        self.expect(FIXTURES / "tensorflow/moved", {20: [], 30: []}, None, 30, own=["moved"])

    def test_pointer_to_nothing(self):
        self.expect(self.pointing_at("model.ckpt-40"), WHOLE, None, 30, own=["dangling"])

    def test_a_checkpoint_outside_is_not_read(self):
        shutil.copytree(FIXTURES / "tensorflow/manager", self.dir / "other")
        self.expect(self.pointing_at("../other/ckpt-3"), WHOLE, None, 30, own=["dangling"])

    def test_a_path_that_is_not_utf8_makes_tensorflow_start_over(self):
        folder = self.pointing_at('model.ckpt-30"\nall_model_checkpoint_paths: "\\377')
        self.expect(folder, WHOLE, None, 30, own=["corrupt"])

    def test_damaged(self):
        for harm, kind in [(remove, "missing"), (empty, "truncated"), (zero, "corrupt")]:
            folder = self.copy("tensorflow/sharded")
            harm(folder / "checkpoint")
            self.expect(folder, WHOLE, None, 30, own=[kind])
