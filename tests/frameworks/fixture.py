"""What the writers of checkpoint folders share: the description of one, and the command line."""

import contextlib
import dataclasses
import hashlib
import json
import re
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

STEPS = (2, 4)


@dataclasses.dataclass
class Fixture:
    write: Callable  # Writes the folder, given its relative path.
    load: Callable  # Gives the step and the state of one save, by the framework's loader.
    pattern: str  # Matches the saves in the folder.
    choose: Callable | None = None  # The framework's own choice of save, where it has one.

    def saves(self, folder):
        """Oldest first, with a name that has no number at the end."""
        return sorted(
            folder.glob(self.pattern),
            key=lambda path: [int(n) for n in re.findall(r"\d+", path.name)] or [sys.maxsize],
        )

    def resumes_from(self, folder):
        return Path(self.choose(folder)) if self.choose else self.saves(folder)[-1]

    def contents(self, save):
        step, state = self.load(save)
        return {"step": int(step), "parts": dict(parts(state))}


def describe_array(array, dtype=None):
    total = float(array.real.sum(dtype=np.float64)) if array.dtype.kind in "biufc" else None
    little = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    return {
        "dtype": dtype or array.dtype.name,
        "shape": list(array.shape),
        "sum": total,
        "sha256": hashlib.sha256(little.tobytes()).hexdigest()[:16],
    }


def describe_tensor(tensor):
    """The digest is of the dense values, with bfloat16 widened to float32."""
    dtype = str(tensor.dtype).removeprefix("torch.")
    dense = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    return describe_array((dense.float() if dtype == "bfloat16" else dense).numpy(), dtype)


def parts(value, name=""):
    """Gives each leaf under its keys joined by slashes. A list of plain values is one leaf."""
    plain = (bool, int, float, str, type(None))
    if isinstance(value, (list, tuple)) and all(isinstance(item, plain) for item in value):
        yield name, list(value)
    elif isinstance(value, (Mapping, list, tuple)):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from parts(item, f"{name}/{key}" if name else str(key))
    elif isinstance(value, plain):
        yield name, value
    elif isinstance(value, bytes):
        yield name, {"bytes": value.hex()}
    elif hasattr(value, "is_quantized"):
        yield name, describe_tensor(value)
    elif hasattr(value, "__array__"):
        yield name, describe_array(np.asarray(value))
    else:
        yield name, {"object": type(value).__name__}


def write(name, fixture, target):
    # Some frameworks store the folder's absolute path, so it must say nothing of this machine.
    with tempfile.TemporaryDirectory(prefix="run-", dir="/tmp") as root, contextlib.chdir(root):
        Path(name).mkdir()
        fixture.write(Path(name))
        shutil.rmtree(target / name, ignore_errors=True)
        shutil.copytree(name, target / name, symlinks=True)
    folder = target / name
    chosen = fixture.resumes_from(folder)
    truth = {
        "resumes_from": str(chosen.relative_to(folder)),
        "step": fixture.contents(chosen)["step"],
        "saves": {str(s.relative_to(folder)): fixture.contents(s) for s in fixture.saves(folder)},
    }
    (target / f"{name}.json").write_text(json.dumps(truth) + "\n")


def main(fixtures):
    target, *names = sys.argv[1:] or sys.exit(f"usage: {sys.argv[0]} FOLDER [NAME...]")
    if unknown := set(names) - set(fixtures):
        sys.exit(f"no fixture {', '.join(sorted(unknown))}: there are {', '.join(fixtures)}")
    failed = []
    for name in names or fixtures:
        try:
            write(name, fixtures[name], Path(target).resolve())
            print("wrote", name, flush=True)
        except Exception:  # noqa: BLE001 (the others are still of use)
            traceback.print_exc()
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
