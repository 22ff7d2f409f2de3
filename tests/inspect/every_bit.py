"""Does inspect ever call intact what the real framework cannot load?

    python every_bit.py CKPTSIM tensorflow|torch|safetensors

Flips each bit of a fixture in turn, and cuts it at each length. Whenever inspect passes the
result, the framework must load it and get the original's content.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures/inspect"


def load_tensorflow(folder):
    import tensorflow as tf

    # The reader of Python has no way to give an iterator's state.
    reader = tf.train.load_checkpoint(tf.train.latest_checkpoint(folder))
    types = reader.get_variable_to_dtype_map()
    names = [name for name in sorted(types) if types[name] != tf.variant]
    return [(n, tf.io.serialize_tensor(reader.get_tensor(n)).numpy()) for n in names]


def load_torch(folder):
    import torch

    torch.set_printoptions(precision=12, threshold=10**6)
    return repr(torch.load(folder / "step-20.pt", weights_only=True))


def load_safetensors(folder):
    """With no checksum, only that it loads can be asked."""
    from safetensors.torch import load_file

    return len(load_file(folder / "model.safetensors"))


CASES = {
    "tensorflow": (
        load_tensorflow,
        [
            "tensorflow/sharded/model.ckpt-30.index",
            "tensorflow/sharded/checkpoint",
            "tensorflow/manager/ckpt-3.*",
        ],
    ),
    "torch": (load_torch, ["torch/steps/step-20.pt"]),
    "safetensors": (load_safetensors, ["safetensors/single/model.safetensors"]),
}


def variants(whole):
    for at, byte in enumerate(whole):
        for mask in (1 << bit for bit in range(8)):
            yield f"byte {at} ^ {mask:#x}", whole[:at] + bytes([byte ^ mask]) + whole[at + 1 :]
        yield f"cut at {at}", whole[:at]


def inspect(ckptsim, folder):
    done = subprocess.run([ckptsim, "inspect", "--json", folder], capture_output=True)
    return done.returncode, json.loads(done.stdout or "{}").get("resume_from")


def try_variants(ckptsim, load, path):
    """Gives how many variants there were, how many passed, and how many of those wrongly."""
    expected, (_, expected_step) = load(path.parent), inspect(ckptsim, path.parent)
    tried = passed = wrong = 0
    for what, content in variants(path.read_bytes()):
        path.write_bytes(content)
        status, step = inspect(ckptsim, path.parent)
        assert status in (0, 1, 2), f"{path.name}, {what}: exit status {status}"
        tried += 1
        if status != 0:
            continue
        passed += 1
        try:
            # A state file may come to name another checkpoint, and then inspect must say so.
            same = load(path.parent) == expected
            trouble = None if same == (step == expected_step) else "other content"
        except Exception as error:
            trouble = repr(error)[:200]
        if trouble:
            wrong += 1
            print(f"{path.name}, {what}: called intact, but {trouble}")
    return tried, passed, wrong


def main():
    ckptsim, kind = sys.argv[1:]
    load, patterns = CASES[kind]
    failed = False
    for fixture in [path for pattern in patterns for path in sorted(FIXTURES.glob(pattern))]:
        with tempfile.TemporaryDirectory() as scratch:
            folder = shutil.copytree(fixture.parent, Path(scratch, "copy"))
            tried, passed, wrong = try_variants(ckptsim, load, folder / fixture.name)
        print(
            f"{fixture.relative_to(FIXTURES)}: {tried} variants, {passed} passed, {wrong} wrongly"
        )
        failed |= wrong > 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
