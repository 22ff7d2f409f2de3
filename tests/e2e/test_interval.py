import json
import math
import os
import random
from xml.etree import ElementTree

from harness import ROOT, Case

BENCH = ROOT / "tests/fixtures/bench-format-1.json"
JOB = ["--step", "2s", "--save", "45s", "--restart", "10m", "--mtbf", "180d", "--nodes", 512]


def exact(work, stall, lost, mtbf):
    """The share of useful time under exponential failures, in closed form."""
    return work / mtbf * math.exp(-lost / mtbf) / math.expm1((work + stall) / mtbf)


class Interval(Case):
    def test_the_simulation_agrees_with_the_closed_form(self):
        rng = random.Random(4)
        for _ in range(6):
            step, stall = rng.uniform(0.1, 20), 10 ** rng.uniform(0, 3)
            restart, mtbf = rng.uniform(0, 1800), 10 ** rng.uniform(3.5, 6)
            extra = rng.choice([0, 20])
            times = ["--step", step, "--stall", stall, "--save", stall + extra]
            failures = ["--restart", restart, "--failure-rate", 86400 / mtbf / 8, "--nodes", 8]
            advice = self.json("interval", *times, *failures, "--every", 300, "--no-plot")
            steps = range(1, 301 + int(3 * (stall * mtbf) ** 0.5 / step))
            curve = [exact(n * step, stall, restart + extra, mtbf) for n in steps]
            peak = max(curve)
            best = advice["best"]
            self.assertAlmostEqual(best["useful"], peak, places=3)
            self.assertAlmostEqual(curve[best["steps"] - 1], peak, places=4)
            self.assertAlmostEqual(best["minutes"], best["steps"] * step / 60, places=4)
            self.assertAlmostEqual(advice["current"]["useful"], curve[299], places=3)
            self.assertAlmostEqual(advice["young_minutes"], (2 * stall * mtbf) ** 0.5 / 60, 3)
            near = [n + 1 for n, useful in enumerate(curve) if useful >= 0.99 * peak]
            self.assertAlmostEqual(advice["near_best_steps"][0], near[0], delta=1 + near[0] / 100)

    def test_a_background_save_must_end_before_the_next(self):
        times = ["--step", "1s", "--stall", "10ms", "--save", "10m", "--restart", "1m"]
        advice = self.json("interval", *times, "--mtbf", "1d", "--no-plot")
        self.assertAlmostEqual(advice["best"]["steps"], 600, delta=1)

    def test_a_bench_result_gives_the_save_and_the_restore(self):
        bench = json.loads(BENCH.read_text())
        job = ["--bench", BENCH, "--step", "1s", "--restart", "1m", "--mtbf", "1d", "--no-plot"]
        blocking = self.json("interval", *job)
        self.assertAlmostEqual(blocking["stall_s"], bench["save_s"])
        self.assertAlmostEqual(blocking["restart_s"], 60 + bench["restore_s"], places=5)
        background = self.json("interval", *job, "--background")
        self.assertAlmostEqual(background["stall_s"], bench["stall_s"])
        self.assertAlmostEqual(background["save_s"], bench["background_save_s"])

    def test_the_plot_goes_to_a_new_folder_each_time(self):
        self.assertIn("Save every 8", self.ckptsim("interval", *JOB).stdout)
        files = self.json("interval", *JOB)["files"]
        self.assertEqual(files[0], "ckptsim-plots-2/interval.svg")
        text = "".join(ElementTree.parse(self.dir / files[0]).getroot().itertext())
        self.assertIn("Young/Daly optimum: 27.1 min", text)
        self.assertEqual((self.dir / files[1]).read_bytes()[:4], b"\x89PNG")

    def test_no_file_is_replaced(self):
        mine = self.write("out/interval.png", "mine")
        done = self.ckptsim("interval", *JOB, "--out", "out", status=2)
        self.assertIn("out/interval.png exists", done.stderr)
        self.assertEqual((os.listdir(mine.parent), mine.read_text()), ([mine.name], "mine"))

    def test_without_gnuplot_the_advice_and_the_data_remain(self):
        done = self.ckptsim("interval", *JOB, "--out", "out", env={"PATH": "/none"}, status=3)
        self.assertIn("Save every", done.stdout)
        self.assertIn("gnuplot is not installed", done.stderr)
        self.assertEqual(sorted(os.listdir(self.dir / "out")), ["interval.gp", "interval.tsv"])

    def test_a_job_that_cannot_progress_is_a_finding(self):
        done = self.ckptsim("interval", *JOB, "--nodes", 10**6, status=1)
        self.assertIn("too often", done.stderr)

    def test_bad_input(self):
        for extra, cause in [
            (["--step", "0"], "--step"),
            (["--stall", "1h"], "cannot be longer"),
            (["--failure-rate", "1"], "one of"),
            (["--mtbf", "0"], "must fail between"),
            (["--bench", "x"], "leave out --save"),
            (["--background"], "goes with --bench"),
        ]:
            self.assertIn(cause, self.ckptsim("interval", *JOB, *extra, status=2).stderr)
