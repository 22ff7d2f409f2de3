"""What recording adds to a trainer's time, and how much memory a 1 GiB checkpoint takes."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import CKPTSIM

HERE = Path(__file__).resolve().parent
ROUNDS = int(os.environ.get("ROUNDS", "7"))
MOST_OVERHEAD, MOST_MIB = 1.10, 200

# It streams its checkpoint, so nearly all memory in the process tree is ckptsim's.
LARGE = """set -e
if [ ! -e "$0/ckpt" ]; then
    dd if=/dev/zero of="$0/tmp" bs={block} count={count} status=none
    mv "$0/tmp" "$0/ckpt"
fi
cksum <"$0/ckpt"
"""


def large_job(block):
    return ["sh", "-c", LARGE.format(block=block, count=2**30 // block), "{dir}"]


def plain_seconds(command):
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        filled = [str(word).replace("{dir}", folder) for word in command]
        subprocess.run(filled, check=True, capture_output=True)
        return time.monotonic() - began


def crashtest(command, *options):
    """The report, and the peak resident MiB of the largest process."""
    with subprocess.Popen(
        [CKPTSIM, "crashtest", "--json", *options, "--", *command], stdout=subprocess.PIPE
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"ckptsim failed: {output.decode()}")
    return json.loads(output), usage.ru_maxrss / 1024


def overhead(name, command):
    """Each round times both back to back, so that a change in load hits both alike."""
    plain_seconds(command)
    rounds = [
        (plain_seconds(command), crashtest(command, "--dry-run")[0]["recording_seconds"])
        for _ in range(ROUNDS)
    ]
    ratios = sorted(recorded / plain for plain, recorded in rounds)
    ratio = statistics.median(ratios)
    print(
        f"{name:28} plain {statistics.median(plain for plain, _ in rounds):6.2f} s   "
        f"recorded {ratio:.2f}x (from {ratios[0]:.2f} to {ratios[-1]:.2f})",
        flush=True,
    )
    return ratio


def main():
    met = True
    for variable, script, *arguments in [
        ("TORCH_PYTHON", "torch_train.py", "durable"),
        ("TORCH_PYTHON", "torch_train.py", "dcp"),
        ("TF_PYTHON", "tf_train.py"),
    ]:
        name = " ".join([script, *arguments])
        if python := os.environ.get(variable):
            met &= overhead(name, [python, HERE / script, "{dir}", *arguments]) < MOST_OVERHEAD
        else:
            print(f"{name:28} skipped: {variable} is not set")
    overhead("only writing 1 GiB", large_job(2**20))
    for block in 2**20, 2**13:
        _, mib = crashtest(large_job(block), "--disk=ext4", "--no-compare", "--max-states=1")
        print(f"1 GiB in writes of {block // 1024:4} KiB  peak memory {mib:.0f} MiB", flush=True)
        met &= mib < MOST_MIB
    sys.exit(0 if met else f"missed: under {MOST_OVERHEAD}x on the trainers, and {MOST_MIB} MiB")


if __name__ == "__main__":
    main()
