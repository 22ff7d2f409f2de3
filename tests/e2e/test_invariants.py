"""Each way to break an invariant: a job that passes, and one wrong plan or decision that trips it."""

from harness import Case

CRASH = "launches: [{faults: [{kill: all, after_step: 25}]}, {}]\n"
WARM = """
launches:
  - {checkpoint: {dir: pretrain}, train: {steps: 20}}
  - {start: warm, from: [{dir: pretrain}]}
"""
REUSED = """
launches:
  - {}
  - {start: fresh, train: {seed: 2}, faults: [{kill: all, after_step: 15}]}
  - {train: {seed: 2}}
"""
TRUSTING = "protocol.change={restore.read-shards: {verify: none}}"


def damaged(*damage):
    return f"launches: [{{faults: [{{kill: all, after_step: 25}}]}}, {{before: [{', '.join(damage)}]}}]\n"


def without(item):
    items = ["dense", "tables", "optimizer", "versions", "step", "schedule", "data", "generator"]
    items.remove(item)
    return f"protocol.restores=[{', '.join(items)}]"


class Invariants(Case):
    def trips(self, invariant, detail, scenario, *wrong):
        path = self.write("job.yaml", scenario)
        self.assertEqual(self.json("run", path)["violations"], [])
        result = self.json("run", path, *(f"--set={setting}" for setting in wrong), status=1)
        found = {each["invariant"]: each["detail"] for each in result["violations"]}
        self.assertFalse(result["pass"])
        self.assertIn(invariant, found)
        self.assertIn(detail, found[invariant])

    def test_progress(self):
        wrong = ["protocol.rebase=put_at_step", "protocol.ready=when_updated", "protocol.admit=all"]
        self.trips("progress", "waits for dense/kernel to pass version 20", WARM, *wrong)

    def test_recovers(self):
        scenario = damaged("{damage: remove, checkpoint: 20, shard: 1}")
        self.trips("recovers", "run/step-10 is intact", scenario, "protocol.select=highest")

    def test_recovers_at_a_warm_start(self):
        wrong = "launches.1.protocol={change: {restore.read-shards: {verify: none, path: nowhere}}}"
        self.trips("recovers", "pretrain/step-20 is intact", WARM, wrong)

    def test_complete_with_damaged_bytes(self):
        scenario = damaged("{damage: corrupt, checkpoint: 20, shard: 0, offset: 5000}")
        self.trips("complete", "no save wrote those bytes", scenario, TRUSTING)

    def test_complete_with_a_shard_left_out(self):
        scenario = "launches: [{faults: [{kill: all, after_step: 25}]}, {cluster: {ps: 1}}]"
        path = "'{checkpoint}/shard-{shard}-of-2.safetensors'"
        wrong = (
            f"protocol.change={{restore.read-shards: {{verify: none, files: own, path: {path}}}}}"
        )
        self.trips("complete", "what ps/1 wrote", scenario, wrong)

    def test_cut_with_a_stale_shard(self):
        scenario = damaged("{damage: stale, checkpoint: 20, shard: 1}")
        self.trips("cut", "is from launch 1's save of step 10", scenario, TRUSTING)

    def test_cut_with_another_runs_file_of_the_same_step(self):
        scenario = """
            protocol: {base: in-place}
            train: {steps: 10}
            launches:
              - {}
              - {start: fresh, train: {seed: 2}, faults: [{kill: all, at: save.write-trainer}]}
              - {train: {seed: 2}}"""
        result = self.json("run", self.write("job.yaml", scenario), status=1)
        found = {each["invariant"]: each["detail"] for each in result["violations"]}
        self.assertIn("trainer is from launch 1's save of step 10", found.get("cut", ""))

    def test_newest_with_an_older_checkpoint(self):
        scenario = CRASH + "checkpoint: {every: 5, keep: 0}"
        self.trips("newest", "step-25 is newer", scenario, "protocol.select=last_name")

    def test_newest_with_an_earlier_runs_checkpoint(self):
        self.trips("newest", "an earlier run left", REUSED, "protocol.select=highest")

    def test_newest_when_starting_over(self):
        wrong = ["protocol.select=pointer", "protocol.layout.pointer=latest"]
        self.trips("newest", "starts over", CRASH, *wrong)

    def test_newest_when_the_restore_itself_removes_it(self):
        rows = "[{before: restore.read-shards, name: clean, op: remove, path: step-20}, {after: restore.clean, name: wait, actor: ps, op: barrier}]"
        self.trips("newest", "step-20 is newer", CRASH, f"protocol.insert={rows}")

    def test_durable_when_a_save_fails_unnoticed(self):
        full = "launches: [{faults: [{disk_full: all, after_step: 35}]}]"
        scenario = self.write("job.yaml", full + "\nprotocol: {on_save_error: ignore}")
        (violation,) = self.json("run", scenario, status=1)["violations"]
        self.assertIn("no intact checkpoint after step 30", violation["detail"])

    def test_durable_when_a_save_cannot_even_be_named(self):
        fault = "{io_error: all, ops: [list], after_step: 15, lasting: true}"
        for trigger in "chief", "ps":
            with self.subTest(trigger):
                scenario = f"""
protocol:
  base: {"paddle" if trigger == "chief" else "elasticdl"}
  on_save_error: ignore
  layout: {{checkpoint: "checkpoint_{{serial}}"}}
cluster: {{ps: 1, evaluator: false}}
launches: [{{faults: [{fault}]}}]
"""
                result = self.json("run", self.write("job.yaml", scenario), status=1)
                self.assertIn("the save of step 20 was ack", result["violations"][0]["detail"])

    def test_durable_when_any_kind_of_weight_is_left_out(self):
        for item, missing in ("dense", "dense/kernel"), ("tables", "user"):
            saves = without(item).replace("restores", "saves")
            self.trips("durable", f"no file holds {missing}", "{}", saves)

    def test_durable_when_the_newest_is_pruned(self):
        job = "checkpoint: {every: 5, keep: 1}"
        self.trips("durable", "nothing is left of run/step-10", job, "protocol.prune=first_name")

    def test_durable_when_only_an_earlier_runs_checkpoint_is_kept(self):
        job = "checkpoint: {keep: 1}\nlaunches: [{}, {start: fresh, train: {seed: 2, steps: 10}}]"
        self.trips("durable", "nothing is left of run/step-10", job, "protocol.prune=lowest")

    def test_durable_with_a_table_that_is_hashed_in_several_chunks(self):
        job = """
            model: {tables: {wide: {rows: 400, dim: 4096}}}
            train: {steps: 4, micro_batch_size: 32}
            cluster: {ps: 1, evaluator: false}"""
        self.trips("durable", "no file holds", job, without("tables").replace("restores", "saves"))

    def test_durable_owes_what_scripted_damage_leaves(self):
        job = damaged("{damage: corrupt, checkpoint: 20, shard: 0}")
        row = "{after: restore.read-shards, name: clean, op: remove, path: step-10}"
        self.trips("durable", "step 10 was acknowledged", job, f"protocol.insert=[{row}]")

    def test_a_copy_outside_the_checkpoint_is_not_needed(self):
        row = "{after: save.write-model, name: copy, op: write, state: [dense], path: copy}"
        job = CRASH + f"protocol: {{base: in-place, insert: [{row}]}}"
        self.assertEqual(self.json("run", self.write("job.yaml", job))["violations"], [])

    def test_what_is_not_judged_is_said(self):
        killed = "launches: [{faults: [{kill: all, after_step: 5}]}]\nexpect: {outcome: killed}"
        for job, names in [
            ("{}", []),
            (CRASH, []),
            ("train: {mode: async}", ["equivalent"]),
            (killed, ["durable", "once", "equivalent", "evaluation"]),
        ]:
            unjudged = self.json("run", self.write("job.yaml", job))["unjudged"]
            self.assertEqual([line.split(",")[0] for line in unjudged], names, job)

    def test_counters_when_a_warm_start_keeps_the_generator(self):
        job = WARM + "train: {dropout: 0.1}"
        self.trips("counters", "random generator", job, "protocol.warm_keeps=[generator]")

    def test_durable(self):
        wrong = ["protocol.prune=lowest", "protocol.move={save.prune: {before: save.publish}}"]
        self.trips("durable", "step 10 was acknowledged", "checkpoint: {keep: 1}", *wrong)

    def test_durable_at_a_power_loss(self):
        scenario = "launches: [{faults: [{power_loss: posix, after_step: 15}]}, {}]\nseed: 2"
        self.trips("durable", "no intact checkpoint", scenario, "protocol.skip=[save.sync-shard]")

    def test_roundtrip(self):
        losses = {
            "dense": "weights",
            "tables": "rows",
            "optimizer": "slots",
            "generator": "generator",
        }
        for item, detail in losses.items():
            with self.subTest(item):
                self.trips("roundtrip", detail, CRASH, without(item))

    def test_counters_at_a_resume(self):
        offsets = {
            "step": "step 19, not 20",
            "schedule": "schedule step 19, not 20",
            "data": "data position 319, not 320",
            "versions": "version 19 on the ps, not 20",
        }
        for counter, detail in offsets.items():
            with self.subTest(counter):
                self.trips("counters", detail, CRASH, f"protocol.offsets.{counter}=-1")

    def test_counters_at_a_warm_start(self):
        self.trips("counters", "data position 320, not 0", WARM, "protocol.warm_keeps=[data]")
        self.trips("counters", "has taken 20 steps", WARM, "protocol.warm_keeps=[optimizer]")
        self.trips("counters", "version 20 on the workers", WARM, "protocol.rebase=put_at_step")

    def test_counters_when_starting_over_past_damage(self):
        scenario = damaged(
            *(f"{{damage: remove, checkpoint: {step}, shard: 0}}" for step in (10, 20))
        )
        wrong = [
            "protocol.layout.valid=marker",
            "protocol.layout.marker='{checkpoint}/shard-0-of-2.safetensors'",
        ]
        self.trips(
            "counters", "starts over without a word", scenario + "expect: {outcome: failed}", *wrong
        )

    def test_versions_going_back(self):
        scenario = "launches: [{faults: [{kill: ps/0, after_step: 25}]}]"
        self.trips("versions", "from version 25 to 0", scenario, "protocol.on_death=ignore")

    def test_versions_beyond_the_bound(self):
        scenario = "train: {mode: async, max_staleness: 1}\ncluster: {workers: 4}"
        self.trips("versions", "the bound is 1", scenario, "protocol.admit=all")

    def test_versions_one_step_beyond_the_bound(self):
        scenario = "train: {mode: async, max_staleness: 0}\ncluster: {workers: 2}"
        self.trips("versions", "is 1 steps stale; the bound is 0", scenario, "protocol.admit=all")

    def test_versions_from_a_discarded_future(self):
        scenario = """
            protocol: {workers_survive_rollback: true, pull: newer}
            launches: [{faults: [{kill: ps/0, after_step: 25}]}]"""
        self.trips("versions", "a rollback discarded", scenario, "protocol.admit=not_older")

    def test_once(self):
        self.trips("once", "sample 60 of epoch 1 applied twice", CRASH, "protocol.offsets.data=-4")
        self.trips(
            "once", "sample 64 of epoch 1 applied by no update", CRASH, "protocol.offsets.data=4"
        )
        self.trips("once", "only 39 of its 40 updates", CRASH, "protocol.offsets.step=1")

    def test_equivalent(self):
        self.trips("equivalent", "values of dense/kernel, at step 21", CRASH, without("schedule"))

    def test_equivalent_when_only_the_optimizer_differs(self):
        resumes_at_the_end = "launches: [{}, {}]"
        self.trips("equivalent", "optimizer slots of", resumes_at_the_end, without("optimizer"))

    def test_evaluation_of_a_mixed_checkpoint(self):
        scenario = """
            launches:
              - {cluster: {evaluator: false}}
              - {before: [{damage: stale, checkpoint: 40, shard: 1}]}"""
        self.trips("evaluation", "evaluates run/step-40, which is not whole", scenario, TRUSTING)

    def test_evaluation_of_the_last_checkpoint(self):
        scenario = "checkpoint: {every: 5, keep: 0}"
        self.trips(
            "evaluation", "without evaluating its last", scenario, "protocol.select=last_name"
        )
