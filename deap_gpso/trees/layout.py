"""A tree with its depths kept beside it, so that cutting and grafting need no rescan."""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from math import floor
from typing import Any, TypeAlias

from deap_gpso.deap_internals import is_tree
from deap_gpso.trees.geometry import Individual, Node, depths, replace_nodes, trees_of
from deap_gpso.trees.identity import labels_of, same_nodes

Pairs: TypeAlias = Sequence[tuple[int, int]]

FINGERPRINT_BYTES = 8
_EMPTY = blake2b(digest_size=FINGERPRINT_BYTES)


class Layout:
    """A tree that is never edited.

    Attributes:
        nodes: The nodes in prefix order.
        levels: One character a node, whose code point is the node's depth. A string is
            counted, searched and spliced at C speed.
        height: The greatest depth.
        untyped: True once it is known that no node has a type.
        labels: What tells each node from others, once a fingerprint has asked for it.
    """

    __slots__ = ("height", "labels", "levels", "nodes", "untyped")

    def __init__(self, nodes: list[Node], levels: str, height: int, untyped: bool) -> None:
        self.nodes = nodes
        self.levels = levels
        self.height = height
        self.untyped = untyped
        self.labels: list[str] | None = None

    def is_untyped(self) -> bool:
        """Tell whether no node has a type. Children inherit a yes, so the scan is rare."""
        self.untyped = self.untyped or all(node.ret is object for node in self.nodes)
        return self.untyped

    def index_at(self, depth: int, fraction: float) -> int:
        """Return the node that lies `fraction` (below 1) of the way along those at `depth`."""
        if not (depth and self.height):
            return 0
        levels, level = self.levels, chr(depth if depth < self.height else self.height)
        skipped = floor(fraction * levels.count(level))
        return levels.replace(level, "\0", skipped).index(level)  # the root is alone at 0

    def below(self, index: int) -> str:
        """Return the levels of a node's descendants."""
        levels, level, start = self.levels, self.levels[index], index + 1
        if levels[start : start + 1] <= level:  # a leaf, as most are
            return ""
        stop = levels.find(level, start)
        # Between a subtree and the next node of its level there are only shallower nodes.
        return levels[start : stop if stop > 0 else None].rstrip(_shallower(level))

    def end(self, index: int) -> int:
        """Return the index just past the subtree at `index`."""
        return index + 1 + len(self.below(index))

    def parent(self, index: int) -> int:
        """Return the node of which another is an argument."""
        return self.levels.rindex(chr(ord(self.levels[index]) - 1), 0, index)

    def graft(self, donor: "Layout", subtrees: Pairs, singles: Pairs = ()) -> "Layout":
        """Return this tree with parts of `donor` put in.

        Args:
            donor: The tree to take parts from.
            subtrees: Pairs (own index, donor's index) of subtrees to replace, in prefix order.
            singles: Pairs of single nodes of equal arity to replace.
        """
        if singles or len(subtrees) != 1:
            return self._graft_many(donor, subtrees, singles)
        ((own, other),) = subtrees  # the swarm's hot path
        if not (own or other):
            return donor
        levels, height, stop, end = self.levels, self.height, own + 1, other + 1
        old, new = self.below(own), donor.below(other)
        if old or new:  # a leaf for a leaf, as is most common, leaves the shape
            if shift := ord(levels[own]) - ord(donor.levels[other]):
                new = new.translate(_shifted(shift, donor.height))
            stop, end = stop + len(old), end + len(new)
            levels = f"{levels[: own + 1]}{new}{levels[stop:]}"
            if donor.height + shift > height:
                height = donor.height + shift
            while chr(height) not in levels:
                height -= 1
        child = Layout(self.nodes.copy(), levels, height, self.untyped and donor.untyped)
        child.nodes[own:stop] = donor.nodes[other:end]
        if self.labels and donor.labels:
            child.labels = self.labels.copy()
            child.labels[own:stop] = donor.labels[other:end]
        return child

    def _graft_many(self, donor: "Layout", subtrees: Pairs, singles: Pairs) -> "Layout":
        """Copy the pieces in one pass, since splicing each in turn would take quadratic time."""
        nodes = self.nodes.copy()
        for own, other in singles:
            nodes[own] = donor.nodes[other]
        if not subtrees:
            return Layout(nodes, self.levels, self.height, self.untyped and donor.untyped)
        grafted: list[Node] = []
        kept_from = 0
        for own, other in subtrees:
            grafted += nodes[kept_from:own] + donor.nodes[other : donor.end(other)]
            kept_from = self.end(own)
        return layout_of(grafted + nodes[kept_from:])


Genome: TypeAlias = tuple[Layout, ...]  # the trees of one individual


def layout_of(tree: Sequence[Node]) -> Layout:
    """Scan a tree once."""
    found = depths(tree)
    height = max(found)
    levels = bytes(found).decode("latin-1") if height < 256 else "".join(map(chr, found))
    return Layout(list(tree), levels, height, False)


def genome_of(individual: Individual) -> Genome:
    """Scan each tree of an individual."""
    if is_tree(individual):
        return (layout_of(individual),)
    return tuple(map(layout_of, trees_of(individual)))


def set_genome(individual: Individual, genome: Genome) -> None:
    """Edit an individual in place so that it holds the trees of `genome`."""
    if is_tree(individual):
        replace_nodes(individual, genome[0].nodes)
    else:
        for tree, layout in zip(individual, genome, strict=True):
            replace_nodes(tree, layout.nodes)


def holds(individual: Individual, genome: Genome) -> bool:
    """Tell whether an individual's trees are still those of `genome`."""
    if same_nodes(individual, genome[0].nodes):
        return True
    return not is_tree(individual) and all(map(same_nodes, individual, [t.nodes for t in genome]))


def fingerprint(genome: Genome) -> bytes:
    """Return a few bytes that identify an individual's trees, the same in every process."""
    digest, labels = _EMPTY.copy(), []  # quicker than making one
    for tree in genome:
        if not tree.labels:
            tree.labels = labels_of(tree.nodes)
        labels += tree.labels
    digest.update("\0".join(labels).encode())
    return digest.digest()


@lru_cache(maxsize=256)
def _shallower(level: str) -> str:
    return "".join(map(chr, range(ord(level))))


@lru_cache(maxsize=1024)
def _shifted(shift: int, height: int) -> Sequence[Any]:
    """Return the table that moves levels up to `height` by `shift`. Text is the quicker kind."""
    levels = range(shift, shift + height + 1)
    return levels if height > 255 else "".join(chr(max(level, 0)) for level in levels)
