"""A small trainer that needs only the standard library. It is correct unless --bug says otherwise.

It fits four weights by SGD with momentum, and saves every third step. A checkpoint is a folder
with two shards of weights and the rest of the state.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import signal
import sys
from pathlib import Path
from typing import Any

BUGS = {
    "forgets-schedule": "a resume starts the learning-rate schedule again",
    "saves-relative-position": "the saved data position counts from the last resume",
    "no-fallback": "only the newest checkpoint is tried",
    "mixes-shards": "a shard of another step is loaded without a word",
    "takes-the-oldest": "a resume takes the oldest checkpoint",
    "deletes-first": "old checkpoints are removed before the new one is written",
    "saves-mid-step": "the SIGTERM handler saves at once, half-way through a step",
    "ignores-save-errors": "training goes on after a save has failed",
    "warm-keeps-step": "a warm start continues the source's step",
    "warm-keeps-schedule": "a warm start continues the source's schedule",
    "warm-loses-weights": "a warm start initialises the weights after loading them",
    "warm-stale-master": "the optimizer copies the weights before a warm start loads them",
    "warm-every-time": "a warm start wins over the run's own checkpoints",
}
SHARDS = 2
State = dict[str, Any]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", type=Path)
parser.add_argument("--steps", type=int, default=12)
parser.add_argument("--init-from", type=Path, help="a folder of checkpoints to fine-tune")
parser.add_argument("--bug", choices=BUGS, help="; ".join(f"{k}: {v}" for k, v in BUGS.items()))
args = parser.parse_args()


def checkpoints(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*"))


def load(checkpoint: Path) -> State:
    state: State = json.loads((checkpoint / "trainer.json").read_text())
    state["weights"] = []
    for index in range(SHARDS):
        shard = json.loads((checkpoint / f"shard-{index}.json").read_text())
        if shard["step"] != state["step"] and args.bug != "mixes-shards":
            raise ValueError(f"shard {index} is from step {shard['step']}")
        state["weights"] += shard["weights"]
    return state


def load_newest(folder: Path) -> State | None:
    found = checkpoints(folder)
    for checkpoint in found if args.bug == "takes-the-oldest" else reversed(found):
        try:
            return load(checkpoint)
        except (FileNotFoundError, ValueError) as error:
            if args.bug == "no-fallback":
                raise
            print(f"skipping {checkpoint.name}: {error}", file=sys.stderr)
    if found:
        sys.exit("no checkpoint can be loaded")
    return None


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def write(path: Path, value: State) -> None:
    path.write_text(json.dumps(value))
    sync(path)


def save(state: State) -> None:
    if args.bug == "deletes-first":
        for old in checkpoints(args.output):
            shutil.rmtree(old)
    draft, final = args.output / "draft", args.output / f"step-{state['step']:04}"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    for index in range(SHARDS):
        weights = state["weights"][2 * index : 2 * index + 2]
        write(draft / f"shard-{index}.json", {"step": state["step"], "weights": weights})
    rest = {name: value for name, value in state.items() if name != "weights"}
    if args.bug == "saves-relative-position":
        rest["data"] = {"position": state["data"]["position"] - position_at_launch}
    write(draft / "trainer.json", rest)
    sync(draft)
    shutil.rmtree(final, ignore_errors=True)  # Only one that could not be loaded is in the way.
    draft.rename(final)
    sync(args.output)
    sync(args.output.parent)


def start() -> State:
    resumed = None if args.bug == "warm-every-time" else load_newest(args.output)
    if resumed:
        if args.bug == "forgets-schedule":
            resumed["scheduler"]["position"] = 0
        return resumed
    state: State = {
        "step": 0,
        "weights": [0.5] * 4,
        "optimizer": {"velocity": [0.0] * 4},
        "scheduler": {"position": 0},
        "data": {"position": 0},
    }
    if args.init_from:
        source = load_newest(args.init_from) or sys.exit(f"{args.init_from} has no checkpoint")
        if args.bug == "warm-stale-master":
            state["master"] = state["weights"]
        if args.bug != "warm-loses-weights":
            state["weights"] = source["weights"]
        if args.bug == "warm-keeps-step":
            state["step"] = source["step"]
        if args.bug == "warm-keeps-schedule":
            state["scheduler"] = source["scheduler"]
    return state


def train_step(state: State) -> None:
    batch = random.Random(state["data"]["position"])
    errors = [weight - batch.random() for weight in state["weights"]]
    velocity = [0.5 * v + e for v, e in zip(state["optimizer"]["velocity"], errors)]
    rate = 0.05 / (1 + state["scheduler"]["position"])
    state["optimizer"]["velocity"] = velocity
    weights = state.pop("master", state["weights"])
    state["weights"] = [w - rate * v for w, v in zip(weights, velocity)]
    print(f"step {state['step'] + 1} loss {sum(e * e for e in errors):.2f}", flush=True)
    state["step"] += 1
    state["scheduler"]["position"] += 1
    state["data"]["position"] += 1


def on_sigterm(*_: object) -> None:
    global preempted
    preempted = True
    if args.bug == "saves-mid-step":
        save(current)
        sys.exit(143)


preempted = False
current = start()
position_at_launch = current["data"]["position"]
signal.signal(signal.SIGTERM, on_sigterm)
while current["step"] < args.steps:
    train_step(current)
    stopping = preempted
    try:
        if current["step"] % 3 == 0 or stopping:
            save(current)
    except OSError as failure:
        if args.bug != "ignores-save-errors":
            raise
        print(f"the save failed: {failure}", file=sys.stderr)
    if stopping:
        sys.exit(143)
