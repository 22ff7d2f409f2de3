"""However a protocol divides the state between rows and files, a resume gets it all back."""

import json
import random
from typing import Any

from harness import Case

Json = dict[str, Any]

WEIGHTS = ["dense", "tables"]
OF_WEIGHTS = ["optimizer", "versions"]
COUNTERS = ["step", "schedule", "data", "generator"]
ITEMS = WEIGHTS + OF_WEIGHTS + COUNTERS
SHARD = "shard-{shard}-of-{shards}.safetensors"


def random_split(rng: random.Random) -> list[list[str]]:
    rows: list[list[str]] = [[] for _ in range(rng.randint(2, 5))]
    for item in ITEMS:
        rng.choice(rows).append(item)
    # Beside weights, slots and versions are of those weights alone, so each kind needs its own.
    dense, tables = (next(row for row in rows if kind in row) for kind in WEIGHTS)
    for item in OF_WEIGHTS:
        if (item in dense) != (item in tables):
            (tables if item in dense else dense).append(item)
    return [row for row in rows if row]


def atomic_with(files: list[Json], rng: random.Random) -> Json:
    """`atomic` with these files, each a name, a state and an actor, in a random order of rows."""
    save: list[Json] = []
    restore: list[Json] = []
    for number, file in enumerate(files):
        row = {"actor": file["actor"], "state": file["state"]}
        draft = "tmp-{unique}/" + file["name"]
        save.append({**row, "name": f"write-{number}", "op": "write", "path": draft})
        path = "{checkpoint}/" + file["name"]
        restore.append(
            {**row, "name": f"read-{number}", "op": "read", "path": path, "verify": "manifest"}
        )
    rng.shuffle(save)
    rng.shuffle(restore)
    save.insert(0, {"name": "fetch", "op": "gather"})
    save += [
        {"name": f"sync-{row['name']}", "op": "sync", "actor": row["actor"], "path": row["path"]}
        for row in save[1:]
    ]
    last_read = max((i + 1 for i, row in enumerate(restore) if row["actor"] == "chief"), default=0)
    restore.insert(rng.randint(last_read, len(restore)), {"name": "send", "op": "scatter"})
    return {
        "base": "atomic",
        "skip": ["save.write-shard", "save.sync-shard", "restore.read-shards"],
        "insert": [{**row, "before": "save.collect"} for row in save]
        + [{**row, "before": "restore.collect"} for row in restore],
    }


def random_protocol(rng: random.Random) -> Json:
    files = []
    for number, state in enumerate(random_split(rng)):
        by_param = number > 0 and not set(state) & set(COUNTERS) and rng.random() < 0.5
        name = f"{number}-{'{param}-' * by_param}{{shard}}" if number else SHARD
        files.append({"name": name, "state": state, "actor": rng.choice(["ps", "chief"])})
    return atomic_with(files, rng)


class SplitState(Case):
    def outcome(self, scenario: Json) -> Json:
        path = self.write("split.yaml", json.dumps({"cluster": {"evaluator": False}, **scenario}))
        report: Json = self.json("run", path, status=None)
        return report

    def resume(self, protocol: Json, optimizer: str = "adam", ps: int = 3) -> Json:
        """Saves on two ps, and resumes on `ps`."""
        return self.outcome(
            {
                "protocol": protocol,
                "train": {"optimizer": optimizer, "steps": 6},
                "checkpoint": {"every": 4},
                "launches": [
                    {"faults": [{"kill": "all", "after_step": 5}]},
                    {"cluster": {"ps": ps}},
                ],
            }
        )

    def test_any_split_resumes_as_one_file_does(self) -> None:
        optimizers = ["adam", "momentum", "sgd"]
        whole = {name: self.resume({"base": "atomic"}, name)["final_digest"] for name in optimizers}
        for seed in range(24):
            rng = random.Random(seed)
            protocol, optimizer = random_protocol(rng), rng.choice(optimizers)
            with self.subTest(seed=seed):
                report = self.resume(protocol, optimizer, rng.randint(1, 4))
                self.assertEqual(report["violations"], [])
                self.assertEqual(report["launches"][1]["resumed_from"], 4)
                self.assertEqual(report["final_digest"], whole[optimizer])

    def test_any_split_resumes_from_a_chain_of_deltas(self) -> None:
        for seed in range(8):
            rng = random.Random(seed)
            with self.subTest(seed=seed):
                report = self.outcome(
                    {
                        "protocol": random_protocol(rng),
                        "train": {"steps": 4},
                        "checkpoint": {"every": 1, "full_every": 3, "keep": 1},
                        "launches": [
                            {"faults": [{"kill": "all", "after_step": 3}]},
                            {"cluster": {"ps": rng.randint(1, 4)}},
                        ],
                    }
                )
                self.assertEqual(report["violations"], [])
                self.assertEqual(report["launches"][1]["resumed_from"], 3)

    def test_any_subset_that_is_saved_is_loaded_from_any_split(self) -> None:
        subsets = [["step"], ["optimizer"], ["dense", "optimizer", "step"], ["tables", "versions"]]
        subsets += [random.Random(seed).sample(ITEMS, 5) for seed in range(4)]
        for seed, saves in enumerate(subsets):
            with self.subTest(saves=saves):
                whole = self.resume({"base": "atomic", "saves": saves})
                split = self.resume({**random_protocol(random.Random(seed)), "saves": saves})
                for report in (whole, split):
                    launch = report["launches"][1]
                    self.assertEqual(launch["outcome"], "completed")
                    self.assertIsNotNone(launch["resumed_from"])
                    self.assertNotIn("cannot load", " ".join(launch["warnings"]))
                    self.assertEqual(launch["start_step"], 4 if "step" in saves else 0)
                self.assertEqual(split["final_digest"], whole["final_digest"])

    def test_an_optimizer_file_beside_the_model_is_a_correct_layout(self) -> None:
        weights = {"state": [*WEIGHTS, "versions"]}
        slots: Json = {"name": "adam", "state": ["optimizer"], "path": "{checkpoint}/optimizer.pt"}
        write = {**slots, "op": "write", "after": "save.write-model"}
        read = {**slots, "op": "read", "after": "restore.read-model"}
        protocol = {
            "base": "in-place",
            "change": {"save.write-model": weights, "restore.read-model": weights},
        }
        self.assertTrue(self.resume({**protocol, "insert": [write, read]})["pass"])
        unread = self.resume({**protocol, "insert": [write]})
        self.assertIn("roundtrip", json.dumps(unread["violations"]))

    def test_a_file_that_the_manifest_does_not_list_must_be_there_and_of_its_save(self) -> None:
        rest = [item for item in ITEMS if item != "optimizer"]
        files = [
            {"name": SHARD, "state": rest, "actor": "ps"},
            {"name": "slots-{shard}", "state": ["optimizer"], "actor": "ps"},
        ]
        spoilers = {
            "is one of 2 files": {"op": "remove", "path": "step-4/slots-1"},
            "from another save": {"op": "rename", "path": "step-2/slots-1", "to": "step-4/slots-1"},
        }
        for message, row in spoilers.items():
            protocol = atomic_with(files, random.Random(0))
            protocol["insert"].append(
                {**row, "name": "spoil", "optional": True, "after": "save.sync-parent"}
            )
            report = self.outcome(
                {
                    "protocol": protocol,
                    "train": {"steps": 4},
                    "checkpoint": {"every": 1, "keep": 4},
                    "launches": [{}, {}],
                }
            )
            with self.subTest(message):
                self.assertEqual(report["launches"][1]["resumed_from"], 3)
                self.assertIn(message, " ".join(report["launches"][1]["warnings"]))
