"""How the function of a `DaskMap` reaches a worker, and stays there from call to call.

Dask's `scatter` would not do: its memory manager drops copies between calls, and data that only a
dead worker held are lost.
"""

import os
import pickle
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from deap_gpso.parallel.pickling import (
    dumps,
    dumps_with_generators,
    global_generators,
    separate_noise,
)

_LARGE = 2**16  # bytes, from which a part is kept on the workers and not sent with each batch
_IDLE_SECONDS = 600  # after which another map's data make way


class Recipe(NamedTuple):
    """A function as its pickle and its large arrays: each the bytes, or their name if large."""

    owner: str
    process: int
    parts: tuple[bytes | str, ...]


@dataclass
class _Entry:
    parts: dict[str, bytes] = field(default_factory=dict)
    by_thread: dict[int, tuple[Recipe, Callable[..., Any]]] = field(default_factory=dict)
    used: float = field(default_factory=time.monotonic)


_entries: dict[str, _Entry] = {}


def pack(
    owner: str, function: Callable[..., Any], earlier: dict[str, bytes]
) -> tuple[Recipe, dict[str, bytes]]:
    """On the client, return a function's recipe and its large parts by name.

    A part that equals an `earlier` one keeps its name. Comparing is quicker than hashing.
    """
    arrays: list[memoryview] = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if large := buffer.raw().nbytes >= _LARGE:
            arrays.append(buffer.raw())
        return not large

    body = dumps_with_generators(function, buffer_callback=is_small)
    named: dict[str, bytes] = {}

    def name_of(part: bytes | memoryview) -> str:
        same = (n for n, old in earlier.items() if len(old) == len(part) and old.startswith(part))
        name = next(same, None) or uuid.uuid4().hex
        named[name] = earlier.get(name) or bytes(part)
        return name

    parts = (body if len(body) < _LARGE else name_of(body), *map(name_of, arrays))
    return Recipe(owner, os.getpid(), parts), named


def keep(owner: str, parts: dict[str, bytes]) -> None:
    """On a worker, store parts."""
    _entry(owner).parts |= parts


def run_batch(recipe: Recipe, batch: bytes) -> bytes | tuple[str, list[str]]:
    """On a worker, return the pickled results and seconds, or its address and what it lacks."""
    from distributed import get_worker

    entry, calls, thread = _entry(recipe.owner), pickle.loads(batch), threading.get_ident()
    loaded, function = entry.by_thread.get(thread, (None, print))
    if loaded == recipe:
        return _timed(lambda: [function(*arguments) for arguments in calls])
    held = dict(entry.parts)
    if lacking := [part for part in recipe.parts if isinstance(part, str) and part not in held]:
        return get_worker().address, lacking
    for name in held.keys() - set(recipe.parts):
        entry.parts.pop(name, None)
    body, *arrays = (held[part] if isinstance(part, str) else part for part in recipe.parts)
    function, generators = pickle.loads(body, buffers=map(bytearray, arrays))
    if recipe.process != os.getpid() and loaded is None:
        generators += global_generators()  # a script that seeds them does so in every worker

    def first_batch() -> list[Any]:
        first = separate_noise(generators, lambda: function(*calls[0]))
        entry.by_thread[thread] = recipe, function
        return [first, *(function(*arguments) for arguments in calls[1:])]

    return _timed(first_batch)


def _timed(batch: Callable[[], list[Any]]) -> bytes:
    started = time.perf_counter()
    return dumps((batch(), time.perf_counter() - started))


def _entry(owner: str) -> _Entry:
    now = time.monotonic()
    for name, entry in list(_entries.items()):
        if name != owner and now - entry.used > _IDLE_SECONDS:
            _entries.pop(name, None)
    entry = _entries.setdefault(owner, _Entry())
    entry.used = now
    return entry
