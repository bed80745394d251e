"""Individuals as JSON data. Loaded nodes belong to the live primitive set, not to a copy."""

from collections.abc import Callable, Sequence
from typing import Any

from deap import gp

from deap_gpso.deap_internals import is_ephemeral, is_symbolic, make_ephemeral
from deap_gpso.randomness import random_state_kept
from deap_gpso.runs.checkpoint.values import CheckpointError, decode_value, encode_value
from deap_gpso.trees.geometry import Individual, Node, Tree, is_whole, replace_nodes, trees_of
from deap_gpso.trees.vocabulary import describe_node, distinct_nodes


class TreeCodec:
    """Writes a tree as a list with one entry a node."""

    def __init__(self, pset: Any) -> None:
        self._pset = pset
        nodes = [*distinct_nodes(pset.primitives), *distinct_nodes(pset.terminals)]
        nodes += pset.mapping.values()  # the semantic nodes are known only there
        self._nodes = {describe_node(node): node for node in nodes}
        self._names = {id(node): name for name, node in self._nodes.items()}
        kinds = [object, bool, int, float, complex, str, pset.ret, *pset.terminals]
        self._types = {kind.__name__: kind for kind in kinds}
        # An ephemeral that no tree holds yet must not make a save fail hours later.
        with random_state_kept():
            self.encode([node() for node in nodes if isinstance(node, type)])

    def encode(self, tree: Tree) -> list[Any]:
        """Return the entries of a tree."""
        return [self._names.get(id(node)) or self._encode_other(node) for node in tree]

    def decode(self, entries: list[Any]) -> list[Node]:
        """Return the nodes of a tree."""
        nodes = [self._decode_node(entry) for entry in entries]
        if not is_whole(nodes):
            raise ValueError("a tree is incomplete")
        return nodes

    def _encode_other(self, node: Node) -> Any:
        name = describe_node(type(node) if is_ephemeral(node) else node)
        if is_ephemeral(node) and name in self._nodes:
            return [name, encode_value(node.value, f"the constant {node.name!r}")]
        if name in self._nodes:  # a copy that has been through pickle
            return name
        if type(node) is gp.Terminal and not is_symbolic(node) and node.ret.__name__ in self._types:
            return {"type": node.ret.__name__, "value": encode_value(node.value, "a constant")}
        raise CheckpointError(
            f"A tree holds the node {name!r}, which is not in the primitive set "
            f"{self._pset.name!r}. Pass the set that the trees are made of as pset."
        )

    def _decode_node(self, entry: Any) -> Node:
        if isinstance(entry, dict):
            return gp.Terminal(decode_value(entry["value"]), False, self._types[entry["type"]])
        name = entry if isinstance(entry, str) else entry[0]
        if name not in self._nodes:
            raise CheckpointError(
                f"its trees hold the node {name!r}, which the primitive set lacks"
            )
        if isinstance(entry, str):
            return self._nodes[name]
        return make_ephemeral(self._nodes[name], decode_value(entry[1]))


class IndividualCodec:
    """Writes trees, fitness and attributes. Loading fills in a clone of `template`."""

    def __init__(
        self, psets: Sequence[Any], template: Individual, clone: Callable[[Individual], Individual]
    ) -> None:
        self._codecs = [TreeCodec(pset) for pset in psets]
        self._template = clone(template)
        self._clone = clone

    def encode(self, individual: Individual) -> dict[str, Any]:
        """Return JSON data for an individual."""
        trees = zip(self._codecs, trees_of(individual), strict=True)
        return {
            "trees": [codec.encode(tree) for codec, tree in trees],
            "attributes": [_attributes(holder) for holder in _holders(individual)],
        }

    def decode(self, data: dict[str, Any]) -> Individual:
        """Return an individual of the template's class."""
        individual = self._clone(self._template)
        trees = zip(self._codecs, trees_of(individual), data["trees"], strict=True)
        for codec, tree, entries in trees:
            replace_nodes(tree, codec.decode(entries))
        for holder, stored in zip(_holders(individual), data["attributes"], strict=True):
            for name in vars(holder).keys() - {"fitness"}:
                del vars(holder)[name]
            vars(holder).update({name: decode_value(value) for name, value in stored.items()})
        return individual


def _holders(individual: Individual) -> list[Any]:
    """List the objects that carry attributes: the individual, its trees and their fitnesses."""
    owners = [individual, *(tree for tree in trees_of(individual) if tree is not individual)]
    return owners + [owner.fitness for owner in owners if hasattr(owner, "fitness")]


def _attributes(holder: Any) -> dict[str, Any]:
    return {
        name: encode_value(value, f"the attribute {name!r} of an individual")
        for name, value in vars(holder).items()
        if name != "fitness"
    }
