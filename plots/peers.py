"""Times PyTorch's ways to checkpoint, for `ckptsim bench --torch PYTHON`.

usage: peers.py FOLDER BYTES TENSORS [stall]

Prints one JSON object of seconds. A save counts until its files and folder are synced. A restore
starts with those files dropped from the page cache, and counts until every byte is in memory.
"""

import contextlib
import json
import mmap
import os
import shutil
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import torch.distributed.checkpoint

State = dict[str, torch.Tensor]
dcp: Any = torch.distributed.checkpoint  # it exports its functions without declaring them


def torch_save(state: State, folder: Path) -> None:
    torch.save(state, folder / "state.pt")


def torch_restore(target: State, folder: Path) -> None:
    # Mapping the file and copying from it beats a plain load, which allocates every tensor.
    for name, tensor in torch.load(folder / "state.pt", mmap=True).items():
        target[name].copy_(tensor)


def dcp_save(state: State, folder: Path) -> None:
    dcp.save(state, checkpoint_id=folder)


def dcp_restore(target: State, folder: Path) -> None:
    dcp.load(target, checkpoint_id=folder)


def safetensors_save(state: State, folder: Path) -> None:
    safetensors.torch.save_file(state, folder / "state.safetensors")


def safetensors_restore(target: State, folder: Path) -> None:
    # load_file only maps the file; the copy reads it.
    for name, tensor in safetensors.torch.load_file(folder / "state.safetensors").items():
        target[name].copy_(tensor)


Action = Callable[[State, Path], None]
PEERS: dict[str, tuple[Action, Action]] = {
    "torch": (torch_save, torch_restore),
    "dcp": (dcp_save, dcp_restore),
    "safetensors": (safetensors_save, safetensors_restore),
}


def on_each(folder: Path, action: Callable[[int], None]) -> None:
    for path in [*folder.iterdir(), folder]:
        descriptor = os.open(path, os.O_RDONLY)
        action(descriptor)
        os.close(descriptor)


def remove(folder: Path) -> None:
    """Also waits for the disk to free the blocks, so that the next peer does not."""
    shutil.rmtree(folder)
    on_each(folder.parent, os.fsync)


def start_clock(state: State) -> float:
    """First uses and frees memory for the page cache, which a hypervisor may have taken back."""
    size = sum(tensor.nbytes for tensor in state.values()) * 3 // 2
    with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) as memory:
        with contextlib.suppress(OSError):  # the kernel may have no huge pages
            memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(len(range(0, size, mmap.PAGESIZE)))
    return time.perf_counter()


def measure(folder: Path, state: State, with_stall: bool) -> dict[str, float]:
    seconds = {}
    target = {name: torch.empty_like(tensor) for name, tensor in state.items()}
    for peer, (save, restore) in PEERS.items():
        folder.mkdir()
        start = start_clock(state)
        save(state, folder)
        on_each(folder, os.fsync)
        seconds[f"{peer}_save_s"] = time.perf_counter() - start

        for tensor in target.values():
            tensor.zero_()
        on_each(folder, lambda file: os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED))
        start = start_clock(state)
        restore(target, folder)
        seconds[f"{peer}_restore_s"] = time.perf_counter() - start
        if not all(torch.equal(state[name], target[name]) for name in state):
            sys.exit(f"{peer} restored other values than it saved")
        remove(folder)
    if with_stall:
        start = start_clock(state)
        pending = dcp.async_save(state, checkpoint_id=folder)
        seconds["dcp_stall_s"] = time.perf_counter() - start
        pending.result()
        remove(folder)
    return seconds


def main() -> None:
    warnings.simplefilter("ignore")  # DCP warns that it runs in one process
    folder, size, count = Path(sys.argv[1]) / "peer", int(sys.argv[2]), int(sys.argv[3])
    with_stall = "stall" in sys.argv[4:]
    measure(folder, {"warm-up": torch.rand(1024)}, with_stall)  # the first call imports modules
    state = {f"tensor/{i}": torch.rand(size // count // 4) for i in range(count)}
    print(json.dumps(measure(folder, state, with_stall)))


if __name__ == "__main__":
    main()
