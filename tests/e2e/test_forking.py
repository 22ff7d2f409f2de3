"""Runs of a Python command are forks of one process that has done its imports."""

import json
import os
import signal
import subprocess
import time

from harness import CKPTSIM, PYTHON, Case

# Its import is slow without using the processor, and leaves a mark each time.
PACKAGE = """import os, time
with open({marks!r}, "a") as marks:
    marks.write(f"{{os.getpid()}}\\n")
time.sleep(0.25)
IMPORTER, RATE = os.getpid(), 0.5
{more}
"""

TRAINER = """import os, sys
{before}
import slow
path, step, weight = sys.argv[1] + "/last", 0, 0.123456789
if os.path.exists(path):
    step, weight = map(float, open(path).read().split())
{after}
while step < 3:
    step, weight = step + 1, weight * slow.RATE - 1 / 7
    with open(path + {suffix!r}, "w") as file:
        file.write(f"{{step:.0f}} {{weight!r}}\\n")
    os.replace(path + {suffix!r}, path)
print("final", weight)
"""

COLD = "runs start cold, which is slower, since "
BESIDE_RESUMES = 2 + 2 + 1  # uninterrupted runs, control runs, and one with reversed sets


class Forking(Case):
    def job(self, package="", before="", after="", suffix=".tmp"):
        marks = self.write("__pycache__/marks", "")
        self.write("site-packages/slow.py", PACKAGE.format(marks=str(marks), more=package))
        self.write("train.py", TRAINER.format(before=before, after=after, suffix=suffix))
        self.env = {"PYTHONPATH": str(self.dir / "site-packages")}

    def importers(self):
        return [int(line) for line in (self.dir / "__pycache__/marks").read_text().split()]

    def crashtest(self, *options, command=(PYTHON, "train.py", "{dir}"), status=0):
        done = self.ckptsim(
            *("crashtest", "--json", "--faults=kill", *options, "--", *command),
            env=self.env,
            status=status,
        )
        return json.loads(done.stdout), done.stderr

    def assert_forked(self, report, said, confirmations=0):
        """The recording, the second run, two resumes and the server import, and nothing else."""
        self.assertEqual(said, "")
        self.assertGreater(report["runs"], 2)
        self.assertEqual(len(self.importers()), 5 + confirmations)

    def assert_ended(self, processes):
        deadline = time.monotonic() + 30
        for process in processes:
            while state_of(process) not in ("", "Z"):
                self.assertLess(time.monotonic(), deadline, f"{process} is still running")
                time.sleep(0.02)

    def test_a_finding_is_the_same_as_cold_and_is_confirmed_cold(self):
        self.job(suffix="")
        forked, said = self.crashtest("--jobs=2", status=1)
        self.assert_forked(forked, said, confirmations=1)
        self.assert_ended(self.importers())
        self.job(suffix="")
        cold, _ = self.crashtest("--jobs=2", "--cold", status=1)
        self.assertGreaterEqual(len(self.importers()), 2 + cold["runs"] + cold["reruns"])
        for key in "verdict", "states":
            self.assertEqual(*([each[key] for each in it["findings"]] for it in (forked, cold)))

    def test_a_fork_is_set_up_as_a_cold_process_is(self):
        self.job(
            package="import logging, random, tempfile\nFOLDER = tempfile.mkdtemp()\n"
            "UNSEEDED, SEEDED = random.Random(), random.Random()\nSEEDED.seed(1)\n"
            "LEVEL = os.environ['LEVEL']\nos.environ['BY_IMPORT'] = '1'\nprint('imported')\n"
            "import sys\nFLAGS = [word for word in sys.argv if word.startswith('--own')]",
            before="assert 'LEVEL' not in os.environ\nos.environ['LEVEL'] = '3'\nimport own",
            after="""import random
assert os.path.isdir(slow.FOLDER) and own.FOLDER == sys.argv[1]
variables = sorted(item for item in os.environ.items() if item[0] != "MASTER_PORT")
assert os.environ["MASTER_PORT"] == sys.argv[2]
facts = [slow.LEVEL, variables, sys.path, sys.argv[:2], __name__, __spec__.name, os.getcwd()]
facts += [os.umask(0o22), sorted(os.listdir("/proc/self/fd")), os.read(7, 99), os.getuid()]
facts += [slow.SEEDED.random()]
draws = f"{random.random()},{slow.UNSEEDED.random()}"
os.write(8, f"{slow.IMPORTER != os.getpid()} {draws} {facts!r}\\n".encode())
""",
        )
        self.write("own.py", "import sys\nFOLDER = sys.argv[1]\n")
        log = self.write("__pycache__/log", "")
        script = (
            'umask 027; PYTHONPATH=${ELSEWHERE:-$PYTHONPATH} MASTER_PORT=$1 "$2" -m train "$0" $1 '
            f"7<own.py 8>>{log} | grep -c -e imported -e final | grep 2 >/dev/null"
        )
        command = "sh", "-c", script, "{dir}", "{port}", PYTHON
        self.assert_forked(*self.crashtest("--jobs=2", command=command))
        forked, draws, facts = zip(*(line.split(" ", 2) for line in log.read_text().splitlines()))
        self.assertEqual(forked.count("False"), 4)
        self.assertGreater(forked.count("True"), 2)
        self.assertEqual(len(set(",".join(draws).split(","))), 2 * len(draws))
        self.assertEqual(set(facts), {facts[0]})
        self.assertNotIn("CKPTSIM_PRELOAD", facts[0])

    def test_finalizers_run_and_late_imports_are_made_once(self):
        log = self.write("__pycache__/log", "")
        self.job(
            package="def keeps_the_module_in_a_cycle(): pass",
            after=f"""import atexit
__import__("late")
slow.unclosed = open({str(log)!r}, "a")
slow.unclosed.write("flushed\\n")
atexit.register(slow.unclosed.write, "at exit\\n")
""",
        )
        self.write("site-packages/late.py", f"open({str(log)!r}, 'a').write('late\\n')")
        report, said = self.crashtest()
        self.assert_forked(report, said)
        runs = BESIDE_RESUMES + report["runs"]
        lines = log.read_text().splitlines()
        counts = [lines.count(line) for line in ("late", "flushed", "at exit")]
        self.assertEqual(counts, [5, runs, runs])

    def test_an_object_that_a_package_holds_is_finalized(self):
        log = self.write("__pycache__/log", "")
        self.job(
            package=f"""class Logger:
    def __del__(self, open=os.open, write=os.write, flags=os.O_WRONLY | os.O_APPEND):
        write(open({str(log)!r}, flags), b"finalized ")
""",
            after="slow.logger = slow.Logger()",
        )
        report, said = self.crashtest()
        self.assert_forked(report, said)
        self.assertEqual(len(log.read_text().split()), BESIDE_RESUMES + report["runs"])

    def test_signals_reach_a_fork_and_its_end_reaches_the_parent(self):
        self.job(
            after="""if len(sys.argv) > 2:
    import signal
    signal.signal(signal.SIGUSR1, lambda *_: os._exit(42))
    print(slow.IMPORTER != os.getpid(), os.getpid(), flush=True)
    slow.time.sleep(100)
"""
        )
        self.write(
            "launch.py",
            """import os, signal, subprocess, sys, time
command = [sys.executable, "train.py", sys.argv[1]]
for number, status in (signal.SIGUSR1, 42), (signal.SIGTERM, -15), (signal.SIGKILL, -9):
    worker = subprocess.Popen([*command, "wait"], stdout=subprocess.PIPE, text=True)
    said = worker.stdout.readline()
    worker.send_signal(number)
    assert worker.wait() == status and worker.stdout.read() == ""
    open("__pycache__/log", "a").write(said)
os.execv(sys.executable, command)
""",
        )
        _, said = self.crashtest("--max-states=5", command=(PYTHON, "launch.py", "{dir}"))
        self.assertEqual(said, "")
        self.assertGreaterEqual((self.dir / "__pycache__/log").read_text().count("True"), 9)

    def test_what_a_fork_would_get_wrong_starts_cold(self):
        thread = "threading.Thread(target=time.sleep, args=[99], daemon=True).start()"
        for why, job in {
            "an import starts a thread": {"package": "import threading\n" + thread},
            "an import keeps /dev/zero open": {"package": "kept = open('/dev/zero')"},
            "import slow looks at the command line": {"package": "import sys\nsys.argv[1]"},
            "import slow looks at the command": {"package": "import sys\nKEPT = list(sys.argv)"},
            "import slow looks at the": {"package": "import sys\n[*map(os.path.isdir, sys.argv)]"},
            "import slow looks at the variable OUT": {
                "before": "os.environ['OUT'] = sys.argv[1]",
                "package": "os.environ.get('OUT')",
            },
            "import slow looks at your module own": {
                "package": "try: import own\nexcept Exception: pass"
            },
            "import slow uses the global generator of random": {
                "before": "import random\nrandom.seed(1)",
                "package": "import random\nrandom.random()",
            },
            "train.py uses killpg": {"after": "if step > 3: os.killpg(0, 15)"},
            "a forked run differed from a cold one": {
                "before": "sys.rate = 0.25",
                "package": "import sys\nRATE = getattr(sys, 'rate', 0.5)",
            },
        }.items():
            with self.subTest(why):
                self.write("own.py", "")
                self.job(**job)
                self.assertIn(COLD + why, self.crashtest("--max-states=5")[1])

    def test_a_seed_that_is_to_be_random_starts_cold(self):
        self.job()
        self.env["PYTHONHASHSEED"] = "random"
        self.assertIn(COLD + "PYTHONHASHSEED asks", self.crashtest("--max-states=5")[1])

    def test_a_failure_of_forks_alone_is_no_finding(self):
        self.job(after="assert slow.IMPORTER == os.getpid() or not os.path.exists(path + '.tmp')")
        report, said = self.crashtest()
        self.assertIn(COLD + "a forked resume failed as a cold one does not", said)
        self.assertTrue(report["complete"])

    def test_each_rank_is_a_fork_of_a_server_of_its_own(self):
        log = self.write("__pycache__/log", "")
        self.job(
            package="RANK = dict(os.environ)['RANK']",
            after=f"""assert slow.RANK == os.environ["RANK"]
open({str(log)!r}, "a").write(f"{{slow.RANK}}-{{slow.IMPORTER != os.getpid()}} ")
if slow.RANK == "1":
    sys.exit()
""",
        )
        self.assertEqual(self.crashtest("--ranks=2", "--max-states=5")[1], "")
        self.assertEqual(set(log.read_text().split()), {"0-False", "1-False", "0-True", "1-True"})
        self.assertEqual(len(self.importers()), 2 * 5)

    def test_an_import_may_search_for_settings_of_its_own(self):
        """PyTorch searches the environment, through tqdm, and TensorFlow the arguments."""
        self.job(
            package="""import sys
OWN = {name: value for name, value in os.environ.items() if name.startswith("SLOW_")}
FLAGS = [word for word in sys.argv if word.startswith("--tpu")]
IS_BUILT = len(sys.argv) >= 1 and "bazel" in sys.argv[0]""",
            before="os.environ['OUT'] = sys.argv[1]",
            after="""assert (slow.OWN, slow.FLAGS) == ({"SLOW_LEVEL": "3"}, ["--tpu=no"])
if os.environ["RANK"] == "1":
    sys.exit()""",
        )
        self.env["SLOW_LEVEL"] = "3"
        command = PYTHON, "train.py", "{dir}", "--tpu=no"
        self.assertEqual(self.crashtest("--ranks=2", "--max-states=5", command=command)[1], "")
        self.assertEqual(len(self.importers()), 2 * 5)

    def test_an_import_that_takes_the_port_from_a_search_starts_cold(self):
        for package in "sorted(os.environ)\nos.environ['MASTER_PORT']", "KEPT = os.environ.copy()":
            with self.subTest(package):
                self.job(package, before="os.environ.setdefault('MASTER_PORT', '1')")
                _, said = self.crashtest("--max-states=5")
                self.assertIn(COLD + "import slow looks at the variable MASTER_PORT", said)

    def run_job(self, *options, job="python3 train.py {dir}", status=0):
        faults = "{kill: all, after_save: 1}", "{sigterm: all, after_save: 2}"
        launches = "[{faults: [%s]}, {faults: [%s]}, {}]" % faults
        path = self.write("s.yaml", f"job: {job}\nlaunches: {launches}\n")
        return self.ckptsim("run", *options, path, env=self.env, status=status)

    def test_the_roles_of_a_job_are_forks_unless_it_is_run_cold(self):
        for options, imports in ([], 5), (["--cold"], 8):
            self.job()
            self.assertEqual(self.run_job(*options).stderr, "")
            self.assertEqual(len(self.importers()), imports)

    def test_a_job_whose_forks_differ_runs_cold(self):
        self.job(before="sys.rate = 0.25", package="import sys\nRATE = getattr(sys, 'rate', 0.5)")
        self.assertIn(COLD + "a forked run differed from a cold one", self.run_job().stderr)

    def test_a_job_that_fails_only_with_forks_passes(self):
        self.job(after="assert slow.IMPORTER == os.getpid() or step != 1")
        self.assertIn("failed with forks of its Python, but not cold", self.run_job().stderr)

    def test_a_script_of_the_standard_library_gets_no_server(self):
        self.job(after="assert slow.IMPORTER == os.getpid()")
        (self.dir / "site-packages/slow.py").rename(self.dir / "slow.py")
        report, said = self.crashtest("--max-states=5")
        self.assertEqual((said, len(self.importers())), ("", 2 + 1 + report["runs"]))

    def test_nothing_outlives_a_harness_that_is_killed(self):
        os.mkfifo(self.dir / "fifo")
        self.job(
            after="""if slow.IMPORTER != os.getpid():
    with open("fifo", "w") as fifo:
        fifo.write(f"{slow.IMPORTER} {os.getpid()}")
    slow.time.sleep(100)
"""
        )
        command = [CKPTSIM, "crashtest", "--scratch=.", "--", PYTHON, "train.py", "{dir}"]
        with subprocess.Popen(command, cwd=self.dir, env={**os.environ, **self.env}) as harness:
            try:
                said = subprocess.check_output(["cat", self.dir / "fifo"], timeout=60)
            finally:
                harness.send_signal(signal.SIGKILL)
        server, fork = map(int, said.split())
        self.assert_ended([server, fork])


def state_of(process):
    try:
        with open(f"/proc/{process}/stat") as file:
            return file.read().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return ""
