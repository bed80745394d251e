"""The rows on which `mutBackprop` works, and a tree's outputs and slopes on them."""

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import gp
from numpy.typing import NDArray

from deap_gpso.randomness import random_state_kept, seed_generators
from deap_gpso.supervised import losses
from deap_gpso.supervised.columns import Bits, Column, Floats, as_column, as_floats, join
from deap_gpso.supervised.donors import Donors, Library, shelf_of
from deap_gpso.supervised.grammar import Grammar
from deap_gpso.supervised.task import Supervised
from deap_gpso.trees.geometry import Node, Tree, subtree_ends
from deap_gpso.trees.outputs import release

ROWS = 1024  # on which children are tried and constants are fitted
RANKING_ROWS = 192  # of those, on which all donors are ranked
TRUTH_ROWS = 4096  # for both, if all inputs are truth values
GUARDS = 64
REACH = 0.15  # how far beyond a pair of rows a guard row may lie, as a share of their distance
LEVELS = 12  # a column with no more values than this is not interpolated
STEP = 1e-7
P: dict[str, Any] = {
    "random": 0.2,
    "tries": 2,
    "places": 4,
    "own": 12,
    "lo": 0.003,
    "hi": 0.05,
    "replace": 0.35,
    "firsts": 4,
    "gates": 3,
    "blo": 0.01,
    "bhi": 0.1,
    "aim": 2.0,
    "consts": 12,
    "root": 0.1,
    "affine": 0.3,
    "guard": 1.0,
    "tune": 0.1,
    "damps": (1e-9, 0.1),
    "verify": 1,
    "hope": 1.0,
    "lasttune": 0,
    "bgrow": 0,
    "trows": 256,
    "bcheck": 0,
    "slack": 0.002,
}


def log_uniform(low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return float(low * (high / low) ** random.random())


class Sample:
    """Some of a task's rows, after *guard rows* that have no target and show poles between them."""

    def __init__(self, task: Supervised) -> None:
        rng = np.random.default_rng(0)
        self.task, columns = task, task.columns
        self.pset = task.pset[0] if isinstance(task.pset, Sequence) else task.pset
        self._names = len(self.pset.mapping)
        is_logic = all(type(column) is Bits for column in columns)
        self.chosen = rng.permutation(len(task))[: TRUTH_ROWS if is_logic else ROWS]
        self.guards = GUARDS if any(map(_is_continuous, columns)) else 0
        self.rows = self.guards + len(self.chosen)
        self.real = slice(self.guards, None)
        self.ranked = len(self.chosen) if is_logic else min(len(self.chosen), RANKING_ROWS)
        ends = rng.integers(len(task), size=(2, self.guards))
        shares = rng.uniform(-REACH, 1 + REACH, self.guards)
        columns = [self._with_guards(column, ends, shares) for column in columns]
        self.evaluator = task.evaluator.on(columns, task.max_bytes // 8)
        with random_state_kept():  # the same in every process, and whenever it is made
            seed_generators(0)
            self.grammar = Grammar(self.pset, self.evaluator.functions())
            leaves = [self.evaluator.output(gp.PrimitiveTree([it])) for it in self.grammar.leaves]
            first = slice(self.guards + self.ranked)
            leaves = [as_column(output, self.rows).take(first) for output in leaves]
            self.library = Library(self.grammar, leaves, self.guards)
        self.target = task.target.take(self.chosen)
        self.targets = as_floats(self.target, len(self.chosen))
        self.rounding = 1e-28 * float(np.nansum(self.targets**2))  # of a sum of squared errors
        self.low, self.high = self.targets.min(), self.targets.max()

    def is_current(self) -> bool:
        """Tell whether the primitive set is still the one that the library was made from."""
        is_same = self.grammar.functions is self.evaluator.functions()
        return is_same and self._names == len(self.pset.mapping)

    def _with_guards(self, column: Column, ends: Any, shares: Floats) -> Column:
        if not _is_continuous(column):
            return column.take(np.concatenate([ends[0], self.chosen]))
        values = column.values
        first, second = values[ends]
        between = first + shares * (second - first)
        if values.min() >= 0:  # a logarithm or a root may be the law
            between = np.maximum(between, values.min())
        between = between.round() if column.kind is int else between
        return join([Column(between.astype(values.dtype), column.kind), column.take(self.chosen)])

    def errors(self, output: Any) -> Floats:
        """Return the loss of each row that has a target."""
        task = self.task
        column = as_column(output, self.rows)
        if task.loss is losses.wrong:
            errors = losses.wrong(column.values[self.guards :], self.target.values)
            return (
                errors
                if column.failed is None
                else np.where(column.failed[self.guards :], np.inf, errors)
            )
        return self.errors_of(as_floats(column, self.rows)[self.guards :])

    def errors_of(self, outputs: Floats) -> Floats:
        """Return the loss of each row that has a target, given the outputs on those."""
        task = self.task
        if not task.by_row:
            return losses.squared(outputs, self.targets)
        if task.loss in losses.LOSSES.values():
            return np.asarray(task.loss(outputs, self.targets))
        everywhere = as_floats(task.target, len(task)).copy()  # the loss may hold a weight a row
        everywhere[self.chosen] = outputs
        return np.asarray(task.loss(everywhere, task.targets.copy()), float)[self.chosen]

    def overshoot(self, output: Any) -> float:
        """Return how far the guard rows' outputs lie beyond all others, in ranges of the target."""
        if not self.guards:
            return 0.0
        values = as_floats(output, self.rows)
        guards, rest = values[: self.guards], values[self.real]
        beyond = max(
            min(self.low, rest.min()) - guards.min(), guards.max() - max(self.high, rest.max())
        )
        return float(beyond / (self.high - self.low + 1e-300)) if beyond == beyond else math.inf

    def least_squares(self, outputs: Floats) -> tuple[Floats, Floats | float]:
        """Return residuals and their weights' roots, whose squares stand in for the loss."""
        loss, residuals = self.task.loss, self.targets - outputs
        if loss is losses.squared or not self.task.by_row:
            return residuals, 1.0
        if loss is losses.log:
            chances = 1 / (1 + np.exp(-outputs))
            weights = np.maximum(chances * (1 - chances), 0.01)
            return (self.targets - chances) / weights, np.sqrt(weights)
        gains = self.errors_of(outputs) - self.errors_of(self.targets)
        is_wrong = (gains > 0) & (residuals != 0)
        if not is_wrong.any():
            return np.zeros_like(residuals), 1.0
        weights = gains / residuals**2
        usual = np.median(weights[is_wrong])
        weights = np.where(is_wrong, np.minimum(weights, 100 * usual), usual)
        return np.where(is_wrong, residuals, 0), np.sqrt(weights)


def _is_continuous(column: Column) -> bool:
    return column.kind in (int, float) and len(np.unique(column.values[:ROWS])) > LEVELS


class Trace:
    """What each node of a tree gives on a sample, and how the root's output depends on it."""

    def __init__(self, nodes: list[Node], adfs: Sequence[Tree], sample: Sample) -> None:
        self.nodes, self.adfs, self.sample = nodes, adfs, sample
        every: list[Any] = []
        sample.evaluator.output(self._individual(nodes), every)
        self.outputs = list(map(release, every))
        self.functions = sample.evaluator.functions([nodes, *adfs])
        self.ends = ends = subtree_ends(nodes)
        self.parents = parents = [-1] * len(nodes)
        for index, end in enumerate(ends):
            child = index + 1
            while child < end:
                parents[child], child = index, ends[child]
        self._slopes: dict[int, Any] = {0: 1.0}

    def _individual(self, nodes: list[Node]) -> Any:
        tree = gp.PrimitiveTree(nodes)
        return [tree, *self.adfs] if isinstance(self.sample.task.pset, Sequence) else tree

    def run(self, nodes: list[Node]) -> Any:
        """Return the output of other nodes in place of the tree."""
        return self.sample.evaluator.output(self._individual(nodes))

    def floats(self, index: int) -> Floats:
        """Return a node's output as numbers."""
        return as_floats(self.outputs[index], self.sample.rows)

    def subtree(self, index: int) -> list[Node]:
        """Return the nodes from `index` down."""
        return self.nodes[index : self.ends[index]]

    def size(self, index: int) -> int:
        """Return the number of those nodes."""
        return self.ends[index] - index

    def spliced(
        self, index: int, branch: list[Node], nodes: list[Node] | None = None
    ) -> list[Node]:
        """Return the tree, or `nodes` of its shape, with another branch at `index`."""
        nodes = nodes or self.nodes
        return nodes[:index] + branch + nodes[self.ends[index] :]

    def is_truth(self, index: int) -> bool:
        """Tell whether a node gives truth values."""
        output = self.outputs[index]
        kind = output.kind if isinstance(output, Column) else type(output)
        return self.sample.library.is_logic or kind is bool or kind is np.bool_

    def ranked(self, places: list[int]) -> NDArray[Any]:
        """Return the outputs of some nodes on the ranking rows, a row for each node."""
        outputs = [self.outputs[place] for place in places]
        rows = [it.truths() if type(it) is Bits else as_floats(it, self.sample.rows) for it in outputs]
        return np.array(rows)[:, self.sample.guards : self.sample.guards + self.sample.ranked]

    def donors(self, slot: type, *, is_binary: bool, below: list[int]) -> Donors:
        """Return the library's donors, some subtrees, and the arguments of the nodes `below`."""
        branches = [place for place, node in enumerate(self.nodes) if node.arity]
        places = random.sample(branches, min(len(branches), P["own"]))
        places += [place for index in below for place in self.arguments(index)]
        places = [
            place
            for place in dict.fromkeys(places)
            if issubclass(self.nodes[place].ret, slot)
            and isinstance(self.outputs[place], Bits if is_binary else Column)
        ]
        shelves = [self.sample.library.shelf(slot, is_binary)]
        if places:
            shelves.append(
                shelf_of(list(map(self.subtree, places)), self.ranked(places), is_binary)
            )
        return Donors(shelves)

    def arguments(self, index: int) -> list[int]:
        """Return the places of a node's arguments."""
        places, child = [], index + 1
        while child < self.ends[index]:
            places.append(child)
            child = self.ends[child]
        return places

    def slot(self, index: int) -> type:
        """Return the type that a node's parent asks for."""
        parent = self.parents[index]
        kind: type = (
            self.sample.pset.ret
            if parent < 0
            else self.nodes[parent].args[self.arguments(parent).index(index)]
        )
        return kind

    def parent_output(self, index: int, output: Any) -> Any:
        """Return what a node's parent would give if the node gave `output`."""
        parent = self.parents[index]
        arguments = [output if it == index else self.outputs[it] for it in self.arguments(parent)]
        return release(self.functions[self.nodes[parent].name].apply(arguments))

    def root_output(self, index: int, output: Any) -> Any:
        """Return what the tree would give if a node gave `output`."""
        while index:
            output, index = self.parent_output(index, output), self.parents[index]
        return output

    def slope(self, index: int) -> Any:
        """Return the derivative of the tree's output by a node's, on each row: the chain rule."""
        slopes, path = self._slopes, []
        while index not in slopes:
            path.append(index)
            index = self.parents[index]
        slope = slopes[index]
        for index in reversed(path):
            slope = slopes[index] = self._chained(index, slope)
        return slope

    def _chained(self, index: int, slope: Any) -> Any:
        parent, grammar = self.parents[index], self.sample.grammar
        name = self.nodes[parent].name
        if name in grammar.adders:
            return slope
        if name in grammar.multipliers:
            other = self.ends[index] if index == parent + 1 else parent + 1
            return slope * (it if type(it := self.outputs[other]) is float else self.floats(other))
        if type(value := self.outputs[index]) is float:
            step: Any = STEP * (abs(value) + 1e-3)
            moved: Any = value + step
        else:
            values = self.floats(index)
            step = STEP * (np.abs(values) + 1e-3)
            moved = Column(values + step, float)
        change = as_floats(self.parent_output(index, moved), self.sample.rows) - self.floats(parent)
        return slope * change / step
