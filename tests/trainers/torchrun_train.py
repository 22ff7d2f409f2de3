"""Data-parallel training in which each rank saves its own generator beside rank 0's model.

usage: torchrun --nproc-per-node 2 torchrun_train.py DIR marker|no-barrier
"""

import hashlib
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

folder, how = Path(sys.argv[1]), sys.argv[2]
dist.init_process_group("gloo")
rank = dist.get_rank()
torch.set_num_threads(1)
torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
torch.manual_seed(rank + 1)


def say(text):
    os.write(1, f"{text}\n".encode())


def save(step):
    target = folder / f"step-{step}"
    target.mkdir(exist_ok=True)
    # The record holds one order of events, so make it the telling one, however busy the machine.
    while how == "no-barrier" and rank > 0 and not (target / "done").exists():
        time.sleep(0.05)
    torch.save(torch.get_rng_state(), target / f"rng-{rank}.pt")
    if rank == 0:
        torch.save([model.state_dict(), optimizer.state_dict()], target / "model.pt")
    if how == "marker":
        dist.barrier()
    if rank == 0:
        (target / "done").touch()
    dist.barrier()


start = max((int(done.parent.name[5:]) for done in folder.glob("step-*/done")), default=0)
if start:
    weights, slots = torch.load(folder / f"step-{start}/model.pt")
    model.load_state_dict(weights)
    optimizer.load_state_dict(slots)
    torch.set_rng_state(torch.load(folder / f"step-{start}/rng-{rank}.pt"))
say(f"resumed from step {start}")

for step in range(start + 1, 9):
    x = torch.randn(8, 64)
    optimizer.zero_grad()
    (model(x) - x).square().mean().backward()
    optimizer.step()
    if step % 4 == 0:
        save(step)
        if rank == 0:
            say(f"saved step {step}")

dist.barrier()
if rank == 0:
    say("final " + hashlib.sha256(model.module.weight.detach().numpy().tobytes()).hexdigest()[:16])
dist.destroy_process_group()
