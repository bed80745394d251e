"""The pickles of release 0.1.0, which hold its objects in place of plain data.

Those of 0.2.0 name `estimator.regressor`, `estimator.formula`, `regression.operators` and
`regression.interpreter`, so these modules keep their places.
"""

import sys
from typing import Any

import numpy as np

from deap_gpso.regression import interpreter, operators
from deap_gpso.regression.types import Floats
from deap_gpso.trees.geometry import fold


class Stored:
    """Stands in for a class of 0.1.0, and takes its attributes."""


Units = Stored
sys.modules["deap_gpso.estimator.units"] = sys.modules[__name__]
sys.modules["deap_gpso.problems.functions"] = operators
sys.modules["deap_gpso.problems.interpreter"] = interpreter


def formula_data(state: dict[str, Any]) -> dict[str, Any]:
    """Return a formula, whose columns were in units of the search, as plain data."""
    inputs = state["_inputs"]
    offsets, factors = inputs.units.offsets, inputs.units.factors
    nodes: list[str | float] = []
    for node in state["_nodes"]:
        if node.arity:
            nodes.append(node.name)
        elif isinstance(node.value, str):
            column = int(node.name.removeprefix("x"))
            offset = float(offsets[column])
            shifted = ["sub", node.name, offset] if offset else [node.name]
            nodes += ["mul", float(factors[column]), *shifted]
        else:
            nodes.append(float(node.value))
    return {
        "names": inputs.names,
        "categories": [None] * len(offsets),
        "box": (inputs.box / factors[:, np.newaxis] + offsets[:, np.newaxis]).tolist(),
        "clip_rows": True,
        "front": [{"size": state["size"], "error": state["error"], "nodes": nodes}],
        "operators": [],
    }


def regressor_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return a fitted estimator's attributes as they are today. Its formulas migrate themselves."""
    kept = {name: value for name, value in state.items() if name not in ("tree_", "pset_")}
    return kept | {"loss_": "squared", "target_name_": None}


def clip_rows(formula: Any, inputs: Floats) -> None:
    """Hold every column of a row where the formula has no value, as 0.1.0 did."""

    def apply(node: Any, arguments: list[Any]) -> Any:
        values = operators.OPERATORS[node.name].unprotected(*arguments)
        return np.where(np.isfinite(values), values, np.nan)

    def leaf(node: Any) -> Any:
        is_column = isinstance(node.value, str)
        return inputs[int(node.value[1:])] if is_column else np.full(inputs.shape[1], node.value)

    with np.errstate(all="ignore"):
        undefined = np.isnan(fold(formula.tree, leaf, apply))
    inputs[:, undefined] = inputs[:, undefined].clip(*np.array(formula.box).T[:, :, np.newaxis])
