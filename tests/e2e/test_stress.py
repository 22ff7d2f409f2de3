"""The harness on a hostile machine. `make stress` sets STRESS, which makes each test large."""

import fcntl
import json
import os
import random
import re
import resource
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

from harness import BUILD, CKPTSIM, ROOT, Case

FULL = bool(os.environ.get("STRESS"))
FAULTS = ROOT / "scenarios/faults"
ROLES = ["ps/0", "ps/1", "chief", "worker/1", "evaluator"]
SHORT = {"train": {"steps": 4}, "checkpoint": {"every": 1}}
# Between them these use every part of the engine that holds a descriptor, a process or memory.
BUSY = SHORT | {
    "launches": [
        {
            "faults": [
                {"second_job": "same", "after_step": 1},
                {"kill": "ps/0", "after_step": 2},
                {"power_loss": "posix", "after_step": 3},
            ]
        },
        {"before": [{"file_times": "equal"}, {"damage": "corrupt", "checkpoint": 3, "shard": 0}]},
    ]
}


def size(small, full):
    return full if FULL else small


def note(text):
    if FULL:
        print(text, end=" ... ", file=sys.stderr, flush=True)


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, listing.read_text().split()):
            found += [child, *descendants(child)]
    return found


class StressCase(Case):
    def setUp(self):
        super().setUp()
        self.scratch = self.dir / "scratch"
        self.scratch.mkdir()
        self.env = {"TMPDIR": str(self.scratch)}

    def save(self, name, scenario):
        return self.write(name, json.dumps(scenario))

    def start(self, *args, **options):
        harness = subprocess.Popen(
            [CKPTSIM, *map(str, args)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | self.env,
            **options,
        )
        self.addCleanup(harness.__exit__, None, None, None)
        self.addCleanup(harness.kill)
        return harness

    def assert_nothing_is_left(self):
        self.assertEqual(os.listdir(self.scratch), [])


def draw_kills(dice, span):
    """Up to three roles die within `span` seconds, and then the whole job."""
    ending = dice.choice([{"kill": "all"}, {"kill": "all"}, {"power_loss": "posix"}])
    faults = [*({"kill": role} for role in dice.sample(ROLES, dice.randint(0, 3))), ending]
    times = sorted(dice.uniform(0, span) for _ in faults)
    return [fault | {"at_time": f"{at:.6f}s"} for fault, at in zip(faults, times, strict=True)]


class FreeMode(StressCase):
    JOB = {"train": {"steps": 24, "step_time": "1ms"}, "restart_delay": "1ms"}
    SHORTEST_RUN = 0.024

    def run_batch(self, dice, runs):
        """How long a run takes depends on the machine's load, so each batch first times one."""
        calm = self.save("calm.yaml", self.JOB | {"checkpoint": {"every": 2}})
        trace = self.ckptsim("run", "--free", "--trace", calm).stdout
        took = float(re.search(r"([\d.]+) .*ends the launch", trace)[1])
        for run in range(runs):
            span = took if run else self.SHORTEST_RUN
            launches = [{"faults": draw_kills(dice, span * part)} for part in (1, 0.5)] + [{}]
            saving = {
                "every": dice.randint(1, 3),
                "keep": dice.choice([1, 3]),
                "async": run % 2 == 1,
            }
            self.save(f"all/{run:02}.yaml", self.JOB | {"checkpoint": saving, "launches": launches})
        done = self.ckptsim("run", "--json", "--free", "all", status=None, timeout=600)
        self.assertEqual(len(done.stdout.splitlines()), runs, done.stderr)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def test_kills_at_random_real_times_change_no_bit(self):
        expected = self.json("run", self.save("calm.yaml", self.JOB))["final_digest"]
        dice = random.Random(1)
        results = [each for _ in range(size(1, 50)) for each in self.run_batch(dice, size(6, 20))]
        runs = len(results)
        for result in results:
            ended = (result["outcome"], result["violations"], result["final_digest"])
            self.assertEqual(ended, ("completed", [], expected), result)
            outcomes = {launch["outcome"] for launch in result["launches"]}
            self.assertLessEqual(outcomes, {"killed", "completed"}, result)
        launches = [launch for result in results for launch in result["launches"]]
        killed = sum(launch["outcome"] == "killed" for launch in launches)
        resumed = sum(launch["resumed_from"] is not None for launch in launches)
        rollbacks = sum(launch["rollbacks"] for launch in launches)
        note(f"{runs} runs: {killed} launches killed, {resumed} resumed, {rollbacks} rollbacks")
        self.assertGreaterEqual(killed, size(1, runs // 2))
        if FULL:
            self.assertGreaterEqual(min(resumed, rollbacks), runs // 10)


class Crowd(StressCase):
    def test_twenty_harnesses_at_once_replay_as_one_alone_does(self):
        paths = [self.save("busy.yaml", BUSY), *size([], [FAULTS / "crash.yaml"] * 10)]
        alone = [result["trace_digest"] for result in self.json_lines("run", *paths)]
        for harness in [self.start("run", "--json", *paths) for _ in range(20)]:
            output, errors = harness.communicate()
            self.assertEqual(harness.returncode, 0, errors)
            self.assertEqual(
                [json.loads(line)["trace_digest"] for line in output.splitlines()], alone
            )
        self.assert_nothing_is_left()


class Limits(StressCase):
    def on_small_disk(self, option, *args):
        """Runs with a tmpfs that only this command sees, and lists what it leaves there."""
        script = 'mount -t tmpfs -o "$0" none "$TMPDIR" || exit 77; "$@"; end=$?; ls -A "$TMPDIR" >left; exit $end'
        if subprocess.run(["unshare", "-rm", "true"], capture_output=True, check=False).returncode:
            self.skipTest("this machine allows no private mounts")
        done = subprocess.run(
            ["unshare", "-rm", "sh", "-c", script, option, *args],
            capture_output=True,
            text=True,
            cwd=self.dir,
            env=os.environ | self.env,
            timeout=120,
            check=False,
        )
        if done.returncode == 77:
            self.skipTest("this machine allows no private mounts")
        return done

    def test_a_really_full_disk_gives_no_verdict(self):
        path = self.save("busy.yaml", BUSY)
        spaces = size([4, 40], range(4, 160, 4))
        inodes = size([1, 8], range(1, 30))
        statuses = set()
        for option in [
            *(f"size={n}k" for n in spaces),
            *(f"nr_inodes={n}" for n in inodes),
            "size=1m",
        ]:
            with self.subTest(option):
                done = self.on_small_disk(option, CKPTSIM, "run", path)
                statuses.add(done.returncode)
                if done.returncode != 0:
                    self.assertEqual((done.returncode, done.stdout), (3, ""), done.stderr)
                    self.assertRegex(
                        done.stderr, r"\Ackptsim: .*No space left on device.*TMPDIR.*\n\Z"
                    )
                self.assertEqual((self.dir / "left").read_text(), "")
        self.assertEqual(statuses, {0, 3})

    def test_keeping_files_on_a_full_disk_is_an_error(self):
        command = ["env", "-u", "TMPDIR", CKPTSIM, "run", self.save("s.yaml", SHORT)]
        done = self.on_small_disk("size=8k", *command, "--keep", self.scratch / "out")
        self.assertGreaterEqual(done.returncode, 2)
        self.assertIn("No space left on device", done.stderr)

    def test_a_low_descriptor_limit_gives_no_verdict(self):
        path = self.save("busy.yaml", BUSY)
        statuses = set()
        for limit in [*range(4, 16, size(2, 1)), 32]:
            with self.subTest(limit):
                done = self.ckptsim(
                    "run",
                    path,
                    status=None,
                    env=self.env,
                    preexec_fn=lambda n=limit: resource.setrlimit(resource.RLIMIT_NOFILE, (n, n)),
                )
                statuses.add(done.returncode)
                if done.returncode != 0:
                    self.assertEqual((done.returncode, done.stdout), (3, ""), done.stderr)
                    self.assertRegex(
                        done.stderr, r"\Ackptsim: .*Too many open files.*ulimit -n.*\n\Z"
                    )
                self.assert_nothing_is_left()
        self.assertEqual(statuses, {0, 3})


class Leaks(StressCase):
    def test_many_runs_in_one_process_keep_nothing(self):
        """Each run fills the pipe with its trace, so the harness stands still while it is counted."""
        runs = size(8, 600)
        harness = self.start("run", "-j1", "--trace", *[self.save("busy.yaml", BUSY)] * runs)
        fcntl.fcntl(harness.stdout, fcntl.F_SETPIPE_SZ, 4096)
        process = Path(f"/proc/{harness.pid}")
        counts, resident = set(), []
        for line in harness.stdout:
            if "launch 1  harness   begins the launch" in line:
                counts.add(
                    (
                        len(os.listdir(process / "fd")),
                        len(descendants(harness.pid)),
                        (process / "maps").read_text().count("memfd:"),
                        len(list(self.scratch.glob("*/*"))),
                    )
                )
                resident.append(
                    int((process / "statm").read_text().split()[1]) * resource.getpagesize()
                )
        self.assertEqual((harness.wait(), len(resident), len(counts)), (0, runs, 1), counts)
        self.assert_nothing_is_left()
        if FULL:
            growth = min(resident[-100:]) - min(resident[100:200])
            note(f"{growth // 1024} KiB more resident after 400 more runs")
            self.assertLess(growth, 1 << 20)


class Signals(StressCase):
    def test_no_process_memory_or_file_outlives_the_harness(self):
        endless = {"train": {"steps": 200_000}, "protocol": {"lock": False}}
        path = self.save(
            "s.yaml",
            endless | {"launches": [{"faults": [{"second_job": "fresh", "after_step": 1}]}]},
        )
        for number, send in [
            (signal.SIGINT, os.killpg),
            (signal.SIGTERM, os.kill),
            (signal.SIGKILL, os.kill),
            (signal.SIGKILL, os.killpg),
        ]:
            for mode in size([[]], [[]] * 5) + [["--free"]]:
                with self.subTest(signal=number.name, by=send.__name__, mode=mode):
                    self.interrupt(
                        self.start("run", path, *mode, start_new_session=True), number, send
                    )

    def interrupt(self, harness, number, send):
        both_jobs_and_janitor = 2 * len(ROLES) + 1
        while len(children := descendants(harness.pid)) < both_jobs_and_janitor:
            self.assertIsNone(harness.poll())
            time.sleep(0.005)
        handles = [os.pidfd_open(child) for child in children]
        for handle in handles:
            self.addCleanup(os.close, handle)
        # Memory without a name goes with the last process that maps it.
        maps = Path(f"/proc/{harness.pid}/maps").read_text().splitlines()
        maps = [line for line in maps if not line.endswith(".profraw")]  # make coverage's counters
        shared = [line for line in maps if line.split()[1] == "rw-s"]
        nameless = {"/memfd:ckptsim (deleted)", "/dev/zero (deleted)"}
        self.assertEqual({line.split(maxsplit=5)[5] for line in shared}, nameless)

        send(harness.pid, number)
        output, _ = harness.communicate(timeout=60)
        self.assertEqual((harness.returncode, output), (-number, ""))
        if number != signal.SIGKILL:
            self.assertGreaterEqual(len(select.select(handles, [], [], 0)[0]), 2 * len(ROLES))
        for handle in handles:
            self.assertTrue(select.select([handle], [], [], 60)[0])
        self.assert_nothing_is_left()

    def test_the_watchdog_reports_a_role_that_spins(self):
        path = self.save("s.yaml", {"watchdog": "1s", "cluster": {"workers": 1}})
        env = self.env | {"LD_PRELOAD": str(BUILD / "tests/stress/spin.so")}
        for mode in size([[]], [[], ["--free"]]):
            done = self.ckptsim("run", path, *mode, status=3, env=env)
            self.assertRegex(done.stderr, r"worker/0 has computed for .* raise 'watchdog'")
            self.assert_nothing_is_left()


class Engines(StressCase):
    def refusing(self, what, *args, engine):
        return subprocess.run(
            [BUILD / "tests/bench/refusing", what, CKPTSIM, "run", "--json", *args],
            capture_output=True,
            text=True,
            env=os.environ | {"CKPTSIM_IO": engine},
            timeout=600,
            check=False,
        )

    def test_without_a_ring_there_is_one_notice_and_the_same_trace(self):
        paths = [FAULTS] if FULL else [FAULTS / "short-io.yaml", self.save("busy.yaml", BUSY)]
        usual = self.json_lines("run", *paths, env={"CKPTSIM_IO": ""})
        done = self.refusing("io_uring", *paths, engine="")
        self.assertEqual(done.returncode, 0)
        self.assertRegex(
            done.stderr, r"\Ackptsim: io_uring is not available .* using pread and pwrite\n\Z"
        )
        self.assertEqual(
            [json.loads(line)["trace_digest"] for line in done.stdout.splitlines()],
            [result["trace_digest"] for result in usual],
        )

    def large_job(self):
        """Its shards want a deep ring, and its roles' memory is worth giving back."""
        job = {
            "model": {"tensors": {"a": [1024, 600], "b": [1024, 600]}, "tables": {}},
            "train": {"steps": 2},
            "checkpoint": {"every": 1},
            "launches": [{"faults": [{"kill": "ps/1", "after_step": 1}]}],
        }
        return self.save("large.yaml", job)

    def test_roles_whose_own_rings_are_refused_fall_back(self):
        path = self.large_job()
        usual = self.json("run", path, env={"CKPTSIM_IO": ""})
        done = self.refusing("deep_rings", path, engine="")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stderr, r"\Ackptsim: io_uring is not available .*\n\Z")
        self.assertEqual(json.loads(done.stdout)["trace_digest"], usual["trace_digest"])
        self.assertEqual(self.refusing("deep_rings", path, engine="uring").returncode, 3)

    def test_a_kernel_may_refuse_to_take_shared_memory_back(self):
        path = self.large_job()
        done = self.refusing("MADV_REMOVE", path, engine="pread")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertEqual(
            json.loads(done.stdout)["trace_digest"], self.json("run", path)["trace_digest"]
        )

    def test_a_ring_that_was_asked_for_is_not_replaced(self):
        done = self.refusing("io_uring", FAULTS / "crash.yaml", engine="uring")
        self.assertEqual((done.returncode, done.stdout), (3, ""))
        self.assertIn("the kernel refuses it", done.stderr)
