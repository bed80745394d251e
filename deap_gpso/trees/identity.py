"""When two nodes, or two trees, are the same."""

from functools import lru_cache
from hashlib import blake2b

import numpy as np
from deap import gp

from deap_gpso.deap_internals import is_primitive, is_symbolic, is_tree
from deap_gpso.trees.geometry import Individual, Node
from deap_gpso.trees.layout import Genome

FINGERPRINT_BYTES = 8
_EMPTY = blake2b(digest_size=FINGERPRINT_BYTES)
_NAMED = frozenset([gp.Primitive, gp.Terminal])  # whose names tell them apart


def node_label(node: Node) -> str:
    """Return text that equal nodes share: a function's name, or a terminal's value.

    Names will not do for terminals, since all constants of one ephemeral class share theirs.
    """
    value = getattr(node, "value", None)
    if type(value) is float or (type(value) is int and -(2**53) < value < 2**53):
        return _number_label(value)
    if is_primitive(node):
        return f"{node.name}("
    if type(value) is str:
        return value if is_symbolic(node) else repr(value)
    if isinstance(value, int | np.integer | np.floating | np.bool_) and -(2**53) < value < 2**53:
        return _number_label(float(value))
    if isinstance(value, np.ndarray):
        return f"array({value.tolist()})"  # repr would round and shorten it
    return repr(value)


@lru_cache(maxsize=4096)
def _number_label(value: float) -> str:
    return (value + 0.0).hex()  # the sum makes -0.0 into 0.0


def same_nodes(tree1: list[Node], tree2: list[Node]) -> bool:
    """Tell whether a tree is an unedited clone of another. Shared nodes compare at C speed."""
    try:
        return tree1 == tree2
    except ValueError:  # two array constants met, so the nodes are not shared
        return False


def holds(individual: Individual, genome: Genome) -> bool:
    """Tell whether an individual's trees are still those of `genome`."""
    if same_nodes(individual, genome[0].nodes):
        return True
    return not is_tree(individual) and all(map(same_nodes, individual, [t.nodes for t in genome]))


def fingerprint(genome: Genome) -> bytes:
    """Return a few bytes that identify an individual's trees, the same in every process."""
    nodes = genome[0].nodes if len(genome) == 1 else [n for tree in genome for n in tree.nodes]
    labels = [node.name if type(node) in _NAMED else node_label(node) for node in nodes]
    digest = _EMPTY.copy()  # quicker than making one
    digest.update("\0".join(labels).encode())
    return digest.digest()
