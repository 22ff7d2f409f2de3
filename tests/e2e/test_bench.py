import json
import os
import shutil
import signal
import statistics
import subprocess
import time
import unittest

from harness import BUILD, CKPTSIM, ROOT, Case

FIXTURE = ROOT / "tests/fixtures/bench-format-1.json"
SMALL = ["--size", "4MiB", "--dir", "disk"]
MIB = 1 << 20


class Bench(Case):
    def test_save_reports_the_median_of_each_time_and_leaves_nothing(self):
        mine = self.write("disk/run/step-2/mine", "mine")
        result = self.json("bench", "save", *SMALL, "--restore-ps", 3)
        for key in ["save_s", "restore_s", "stall_s", "memcpy_s", "fault_s"]:
            self.assertEqual(len(result["samples"][key]), 3)
            self.assertEqual(result[key], statistics.median(result["samples"][key]))
            self.assertGreater(result[key], 0)
        self.assertEqual((result["size"], result["ps"], result["restore_ps"]), (4 * MIB, 2, 3))
        self.assertEqual((os.listdir(self.dir / "disk"), mine.read_text()), (["run"], "mine"))

    def test_the_ps_hold_the_state_once_and_a_snapshot_once(self):
        def memory(size):
            result = self.json("bench", "--size", size, "--dir", "/dev/shm", "--repeats", 1)
            return [result[key] for key in ["ps_bytes", "background_ps_bytes", "worker_bytes"]]

        growth = [(large - small) / MIB for small, large in zip(memory("8MiB"), memory("72MiB"))]
        for grown, expected in zip(growth, [64, 128, 0]):
            self.assertAlmostEqual(grown, expected, delta=16)

    def test_each_benchmark_varies_its_setting(self):
        for name, values, key, expected in [
            ("size", "1MiB,3000000", "size", [MIB, 3000000]),
            ("rows", "1e4, 20_001", "rows", [10000, 20001]),
            ("shards", "1,3", "ps", [1, 3]),
            ("processes", "5", "workers", [3]),
            ("engine", "pread,pread-buffered", "buffered", [False, True]),
        ]:
            size = [] if name in ("size", "rows") else SMALL
            results = self.json_lines("bench", name, *size, "--values", values, "--repeats", 1)
            self.assertEqual([result[key] for result in results], expected)

    def test_delta_adds_its_keys_and_gives_interval_its_times(self):
        options = ["--rows", 20000, "--changed", 0.1, "--deltas", 2, "--repeats", 1]
        result = self.json("bench", "delta", *options, "--restore-ps", 3)
        for key in ["save_s", "stall_s", "delta_save_s", "delta_stall_s", "chain_restore_s"]:
            self.assertGreater(result[key], 0)
        self.assertAlmostEqual(result["delta_bytes"] / result["size"], 0.105, delta=0.01)
        result["samples"] |= {"restore_s": [3], "chain_restore_s": [4]}
        self.write("delta.json", json.dumps(result))
        job = ["--bench", "delta.json", "--step", "1s", "--mtbf", "1d", "--no-plot", "--background"]
        delta = self.json("interval", *job)["delta"]
        self.assertAlmostEqual(delta["stall_s"], result["delta_stall_s"], places=6)
        self.assertEqual(delta["restore_s"], 0.5)

    def test_chains_are_measured_by_share_and_by_length_and_drawn(self):
        small = ["--rows", 10000, "--repeats", 1]
        shares = self.json_lines("bench", "changed", *small, "--deltas", 1, "--values", "0.05,0.5")
        for result, share in zip(shares, [0.05, 0.5], strict=True):
            self.assertAlmostEqual(result["delta_bytes"] / result["size"], share, delta=0.02)
        lengths = self.json_lines("bench", "chain", *small, "--values", "1,3")
        self.assertEqual([result["deltas"] for result in lengths], [1, 3])
        self.write("all.json", "\n".join(map(json.dumps, shares + lengths)))
        self.ckptsim("plot", "all.json", "--out", "out")
        self.assertIn("share of rows changed", (self.dir / "out/changed.svg").read_text())
        self.assertIn("deltas in the chain", (self.dir / "out/chain.svg").read_text())

    def test_bad_settings_of_a_chain(self):
        for options, cause in [
            (["delta", "--changed", 1], "below 1"),
            (["changed", "--values", "0.01,-1"], "above 0"),
            (["delta", "--changed", 0.9], "more than the job's"),
            (["delta", "--changed", 1e-9], "fewer than 10"),
            (["delta", "--size", "1GiB"], "give --rows"),
            (["save", "--deltas", 3], "go with the benchmarks"),
        ]:
            self.assertIn(cause, self.ckptsim("bench", *options, status=2).stderr)

    def test_a_baseline_that_is_far_faster_is_a_finding(self):
        result = self.json("bench", "shards", "--values", 2, *SMALL)
        for seconds, status, slower in [(1e-6, 1, ["save_s"]), (1e3, 0, [])]:
            result["samples"] = {"save_s": [seconds] * 3, "restore_s": [1e-6, 1e-6, 1e3]}
            self.write("before.json", json.dumps(result, indent=2))
            options = ["shards", "--values", 2, *SMALL, "--baseline", "before.json"]
            self.assertEqual(self.json("bench", *options, status=status)["slower"], slower)

    def test_a_table_needs_little_more_memory_than_its_rows(self):
        options = ["--values", "20001,600001", "--queue-depth", 64, "--ps", 1, "--repeats", 1]
        results = self.json_lines("bench", "rows", *options)
        small, large = [result["ps_bytes"] - result["size"] for result in results]
        self.assertLess(large - small, 24 * MIB)

    def test_a_resharding_restore_reads_dense_state_once(self):
        options = ["--values", 4, "--restore-ps", 3, "--size", "64MiB", "--repeats", 1]
        result = self.json("bench", "shards", *options)
        if "restore_read_bytes" not in result:
            self.skipTest("this folder is not on a block device")
        self.assertAlmostEqual(result["restore_read_bytes"] / result["size"], 1, delta=0.2)

    @unittest.skipUnless(shutil.which("fio"), "needs fio")
    def test_fio_is_measured_in_the_same_run_whatever_is_refused(self):
        for refused, said in [("O_DIRECT", "without O_DIRECT"), ("io_uring", "1 worker, pread")]:
            command = [BUILD / "tests/bench/refusing", refused, CKPTSIM, "bench", *SMALL, "--fio"]
            output = subprocess.check_output(
                [*command, "--repeats", "1"], cwd=self.dir, text=True, stderr=subprocess.STDOUT
            )
            self.assertRegex(output, r"save .* of fio's speed")
            self.assertIn(said, output)

    def test_ctrl_c_leaves_nothing(self):
        disk = self.dir / "disk"
        command = [CKPTSIM, "bench", *SMALL, "--repeats", "1000"]
        with subprocess.Popen(command, cwd=self.dir, stderr=subprocess.DEVNULL) as bench:
            while bench.poll() is None and not (disk.exists() and os.listdir(disk)):
                time.sleep(0.02)
            bench.send_signal(signal.SIGINT)
        self.assertEqual((bench.returncode, os.listdir(disk)), (-signal.SIGINT, []))

    def test_bad_input(self):
        self.write("broken.json", FIXTURE.read_text() + '\n{"format": 2}')
        for options, cause in [
            (["shard"], "the nearest is 'shards'"),
            (["--size", "1KiB"], "from 1 MiB"),
            (["--size", "1GiB", "--rows", 5], "cannot go with"),
            (["--engine", "aio"], "uring or pread"),
            (["shards", "--values", "1,,2"], "not a whole number"),
            (["--values", "1"], "varies nothing"),
            (["--ps", 200, "--workers", 200], "limit of 256"),
            (["--dir", "broken.json"], "not a folder"),
            ([*SMALL, "--torch", "./no-python"], "cannot run ./no-python"),
            ([*SMALL, "--baseline", FIXTURE], "has no result"),
            (["--baseline", FIXTURE, "--repeats", 2], "3 repeats"),
            (["--baseline", "broken.json"], "broken.json:3: not a result"),
        ]:
            self.assertIn(cause, self.ckptsim("bench", *options, status=2).stderr)
