"""Makes this Python go through a set backwards, if its order could differ in another process.

See set_order.h. No verdict rests on such a run, so it may change the built-in types.
"""

from __future__ import annotations

import builtins
import ctypes
import gc
import sys

from ckptsim_hook import is_installed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator

# Fields of PyTypeObject, in words after the object's header. They have not moved since Python 3.8.
TP_ITER, TP_INIT, TP_VECTORCALL = 25, 35, 48


def field(kind: type, index: int) -> ctypes.c_void_p:
    word = ctypes.sizeof(ctypes.c_void_p)
    return ctypes.c_void_p.from_address(id(kind) + object.__basicsize__ + index * word)


def replace(kind: type, name: str, method: Callable[..., Any], slot: int | None = None) -> None:
    """A class of our own lends the slot that looks the method up."""
    gc.get_referents(vars(kind))[0][name] = method
    if slot is not None:
        field(kind, slot).value = field(type("Lender", (), {name: method}), slot).value
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))


def reverse(is_seeded: bool) -> None:
    """Unless the seed is ours, the user has fixed it, and only hashes of addresses can differ."""
    plain_hash, plain_pop, plain_init, plain_extend = hash, set.pop, list.__init__, list.extend

    def is_unordered(member: object) -> bool:
        if isinstance(member, tuple):
            return any(map(is_unordered, member))
        if isinstance(member, (int, float)):
            return False
        return is_seeded or plain_hash(member) in (id(member), object.__hash__(member))

    def backwards(forwards: Callable[[Any], Iterator[Any]]) -> Callable[[Any], Iterator[Any]]:
        def iterate(members: Any) -> Iterator[Any]:
            listed = [*forwards(members)]
            return reversed(listed) if any(map(is_unordered, listed)) else forwards(members)

        return iterate

    def pop(members: set[Any]) -> Any:
        for first in members:
            set.remove(members, first)
            return first
        return plain_pop(members)

    def other_hash(thing: object) -> int:
        """For hash(name) % shards in the user's code. A __hash__ must still agree with others."""
        caller = sys._getframe(1).f_code
        is_own = caller.co_name != "__hash__" and not caller.co_filename.startswith("<frozen")
        is_own = is_own and not is_installed(caller.co_filename)
        return plain_hash(thing) + (is_own and is_unordered(thing))

    for kind in set, frozenset:
        replace(kind, "__iter__", backwards(vars(kind)["__iter__"]), TP_ITER)
    replace(set, "pop", pop)
    vars(builtins)["hash"] = other_hash
    if sys.version_info[:2] >= (3, 13):
        # From here on, a list reads a set's table without asking for an iterator.
        def opaque(items: Any) -> Any:
            return iter(items) if type(items) in (set, frozenset) else items

        replace(list, "extend", lambda self, items: plain_extend(self, opaque(items)))
        replace(list, "__init__", lambda self, items=(): plain_init(self, opaque(items)), TP_INIT)
        field(list, TP_VECTORCALL).value = None
