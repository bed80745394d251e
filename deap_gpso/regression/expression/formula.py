"""A fitted formula as plain data: its predictions, its tree and its printed forms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from deap import gp
from numpy.typing import ArrayLike

from deap_gpso.checks import check_count
from deap_gpso.deap_internals import make_ephemeral
from deap_gpso.extras import needs_extra
from deap_gpso.regression.expression.printing import LATEX, TEXT, Style, print_tree
from deap_gpso.regression.expression.round_numbers import ROUND_NUMBERS, rounded
from deap_gpso.regression.operators import OPERATORS, Operator, arithmetic_pset
from deap_gpso.regression.table import read_columns
from deap_gpso.regression.types import Floats
from deap_gpso.symbolic import to_sympy
from deap_gpso.trees.geometry import Node, fold, is_whole


@dataclass(frozen=True, repr=False)
class Formula:
    """A formula in the columns and units of its table.

    Examples:
        >>> formula = Formula(("add", "mul", 2.5, "x0", 1), 0.1, [(0, 9)], ["mass"])
        >>> print(formula, formula.predict([[2.0]]))
        2.5*mass + 1 [6.]

    Attributes:
        nodes: In prefix order: numbers, the columns `x0`, `x1` and so on, and operators' names.
        error: The root mean squared error on the training rows, in the target's units.
        box: `(low, high)` for each column: its training range, with a margin.
        names: The columns' names, or None.
        operators: Those of the user's own that it may call.
    """

    nodes: Sequence[str | float]
    error: float
    box: Any
    names: Sequence[str] | None = None
    operators: Sequence[Operator] = ()

    def __post_init__(self) -> None:
        plain = {
            "nodes": tuple(float(node) if isinstance(node, Real) else node for node in self.nodes),
            "error": float(self.error),
            "box": tuple((float(low), float(high)) for low, high in self.box),
            "names": None if self.names is None else tuple(map(str, self.names)),
            "operators": tuple(self.operators),
        }
        vars(self).update(plain)
        known = {*self._operators, *(f"x{index}" for index in range(len(self.box)))}
        for node in self.nodes:
            if not (math.isfinite(node) if isinstance(node, float) else str(node) in known):
                raise ValueError(
                    f"Expected finite numbers, operators and the {len(self.box)} columns from x0 "
                    f"on in a formula, got {node!r:.40}."
                )
        if not is_whole(self.tree):
            raise ValueError(f"Expected the nodes of one whole tree, got {self.nodes!r:.80}.")

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"Formula({self.text()}, size={self.size}, error={self.error:.6g})"

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self.nodes)

    @property
    def pset(self) -> gp.PrimitiveSet:
        """A primitive set with which `gp.compile` runs `tree`."""
        return arithmetic_pset("formula", self._operators.values(), len(self.box))

    @property
    def tree(self) -> gp.PrimitiveTree:
        """The DEAP tree, on the columns `x0`, `x1` and so on."""
        return gp.PrimitiveTree(nodes_to_tree(self.nodes, self.pset))

    @property
    def _operators(self) -> dict[str, Operator]:
        return OPERATORS | {entry.name: entry for entry in self.operators}

    def predict(self, X: ArrayLike) -> Floats:
        """Return the formula's value for each row.

        Beyond the training range a part of it may have no value, as with the logarithm of a
        negative number. In that part alone, such a row's columns are held to `box`.
        """
        columns = read_columns(X, width=len(self.box))
        given = getattr(X, "columns", None)
        if self.names is not None and given is not None and list(given) != list(self.names):
            raise ValueError(
                f"Expected the columns {list(self.names)}, got {list(given)}. "
                "Pass the columns of the training table, in the same order."
            )
        tree, operators = self.tree, self._operators
        values = evaluate(tree, operators, columns)
        if (undefined := ~np.isfinite(values)).any():
            values[undefined] = _evaluate_held(tree, operators, columns[:, undefined], self.box)
        return values

    def sympy(self) -> Any:
        """Return the formula as a sympy expression, in the table's column names."""
        with needs_extra("Formula.sympy"):
            import sympy

        pset = self.pset
        forms = {
            entry.function: getattr(sympy, form) if isinstance(form, str) else form
            for entry in self._operators.values()
            if (form := entry.sympy)
        }
        symbols = zip(pset.arguments, map(sympy.Symbol, self.names or pset.arguments), strict=True)
        expression = to_sympy(self.tree, pset, functions=forms, symbols=dict(symbols))
        exact = {
            number: sympy.sign(number) * sympy.Rational(found[0]) * sympy.pi ** found[1]
            for number in expression.atoms(sympy.Float)
            if (found := ROUND_NUMBERS.get(abs(rounded(float(number)))))
        }
        return expression.xreplace(exact)

    def text(self, digits: int = 4) -> str:
        """Return the infix form. Numbers keep `digits` digits, or more where they cancel."""
        return self._print(TEXT, digits)

    def latex(self, digits: int = 4) -> str:
        """Return the formula as LaTeX, with its numbers rounded as in `text`."""
        return self._print(LATEX, digits)

    def _print(self, style: Style, digits: int) -> str:
        digits = check_count("digits", digits, 1)
        pset, operators, nodes = self.pset, self._operators, list(self.nodes)
        low, high = np.array(self.box).T[:, :, np.newaxis]
        shares = np.random.default_rng(0).uniform(0.2, 0.8, (len(self.box), 32))
        points = low * (1 - shares) + high * shares

        def values() -> Floats:
            return evaluate(nodes_to_tree(nodes, pset), operators, points)

        with np.errstate(all="ignore"):
            for index, node in enumerate(self.nodes):
                if isinstance(node, str) or abs(node) in ROUND_NUMBERS:
                    continue
                exact = values()
                allowed = 10.0 ** (1 - digits) * np.nanmax(np.r_[0, np.abs(exact)])
                for kept in range(min(digits, 17), 18):
                    nodes[index] = float(f"{node:.{kept}g}")
                    if nodes[index] not in (1, -1) and not any(np.abs(values() - exact) > allowed):
                        break
        return print_tree(nodes_to_tree(nodes, pset), self.names, style)


def nodes_to_tree(nodes: Sequence[str | float], pset: gp.PrimitiveSet) -> list[Node]:
    """Return plain nodes as those of an `arithmetic_pset`."""
    mapping, constant = pset.mapping, pset.mapping["constant"]
    return [mapping[n] if isinstance(n, str) else make_ephemeral(constant, n) for n in nodes]


def tree_to_nodes(tree: Sequence[Node]) -> tuple[str | float, ...]:
    """Return the nodes of an `arithmetic_pset` as plain ones."""
    return tuple([node.name if node.arity else node.value for node in tree])


def evaluate(tree: Sequence[Node], operators: Mapping[str, Operator], columns: Floats) -> Floats:
    """Return a tree's value on each row, without protection: not finite where it has none."""
    with np.errstate(all="ignore"):
        values = fold(
            tree,
            lambda node: _leaf(node, columns),
            lambda node, arguments: operators[node.name].unprotected(*arguments),
        )
    return np.array(values)


def _leaf(node: Node, columns: Floats) -> Any:
    is_column = isinstance(node.value, str)
    return columns[int(node.value[1:])] if is_column else np.full(columns.shape[1], node.value)


def _evaluate_held(
    tree: Sequence[Node], operators: Mapping[str, Operator], columns: Floats, box: Any
) -> Any:
    """Run a tree on the rows and on their nearest points in the box, which may stand in."""
    held = columns.clip(*np.array(box).T[:, :, np.newaxis])

    def apply(node: Node, pairs: list[Any]) -> Any:
        entry, (given, nearest) = operators[node.name], zip(*pairs, strict=True)
        value, stand_in = entry.unprotected(*given), entry.function(*nearest)
        return np.where(np.isfinite(value), value, stand_in), stand_in

    with np.errstate(all="ignore"):
        return fold(tree, lambda node: (_leaf(node, columns), _leaf(node, held)), apply)[0]
