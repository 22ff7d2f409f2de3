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


def by_events(job, steps, full_every):
    """The share of useful time, from the chance of a failure between each two checkpoints."""
    work, begins, durable = steps * job["step"], 0, []
    for i in range(full_every + 1):
        kind = "delta-" if i % full_every else ""
        stall, save = job[kind + "stall"], job[kind + "save"]
        durable.append(begins + save - job["save"])
        begins += stall + max(work, save - stall)
    alive = [math.exp(-time / job["mtbf"]) for time in durable]
    attempts = sum(
        (alive[k] - alive[k + 1])
        * math.exp((job["restart"] + k * job["delta-restore"] + work + job["save"]) / job["mtbf"])
        for k in range(full_every)
    )
    return work * sum(alive[:-1]) / (attempts * job["mtbf"])


def by_chance(job, steps, full_every, failures):
    """The same, from a job that is played through one save and one failure at a time."""
    rng, work = random.Random(1), steps * job["step"]
    kept = total = chain = 0
    for i in rng.sample(range(failures), failures):
        uptime = -job["mtbf"] * math.log((i + 0.5) / failures)
        total += uptime
        now, saves = job["restart"] + chain * job["delta-restore"] + work, 0
        while now + job[(kind := "delta-" if saves % full_every else "") + "save"] <= uptime:
            kept, chain, saves = kept + work, saves % full_every, saves + 1
            now += max(job[kind + "stall"] + work, job[kind + "save"])
    return kept / total


class Interval(Case):
    def test_the_advice_for_deltas_is_the_best_of_a_brute_force_search(self):
        rng, chains = random.Random(7), set()
        for _ in range(5):
            save, share = rng.uniform(60, 300), rng.uniform(0.05, 0.5)
            job = {"step": 30, "save": save, "stall": save * rng.choice([1, 0.3])}
            job |= {"delta-save": save * share, "delta-stall": job["stall"] * share}
            job |= {"delta-restore": rng.uniform(20, 200), "restart": 200, "mtbf": 4000}
            options = [word for key, value in job.items() for word in (f"--{key}", value)]
            advice = self.json("interval", *options, "--every", 4, "--full-every", 9, "--no-plot")
            grid = {(n, k): by_events(job, n, k) for n in range(1, 70) for k in range(1, 50)}
            best = advice["best"]
            chosen = best["steps"], best["full_every"]
            self.assertAlmostEqual(best["useful"], grid[chosen], places=5)
            self.assertGreaterEqual(grid[chosen], 0.9999 * max(grid.values()))
            self.assertAlmostEqual(best["useful"], by_chance(job, *chosen, 5000), delta=0.004)
            self.assertAlmostEqual(advice["current"]["useful"], by_chance(job, 4, 9, 5000), delta=0.004)
            without = max(useful for (_, k), useful in grid.items() if k == 1)
            self.assertAlmostEqual(advice["delta"]["best_without"]["useful"], without, places=5)
            chains.add(best["full_every"])
        self.assertGreater(len(chains), 2)

    def test_deltas_that_save_no_time_are_not_advised(self):
        deltas = ["--delta-save", "45s", "--delta-restore", "1s", "--no-plot"]
        self.assertEqual(self.json("interval", *JOB, *deltas)["best"]["full_every"], 1)

    def test_it_says_whose_times_it_used_and_takes_a_peer_s(self):
        bench = json.loads(BENCH.read_text())
        bench["samples"] = {k: v for k, v in bench["samples"].items() if "safetensors" not in k}
        bench["samples"] |= {"dcp_save_s": [2], "dcp_stall_s": [0.074], "dcp_restore_s": [3]}
        self.write("peers.json", json.dumps(bench))
        job = ["--bench", "peers.json", "--step", "1s", "--mtbf", "1d", "--no-plot", "--background"]
        self.assertIn("ckptsim's times from peers.json", self.ckptsim("interval", *job).stdout)
        self.assertIn("with your times", self.ckptsim("interval", *JOB, "--no-plot").stdout)
        advice = self.json("interval", *job, "--times-of", "dcp")
        used = [advice[key] for key in ("times_of", "stall_s", "save_s", "restart_s")]
        self.assertEqual(used, ["dcp", 0.074, 2, 3])
        for extra, cause in [
            (["--times-of", "torch", "--background"], "no background save"),
            (["--times-of", "safetensors"], "did not measure safetensors_save_s"),
            (["--times-of", "fio"], "it may be ckptsim, dcp"),
        ]:
            self.assertIn(cause, self.ckptsim("interval", *job[:-1], *extra, status=2).stderr)

    def test_the_advice_agrees_with_the_closed_form(self):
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
            (["--times-of", "dcp"], "goes with --bench"),
            (["--delta-save", "1s"], "and --delta-restore"),
            (["--delta-save", "1s", "--delta-restore", "0", "--delta-stall", "2s"], "longer"),
            (["--every", "5", "--full-every", "2"], "times of a delta"),
        ]:
            self.assertIn(cause, self.ckptsim("interval", *JOB, *extra, status=2).stderr)
