"""The small trees that `mutBackprop` chooses from, and what it can build with a primitive set."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np
from deap import gp
from numpy.typing import NDArray

from deap_gpso.deap_internals import is_primitive, make_ephemeral
from deap_gpso.randomness import random_state_kept, seed_generators
from deap_gpso.supervised.columns import Column, Floats, as_column, as_floats, pack
from deap_gpso.supervised.task import ColumnEvaluator
from deap_gpso.trees.geometry import Node
from deap_gpso.trees.outputs import Opaque, release
from deap_gpso.trees.vocabulary import distinct_nodes

DONORS = 1000
LARGEST = 9  # nodes
TRIALS_A_SIZE = 1500  # where there are more trees of a size than this, they are drawn at random
DRAWS = 64  # of an ephemeral, to learn what it gives
FEW_VALUES = 24  # an ephemeral that gives no more than these keeps to them
TAIL = 12.0  # a donor has a pole if it strays so many mean deviations from its median

_PAIRS = np.array([[2.5, -7.0, 0.3, 40.0], [1.5, 3.0, -0.25, -9.0]])  # to tell functions apart


class Shelf(NamedTuple):
    """The donors that fit one kind of slot.

    Attributes:
        trees: The nodes of each donor.
        sizes: Their numbers of nodes.
        values: A column for each donor, divided by its scale.
        squares: The squares of those.
        scales: Each donor's root mean square, or 1 for truth values.
    """

    trees: list[list[Node]]
    sizes: NDArray[np.float32]
    values: NDArray[np.float32]
    squares: NDArray[np.float32]
    scales: NDArray[np.float32]


def shelf_of(trees: list[list[Node]], values: Floats, is_binary: bool) -> Shelf:
    """Return the shelf of trees that have a row of `values` each."""
    sizes = np.array(list(map(len, trees)), np.float32)
    if is_binary:
        columns = values.T.astype(np.float32)
        return Shelf(trees, sizes, columns, columns, np.ones_like(sizes))
    scales = np.sqrt(np.einsum("ij,ij->i", values, values) / values.shape[1]) + 1e-30
    columns = (values.T / scales).astype(np.float32)
    return Shelf(trees, sizes, columns, columns * columns, scales.astype(np.float32))


class Donors:
    """The donors of several shelves, as if they stood on one."""

    def __init__(self, shelves: list[Shelf]) -> None:
        self._shelves = shelves
        self.trees = list(chain.from_iterable(shelf.trees for shelf in shelves))
        self.sizes = np.concatenate([shelf.sizes for shelf in shelves])
        self.scales = np.concatenate([shelf.scales for shelf in shelves])

    def times(self, matrix: NDArray[Any]) -> NDArray[np.float32]:
        """Return the product of each row of a matrix with each donor's values."""
        matrix = matrix.astype(np.float32, copy=False)
        return np.concatenate([matrix @ shelf.values for shelf in self._shelves], axis=1)

    def squares_times(self, weights: Floats) -> NDArray[np.float32]:
        """Return each donor's weighted sum of squares."""
        single = weights.astype(np.float32)
        return np.concatenate([single @ shelf.squares for shelf in self._shelves])


class Wrap(NamedTuple):
    """A function of two arguments to put above a node, which becomes the argument `kept`."""

    node: Node
    kept: int

    @property
    def slot(self) -> Any:
        """The type of the other argument."""
        return self.node.args[1 - self.kept]

    def ordered(self, kept: Any, other: Any) -> list[Any]:
        """Return the two arguments in order."""
        return [other, kept] if self.kept else [kept, other]


class Arithmetic(NamedTuple):
    """What a set has for putting fitted constants into a slot. Each may be None."""

    ephemeral: Any
    adder: Node
    multiplier: Node


class Library:
    """The smallest trees of a set that give different outputs on some rows.

    It follows from the set and the rows alone, so a run that resumes finds the same one.
    """

    def __init__(self, pset: Any, evaluator: ColumnEvaluator, rows: int, guards: int) -> None:
        self.pset, self.rows, self.guards = pset, rows, guards
        self.functions = evaluator.functions()
        self.primitives = [
            node
            for node in distinct_nodes(pset.primitives)
            if node.arity and node.name in self.functions
        ]
        self.free: list[Any] = []  # the ephemerals that may take any real value
        self.trees: list[list[Node]] = []
        self.kinds: list[type] = []  # bool, int or float
        self.values = np.empty((0, rows))
        self._seen: set[tuple[type, float]] = set()
        self._by_size: dict[tuple[type, int], list[int]] = defaultdict(list)
        self._rng = np.random.default_rng(0)
        self._projection = self._rng.uniform(1, 2, rows)
        self._shelves: dict[tuple[type, bool], Shelf] = {}
        self._wraps: dict[tuple[type, type], list[Wrap]] = {}
        self._arithmetic: dict[type, Arithmetic] = {}
        self._gates: dict[type, list[Gate]] = {}
        with random_state_kept():
            seed_generators(0)
            self._add_leaves(evaluator)
            wanted = DONORS + len(self.trees)
            for size in range(2, LARGEST + 1):
                if len(self.trees) < wanted:
                    self._add_size(size, wanted)
        self.is_binary = ((self.values == 0) | (self.values == 1)).all(axis=1)
        self.is_logic = bool(self.is_binary.all())
        self.adders = self._doing(lambda a, b: a + b)
        self.multipliers = self._doing(lambda a, b: a * b)
        self.adder_names = {node.name for node in self.adders}
        self.multiplier_names = {node.name for node in self.multipliers}

    def shelf(self, slot: type, is_binary: bool) -> Shelf:
        """Return the donors that fit a slot, or only those of them that give truth values."""
        if (slot, is_binary) not in self._shelves:
            fits = np.array([issubclass(tree[0].ret, slot) for tree in self.trees], bool)
            places = np.flatnonzero(fits & self.is_binary if is_binary else fits)
            trees = [self.trees[place] for place in places.tolist()]
            values = self.values[places, self.guards :]
            self._shelves[slot, is_binary] = shelf_of(trees, values, is_binary)
        return self._shelves[slot, is_binary]

    def arithmetic(self, slot: type) -> Arithmetic:
        """Return the ephemeral, the addition and the multiplication that fit a slot."""
        if slot not in self._arithmetic:
            ephemeral = next((it for it in self.free if issubclass(it.ret, slot)), None)
            adder, multiplier = (
                ephemeral and next((node for node in nodes if _is_closed(node, slot)), None)
                for nodes in (self.adders, self.multipliers)
            )
            self._arithmetic[slot] = Arithmetic(ephemeral, adder, multiplier)
        return self._arithmetic[slot]

    def wraps(self, slot: type, kept: type) -> list[Wrap]:
        """Return the different ways to put a function above a node of the type `kept`."""
        if (slot, kept) not in self._wraps:
            different: dict[Any, Wrap] = {}
            own, other = (Column(it, float) for it in _PAIRS)
            # Where donors get a fitted factor, subtracting one is adding one.
            is_scaled = self.arithmetic(slot).multiplier is not None
            for node in sorted(self.primitives, key=lambda it: it.name not in self.adder_names):
                for place in (0, 1) if node.arity == 2 and issubclass(node.ret, slot) else ():
                    if issubclass(kept, node.args[place]):
                        wrap = Wrap(node, place)
                        output = self.functions[node.name].apply(wrap.ordered(own, other))
                        values = as_floats(release(output), len(own))
                        if is_scaled and np.array_equal(abs(values), abs(_PAIRS[0] - _PAIRS[1])):
                            values = _PAIRS.sum(axis=0)
                        different.setdefault((wrap.slot, values.tobytes()), wrap)
            self._wraps[slot, kept] = list(different.values())
        return self._wraps[slot, kept]

    def gates(self, slot: type) -> list["Gate"]:
        """Return the set's smallest expression for each Boolean function of two slots."""
        if slot not in self._gates:
            usable = [node for node in self.primitives if _is_closed(node, slot)]
            self._gates[slot] = _smallest_gates(usable, self.functions)
        return self._gates[slot]

    def _add_leaves(self, evaluator: ColumnEvaluator) -> None:
        leaves = [node for node in distinct_nodes(self.pset.primitives) if not node.arity]
        for node in distinct_nodes(self.pset.terminals):
            if not isinstance(node, type):
                leaves.append(node)
                continue
            drawn = list({repr(it.value): it for it in (node() for _ in range(DRAWS))}.values())
            if len(drawn) > FEW_VALUES and all(isinstance(it.value, float) for it in drawn):
                self.free.append(node)
                drawn = [make_ephemeral(node, 1.0)]
            leaves += drawn[:FEW_VALUES]
        for leaf in leaves:
            if leaf.name in self.pset.context or not is_primitive(leaf):
                column = as_column(evaluator.output(gp.PrimitiveTree([leaf])), self.rows)
                self._add(as_floats(column.take(slice(self.rows)), self.rows)[None], column, [leaf])

    def _add_size(self, size: int, wanted: int) -> None:
        recipes = [
            (node, choices)
            for node in self.primitives
            for sizes in _partitions(size - 1, node.arity)
            if all(choices := [self._fitting(*it) for it in zip(node.args, sizes, strict=True)])
        ]
        counts = [math.prod(map(len, choices)) for _, choices in recipes]
        share = min(1.0, min(TRIALS_A_SIZE, 2 * (wanted - len(self.trees))) / max(sum(counts), 1))
        batches: dict[str, list[Any]] = defaultdict(list)
        for (node, choices), count in zip(recipes, counts, strict=True):
            if share == 1:
                picks = np.array(list(product(*choices))).T
            else:
                number = math.ceil(count * share)
                picks = np.array([self._rng.choice(each, number) for each in choices])
            batches[node.name].append(picks)
        kinds = np.array([(bool, int, float).index(kind) for kind in self.kinds])
        for node in self.primitives:
            if node.name in batches:
                self._add_calls(node, np.hstack(batches[node.name]), kinds)

    def _add_calls(self, node: Node, picks: NDArray[np.intp], kinds: NDArray[np.intp]) -> None:
        """Run a primitive on many choices of arguments, laid end to end."""
        arguments = []
        for places in picks:
            kind = (bool, int, float)[kinds[places].max()]
            values = self.values[places].ravel().astype(kind, copy=False)
            arguments.append(pack(values, bool) if kind is bool else Column(values, kind))
        output = self.functions[node.name].apply(arguments)
        if type(output) is not Opaque:
            column = as_column(output, picks.shape[1] * self.rows)
            self._add(as_floats(column, len(column)).reshape(-1, self.rows), column, [node], picks)

    def _add(self, values: Floats, column: Column, head: list[Node], picks: Any = None) -> None:
        """Keep the rows of `values` that are new, finite and free of poles."""
        kind = {"b": bool, "i": int}.get(column.values.dtype.kind, float)
        if kind is int and ((values == 0) | (values == 1)).all():
            kind = bool
        digests = values @ self._projection
        is_sound = np.abs(digests) < 1e30
        if kind is float and picks is not None:
            deviations = np.abs(values - values.mean(axis=1, keepdims=True))
            is_sound &= deviations.max(axis=1) <= TAIL * deviations.mean(axis=1) + 1e-9
        mantissas, exponents = np.frexp(digests)
        keys = np.ldexp(mantissas.round(11), exponents).tolist()
        kept, ret = [], head[0].ret
        for place in np.flatnonzero(is_sound).tolist():
            if (ret, keys[place]) not in self._seen:
                self._seen.add((ret, keys[place]))
                kept.append(place)
        for arguments in [()] * len(kept) if picks is None else picks.T[kept].tolist():
            tree = head.copy()
            for argument in arguments:
                tree += self.trees[argument]
            self._by_size[ret, len(tree)].append(len(self.trees))
            self.trees.append(tree)
        self.kinds += [kind] * len(kept)
        self.values = np.vstack([self.values, values[kept]])

    def _fitting(self, slot: type, size: int) -> list[int]:
        return [
            place
            for (kind, own_size), places in self._by_size.items()
            if own_size == size and issubclass(kind, slot)
            for place in places
        ]

    def _doing(self, operation: Any) -> list[Node]:
        """Return the primitives that act as an operation of arithmetic, whatever their names."""
        first, second = _PAIRS
        arguments = [Column(first, float), Column(second, float)]
        return [
            node
            for node in self.primitives
            if node.arity == 2
            and type(output := self.functions[node.name].apply(arguments)) is Column
            and np.array_equal(as_floats(output, 4), operation(first, second))
        ]


def _is_closed(node: Node, slot: type) -> bool:
    """Tell whether a primitive fits a slot, and takes whatever fits that slot."""
    return issubclass(node.ret, slot) and all(issubclass(slot, kind) for kind in node.args)


def _partitions(total: int, parts: int) -> Iterator[tuple[int, ...]]:
    if parts == 1:
        yield (total,)
        return
    for first in range(1, total - parts + 2):
        for rest in _partitions(total - first, parts - 1):
            yield first, *rest


class Gate(NamedTuple):
    """A Boolean function of A and B, as a pattern of nodes in which 0 stands for A and 1 for B.

    Attributes:
        terms: Its value is `terms @ (1, A, B, A * B)`.
        counts: How many nodes it adds, and how many times it holds A and B.
    """

    pattern: list[Any]
    terms: tuple[int, ...]
    counts: tuple[int, ...]

    def filled(self, *branches: list[Node]) -> list[Node]:
        """Return the gate's nodes, with branches for A and B."""
        return [node for it in self.pattern for node in (branches[it] if type(it) is int else [it])]


def _smallest_gates(primitives: Sequence[Node], functions: dict[Any, Any]) -> list[Gate]:
    # A table's four bits are the outputs for (A, B) = (0, 0), (1, 0), (0, 1) and (1, 1).
    patterns: dict[int, list[Any]] = {0b1010: [0], 0b1100: [1]}
    is_growing = True
    while is_growing:
        is_growing = False
        for node in (it for it in primitives if it.arity <= 3):
            choices = np.array(list(product(patterns, repeat=node.arity)))
            arguments = [pack((it[:, None] >> np.arange(4) & 1).ravel(), bool) for it in choices.T]
            output = as_floats(functions[node.name].apply(arguments), 4 * len(choices))
            if not ((output == 0) | (output == 1)).all():
                continue
            tables = (output.reshape(-1, 4) @ (1, 2, 4, 8)).astype(int)
            lengths = np.array([len(patterns.get(table, ())) for table in range(16)])
            order = np.argsort(lengths[choices].sum(axis=1), kind="stable")
            for table, first in zip(*np.unique(tables[order], return_index=True), strict=True):
                parts = [patterns[it] for it in choices[order[first]].tolist()]
                pattern = [node, *(it for part in parts for it in part)]
                if table not in patterns or len(pattern) < len(patterns[table]):
                    patterns[int(table)], is_growing = pattern, True
    gates = []
    for table, pattern in sorted(patterns.items()):
        neither, a, b, both = (table >> bit & 1 for bit in range(4))
        slots = [it for it in pattern if type(it) is int]
        if (neither, a) != (b, both) and (neither, b) != (a, both):  # it reads both
            counts = len(pattern) - len(slots), slots.count(0), slots.count(1)
            gates.append(
                Gate(pattern, (neither, a - neither, b - neither, both - a - b + neither), counts)
            )
    return gates
