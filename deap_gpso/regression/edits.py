"""The estimator's mutation: edits that a few least-squares steps can turn into a gain.

Several edits leave the outputs as they were, such as a new term whose coefficient is 0, so that
tuning starts from the parent's error.
"""

import random
from collections.abc import Sequence
from itertools import accumulate
from typing import TypeAlias

from deap import gp

from deap_gpso.deap_internals import make_ephemeral
from deap_gpso.trees.geometry import Node, replace_nodes, subtree_end

Nodes: TypeAlias = list[Node]

_OWN_FACTOR_CHANCE = 0.15
_LARGEST_FACTOR = 7


class FormulaEditor:
    """Makes and edits the trees of an `arithmetic_pset` that has `add` and `mul`.

    Args:
        pset: The primitive set. Its inputs should be about 1 in size.
        max_size: The most nodes in a tree.
    """

    def __init__(self, pset: gp.PrimitiveSet, max_size: int) -> None:
        self._max_size = max_size
        self._add, self._mul = pset.mapping["add"], pset.mapping["mul"]
        self._ephemeral = pset.mapping["constant"]
        self._variables = [pset.mapping[name] for name in pset.arguments]
        self.weigh_columns([1.0] * len(self._variables))
        functions = pset.primitives[pset.ret]
        self._unary = [function for function in functions if function.arity == 1]
        self._binary = [function for function in functions if function.arity == 2]
        self._products = [function for function in functions if function.name in ("mul", "div")]
        weights = {
            self._add_term: 2.5,
            self._add_inner_term: 1.5,
            self._combine: 1.5,
            self._modulate: 1.0,
            self._wrap: 1.0,
            self._add_constant: 1.5,
            self._swap_node: 1.5,
            self._replace_subtree: 0.5,
            self._freeze: 0.3,
            self._prune: 2.0,
        }
        self._edits, self._edit_odds = list(weights), list(accumulate(weights.values()))

    def weigh_columns(self, weights: Sequence[float]) -> None:
        """Set how often each input is drawn, relative to the others."""
        self._variable_odds = list(accumulate(weights))

    def new_tree(self) -> Nodes:
        """Return one random term, or the sum of two."""
        term = self._term([])
        return self._within_size(self._add_term(term) if random.random() < 0.5 else term)

    def mutate(self, tree: gp.PrimitiveTree) -> tuple[gp.PrimitiveTree]:
        """Make one edit in place, and prune elsewhere if the tree has grown too large."""
        (edit,) = random.choices(self._edits, cum_weights=self._edit_odds)
        replace_nodes(tree, self._within_size(edit(list(tree))))
        return (tree,)

    def _within_size(self, nodes: Nodes) -> Nodes:
        while len(nodes) > self._max_size:
            nodes = self._prune(nodes)
        return nodes

    def _add_term(self, nodes: Nodes) -> Nodes:
        return [self._add, *nodes, self._mul, self._constant(0.0), *self._term(nodes)]

    def _add_inner_term(self, nodes: Nodes) -> Nodes:
        before, part, after = _split(nodes)
        term = [self._mul, self._constant(0.0), *self._factor(nodes)]
        return [*before, self._add, *part, *term, *after]

    def _combine(self, nodes: Nodes) -> Nodes:
        before, part, after = _split(nodes)
        function = random.choice(self._binary + 2 * self._products)
        return [*before, function, *part, *self._factor(nodes), *after]

    def _modulate(self, nodes: Nodes) -> Nodes:
        before, part, after = _split(nodes)
        shift = self._constant(random.choice((-1, 1, 1)) * 10 ** random.uniform(-0.3, 1))
        factor = [self._add, shift, *self._factor(nodes)]
        return [*before, random.choice(self._products), *part, *factor, *after]

    def _wrap(self, nodes: Nodes) -> Nodes:
        before, part, after = _split(nodes)
        return [*before, *self._function_of(part), *after]

    def _add_constant(self, nodes: Nodes) -> Nodes:
        index = random.randrange(len(nodes))
        function, neutral = random.choice(((self._add, 0.0), (self._mul, 1.0)))
        return [*nodes[:index], function, self._constant(neutral), *nodes[index:]]

    def _swap_node(self, nodes: Nodes) -> Nodes:
        index = random.randrange(len(nodes))
        arity = nodes[index].arity
        node = random.choice((self._unary, self._binary)[arity - 1]) if arity else self._variable()
        return [*nodes[:index], node, *nodes[index + 1 :]]

    def _replace_subtree(self, nodes: Nodes) -> Nodes:
        before, _, after = _split(nodes)
        return [*before, *self._term(nodes), *after]

    def _freeze(self, nodes: Nodes) -> Nodes:
        before, _, after = _split(nodes)
        return [*before, self._constant(1.0), *after]

    def _prune(self, nodes: Nodes) -> Nodes:
        """Replace a function by one of its arguments, most often the larger."""
        if len(nodes) == 1:
            return nodes
        before, part, after = _split(nodes)
        while len(part) == 1:
            before, part, after = _split(nodes)
        middle = subtree_end(part, 1)
        arguments = part[1:middle], part[middle:]
        (kept,) = random.choices(arguments, [len(argument) ** 2 for argument in arguments])
        return [*before, *kept, *after]

    def _term(self, nodes: Nodes) -> Nodes:
        term = self._factor(nodes)
        while len(term) < _LARGEST_FACTOR - 1 and random.random() < 0.5:
            term = [random.choice(self._products), *term, *self._factor(nodes)]
        return term

    def _factor(self, nodes: Nodes) -> Nodes:
        """Return a variable, a function or two of one, or a small part of the tree itself."""
        if nodes and random.random() < _OWN_FACTOR_CHANCE:
            part = _split(nodes)[1]
            if len(part) <= _LARGEST_FACTOR and type(part[0]) is not self._ephemeral:
                return part
        factor = [self._variable()]
        for chance in (0.5, 0.2):
            if random.random() >= chance:
                break
            factor = self._function_of(factor)
        return factor

    def _function_of(self, part: Nodes) -> Nodes:
        """Apply a function; half the time, with the constant inside that changes its shape."""
        if not self._unary:
            return part
        function = random.choice(self._unary)
        if random.random() < 0.5:
            return [function, *part]
        if function.name in ("log", "sqrt"):
            inner, value = self._add, 10 ** random.uniform(-1.5, 0.7)
        elif function.name == "square":
            inner, value = self._add, random.gauss(0, 1)
        else:
            inner, value = self._mul, random.choice((-1, 1)) * 10 ** random.uniform(-0.5, 1)
        return [function, inner, self._constant(value), *part]

    def _variable(self) -> Node:
        return random.choices(self._variables, cum_weights=self._variable_odds)[0]

    def _constant(self, value: float) -> Node:
        return make_ephemeral(self._ephemeral, value)


def _split(nodes: Nodes) -> tuple[Nodes, Nodes, Nodes]:
    """Return a random subtree, between the nodes before it and those after it."""
    start = random.randrange(len(nodes))
    end = subtree_end(nodes, start)
    return nodes[:start], nodes[start:end], nodes[end:]
