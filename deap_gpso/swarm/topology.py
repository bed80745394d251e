"""Who listens to whom in a swarm."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TypeAlias

Topology: TypeAlias = str | Sequence[Iterable[int]]
Neighbourhoods: TypeAlias = list[tuple[int, ...]]

TOPOLOGIES = ("lattice", "ring", "global")


def neighbourhoods(topology: Topology, size: int) -> Neighbourhoods:
    """Return the particles that each particle sees, itself last."""
    if not isinstance(topology, str):
        others = _checked(topology, size)
    elif topology == "global":
        return [tuple(range(size))] * size  # one shared tuple keeps a move linear
    elif topology == "ring":
        others = _circulant(size, 1)
    elif topology == "lattice":
        others = _lattice(size)
    else:
        raise ValueError(
            f"Expected topology {', '.join(map(repr, TOPOLOGIES))} or a list of neighbour lists, "
            f"got {topology!r}."
        )
    return [
        (*dict.fromkeys(other for other in near if other != index), index)
        for index, near in enumerate(others)
    ]


def _lattice(size: int) -> list[list[int]]:
    """Return a torus; where no nearly square one exists, a twisted one."""
    rows = next(rows for rows in range(math.isqrt(size), 0, -1) if size % rows == 0)
    columns = size // rows
    if rows < 3 or columns > 2 * rows:
        return _circulant(size, 1, round(math.sqrt(size)))
    return [
        [
            (row + down) % rows * columns + (column + right) % columns
            for down, right in ((-1, 0), (1, 0), (0, -1), (0, 1))
        ]
        for row in range(rows)
        for column in range(columns)
    ]


def _circulant(size: int, *strides: int) -> list[list[int]]:
    return [
        [(index + sign * stride) % size for stride in strides for sign in (-1, 1)]
        for index in range(size)
    ]


def _checked(topology: Sequence[Iterable[int]], size: int) -> list[list[int]]:
    if len(topology) != size:
        raise ValueError(
            f"Expected one neighbour list for each of the {size} particles, got {len(topology)}. "
            "Make swarm_size and the topology agree."
        )
    # A graph library gives iterators, which can be read only once.
    lists = [list(near) if isinstance(near, Iterable) else near for near in topology]
    for index, near in enumerate(lists):
        if not isinstance(near, list) or not all(
            isinstance(other, Integral) and 0 <= other < size for other in near
        ):
            raise ValueError(
                f"Expected the neighbours of particle {index} as a list of whole numbers from 0 "
                f"to {size - 1}, got {near!r}."
            )
    return [list(map(int, near)) for near in lists]
