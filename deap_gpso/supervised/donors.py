"""The *donors* that `mutBackprop` chooses from: small trees, with their outputs on some rows."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain, combinations, combinations_with_replacement, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from deap_gpso.deap_internals import is_primitive, make_ephemeral
from deap_gpso.supervised.columns import Column, Floats, as_column, as_floats, pack
from deap_gpso.supervised.grammar import Gate, Grammar, Wrap
from deap_gpso.trees.geometry import Node
from deap_gpso.trees.outputs import Opaque

Singles: TypeAlias = NDArray[np.float32]

DONORS = 250  # beside the leaves, the gates and the thresholds
MOST_FUNCTIONS = 5  # in a donor
MOST_PAIRS = 100  # of terminals, for which all gates are donors
THRESHOLDS = 24  # for each terminal, if there are few
TAIL = 8.0  # a donor is taken to have a pole if it strays so many mean deviations from its mean
NEAREST, NEAR = 3, 16  # rows at a divisor's zero, and around it
# Without a pole, a numerator shrinks to this share there, and the quotient rises by less than this.
VANISHED, RISE = 0.3, 2.2
ONE_THREAD = 2**18  # products, above which OpenBLAS starts threads that cost more than they gain


class Shelf(NamedTuple):
    """Donors that fit one kind of slot.

    Attributes:
        trees: The nodes of each donor.
        sizes: Their numbers of nodes.
        values: A column for each donor: truth values, or numbers divided by its scale.
        squares: The squares of those.
        scales: Each donor's root mean square, or 1 for truth values.
    """

    trees: list[list[Node]]
    sizes: Singles
    values: NDArray[Any]
    squares: NDArray[Any]
    scales: Singles


def shelf_of(trees: list[list[Node]], values: NDArray[Any], is_binary: bool) -> Shelf:
    """Return the shelf of trees that have a row of `values` each."""
    sizes = np.array(list(map(len, trees)), np.float32)
    if is_binary:
        truths = np.empty(values.shape[::-1], bool)
        for start in range(0, len(values), 16):  # in strips, which stay in the processor's cache
            truths[:, start : start + 16] = values[start : start + 16].T
        return Shelf(trees, sizes, truths, truths, np.ones_like(sizes))
    scales = np.sqrt(np.einsum("ij,ij->i", values, values, dtype=float) / values.shape[1]) + 1e-30
    columns = (values.T / scales).astype(np.float32)
    return Shelf(trees, sizes, columns, columns * columns, scales.astype(np.float32))


class Donors:
    """The donors of several shelves, as if they stood on one."""

    def __init__(self, shelves: list[Shelf]) -> None:
        self._shelves = shelves
        self.trees = list(chain.from_iterable(shelf.trees for shelf in shelves))
        self.sizes = np.concatenate([shelf.sizes for shelf in shelves])
        self.scales = np.concatenate([shelf.scales for shelf in shelves])

    def times(self, matrix: NDArray[Any], rows: Any = slice(None)) -> Singles:
        """Return the product of each row of a matrix with each donor's values on some rows."""
        matrix = matrix.astype(np.float32, copy=False)
        values = [shelf.values[rows].astype(np.float32, copy=False) for shelf in self._shelves]
        width = max(ONE_THREAD // (matrix.size or 1), 1)
        strips = [it[:, at : at + width] for it in values for at in range(0, it.shape[1], width)]
        return np.concatenate([matrix @ strip for strip in strips], axis=1)

    def squares_times(self, weights: Floats) -> Singles:
        """Return each donor's weighted sum of squares."""
        singles = weights.astype(np.float32)
        return np.concatenate([singles @ shelf.squares for shelf in self._shelves])


class DonorLibrary:
    """The trees of fewest functions that give different outputs, and have no pole near the rows.

    Args:
        grammar: The set.
        leaves: The output of each of its leaves.
        guards: How many of the rows come first only to show poles.
    """

    def __init__(self, grammar: Grammar, leaves: list[Column], guards: int) -> None:
        self._grammar, self._guards, self._rows = grammar, guards, len(leaves[0])
        self._trees: list[list[Node]] = []
        self._values: list[NDArray[Any]] = []  # of bools, ints or floats
        self._seen: set[tuple[type, Any]] = set()
        self._by_level: dict[tuple[type, int], list[int]] = defaultdict(list)
        self._rng = np.random.default_rng(0)
        self._projection = self._rng.uniform(1, 2, self._rows)
        for leaf, column in zip(grammar.leaves, leaves, strict=True):
            self._keep(self._table(column), lambda _, leaf=leaf: [leaf])  # type: ignore[misc]
        varying = [
            place for place, values in enumerate(self._values) if (values != values[0]).any()
        ]
        truths = [place for place in varying if self._values[place].dtype == bool]
        self._add_gates(truths)
        self._add_thresholds([place for place in varying if place not in truths])
        wanted = DONORS + len(self._trees)
        for functions in range(1, MOST_FUNCTIONS + 1):
            if len(self._trees) < wanted:
                self._add_level(functions, 3 * (wanted - len(self._trees)))  # most are not new
        self.is_logic = all(values.dtype == bool for values in self._values)
        self.shelf = cache(self._shelf)

    def _shelf(self, slot: type, is_binary: bool) -> Shelf:
        """Return the donors that fit a slot, or only those of them that give truth values."""
        places = [
            place
            for place, tree in enumerate(self._trees)
            if issubclass(tree[0].ret, slot)
            and (self._values[place].dtype == bool or not is_binary)
        ]
        values = np.array([self._values[place] for place in places]).reshape(-1, self._rows)
        return shelf_of([self._trees[it] for it in places], values[:, self._guards :], is_binary)

    def _add_gates(self, terminals: list[int]) -> None:
        """Add each Boolean function of two terminals, however many nodes the set needs for it."""
        slot = self._trees[terminals[0]][0].ret if terminals else None
        pairs = list(combinations([it for it in terminals if self._trees[it][0].ret is slot], 2))
        if not 0 < len(pairs) <= MOST_PAIRS:
            return
        a, b = (
            np.array([self._values[it] for it in side], np.int8)
            for side in zip(*pairs, strict=True)
        )

        def tree_at(gate: Gate, pair: int) -> list[Node]:
            return gate.filled(*(self._trees[place] for place in pairs[pair]))

        for gate in sorted(self._grammar.gates(slot), key=lambda gate: len(gate.pattern)):
            one, by_a, by_b, by_ab = gate.terms
            self._keep(one + by_a * a + (by_b + by_ab * a) * b > 0, partial(tree_at, gate))

    def _add_thresholds(self, terminals: list[int]) -> None:
        """Add comparisons of each terminal with its own quantiles, which few draws would hit."""
        count = min(THRESHOLDS, DONORS // (2 * len(terminals) or 1) + 2)

        def tree_at(wrap: Wrap, leaf: list[Node], constants: list[Node], index: int) -> list[Node]:
            return [wrap.node, *chain(*wrap.ordered(leaf, [constants[index]]))]

        for node, kept, place in product(self._grammar.comparisons, (0, 1), terminals):
            wrap, leaf, values = Wrap(node, kept), self._trees[place], self._values[place]
            ephemeral = self._grammar.arithmetic(wrap.slot).ephemeral
            if ephemeral and issubclass(leaf[0].ret, node.args[kept]):
                levels = np.sort(values)[np.arange(1, count + 1) * len(values) // (count + 1)]
                levels = levels.astype(float)
                columns = np.tile(values.astype(float), count), levels.repeat(len(values))
                output = self._apply(node, wrap.ordered(*(Column(it, float) for it in columns)))
                constants = [make_ephemeral(ephemeral, level) for level in levels.tolist()]
                self._keep(output, partial(tree_at, wrap, leaf, constants))

    def _add_level(self, functions: int, most: int) -> None:
        """Try all trees of so many functions that are made of donors, or `most` at random."""
        recipes = [
            (node, choices)
            for node in self._grammar.primitives
            for levels in _partitions(functions - 1, node.arity)
            if all(choices := list(map(self._fitting, node.args, levels)))
        ]
        counts = [math.prod(map(len, choices)) for _, choices in recipes]
        calls: dict[str, list[Any]] = defaultdict(list)
        for (node, choices), count in zip(recipes, counts, strict=True):
            if sum(counts) <= most:
                calls[node.name] += product(*choices)
            else:
                number = math.ceil(most * count / sum(counts))
                drawn = [self._rng.choice(each, number).tolist() for each in choices]
                calls[node.name] += zip(*drawn, strict=True)
        for node in self._grammar.primitives:
            if calls[node.name]:
                self._add_calls(node, calls[node.name])

    def _add_calls(self, node: Node, calls: list[tuple[int, ...]]) -> None:
        """Run a primitive once, on many choices of arguments that are laid end to end."""
        arguments = []
        for places in zip(*calls, strict=True):
            values = np.concatenate([self._values[place] for place in places])
            kind = type(values[0].item())
            arguments.append(pack(values, bool) if kind is bool else Column(values, kind))
        table = self._apply(node, arguments)
        if table.dtype == float:
            table[has_spike(table)] = np.nan
            if self._guards and node.name in self._grammar.dividers:
                table[has_pole(*(it.values.reshape(table.shape) for it in arguments))] = np.nan
        trees = self._trees
        self._keep(table, lambda index: [node, *chain(*[trees[it] for it in calls[index]])])

    def _apply(self, node: Node, arguments: list[Column]) -> NDArray[Any]:
        output = self._grammar.functions[node.name].apply(arguments)
        if type(output) is Opaque:  # it is random
            return np.empty((0, self._rows))
        return self._table(as_column(output, len(arguments[0])))

    def _table(self, column: Column) -> NDArray[Any]:
        """Return a row of the simplest type for each tree whose outputs are in a column."""
        values = column.values
        if column.failed is not None or values.dtype == object:
            values = as_floats(column, len(column))
        is_binary = values.dtype == bool or ((values == 0) | (values == 1)).all()
        return values.astype(bool if is_binary else values.dtype).reshape(-1, self._rows)

    def _keep(self, table: NDArray[Any], tree_at: Callable[[int], list[Node]]) -> None:
        """Keep the trees whose row of the table is new and finite."""
        if not len(table):
            return
        if table.dtype == bool:
            keys: list[Any] = list(map(bytes, np.packbits(table, axis=1)))
        else:
            digests = np.einsum("ij,j->i", table, self._projection)
            mantissas, exponents = np.frexp(np.where(np.abs(digests) < 1e30, digests, np.nan))
            keys = np.ldexp(mantissas.round(11), exponents).tolist()
        kind = tree_at(0)[0].ret
        for index, key in enumerate(keys):
            if key == key and (kind, key) not in self._seen:
                self._seen.add((kind, key))
                tree = tree_at(index)
                self._by_level[kind, sum(map(is_primitive, tree)) if len(tree) > 1 else 0].append(
                    len(self._trees)
                )
                self._trees.append(tree)
                self._values.append(table[index])

    def _fitting(self, slot: type, level: int) -> list[int]:
        return [
            place
            for (kind, own), places in self._by_level.items()
            if own == level and issubclass(kind, slot)
            for place in places
        ]


def has_spike(values: Floats) -> Any:
    """Tell whether outputs look like those near a pole; of a table, for each of its rows."""
    deviations = values - values.mean(axis=-1, keepdims=True)
    np.abs(deviations, out=deviations)
    return deviations.max(axis=-1) > TAIL * deviations.mean(axis=-1) + 1e-9


def has_pole(numerators: Floats, divisors: Floats) -> Any:
    """Tell whether a divisor passes through 0 where its numerator does not; of tables, by row.

    Whether that shows as a spike depends on how near to the pole a row happens to lie.
    """
    crosses = (divisors.min(axis=-1) < 0) & (divisors.max(axis=-1) > 0)
    if not crosses.any():
        return crosses
    sizes, gaps = np.abs(numerators), np.abs(divisors)
    order = gaps.argpartition((NEAREST, NEAR))[..., :NEAR]
    near = np.take_along_axis(sizes, order, -1)
    quotients = near / (np.take_along_axis(gaps, order, -1) + 1e-300)
    is_large = near[..., :NEAREST].mean(axis=-1) > VANISHED * sizes.mean(axis=-1)
    rises = quotients[..., :NEAREST].mean(axis=-1) > RISE * quotients[..., NEAREST:].mean(axis=-1)
    return crosses & (is_large | rises)


def _partitions(total: int, parts: int) -> Iterator[tuple[int, ...]]:
    """Yield each way to write `total` as a sum of so many whole numbers from 0 up."""
    for cuts in combinations_with_replacement(range(total + 1), parts - 1):
        yield tuple(map(operator.sub, (*cuts, total), (0, *cuts)))
