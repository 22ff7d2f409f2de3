"""How the time of `run` grows with the steps, when each step is saved and every save is kept.

    python3 kept_saves.py CKPTSIM [OTHER_CKPTSIM...]

Prints the CPU seconds of each program, the least of three runs, at 100 and at 400 steps.
"""

import os
import subprocess
import sys
import tempfile


def cpu_seconds(command):
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime


def main():
    print("program\t100 steps\t400 steps\tratio")
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as scenario:
        print("checkpoint: {every: 1, keep: 0}", file=scenario, flush=True)
        for program in sys.argv[1:]:
            run = [program, "run", scenario.name]
            short, long = (
                min(cpu_seconds([*run, f"--set=train.steps={steps}"]) for _ in range(3))
                for steps in (100, 400)
            )
            print(f"{program}\t{short:.2f}\t{long:.2f}\t{long / short:.1f}", flush=True)


if __name__ == "__main__":
    main()
