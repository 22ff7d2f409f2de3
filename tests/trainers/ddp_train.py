"""Data-parallel training on gloo, with PyTorch's distributed checkpoints saved in the background.

usage: torchrun --nproc-per-node 2 ddp_train.py DIR

It also runs without torchrun, given RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT.
"""

import os
import sys
from pathlib import Path

os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

output = Path(sys.argv[1])
dist.init_process_group("gloo")
# The background save has collectives of its own, which must not mix with those of training.
saving_group = dist.new_group(backend="gloo")
rank = dist.get_rank()
torch.set_num_threads(1)
torch.manual_seed(0)
model = nn.parallel.DistributedDataParallel(
    nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8))
)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
torch.manual_seed(1 + rank)


def training_state(step):
    weights, slots = get_state_dict(model, optimizer)
    rng = {f"rank{rank}": torch.get_rng_state()}
    return {"step": step, "model": weights, "optimizer": slots, "rng": rng}


start = max((int(m.parent.name[5:]) for m in output.glob("step-*/.metadata")), default=0)
if start:
    state = training_state(start)
    dcp.load(state, checkpoint_id=output / f"step-{start}")
    set_state_dict(
        model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"]
    )
    torch.set_rng_state(state["rng"][f"rank{rank}"])

saving = None
for step in range(start + 1, 10):
    inputs = torch.randn(8, 8)
    loss = nn.functional.mse_loss(model(inputs), inputs)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if rank == 0 and step % 2 == 0:
        print(f"step {step}: loss {loss.item():.2f}")
    if step % 3 == 0:
        if saving:
            saving.result()
        saving = dcp.async_save(
            training_state(step), checkpoint_id=output / f"step-{step}", process_group=saving_group
        )

if saving:
    saving.result()
dist.barrier()
if rank == 0:
    print("Training complete")
dist.destroy_process_group()
