"""The core of each crossover: which parts two trees exchange (Togelius et al., section III).

A core only draws the places. `Layout.graft` builds a child from them and leaves the parents
alone; the same places, read the other way round, give the mirror child.
"""

from collections.abc import Callable, Iterable
from math import floor
from random import Random
from typing import TypeAlias

from deap_gpso.trees.geometry import slot_types
from deap_gpso.trees.layout import Layout, Pairs
from deap_gpso.trees.region import align, congruent

Exchange: TypeAlias = tuple[Pairs, Pairs]  # subtrees, then single nodes
Core: TypeAlias = Callable[[Layout, Layout, float, Random], Exchange]


def subtree_swap(first: Layout, second: Layout, weight: float, rng: Random) -> Exchange:
    """Cut each tree at (1 − weight) × its own height (III-A)."""
    draw, rest = rng.random, 1.0 - weight
    # Rounding at random lets trees of equal height change shape.
    depth1, depth2 = floor(rest * first.height + draw()), floor(rest * second.height + draw())
    along1, along2 = draw(), draw()
    index1 = depth1 and first.index_at(depth1, along1)
    index2 = depth2 and second.index_at(depth2, along2)
    if first.nodes[index1].ret is not second.nodes[index2].ret:
        return [_typed_cut(first, second, (index1, index2), rng)], ()
    return [(index1, index2)], ()


def homologous(first: Layout, second: Layout, weight: float, rng: Random) -> Exchange:
    """Exchange each place of the common region with chance `weight` (definition 3)."""
    draw = rng.random
    if congruent(first, second):
        return (), [(index, index) for index in range(len(first.nodes)) if draw() < weight]
    subtrees: list[tuple[int, int]] = []
    singles: list[tuple[int, int]] = []
    for index1, index2, agree in align(first, second):
        if draw() < weight:
            (singles if agree else subtrees).append((index1, index2))
    return subtrees, singles


def one_point(first: Layout, second: Layout, weight: float, rng: Random) -> Exchange:
    """Cut both trees at one place, (1 − weight) × the common region's height (definition 4)."""
    if congruent(first, second):
        index = first.index_at(floor((1 - weight) * first.height + rng.random()), rng.random())
        return [(index, index)], ()
    region = align(first, second)
    levels = [first.levels[index1] for index1, _, _ in region]
    height = ord(max(levels))
    level = chr(min(floor((1 - weight) * height + rng.random()), height))
    places = [place[:2] for place, found in zip(region, levels, strict=True) if found == level]
    return [places[floor(rng.random() * len(places))]], ()


def uniform_point(first: Layout, second: Layout, _weight: float, rng: Random) -> Exchange:
    """Cut both trees at any one place of the common region (III-B)."""
    return [rng.choice(align(first, second))[:2]], ()


def _typed_cut(first: Layout, second: Layout, cut: tuple[int, int], rng: Random) -> tuple[int, int]:
    """Keep a cut at which both subtrees fit their new slots, or move it to the nearest depth."""
    kinds1, kinds2 = _kinds(first), _kinds(second)
    fitting = {
        (kind1, kind2)
        for kind1 in set(kinds1)
        for kind2 in set(kinds2)
        if issubclass(kind1[0], kind2[1]) and issubclass(kind2[0], kind1[1])
    }
    index1, index2 = cut
    if (kinds1[index1], kinds2[index2]) in fitting:
        return cut
    if not fitting:
        return 0, 0  # two roots can always change places
    usable = {kind1 for kind1, _ in fitting}
    if kinds1[index1] not in usable:
        index1 = _nearest(
            first, index1, (i for i, kind in enumerate(kinds1) if kind in usable), rng
        )
    partners = (i for i, kind in enumerate(kinds2) if (kinds1[index1], kind) in fitting)
    return index1, _nearest(second, index2, partners, rng)


def _kinds(tree: Layout) -> list[tuple[type, type]]:
    return list(zip([node.ret for node in tree.nodes], slot_types(tree.nodes), strict=True))


def _nearest(tree: Layout, index: int, candidates: Iterable[int], rng: Random) -> int:
    depth = ord(tree.levels[index])
    gaps = {candidate: abs(ord(tree.levels[candidate]) - depth) for candidate in candidates}
    least = min(gaps.values())
    return rng.choice([candidate for candidate, gap in gaps.items() if gap == least])
