"""The structural Hamming distance."""

import math

from deap_gpso.trees.geometry import Individual, Tree, subtree_end
from deap_gpso.trees.identity import node_label
from deap_gpso.trees.region import paired_trees, same_shape


def shd(tree1: Individual, tree2: Individual) -> float:
    """Return the structural Hamming distance, a metric with values from 0 to 1.

    It is 1 where the roots differ in arity or argument types. Otherwise it is the mean of the
    children's distances and one more term: 0 for equal roots and 1 for different ones.
    Constants compare by value. For lists of trees it is the mean over the trees.

    Examples:
        >>> from deap_gpso import parse_tree, problems
        >>> pset = problems.Sextic().pset
        >>> round(shd(parse_tree("add(x, x)", pset), parse_tree("mul(x, x)", pset)), 3)
        0.333
    """
    return shd_up_to(math.inf, tree1, tree2)


def shd_up_to(limit: float, tree1: Individual, tree2: Individual) -> float:
    """Return `shd`, or some value above `limit` as soon as the distance is known to pass it."""
    pairs = paired_trees(tree1, tree2)
    return sum(_distance(*pair, limit * len(pairs)) for pair in pairs) / len(pairs)


def _distance(first: Tree, second: Tree, limit: float) -> float:
    total = 0.0
    share = 1.0  # of the whole distance, for the pair of subtrees at hand
    waiting = [0.0]  # the shares of later siblings
    index1 = index2 = 0
    size = len(first)
    while index1 < size and total <= limit:
        node1, node2 = first[index1], second[index2]
        arity = node1.arity
        if node1 is not node2 and not same_shape(node1, node2):
            total += share
            index1, index2 = subtree_end(first, index1), subtree_end(second, index2)
        elif arity:
            share /= arity + 1
            if node1.name != node2.name:
                total += share
            waiting += [share] * (arity - 1)
            index1, index2 = index1 + 1, index2 + 1
            continue
        else:
            if node1 is not node2 and node_label(node1) != node_label(node2):
                total += share
            index1, index2 = index1 + 1, index2 + 1
        share = waiting.pop()
    return min(total, 1.0)  # rounding can pass 1
