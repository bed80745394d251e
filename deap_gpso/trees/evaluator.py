"""Running trees without `gp.compile`, and without running a known subtree again."""

import mmap
import operator
import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple, NoReturn

from deap import gp

from deap_gpso.deap_internals import is_pset, is_symbolic, is_tree
from deap_gpso.trees.geometry import (
    NOT_WHOLE,
    Individual,
    Node,
    Tree,
    fold,
    trees_for_sets,
    trees_of,
)
from deap_gpso.trees.outputs import (
    Function,
    Memory,
    Opaque,
    Subtree,
    exact_key,
    hold,
    release,
    size_of,
    watch,
)
from deap_gpso.trees.references import Reference, ancestry, expanded, references_in
from deap_gpso.trees.vocabulary import main_sets

_LONG = 200  # nodes
_NEAR = 3  # generations of references that a new child may bring: a mutant, its parent, a mask


class _Set(NamedTuple):
    """What running needs of a primitive set. The rest may not pickle."""

    name: str
    arguments: list[str]
    context: dict[str, Any]
    place: int  # of the first set in the list that is this very set


class _Names(NamedTuple):
    """What the names in the trees of one set stand for."""

    values: dict[str, Any]  # held
    functions: dict[Hashable, Any]  # a `Function` or an `_ADF`
    watched: dict[str, Callable[[], bool]]  # tells that the user has not edited a value


class _Scope(NamedTuple):
    """All that outputs depend on, with the memory of them. It is replaced as a whole."""

    inputs: Sequence[Any]
    names: list[_Names]  # for each set
    memory: Memory


class Evaluator:
    """Gives what `gp.compile(tree, pset)(*inputs)` gives, and remembers the outputs of subtrees.

    A primitive that draws random numbers is noticed, and then runs every time, as do functions
    without arguments. Any other must give the same result for the same arguments. If you edit an
    input in place, the next call uses the new values.

    Examples:
        >>> import numpy as np
        >>> from deap_gpso import parse_tree, problems
        >>> pset = problems.Sextic().pset
        >>> run = Evaluator(pset, np.array([1.0, 2.0, 3.0]))
        >>> run(parse_tree("add(mul(x, x), x)", pset))
        array([ 2.,  6., 12.])
        >>> run([parse_tree("mul(x, x)", pset), parse_tree("add(x, x)", pset)])
        [array([1., 4., 9.]), array([2., 4., 6.])]

    Args:
        pset: The primitive set, or a list with one for each tree of an individual. A set that
            another one calls is an ADF, as in `gp.compileADF`.
        *inputs: One value for each argument of the set.
        max_bytes: The bound on what is remembered, keys included, in each process.
    """

    # toolbox.register would copy a __dict__
    __slots__ = ("_has_one_set", "_mains", "_scope", "_sets", "_sources", "_version")
    _sets: list[_Set]
    _has_one_set: bool
    _mains: list[int]
    _scope: _Scope
    _version: "_Version"
    _function_class = Function

    def __init__(self, pset: Any, *inputs: Any, max_bytes: int = 2**27) -> None:
        psets = pset if isinstance(pset, Sequence) else [pset]
        if not psets or not all(map(is_pset, psets)):
            raise TypeError(f"Expected a primitive set and then its inputs, got {pset!r:.60}.")
        if not isinstance(max_bytes, Integral) or max_bytes < 0:
            raise ValueError(f"Expected max_bytes as a whole number, 0 or more, got {max_bytes!r}.")
        self._sets = [_Set(it.name, it.arguments, it.context, psets.index(it)) for it in psets]
        self._has_one_set, self._mains = psets is not pset, main_sets(psets)
        self._version = _Version()
        self._bind(inputs, Memory(int(max_bytes)))

    def set_inputs(self, *inputs: Any) -> None:
        """Go on with other inputs, such as the next mini-batch, and forget all outputs."""
        self._bind(inputs, self._scope.memory.successor())
        self._version = self._version.successor()

    def __call__(self, individual: Individual) -> Any:
        """Return the output of a tree, or of a main tree and its ADFs, or a list for features."""
        if self._has_one_set and is_tree(individual):
            return release(self._output([individual], 0))
        if not self._has_one_set:
            trees = trees_for_sets(individual, self._sets)
            outputs = [release(self._output(trees, main)) for main in self._mains]
            return outputs if len(outputs) > 1 else outputs[0]
        trees = trees_of(individual)
        if all(map(_is_child, trees)):
            outputs = list(map(release, self._children_outputs([tree[0] for tree in trees], 0)))
        else:
            outputs = [release(self._output([tree], 0)) for tree in trees]
        return outputs if trees is individual else outputs[0]

    def __getstate__(self) -> tuple[Any, ...]:
        inputs, _, memory = self._unedited_scope()
        return self._sets, self._has_one_set, self._mains, inputs, memory

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._sets, self._has_one_set, self._mains, inputs, memory = state
        self._version = _Version()
        for (place, name), function in memory.functions.items():  # known from earlier batches
            function.function = self._sets[place].context.get(name)
        self._bind(inputs, memory)

    def _output(self, trees: Sequence[Tree], main: int, every: list[Any] | None = None) -> Any:
        """Return the held output of `trees[main]`, and put that of each of its nodes in `every`."""
        if _is_child(trees[main]) and every is None and len(trees) == len(self._mains):
            return self._children_outputs(trees[main], main)[0]
        inputs, names, memory = self._current_scope()
        tree, place, own = trees[main], self._sets[main].place, names[main]
        used: set[str] = set()
        try:
            aliases = None
            if len(trees) > len(self._mains):
                trees = list(map(expanded, trees))  # a reference's output would vary with the ADFs
                tree = trees[main]
                own, aliases = self._with_adfs(trees, main, names, memory)
            subtrees = _look_up(tree, place, memory, aliases, used)
            references = () if own.values.keys() >= used else references_in(tree)
            for _, _, watched in names:
                if watched and _was_edited(watched, watched if aliases or references else used):
                    self._bind(inputs, memory.successor())
                    return self._output(trees, main, every)
            if references:
                outputs = _Ancestry(place, own, memory).run(references)
                own = own._replace(values=own.values | outputs)
            if every is None:
                return _run(subtrees[-1], own, memory)
            for subtree in subtrees:
                output = subtree.output
                every.append(_run(subtree, own, memory) if output is None else output)
            every.reverse()
            return every[0]
        finally:
            if memory.room < 0:
                memory.clear()

    def _children_outputs(self, references: Sequence[Reference], main: int) -> list[Any]:
        """Return the held outputs of trees that are one reference each. They share one pass."""
        _, names, memory = self._unedited_scope()
        try:
            outputs = _Ancestry(self._sets[main].place, names[main], memory).run(references)
        finally:
            if memory.room < 0:
                memory.clear()
        return [outputs[reference.name] for reference in references]

    def _with_adfs(
        self, trees: Sequence[Tree], main: int, names: list[_Names], memory: Memory
    ) -> tuple[_Names, dict[str, Subtree]]:
        """Return the main tree's names with the ADFs, and aliases that change when an ADF does."""
        adfs: dict[Hashable, Any] = {}
        aliases: dict[str, Subtree] = {}
        for place in reversed(range(len(trees))):
            if place in self._mains:
                continue
            name, arguments = self._sets[place][:2]
            key = _ADF, _look_up(trees[place], place, memory, aliases, set())[-1]
            table = memory.tables[place]
            aliases[name] = table.get(key) or memory.add(table, key)
            adf: Any = _ADF(trees[place], arguments, names[place], adfs)
            if not arguments:  # as in gp.compile, such a tree stands for its output
                adf = self._function_class(release(adf.apply([])), memory)
            adfs[name] = adfs[aliases[name]] = adf
        return names[main]._replace(functions=names[main].functions | adfs), aliases

    def _bind(self, inputs: Sequence[Any], memory: Memory) -> None:
        for main in self._mains:
            if len(inputs) != len(arguments := self._sets[main].arguments):
                raise TypeError(
                    f"Expected {len(arguments)} input(s), one for each argument of the set, got "
                    f"{len(inputs)}. Pass the columns of a table as Evaluator(pset, *X.T)."
                )
        names: list[_Names] = []
        for index, each in enumerate(self._sets):
            is_first = index == each.place
            names.append(self._names_of(each, inputs, memory) if is_first else names[each.place])
        self._scope = _Scope(inputs, names, memory)
        self._sources = [
            (arguments, arguments.copy(), context.values(), list(context.values()))
            for _, arguments, context, _ in self._sets
        ]

    def _names_of(self, pset: _Set, inputs: Sequence[Any], memory: Memory) -> _Names:
        given = dict(pset.context)
        if pset.place in self._mains:
            given.update(zip(pset.arguments, inputs, strict=True))
        values = {name: hold(value) for name, value in given.items()}
        functions: dict[Hashable, Any] = {}
        for name, value in pset.context.items():
            if callable(value):
                known = memory.functions.get((pset.place, name))
                if known is None or known.function is not value:
                    known = memory.functions[pset.place, name] = self._function_class(value, memory)
                known.serve(memory)
                functions[name] = known
        made: dict[int, Callable[[], bool]] = {}
        watched = {
            name: watch(value, values[name], made)
            for name, value in given.items()
            if values[name] is not value and type(values[name]) is not Opaque
        }
        return _Names(values, functions, watched)

    def _unedited_scope(self) -> _Scope:
        """Start afresh if any input was edited too, whichever of them a tree may use."""
        inputs, names, memory = self._current_scope()
        for _, _, watched in names:
            if _was_edited(watched, watched):
                self._bind(inputs, memory.successor())
                break
        return self._scope

    def _current_scope(self) -> _Scope:
        """Start afresh if a name was added to a set, or was given another meaning."""
        self._version.check()
        for arguments, old_arguments, values, old_values in self._sources:
            same = arguments == old_arguments and len(values) == len(old_values)
            if not same or not all(map(operator.is_, values, old_values)):
                self._bind(self._scope.inputs, self._scope.memory.successor())
                break
        return self._scope


class _Version:
    """A flag in memory that forked processes share, by which they learn of a `set_inputs`."""

    def __init__(self) -> None:
        self._is_old = mmap.mmap(-1, 1)
        self._process = os.getpid()

    def successor(self) -> "_Version":
        if self._process == os.getpid():  # a worker may set inputs of its own
            self._is_old[0] = True
        return _Version()

    def check(self) -> None:
        if self._is_old[0] and self._process != os.getpid():
            raise RuntimeError(
                "The main process has called set_inputs since this worker was forked, so the "
                "worker's global Evaluator has the old inputs. Send the evaluator along with each "
                'batch: toolbox.register("evaluate", evaluate, run=run)'
            )


def _is_child(tree: Tree) -> bool:
    """Tell whether a tree is a single reference, as a semantic operator leaves it."""
    return len(tree) == 1 and type(tree[0]) is Reference


def _was_edited(watched: dict[str, Callable[[], bool]], names: Iterable[str]) -> bool:
    return not all(map(operator.call, filter(None, set(map(watched.get, names)))))


def _look_up(
    tree: Tree, place: int, memory: Memory, aliases: dict[str, Subtree] | None, used: set[str]
) -> list[Subtree]:
    """Return the object that stands for each subtree, the root's last, and note the names `used`.

    This is the hot loop, so it does without `fold`.
    """
    found: list[Subtree] = []
    stack: list[Subtree] = []
    table = memory.tables[place]
    known: Any
    known, pop, primitive = table.get, stack.pop, gp.Primitive
    key: Any
    try:
        for node in reversed(tree):
            if type(node) is primitive or (value := getattr(node, "value", node)) is node:
                name = aliases.get(node.name, node.name) if aliases else node.name
                arity = node.arity
                if arity == 2:
                    key = name, pop(), pop()
                elif arity == 1:
                    key = name, pop()
                else:
                    key = name, *[pop() for _ in range(arity)]
                subtree = known(key) or memory.add(table, key, 8 * arity)
            elif (kind := type(value)) is str and is_symbolic(node):
                used.add(value)
                subtree = known(value) or memory.add(table, value)
            elif kind is int or (kind is float and value):  # 0.0 equals -0.0
                subtree = known(key := (kind, value)) or memory.add(
                    table, key, value.__sizeof__(), value
                )
            else:
                subtree = known(key := exact_key(value)) or memory.add_constant(table, key, value)
            stack.append(subtree)
            found.append(subtree)
    except IndexError:
        stack.clear()
    if len(stack) != 1:
        raise ValueError(NOT_WHOLE)
    return found


def _run(root: Subtree, names: _Names, memory: Memory) -> Any:
    """Go down only as far as the outputs that are kept, and compute the rest in Python's order."""
    named, functions, _ = names
    values: list[Any] = []
    waiting: list[Any] = [root]
    while waiting:
        subtree = waiting.pop()
        if subtree is not None:
            if (output := subtree.output) is not None:
                subtree.used = True
                values.append(output)
            elif type(key := subtree.key) is str:
                values.append(named[key] if key in named else _missing(key))
            else:
                waiting += (subtree, values, None, *key[:0:-1])  # None: its arguments are done
                values = []
            continue
        arguments, values, subtree = values, waiting.pop(), waiting.pop()
        name = subtree.key[0]
        output = (functions.get(name) or _missing(name)).apply(arguments)
        if size := size_of(output):
            memory.keep(subtree, output, size)
        elif type(output) is not Opaque:
            output = Opaque(output)
        values.append(output)
    return values[0]


class _Distant(Exception):
    """More generations lie between a reference and the known outputs than recursion should run."""


class _Ancestry:
    """The running of references in one call. Each ancestor that is not kept runs once."""

    __slots__ = ("_memory", "_names", "_outputs", "_place")

    def __init__(self, place: int, names: _Names, memory: Memory) -> None:
        self._place, self._names, self._memory = place, names, memory
        self._outputs: dict[str, Any] = {}

    def run(self, references: Sequence[Reference]) -> dict[str, Any]:
        """Return outputs by name, among them those of `references`."""
        try:
            for reference in references:
                self._output(reference, _NEAR)
        except _Distant:
            self._run_oldest_first(references)
        return self._outputs

    def _output(self, reference: Reference, generations: int) -> Any:
        """Return an output, and run up to so many generations of references for it."""
        name, outputs = reference.name, self._outputs
        if not self._is_known(name):
            if not generations:
                raise _Distant
            outputs[name] = output = self._run_steps(reference, generations - 1)
            self._memory.keep_reference(name, output)
        elif type(outputs[name]) is Opaque and reference.is_shared:
            return self._run_steps(reference, 0)  # each use is a tree with noise of its own
        return outputs[name]

    def _run_steps(self, reference: Reference, generations: int) -> Any:
        if len(steps := reference.steps) >= _LONG and not reference.parents:
            # It was built by copying, and so repeats itself and its relatives. Others seldom do.
            root = _look_up(steps, self._place, self._memory, None, set())[-1]
            return _run(root, self._names, self._memory)
        named, functions, _ = self._names
        stack: list[Any] = []
        for node in reversed(steps):
            if type(node) is Reference:
                output = self._output(node, generations)
            elif (value := getattr(node, "value", node)) is node:
                arguments = stack[: -node.arity - 1 : -1]
                del stack[len(stack) - node.arity :]
                output = (functions.get(node.name) or _missing(node.name)).apply(arguments)
            elif type(value) is str and is_symbolic(node):
                output = named[value] if value in named else _missing(value)
            else:
                output = hold(value)
            stack.append(output)
        return stack[0]

    def _run_oldest_first(self, references: Sequence[Reference]) -> None:
        memory, outputs = self._memory, self._outputs
        memory.most_references = min(2 * memory.most_references, memory.max_bytes)
        ancestors = ancestry(references, self._is_known)
        last_child = {parent.name: each for each in ancestors for parent in each.parents}
        for reference in references:
            last_child.pop(reference.name, None)
        for age, each in zip(range(len(ancestors), 0, -1), ancestors, strict=True):
            outputs[each.name] = output = self._run_steps(each, 0)
            if age <= memory.most_references:  # an older one would be dropped again
                memory.keep_reference(each.name, output)
            for parent in each.parents:  # so that it needs room for one generation only
                if last_child.get(parent.name) is each:
                    outputs.pop(parent.name, None)
        if len(ancestors) * size_of(outputs[references[0].name]) > memory.max_bytes:
            memory.note_overflow()

    def _is_known(self, name: str) -> bool:
        if (kept := self._memory.references.get(name)) and (output := kept.output) is not None:
            self._outputs[name], kept.used = output, True
        return name in self._outputs


def _missing(name: str) -> NoReturn:
    raise NameError(
        f"The tree uses {name!r}, which the primitive set does not define. For ADFs, pass the "
        "list of sets and the list of trees that gp.compileADF takes."
    )


class _ADF:
    """The tree of an automatically defined function, as a list of steps."""

    def __init__(
        self, tree: Tree, arguments: list[str], names: _Names, adfs: dict[Hashable, Any]
    ) -> None:
        self.steps: list[tuple[Any, Any]] = []  # a function and its places, or None and a value

        def step(function: Any, operand: Any) -> int:
            self.steps.append((function, operand))
            return len(arguments) + len(self.steps) - 1

        def leaf(node: Node) -> int:
            if not is_symbolic(node):
                return step(None, hold(node.value))
            if (name := node.value) in arguments:
                return arguments.index(name)
            return step(None, names.values[name] if name in names.values else _missing(name))

        def apply(node: Node, places: list[int]) -> int:
            name = node.name
            return step(adfs.get(name) or names.functions.get(name) or _missing(name), places)

        self.result = fold(tree, leaf, apply)

    def apply(self, arguments: list[Any]) -> Any:
        """Do as `Function.apply` does."""
        values = list(arguments)
        for function, operand in self.steps:
            if function is not None:
                operand = function.apply([values[place] for place in operand])
                if type(operand) is not Opaque and not size_of(operand):
                    operand = Opaque(operand)
            values.append(operand)
        result = values[self.result]
        return Opaque(release(result)) if Opaque in map(type, values) else result
