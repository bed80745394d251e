"""What decides a run apart from its scores, by name, so that a study can say what has changed."""

import inspect
import json
import sys
from collections.abc import Mapping
from functools import partial
from hashlib import blake2b
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from deap import gp

from deap_gpso.experiments.meter import Meter
from deap_gpso.experiments.methods import GPSO, Method
from deap_gpso.problems.base import Problem
from deap_gpso.randomness import random_state_kept
from deap_gpso.swarm.swarm import Swarm
from deap_gpso.trees.vocabulary import describe_pset

_LONGEST = 80  # characters of a setting that is stored as it is, and not as a digest
_OPERATORS = ("individual", "mate", "mutate", "select")
_LIBRARIES = {"deap", "deap_gpso", *sys.stdlib_module_names}
_SETTINGS_HOLDERS = {"deap", "deap_gpso", "argparse", "types", "sklearn"}
_SWARM_OPTIONS = inspect.signature(Swarm).parameters


def resolve_settings(problem: Problem, method: Method, budget: int) -> dict[str, Any]:
    """Return JSON data that is equal for equal problems, methods and budgets, in any process."""
    reader = _Reader()
    with random_state_kept():
        toolbox = problem.toolbox()
        found = {
            "the budget": budget,
            "the primitive set": problem.pset,
            "the problem's direction": problem.weights or problem.maximize,
            "the problem's optimum": problem.optimum,
            "the problem's reference": problem.reference,
            **{f"the problem's {name}": value for name, value in problem.settings().items()},
            **{f"toolbox.{name}": getattr(toolbox, name, None) for name in _OPERATORS},
        }
        if isinstance(method, FunctionType | MethodType | partial) or not hasattr(
            method, "__dict__"
        ):
            found["the method"] = method
        else:
            found["the method"] = type(method)
            found |= {f"the method's {k}": v for k, v in vars(method).items()}
        if isinstance(method, GPSO):
            found |= _swarm_settings(problem, method, budget)
    settings = {name: reader.read(value) for name, value in found.items()} | reader.variables
    # Bytecode differs between versions of Python, and only settings of one name are compared.
    settings["the code of the method and operators (Python {}.{})".format(*sys.version_info)] = (
        signature(reader.code)
    )
    return {name: _shortened(value) for name, value in settings.items()}


def signature(data: Any) -> str:
    """Return a digest of JSON data."""
    return blake2b(json.dumps(data, sort_keys=True).encode(), digest_size=8).hexdigest()


def _shortened(value: Any) -> Any:
    text = json.dumps(value)
    if len(text) > _LONGEST:
        return f"#{signature(value)}"
    return text if "NaN" in text else json.loads(text)  # NaN would not equal itself


def _swarm_settings(problem: Problem, method: GPSO, budget: int) -> dict[str, Any]:
    """Return the options as a swarm resolves them, so that a changed default is noticed."""
    toolbox, size, options = method.prepare(problem, Meter(problem, budget))
    population = [toolbox.individual()] * min(size, budget)
    options = {k: v for k, v in options.items() if k in _SWARM_OPTIONS}
    settings = Swarm(population, toolbox, **options).settings | {"population": size}
    return {f"the swarm's {name}": value for name, value in settings.items()}


class _Reader:
    """Turns values into JSON data.

    Attributes:
        variables: The global and enclosed variables that the user's functions read.
        code: Those functions' code.
    """

    def __init__(self) -> None:
        self.variables: dict[str, Any] = {}
        self.code: list[Any] = []
        self._open: set[int] = set()
        self._functions: set[FunctionType] = set()

    def read(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) in self._open:
            return "itself"
        self._open.add(id(value))
        try:
            return self._read(value)
        finally:
            self._open.remove(id(value))

    def _read(self, value: Any) -> Any:
        read, module = self.read, str(type(value).__module__)
        match value:
            case np.ndarray() if not value.dtype.hasobject and value.size > _LONGEST:
                return [value.shape, blake2b(value.tobytes(), digest_size=8).hexdigest()]
            case np.ndarray() | np.generic() if value.dtype != np.longdouble:
                return read(value.tolist())
            case _ if module.startswith("pandas") and hasattr(value, "axes"):
                return read([np.asarray(part) for part in (*value.axes, value)])
            case Mapping():
                return sorted(([read(name), read(item)] for name, item in value.items()), key=str)
            case list() | tuple():
                return [read(item) for item in value]
            case set() | frozenset():
                return sorted(map(read, value), key=str)
            case gp.PrimitiveSetTyped():
                return describe_pset(value)
            case Problem():
                return read(value.settings())
            case partial():
                return read([value.func, value.args, value.keywords])
            case MethodType():
                return read([value.__func__, value.__self__])
            case FunctionType():
                return self._read_function(value)
            case CodeType():
                return read([value.co_code.hex(), value.co_consts, value.co_names])
            case type():
                read(inspect.getattr_static(value, "__call__", None))
                return value.__name__
            case ModuleType():
                return value.__name__
            case PurePath():
                return str(value)
        if hasattr(value, "__array__"):
            return read(np.asarray(value).astype(str))
        if not hasattr(value, "__dict__"):
            return repr(value).partition(" at 0x")[0]
        if "__wrapped__" in vars(value):  # a numba kernel, or a function with a cache
            return read(vars(value)["__wrapped__"])
        if not _is_installed(module):
            return [read(type(value)), read(vars(value))]
        # Other libraries' objects, such as pools and loggers, hold working state and no settings.
        fields = vars(value) if module.partition(".")[0] in _SETTINGS_HOLDERS else {}
        return [read(type(value)), read({k: v for k, v in fields.items() if k[0] != "_"})]

    def _read_function(self, function: FunctionType) -> Any:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        enclosed = {name: cell.cell_contents for name, cell in cells if "empty" not in repr(cell)}
        defaults = [function.__defaults__, function.__kwdefaults__]
        if _is_installed(function.__globals__.get("__name__", "")):
            return [function.__code__.co_name, self.read([defaults, enclosed])]
        if function not in self._functions:
            self._functions.add(function)
            self.code.append(self.read([function.__code__, defaults]))
            scope = function.__globals__
            used = {name: scope[name] for name in _names(function.__code__) if name in scope}
            for name, value in (used | enclosed).items():
                self.variables[f"{name} in {function.__code__.co_name}()"] = self.read(value)
        return "a function"


def _names(code: CodeType) -> list[str]:
    inner = [item for item in code.co_consts if isinstance(item, CodeType)]
    return [*code.co_names, *(name for item in inner for name in _names(item))]


def _is_installed(module: str) -> bool:
    """Tell a library's module from the user's own."""
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in _LIBRARIES or "-packages" in path
