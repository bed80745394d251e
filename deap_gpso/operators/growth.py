"""Random subtrees for the mutations."""

import random
from math import floor
from typing import Any

from deap_gpso.deap_internals import EphemeralClass
from deap_gpso.trees.geometry import Node

_DEEPEST_DETOUR = 50


def grow(pset: Any, type_: type, height: int) -> list[Node]:
    """Return a random subtree whose branches reach `height`.

    `gp.genFull` raises when a type has no primitives, or no terminals. Here the first kind
    ends a branch early, and the second takes it on until it can end.
    """
    nodes = []
    draw, ephemeral = random.random, EphemeralClass
    functions, terminals = pset.primitives.get, pset.terminals.get  # indexing would add keys
    waiting = [(type_, height)]
    while waiting:
        slot, left = waiting.pop()
        choices = functions(slot) if left > 0 else None
        if not choices:
            if choices := terminals(slot):
                node = choices[floor(draw() * len(choices))]
                nodes.append(node() if type(node) is ephemeral else node)
                continue
            choices = _ways_out(pset, slot)
            if not choices or left < -_DEEPEST_DETOUR:
                raise ValueError(
                    f"The primitive set {pset.name!r} cannot finish a subtree of type {slot!r}. "
                    "Give it a terminal of that type with pset.addTerminal."
                )
        node = choices[floor(draw() * len(choices))]
        nodes.append(node)
        for argument in node.args[::-1]:
            waiting.append((argument, left - 1))
    return nodes


def _ways_out(pset: Any, slot: type) -> list[Node]:
    """Return the primitives of a type that leave the fewest arguments without a terminal."""
    primitives = pset.primitives.get(slot, [])
    open_ends = [sum(not pset.terminals.get(arg) for arg in node.args) for node in primitives]
    return [
        node for node, count in zip(primitives, open_ends, strict=True) if count == min(open_ends)
    ]
