"""A fitted formula as users meet it: on their own tables, which may have categories."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import gp
from numpy.typing import ArrayLike

from deap_gpso.estimator.columns import Columns, Input, as_table
from deap_gpso.estimator.functions import from_plain, to_plain
from deap_gpso.regression.expression import formula as numeric
from deap_gpso.regression.operators import Operator
from deap_gpso.regression.types import Floats
from deap_gpso.stored import models as released

Inputs = released.Stored  # 0.1.0's pickles look for it here


class Formula:
    """One member of a fitted `SwarmRegressor`'s front of error against size.

    Examples:
        >>> from deap_gpso.estimator import SwarmRegressor
        >>> X, y = [[1.0], [2.0], [3.0], [4.0], [5.0]], [3.0, 5.0, 7.0, 9.0, 11.0]
        >>> print(SwarmRegressor(random_state=0).fit(X, y).formula_)
        2*x0 + 1

    Attributes:
        size: The number of nodes.
        error: The root mean squared error on the training rows, in the target's units.
    """

    def __init__(
        self,
        formula: numeric.Formula,
        columns: Columns,
        *,
        size: int | None = None,
        clip_rows: bool = False,
    ) -> None:
        """Wrap a formula of `columns.inputs`. The options keep a formula of 0.1.0 as it was."""
        self.numeric = formula
        self.columns = columns
        self.size = size or formula.size
        self.error = formula.error
        self.clip_rows = clip_rows

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"Formula({self.text()!r}, size={self.size}, error={self.error:.6g})"

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    def __getstate__(self) -> dict[str, Any]:
        return front_to_data([self]) | {"operators": to_plain(self.numeric.operators)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_nodes" in state:
            state = released.formula_data(state)
        (formula,) = front_from_data(state, from_plain(state["operators"]))
        vars(self).update(vars(formula))

    @property
    def inputs(self) -> list[Input]:
        """The columns and indicators that occur in the formula."""
        inputs = enumerate(self.columns.inputs)
        return [each for index, each in inputs if f"x{index}" in self.numeric.nodes]

    @property
    def tree(self) -> gp.PrimitiveTree:
        """The DEAP tree, which `gp.compile` runs on the inputs `x0`, `x1` and so on."""
        return self.numeric.tree

    def predict(self, X: ArrayLike) -> Floats:
        """Return the formula's value for each row of a table like the training table.

        Beyond the training range a formula may have no value, as with the logarithm of a negative
        number. The column at fault is then held at the edge of that range.
        """
        inputs = self.columns.read(as_table(X), {each.column for each in self.inputs})
        if self.clip_rows:
            released.clip_rows(self.numeric, inputs)
        return self.numeric.predict(inputs.T)

    def text(self, *, digits: int = 4) -> str:
        """Return the formula as one would type it, with `digits` significant digits."""
        return self.numeric.text(digits=digits)

    def sympy(self) -> Any:
        """Return the formula as a sympy expression, in the table's column names and units."""
        return self.numeric.sympy()

    def latex(self, *, digits: int = 4) -> str:
        """Return the formula as LaTeX, with its numbers rounded to `digits` significant digits."""
        return self.numeric.latex(digits=digits)


def front_to_data(front: Sequence[Formula]) -> dict[str, Any]:
    """Return the formulas of one fit as plain data. Users' own functions appear by name."""
    columns = front[0].columns
    return {
        "names": columns.names and list(columns.names),
        "categories": [levels and list(levels) for levels in columns.levels],
        "box": [list(limits) for limits in front[0].numeric.box],
        "clip_rows": front[0].clip_rows,
        "front": [
            {"size": each.size, "error": each.error, "nodes": list(each.numeric.nodes)}
            for each in front
        ],
    }


def front_from_data(data: dict[str, Any], operators: Sequence[Operator]) -> list[Formula]:
    """Return the formulas that `front_to_data` described."""
    columns = Columns(
        data["names"] and tuple(data["names"]),
        tuple(levels and tuple(levels) for levels in data["categories"]),
    )
    if len(data["box"]) != len(columns.inputs):
        raise ValueError("Expected the box to have limits for each input.")
    front = []
    for entry in data["front"]:
        nodes = entry["nodes"]
        own = tuple(operator for operator in operators if operator.name in nodes)
        formula = numeric.Formula(nodes, entry["error"], data["box"], columns.input_names, own)
        front.append(Formula(formula, columns, size=entry["size"], clip_rows=data["clip_rows"]))
    return front


def root_mean_square(residuals: Floats, weights: Floats | None = None) -> float:
    """Return the weighted root mean square, also of numbers whose squares overflow."""
    largest = float(np.abs(residuals).max())
    if not 0 < largest < math.inf:
        return largest
    return largest * math.sqrt(np.average((residuals / largest) ** 2, weights=weights))
