"""Users' own functions, as operators and as the plain data that a pickle holds."""

import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np

from deap_gpso.regression.operators import Operator


def as_operators(functions: Any) -> Any:
    """Return the list with each plain function as an `Operator` of its name and arity."""
    if isinstance(functions, str) or not np.iterable(functions):
        return functions  # for the settings' own check
    return [_wrapped(each) if _is_plain_function(each) else each for each in functions]


def own_operators(functions: Any) -> list[Operator]:
    """Return those of the functions that are not given by name."""
    return [each for each in as_operators(functions) if isinstance(each, Operator)]


def to_plain(functions: Iterable[Any]) -> list[Any]:
    """Return the list with each `Operator` as a dict, so that a pickle does not name its class."""
    fields = "name", "function", "arity", "sympy", "cost"
    return [
        {field: getattr(each, field) for field in fields} if isinstance(each, Operator) else each
        for each in functions
    ]


def from_plain(functions: Iterable[Any]) -> list[Any]:
    """Undo `to_plain`."""
    return [Operator(**each) if isinstance(each, dict) else each for each in functions]


def _is_plain_function(function: Any) -> bool:
    return callable(function) and not isinstance(function, Operator)


def _wrapped(function: Any) -> Operator:
    name = getattr(function, "__name__", "")
    if not name.isidentifier():
        raise ValueError(
            f"Expected functions to have names, got {function!r:.60}. Define it with def, or pass "
            'Operator("name", function, arity).'
        )
    if isinstance(function, np.ufunc):
        return Operator(name, function, function.nin)
    parameters = inspect.signature(function).parameters.values()
    return Operator(name, function, sum(each.default is each.empty for each in parameters))
