"""What recording adds to a trainer's time, and how much memory a 1 GiB checkpoint takes.

With `whole [OTHER_CKPTSIM]`: how many plain runs of a trainer its whole test takes, and what
forks save ranks and the roles of a job. ONLY picks among these by a part of the name.
"""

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
OTHER_BUDGET = int(os.environ.get("OTHER_BUDGET", "5"))  # in plain runs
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


def run(command, statuses=(0,)):
    """The output, the elapsed seconds and the resources of a command and all its children."""
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        sys.exit(f"this failed: {command}")
    return output, time.monotonic() - began, usage


def plain(command):
    with tempfile.TemporaryDirectory() as folder:
        _, seconds, usage = run([str(word).replace("{dir}", folder) for word in command])
    return seconds, usage.ru_utime + usage.ru_stime


def recorded(command):
    output, _, usage = run([CKPTSIM, "crashtest", "--json", "--dry-run", "--", *command])
    return json.loads(output)["recording_seconds"], usage.ru_utime + usage.ru_stime


def overhead(name, command):
    """Each round times both back to back, so that a change in load hits both alike."""
    plain(command)
    rounds = [(plain(command), recorded(command)) for _ in range(ROUNDS)]
    elapsed = sorted(after[0] / before[0] for before, after in rounds)
    cpu = statistics.median(after[1] / before[1] for before, after in rounds)
    print(
        f"{name:24} {statistics.median(before[0] for before, _ in rounds):6.2f} s; recorded: "
        f"elapsed {statistics.median(elapsed):.2f}x ({elapsed[0]:.2f} to {elapsed[-1]:.2f}), "
        f"CPU {cpu:.2f}x",
        flush=True,
    )
    return statistics.median(elapsed)


def peak_mib(command):
    """Of the largest process, through recording, planning and one resume."""
    options = "--disk=ext4", "--no-compare", "--max-states=1"
    return run([CKPTSIM, "crashtest", *options, "--", *command])[2].ru_maxrss / 1024


def whole_test(program, options, command):
    """The report, the elapsed seconds and the CPU seconds. Findings are expected."""
    with tempfile.TemporaryDirectory() as out:
        words = [program, "crashtest", "--json", "--out", out, *options, "--", *command]
        output, seconds, usage = run(words, statuses=(0, 1))
    return json.loads(output), seconds, usage.ru_utime + usage.ru_stime


def in_plain_runs(name, options, command, target, other):
    """The other build is stopped early, and its time is scaled to the resumes that ours made."""
    before = plain(command)
    ours = whole_test(CKPTSIM, options, command)
    seconds, cpu = (statistics.mean(pair) for pair in zip(before, plain(command)))
    report = ours[0]
    print(
        f"{name}: a plain run takes {seconds:.1f} s, CPU {cpu:.1f} s; the target is {target}\n"
        f"  this build: {ours[1] / seconds:.1f} plain runs, CPU {ours[2] / cpu:.1f}; "
        f"{report['runs']} resumes, {len(report['findings'])} findings",
        flush=True,
    )
    if other:
        budget = f"--budget={OTHER_BUDGET * seconds:.0f}s"
        # The last release has no --faults: kills are all that it tries.
        known = [option for option in options if not option.startswith("--faults")]
        theirs = whole_test(other, [*known, budget], command)
        # Each also runs the command twice without a crash, and once to confirm each finding.
        made, needed = (2 + it["runs"] + it["reruns"] for it in (theirs[0], report))
        scale = 1 if theirs[0]["complete"] else needed / made
        print(
            f"  the other:  {scale * theirs[1] / seconds:.1f} plain runs, "
            f"CPU {scale * theirs[2] / cpu:.1f}; scaled from {made} runs to {scale * made:.0f}",
            flush=True,
        )
    return ours[2] / cpu <= target


def beside_cold(name, subcommand, *arguments):
    """Both must pass, so both do the same work."""
    usages = [run([CKPTSIM, subcommand, *cold, *arguments])[2] for cold in ([], ["--cold"])]
    forked, cold = (usage.ru_utime + usage.ru_stime for usage in usages)
    print(f"{name}: CPU {forked:.1f} s, and {cold:.1f} s with --cold: {cold / forked:.1f}x", flush=True)
    return forked < cold


def ranks_gain(python):
    options = "--ranks=2", "--faults=kill", "--max-states=12"
    command = python, HERE / "ddp_train.py", "{dir}"
    return beside_cold("two ranks, 12 resumes", "crashtest", *options, "--", *command)


def job_gains(python):
    """Each launch but the last is killed a little later than the one before."""
    moments = [{moment: save} for save in (1, 2, 3) for moment in ("in_save", "after_save")]
    scenario = {
        "job": [python, str(HERE / "torch_train.py"), "{dir}", "rename"],
        "launches": [{"faults": [{"kill": "all", **moment}]} for moment in moments] + [{}],
    }
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(scenario, file)
        file.flush()
        return beside_cold("a job of 7 launches", "run", file.name)


def whole_tests(other=None):
    python = os.environ.get("TORCH_PYTHON") or sys.exit("set TORCH_PYTHON")
    only = os.environ.get("ONLY", "")
    met = [
        in_plain_runs(script, options, [python, HERE / script, *arguments], target, other)
        for script, arguments, options, target in [
            ("torch_train.py", ["{dir}", "rename"], ["--disk=ext4", "--faults=kill"], 12),
            ("hf_train.py", ["{dir}"], [], 25),
        ]
        if only in script
    ]
    met += [gains(python) for gains in (ranks_gain, job_gains) if only in gains.__name__]
    sys.exit(0 if all(met) else "missed a target")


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
            print(f"{name:24} skipped: {variable} is not set")
    overhead("only writing 1 GiB", large_job(2**20))
    for block in 2**20, 2**13:
        mib = peak_mib(large_job(block))
        print(f"1 GiB in writes of {block // 1024:4} KiB  peak memory {mib:.0f} MiB", flush=True)
        met &= mib < MOST_MIB
    sys.exit(0 if met else f"missed: under {MOST_OVERHEAD}x on the trainers, and {MOST_MIB} MiB")


if __name__ == "__main__":
    whole_tests(*sys.argv[2:]) if sys.argv[1:2] == ["whole"] else main()
