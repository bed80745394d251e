"""The parts of DEAP that it does not document. No other file touches them."""

from collections.abc import Callable
from typing import Any

from deap import creator, gp

EphemeralClass = gp.MetaEphemeral  # the type of what `addEphemeralConstant` makes
_STATIC_LIMIT = gp.staticLimit(len, 0)(len).__code__


# Some projects keep their own copy of DEAP's gp.py, so these go by attributes and not by class.


def is_tree(value: Any) -> bool:
    """Tell whether a value is a `PrimitiveTree`."""
    return hasattr(value, "searchSubtree")


def is_pset(value: Any) -> bool:
    """Tell whether a value is a primitive set."""
    return hasattr(value, "addPrimitive")


def is_primitive(node: Any) -> bool:
    """Tell whether a node is a function, which may have no arguments, and not a terminal."""
    return hasattr(node, "args")


def is_ephemeral(node: Any) -> bool:
    """Tell whether a node is an ephemeral constant."""
    return hasattr(type(node), "func")


def make_ephemeral(kind: type, value: Any) -> Any:
    """Return a constant of an ephemeral class without drawing from its generator."""
    node: Any = object.__new__(kind)
    node.value = value
    return node


def is_symbolic(terminal: Any) -> bool:
    """Tell whether a terminal's value is a name to look up, and not a constant."""
    return terminal.conv_fct is str


def add_node(pset: Any, node: Any) -> None:
    """Put a ready primitive or terminal into a set, under every type that it fits."""
    pset._add(node)


def class_recipe(value: Any) -> tuple[Callable[..., type], tuple[Any, ...]] | None:
    """Return how to make again a class that DEAP made at run time, if `value` is one."""
    if isinstance(value, EphemeralClass):
        return EphemeralClass, (value.name, value.func, value.ret)
    if isinstance(value, creator.MetaCreator):
        return creator.meta_create, value.reduce_args
    return None


def inside_static_limits(operator: Callable[..., Any]) -> Callable[..., Any]:
    """Return what `gp.staticLimit` decorators wrap, or else the operator itself."""
    while getattr(operator, "__code__", None) is _STATIC_LIMIT:
        operator = operator.__wrapped__  # type: ignore[attr-defined]
    return operator
