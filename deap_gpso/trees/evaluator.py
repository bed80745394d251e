"""Running trees without `gp.compile`, and without running a known subtree again."""

import operator
import pickle
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, NoReturn

import numpy as np
from deap import gp

from deap_gpso.deap_internals import is_symbolic
from deap_gpso.trees.geometry import NOT_WHOLE, Individual, Node, Tree, fold, trees_for_sets
from deap_gpso.trees.outputs import Memory, Opaque, Subtree, hold, release, size_of

_OPERATORS = "add sub mul truediv floordiv mod pow neg abs and_ or_ xor invert lt le gt ge eq ne"
# Like ufuncs, these neither edit nor keep arguments and results, which therefore need no copies.
_HARMLESS = {id(getattr(operator, name)) for name in _OPERATORS.split()} | {id(abs), id(np.where)}


class _Set(NamedTuple):
    """What running needs of a primitive set. The rest may not pickle."""

    name: str
    arguments: list[str]
    context: dict[str, Any]


class _Scope(NamedTuple):
    """All that outputs depend on, held, with the memory of them. It is replaced as a whole."""

    inputs: list[Any]
    names: list[dict[Any, Any]]  # for each set
    memory: Memory


class Evaluator:
    """Gives what `gp.compile(tree, pset)(*inputs)` gives, and remembers the outputs of subtrees.

    Primitives must be pure: the same arguments always give the same result. Functions without
    arguments are exempt, since they run every time. Inputs and named terminals are copied when
    they are set, and primitives and callers get copies, so editing one changes no later result.

    Examples:
        >>> from deap_gpso import parse_tree, problems
        >>> pset = problems.Sextic().pset
        >>> run = Evaluator(pset, np.array([1.0, 2.0, 3.0]))
        >>> run(parse_tree("add(mul(x, x), x)", pset))
        array([ 2.,  6., 12.])

    Args:
        pset: The primitive set, or the list of sets that `gp.compileADF` takes.
        *inputs: One value for each argument of the (first) set.
        max_bytes: The bound on what is remembered, keys included, in each process.
    """

    __slots__ = ("_scope", "_sets", "_sources")  # toolbox.register would copy a __dict__
    _sets: list[_Set]
    _scope: _Scope

    def __init__(self, pset: Any, *inputs: Any, max_bytes: int = 2**27) -> None:
        psets = pset if isinstance(pset, Sequence) else [pset]
        if not psets or not all(isinstance(each, gp.PrimitiveSetTyped) for each in psets):
            raise TypeError(f"Expected a primitive set and then its inputs, got {pset!r:.60}.")
        if not isinstance(max_bytes, Integral) or max_bytes < 0:
            raise ValueError(f"Expected max_bytes as a whole number, 0 or more, got {max_bytes!r}.")
        self._sets = [_Set(each.name, each.arguments, each.context) for each in psets]
        self._bind(list(map(hold, inputs)), Memory(int(max_bytes)))

    def set_inputs(self, *inputs: Any) -> None:
        """Go on with other inputs, such as the next mini-batch, and forget all outputs."""
        self._bind(list(map(hold, inputs)), self._scope.memory.successor())

    def __call__(self, individual: Individual) -> Any:
        """Return the output of a tree, or of a main tree and its ADFs."""
        _, names, memory = self._current_scope()
        try:
            if len(names) == 1 and isinstance(individual, gp.PrimitiveTree):
                return release(_run(_look_up(individual, memory), names[0], memory))
            trees = trees_for_sets(individual, self._sets)
            adfs, aliases = _define(trees[1:], self._sets[1:], names[1:], memory)
            return release(_run(_look_up(trees[0], memory, aliases), names[0] | adfs, memory))
        finally:
            if memory.room < 0:
                memory.clear()

    def __getstate__(self) -> tuple[list[_Set], _Scope]:
        return self._sets, self._current_scope()

    def __setstate__(self, state: tuple[list[_Set], _Scope]) -> None:
        self._sets, self._scope = state
        self._note_sources()

    def _bind(self, inputs: list[Any], memory: Memory) -> None:
        arguments = self._sets[0].arguments
        if len(inputs) != len(arguments):
            raise TypeError(
                f"Expected {len(arguments)} input(s), one for each argument of the set, got "
                f"{len(inputs)}. Pass the columns of a table as Evaluator(pset, *X.T)."
            )
        names = [{name: hold(it) for name, it in each.context.items()} for each in self._sets]
        names[0].update(zip(arguments, inputs, strict=True))
        self._scope = _Scope(inputs, names, memory)
        self._note_sources()

    def _note_sources(self) -> None:
        self._sources = [
            (arguments, arguments.copy(), context.values(), list(context.values()))
            for _, arguments, context in self._sets
        ]

    def _current_scope(self) -> _Scope:
        """Start afresh if a name was added to a set, or was given another meaning."""
        for arguments, old_arguments, values, old_values in self._sources:
            same = arguments == old_arguments and len(values) == len(old_values)
            if not same or not all(map(operator.is_, values, old_values)):
                self._bind(self._scope.inputs, self._scope.memory.successor())
                break
        return self._scope


def _look_up(tree: Tree, memory: Memory, aliases: dict[str, Subtree] | None = None) -> Subtree:
    """Return the object that stands for a tree. This is the hot loop, so it does without `fold`."""
    stack: list[Subtree] = []
    known, primitive = memory.subtrees.get, gp.Primitive
    key: Any
    try:
        for node in reversed(tree):
            if issubclass(type(node), primitive):
                name = aliases.get(node.name, node.name) if aliases else node.name
                arity = node.arity
                if arity == 2:
                    key = name, stack.pop(), stack.pop()
                elif arity == 1:
                    key = name, stack.pop()
                else:
                    key = name, *[stack.pop() for _ in range(arity)]
                stack.append(known(key) or memory.add(key, 8 * arity))
                continue
            value = node.value
            kind = type(value)
            if kind is str and is_symbolic(node):
                stack.append(known(value) or memory.add(value))
            else:
                is_plain = kind is int or (kind is float and value)  # 0.0 equals -0.0
                key = (kind, value) if is_plain else _exact_key(value)
                stack.append(known(key) or _add_constant(key, value, memory))
    except IndexError:
        stack.clear()
    if len(stack) != 1:
        raise ValueError(NOT_WHOLE)
    return stack[0]


def _exact_key(value: Any) -> Hashable:
    """Return a key that tells apart types, shapes and signs of zero."""
    try:
        return pickle.dumps(value) if size_of(value) else object()
    except (pickle.PicklingError, AttributeError):  # of a class that was defined in a function
        return object()


def _add_constant(key: Hashable, value: Any, memory: Memory) -> Subtree:
    held = Opaque(None) if value is None else hold(value)
    return memory.add(key, size_of(value) + (len(key) if type(key) is bytes else 0), held)


def _run(root: Subtree, names: dict[Any, Any], memory: Memory) -> Any:
    """Go down only as far as the outputs that are kept, and compute the rest in Python's order."""
    values: list[Any] = []
    waiting: list[Any] = [root]
    while waiting:
        subtree = waiting.pop()
        if subtree is not None:
            if (output := subtree.output) is not None:
                subtree.used = True
                values.append(output)
            elif type(key := subtree.key) is str:
                values.append(names[key] if key in names else _missing(key))
            else:  # None marks where its arguments are done
                waiting += (subtree, values, None, *key[:0:-1])
                values = []
            continue
        arguments, values, subtree = values, waiting.pop(), waiting.pop()
        name = subtree.key[0]
        function = names[name] if name in names else _missing(name)
        if type(function) is Opaque:
            function = function.value
        kind = type(function)
        # A function without arguments is a sensor or a source of noise, or it would be a constant.
        if not arguments or Opaque in map(type, arguments) or (kind is _ADF and function.varies):
            values.append(Opaque(function(*map(release, arguments))))
            continue
        harmless = function.nin == len(arguments) if kind is np.ufunc else id(function) in _HARMLESS
        output = function(*arguments) if harmless else function(*map(release, arguments))
        if size := size_of(output):
            output = output if harmless else release(output)
            memory.keep(subtree, output, size)
            values.append(output)
        else:
            values.append(Opaque(output))
    return values[0]


def _missing(name: str) -> NoReturn:
    raise NameError(
        f"The tree uses {name!r}, which the primitive set does not define. For ADFs, pass the "
        "list of sets and the list of trees that gp.compileADF takes."
    )


def _define(
    trees: Sequence[Tree], sets: list[_Set], names: list[dict[Any, Any]], memory: Memory
) -> tuple[dict[Any, Any], dict[str, Subtree]]:
    """Return the ADFs by name and by alias, and the aliases, which change when their trees do."""
    adfs: dict[Any, Any] = {}
    aliases: dict[str, Subtree] = {}
    for tree, (name, arguments, _), own in reversed(list(zip(trees, sets, names, strict=True))):
        key = _ADF, name, _look_up(tree, memory, aliases)
        aliases[name] = memory.subtrees.get(key) or memory.add(key)
        adf = _ADF(tree, arguments, own | adfs)
        # As in gp.compile, a tree without arguments stands for its output.
        adfs[name] = adfs[aliases[name]] = Opaque(adf if arguments else adf())
    return adfs, aliases


class _ADF:
    """The tree of an automatically defined function, as a list of steps that can be called."""

    def __init__(self, tree: Tree, arguments: list[str], names: dict[Any, Any]) -> None:
        self.steps: list[tuple[Callable[..., Any], list[int]]] = []
        self.varies = False

        def step(function: Callable[..., Any], places: list[int], varies: bool) -> int:
            self.steps.append((function, places))
            self.varies |= varies
            return len(arguments) + len(self.steps) - 1

        def leaf(node: Node) -> int:
            if not is_symbolic(node):
                held = hold(node.value)
            elif node.value in arguments:
                return arguments.index(node.value)
            else:
                held = names[node.value] if node.value in names else _missing(node.value)
            return step(partial(release, held), [], type(held) is Opaque)

        def apply(node: Node, places: list[int]) -> int:
            function = release(names[node.name]) if node.name in names else _missing(node.name)
            varies = not places or (type(function) is _ADF and function.varies)
            return step(function, places, varies)

        self.result = fold(tree, leaf, apply)

    def __call__(self, *arguments: Any) -> Any:
        values = list(arguments)
        value_at = values.__getitem__
        for function, places in self.steps:
            values.append(function(*map(value_at, places)))
        return values[self.result]
