"""How fast inspect verifies 1 GiB, beside fio reading the same file, and in how much memory.

    python bench.py CKPTSIM FOLDER TF_PYTHON TORCH_PYTHON [FORMAT...]

The two take turns, each from a cold page cache. inspect is timed as a whole process; fio's speed
is the one that it reports, without its start-up. It runs as in `ckptsim bench`, and tuned: on huge
pages, with whichever settings did best.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 7
MIB = 2**20
FIO_SETTINGS = [
    "--ioengine=io_uring --direct=1 --bs=1M --iodepth=16",
    "--ioengine=io_uring --direct=1 --bs=2M --iodepth=8",
    "--ioengine=psync --bs=1M",
]

WRITE_TENSORFLOW = """
import sys, tensorflow as tf
state = tf.train.Checkpoint(w=[tf.Variable(tf.random.uniform([2**22])) for _ in range(64)])
tf.train.CheckpointManager(state, sys.argv[1], 1).save()
"""
WRITE_TORCH = """
import sys, torch
torch.save({f"w{i}": torch.rand(2**22) for i in range(64)}, sys.argv[1] + "/step-1.pt")
"""
WRITE_DCP = """
import sys, torch, torch.distributed.checkpoint as dcp
state = {f"w{i}": torch.rand(2**30 // 4 // int(sys.argv[1])) for i in range(int(sys.argv[1]))}
dcp.save(state, checkpoint_id=sys.argv[2] + "/step-1")
"""
SCENARIO = """
cluster: {ps: 1, workers: 1, evaluator: false}
model: {tables: {big: {rows: 262144, dim: 1024, prefill: 262144, frozen: true}}}
train: {steps: 1, optimizer: sgd}
watchdog: 10m
"""


def evict(path):
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def fio_speed(path, settings, huge_pages=True):
    evict(path)
    options = f"--name=read --rw=read --readonly --iomem_align=2M {settings} --output-format=json"
    # Huge pages for its buffers, as inspect has; without them fio is much slower on some disks.
    env = {**os.environ, "GLIBC_TUNABLES": f"glibc.malloc.hugetlb={int(huge_pages)}"}
    output = subprocess.check_output(["fio", *options.split(), f"--filename={path}"], env=env)
    return json.loads(output)["jobs"][0]["read"]["bw_bytes"] / MIB


def inspect_speed_and_memory(ckptsim, folder, path):
    evict(path)
    start = time.perf_counter()
    process = subprocess.Popen([ckptsim, "inspect", folder], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"inspect did not find {folder} intact")
    return path.stat().st_size / MIB / seconds, usage.ru_maxrss / 1024


def measure(ckptsim, name, folder):
    path = max(folder.rglob("*"), key=lambda path: path.stat().st_size)
    plain, fio_rounds, our_rounds = [], [], []
    for _ in range(ROUNDS):
        plain.append(fio_speed(path, FIO_SETTINGS[0], huge_pages=False))
        fio_rounds.append([fio_speed(path, settings) for settings in FIO_SETTINGS])
        our_rounds.append(inspect_speed_and_memory(ckptsim, folder, path))
    tuned = max(zip(*fio_rounds), key=statistics.median)
    ours, memory = zip(*our_rounds)
    print(f"{name}: {statistics.median(ours):.0f} MiB/s, peak memory {max(memory):.0f} MiB")
    for label, fio in (("fio", plain), ("tuned fio", tuned)):
        ratios = [a / b for a, b in zip(ours, fio)]
        print(
            f"  {label:9}  {statistics.median(fio):.0f} MiB/s  "
            f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


def main():
    ckptsim, parent, tf_python, torch_python, *chosen = sys.argv[1:]
    scenario = Path(parent, "inspect-bench.yaml")
    scenario.write_text(SCENARIO)
    writers = {
        "ckptsim": [ckptsim, "run", scenario, "--keep"],
        "tensorflow": [tf_python, "-c", WRITE_TENSORFLOW],
        "torch": [torch_python, "-c", WRITE_TORCH],
        "dcp": [torch_python, "-c", WRITE_DCP, "64"],
        "dcp-small-tensors": [torch_python, "-c", WRITE_DCP, "2048"],
    }
    for name in chosen or writers:
        command = writers[name]
        with tempfile.TemporaryDirectory(dir=parent) as folder:
            done = subprocess.run([*command, folder], capture_output=True, text=True)
            if done.returncode != 0:
                sys.exit(f"could not write the {name} checkpoint:\n{done.stdout}{done.stderr}")
            measure(ckptsim, name, Path(folder))


if __name__ == "__main__":
    main()
