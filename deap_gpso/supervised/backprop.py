"""`mutBackprop`: semantic backpropagation, without inverse functions."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from deap_gpso.deap_internals import make_ephemeral
from deap_gpso.operators.mutation import mutBlend
from deap_gpso.supervised.columns import Bits, Column, Floats, as_floats
from deap_gpso.supervised.donors import Shelf, shelf_of
from deap_gpso.supervised.sample import Sample, Trace
from deap_gpso.supervised.task import Supervised
from deap_gpso.trees.geometry import Individual, Node, replace_nodes, trees_for_sets
from deap_gpso.trees.outputs import release

P = {
    "random": 0.2,
    "tries": 2,
    "own": 12,
    "lo": 0.003,
    "hi": 0.05,
    "replace": 0.35,
    "firsts": 4,
    "gates": 3,
    "blo": 0.01,
    "bhi": 0.1,
    "aim": 2.0,
    "consts": 12,
    "wraps": 1,
    "root": 0.1,
    "affine": 0.3,
    "guard": 1.0,
    "fallback": 0,
    "tune": 0.1,
    "damp": 1e-9,
}


@np.errstate(all="ignore")
def mutBackprop(individual: Individual, task: Supervised) -> tuple[Individual]:
    """Work out what a node should give for the tree to hit its targets, and put in the closest."""
    if not isinstance(task, Supervised):
        raise TypeError(
            f"Expected task to be a Supervised, got {task!r:.60}. Write: "
            'toolbox.register("mutate", mutBackprop, task=Supervised(pset, X, y))'
        )
    psets = task.pset if isinstance(task.pset, Sequence) else [task.pset]
    tree, *adfs = trees_for_sets(individual, psets)
    if random.random() < P["random"]:
        return mutBlend(individual, task.pset)
    if task.sample is None or task.sample.names != len(psets[0].mapping):
        task.sample = Sample(task)
    trace = Trace(list(tree), adfs, task.sample)
    nodes = _improved(trace)
    if nodes is None:
        return mutBlend(individual, task.pset)
    replace_nodes(tree, nodes)
    return (individual,)


def _improved(trace: Trace) -> list[Node] | None:
    sample = trace.sample
    error = sample.errors(trace.outputs[0]).sum()
    if not error < math.inf:
        return None
    best, least = None, math.inf
    for _ in range(P["tries"]):
        index = 0 if random.random() < P["root"] else random.randrange(len(trace.nodes))
        if not _is_truth(trace, index) and not np.any(trace.slope(index)):
            above = index
            while above >= 0 and not _is_truth(trace, above):
                above = trace.parents[above]
            if above < 0:
                continue
            index = above
        if _is_truth(trace, index):
            if nodes := _truth_edit(trace, index):
                return nodes
            continue
        for nodes in _number_edits(trace, index):
            if len(nodes) == 1 or nodes == trace.nodes:
                continue
            output = trace.run(nodes)
            new = sample.errors(output).sum()
            if _strays(sample, output) > max(P["guard"], _strays(sample, trace.outputs[0])):
                break
            if new < error * (1 - 1e-9) or (len(nodes) < len(trace.nodes) and new <= error * 1.01):
                return nodes
            if new < least:
                best, least = nodes, new
    return best if P["fallback"] else None


def _strays(sample: Sample, output: Any) -> float:
    if not sample.guards:
        return 0
    values = as_floats(output, sample.rows)
    guards, rest = values[: sample.guards], values[sample.guards :]
    low, high = min(sample.low, rest.min()), max(sample.high, rest.max())
    stray = max(low - guards.min(), guards.max() - high) / (sample.high - sample.low + 1e-300)
    return stray if stray == stray else math.inf


def _is_truth(trace: Trace, index: int) -> bool:
    output = trace.outputs[index]
    kind = output.kind if isinstance(output, Column) else type(output)
    return kind in (bool, np.bool_) or bool(trace.sample.library.is_binary.all())


def _spliced(trace: Trace, index: int, branch: list[Node], nodes: Any = None) -> list[Node]:
    nodes = nodes or trace.nodes
    return nodes[:index] + branch + nodes[trace.ends[index] :]


def _own(trace: Trace, index: int, slot: type, is_binary: bool) -> Shelf | None:
    sample, nodes = trace.sample, trace.nodes
    below = list(range(index + 1, trace.ends[index]))
    places = [it for it in range(len(nodes)) if nodes[it].arity and it != index]
    places = random.sample(places, min(len(places), P["own"])) + below[:1]
    places = [
        it
        for it in places
        if issubclass(nodes[it].ret, slot)
        and (
            type(trace.outputs[it]) is Bits if is_binary else isinstance(trace.outputs[it], Column)
        )
    ]
    if not places:
        return None
    values = np.array(
        [trace.floats(it)[sample.guards : sample.guards + sample.ranked] for it in places]
    )
    return shelf_of([trace.subtree(it) for it in places], values, is_binary)


def _merged(first: Shelf, second: Shelf | None) -> tuple[Any, ...]:
    if second is None:
        return (
            first.trees,
            first.sizes,
            first.scales,
            (lambda m: m @ first.values),
            (lambda m: m @ first.squares),
        )
    return (
        first.trees + second.trees,
        np.concatenate([first.sizes, second.sizes]),
        np.concatenate([first.scales, second.scales]),
        lambda m: np.concatenate([m @ first.values, m @ second.values], axis=-1),
        lambda m: np.concatenate([m @ first.squares, m @ second.squares], axis=-1),
    )


def _between(low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())


def _truth_edit(trace: Trace, index: int) -> list[Node] | None:
    sample, slot = trace.sample, trace.slot(index)
    library, ranked = sample.library, slice(sample.guards, sample.guards + sample.ranked)
    if_false, if_true = (sample.errors(trace.root_output(index, it)) for it in (False, True))
    costs = np.clip(if_true - if_false, -1e6, 1e6)[: sample.ranked].astype(np.float32)
    costs[costs != costs] = 0
    now = trace.floats(index)[ranked].astype(np.float32)
    unit = np.abs(costs).max()
    shelf = library.shelf(slot, True)
    if not shelf.trees:
        return None
    if unit:
        costs /= unit
    is_wrong = (costs < 0) != (now > 0)
    costs[is_wrong] *= _between(1, P["aim"])
    price = _between(P["blo"], P["bhi"])
    trees, sizes, _, times, _ = _merged(shelf, _own(trace, index, slot, True))
    size = trace.ends[index] - index
    others = [
        it
        for it in range(len(trace.nodes))
        if type(trace.outputs[it]) is Bits and issubclass(trace.nodes[it].ret, slot)
    ]
    firsts = [index, *random.sample(others, min(len(others), P["firsts"] - 1))]
    A = np.array([trace.floats(it)[ranked] for it in firsts], np.float32)
    a_sizes = np.array([trace.ends[it] - it for it in firsts], np.float32)
    products = times(np.vstack([costs, A * costs]))
    by_b, by_ab, by_a, total = products[0], products[1:], A @ costs, costs.sum()
    scores = by_b + price * sizes
    if not index:
        scores[sizes == 1] = np.inf
    best = int(scores.argmin())
    least, branch = scores[best], trees[best]
    gates = library.gates(slot)
    for gate in random.sample(gates, min(len(gates), P["gates"])):
        t, c = gate.terms, gate.counts
        scores = t[3] * by_ab + (t[2] * by_b + price * c[2] * sizes)
        bests = scores.argmin(axis=1)
        lows = (
            scores.min(axis=1)
            + (t[0] * total + price * c[0])
            + t[1] * by_a
            + price * c[1] * a_sizes
        )
        first = int(lows.argmin())
        if lows[first] < least:
            parts = trace.subtree(firsts[first]), trees[bests[first]]
            least = lows[first]
            branch = [n for it in gate.pattern for n in (parts[it] if type(it) is int else [it])]
    if least >= by_a[0] + price * (size - 0.5):
        return None
    return _spliced(trace, index, branch)


def _number_edits(trace: Trace, index: int) -> Iterator[list[Node]]:
    sample, nodes = trace.sample, trace.nodes
    library, real = sample.library, slice(sample.guards, None)
    ranked = sample.ranked
    residuals, roots = sample.least_squares(trace.floats(0)[real])
    value = trace.floats(index)
    slot = trace.slot(index)
    ones = np.ones(sample.rows)

    def weighted(it: Any) -> Floats:
        return (it * ones)[real] * roots

    free = [it for it, node in enumerate(nodes) if type(node) in library.free]
    offset: Any = 0.0
    gain: Any = 1.0
    is_kept = False
    if free and random.random() < P["tune"]:
        free = free if len(free) <= P["consts"] else random.sample(free, P["consts"])
        J = np.array([weighted(trace.slope(it)) for it in free])
        for damping in (P["damp"], 1e-2):
            steps = _solve(J, residuals * roots, damping)
            if steps is not None:
                yield _moved(nodes, free, steps)
        return
    if random.random() > P["replace"]:
        wraps = [
            (node, kept)
            for node in sample.pset.primitives.get(slot, ())
            if node.arity == 2 and node.name in trace.functions
            for kept in (0, 1)
            if issubclass(nodes[index].ret, node.args[kept])
        ]
        if wraps:
            node, kept = random.choice(wraps)
            function, own = trace.functions[node.name], trace.outputs[index]
            low, high = (
                as_floats(release(function.apply([it, own] if kept else [own, it])), sample.rows)
                for it in (1.0, 1.0 + 2**-20)
            )
            gain = (high - low) * 2**20
            offset = low - gain
            is_kept = True
            slot = node.args[1 - kept]
    slope = trace.slope(index)
    wanted = residuals * roots + weighted(slope * (value - offset))
    lever = weighted(slope * gain)
    if not math.isfinite(wanted @ wanted + lever @ lever) or not lever.any():
        return
    inside = range(index, trace.ends[index])
    if not (is_kept and node.name in library.adder_names):
        free = [it for it in free if it not in inside]
    free = free if len(free) <= P["consts"] else random.sample(free, P["consts"])
    J = np.array([weighted(trace.slope(it)) for it in free]).reshape(len(free), len(lever))
    if not np.isfinite(J).all():
        free, J = [], J[:0]
    constant = next((it for it in library.free if issubclass(it.ret, slot)), None)

    def fitting(nodes: list[Node]) -> Any:
        return next(
            (
                it
                for it in nodes
                if issubclass(it.ret, slot) and all(issubclass(slot, a) for a in it.args)
            ),
            None,
        )

    times_node = constant and fitting(library.multipliers)
    plus_node = constant and random.random() < P["affine"] and fitting(library.adders)
    if plus_node:
        J = np.vstack([J, lever])
    shelf = library.shelf(slot, False)
    if not shelf.trees:
        return
    trees, sizes, scales, times, times_squares = _merged(shelf, _own(trace, index, slot, False))
    # Rank on the first rows, as if the other constants were fitted again.
    w, g = wanted[:ranked], lever[:ranked]
    g_scale = math.sqrt(g @ g) + 1e-300
    g = g / g_scale
    if len(J):
        Q = _basis(J[:, :ranked])
        w = w - (Q @ w) @ Q
    else:
        Q = J[:, :ranked]
    w_scale = math.sqrt(w @ w) + 1e-300
    products = times((np.vstack([w / w_scale, Q]) * g).astype(np.float32))
    along, full = products[0], times_squares((g * g).astype(np.float32))
    across = (
        full * np.float32(1 + 1e-5) - np.einsum("ij,ij->j", products[1:], products[1:])
        if len(J)
        else full
    )
    price = _between(P["lo"], P["hi"])
    prices = np.exp(price * sizes)
    k = scales * np.float32(g_scale / w_scale)
    scores = (np.abs(1 + k * (k * across - 2 * along)) + 1e-6) * prices
    scores[scores != scores] = np.inf
    best, is_scaled = int(scores.argmin()), False
    least = scores[best]
    if times_node:
        scores = (np.abs(1 - along * along / (across + 1e-30)) + 1e-6) * prices
        scores[scores != scores] = np.inf
        other = int(scores.argmin())
        if scores[other] * math.exp(2 * price) < least:
            best, is_scaled, least = other, True, scores[other] * math.exp(2 * price)
    donor = trees[best]
    if plus_node and math.exp(-price) < least:
        donor = None
        target, columns = wanted, J
    else:
        column = lever * as_floats(trace.run(donor), sample.rows)[real]
        target, columns = (wanted, np.vstack([J, column])) if is_scaled else (wanted - column, J)
    for damping in (P["damp"], 1e-1) if free else (P["damp"],):
        steps = _solve(columns, target, damping, len(free))
        if steps is None:
            return
        moved = _moved(nodes, free, steps)
        if donor is None:
            branch = [make_ephemeral(constant, steps[-1])]
        else:
            branch = (
                [times_node, make_ephemeral(constant, steps[-1]), *donor] if is_scaled else donor
            )
            if plus_node:
                branch = [plus_node, make_ephemeral(constant, steps[len(free)]), *branch]
        if is_kept:
            old = moved[index : trace.ends[index]]
            branch = [node, *branch, *old] if kept else [node, *old, *branch]
        yield _spliced(trace, index, branch, moved)


def _basis(J: Floats) -> Floats:
    J = J / (np.sqrt(np.einsum("ij,ij->i", J, J))[:, None] + 1e-300)
    gram = J @ J.T
    gram.flat[:: len(J) + 1] += 1e-9
    return np.linalg.solve(np.linalg.cholesky(gram), J)


def _solve(
    J: Floats, target: Floats, damping: float, damped: int | None = None
) -> list[float] | None:
    if not len(J):
        return []
    gram = J @ J.T
    factors = np.full(len(J), 1 + 1e-12)
    factors[:damped] += damping
    gram.flat[:: len(J) + 1] = gram.diagonal() * factors + 1e-300
    try:
        steps = np.linalg.solve(gram, J @ target)
    except np.linalg.LinAlgError:
        return None
    return steps.tolist() if np.isfinite(steps).all() else None


def _moved(nodes: list[Node], free: list[int], steps: list[float]) -> list[Node]:
    nodes = nodes.copy()
    for place, step in zip(free, steps, strict=False):
        nodes[place] = make_ephemeral(type(nodes[place]), nodes[place].value + step)
    return nodes
