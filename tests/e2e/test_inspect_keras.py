"""inspect on what Keras wrote, whole and damaged."""

import random
import shutil
import zipfile

from inspecting import FIXTURES, InspectCase, empty, flip, halve, kinds, remove, zero

KERAS = FIXTURES / "frameworks"
LATEST = "latest.weights.h5"
POSITION = "training_metadata.json"


class Keras(InspectCase):
    def outcome(self, folder):
        """Of a damaged folder: the files blamed, where Keras resumes, and where it safely could."""
        report = self.inspect(folder, status=1)
        problems = [p for c in report["checkpoints"] for p in c["problems"]] + report["problems"]
        self.assertNotIn("unreadable", kinds(problems))
        return [p["file"] for p in problems], report["resume_checkpoint"], report["safe_checkpoint"]

    def test_each_layout_holds_the_same_values(self):
        for name in ("keras", "keras-sharded", "keras-backup"):
            self.expect(KERAS / name, {2: [], 4: []}, resume=4, safe=4)
            found = self.differences(KERAS / "keras/epoch-2.keras", KERAS / name, name != "keras")
            # Only a model has its settings, and only a backup its place in the data.
            for key, kind in found.items():
                side = "first" if key.startswith("config.json/") else "second"
                self.assertTrue(key.startswith(("config.json/", "training_metadata.json:")), key)
                self.assertEqual(kind, f"only_in_{side}")
            found = self.differences(KERAS / "keras/epoch-1.keras", KERAS / name, 1)
            self.assertIn("layers/dense/vars/0", found)
            self.assertNotIn("optimizer/vars/1", found)

    def test_attributes_are_compared_but_not_the_names_that_keras_makes_up(self):
        first, second = sorted((FIXTURES / "hdf5").iterdir())
        report = self.inspect(first, "--diff", second, status=1)
        found = {each["name"]: each["detail"] for each in report["differences"]}
        self.assertEqual(set(found), {"@epoch", "@note", "vars/0@scale"})
        self.assertIn("1, then 2", found["@epoch"])
        self.assertEqual(report["same"], 2)

    def test_a_damaged_model(self):
        for damage in (empty, halve, zero, lambda path: flip(path, 15000)):
            folder = self.copy("frameworks/keras")
            damage(folder / "epoch-2.keras")
            expected = (["epoch-2.keras"], "epoch-2.keras", "epoch-1.keras")
            self.assertEqual(self.outcome(folder), expected)

    def test_a_model_without_weights(self):
        with zipfile.ZipFile(self.dir / "model.keras", "w") as archive:
            archive.writestr("config.json", "{}")
        self.assertEqual(self.outcome(self.dir / "model.keras")[0], ["model.keras"])

    def test_each_file_of_sharded_weights(self):
        for name in ("epoch-2.weights.json", "epoch-2_00001.weights.h5"):
            for damage in (remove, empty, halve, zero):
                folder = self.copy("frameworks/keras-sharded")
                damage(folder / name)
                expected = ([name], "epoch-2.weights.json", "epoch-1.weights.json")
                self.assertEqual(self.outcome(folder), expected)

    def test_a_backup_falls_back_only_from_weights_that_do_not_open(self):
        previous = f"{LATEST}.bkp"
        for name, damage, resume in (
            *((LATEST, damage, previous) for damage in (empty, halve, zero)),
            (LATEST, remove, None),
            *((POSITION, damage, LATEST) for damage in (remove, empty, halve, zero)),
            (POSITION, lambda path: shutil.copy(f"{path}.bkp", path), LATEST),
        ):
            folder = self.copy("frameworks/keras-backup")
            damage(folder / name)
            self.assertEqual(self.outcome(folder), ([name], resume, previous))

    def test_steps_order_saves_whose_names_do_not(self):
        folder = self.copy("frameworks/keras")
        (folder / "epoch-2.keras").rename(folder / "best.keras")
        self.assertEqual(self.inspect(folder)["resume_checkpoint"], "best.keras")

    def test_a_script_s_own_state_beside_the_model(self):
        def write(pattern):
            shutil.rmtree(self.dir / "run", ignore_errors=True)
            for epoch in (1, 2):
                model = self.dir / "run" / pattern.format(epoch=epoch, name="model.keras")
                model.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(KERAS / f"keras/epoch-{epoch}.keras", model)
                self.write("run/" + pattern.format(epoch=epoch, name="state.json"), f'{{"epoch": {epoch}}}')
            return self.dir / "run"

        self.expect(write("epoch_{epoch}_{name}"), {2: [], 4: []}, 4, 4)
        folder = write("epoch_{epoch}/{name}")
        self.expect(folder, {2: [], 4: []}, 4, 4)
        self.assertIn("state.json:epoch", self.differences(folder / "epoch_1", folder / "epoch_2", 1))
        for name in ("model.keras", "state.json"):
            for damage in (remove, empty, halve, zero):
                damage(write("epoch_{epoch}/{name}") / "epoch_2" / name)
                self.assertEqual(self.outcome(folder), ([f"epoch_2/{name}"], "epoch_2", "epoch_1"))

    def test_shards_in_a_folder_need_their_index(self):
        folder = shutil.copytree(KERAS / "keras-sharded", self.dir / "run/step-4", ignore=shutil.ignore_patterns("epoch-1*"))
        self.expect(folder.parent, {4: []}, 4, 4)
        remove(folder / "epoch-2.weights.json")
        self.assertEqual(self.outcome(folder.parent)[0], ["step-4/epoch-2.weights.json"])

    def test_without_libhdf5(self):
        without = {"CKPTSIM_LIBHDF5": str(self.dir / "absent.so")}
        folder = self.copy("frameworks/keras-backup")
        halve(folder / LATEST)
        report = self.json("inspect", folder, status=1, env=without)
        found = [kinds(checkpoint["problems"]) for checkpoint in report["checkpoints"]]
        self.assertEqual(found, [["unreadable"], ["truncated"]])
        self.assertIn("needs libhdf5", str(report))
        self.assertIsNone(report["safe_checkpoint"])
        report = self.json("inspect", KERAS / "keras", status=1, env=without)
        self.assertEqual(kinds(report["checkpoints"][-1]["problems"]), ["unreadable"])

    def test_a_temporary_name_is_no_checkpoint(self):
        folder = self.copy("frameworks/keras")
        (folder / "tmp-epoch-3.keras").write_bytes(b"PK")
        report = self.expect(folder, {2: [], 4: []}, resume=4, safe=4)
        self.assertEqual(kinds(report["warnings"]), ["leftover"])

    def test_broken_metadata_never_takes_inspect_down(self):
        whole = (KERAS / "keras-backup" / LATEST).read_bytes()
        used = [at for at, byte in enumerate(whole) if byte and at > 96]
        generator = random.Random(1)
        for number in range(30):
            content = bytearray(whole)
            for at in generator.sample(used, 8):
                content[at] = generator.randrange(256)
            (self.dir / f"save-{number}.weights.h5").write_bytes(content)
        report = self.inspect(self.dir, "--tensors", status=1)
        self.assertEqual(len(report["checkpoints"]), 30)
        self.assertGreater(sum(not save["intact"] for save in report["checkpoints"]), 15)
