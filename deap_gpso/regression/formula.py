"""A fitted formula: its predictions, its tree and its printed forms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import gp
from numpy.typing import ArrayLike

from deap_gpso.checks import check_count
from deap_gpso.regression.domain import is_defined
from deap_gpso.regression.interpreter import Interpreter
from deap_gpso.regression.kernels import Floats, run_program
from deap_gpso.regression.table import read_columns
from deap_gpso.regression.units import Units
from deap_gpso.trees.geometry import Node


@dataclass(frozen=True)
class Inputs:
    """What the formulas of one fit know about the columns of its table."""

    names: Sequence[str] | None
    units: Units
    box: Floats  # in those units
    interpreter: Interpreter


class Formula:
    """One member of a fitted `SwarmRegressor`'s front of error against size.

    Examples:
        >>> from deap_gpso.estimator import SwarmRegressor
        >>> X, y = [[1.0], [2.0], [3.0], [4.0], [5.0]], [3.0, 5.0, 7.0, 9.0, 11.0]
        >>> simplest = SwarmRegressor(max_evaluations=2000, random_state=0).fit(X, y).front_[0]
        >>> simplest.size, simplest.latex()
        (1, '7.0')

    Attributes:
        size: The number of nodes in `tree`.
        error: The root mean squared error on the training rows, in the target's units.
    """

    def __init__(self, nodes: Sequence[Node], error: float, inputs: Inputs) -> None:
        self.size = len(nodes)
        self.error = error
        self._nodes = list(nodes)
        self._inputs = inputs

    def __repr__(self) -> str:
        return f"Formula(size={self.size}, error={self.error:.6g})"

    @property
    def tree(self) -> gp.PrimitiveTree:
        """The DEAP tree, which `gp.compile` runs on the original columns `x0`, `x1` and so on.

        A leaf holds a column together with its change of units, as in `mul(0.25, x3)`.
        """
        units, pset = self._inputs.units, self._inputs.interpreter.pset
        leaves = {}
        for name, offset, factor in zip(
            pset.arguments, units.offsets.tolist(), units.factors.tolist(), strict=True
        ):
            shifted = f"sub({name}, {offset!r})" if offset else name
            leaves[name] = gp.Terminal(f"mul({factor!r}, {shifted})", True, pset.ret)
        return gp.PrimitiveTree(leaves.get(node.name, node) for node in self._nodes)

    def predict(self, X: ArrayLike) -> Floats:
        """Return the formula's value for each row.

        Beyond the training range a formula may have no value, as with the logarithm of a negative
        number. Such a row gets the value at the nearest point where one is certain.
        """
        inputs = self._inputs
        columns = read_columns(X, width=len(inputs.box))
        given = getattr(X, "columns", None)
        if inputs.names is not None and given is not None and list(given) != list(inputs.names):
            raise ValueError(
                f"Expected the columns {list(inputs.names)}, got {list(given)}. "
                "Pass the columns of the training table, in the same order."
            )
        inputs.units.apply(columns)
        program = inputs.interpreter.program(self._nodes)
        low, high = inputs.box[:, :1], inputs.box[:, 1:]
        for row in np.flatnonzero(((columns < low) | (columns > high)).any(axis=0)):
            point = columns[:, row : row + 1]
            if not is_defined(program, point.repeat(2, axis=1)):
                point.clip(low, high, out=point)
        return run_program(program, columns)

    def sympy(self) -> Any:
        """Return the formula as a sympy expression, in the table's column names and units."""
        from deap_gpso.regression.export import to_sympy  # sympy is optional

        return to_sympy(self._nodes, self._inputs.names, self._inputs.units)

    def latex(self, *, digits: int = 4) -> str:
        """Return the formula as LaTeX, with its numbers rounded to `digits` significant digits."""
        from deap_gpso.regression.export import to_latex

        digits = check_count("digits", digits, 1)
        return to_latex(self._nodes, self._inputs.names, self._inputs.units, digits)
