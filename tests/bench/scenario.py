"""How long a scenario takes as a whole process, beside a floor, as its cluster grows.

    python3 scenario.py CKPTSIM BATON SCENARIO

The floor forks as many processes, and has them block as often as the run's did. The two take turns.
Prints a table of medians and ranges, in milliseconds. The first row is the scenario as it is.
"""

import json
import os
import statistics
import subprocess
import sys
import time

# Processes, with the evaluator, and rounds.
LARGER = [(16, 11), (48, 7), (128, 5)]
ROUNDS = 101


def timed(command):
    """Gives milliseconds, and how often the process and its children blocked."""
    start = time.perf_counter()
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    child = os.posix_spawn(command[0], command, os.environ, file_actions=quiet)
    _, status, usage = os.wait4(child, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return 1000 * (time.perf_counter() - start), usage.ru_nvcsw


def measure(run, baton, rounds):
    launches = json.loads(subprocess.check_output([*run, "--json"]))["launches"]
    processes = len(launches[0]["memory"])
    ours, floor = [], []
    for _ in range(rounds):
        milliseconds, hand_offs = timed(run)
        ours.append(milliseconds)
        floor.append(timed([baton, str(len(launches)), str(processes), str(hand_offs)])[0])
    spreads = [f"{of(each):.1f}" for each in (ours, floor) for of in (statistics.median, min, max)]
    print(processes, rounds, hand_offs, *spreads, sep="\t", flush=True)


def main():
    ckptsim, baton, scenario = sys.argv[1:]
    print("processes\trounds\thand_offs\tms\tleast\tmost\tfloor_ms\tfloor_least\tfloor_most")
    run = [ckptsim, "run", scenario]
    measure(run, baton, ROUNDS)
    for processes, rounds in LARGER:
        ps, workers = processes // 2, processes // 2 - 1
        cluster = ["--set", f"cluster.ps={ps}", "--set", f"cluster.workers={workers}"]
        measure([*run, *cluster], baton, rounds)


if __name__ == "__main__":
    main()
