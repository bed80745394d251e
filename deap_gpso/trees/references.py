"""Leaves that stand for whole trees, so that a child can refer to its parents and copy nothing."""

import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from operator import attrgetter
from typing import Any
from weakref import WeakValueDictionary

from deap import gp

from deap_gpso.trees.geometry import Individual, Node, Tree, replace_nodes, trees_of

MAX_EXPANDED = 200_000  # nodes
_SMALL = 4  # nodes; a random tree of this size soon comes again
_SHARED, _MOST_SHARED = "@@", 4096
_LASTING = {gp.Primitive, gp.Terminal}  # an ephemeral constant never comes again

_serials = itertools.count()
_shared: dict[tuple[int, ...], "Reference"] = {}
# The references that were pickled or unpickled here.
_by_name: "WeakValueDictionary[str, Reference]" = WeakValueDictionary()


class Macro(gp.Primitive):
    """One function that does the work of several nodes. Only a reference's `steps` begin with one.

    Attributes:
        write: Takes the nodes that follow it, and returns the tree that they stand for together.
    """

    __slots__ = ("write",)

    def __init__(self, name: str, arity: int, ret: type, write: Callable[..., Any]) -> None:
        super().__init__(name, [ret] * arity, ret)
        self.write = write


class Reference(gp.Terminal):
    """A leaf that stands for a whole tree, in which there may be more references.

    To DEAP it is a terminal whose value is a name. It is never edited, so clones share it.

    Attributes:
        steps: The nodes to run for its output.
        size: The number of nodes that it has when all references are written out.
        serial: Larger than that of any of its ancestors.
    """

    __slots__ = ("__weakref__", "serial", "size", "steps")
    arity = 0

    def __init__(self, steps: Sequence[Node], name: str | None = None, mark: str = "@") -> None:
        self.steps, self.serial = tuple(steps), next(_serials)
        name = name or f"{mark}{_prefix(os.getpid())}{self.serial}"
        gp.Terminal.__init__(self, name, True, steps[0].ret)
        self.size = expanded_size(self.nodes)

    @property
    def nodes(self) -> Sequence[Node]:
        """The tree that it stands for."""
        steps = self.steps
        return steps[0].write(*steps[1:]) if type(steps[0]) is Macro else steps

    @property
    def parents(self) -> list["Reference"]:
        """The references among its nodes."""
        return [node for node in self.steps if type(node) is Reference]

    @property
    def is_shared(self) -> bool:
        """Whether it comes from `shared`. Its name says so, since that is what files keep."""
        return bool(self.name.startswith(_SHARED))

    def format(self) -> str:
        """Return the tree in full, for `str` and so for `gp.compile`."""
        return str(gp.PrimitiveTree(expanded([self])))

    def __eq__(self, other: object) -> bool:
        return type(other) is Reference and self.name == other.name

    def __deepcopy__(self, memo: Any) -> "Reference":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        _by_name[self.name] = self
        return _restore, (_NEW_PICKLE, _Ancestors(self), self.nodes, self.name)


@lru_cache(maxsize=1)
def _prefix(_process: int) -> str:
    """Unique to a process, and drawn without disturbing a seeded run."""
    return os.urandom(8).hex()


def tree_size(individual: Individual) -> int:
    """Count the nodes of a tree, or of a list of trees, as if all references were written out.

    `len` counts a reference to a parent as one node. This gives the true size without expanding.

    Examples:
        >>> from deap_gpso import parse_tree, problems
        >>> tree = parse_tree("@1 = add(x, x)  mul(@1, @1)", problems.Sextic().pset)
        >>> len(tree), tree_size(tree)
        (3, 7)
    """
    return sum(map(expanded_size, trees_of(individual)))


def expanded_size(nodes: Sequence[Node]) -> int:
    """Return the true size of one sequence of nodes."""
    size = len(nodes)
    for node in nodes:
        if type(node) is Reference:
            size += node.size - 1
    return size


def references_in(nodes: Sequence[Node]) -> tuple[Reference, ...]:
    """Return the references among some nodes."""
    if Reference not in map(type, nodes):  # the usual case, at C speed
        return ()
    return tuple([node for node in nodes if type(node) is Reference])


def refer_to(nodes: Sequence[Node]) -> Reference:
    """Return one leaf that stands for a tree."""
    root = nodes[0]
    return root if type(root) is Reference else Reference(nodes)


def shared(nodes: list[Node]) -> list[Node]:
    """Put one leaf in the place of a small tree, the same each time, so that it runs only once."""
    if len(nodes) > _SMALL or not _LASTING.issuperset(map(type, nodes)):
        return nodes
    key = tuple(map(id, nodes))  # which stay taken while the leaf holds the nodes
    if (reference := _shared.get(key)) is None:
        if len(_shared) >= _MOST_SHARED:
            _shared.clear()
        reference = _shared[key] = Reference(nodes, mark=_SHARED)
    return [reference]


def ancestry(
    references: Iterable[Reference], is_known: Callable[[str], bool] = lambda _: False
) -> list[Reference]:
    """List these references and all behind them, oldest first, stopping at known names."""
    found: dict[str, Reference] = {}
    waiting = list(references)
    while waiting:
        reference = waiting.pop()
        if reference.name not in found and not is_known(reference.name):
            found[reference.name] = reference
            waiting += reference.parents
    return sorted(found.values(), key=attrgetter("serial"))


def expanded(nodes: Sequence[Node]) -> Sequence[Node]:
    """Return a tree with its references written out, or refuse at once if that is too large."""
    if not references_in(nodes):
        return nodes
    check_size(nodes, MAX_EXPANDED, "write out")
    written, waiting = [], list(reversed(nodes))
    while waiting:
        node = waiting.pop()
        if type(node) is Reference:
            waiting += reversed(node.nodes)
        else:
            written.append(node)
    return written


def check_size(nodes: Sequence[Node], limit: int, action: str) -> None:
    """Refuse a tree that has more than `limit` nodes when written out."""
    if (size := expanded_size(nodes)) > limit:
        count = f"{size:,}" if size < 10**12 else f"{Decimal(size):.1e}"
        raise ValueError(
            f"This tree has {count} nodes, which is too many to {action}: the limit is {limit:,}. "
            "Evaluator can run it, and tree_text can save it. For a smaller tree, use mutDeflate "
            "and no semantic crossover."
        )


def uncover(tree: Tree, index: int) -> int:
    """Write out only the references above node `index` of the full tree, and return its place."""
    before: list[Node] = []
    waiting = list(reversed(tree))
    while index or type(waiting[-1]) is Reference:
        node = waiting.pop()
        size = node.size if type(node) is Reference else 1
        if index < size:
            waiting += reversed(node.nodes)
        else:
            before.append(node)
            index -= size
    replace_nodes(tree, before + waiting[::-1])
    return len(before)


# pickle follows references by recursion, which fails after a few hundred generations. So each
# reference first hands it the ancestors that it has not met yet, oldest first.


class _NewPickle(threading.local):
    """Knows what the current pickle holds. A pickler reduces this one object only once."""

    names: set[str]

    def __reduce__(self) -> tuple[Any, ...]:
        self.names = set()
        return tuple, ()


_NEW_PICKLE = _NewPickle()


class _Ancestors:
    def __init__(self, reference: Reference) -> None:
        self.reference = reference

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, self._not_yet_pickled()

    def _not_yet_pickled(self) -> Iterator[Reference]:
        yield from ancestry(self.reference.parents, _NEW_PICKLE.names.__contains__)
        _NEW_PICKLE.names.add(self.reference.name)


def _restore(_pickle: Any, _ancestors: Any, nodes: Sequence[Node], name: str) -> Reference:
    """Trees that come back from a worker go on sharing their ancestors."""
    return _by_name.setdefault(name, Reference(nodes, name))
