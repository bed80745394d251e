"""A tree as sympy and LaTeX. Column names only ever become symbols; no text is parsed."""

from collections.abc import Callable, Sequence
from typing import Any

from deap_gpso.extras import needs_extra
from deap_gpso.regression.operators import OPERATORS
from deap_gpso.regression.units import Units
from deap_gpso.trees.geometry import Node, fold

with needs_extra("SwarmRegressor"):
    import sympy

_DIGITS = 17  # what it takes to print a float64 without loss
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "\n": " ", "\r": " "}
)


def _exp(exponent: Any) -> Any:
    # sympy rewrites exp(x - 900.0) as a product of two factors that underflow and overflow.
    # It leaves a whole number where it is.
    constant, rest = exponent.as_coeff_Add()
    whole = sympy.Integer(constant) if abs(constant) > 30 else 0
    return sympy.exp(constant - whole) * sympy.exp(rest + whole)


def to_sympy(nodes: Sequence[Node], names: Sequence[str] | None, units: Units) -> Any:
    """Return a tree over converted columns as an expression over the original ones."""

    def shifted(column: int) -> Any:
        symbol = sympy.Symbol(f"x{column}" if names is None else names[column])
        return symbol - sympy.Float(units.offsets[column], _DIGITS)

    return _expression(nodes, shifted, units)


def to_latex(nodes: Sequence[Node], names: Sequence[str] | None, units: Units, digits: int) -> str:
    """Return LaTeX with rounded numbers. Offsets stay whole: their last digits matter most."""
    labels = {}

    def labelled(column: int) -> Any:
        label = f"x_{{{column}}}"
        if names is not None:
            label = rf"\text{{{names[column].translate(_LATEX_ESCAPES)}}}"
        if offset := float(units.offsets[column]):
            number = sympy.latex(sympy.Float(abs(offset))).removesuffix(".0")
            label = rf"\left({label} {'-' if offset > 0 else '+'} {number}\right)"
        symbol = sympy.Symbol(f"x{column}")
        labels[symbol] = label
        return symbol

    exact = _expression(nodes, labelled, units)
    rounded = exact.xreplace({number: number.evalf(digits) for number in exact.atoms(sympy.Float)})
    return str(sympy.latex(rounded, symbol_names=labels, mul_symbol="dot"))


def _expression(nodes: Sequence[Node], shifted: Callable[[int], Any], units: Units) -> Any:
    def leaf(node: Node) -> Any:
        if not isinstance(node.value, str):
            return sympy.Float(node.value, _DIGITS)
        column = int(node.name.removeprefix("x"))
        return sympy.Float(units.factors[column], _DIGITS) * shifted(column)

    def apply(node: Node, arguments: Sequence[Any]) -> Any:
        form = _exp if node.name == "exp" else OPERATORS[node.name].sympy
        return (getattr(sympy, form) if isinstance(form, str) else form)(*arguments)

    return fold(nodes, leaf, apply)
