"""Serves the functions of one module as ckptsim decisions, over lines of JSON.

ckptsim holds this file as text and runs it as `python3 -c TEXT MODULE`, so it needs only the
standard library. MODULE is a name to import, or the path of a .py file.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import sys
import traceback
from types import ModuleType
from typing import Any, TextIO


class Refusal(Exception):
    """A mistake whose message says it all, with no need for a traceback."""


def take_channel() -> tuple[TextIO, TextIO]:
    """Moves the channel off descriptors 0 and 1, where prints, even from C, would garble it."""
    questions = os.fdopen(os.dup(0), "r", encoding="utf-8")
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return questions, answers


def load(name: str) -> ModuleType:
    sys.path.insert(0, os.getcwd())
    if not name.endswith(".py"):
        return importlib.import_module(name)
    path = os.path.abspath(name)
    stem = os.path.basename(path)[: -len(".py")]
    spec = importlib.util.spec_from_file_location(stem, path)
    if spec is None or spec.loader is None or not os.path.isfile(path):
        raise Refusal(f"there is no file {path}")
    sys.path.insert(0, os.path.dirname(path))
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(stem, module)
    spec.loader.exec_module(module)
    return module


def plain(value: Any) -> Any:
    """Turns the scalars and arrays of NumPy, PyTorch and TensorFlow into what JSON can hold."""
    for method in ("tolist", "numpy"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise Refusal(f"its answer holds a {type(value).__name__}, which JSON cannot")


def answer(module: ModuleType, question: dict[str, Any]) -> str:
    name = question.pop("function")
    function: Any = module
    for part in name.split("."):
        function = getattr(function, part, None)
    if not callable(function):
        raise Refusal(f"{module.__name__} has no function {name}")
    result = {} if "load" in question else function(question)
    if not isinstance(result, dict):
        raise Refusal(f"{name} returned {result!r:.200}, not a dict")
    return json.dumps(result, default=plain, allow_nan=False)


def explain(error: BaseException) -> str:
    if isinstance(error, Refusal):
        return str(error)
    text = f"it raised {type(error).__name__}: {error}"[:400]
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<") and frame.filename != importlib.__file__
    ]
    places = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames[::-1][:3]]
    return f"{text}, at {', called from '.join(places)}" if places else text


def serve(name: str) -> None:
    sys.dont_write_bytecode = True
    questions, answers = take_channel()
    module = None
    for line in questions:
        try:
            module = module or load(name)
            reply = answer(module, json.loads(line))
        except (Exception, SystemExit) as error:  # noqa: BLE001 (each becomes the answer)
            reply = json.dumps({"error": explain(error).encode(errors="replace").decode()})
        print(reply, file=answers, flush=True)


if __name__ == "__main__":
    serve(sys.argv.pop())
