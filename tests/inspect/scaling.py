"""How inspect's time grows with the number of checkpoints.

    python scaling.py CKPTSIM [OTHER_CKPTSIM...]

For each layout, gives the CPU time for 300 tiny checkpoints and for 3,000, as the least of three
runs. Linear time makes the ratio about 10.
"""

import json
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

COUNTS = (300, 3000)
HEADER = json.dumps({"w": {"dtype": "I32", "shape": [1], "data_offsets": [0, 4]}}).encode()


def weights(step):
    return struct.pack("<Q", len(HEADER)) + HEADER + struct.pack("<I", step)


LAYOUTS = {
    "files": lambda step: {f"step-{step}.safetensors": weights(step)},
    "folders": lambda step: {f"step-{step}/model.safetensors": weights(step)},
    "trainer": lambda step: {
        f"checkpoint-{step}/model.safetensors": weights(step),
        f"checkpoint-{step}/trainer_state.json": json.dumps({"global_step": step}).encode(),
    },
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
                        Path(folder, name).parent.mkdir(exist_ok=True)
                        Path(folder, name).write_bytes(content)
                for ckptsim, seconds in times.items():
                    seconds.append(min(cpu_seconds(ckptsim, folder) for _ in range(3)))
        for ckptsim, (few, many) in times.items():
            print(f"{layout:8} {few:6.3f} s  {many:6.3f} s  ratio {many / few:3.0f}  {ckptsim}")


if __name__ == "__main__":
    main()
