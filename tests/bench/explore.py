"""The CPU time and the elapsed time of `explore`, beside those of another build.

usage: explore.py CKPTSIM [OTHER_CKPTSIM]

The builds take turns. Each figure is of the whole command, planning included.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCENARIO = Path(__file__).parents[2] / "scenarios/faults/crash.yaml"
# SHARDS=10 has the other build run a tenth of the sweep, and scales that part of its time up.
SHARDS = int(os.environ.get("SHARDS", "1"))
SEEDS = os.environ.get("SEEDS", "400")


def cpu_so_far():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def explore(binary, scenario, *options):
    """Returns the report, the CPU seconds and the elapsed seconds."""
    with tempfile.TemporaryDirectory() as out:
        command = [binary, "explore", scenario, "--json", "-j2", "--out", out, *options]
        cpu, began = cpu_so_far(), time.monotonic()
        report = json.loads(subprocess.check_output(command))
        return report, cpu_so_far() - cpu, time.monotonic() - began


def plan(binary, scenario, *options):
    """The first of a million shards is the plan and one run."""
    return explore(binary, scenario, "--sweep", "--shard", "1/1000000", *options)[1:]


def sweep(binary, shards):
    report, *times = explore(binary, SCENARIO, "--sweep", "--shard", f"1/{shards}")
    planning = plan(binary, SCENARIO) if shards > 1 else (0, 0)
    return report, [fixed + (whole - fixed) * shards for whole, fixed in zip(times, planning)]


def show(work, ours, other=None):
    line = f"{work:<34} {ours[0]:7.2f} s of CPU, {ours[1]:7.2f} s"
    if other:
        line += f"; the other build {other[0]:7.2f} and {other[1]:7.2f}"
        line += f"; {other[0] / ours[0]:.1f}x and {other[1] / ours[1]:.1f}x"
    print(line, flush=True)


def main(ours, other=None):
    builds = [ours, other] if other else [ours]
    report, times = sweep(ours, 1)
    other_report, other_times = sweep(other, SHARDS) if other else (None, None)
    show(f"--sweep, {report['runs']} runs", times, other_times)
    if other:
        part = sweep(ours, SHARDS)[0] if SHARDS > 1 else report
        same = all(part[key] == other_report[key] for key in ("runs", "faults"))
        print("  the builds fire", "the same faults" if same else "DIFFERENT faults")
    show(f"--seeds {SEEDS}", *(explore(each, SCENARIO, "--seeds", SEEDS)[1:] for each in builds))
    for steps in (20, 80, 320, 1280):
        job = (SCENARIO.with_name("search.yaml"), "--set", f"train.steps={steps}")
        show(f"planning {steps} steps", *(plan(each, *job) for each in builds[: 1 + (steps <= 80)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
