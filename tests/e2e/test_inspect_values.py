"""The values that inspect reads, against those that each framework's own loader gave."""

import collections
import copy
import json
import math
import pickle
import random
import shutil
import struct
import zipfile

from inspecting import FIXTURES, InspectCase


class Values(InspectCase):
    def test_values_are_the_loaders(self):
        for name in ("torch-values", "torch-values-legacy"):
            truth = json.loads((FIXTURES / f"frameworks/{name}.json").read_text())
            saved = self.inspect(FIXTURES / "frameworks" / name, "--tensors")["checkpoints"][-1]
            listed = {part["name"]: part for part in saved["tensors"] + saved["values"]}
            for key, value in truth["saves"][truth["resumes_from"]]["parts"].items():
                if not isinstance(value, dict):
                    self.assertEqual(listed[key]["value"].replace('"', ""), self.text(value), key)
                elif "shape" in value and "sparse" not in key:
                    self.assertEqual(listed[key]["shape"], value["shape"], key)

    def text(self, value):
        return json.dumps(value, ensure_ascii=False).replace('\\"', "").replace('"', "")

    def test_an_empty_line_in_a_pickle_is_damage(self):
        for opcode in b"SFIL":
            (self.dir / "state.pkl").write_bytes(b"\x80\x02" + bytes([opcode]) + b"\n.")
            self.assertIn("state.pkl", self.ckptsim("inspect", "state.pkl", status=1).stdout)

    def test_protocol_and_order_make_no_difference(self):
        loop = [1, "two"]
        loop.append(loop)
        state = {"big": -(2**100), "nan": math.nan, "raw": b"\0\xff", "text": "a\\\n\u20ac"}
        state |= {"set": {"x", 3}, "yes": True, (1, 2): [0.5, 2], "loop": loop}
        first, second = self.dir / "first/model.pt", self.dir / "second/model.pt"
        first.parent.mkdir()
        second.parent.mkdir()
        first.write_bytes(pickle.dumps(state, 5))
        for protocol in range(6):
            second.write_bytes(pickle.dumps(dict(reversed(state.items())), protocol))
            self.assertEqual(self.differences(first, second, 0), {}, protocol)
        second.write_bytes(pickle.dumps(state | {"big": 1 - 2**100}, 2))
        self.assertEqual(self.differences(first, second, 1), {"big": "values"})

    def test_one_changed_value_makes_only_its_part_differ(self):
        draw = random.Random(14)
        state = {
            "count": draw.getrandbits(31),
            "wide": draw.getrandbits(127),
            "rate": draw.random(),
            "flag": True,
            "name": "adam",
            "order": [draw.getrandbits(32) for _ in range(40)],
            "groups": [{"betas": [draw.random(), draw.random()], "step": 3}],
        }
        changes = {
            bool: lambda value: not value,
            int: lambda value: value ^ 1 << draw.randrange(value.bit_length()),
            float: lambda value: math.nextafter(value, 2),
            str: lambda value: value + "w",
        }
        places = [[key] for key in ("count", "wide", "rate", "flag", "name")]
        places += [["order", draw.randrange(40)], ["groups", 0, "betas", 1], ["groups", 0, "step"]]
        writers = [("state.json", "state.json:", lambda value: json.dumps(value).encode())]
        writers += [("model.pt", "", lambda value, n=n: pickle.dumps(value, n)) for n in (0, 1, 4)]
        for file, prefix, write in writers:
            first = self.save("first", file, write(state))
            for place in places:
                holder = changed = copy.deepcopy(state)
                for key in place[:-1]:
                    holder = holder[key]
                holder[place[-1]] = changes[type(holder[place[-1]])](holder[place[-1]])
                name = "/".join(map(str, place[:-1] if isinstance(place[-1], int) else place))
                second = self.save("second", file, write(changed))
                self.assertEqual(self.differences(first, second, 1), {prefix + name: "values"})

    def save(self, folder, name, content):
        path = self.dir / folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        return path


class NothingIsLeftOut(InspectCase):
    def test_every_file_of_a_trainer_folder(self):
        original = FIXTURES / "frameworks/trainer-peft/checkpoint-4"
        found = self.differences(original.with_name("checkpoint-2"), original, 1)
        self.assertEqual(found["trainer_state.json:global_step"], "values")
        changed = self.copy("frameworks/trainer-peft") / "checkpoint-4"
        self.assertEqual(self.differences(original, changed, 0), {})
        (changed / "position.txt").write_text("batch 7")
        self.assertEqual(self.differences(original, changed, 1), {"position.txt": "only_in_second"})

    def test_the_optimizer_of_one_fsdp_save(self):
        saves = FIXTURES / "frameworks/dcp-sharded"
        for step in (2, 4):
            shutil.copytree(saves / "step-2", self.dir / f"step-{step}/pytorch_model_fsdp_0")
            shutil.copytree(saves / f"step-{step}", self.dir / f"step-{step}/optimizer_0")
        found = self.differences(self.dir / "step-2", self.dir / "step-4", 1)
        self.assertEqual(found["optimizer_0:by_rows"], "values")
        self.assertEqual({name.split(":")[0] for name in found}, {"optimizer_0"})

    def test_counters_beside_the_weights(self):
        paddle = FIXTURES / "paddle"
        found = self.differences(paddle / "checkpoint_0", paddle / "checkpoint_1", 1)
        self.assertEqual(found["trainer_0/step_id"], "values")
        changed = self.copy("frameworks/keras-backup")
        position = changed / "training_metadata.json"
        position.write_text(json.dumps(json.loads(position.read_text()) | {"batch": 9}))
        found = self.differences(FIXTURES / "frameworks/keras-backup", changed, 1)
        self.assertEqual(found, {"training_metadata.json:batch": "values"})

    def between(self, name, first, second, status=1):
        for side, content in (("first", first), ("second", second)):
            (self.dir / side).mkdir(exist_ok=True)
            (self.dir / side / name).write_bytes(content)
        return self.differences(self.dir / "first" / name, self.dir / "second" / name, status)

    def test_the_metadata_of_safetensors(self):
        def file(**metadata):
            weight = {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}
            header = json.dumps({"__metadata__": metadata, "w": weight}).encode()
            return struct.pack("<Q", len(header)) + header + struct.pack("<f", 1)

        found = self.between("model.safetensors", file(epoch="1", format="pt"), file(epoch="2"))
        self.assertEqual(found, {"__metadata__/epoch": "values"})

    def test_notes_on_a_state_dict_other_than_versions(self):
        def file(**notes):
            state = collections.OrderedDict(weight=1.5)
            state._metadata = {"": notes}
            return pickle.dumps(state)

        self.assertEqual(self.between("model.pt", file(version=1), file(version=2), 0), {})
        found = self.between("model.pt", file(version=1, seen=4), file(version=1, seen=5))
        self.assertEqual(found, {"_metadata/''/seen": "values"})

    def test_a_file_whose_values_cannot_be_listed(self):
        def file(number):
            return b"\x80\x02K" + bytes([number]) + b"\x85" * 300 + b"."

        self.assertEqual(self.between("model.pt", file(1), file(2)), {"(bytes)": "values"})

    def test_the_settings_and_assets_of_a_keras_model(self):
        with zipfile.ZipFile(FIXTURES / "frameworks/keras/epoch-2.keras") as model:
            members = {name: model.read(name) for name in model.namelist()}

        def file(beta, address, asset):
            config = json.loads(members["config.json"]) | {"shared_object_id": address}
            config["compile_config"]["optimizer"]["config"]["beta_1"] = beta
            with zipfile.ZipFile(self.dir / "scratch", "w") as model:
                for name, content in (members | {"config.json": json.dumps(config)}).items():
                    model.writestr(name, content)
                model.writestr("assets/words", asset, zipfile.ZIP_DEFLATED)
            return (self.dir / "scratch").read_bytes()

        found = self.between("model.keras", file(0.9, 1, "a"), file(0.8, 2, "b"))
        beta = "config.json/compile_config/optimizer/config/beta_1"
        self.assertEqual(found, {beta: "values", "assets/words": "values"})
