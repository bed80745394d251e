"""Pickling that lets a DEAP script's objects work in another process.

Plain pickle cannot send lambdas or a notebook's functions, and cloudpickle breaks on the classes
that DEAP makes at run time. Both would also send a private copy of the global random generator.
"""

import io
import uuid
import warnings
from collections.abc import Callable
from typing import Any

from deap_gpso.deap_internals import class_recipe
from deap_gpso.extras import needs_extra
from deap_gpso.randomness import reduce_generator

with needs_extra("Sending work to other processes"):
    import cloudpickle

# Each class is made once in a process, however many batches bring it.
_tokens: dict[type, str] = {}
_classes: dict[str, type] = {}


def dumps(value: Any) -> bytes:
    """Return bytes that `pickle.loads` reads wherever deap_gpso is installed."""
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if recipe := class_recipe(value):
            return _reduce_class(value, *recipe)
        reduced = reduce_generator(value)
        return super().reducer_override(value) if reduced is NotImplemented else reduced


def _reduce_class(kind: type, make: Callable[..., type], arguments: tuple[Any, ...]) -> Any:
    if kind not in _tokens:
        _tokens[kind] = uuid.uuid4().hex
        _classes[_tokens[kind]] = kind
    return _restore_class, (_tokens[kind], make, arguments)


def _restore_class(token: str, make: Callable[..., type], arguments: tuple[Any, ...]) -> type:
    if token not in _classes:
        with warnings.catch_warnings(action="ignore"):  # that lambdas cannot be pickled
            _classes[token] = make(*arguments)
        _tokens[_classes[token]] = token
    return _classes[token]
