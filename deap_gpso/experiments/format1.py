"""The digest of settings that results of format 1 hold. It must not change, or they are refused."""

import json
from collections.abc import Mapping
from functools import partial
from hashlib import blake2b
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from deap_gpso.experiments.methods import GPSO, Method
from deap_gpso.problems.base import Problem
from deap_gpso.trees.vocabulary import describe_pset


def run_signature(problem: Problem, method: Method, budget: int) -> str:
    """Return a text that is equal for equal problems, methods and budgets, in any process."""
    parts = [
        type(problem).__qualname__,
        problem.settings(),
        [problem.maximize, problem.optimum],
        describe_pset(problem.pset),
        method,
        budget,
    ]
    return blake2b(json.dumps(_plain(parts, ())).encode(), digest_size=8).hexdigest()


def _plain(value: Any, enclosing: tuple[int, ...]) -> Any:
    """Turn a value into JSON data. A function counts by its code, defaults and closure."""
    if value is None or isinstance(value, str | int | float):
        return value
    if id(value) in enclosing:
        return "itself"
    plain = partial(_plain, enclosing=(*enclosing, id(value)))
    match value:
        case np.ndarray() | np.generic():
            return plain(value.tolist())
        case Mapping():
            return sorted(([str(name), plain(item)] for name, item in value.items()), key=str)
        case list() | tuple():
            return [plain(item) for item in value]
        case set() | frozenset():
            return sorted(map(plain, value), key=str)
        case partial():
            return plain([value.func, value.args, value.keywords])
        case MethodType():
            return plain([value.__func__, value.__self__])
        case FunctionType():
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            # A script's global numbers are settings too.
            found = {name: value.__globals__.get(name) for name in value.__code__.co_names}
            constants = {k: v for k, v in found.items() if isinstance(v, str | int | float)}
            defaults = [value.__defaults__, value.__kwdefaults__]
            return plain([value.__code__, defaults, closure, constants])
        case CodeType():
            return plain([value.co_code.hex(), value.co_consts, value.co_names])
        case type() | ModuleType():
            return value.__name__
        case GPSO(cases=None):
            return ["GPSO", plain({k: v for k, v in vars(value).items() if k != "cases"})]
    if hasattr(value, "__dict__"):
        return [type(value).__qualname__, plain(vars(value))]
    return repr(value).partition(" at 0x")[0]
