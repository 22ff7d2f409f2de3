"""How inspect's time grows with the number of checkpoints.

    python scaling.py CKPTSIM [OTHER_CKPTSIM...]

For each layout, gives the CPU time for 300 tiny checkpoints and for 3,000, as the least of three
runs. Linear time makes the ratio about 10.
"""

import io
import json
import os
import pickle
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures/inspect"
COUNTS = (300, 3000)
HEADER = json.dumps({"w": {"dtype": "I32", "shape": [1], "data_offsets": [0, 4]}}).encode()


def weights(step):
    return struct.pack("<Q", len(HEADER)) + HEADER + struct.pack("<I", step)


def torch_file(**state):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(state, 2))
        archive.writestr("archive/version", "3\n")
    return content.getvalue()


def singa(step):
    """A fixture, with the step in place of its last value."""
    content = (FIXTURES / "singa/checkpoint/step10-worker0.bin").read_bytes()
    return {f"step{step}-worker0": content[:-4] + struct.pack("<f", step + 1)}


def paddle(step):
    variable = (FIXTURES / "paddle/checkpoint_0/__model__/fc_0.b_0").read_bytes()
    files = {
        "__model__/w": variable[:-4] + struct.pack("<f", step),
        "__model__/_SUCCESS": b"",
        "trainer_0/_SUCCESS": b"",
        "trainer_0/epoch_id": b"0",
        "trainer_0/step_id": b"%d" % step,
    }
    return {f"checkpoint_{step}/{name}": content for name, content in files.items()}


LAYOUTS = {
    "files": lambda step: {f"step-{step}.safetensors": weights(step)},
    "folders": lambda step: {f"step-{step}/model.safetensors": weights(step)},
    "trainer": lambda step: {
        f"checkpoint-{step}/model.safetensors": weights(step),
        f"checkpoint-{step}/trainer_state.json": json.dumps({"global_step": step}).encode(),
    },
    "lightning": lambda step: {f"epoch=0-step={step}.ckpt": torch_file(global_step=step)},
    "deepspeed": lambda step: {
        f"global_step{step}/mp_rank_00_model_states.pt": torch_file(global_steps=step),
        "latest": b"global_step%d" % step,
    },
    "megatron": lambda step: {
        f"iter_{step:07}/mp_rank_00/model_optim_rng.pt": torch_file(iteration=step),
        "latest_checkpointed_iteration.txt": b"%d" % step,
    },
    "singa": singa,
    "paddle": paddle,
}


def cpu_seconds(ckptsim, folder):
    process = subprocess.Popen([ckptsim, "inspect", folder], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{ckptsim} did not find {folder} intact")
    return usage.ru_utime + usage.ru_stime


def main():
    for layout, files in LAYOUTS.items():
        times = {ckptsim: [] for ckptsim in sys.argv[1:]}
        for count in COUNTS:
            with tempfile.TemporaryDirectory() as folder:
                for step in range(count):
                    for name, content in files(step).items():
                        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                        Path(folder, name).write_bytes(content)
                for ckptsim, seconds in times.items():
                    seconds.append(min(cpu_seconds(ckptsim, folder) for _ in range(3)))
        for ckptsim, (few, many) in times.items():
            print(f"{layout:9} {few:6.3f} s  {many:6.3f} s  ratio {many / few:3.0f}  {ckptsim}")


if __name__ == "__main__":
    main()
