"""Python's safetensors package reads a kept checkpoint, and finds the right values in it."""

import numpy as np
from harness import Case
from safetensors import safe_open

RATE = 0.25
SCENARIO = f"""
cluster: {{ps: 2, evaluator: false}}
model:
  tensors: {{dense/kernel: [12, 8], head/kernel: [8, 1], big: {{shape: [700, 1001], frozen: true}}}}
  tables: {{user: {{rows: 5000, dim: 4, prefill: 5000}}}}
train: {{steps: 2, optimizer: momentum, learning_rate: {RATE}, lr_decay: 0}}
checkpoint: {{every: 1}}
"""


class KeptShards(Case):
    def load(self, folder, step):
        """The whole state, with each table in the order of its ids."""
        paths = sorted((self.dir / folder).glob(f"**/step-{step}/*.safetensors"))
        self.assertTrue(paths)
        parts = {}
        for path in paths:
            with safe_open(path, "np") as shard:
                self.assertEqual(shard.metadata()["step"], str(step))
                for name in shard.keys():  # noqa: SIM118 (it is no dict)
                    parts.setdefault(name, []).append(shard.get_tensor(name))
        state = {name: np.concatenate(arrays) for name, arrays in parts.items()}
        order = np.argsort(state["user:ids"])
        return {name: x[order] if name.startswith("user") else x for name, x in state.items()}

    def test_the_values_follow_the_optimizer_whatever_the_sharding(self):
        path = self.write("job.yaml", SCENARIO)
        self.ckptsim("run", path, "--keep", "two")
        self.ckptsim("run", path, "--keep", "three", "--set", "cluster.ps=3")
        before, after, resharded = self.load("two", 1), self.load("two", 2), self.load("three", 2)
        self.assertEqual((after["big"].shape, after["big"].dtype), ((700, 1001), np.float32))
        np.testing.assert_array_equal(after["user:ids"], np.arange(5000))
        self.assertEqual(after.keys(), resharded.keys())
        for name, values in after.items():
            np.testing.assert_array_equal(values, resharded[name], name)

        # First values are uniform within 1 / sqrt(inputs).
        self.assertAlmostEqual(np.abs(after["big"]).max(), 700**-0.5, places=5)
        self.assertAlmostEqual(after["big"].std(), (3 * 700) ** -0.5, places=4)
        # A step subtracts the rate times the new momentum, from each row that it touches.
        for name in ["dense/kernel", "head/kernel", "user"]:
            touched = (after[f"{name}:momentum"] != before[f"{name}:momentum"]).any(axis=1)
            self.assertTrue(touched.any(), name)
            change = RATE * after[f"{name}:momentum"] * touched[:, None]
            np.testing.assert_allclose(after[name], before[name] - change, atol=1e-7, err_msg=name)
