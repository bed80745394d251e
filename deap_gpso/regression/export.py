"""A formula as sympy. Column names only ever become symbols; no text is parsed."""

from collections.abc import Mapping, Sequence
from typing import Any

from deap_gpso.extras import needs_extra
from deap_gpso.regression.operators import Operator
from deap_gpso.regression.snapping import ROUND_NUMBERS
from deap_gpso.trees.geometry import Node
from deap_gpso.trees.symbolic import to_sympy

with needs_extra("Formula.sympy"):
    import sympy


def formula_to_sympy(
    tree: Sequence[Node], pset: Any, operators: Mapping[str, Operator], names: Sequence[str] | None
) -> Any:
    """Return a tree of an `arithmetic_pset` as an expression in which round numbers are exact."""
    functions = {
        entry.function: _exp if name == "exp" else _form(entry)
        for name, entry in operators.items()
        if any(node.name == name for node in tree)
    }
    symbols = dict(zip(pset.arguments, map(sympy.Symbol, names or pset.arguments), strict=True))
    expression = to_sympy(tree, pset, functions=functions, symbols=symbols)
    return expression.xreplace({number: _exact(number) for number in expression.atoms(sympy.Float)})


def _form(entry: Operator) -> Any:
    if entry.sympy is None:
        return sympy.Function(entry.name)
    return getattr(sympy, entry.sympy) if isinstance(entry.sympy, str) else entry.sympy


def _exp(exponent: Any) -> Any:
    # sympy rewrites exp(x - 900.0) as a product of two factors that underflow and overflow.
    # It leaves a whole number where it is.
    constant, rest = exponent.as_coeff_Add()
    whole = sympy.Integer(constant) if abs(constant) > 30 else 0
    return sympy.exp(constant - whole) * sympy.exp(rest + whole)


def _exact(number: Any) -> Any:
    value = float(number)
    if abs(value) in ROUND_NUMBERS:
        fraction, power, _ = ROUND_NUMBERS[abs(value)]
        return (1 if value > 0 else -1) * sympy.Rational(fraction) * sympy.pi**power
    return sympy.Float(repr(value)) if repr(value) == f"{value:.15}" else number
