"""The one table of arithmetic operators. A new one is an entry here and its loops in `kernels`."""

import math
import operator
import random
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from deap import gp

from deap_gpso.operators.semantic import logistic
from deap_gpso.regression import intervals
from deap_gpso.regression.intervals import Interval, at_corners

# Cached kernels and pickled problems hold these numbers: add to the end, and never renumber.
CONSTANT, VARIABLE, ADD, SUB, MUL, DIV, SQUARE, SQRT, LOG, EXP, SIN, COS, TANH, LOGISTIC = range(14)


class Entry(NamedTuple):
    """All that is known of one operator."""

    opcode: int  # its value and its derivative are the kernels' branches for this number
    arity: int
    function: Callable[..., Any]  # what `gp.compile` runs, on numbers or arrays
    interval: Callable[..., Interval]  # unbounded where it may need its protection
    cost: float  # the more freely it can bend to fit noise, the more
    sympy: Callable[..., Any] | str  # a function of expressions, or its name in sympy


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


OPERATORS = {
    "add": Entry(ADD, 2, operator.add, at_corners(operator.add), 1.5, operator.add),
    "sub": Entry(SUB, 2, operator.sub, at_corners(operator.sub), 1.5, operator.sub),
    "mul": Entry(MUL, 2, operator.mul, at_corners(operator.mul), 1.5, operator.mul),
    "div": Entry(DIV, 2, protected_div, intervals.quotient, 4, operator.truediv),
    "square": Entry(SQUARE, 1, np.square, intervals.square, 4, lambda a: a**2),
    "sqrt": Entry(SQRT, 1, protected_sqrt, at_corners(math.sqrt), 4, "sqrt"),
    "log": Entry(LOG, 1, protected_log, at_corners(math.log), 4, "log"),
    "exp": Entry(EXP, 1, np.exp, at_corners(math.exp), 6, "exp"),
    "sin": Entry(SIN, 1, np.sin, intervals.sine, 9, "sin"),
    "cos": Entry(COS, 1, np.cos, partial(intervals.sine, shift=math.pi / 2), 9, "cos"),
    "tanh": Entry(TANH, 1, np.tanh, at_corners(math.tanh), 6, "tanh"),
}
# The semantic operators' mask runs in the kernels too, but no formula is made of it.
_MASK = Entry(LOGISTIC, 1, logistic, at_corners(logistic), math.inf, "")
BY_OPCODE = {entry.opcode: entry for entry in [*OPERATORS.values(), _MASK]}
ARITIES = np.array([0, 0, *(BY_OPCODE[opcode].arity for opcode in sorted(BY_OPCODE))])


def uniform_constant() -> float:
    """Draw the value of an ephemeral constant."""
    return random.uniform(-1, 1)


def arithmetic_pset(name: str, functions: Iterable[str], inputs: int) -> gp.PrimitiveSet:
    """Return a set of the named functions, the inputs x0, x1, ... and a constant from [-1, 1]."""
    pset = gp.PrimitiveSet(name, inputs, prefix="x")
    for function_name in functions:
        entry = OPERATORS[function_name]
        pset.addPrimitive(entry.function, entry.arity, name=function_name)
    pset.addEphemeralConstant("constant", uniform_constant)
    return pset
