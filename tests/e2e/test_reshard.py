"""A table restored on another number of ps: one ps reads each file, and sends the others their rows."""

import json
import random

from harness import Case


def scenario(before, after, rows=300, dim=4, second=None, **keys):
    table = {"rows": rows, "prefill": rows * 2 // 3, "dim": dim}
    return {
        "model": {"tables": {"items": table, "users": {"rows": 9, "dim": 3}}},
        "cluster": {"ps": before, "workers": 1, "evaluator": False},
        "checkpoint": {"every": 1},
        "train": {"steps": 3, "optimizer": "adam"},
        "launches": [{"train": {"steps": 2}}, {"cluster": {"ps": after}, **(second or {})}],
        "expect": {"resumed_from": 2, "end_step": 3},
    } | keys


class Reshard(Case):
    def play(self, job, *options):
        return self.json("run", self.write("job.yaml", json.dumps(job)), *options)

    def test_any_two_counts_end_bit_identical(self):
        rng = random.Random(3)
        for _ in range(12):
            job = scenario(rng.randint(1, 6), rng.randint(2, 6), rng.randint(3, 900), rng.randint(1, 20))
            job["checkpoint"]["full_every"] = rng.randint(1, 2)
            job["train"]["optimizer"] = rng.choice(["sgd", "adagrad", "adam"])
            self.play(job)

    def test_arrays_of_several_slices_with_rows_that_straddle_blocks(self):
        job = scenario(1, 3, rows=20011, dim=101)
        job["train"]["optimizer"] = "sgd"
        self.play(job)

    def test_the_rows_that_a_ps_reads_for_others_are_sent_once(self):
        job = scenario(4, 3, rows=3600, dim=8)
        job["train"]["optimizer"] = "sgd"
        moved = self.play(job)["launches"][1]["bytes_moved"]
        self.assertAlmostEqual(moved, 2400 * (8 + 4 * 8) * 2 / 3, delta=2000)
        self.assertEqual(self.play(scenario(4, 2))["launches"][1]["bytes_moved"], 0)
        apart = {"base": "atomic", "needs_shared_storage": False}
        self.assertEqual(self.play(scenario(4, 3, protocol=apart))["launches"][1]["bytes_moved"], 0)

    def test_damage_in_a_table_costs_only_that_checkpoint(self):
        for shard in range(4):
            damage = {"before": [{"damage": "corrupt", "checkpoint": 2, "shard": shard}]}
            report = self.play(scenario(4, 3, 9000, second=damage, expect={"resumed_from": 1}))
            self.assertRegex(json.dumps(report), "tensor items[a-z_:]* does not match its checksum")

    def test_a_ps_that_dies_or_fails_at_any_read_leaves_none_waiting(self):
        for op in range(1, 19):
            for fault in ({"kill": "ps/1"}, {"io_error": "ps/0", "ops": ["open", "read", "close"]}):
                self.play(scenario(2, 3, second={"faults": [fault | {"at_op": op}]}))

    def test_rows_that_are_lost_late_or_repeated_on_the_way(self):
        for fault in [
            {"drop_messages": "ps/0", "times": 2},
            {"repeat_messages": "ps/1", "times": 3},
            {"delay_messages": "ps/2", "delay": "5s"},
        ]:
            faults = [fault | {"types": ["rows"], "at": "restore.select"}]
            self.play(scenario(4, 3, second={"faults": faults}))
