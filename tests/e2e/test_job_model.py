"""What the simulated job tells plug-ins and reports, where a scenario's `expect` cannot say it."""

import json

from harness import ROOT, Case

FAULTS = ROOT / "scenarios/faults"
RECORDING_SELECT = """
import json

def select(question):
    with open({log!r}, "a") as log:
        print(json.dumps({{c["name"]: c["remembered"] for c in question["checkpoints"]}}), file=log)
    return {{"order": [c["name"] for c in reversed(question["checkpoints"])]}}
"""


class Remembered(Case):
    def test_select_sees_the_chiefs_saves_after_every_rollback(self):
        for background in ("false", "true"):
            with self.subTest(background=background):
                log = self.dir / f"{background}.log"
                self.write("policy.py", RECORDING_SELECT.format(log=str(log)))
                scenario = f"""
                    protocol: {{select: "policy.py:select"}}
                    cluster: {{evaluator: false}}
                    train: {{step_time: 1s}}
                    checkpoint: {{async: {background}}}
                    launches:
                      - faults: [{{kill: ps/0, after_step: 25}}, {{kill: ps/1, after_step: 35}}]
                """
                self.ckptsim("run", self.write("s.yaml", scenario))
                asked = [json.loads(line) for line in log.read_text().splitlines()]
                two = {"step-10": 0, "step-20": 1}
                self.assertEqual(asked[-2:], [two, {**two, "step-30": 2}])


class Overlap(Case):
    def test_saves_that_overlap_on_real_threads_all_finish(self):
        scenario = """
            protocol: {base: in-place, prune: none, trigger: {overlap: allow}}
            cluster: {evaluator: false}
            checkpoint: {async: true, every: 1}
        """
        result = self.json("run", self.write("s.yaml", scenario), "--free", status=None)
        self.assertEqual(result["outcome"], "completed")
        self.assertEqual(result["launches"][0]["checkpoints"], list(range(1, 41)))


class Losses(Case):
    def losses(self, scenario, *options):
        launches = self.json("run", self.write("s.yaml", scenario), *options)["launches"]
        return launches[0]["first_loss"], launches[-1]["last_loss"]

    def test_runs_that_train_alike_report_the_same_losses(self):
        calm = self.losses("train: {steps: 40}")
        self.assertGreater(calm[0], calm[1])
        for seed, scenario in enumerate(
            [
                "cluster: {ps: 1, workers: 1}",
                "cluster: {ps: 3, workers: 3}",
                "launches: [{faults: [{kill: all, after_step: 25}]}, {}]",
                "launches: [{faults: [{kill: worker/1, after_step: 39}]}]",
                "launches: [{faults: [{kill: chief, at: train.push}]}]",
                "launches: [{faults: [{kill: chief, at: save.prune, nth: 4}]}]",
            ]
        ):
            with self.subTest(scenario):
                self.assertEqual(self.losses(scenario, f"--seed={seed}"), calm)

    def test_a_step_that_a_rollback_undid_does_not_count(self):
        scenario = """
            launches:
              - faults: [{kill: ps/1, after_step: %d}, {kill: all, at: restore.done, nth: 2}]
            expect: {outcome: killed}
        """
        self.assertEqual(self.losses(scenario % 25), self.losses("train: {steps: 20}"))
        self.assertEqual(self.losses(scenario % 5), (None, None))
