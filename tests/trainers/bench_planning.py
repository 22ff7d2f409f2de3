"""The CPU time and memory that listing crash states takes as saves get more files.

usage: bench_planning.py [ANOTHER_CKPTSIM]
"""

import json
import os
import subprocess
import sys

from harness import BUILD, CKPTSIM

SAVES, MOST_SECONDS = 3, 10
BUDGET = os.environ.get("BUDGET", "10m")


def measure(ckptsim, disk, files, option):
    command = [ckptsim, "crashtest", "--json", f"--disk={disk}", f"--budget={BUDGET}", option]
    command += ["--", BUILD / "tests/trainers/many_files", "{dir}", str(SAVES), str(files)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        report = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    seconds = usage.ru_utime + usage.ru_stime
    partly = any("not listed" in note for note in report["unchecked"])
    print(
        f"{disk:6}{files:5} files  {option:15}{seconds:7.2f} s{usage.ru_maxrss / 1024:6.0f} MiB"
        f"{report['states']:8} states{' and more' if partly else '':9}  {ckptsim}",
        flush=True,
    )
    return seconds, partly


def main():
    met = True
    for disk in "ext4", "posix":
        for files in 10, 100:
            seconds, partly = measure(CKPTSIM, disk, files, "--dry-run")
            met &= seconds < MOST_SECONDS and not partly
            for other in sys.argv[1:]:
                measure(other, disk, files, "--dry-run")
        for files in 100, 300:
            measure(CKPTSIM, disk, files, "--max-states=1")
    sys.exit(0 if met else f"missed: all states of 100 files in under {MOST_SECONDS} s")


if __name__ == "__main__":
    main()
