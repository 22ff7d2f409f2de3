"""Trains a small classifier with PyTorch, and resumes from the newest checkpoint in its folder.

--forget leaves one piece of state out of a resume. --init-from fine-tunes another run's
checkpoint, and with --load-scheduler wrongly takes that run's place in the schedule along.
"""

import argparse
import os
import time
from pathlib import Path

import torch
from torch import nn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", type=Path)
parser.add_argument("--steps", type=int, default=9)
parser.add_argument("--save-every", type=int, default=3)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--forget", choices=("rng", "optimizer", "scheduler", "data", "ema"))
parser.add_argument("--init-from", type=Path, help="a checkpoint, or a folder of them")
parser.add_argument("--load-scheduler", action="store_true")
args = parser.parse_args()


class Batches:
    """Shuffles anew for each epoch, and remembers its place."""

    def __init__(self, size=40, batch=8):
        self.inputs = torch.randn(size, 8, generator=torch.Generator().manual_seed(1))
        self.labels = self.inputs[:, :3].argmax(1)
        self.batch, self.epoch, self.position = batch, 0, 0

    def __next__(self):
        if self.position == len(self.inputs):
            self.epoch, self.position = self.epoch + 1, 0
        shuffle = torch.Generator().manual_seed(self.epoch)
        order = torch.randperm(len(self.inputs), generator=shuffle)
        rows = order[self.position : self.position + self.batch]
        self.position += self.batch
        return self.inputs[rows], self.labels[rows]

    def state_dict(self):
        return {"epoch": self.epoch, "position": self.position}

    def load_state_dict(self, state):
        self.epoch, self.position = state["epoch"], state["position"]


def checkpoints(folder):
    return sorted(folder.glob("step-*.pt"))


def save(step):
    state = {name: part.state_dict() for name, part in parts.items()}
    temporary = args.output / "checkpoint.tmp"
    with temporary.open("wb") as file:
        torch.save({"step": step, "rng": torch.get_rng_state(), **state}, file)
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(args.output / f"step-{step:06d}.pt")
    folder = os.open(args.output, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
    for old in checkpoints(args.output)[:-2]:
        old.unlink()


began = time.time()
torch.set_num_threads(1)
torch.manual_seed(args.seed)
model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Dropout(0.2), nn.Linear(16, 3))
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0.9**step)
ema = torch.optim.swa_utils.AveragedModel(
    model, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn(0.9)
)
data = Batches()
parts = {"model": model, "optimizer": optimizer, "scheduler": scheduler, "ema": ema, "data": data}

args.output.mkdir(parents=True, exist_ok=True)
start = 0
if found := checkpoints(args.output):
    checkpoint = torch.load(found[-1])
    start = checkpoint["step"]
    for name, part in parts.items():
        if name != args.forget:
            part.load_state_dict(checkpoint[name])
    if args.forget != "rng":
        torch.set_rng_state(checkpoint["rng"])
    print(f"Loaded {found[-1].name}")
elif args.init_from:
    source = checkpoints(args.init_from)[-1] if args.init_from.is_dir() else args.init_from
    checkpoint = torch.load(source)
    model.load_state_dict(checkpoint["model"])
    if args.load_scheduler:
        scheduler.load_state_dict(checkpoint["scheduler"])
    print(f"Fine-tuning {source.name}")

for step in range(start + 1, args.steps + 1):
    inputs, labels = next(data)
    loss = nn.functional.cross_entropy(model(inputs), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    scheduler.step()
    ema.update_parameters(model)
    if step % 2 == 0:
        print(f"step {step}: loss {loss.item():.2f}")
    if step % args.save_every == 0:
        save(step)

print(f"Training complete in {time.time() - began:.2f} s")
