"""The formulas that a search starts from: those typed, and those of the fit before."""

from collections.abc import Sequence
from typing import Any

from deap_gpso.regression.expression.columns import Columns
from deap_gpso.regression.expression.formula import Formula
from deap_gpso.regression.expression.nodes import Model
from deap_gpso.regression.expression.parsing import parse_formula
from deap_gpso.regression.operators import KNOWN_OPERATORS, Operator
from deap_gpso.regression.types import Nodes


def typed_starts(start: Any, columns: Columns, operators: Sequence[Operator]) -> list[Model]:
    """Return the `start` parameter's formulas."""
    texts = [start] if isinstance(start, str) else [] if start is None else start
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"Expected start to be a formula's text or a list of them, got {start!r}.")
    arities = {each.name: each.arity for each in [*KNOWN_OPERATORS.values(), *operators]}
    return [parse_formula(text, [each.name for each in columns.inputs], arities) for text in texts]


def warm_starts(front: Sequence[Formula], columns: Columns) -> list[Nodes]:
    """Return an earlier front's nodes for a table whose columns and categories may have moved."""
    now = {each.name: f"x{index}" for index, each in enumerate(columns.inputs)}
    starts: list[Nodes] = []
    for formula in front:
        if lost := [e.name for e in formula.inputs if e.level is None and e.name not in now]:
            raise ValueError(
                f"A warm start needs the columns of the fit before, but {lost} are missing. Pass "
                "them, or set warm_start=False."
            )
        # The indicator of a category that no longer occurs is 0.
        moved: dict[str | float, str | float] = {
            f"x{index}": now.get(each.name, 0.0)
            for index, each in enumerate(formula.columns.inputs)
        }
        starts.append([moved.get(node, node) for node in formula.nodes])
    return starts
