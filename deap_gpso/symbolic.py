"""Any tree as a sympy expression. Names only ever become symbols; no text is parsed."""

import itertools
import math
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from numbers import Complex, Rational, Real
from typing import Any, TypeAlias

import numpy as np

from deap_gpso.deap_internals import is_symbolic
from deap_gpso.extras import needs_extra
from deap_gpso.operators.padding import active_nodes, unpadded_function
from deap_gpso.operators.semantic import logistic
from deap_gpso.trees.geometry import Individual, Node, Tree, fold, is_whole, trees_for_sets

_Form: TypeAlias = Callable[..., Any]

_BITWISE = [operator.and_, operator.or_, operator.xor]
_BITWISE += [np.bitwise_and, np.bitwise_or, np.bitwise_xor]


def to_sympy(
    tree: Individual,
    pset: Any,
    *,
    functions: Mapping[Any, _Form] | None = None,
    symbols: Mapping[str, Any] | None = None,
) -> Any:
    """Return a tree as a sympy expression, which prints in infix form and with `sympy.latex`.

    The functions of `operator`, `math` and numpy are recognised by identity, under any name. Every
    other one stays a named function, so a protected `div` is never shown as plain division.

    Examples:
        >>> from deap_gpso import parse_tree, problems
        >>> pset = problems.Sextic().pset
        >>> to_sympy(parse_tree("add(mul(x, x), div(0.5, add(x, x)))", pset), pset)
        x**2 + div(0.5, 2*x)

    Args:
        tree: A tree, or a main tree and its ADFs, whose calls are written out.
        pset: The primitive set, or the list of sets that `gp.compileADF` takes.
        functions: Sympy forms for your own functions, as in `{protected_div: operator.truediv}`.
        symbols: Expressions for arguments and named terminals, by name. By default an argument is
            `sympy.Symbol(name)`, and so is a named terminal unless it is a number.
    """
    with needs_extra("to_sympy"):
        import sympy

    psets = pset if isinstance(pset, Sequence) else [pset]
    trees = trees_for_sets(tree, psets)
    forms = {id(function): form for function, form in (functions or {}).items()}
    adfs = {each.name: (body, each) for body, each in zip(trees[1:], psets[1:], strict=True)}
    draws = itertools.count(1)

    def convert(nodes: Tree, pset: Any, bound: Mapping[str, Any]) -> Any:
        def leaf(node: Node) -> Any:
            if not is_symbolic(node):
                return _constant(node.value)
            if node.value in bound:
                return sympy.sympify(bound[node.value], strict=True)
            if node.value in getattr(pset, "noisy_terminals", ()):  # or R - R would cancel
                return sympy.Symbol(f"{node.value}_{next(draws)}")
            value = None if node.value in pset.arguments else pset.context.get(node.value)
            return _constant(value) if isinstance(value, Complex) else sympy.Symbol(node.value)

        def apply(node: Node, values: list[Any]) -> Any:
            if node.name in adfs:
                body, own = adfs[node.name]
                named = {name: bound[name] for name in bound if name not in pset.arguments}
                return convert(body, own, named | dict(zip(own.arguments, values, strict=True)))
            function = unpadded_function(pset.context.get(node.name))
            if id(function) in forms:
                return sympy.sympify(forms[id(function)](*values), strict=True)
            if id(function) in _known() and _has_usual_meaning(function, node, values):
                # sympy refuses what Python allows, such as the sum of a number and a comparison.
                with suppress(TypeError, ValueError, AttributeError, ArithmeticError):
                    return _known()[id(function)](*values)
            return sympy.Function(node.name)(*values)

        return fold(active_nodes(nodes) if is_whole(nodes) else nodes, leaf, apply)

    return convert(trees[0], psets[0], symbols or {})


def _has_usual_meaning(function: Any, node: Node, values: list[Any]) -> bool:
    """Rule out the sum of two lists, the largest item of one, and `&` on the bits of numbers."""
    if any(issubclass(kind, Collection) and kind is not np.ndarray for kind in node.args):
        return False
    if function in _BITWISE:
        return node.ret is bool or (node.ret is not int and not any(v.is_Number for v in values))
    return len(values) > 1 or function not in (max, min)


def _constant(value: Any) -> Any:
    import sympy

    if isinstance(value, bool | np.bool_):
        return sympy.true if value else sympy.false
    if isinstance(value, Rational):
        return sympy.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, Real):
        exact = {math.pi: sympy.pi, math.e: sympy.E}
        # The shortest digits that give this float back, so that printing loses nothing.
        return exact.get(float(value)) or sympy.Float(repr(float(value)))
    if isinstance(value, Complex):
        return _constant(value.real) + _constant(value.imag) * sympy.I
    return sympy.Symbol(repr(value.tolist() if isinstance(value, np.ndarray) else value))


@cache
def _known() -> dict[int, _Form]:
    """Return the sympy form of each standard function, by the function's identity."""
    import sympy

    def exp(exponent: Any) -> Any:
        # sympy rewrites exp(x - 900.0) as a product of two factors that underflow and overflow.
        # It leaves a whole number where it is.
        constant, rest = exponent.as_coeff_Add()
        whole = sympy.Integer(constant) if constant.is_Float and abs(constant) > 30 else 0
        return sympy.exp(constant - whole) * sympy.exp(rest + whole)

    def absolute(value: Any) -> Any:
        return sympy.Abs(value, evaluate=value.is_number)  # or Abs(exp(x)) becomes exp(re(x))

    # Each form, and the names of its function in operator, math and numpy.
    table: list[tuple[_Form, str]] = [
        (operator.add, "add"),
        (operator.sub, "sub subtract"),
        (operator.mul, "mul multiply"),
        (operator.truediv, "truediv divide"),
        (operator.floordiv, "floordiv floor_divide"),
        (operator.mod, "mod"),
        (operator.pow, "pow power float_power"),
        (operator.neg, "neg negative"),
        (operator.pos, "pos positive"),
        (absolute, "abs fabs"),
        (exp, "exp"),
        (lambda value: value**2, "square"),
        (lambda value: 2**value, "exp2"),
        (lambda value: exp(value) - 1, "expm1"),
        (lambda value: sympy.log(1 + value), "log1p"),
        (lambda value: sympy.log(value, 2), "log2"),
        (lambda value: sympy.log(value, 10), "log10"),
        (lambda first, second: sympy.sqrt(first**2 + second**2), "hypot"),
        (partial(sympy.Max, evaluate=False), "maximum"),
        (partial(sympy.Min, evaluate=False), "minimum"),
        (sympy.ceiling, "ceil"),
        (sympy.atan2, "atan2 arctan2"),
        (sympy.Lt, "lt less"),
        (sympy.Le, "le less_equal"),
        (sympy.Gt, "gt greater"),
        (sympy.Ge, "ge greater_equal"),
        (sympy.Eq, "eq equal"),
        (sympy.Ne, "ne not_equal"),
        (sympy.And, "and_ logical_and bitwise_and"),
        (sympy.Or, "or_ logical_or bitwise_or"),
        (sympy.Xor, "xor logical_xor bitwise_xor"),
        (sympy.Not, "not_ logical_not"),
    ]
    for name in ("sqrt", "log", "floor", "sign", "erf"):
        table.append((getattr(sympy, name), name))
    for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
        table += [(getattr(sympy, name), name), (getattr(sympy, f"a{name}"), f"a{name} arc{name}")]
    known = {
        id(getattr(module, name)): form
        for form, names in table
        for name in names.split()
        for module in (operator, math, np)
        if hasattr(module, name)
    }
    for function, same in ((abs, np.abs), (pow, np.power), (max, np.maximum), (min, np.minimum)):
        known[id(function)] = known[id(same)]
    return known | {id(logistic): lambda value: 1 / (1 + exp(-value))}
