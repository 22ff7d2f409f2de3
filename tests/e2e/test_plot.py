import csv
import json
import os
from xml.etree import ElementTree

from harness import ROOT, Case

FIXTURE = ROOT / "tests/fixtures/bench-format-1.json"
CRASH = """
cluster: {ps: 2, workers: 3}
train: {steps: 12}
checkpoint: {every: 5}
launches:
  - faults: [{kill: all, after_step: 7}]
  - cluster: {workers: 2}
"""
# Whatever gnuplot, a shell or XML might take for more than text.
AWKWARD = "`touch a` \"; system('touch b'); \" '`touch c`' @name \\047 $x %s a_b^c <&> é \\"


class Plot(Case):
    def table(self, name):
        with open(self.dir / "out" / f"{name}.tsv", encoding="utf-8") as file:
            return list(csv.DictReader(file, delimiter="\t"))

    def text(self, name):
        return "".join(ElementTree.parse(self.dir / "out" / f"{name}.svg").getroot().itertext())

    def plot(self, scenario, *options, **how):
        return self.ckptsim("plot", self.write("s.yaml", scenario), "--out", "out", *options, **how)

    def test_a_crash_and_a_resume(self):
        self.plot(CRASH)
        activities = [row["activity"] for row in self.table("timeline") if row["role"] == "ps/1"]
        counts = [activities.count(kind) for kind in ["save", "kill", "restore", "update"]]
        self.assertEqual(counts, [3, 1, 1, 7 + 7])
        versions = [int(row["version"]) for row in self.table("versions") if row["role"] == "ps/0"]
        self.assertEqual(versions, [*range(8), *range(5, 13)])
        steps = [(row["stretch"], int(row["step"])) for row in self.table("loss")]
        self.assertEqual([step for stretch, step in steps if stretch == "0"], [*range(1, 13)])
        self.assertEqual([step for stretch, step in steps if stretch == "2"], [*range(6, 13)])
        self.assertIn("the same at every step", self.text("loss"))

    def test_a_resume_that_forgets_state_shows_in_the_loss(self):
        self.plot(CRASH + "protocol: {base: atomic, restores: [dense, tables, step, versions]}")
        self.assertIn("first differs at step 6", self.text("loss"))

    def test_a_hang_shows_the_version_that_never_comes(self):
        self.ckptsim("plot", ROOT / "scenarios/systems/singa/warm-hangs.yaml", "--out", "out")
        for phrase in ["hangs for ever", "workers wait to pass 20", "the ps stays at 1"]:
            self.assertIn(phrase, self.text("versions"))
        self.assertIn("to pass version 20", self.text("timeline"))
        self.assertNotIn("kill", [row["activity"] for row in self.table("timeline")])

    def test_every_fault_is_named_and_a_second_job_keeps_to_its_lane(self):
        faults = "[{second_job: same, after_step: 3}, {after_step: 9, power_loss: ext4}]"
        self.plot(f"train: {{steps: 12}}\nlaunches: [{{faults: {faults}}}]")
        for kind in ["second_job", "power_loss"]:
            self.assertIn(kind, self.text("timeline"))
        rows = [(row["role"], row["activity"]) for row in self.table("timeline")]
        self.assertEqual([role for role, activity in rows if activity == "fail"], ["second job"])
        self.assertEqual(rows.count(("worker/0", "waiting")), 1)
        self.assertEqual(rows.count(("faults", "fault")), 2)

    def test_a_job_that_never_trains_is_still_drawn(self):
        self.plot("launches: [{start: resume}]")
        self.assertIn("stops with an error", self.text("timeline"))
        self.assertIn("no step to compare", self.text("loss"))

    def test_names_and_descriptions_stay_text(self):
        name = json.dumps(AWKWARD)
        self.plot(f"description: {name}\nmodel: {{tensors: {{{name}: [4, 1]}}}}\n{CRASH}")
        self.assertIn(AWKWARD, self.text("timeline"))
        self.assertIn("version of " + AWKWARD, self.text("versions"))
        self.assertEqual(len(os.listdir(self.dir / "out")), 12)

    def test_bench_results(self):
        result = json.loads(FIXTURE.read_text()) | {"machine": AWKWARD}
        sweep = [result | {"benchmark": "shards", "ps": ps} for ps in (4, 1)]
        self.write("b.json", "\ufeff" + "\r\n".join(map(json.dumps, [result, *sweep])))
        self.assertEqual(len(self.json("plot", "b.json", "--out", "out")["files"]), 4 * 4)
        ours = self.table("save")[0]
        self.assertEqual(ours["name"], "ckptsim")
        self.assertAlmostEqual(float(ours["median"]), result["size"] / 2**30 / result["save_s"], 4)
        self.assertEqual([row["x"] for row in self.table("shards")[:2]], ["1", "4"])
        self.assertIn(AWKWARD, self.text("shards"))

    def test_no_file_is_replaced_even_through_a_link(self):
        (self.dir / "out").mkdir()
        (self.dir / "out/loss.svg").symlink_to("../absent")
        self.assertIn("loss.svg exists", self.plot(CRASH, status=2).stderr)
        self.assertEqual(os.listdir(self.dir / "out"), ["loss.svg"])

    def test_bad_input(self):
        self.assertIn("nearest is 'user'", self.plot(CRASH, "--param", "usr", status=2).stderr)
        self.assertIn("--cell '", self.plot("matrix: {seed: [1, 2]}", status=2).stderr)
        self.write("b.json", FIXTURE.read_text().replace('"save"', '"safe"'))
        self.assertIn("unknown benchmark", self.ckptsim("plot", "b.json", status=2).stderr)
        self.assertIn("one at a time", self.ckptsim("plot", FIXTURE, FIXTURE, status=2).stderr)
