"""The one table of arithmetic operators. A new one is an entry here and its loops in `kernels`."""

import keyword
import math
import operator
import random
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from deap import gp

from deap_gpso.operators.semantic import logistic
from deap_gpso.regression import intervals
from deap_gpso.regression.intervals import Interval, at_corners

# Cached kernels and pickled problems hold these numbers: add to the end, and never renumber.
CONSTANT, VARIABLE, ADD, SUB, MUL, DIV, SQUARE, SQRT, LOG, EXP, SIN, COS, TANH, LOGISTIC = range(14)
OWN_UNARY, OWN_BINARY, POW, ABS, ASIN, ACOS, ATAN, MIN, MAX = range(14, 23)
ADD_COLUMN = 64  # ADD_COLUMN + i adds operand × column i to its one argument

COLUMN_NAME = re.compile(r"x(0|[1-9][0-9]*)")


@dataclass(frozen=True)
class Operator:
    """A function that formulas may use. The constants in its arguments are tuned like any others.

    Examples:
        >>> softplus = Operator("softplus", lambda a: np.logaddexp(0, a))

    Args:
        name: What formulas call it.
        function: Takes one or two numpy arrays, and gives an array of their shape. It gives NaN
            where it has no value.
        arity: 1 or 2.
        sympy: The same function of sympy expressions. Without it, it stays a named function.
        cost: What the search charges for each use. `log` costs 4 and `sin` 8: the more freely a
            function can bend to fit noise, the more it should cost.
    """

    name: str
    function: Callable[..., Any]
    arity: int = 1
    _: KW_ONLY
    sympy: Callable[..., Any] | str | None = None  # text names a function of sympy
    cost: float = 4.0

    def __post_init__(self) -> None:
        name = self.name
        is_name = isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)
        if not is_name or COLUMN_NAME.fullmatch(name) or name in ("constant", "pi"):
            raise ValueError(
                f"Expected an operator's name to be an identifier other than pi, constant, x0, x1 "
                f"and so on, got {name!r}."
            )
        if not callable(self.function) or self.arity not in (1, 2) or not self.cost >= 0:
            raise ValueError(
                f"Expected {name} to have a function, an arity of 1 or 2 and a cost of 0 or more, "
                f"got {self.function!r}, {self.arity!r} and {self.cost!r}."
            )

    def instruction(self) -> tuple[float, float]:
        """Return its row of a program: the opcode, and the operand that names it to `call_own`."""
        _IN_PROGRAMS[id(self)] = self
        return OWN_UNARY + self.arity - 1, id(self)

    def unprotected(self, *arguments: Any) -> Any:
        """Return its values on arrays: not finite where it has none."""
        shape = np.broadcast_shapes(*map(np.shape, arguments))
        arguments = tuple(np.broadcast_to(each, shape).flatten() for each in arguments)
        try:
            values = np.asarray(self.function(*arguments))
        except Exception as error:
            raise TypeError(
                f"Expected the operator {self.name} to take {self.arity} numpy array(s), but it "
                f"raised {error!r}. Write it with numpy's elementwise functions."
            ) from error
        if values.shape != np.shape(arguments[0]) or values.dtype.kind not in "biuf":
            raise TypeError(
                f"Expected the operator {self.name} to give one real number for each row, got "
                f"{values.dtype} of shape {values.shape} for shape {np.shape(arguments[0])}. "
                "Write it with numpy's elementwise functions."
            )
        return values.astype(float).reshape(shape)

    def slope(self, by: int, arguments: Sequence[Any], value: Any) -> Any:
        """Return its derivative by one of the arguments, at which it has this value."""
        here = arguments[by]
        sizes = np.abs(np.atleast_1d(here))
        step = 6e-6 * (sizes + 1e-3 * sizes.mean(axis=-1, keepdims=True)) + 1e-200
        ahead, behind = (
            self.unprotected(*arguments[:by], point, *arguments[by + 1 :])
            for point in (here + step, here - step)
        )
        return (ahead - behind) / (2 * step)

    def interval(self, *arguments: Interval) -> Interval:
        """Return the range of its values, unbounded if it may have none. This one only samples."""
        grid = np.meshgrid(*[np.linspace(*ends, 65 // self.arity) for ends in arguments])
        with np.errstate(all="ignore"):
            values = self.unprotected(*[axis.ravel() for axis in grid])
        return float(values.min()), float(values.max())


@dataclass(frozen=True, kw_only=True)
class BuiltIn(Operator):
    """An operator whose value and derivative are the kernels' branches for its opcode."""

    opcode: int
    rule: Callable[..., Interval]
    plain: Callable[..., Any] | None = None  # `function` without its protection, if it has any

    def instruction(self) -> tuple[float, float]:
        return self.opcode, 0.0

    def unprotected(self, *arguments: Any) -> Any:
        return (self.plain or self.function)(*arguments)

    def slope(self, by: int, arguments: Sequence[Any], value: Any) -> Any:
        return _SLOPES[self.name][by](*arguments, value)

    def interval(self, *arguments: Interval) -> Interval:
        return self.rule(*arguments)


_IN_PROGRAMS: WeakValueDictionary[int, Operator] = WeakValueDictionary()


def operator_of(opcode: float, operand: float) -> Operator:
    """Return the operator of a program's row."""
    return BY_OPCODE.get(int(opcode)) or _IN_PROGRAMS[int(operand)]


def call_own(operand: float, first: Any, second: Any, by: int, out: Any) -> None:
    """Put a user's operator's values in `out`, or, if `by` is 0 or 1, its slopes by an argument."""
    own = _IN_PROGRAMS[int(operand)]
    arguments = [first, second][: own.arity]
    with np.errstate(all="ignore"):
        if by < 0:
            out[:] = own.unprotected(*arguments)
            return
        slopes = own.slope(by, arguments, None)
        out[:] = np.where(np.isfinite(slopes), slopes, 0)


def protected_div(numerator: Any, denominator: Any) -> Any:
    """Divide, with 1 as the result of a division by zero."""
    if isinstance(denominator, np.ndarray):
        zero = denominator == 0
        return np.where(zero, 1.0, numerator / np.where(zero, 1.0, denominator))
    return numerator / denominator if denominator else 1.0


def protected_sqrt(value: Any) -> Any:
    """Return the square root of the magnitude."""
    return np.sqrt(np.abs(value))


def protected_log(value: Any) -> Any:
    """Return the natural logarithm of the magnitude, and 0 at zero."""
    return np.log(np.abs(value) + (value == 0))


def protected_pow(base: Any, exponent: Any) -> Any:
    """Return the power of the magnitude, negated if the base is negative and the exponent odd."""
    odd = np.abs(np.fmod(exponent, 2)) == 1
    return np.power(np.abs(base) * 1.0, exponent) * (1 - 2 * (odd & (base < 0)))


def protected_asin(value: Any) -> Any:
    """Return the arcsine of the nearest value in [−1, 1]."""
    return np.arcsin(np.clip(value, -1, 1))


def protected_acos(value: Any) -> Any:
    """Return the arccosine of the nearest value in [−1, 1]."""
    return np.arccos(np.clip(value, -1, 1))


_TABLE: list[tuple[Any, ...]] = [
    # name, arity, opcode, cost, function, unprotected, interval, sympy form if `to_sympy` lacks it
    ("add", 2, ADD, 0, operator.add, None, at_corners(operator.add), None),
    ("sub", 2, SUB, 0, operator.sub, None, at_corners(operator.sub), None),
    ("mul", 2, MUL, 0, operator.mul, None, at_corners(operator.mul), None),
    ("div", 2, DIV, 1, protected_div, np.divide, intervals.quotient, operator.truediv),
    ("square", 1, SQUARE, 2, np.square, None, intervals.square, None),
    ("sqrt", 1, SQRT, 3, protected_sqrt, np.sqrt, at_corners(math.sqrt), "sqrt"),
    ("pow", 2, POW, 7, protected_pow, np.power, intervals.power, operator.pow),
    ("log", 1, LOG, 4, protected_log, np.log, at_corners(math.log), "log"),
    ("exp", 1, EXP, 5, np.exp, None, at_corners(math.exp), None),
    ("sin", 1, SIN, 8, np.sin, None, intervals.sine, None),
    ("cos", 1, COS, 8, np.cos, None, partial(intervals.sine, shift=math.pi / 2), None),
    ("tanh", 1, TANH, 8, np.tanh, None, at_corners(math.tanh), None),
    ("abs", 1, ABS, 4, np.abs, None, intervals.magnitude, None),
    ("asin", 1, ASIN, 9, protected_asin, np.arcsin, at_corners(math.asin), "asin"),
    ("acos", 1, ACOS, 9, protected_acos, np.arccos, at_corners(math.acos), "acos"),
    ("atan", 1, ATAN, 9, np.arctan, None, at_corners(math.atan), None),
    ("min", 2, MIN, 4, np.minimum, None, at_corners(min), None),
    ("max", 2, MAX, 4, np.maximum, None, at_corners(max), None),
]
OPERATORS = {
    name: BuiltIn(name, function, arity, sympy=form, cost=cost, opcode=code, rule=rule, plain=plain)
    for name, arity, code, cost, function, plain, rule, form in _TABLE
}
# The derivative by each argument, from the arguments and the value y.
_SLOPES: dict[str, tuple[Callable[..., Any], ...]] = {
    "add": (lambda a, b, y: 1.0, lambda a, b, y: 1.0),
    "sub": (lambda a, b, y: 1.0, lambda a, b, y: -1.0),
    "mul": (lambda a, b, y: b, lambda a, b, y: a),
    "div": (lambda a, b, y: 1 / b, lambda a, b, y: -y / b),
    "square": (lambda a, y: 2 * a,),
    "sqrt": (lambda a, y: 0.5 / y,),
    "pow": (lambda a, b, y: b * a ** (b - 1), lambda a, b, y: y * np.log(a)),
    "log": (lambda a, y: 1 / a,),
    "exp": (lambda a, y: y,),
    "sin": (lambda a, y: np.cos(a),),
    "cos": (lambda a, y: -np.sin(a),),
    "tanh": (lambda a, y: 1 - y * y,),
    "abs": (lambda a, y: np.sign(a),),
    "asin": (lambda a, y: 1 / np.cos(y),),
    "acos": (lambda a, y: -1 / np.sin(y),),
    "atan": (lambda a, y: 1 / (1 + a * a),),
    "min": (lambda a, b, y: y == a, lambda a, b, y: y != a),
    "max": (lambda a, b, y: y == a, lambda a, b, y: y != a),
}
# A typed formula may also hold these, which the search does not bring in.
KNOWN_OPERATORS: dict[str, Operator] = OPERATORS | {
    name: Operator(name, getattr(np, name))
    for name in ("log10", "log2", "log1p", "expm1", "tan", "sinh", "cosh")
}
# The semantic operators' mask runs in the kernels too, but no formula is made of it.
_MASK = BuiltIn("logistic", logistic, opcode=LOGISTIC, rule=at_corners(logistic))
BY_OPCODE = {entry.opcode: entry for entry in [*OPERATORS.values(), _MASK]}
ARITIES = np.zeros(ADD_COLUMN + 1, np.intp)
ARITIES[[OWN_UNARY, OWN_BINARY, ADD_COLUMN]] = 1, 2, 1
ARITIES[list(BY_OPCODE)] = [entry.arity for entry in BY_OPCODE.values()]


def uniform_constant() -> float:
    """Draw the value of an ephemeral constant."""
    return random.uniform(-1, 1)


def arithmetic_pset(name: str, functions: Iterable[str | Operator], inputs: int) -> gp.PrimitiveSet:
    """Return a set of the functions, the inputs x0, x1, ... and a constant from [-1, 1]."""
    pset = gp.PrimitiveSet(name, inputs, prefix="x")
    for function in functions:
        entry = OPERATORS[function] if isinstance(function, str) else function
        pset.addPrimitive(entry.function, entry.arity, name=entry.name)
    pset.addEphemeralConstant("constant", uniform_constant)
    return pset
