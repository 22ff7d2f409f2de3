"""The values that inspect reads, against those that each framework's own loader gave."""

import json
import math
import pickle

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

    def test_protocol_and_order_make_no_difference(self):
        loop = [1, "two"]
        loop.append(loop)
        state = {"big": -(2**100), "nan": math.nan, "raw": b"\0\xff", "text": "a\\\n\u20ac"}
        state |= {"set": {"x", 3}, "yes": True, (1, 2): [0.5, 2], "loop": loop}
        first, second = self.dir / "first/model.pt", self.dir / "second/model.pt"
        first.parent.mkdir()
        second.parent.mkdir()
        first.write_bytes(pickle.dumps(state, 5))
        for protocol in range(2, 6):
            second.write_bytes(pickle.dumps(dict(reversed(state.items())), protocol))
            self.assertEqual(self.differences(first, second, 0), {}, protocol)
        second.write_bytes(pickle.dumps(state | {"big": 1 - 2**100}, 2))
        self.assertEqual(self.differences(first, second, 1), {"big": "values"})
