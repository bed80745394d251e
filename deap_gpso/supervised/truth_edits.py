"""What `mutBackprop` puts in place of a node that gives truth values."""

import random

import numpy as np

from deap_gpso.supervised.columns import Bits
from deap_gpso.supervised.sample import P, Trace, log_uniform
from deap_gpso.trees.geometry import Node


def truth_edit(trace: Trace, index: int) -> list[Node] | None:
    """Return the tree with a better or smaller branch at `index`, if there is one.

    The path to the root is run with the node false and with it true, which tells what it costs to
    be true on each row. A branch's loss is linear in its truth values, so matrix products give the
    loss of each donor B, and of each gate on B and a subtree A.
    """
    sample, slot, size = trace.sample, trace.slot(index), trace.size(index)
    donors = trace.donors(slot, is_binary=True, below=[index])
    if not donors.trees:
        return None
    others = [
        place
        for place, output in enumerate(trace.outputs)
        if type(output) is Bits and issubclass(trace.nodes[place].ret, slot)
    ]
    firsts = [index, *random.sample(others, min(len(others), P["firsts"] - 1))]
    a_values = trace.ranked(firsts).astype(np.float32)
    a_sizes = np.array(list(map(trace.size, firsts)))

    if_false, if_true = (sample.errors(trace.root_output(index, it)) for it in (False, True))
    costs = np.nan_to_num((if_true - if_false)[: sample.ranked], posinf=1e6, neginf=-1e6)
    costs = (costs / (np.abs(costs).max() or 1)).astype(np.float32)
    costs[(costs < 0) != (a_values[0] > 0)] *= log_uniform(1, P["aim"])  # the rows now wrong
    price = log_uniform(P["blo"], P["bhi"])

    products = donors.times(np.vstack([costs, a_values * costs]))
    by_one, by_a, by_b, by_ab = costs.sum(), a_values @ costs, products[0], products[1:]
    least, branch = by_a[0] + price * (size - 0.5), None
    scores = by_b + price * donors.sizes
    if not index:
        scores[donors.sizes == 1] = np.inf
    if scores[best := scores.argmin()] < least:
        least, branch = scores[best], donors.trees[best]
    gates = sample.library.gates(slot)
    for gate in random.sample(gates, min(len(gates), P["gates"])):
        (one, a, b, ab), (own_nodes, a_count, b_count) = gate.terms, gate.counts
        scores = ab * by_ab + (b * by_b + price * b_count * donors.sizes)
        lows = (
            scores.min(axis=1) + a * by_a + price * (a_count * a_sizes + own_nodes) + one * by_one
        )
        if lows[first := lows.argmin()] < least:
            second = donors.trees[scores[first].argmin()]
            least, branch = lows[first], gate.filled(trace.subtree(firsts[first]), second)
    return branch and trace.spliced(index, branch)
