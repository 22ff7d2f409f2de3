"""Runs the scenarios, the CUnit suites and the end-to-end tests side by side, and counts them."""

import argparse
import json
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import time
import unittest
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent / "e2e"))
from harness import BUILD, CKPTSIM, ROOT

TIMEOUT_SECONDS = 600
TIMES = BUILD / "test-times.json"  # what each part took when it last passed
PARTS = {}  # name -> function; workers inherit it by fork, since tests cannot be pickled


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    seconds: float = 0
    text: str = ""  # why it failed or was skipped

    def add(self, other):
        self.passed += other.passed
        self.failed += other.failed
        self.skipped += other.skipped

    def __str__(self):
        skipped = f", {self.skipped} skipped" if self.skipped else ""
        return f"{self.passed} passed, {self.failed} failed{skipped}"


def execute(*command, **environment):
    return subprocess.run(
        command,
        cwd=ROOT,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=TIMEOUT_SECONDS,
        check=False,
    )


def judge(done, passed, failed):
    """A program that fails, or that tests nothing, counts as a failure whatever it printed."""
    if done.returncode == 0 and passed and not failed:
        return Tally(passed)
    text = f"{done.stdout}{done.stderr}exit status {done.returncode}"
    return Tally(passed, max(failed, 1), text=text)


def run_scenario(path, engine):
    done = execute(CKPTSIM, "run", "--json", path, CKPTSIM_IO=engine)
    if "io_uring was asked for, but the kernel refuses it" in done.stderr:
        return Tally(skipped=1, text="the kernel refuses io_uring")
    verdicts = [json.loads(line)["pass"] for line in done.stdout.splitlines()]
    if done.returncode == 1:
        done.stdout = execute(CKPTSIM, "run", path, CKPTSIM_IO=engine).stdout
    return judge(done, verdicts.count(True), verdicts.count(False))


def run_unit(suite, name):
    done = execute(BUILD / "unit-tests", suite, name)
    counts = re.search(r"^ +tests +\d+ +\d+ +(\d+) +(\d+)", done.stdout, re.MULTILINE)
    return judge(done, *(map(int, counts.groups()) if counts else (0, 0)))


def run_cases(cases):
    result = unittest.TestResult()
    unittest.TestSuite(cases).run(result)
    problems = result.errors + result.failures
    problems += [(case, "unexpected success") for case in result.unexpectedSuccesses]
    failed = len({getattr(case, "test_case", case).id() for case, _ in problems})
    lines = [f"{case}\n{trace}" for case, trace in problems] + [why for _, why in result.skipped]
    skipped = len(result.skipped)
    return Tally(max(result.testsRun - failed - skipped, 0), failed, skipped, text="\n".join(lines))


def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def find_parts():
    for engine in ("uring", "pread"):
        for path in sorted(ROOT.glob("scenarios/**/*.yaml")):
            name = path.relative_to(ROOT / "scenarios")
            if engine == "pread" and name.parts[0] == "jobs":
                continue  # a real job does its own I/O
            yield f"scenarios-{engine}/{name}", partial(run_scenario, f"scenarios/{name}", engine)
    listing = subprocess.check_output([BUILD / "unit-tests", "--list"], text=True)
    for suite, name in map(str.split, listing.splitlines()):
        yield f"unit/{suite}.{name}", partial(run_unit, suite, name)
    groups = defaultdict(list)
    for case in flatten(unittest.defaultTestLoader.discover(str(ROOT / "tests/e2e"))):
        shares_setup = case.setUpClass.__func__ is not unittest.TestCase.setUpClass.__func__
        groups[case.id().rpartition(".")[0] if shares_setup else case.id()].append(case)
    for name, cases in groups.items():
        yield f"e2e/{name}", partial(run_cases, cases)


def run_part(name):
    began = time.monotonic()
    try:
        tally = PARTS[name]()
    except (subprocess.TimeoutExpired, json.JSONDecodeError) as error:
        tally = Tally(failed=1, text=str(error))
    tally.seconds = time.monotonic() - began
    return name, tally


def read_times():
    try:
        return json.loads(TIMES.read_text())
    except (FileNotFoundError, json.JSONDecodeError):
        return {}


def run_parts(jobs, fail_fast):
    """The slowest go first, so that no core idles at the end; the cheapest, to fail fast."""
    times = read_times()
    names = sorted(PARTS, key=lambda name: times.get(name, 1), reverse=not fail_fast)
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"))
    try:
        for future in as_completed([pool.submit(run_part, name) for name in names]):
            name, tally = future.result()
            if not tally.failed:
                times[name] = round(tally.seconds, 3)
            yield name, tally
            if tally.failed and fail_fast:
                return
    finally:
        pool.shutdown(cancel_futures=True)
        TIMES.write_text(json.dumps(times, indent=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the parts whose names hold one of these")
    # A part spends much of its time waiting for processes to hand over to each other.
    parser.add_argument("-j", "--jobs", type=int, default=2 * len(os.sched_getaffinity(0)) + 1)
    parser.add_argument("-x", "--fail-fast", action="store_true", help="stop at the first failure")
    parser.add_argument("-v", "--verbose", action="store_true", help="print each part's time")
    parser.add_argument("--list", action="store_true", help="name the parts, and run none")
    options = parser.parse_args()
    # A shell's background job inherits an ignored SIGINT, and the tests of Ctrl-C would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    PARTS.update(p for p in find_parts() if any(word in p[0] for word in options.words or [""]))
    if not PARTS:
        parser.error("no test has such a name")
    if options.list:
        print("\n".join(PARTS))
        return 0

    began = time.monotonic()
    kinds = {name.partition("/")[0]: Tally() for name in PARTS}
    total = Tally()
    print(f"  TEST  {', '.join(kinds)}: {len(PARTS)} parts, {options.jobs} at a time", flush=True)
    for name, tally in run_parts(options.jobs, options.fail_fast):
        kinds[name.partition("/")[0]].add(tally)
        total.add(tally)
        if tally.failed:
            print(f"FAIL  {name}\n{tally.text}\n", flush=True)
        elif tally.skipped:
            print(f"SKIP  {name}: {tally.text}", flush=True)
        elif options.verbose:
            print(f"PASS  {name}  {tally.seconds:.2f} s", flush=True)
    for kind, tally in kinds.items():
        print(f"  {kind:16} {tally}")
    print(f"  in {time.monotonic() - began:.1f} s\n{total}")
    return 1 if total.failed or not total.passed else 0


if __name__ == "__main__":
    sys.exit(main())
