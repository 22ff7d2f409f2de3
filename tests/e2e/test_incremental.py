"""What deltas put on the disk, and why each of their bugs is caught."""

import json
import struct

from harness import ROOT, Case

PRUNE_ALL_BUT_NEWEST = """
def prune(question):
    return {"remove": [c["name"] for c in question["checkpoints"] if c["name"] != question["saving"]]}
"""


def header(path):
    data = path.read_bytes()
    return json.loads(data[8 : 8 + struct.unpack("<Q", data[:8])[0]])


class Incremental(Case):
    def scenario(self, **keys):
        cluster = {"ps": 1, "workers": 1, "evaluator": False}
        return self.write("deltas.yaml", json.dumps({"cluster": cluster, **keys}))

    def manifests(self, **keys):
        self.ckptsim("run", self.scenario(**keys), "--keep", "out")
        found = [json.loads(path.read_text()) for path in self.dir.glob("out/**/manifest.json")]
        return {int(manifest["step"]): manifest for manifest in found}

    def test_every_nth_save_is_full_and_a_delta_has_one_step_of_rows(self):
        saves = self.manifests(
            checkpoint={"every": 1, "full_every": 3, "keep": 0},
            train={"steps": 7, "micro_batches": 1, "micro_batch_size": 2},
            model={"tables": {"user": {"rows": 1000, "dim": 2, "prefill": 1000}}},
        )
        for step in range(1, 8):
            (shard,) = self.dir.glob(f"out/**/step-{step}/*.safetensors")
            rows = header(shard)["user:ids"]["shape"][0]
            if step % 3 == 1:
                self.assertEqual((saves[step]["ckptsim_format"], rows), ("1", 1000))
                self.assertNotIn("parent", saves[step])
            else:
                self.assertEqual(saves[step]["ckptsim_format"], "2")
                self.assertEqual(saves[step]["parent"], f"step-{step - 1}")
                self.assertEqual(saves[step]["parent_checksum"], saves[step - 1]["checksum"])
                self.assertIn(rows, (1, 2))

    def test_a_rollback_begins_a_new_chain(self):
        saves = self.manifests(
            checkpoint={"every": 2, "full_every": 9, "keep": 0},
            train={"steps": 8},
            launches=[{"faults": [{"kill": "ps/0", "after_step": 5}]}],
        )
        parents = {step: manifest.get("parent") for step, manifest in saves.items()}
        self.assertEqual(parents, {2: None, 4: "step-2", 6: None, 8: "step-6"})

    def test_a_plugin_cannot_prune_what_a_kept_delta_needs(self):
        self.write("policy.py", PRUNE_ALL_BUT_NEWEST)
        saves = self.manifests(
            protocol={"prune": "policy.py:prune"},
            checkpoint={"every": 1, "full_every": 3},
            train={"steps": 6},
        )
        self.assertEqual(sorted(saves), [4, 5, 6])

    def test_a_save_that_reuses_its_parents_name_is_full(self):
        saves = self.manifests(
            protocol={
                "layout": {"checkpoint": "latest"},
                "change": {"save.publish": {"if_exists": "replace"}},
            },
            checkpoint={"every": 1, "full_every": 3},
            train={"steps": 2},
            expect={"violations": ["durable"]},  # as without deltas: the name is empty for a while
        )
        self.assertEqual(saves[2]["ckptsim_format"], "1")

    def test_a_delta_that_took_its_parents_name_is_refused(self):
        row = {"name": "reuse", "op": "rename", "path": "{checkpoint}", "to": "{previous}"}
        path = self.scenario(
            protocol={"base": "in-place", "insert": [{**row, "after": "save.prune"}]},
            checkpoint={"every": 1, "full_every": 3},
            train={"steps": 2},
            launches=[{}, {}],
        )
        self.assertIn("checkpoint-1 is among its own parents", self.ckptsim("run", path, status=1).stdout)

    def test_a_plan_that_clears_no_marks_saves_all_rows_since_the_full_save(self):
        self.manifests(
            protocol={"skip": ["save.clear-marks"]},
            checkpoint={"every": 1, "full_every": 4, "keep": 0},
            train={"steps": 4, "micro_batches": 1, "micro_batch_size": 2},
            model={"tables": {"user": {"rows": 1000, "dim": 2, "prefill": 1000}}},
        )
        shards = sorted(self.dir.glob("out/**/*.safetensors"))
        self.assertEqual([header(s)["user:ids"]["shape"][0] for s in shards], [1000, 2, 4, 6])

    def test_each_bug_is_caught_for_its_own_reason(self):
        reasons = {
            "adds-but-does-not-replace": "starts with other rows for user than run/step-15",
            "marks-cleared-early": "its files and its parents' hold",
            "pruned-base": "step-10 is a delta that needs it",
            "another-runs-base": "is from launch 2's save of step 5, and the rest from launch 1's",
            "slots-from-a-later-step": "starts with other optimizer slots for user",
        }
        for name, reason in reasons.items():
            with self.subTest(name):
                path = ROOT / f"scenarios/incremental/{name}.yaml"
                self.assertIn(reason, self.ckptsim("run", path, "--set", "only.variant=bug").stdout)

    def test_stale_rows_are_found_when_they_are_saved_even_if_none_is_missing(self):
        path = ROOT / "scenarios/incremental/marks-cleared-early.yaml"
        full = "model.tables={user: {rows: 8, dim: 4, prefill: 8}}"
        done = self.ckptsim("run", path, "--set", "only.variant=bug", "--set", full, status=None)
        self.assertIn("applied to step-5, it does not give the rows that user had", done.stdout)

    def test_bad_input(self):
        row = {"name": "extra", "after": "restore.collect"}
        for keys, message in [
            ({"checkpoint": {"full_every": 0}}, "full_every"),
            ({"protocol": "elasticdl"}, "each ps saves alone"),
            ({"protocol": {"base": "in-place", "layout": {"shard": None}}}, "needs layout.manifest"),
            ({"protocol": {"insert": [{**row, "op": "clear_marks"}]}}, "only a save can"),
            ({"protocol": {"insert": [{**row, "op": "read", "path": "{previous}"}]}}, "for remove"),
        ]:
            with self.subTest(message):
                path = self.scenario(**{"checkpoint": {"full_every": 2}, **keys})
                self.assertIn(message, self.ckptsim("run", path, status=2).stderr)
