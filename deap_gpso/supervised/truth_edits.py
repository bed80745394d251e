"""What `mutBackprop` puts in place of a node that gives truth values."""

import random
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from deap_gpso.supervised.columns import Bits, Floats
from deap_gpso.supervised.sample import P, Trace, log_uniform
from deap_gpso.trees.geometry import Node


def truth_edits(trace: Trace, index: int) -> Iterator[list[Node]]:
    """Yield the tree with a better or smaller branch at `index`, if there seems to be one.

    A branch's loss is linear in its truth values. So matrix products give the loss of each donor
    B, and that of each gate on B and a subtree A.
    """
    slot = trace.slot(index)
    donors = trace.donors(slot, is_binary=True, below=[index])
    if not donors.trees:
        return
    others = [
        place
        for place, output in enumerate(trace.outputs)
        if type(output) is Bits and issubclass(trace.nodes[place].ret, slot)
    ]
    firsts = [index, *random.sample(others, min(len(others), P["firsts"] - 1))]
    a_values, a_sizes = trace.ranked(firsts), np.array(list(map(trace.size, firsts)))
    rows, costs = _costs_of_being_true(trace, index, a_values[0] > 0)
    weighted = a_values[:, rows] * costs
    products = donors.times(np.vstack([costs, weighted]), rows)
    by_one, by_a, by_b, by_ab = costs.sum(), weighted.sum(axis=1), products[0], products[1:]

    price = log_uniform(P["blo"], P["bhi"]) * (len(trace.nodes) / 50) ** P["bgrow"]
    least, branch = by_a[0] + price * (a_sizes[0] - 0.5), None
    scores = by_b + price * donors.sizes
    if not index:
        scores[donors.sizes == 1] = np.inf
    if scores[best := scores.argmin()] < least:
        least, branch = scores[best], donors.trees[best]
    gates = trace.sample.grammar.gates(slot)
    for gate in random.sample(gates, min(len(gates), P["gates"])):
        (one, a, b, ab), (own_nodes, a_count, b_count) = gate.terms, gate.counts
        scores = ab * by_ab + (b * by_b + price * b_count * donors.sizes)
        lows = scores.min(axis=1) + (a * by_a + price * a_count * a_sizes)
        lows += one * by_one + price * own_nodes
        if lows[first := lows.argmin()] < least:
            second = donors.trees[scores[first].argmin()]
            least, branch = lows[first], gate.filled(trace.subtree(firsts[first]), second)
    if branch:
        yield trace.spliced(index, branch)


def _costs_of_being_true(
    trace: Trace, index: int, now: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], Floats]:
    """Run the path to the root with a node false and true. Return the rows on which that matters.

    The rows that are now wrong count for more. Of many, some stand in for the others.
    """
    sample = trace.sample
    if_false, if_true = (sample.errors(trace.root_output(index, it)) for it in (False, True))
    costs = np.fmax(np.fmin((if_true - if_false)[: sample.ranked], 1e6), -1e6)
    costs /= np.abs(costs).max() or 1
    wrong, right = (np.flatnonzero(it) for it in (costs * (now - 0.5) > 0, costs * (now - 0.5) < 0))
    chosen, weights = [], []
    for rows, weight in ((wrong, log_uniform(1, P["aim"])), (right, 1.0)):
        stride = len(rows) // P["trows"] + 1  # the sample's rows are in random order
        chosen.append(rows[random.randrange(stride) :: stride])
        weights.append(costs[chosen[-1]] * (weight * stride))
    return np.concatenate(chosen), np.concatenate(weights)
