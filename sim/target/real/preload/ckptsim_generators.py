"""The random generators that imports make. Each fork seeds them anew, as a new process would."""

from __future__ import annotations

import contextlib
import gc
import random
import sys
from typing import Any, Iterator

# Those that a package keeps for itself, and that the system has seeded.
unseeded_random: dict[int, random.Random] = {}
unseeded_numpy: list[Any] = []


def generator_states() -> dict[str, object]:
    states: dict[str, object] = {}
    if "random" in sys.modules:
        states["random"] = sys.modules["random"].getstate()
    if "numpy.random" in sys.modules:
        state = sys.modules["numpy.random"].get_state()
        states["numpy"] = (state[1].tobytes(), state[2:])
    if hasattr(sys.modules.get("torch"), "default_generator"):
        states["torch"] = bytes(sys.modules["torch"].default_generator.get_state().tolist())
    return states


@contextlib.contextmanager
def noting_unseeded() -> Iterator[None]:
    """NumPy takes its seeds from the system through the module random, and keeps them."""
    module: Any = random
    plain_seed, plain_urandom = module.Random.seed, module._urandom
    drawn: set[int] = set()

    def seed(generator: random.Random, a: object = None, version: int = 2) -> None:
        unseeded_random.pop(id(generator), None)
        if a is None:
            unseeded_random[id(generator)] = generator
        plain_seed(generator, a, version)

    def urandom(size: int) -> bytes:
        data: bytes = plain_urandom(size)
        drawn.add(int.from_bytes(data, "big"))
        return data

    module.Random.seed, module._urandom = seed, urandom
    try:
        yield
    finally:
        module.Random.seed, module._urandom = plain_seed, plain_urandom
    kind = getattr(sys.modules.get("numpy.random"), "BitGenerator", None)
    for thing in gc.get_objects() if kind else []:
        if kind in type(thing).__mro__:
            entropy = getattr(thing._seed_seq, "entropy", None)
            if isinstance(entropy, int) and entropy in drawn:
                unseeded_numpy.append(thing)


def reseed() -> None:
    """The module random sees to its global one at a fork."""
    for generator in unseeded_random.values():
        random.Random.seed(generator)
    for bits in unseeded_numpy:
        bits.state = type(bits)().state
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if hasattr(sys.modules.get("torch"), "default_generator"):
        sys.modules["torch"].default_generator.seed()
